//! `analyze` at its stated limits.

use std::fmt::Write;
use std::fs;

use anyhow::Result;

use crate::tools::Tools;
use crate::{Goal, print};

const SERIES: u64 = 200;
const SIZES: u64 = 10_000;

pub fn measure(tools: &Tools) -> Result<()> {
    let [table, out] = ["table.csv", "analyzed"].map(|name| tools.path(name));
    for noise in [0.02, 0.2] {
        println!("{SERIES} series of {SIZES} sizes, with up to {}% of noise", 100.0 * noise);
        fs::write(&table, rivals_with_cliffs(noise)?)?;
        let done = tools.finish(tools.clsweep("analyze").arg(&table).arg("--out").arg(&out))?;
        print("seconds for analyze", done.seconds, Goal::AtMost(10.0));
        fs::remove_dir_all(&out)?;
    }
    Ok(())
}

fn rivals_with_cliffs(noise: f64) -> Result<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = String::from("size (KB)");
    (0..SERIES).try_for_each(|series| write!(text, ",s{series} (us)"))?;
    for size in 1..=SIZES {
        write!(text, "\n{}", 4 * size)?;
        for series in 0..SERIES {
            let cliff = if size > 1000 + 40 * series { 3.0 } else { 1.0 };
            let time = 20.0 + (1.0 + series as f64 / 100.0) * cliff * size as f64;
            write!(text, ",{:.1}", time * (1.0 + noise * (2.0 * random.f64() - 1.0)))?;
        }
    }
    Ok(text)
}
