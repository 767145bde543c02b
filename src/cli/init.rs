//! `clsweep init`.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::{Itertools, chain};

use super::output;
use crate::config::{nearest, shipped};
use crate::report::section::Table;

pub fn init(name: Option<&str>) -> Result<()> {
    let Some(name) = name else {
        let rows = shipped::ALL.map(|config| [config.name.into(), config.question().into()]);
        return output::print(&output::table(Table::new(["name", "question"], rows)));
    };
    let wanted = name.to_lowercase();
    let wanted = wanted.trim_end_matches(".toml");
    let Some(config) = shipped::ALL.iter().find(|config| config.name == wanted) else {
        bail!(
            "there is no config `{name}`{}",
            nearest(wanted, &shipped::ALL.map(|config| config.name))
        );
    };
    let path = config.file().path;
    let files = chain([(path.as_str(), config.text)], config.files.iter().copied());
    if let Some((name, _)) = files.clone().find(|(name, _)| Path::new(name).exists()) {
        bail!("{name} exists already, and is left as it is");
    }
    for (name, text) in files.clone() {
        File::create_new(name)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {name}"))?;
    }
    let written = files.map(|(name, _)| name).join(", ");
    output::print(&format!("Wrote {written}. Measure it with: clsweep run {path}"))
}
