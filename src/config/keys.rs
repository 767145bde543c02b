//! The keys of each table of a config: all that the reader admits, and all that the schema shows.

use std::fmt::Display;

use strum::VariantArray;

use self::ValueType::{
    Count, Either, Flag, Named, Number, OneOrList, Suggested, Sweeps, Table, Text, Words,
};
use super::{arguments, axes};
use crate::model::cell::Axis;
use crate::model::device::Class;
use crate::opencl::{MemFlags, Route, Strategy};
use crate::workload::Workload;

#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub value_type: ValueType,
    pub meaning: &'static str,
    pub is_required: bool,
}

/// What a value looks like. Its reader may ask more of it.
#[derive(Clone, Copy)]
pub enum ValueType {
    Text,
    Number,
    Count,
    Flag,
    Words(fn() -> Vec<String>),
    /// These words are offered, and any other is taken too.
    Suggested(fn() -> Vec<String>),
    OneOrList(&'static ValueType),
    Either(&'static [ValueType]),
    Table(&'static [Field]),
    /// The user chooses the keys of this table.
    Named(&'static ValueType),
    /// This is one table with the keys of [`sweep`], or a list of them.
    Sweeps,
}

pub const fn optional(name: &'static str, value_type: ValueType, meaning: &'static str) -> Field {
    Field { name, value_type, meaning, is_required: false }
}

const fn required(name: &'static str, value_type: ValueType, meaning: &'static str) -> Field {
    Field { name, value_type, meaning, is_required: true }
}

pub fn words(values: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

pub const VALUE: ValueType = Either(&[Number, Text]);
pub const OR_AUTO: ValueType = Either(&[Count, Suggested(|| words(["auto"]))]);
const FLAGS: ValueType =
    OneOrList(&Either(&[Count, Suggested(|| words(MemFlags::NAMED.map(|(name, _)| name)))]));

#[rustfmt::skip]
pub const ROOT: &[Field] = &[
    optional("name", Text, "The run's name; without it, the file's."),
    optional("measure", Table(MEASURE), "How many samples to take, and what else to do."),
    required("sweep", Sweeps, "Every combination of these axes is measured."),
    optional("buffer", Named(&Table(BUFFER)), "Custom buffer strategies, by name."),
    optional("device", Named(&Table(DEVICE)), "Corrections to what drivers report, by selector."),
    optional("kernel", Named(&Table(KERNEL)), "Custom kernels, by name."),
];

#[rustfmt::skip]
pub const MEASURE: &[Field] = &[
    optional("rounds", Count, "Visits to each cell, each round in another order."),
    optional("precision", Text, "A visit ends once its median is known this well, such as \"2%\"."),
    optional("min_time", Text, "The least time for a cell's samples, such as \"1s\"."),
    optional("max_time", Text, "The time for a cell's samples, such as \"100ms\"."),
    optional("timeout", Text, "A sample, build or check that takes longer is a hang."),
    optional("max_launch", Text, "A GPU is not given a launch predicted to take longer."),
    optional("overtime", Flag, "Add rounds for close rivals, wide intervals and a busy machine."),
    optional("refine", Flag, "Confirm, bisect and explain suspected cliffs."),
    optional("samples", Count, "A fixed count for each cell, over all rounds."),
    optional("energy", Flag, "Give each cell a pass for the sensors."),
    optional("budget", Text, "Search the choices for this long, such as \"60s\", instead of measuring them all."),
    optional("evaluations", Count, "Search, and try this many settings of each problem."),
    optional("seed", Count, "Another seed makes another search."),
];

const SELECTOR: ValueType =
    Suggested(|| words(["all", "gpu", "cpu", "integrated", "discrete", "accelerator", "host"]));
const KERNEL_NAME: ValueType = Suggested(|| words(Workload::built_in().iter().map(Workload::name)));
const STRATEGY: ValueType =
    Suggested(|| words(Strategy::presets().iter().map(|preset| &preset.name)));

#[rustfmt::skip]
const SWEEP_SUBJECTS: &[Field] = &[
    optional("name", Text, "The sweep's name in tables and charts."),
    optional("devices", OneOrList(&SELECTOR), "A class, PLATFORM:DEVICE or part of a name; + makes a split."),
    optional("min_vram", VALUE, "Leaves out the devices with less memory of their own."),
    optional("max_vram", VALUE, "Leaves out the devices with more memory of their own."),
    required("kernels", OneOrList(&KERNEL_NAME), "Built-in or custom kernels."),
    optional("buffers", OneOrList(&STRATEGY), "How buffers are allocated, and how data reaches them."),
    optional("sizes", OneOrList(&Either(&[VALUE, Table(RANGE)])), "Bytes in each buffer. KB is 1024."),
    optional("per_compute_unit", Flag, "Multiplies the sizes by each device's compute units."),
    optional("shapes", OneOrList(&Named(&Count)), "Instead of sizes: problems such as { M = 64, N = 32 }."),
    optional("along", Text, "Instead of sizes: the param that is the size."),
    optional("params", Named(&OneOrList(&Either(&[VALUE, Flag, Table(RANGE)]))), "The kernels' own axes."),
];

/// Returns the keys of a `[[sweep]]`.
pub fn sweep() -> Vec<Field> {
    let of_axes = Axis::all().filter_map(axes::key_of).map(|key| key.field);
    SWEEP_SUBJECTS.iter().copied().chain(of_axes).collect()
}

pub const RANGE: &[Field] = &[
    required("from", VALUE, "The first value."),
    required("to", VALUE, "No value is larger."),
    optional("factor", Number, "From each value to the next; 2 unless there is a step."),
    optional("step", VALUE, "Added to each value for the next."),
];

pub const BUFFER: &[Field] = &[
    optional("flags", FLAGS, "cl_mem_flags of every buffer, by name or number."),
    optional("input", FLAGS, "Further flags of inputs."),
    optional("output", FLAGS, "Further flags of outputs."),
    optional("inout", FLAGS, "Further flags of buffers that are both."),
    required("route", Words(|| words(Route::VARIANTS)), "How data reaches the buffers."),
];

pub const DEVICE: &[Field] = &[
    optional("class", Words(|| words(Class::OF_DRIVERS)), "What the device really is."),
    optional("max_allocation", VALUE, "Buffers up to this size are tried."),
    optional("global_memory", VALUE, "Jobs whose buffers fit in this are tried."),
];

const ENTRY: Field = optional("entry", Text, "The kernel's function.");
const GLOBAL: Field = optional("global", OneOrList(&VALUE), "Work items, in 1 to 3 dimensions.");
const LOCAL: Field =
    optional("local", OneOrList(&VALUE), "The work group, instead of the sweep's.");
const GUARDED: Field =
    optional("guarded", Flag, "It checks its bounds, so global may be rounded up.");

const OFFSET: Field = optional("offset", OneOrList(&VALUE), "The first work item's global id.");
const BUFFER_DEFINITION: ValueType = Either(&[Text, Table(ARGUMENT)]);
const ARGS: Field =
    optional("args", OneOrList(&BUFFER_DEFINITION), "Such as \"input float\" or \"int = n\".");
const SOURCE: Field = optional(
    "source",
    OneOrList(&Text),
    "OpenCL C files or one of SPIR-V, relative to the config.",
);
const BINARY: Field = optional("binary", Text, "A device's binary, instead of a source.");
const REPEAT: Field =
    optional("repeat", VALUE, "How often the launches are made; `iteration` counts.");

#[rustfmt::skip]
pub const LAUNCH: &[Field] = &[
    ENTRY, ARGS, GLOBAL, LOCAL, OFFSET, GUARDED,
    optional("repeat", VALUE, "How often it is made in a row; `step` counts."),
];

#[rustfmt::skip]
pub const KERNEL: &[Field] = &[
    SOURCE, BINARY, ENTRY, ARGS, GLOBAL, LOCAL, OFFSET, GUARDED, REPEAT,
    optional("options", OneOrList(&Text), "Build options."),
    optional("buffers", Named(&BUFFER_DEFINITION), "Buffers that `args` can name."),
    optional("launch", OneOrList(&Table(LAUNCH)), "Several launches, in order."),
    optional("structs", Named(&Text), "Each struct's members, where the source does not tell them."),
    optional("solves", Text, "Kernels with the same value are rivals, and are checked against each other."),
    optional("define", Named(&VALUE), "Named expressions, each of which may use those before it."),
    optional("where", OneOrList(&Text), "Conditions; the cells that fail one are dropped."),
    optional("problem", OneOrList(&Text), "The params that change the result, and are never ranked."),
    optional("bytes", VALUE, "Bytes moved in one pass."),
    optional("flops", VALUE, "Operations in one pass."),
    optional("items", VALUE, "The work in one pass, in a unit of its own."),
    optional("unit", Text, "What `items` counts, such as \"pixels\"."),
    optional("reference", Either(&[Text, Table(REFERENCE)]), "The kernel that gives the right outputs."),
    optional("tolerance", Number, "How far a float may be off, as a fraction."),
    optional("absolute_tolerance", Number, "How much further any float may be off."),
];

pub const REFERENCE: &[Field] =
    &[SOURCE, BINARY, ENTRY, ARGS, GLOBAL, LOCAL, OFFSET, GUARDED, REPEAT];

pub const ARGUMENT: &[Field] = &[
    required("arg", Text, "Such as \"input uint[256]\"."),
    optional("name", Text, "Later arguments and expressions know the buffer by this."),
    optional(
        "values",
        Either(&[OneOrList(&VALUE), Named(&OneOrList(&VALUE))]),
        "[LOW, HIGH], a constant, \"indices\" or a .npy file; or one for each member.",
    ),
    optional("expected", Text, "A .npy file with the right output."),
    optional(
        "check",
        Words(|| words(arguments::CHECKS.iter().map(arguments::check_name))),
        "What must agree.",
    ),
];

/// What a key was likely meant as, where its spelling cannot tell.
pub fn advice(key: &str, known: &[Field]) -> Option<String> {
    let has = |table: &[Field], name: &str| table.iter().any(|field| field.name == name);
    let key = key.to_lowercase();
    let synonym = match key.as_str() {
        "strategy" | "strategies" | "flags" => "buffers",
        "local" | "local_size" | "local_work_size" | "block_size" => "work_groups",
        "iterations" | "repeats" => "samples",
        other => other,
    };
    if has(known, synonym) {
        Some(format!("did you mean `{synonym}`?"))
    } else if has(MEASURE, synonym) {
        Some(format!("`{synonym}` belongs in [measure]"))
    } else if has(&sweep(), synonym) {
        Some(format!("`{synonym}` belongs in [[sweep]]"))
    } else {
        None
    }
}
