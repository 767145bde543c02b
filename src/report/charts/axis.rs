//! Ranges and ticks. plotters hangs on an empty or infinite logarithmic range and leaves narrow
//! ones without labels, so every axis is chosen here.

use std::ops::Range;

use itertools::Itertools;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use super::model::Place;
use crate::model::size::Size;
use crate::model::units::significant;

const MOST_TICKS: usize = 9;

#[derive(Clone, Debug)]
pub struct Scale {
    range: Range<f64>,
    is_logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    /// The scale is log-2, with ticks at powers of two, or at the ends where the sizes span too few
    /// of those.
    pub fn of_sizes(sizes: &[Size], most_ticks: usize) -> Self {
        let amounts = sizes.iter().map(|size| size.amount.max(1));
        let (least, most) = amounts.minmax().into_option().unwrap_or((1, 1));
        let label = |amount| Some(sizes.first()?.with_amount(amount)?.abbreviated());
        let powers =
            (0..u64::BITS).filter(|power| (least..=most).contains(&(1 << power))).collect_vec();
        let ticks = match powers.len() {
            0 | 1 => [least, most].into_iter().dedup().collect_vec(),
            count => {
                let thinned = powers.iter().rev().step_by(count.div_ceil(most_ticks));
                thinned.rev().map(|power| 1 << power).collect()
            }
        };
        let margin = (most as f64 / least as f64).powf(0.04).max(1.01);
        Self {
            range: least as f64 / margin..most as f64 * margin,
            is_logarithmic: true,
            ticks: ticks
                .into_iter()
                .map(|size| (size as f64, label(size).unwrap_or_default()))
                .collect(),
        }
    }

    /// The scale is logarithmic over at least a factor of two, and leaves `headroom` of its height
    /// free on top.
    pub fn of_values(values: impl Iterator<Item = f64>, headroom: f64) -> Self {
        let usable = values.filter(|value| (1e-30..1e30).contains(value));
        let (least, most) = usable.minmax().into_option().unwrap_or((1.0, 1.0));
        let margin = (most / least).powf(0.06).max((2.0 * least / most).sqrt());
        let low = least / margin;
        let high = most * margin;
        let range = low..high * (high / low).powf(headroom / (1.0 - headroom));
        let decades = range.start.log10().floor() as i32..=range.end.log10().ceil() as i32;
        let round_numbers = |mantissas: &[f64]| {
            let all = decades
                .clone()
                .cartesian_product(mantissas)
                .map(|(power, mantissa)| mantissa * 10f64.powi(power));
            all.filter(|tick| range.contains(tick)).collect_vec()
        };
        let ladders: [&[f64]; 4] = [
            &[1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0],
            &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
            &[1.0, 2.0, 5.0],
            &[1.0, 3.0],
        ];
        let fitting =
            ladders.into_iter().map(round_numbers).find(|ticks| ticks.len() <= MOST_TICKS);
        let ticks = fitting.unwrap_or_else(|| {
            let powers = round_numbers(&[1.0]);
            powers.iter().copied().step_by(powers.len().div_ceil(MOST_TICKS)).collect()
        });
        Self {
            range,
            is_logarithmic: true,
            ticks: ticks.into_iter().map(|tick| (tick, significant(tick, 2))).collect(),
        }
    }

    /// The scale is linear, up to `most`.
    pub fn from_zero(most: f64) -> Self {
        let most = if (1e-30..1e30).contains(&most) { most } else { 1.0 };
        let decade = 10f64.powf((most / 6.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|mantissa| mantissa * decade)
            .into_iter()
            .find(|step| most / step <= 6.0)
            .unwrap_or(10.0 * decade);
        let ticks = (0..=(most / step) as u32).map(|index| f64::from(index) * step);
        Self {
            range: 0.0..most,
            is_logarithmic: false,
            ticks: ticks.map(|tick| (tick, significant(tick, 3))).collect(),
        }
    }

    /// Each label has a slot, centred on 0, 1, 2 and so on.
    pub fn of_slots(labels: Vec<String>, most_ticks: usize) -> Self {
        let count = labels.len().max(1);
        let ticks = labels.into_iter().enumerate().rev().step_by(count.div_ceil(most_ticks));
        Self {
            range: -0.5..count as f64 - 0.5,
            is_logarithmic: false,
            ticks: ticks.map(|(index, label)| (index as f64, label)).collect(),
        }
    }

    /// The scale runs from 0 to 100, with room for a line of text above.
    pub fn of_percent() -> Self {
        Self {
            range: 0.0..108.0,
            is_logarithmic: false,
            ticks: (0..=100).step_by(25).map(|tick| (f64::from(tick), tick.to_string())).collect(),
        }
    }

    /// Returns where `value` lies, from 0 to 1. What is out of range lies at the edge.
    fn position(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let start = warp(self.range.start);
        let end = warp(self.range.end);
        (warp(value.max(self.range.start).min(self.range.end)) - start) / (end - start)
    }
}

/// Turns places into numbers on a scale. Shapes have no scale of their own, and stand in a row.
pub struct Places {
    /// These are all the sizes among the places, ascending.
    sizes: Vec<Size>,
}

impl Places {
    pub fn new(places: impl Iterator<Item = Place>) -> Self {
        let sizes = places.filter_map(|place| match place {
            Place::Size(size) => Some(size),
            Place::Number(_) => None,
        });
        Self { sizes: sizes.sorted().dedup().collect() }
    }

    pub fn x(&self, place: Place) -> f64 {
        match place {
            Place::Size(size) if size.is_shape() => {
                self.sizes.partition_point(|&other| other < size) as f64
            }
            Place::Size(size) => size.as_f64(),
            Place::Number(number) => number,
        }
    }

    /// Returns the scale of the sizes, and its label.
    pub fn size_axis(&self, most_ticks: usize) -> (Scale, Option<String>) {
        let label = self.sizes.first().and_then(|size| size.axis_label());
        if !self.sizes.iter().any(|size| size.is_shape()) {
            return (Scale::of_sizes(&self.sizes, most_ticks), label);
        }
        let names = self.sizes.iter().map(|size| size.abbreviated()).collect();
        // A shape's name is about twice as wide as a size's.
        (Scale::of_slots(names, most_ticks.div_ceil(2)), label)
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (self.position(*value) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|(tick, _)| *tick);
        ticks.filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn labels(scale: &Scale) -> Vec<&str> {
        scale.ticks.iter().map(|(_, label)| label.as_str()).collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        let sizes = [Size::of_bytes(1 << 16), Size::of_bytes(1 << 27)];
        assert_eq!(labels(&Scale::of_sizes(&sizes, 4)), ["256 KiB", "2 MiB", "16 MiB", "128 MiB"]);
        assert_eq!(
            labels(&Scale::of_values([2.0, 8.0].into_iter(), 0.0)),
            ["2", "2.5", "3", "4", "5", "6", "8"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_values_get_a_finite_range_with_labelled_ticks(
            values in prop::collection::vec(prop_oneof![any::<f64>(), 1e-3..1e3, Just(f64::NAN)], 0..4),
            headroom in 0.0..0.5,
        ) {
            let scale = Scale::of_values(values.iter().copied(), headroom);
            prop_assert!(scale.range.start > 0.0 && scale.range.end.is_finite());
            prop_assert!((2..=MOST_TICKS).contains(&scale.ticks.len()), "{scale:?}");
            prop_assert!(labels(&scale).iter().all_unique());
            prop_assert!(values.iter().all(|&value| (0.0..=1.0).contains(&scale.position(value))));
        }

        #[test]
        fn any_length_gets_a_linear_axis_with_a_few_ticks(most in prop_oneof![any::<f64>(), 1e-6..1e6]) {
            let scale = Scale::from_zero(most);
            prop_assert!((2..=7).contains(&scale.ticks.len()) && labels(&scale).iter().all_unique(), "{scale:?}");
        }

        #[test]
        fn any_sizes_lie_within_their_axis(sizes in prop::collection::vec(prop_oneof![1..100u64, 1..u64::MAX], 1..4)) {
            let scale = Scale::of_sizes(&sizes.iter().copied().map(Size::of_bytes).collect_vec(), 7);
            prop_assert!((1..=7).contains(&scale.ticks.len()));
            prop_assert!(sizes.iter().all(|&size| scale.range.contains(&(size as f64))));
        }
    }
}
