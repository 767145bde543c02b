//! `compare`, on back-to-back runs of one config from a noisy shared machine. Slowdowns are made by
//! scaling the stored samples.

use itertools::Itertools;
use serde_json::Value;

use crate::support::*;

pub const RUNS: usize = 11;

pub fn with_runs() -> Sandbox {
    let sandbox = Sandbox::new().drivers(&[]);
    (0..RUNS).for_each(|run| sandbox.stored_run(&format!("repeats/{run:02}"), &run.to_string()));
    sandbox
}

pub fn edit(sandbox: &Sandbox, run: usize, change: impl Fn(&mut Value)) {
    let name = format!("{run}/samples.jsonl");
    let edited = |line| {
        let mut visit = serde_json::from_str(line).unwrap();
        change(&mut visit);
        format!("{visit}\n")
    };
    let text = sandbox.read(&name);
    sandbox.write(&name, text.lines().map(edited).join(""));
}

/// An empty `buffer` is every strategy.
pub fn scale(sandbox: &Sandbox, run: usize, buffer: &str, factor: f64) {
    scale_where(sandbox, run, factor, |cell| {
        buffer.is_empty() || cell["series"]["buffer"] == buffer
    });
}

pub fn scale_where(sandbox: &Sandbox, run: usize, factor: f64, is_slowed: impl Fn(&Value) -> bool) {
    edit(sandbox, run, |visit| {
        if is_slowed(&visit["cell"]) {
            for time in visit["outcome"]["measured"]["samples"]["total_ns"].as_array_mut().unwrap()
            {
                *time = ((time.as_f64().unwrap() * factor) as u64).into();
            }
        }
    });
}

pub fn gate(sandbox: &Sandbox, runs: &[usize]) -> Output {
    let runs = runs.iter().map(usize::to_string).collect_vec();
    let options = ["compare", "--fail-slower", "10%", "--no-charts", "--out", "out"];
    sandbox.clsweep(&options.into_iter().chain(runs.iter().map(String::as_str)).collect_vec())
}

#[test]
fn a_fleets_odd_one_out_is_named_even_as_the_baseline() {
    let sandbox = with_runs();
    scale(&sandbox, 2, "", 2.0);
    for (fleet, status) in [([0, 1, 2, 3, 4], 1), ([2, 0, 1, 3, 4], 0)] {
        let report = gate(&sandbox, &fleet).expect(status).stdout;
        assert_eq!(
            report
                .lines()
                .filter_map(|line| line.split_once(" differs from the rest"))
                .map(|(run, _)| run.trim())
                .collect_vec(),
            ["2"]
        );
    }
}

#[test]
fn another_machines_device_is_paired_and_what_differs_is_listed() {
    let sandbox = with_runs();
    let mut header = sandbox.json("1/run.json");
    let device = &mut header["devices"][0];
    device["label"] = "Other".into();
    device["name"] = "Other".into();
    device["driver_version"] = "9.9".into();
    sandbox.write("1/run.json", header.to_string());
    edit(&sandbox, 1, |visit| {
        let series = &mut visit["cell"]["series"];
        series["device"] = "Other".into();
        if series["buffer"] == "pinned" {
            series["buffer"] = "staged".into();
        }
    });
    let report = sandbox.clsweep(&["compare", "0", "1", "--out", "out"]).expect(0).stdout;
    for part in
        ["Other is compared with", "9.9", "No figure is left for", "cells that only 1 measured"]
    {
        assert_has(&report, part);
    }
    assert!(sandbox.files("out").iter().any(|file| file.ends_with("-runs.png")));
}

#[test]
fn a_cliff_that_is_gone_is_named() {
    let sandbox = with_runs();
    edit(&sandbox, 1, |visit| {
        let size = visit["cell"]["size"].clone();
        visit["outcome"]["measured"]["samples"]["total_ns"].as_array_mut().unwrap().fill(size);
    });
    assert_has(
        &sandbox.clsweep(&["compare", "0", "1", "--no-charts"]).expect(0).stdout,
        "The cliff between 16 MiB and 32 MiB is gone",
    );
}

#[test]
fn runs_of_other_configs_that_share_no_cell_are_an_error() {
    let sandbox = with_runs();
    edit(&sandbox, 1, |visit| visit["cell"]["series"]["passes"] = 2.into());
    let mut header = sandbox.json("1/run.json");
    header["config"] = format!("{}passes = 2", header["config"].as_str().unwrap()).into();
    sandbox.write("1/run.json", header.to_string());
    assert_has(&gate(&sandbox, &[0, 1]).expect(2).stderr, "share no measured cell");
}

#[test]
fn a_series_of_one_size_gets_a_bar_and_others_a_line() {
    let sandbox = with_runs();
    for run in [0, 1] {
        edit(&sandbox, run, |visit| {
            if visit["cell"]["series"]["buffer"] == "default" {
                visit["cell"]["series"]["passes"] = visit["cell"]["size"].clone();
            }
        });
    }
    sandbox.clsweep(&["compare", "0", "1", "--out", "out"]).expect(0);
    let charts = sandbox.files("out");
    let chart = |ending| {
        sandbox.read(&format!(
            "out/{}",
            charts.iter().find(|name| name.ends_with(ending)).expect(ending)
        ))
    };
    assert_has(&chart("-changes.svg"), "passes ");
    assert_has(&chart("-runs.svg"), "cost per byte");
    // In format 1, `use_host_ptr` had fresh arrays, so its lines are of another problem.
    assert_eq!(charts.iter().filter(|name| name.ends_with(".svg")).count(), 3 + 1, "{charts:?}");
}
