//! `clsweep init`.

use std::fs::File;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, bail};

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
    let path = config.source().file;
    match File::create_new(&path).and_then(|mut file| file.write_all(config.text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{path} exists already, and is left as it is");
        }
        result => result.with_context(|| format!("cannot write {path}"))?,
    }
    output::print(&format!("Wrote {path}. Measure it with: clsweep run {path}"))
}
