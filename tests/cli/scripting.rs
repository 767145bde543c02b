//! Narrowing from the command line, and output for scripts.

use serde_json::Value;

use crate::support::*;

fn json(output: Output) -> Value {
    serde_json::from_str(&output.expect(0).stdout).unwrap()
}

#[test]
fn a_one_off_run_needs_no_config_prints_json_and_resumes() {
    let sandbox = Sandbox::new();
    let options = [
        "--kernel",
        "copy",
        "--size",
        "4KB,8192",
        "--buffer",
        "default",
        "--buffer",
        "CL_MEM_USE_HOST_PTR",
    ];
    let run = json(
        sandbox
            .clsweep(&[&["run", "--out", "out", "--no-charts", "--json"], &options[..]].concat()),
    );
    let cells = run["cells"].as_array().unwrap();
    let swept = cells.iter().filter(|cell| cell["purpose"] == "sweep");
    assert_eq!(swept.count(), 4);
    assert!(
        cells[0]["size_bytes"] == 4096
            && cells[0]["kernel"] == "copy"
            && cells[0]["total_ms"].is_f64()
    );
    assert!(run["folder"] == "out" && run["winners"].is_array());
    sandbox.clsweep(&["run", "--out", "out", "--resume", "--no-charts"]).expect(0);
    let other = sandbox.clsweep(&["run", "--out", "out", "--resume", "--size", "4"]);
    assert_has(&other.expect(2).stderr, "--size 4KB,8192");
}

#[test]
fn a_config_is_narrowed_and_best_names_a_winner_even_in_a_tie() {
    let sandbox = Sandbox::new();
    sandbox
        .run_shipped("rivals", &["--no-charts", "--sweep", "Shapes", "--size", "64x1024x256"])
        .expect(0);
    let rows = sandbox.rows("out");
    assert_all_ok(&rows, 3);
    assert_eq!(column(&rows, "param_N"), ["1024"; 3]);
    sandbox.set_times(|_| 1000);
    let best = sandbox.clsweep(&["best", "out"]).expect(0).stdout;
    assert!(best.starts_with("-DCOLUMNS=") && best.ends_with("\nwork group auto\n"), "{best}");
    sandbox.set_times(|cell| if cell["series"]["tuning"]["COLUMNS"] == 4 { 500 } else { 1000 });
    assert_eq!(json(sandbox.clsweep(&["best", "out", "--json"]))[0]["options"], "-DCOLUMNS=4");

    for (option, value, cause) in [
        ("--kernel", "multiplie", "did you mean `multiply`"),
        ("--sweep", "none", "stages, kernels, shapes"),
        ("--buffer", "pined", "did you mean `pinned`"),
        ("--size", "3x3", "--size"),
    ] {
        assert_has(
            &sandbox.clsweep(&["run", "config.toml", option, value]).expect(2).stderr,
            cause,
        );
    }
}
