//! Bytes, durations and rates.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const KIB: u64 = 1 << 10;
    pub const MIB: u64 = 1 << 20;
    pub const PAGE: Self = Self(4096);

    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }

    pub fn as_usize(self) -> usize {
        self.0 as usize
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self(parts.fold(0, |sum, part| part.0.saturating_add(sum)))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        let power = self.0.max(1).ilog2() / 10;
        let value = self.as_f64() / 1024f64.powi(power as i32);
        f.pad(&format!("{} {}", significant(value, 4), UNITS[power as usize]))
    }
}

impl FromStr for Bytes {
    type Err = String;

    /// `K`, `KB` and `KiB` all mean 1024, as GPU programmers use them.
    fn from_str(text: &str) -> Result<Self, String> {
        match parse_size::Config::new().with_binary().parse_size(text) {
            Ok(bytes) => Ok(Self(bytes)),
            Err(parse_size::Error::PosOverflow) => Err(format!("`{text}` is too large")),
            Err(_) => {
                Err(format!("`{text}` is not a size; write one like 4096, \"64KB\" or \"1.5GB\""))
            }
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Nanos(pub u64);

impl Nanos {
    pub fn from_f64(nanos: f64) -> Self {
        Self(nanos.round() as u64)
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }

    pub fn as_millis(self) -> f64 {
        self.as_f64() / 1e6
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

impl Add for Nanos {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self(0), Add::add)
    }
}

impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const UNITS: [&str; 4] = ["ns", "µs", "ms", "s"];
        let power = (self.0.max(1).ilog10() / 3).min(3);
        let value = self.as_f64() / 1000f64.powi(power as i32);
        f.pad(&format!("{} {}", significant(value, 3), UNITS[power as usize]))
    }
}

/// Decimal billions a second: GB/s for bytes, GFLOP/s for operations.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Rate(pub f64);

impl Rate {
    /// There is no rate where nothing was done or no time was seen to pass.
    pub fn of(amount: u64, time: Nanos) -> Option<Self> {
        (amount > 0 && time.0 > 0).then(|| Self(amount as f64 / time.as_f64()))
    }
}

/// Rounds `value` to `digits` significant digits, but never within its whole part, and writes it
/// without an exponent or trailing zeros.
pub fn significant(value: f64, digits: i32) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let decimals = (digits - 1 - value.abs().log10().floor() as i32).max(0) as usize;
    let text = format!("{value:.decimals$}");
    match decimals {
        0 => text,
        _ => text.trim_end_matches('0').trim_end_matches('.').into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_however_they_are_spelled() {
        for text in ["32MB", "32 MB", "32mb", "32M", "32MiB", "33554432", "32768k"] {
            assert_eq!(text.parse(), Ok(Bytes(32 << 20)), "{text}");
        }
        assert_eq!("1.5G".parse(), Ok(Bytes(3 << 29)));
        for text in ["", "MB", "-4", "1,5G", "32 megs", "99999999999G"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    #[test]
    fn values_print_in_their_nearest_unit() {
        let sizes = [4, 1000, 1 << 16, 63 << 19, 5 << 30].map(|size| Bytes(size).to_string());
        assert_eq!(sizes, ["4 B", "1000 B", "64 KiB", "31.5 MiB", "5 GiB"]);
        let times = [0, 999, 22_400, 100_000_000, 2_500_000_000_000].map(|t| Nanos(t).to_string());
        assert_eq!(times, ["0 ns", "999 ns", "22.4 µs", "100 ms", "2500 s"]);
    }
}
