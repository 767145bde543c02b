use crate::model::device::Class;
use itertools::Itertools;

use super::*;

use crate::model::cell::{Axis, Setting, WorkGroup};
use crate::model::device::example;
use crate::model::visit::Quota;
use crate::opencl::Route;
use crate::plan::{HostLimits, Plan};

fn sweep_with(lines: &str) -> String {
    let sizes = if lines.contains("sizes") { "" } else { "sizes = 4096\n" };
    format!("[[sweep]]\nkernels = ['saxpy', 'convolution']\n{lines}\n{sizes}")
}

fn sizes(value: &str) -> Vec<u64> {
    let config = parse_text(&sweep_with(&format!("sizes = {value}"))).unwrap();
    config.sweeps[0].sizes.iter().map(|size| size.amount).collect()
}

#[test]
fn every_shipped_config_is_valid_and_asks_a_question() {
    for config in shipped::ALL {
        assert_eq!(parse_text(config.text).unwrap().name, config.name);
        assert!(config.question().ends_with('?'));
    }
}

#[test]
fn ranges_and_lists_give_sorted_whole_elements() {
    assert_eq!(sizes("{ from = '1K', to = '5K' }"), [1024, 2048, 4096]);
    assert_eq!(sizes("{ from = 100, to = 340, factor = 1.5 }"), [100, 152, 224, 336]);
    assert_eq!(sizes("{ from = 4, to = 4000, factor = 10 }"), [4, 40, 400, 4000]);
    assert_eq!(sizes("{ from = '1K', to = '3K', step = '1K' }"), [1024, 2048, 3072]);
    assert_eq!(sizes("['2K', 8, { from = 4, to = 8 }, 0x800, 1_024]"), [4, 8, 1024, 2048]);
}

#[test]
fn a_config_as_people_type_it_equals_the_clean_one() {
    let clean = "[[sweep]]\nkernels = ['saxpy']\nbuffers = ['alloc_host_ptr', 'persistent']\n\
        sizes = ['32MB']\nwork_groups = [64, '16x16']\nscope = ['kernel']\n";
    let typed = "\u{feff}[Sweep]\r\nKernels = 'SAXPY'\r\n\
        buffers = ['CL_MEM_ALLOC_HOST_PTR', 'Alloc_Host_Ptr', 'CL_MEM_USE_PERSISTENT_MEM_AMD']\r\n\
        sizes = ['32 mb', 33554432]\r\nwork_groups = ['64', 64, '16 X 16']\r\nscope = ' Kernel'\r\n";
    let config = parse_text(clean).unwrap();
    assert_eq!(parse_text(typed).unwrap(), config);
    let work_groups = [WorkGroup::Linear(64), WorkGroup::Planar(16, 16)];
    assert_eq!(config.sweeps[0].settings[&Axis::WorkGroup], work_groups.map(Setting::WorkGroup));
}

#[test]
fn each_fault_in_a_sweep_is_named_with_its_line() {
    let cases = [
        ("work_group = 64", "did you mean `work_groups`?"),
        ("buffers = 'alloc_host_prt'", "did you mean `alloc_host_ptr`?"),
        ("scope = 'ful'", "did you mean `full`?"),
        ("KERNELS = 'copy'", "given twice"),
        ("buffers = []", "the list is empty"),
        ("buffers = [['default']]", "expected a single value"),
        ("strategies = 'pinned'", "did you mean `buffers`?"),
        ("rounds = 5", "`rounds` belongs in [measure]"),
        ("work_groups = [[16, 16]]", "such as \"16x16\""),
        ("work_groups = { from = 16, to = 64 }", "only `sizes` and `params` take a range"),
        ("buffers = 'CL_MEM_READ_ONLY'", "`access_flags = true`"),
        ("sizes = '1MB..64MB'", "{ from = \"1MB\", to = \"64MB\" }"),
        ("sizes = 0", "cannot be 0"),
        ("sizes = -4", "not a size"),
        ("sizes = 32MB", "not valid TOML"),
        ("sizes = 1001", "1001 bytes is not a whole number of 4-byte elements; 1000 is"),
        ("sizes = '99999999999999G'", "too large"),
        ("sizes = { from = '2K', to = '1K' }", "reversed"),
        ("sizes = { from = '1K' }", "`to` is missing"),
        ("sizes = { from = 4, to = 8, factor = 1 }", "not a number above 1"),
        ("sizes = { from = 4, to = 8, factor = nan }", "not a number above 1"),
        ("sizes = { from = 4, to = 8, factor = 2, step = 4 }", "not both"),
        ("sizes = { from = 4, to = '1G', step = 4 }", "268435456 sizes"),
        ("work_groups = 0", "not a work group"),
        ("width = 24", "not a width"),
        ("alignment = 48", "not a power of two"),
        ("passes = 0", "from 1 to 10000"),
        ("devices = 0", "PLATFORM:DEVICE"),
        ("params = { filter = 4 }", "not 1, 3, 5, 7 or 9"),
        ("params = { fliter = 3 }", "did you mean `filter`?"),
    ];
    for (line, cause) in cases {
        let message = parse_text(&sweep_with(line)).unwrap_err().to_string();
        assert!(message.starts_with("test.toml:3: ") && message.contains(cause), "{message}");
    }
}

#[test]
fn faults_outside_a_sweep_are_named_with_their_line() {
    let cases = [
        ("[measure]\nprecision = 2", "such as \"2%\""),
        ("[measure]\nmax_time = 100", "such as \"100ms\""),
        ("[measure]\nrounds = 0", "from 1 to"),
        ("\n[buffer.pinned]\nroute = 'map'", "built-in"),
        ("\n[buffer.b]\nflags = 0", "`route` is missing"),
        ("[buffer.b]\nflags = 'USE_HOST_PTR|ALLOC_HOST_PTR'\nroute = 'map'", "exclude each other"),
        (
            "[buffer.b]\nflags = 'READ_ONLY'\nroute = 'map'",
            "an output buffer cannot have CL_MEM_READ_ONLY",
        ),
        ("[buffer.b]\nflags = 'COPY_HOST_PTR'\nroute = 'staged'", "does the upload itself"),
        ("[device.gfx]\nclass = 'apu'", "integrated, discrete"),
    ];
    for (lines, cause) in cases {
        let message = parse_text(&format!("{lines}\n{}", sweep_with(""))).unwrap_err().to_string();
        assert!(message.starts_with("test.toml:2: ") && message.contains(cause), "{message}");
    }
    assert!(parse_text("").unwrap_err().to_string().contains("no [[sweep]]"));
    let twins = sweep_with("name = 'a'").repeat(2);
    assert!(parse_text(&twins).unwrap_err().to_string().contains(":5: sweep: two sweeps"));
}

#[test]
fn a_defined_strategy_adds_each_roles_flags_to_the_common_ones() {
    let definition = "[buffer.Mine]\nflags = ['CL_MEM_ALLOC_HOST_PTR | copy_host_ptr']\n\
        input = 4\noutput = '0x2'\nroute = 'Map'\n";
    let config = parse_text(&(sweep_with("buffers = 'mine'") + definition)).unwrap();
    let mine = &config.sweeps[0].buffers[0];
    let calls = mine.calls().replace("CL_MEM_", "");
    assert!(calls.contains("READ_ONLY | ALLOC_HOST_PTR | COPY_HOST_PTR for an input"), "{calls}");
    assert!(calls.contains("WRITE_ONLY | ALLOC_HOST_PTR for an output"), "{calls}");
    assert!(calls.contains(", ALLOC_HOST_PTR | COPY_HOST_PTR for an inout"), "{calls}");
    assert_eq!(mine.route, Route::Map);
}

#[test]
fn the_rounds_share_a_cells_samples() {
    let counts = |lines: &str| {
        let measure =
            parse_text(&format!("[measure]\n{lines}\n{}", sweep_with(""))).unwrap().measure;
        let count = |round| match measure.quota(round) {
            Quota::Exactly(count) | Quota::Adaptive { at_least: count, .. } => count,
        };
        (0..measure.rounds).map(count).collect_vec()
    };
    assert_eq!(counts(""), [2, 2, 2]);
    assert_eq!(counts("rounds = 1"), [6]);
    assert_eq!(counts("samples = 20"), [7, 7, 6]);
    assert_eq!(counts("samples = 2"), [1, 1]);
}

#[test]
fn many_sweeps_are_refused_before_their_sizes_fill_the_memory() {
    let sweeps = sweep_with("sizes = { from = 4, to = 2400000, step = 4 }").repeat(5000);
    assert!(
        parse_text(&sweeps)
            .unwrap_err()
            .to_string()
            .contains(":4: sweep: the sweeps up to here make 1200000 cells")
    );
}

const VALUE: &str = r"(-?[0-9]{1,22}|[0-9]\.[0-9]{1,9}|1e[0-9]{1,3}|nan|true|'[0-9]{0,20}\.?[0-9]?[ kKmMGTE]{0,2}(B|s|%|x[0-9]{1,10})?'|'(auto|kernel|pinned|cold|é)')";

const LINES: [&str; 15] = [
    "sizes = @",
    "sizes = [@, '1E']",
    "sizes = { from = @, to = '15E', factor = 1e6 }",
    "sizes = { from = 4, to = 4096, factor = @ }",
    "sizes = { from = 4, to = 4096, step = @ }",
    "work_groups = @",
    "width = @",
    "alignment = @",
    "passes = @",
    "scope = @",
    "buffers = @",
    "params.row = @",
    "[measure]\nrounds = @",
    "[measure]\ntimeout = @",
    "[measure]\nsamples = @",
];

fn assert_refused_or_planned(lines: &str) {
    let config = match parse_text(&sweep_with(lines)) {
        Ok(config) => config,
        Err(error) => return assert!(error.to_string().starts_with("test.toml:")),
    };
    let mut device = example("any", Class::Discrete);
    device.max_allocation = Bytes(1 << 50);
    device.global_memory = Bytes(1 << 50);
    let host = HostLimits { has_glibc: true, free_memory: Bytes(1 << 40) };
    let Ok(plan) = Plan::new(&config, &[device], host) else { return };
    assert!(
        plan.cells
            .iter()
            .all(|planned| planned.cell.size.amount % 4 == 0 || planned.cell.size.is_in_params())
    );
    assert!(plan.jobs().all(|(cell, _)| cell.size.bytes() < Some(host.free_memory)));
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_value_of_any_key_is_refused_with_its_line_or_planned(
        lines in proptest::collection::vec((proptest::sample::select(&LINES[..]), VALUE), 1..3)
    ) {
        let mut lines = lines.iter().map(|(line, value)| line.replace('@', value));
        assert_refused_or_planned(&lines.join("\n"));
    }

    #[test]
    fn a_shipped_config_with_a_slip_of_the_hand_never_panics(
        which in 0..shipped::ALL.len(),
        place in 0.0..1.0,
        deleted in 0..9usize,
        typed in "[\\PC\n]{0,3}",
    ) {
        let mut text = shipped::ALL[which].text.to_owned();
        let from = text.floor_char_boundary((place * text.len() as f64) as usize);
        let to = text.floor_char_boundary(from + deleted);
        text.replace_range(from..to, &typed);
        let error = parse_text(&text).err();
        assert!(error.is_none_or(|error| error.to_string().starts_with("test.toml:")));
    }
}
