//! Faults in allocation, transfers, launches and release.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::rules::{fault_at, lie_about};
use crate::{beneath, log};

const HOST_ACCESS: u64 = CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
const VENDOR_FLAGS: u64 = 0xff << 20;

/// The live buffers, and for each kernel the last of them among its first two arguments, which is
/// every built-in kernel's output.
static BUFFERS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
static OUTPUTS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

pub fn intercept(table: &mut cl_icd_dispatch) {
    table.clCreateBuffer = Some(create_buffer);
    table.clCreateSubBuffer = Some(create_sub_buffer);
    table.clReleaseMemObject = Some(release);
    table.clBuildProgram = Some(build);
    table.clSetKernelArg = Some(set_argument);
    table.clEnqueueNDRangeKernel = Some(launch);
    table.clEnqueueWriteBuffer = Some(write);
    table.clEnqueueReadBuffer = Some(read);
}

/// What the intercepted call still has to do about a rule.
pub enum Effect {
    None,
    Fail(i32),
    Omit,
    /// Overwrite this element of the output, counted from its end.
    Corrupt(usize),
    /// Allocate an element less than was asked for.
    Shrink,
    /// Map what the buffer held when it was first mapped for reading.
    Stale,
}

pub fn strike(point: &str, size: usize, flags: u64) -> Effect {
    let Some(rule) = fault_at(point, size as u64, flags) else { return Effect::None };
    match rule.text("do") {
        "fail" => return Effect::Fail(-(rule.number("code").unwrap() as i32)),
        "omit" => return Effect::Omit,
        "corrupt" => return Effect::Corrupt(rule.number("from_end").unwrap() as usize),
        "shrink" => return Effect::Shrink,
        "stale" => return Effect::Stale,
        "crash" => {
            eprintln!("assertion failed in the driver");
            std::process::abort()
        }
        "exit" => std::process::exit(0),
        "hang" => {
            log(&format!("hanging {}", std::process::id()));
            std::thread::sleep(Duration::from_secs(600));
        }
        "print" => print!("\"Alive\"\n{{ a driver's chatter\n"),
        "delay" => {
            let nanos = rule.number("ns_per_kib").unwrap() * size as u64 / 1024;
            let end = Instant::now() + Duration::from_nanos(nanos);
            while Instant::now() < end {}
        }
        other => panic!("no such fault: {other}"),
    }
    Effect::None
}

/// A rule's `from` and `to` are held against the value of the definition `B`.
extern "C" fn build(
    program: cl_program,
    count: u32,
    devices: *const cl_device_id,
    options: *const std::ffi::c_char,
    notify: Option<unsafe extern "C" fn(cl_program, *mut c_void)>,
    data: *mut c_void,
) -> i32 {
    if !options.is_null() {
        // SAFETY: the options are a C string.
        let text = unsafe { std::ffi::CStr::from_ptr(options) }.to_string_lossy();
        let value = text.split(' ').find_map(|option| option.strip_prefix("-DB=")?.parse().ok());
        strike("build", value.unwrap_or(0), 0);
    }
    beneath!(clBuildProgram(program, count, devices, options, notify, data))
}

pub fn size_and_flags(buffer: cl_mem) -> (usize, u64) {
    let mut size = 0usize;
    let mut flags = 0u64;
    beneath!(clGetMemObjectInfo(buffer, CL_MEM_SIZE, 8, (&raw mut size).cast(), null_mut()));
    beneath!(clGetMemObjectInfo(buffer, CL_MEM_FLAGS, 8, (&raw mut flags).cast(), null_mut()));
    (size, flags)
}

/// Runs a command on `buffer`, unless a rule says otherwise.
fn command(
    point: &str,
    queue: cl_command_queue,
    buffer: cl_mem,
    event: *mut cl_event,
    enqueue: impl Fn() -> i32,
) -> i32 {
    let (size, flags) = size_and_flags(buffer);
    crate::nvml::note_command(size as u64);
    log(&format!("enqueue {point} queue={}", queue as usize));
    log(&format!("event {point} wanted={}", !event.is_null()));
    match strike(point, size, flags) {
        Effect::Fail(code) => code,
        Effect::Omit => beneath!(clEnqueueMarkerWithWaitList(queue, 0, null(), event)),
        Effect::Corrupt(from_end) => {
            let code = enqueue();
            let offset = size - 4 * (from_end + 1);
            let wrong = 12345f32;
            let wrong = (&raw const wrong).cast();
            beneath!(clEnqueueWriteBuffer(
                queue,
                buffer,
                CL_TRUE,
                offset,
                4,
                wrong,
                0,
                null(),
                null_mut()
            ));
            code
        }
        _ => enqueue(),
    }
}

extern "C" fn create_buffer(
    context: cl_context,
    flags: u64,
    size: usize,
    host: *mut c_void,
    code: *mut i32,
) -> cl_mem {
    log(&format!("create size={size} flags={flags} host={}", host as usize));
    crate::version::demand_1_2(flags & HOST_ACCESS != 0);
    // PoCL refuses other vendors' flags.
    let flags = flags & !VENDOR_FLAGS;
    let size = match strike("alloc", size, flags) {
        Effect::Shrink => size - 4,
        _ => size,
    };
    let buffer = beneath!(clCreateBuffer(context, flags, size, host, code));
    BUFFERS.lock().unwrap().insert(buffer as usize);
    buffer
}

extern "C" fn create_sub_buffer(
    parent: cl_mem,
    flags: u64,
    kind: u32,
    region: *const c_void,
    code: *mut i32,
) -> cl_mem {
    let buffer = beneath!(clCreateSubBuffer(parent, flags, kind, region, code));
    BUFFERS.lock().unwrap().insert(buffer as usize);
    buffer
}

extern "C" fn release(buffer: cl_mem) -> i32 {
    crate::mapping::read_what_is_still_mapped();
    let (size, flags) = size_and_flags(buffer);
    log(&format!("release size={size}"));
    match strike("release", size, flags) {
        Effect::Fail(code) => code,
        _ => {
            OUTPUTS.lock().unwrap().retain(|_, output| *output != buffer as usize);
            beneath!(clReleaseMemObject(buffer))
        }
    }
}

extern "C" fn set_argument(
    kernel: cl_kernel,
    index: u32,
    size: usize,
    value: *const c_void,
) -> i32 {
    if index <= 1 && size == size_of::<cl_mem>() && !value.is_null() {
        // SAFETY: `value` has `size` bytes.
        let argument = unsafe { value.cast::<usize>().read_unaligned() };
        OUTPUTS.lock().unwrap().extend(
            BUFFERS.lock().unwrap().get(&argument).map(|&buffer| (kernel as usize, buffer)),
        );
    }
    beneath!(clSetKernelArg(kernel, index, size, value))
}

extern "C" fn launch(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    waits: u32,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> i32 {
    let mut name = [0u8; 64];
    beneath!(clGetKernelInfo(
        kernel,
        CL_KERNEL_FUNCTION_NAME,
        name.len(),
        name.as_mut_ptr().cast(),
        null_mut()
    ));
    let name = std::ffi::CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap();
    // SAFETY: `local` is null or has a size for each dimension.
    let group = (!local.is_null())
        .then(|| unsafe { std::slice::from_raw_parts(local, dimensions as usize) });
    log(&format!("launch {name} local={:?}", group.unwrap_or_default()));
    let items: usize = group.unwrap_or_default().iter().product();
    if crate::identity::kernel_work_group(kernel).is_some_and(|limit| items > limit) {
        let code = lie_about("kernel_work_group").and_then(|rule| rule.number("code"));
        return code.map_or(CL_INVALID_WORK_GROUP_SIZE, |code| -(code as i32));
    }
    let enqueue = || {
        beneath!(clEnqueueNDRangeKernel(
            queue, kernel, dimensions, offset, global, local, waits, wait_list, event
        ))
    };
    let output = OUTPUTS.lock().unwrap().get(&(kernel as usize)).copied();
    match (output, name) {
        (None, _) | (_, "spin" | "evict" | "poison") => enqueue(),
        (Some(output), "restore") => command("restore", queue, output as cl_mem, event, enqueue),
        (Some(output), _) => command("kernel", queue, output as cl_mem, event, enqueue),
    }
}

extern "C" fn write(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocks: u32,
    offset: usize,
    size: usize,
    from: *const c_void,
    waits: u32,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> i32 {
    log(&format!("upload blocks={blocks}"));
    command("upload", queue, buffer, event, || {
        beneath!(clEnqueueWriteBuffer(
            queue, buffer, blocks, offset, size, from, waits, wait_list, event
        ))
    })
}

extern "C" fn read(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocks: u32,
    offset: usize,
    size: usize,
    to: *mut c_void,
    waits: u32,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> i32 {
    log(&format!("download blocks={blocks}"));
    command("download", queue, buffer, event, || {
        beneath!(clEnqueueReadBuffer(
            queue, buffer, blocks, offset, size, to, waits, wait_list, event
        ))
    })
}
