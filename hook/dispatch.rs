//! Each driver's own functions, and the way in which the hook's take their places.
//!
//! A function's slot is its index in OpenCL's dispatch table. Extensions have slots beyond that.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// This is any of OpenCL's objects, or an address that the hook does not follow.
pub type Handle = usize;

/// OpenCL 3.0's table has this many functions.
pub const TABLE_SLOTS: usize = 149;
const ALL_SLOTS: usize = 160;
const MOST_DRIVERS: usize = 32;

pub struct Intercept {
    pub slot: usize,
    pub name: &'static str,
    pub function: usize,
}

struct Driver {
    /// Each of the driver's objects starts with this address.
    table: usize,
    functions: [AtomicUsize; ALL_SLOTS],
}

static DRIVERS: [OnceLock<Driver>; MOST_DRIVERS] = [const { OnceLock::new() }; MOST_DRIVERS];

/// Keeps the table's functions, and puts the hook's into `replacement`. Both may be the same table.
pub unsafe fn take_over(table: *const usize, replacement: *mut usize, slots: usize) {
    let drivers = || DRIVERS.iter().map_while(OnceLock::get);
    let Some(free) = DRIVERS.get(drivers().count()) else { return };
    if drivers().any(|known| known.table == table.addr()) {
        return;
    }
    let original = |slot| AtomicUsize::new(if slot < slots { *table.add(slot) } else { 0 });
    free.get_or_init(|| Driver { table: table.addr(), functions: std::array::from_fn(original) });
    for Intercept { slot, function, .. } in crate::all_intercepts() {
        if slot < slots && *table.add(slot) != 0 {
            *replacement.add(slot) = function;
        }
    }
}

/// A layer has only one table beneath it, whichever driver the object belongs to.
unsafe fn slot_of(object: Handle, slot: usize) -> &'static AtomicUsize {
    let table = if object == 0 { 0 } else { *(object as *const usize) };
    let mut drivers = DRIVERS.iter().map_while(OnceLock::get);
    let driver = drivers.find(|driver| driver.table == table).or(DRIVERS[0].get());
    &driver.expect("a driver has been taken over").functions[slot]
}

/// Returns the address of the driver's own function, or 0.
pub unsafe fn beneath(object: Handle, slot: usize) -> usize {
    slot_of(object, slot).load(Ordering::Relaxed)
}

/// Defines the hook's functions. Each names its slot, an object that leads to its driver, and what to
/// call that driver's function.
macro_rules! intercept {
    ($(
        $slot:literal $name:ident($($argument:ident: $type:ty),*) -> $result:ty,
        |$object:expr, $beneath:ident| $body:block
    )*) => {
        $(unsafe extern "system" fn $name($($argument: $type),*) -> $result {
            type Function = unsafe extern "system" fn($($type),*) -> $result;
            let $beneath = std::mem::transmute::<usize, Function>($crate::dispatch::beneath($object, $slot));
            $body
        })*

        pub fn intercepts() -> Vec<$crate::dispatch::Intercept> {
            vec![$($crate::dispatch::Intercept {
                slot: $slot,
                name: stringify!($name),
                function: $name as *const () as usize,
            }),*]
        }
    };
}

intercept! {
    107 clGetExtensionFunctionAddressForPlatform(platform: Handle, name: *const c_char) -> usize, |platform, beneath| {
        wrap_extension(platform, name, beneath(platform, name))
    }
}

/// Extensions bypass the table, so a program must be given the hook's function when it asks for one.
pub unsafe fn wrap_extension(platform: Handle, name: *const c_char, original: usize) -> usize {
    if original == 0 || name.is_null() {
        return original;
    }
    let is_meant = |known: &Intercept| {
        known.slot >= TABLE_SLOTS && known.name.as_bytes() == CStr::from_ptr(name).to_bytes()
    };
    let Some(intercept) = crate::all_intercepts().find(is_meant) else { return original };
    if original != intercept.function {
        slot_of(platform, intercept.slot).store(original, Ordering::Relaxed);
    }
    intercept.function
}
