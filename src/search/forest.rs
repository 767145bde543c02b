//! Extremely randomised trees, which guess a setting's cost from those that were measured.

use fastrand::Rng;
use itertools::Itertools;

pub struct Example {
    pub features: Vec<f32>,
    pub cost: f64,
}

pub enum Tree {
    Leaf(f64),
    Fork { cut: Cut, sides: Box<[Tree; 2]> },
}

#[derive(Clone, Copy)]
pub struct Cut {
    feature: usize,
    threshold: f32,
}

impl Cut {
    fn side(self, features: &[f32]) -> usize {
        usize::from(features[self.feature] > self.threshold)
    }

    /// The cut that leaves the least squared error has the highest score. One with an empty side has none.
    fn score(self, examples: &[&Example]) -> Option<f64> {
        let mut sums = [0.0; 2];
        let mut counts = [0.0; 2];
        for example in examples {
            let side = self.side(&example.features);
            sums[side] += example.cost;
            counts[side] += 1.0;
        }
        (!counts.contains(&0.0))
            .then(|| sums[0] * sums[0] / counts[0] + sums[1] * sums[1] / counts[1])
    }
}

impl Tree {
    /// Each fork is the best of one random cut in each feature. There must be an example.
    pub fn grow(examples: &[&Example], random: &mut Rng) -> Self {
        let random_cut = |feature| {
            let values = examples.iter().map(|example| example.features[feature]);
            let (low, high) = values.minmax().into_option()?;
            let cut = Cut { feature, threshold: low + random.f32() * (high - low) };
            Some((cut, cut.score(examples)?))
        };
        let mut cuts = (0..examples[0].features.len()).filter_map(random_cut).collect_vec();
        // Among few examples many cuts are equally good, and none must be favoured.
        random.shuffle(&mut cuts);
        let Some((cut, _)) = cuts.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)) else {
            let sum: f64 = examples.iter().map(|example| example.cost).sum();
            return Self::Leaf(sum / examples.len() as f64);
        };
        let sides = [0, 1].map(|side| {
            let on_side = examples.iter().filter(|example| cut.side(&example.features) == side);
            Self::grow(&on_side.copied().collect_vec(), random)
        });
        Self::Fork { cut, sides: sides.into() }
    }

    pub fn guess(&self, features: &[f32]) -> f64 {
        match self {
            Self::Leaf(cost) => *cost,
            Self::Fork { cut, sides } => sides[cut.side(features)].guess(features),
        }
    }
}
