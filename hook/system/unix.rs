//! What the hook needs of Unix.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

const READ_AND_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const RTLD_LAZY: c_int = 1;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> usize;
    fn getpagesize() -> c_int;
    fn mprotect(start: usize, length: usize, access: c_int) -> c_int;
    fn mmap(
        hint: *mut c_void,
        length: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        offset: isize,
    ) -> isize;
    fn munmap(start: usize, length: usize) -> c_int;
    fn pthread_atfork(before: usize, in_parent: usize, in_child: extern "C" fn()) -> c_int;
}

/// Returns 0 where the library or its symbol is missing.
pub unsafe fn symbol(library: &Path, name: &CStr) -> usize {
    let path = CString::new(library.as_os_str().as_bytes()).unwrap_or_default();
    let opened = if path.is_empty() { null_mut() } else { dlopen(path.as_ptr(), RTLD_LAZY) };
    if opened.is_null() { 0 } else { dlsym(opened, name.as_ptr()) }
}

pub unsafe fn make_writable(start: usize, length: usize) -> bool {
    let before = start % getpagesize() as usize;
    mprotect(start - before, before + length, READ_AND_WRITE) == 0
}

/// The file must have those bytes.
pub unsafe fn map(file: &File, offset: u64, length: usize) -> Option<usize> {
    let start =
        mmap(null_mut(), length, READ_AND_WRITE, MAP_SHARED, file.as_raw_fd(), offset as isize);
    (start != -1).then_some(start as usize)
}

pub unsafe fn unmap(start: usize, length: usize) {
    munmap(start, length);
}

pub fn after_fork(in_child: extern "C" fn()) {
    // SAFETY: the other two handlers may be null.
    unsafe { pthread_atfork(0, 0, in_child) };
}
