//! `clsweep init`.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::{Itertools, chain};

use super::output;
use crate::config::{nearest, shipped, suggestion};
use crate::report::section::Table;

pub fn init(name: Option<&str>) -> Result<()> {
    let Some(name) = name else {
        let rows = shipped::ALL.map(|config| [config.name.into(), config.question().into()]);
        return output::print(&output::table(Table::new(["name", "question"], rows)));
    };
    let wanted = name.to_lowercase();
    if [".cl", ".opencl", ".ocl"].iter().any(|ending| wanted.ends_with(ending)) {
        let source = Path::new(name);
        let path = format!("{}.toml", source.file_stem().unwrap_or_default().display());
        return write_all(&[(&path, &suggestion::config_for(source)?)]);
    }
    let wanted = wanted.trim_end_matches(".toml");
    let Some(config) = shipped::ALL.iter().find(|config| config.name == wanted) else {
        bail!(
            "there is no config `{name}`{}",
            nearest(wanted, &shipped::ALL.map(|config| config.name))
        );
    };
    let path = config.file().path;
    write_all(&chain([(path.as_str(), config.text)], config.files.iter().copied()).collect_vec())
}

/// Each file has a name and a text, and the first is the config.
fn write_all(files: &[(&str, &str)]) -> Result<()> {
    if let Some((name, _)) = files.iter().find(|(name, _)| Path::new(name).exists()) {
        bail!("{name} exists already, and is left as it is");
    }
    for (name, text) in files {
        File::create_new(name)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {name}"))?;
    }
    let written = files.iter().map(|(name, _)| name).join(", ");
    output::print(&format!("Wrote {written}. Measure it with: clsweep run {}", files[0].0))
}
