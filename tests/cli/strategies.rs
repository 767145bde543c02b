//! Each strategy makes the calls that its name promises, or is skipped.

use itertools::Itertools;

use crate::support::*;

const PAL: &str = "lie=platform_name,value=AMD Accelerated Parallel Processing;\
    lie=driver_version,value=3617.0 (PAL)";

/// Returns the flags and host address of each 4096-byte buffer of one sample of `copy`.
fn buffers_created(rules: &str, lines: &str) -> Vec<(u64, u64)> {
    let sandbox = Sandbox::new().layer(rules);
    assert_all_ok(
        &sandbox.run(&format!("{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = 4096\n{lines}"), 0),
        1,
    );
    let calls = sandbox.calls("create size=4096 ");
    assert_eq!(calls.len(), sandbox.calls("release size=4096").len());
    let numbers = |call: &String| {
        call.split(['=', ' ']).filter_map(|word| word.parse().ok()).skip(1).collect_tuple()
    };
    // The sample with events and the one without, their first calls and the check all create the same.
    calls[..calls.len() / 5].iter().filter_map(numbers).collect()
}

fn flags_created(rules: &str, lines: &str) -> Vec<u64> {
    buffers_created(rules, lines).iter().map(|&(flags, _)| flags).collect()
}

#[test]
fn every_portable_strategy_is_right_in_every_scope() {
    let config = format!(
        "{ONCE}[[sweep]]\nkernels = ['saxpy', 'copy']\nsizes = [4, 9000028]\naccess_flags = [false, true]\n\
         buffers = ['default', 'default_map', 'alloc_host_ptr', 'use_host_ptr', 'pinned', 'staged', 'backed']\n\
         scope = ['full', 'roundtrip', 'transfer', 'kernel']\n\
         [[sweep]]\nkernels = ['saxpy', 'copy']\nsizes = 4004\nbuffers = ['copy_host_ptr', 'filled']\n\
         scope = ['full', 'kernel']\n\
         [buffer.backed]\nflags = 'USE_HOST_PTR'\nroute = 'copy'\n\
         [buffer.filled]\nflags = ['ALLOC_HOST_PTR', 'COPY_HOST_PTR']\nroute = 'map'"
    );
    assert_all_ok(&Sandbox::new().run(&config, 0), 2 * 2 * 2 * 7 * 4 + 8);
}

#[test]
fn flags_reach_the_driver_as_named() {
    let cases: [(&str, &[u64]); 7] = [
        ("buffers = 'default'", &[0, 0]),
        ("buffers = 'alloc_host_ptr'", &[16, 16]),
        ("buffers = 'use_host_ptr'", &[8, 8]),
        ("buffers = 'copy_host_ptr'", &[0, 32]),
        ("buffers = 'pinned'", &[0, 16, 0, 16]),
        ("access_flags = true", &[4 | 128, 2 | 256]),
        (
            "buffers = 'own'\n[buffer.own]\ninput = 'READ_ONLY'\noutput = 16\nroute = 'map'",
            &[4, 16],
        ),
    ];
    for (lines, flags) in cases {
        assert_eq!(flags_created("", lines), flags, "{lines}");
    }
}

#[test]
fn host_pointers_have_the_alignment_asked_for() {
    for (lines, offset) in [("", 0), ("alignment = 64", 64)] {
        let buffers = buffers_created("", &format!("buffers = 'use_host_ptr'\n{lines}"));
        assert_eq!(buffers.iter().map(|&(_, host)| host % 4096).collect_vec(), [offset; 2]);
    }
}

#[test]
fn the_persistent_flag_reaches_amds_pal_and_gsl_drivers() {
    for rules in [PAL.into(), PAL.replace("3617.0 (PAL)", "1800.12 (VM)")] {
        assert_eq!(flags_created(&rules, "buffers = 'persistent'"), [1 << 6; 2]);
    }
}

#[test]
fn a_vendors_flags_reach_its_own_driver_and_no_other() {
    let own = "buffers = 'own'\n[buffer.own]\nroute = 'map'\nflags =";
    let cases = [
        ("cl_intel_mem_force_host_memory", "buffers = 'intel_host'".into(), 1 << 20),
        (
            "cl_intel_mem_force_host_memory",
            format!("{own} 'CL_MEM_UNCOMPRESSED_HINT_INTEL'"),
            1 << 22,
        ),
        ("cl_img_cached_allocations", format!("{own} 'USE_CACHED_CPU_MEMORY_IMG'"), 1 << 27),
    ];
    for (extension, lines, flag) in cases {
        assert_eq!(flags_created(&format!("lie=extensions,value={extension}"), &lines), [flag; 2]);
        let config = format!("[[sweep]]\nkernels = 'copy'\nsizes = 4096\n{lines}");
        assert_has(&Sandbox::new().run_with(&config, &[]).expect(2).stderr, "driver");
    }
}

#[test]
fn transfers_block_or_not_as_the_axis_says() {
    for (buffer, call) in
        [("default", "upload"), ("default", "download"), ("alloc_host_ptr", "map")]
    {
        let flags_passed = |blocking: bool| {
            let sandbox = Sandbox::new().layer("");
            let sweep = format!(
                "[[sweep]]\nkernels = 'saxpy'\nsizes = '1M'\nbuffers = '{buffer}'\nblocking = {blocking}"
            );
            assert_all_ok(&sandbox.run(&format!("{ONCE}{sweep}"), 0), 1);
            sandbox.calls(&format!("{call} blocks")).into_iter().unique().collect_vec()
        };
        assert_eq!(flags_passed(true), [format!("{call} blocks=1")]);
        assert!(flags_passed(false).contains(&format!("{call} blocks=0")));
    }
}

#[test]
fn persistent_is_skipped_wherever_it_would_be_ignored() {
    for rules in [String::new(), PAL.replace("PAL", "HSA1.1")] {
        let sandbox = Sandbox::new().layer(&rules);
        let config = format!(
            "{ONCE}[[sweep]]\nkernels = 'copy'\nsizes = 4096\nbuffers = ['default', 'persistent', 'bit6']\n\
             [buffer.bit6]\ninput = 64\nroute = 'map'"
        );
        let rows = sandbox.run(&config, 0);
        assert_eq!(column(&rows, "status"), ["ok", "skipped", "skipped"]);
        assert_has(rows[1].text("reason"), "only AMD's PAL and GSL drivers");
        assert!(!rows[1].has_any_figure());
        assert!(sandbox.calls("create").iter().all(|call| call.contains("flags=0 ")));
    }
}

#[test]
fn only_explicit_copies_have_transfer_rates() {
    let buffers = "['default', 'pinned', 'staged', 'copy_host_ptr', 'default_map', 'use_host_ptr']";
    let rows = Sandbox::new()
        .run(&format!("{ONCE}[[sweep]]\nkernels = 'saxpy'\nsizes = '1M'\nbuffers = {buffers}"), 0);
    let has = |name| rows.iter().map(|row| row.has(name)).collect_vec();
    assert_eq!(has("upload_gbps"), [true, true, true, false, false, false]);
    assert_eq!(has("download_gbps"), [true, true, true, true, false, false]);
}

#[test]
fn a_discrete_gpu_stages_large_transfers_only_where_they_are_untimed() {
    let run = |rules: &str, scope: &str, status| {
        let sandbox = Sandbox::new().layer(rules);
        let sweep = format!("[[sweep]]\nkernels = 'saxpy'\nsizes = 40000004\nscope = '{scope}'");
        let rows = sandbox.run(&format!("{ONCE}[device.all]\nclass = 'discrete'\n{sweep}"), status);
        (rows[0].text("status").to_owned(), !sandbox.calls("create size=8388608").is_empty())
    };
    assert_eq!(run("", "kernel", 0), ("ok".into(), true));
    assert_eq!(
        run("at=kernel,do=corrupt,from_end=0,from=40000004", "kernel", 1),
        ("wrong".into(), true)
    );
    assert_eq!(run("", "transfer", 0), ("ok".into(), false));
}
