//! The manual's examples work.

use std::fs;
use std::path::Path;

use crate::support::*;

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_config_and_table_in_the_manual_is_taken() {
    let mut examples = 0;
    for page in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap() {
        let (page, sandbox) = (fs::read_to_string(page.unwrap().path()).unwrap(), Sandbox::new());
        blocks(&page, "c").for_each(|source| sandbox.write("scale.cl", source));
        for config in blocks(&page, "toml") {
            let whole = match config.contains("[[sweep]]") {
                true => config.to_owned(),
                false => format!(
                    "[[sweep]]\nkernels = 'copy'\n{}{config}",
                    if config.starts_with("sizes") { "" } else { "sizes = 4\n" }
                ),
            };
            sandbox.run_with(&whole, &["--dry-run"]).expect(0);
            examples += 1;
        }
        for table in blocks(&page, "csv") {
            sandbox.write("t.csv", table);
            sandbox.clsweep(&["analyze", "t.csv"]).expect(0);
        }
    }
    assert!(examples >= 6);
}

#[test]
fn the_manual_leads_from_a_kernels_file_to_its_best_params() {
    let (page, sandbox) = (include_str!("../../docs/kernels.md"), Sandbox::new());
    sandbox.write("scale.cl", blocks(page, "c").next().unwrap());
    let config = blocks(page, "toml").next().unwrap().replace("64MB", "256KB");
    assert_has(
        &sandbox.run_with(&format!("{ONCE}{config}"), &["--no-charts"]).expect(0).stdout,
        "the fastest is EACH=",
    );
    assert_all_ok(&sandbox.rows("out"), 12);
}
