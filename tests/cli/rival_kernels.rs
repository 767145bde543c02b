//! Several launches, kernels that solve one problem, and problems in the user's terms.

use itertools::Itertools;

use crate::support::*;

/// Its time is in proportion to `rounds`, and it adds `error` to the right output.
const SPIN: &str =
    "__kernel void spin(__global const uint *in, __global uint *out, uint rounds, uint error) {
    uint state = in[get_global_id(0)];
    for (uint i = 0; i < rounds; i++) state = (state ^ (state >> 15)) * 2654435761u + i;
    out[get_global_id(0)] = in[get_global_id(0)] + error + (state == 0x12345u); }";

/// Each kernel has a name, its rounds, its error, and further keys.
fn rivals(kernels: &[(&str, u32, u32, &str)], measure: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", SPIN);
    let table = |(name, rounds, error, more): &(&str, u32, u32, &str)| {
        format!(
            "[kernel.{name}]\nsource = 'k.cl'\nentry = 'spin'\nsolves = 'work'\nargs = ['input uint[256]', 'output uint', 'uint = {rounds}', 'uint = {error}']\n{more}\n"
        )
    };
    let names = kernels.iter().map(|kernel| format!("'{}'", kernel.0)).join(", ");
    let sweep =
        format!("[[sweep]]\nkernels = [{names}]\nscope = 'kernel'\nwork_groups = [8, 16, 32]\n");
    (sandbox, format!("{measure}{}{sweep}", kernels.iter().map(table).join("")))
}

#[test]
fn the_shipped_examples_verify_and_each_launch_has_its_time() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run_shipped("rivals", &[]).expect(0).stdout;
    let rows = sandbox.rows("out");
    assert_all_ok(&rows, 8 + 6 + 12);
    let separable = rows.iter().rfind(|row| row.text("kernel") == "separable").unwrap();
    assert_eq!(
        [separable.text("solves"), separable.text("launches")],
        ["blur", "blur_along blur_along"]
    );
    let times = separable.text("launches_ms").split(' ').map(|time| time.parse::<f64>().unwrap());
    assert!(times.collect_vec().iter().all(|&time| time > 0.0));
    for part in
        ["-DCOLUMNS=", "M×N×K=512×512×512", "Each launch of the winner", "times as long as direct"]
    {
        assert_has(&summary, part);
    }
    let page = sandbox.read("out/report.html");
    assert!(page.contains("1024×64×256") && page.contains("GFLOP/s") && !page.contains("at 1 B"));
    sandbox.clsweep(&["compare", "out", "out", "--fail-slower", "10%"]).expect(0);
}

#[test]
fn repeats_count_their_steps_and_scratch_is_plain_under_any_strategy() {
    let sandbox = Sandbox::new().layer("");
    sandbox.write("k.cl", "__kernel void append(__global const uint *from, __global uint *to, uint digit) { *to = 10 * *from + digit; }");
    sandbox.write("out.npy", npy("<u4", 1, &72043u32.to_ne_bytes()));
    let config = "[kernel.k]\nsource = 'k.cl'\nrepeat = 2
        buffers = { number = { arg = 'inout uint[1]', values = 7, expected = 'out.npy' }, between = 'scratch uint[333]' }
        launch = [{ entry = 'append', args = ['number', 'between', 'uint = 1 + 2 * iteration + step'], repeat = 2 },
                  { entry = 'append', args = ['between', 'number', 'uint = 3 * iteration'] }]
        [[sweep]]\nkernels = 'k'\nscope = ['full', 'kernel']\nbuffers = ['default', 'pinned', 'use_host_ptr']";
    assert_all_ok(&sandbox.run(&format!("{ONCE}{config}"), 0), 6);
    let scratch = sandbox.calls("create size=1332 ");
    assert!(!scratch.is_empty() && scratch.iter().all(|call| call.ends_with("flags=0 host=0")));
}

#[test]
fn each_kernel_has_one_vote_however_many_variants_it_has() {
    let statuses = |kernels: &[(&str, u32, u32, &str)]| {
        let (sandbox, config) = rivals(kernels, ONCE);
        let rows = sandbox.run(&config, 1);
        rows.iter()
            .map(|row| format!("{} {}", row.text("kernel"), row.text("status")))
            .dedup()
            .join(", ")
    };
    let one_variant = "local = 8";
    assert_eq!(
        statuses(&[("old", 1, 0, one_variant), ("new", 1, 1, "")]),
        "old unverified, new unverified"
    );
    assert_eq!(
        statuses(&[("a", 1, 0, one_variant), ("b", 1, 1, ""), ("c", 2, 0, one_variant)]),
        "a ok, b wrong, c ok"
    );
    assert_eq!(
        statuses(&[("new", 1, 1, ""), ("old", 1, 0, "reference = 'spin'")]),
        "new wrong, old ok"
    );
}

#[test]
fn one_run_gates_a_new_kernel_on_the_old_one() {
    let gate = ["--no-charts", "--fail-slower", "20%"];
    let (sandbox, config) = rivals(&[("old", 2000, 0, ""), ("new", 8000, 0, "")], "");
    assert_has(
        &sandbox.run_with(&config, &gate).expect(1).stdout,
        "The gate fails: 1 cell got over 20% slower",
    );
    assert_has(&sandbox.clsweep(&["best", "out"]).expect(0).stdout, "kernel old");
    let (sandbox, config) = rivals(&[("old", 8000, 0, ""), ("new", 2000, 0, "")], "");
    assert_has(&sandbox.run_with(&config, &gate).expect(0).stdout, "The gate passes");
    let (sandbox, config) = rivals(&[("old", 1, 0, "")], "");
    assert_has(&sandbox.run_with(&config, &gate).expect(2).stderr, "two kernels");
}

#[test]
fn a_cliff_is_found_and_narrowed_along_a_param() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", SPIN);
    let config = "[kernel.spin]\nsource = 'k.cl'\nproblem = 'N'\nitems = 'N'
        args = ['input uint[N]', 'output uint', 'uint = 8000 if N > 160 else 1000', 'uint = 0']
        [[sweep]]\nkernels = 'spin'\nscope = 'kernel'\nwork_groups = 8\nparams = { N = { from = 32, to = 1024 } }";
    sandbox.run_with(config, &["--no-charts"]).expect(0);
    let findings = sandbox.json("out/findings.json");
    let mut cliffs = findings["cliffs"].as_array().unwrap().iter();
    assert!(
        cliffs.any(|cliff| cliff["below_params"]["N"] == 160 && cliff["above_params"]["N"] == 192),
        "{findings}"
    );
}
