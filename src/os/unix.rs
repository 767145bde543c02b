//! Process facilities on Unix.

use std::env;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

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

/// Runs a program in this one's place: signals are its to handle, and this process only waits.
pub fn run_in_foreground(program: &mut Command) -> io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn pass_on(signal: c_int, facts: *mut libc::siginfo_t, _: *mut c_void) {
        let child = CHILD.load(Ordering::SeqCst);
        // SAFETY: the system passes valid facts, and `kill` may be called in a handler.
        unsafe {
            // A terminal signals the whole group itself, and is no process.
            if child > 0 && (*facts).si_pid() != 0 {
                libc::kill(child, signal);
            }
        }
    }
    let swap = |signal, new: &libc::sigaction| {
        // SAFETY: zeros are a valid action, and both pointers are valid for one.
        unsafe {
            let mut old: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, new, &mut old);
            old
        }
    };
    // SAFETY: zeros are a valid action.
    let mut passing: libc::sigaction = unsafe { std::mem::zeroed() };
    passing.sa_sigaction = pass_on as *const () as usize;
    passing.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;

    // The program starts first, so that it inherits the signals that this process was told to ignore.
    let mut child = program.spawn()?;
    CHILD.store(child.id().cast_signed(), Ordering::SeqCst);
    let signals =
        [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];
    let earlier = signals.map(|signal| (signal, swap(signal, &passing)));
    let status = child.wait();
    for (signal, action) in earlier {
        swap(signal, &action);
    }
    status
}

/// Ends this process as another one ended, by the same signal or with the same code.
pub fn end_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the limit is valid, and the other two calls have no preconditions.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &no_core);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}
