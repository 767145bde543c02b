//! A config and a machine's devices become cells, each with its job or the reason why it has none.
//! Nothing here touches a driver.

mod combinations;
mod devices;
mod expand;
mod limits;
mod order;
mod resolve;
mod space;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use self::expand::Expansion;
pub use self::limits::HostLimits;
use self::resolve::Resolver;
pub use self::resolve::VARIANT_AXES;
pub use self::space::Space;
use crate::config::{Config, MAX_CELLS, Measure};
use crate::grouping::group_by;
use crate::job::Job;
use crate::model::cell::{Axis, Cell, Series};
use crate::model::device::Device;
use crate::model::visit::{Status, Unmeasured};
use crate::opencl::Strategy;
use crate::search::BATCH;
use crate::workload::Unfit;

/// A dry run lists no space with more settings than this.
const MOST_LISTED: f64 = 1000.0;

pub struct Plan {
    pub measure: Measure,
    pub host: HostLimits,
    /// These are the devices that some sweep selects.
    pub devices: Vec<Device>,
    pub strategies: Vec<Strategy>,
    /// They come series by series, each ascending in size.
    pub cells: Vec<PlannedCell>,
    /// A search and an outline have these. Their `cells` are only a few from each.
    pub spaces: Vec<Space>,
    pub warnings: Vec<String>,
    resolver: Resolver,
    /// Each series has the index of its first cell here.
    starts: HashMap<Arc<Series>, usize>,
    /// Each rivalry has its series here.
    rivalries: HashMap<Series, Vec<Arc<Series>>>,
    /// These are the cells beyond the config's that have been asked for.
    added: RefCell<HashMap<Cell, Option<PlannedCell>>>,
}

#[derive(Clone, Debug)]
pub struct PlannedCell {
    pub cell: Cell,
    /// A cell that is impossible has the reason instead.
    pub job: Result<Arc<Job>, Unmeasured>,
}

impl Plan {
    pub fn new(config: &Config, available: &[Device], host: HostLimits) -> Result<Self> {
        Self::within(f64::INFINITY, config, available, host)
    }

    /// Returns a plan that is good only for a dry run, since a large space is only sampled.
    pub fn outline(config: &Config, available: &[Device], host: HostLimits) -> Result<Self> {
        Self::within(MOST_LISTED, config, available, host)
    }

    fn within(
        most_settings: f64,
        config: &Config,
        available: &[Device],
        host: HostLimits,
    ) -> Result<Self> {
        let (selected, warnings) = devices::select(config, available)?;
        let sweeps = config.sweeps.iter().zip(&selected);
        let expansions = sweeps.map(|(sweep, devices)| Expansion::of_sweep(sweep, devices, host));
        let expansions: Vec<_> = expansions.flatten_ok().try_collect()?;
        let is_search = config.measure.is_search();
        check_count(&expansions, is_search)?;

        let devices = selected.iter().flatten().unique_by(|device| &device.label).cloned();
        let devices =
            devices.sorted_by_key(|device| devices::place(device, available)).collect_vec();
        let resolver = Resolver::new(&config.sweeps, &devices, host);
        let is_large = expansions.iter().any(|expansion| expansion.mean_settings() > most_settings);
        let mut spaces = Vec::new();
        let cells = if is_search || is_large {
            spaces = expansions.iter().map(Expansion::spaces).flatten_ok().try_collect()?;
            resolve_first(&spaces, &config.measure, &resolver)?
        } else {
            resolve_all(&expansions, &resolver)?
        };
        ensure!(!cells.is_empty(), "`where` drops every cell");

        let all_series = cells.iter().map(|planned| planned.cell.series.clone());
        let starts = all_series.zip(0..).dedup_by(|a, b| Arc::ptr_eq(&a.0, &b.0)).collect_vec();
        let rivalries = starts.iter().map(|(series, _)| (series.rivalry(), series.clone()));
        Ok(Self {
            measure: config.measure.clone(),
            host,
            devices,
            strategies: config
                .sweeps
                .iter()
                .flat_map(|sweep| &sweep.buffers)
                .unique()
                .cloned()
                .collect(),
            cells,
            spaces,
            warnings,
            resolver,
            rivalries: rivalries.into_group_map(),
            starts: starts.into_iter().collect(),
            added: RefCell::default(),
        })
    }

    /// The spaces have this many cells, if there are any.
    pub fn cells_in_spaces(&self) -> Option<f64> {
        self.spaces.iter().map(|space| space.landscape.grid.count() as f64).sum1()
    }

    /// The cells that have a job.
    pub fn jobs(&self) -> impl Iterator<Item = (&Cell, &Arc<Job>)> + Clone {
        self.cells.iter().filter_map(|planned| Some((&planned.cell, planned.job.as_ref().ok()?)))
    }

    /// The config's cell, if the config has it.
    pub fn swept(&self, cell: &Cell) -> Option<&PlannedCell> {
        let from_start = &self.cells[*self.starts.get(&cell.series)?..];
        let series = &from_start[0].cell.series;
        let is_smaller = |other: &PlannedCell| {
            Arc::ptr_eq(&other.cell.series, series) && other.cell.size < cell.size
        };
        from_start.get(from_start.partition_point(is_smaller)).filter(|found| found.cell == *cell)
    }

    /// Any cell that has a job, whether the config has it or not. No cell is resolved twice.
    pub fn measurable(&self, cell: &Cell) -> Option<PlannedCell> {
        let planned = self.swept(cell).cloned().or_else(|| {
            let mut added = self.added.borrow_mut();
            // An expression that fails at a size which the config never asked for is no mistake.
            let resolve = || plan_cell(&self.resolver, cell.clone()).ok().flatten();
            added.entry(cell.clone()).or_insert_with(resolve).clone()
        });
        planned.filter(|planned| planned.job.is_ok())
    }

    /// A kernel's own limit on work groups shows only when its driver refuses a launch. This returns
    /// the job to try after that, if there is one.
    pub fn with_smaller_groups(&self, cell: &Cell, refused: &Job) -> Option<Arc<Job>> {
        self.resolver.with_smaller_groups(cell, refused).map(Arc::new)
    }

    /// The config's series that are ranked against this one, and itself.
    pub fn rivals(&self, series: &Series) -> &[Arc<Series>] {
        self.rivalries.get(&series.rivalry()).map_or(&[], Vec::as_slice)
    }
}

/// A search makes few of its cells, so its tuning params do not count.
fn check_count(expansions: &[Expansion], is_search: bool) -> Result<()> {
    let mut count = 0.0;
    for (index, expansion) in expansions.iter().enumerate() {
        let more =
            if is_search { expansion.count_untuned(MAX_CELLS) } else { expansion.count(MAX_CELLS) };
        count += more.unwrap_or(f64::INFINITY);
        if count <= MAX_CELLS as f64 {
            continue;
        }
        let how_many = match more {
            Some(_) if index + 1 == expansions.len() => format!("{count:.0} cells"),
            Some(_) => format!("over {count:.0} cells"),
            None => format!("over {MAX_CELLS} cells"),
        };
        let can_search = !is_search && expansion.mean_settings() > 1.0;
        let or_search = if can_search { ", or search it with --budget 60s" } else { "" };
        bail!(
            "the config makes {how_many}, and a run has at most {MAX_CELLS}; shorten an axis{or_search}"
        );
    }
    Ok(())
}

/// Resolves on all threads, and reports the mistake in the first cell that has one.
fn resolve_all(expansions: &[Expansion], resolver: &Resolver) -> Result<Vec<PlannedCell>> {
    let mut cells = Vec::new();
    for expansion in expansions {
        let sizes = expansion.sizes();
        for series in expansion.series().into_iter().map(Arc::new) {
            cells.extend(sizes.iter().map(|&size| Cell { series: series.clone(), size }));
        }
    }
    let planned: Vec<_> = cells.into_par_iter().map(|cell| plan_cell(resolver, cell)).collect();
    planned.into_iter().filter_map(Result::transpose).collect()
}

/// Draws the cells that each space's search starts with. A space in which none is possible gets a
/// skipped one, for its reason.
fn resolve_first(
    spaces: &[Space],
    measure: &Measure,
    resolver: &Resolver,
) -> Result<Vec<PlannedCell>> {
    let count = measure.evaluations.map_or(BATCH, |most| most.min(BATCH));
    let mut cells = Vec::new();
    for space in spaces {
        let mut drawn = Vec::new();
        space.landscape.propose(&[], count, measure.seed, |point| {
            let planned = plan_cell(resolver, space.cell(point)).transpose();
            let counts = !matches!(planned, None | Some(Ok(PlannedCell { job: Err(_), .. })));
            drawn.extend(planned);
            counts
        });
        let drawn: Vec<_> = drawn.into_iter().try_collect()?;
        let (possible, skipped): (Vec<_>, Vec<_>) =
            drawn.into_iter().partition(|planned| planned.job.is_ok());
        if possible.is_empty() {
            cells.extend(skipped.into_iter().next());
        }
        cells.extend(possible);
    }
    let mut by_series = group_by(cells, |planned| planned.cell.series.clone());
    for cells in &mut by_series {
        let series = cells[0].cell.series.clone();
        cells.iter_mut().for_each(|planned| planned.cell.series = series.clone());
    }
    Ok(by_series.concat())
}

/// A cell that its kernel's `where` drops gives nothing.
fn plan_cell(resolver: &Resolver, cell: Cell) -> Result<Option<PlannedCell>> {
    let job = match resolver.resolve(&cell) {
        Ok(job) => Ok(Arc::new(job)),
        Err(Unfit::Impossible(reason)) => Err(Status::Skipped.because(reason)),
        Err(Unfit::Excluded) => return Ok(None),
        Err(Unfit::Mistake(mistake)) => {
            let params = cell.series.label(&[Axis::Params, Axis::Tuning]);
            let kernel = cell.series.kernel_name();
            return Err(anyhow!("kernel {kernel}: {mistake}, at {} {params}", cell.size));
        }
    };
    Ok(Some(PlannedCell { cell, job }))
}

#[cfg(test)]
mod tests;
