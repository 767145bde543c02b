//! `clsweep completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::args::Arguments;
use super::output;
use crate::config::shipped;

pub fn print(shell: Shell) -> Result<()> {
    let names = shipped::ALL.map(|config| config.name);
    let all = Arguments::command()
        .mut_subcommand("init", |init| init.mut_arg("name", |name| name.value_parser(names)));
    // The generators offer hidden subcommands too.
    let offered = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("clsweep")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(offered);
    // The script goes into memory first, because the generators panic at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, all.get_name(), &mut script);
    output::print(str::from_utf8(&script)?.trim_end())
}
