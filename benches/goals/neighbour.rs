//! Verdicts and cliffs under the default settings, beside a thread that takes a core.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clsweep::analysis::ratio::Verdict;
use clsweep::model::device::Device;
use itertools::Itertools;

use crate::tools::{Run, Tools};
use crate::{Goal, print};

const KERNEL: &str = "
[kernel.work]
source = 'work.cl'
args = ['input uint', 'output uint', 'uint = 0']
where = 'WORK == 100 or TWIN == 0'

[[sweep]]
kernels = 'work'
scope = 'kernel'
";
const RIVALS: &str = "params = { WORK = [100, 108], TWIN = [0, 1] }\nsizes = '64KB'";
const LINEAR: &str = "params = { WORK = 100, TWIN = 0 }\nsizes = { from = '4KB', to = '2MB' }";

pub fn measure(tools: &Tools, device: &Device) -> Result<()> {
    println!("Beside a busy thread, on {}", device.label);
    fs::write(tools.path("work.cl"), include_str!("work.cl"))?;
    let run = |sweep: &str| tools.run(Some(&format!("{KERNEL}{sweep}")), Some(device));
    let random = &mut fastrand::Rng::with_seed(1);

    let mut right = 0;
    for _ in 0..10 {
        let mut on_and_off = random.fork();
        let spells = move || [0; 2].map(|_| Duration::from_millis(on_and_off.u64(20..400)));
        right += usize::from(tells_rivals_apart(&beside(spells, || run(RIVALS))?)?);
    }
    print("runs in 10 in which 8% more work loses and twins tie", right as f64, Goal::AtLeast(9.0));

    let undisturbed = run(LINEAR)?.seconds;
    let mut false_cliffs = 0;
    for _ in 0..20 {
        let idle = Duration::from_secs_f64(undisturbed * random.f64());
        let run = beside(|| [idle, Duration::MAX], || run(LINEAR))?;
        let findings = run.findings(&run.results());
        let mut found = findings.cliffs.iter().flat_map(|shared| &shared.0);
        false_cliffs += usize::from(found.any(|found| found.cliff.is_confirmed()));
    }
    print(
        "runs in 20 in which a linear kernel has a confirmed cliff",
        false_cliffs as f64,
        Goal::AtMost(0.0),
    );
    Ok(())
}

fn tells_rivals_apart(run: &Run) -> Result<bool> {
    let results = run.results();
    let cells = results.series.iter().filter_map(|result| Some(result.measured().next()?.1));
    let by_work =
        results.series.iter().map(|result| result.series.tuning["WORK"].to_string()).zip(cells);
    let cells = by_work.sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, figures)| figures);
    let [plain, twin, heavier] = cells.collect_array().context("a variant has no figure")?;
    let loses = [plain, twin].iter().any(|rival| heavier.over(rival).verdict() == Verdict::Slower);
    Ok(loses && twin.over(plain).verdict() == Verdict::Tie)
}

/// While `work` runs, a thread idles and then spins, over and over, for as long as `spells` says.
fn beside<T>(mut spells: impl FnMut() -> [Duration; 2] + Send, work: impl FnOnce() -> T) -> T {
    let is_over = AtomicBool::new(false);
    let goes_on =
        |start: Instant, spell| start.elapsed() < spell && !is_over.load(Ordering::Relaxed);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let [idle, busy] = spells();
                thread::sleep(idle);
                let start = Instant::now();
                while goes_on(start, busy) {}
            }
        });
        let result = work();
        is_over.store(true, Ordering::Relaxed);
        result
    })
}
