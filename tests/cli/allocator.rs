//! glibc's part in the cliff at 32 MiB, seen through page faults, which noise does not touch.

use itertools::Itertools;

use crate::support::*;

/// Tells for each size in MiB whether every visit had page faults (`Some(true)`), none did, or only
/// some.
fn faulting(sandbox: &Sandbox, allocator: &str) -> Vec<(u64, Option<bool>)> {
    let config = format!(
        "[measure]\nrefine = false\nsamples = 9\n[[sweep]]\nkernels = 'saxpy'\nsizes = ['4M', '16M', '31M', '32M']\n\
         buffers = ['default', 'use_host_ptr', 'pinned']\nhost_arrays = 'fresh'\nhost_allocator = '{allocator}'"
    );
    assert_all_ok(&sandbox.run(&config, 0), 12);
    let visit_faults = |visit: &serde_json::Value| {
        let faults = visit["outcome"]["measured"]["samples"]["page_faults"].as_array().unwrap();
        let median = faults.iter().map(|count| count.as_u64().unwrap()).sorted().nth(1).unwrap();
        // Even with huge pages, two fresh buffers of 16 MiB take this many.
        (visit["cell"]["size"].as_u64().unwrap() >> 20, median >= 16)
    };
    let by_size = sandbox.visits().iter().map(visit_faults).into_group_map();
    by_size
        .into_iter()
        .map(|(size, visits)| (size, visits.into_iter().all_equal_value().ok()))
        .sorted()
        .collect()
}

#[test]
fn settled_faults_from_32_mib_on_in_every_order() {
    let expected = [(4, Some(false)), (16, Some(false)), (31, Some(false)), (32, Some(true))];
    assert_eq!(faulting(&Sandbox::new(), "settled"), expected);
}

#[test]
fn retain_removes_the_faults() {
    assert_eq!(
        faulting(&Sandbox::new(), "retain"),
        [4, 16, 31, 32].map(|size| (size, Some(false)))
    );
}

#[test]
fn the_users_own_malloc_settings_win_and_are_recorded() {
    let settings = [
        ("MALLOC_MMAP_THRESHOLD_", "8388608"),
        ("GLIBC_TUNABLES", "glibc.malloc.mmap_threshold=8388608"),
    ];
    for (name, value) in settings {
        let sandbox = Sandbox::new().env(name, value);
        let rows = sandbox.run(&format!("{ONCE}[[sweep]]\nkernels = 'saxpy'\nsizes = '16M'"), 0);
        assert!(rows[0].number("page_faults") >= 16.0, "{name}");
        assert_eq!(sandbox.json("out/run.json")["machine"]["environment"][name], value);
    }
}
