//! As `libnvidia-ml.so.1`, this library is NVML for one GPU, which draws 100 W until it is first given
//! a command and 250 W from then on. So its power does not depend on how fast the commands come.
//!
//! `lie=nvml` takes `throttled_from` (the buffer size from which the clock is halved), `lanes`, `busy` and `stuck`.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

use crate::rules::lie_about;

const SUCCESS: u32 = 0;
const NOT_FOUND: u32 = 6;
const SW_POWER_CAP: u64 = 4;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static FIRST_COMMAND: OnceLock<Instant> = OnceLock::new();
/// This holds the size of the latest command's buffer.
static LATEST_SIZE: AtomicU64 = AtomicU64::new(0);

pub fn note_command(size: u64) {
    FIRST_COMMAND.get_or_init(Instant::now);
    LATEST_SIZE.store(size, Ordering::Relaxed);
}

fn setting(key: &str) -> Option<u64> {
    lie_about("nvml")?.number(key)
}

fn is_throttled() -> bool {
    setting("throttled_from").is_some_and(|from| LATEST_SIZE.load(Ordering::Relaxed) >= from)
}

fn joules() -> f64 {
    let busy = FIRST_COMMAND.get().map(Instant::elapsed).unwrap_or_default();
    100.0 * START.elapsed().as_secs_f64() + 150.0 * busy.as_secs_f64()
}

fn give<T>(to: *mut T, value: T) -> u32 {
    // SAFETY: the caller passes room for one.
    unsafe { to.write(value) };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn nvmlInit_v2() -> u32 {
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetHandleByPciBusId_v2(address: *const c_char, device: *mut usize) -> u32 {
    // SAFETY: the caller passes a C string.
    if unsafe { CStr::from_ptr(address) } == c"0000:3b:00.0" { give(device, 1) } else { NOT_FOUND }
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetTotalEnergyConsumption(_: *mut c_void, millijoules: *mut u64) -> u32 {
    crate::log(&format!("energy_read_at_ms {}", START.elapsed().as_millis()));
    let joules = if setting("stuck").is_some() { 10.0 } else { joules() };
    give(millijoules, (1000.0 * joules) as u64)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetUtilizationRates(_: *mut c_void, rates: *mut [u32; 2]) -> u32 {
    let when_idle = setting("busy").unwrap_or(0) as u32;
    give(rates, [if FIRST_COMMAND.get().is_some() { 80 } else { when_idle }, 0])
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetClockInfo(_: *mut c_void, _: u32, mhz: *mut u32) -> u32 {
    give(mhz, if is_throttled() { 1000 } else { 2000 })
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCurrentClocksThrottleReasons(_: *mut c_void, reasons: *mut u64) -> u32 {
    give(reasons, SW_POWER_CAP)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCurrPcieLinkWidth(_: *mut c_void, lanes: *mut u32) -> u32 {
    give(lanes, setting("lanes").unwrap_or(16) as u32)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMaxPcieLinkWidth(_: *mut c_void, lanes: *mut u32) -> u32 {
    give(lanes, 16)
}
