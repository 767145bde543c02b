//! Process facilities on Unix.

use std::env;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::Usage;
use crate::model::units::Nanos;

pub fn usage() -> Usage {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is valid for one `rusage`, for which zeros are valid too.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
        usage.assume_init()
    };
    let nanos = |time: libc::timeval| {
        Nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000)
    };
    Usage {
        page_faults: (usage.ru_minflt + usage.ru_majflt) as u64,
        cpu: nanos(usage.ru_utime) + nanos(usage.ru_stime),
    }
}

/// Returns standard output as a private file; whatever else prints there goes to standard error.
pub fn take_stdout() -> io::Result<File> {
    let private = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open, and stay so.
    match unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(private.into()),
    }
}

/// Gives a child its own process group, which the terminal's Ctrl-C does not reach.
pub fn shield_from_ctrl_c(child: &mut Command) {
    child.process_group(0);
}

/// On Linux this path holds even when the program's file is replaced during a long run.
pub fn current_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}
