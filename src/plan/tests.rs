use super::*;
use crate::config::parse_text;
use crate::fixtures::HOST;
use crate::model::cell::HostAllocator;
use crate::model::device::{Class, example};
use crate::model::units::Bytes;

fn devices() -> Vec<Device> {
    let discrete = Device { platform_index: 1, ..example("Big Card", Class::Discrete) };
    vec![example("Small APU", Class::Integrated), discrete]
}

fn plan_on(host: HostLimits, sweep: &str) -> Result<Plan> {
    Plan::new(&parse_text(&format!("[[sweep]]\n{sweep}"))?, &devices(), host)
}

fn plan(sweep: &str) -> Plan {
    plan_on(HOST, sweep).unwrap()
}

#[test]
fn axes_that_do_not_apply_collapse_and_the_count_knows_it() {
    let text = "[[sweep]]\ndevices = '1:0'\nkernels = ['convolution', 'saxpy', 'copy_buffer']\n\
        buffers = ['default', 'pinned']\nsizes = 4096\nalignment = [64, 4096]\nwork_groups = [8, 16]\n\
        scope = ['full', 'kernel']\ncache = ['warm', 'cold']\nparams = { filter = [3, 5] }";
    let config = parse_text(text).unwrap();
    let devices = devices();
    let cells = Plan::new(&config, &devices, HOST).unwrap().cells;
    // There are 4 + 2 + 1 kernel forms, 2 + 1 kinds of buffer and 1 + 2 scopes.
    assert_eq!(cells.len(), 7 * 3 * 3);
    assert!(cells.iter().map(|planned| &planned.cell).all_unique());
    let expansions = Expansion::of_sweep(&config.sweeps[0], &devices[1..], HOST).unwrap();
    assert_eq!(
        expansions.iter().map(|expansion| expansion.count(MAX_CELLS)).sum::<Option<f64>>(),
        Some(63.0)
    );
}

#[test]
fn without_glibc_every_allocator_is_the_systems() {
    let sweep =
        "kernels = 'copy'\nsizes = 4\nhost_allocator = ['settled', 'retain']\ndevices = 'apu'";
    let plan = plan_on(HostLimits { has_glibc: false, ..HOST }, sweep).unwrap();
    let allocators =
        plan.cells.iter().map(|planned| planned.cell.series.host_allocator).collect_vec();
    assert_eq!(allocators, [HostAllocator::System]);
}

#[test]
fn selectors_choose_by_class_indices_and_name() {
    let chosen = |selectors: &str| {
        let plan = plan(&format!("kernels = 'copy'\nsizes = 4\ndevices = {selectors}"));
        (plan.devices.iter().map(|device| &device.label).join(", "), plan.warnings.len())
    };
    assert_eq!(chosen("['gpu', 'all']"), ("Small APU, Big Card".into(), 0));
    assert_eq!(chosen("'Integrated'"), ("Small APU".into(), 0));
    assert_eq!(chosen("'1:0'"), ("Big Card".into(), 0));
    assert_eq!(chosen("['BIG c', 'cpu']"), ("Big Card".into(), 1));
}

#[test]
fn min_vram_leaves_out_shared_and_smaller_memories_without_a_warning() {
    let sweep = |least: &str| format!("kernels = 'copy'\nsizes = 4\nmin_vram = '{least}'\n");
    let plan = plan(&format!("{}[[sweep]]\n{}", sweep("4GB"), sweep("5GB")));
    let devices = plan.cells.iter().map(|planned| &planned.cell.series.device).collect_vec();
    assert_eq!(devices, ["Big Card"]);
    assert!(plan.warnings.is_empty());
    let refusal = plan_on(HOST, &sweep("5GB")).err().unwrap().to_string();
    assert!(refusal.contains("`max_vram` leaves out every device"), "{refusal}");
}

#[test]
fn each_limit_skips_with_its_name() {
    let obstacle = |lines: &str| {
        let host = HostLimits { free_memory: Bytes(3 << 30), ..HOST };
        let plan = plan_on(host, &format!("devices = 'apu'\n{lines}")).unwrap();
        plan.cells[0].job.clone().err().map(|why| why.reason).unwrap_or_default()
    };
    let cases = [
        ("copy", "'4G'", "", "3 GiB (CL_DEVICE_MAX_MEM_ALLOC_SIZE)"),
        ("copy", "'3G'", "", "4 GiB (CL_DEVICE_GLOBAL_MEM_SIZE)"),
        ("copy", "'1G'", "", "host's free memory of 3 GiB"),
        ("copy", "4", "work_groups = 257", "256 items (CL_DEVICE_MAX_WORK_GROUP_SIZE)"),
        ("convolution", "4", "work_groups = '1x256'", "128 items in dimension 1"),
        ("saxpy", "4", "work_groups = '4x4'", "saxpy is 1-D"),
        ("saxpy", "4", "width = 2", "less than one 4-byte element"),
        ("copy", "4", "buffers = 'nv_host'", "cl_nv_create_buffer"),
        ("copy", "4", "buffers = 'copy_host_ptr'\nscope = 'transfer'", "keeps its buffers"),
    ];
    for (kernel, size, more, limit) in cases {
        let reason = obstacle(&format!("kernels = '{kernel}'\nsizes = {size}\n{more}"));
        assert!(reason.contains(limit), "{reason}");
    }
    assert_eq!(obstacle("kernels = 'copy'\nsizes = '1G'\nbuffers = 'alloc_host_ptr'"), "");
}

#[test]
fn rounds_keep_a_workers_cells_together_in_orders_of_their_own() {
    let plan = plan("kernels = ['copy', 'saxpy']\nsizes = { from = 4, to = '1M' }");
    let order = |round| {
        plan.contests(round).concat().into_iter().map(|planned| &planned.cell).collect_vec()
    };
    let orders = [0, 1, 2].map(order);
    for order in &orders {
        assert_eq!(order.iter().unique().count(), plan.cells.len());
        assert_eq!(order.iter().map(|cell| &cell.series.device).dedup().count(), 2);
    }
    assert!(orders[0][..plan.cells.len() / 2].is_sorted_by_key(|cell| cell.size));
    assert!(orders.iter().all_unique());
}

#[test]
fn a_plan_beyond_the_limit_is_refused_with_its_count() {
    let sweep = "kernels = ['copy', 'saxpy']\nsizes = { from = 4, to = 2000000, step = 4 }";
    let error = plan_on(HOST, sweep).err().unwrap().to_string();
    assert!(error.contains("over 1500000 cells"), "{error}");
}

#[test]
fn every_strategy_keeps_its_arrays_unless_the_sweep_says_otherwise() {
    let sweep =
        "kernels = 'copy'\nsizes = 4096\nbuffers = ['default', 'use_host_ptr', 'copy_host_ptr']";
    let fresh_jobs = |lines: &str| {
        let plan = plan(&format!("devices = 'apu'\n{sweep}\n{lines}"));
        plan.jobs().map(|(_, job)| job.has_fresh_arrays).collect_vec()
    };
    assert_eq!(fresh_jobs(""), [false; 3]);
    assert_eq!(fresh_jobs("host_arrays = 'fresh'"), [true; 3]);
    assert_eq!(fresh_jobs("host_arrays = ['fresh', 'kept']\nscope = 'kernel'"), [false; 3]);
}

#[test]
fn only_data_that_may_steer_its_kernel_is_restored() {
    let restored = |kernel: &str, lines: &str| {
        let definition = "[kernel.mine]\nsource = 'stencil.cl'\nargs = ['input float', 'inout float', 'output float']";
        let plan = plan(&format!(
            "kernels = '{kernel}'\nsizes = 4096\nscope = 'kernel'\n{lines}\n{definition}"
        ));
        plan.jobs().next().unwrap().1.first_part().restored_bytes()
    };
    assert_eq!(restored("mine", ""), Bytes(4096));
    assert_eq!(restored("mine", "restore = false"), Bytes(0));
    assert_eq!(restored("saxpy", ""), Bytes(0));
}

#[test]
fn where_also_holds_at_a_size_that_the_config_lacks() {
    let definition =
        "[kernel.mine]\nsource = 'stencil.cl'\nargs = ['output float']\nwhere = 'n % 1024 == 0'";
    let plan = plan(&format!("kernels = 'mine'\nsizes = 4096\n{definition}"));
    let series = &plan.cells[0].cell.series;
    assert!(plan.measurable(&series.at(Bytes(8192))).is_some());
    assert!(plan.measurable(&series.at(Bytes(6144))).is_none());
}

#[test]
fn a_kernel_whose_group_cannot_shrink_is_not_offered_again() {
    let plan = crate::fixtures::plan(
        "[[sweep]]\nkernels = 'pointer_chase'\nsizes = '4K'\nscope = 'kernel'",
    );
    let (cell, job) = plan.jobs().next().unwrap();
    assert!(plan.with_smaller_groups(cell, job).is_none());
}

#[test]
fn a_job_in_parts_counts_the_items_of_all() {
    let sweep =
        "[[sweep]]\nkernels = 'flops'\nsizes = '64K'\nparts = [1, 4]\nparams = { type = 'int' }";
    let plan = crate::fixtures::plan(sweep);
    let counts = plan.jobs().map(|(_, job)| job.work.items.unwrap().count).collect_vec();
    assert_eq!(counts, [2 * 65536; 2]);
}
