//! The changes that `try` can make to a program, and which of them its trace shows could matter.

use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};

use super::Activity;
use super::coverage::Share;
use super::profile::{Profile, Stream};
use crate::model::device::Device;
use crate::model::units::Bytes;
use crate::opencl::{MemFlags, Strategy};
use crate::os::allocator;

/// A change to something that takes less of the wall time than this cannot matter.
const LEAST_SHARE: f64 = 0.02;
/// The hook stages no smaller transfer.
const SMALLEST_STAGED: Bytes = Bytes(4 * Bytes::MIB);
/// malloc takes no smaller block from the system.
const SMALLEST_MAPPED: Bytes = Bytes(128 * Bytes::KIB);
const WORK_GROUPS: [u32; 2] = [64, 256];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    /// This says how to make it in the program itself.
    pub edit: String,
    /// Changes of one kind exclude each other.
    kind: String,
    pub settings: Vec<String>,
    pub keeps_malloc_memory: bool,
}

/// A change, and why it cannot matter if it cannot.
pub type Candidate = (Change, Option<&'static str>);

impl Change {
    pub fn none() -> Self {
        Self { name: "none".into(), ..Self::default() }
    }

    fn new(
        kind: &str,
        name: impl Into<String>,
        setting: impl Into<String>,
        edit: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            edit: edit.into(),
            kind: kind.into(),
            settings: vec![setting.into()],
            keeps_malloc_memory: false,
        }
    }

    /// Takes the first of each kind. There is no such change unless that makes two.
    pub fn together<'a>(best_first: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let parts = best_first.unique_by(|change| &change.kind).collect_vec();
        (parts.len() > 1).then(|| Self {
            name: parts.iter().map(|change| &change.name).join("+"),
            edit: parts.iter().map(|change| &change.edit).join(" "),
            kind: String::new(),
            settings: parts.iter().flat_map(|change| change.settings.clone()).collect(),
            keeps_malloc_memory: parts.iter().any(|change| change.keeps_malloc_memory),
        })
    }
}

/// `devices` are those that the program used.
pub fn candidates(profile: &Profile, devices: &[Device]) -> Vec<Candidate> {
    let unless = |is_possible: bool, reason| (!is_possible).then_some(reason);
    let fraction = |share| profile.breakdown.fraction(share);
    let moves_little = unless(
        fraction(Share::Transfers) + fraction(Share::Allocation) >= LEAST_SHARE,
        "transfers and allocation take next to no time",
    );
    let has = |stream: &Stream, flag| MemFlags(stream.description.flags).has_any(flag);
    let buffers = profile
        .with(Activity::Allocate)
        .filter(|stream| stream.description.function == "clCreateBuffer");
    let buffers = buffers.filter(|stream| !has(stream, MemFlags::USE_HOST_PTR)).collect_vec();
    let is_repeated =
        |stream: &Stream| stream.totals.calls > 2 && stream.size() >= Some(SMALLEST_MAPPED);

    let has_plain = buffers.iter().any(|stream| !has(stream, MemFlags::ALLOC_HOST_PTR));
    let no_plain = unless(has_plain, "the program creates no buffer that could take the flag");
    let mut all =
        placements(devices).map(|change| (change, no_plain.or(moves_little))).collect_vec();
    if buffers.iter().any(|stream| has(stream, MemFlags::ALLOC_HOST_PTR)) {
        let setting = format!("remove_flags={}", MemFlags::ALLOC_HOST_PTR.0);
        all.push((
            Change::new(
                "flags",
                "default",
                setting,
                "Create the buffers without CL_MEM_ALLOC_HOST_PTR.",
            ),
            None,
        ));
    }

    let can_be_staged = |stream: &Stream| {
        let is_large = stream.size() >= Some(SMALLEST_STAGED) && stream.totals.blocking_calls > 0;
        stream.crosses_link()
            && stream.description.function.ends_with("Buffer")
            && is_large
            && !stream.device.shares_memory
    };
    let edit = "Keep the data in a buffer made with CL_MEM_ALLOC_HOST_PTR and mapped once, and write and read from that; or copy through such chunks on several threads.";
    let no_large = unless(
        profile.streams.iter().any(can_be_staged),
        "no large blocking transfer goes to a discrete device",
    );
    all.push((Change::new("staging", "staged", "staging", edit), no_large.or(moves_little)));

    let edit = "Create each buffer once and use it for every job, instead of calling clCreateBuffer and clReleaseMemObject each time.";
    let no_repeats = unless(
        buffers.iter().any(|stream| stream.totals.calls > 2),
        "no size of buffer is created again and again",
    );
    all.push((Change::new("reuse", "reuse_buffers", "reuse", edit), no_repeats));

    let edit = "Call mallopt(M_MMAP_MAX, 0) and mallopt(M_TRIM_THRESHOLD, -1) at the start, or set GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x7fffffffffffffff.";
    let retain = Change {
        settings: Vec::new(),
        keeps_malloc_memory: true,
        ..Change::new("malloc", "malloc_retain", "", edit)
    };
    let no_blocks = unless(
        profile.streams.iter().any(is_repeated),
        "no large block is allocated or moved again and again",
    );
    all.push((
        retain,
        unless(allocator::IS_CONTROLLABLE, "this system's malloc is not glibc's").or(no_blocks),
    ));

    let is_left_open = |stream: &Stream| stream.description.shape.ends_with('/');
    let no_choice = unless(
        profile.with(Activity::Kernel).any(is_left_open),
        "every launch names its work group",
    )
    .or(unless(fraction(Share::Kernels) >= LEAST_SHARE, "kernels take next to no time"));
    let work_groups = WORK_GROUPS.map(|items| {
        let edit = format!("Give clEnqueueNDRangeKernel a local_work_size of {items} items instead of NULL, in 2-D as a tile up to 32 wide.");
        (Change::new("work group", format!("work_group_{items}"), format!("work_group={items}"), edit), no_choice)
    });
    chain(all, work_groups).collect()
}

/// These are the presets' ways to place a buffer that one of the devices honours.
fn placements(devices: &[Device]) -> impl Iterator<Item = Change> {
    let is_honoured =
        |strategy: &Strategy| devices.iter().any(|device| strategy.obstacle(device).is_none());
    Strategy::presets().into_iter().filter(is_honoured).filter_map(|strategy| {
        let setting = match strategy.placement()? {
            (_, Some(nv_flags)) => format!("nv_flags={nv_flags}"),
            (flags, None) => format!("add_flags={}", flags.0),
        };
        let edit = format!("Create the buffers by {}.", strategy.creation());
        Some(Change::new("flags", strategy.name, setting, edit))
    })
}
