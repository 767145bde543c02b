//! Runs the binary in a folder of its own, and reads what it leaves.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_clsweep");
/// A `[measure]` table for tests that are not about time.
pub const ONCE: &str = "[measure]\nsamples = 1\nrefine = false\n";

/// The layer is built here, since `cargo test --test` alone builds no examples.
pub static LAYER: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--quiet", "--example", "fault_layer"])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    assert!(
        cargo.args((!cfg!(debug_assertions)).then_some("--release")).status().unwrap().success()
    );
    Path::new(BINARY).with_file_name("examples/libfault_layer.so")
});

pub fn oclgrind_library(name: &str) -> PathBuf {
    let folders = ["/usr/lib/oclgrind", "/usr/lib64", "/usr/lib", "/usr/local/lib"];
    let found =
        folders.iter().map(|folder| Path::new(folder).join(name)).find(|path| path.exists());
    found.expect("Oclgrind is missing; scripts/test installs it")
}

pub struct Sandbox {
    folder: TempDir,
    environment: HashMap<String, OsString>,
}

impl Sandbox {
    /// PoCL is the only driver, so that no test plants a fault on a GPU.
    pub fn new() -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), environment: HashMap::new() };
        sandbox.drivers(&[OsStr::new("libpocl.so.2")])
    }

    pub fn drivers(self, libraries: &[&OsStr]) -> Self {
        let vendors = self.path("vendors");
        let _ = fs::remove_dir_all(&vendors);
        fs::create_dir(&vendors).unwrap();
        for (index, library) in libraries.iter().enumerate() {
            fs::write(vendors.join(format!("{index}.icd")), library.as_encoded_bytes()).unwrap();
        }
        // CUDA's loader needs the final slash.
        self.env("OCL_ICD_VENDORS", vendors.join(""))
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    pub fn on_rusticl(self) -> Self {
        self.drivers(&["libRusticlOpenCL.so.1".as_ref()]).env("RUSTICL_ENABLE", "llvmpipe")
    }

    pub fn layer(self, rules: &str) -> Self {
        let log = self.path("layer.log");
        self.env("OPENCL_LAYERS", &*LAYER).env("LAYER_RULES", rules).env("LAYER_LOG", log)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(BINARY, arguments)
    }

    pub fn program(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(name);
        command.args(arguments).current_dir(self.folder.path());
        for inherited in ["OCL_ICD_FILENAMES", "OPENCL_DYLIB_PATH", "GLIBC_TUNABLES", "RUST_LOG"] {
            command.env_remove(inherited);
        }
        command.envs(&self.environment);
        command
    }

    pub fn clsweep(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs `config` into `out/`, with further arguments.
    pub fn run_with(&self, config: &str, arguments: &[&str]) -> Output {
        self.write("config.toml", config);
        let output = self.clsweep(&[&["run", "config.toml", "--out", "out"], arguments].concat());
        // The loader ignores a layer that it cannot load.
        if self.environment.contains_key("OPENCL_LAYERS") {
            assert!(!self.calls("loaded").is_empty());
        }
        output
    }

    /// Returns a `timeout` line that no step of `config` comes near on this machine, as a rehearsal
    /// shows.
    pub fn timeout_for(&self, config: &str) -> String {
        self.write("rehearsal.toml", config);
        let mut rehearsal =
            self.command(&["run", "rehearsal.toml", "--out", "rehearsal", "--no-charts"]);
        rehearsal.env_remove("LAYER_RULES").env_remove("LAYER_LOG");
        rehearsal.env("POCL_CACHE_DIR", self.path("empty-cache"));
        let start = Instant::now();
        Output::from(rehearsal.output().unwrap()).expect(0);
        format!("timeout = '{}s'\n", 2 + 3 * start.elapsed().as_secs().max(1))
    }

    /// Starts `config` into `out/` in a process group of its own, as a shell would.
    pub fn start(&self, config: &str) -> Child {
        self.write("config.toml", config);
        let mut command = self.command(&["run", "config.toml", "--out", "out"]);
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// The worker's process id, once it has met a planted hang.
    pub fn hanging_worker(&self) -> String {
        wait_for(|| Some(self.calls("hanging").pop()?.replace("hanging ", "")))
    }

    /// Runs a shipped config with one sample for each cell.
    pub fn run_shipped(&self, name: &str, arguments: &[&str]) -> Output {
        self.clsweep(&["init", name]).expect(0);
        let config = self.read(&format!("{name}.toml")).replace("[measure]\nrefine = false", "");
        self.run_with(&format!("{config}\n{ONCE}"), arguments)
    }

    /// Copies a folder of `tests/runs` here.
    pub fn stored_run(&self, fixture: &str, folder: &str) {
        fs::create_dir_all(self.path(folder)).unwrap();
        for name in ["run.json", "samples.jsonl"] {
            let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runs").join(fixture);
            fs::copy(stored.join(name), self.path(folder).join(name)).unwrap();
        }
    }

    /// Runs `config` without charts, checks the exit status, and returns the table.
    pub fn run(&self, config: &str, status: i32) -> Vec<Row> {
        self.run_with(config, &["--no-charts"]).expect(status);
        self.rows("out")
    }

    pub fn rows(&self, folder: &str) -> Vec<Row> {
        self.table(&format!("{folder}/results.csv"))
    }

    pub fn table(&self, name: &str) -> Vec<Row> {
        let mut table = csv::Reader::from_path(self.path(name)).unwrap();
        table.deserialize().map(|row| Row(row.unwrap())).collect()
    }

    pub fn visits(&self) -> Vec<Value> {
        self.read("out/samples.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Gives every sample of the run in `out/` the time that `nanos` says for its cell.
    pub fn set_times(&self, nanos: impl Fn(&Value) -> u64) {
        let mut lines = String::new();
        for mut visit in self.visits() {
            let time = nanos(&visit["cell"]);
            let totals = &mut visit["outcome"]["measured"]["samples"]["total_ns"];
            totals.as_array_mut().unwrap().fill(time.into());
            lines += &format!("{visit}\n");
        }
        self.write("out/samples.jsonl", lines);
    }

    /// Returns the lines of the layer's record that start with `start`.
    pub fn calls(&self, start: &str) -> Vec<String> {
        let log = fs::read_to_string(self.path("layer.log")).unwrap_or_default();
        log.lines().filter(|line| line.starts_with(start)).map(String::from).collect()
    }
}

#[derive(Debug)]
pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Output {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stderr, self.stdout);
        self
    }
}

/// Polls for up to five minutes, which is half of what a planted hang lasts.
#[track_caller]
pub fn wait_for<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let pause = || std::thread::sleep(Duration::from_millis(10));
    (0..30_000).find_map(|_| attempt().ok_or_else(pause).ok()).expect("it never happened")
}

/// Presses Ctrl-C.
pub fn interrupt(run: Child) -> Output {
    // SAFETY: `kill` has no preconditions. Like a terminal, this signals the whole group.
    assert_eq!(unsafe { libc::kill(-(run.id() as i32), libc::SIGINT) }, 0);
    Output::from(run.wait_with_output().unwrap()).expect(130)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    // The terminal's lines are wrapped.
    let unwrapped = text.split_whitespace().join(" ");
    assert!(text.contains(part) || unwrapped.contains(part), "`{part}` is not in:\n{text}");
}

#[derive(Debug)]
pub struct Row(HashMap<String, String>);

impl Row {
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn text(&self, column: &str) -> &str {
        &self.0[column]
    }

    #[track_caller]
    pub fn number(&self, column: &str) -> f64 {
        self.text(column).parse().unwrap_or_else(|_| panic!("no {column} in {self:?}"))
    }

    pub fn has(&self, column: &str) -> bool {
        !self.text(column).is_empty()
    }

    pub fn has_any_figure(&self) -> bool {
        let is_figure =
            |name: &str| name.ends_with("_ms") || name.ends_with("ps") || name == "page_faults";
        self.0.keys().any(|name| is_figure(name) && self.has(name))
    }
}

pub fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row.text(name)).collect()
}

#[track_caller]
pub fn assert_all_ok(rows: &[Row], count: usize) {
    let bad = rows.iter().find(|row| row.text("status") != "ok");
    assert!(bad.is_none(), "{bad:?}");
    assert_eq!(rows.len(), count);
}

pub fn npy(dtype: &str, count: usize, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({count},), }}")
    );
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}
