//! The points of a product of lists that some conditions admit, without a walk through all of it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

/// No step of the narrowing looks at more points, so that it ends in seconds.
const MOST_EXAMINED: u64 = 20_000_000;

/// This is one value of each dimension, as a number whose digits are their indices.
pub type Point = u64;

type Test<'a> = Box<dyn Fn(&[usize]) -> bool + Sync + 'a>;

pub struct Condition<'a> {
    pub dimensions: Vec<usize>,
    /// It gets a digit for each of those dimensions.
    pub holds: Test<'a>,
}

#[derive(Clone)]
pub struct Grid {
    lengths: Vec<u64>,
    strides: Vec<u64>,
    /// No condition reads these dimensions.
    free: Vec<usize>,
    /// These ascend, and their free digits are zero.
    admitted: Arc<Vec<Point>>,
}

impl Grid {
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let lengths = lengths.into_iter().map(|length| length as u64).collect_vec();
        let mut strides = vec![0; lengths.len()];
        let mut stride: u64 = 1;
        for (dimension, &length) in lengths.iter().enumerate().rev() {
            strides[dimension] = stride;
            stride = product(stride, length)?;
        }
        Ok(Self { free: (0..lengths.len()).collect(), lengths, strides, admitted: vec![0].into() })
    }

    /// Takes in one dimension after another, and drops a point as soon as a condition can tell.
    pub fn narrowed(mut self, mut conditions: Vec<Condition>) -> Result<Self> {
        while let Some(next) = conditions.iter().position_min_by_key(|one| self.growth(one)) {
            let condition = conditions.swap_remove(next);
            let examined = self.admitted.len() as u64 * self.growth(&condition);
            ensure!(
                examined <= MOST_EXAMINED,
                "`where` would have to look at {examined} settings at once, and the limit is {MOST_EXAMINED}; give it conditions on fewer params each"
            );
            let (added, free) =
                self.free.iter().partition(|dimension| condition.dimensions.contains(dimension));
            self.free = added;
            let passes = self.test_of(&condition, examined);
            let points = (0..examined).into_par_iter().map(|index| self.nth(index));
            let mut admitted: Vec<_> = points.filter(|&point| passes(point)).collect();
            drop(passes);
            admitted.par_sort_unstable();
            self.admitted = admitted.into();
            self.free = free;
        }
        Ok(self)
    }

    /// The condition makes this many points of each admitted one.
    fn growth(&self, condition: &Condition) -> u64 {
        let added = condition.dimensions.iter().filter(|dimension| self.free.contains(dimension));
        added.map(|&dimension| self.lengths[dimension]).product()
    }

    /// Where the condition has fewer cases than there are points to test, each is worked out once.
    fn test_of<'a>(
        &'a self,
        condition: &'a Condition,
        points: u64,
    ) -> impl Fn(Point) -> bool + Sync + 'a {
        let dimensions = &condition.dimensions;
        let cases = Self::new(dimensions.iter().map(|&dimension| self.length(dimension)))
            .expect("a part is no larger than the whole");
        let holds = |case| (condition.holds)(&cases.digits(case));
        let table: Option<Vec<bool>> = (cases.count() < points)
            .then(|| (0..cases.count()).into_par_iter().map(holds).collect());
        move |point| {
            let digits = dimensions.iter().map(|&dimension| self.digit(point, dimension));
            match &table {
                Some(table) => table[cases.point(digits) as usize],
                None => (condition.holds)(&digits.collect_vec()),
            }
        }
    }

    /// Adds a last dimension, which no condition reads.
    pub fn widened(mut self, length: usize) -> Result<Self> {
        let stride = self.lengths.iter().product();
        product(stride, length as u64)?;
        self.free.push(self.lengths.len());
        self.lengths.push(length as u64);
        self.strides.push(stride);
        Ok(self)
    }

    pub fn count(&self) -> u64 {
        let free: u64 = self.free.iter().map(|&dimension| self.lengths[dimension]).product();
        self.admitted.len() as u64 * free
    }

    pub fn points(&self) -> impl Iterator<Item = Point> {
        (0..self.count()).map(|index| self.nth(index))
    }

    /// The grid must have a point.
    pub fn random(&self, random: &mut fastrand::Rng) -> Point {
        self.nth(random.u64(..self.count()))
    }

    fn nth(&self, mut index: u64) -> Point {
        let mut point = 0;
        for &dimension in &self.free {
            point += index % self.lengths[dimension] * self.strides[dimension];
            index /= self.lengths[dimension];
        }
        point + self.admitted[index as usize]
    }

    pub fn contains(&self, point: Point) -> bool {
        let bound =
            self.free.iter().fold(point, |point, &dimension| self.with(point, dimension, 0));
        self.admitted.binary_search(&bound).is_ok()
    }

    pub fn length(&self, dimension: usize) -> usize {
        self.lengths[dimension] as usize
    }

    fn digit(&self, point: Point, dimension: usize) -> usize {
        (point / self.strides[dimension] % self.lengths[dimension]) as usize
    }

    pub fn digits(&self, point: Point) -> Vec<usize> {
        (0..self.lengths.len()).map(|dimension| self.digit(point, dimension)).collect()
    }

    pub fn point(&self, digits: impl IntoIterator<Item = usize>) -> Point {
        digits.into_iter().zip(&self.strides).map(|(digit, stride)| digit as u64 * stride).sum()
    }

    /// Returns the point with another digit in one dimension.
    pub fn with(&self, point: Point, dimension: usize, digit: usize) -> Point {
        let stride = self.strides[dimension];
        point - self.digit(point, dimension) as u64 * stride + digit as u64 * stride
    }
}

fn product(a: u64, b: u64) -> Result<u64> {
    a.checked_mul(b).context("the params make over 10^19 settings; shorten a list")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn condition(dimensions: &[usize], holds: fn(&[usize]) -> bool) -> Condition<'static> {
        Condition { dimensions: dimensions.into(), holds: Box::new(holds) }
    }

    #[test]
    fn a_narrowed_grid_has_the_points_that_a_full_walk_admits() {
        let whole = Grid::new([5, 3, 4, 6, 2]).unwrap();
        let conditions = vec![
            condition(&[3, 0], |digits| digits[0] > digits[1]),
            condition(&[0, 2], |digits| (digits[0] + digits[1]) % 3 == 0),
            condition(&[2], |digits| digits[0] != 1),
        ];
        let narrowed = whole.clone().narrowed(conditions).unwrap();
        let is_admitted = |point: &Point| {
            let digits = whole.digits(*point);
            digits[3] > digits[0] && (digits[0] + digits[2]).is_multiple_of(3) && digits[2] != 1
        };
        let expected = whole.points().filter(is_admitted).sorted().collect_vec();
        assert_eq!(narrowed.points().sorted().collect_vec(), expected);
        assert!(whole.points().all(|point| narrowed.contains(point) == is_admitted(&point)));
    }

    #[test]
    fn a_condition_on_too_many_settings_is_refused() {
        let all = condition(&[0, 1, 2], |_| true);
        let error = Grid::new([1000; 3]).unwrap().narrowed(vec![all]).err().unwrap();
        assert!(error.to_string().contains("1000000000 settings"));
    }
}
