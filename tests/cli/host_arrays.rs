//! The program's arrays are kept or fresh, alike for every strategy. Page faults show which, and
//! noise does not touch them.

use itertools::Itertools;

use crate::support::*;

/// Even with huge pages, one fresh block of 32 MiB takes this many page faults.
const FAULTS_OF_A_BLOCK: f64 = 16.0;

fn run(lines: &str) -> (Sandbox, Vec<Row>) {
    let sandbox = Sandbox::new();
    let rows = sandbox.run(&format!("[measure]\nsamples = 5\nrounds = 1\nrefine = false\n[[sweep]]\nkernels = 'saxpy'\nsizes = '32M'\n{lines}"), 0);
    (sandbox, rows)
}

#[test]
fn by_default_use_host_ptr_pays_for_no_array() {
    let (_, rows) = run("buffers = 'use_host_ptr'");
    assert_eq!(rows[0].text("host_arrays"), "kept");
    assert!(rows[0].number("page_faults") < FAULTS_OF_A_BLOCK);
}

#[test]
fn fresh_arrays_cost_every_strategy_that_has_arrays_and_the_host() {
    let (_, rows) = run("devices = ['cpu', 'host']\nhost_arrays = ['kept', 'fresh']\n\
         buffers = ['default', 'use_host_ptr', 'copy_host_ptr', 'staged', 'alloc_host_ptr']");
    let faults = |buffer: &str, arrays: &str| {
        let is_wanted =
            |row: &&Row| row.text("buffer") == buffer && row.text("host_arrays") == arrays;
        rows.iter().filter(is_wanted).exactly_one().unwrap().number("page_faults")
    };
    let of_two_arrays = faults("use_host_ptr", "fresh");
    assert!(of_two_arrays >= 2.0 * FAULTS_OF_A_BLOCK);
    for (buffer, arrays) in [
        ("default", 2.0),
        ("copy_host_ptr", 2.0),
        ("staged", 2.0),
        ("", 2.0),
        ("alloc_host_ptr", 0.0),
    ] {
        let added = faults(buffer, "fresh") - faults(buffer, "kept");
        assert_eq!((2.0 * added / of_two_arrays).round().abs(), arrays, "{buffer}");
    }
}

#[test]
fn fresh_arrays_are_a_problem_of_their_own() {
    let (sandbox, _) =
        run("buffers = ['default', 'use_host_ptr']\nhost_arrays = ['kept', 'fresh']");
    let findings = sandbox.json("out/findings.json");
    let problems = findings["advice"].as_array().unwrap().iter().map(|range| &range["problem"]);
    assert_eq!(problems.collect_vec(), ["saxpy, host_arrays kept", "saxpy, host_arrays fresh"]);
}

#[test]
fn an_array_whose_buffer_fails_to_unmap_is_never_freed() {
    // The layer reads that array at every later release, and a freed one of this size is unmapped.
    let sandbox = Sandbox::new().layer("at=unmap,do=fail,code=5");
    let sweep = "[[sweep]]\nkernels = 'copy'\nsizes = '32M'\nbuffers = 'use_host_ptr'\nhost_arrays = 'fresh'";
    let rows = sandbox.run(&format!("{ONCE}{sweep}"), 1);
    assert_has(rows[0].text("reason"), "clEnqueueUnmapMemObject failed");
    assert!(!sandbox.calls("read what is still mapped").is_empty());
}
