//! Launches, transfers and maps.

use crate::capture::Capture;
use crate::digest::{self, Rows};
use crate::dispatch::Handle;
use crate::protocol::Activity::{self, DeviceCopy, Download, Kernel, Map, Unmap, Upload};
use crate::recorder::{Call, Shape};
use crate::settings::SETTINGS;
use crate::staging::Transfer;
use crate::{cl, log, programs, reuse};

/// A work group that `try` chooses for two dimensions is at most this wide.
const WIDEST_TILE: usize = 32;

unsafe fn on_memory(
    activity: Activity,
    function: &'static str,
    memory: Handle,
    bytes: usize,
) -> Call {
    let flags = if memory == 0 { None } else { cl::value(cl::memory_info, memory, cl::MEM_FLAGS) };
    Call::of_bytes(activity, function, bytes, flags.unwrap_or(0))
}

unsafe fn on_image(
    activity: Activity,
    function: &'static str,
    image: Handle,
    region: *const usize,
) -> Call {
    on_memory(activity, function, image, volume(region).saturating_mul(pixel_bytes(image)))
}

unsafe fn pixel_bytes(image: Handle) -> usize {
    if image == 0 {
        0
    } else {
        cl::value(cl::image_info, image, cl::IMAGE_ELEMENT_SIZE).unwrap_or(0)
    }
}

unsafe fn volume(region: *const usize) -> usize {
    cl::sides(region, 3).into_iter().fold(1, usize::saturating_mul)
}

unsafe fn pixels(start: Handle, image: Handle, region: *const usize, pitches: [usize; 2]) -> Rows {
    let [width, height, depth] = cl::sides(region, 3);
    Rows { start, region: [width * pixel_bytes(image), height, depth], pitches }
}

unsafe fn rectangle(
    host: Handle,
    origin: *const usize,
    region: *const usize,
    pitches: [usize; 2],
) -> Rows {
    let [x, y, z] = cl::sides(origin, 3);
    let region = cl::sides(region, 3);
    let row_pitch = pitches[0].max(region[0]);
    let slice_pitch = pitches[1].max(row_pitch * region[1]);
    Rows { start: host + x + y * row_pitch + z * slice_pitch, region, pitches }
}

unsafe fn read_back(code: i32, blocks: u32, rows: impl FnOnce() -> Rows) -> i32 {
    if code == cl::SUCCESS {
        digest::add(blocks, rows);
    }
    code
}

/// `enqueue` is given whether to block, and the places for the event and the error code.
unsafe fn map(
    call: Call,
    queue: Handle,
    blocks: u32,
    access: u64,
    event: *mut Handle,
    code: *mut i32,
    enqueue: impl FnOnce(u32, *mut Handle, *mut i32) -> Handle,
    rows: impl FnOnce(Handle) -> Rows,
) -> Handle {
    let reads = access & cl::MAP_READ != 0;
    let blocks = if reads { digest::blocking(blocks) } else { blocks };
    let mut address = 0;
    let result = call.enqueue(queue, blocks != 0, event, |event| {
        let mut result = cl::SUCCESS;
        address = enqueue(blocks, event, &mut result);
        result
    });
    cl::set(code, result);
    if reads {
        read_back(result, blocks, || rows(address));
    }
    address
}

/// Returns the work group that `try` asks for, if one of that size divides the launch.
fn chosen_work_group(global: [usize; 3]) -> Option<[usize; 3]> {
    let items = Some(SETTINGS.work_group).filter(|&items| items > 0)?;
    if global[1] == 0 {
        return global[0].is_multiple_of(items).then_some([items, 1, 1]);
    }
    let widths = (0..=WIDEST_TILE.min(items).ilog2()).rev().map(|power| 1 << power);
    let mut tiles = widths.map(|width| [width, items / width, 1]);
    tiles.find(|tile| global[0].is_multiple_of(tile[0]) && global[1].is_multiple_of(tile[1]))
}

intercept! {
    59 clEnqueueNDRangeKernel(queue: Handle, kernel: Handle, dimensions: u32, offset: *const usize, global: *const usize, local: *const usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let [offsets, items, group] = [offset, global, local].map(|sides| cl::sides(sides, dimensions));
        let subject = programs::kernel_name(kernel);
        let capture = Capture::begin(queue, kernel, subject, [items, group, offsets], count, after);
        let call = Call { subject, shape: Shape::Grid { global: items, local: group }, ..Call::new(Kernel, "clEnqueueNDRangeKernel") };
        reuse::note_queue(queue);
        let code = call.enqueue(queue, false, event, |event| {
            let launch = |local| beneath(queue, kernel, dimensions, offset, global, local, count, after, event);
            let chosen = chosen_work_group(items).filter(|_| local.is_null());
            if chosen.is_some_and(|group| launch(group.as_ptr()) == cl::SUCCESS) {
                log::note_change();
                return cl::SUCCESS;
            }
            launch(local)
        });
        if let Some(capture) = capture {
            capture.end(code);
        }
        code
    }

    60 clEnqueueTask(queue: Handle, kernel: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = Call { subject: programs::kernel_name(kernel), ..Call::new(Kernel, "clEnqueueTask") };
        call.enqueue(queue, false, event, |event| beneath(queue, kernel, count, after, event))
    }

    49 clEnqueueWriteBuffer(queue: Handle, buffer: Handle, blocks: u32, offset: usize, size: usize, host: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let transfer = Transfer { queue, buffer, offset, size, host, is_upload: true };
        on_memory(Upload, "clEnqueueWriteBuffer", buffer, size).enqueue(queue, blocks != 0, event, |event| {
            let staged = transfer.stage(blocks, count, after, event);
            staged.unwrap_or_else(|| beneath(queue, buffer, blocks, offset, size, host, count, after, event))
        })
    }

    48 clEnqueueReadBuffer(queue: Handle, buffer: Handle, blocks: u32, offset: usize, size: usize, host: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let transfer = Transfer { queue, buffer, offset, size, host, is_upload: false };
        let asked = blocks;
        let blocks = digest::blocking(blocks);
        let code = on_memory(Download, "clEnqueueReadBuffer", buffer, size).enqueue(queue, blocks != 0, event, |event| {
            let staged = transfer.stage(asked, count, after, event);
            staged.unwrap_or_else(|| beneath(queue, buffer, blocks, offset, size, host, count, after, event))
        });
        read_back(code, blocks, || Rows::one(host, size))
    }

    87 clEnqueueWriteBufferRect(queue: Handle, buffer: Handle, blocks: u32, origin: Handle, host_origin: *const usize, region: *const usize, row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, host: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_memory(Upload, "clEnqueueWriteBufferRect", buffer, volume(region));
        call.enqueue(queue, blocks != 0, event, |event| beneath(queue, buffer, blocks, origin, host_origin, region, row_pitch, slice_pitch, host_row_pitch, host_slice_pitch, host, count, after, event))
    }

    86 clEnqueueReadBufferRect(queue: Handle, buffer: Handle, blocks: u32, origin: Handle, host_origin: *const usize, region: *const usize, row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, host: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let blocks = digest::blocking(blocks);
        let call = on_memory(Download, "clEnqueueReadBufferRect", buffer, volume(region));
        let code = call.enqueue(queue, blocks != 0, event, |event| beneath(queue, buffer, blocks, origin, host_origin, region, row_pitch, slice_pitch, host_row_pitch, host_slice_pitch, host, count, after, event));
        read_back(code, blocks, || rectangle(host, host_origin, region, [host_row_pitch, host_slice_pitch]))
    }

    52 clEnqueueWriteImage(queue: Handle, image: Handle, blocks: u32, origin: Handle, region: *const usize, row_pitch: usize, slice_pitch: usize, host: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_image(Upload, "clEnqueueWriteImage", image, region);
        call.enqueue(queue, blocks != 0, event, |event| beneath(queue, image, blocks, origin, region, row_pitch, slice_pitch, host, count, after, event))
    }

    51 clEnqueueReadImage(queue: Handle, image: Handle, blocks: u32, origin: Handle, region: *const usize, row_pitch: usize, slice_pitch: usize, host: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let blocks = digest::blocking(blocks);
        let call = on_image(Download, "clEnqueueReadImage", image, region);
        let code = call.enqueue(queue, blocks != 0, event, |event| beneath(queue, image, blocks, origin, region, row_pitch, slice_pitch, host, count, after, event));
        read_back(code, blocks, || pixels(host, image, region, [row_pitch, slice_pitch]))
    }

    50 clEnqueueCopyBuffer(queue: Handle, from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_memory(DeviceCopy, "clEnqueueCopyBuffer", to, size);
        call.enqueue(queue, false, event, |event| beneath(queue, from, to, from_offset, to_offset, size, count, after, event))
    }

    88 clEnqueueCopyBufferRect(queue: Handle, from: Handle, to: Handle, from_origin: Handle, to_origin: Handle, region: *const usize, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_memory(DeviceCopy, "clEnqueueCopyBufferRect", to, volume(region));
        call.enqueue(queue, false, event, |event| beneath(queue, from, to, from_origin, to_origin, region, from_row, from_slice, to_row, to_slice, count, after, event))
    }

    53 clEnqueueCopyImage(queue: Handle, from: Handle, to: Handle, from_origin: Handle, to_origin: Handle, region: *const usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_image(DeviceCopy, "clEnqueueCopyImage", to, region);
        call.enqueue(queue, false, event, |event| beneath(queue, from, to, from_origin, to_origin, region, count, after, event))
    }

    54 clEnqueueCopyImageToBuffer(queue: Handle, image: Handle, to: Handle, origin: Handle, region: *const usize, offset: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_image(DeviceCopy, "clEnqueueCopyImageToBuffer", image, region);
        call.enqueue(queue, false, event, |event| beneath(queue, image, to, origin, region, offset, count, after, event))
    }

    55 clEnqueueCopyBufferToImage(queue: Handle, from: Handle, image: Handle, offset: usize, origin: Handle, region: *const usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_image(DeviceCopy, "clEnqueueCopyBufferToImage", image, region);
        call.enqueue(queue, false, event, |event| beneath(queue, from, image, offset, origin, region, count, after, event))
    }

    102 clEnqueueFillBuffer(queue: Handle, buffer: Handle, pattern: Handle, pattern_size: usize, offset: usize, size: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_memory(DeviceCopy, "clEnqueueFillBuffer", buffer, size);
        call.enqueue(queue, false, event, |event| beneath(queue, buffer, pattern, pattern_size, offset, size, count, after, event))
    }

    103 clEnqueueFillImage(queue: Handle, image: Handle, colour: Handle, origin: Handle, region: *const usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = on_image(DeviceCopy, "clEnqueueFillImage", image, region);
        call.enqueue(queue, false, event, |event| beneath(queue, image, colour, origin, region, count, after, event))
    }

    104 clEnqueueMigrateMemObjects(queue: Handle, object_count: u32, objects: Handle, flags: u64, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = Call::new(DeviceCopy, "clEnqueueMigrateMemObjects");
        call.enqueue(queue, false, event, |event| beneath(queue, object_count, objects, flags, count, after, event))
    }

    56 clEnqueueMapBuffer(queue: Handle, buffer: Handle, blocks: u32, access: u64, offset: usize, size: usize, count: u32, after: Handle, event: *mut Handle, code: *mut i32) -> Handle, |queue, beneath| {
        let call = on_memory(Map, "clEnqueueMapBuffer", buffer, size);
        let enqueue = |blocks, event, code| beneath(queue, buffer, blocks, access, offset, size, count, after, event, code);
        map(call, queue, blocks, access, event, code, enqueue, |address| Rows::one(address, size))
    }

    57 clEnqueueMapImage(queue: Handle, image: Handle, blocks: u32, access: u64, origin: Handle, region: *const usize, row_pitch: *const usize, slice_pitch: *const usize, count: u32, after: Handle, event: *mut Handle, code: *mut i32) -> Handle, |queue, beneath| {
        let call = on_image(Map, "clEnqueueMapImage", image, region);
        let enqueue = |blocks, event, code| beneath(queue, image, blocks, access, origin, region, row_pitch, slice_pitch, count, after, event, code);
        let rows = |address| pixels(address, image, region, [row_pitch, slice_pitch].map(|pitch| cl::sides(pitch, 1)[0]));
        map(call, queue, blocks, access, event, code, enqueue, rows)
    }

    58 clEnqueueUnmapMemObject(queue: Handle, memory: Handle, address: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = Call::new(Unmap, "clEnqueueUnmapMemObject");
        call.enqueue(queue, false, event, |event| beneath(queue, memory, address, count, after, event))
    }

    129 clEnqueueSVMMemcpy(queue: Handle, blocks: u32, to: Handle, from: Handle, size: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        digest::note_unseen();
        let call = Call::of_bytes(DeviceCopy, "clEnqueueSVMMemcpy", size, 0);
        call.enqueue(queue, blocks != 0, event, |event| beneath(queue, blocks, to, from, size, count, after, event))
    }

    130 clEnqueueSVMMemFill(queue: Handle, address: Handle, pattern: Handle, pattern_size: usize, size: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = Call::of_bytes(DeviceCopy, "clEnqueueSVMMemFill", size, 0);
        call.enqueue(queue, false, event, |event| beneath(queue, address, pattern, pattern_size, size, count, after, event))
    }

    131 clEnqueueSVMMap(queue: Handle, blocks: u32, access: u64, address: Handle, size: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let enqueue = |blocks, event, code: *mut i32| {
            *code = beneath(queue, blocks, access, address, size, count, after, event);
            address
        };
        let mut code = cl::SUCCESS;
        let call = Call::of_bytes(Map, "clEnqueueSVMMap", size, 0);
        map(call, queue, blocks, access, event, &mut code, enqueue, |address| Rows::one(address, size));
        code
    }

    132 clEnqueueSVMUnmap(queue: Handle, address: Handle, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = Call::new(Unmap, "clEnqueueSVMUnmap");
        call.enqueue(queue, false, event, |event| beneath(queue, address, count, after, event))
    }

    139 clEnqueueSVMMigrateMem(queue: Handle, pointer_count: u32, pointers: Handle, sizes: Handle, flags: u64, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = Call::new(DeviceCopy, "clEnqueueSVMMigrateMem");
        call.enqueue(queue, false, event, |event| beneath(queue, pointer_count, pointers, sizes, flags, count, after, event))
    }

    156 clEnqueueMemcpyINTEL(queue: Handle, blocks: u32, to: Handle, from: Handle, size: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        digest::note_unseen();
        let call = Call::of_bytes(DeviceCopy, "clEnqueueMemcpyINTEL", size, 0);
        call.enqueue(queue, blocks != 0, event, |event| beneath(queue, blocks, to, from, size, count, after, event))
    }

    157 clEnqueueMemFillINTEL(queue: Handle, address: Handle, pattern: Handle, pattern_size: usize, size: usize, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = Call::of_bytes(DeviceCopy, "clEnqueueMemFillINTEL", size, 0);
        call.enqueue(queue, false, event, |event| beneath(queue, address, pattern, pattern_size, size, count, after, event))
    }

    158 clEnqueueMigrateMemINTEL(queue: Handle, address: Handle, size: usize, flags: u64, count: u32, after: *const Handle, event: *mut Handle) -> i32, |queue, beneath| {
        let call = Call::of_bytes(DeviceCopy, "clEnqueueMigrateMemINTEL", size, 0);
        call.enqueue(queue, false, event, |event| beneath(queue, address, size, flags, count, after, event))
    }
}
