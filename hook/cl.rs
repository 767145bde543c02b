//! The calls that the hook makes itself. They go straight to the driver, and are never recorded.

use std::ffi::c_char;
use std::ptr::null_mut;

use crate::dispatch::{self, Handle};

pub const SUCCESS: i32 = 0;
const INVALID_OPERATION: i32 = -59;

pub const USE_HOST_PTR: u64 = 1 << 3;
pub const ALLOC_HOST_PTR: u64 = 1 << 4;
pub const COPY_HOST_PTR: u64 = 1 << 5;
pub const MAP_READ: u64 = 1;
pub const MAP_WRITE: u64 = 2;
pub const OUT_OF_ORDER: u64 = 1;

pub const DEVICE_NAME: u32 = 0x102b;
pub const DEVICE_PLATFORM: u32 = 0x1031;
pub const DEVICE_HOST_UNIFIED_MEMORY: u32 = 0x1035;
pub const CONTEXT_DEVICES: u32 = 0x1081;
pub const QUEUE_CONTEXT: u32 = 0x1090;
pub const QUEUE_DEVICE: u32 = 0x1091;
pub const QUEUE_PROPERTIES: u32 = 0x1093;
pub const MEM_TYPE: u32 = 0x1100;
pub const MEM_FLAGS: u32 = 0x1101;
pub const MEM_SIZE: u32 = 0x1102;
pub const IMAGE_ELEMENT_SIZE: u32 = 0x1111;
pub const PROGRAM_DEVICES: u32 = 0x1163;
pub const PROGRAM_SOURCE: u32 = 0x1164;
pub const PROGRAM_BINARY_SIZES: u32 = 0x1165;
pub const KERNEL_FUNCTION_NAME: u32 = 0x1190;
pub const EVENT_STATUS: u32 = 0x11d3;

/// What a function gives where the driver lacks it.
trait Missing {
    const MISSING: Self;
}

impl Missing for i32 {
    const MISSING: Self = INVALID_OPERATION;
}

impl Missing for Handle {
    const MISSING: Self = 0;
}

macro_rules! functions {
    ($($slot:literal $name:ident($object:ident $(, $argument:ident: $type:ty)*) -> $result:ty;)*) => {$(
        pub unsafe fn $name($object: Handle $(, $argument: $type)*) -> $result {
            type Function = Option<unsafe extern "system" fn(Handle $(, $type)*) -> $result>;
            let function = std::mem::transmute::<usize, Function>(dispatch::beneath($object, $slot));
            function.map_or(Missing::MISSING, |function| function($object $(, $argument)*))
        }
    )*};
}

type Events = *const Handle;

functions! {
    3 device_info(device, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    8 context_info(context, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    10 retain_queue(queue) -> i32;
    11 release_queue(queue) -> i32;
    12 queue_info(queue, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    14 create_buffer(context, flags: u64, size: usize, host: Handle, code: *mut i32) -> Handle;
    18 release_memory(memory) -> i32;
    20 memory_info(memory, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    21 image_info(image, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    25 sampler_info(sampler, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    32 program_info(program, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    33 build_info(program, device: Handle, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    39 kernel_info(kernel, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    42 event_info(event, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    43 retain_event(event) -> i32;
    44 release_event(event) -> i32;
    45 profiling_info(event, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    46 flush(queue) -> i32;
    47 finish(queue) -> i32;
    48 read_buffer(queue, buffer: Handle, blocks: u32, offset: usize, size: usize, to: *mut u8, count: u32, after: Events, event: *mut Handle) -> i32;
    49 write_buffer(queue, buffer: Handle, blocks: u32, offset: usize, size: usize, from: *const u8, count: u32, after: Events, event: *mut Handle) -> i32;
    50 copy_buffer(queue, from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize, count: u32, after: Events, event: *mut Handle) -> i32;
    54 copy_image_to_buffer(queue, image: Handle, to: Handle, origin: *const usize, region: *const usize, offset: usize, count: u32, after: Events, event: *mut Handle) -> i32;
    56 map_buffer(queue, buffer: Handle, blocks: u32, flags: u64, offset: usize, size: usize, count: u32, after: Events, event: *mut Handle, code: *mut i32) -> Handle;
    62 marker(queue, event: *mut Handle) -> i32;
    101 argument_info(kernel, index: u32, name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32;
    107 extension(platform, name: *const c_char) -> Handle;
    129 svm_copy(queue, blocks: u32, to: *mut u8, from: Handle, size: usize, count: u32, after: Events, event: *mut Handle) -> i32;
}

/// There must be an event at least.
pub unsafe fn wait(events: &[Handle]) -> i32 {
    type Function = unsafe extern "system" fn(u32, Events) -> i32;
    std::mem::transmute::<usize, Function>(dispatch::beneath(events[0], 41))(
        events.len() as u32,
        events.as_ptr(),
    )
}

pub type Query = unsafe fn(Handle, u32, usize, *mut u8, *mut usize) -> i32;

/// `T` must be plain data of the size that the answer has.
pub unsafe fn value<T: Default>(query: Query, object: Handle, name: u32) -> Option<T> {
    let mut value = T::default();
    (query(object, name, size_of::<T>(), (&raw mut value).cast(), null_mut()) == SUCCESS)
        .then_some(value)
}

/// Returns an answer of any length, which is empty where the driver gives none.
pub fn answer<T: Default + Clone>(ask: impl Fn(usize, *mut u8, *mut usize) -> i32) -> Vec<T> {
    let mut size = 0;
    ask(0, null_mut(), &mut size);
    let mut items = vec![T::default(); size / size_of::<T>()];
    if !items.is_empty() && ask(size, items.as_mut_ptr().cast(), null_mut()) != SUCCESS {
        items.clear();
    }
    items
}

pub unsafe fn list<T: Default + Clone>(query: Query, object: Handle, name: u32) -> Vec<T> {
    answer(|room, value, size| query(object, name, room, value, size))
}

pub unsafe fn text(query: Query, object: Handle, name: u32) -> String {
    as_text(&list(query, object, name))
}

/// Control characters become spaces, so that the text fits between tabs.
pub fn as_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, " ").trim().into()
}

/// Copies up to three sides from an array that may be null.
pub unsafe fn sides(array: *const usize, dimensions: u32) -> [usize; 3] {
    std::array::from_fn(|axis| {
        if array.is_null() || axis >= dimensions as usize { 0 } else { *array.add(axis) }
    })
}

pub unsafe fn set<T>(place: *mut T, value: T) {
    if !place.is_null() {
        *place = value;
    }
}
