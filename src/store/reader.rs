//! Opens a stored run.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use serde::Deserialize;

use super::{FORMAT, HEADER_FILE, Header, SAMPLES_FILE};
use crate::model::visit::Visit;

pub struct Run {
    pub header: Header,
    /// In the order in which they were made.
    pub visits: Vec<Visit>,
}

impl Run {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(HEADER_FILE);
        let text = fs::read_to_string(&path).with_context(|| {
            format!("{} holds no run: cannot read {HEADER_FILE}", folder.display())
        })?;
        let header =
            parse_header(&text).with_context(|| format!("cannot use {}", path.display()))?;
        let path = folder.join(SAMPLES_FILE);
        let visits = fs::read(&path).map_err(Into::into).and_then(|bytes| parse_visits(&bytes));
        Ok(Self {
            header,
            visits: visits.with_context(|| format!("cannot use {}", path.display()))?,
        })
    }
}

fn parse_header(text: &str) -> Result<Header> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let Version { format } = serde_json::from_str(text)?;
    if format > FORMAT {
        bail!(
            "it has format {format}, and this clsweep reads up to format {FORMAT}; install a newer clsweep"
        );
    }
    Ok(serde_json::from_str(text)?)
}

/// A last line that stops short is a write that was cut off, and is left out.
fn parse_visits(bytes: &[u8]) -> Result<Vec<Visit>> {
    let lines: Vec<&[u8]> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
    let parse = |(index, line): (usize, &[u8])| match serde_json::from_slice(line) {
        Err(_) if !line.ends_with(b"\n") || line.trim_ascii().is_empty() => None,
        parsed => Some(parsed.with_context(|| format!("line {} is damaged", index + 1))),
    };
    lines.into_par_iter().enumerate().filter_map(parse).collect()
}
