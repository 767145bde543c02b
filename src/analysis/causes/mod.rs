//! Why a cliff is there. A cause is given only with evidence.

use serde::Serialize;
use strum::Display;

use super::allocation::AllocatedBy;
use super::caches::LargestCache;
use super::cliffs::{Cliff, CliffShape, HALF_RISE, LEAST_RISE};
use super::figures::Figures;
use crate::model::sample::Phase;
use crate::model::size::Size;
use crate::model::units::{Bytes, Nanos};

/// The operating system hands out no larger pages unasked.
const HUGE_PAGE: f64 = 2.0 * Bytes::MIB as f64;
/// Below this share of a phase's added time, the device's commands are not where it went.
const DEVICE_SHARE: f64 = 0.3;
/// The samples with events must show this share of the time that the others add.
const SHARE_MET: f64 = 0.5;
/// A counter that moves by less, in points of a percentage or in watts, says nothing.
const COUNTER_NOISE: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Another host allocator removed the page faults.
    #[strum(to_string = "page faults in the host allocator")]
    HostAllocator,
    #[strum(to_string = "page faults")]
    PageFaults,
    /// The time passes outside the device's commands.
    #[strum(to_string = "time on the host: the driver's work, or a busy machine")]
    Driver,
    #[strum(to_string = "data outgrows the cache")]
    Cache,
    #[strum(to_string = "the tuned kernel changes form")]
    KernelForm,
    /// This is no cliff of the series at all, and is never reported as one.
    #[strum(to_string = "a lowered clock")]
    Throttling,
    #[strum(to_string = "unknown")]
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// This phase takes most of the added time.
    pub phase: Option<Phase>,
    pub cause: Cause,
    /// Where the cause is page faults, this is whose allocation makes them, if that is known.
    pub owner: Option<AllocatedBy>,
    pub evidence: Vec<String>,
    /// Whether this series was measured with another host allocator too.
    pub was_tested: bool,
}

impl Explanation {
    pub const UNKNOWN: Self = Self {
        phase: None,
        cause: Cause::Unknown,
        owner: None,
        evidence: Vec::new(),
        was_tested: false,
    };
}

/// A cliff with the figures on its two sides.
pub struct Sides<'a> {
    pub cliff: &'a Cliff,
    pub below: &'a Figures,
    pub above: &'a Figures,
}

impl Sides<'_> {
    /// Returns how much of a time is the cliff's. The machine may have been slower when refinement added a
    /// side, which the rise allows for and the figures do not. So the growth comes from both.
    fn added(&self, time: impl Fn(&Figures) -> Option<Nanos>) -> Option<f64> {
        let growth = self.above.total.time() / self.below.total.time() / self.cliff.rise;
        Some(time(self.above)?.as_f64() - growth * time(self.below)?.as_f64())
    }

    /// Returns the phase with the most added time, and that time.
    pub fn slowed_phase(&self) -> Option<(Phase, f64)> {
        let added = |(phase, _)| Some((phase, self.added(|figures| figures.wall[phase])?));
        self.above.wall.iter().filter_map(added).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Whether page faults set in: enough for a fresh buffer, and far more than size explains.
    pub fn faults_jump(&self) -> bool {
        faults_jump((self.cliff.below, self.below), (self.cliff.above, self.above))
    }

    /// `retained` holds both sides again under `host_allocator = "retain"`.
    pub fn explain(
        &self,
        cache: Option<LargestCache>,
        retained: Option<(&Figures, &Figures)>,
    ) -> Explanation {
        let slowed = self.slowed_phase();
        let mut evidence = Vec::from_iter(slowed.map(|(phase, added)| {
            let whole = self.above.total.median.as_f64() * (1.0 - 1.0 / self.cliff.rise);
            format!(
                "{phase} takes {} of the {} added",
                Nanos::from_f64(added.min(whole)),
                Nanos::from_f64(whole)
            )
        }));
        let found = self
            .throttling(slowed)
            .or_else(|| self.page_faults(retained))
            .or_else(|| self.driver(slowed?))
            .or_else(|| self.cache(cache?))
            .or_else(|| self.kernel_form(slowed))
            .or_else(|| self.counters());
        let cause = found.as_ref().map_or(Cause::Unknown, |(cause, _)| *cause);
        evidence.extend(found.into_iter().flat_map(|(_, evidence)| evidence));
        evidence.extend(self.readings());
        Explanation {
            phase: slowed.map(|(phase, _)| phase),
            cause,
            owner: None,
            evidence,
            was_tested: retained.is_some(),
        }
    }

    /// Only a kernel follows the clock, and at most in proportion.
    fn throttling(&self, slowed: Option<(Phase, f64)>) -> Option<(Cause, Vec<String>)> {
        let before = self.below.clock_mhz?;
        let after = self.above.throttled.as_ref()?.mhz;
        let is_explained =
            slowed?.0 == Phase::Kernel && self.cliff.rise * after / before < LEAST_RISE;
        is_explained.then(|| {
            (Cause::Throttling, vec![format!("the clock falls from {before:.0} to {after:.0} MHz")])
        })
    }

    fn both(&self, value: fn(&Figures) -> Option<f64>) -> Option<(f64, f64)> {
        value(self.below).zip(value(self.above))
    }

    /// A GPU that turns to its DRAM has outgrown its cache, and one that idles more waits for the host.
    fn counters(&self) -> Option<(Cause, Vec<String>)> {
        let is_kernel = self.slowed_phase()?.0 == Phase::Kernel;
        let spills = self
            .both(Figures::dram_percent)
            .is_some_and(|(below, above)| above >= (2.0 * below).max(below + COUNTER_NOISE));
        let idles = self.both(Figures::busy_percent).is_some_and(|(below, above)| {
            above * HALF_RISE <= below && below - above >= COUNTER_NOISE
        });
        if is_kernel && spills {
            Some((Cause::Cache, Vec::new()))
        } else if !is_kernel && idles {
            Some((Cause::Driver, Vec::new()))
        } else {
            None
        }
    }

    fn readings(&self) -> Vec<String> {
        let readings = [
            ("the busy counter", "%", self.both(Figures::busy_percent)),
            ("DRAM use", "%", self.both(Figures::dram_percent)),
            ("power", " W", self.both(Figures::watts)),
        ];
        let told = |(name, unit, both): (&str, &str, Option<(f64, f64)>)| {
            let (below, above) =
                both.filter(|(below, above)| (below - above).abs() >= COUNTER_NOISE)?;
            Some(format!("{name} goes from {below:.0}{unit} to {above:.0}{unit}"))
        };
        readings.into_iter().filter_map(told).collect()
    }

    fn page_faults(&self, retained: Option<(&Figures, &Figures)>) -> Option<(Cause, Vec<String>)> {
        if !self.faults_jump() {
            return None;
        }
        let faults = format!(
            "page faults go from {:.0} to {:.0} a sample",
            self.below.page_faults, self.above.page_faults
        );
        let Some((below, above)) = retained else { return Some((Cause::PageFaults, vec![faults])) };
        let growth = self.cliff.growth_between(self.cliff.below, self.cliff.above);
        let rise = above.total.median.as_f64() / below.total.median.as_f64() / growth;
        // Over a wide gap a cache's ramp may remain, so most of the rise must go and not all.
        let is_gone = !faults_jump((self.cliff.below, below), (self.cliff.above, above))
            && rise < self.cliff.rise.sqrt().max(HALF_RISE);
        let experiment = format!(
            "measured again with host_allocator = \"retain\", the cliff {}: {rise:.2}× instead of {:.2}×, with {:.0} page faults",
            if is_gone { "went away" } else { "stayed" },
            self.cliff.rise,
            above.page_faults,
        );
        Some((
            if is_gone { Cause::HostAllocator } else { Cause::PageFaults },
            vec![faults, experiment],
        ))
    }

    fn driver(&self, (phase, by_wall): (Phase, f64)) -> Option<(Cause, Vec<String>)> {
        let by_events = self.added(|figures| figures.event[phase])?;
        // Events say nothing of a cliff that their own samples did not meet.
        let met = by_wall.min(self.added(|figures| figures.total_with_events)?);
        if met < SHARE_MET * by_wall || by_events >= DEVICE_SHARE * met {
            return None;
        }
        let [wall, events] = [by_wall, by_events].map(Nanos::from_f64);
        let evidence =
            format!("{phase} grows by {wall} on the wall clock, but its commands by only {events}");
        Some((Cause::Driver, vec![evidence]))
    }

    /// No cache fills within a narrow gap, and a GPU's has no part in a transfer.
    fn cache(&self, cache: LargestCache) -> Option<(Cause, Vec<String>)> {
        let touched = |figures: &Figures| {
            let work = figures.work;
            let has_host_copies = cache.serves_host() && figures.wall[Phase::Upload].is_some();
            let copied =
                if has_host_copies { work.upload_bytes.0 + work.download_bytes.0 } else { 0 };
            Bytes(work.buffer_bytes.0 + copied)
        };
        let from = touched(self.below);
        let to = touched(self.above);
        let phase = self.slowed_phase().map(|(phase, _)| phase);
        let is_gradual = self.cliff.shape == CliffShape::Ramp || !self.cliff.is_narrow();
        if !(is_gradual && uses_cache(phase, cache.serves_host())) {
            return None;
        }
        let size = cache.outgrown(from, to)?;
        let evidence = format!(
            "the memory touched grows from {from} to {to}, and the device's cache holds {size}"
        );
        Some((Cause::Cache, vec![evidence]))
    }

    /// A kernel's form can slow the reading of its output too, but nothing that comes before it.
    fn kernel_form(&self, slowed: Option<(Phase, f64)>) -> Option<(Cause, Vec<String>)> {
        if let Some((Phase::Alloc | Phase::Fill | Phase::Upload, _)) = slowed {
            return None;
        }
        let before: Vec<&str> = self.below.form.split(' ').collect();
        let changed: Vec<&str> =
            self.above.form.split(' ').filter(|option| !before.contains(option)).collect();
        if changed.is_empty() {
            return None;
        }
        let options = changed.join(" ");
        let evidence = format!("above it, width \"auto\" builds the kernel with {options}");
        Some((Cause::KernelForm, vec![evidence]))
    }
}

/// Whether a device's cache can slow this phase. `serves_host` says that the host uses it too.
pub fn uses_cache(phase: Option<Phase>, serves_host: bool) -> bool {
    match phase {
        Some(Phase::Kernel) => true,
        Some(Phase::Alloc | Phase::Release) => false,
        _ => serves_host,
    }
}

/// Whether page faults set in from one size to another.
pub(super) fn faults_jump((from, below): (Size, &Figures), (to, above): (Size, &Figures)) -> bool {
    let from = from.bytes().unwrap_or(below.work.buffer_bytes);
    let to = to.bytes().unwrap_or(above.work.buffer_bytes);
    let explained = below.page_faults * to.as_f64() / from.as_f64();
    let of_fresh_buffer = (to.as_f64() / HUGE_PAGE).max(16.0);
    above.page_faults >= 1.5 * explained && above.page_faults - explained >= of_fresh_buffer
}

#[cfg(test)]
mod tests;
