//! Every kind of argument and program reaches a custom kernel as the config gives it.

use itertools::Itertools;

use crate::support::*;

fn with_source(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", source);
    sandbox
}

fn config(kernel: &str, sweep: &str) -> String {
    let scope = if sweep.contains("scope") { "" } else { "scope = 'kernel'" };
    format!(
        "{ONCE}[kernel.k]\nsource = 'k.cl'\n{kernel}\n[[sweep]]\nkernels = 'k'\n{scope}\n{sweep}"
    )
}

fn floats(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    let values = values.into_iter().collect_vec();
    npy("<f4", values.len(), bytemuck::cast_slice(&values))
}

#[test]
fn the_shipped_examples_verify_and_give_rates_in_their_own_units() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run_shipped("arguments", &[]).expect(0).stdout;
    let rows = sandbox.rows("out");
    assert_all_ok(&rows, 8 + 4 + 4);
    assert_has(&summary, "SIDE=2048");
    let pixels = rows[0].number("items_per_second") * rows[0].number("kernel_event_ms") / 1e3;
    assert!((pixels / rows[0].number("param_SIDE").powi(2) - 1.0).abs() < 1e-3);
    assert!(!rows[0].has("size_bytes") && rows[0].has("preferred_multiple"));
    assert_has(&sandbox.read("out/report.html"), "G pixels/s");
}

#[test]
fn images_of_each_dimension_keep_their_pixels_in_order_on_every_route() {
    let cases = [(1, "35", "p.x"), (2, "7, 5", "p.xy"), (3, "7, 5, 3", "p")];
    for (dimensions, sides, place) in cases {
        let sandbox = with_source(&format!(
            "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
            __kernel void k(__read_only image{dimensions}d_t in, __write_only image{dimensions}d_t out, sampler_t s) {{
                int4 p = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
                write_imagef(out, {place}, read_imagef(in, s, {place}) + 1000 * (p.x + 7 * p.y + 35 * p.z)); }}"
        ));
        let pixels = if dimensions == 3 { 105 } else { 35 };
        sandbox.write("out.npy", floats((0..4 * pixels).map(|i| (i + 1000 * (i / 4)) as f32)));
        let image = format!("image{dimensions}d RGBA FLOAT[{sides}]");
        let kernel = format!(
            "args = [{{ arg = 'input {image}', values = 'indices' }}, {{ arg = 'output {image}', expected = 'out.npy' }}, 'sampler = CLK_ADDRESS_CLAMP']\nglobal = [{sides}]"
        );
        let sweep = "buffers = ['default', 'alloc_host_ptr', 'use_host_ptr', 'pinned', 'copy_host_ptr', 'staged', 'svm_coarse']\nscope = ['full', 'kernel']";
        let (skipped, others): (Vec<_>, Vec<_>) = sandbox
            .run(&config(&kernel, sweep), 0)
            .into_iter()
            .partition(|row| row.text("status") == "skipped");
        assert_all_ok(&others, 10);
        assert!(skipped.iter().all(|row| row.text("reason").contains("clCreateImage")));
    }
}

#[test]
fn the_convolution_is_right_on_images_too() {
    let sandbox = Sandbox::new();
    let sweep = "[[sweep]]\nkernels = 'convolution'\nstorage = 'image'\nparams = { filter = [3, 9], row = 13 }\nsizes = [1040, 1044]\nparts = [1, 2]\nwork_groups = ['auto', '4x2']";
    let (ragged, whole): (Vec<_>, Vec<_>) = sandbox
        .run(&format!("{ONCE}{sweep}"), 0)
        .into_iter()
        .partition(|row| row.text("size_bytes") == "1044");
    assert_all_ok(&whole, 8);
    assert_has(ragged[0].text("reason"), "whole rows");
}

const ODDITIES: &str = "
typedef struct { uchar tag; float3 place; short pair[2]; } Item;
__kernel void k(__global const Item *items, Item one, __constant half *halves, __global const float3 *triples,
                __global const float *absent, __global float *whole, __global float *tail, int3 by) {
    size_t i = get_global_id(0) - 100;
    tail[i] = items[i].place.z + items[i].pair[1] + one.place.y + one.pair[1] + vload_half(i, halves)
        + triples[i].y + by.z + (absent ? 0 : 0.5f) + whole[i];
}";

#[test]
fn structs_halves_triples_nulls_sub_buffers_and_offsets_arrive_as_given() {
    let sandbox = with_source(ODDITIES);
    let tail = |i: u16| {
        3.0 * f32::from(i)
            + 2.0
            + 7.0
            + 3.0
            + 6.0
            + f32::from(i)
            + (3.0 * f32::from(i) + 1.0)
            + 30.0
            + 0.5
            + 9.0
    };
    sandbox.write("out.npy", floats([9.0; 1024].into_iter().chain((0..4).map(tail))));
    let kernel = "global = 4\noffset = 100\nargs = [
        { arg = 'input Item[4]', values = { tag = 0, place = 'indices', pair = 7 } }, 'Item = [1, [2, 3, 4], 5, 6]',
        { arg = 'constant half[4]', values = 'indices' }, { arg = 'input float3[4]', values = 'indices' }, 'null',
        { arg = 'inout float', name = 'all', values = 9, expected = 'out.npy' }, 'all[1024:all.length]', 'int3 = [10, 20, 30]']";
    let sweep = "buffers = ['default', 'use_host_ptr', 'svm_coarse']\nscope = ['full', 'kernel']";
    assert_all_ok(&sandbox.run(&config(kernel, sweep), 0), 6);
}

#[test]
fn a_wrong_member_is_named_and_padding_is_not_compared() {
    let sandbox = with_source(
        "typedef struct { char tag; float value; } Item;
        __kernel void k(__global Item *out) { out[get_global_id(0)].tag = 1; out[get_global_id(0)].value = WRONG == 2; }",
    );
    let rows = sandbox.run(
        &config("args = ['output Item[8]']", "params = { WRONG = { from = 0, to = 2, step = 1 } }"),
        1,
    );
    assert_eq!(column(&rows, "status"), ["ok", "ok", "wrong"]);
    assert_has(rows[2].text("reason"), "in `value` of buffer 1 (`out`), element 0 of 8 is 1.0");
}

#[test]
fn what_does_not_match_the_signature_is_named_before_measuring() {
    let source = "typedef struct { int a; float4 b; } Pair; typedef double real;
        __kernel void k(__global float *out, Pair pair, real x, __read_only image2d_t in) { *out = read_imagef(in, (int2)0).x; }";
    let good =
        "args = ['output float[1]', 'Pair = 1', 'real = 1', 'input image2d RGBA FLOAT[4, 4]']";
    assert_all_ok(&with_source(source).run(&config(good, ""), 0), 1);
    let cases = [
        (
            "args =",
            "structs = { Pair = 'int a; float b[4];' }\nargs =",
            "`Pair` of 32 bytes, and `args` gives Pair of 20 bytes",
        ),
        ("real = 1", "float = 1", "of 8 bytes, and `args` gives float of 4 bytes"),
        ("Pair = 1", "Pair = [1, 2]", "has 2 numbers, and its type has 5"),
        ("FLOAT", "UNSIGNED_INT8", "needs read_imageui"),
        ("image2d RGBA FLOAT[4, 4]", "image3d RGBA FLOAT[4, 4, 4]", "gives an input image3d"),
        ("input image2d", "output image2d", "__read_only image2d_t in"),
        ("RGBA", "RGBZ", "is no image format"),
        ("input image2d RGBA FLOAT[4, 4]", "input float4[16]", "gives an input buffer of float4"),
    ];
    for (right, wrong, cause) in cases {
        let sandbox = with_source(source);
        let output = sandbox.run_with(&config(&good.replace(right, wrong), ""), &[]).expect(2);
        assert!(
            output.stderr.contains(cause)
                || wrong == "float = 1" && output.stderr.contains("a scalar float"),
            "{}",
            output.stderr
        );
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn what_the_device_lacks_skips_only_its_cell() {
    let sandbox = with_source(
        "#if NEEDS == 1\n#pragma OPENCL EXTENSION cl_none_such : enable\n#define CALL none_such()\n#else\n#define CALL 0\n#endif
        __kernel void k(__global float *out, __constant uchar *table, __global float *part, __read_only image2d_t in) { *out = CALL; }",
    );
    let kernel = "problem = 'NEEDS'\nglobal = 1\nbuffers = { out = 'inout float[8]' }\nargs = ['out', 'input uchar[2 ** 26 if NEEDS == 2 else 1]',
        'out[1 if NEEDS == 3 else 0 : 4]', 'input image2d RGBA FLOAT[2 ** 20 if NEEDS == 4 else 1, 1]']";
    let rows = sandbox.run(&config(kernel, "params = { NEEDS = [0, 1, 2, 3, 4] }"), 0);
    let reasons =
        ["", "needs cl_none_such", "__constant buffer", "sub-buffer", "largest such image"];
    for (row, reason) in rows.iter().sorted_by_key(|row| row.text("params")).zip_eq(reasons) {
        assert_eq!(row.text("status"), if reason.is_empty() { "ok" } else { "skipped" }, "{row:?}");
        assert_has(row.text("reason"), reason);
    }
}

#[test]
fn files_give_their_lengths_and_can_be_swept() {
    let sandbox = with_source(include_str!("../kernels/spmv.cl"));
    for (name, rows) in [("small", 3), ("large", 200)] {
        // Row r has the entries 1 and 2, in columns r and 0.
        let words = |values: Vec<i32>| npy("<i4", values.len(), bytemuck::cast_slice(&values));
        sandbox
            .write(&format!("{name}-starts.npy"), words((0..=rows).map(|row| 2 * row).collect()));
        sandbox.write(
            &format!("{name}-columns.npy"),
            words((0..rows).flat_map(|row| [row, 0]).collect()),
        );
        sandbox.write(&format!("{name}-entries.npy"), floats((0..rows).flat_map(|_| [1.0, 2.0])));
        sandbox.write(&format!("{name}-y.npy"), floats((0..rows).map(|row| row as f32)));
    }
    let kernel = "entry = 'spmv'\ndefine = { rows = 'starts.length - 1' }\nglobal = 'rows'\nguarded = true\nargs = [
        { arg = 'input int', name = 'starts', values = '{MATRIX}-starts.npy' }, { arg = 'input int', values = '{MATRIX}-columns.npy' },
        { arg = 'input float', values = '{MATRIX}-entries.npy' }, { arg = 'input float[rows]', values = 'indices' },
        { arg = 'output float', expected = '{MATRIX}-y.npy' }, 'int = rows']";
    let rows = sandbox
        .run(&config(kernel, "params = { MATRIX = ['small', 'large'] }\nwork_groups = [8, 16]"), 0);
    assert_all_ok(&rows, 4);
    assert_eq!(column(&rows, "params").iter().unique().count(), 2);
    let missing =
        sandbox.run_with(&config(kernel, "params = { MATRIX = 'other' }"), &["--dry-run"]);
    assert_has(&missing.expect(2).stderr, "cannot read other-starts.npy");
}

#[test]
fn a_program_may_be_several_files_and_a_foreign_binary_is_skipped() {
    let sandbox = with_source(
        "// A comment.\nR\"(\n__kernel void k(__global int *out, const int N) { out[get_global_id(0)] = twice(N); }\n)\"\n",
    );
    sandbox.write("first.cl", "int twice(int x) { return 2 * x; }");
    sandbox.write("k.bin", "no binary");
    let several =
        config("args = ['output int[N]', 'int = N']\nproblem = 'N'", "params = { N = [4, 8] }")
            .replace("'k.cl'", "['first.cl', 'k.cl']");
    let foreign = "\n[kernel.other]\nbinary = 'k.bin'\nargs = ['output int[1]']\n[[sweep]]\nkernels = 'other'";
    let rows = sandbox.run(&(several + foreign), 0);
    assert_eq!(column(&rows, "status"), ["ok", "ok", "skipped"]);
    assert_has(rows[2].text("reason"), "not one for this device");
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn extra_spirv_runs_where_the_device_takes_it() {
    let sandbox = Sandbox::new().drivers(&[&std::env::var_os("INTEL_OPENCL").unwrap()]);
    sandbox.write("k.spv", include_bytes!("../kernels/triple.spv"));
    sandbox.write("out.npy", floats((0..64).map(|i| 3.0 * i as f32)));
    let kernel = "entry = 'triple'\nargs = [{ arg = 'inout float', values = 'indices', expected = 'out.npy' }]";
    assert_all_ok(&sandbox.run(&config(kernel, "").replace("k.cl", "k.spv"), 0), 1);
}

#[test]
fn init_writes_a_config_that_runs_from_the_signatures_alone() {
    for source in
        [include_str!("../../configs/arguments.cl"), include_str!("../../configs/histogram.cl")]
    {
        let sandbox = with_source(source);
        sandbox.clsweep(&["init", "k.cl"]).expect(0);
        let config = sandbox.read("k.toml");
        assert_has(&config, "guess: ");
        sandbox.clsweep(&["run", "k.toml", "--dry-run"]).expect(0);
        assert_has(&sandbox.clsweep(&["init", "k.cl"]).expect(2).stderr, "exists already");
    }
    let sandbox = with_source(
        "__kernel void copy(__global float *in, __global float *out, int width) {
            out[get_global_id(1) * width + get_global_id(0)] = FACTOR * in[get_global_id(0)]; }",
    );
    sandbox.clsweep(&["init", "k.cl"]).expect(0);
    let config = sandbox.read("k.toml");
    for part in ["\"input float\",  # in", "\"inout float\",  # out", "int = side", "FACTOR = 16"] {
        assert_has(&config, part);
    }
    assert_all_ok(&sandbox.run(&format!("{config}{ONCE}"), 0), 6);
}
