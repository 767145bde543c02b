//! `report.html`.

use std::process::Command;

use crate::support::*;

const HOSTILE: &str = "<img src=x onerror=\"document.title=1\"></script>&amp";

/// Two devices, taken for an integrated and a discrete GPU, with a name that looks like markup.
fn two_gpus() -> Sandbox {
    let sandbox = Sandbox::new()
        .env("POCL_DEVICES", "pthread basic")
        .layer(&format!("lie=device_name,value={HOSTILE}"));
    let config = format!(
        "name = '{HOSTILE}'\n{ONCE}[device.'0:0']\nclass = 'integrated'\n[device.'0:1']\nclass = 'discrete'\n\
         [[sweep]]\nkernels = 'copy'\nsizes = [512, 4096, 16384]\nbuffers = ['default', 'pinned', 'persistent']"
    );
    sandbox.run_with(&config, &[]).expect(0);
    sandbox
}

#[test]
fn the_page_has_its_sections_in_order_and_names_stay_text() {
    let page = two_gpus().read("out/report.html");
    let headings = [
        "Cliffs",
        "Integrated against discrete",
        "Advice",
        "Charts",
        "All figures",
        "Cells without a figure",
        "The machine",
    ];
    assert!(
        headings.map(|heading| page.find(&format!("<h2>{heading}<")).expect(heading)).is_sorted()
    );

    assert!(!page.contains("<img") && page.matches("</script>").count() == 1);
}

/// Runs in the page, and leaves what it saw as the page's text.
const VISITOR: &str = r##"<script>
  const column = [...document.querySelectorAll("#cells th")].find(th => th.textContent == "size_bytes");
  const sizes = () => [...document.querySelectorAll("#cells tbody tr")].map(tr => tr.cells[column.cellIndex].textContent).join(" ");
  const seen = [document.querySelector("h1").textContent.length, document.images.length];
  const box = document.getElementById("filter");
  box.value = "PINNED 0:1";
  box.dispatchEvent(new Event("input"));
  for (const click of [1, 2]) { column.querySelector("button").click(); seen.push(sizes()); }
  document.documentElement.style.width = "360px";
  seen.push(document.body.scrollWidth <= 360, document.querySelector("details[open] svg").clientHeight > 100);
  document.body.textContent = seen.join("|");
</script>"##;

#[test]
#[ignore = "needs Debian's chromium, which .ci/run installs"]
fn extra_a_browser_sorts_and_filters_the_table_and_fits_a_phone() {
    let sandbox = two_gpus();
    sandbox.write("page.html", sandbox.read("out/report.html") + VISITOR);
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]);
    browser
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
        .arg(sandbox.path("page.html"));
    let page = Output::from(browser.output().unwrap()).expect(0).stdout;
    assert_has(
        &page,
        &format!("<body>{}|0|512 4096 16384|16384 4096 512|true|true", HOSTILE.len()),
    );
}
