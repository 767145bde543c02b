//! The product of a sweep's axes, in which an axis that does not apply to a series collapses.

use std::ops::ControlFlow;

use itertools::{Itertools, iproduct};

use super::HostLimits;
use crate::config::Sweep;
use crate::model::buffer::Memory;
use crate::model::cell::{
    Axis, AxisKind, HostAllocator, ParamValue, Params, Scope, Series, Setting,
};
use crate::model::device::{Class, Device};
use crate::opencl::Strategy;
use crate::workload::Workload;

/// The series of one kernel on one device.
pub struct Expansion<'a> {
    sweep: &'a Sweep,
    device: &'a Device,
    kernel: &'a Workload,
    host: HostLimits,
}

/// Each param has its values here.
type ParamLists = Vec<(String, Vec<ParamValue>)>;

impl<'a> Expansion<'a> {
    pub fn of_sweep(
        sweep: &'a Sweep,
        devices: &'a [Device],
        host: HostLimits,
    ) -> impl Iterator<Item = Self> {
        iproduct!(devices, &sweep.kernels).map(move |(device, kernel)| Self {
            sweep,
            device,
            kernel,
            host,
        })
    }

    pub fn sweep(&self) -> &'a Sweep {
        self.sweep
    }

    /// How many cells there are, without making them. Beyond `limit` series, it stops counting.
    pub fn count(&self, limit: u64) -> Option<f64> {
        let others =
            Axis::all().filter(|axis| ![Axis::Params, Axis::Tuning].contains(axis)).collect_vec();
        let mut count = 0;
        let counted = self.walk(&others, &mut Series::default(), &mut |_| {
            count += 1;
            if count > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let lists = [self.problem_params(), self.tuning_params()].concat();
        let combinations: f64 = lists.iter().map(|(_, values)| values.len() as f64).product();
        counted.is_continue().then_some(count as f64 * combinations * self.sweep.sizes.len() as f64)
    }

    pub fn series(&self) -> Vec<Series> {
        let mut all = Vec::new();
        let _ = self.walk(&Axis::all().collect_vec(), &mut Series::default(), &mut |series| {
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
        let settings = if self.applies(axis, series) {
            self.settings(axis, series)
        } else {
            vec![axis.default_setting()]
        };
        for setting in settings {
            series.set(setting);
            self.walk(rest, series, visit)?;
        }
        ControlFlow::Continue(())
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
            (Axis::Tuning, _) => combinations(self.tuning_params()).map(Setting::Tuning).collect(),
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
        self.custom_params(false)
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
