//! What the hook needs of Windows.

use std::fs::File;
use std::os::windows::io::{AsRawHandle, RawHandle};

const PAGE_READWRITE: u32 = 4;
const FILE_MAP_WRITE: u32 = 2;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn CreateFileMappingW(
        file: RawHandle,
        security: usize,
        access: u32,
        high: u32,
        low: u32,
        name: usize,
    ) -> usize;
    fn MapViewOfFile(mapping: usize, access: u32, high: u32, low: u32, length: usize) -> usize;
    fn UnmapViewOfFile(start: usize) -> i32;
    fn CloseHandle(handle: usize) -> i32;
}

/// The file must have those bytes.
pub unsafe fn map(file: &File, offset: u64, length: usize) -> Option<usize> {
    let mapping = CreateFileMappingW(file.as_raw_handle(), 0, PAGE_READWRITE, 0, 0, 0);
    let start =
        MapViewOfFile(mapping, FILE_MAP_WRITE, (offset >> 32) as u32, offset as u32, length);
    CloseHandle(mapping);
    (start != 0).then_some(start)
}

pub unsafe fn unmap(start: usize, _length: usize) {
    UnmapViewOfFile(start);
}

/// Windows has no fork.
pub fn after_fork(_in_child: extern "C" fn()) {}
