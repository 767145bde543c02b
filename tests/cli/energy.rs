//! The energy pass and throttling, on PoCL posing as an NVIDIA GPU with the layer as its NVML.

use itertools::Itertools;

use crate::support::*;

const SWEEP: &str = "[[sweep]]\nkernels = 'saxpy'\nsizes = '1M'\n";
const SENSED: [&str; 5] = ["watts", "joules", "joules_above_idle", "gb_per_joule", "idle_watts"];

pub fn as_nvidia(rules: &str) -> Sandbox {
    let sandbox = Sandbox::new().layer(&format!(
        "{rules};lie=device_type,value=4;lie=vendor,value=NVIDIA Corporation;lie=pci_bus,value=59"
    ));
    std::os::unix::fs::symlink(&*LAYER, sandbox.path("libnvidia-ml.so.1")).unwrap();
    let folder = sandbox.path("");
    sandbox.env("LD_LIBRARY_PATH", folder)
}

#[test]
fn a_pass_of_its_own_gives_watts_joules_and_counters() {
    let sandbox = as_nvidia("");
    let config = format!("{ONCE}energy = true\n{SWEEP}").replace("'1M'", "['512K', '1M']");
    let summary = sandbox.run_with(&config, &[]).expect(0).stdout;
    assert_has(&summary, "NVML, which covers the GPU's board");
    let row = &sandbox.rows("out")[1];
    let is_near = |column: &str, value: f64| (row.number(column) / value - 1.0).abs() < 0.2;
    let seconds = row.number("total_ms") / 1e3;
    assert!(
        is_near("watts", 250.0)
            && is_near("idle_watts", 100.0)
            && is_near("joules", 250.0 * seconds),
        "{row:?}"
    );
    assert!(is_near("gb_per_joule", 3.0 * 1048576e-9 / row.number("joules")));
    assert!(
        row.number("joules_above_idle") < row.number("joules") && row.number("memory_bytes") > 4e6
    );
    assert_eq!(
        ["samples", "busy_percent", "clock_mhz", "throttled", "dram_percent"]
            .map(|column| row.text(column)),
        ["1", "80", "2000", "", ""]
    );
    assert_eq!(
        sandbox
            .files("out")
            .iter()
            .filter(|file| file.ends_with("-energy.png") || file.ends_with("-counters.png"))
            .count(),
        2
    );
    assert_has(&sandbox.clsweep(&["devices"]).expect(0).stdout, "busy; clock; energy by NVML");
}

#[test]
fn nvml_is_left_in_peace_while_the_watts_are_taken() {
    let sandbox = as_nvidia("");
    let row = sandbox.run(&format!("{ONCE}energy = true\n{SWEEP}"), 0).remove(0);
    assert!(row.has("sensed_ms"));
    let log = sandbox.read("layer.log");
    let under_load = &log[log.find("enqueue").unwrap()..log.rfind("enqueue").unwrap()];
    let times = under_load
        .lines()
        .filter_map(|line| line.strip_prefix("energy_read_at_ms ")?.parse::<i64>().ok());
    // A busy machine can only make the pauses longer.
    let pauses =
        times.tuple_windows().map(|(before, after)| after - before).filter(|&pause| pause >= 95);
    assert!(pauses.sum::<i64>() >= 800);
}

#[test]
fn a_missing_or_stuck_sensor_leaves_its_columns_empty_and_says_why() {
    let cases = [
        (as_nvidia("lie=nvml,stuck=1"), "does not move"),
        (as_nvidia("lie=pci_bus,value=7"), "NVML does not give access to this GPU"),
        (Sandbox::new().layer("lie=device_type,value=8"), "no PCI address"),
    ];
    for (sandbox, why) in cases {
        let summary = sandbox
            .run_with(&format!("{ONCE}energy = true\n{SWEEP}"), &["--no-charts"])
            .expect(0)
            .stdout;
        assert_eq!(summary.matches(why).count(), 1, "{summary}");
        let row = &sandbox.rows("out")[0];
        assert!(row.has("total_ms") && SENSED.iter().all(|column| !row.has(column)), "{row:?}");
    }
}

#[test]
fn a_cell_is_marked_as_throttled_only_if_its_clock_was_lowered() {
    let throttled = |rules: &str| {
        let sweep = "[[sweep]]\nkernels = 'copy'\nsizes = ['16K', '32K', '64K']";
        column(&as_nvidia(rules).run(&format!("{ONCE}{sweep}"), 0), "throttled").join(",")
    };
    assert_eq!(throttled("lie=nvml,throttled_from=32768"), ",power,power");
    assert_eq!(throttled(""), ",,");
}

#[test]
fn a_shared_gpu_and_a_narrow_link_get_warnings() {
    let warnings =
        as_nvidia("lie=nvml,lanes=4,busy=90").run_with(SWEEP, &["--dry-run"]).expect(0).stderr;
    assert_has(&warnings, "in use by another program");
    assert_has(&warnings, "4 lanes out of 16");
    assert_eq!(as_nvidia("").run_with(SWEEP, &["--dry-run"]).expect(0).stderr, "");
}

#[test]
fn advice_names_the_most_frugal_choice_where_it_is_not_the_fastest() {
    let sandbox = Sandbox::new().layer("lie=device_type,value=8");
    sandbox.run(&format!("{ONCE}energy = true\n{SWEEP}buffers = ['default', 'default_map']"), 0);
    let with_energy = sandbox.visits().into_iter().map(|mut visit| {
        let (watts, time) =
            if visit["cell"]["series"]["buffer"] == "default" { (10, 2000) } else { (80, 1000) };
        let measured = &mut visit["outcome"]["measured"];
        match measured.get_mut("energy") {
            Some(energy) => energy["watts"] = watts.into(),
            None => measured["samples"]["total_ns"][0] = time.into(),
        }
        format!("{visit}\n")
    });
    sandbox.write("out/samples.jsonl", with_energy.collect::<String>());
    sandbox.clsweep(&["report", "out", "--no-charts"]).expect(0);
    assert_has(
        &sandbox.read("out/findings.json"),
        "use default: at 1 MiB it takes 75% less than the fastest, default_map",
    );
}
