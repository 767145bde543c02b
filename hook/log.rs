//! This process's file of records. It is written through a mapping, which costs no system call and
//! survives a crash, and only a small window of it is mapped at a time.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering, compiler_fence};
use std::sync::{LazyLock, Mutex};
use std::time::{Instant, SystemTime};

use crate::protocol::{Kind, RECORD_BYTES, RECORDS_EXTENSION, Record};
use crate::settings::SETTINGS;
use crate::{lock, system};

/// Each window is as long as the file before it, within these limits.
const SHORTEST_WINDOW: u64 = 64 << 10;
const LONGEST_WINDOW: u64 = 1 << 20;

static LOG: Mutex<Option<Log>> = Mutex::new(None);
static HAS_FORKED: AtomicBool = AtomicBool::new(false);
/// What was described before the latest fork is in another process's file.
pub static FORKS: AtomicU32 = AtomicU32::new(0);

struct Log {
    /// The file is opened anew for each window, since a program may close descriptors that it does not know.
    path: PathBuf,
    file_length: u64,
    window: usize,
    window_length: usize,
    used: usize,
}

/// Returns nanoseconds since 1970, by a clock that never jumps.
pub fn now() -> u64 {
    static ORIGIN: LazyLock<(Instant, u64)> = LazyLock::new(|| {
        (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64)
    });
    ORIGIN.1 + ORIGIN.0.elapsed().as_nanos() as u64
}

pub fn start() {
    extern "C" fn note_fork() {
        HAS_FORKED.store(true, Ordering::Relaxed);
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    system::after_fork(note_fork);
    *lock(&LOG) = Log::create();
}

pub fn write(record: Record) {
    write_with_text(record, "");
}

pub fn describe(kind: Kind, number: u32, text: &str) {
    write_with_text(Record::new(kind, number, text.len() as u64), text);
}

pub fn warn(text: &str) {
    describe(Kind::Warning, 0, text);
}

pub fn note_change() {
    write(Record::new(Kind::Changed, 0, 0));
}

fn write_with_text(record: Record, text: &str) {
    let mut log = lock(&LOG);
    if HAS_FORKED.swap(false, Ordering::Relaxed) {
        // A forked child must not write into its parent's window.
        *log = Log::create();
    }
    let Some(open) = log.as_mut() else { return };
    let pieces = text.as_bytes().chunks(RECORD_BYTES);
    let record = record.to_bytes();
    if [&record[..]].into_iter().chain(pieces).try_for_each(|bytes| open.append(bytes)).is_err() {
        // The file's name is the only place left to say that it is cut short.
        let _ = std::fs::rename(
            &open.path,
            open.path.with_extension(format!("cut.{RECORDS_EXTENSION}")),
        );
        *log = None;
    }
}

impl Log {
    /// A process that runs another program keeps its number, so the name has the time too.
    fn create() -> Option<Self> {
        let name = format!("process-{}-{}.{RECORDS_EXTENSION}", now(), std::process::id());
        let path = SETTINGS.folder.as_ref()?.join(name);
        File::create_new(&path).ok()?;
        Some(Self { path, file_length: 0, window: 0, window_length: 0, used: 0 })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.used == self.window_length {
            self.move_window()?;
        }
        let place = (self.window + self.used) as *mut u8;
        // SAFETY: the window has room for a record here. Its kind comes last, so that a crash leaves none torn.
        unsafe {
            place.add(1).copy_from(bytes[1..].as_ptr(), bytes.len() - 1);
            compiler_fence(Ordering::Release);
            place.write(bytes[0]);
        }
        self.used += RECORD_BYTES;
        Ok(())
    }

    /// The file grows by real zeros, since a full disk would otherwise kill the program at a store.
    fn move_window(&mut self) -> io::Result<()> {
        let length = self.file_length.clamp(SHORTEST_WINDOW, LONGEST_WINDOW);
        let mut file = File::options().read(true).write(true).open(&self.path)?;
        file.seek(io::SeekFrom::Start(self.file_length))?;
        io::copy(
            &mut io::repeat(0).take(length),
            &mut io::BufWriter::with_capacity(length as usize, &file),
        )?;
        if file.metadata()?.len() < self.file_length + length {
            return Err(io::ErrorKind::StorageFull.into());
        }
        // SAFETY: the file has those bytes, and the old window is not used again.
        unsafe {
            let window = system::map(&file, self.file_length, length as usize)
                .ok_or(io::ErrorKind::Other)?;
            if self.window_length > 0 {
                system::unmap(self.window, self.window_length);
            }
            self.window = window;
        }
        self.window_length = length as usize;
        self.file_length += length;
        self.used = 0;
        Ok(())
    }
}
