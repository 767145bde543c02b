//! Large spaces, and the search of them.

use itertools::Itertools;

use crate::support::*;

/// The time grows with the distance of A and B from 5 and 2. Only B changes the program, and its
/// value 0 does not build. With A at 6 the kernel is fastest, and wrong.
const KERNEL: &str = "
    #if B == 0
    #error no
    #endif
    __kernel void k(__global uint *out, uint steps) {
        volatile uint state = 0;
        for (uint i = 0; i < steps; i++) state += B;
        out[0] = steps > 0;
    }";
const SPACE: &str = "[kernel.k]\nsource = 'k.cl'\nglobal = 1
    args = ['output uint[1]', 'uint = 0 if A == 6 else 300000 * (1 + 2 * ((A - 5) ** 2 + (B - 2) ** 2) // 3 + (A != 5 or B != 2) * 2)']
    [[sweep]]\nkernels = 'k'\nscope = 'kernel'
    params = { A = { from = 0, to = 11, step = 1 }, B = { from = 0, to = 6, step = 1 } }\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", KERNEL);
    sandbox
}

fn settings(sandbox: &Sandbox) -> Vec<String> {
    sandbox.rows("out").iter().map(|row| row.text("tuning").to_owned()).collect()
}

#[test]
fn a_search_tries_what_it_may_and_names_a_verified_winner_after_its_finals() {
    let sandbox = sandbox();
    let config = format!("{SPACE}[measure]\nevaluations = 80\nmax_time = '30ms'");
    let summary = sandbox.run_with(&config, &[]).expect(1).stdout;
    for part in ["tried 80 of 84 cells", "-DA=5 -DB=2", "What matters to k"] {
        assert_has(&summary, part);
    }
    let rows = sandbox.rows("out");
    for row in &rows {
        let expected = match (row.text("param_A"), row.text("param_B")) {
            (_, "0") => "error",
            ("6", _) => "wrong",
            _ => "ok",
        };
        assert_eq!(row.text("status"), expected, "{row:?}");
    }
    let winner = rows.iter().find(|row| row.text("tuning") == "A=5 B=2").unwrap();
    assert!(winner.number("rounds") >= 4.0);
    assert!(rows.iter().filter(|row| row.text("rounds") == "1").count() > 40);
    assert!(sandbox.files("out").iter().any(|file| file.ends_with("-search.png")));
}

#[test]
fn a_seed_repeats_a_search_and_a_resumed_one_makes_up_the_rest() {
    let space = SPACE
        .replace("from = 0, to = 11", "from = 0, to = 5")
        .replace("from = 0, to = 6", "from = 1, to = 3");
    let search = |seed: u32| {
        let sandbox = sandbox();
        let config = format!("{space}{ONCE}evaluations = 11\nseed = {seed}");
        sandbox.run_with(&config, &["--no-charts"]).expect(0);
        (sandbox, config)
    };
    let (first, config) = search(1);
    let tried = settings(&first);
    assert_eq!(tried.len(), 11);
    assert_eq!(settings(&search(1).0), tried);
    assert_ne!(settings(&search(2).0), tried);

    let lines = first.read("out/samples.jsonl");
    first.write("out/samples.jsonl", lines.split_inclusive('\n').take(5).join(""));
    first.run_with(&config, &["--no-charts", "--resume"]).expect(0);
    assert_eq!(settings(&first), tried);
}

#[test]
fn where_comes_before_the_limit_and_a_large_space_gets_a_summary() {
    let names = ["A", "B", "C", "D", "E", "F", "G", "H", "I"];
    let params = names.map(|name| format!("{name} = {{ from = 1, to = 10, step = 1 }}")).join("\n");
    let config = |condition: &str| {
        format!(
            "[kernel.k]\nsource = 'k.cl'\nglobal = 1\nargs = ['output uint[1]', 'uint = {}']
            define = {{ LIMIT = 'size // 4' }}\nwhere = '{condition}'
            [[sweep]]\nkernels = 'k'\nsizes = 24\n[sweep.params]\n{params}",
            names.join(" + ")
        )
    };
    let chain = names[1..].iter().tuple_windows().map(|(a, b)| format!("{a} == {b}")).join(" and ");
    let sandbox = sandbox();
    let few = sandbox
        .run_with(&config(&format!("A <= LIMIT and B <= LIMIT and {chain}")), &["--dry-run"]);
    assert_has(&few.expect(0).stdout, "36 cells: 36 to measure");

    let many = sandbox
        .run_with(&config("A == B and C == D and E == F and G == H"), &["--dry-run"])
        .expect(0);
    assert_has(&many.stdout, "up to 100000 cells");
    assert_has(&many.stderr, "--budget");
    assert!(many.stdout.lines().count() < 12);

    assert_has(&sandbox.run_with(&config("A < B"), &[]).expect(2).stderr, "--budget");
    let searched = sandbox.run_with(&config("A < B"), &["--budget", "1s", "--no-charts"]).expect(0);
    assert_has(&searched.stdout, "of 450000000 cells");
}

#[test]
fn ctrl_c_keeps_the_best_so_far() {
    let sandbox = sandbox();
    let space =
        SPACE.replace("from = 0, to = 11", "from = 7, to = 2000").replace("(A - 5) ** 2", "A % 3");
    let run = sandbox
        .start(&format!("{}[measure]\nbudget = '1h'", space.replace("from = 0", "from = 1")));
    let stored = || std::fs::read_to_string(sandbox.path("out/samples.jsonl")).ok();
    wait_for(|| stored().filter(|lines| lines.lines().count() > 20));
    assert_has(&interrupt(run).stdout, "The best settings of k");
    assert_has(&sandbox.clsweep(&["best", "out"]).expect(0).stdout, "-DA=");
}

#[test]
fn a_large_sweep_stores_figures_before_it_has_built_every_setting() {
    let sandbox = sandbox();
    // The first 128 settings share a program, and each later one has its own.
    let config = "[kernel.k]\nsource = 'k.cl'\nglobal = 1\nargs = ['output uint[1]', 'uint = C']
        reference = { entry = 'k' }\nwhere = 'B == 1 or C == 1'
        [[sweep]]\nkernels = 'k'\nscope = 'kernel'
        params = { B = { from = 1, to = 5001, step = 1 }, C = { from = 1, to = 128, step = 1 } }\n";
    let run = sandbox.start(&format!("{config}{ONCE}"));
    let stored = || std::fs::read_to_string(sandbox.path("out/samples.jsonl")).ok();
    wait_for(|| stored().filter(|lines| lines.lines().count() > 20));
    assert_has(&interrupt(run).stdout, "k: B=1 C=");
}

#[test]
fn a_build_that_hangs_costs_only_its_own_setting() {
    let config = "[kernel.k]\nsource = 'k.cl'\nglobal = 1\nargs = ['output uint[1]', 'uint = 9']
        [[sweep]]\nkernels = 'k'\nscope = 'kernel'\nparams = { B = { from = 1, to = 9, step = 1 } }\n";
    let sandbox = sandbox();
    let timeout = sandbox.timeout_for(&format!("{}{ONCE}", config.replace("to = 9", "to = 2")));
    let sandbox = sandbox.layer("at=build,do=hang,from=5,to=5");
    let rows = sandbox.run(&format!("{config}{ONCE}{timeout}"), 1);
    for row in &rows {
        let expected = if row.text("param_B") == "5" { "timeout" } else { "ok" };
        assert_eq!(row.text("status"), expected, "{row:?}");
    }
    assert_eq!((rows.len(), sandbox.calls("hanging").len()), (9, 1));
}

#[test]
fn a_kernel_that_crashes_its_builder_costs_only_its_own_setting() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cl",
        "__kernel void k(__global uint *out, ulong far) { out[B == 2 ? far : 0] = 1; }",
    );
    let config = "[kernel.k]\nsource = 'k.cl'\nglobal = 1\nargs = ['output uint[1]', 'ulong = 2 ** 50']
        [[sweep]]\nkernels = 'k'\nscope = 'kernel'\nparams = { B = { from = 1, to = 9, step = 1 } }\n";
    let rows = sandbox.run(&format!("{config}{ONCE}"), 1);
    let statuses = rows.iter().map(|row| row.text("status")).join(" ");
    assert_eq!(statuses, "ok crashed ok ok ok ok ok ok ok");
}
