//! The configs that are compiled into the program.

use super::ConfigFile;

pub struct Shipped {
    pub name: &'static str,
    pub text: &'static str,
    /// The names and texts of the files that it needs.
    pub files: &'static [(&'static str, &'static str)],
}

macro_rules! shipped {
    ($name:literal $(, $file:literal)*) => {
        Shipped {
            name: $name,
            text: include_str!(concat!("../../configs/", $name, ".toml")),
            files: &[$(($file, include_str!(concat!("../../configs/", $file)))),*],
        }
    };
}

/// What `clsweep run` measures when it is given no config.
pub const QUICK: Shipped = shipped!("quick");

pub const ALL: [Shipped; 20] = [
    shipped!("apu"),
    shipped!("flags"),
    shipped!("energy"),
    shipped!("split"),
    shipped!("sparse"),
    shipped!("transfer"),
    shipped!("overlap"),
    shipped!("pipeline"),
    shipped!("startup"),
    shipped!("break-even"),
    shipped!("wait"),
    shipped!("copy"),
    shipped!("roofline"),
    shipped!("image"),
    shipped!("custom", "transpose.cl", "histogram.cl", "stencil.cl"),
    shipped!("arguments", "arguments.cl"),
    shipped!("rivals", "rivals.cl"),
    shipped!("gemm", "gemm.cl", "plain_gemm.cl"),
    shipped!("ceilings"),
    QUICK,
];

impl Shipped {
    /// A config's first line asks the question that it answers.
    pub fn question(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("# ")
    }

    pub fn file(&self) -> ConfigFile {
        ConfigFile {
            path: format!("{}.toml", self.name),
            stem: self.name.into(),
            text: self.text.into(),
            folder: None,
        }
    }
}
