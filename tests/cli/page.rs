//! `report.html`.

use std::process::Command;

use crate::support::*;

const HOSTILE: &str = "<img src=x onerror=\"document.title=1\"></script>&amp";

/// Two devices pose as an integrated and a discrete GPU, with a name that looks like markup.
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

/// The page's text once `script` has run in it.
fn browse(sandbox: &Sandbox, script: &str) -> String {
    sandbox.write("page.html", sandbox.read("out/report.html") + script);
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
    Output::from(browser.output().unwrap()).expect(0).stdout
}

#[test]
#[ignore = "needs Debian's chromium, which .ci/run installs"]
fn extra_a_browser_sorts_and_filters_the_table_and_fits_a_phone() {
    let seen = format!("<body>{}|0|512 4096 16384|16384 4096 512|true|true", HOSTILE.len());
    assert_has(&browse(&two_gpus(), VISITOR), &seen);
}

#[test]
#[ignore = "needs Debian's chromium, which .ci/run installs"]
fn extra_a_large_page_draws_a_part_and_still_reaches_every_row_and_chart() {
    let sandbox = Sandbox::new();
    let passes = Vec::from_iter(1..=40);
    let sweep = format!(
        "[[sweep]]\nkernels = 'copy'\nsizes = {{ from = 4, to = 40, step = 4 }}\npasses = {passes:?}"
    );
    sandbox.run_with(&format!("{ONCE}{sweep}"), &[]).expect(0);
    let page = sandbox.read("out/report.html");
    let files = sandbox.files("out");
    let links: Vec<_> = page
        .split("<a href=\"")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap().to_owned())
        .collect();
    assert!(!links.is_empty() && links.iter().all(|link| files.contains(link)));
    assert_eq!(
        page.matches("<svg").count() + links.len(),
        files.iter().filter(|name| name.ends_with(".svg")).count()
    );

    let script = r##"<script>
      const passes = [...document.querySelectorAll("#cells th")].find(th => th.textContent == "passes");
      for (const click of [1, 2]) passes.click();
      const drawn = document.querySelector("#cells tbody").rows;
      document.body.textContent = [drawn.length, drawn[0].cells[passes.cellIndex].textContent, shown.value].join("|");
    </script>"##;
    assert_has(&browse(&sandbox, script), "<body>300|40|400 of 400 rows");
}
