//! Data that a kernel changes is put back before each of its launches, and off the clock.

use crate::custom_kernels::{config, with_source};
use crate::energy::as_nvidia;
use crate::support::*;

/// It crashes unless it finds its counter and its list as the config gives them.
const APPEND: &str = "__kernel void scale(__global uint *list, __global uint *count) {
    uint slot = atomic_inc(count);
    if (slot >= get_global_size(0) || list[slot] != 7) ((volatile __global uint *)list)[1L << 44] = 1;
    list[slot] = get_global_id(0);
}";
const ARGS: &str = "args = [{ arg = 'inout uint', values = 7, check = 'any_order' }, { arg = 'inout uint[1]', values = 0 }]";

#[test]
fn every_sample_of_every_scope_and_strategy_finds_the_configs_data() {
    let sweep = "scope = ['kernel', 'transfer', 'roundtrip', 'full']\nwork_groups = [16, 64]\n\
        buffers = ['default', 'use_host_ptr', 'alloc_host_ptr', 'pinned', 'svm_coarse', 'svm_fine']\naccess_flags = true";
    let config = config(ARGS, sweep).replace("samples = 1", "samples = 4");
    assert_all_ok(&with_source(APPEND).run(&config, 0), 4 * 2 * 6);
}

#[test]
fn restore_false_lets_each_launch_go_on_from_the_last() {
    let rows =
        with_source(APPEND).run(&config(ARGS, "scope = 'kernel'\nrestore = [true, false]"), 1);
    assert_eq!(column(&rows, "restore"), ["true", "false"]);
    assert_eq!(column(&rows, "status"), ["ok", "crashed"]);
}

#[test]
fn the_energy_pass_restores_too() {
    let sandbox = as_nvidia("");
    sandbox.write("k.cl", APPEND);
    let sweep = "scope = ['kernel', 'transfer']\nbuffers = 'alloc_host_ptr'";
    let config = config(ARGS, sweep).replace(ONCE, &format!("{ONCE}energy = true\n"));
    assert_all_ok(&sandbox.run(&config, 0), 2);
    let passes = sandbox.visits().into_iter().filter(|visit| visit["purpose"] == "energy");
    assert_eq!(passes.count(), 2);
}

#[test]
fn restoring_is_off_the_clock_and_comes_before_the_cache_is_emptied() {
    // Restoring 4 KiB takes a second.
    let sandbox = with_source(APPEND).layer("at=restore,do=delay,from=4096,ns_per_kib=250000000");
    let rows = sandbox.run(&config(ARGS, "scope = 'kernel'\ncache = 'cold'"), 0);
    assert!(rows[0].number("total_ms") < 1000.0);
    let launches = sandbox.calls("launch");
    let names = launches.iter().filter_map(|call| call.split(' ').nth(1)).collect::<Vec<_>>();
    assert!(names.ends_with(&["restore", "restore", "evict", "scale"]), "{names:?}");
}
