//! Acts as a loader's layer. Windows lists its drivers in the registry, where the hook cannot pose as one.

use crate::dispatch::{self, TABLE_SLOTS};
use crate::{cl, log};

const LAYER_API_VERSION: u32 = 0x4240;
const VERSION: u32 = 100;
const INVALID_VALUE: i32 = -30;

#[unsafe(no_mangle)]
unsafe extern "system" fn clGetLayerInfo(
    name: u32,
    room: usize,
    value: *mut u32,
    size: *mut usize,
) -> i32 {
    if name != LAYER_API_VERSION || (!value.is_null() && room < size_of::<u32>()) {
        return INVALID_VALUE;
    }
    cl::set(value, VERSION);
    cl::set(size, size_of::<u32>());
    cl::SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayer(
    slots: u32,
    beneath: *const usize,
    own_slots: *mut u32,
    own_table: *mut *const usize,
) -> i32 {
    let slots = TABLE_SLOTS.min(slots as usize);
    let table = std::slice::from_raw_parts(beneath, slots).to_vec().leak();
    dispatch::take_over(beneath, table.as_mut_ptr(), slots);
    cl::set(own_slots, slots as u32);
    cl::set(own_table, table.as_ptr());
    log::start();
    cl::SUCCESS
}

/// Newer loaders ignore a layer that lacks this.
#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayerWithProperties(
    slots: u32,
    beneath: *const usize,
    own_slots: *mut u32,
    own_table: *mut *const usize,
    _properties: *const u64,
) -> i32 {
    clInitLayer(slots, beneath, own_slots, own_table)
}
