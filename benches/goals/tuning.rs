//! Tunes the shipped GEMM beside Kernel Tuner, each with an empty cache of built programs.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use clsweep::config::shipped;
use clsweep::model::device::{Class, Device};
use serde_json::Value;
use tempfile::TempDir;
use toml::Table;

use crate::tools::Tools;
use crate::{Goal, print};

/// This leaves 96 settings.
const SMALL_SPACE: &str = "GROUP_X = [8, 16]\nGROUP_Y = [8, 16]\nTILE_X = [1, 2]\nTILE_Y = [1, 2]\nWIDTH_X = [4]
    WIDTH_Y = [4]\nDEPTH = [8, 16, 32]\nUNROLL = [2, 8]\nSTAGE_A = [1]\nSTAGE_B = [1]\nINTERLEAVE = [1]";
const OUR_SECONDS: u32 = 15;
const PEERS_SECONDS: u32 = 60;

struct Tuning<'a> {
    tools: &'a Tools,
    device: &'a Device,
    peers_indices: String,
    config: Table,
}

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    println!("Tuning a GEMM, on {}", device.label);
    let gemm = shipped::ALL.iter().find(|config| config.name == "gemm").context("no gemm")?;
    gemm.files.iter().try_for_each(|(name, text)| fs::write(tools.path(name), text))?;
    let side = if device.class == Class::Cpu { 512 } else { 2048 };
    let config = gemm.text.replace("N = 512", &format!("N = {side}")).parse()?;
    let tuning = Tuning { tools, device, peers_indices: tools.peers_indices(device)?, config };

    let small = tuning.config("rounds = 1\nsamples = 7", SMALL_SPACE)?;
    let ours = tuning.ours(&small, &[])?;
    let (peers, ..) = tuning.peers(&small, 0, 0)?;
    let what = format!("times sooner for a small space ({ours:.1} s against {peers:.1} s)");
    print(&what, peers / ours, Goal::AtLeast(if device.class == Class::Cpu { 1.0 } else { 4.0 }));

    let mut seed = 0;
    let [ours, peers] = tools.medians(|| {
        seed += 1;
        let search = tuning.config(&format!("budget = '{OUR_SECONDS}s'\nseed = {seed}"), "")?;
        let seconds = tuning.ours(&search, &[])?;
        let best = tools.finish(tools.clsweep("best").arg(tools.path("tuned")).arg("--json"))?;
        let our_best = serde_json::from_str::<Value>(&best.stdout)?[0]["params"].take();
        let (peers_seconds, tried, peers_best) = tuning.peers(&search, PEERS_SECONDS, seed)?;
        let times = [tuning.milliseconds(&our_best)?, tuning.milliseconds(&peers_best)?];
        println!(
            "    {:.3} ms in {seconds:.1} s, against {:.3} ms of {tried} settings in {peers_seconds:.1} s",
            times[0], times[1]
        );
        Ok(times)
    })?;
    print(
        "our best time over Kernel Tuner's, in a quarter of its time",
        ours / peers,
        Goal::AtMost(1.0),
    );
    let seconds = tuning.ours(&tuning.config("", "")?, &["--dry-run"])?;
    print("seconds for a dry run of the whole space", seconds, Goal::AtMost(1.0));
    Ok(())
}

impl Tuning<'_> {
    fn config(&self, measure: &str, params: &str) -> Result<String> {
        let mut config = self.config.clone();
        config["measure"] = measure.parse::<Table>()?.into();
        config["sweep"][0]["params"]
            .as_table_mut()
            .context("no params")?
            .extend(params.parse::<Table>()?);
        Ok(config.to_string())
    }

    fn with_empty_cache(&self, command: &mut Command) -> Result<(f64, String)> {
        let cache = TempDir::new()?;
        command.envs(
            ["POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"]
                .map(|name| (name, cache.path())),
        );
        let finished = self.tools.finish(command)?;
        Ok((finished.seconds, finished.stdout))
    }

    /// Leaves its run in the folder `tuned`, and returns its seconds.
    fn ours(&self, config: &str, options: &[&str]) -> Result<f64> {
        let [file, folder] = ["gemm.toml", "tuned"].map(|name| self.tools.path(name));
        fs::write(&file, config)?;
        let _ = fs::remove_dir_all(&folder);
        let mut command = self.tools.clsweep("run");
        command.arg(file).arg("--out").arg(folder).args([
            "--no-charts",
            "--device",
            &self.device.indices(),
        ]);
        Ok(self.with_empty_cache(command.args(options))?.0)
    }

    /// Returns its seconds, how many settings it tried, and the best.
    fn peers(&self, config: &str, seconds: u32, seed: u32) -> Result<(f64, u64, Value)> {
        let mut command = Command::new(&self.tools.python);
        command.args(["-c", include_str!("tune_gemm.py"), &self.peers_indices, config]);
        command
            .arg(self.tools.path("gemm.cl"))
            .args([seconds, seed].map(|number| number.to_string()));
        let (seconds, stdout) = self.with_empty_cache(&mut command)?;
        let (tried, best) =
            serde_json::from_str(stdout.lines().last().context("it printed nothing")?)?;
        Ok((seconds, tried, best))
    }

    /// Both sides' winners are timed again in one way, so that neither gains by luck or by its clock.
    fn milliseconds(&self, setting: &Value) -> Result<f64> {
        let params = setting.as_object().context("no setting")?.iter();
        let params: String =
            params.map(|(name, value)| [name, " = ", &value.to_string(), "\n"].concat()).collect();
        let run = self.tools.run(Some(&self.config("rounds = 1", &params)?), Some(self.device))?;
        let results = run.results();
        let (_, figures) = results.series[0].measured().next().context("nothing was measured")?;
        Ok(figures.total.median.as_millis())
    }
}
