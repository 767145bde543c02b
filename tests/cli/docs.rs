//! The manual's examples work, and agree with the schema.

use std::fs;
use std::path::Path;

use clsweep::config::shipped;

use crate::support::*;

fn fits_schema(config: &str) -> bool {
    let schema =
        serde_json::from_str(&Sandbox::new().clsweep(&["schema"]).expect(0).stdout).unwrap();
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
    compiler.add_resource("urn:config", schema).unwrap();
    let compiled = compiler.compile("urn:config", &mut schemas).unwrap();
    schemas.validate(&toml::from_str(config).unwrap(), compiled).is_ok()
}

#[test]
fn the_schema_takes_every_shipped_config_and_refuses_what_a_run_refuses() {
    for config in shipped::ALL {
        assert!(fits_schema(config.text), "{}", config.name);
    }
    for fault in [
        "sizes = []",
        "sizes = { from = 4 }",
        "sizes = 4\nsize = 4",
        "sizes = 4\nscope = 'all'",
        "sizes = 4\n[measure]\nrounds = 1.5",
    ] {
        let config = format!("[[sweep]]\nkernels = 'copy'\n{fault}");
        assert!(!fits_schema(&config), "{fault}");
        Sandbox::new().run_with(&config, &[]).expect(2);
    }
}

#[test]
fn the_manual_has_every_key_of_the_schema() {
    fn keys(schema: &serde_json::Value) -> Vec<&String> {
        let here = schema["properties"].as_object().into_iter().flat_map(|keys| keys.keys());
        let fields = schema.as_object().into_iter().flat_map(|object| object.values());
        here.chain(fields.chain(schema.as_array().into_iter().flatten()).flat_map(keys)).collect()
    }
    let manual = [
        include_str!("../../docs/config.md"),
        include_str!("../../docs/kernels.md"),
        include_str!("../../docs/strategies.md"),
    ]
    .concat();
    let schema = clsweep::config::schema();
    assert!(keys(&schema).len() > 50);
    for key in keys(&schema) {
        assert!(
            [format!("`{key}`"), format!("{key} = "), format!("[{key}")]
                .iter()
                .any(|form| manual.contains(form)),
            "{key}"
        );
    }
}

fn pages() -> impl Iterator<Item = String> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_config_and_table_in_the_manual_is_taken() {
    let mut examples = 0;
    for page in pages() {
        let sandbox = Sandbox::new();
        blocks(&page, "c").for_each(|source| sandbox.write("scale.cl", source));
        for config in blocks(&page, "toml") {
            let sizes = if config.starts_with("sizes") { "" } else { "sizes = 4\n" };
            let whole = if config.contains("[[sweep]]") {
                config.to_owned()
            } else {
                format!("[[sweep]]\nkernels = 'copy'\n{sizes}{config}")
            };
            sandbox.run_with(&whole, &["--dry-run"]).expect(0);
            assert!(fits_schema(&whole), "{whole}");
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
    let page = include_str!("../../docs/kernels.md");
    let sandbox = Sandbox::new();
    sandbox.write("scale.cl", blocks(page, "c").next().unwrap());
    let config = blocks(page, "toml").next().unwrap().replace("64MB", "256KB");
    assert_has(
        &sandbox.run_with(&format!("{ONCE}{config}"), &["--no-charts"]).expect(0).stdout,
        "scale: EACH=",
    );
    assert_all_ok(&sandbox.rows("out"), 12);
}

/// Slurm with two nodes, and a clsweep that puts one small cell in place of any config it is to run.
const STAND_INS: &str = r#"
sinfo() { echo one two; }
srun() { while [[ $1 != clsweep ]]; do shift; done; "$@"; }
clsweep() {
    if [[ $1 == run && $2 == *.toml && -f $2 ]]; then set -- run small.toml "${@:3}"; fi
    "$CLSWEEP" "$@"
}
"#;

#[test]
fn every_use_of_clsweep_in_the_manual_and_the_readme_works() {
    let mut examples = 0;
    for page in pages().chain([include_str!("../../README.md").into()]) {
        for script in blocks(&page, "sh")
            .filter(|script| script.contains("clsweep ") && !script.contains("scripts/"))
        {
            let sandbox = Sandbox::new().env("CLSWEEP", BINARY).env("HOME", ".");
            sandbox.write("small.toml", format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = 4"));
            let script = format!("{STAND_INS}{script}");
            Output::from(sandbox.program("bash", &["-ec", &script]).output().unwrap()).expect(0);
            examples += 1;
        }
    }
    assert!(examples >= 5);
}
