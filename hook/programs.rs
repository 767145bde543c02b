//! Builds, and the names of kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_char};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use crate::dispatch::Handle;
use crate::protocol::Activity;
use crate::recorder::{Call, Shape};
use crate::settings::SETTINGS;
use crate::{cl, lock, log};

const PROGRAM_KERNEL_NAMES: u32 = 0x1168;
const LONGEST_SUBJECT: usize = 200;

static KERNEL_NAMES: Mutex<BTreeMap<Handle, &'static str>> = Mutex::new(BTreeMap::new());

pub unsafe fn kernel_name(kernel: Handle) -> &'static str {
    if kernel == 0 {
        return "";
    }
    let known = lock(&KERNEL_NAMES).get(&kernel).copied();
    known.unwrap_or_else(|| {
        let name = interned(cl::text(cl::kernel_info, kernel, cl::KERNEL_FUNCTION_NAME));
        lock(&KERNEL_NAMES).insert(kernel, name);
        name
    })
}

/// Each distinct name is kept once, for as long as the program runs.
fn interned(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = lock(&NAMES);
    let name = names.get(name.as_str()).copied().unwrap_or_else(|| name.leak());
    names.insert(name);
    name
}

/// Only a hash of the source and the options is kept, which shows where the same is built twice.
unsafe fn record_build(
    function: &'static str,
    program: Handle,
    options: *const c_char,
    start: u64,
) {
    let mut names = cl::text(cl::program_info, program, PROGRAM_KERNEL_NAMES);
    let source: Vec<u8> = cl::list(cl::program_info, program, cl::PROGRAM_SOURCE);
    let mut hasher = DefaultHasher::new();
    if source.len() <= 1 {
        cl::list::<usize>(cl::program_info, program, cl::PROGRAM_BINARY_SIZES).hash(&mut hasher);
    }
    let devices: Vec<Handle> = cl::list(cl::program_info, program, cl::PROGRAM_DEVICES);
    (&names, source, devices, (!options.is_null()).then(|| CStr::from_ptr(options)))
        .hash(&mut hasher);
    names.truncate(names.floor_char_boundary(LONGEST_SUBJECT));
    let call = Call {
        subject: interned(names),
        shape: Shape::Hash(hasher.finish()),
        ..Call::new(Activity::Build, function)
    };
    call.record(start);
}

/// A capture needs the types of the kernel's parameters.
unsafe fn with_argument_info(options: *const c_char) -> Option<CString> {
    SETTINGS.capture.as_ref()?;
    let given = if options.is_null() { &[] } else { CStr::from_ptr(options).to_bytes() };
    CString::new([given, b" -cl-kernel-arg-info"].concat()).ok()
}

intercept! {
    30 clBuildProgram(program: Handle, count: u32, devices: Handle, options: *const c_char, notify: Handle, data: Handle) -> i32, |program, beneath| {
        let start = log::now();
        let extended = with_argument_info(options);
        let code = beneath(program, count, devices, extended.as_deref().map_or(options, CStr::as_ptr), notify, data);
        // With a callback, the build may still be under way, and the program may be gone already.
        if notify == 0 {
            record_build("clBuildProgram", program, options, start);
        } else {
            Call::new(Activity::Build, "clBuildProgram").record(start);
        }
        code
    }

    98 clCompileProgram(program: Handle, count: u32, devices: Handle, options: Handle, header_count: u32, headers: Handle, names: Handle, notify: Handle, data: Handle) -> i32, |program, beneath| {
        let start = log::now();
        let code = beneath(program, count, devices, options, header_count, headers, names, notify, data);
        Call::new(Activity::Build, "clCompileProgram").record(start);
        code
    }

    99 clLinkProgram(context: Handle, count: u32, devices: Handle, options: Handle, input_count: u32, inputs: Handle, notify: Handle, data: Handle, code: Handle) -> Handle, |context, beneath| {
        let start = log::now();
        let program = beneath(context, count, devices, options, input_count, inputs, notify, data, code);
        Call::new(Activity::Build, "clLinkProgram").record(start);
        program
    }

    37 clReleaseKernel(kernel: Handle) -> i32, |kernel, beneath| {
        // The driver may give the same handle to another kernel.
        lock(&KERNEL_NAMES).remove(&kernel);
        beneath(kernel)
    }
}
