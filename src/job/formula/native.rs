//! What the `host` device's kernels share.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// One pass over a job's buffers.
pub type Native = Box<dyn Fn(&mut [&mut [f32]]) + Send + Sync>;

/// Less work than this many elements of a copy takes less time than a thread takes to wake.
const WORTH_A_THREAD: usize = 128 * 1024;

/// The host has a pool of its own, so that a split's threads do not stand in for it.
static THREADS: LazyLock<ThreadPool> =
    LazyLock::new(|| ThreadPoolBuilder::new().build().expect("threads can be started"));

/// A kernel from the first buffer to the second.
pub fn in_to_out(kernel: impl Fn(&[f32], &mut [f32]) + Send + Sync + 'static) -> Native {
    Box::new(move |buffers| {
        let [input, output] = buffers else { unreachable!("the job has two buffers") };
        kernel(input, output);
    })
}

/// Calls `kernel` on one stretch of `output` for each thread, with the index of its first element.
/// Stretches are whole multiples of `unit`, and an element costs as much as `cost` of a copy.
pub fn share(
    output: &mut [f32],
    unit: usize,
    cost: usize,
    kernel: impl Fn(usize, &mut [f32]) + Sync,
) {
    let most = output.len().saturating_mul(cost) / WORTH_A_THREAD;
    if most < 2 || output.len() <= unit {
        return kernel(0, output);
    }
    let length =
        output.len().div_ceil(most.min(THREADS.current_num_threads())).next_multiple_of(unit);
    THREADS.install(|| {
        output
            .par_chunks_mut(length)
            .enumerate()
            .for_each(|(index, stretch)| kernel(index * length, stretch))
    });
}
