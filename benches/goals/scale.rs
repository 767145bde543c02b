//! `report` and `compare` on large runs, which are made of copies of a real one.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use clsweep::model::cell::{Cell, WorkGroup};
use clsweep::model::units::Bytes;
use clsweep::model::visit::Visit;
use clsweep::store::{Header, RunWriter};
use itertools::iproduct;

use crate::tools::{Run, Tools};
use crate::{Goal, print};

const CELLS: u32 = 1000;
/// Small sizes, since those get the most samples.
const CONFIG: &str = "
[measure]
refine = false

[[sweep]]
kernels = ['saxpy', 'copy']
sizes = { from = '4KB', to = '100KB', step = '4KB' }
buffers = ['default', 'use_host_ptr', 'alloc_host_ptr', 'pinned']
work_groups = [1, 4, 16, 32, 64]
";

/// Turns a cell into its counterpart in the copy with this number.
type Relabel = fn(&mut Cell, u32);
const SHAPES: [(&str, Relabel); 4] = [
    ("more problems", |cell, copy| Arc::make_mut(&mut cell.series).passes += copy),
    ("more rivals", |cell, copy| {
        let items = cell.series.work_group.local_size().map_or(1, |sides| sides[0] as u32);
        Arc::make_mut(&mut cell.series).work_group = WorkGroup::Planar(items, 1 + copy);
    }),
    ("more sizes", |cell, copy| cell.size.amount += 4 * u64::from(copy)),
    ("more problems, of one size each", |cell, copy| {
        Arc::make_mut(&mut cell.series).passes =
            copy * CELLS + (cell.size.amount / Bytes::PAGE.0) as u32;
        cell.size = Bytes::PAGE.into();
    }),
];

pub fn measure(tools: &Tools) -> Result<()> {
    let device = &tools.devices()?[0];
    let originals =
        [tools.run(Some(CONFIG), Some(device))?, tools.run(Some(CONFIG), Some(device))?];
    let [before, after, out] = ["before", "after", "compared"].map(|name| tools.path(name));
    for (shape, relabel) in SHAPES {
        let mut small = None;
        for copies in [10, 100] {
            println!("{} cells, by {shape}", CELLS * copies);
            store(&originals[0], copies, relabel, &before)?;
            store(&originals[1], copies, relabel, &after)?;
            let report = tools.finish(tools.clsweep("report").arg(&before))?;
            let compare = tools
                .finish(tools.clsweep("compare").args([&before, &after]).arg("--out").arg(&out))?;
            let figures = [report, compare]
                .map(|done| [done.seconds, done.peak_bytes as f64 / Bytes::MIB as f64]);
            let limits = small.map_or([[5.0, 500.0]; 2], |small: [[f64; 2]; 2]| {
                small.map(|pair| pair.map(|figure| (10.0 * figure).ceil()))
            });
            for ((command, name), (figure, unit)) in iproduct!(
                ["report", "compare"].iter().enumerate(),
                ["seconds", "MiB"].iter().enumerate()
            ) {
                print(
                    &format!("{unit} for {name}"),
                    figures[command][figure],
                    Goal::AtMost(limits[command][figure]),
                );
            }
            print(
                "seconds for Chromium to start and show the report",
                browse(tools, &before)?,
                Goal::None,
            );
            small = Some(figures);
            [&before, &after, &out].into_iter().try_for_each(fs::remove_dir_all)?;
        }
    }
    Ok(())
}

fn store(original: &Run, copies: u32, relabel: Relabel, folder: &Path) -> Result<()> {
    let header = Header { planned_cells: (CELLS * copies) as usize, ..original.header.clone() };
    let mut writer = RunWriter::create(Some(folder), &header)?;
    iproduct!(&original.visits, 0..copies).try_for_each(|(visit, copy)| {
        let mut visit = Visit::clone(visit);
        relabel(&mut visit.cell, copy);
        writer.append(&visit)
    })
}

fn browse(tools: &Tools, folder: &Path) -> Result<f64> {
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
    ]);
    chromium.arg(format!("--screenshot={}", tools.path("page.png").display()));
    Ok(tools.finish(chromium.arg(folder.join("report.html")))?.seconds)
}
