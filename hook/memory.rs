//! Allocations and releases.

use crate::dispatch::Handle;
use crate::protocol::Activity;
use crate::recorder::Call;
use crate::settings::SETTINGS;
use crate::{capture, cl, log, reuse};

type CreateBufferNv =
    unsafe extern "system" fn(Handle, u64, u64, usize, Handle, *mut i32) -> Handle;

/// Records the allocation of a `cl_mem`.
unsafe fn create(function: &'static str, flags: u64, create: impl FnOnce() -> Handle) -> Handle {
    let start = log::now();
    let memory = create();
    if memory != 0 {
        let size = cl::value(cl::memory_info, memory, cl::MEM_SIZE).unwrap_or(0);
        Call::of_bytes(Activity::Allocate, function, size, flags).record(start);
        capture::note_memory(memory);
    }
    memory
}

/// Records the allocation of memory that has an address.
unsafe fn allocate(
    function: &'static str,
    size: usize,
    allocate: impl FnOnce() -> Handle,
) -> Handle {
    let start = log::now();
    let address = allocate();
    if address != 0 {
        Call::of_bytes(Activity::Allocate, function, size, 0).record(start);
    }
    address
}

unsafe fn release<T>(function: &'static str, release: impl FnOnce() -> T) -> T {
    let start = log::now();
    let result = release();
    Call::new(Activity::Release, function).record(start);
    result
}

/// Creates a buffer as `try` would have it. One that lives in the program's array is left as it is.
unsafe fn create_changed(
    context: Handle,
    flags: u64,
    size: usize,
    host: Handle,
    code: *mut i32,
) -> Option<Handle> {
    if flags & cl::USE_HOST_PTR != 0 {
        return None;
    }
    let changed = (flags | SETTINGS.add_flags) & !SETTINGS.remove_flags;
    let buffer = if SETTINGS.nv_flags != 0 && flags & cl::ALLOC_HOST_PTR == 0 {
        let device = *cl::list::<Handle>(cl::context_info, context, cl::CONTEXT_DEVICES).first()?;
        let platform = cl::value(cl::device_info, device, cl::DEVICE_PLATFORM)?;
        let function = cl::extension(platform, c"clCreateBufferNV".as_ptr());
        std::mem::transmute::<usize, Option<CreateBufferNv>>(function)?(
            context,
            flags,
            SETTINGS.nv_flags,
            size,
            host,
            code,
        )
    } else if changed != flags {
        cl::create_buffer(context, changed, size, host, code)
    } else {
        return None;
    };
    if buffer == 0 {
        return None;
    }
    log::note_change();
    Some(buffer)
}

intercept! {
    14 clCreateBuffer(context: Handle, flags: u64, size: usize, host: Handle, code: *mut i32) -> Handle, |context, beneath| {
        create("clCreateBuffer", flags, || {
            let anew = || create_changed(context, flags, size, host, code).unwrap_or_else(|| beneath(context, flags, size, host, code));
            if SETTINGS.reuse { reuse::buffer(reuse::Kind { context, flags, size }, host, code, anew) } else { anew() }
        })
    }

    146 clCreateBufferWithProperties(context: Handle, properties: Handle, flags: u64, size: usize, host: Handle, code: Handle) -> Handle, |context, beneath| {
        create("clCreateBufferWithProperties", flags, || beneath(context, properties, flags, size, host, code))
    }

    150 clCreateBufferNV(context: Handle, flags: u64, nv_flags: u64, size: usize, host: Handle, code: Handle) -> Handle, |context, beneath| {
        create("clCreateBufferNV", flags, || beneath(context, flags, nv_flags, size, host, code))
    }

    82 clCreateSubBuffer(buffer: Handle, flags: u64, kind: u32, region: Handle, code: Handle) -> Handle, |buffer, beneath| {
        reuse::disown(buffer);
        let part = beneath(buffer, flags, kind, region, code);
        capture::note_memory(part);
        part
    }

    83 clSetMemObjectDestructorCallback(memory: Handle, notify: Handle, data: Handle) -> i32, |memory, beneath| {
        reuse::disown(memory);
        beneath(memory, notify, data)
    }

    96 clCreateImage(context: Handle, flags: u64, format: Handle, description: Handle, host: Handle, code: Handle) -> Handle, |context, beneath| {
        create("clCreateImage", flags, || beneath(context, flags, format, description, host, code))
    }

    147 clCreateImageWithProperties(context: Handle, properties: Handle, flags: u64, format: Handle, description: Handle, host: Handle, code: Handle) -> Handle, |context, beneath| {
        create("clCreateImageWithProperties", flags, || beneath(context, properties, flags, format, description, host, code))
    }

    15 clCreateImage2D(context: Handle, flags: u64, format: Handle, width: usize, height: usize, pitch: usize, host: Handle, code: Handle) -> Handle, |context, beneath| {
        create("clCreateImage2D", flags, || beneath(context, flags, format, width, height, pitch, host, code))
    }

    16 clCreateImage3D(context: Handle, flags: u64, format: Handle, width: usize, height: usize, depth: usize, row_pitch: usize, slice_pitch: usize, host: Handle, code: Handle) -> Handle, |context, beneath| {
        create("clCreateImage3D", flags, || beneath(context, flags, format, width, height, depth, row_pitch, slice_pitch, host, code))
    }

    17 clRetainMemObject(memory: Handle) -> i32, |memory, beneath| {
        reuse::note_retain(memory);
        beneath(memory)
    }

    18 clReleaseMemObject(memory: Handle) -> i32, |memory, beneath| {
        release("clReleaseMemObject", || if reuse::keeps(memory) { cl::SUCCESS } else { beneath(memory) })
    }

    126 clSVMAlloc(context: Handle, flags: u64, size: usize, alignment: u32) -> Handle, |context, beneath| {
        let address = allocate("clSVMAlloc", size, || beneath(context, flags, size, alignment));
        capture::note_shared_memory(address, size);
        address
    }

    127 clSVMFree(context: Handle, address: Handle) -> (), |context, beneath| {
        capture::note_shared_memory(address, 0);
        release("clSVMFree", || beneath(context, address))
    }

    151 clHostMemAllocINTEL(context: Handle, properties: Handle, size: usize, alignment: u32, code: Handle) -> Handle, |context, beneath| {
        allocate("clHostMemAllocINTEL", size, || beneath(context, properties, size, alignment, code))
    }

    152 clDeviceMemAllocINTEL(context: Handle, device: Handle, properties: Handle, size: usize, alignment: u32, code: Handle) -> Handle, |context, beneath| {
        allocate("clDeviceMemAllocINTEL", size, || beneath(context, device, properties, size, alignment, code))
    }

    153 clSharedMemAllocINTEL(context: Handle, device: Handle, properties: Handle, size: usize, alignment: u32, code: Handle) -> Handle, |context, beneath| {
        allocate("clSharedMemAllocINTEL", size, || beneath(context, device, properties, size, alignment, code))
    }

    154 clMemFreeINTEL(context: Handle, address: Handle) -> i32, |context, beneath| {
        release("clMemFreeINTEL", || beneath(context, address))
    }

    155 clMemBlockingFreeINTEL(context: Handle, address: Handle) -> i32, |context, beneath| {
        release("clMemBlockingFreeINTEL", || beneath(context, address))
    }
}
