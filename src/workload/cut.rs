//! A cell to its jobs: one, or one for each part on each device.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use opencl3::memory::CL_MEM_USE_HOST_PTR;

use super::own::OwnKernel;
use super::{ELEMENT_BYTES, Job, KERNELS, Problem};
use crate::model::cell::Cell;
use crate::model::device::Device;
use crate::model::strategy::Strategy;

/// For each device that does the work, its parts; or the reason why the kernel has no such form.
/// `steps` is the outcome of calibrating a kernel to a duration.
pub fn jobs(
    cell: &Cell,
    own: Option<&Arc<OwnKernel>>,
    device: &Device,
    strategy: &Strategy,
    steps: u32,
) -> Result<Vec<Vec<Job>>, String> {
    let (name, cut) = (&cell.series.kernel, &cell.series.cut);
    if let Some(own) = own {
        cut.is_whole().then_some(()).ok_or("a config's own kernel cannot be cut into parts")?;
        return Ok(vec![vec![own.job(cell).map_err(|unfit| unfit.to_string())?]]);
    }
    let kernel = KERNELS
        .iter()
        .find(|kernel| kernel.name == name)
        .ok_or_else(|| format!("there is no kernel `{name}`"))?;
    let job = |device: &Device, window: Range<u64>| {
        let host_alignment = cell.series.alignment.filter(|_| strategy.sets(CL_MEM_USE_HOST_PTR));
        let buffer_alignment = host_alignment
            .map_or(device.buffer_alignment, |host| host.min(device.buffer_alignment));
        (kernel.job)(&Problem { cell, device, buffer_alignment, window, steps })
    };
    let elements = cell.size.0 / ELEMENT_BYTES;
    let whole = job(&device.workers()[0], 0..elements)?;
    if cut.is_whole() {
        return Ok(vec![vec![whole]]);
    }

    let grain =
        whole.grain.ok_or_else(|| format!("this form of {name} cannot be cut into parts"))?;
    let shares = if cut.shares.is_empty() { &[1][..] } else { &cut.shares };
    let grains = divide(0..cell.size.0.div_ceil(grain.0), shares);
    let on_device = |(device, grains)| {
        let part = |grains: Range<u64>| {
            let [start, end] =
                [grains.start, grains.end].map(|at| (at * (grain.0 / ELEMENT_BYTES)).min(elements));
            match start < end {
                true => job(device, start..end),
                false => {
                    Err(format!("{name} is cut at multiples of {grain}, which leaves a part empty"))
                }
            }
        };
        divide(grains, &vec![1; cut.parts as usize]).into_iter().map(part).collect()
    };
    device.workers().iter().zip(grains).map(on_device).collect()
}

fn divide(whole: Range<u64>, weights: &[u32]) -> Vec<Range<u64>> {
    let sum =
        |count: usize| weights[..count].iter().map(|&weight| u128::from(weight)).sum::<u128>();
    let (length, total) = (u128::from(whole.end - whole.start), sum(weights.len()));
    let edges = (0..=weights.len())
        .map(|count| whole.start + ((length * sum(count) + total / 2) / total) as u64);
    edges.tuple_windows().map(|(start, end)| start..end).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_the_whole_in_proportion() {
        assert_eq!(divide(0..1000, &[25, 75]), [0..250, 250..1000]);
        assert_eq!(divide(5..15, &[1, 1, 1]), [5..8, 8..12, 12..15]);
    }
}
