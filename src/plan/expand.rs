//! The product of a sweep's axes, in which an axis that does not apply to a series collapses.

use std::collections::HashMap;
use std::ops::ControlFlow;

use anyhow::Result;
use itertools::{Itertools, iproduct};

use super::{HostLimits, Space};
use crate::config::{MAX_CELLS, Sweep};
use crate::grouping::group_by;
use crate::model::buffer::Memory;
use crate::model::cell::{
    Axis, AxisKind, HostAllocator, ParamValue, Params, Scope, Series, Setting,
};
use crate::model::device::{Class, Device};
use crate::model::size::Size;
use crate::opencl::Strategy;
use crate::search::Grid;
use crate::workload::Workload;

/// The series of one kernel on one device.
pub struct Expansion<'a> {
    sweep: &'a Sweep,
    device: &'a Device,
    kernel: &'a Workload,
    host: HostLimits,
    /// These are all settings of the tuning params.
    whole: Grid,
    /// Each set of the problem's params has the settings that `where` leaves it here.
    narrowed: HashMap<Params, Grid>,
}

/// Each param has its values here.
pub(super) type ParamLists = Vec<(String, Vec<ParamValue>)>;

impl<'a> Expansion<'a> {
    pub fn of_sweep(
        sweep: &'a Sweep,
        devices: &'a [Device],
        host: HostLimits,
    ) -> Result<Vec<Self>> {
        let pairs = iproduct!(devices, &sweep.kernels);
        pairs.map(|(device, kernel)| Self::new(sweep, device, kernel, host)).collect()
    }

    fn new(
        sweep: &'a Sweep,
        device: &'a Device,
        kernel: &'a Workload,
        host: HostLimits,
    ) -> Result<Self> {
        let whole = Grid::new([])?;
        let mut expansion = Self { sweep, device, kernel, host, whole, narrowed: HashMap::new() };
        expansion.whole =
            Grid::new(expansion.tuning_params().iter().map(|(_, values)| values.len()))?;
        expansion.narrowed = expansion.narrow()?;
        Ok(expansion)
    }

    fn narrow(&self) -> Result<HashMap<Params, Grid>> {
        // Too many problems are refused whatever `where` says.
        let can_narrow = self.whole.count() > 1
            && self.count_untuned(MAX_CELLS).is_some_and(|count| count <= MAX_CELLS as f64);
        let kernel =
            self.kernel.custom().filter(|kernel| can_narrow && !kernel.conditions.is_empty());
        let Some(kernel) = kernel else { return Ok(HashMap::new()) };
        let tuning = self.tuning_params();
        let narrow = |params: Params| {
            let mut series = Series { params: params.clone(), ..Series::default() };
            let mut cells = Vec::new();
            for work_group in self.settings_that_apply(Axis::WorkGroup, &series) {
                series.set(work_group);
                cells.extend(self.sizes().into_iter().map(|size| series.at(size)));
            }
            let conditions = kernel.conditions_on(&tuning, cells.into_iter());
            Ok((params, self.whole.clone().narrowed(conditions)?))
        };
        combinations(self.problem_params()).map(narrow).collect()
    }

    fn grid(&self, series: &Series) -> &Grid {
        self.narrowed.get(&series.params).unwrap_or(&self.whole)
    }

    pub fn sizes(&self) -> Vec<Size> {
        if !self.sweep.is_per_compute_unit {
            return self.sweep.sizes.clone();
        }
        let participants = self.device.participants().iter();
        let units: u64 = participants.map(|device| u64::from(device.compute_units.max(1))).sum();
        let scaled = |size: &Size| size.with_amount(size.amount.saturating_mul(units));
        self.sweep.sizes.iter().filter_map(scaled).collect()
    }

    /// How many cells there are, without making them. Beyond `limit` series, it stops counting.
    pub fn count(&self, limit: u64) -> Option<f64> {
        Some(self.count_untuned(limit)? * self.mean_settings())
    }

    /// `where` leaves a problem this many settings of the tuning params, on average.
    pub fn mean_settings(&self) -> f64 {
        if self.narrowed.is_empty() {
            return self.whole.count() as f64;
        }
        let sum: f64 = self.narrowed.values().map(|grid| grid.count() as f64).sum();
        sum / self.narrowed.len() as f64
    }

    /// The same as [`Self::count`], as if there were no tuning params.
    pub fn count_untuned(&self, limit: u64) -> Option<f64> {
        let others =
            Axis::all().filter(|axis| ![Axis::Params, Axis::Tuning].contains(axis)).collect_vec();
        let mut count = 0;
        let counted = self.walk(&others, &mut Series::default(), &mut |_| {
            count += 1;
            if count > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let problems: f64 =
            self.problem_params().iter().map(|(_, values)| values.len() as f64).product();
        counted.is_continue().then_some(count as f64 * problems * self.sweep.sizes.len() as f64)
    }

    /// Each problem has a space at each size.
    pub fn spaces(&self) -> Result<Vec<Space>> {
        let bases = self.along(Axis::all().filter(|&axis| axis != Axis::Tuning));
        let rivalries = group_by(bases, Series::rivalry);
        let space = |(bases, size): (&Vec<Series>, _)| {
            Space::new(self.grid(&bases[0]).clone(), self.tuning_params(), bases.clone(), size)
        };
        iproduct!(&rivalries, self.sizes()).map(space).collect()
    }

    pub fn series(&self) -> Vec<Series> {
        self.along(Axis::all())
    }

    fn along(&self, axes: impl Iterator<Item = Axis>) -> Vec<Series> {
        let mut all = Vec::new();
        let _ = self.walk(&axes.collect_vec(), &mut Series::default(), &mut |series| {
            all.push(series.clone());
            ControlFlow::Continue(())
        });
        all
    }

    /// Calls `visit` with every way to go on from `series` along `axes`.
    fn walk(
        &self,
        axes: &[Axis],
        series: &mut Series,
        visit: &mut dyn FnMut(&Series) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Some((&axis, rest)) = axes.split_first() else { return visit(series) };
        for setting in self.settings_that_apply(axis, series) {
            series.set(setting);
            self.walk(rest, series, visit)?;
        }
        ControlFlow::Continue(())
    }

    fn settings_that_apply(&self, axis: Axis, series: &Series) -> Vec<Setting> {
        if self.applies(axis, series) {
            self.settings(axis, series)
        } else {
            vec![axis.default_setting()]
        }
    }

    /// The answer may depend on the axes before this one.
    fn applies(&self, axis: Axis, series: &Series) -> bool {
        // The host has no choices to make.
        if self.device.class == Class::Host
            && axis.kind() == AxisKind::Choice
            && axis != Axis::Solves
        {
            return false;
        }
        match axis {
            Axis::Sweep
            | Axis::Device
            | Axis::Kernel
            | Axis::Solves
            | Axis::Params
            | Axis::Tuning
            | Axis::Buffer => true,
            Axis::Scope | Axis::HostAllocator | Axis::Passes | Axis::Stages => true,
            Axis::Queues | Axis::Parts | Axis::Wait => true,
            Axis::Cache => matches!(series.scope, Scope::Kernel | Scope::Process),
            // Strategies without arrays have the axis too, or they would be no rivals of the others.
            Axis::HostArrays => series.scope.allocates(),
            // In every other scope, a sample starts by filling the inputs.
            Axis::Restore => series.scope == Scope::Kernel && self.kernel.changes_its_data(),
            Axis::WorkGroup | Axis::Width | Axis::Layout | Axis::Storage | Axis::Options => {
                self.kernel.lets_choose(axis)
            }
            Axis::AccessFlags => {
                self.strategy(series).is_some_and(|strategy| strategy.memory == Memory::Buffer)
            }
            Axis::Alignment => self.strategy(series).is_some_and(Strategy::passes_host_pointer),
            Axis::Shares => self.device.class == Class::Split,
            Axis::Blocking => {
                self.strategy(series).is_some_and(|strategy| strategy.may_block_in(series))
            }
            Axis::Enqueue => series.parts > 1,
        }
    }

    fn settings(&self, axis: Axis, series: &Series) -> Vec<Setting> {
        let sweep = self.sweep;
        match (axis, sweep.settings.get(&axis)) {
            (Axis::Sweep, _) => vec![Setting::Sweep(sweep.name.clone())],
            (Axis::Device, _) => vec![Setting::Device(self.device.label.clone())],
            (Axis::Kernel, _) => {
                vec![Setting::Kernel(self.kernel.solves().unwrap_or(self.kernel.name()).into())]
            }
            (Axis::Solves, _) => {
                vec![Setting::Solves(self.kernel.solves().map(|_| self.kernel.name().into()))]
            }
            (Axis::Buffer, _) => sweep
                .buffers
                .iter()
                .map(|strategy| Setting::Buffer(Some(strategy.name.clone())))
                .collect(),
            (Axis::Params, _) => combinations(self.problem_params()).map(Setting::Params).collect(),
            (Axis::Tuning, _) => {
                let grid = self.grid(series);
                let params = self.tuning_params();
                let setting = |point| Setting::Tuning(setting_at(&params, &grid.digits(point)));
                grid.points().sorted().map(setting).collect()
            }
            (Axis::HostAllocator, _) if !self.host.has_glibc => {
                vec![Setting::HostAllocator(HostAllocator::System)]
            }
            (_, Some(given)) => given.clone(),
            (Axis::Parts, None) => vec![Setting::Parts(series.queues)],
            (Axis::Shares, None) => {
                vec![Setting::Shares(equal_shares(self.device.members.len() as u32))]
            }
            (_, None) => vec![axis.default_setting()],
        }
    }

    fn strategy(&self, series: &Series) -> Option<&Strategy> {
        Strategy::of(series, &self.sweep.buffers)
    }

    fn problem_params(&self) -> ParamLists {
        let mut lists = self.custom_params(true);
        for param in self.kernel.params() {
            let given = self.sweep.built_in_params.get(param.name).cloned();
            let default = param.default.and_then(param.parse).map(|value| vec![value]);
            lists.extend(given.or(default).map(|values| (param.name.into(), values)));
        }
        lists
    }

    fn tuning_params(&self) -> ParamLists {
        if self.device.class == Class::Host { Vec::new() } else { self.custom_params(false) }
    }

    fn custom_params(&self, of_problem: bool) -> ParamLists {
        let Some(kernel) = self.kernel.custom() else { return Vec::new() };
        let is_wanted = |name: &String| {
            if kernel.problem.contains(name) {
                of_problem
            } else {
                !of_problem && kernel.mentions(name)
            }
        };
        let wanted = self.sweep.custom_params.iter().filter(|(name, _)| is_wanted(name));
        wanted.map(|(name, values)| (name.clone(), values.clone())).collect()
    }
}

pub(super) fn setting_at(params: &ParamLists, digits: &[usize]) -> Params {
    params
        .iter()
        .zip(digits)
        .map(|((name, values), &digit)| (name.clone(), values[digit].clone()))
        .collect()
}

fn combinations(lists: ParamLists) -> impl Iterator<Item = Params> {
    let pairs = |(name, values): (String, Vec<ParamValue>)| {
        values.into_iter().map(move |value| (name.clone(), value))
    };
    lists.into_iter().map(pairs).multi_cartesian_product().map(Params::from_iter)
}

/// The percentages add up to 100.
fn equal_shares(devices: u32) -> Vec<u32> {
    (0..devices).map(|device| (100 + device) / devices).collect()
}
