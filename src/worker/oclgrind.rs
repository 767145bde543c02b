//! Oclgrind reports invalid accesses and races only in its log, and lets the kernel run on.

use std::env;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use itertools::Itertools;
use tempfile::{NamedTempFile, TempPath};

use crate::job::Job;

const LOG_VARIABLE: &str = "OCLGRIND_LOG";

/// The log of one worker, which starts it anew.
pub struct OclgrindLog {
    path: PathBuf,
    _temporary: Option<TempPath>,
}

impl OclgrindLog {
    /// Only a job on Oclgrind has one. It is the user's own file if they name one.
    pub fn of(job: &Job) -> io::Result<Option<Self>> {
        if job.shares.iter().all(|share| share.device.platform != "Oclgrind") {
            return Ok(None);
        }
        if let Some(path) = env::var_os(LOG_VARIABLE) {
            return Ok(Some(Self { path: path.into(), _temporary: None }));
        }
        let temporary = NamedTempFile::with_prefix("clsweep-")?.into_temp_path();
        Ok(Some(Self { path: temporary.to_path_buf(), _temporary: Some(temporary) }))
    }

    pub fn show_to(&self, worker: &mut Command) {
        worker.env(LOG_VARIABLE, &self.path);
    }

    /// The first complaint, on one line, if there has been one.
    pub fn complaint(&self) -> Option<String> {
        let log = fs::read(&self.path).ok()?;
        let log = String::from_utf8_lossy(&log);
        log.lines().for_each(|line| log::debug!("Oclgrind: {line}"));
        summary(&log)
    }
}

/// A complaint is a line that says what happened, and indented lines that say where.
fn summary(log: &str) -> Option<String> {
    let mut lines = log.lines().skip_while(|line| line.trim().is_empty());
    let what = lines.next()?.trim();
    let details = lines.take_while(|line| line.is_empty() || line.starts_with(char::is_whitespace));
    let details = details.map(str::trim).collect_vec();
    let kernel = details.iter().find_map(|line| line.strip_prefix("Kernel: "));
    let place = details.iter().position(|line| line.starts_with("At line "));
    let mut summary = format!("Oclgrind reports: {what}");
    if let Some(kernel) = kernel {
        summary += &format!(", in {kernel}");
    }
    if let Some(place) = place {
        summary +=
            &format!(", at {}", details[place].trim_start_matches("At ").trim_end_matches(':'));
    }
    Some(summary)
}
