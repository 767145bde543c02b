//! One bad variant of a custom kernel never costs a good one, wherever it stands among them.

use itertools::Itertools;

use crate::custom_kernels::{ARGS, SCALE, config, with_source};
use crate::support::*;

const SIX_SIZES: &str = "sizes = { from = '4K', to = '128K' }";

/// Returns `SCALE` with these statements at its start.
fn starting_with(statements: &str) -> String {
    SCALE.replace("{\n", &format!("{{\n{statements}\n"))
}

/// Returns the statuses of each value of the column, by size and without repeats.
fn statuses(rows: &[Row], name: &str) -> Vec<String> {
    let by_value = rows.iter().into_group_map_by(|row| row.text(name));
    let describe = |(value, rows): (&str, Vec<&Row>)| {
        format!("{value} {}", rows.iter().map(|row| row.text("status")).dedup().join(" "))
    };
    by_value.into_iter().map(describe).sorted().collect()
}

#[test]
fn a_variant_that_does_not_build_crashes_or_is_wrong_fails_alone_and_by_name() {
    let faults = [
        ("#if MODE == 0\n#error planted\n#endif", "error"),
        ("if (MODE == 0) ((volatile __global float *)out)[1L << 44] = 1;", "crashed"),
        ("if (MODE == 0) by = 3;", "wrong"),
    ];
    for (fault, status) in faults {
        for order in ["[0, 1, 2]", "[2, 1, 0]"] {
            let sandbox = with_source(&starting_with(fault));
            let sweep = format!("params.MODE = {order}\n{SIX_SIZES}\nscope = 'kernel'");
            let output = sandbox.run_with(&config(ARGS, &sweep), &["--no-charts"]).expect(1);
            let expected = [&format!("MODE=0 {status} given_up"), "MODE=1 ok", "MODE=2 ok"];
            assert_eq!(statuses(&sandbox.rows("out"), "tuning"), expected, "{order}");
            assert_has(&output.stderr, &format!("4 KiB MODE=0: {status}"));
        }
    }
}

#[test]
fn a_lone_survivor_is_named_as_the_winner() {
    let sandbox = with_source(&starting_with("#if MODE == 0\n#error planted\n#endif"));
    let output = sandbox.run_with(&config(ARGS, "params.MODE = [0, 1]"), &["--no-charts"]);
    assert_has(&output.expect(1).stdout, "scale: MODE=1 at 4 KiB");
}

#[test]
fn a_work_group_that_the_driver_refuses_costs_no_other() {
    let limited = || with_source(SCALE).layer("lie=kernel_work_group,value=128");
    let required =
        || with_source(&format!("__attribute__((reqd_work_group_size(64, 1, 1)))\n{SCALE}"));
    for order in ["[256, 64]", "[64, 256]"] {
        for (sandbox, reason) in [(limited(), "whose limit is 128"), (required(), "is 64x1x1")] {
            let rows =
                sandbox.run(&config(ARGS, &format!("work_groups = {order}\n{SIX_SIZES}")), 0);
            assert_eq!(statuses(&rows, "work_group"), ["256 refused", "64 ok"]);
            assert_has(&column(&rows, "reason").concat(), reason);
        }
    }
}

#[test]
fn without_a_majority_nothing_gets_a_figure_and_a_reference_settles_it() {
    let source =
        starting_with("if (MODE == 0) by = 3;") + &SCALE.replace("void scale", "void plain");
    let rows = with_source(&source).run(&config(ARGS, "params.MODE = [0, 1]"), 1);
    assert_eq!(column(&rows, "status"), ["unverified"; 2]);
    assert!(!rows.iter().any(Row::has_any_figure));
    assert_has(rows[0].text("reason"), "give the kernel a `reference`");

    let kernel = format!("{ARGS}\nreference.entry = 'plain'");
    let rows = with_source(&source).run(&config(&kernel, "params.MODE = [0, 1]"), 1);
    assert_eq!(statuses(&rows, "tuning"), ["MODE=0 wrong", "MODE=1 ok"]);
}

#[test]
fn many_strategies_give_a_wrong_variant_no_more_votes() {
    let sweep = "params.MODE = [0, 1, 2]\nbuffers = ['default', 'pinned', 'use_host_ptr']";
    let rows = with_source(&starting_with("if (MODE == 0) by = 3;")).run(&config(ARGS, sweep), 1);
    assert_eq!(statuses(&rows, "tuning"), ["MODE=0 wrong", "MODE=1 ok", "MODE=2 ok"]);
    assert_has(&column(&rows, "reason").concat(), "differs from 2 of the 3 variants");
}

#[test]
fn a_reference_that_crashes_is_blamed_itself() {
    let crashing = starting_with("((volatile __global float *)out)[1L << 44] = 1;");
    let source = SCALE.to_owned() + &crashing.replace("void scale", "void plain");
    let rows =
        with_source(&source).run(&config(&format!("{ARGS}\nreference.entry = 'plain'"), ""), 1);
    assert_has(rows[0].text("reason"), "in the reference kernel plain");
}

#[test]
fn a_reference_that_leaves_elements_unwritten_is_blamed_itself() {
    let source = SCALE.to_owned() + &SCALE.replace("void scale", "void plain");
    let kernel = format!("{ARGS}\nreference = {{ entry = 'plain', global = 'n / 2' }}");
    let rows = with_source(&source).run(&config(&kernel, ""), 1);
    assert_eq!(rows[0].text("status"), "unverified");
    assert_has(rows[0].text("reason"), "the reference kernel plain never writes element 512");
}

#[test]
fn a_kernel_that_never_ends_costs_only_its_own_cells() {
    let endless = "while (MODE == 0) *(volatile __global float *)out = 1; printf(\"chatter\\n\");";
    let sandbox = with_source(&starting_with(endless));
    let timeout = sandbox.timeout_for(&config(ARGS, "params.MODE = [1, 2]"));
    let config = config(ARGS, "params.MODE = [0, 1, 2]").replace(ONCE, &format!("{ONCE}{timeout}"));
    let output = sandbox.run_with(&config, &["--no-charts"]).expect(1);
    assert_eq!(column(&sandbox.rows("out"), "status"), ["timeout", "ok", "ok"]);
    assert!(!output.stdout.contains("chatter"));
}

#[test]
fn a_param_that_the_source_or_the_config_overrides_is_an_error_before_measuring() {
    let source = SCALE.replace("by * in", "REPS * by * in");
    let kernel = format!("{ARGS}\nproblem = 'REPS'");
    let sweep = "params.REPS = [1, 8]";
    let cases = [
        (
            format!("// A default.\n#define REPS 4\n{source}"),
            "",
            "k.cl:2: this #define overrides the swept param REPS",
        ),
        (format!("#include \"reps.h\"\n{source}"), "", "reps.h:1: this #define overrides"),
        (source.clone(), "options = '-D REPS=4'", "REPS"),
        (source.clone(), "define = { REPS = 4 }", "REPS"),
    ];
    for (source, lines, cause) in cases {
        let sandbox = with_source(&source);
        sandbox.write("reps.h", "#define REPS 4");
        let output = sandbox.run_with(&config(&format!("{kernel}\n{lines}"), sweep), &[]);
        assert_has(&output.expect(2).stderr, cause);
        assert!(!sandbox.path("out").exists());
    }
    let with_default = with_source(&format!("#ifndef REPS\n#define REPS 4\n#endif\n{source}"));
    assert_all_ok(&with_default.run(&config(&kernel, sweep), 0), 2);
}
