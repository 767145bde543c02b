//! As `libnvidia-ml.so.1`, this library is NVML for one GPU, which draws 100 W when idle and 250 W
//! while it is given commands. Its counter moves every 100 ms, as the real one does.
//!
//! `lie=nvml` takes `throttled_from` (the buffer size from which the clock is halved), `lanes`, `busy` and `stuck`.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use crate::rules::lie_about;

const SUCCESS: u32 = 0;
const NOT_FOUND: u32 = 6;
const SW_POWER_CAP: u64 = 4;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// When each command came, and the size of the latest one's buffer.
static COMMANDS: Mutex<(Vec<Duration>, u64)> = Mutex::new((Vec::new(), 0));

pub fn note_command(size: u64) {
    let (times, latest) = &mut *COMMANDS.lock().unwrap();
    times.push(START.elapsed());
    *latest = size;
}

fn setting(key: &str) -> Option<u64> {
    lie_about("nvml")?.number(key)
}

fn is_throttled() -> bool {
    setting("throttled_from").is_some_and(|from| COMMANDS.lock().unwrap().1 >= from)
}

/// The steps of 100 ms so far, and how many of them saw a command.
fn steps() -> (u64, u64) {
    let step = |time: &Duration| time.as_millis() as u64 / 100;
    let (now, mut busy) =
        (step(&START.elapsed()), COMMANDS.lock().unwrap().0.iter().map(step).collect::<Vec<_>>());
    busy.dedup();
    (now, busy.iter().filter(|&&step| step < now).count() as u64)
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
    let (all, busy) = setting("stuck").map_or_else(steps, |_| (1, 0));
    give(millijoules, 10_000 * all + 15_000 * busy)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetUtilizationRates(_: *mut c_void, rates: *mut [u32; 2]) -> u32 {
    give(
        rates,
        [
            if COMMANDS.lock().unwrap().0.is_empty() {
                setting("busy").unwrap_or(0) as u32
            } else {
                80
            },
            0,
        ],
    )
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
