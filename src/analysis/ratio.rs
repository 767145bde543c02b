//! One time against another, and the one definition of a win and a tie.

use std::sync::LazyLock;

use serde::Serialize;
use strum::Display;

use super::noise::{Noise, Scatter};
use crate::stats;

/// Two times tie once the 95% interval of their ratio lies within this factor of 1.
pub const TIE_MARGIN: f64 = 1.03;
/// A time is slower once it is at least this many times the other, at 99%.
const LEAST_LOSS: f64 = 1.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    Tie,
    Unclear,
}

/// The logarithm of one time over another, and how well it is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub log: f64,
    /// This is the standard error of `log`. It is infinite where nothing is known of the noise.
    pub error: f64,
    pub freedom: f64,
}

impl Ratio {
    /// For times that were not measured side by side. Each margin is half the width of one's 95%
    /// interval, as a logarithm.
    pub fn of_separate(times: [f64; 2], margins: [f64; 2]) -> Self {
        let freedom = f64::INFINITY;
        let error = margins[0].hypot(margins[1]) / Quantiles::at(freedom).interval;
        Self { log: (times[0] / times[1]).ln(), error, freedom }
    }

    /// For the logarithms of paired rounds. There is none unless they or `noise` tell how they scatter.
    pub fn of_rounds(scatter: Scatter, noise: Noise) -> Option<Self> {
        let variance = noise.moderate(scatter.variance)?;
        let error = (variance.value / scatter.count).sqrt();
        Some(Self { log: scatter.centre, error, freedom: variance.freedom })
    }

    /// Returns the geometric mean of independent ratios, of which there must be one at least.
    pub fn mean(ratios: &[Self]) -> Self {
        let count = ratios.len() as f64;
        let variance: f64 = ratios.iter().map(|ratio| ratio.error.powi(2)).sum();
        let doubt: f64 = ratios.iter().map(|ratio| ratio.error.powi(4) / ratio.freedom).sum();
        Self {
            log: ratios.iter().map(|ratio| ratio.log).sum::<f64>() / count,
            error: variance.sqrt() / count,
            // This is Welch's approximation.
            freedom: if doubt > 0.0 { variance.powi(2) / doubt } else { f64::INFINITY },
        }
    }

    pub fn factor(self) -> f64 {
        self.log.exp()
    }

    /// Returns half the width of the 95% interval, as a logarithm.
    pub fn margin(self) -> f64 {
        margin(self.error, self.freedom)
    }

    pub fn interval(self) -> Option<[f64; 2]> {
        let margin = self.margin();
        margin.is_finite().then(|| [self.log - margin, self.log + margin].map(f64::exp))
    }

    /// Whether to stop measuring. That takes more than a verdict does, since among many looks at the
    /// same twins one would tell them apart by chance.
    pub fn is_settled(self) -> bool {
        let least = self.log.abs() - self.error * Quantiles::at(self.freedom).strict_bound;
        self.verdict() == Verdict::Tie || least > LEAST_LOSS.ln()
    }

    /// Whether it is above `factor`, where the noise leaves no doubt either way.
    pub fn exceeds(self, factor: f64) -> Option<bool> {
        let doubt = self.error * Quantiles::at(self.freedom).bound;
        let excess = self.log - factor.ln();
        (excess.abs() > doubt).then_some(excess > 0.0)
    }

    pub fn verdict(self) -> Verdict {
        let least = self.log.abs() - self.error * Quantiles::at(self.freedom).bound;
        if self.log.abs() + self.margin() <= TIE_MARGIN.ln() {
            Verdict::Tie
        } else if least <= LEAST_LOSS.ln() {
            Verdict::Unclear
        } else if self.log > 0.0 {
            Verdict::Slower
        } else {
            Verdict::Faster
        }
    }
}

/// Returns half the width of a 95% interval.
pub fn margin(error: f64, freedom: f64) -> f64 {
    error * Quantiles::at(freedom).interval
}

/// Student's t for a 95% interval, and for bounds at 99% and 99.9%.
#[derive(Clone, Copy)]
struct Quantiles {
    interval: f64,
    bound: f64,
    strict_bound: f64,
}

impl Quantiles {
    /// They come from a table, since a large run needs millions.
    fn at(freedom: f64) -> Self {
        const ROWS: usize = 200;
        static TABLE: LazyLock<[Quantiles; ROWS]> = LazyLock::new(|| {
            std::array::from_fn(|row| Quantiles {
                interval: stats::student(0.025, row as f64 + 1.0),
                bound: stats::student(0.01, row as f64 + 1.0),
                strict_bound: stats::student(0.001, row as f64 + 1.0),
            })
        });
        TABLE[((freedom + 1e-9) as usize).clamp(1, ROWS) - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_must_be_shown_just_as_a_loss_must() {
        let verdict =
            |factor: f64, error| Ratio { log: factor.ln(), error, freedom: 20.0 }.verdict();
        assert_eq!(verdict(1.0, 0.01), Verdict::Tie);
        assert_eq!(verdict(1.0, 0.02), Verdict::Unclear);
        assert_eq!(verdict(1.02, 0.001), Verdict::Tie);
        assert_eq!(verdict(1.08, 0.02), Verdict::Slower);
        assert_eq!(verdict(1.0 / 1.08, 0.02), Verdict::Faster);
        assert_eq!(verdict(1.08, 0.03), Verdict::Unclear);
        assert_eq!(verdict(9.0, f64::INFINITY), Verdict::Unclear);
    }
}
