//! A stored run to the files that people read. Needs no OpenCL.

mod charts;
mod table;
pub mod words;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::analysis::cliffs::{self, Cliff};
use crate::analysis::results::{Results, SeriesResult};
use crate::model::cell::{Axis, HostAllocator, Series, varying};
use crate::store::{Header, Run};

pub struct Report<'a> {
    pub header: &'a Header,
    pub results: Results,
}

impl<'a> Report<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self { header: &run.header, results: Results::new(&run.header.sweeps, &run.visits) }
    }

    pub fn write(&self, folder: &Path, with_charts: bool) -> Result<()> {
        write_file(&folder.join("results.csv"), table::results_csv(&self.results)?)?;
        if with_charts {
            charts::write_all(self, folder)?;
        }
        Ok(())
    }

    pub fn cliffs(&self, result: &SeriesResult) -> Vec<Cliff> {
        cliffs::find(result)
    }

    /// What a reader must know to read the figures rightly.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let (stored, planned) = (self.results.cell_count(), self.header.planned_cells);
        if stored < planned {
            notes.push(format!("the run is incomplete, with {stored} of {planned} cells"));
        }
        for (device, evidence) in &self.results.false_events {
            notes.push(format!(
                "the event timer of {device} is false ({evidence}), so its event times are withheld and its rates come from the wall clock"
            ));
        }
        if self.header.rounds == 1 {
            notes.push(
                "with one round, an interval covers only that visit and not the machine's drift"
                    .into(),
            );
        }
        if self
            .results
            .series
            .iter()
            .any(|result| result.series.host_allocator == HostAllocator::Settled)
        {
            notes.push(
                "glibc's malloc was held in the state of a long-running program; host_allocator = \"system\" leaves it alone".into(),
            );
        }
        notes
    }

    pub fn device_title(&self, label: &str) -> String {
        match self.header.device(label) {
            Some(device) => format!("{label} ({})", device.class.noun()),
            None => label.into(),
        }
    }

    /// The axes that tell the problem of `series` from the others of its sweep and kernel.
    fn telling_axes(&self, series: &Series) -> Vec<Axis> {
        let all = self.results.series.iter().map(|result| &result.series);
        varying(
            Axis::problem(),
            all.filter(|other| (&other.sweep, &other.kernel) == (&series.sweep, &series.kernel)),
        )
    }

    /// Such as `buffers: convolution, filter=5 row=1024`.
    pub fn problem_label(&self, series: &Series) -> String {
        let label = series.label(&[vec![Axis::Kernel], self.telling_axes(series)].concat());
        match self.header.sweeps.len() {
            1 => label,
            _ => format!("{}: {label}", series.sweep),
        }
    }
}

fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}
