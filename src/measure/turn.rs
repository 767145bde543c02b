//! One turn of a visit: the few samples that a cell takes before its next rival has the device.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::visit::Quota;

/// A turn ends after this long or this many samples, so that its rivals meet the same machine.
const SHORT_TIME: Duration = Duration::from_millis(2);
const FEW_SAMPLES: usize = 10;
/// A large quota gets longer turns, and not more than about this many.
const MOST_TURNS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// This is what is left of the visit's quota.
    pub quota: Quota,
    /// A cell without rivals has no limit, and takes its whole quota in one turn.
    pub limit: Option<Limit>,
    pub is_first: bool,
    /// Whether a rival will free the buffers, so that the next turn must set them up again.
    pub loses_set_up: bool,
    pub events: Events,
    /// The cell's earlier samples had this many page faults, if it has had any.
    pub usual_page_faults: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Events {
    None,
    /// A few further samples have events, unless the samples prove too long for events to slow them.
    Apart,
    /// The samples are known to be that long.
    InEverySample,
}

/// Samples end as soon as either is reached.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub samples: usize,
    pub time: Duration,
}

impl Turn {
    /// Returns the only turn of a visit.
    pub const fn whole(quota: Quota) -> Self {
        Self {
            quota,
            limit: None,
            is_first: true,
            loses_set_up: false,
            events: Events::Apart,
            usual_page_faults: None,
        }
    }

    /// A turn whose set-up is lost lasts as long as that took, or most of the time would go there.
    pub fn limit_after(self, set_up: Duration) -> Option<Limit> {
        let limit = self.limit?;
        let is_costly = self.loses_set_up && set_up > limit.time;
        Some(if is_costly { Limit { samples: usize::MAX, time: set_up } } else { limit })
    }
}

impl Limit {
    /// Returns the length of each turn in a visit with this quota.
    pub fn of_turn(quota: Quota) -> Self {
        match quota {
            Quota::Exactly(count) if count > FEW_SAMPLES * MOST_TURNS as usize => {
                Self { samples: count.div_ceil(MOST_TURNS as usize), time: Duration::MAX }
            }
            Quota::Exactly(_) => Self { samples: FEW_SAMPLES, time: SHORT_TIME },
            Quota::Adaptive { least_time, .. } if least_time > SHORT_TIME * MOST_TURNS => {
                Self { samples: usize::MAX, time: least_time / MOST_TURNS }
            }
            Quota::Adaptive { .. } => Self { samples: FEW_SAMPLES, time: SHORT_TIME },
        }
    }

    /// Returns how many samples with events a visit takes beside its quota.
    pub fn of_event_samples(quota: Quota) -> Self {
        const MOST: usize = 30;
        match quota {
            Quota::Exactly(count) => Self { samples: count.min(MOST), time: 2 * SHORT_TIME },
            Quota::Adaptive { time, .. } => Self { samples: MOST, time: time / 4 },
        }
    }

    pub fn is_reached(self, samples: usize, elapsed: Duration) -> bool {
        samples >= self.samples || elapsed >= self.time
    }
}
