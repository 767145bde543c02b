//! The product of a sweep's axes, in which an axis that does not apply to a cell collapses.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use itertools::{Itertools, iproduct};

use super::Host;
use crate::config::Sweep;
use crate::model::cell::{Axis, Cell, Cut, HostAllocator, Scope, Series};
use crate::model::device::{Class, Device};
use crate::model::strategy::{Memory, Strategy};
use crate::workload::Kernel;
use crate::workload::own::{OwnKernel, Unfit};

/// The values of one axis, or of a few that depend on each other. Each sets itself in a series.
type Factor<'a> = Vec<Box<dyn Fn(&mut Series) + 'a>>;

fn factor<'a, T: Clone + 'a>(
    values: impl IntoIterator<Item = T>,
    set: impl Fn(&mut Series, T) + Copy + 'a,
) -> Factor<'a> {
    values
        .into_iter()
        .map(|value| Box::new(move |series: &mut Series| set(series, value.clone())) as _)
        .collect()
}

/// Every one of `values` if their axis applies, and otherwise none.
fn where_it_applies<T: Copy>(applies: bool, values: &[T]) -> Vec<Option<T>> {
    if applies { values.iter().copied().map(Some).collect() } else { vec![None] }
}

pub struct Expansion<'a> {
    pub sweep: &'a Sweep,
    pub devices: &'a [Device],
    pub host: Host,
}

impl Expansion<'_> {
    /// How many cells there are, without making them.
    pub fn count(&self) -> f64 {
        let series = iproduct!(self.devices, &self.sweep.kernels).map(|(device, kernel)| {
            self.factors(device, kernel).iter().map(|factor| factor.len() as f64).product::<f64>()
        });
        series.sum::<f64>() * self.sweep.sizes.len() as f64
    }

    pub fn cells(&self) -> Result<Vec<Cell>> {
        let mut cells = Vec::new();
        for (device, kernel) in iproduct!(self.devices, &self.sweep.kernels) {
            for values in self.factors(device, kernel).iter().multi_cartesian_product() {
                let mut series = Series {
                    sweep: self.sweep.name.clone(),
                    device: device.label.clone(),
                    kernel: kernel.name().into(),
                    ..Series::default()
                };
                values.iter().for_each(|set| set(&mut series));
                for cell in self.sweep.sizes.iter().map(|&size| series.at(size)) {
                    if kernel.own().map_or(Ok(true), |own| is_admitted(own, &cell))? {
                        cells.push(cell);
                    }
                }
            }
        }
        Ok(cells)
    }

    /// The host has no choices to make.
    fn factors<'a>(&'a self, device: &Device, kernel: &'a Kernel) -> Vec<Factor<'a>> {
        let has_driver = device.class != Class::Host;
        let choices = has_driver.then(|| self.choices(device, kernel));
        self.problem(kernel).into_iter().chain(choices.into_iter().flatten()).collect()
    }

    fn problem<'a>(&'a self, kernel: &'a Kernel) -> Vec<Factor<'a>> {
        let sweep = self.sweep;
        let params = kernel.params().iter().filter_map(|param| {
            let values = sweep
                .params
                .get(param.name)
                .cloned()
                .or_else(|| Some(vec![(param.parse)(param.default?)?]))?;
            Some(factor(values, |series, value| {
                drop(series.params.insert(param.name.into(), value))
            }))
        });
        let scopes = sweep.scopes.iter().flat_map(|&scope| {
            iproduct!(
                [scope],
                where_it_applies(matches!(scope, Scope::Kernel | Scope::Process), &sweep.caches)
            )
        });
        let allocators =
            if self.host.has_glibc { &sweep.host_allocators[..] } else { &[HostAllocator::System] };
        let others = [
            factor(scopes, |series, both| (series.scope, series.cache) = both),
            factor(&sweep.passes, |series, &passes| series.passes = passes),
            factor(&sweep.stages, |series, &stages| series.stages = stages),
            factor(allocators, |series, &allocator| series.host_allocator = allocator),
        ];
        let defines = kernel.own().into_iter().flat_map(|own| {
            sweep.defines.iter().filter(|(name, _)| own.mentions(name)).map(|(name, values)| {
                factor(values, |series, value| {
                    let params = if own.problem.contains(name) {
                        &mut series.params
                    } else {
                        &mut series.tuning
                    };
                    params.insert(name.clone(), value.clone());
                })
            })
        });
        params.chain(others).chain(defines).collect()
    }

    fn choices<'a>(&'a self, device: &Device, kernel: &Kernel) -> Vec<Factor<'a>> {
        let sweep = self.sweep;
        let buffers = sweep.buffers.iter().flat_map(|strategy: &Strategy| {
            let alignments = where_it_applies(strategy.passes_host_pointer(), &sweep.alignments);
            iproduct!(
                [&strategy.name],
                alignments,
                where_it_applies(strategy.memory == Memory::Buffer, &sweep.access_flags)
            )
        });
        let forms = [
            (
                Axis::WorkGroup,
                factor(&sweep.work_groups, |series, &group| series.work_group = group),
            ),
            (Axis::Width, factor(&sweep.widths, |series, &width| series.width = width)),
            (Axis::Layout, factor(&sweep.layouts, |series, &layout| series.layout = layout)),
        ];
        let members = device.members.len() as u32;
        let shares = sweep.shares.iter().map(|given| match (members, &given[..]) {
            (0, _) => Vec::new(),
            (_, []) => (0..members).map(|member| (100 + member) / members).collect(),
            (_, given) => given.to_vec(),
        });
        let cuts = iproduct!(&sweep.queues, &sweep.parts).flat_map(|(&queues, parts)| {
            let parts = parts.unwrap_or(queues);
            where_it_applies(parts > 1, &sweep.enqueues)
                .into_iter()
                .map(move |enqueue| (queues, parts, enqueue))
        });
        let mut factors = vec![factor(buffers, |series, (name, alignment, flags)| {
            (series.buffer, series.alignment, series.access_flags) =
                (name.clone(), alignment, flags.unwrap_or(false));
        })];
        factors.extend(
            forms
                .into_iter()
                .filter(|(axis, _)| kernel.lets_choose(*axis))
                .map(|(_, factor)| factor),
        );
        factors.extend([
            factor(cuts, |series, (queues, parts, enqueue)| {
                series.cut = Cut { queues, parts, enqueue, shares: Vec::new() }
            }),
            factor(shares.unique(), |series, shares| series.cut.shares = shares),
            factor(&sweep.waits, |series, &wait| series.wait = wait),
        ]);
        factors
    }
}

/// Evaluates all the kernel's expressions, so that a faulty one is named before measuring.
fn is_admitted(own: &Arc<OwnKernel>, cell: &Cell) -> Result<bool> {
    let checked = own.admits(cell).and_then(|is_admitted| {
        match is_admitted.then(|| own.job(cell).and_then(|_| own.checking_job(cell))) {
            Some(Err(Unfit::Fault(fault))) => Err(fault),
            _ => Ok(is_admitted),
        }
    });
    let params = cell.series.label(&[Axis::Params, Axis::Tuning]);
    checked.map_err(|fault| {
        anyhow!("{fault}, at {} {params}", cell.size).context(format!("kernel {}", own.name))
    })
}
