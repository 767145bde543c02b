//! Chooses which settings of a large space to try next. It knows nothing of kernels.

mod forest;
mod grid;

use std::collections::HashSet;

use fastrand::Rng;
use itertools::{Itertools, chain};
use rayon::prelude::*;

use self::forest::{Example, Tree};
pub use self::grid::{Condition, Grid, Point};

/// This many settings are tried before the trees are grown again.
pub const BATCH: usize = 8;
/// The first settings are drawn by chance, since so few would mislead the trees.
const BLIND: usize = 16;
/// Each setting of a batch is chosen by this many trees of its own, which keeps the batch varied.
const TREES: usize = 6;
/// The trees choose among this many random points, and the neighbours of this many of the best.
const RANDOM_CANDIDATES: u64 = 5000;
const LEADERS: usize = 8;
/// No more than this many values of one dimension count as neighbours.
const MOST_NEIGHBOURS: usize = 64;
/// The trees learn from no more settings than this, so that a long search does not slow down.
const MOST_EXAMPLES: usize = 2000;

pub struct Landscape {
    pub grid: Grid,
    /// Each value of each dimension has its features here.
    pub features: Vec<Vec<Vec<f32>>>,
}

/// A setting that was tried has its time, unless it failed.
pub type Tried = (Point, Option<f64>);

/// Returns each value's rank, and for a whole number how often 2 divides it, which hardware cares about.
pub fn features_of(values: &[Option<f64>]) -> Vec<Vec<f32>> {
    let order = |index: usize| values[index].unwrap_or(f64::INFINITY);
    let mut features = vec![Vec::new(); values.len()];
    let ascending = (0..values.len()).sorted_by(|&a, &b| order(a).total_cmp(&order(b)));
    for (rank, index) in ascending.enumerate() {
        let whole = values[index].filter(|value| *value >= 1.0 && value.fract() == 0.0);
        let twos = whole.map_or(0, |whole| (whole as u64).trailing_zeros());
        features[index] = vec![rank as f32, twos as f32];
    }
    features
}

/// Where the trees disagree a setting may be better than they think, so it gains one standard deviation.
fn hope(guesses: [f64; TREES]) -> f64 {
    let mean = guesses.iter().sum::<f64>() / TREES as f64;
    let variance = guesses.iter().map(|guess| (guess - mean).powi(2)).sum::<f64>() / TREES as f64;
    mean - variance.sqrt()
}

impl Landscape {
    /// Returns up to `count` new points that `is_possible` accepts. The same arguments give the same points.
    pub fn propose(
        &self,
        tried: &[Tried],
        count: usize,
        seed: u64,
        mut is_possible: impl FnMut(Point) -> bool,
    ) -> Vec<Point> {
        if count == 0 {
            return Vec::new();
        }
        let mut random = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ tried.len() as u64);
        let time = |tried: &Tried| tried.1.unwrap_or(f64::INFINITY);
        let best_first = tried.iter().sorted_by(|a, b| time(a).total_cmp(&time(b))).collect_vec();
        let candidates = self.candidates(&best_first, &mut random);
        let best = best_first.first().and_then(|best| best.1).filter(|_| tried.len() >= BLIND);
        let Some(best) = best else {
            return candidates
                .into_iter()
                .filter(|&point| is_possible(point))
                .take(count)
                .collect();
        };

        // Shares of the best speed tell good settings apart, and make all bad ones alike.
        let example = |tried: &&Tried| Example {
            features: self.features_at(tried.0),
            cost: -best / time(tried),
        };
        let step = tried.len().div_ceil(MOST_EXAMPLES / 2);
        let (good, rest) = best_first.split_at(tried.len().min(MOST_EXAMPLES / 2));
        let examples = chain(good, rest.iter().step_by(step)).map(example).collect_vec();
        let examples = examples.iter().collect_vec();
        let features = candidates.iter().map(|&point| self.features_at(point)).collect_vec();
        let ranking = |mut random: Rng| {
            let trees = [(); TREES].map(|()| Tree::grow(&examples, &mut random));
            let guess =
                |features: &Vec<f32>| hope(trees.each_ref().map(|tree| tree.guess(features)));
            let guesses: Vec<(f64, Point)> =
                features.iter().map(guess).zip(candidates.iter().copied()).collect();
            guesses.into_iter().sorted_by(|a, b| a.0.total_cmp(&b.0))
        };
        let generators = (0..count).map(|_| random.fork()).collect_vec();
        let rankings: Vec<_> = generators.into_par_iter().map(ranking).collect();
        let mut chosen = Vec::new();
        for ranking in rankings {
            let mut points = ranking.map(|(_, point)| point);
            let next = points.find(|point| !chosen.contains(point) && is_possible(*point));
            chosen.extend(next);
        }
        chosen
    }

    /// They come in a random order.
    fn candidates(&self, best_first: &[&Tried], random: &mut Rng) -> Vec<Point> {
        let grid = &self.grid;
        let mut points = if grid.count() <= RANDOM_CANDIDATES + best_first.len() as u64 {
            grid.points().collect_vec()
        } else {
            (0..RANDOM_CANDIDATES).map(|_| grid.random(random)).collect()
        };
        for &&(leader, _) in best_first.iter().take(LEADERS) {
            for dimension in 0..self.features.len() {
                let digits = random.choose_multiple(0..grid.length(dimension), MOST_NEIGHBOURS);
                let neighbours =
                    digits.into_iter().map(|digit| grid.with(leader, dimension, digit));
                points.extend(neighbours.filter(|&point| grid.contains(point)));
            }
        }
        let mut known: HashSet<_> = best_first.iter().map(|tried| tried.0).collect();
        points.retain(|&point| known.insert(point));
        random.shuffle(&mut points);
        points
    }

    fn features_at(&self, point: Point) -> Vec<f32> {
        let digits = self.grid.digits(point);
        self.features
            .iter()
            .zip(digits)
            .flat_map(|(values, digit)| &values[digit])
            .copied()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time is least, at 1, where each of six digits is 7. A setting that starts with 0 fails.
    fn search(seed: u64) -> Vec<Tried> {
        let values = (0..10).map(|value| Some(f64::from(value))).collect_vec();
        let landscape = Landscape {
            grid: Grid::new([10; 6]).unwrap(),
            features: vec![features_of(&values); 6],
        };
        let mut tried = Vec::new();
        while tried.len() < 160 {
            for point in landscape.propose(&tried, BATCH, seed, |point| point % 10 != 3) {
                let digits = landscape.grid.digits(point);
                let distance: usize = digits.iter().map(|digit| digit.abs_diff(7)).sum();
                tried.push((point, (digits[0] > 0).then_some(1.0 + distance as f64)));
            }
        }
        tried
    }

    #[test]
    fn a_search_comes_near_the_best_of_a_million_and_repeats_with_its_seed() {
        let tried = search(1);
        // By chance alone, one such search in a hundred would come as near.
        assert!(tried.iter().any(|(_, time)| time.is_some_and(|time| time <= 3.0)));
        assert!(tried.iter().map(|(point, _)| point).all_unique());
        assert!(tried.iter().all(|(point, _)| point % 10 != 3));
        assert_eq!(search(1), tried);
        assert_ne!(search(2), tried);
    }
}
