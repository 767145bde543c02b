//! What `trace` adds to a program, and how long its report takes.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use clsweep::model::device::{Class, Device};
use tempfile::TempDir;

use crate::tools::Tools;
use crate::{Goal, print};

const PROGRAM: &str = include_str!("../../tests/programs/jobs.c");

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    println!("Tracing a program, on {}", device.label);
    let program = tools.path("jobs");
    let source = tools.path("jobs.c");
    fs::write(&source, PROGRAM)?;
    let mut compiler = Command::new("cc");
    compiler.arg(&source).args(["-O2", "-pthread", "-l:libOpenCL.so.1", "-o"]).arg(&program);
    tools.finish(&mut compiler)?;

    let is_cpu = device.class == Class::Cpu;
    let microseconds_per_job = |job: &str, traced_into: Option<&TempDir>| -> Result<f64> {
        let mut command = Command::new(&program);
        if let Some(folder) = traced_into {
            command = tools.clsweep("trace");
            command.args(["--no-charts", "--out"]).arg(folder.path()).arg(&program);
        }
        command.args(job.split(' ')).env("JOBS_DEVICE", if is_cpu { "cpu" } else { "gpu" });
        let stderr = tools.finish(&mut command)?.stderr;
        let said = stderr.lines().find_map(|line| line.split_once(" microseconds a job"));
        Ok(said.context("the program gave no time")?.0.parse()?)
    };
    let plain_and_traced = |job: &str| {
        tools.medians(|| {
            let traced = microseconds_per_job(job, Some(&TempDir::new()?))?;
            Ok([microseconds_per_job(job, None)?, traced])
        })
    };

    let [plain, traced] = plain_and_traced("tiny 200000")?;
    let goal = Goal::AtMost(if is_cpu { 1.4 } else { 5.5 });
    print(&format!("µs added to each tiny launch of {plain:.2} µs"), traced - plain, goal);
    let [plain, traced] =
        plain_and_traced(if is_cpu { "plain 500 16" } else { "plain 500 65536" })?;
    let percent = 100.0 * (traced / plain - 1.0);
    print(&format!("percent added to each launch of {plain:.0} µs"), percent, Goal::AtMost(1.0));

    if is_cpu {
        let folder = TempDir::new()?;
        microseconds_per_job("tiny 10000000", Some(&folder))?;
        let report = tools.finish(tools.clsweep("report").arg(folder.path()))?;
        print("seconds to report ten million launches", report.seconds, Goal::AtMost(30.0));
        print("MiB for that", report.peak_bytes as f64 / f64::from(1 << 20), Goal::AtMost(1024.0));
    }
    Ok(())
}
