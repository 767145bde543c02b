//! Where a walk along a [chain](crate::job::inputs::chain) ends.

use serde::{Deserialize, Serialize};

use super::Predictor;
use crate::job::inputs::chain::Link;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chase {
    pub hops: u32,
}

impl Chase {
    /// Each launch goes on from the last. The output is the final link's place and its stamp.
    pub(super) fn predictor(self, repeats: u32) -> Predictor {
        Predictor::exact(move |inputs, _, output: &mut [u32]| {
            let link_at = |place: u32| {
                let mut words = [0; 3];
                inputs.of(0).read(place as usize, &mut words);
                Link::from_words(words)
            };
            let hops = u64::from(self.hops) * u64::from(repeats);
            let place = (0..hops).fold(0, |place, _| link_at(place).next);
            output.copy_from_slice(&[place, link_at(place).stamp]);
        })
    }
}
