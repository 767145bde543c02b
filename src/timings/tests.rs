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
                .map(|point| format!("{}={}", point.size.0, point.time / 1e3))
                .join(" ")
        )
    };
    Ok(parse(text)?.columns.iter().map(describe).join("; "))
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
        ("size,group size,a (ms)\n1K,64,2", "unclear which column holds the sizes"),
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

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_table_panics_the_reader_or_the_findings(body in "([0-9]{1,4}[.,KMé]?[0-9]{0,3}[;\"]?;[0-9.,e-]{0,5}\n){0,12}") {
        if let Ok(timings) = parse(&format!("size;a (ms)\n{body}")) {
            let findings = crate::analysis::findings::Findings::of_table(timings.columns);
            prop_assert!(findings.cliffs.iter().all(|shared| shared.lead().cliff.factor.is_finite()));
        }
    }
}
