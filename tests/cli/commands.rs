//! `devices`, `init`, `completions`, and the ways to start `run`.

use std::process::{Command, Stdio};

use crate::support::*;

#[test]
fn devices_lists_selector_class_limits_and_usable_strategies() {
    let sandbox = Sandbox::new().layer("lie=device_type,value=4;lie=max_allocation,value=1048576");
    let listed: serde_json::Value =
        serde_json::from_str(&sandbox.clsweep(&["devices", "--json"]).expect(0).stdout).unwrap();
    let device = &listed[0];
    assert_eq!((&device["selector"], &device["class"]), (&"0:0".into(), &"integrated".into()));
    assert_eq!(device["max_allocation"], 1 << 20);
    let strategies = device["strategies"].as_array().unwrap();
    assert!(strategies.contains(&"pinned".into()) && !strategies.contains(&"persistent".into()));
    assert_has(&sandbox.clsweep(&["devices"]).expect(0).stdout, "buffers up to 1 MiB");
}

#[test]
fn twin_devices_are_told_apart() {
    let sandbox =
        Sandbox::new().env("POCL_DEVICES", "pthread basic").layer("lie=device_name,value=Twin");
    let rows = sandbox.run(&format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = 4"), 0);
    assert_eq!(column(&rows, "device"), ["Twin (0:0)", "Twin (0:1)"]);
}

#[test]
fn init_lists_and_writes_configs_but_never_over_a_file() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.clsweep(&["init"]).expect(0).stdout, "Why does time jump");
    sandbox.clsweep(&["init", "APU"]).expect(0);
    assert_eq!(sandbox.read("apu.toml"), include_str!("../../configs/apu.toml"));
    sandbox.write("apu.toml", "mine");
    assert_has(&sandbox.clsweep(&["init", "apu"]).expect(2).stderr, "exists already");
    assert_eq!(sandbox.read("apu.toml"), "mine");
    assert_has(&sandbox.clsweep(&["init", "flag"]).expect(2).stderr, "did you mean `flags`?");
}

#[test]
fn a_dry_run_lists_cells_and_skips_and_measures_nothing() {
    let sandbox = Sandbox::new().layer("");
    let output = sandbox.run_with(include_str!("../../configs/apu.toml"), &["--dry-run"]).expect(0);
    assert_has(&output.stdout, "280 cells: 244 to measure in 6 rounds, 36 skipped");
    assert_has(&output.stdout, "skipped: only AMD's PAL and GSL drivers");
    assert!(sandbox.calls("create").is_empty() && !sandbox.path("out").exists());
    assert_has(&sandbox.clsweep(&["run", "--dry-run"]).expect(0).stdout, "pinned");
}

#[test]
fn progress_goes_to_standard_error_unless_quiet() {
    let config = "[measure]\nrefine = false\nsamples = 2\n[[sweep]]\nkernels = 'copy'\nsizes = 4";
    let output = Sandbox::new().run_with(config, &["--no-charts"]).expect(0);
    assert_has(&output.stderr, "left, round 2 of 2");
    assert!(!output.stdout.contains("round 2"));
    assert_eq!(Sandbox::new().run_with(config, &["--no-charts", "-q"]).expect(0).stderr, "");
}

#[test]
fn a_closed_pipe_is_no_error() {
    for arguments in [&["init"][..], &["completions", "zsh"], &["schema"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Sandbox::new()
            .command(arguments)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(Output::from(output).expect(0).stderr, "");
    }
}

#[test]
fn bash_completes_commands_options_and_shipped_configs() {
    let script = Sandbox::new().clsweep(&["completions", "bash"]).expect(0).stdout;
    let complete = |typed: &str| {
        let ask = format!(
            "{script}\nCOMP_WORDS=(clsweep {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _clsweep clsweep ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo -n ${{COMPREPLY[*]}}"
        );
        Output::from(Command::new("bash").args(["-c", &ask]).output().unwrap()).expect(0).stdout
    };
    assert_eq!(
        ["comp", "run --dr", "init roo", "wor"].map(complete),
        ["compare completions", "--dry-run", "roofline", ""]
    );
}

#[test]
fn a_file_meant_for_another_command_gets_that_commands_name() {
    let sandbox = Sandbox::new();
    sandbox.stored_run("format-1", "out");

    let cases = [
        (["run", "apu"], "`clsweep init apu`"),
        (["run", "blur.cl"], "`clsweep init blur.cl`"),
        (["analyze", "out/results.csv"], "`clsweep report`"),
    ];
    for (arguments, advice) in cases {
        assert_has(&sandbox.clsweep(&arguments).expect(2).stderr, advice);
    }
}
