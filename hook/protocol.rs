//! What clsweep tells the hook, and the records that it gets back. Both sides compile this file.

/// Each process writes a file of records into this folder.
pub const FOLDER_VARIABLE: &str = "CLSWEEP_HOOK_FOLDER";
/// This lists the real drivers' libraries, as `PATH` lists folders.
pub const DRIVERS_VARIABLE: &str = "CLSWEEP_HOOK_DRIVERS";
/// This lists settings such as `events` or `add_flags=16`, with commas between them.
pub const SETTINGS_VARIABLE: &str = "CLSWEEP_HOOK_SETTINGS";

pub const RECORDS_EXTENSION: &str = "records";
pub const RECORD_BYTES: usize = 32;
/// A capture leaves its files in this subfolder, and writes the manifest last.
pub const CAPTURE_FOLDER: &str = "raw-capture";
pub const MANIFEST: &str = "launch.txt";

/// A file of records ends at the first one whose kind is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The host was in a call. `amount` is its bytes.
    Call = 1,
    /// The same, for a call that waited for its command.
    BlockingCall = 2,
    /// A command ran on the queue `lane`. It stands for `amount` commands, itself included.
    DeviceSpan = 3,
    /// The next `amount` bytes describe a stream: its activity, function, subject, shape, flags and
    /// device, with tabs between them.
    Stream = 4,
    /// The next `amount` bytes describe the device `stream`: its name, and whether it shares the host's memory.
    Device = 5,
    /// `amount` is a hash of data that the program read back.
    Digest = 6,
    /// The hook could not do all that it should, and the next `amount` bytes say why.
    Warning = 7,
    /// A change was made to one call.
    Changed = 8,
}

/// What a stream's calls are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    Queue,
    Build,
    Allocate,
    Release,
    Upload,
    Download,
    Map,
    Unmap,
    /// This is a copy, fill or migration on the device.
    DeviceCopy,
    Kernel,
    Wait,
}

impl Activity {
    pub const ALL: [Self; 11] = [
        Self::Queue,
        Self::Build,
        Self::Allocate,
        Self::Release,
        Self::Upload,
        Self::Download,
        Self::Map,
        Self::Unmap,
        Self::DeviceCopy,
        Self::Kernel,
        Self::Wait,
    ];
}

/// Like calls make a stream, so that one description serves for them all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub kind: Kind,
    /// This numbers the thread, or the queue.
    pub lane: u16,
    pub stream: u32,
    pub amount: u64,
    /// Both are nanoseconds since 1970.
    pub start: u64,
    pub end: u64,
}

impl Record {
    pub fn new(kind: Kind, stream: u32, amount: u64) -> Self {
        Self { kind, lane: 0, stream, amount, start: 0, end: 0 }
    }

    pub fn to_bytes(self) -> [u8; RECORD_BYTES] {
        let head = self.kind as u64 | u64::from(self.lane) << 16 | u64::from(self.stream) << 32;
        let words = [head, self.amount, self.start, self.end].map(u64::to_le_bytes);
        words.as_flattened().try_into().expect("four words make a record")
    }

    pub fn from_bytes(bytes: &[u8; RECORD_BYTES]) -> Option<Self> {
        use Kind::{BlockingCall, Call, Changed, Device, DeviceSpan, Digest, Stream, Warning};
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        let kinds = [Call, BlockingCall, DeviceSpan, Stream, Device, Digest, Warning, Changed];
        Some(Self {
            kind: kinds.into_iter().find(|&kind| kind as u8 == bytes[0])?,
            lane: (word(0) >> 16) as u16,
            stream: (word(0) >> 32) as u32,
            amount: word(1),
            start: word(2),
            end: word(3),
        })
    }
}
