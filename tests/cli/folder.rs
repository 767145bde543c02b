//! The run's folder.

use std::fs;

use itertools::Itertools;

use crate::support::*;

const SMALL: &str =
    "[measure]\nrefine = false\nsamples = 3\n[[sweep]]\nkernels = 'copy'\nsizes = [4096, 8192]\n";

#[test]
fn runs_land_in_folders_of_their_own_under_plots() {
    let sandbox = Sandbox::new();
    sandbox.write("c.toml", format!("name = '../My: Run'\n{SMALL}"));
    let outputs =
        [0, 1].map(|_| sandbox.clsweep(&["run", "c.toml", "--no-charts"]).expect(0).stdout);
    let folders = sandbox.files("plots");
    for (folder, output) in folders.iter().zip_eq(outputs) {
        assert!(folder.starts_with("my-run-20"), "{folder}");
        assert!(output.ends_with(&format!("plots/{folder}\n")), "{output}");
    }
}

#[test]
fn neither_a_run_nor_a_users_file_is_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.run(SMALL, 0);
    let stored = sandbox.read("out/samples.jsonl");
    assert_has(&sandbox.run_with(SMALL, &[]).expect(2).stderr, "holds a run already");
    assert_eq!(sandbox.read("out/samples.jsonl"), stored);

    sandbox.write("results.csv", "mine");
    assert_has(
        &sandbox.clsweep(&["run", "config.toml", "--out", "."]).expect(2).stderr,
        "holds results.csv",
    );
    assert_eq!(sandbox.read("results.csv"), "mine");
}

#[test]
fn report_makes_the_same_files_again_from_the_two_sources_without_opencl() {
    let sandbox = Sandbox::new();
    let printed = sandbox.run_with(SMALL, &[]).expect(0).stdout;
    let contents = |sandbox: &Sandbox| {
        let read = |name: String| (fs::read(sandbox.path("out").join(&name)).unwrap(), name);
        sandbox.files("out").into_iter().map(read).collect_vec()
    };
    let before = contents(&sandbox);
    for (_, name) in before
        .iter()
        .filter(|(_, name)| ![".lock", "run.json", "samples.jsonl"].contains(&name.as_str()))
    {
        fs::remove_file(sandbox.path("out").join(name)).unwrap();
    }
    let sandbox = sandbox.drivers(&[]);
    assert_eq!(sandbox.clsweep(&["report", "out"]).expect(0).stdout, printed);
    assert!(contents(&sandbox) == before);
    assert_has(&sandbox.clsweep(&["report", "vendors"]).expect(2).stderr, "holds no run");
}

#[test]
fn the_header_describes_the_run_and_not_the_user() {
    let sandbox =
        Sandbox::new().env("GPU_MAX_HEAP_SIZE", "100").env("POCL_LOG_DIR", "/home/someone");
    sandbox.run(SMALL, 0);
    let header = sandbox.json("out/run.json");
    assert_eq!((&header["format"], &header["config"]), (&2.into(), &SMALL.into()));
    assert_eq!(header["kernels"]["copy"].as_str().unwrap().len(), 64);
    assert_eq!(header["devices"][0]["platform"], "Portable Computing Language");
    assert_eq!(header["machine"]["environment"]["GPU_MAX_HEAP_SIZE"], "100");
    assert!(!header.to_string().contains("someone") && !header.to_string().contains("/tmp"));
    assert_eq!(
        sandbox.visits().iter().map(|visit| &visit["round"]).collect_vec(),
        [0, 0, 1, 1, 2, 2]
    );
}
