//! `report.html`.

use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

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

/// The main job, as it ran on an H100.
fn main_job() -> (Sandbox, String) {
    let sandbox = Sandbox::new().drivers(&[]);
    sandbox.stored_run("main-job", "out");
    let terminal = sandbox.clsweep(&["report", "out"]).expect(0).stdout;
    (sandbox, terminal)
}

#[test]
fn the_page_has_its_sections_in_order_and_names_stay_text() {
    let sandbox = two_gpus();
    let page = sandbox.read("out/report.html");
    let headings = [
        "What was found",
        "Integrated against discrete",
        "Skipped or failed",
        "The machine",
        "All figures",
    ];
    assert!(
        headings
            .map(|heading| page
                .rfind(&format!(">{heading}</h"))
                .or(page.find(&format!(">{heading}</summary")))
                .expect(heading))
            .is_sorted()
    );
    assert!(!page.contains("<img") && page.matches("</script>").count() == 1);
    let summary = sandbox.read("out/summary.md");
    let outside_code = summary.split('`').step_by(2).join("");
    assert!(
        outside_code.contains("\\<img") && !outside_code.replace("\\<", "").contains('<'),
        "{summary}"
    );
}

#[test]
fn the_main_jobs_summary_fits_a_screen_and_its_file_adds_the_driver() {
    let (sandbox, terminal) = main_job();
    assert!(terminal.lines().count() <= 40, "{terminal}");
    assert!(
        terminal.lines().all(|line| line.chars().count() <= 100) && !terminal.contains('\u{1b}')
    );
    let findings = sandbox.json("out/findings.json");
    let summary = sandbox.read("out/summary.md");
    for headline in &findings["headlines"].as_array().unwrap()[..3] {
        let finding = headline["finding"].as_str().unwrap();
        assert_has(&terminal, &finding.replace('`', ""));
        assert_has(&summary, finding);
    }
    assert_has(
        &terminal,
        "At 32 MiB on NVIDIA H100 80GB HBM3, each byte takes 1.8 to 2.1 times as long",
    );
    assert_has(&summary, "driver 580.");
    assert_eq!(
        sandbox.read("out/0-overview.svg"),
        sandbox.read("out/fresh-saxpy-nvidia-h100-80gb-hbm3-cost.svg")
    );
}

#[test]
fn results_have_a_column_for_each_param_and_the_work_group_that_was_launched() {
    let sweep = "[[sweep]]\nkernels = 'fft'\nsizes = '1M'\nparams = { length = [128, 256] }";
    let rows = Sandbox::new().run(&format!("{ONCE}{sweep}"), 0);
    assert_eq!(column(&rows, "param_length"), ["128", "256"]);
    assert_eq!(column(&rows, "work_group_setting"), ["auto"; 2]);
    assert!(
        rows[0].text("work_group").starts_with(|first: char| first.is_ascii_digit()),
        "{rows:?}"
    );
}

#[test]
fn the_lack_of_a_gpu_is_no_news_where_the_cpu_was_asked_for() {
    let warns = |device| {
        let output = Sandbox::new().clsweep(&["run", "--dry-run", "--device", device]).expect(0);
        output.stderr.contains("no GPU was found")
    };
    assert_eq!(["all", "cpu"].map(warns), [true, false]);
}

const DESKTOP: [u32; 2] = [1280, 800];
const PHONE: [u32; 2] = [390, 844];
/// A script sees these helpers, and returns what it saw.
const HELPERS: &str = "
    const one = selector => document.querySelector(selector);
    const all = selector => [...document.querySelectorAll(selector)];
    const heading = title => all('#cells th').find(th => th.textContent == title);
    const column = title => all('#cells tbody tr').map(row => row.cells[heading(title).cellIndex].textContent);
    const type = text => { filter.value = text; filter.dispatchEvent(new Event('input')); };
    const isInView = element => {
        const box = element.getBoundingClientRect();
        return box.height > 0 && box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth;
    };
    const pause = () => new Promise(done => setTimeout(done, 50));";

/// Runs `script` in the page, in a window of this size. Chromium's own cannot be as narrow as a phone.
fn browse(sandbox: &Sandbox, [width, height]: [u32; 2], script: &str) -> Value {
    let visitor = format!(
        "<script>onload = async () => {{ {HELPERS}
            parent.postMessage(await (async () => {{ {script} }})().catch(String), '*'); }}</script>"
    );
    sandbox.write("out/visited.html", sandbox.read("out/report.html") + &visitor);
    sandbox.write("window.html", format!(
        "<script>onmessage = event => document.body.textContent = JSON.stringify(event.data)</script>
         <body><iframe src='out/visited.html' width={width} height={height}></iframe>"
    ));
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
        "--window-size=1400,1100",
        "--virtual-time-budget=10000",
        "--dump-dom",
    ]);
    browser
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
        .arg(sandbox.path("window.html"));
    let page = Output::from(browser.output().unwrap()).expect(0).stdout;
    let seen = page.split("<body>").nth(1).and_then(|rest| rest.split("</body>").next());
    serde_json::from_str(seen.unwrap()).expect(&page)
}

#[test]
#[ignore = "needs Debian's chromium, which .ci/run installs"]
fn extra_the_first_screen_has_the_finding_its_remedy_and_a_chart_that_can_be_read() {
    let (sandbox, _) = main_job();
    let script = "
        const tick = one('.featured svg text:last-of-type');
        return [
            all('.featured article').filter(card => [...card.querySelectorAll('.finding, .action')].every(isInView)).length,
            one('.finding').textContent.slice(0, 9), one('.action').textContent.slice(0, 15),
            one('.featured svg').getBoundingClientRect().top + 250 < innerHeight,
            tick.getAttribute('font-size') * one('.featured svg').getScreenCTM().a >= 10,
            document.documentElement.scrollWidth <= innerWidth,
        ];";
    for (window, findings) in [(DESKTOP, 3), (PHONE, 1)] {
        assert_eq!(
            browse(&sandbox, window, script),
            json!([findings, "At 32 MiB", "Keep the arrays", true, true, true])
        );
    }
}

#[test]
#[ignore = "needs Debian's chromium, which .ci/run installs"]
fn extra_links_lead_both_ways_and_to_files_that_exist() {
    let (sandbox, _) = main_job();
    let script = "
        const targets = all('a').map(link => link.getAttribute('href'));
        const link = one('.featured figcaption a');
        link.click();
        return {
            dead: targets.filter(target => target[0] == '#' && !document.getElementById(target.slice(1))),
            files: targets.filter(target => target[0] != '#'),
            opens: one(link.hash).open,
            back: one(link.hash + ' a[href^=\"#\"]').hash,
        };";
    let seen = browse(&sandbox, DESKTOP, script);
    assert_eq!(
        [&seen["dead"], &seen["opens"], &seen["back"]],
        [&json!([]), &json!(true), &json!("#finding-1")]
    );
    let files = seen["files"].as_array().unwrap();
    assert!(
        files.len() > 20
            && files.iter().all(|file| sandbox.path("out").join(file.as_str().unwrap()).exists())
    );
}

#[test]
#[ignore = "needs Debian's chromium, which .ci/run installs"]
fn extra_a_chart_gives_values_hides_lines_and_grows_and_a_term_explains_itself() {
    let (sandbox, _) = main_job();
    let script = "
        const plot = one('.featured .plot');
        const box = plot.getBoundingClientRect();
        const hover = () => {
            plot.dispatchEvent(new PointerEvent('pointermove', { clientX: box.right, clientY: box.top }));
            return tip.textContent.split('\\n')[0];
        };
        const seen = [hover()];
        plot.dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowRight' }));
        seen.push(tip.textContent.split('\\n')[0]);
        one('.featured [aria-pressed]').click();
        seen.push(hover(), all('.featured [visibility=hidden]').length > 5);
        one('.featured .enlarge').click();
        seen.push(larger.open && isInView(one('dialog svg')));
        larger.close();
        all('.featured .term').find(term => term.textContent == 'use_host_ptr').dispatchEvent(new Event('focus'));
        return [...seen, tip.textContent.includes('CL_MEM_USE_HOST_PTR') && isInView(tip)];";
    for window in [DESKTOP, PHONE] {
        let seen = json!([
            "default, 128 MiB",
            "default, 8 MiB",
            "use_host_ptr, 128 MiB",
            true,
            true,
            true
        ]);
        assert_eq!(browse(&sandbox, window, script), seen);
    }
}

#[test]
#[ignore = "needs Debian's chromium, which .ci/run installs"]
fn extra_the_table_filters_and_sorts_in_human_units_with_size_and_time_in_view() {
    let (sandbox, _) = main_job();
    let script = "
        type('GPU pinned saxpy 2 MiB');
        const seen = [column('size')];
        filter.value = 'fresh default';
        dispatchEvent(new Event('pageshow'));
        await pause();
        for (const click of [1, 2]) heading('time').querySelector('button').click();
        seen.push(column('size').slice(0, 2), column('time')[0].endsWith(' ms'));
        one('#figures').scrollIntoView();
        seen.push(['cell', 'size', 'time'].every(title => isInView(heading(title))));
        one('#figures .scroll').scrollLeft = 900;
        return [...seen, isInView(heading('size'))];";
    for window in [DESKTOP, PHONE] {
        assert_eq!(
            browse(&sandbox, window, script),
            json!([["2 MiB"], ["128 MiB", "64 MiB"], true, true, true])
        );
    }
}

#[test]
#[ignore = "needs Debian's chromium, which .ci/run installs"]
fn extra_names_stay_text_in_a_browser() {
    let script = "type('pinned integrated'); return [one('h1').textContent.length, document.images.length, column('size')];";
    assert_eq!(
        browse(&two_gpus(), PHONE, script),
        json!([HOSTILE.len(), 0, ["512 B", "4 KiB", "16 KiB"]])
    );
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
    let charts = sandbox.files("out").iter().filter(|name| name.ends_with(".svg")).count() - 1;
    let script = "
        for (const click of [1, 2]) heading('passes').querySelector('button').click();
        return [column('passes').length, column('passes')[0], shown.value.slice(0, 15),
            all('#charts details[id]').length, all('a[href$=svg]').length];";
    assert_eq!(
        browse(&sandbox, DESKTOP, script),
        json!([300, "40", "400 of 400 rows", 60, charts])
    );
}
