//! Poses as the only driver, which reaches programs under any loader. It loads the real drivers, takes
//! over their dispatch tables, and hands out their platforms.

use std::env;
use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::ptr::null_mut;
use std::sync::LazyLock;

use crate::dispatch::{self, Handle, TABLE_SLOTS};
use crate::protocol::DRIVERS_VARIABLE;
use crate::{cl, log, system};

const PLATFORM_NOT_FOUND: i32 = -1001;
const PLATFORM_VERSION: u32 = 0x0901;
/// A driver that would let the loader manage its table has this in two slots.
const MANAGED_TAG: u64 = u64::from_be_bytes(*b"OPENCL31");
const TAGGED_SLOTS: [usize; 2] = [0, 31];
/// A driver's table ends with the last function of its version.
const SLOTS_BY_VERSION: [(&str, usize); 6] =
    [("1.0", 75), ("1.1", 89), ("1.2", 109), ("2.0", 136), ("2.1", 144), ("2.2", 146)];

type Lookup = unsafe extern "C" fn(*const c_char) -> usize;
type ListPlatforms = unsafe extern "C" fn(u32, *mut Handle, *mut u32) -> i32;
type PlatformInfo = unsafe extern "C" fn(Handle, u32, usize, *mut u8, *mut usize) -> i32;

/// Each platform has its driver's `clGetExtensionFunctionAddress` here.
static PLATFORMS: LazyLock<Vec<(Handle, Lookup)>> = LazyLock::new(|| {
    let libraries = env::var_os(DRIVERS_VARIABLE).unwrap_or_default();
    let mut platforms: Vec<(Handle, Lookup)> = Vec::new();
    for library in env::split_paths(&libraries) {
        // SAFETY: these are the drivers that the loader would have opened.
        let found = unsafe { open(&library) }.unwrap_or_default();
        let new: Vec<_> = found
            .into_iter()
            .filter(|one| platforms.iter().all(|known| known.0 != one.0))
            .collect();
        platforms.extend(new);
    }
    log::start();
    platforms
});

unsafe fn open(library: &std::path::Path) -> Option<Vec<(Handle, Lookup)>> {
    let lookup = transmute::<usize, Option<Lookup>>(system::symbol(
        library,
        c"clGetExtensionFunctionAddress",
    ))?;
    let list =
        transmute::<usize, Option<ListPlatforms>>(lookup(c"clIcdGetPlatformIDsKHR".as_ptr()))?;
    let mut count = 0;
    list(0, null_mut(), &mut count);
    let mut platforms = vec![0; count as usize];
    if count == 0 || list(count, platforms.as_mut_ptr(), null_mut()) != cl::SUCCESS {
        return None;
    }
    platforms.iter().for_each(|&platform| take_over(platform));
    Some(platforms.into_iter().map(|platform| (platform, lookup)).collect())
}

unsafe fn take_over(platform: Handle) {
    let table = *(platform as *const *mut usize);
    let version = cl::text(platform_info, platform, PLATFORM_VERSION);
    let known = SLOTS_BY_VERSION
        .iter()
        .find(|(number, _)| version.starts_with(&format!("OpenCL {number}")));
    let slots = known.map_or(TABLE_SLOTS, |&(_, slots)| slots);
    if !system::make_writable(table.addr(), slots * size_of::<usize>()) {
        return log::warn(
            "a driver's dispatch table cannot be changed, so its calls are not recorded",
        );
    }
    for slot in TAGGED_SLOTS.into_iter().filter(|&slot| *table.add(slot) as u64 == MANAGED_TAG) {
        *table.add(slot) = 0;
    }
    dispatch::take_over(table, table, slots);
}

unsafe fn platform_info(
    platform: Handle,
    name: u32,
    room: usize,
    value: *mut u8,
    size: *mut usize,
) -> i32 {
    let table = *(platform as *const *const usize);
    transmute::<usize, PlatformInfo>(*table.add(1))(platform, name, room, value, size)
}

unsafe extern "C" fn get_platform_info(
    platform: Handle,
    name: u32,
    room: usize,
    value: *mut u8,
    size: *mut usize,
) -> i32 {
    platform_info(platform, name, room, value, size)
}

unsafe extern "C" fn list_platforms(room: u32, platforms: *mut Handle, count: *mut u32) -> i32 {
    cl::set(count, PLATFORMS.len() as u32);
    for (index, &(platform, _)) in PLATFORMS.iter().enumerate().take(room as usize) {
        *platforms.add(index) = platform;
    }
    if PLATFORMS.is_empty() { PLATFORM_NOT_FOUND } else { cl::SUCCESS }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> usize {
    match CStr::from_ptr(name).to_bytes() {
        b"clIcdGetPlatformIDsKHR" => list_platforms as *const () as usize,
        b"clGetPlatformInfo" => get_platform_info as *const () as usize,
        other if other.starts_with(b"clIcd") => 0,
        _ => {
            let found = PLATFORMS.iter().map(|&(platform, lookup)| (platform, lookup(name)));
            let mut found = found.filter(|&(_, function)| function != 0);
            found.next().map_or(0, |(platform, function)| {
                dispatch::wrap_extension(platform, name, function)
            })
        }
    }
}
