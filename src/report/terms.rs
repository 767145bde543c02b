//! What the page's terms mean, for a reader who has not seen the manual.

use std::collections::BTreeMap;

use crate::opencl::Strategy;

const TERMS: [(&str, &str); 15] = [
    ("platform", "The phase that loads the OpenCL driver."),
    ("context", "The phase that creates the context and its queue."),
    ("build", "The phase that compiles the kernel."),
    ("alloc", "The phase that creates the buffers."),
    ("fill", "The phase in which the host writes the inputs."),
    ("upload", "The phase that gets the inputs to the device, by a write or a map and unmap."),
    ("kernel", "The phase from the launch to its completion."),
    ("download", "The phase that gets the outputs to the host, by a read or a map and unmap."),
    ("consume", "The phase in which the host reads the outputs."),
    ("release", "The phase that releases the buffers."),
    (
        "work_group",
        "The local_work_size of a launch. With auto, clsweep's kernel or the driver chooses it.",
    ),
    ("parts", "A config key that cuts a job into pieces with buffers of their own."),
    ("width", "A config key for the bytes that a work item takes in each access."),
    ("tie", "Surely within 3% of each other."),
    ("unclear", "Noise hides whether there is a difference."),
];

pub fn of(strategies: &[Strategy]) -> BTreeMap<String, String> {
    let own = strategies
        .iter()
        .map(|strategy| (strategy.name.clone(), format!("Buffers by {}.", strategy.calls())));
    TERMS.iter().map(|&(term, meaning)| (term.into(), meaning.into())).chain(own).collect()
}
