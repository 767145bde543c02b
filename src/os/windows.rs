//! Process facilities on Windows.

use std::fs::File;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Console::{STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::ProcessStatus::{GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, GetCurrentProcess, GetProcessTimes,
};

use super::Usage;
use crate::model::units::Nanos;

pub fn usage() -> Usage {
    let mut memory = PROCESS_MEMORY_COUNTERS::default();
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the handle of the current process is always valid, and so is each pointer.
    unsafe {
        let process = GetCurrentProcess();
        GetProcessMemoryInfo(process, &mut memory, size_of::<PROCESS_MEMORY_COUNTERS>() as u32);
        GetProcessTimes(process, &mut created, &mut exited, &mut kernel, &mut user);
    }
    let nanos = |time: FILETIME| {
        Nanos((u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)) * 100)
    };
    Usage { page_faults: memory.PageFaultCount.into(), cpu: nanos(kernel) + nanos(user) }
}

/// Returns standard output as a private file; whatever else prints there goes to standard error.
pub fn take_stdout() -> io::Result<File> {
    let private = io::stdout().as_handle().try_clone_to_owned()?;
    // SAFETY: the descriptors and the handle are open, and stay so. The C runtime and Win32 each
    // keep their own standard output, and a driver may use either.
    let redirected = unsafe {
        libc::dup2(2, 1) != -1 && SetStdHandle(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle()) != 0
    };
    if redirected { Ok(private.into()) } else { Err(io::Error::last_os_error()) }
}

/// Gives a child its own process group, which the console's Ctrl-C does not reach.
pub fn shield_from_ctrl_c(child: &mut Command) {
    child.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

pub fn current_program() -> io::Result<PathBuf> {
    env::current_exe()
}

/// Runs a program in this one's place. The console gives it each Ctrl-C, which this process outlives.
pub fn run_in_foreground(program: &mut Command) -> io::Result<std::process::ExitStatus> {
    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
    let mut child = program.spawn()?;
    // SAFETY: without a handler, the call only turns the ignoring of Ctrl-C on or off.
    let ignore_ctrl_c = |ignores: bool| unsafe { SetConsoleCtrlHandler(None, ignores.into()) };
    ignore_ctrl_c(true);
    let status = child.wait();
    ignore_ctrl_c(false);
    status
}

/// Ends this process with the code that another one ended with.
pub fn end_like(status: std::process::ExitStatus) -> ! {
    std::process::exit(status.code().unwrap_or(1))
}
