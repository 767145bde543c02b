use proptest::prelude::*;

use super::*;

/// Shows each column as `name size=microseconds …`.
fn read(text: &str) -> Result<String> {
    let describe = |(name, curve): &(String, Curve)| {
        format!(
            "{name} {}",
            curve
                .points
                .iter()
                .map(|point| format!("{}={}", point.size.amount, point.time / 1e3))
                .join(" ")
        )
    };
    Ok(parse(text)?.series.iter().map(describe).join("; "))
}

#[test]
fn a_table_reads_the_same_however_it_is_saved() {
    let forms = [
        "size,a (ms),b (ms)\n1K,0.5,1.25\n1M,1500,\n",
        "size;a (ms);b (ms)\r\n1K;0,5;1,25\r\n1M;1.500;\r\n",
        "size\ta [us]\tb_s\n1024\t500\t1.25e-3\n1048576\t1 500 000\tn/a\n",
        "sep=;\nTimes (ms), by me;;\n\n;Size (KiB);a in ms;b, µs\n;1024;1500;-\n;;;\n;1;0,5;1250\nmeasured twice;;;\n",
        "\"a (ms)\", \"b (ms)\", \"bytes\", GB/s\n\"1,500.0\",,\"1,048,576\",3\n0.5 ms, 1250 us, 1 KB,4\n",
        "size,a,b (ms)\nKiB,[us],ms\n1,500,1.25\n1024,1500000,\n",
        "size,a,b,rate\n-,ms,ms,GB/s\n1K,0.5,1.25,3\n1M,1500,,4\n",
        "size,buffer,time (ms)\n1K,a,0.5\n1K,b,1.25\n1M,a,1500\n",
        "buffer,device,run,size,ms,GB/s\na,X,1,1K,0.4,1\na,X,2,1K,0.6,2\na,X,1,1M,1500,3\nb,X,1,1K,1.25,4\n",
        "size,a (ms),stddev (ms),b (ms),stddev (ms)\n1K,0.5,0,1.25,0.1\n1M,1500,9,,\n",
        "size,a_min_ms,a_mean_ms,a_max_ms,b_min_ms,b_median_ms\n1K,0.4,0.5,9,1,1.25\n1M,1400,1500,1600,,\n",
        "size,buffer,min (ms),avg time (ms),std dev (ms)\n1K,a,0.4,0.5,0.1\n1K,b,1,1.25,0.1\n1M,a,9,1500,9\n",
        "size,buffer,stat,ms\n1K,a,sd,0\n1K,a,mean,0.5\n1K,b,mean,1.25\n1K,b,sd,0.1\n1M,a,mean,1500\n",
        "size,a run 1 (ms),a run 2 (ms),b trial1 (ms),b trial2 (ms)\n1K,0.4,0.6,1.25,\n1M,1500,,,\n",
        "n,a (ms),b (ms)\n1K,0.4,1.25\n1M,1500\nn,a (ms),b (ms)\n1K,0.6,1.25\n",
    ];
    for form in forms {
        assert_eq!(read(form).unwrap(), "a 1024=500 1048576=1500000; b 1024=1250", "{form}");
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_named() {
    let cases = [
        (
            "size;a (ms)\n1K;1,234\n2K;2",
            "line 2: `1,234` could have a decimal mark or a thousands separator",
        ),
        ("size;a (ms)\n1K;1,5\n2K;2.5", "line 3 has `2.5` and line 2 has `1,5`"),
        ("size,a (ms)\n1K,1,5\n2K,2,5", "line 2: `5` lies beyond the header's last column"),
        ("size,a,b\n1K,1,2", "no header above line 2 has a unit of time"),
        ("size,a (ms)\n1K,1\n2K,fast", "line 3: column `a`: `fast` is not a time"),
        ("size,a (ms)\n1K,1\n2K,0", "`0` is less than a nanosecond"),
        ("size,a (ms)\n1K,1\nTotal,3", "line 3: `Total` is not a size"),
        ("size,a (ms)\n1K,1\n,3", "line 3: the size is missing"),
        ("size,a (ms),a (us)\n1K,1,2", "two columns are named `a`"),
        ("in size,out size,a (ms)\n1K,64,2", "unclear which column holds the sizes"),
        (
            "size,a (ms),b (ms),stddev (ms)\n1K,1,2,3",
            "unclear which series column `stddev` describes",
        ),
        ("size,buffer,ms\n1K,a,1\n2K,,2\n1K,b,1\n2K,,2", "line 3: column `buffer` is empty"),
        (
            "size,k,ms\n1,7,1\n2,7,1\n3,7,1\n4,7,1\n5,7,1\n5,8,1",
            "unclear whether column `k` tells series apart",
        ),
        ("", "found no row"),
    ];
    for (text, cause) in cases {
        let message = format!("{:#}", read(text).unwrap_err());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_column_that_is_left_out_is_named() {
    let timings = parse("size,a (ms),b (GB/s),c (ms)\n1K,1,2,").unwrap();
    assert_eq!(
        timings.warnings,
        [
            "column `b (GB/s)` has no unit of time in its header, and is left out",
            "column `c` is empty"
        ]
    );
}

fn names(text: &str) -> String {
    parse(text).unwrap().series.iter().map(|(name, _)| name).join("; ")
}

#[test]
fn only_columns_that_tell_rows_of_one_size_apart_name_series() {
    let cases = [
        (
            "size,group size,ms\n1K,64,1\n1K,128,2\n2K,64,2\n2K,128,4",
            "group size 64; group size 128",
        ),
        (
            "size,on,by,ms\n1K,cpu,a,1\n1K,cpu,b,1\n1K,gpu,a,1\n2K,gpu,a,1\n2K,cpu,b,1",
            "cpu, a; cpu, b; gpu, a",
        ),
        ("size,by,up (ms),down (ms)\n1K,a,1,2\n1K,b,1,2", "a, up; a, down; b, up; b, down"),
        ("size,by,ms\n1000,a,1\n2000,a,2\n1024,b,1\n2048,b,2", "a; b"),
        ("size,route,t (ms)\n1K,staged,1\n2K,staged,2\n4K,pinned,3\n8K,pinned,4", "t"),
        ("size,elements,watts,t (ms)\n4,1,70.1,1\n4,1,71.5,1\n8,2,72.9,2\n8,2,70.4,2", "t"),
    ];
    for (text, series) in cases {
        assert_eq!(names(text), series, "{text}");
    }
}

#[test]
fn a_name_that_only_sounds_like_a_statistic_keeps_its_series() {
    assert_eq!(names("size,max_pool (ms),conv (ms)\n1K,1,2"), "max_pool; conv");
    assert_eq!(
        names("size,mean filter (ms),median filter (ms)\n1K,1,9"),
        "median filter; mean filter"
    );
    assert_eq!(names("size,sum (ms),min (ms)\n1K,1,2"), "sum; min");
}

#[test]
fn a_spread_is_its_series_band_and_other_statistics_are_named_as_left_out() {
    let timings = parse("size,min (us),mean (us),stddev (us)\n1K,8,10,1").unwrap();
    let [(name, curve)] = &timings.series[..] else { panic!("{timings:?}") };
    let (low, high) = curve.points[0].total.interval.unwrap();
    assert_eq!((name.as_str(), low.0, high.0), ("mean", 9000, 11000));
    assert!(timings.warnings[0].ends_with("left out: `min`"), "{timings:?}");
}

#[test]
fn sizes_count_elements_where_the_table_says_so() {
    let unit_of = |table: &str| parse(table).unwrap().series[0].1.points[0].size.unit_of_cost();
    let unit = |header: &str, size: &str| unit_of(&format!("{header},a (ms)\n{size},1"));
    for header in ["elements", "N", "size (floats)", "num_elements"] {
        assert_eq!(unit(header, "4096"), "element", "{header}");
    }
    assert_eq!(unit_of("size,a\nelements,ms\n8,1"), "element");
    for (header, size) in [("size", "4096"), ("n", "4 KB"), ("length (bytes)", "4096")] {
        assert_eq!(unit(header, size), "byte", "{header}");
    }
}

#[test]
fn more_series_or_sizes_than_the_limit_are_refused() {
    let error = |rows: String| parse(&format!("size,by,ms\n{rows}")).unwrap_err().to_string();
    assert!(
        error((0..201).map(|series| format!("1,s{series},1\n")).collect()).contains("limit is 200")
    );
    assert!(
        error((1..=10_001).map(|size| format!("{size},a,1\n")).collect()).contains("10000 sizes")
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_table_panics_the_reader_or_the_findings(body in "([0-9]{1,4}[.,KMé]?[0-9]{0,3}[;\"]?;[0-9.,e-]{0,5}\n){0,12}") {
        if let Ok(timings) = parse(&format!("size;a (ms)\n{body}")) {
            let findings = crate::analysis::findings::Findings::of_table(timings.series);
            prop_assert!(findings.cliffs.iter().all(|shared| shared.lead().cliff.factor.is_finite()));
        }
    }
}
