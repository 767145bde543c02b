//! Searches recorded spaces: tables with a column for each param, and then `time_ms`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use clsweep::search::{BATCH, Grid, Landscape, Point, Tried, features_of};
use itertools::Itertools;

use crate::{Goal, print};

const SEEDS: u64 = 20;
const EVALUATIONS: [usize; 2] = [200, 400];

pub fn search(file: &Path) -> Result<()> {
    println!("Searching {}", file.display());
    let mut reader = csv::Reader::from_path(file)?;
    let params =
        reader.headers()?.iter().position(|name| name == "time_ms").context("no time_ms")?;
    let rows: Vec<_> = reader.records().try_collect()?;
    let values_of = |param| rows.iter().map(|row| &row[param]).unique().collect_vec();
    let values = (0..params).map(values_of).collect_vec();
    let features = |values: &Vec<&str>| {
        features_of(&values.iter().map(|value| value.parse().ok()).collect_vec())
    };
    let grid = Grid::new(values.iter().map(Vec::len))?;
    let entry = |row: &csv::StringRecord| {
        let digit =
            |(values, own): (&Vec<&str>, &str)| values.iter().position(|value| *value == own);
        (grid.point(values.iter().zip(row).filter_map(digit)), row[params].parse().ok())
    };
    let times: HashMap<Point, Option<f64>> = rows.iter().map(entry).collect();
    let best = times.values().flatten().copied().fold(f64::INFINITY, f64::min);
    let landscape = Landscape { grid, features: values.iter().map(features).collect() };

    let mut shares = [0.0; 2];
    for seed in 0..SEEDS {
        let mut tried: Vec<Tried> = Vec::new();
        for (share, evaluations) in shares.iter_mut().zip(EVALUATIONS) {
            for _ in 0..(evaluations - tried.len()) / BATCH {
                let points =
                    landscape.propose(&tried, BATCH, seed, |point| times.contains_key(&point));
                tried.extend(points.into_iter().map(|point| (point, times[&point])));
            }
            let found = tried.iter().filter_map(|(_, time)| *time).fold(f64::INFINITY, f64::min);
            *share += best / found / SEEDS as f64;
        }
    }
    for (share, evaluations) in shares.into_iter().zip(EVALUATIONS) {
        print(
            &format!("mean share of the best speed after {evaluations} evaluations"),
            share,
            Goal::None,
        );
    }
    Ok(())
}
