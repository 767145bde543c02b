//! Runs the programs, and times each whole process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clsweep::analysis::findings::Findings;
use clsweep::analysis::results::Results;
use clsweep::model::device::Device;
use clsweep::model::visit::Visit;
use clsweep::stats;
use clsweep::store::{Header, Lines};
use tempfile::TempDir;
use wait4::Wait4;

pub struct Tools {
    clsweep: PathBuf,
    pub python: PathBuf,
    runs: u8,
    scratch: TempDir,
}

pub struct Finished {
    pub seconds: f64,
    pub peak_bytes: u64,
    pub stdout: String,
    pub stderr: String,
}

pub struct Run {
    pub seconds: f64,
    pub header: Header,
    pub visits: Vec<Visit>,
}

impl Tools {
    pub fn new(clsweep: PathBuf, python: PathBuf, runs: u8) -> Result<Self> {
        Ok(Self { clsweep, python, runs, scratch: TempDir::with_prefix("clsweep-")? })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn finish(&self, command: &mut Command) -> Result<Finished> {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.path(name));
        command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let name = command.get_program().display().to_string();
        let start = Instant::now();
        let ended = command.spawn().with_context(|| format!("cannot start {name}"))?.wait4()?;
        let seconds = start.elapsed().as_secs_f64();
        let stderr = fs::read_to_string(stderr)?;
        ensure!(ended.status.success(), "{name} failed:\n{stderr}");
        Ok(Finished {
            seconds,
            peak_bytes: ended.rusage.maxrss,
            stdout: fs::read_to_string(stdout)?,
            stderr,
        })
    }

    pub fn clsweep(&self, subcommand: &str) -> Command {
        let mut command = Command::new(&self.clsweep);
        command.arg(subcommand);
        command
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        Ok(serde_json::from_str(&self.finish(self.clsweep("devices").arg("--json"))?.stdout)?)
    }

    /// Returns the device's indices as Kernel Tuner must be given them.
    pub fn peers_indices(&self, device: &Device) -> Result<String> {
        let mut command = Command::new(&self.python);
        command.args(["-c", include_str!("locate.py"), &device.platform, &device.name]);
        Ok(self.finish(&mut command)?.stdout.trim().into())
    }

    /// Calls `clsweep run` on a config without charts, or else as a newcomer does.
    pub fn run(&self, config: Option<&str>, device: Option<&Device>) -> Result<Run> {
        let file = self.path("config.toml");
        config.map(|config| fs::write(&file, config)).transpose()?;
        self.run_file(config.and(Some(&file)), device)
    }

    pub fn run_file(&self, file: Option<&Path>, device: Option<&Device>) -> Result<Run> {
        let mut command = self.clsweep("run");
        let folder = TempDir::new_in(self.scratch.path())?;
        command.arg("--out").arg(folder.path());
        command.args(device.into_iter().flat_map(|device| ["--device".into(), device.indices()]));
        if let Some(file) = file {
            command.arg(file).arg("--no-charts");
        }
        let seconds = self.finish(&mut command)?.seconds;
        Ok(Run { seconds, ..Run::open(folder.path())? })
    }

    pub fn repeated<T>(&self, mut once: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        (0..self.runs).map(|_| once()).collect()
    }

    /// Returns the median of each figure over the runs.
    pub fn medians<const N: usize>(
        &self,
        once: impl FnMut() -> Result<[f64; N]>,
    ) -> Result<[f64; N]> {
        let runs = self.repeated(once)?;
        let median = |index| stats::median(runs.iter().map(|run| run[index]));
        Ok(std::array::from_fn(|index| median(index).expect("there was a run")))
    }
}

impl Run {
    /// A stored run's seconds are those of its visits.
    pub fn open(folder: &Path) -> Result<Self> {
        let header = Header::open(folder)?;
        let visits = Lines::open(folder, &header)?.visits().intact;
        let seconds = visits.iter().map(|visit| visit.took_ns.as_f64() / 1e9).sum();
        Ok(Self { seconds, header, visits })
    }

    pub fn findings(&self, results: &Results) -> Findings {
        Findings::of_run(results, &self.header.devices, &self.header.strategies)
    }

    pub fn results(&self) -> Results {
        Results::new(&self.header.sweeps, &self.visits)
    }
}
