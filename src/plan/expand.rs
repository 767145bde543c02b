//! The product of a sweep's axes, in which an axis that does not apply to a cell collapses.

use itertools::{Itertools, iproduct};

use super::Host;
use crate::config::Sweep;
use crate::model::cell::{Cache, Cell, HostAllocator, Params, Scope, Series, Width, WorkGroup};
use crate::model::device::Device;
use crate::model::strategy::Strategy;
use crate::model::units::Bytes;
use crate::workload::Kernel;

pub struct Expansion<'a> {
    pub sweep: &'a Sweep,
    pub devices: &'a [&'a Device],
    pub host: Host,
}

impl Expansion<'_> {
    /// How many cells there are, without making them.
    pub fn count(&self) -> f64 {
        let of_kernel = |kernel: &&Kernel| {
            let (groups, widths) = self.forms(kernel);
            let params = self.param_values(kernel).map(|values| values.len() as f64);
            params.product::<f64>() * groups.len() as f64 * widths.len() as f64
        };
        let others = [
            self.devices.len(),
            self.scopes().len(),
            self.sweep.passes.len(),
            self.allocators().len(),
            self.buffers().len(),
            self.sweep.access_flags.len(),
            self.sweep.sizes.len(),
        ];
        self.sweep.kernels.iter().map(of_kernel).sum::<f64>()
            * others.map(|count| count as f64).iter().product::<f64>()
    }

    pub fn cells(&self) -> Vec<Cell> {
        let sweep = self.sweep;
        let mut cells = Vec::new();
        for (device, kernel) in iproduct!(self.devices, &sweep.kernels) {
            let (groups, widths) = self.forms(kernel);
            let params = self.param_values(kernel).multi_cartesian_product();
            let problems = iproduct!(params, self.scopes(), &sweep.passes, self.allocators());
            let choices = iproduct!(self.buffers(), groups, widths, &sweep.access_flags);
            for (problem, choice) in iproduct!(problems, choices) {
                let (values, (scope, cache), &passes, &host_allocator) = problem;
                let ((buffer, alignment), &work_group, &width, &access_flags) = choice;
                let names = kernel.params.iter().map(|param| param.name.to_owned());
                let series = Series {
                    sweep: sweep.name.clone(),
                    device: device.label.clone(),
                    kernel: kernel.name.into(),
                    params: names.zip(values).collect::<Params>(),
                    scope,
                    passes,
                    cache,
                    host_allocator,
                    buffer: buffer.name.clone(),
                    work_group,
                    width,
                    access_flags,
                    alignment,
                };
                cells.extend(sweep.sizes.iter().map(|&size| series.at(size)));
            }
        }
        cells
    }

    fn forms(&self, kernel: &Kernel) -> (&[WorkGroup], &[Width]) {
        match kernel.source() {
            Some(_) => (&self.sweep.work_groups, &self.sweep.widths),
            None => (&[WorkGroup::Auto], &[Width::Auto]),
        }
    }

    fn param_values(&self, kernel: &Kernel) -> impl Iterator<Item = Vec<u64>> {
        let values =
            kernel.params.iter().map(|param| (self.sweep.params.get(param.name), param.default));
        values.map(|(given, default)| given.cloned().unwrap_or_else(|| vec![default]))
    }

    fn scopes(&self) -> Vec<(Scope, Option<Cache>)> {
        with_dependent(&self.sweep.scopes, &self.sweep.caches, |&scope| scope == Scope::Kernel)
            .map(|(&scope, cache)| (scope, cache))
            .collect()
    }

    fn buffers(&self) -> Vec<(&Strategy, Option<Bytes>)> {
        with_dependent(&self.sweep.buffers, &self.sweep.alignments, Strategy::passes_host_pointer)
            .collect()
    }

    fn allocators(&self) -> &[HostAllocator] {
        match self.host.has_glibc {
            true => &self.sweep.host_allocators,
            false => &[HostAllocator::System],
        }
    }
}

/// Pairs each of `values` with every one of `dependent` if that axis applies to it, or with none.
fn with_dependent<'a, T, D: Copy>(
    values: &'a [T],
    dependent: &'a [D],
    applies: impl Fn(&T) -> bool,
) -> impl Iterator<Item = (&'a T, Option<D>)> {
    values.iter().flat_map(move |value| match applies(value) {
        true => dependent.iter().map(|&other| (value, Some(other))).collect(),
        false => vec![(value, None)],
    })
}
