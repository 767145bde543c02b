//! Advice on a kernel that reaches far less than its device's bandwidth.

use std::collections::HashMap;

use super::{Advice, AdviceKind};
use crate::analysis::cases::Case;
use crate::analysis::figures::Figures;
use crate::analysis::findings::Findings;
use crate::analysis::results::Results;
use crate::model::cell::{Axis, Scope, Series};
use crate::model::size::Size;
use crate::model::units::significant;
use crate::model::work::Character;

/// A kernel below this share of the best bandwidth on its device is worth a look.
const SLOW_KERNEL: f64 = 0.5;

/// Each problem's best at its largest size is set against the device's best at that size, so that a
/// figure from the cache is not held against one from memory.
pub fn on_slow_kernels(results: &Results, findings: &Findings) -> Vec<Advice> {
    let ceilings = ceilings(results);
    let advise = |case: &Case| {
        let series = case.series();
        let diagnosis = diagnosis(case.character())?;
        let rate = case.best_rate(Figures::kernel_bandwidth)?;
        let &(ceiling, leader) = ceilings.get(&conditions(series, case.size))?;
        let text = format!(
            "{} reaches at most {} GB/s at {} on {}, {:.0}% of the {} GB/s of {}. {diagnosis}",
            results.problem_label(series),
            significant(rate, 3),
            case.size,
            series.device,
            100.0 * rate / ceiling,
            significant(ceiling, 3),
            results.problem_label(leader),
        );
        (rate < SLOW_KERNEL * ceiling).then_some(Advice {
            kind: AdviceKind::SlowKernel,
            text,
            range: None,
        })
    };
    Case::all(results, findings).iter().filter_map(advise).collect()
}

/// A rate counts only the bytes that the kernel uses, and memory delivers whole cache lines.
fn diagnosis(character: Character) -> Option<&'static str> {
    Some(match character {
        // These measure other things.
        Character::Arithmetic
        | Character::Launch
        | Character::Latency
        | Character::LocalMemory
        | Character::Image
        | Character::Atomic => return None,
        Character::DriverCopy => {
            "The driver's own copy leaves bandwidth unused, and a kernel can do better."
        }
        Character::Copy | Character::Stream | Character::Dense => {
            "Memory bandwidth is not what limits it; its arithmetic, accesses or work group may be."
        }
        Character::Sparse => {
            "Memory limits it all the same: a whole cache line is fetched for each few bytes that it uses. Pack those bytes together."
        }
        Character::Unknown => {
            "If its accesses are strided or scattered, memory may still limit it, since whole cache lines are fetched. Otherwise look at its arithmetic and work group."
        }
    })
}

fn conditions(series: &Series, size: Size) -> (Series, Size) {
    (series.only([Axis::Device, Axis::Scope, Axis::Cache]), size)
}

/// The highest bandwidth of any launch under each set of conditions, and whose it is.
fn ceilings(results: &Results) -> HashMap<(Series, Size), (f64, &Series)> {
    let mut ceilings = HashMap::new();
    let launches = results.swept().filter(|result| result.series.scope == Scope::Kernel);
    for result in launches {
        for (size, figures) in result.measured() {
            let Some(rate) = figures.global_bandwidth() else { continue };
            let best =
                ceilings.entry(conditions(&result.series, size)).or_insert((0.0, &result.series));
            if rate.0 > best.0 {
                *best = (rate.0, &result.series);
            }
        }
    }
    ceilings
}
