//! All the rivals at one size, as points that become cells only when a search picks them.

use std::collections::HashMap;

use anyhow::Result;
use itertools::{Itertools, chain};

use super::expand::{ParamLists, setting_at};
use crate::model::cell::{Axis, Cell, ParamValue, Series, varying};
use crate::model::size::Size;
use crate::search::{Grid, Landscape, Point, features_of};

/// Each tuning param is a dimension, and all other choices together are the last.
pub struct Space {
    pub landscape: Landscape,
    params: ParamLists,
    /// These are the last dimension's values. They have no tuning.
    bases: Vec<Series>,
    places: HashMap<Series, usize>,
    size: Size,
}

impl Space {
    pub(super) fn new(
        grid: Grid,
        params: ParamLists,
        bases: Vec<Series>,
        size: Size,
    ) -> Result<Self> {
        let of_param = |(_, values): &(String, Vec<ParamValue>)| {
            features_of(&values.iter().map(ParamValue::as_f64).collect_vec())
        };
        let features = chain(params.iter().map(of_param), [features_of_bases(&bases)]).collect();
        Ok(Self {
            landscape: Landscape { grid: grid.widened(bases.len())?, features },
            places: bases.iter().cloned().zip(0..).collect(),
            params,
            bases,
            size,
        })
    }

    pub fn cell(&self, point: Point) -> Cell {
        let digits = self.landscape.grid.digits(point);
        let base = self.bases[digits[self.params.len()]].clone();
        Series { tuning: setting_at(&self.params, &digits), ..base }.at(self.size)
    }

    /// Returns the cell's point, if it lies in this space.
    pub fn point(&self, cell: &Cell) -> Option<Point> {
        if cell.size != self.size {
            return None;
        }
        let base = Series { tuning: Default::default(), ..Series::clone(&cell.series) };
        let place = *self.places.get(&base)?;
        let digit = |(name, values): &(String, Vec<ParamValue>)| {
            values.iter().position(|value| Some(value) == cell.series.tuning.get(name))
        };
        let digits: Vec<_> = self.params.iter().map(digit).collect::<Option<_>>()?;
        Some(self.landscape.grid.point(chain(digits, [place])))
    }
}

fn features_of_bases(bases: &[Series]) -> Vec<Vec<f32>> {
    let mut features = vec![Vec::new(); bases.len()];
    for axis in varying(Axis::choices(), bases.iter()) {
        let values = bases.iter().map(|base| base.coordinate(axis)).unique().collect_vec();
        let of_values = features_of(&values.iter().map(|value| value.parse().ok()).collect_vec());
        let by_value: HashMap<_, _> = values.into_iter().zip(of_values).collect();
        for (features, base) in features.iter_mut().zip(bases) {
            features.extend(&by_value[&base.coordinate(axis)]);
        }
    }
    features
}
