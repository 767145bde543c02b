//! Charts, and the closing summary.

use std::fs::File;
use std::io::BufReader;

use itertools::Itertools;

use crate::support::*;

fn texts(sandbox: &Sandbox, name: &str) -> Vec<String> {
    let svg = sandbox.read(&format!("out/{name}"));
    let document = roxmltree::Document::parse(&svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().trim().to_owned()).collect()
}

/// The share of a PNG's pixels that are not white.
fn ink(sandbox: &Sandbox, name: &str) -> f64 {
    let file = BufReader::new(File::open(sandbox.path("out").join(name)).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels.iter().filter(|&&value| value != 255).count() as f64 / pixels.len() as f64
}

#[test]
fn a_planted_cliff_is_marked_in_the_chart_and_named_in_the_summary() {
    // The delays dwarf the real work: 5 µs a KiB, and four times that from 2 MiB on.
    let rules = "lie=device_name,value=dev;\
        at=upload,do=delay,from=2097152,ns_per_kib=20000;at=upload,do=delay,ns_per_kib=5000";
    let sandbox = Sandbox::new().layer(rules);
    let config = "name = 's'\n[measure]\nrefine = false\nsamples = 9\n[[sweep]]\nkernels = 'copy'\nsizes = ['1M', '2M', '4M']";
    let summary = sandbox.run_with(config, &[]).expect(0).stdout;
    assert_has(&summary, "Between 1 MiB and 2 MiB on dev, each byte takes");
    assert_has(&summary, "mostly in upload.");
    let labels = texts(&sandbox, "s-copy-dev-cost.svg");
    assert_eq!(
        labels
            .iter()
            .filter(|text| text.starts_with("cliff at"))
            .map(|text| &text[..15])
            .collect_vec(),
        ["cliff at 2 MiB:"]
    );
}

#[test]
fn two_devices_get_every_kind_of_chart_in_both_formats() {
    let oclgrind = oclgrind_library("liboclgrind-rt-icd.so");
    let sandbox = Sandbox::new().drivers(&["libpocl.so.2".as_ref(), oclgrind.as_os_str()]);
    let config = "name = 's'\n[measure]\nrefine = false\nsamples = 2\n[device.oclgrind]\nclass = 'integrated'\n[[sweep]]\n\
        kernels = 'copy'\nsizes = [1024, 4096]\nbuffers = ['default', 'pinned']\nwork_groups = [4, 8]\nscope = 'transfer'";
    sandbox.run_with(config, &[]).expect(0);
    let kinds = [
        ("oclgrind-simulator-time", "time (ms)"),
        ("oclgrind-simulator-cost", "cost per byte of one buffer (ns)"),
        ("oclgrind-simulator-phases", "download"),
        ("oclgrind-simulator-work-groups", "work group (items)"),
        ("oclgrind-simulator-transfer", "transfer rate (GB/s)"),
        ("devices", "Oclgrind Simulator (integrated GPU)"),
    ];
    for (kind, label) in kinds {
        let texts = texts(&sandbox, &format!("s-copy-{kind}.svg"));
        assert!(
            texts.contains(&label.into()) && texts.contains(&"4 KiB".into()),
            "{kind}: {texts:?}"
        );
        assert!(ink(&sandbox, &format!("s-copy-{kind}.png")) > 0.01, "{kind}");
    }
    let titles = texts(&sandbox, "s-copy-devices.svg").join("\n");
    assert!(titles.find("(integrated GPU)") < titles.find("(CPU)"));
}

#[test]
fn names_stay_text_in_charts_tables_and_file_names() {
    let name = "=<b>&\"x\" /\\:*?|";
    let sandbox = Sandbox::new().layer(&format!("lie=device_name,value={name}"));
    let config = format!(
        "{ONCE}[[sweep]]\nname = '{name}'\nkernels = 'copy'\nsizes = 4\nbuffers = '{name}'\n[buffer.'{name}']\nroute = 'map'"
    );
    sandbox.run_with(&config, &[]).expect(0);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    assert!(sandbox.files("out").iter().all(|file| file.chars().all(is_plain)));
    let texts = texts(&sandbox, "b-x-copy-b-x-time.svg");
    assert!(texts.contains(&name.into()) && texts[0].contains(name), "{texts:?}");
    let row = &sandbox.rows("out")[0];
    assert_eq!(
        ["sweep", "device", "buffer"].map(|column| row.text(column)),
        [&format!("'{name}"); 3]
    );
}

#[test]
fn a_long_series_keeps_its_bars_wide_enough_to_see_and_its_last_size() {
    let sandbox = Sandbox::new().layer("lie=device_name,value=dev");
    let sweep = "[[sweep]]\nkernels = 'copy'\nsizes = { from = 4, to = 1000, step = 4 }";
    sandbox.run_with(&format!("name = 's'\n{ONCE}{sweep}"), &[]).expect(0);
    let bars = sandbox.read("out/s-copy-dev-phases.svg").matches("<rect").count() / 7;
    assert!((60..=120).contains(&bars), "{bars}");
    assert!(texts(&sandbox, "s-copy-dev-phases.svg").contains(&"1000 B".into()));
}
