//! Reads the files that the hook writes, a record at a time.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::protocol::{Activity, Kind, RECORD_BYTES, RECORDS_EXTENSION, Record};

/// No text that the hook writes is longer, so a longer one is damage.
const LONGEST_TEXT: u64 = 1 << 16;

/// What all the calls of a stream have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Description {
    pub activity: Activity,
    pub function: String,
    /// This names a kernel, or a program's kernels.
    pub subject: String,
    /// This is a count of bytes, a launch's global and local size, or the hash of a program.
    pub shape: String,
    pub flags: u64,
    /// This numbers the device within its process.
    pub device: u32,
}

/// Returns each process's file, in the order in which they started.
pub fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths: Vec<_> = fs::read_dir(folder)?.map_ok(|entry| entry.path()).try_collect()?;
    Ok(paths
        .into_iter()
        .filter(|path| path.extension().is_some_and(|ending| ending == RECORDS_EXTENSION))
        .sorted()
        .collect())
}

/// The hook renames a file to which it can add no more.
pub fn is_cut_short(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(".cut"))
}

/// Gives each record to `take` with its text, until the file ends or is damaged.
pub fn read(file: &Path, mut take: impl FnMut(Record, &str) -> io::Result<()>) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(1 << 20, File::open(file)?);
    let mut bytes = [0; RECORD_BYTES];
    let mut text = Vec::new();
    while reader.read_exact(&mut bytes).is_ok()
        && let Some(record) = Record::from_bytes(&bytes)
    {
        let has_text = matches!(record.kind, Kind::Stream | Kind::Device | Kind::Warning);
        let length = if has_text { record.amount } else { 0 };
        text.resize((length.min(LONGEST_TEXT) as usize).next_multiple_of(RECORD_BYTES), 0);
        if length > LONGEST_TEXT || reader.read_exact(&mut text).is_err() {
            break;
        }
        take(record, &String::from_utf8_lossy(&text[..length as usize]))?;
    }
    Ok(())
}

impl Description {
    pub fn parse(text: &str) -> Option<Self> {
        let (activity, function, subject, shape, flags, device) =
            text.split('\t').collect_tuple()?;
        Some(Self {
            activity: *Activity::ALL.get(activity.parse::<usize>().ok()?)?,
            function: function.into(),
            subject: subject.into(),
            shape: shape.into(),
            flags: flags.parse().ok()?,
            device: device.parse().ok()?,
        })
    }
}
