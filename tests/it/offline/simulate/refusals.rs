//! Bad input exits 2, prints no result, and names the file, the line and the cause.

use std::fs::{self, File};

use super::{EXAMPLE, Folder};

#[track_caller]
fn rejects(file: impl AsRef<[u8]>, reason: &str) {
    Folder::with(file)
        .refuses("simulate usage.csv --sku F2 -o csv", &format!("usage.csv: {reason}"));
}

#[test]
fn rejects_values_that_are_no_usage() {
    for (cell, reason) in [
        ("-1", "cu \"-1\" is negative"),
        ("lots", "cu \"lots\" is not a number"),
        ("NaN", "cu \"NaN\" is not a number"),
        ("inf", "cu \"inf\" is not a number"),
        ("", "cu is empty"),
        ("1e30", "this row comes to more than the limit of 10^12 CU-seconds"),
        ("1,5", "\"5\" is beyond the header's last column"),
        ("\"1,5\"", "cu \"1,5\" is not a number whose decimal mark is '.'"),
    ] {
        rejects(format!("time,cu\n0,0.5\n30,{cell}\n"), &format!("line 3: {reason}"));
    }
    rejects("time,cu_seconds,duration\n0,1,-5\n", "line 2: duration \"-5\" is negative");
    rejects("time,class,cu\n0,Batch,1\n", "line 2: class \"Batch\" is not Interactive, Realtime");
}

#[test]
fn names_the_line_that_an_editor_shows() {
    for end in ["\n", "\r\n", "\r"] {
        let lines = ["Title", "", "time,cu,note", "0,1,\"two", "lines\"", "", "", "30,x", ""];
        rejects(lines.join(end), "line 8: cu \"x\" is not a number");
    }
}

#[test]
fn rejects_what_could_be_read_in_two_ways() {
    rejects(
        "time,cu\n01/02/2027 10:00,1\n01/03/2027 10:00,1\n",
        "line 2: time \"01/02/2027 10:00\" could be day-first or month-first; say which with --time-format",
    );
    for number in ["46389.4167", "20270102", "202701021000"] {
        let reason = format!("line 2: time \"{number}\" could be Unix seconds, or a date");
        rejects(format!("time,cu\n{number},1\n"), &reason);
    }
    rejects("time;cu\n0;1.250\n", "line 2: cu \"1.250\" could have decimals or thousands");
    rejects("time,cu\n0,\"1,250\"\n", "line 2: cu \"1,250\" could have decimals or thousands");
    rejects("time,cu,cu_seconds\n0,1,1\n", "line 1: the header has both cu and cu_seconds");
    rejects("time,cu,CU\n0,1,1\n", "line 1: the header has two columns \"CU\"");
    rejects("time,cu,duration\n0,1,1\n", "line 1: duration goes with cu_seconds");
}

#[test]
fn rejects_times_that_are_none() {
    for time in
        ["2027-02-30", "10:00", "Total", "1969-12-31", "2027-01-02 10:00 CET", "1798884000000000"]
    {
        rejects(format!("time,cu\n{time},1\n"), &format!("line 2: time \"{time}\" is not a date"));
    }
    rejects("time,cu\n13/01/2027,1\n01/14/2027,1\n", "line 3: time \"01/14/2027\" is not a date");
    Folder::with("time,cu\n2027-01-02,1\n").refuses(
        "simulate usage.csv --sku F2 --time-format %d/%m/%Y",
        "line 2: time \"2027-01-02\" does not fit --time-format",
    );
}

#[test]
fn rejects_a_span_past_the_limit_at_the_stray_row() {
    let around = |stray| format!("time,cu\n2027-01-02,1\n{stray},1\n2027-01-04,1\n");
    rejects(
        around("2207-01-03"),
        "line 3: 2207-01-03T00:00:00Z is too far from 2027-01-02T00:00:00Z on line 2: a run spans at most 1827 days",
    );
    rejects(around("2007-01-03"), "line 3: 2007-01-03T00:00:00Z is too far from 2027-01-04");
    rejects("time,cu_seconds,duration\n0,1,1e300\n", "line 2: this duration is too long");
    Folder::with(EXAMPLE).refuses("plan usage.csv --tail 73000d", "--tail is too long");
    Folder::with(around("2027-06-03"))
        .and_spec("sku: F2, timepoint: 1s, smoothing: {background: 1h}, throttling: {backgroundRejectionAfter: 1h}")
        .refuses("simulate usage.csv --capacity capacity.yaml", "a run spans at most 115 days");
}

#[test]
fn rejects_what_would_drop_a_row() {
    rejects("time,pod,cu\n0,a,1\n0,b,2\n", "line 3: line 2 already gives cu for this time");
    rejects("0,1\ntime,cu\n30,1\n", "line 1: this row of usage is above the header");
    rejects("time,cu,note\n0,1,\"open\n30,1,\n", "line 2: a quote is opened and never closed");
    rejects("time,cu\n,1\n", "line 2: time is empty");
}

#[test]
fn rejects_names_that_would_steer_a_terminal() {
    rejects(
        "time,cu,user\n0,1,a\x1b[2J\n",
        r#"line 2: user "a\u{1b}[2J" holds a line break or another control"#,
    );
}

#[test]
fn rejects_files_without_usage() {
    rejects("", "it is empty");
    rejects("time,cu\n", "line 1: there are no rows below the header");
    rejects(
        "timestamp,value\n0,1\n",
        r#"line 1: the header has no column time, only ["timestamp", "value"]; name one with --column time=HEADER"#,
    );
    rejects(b"time,cu,user\n0,1,caf\xe9\n", "line 2: this is not UTF-8 text");
    let folder = Folder::with(EXAMPLE);
    folder.refuses("plan absent.csv", "absent.csv: No such file");
    folder.refuses("plan usage.csv --column user=owner", "the header has no column \"owner\"");
    File::create(folder.path("huge.csv")).unwrap().set_len(2 << 30).unwrap();
    folder.refuses("plan huge.csv", "huge.csv: it is larger than the limit of 1 GiB");
}

#[test]
fn rejects_a_manifest_that_the_api_server_would() {
    let simulate = "simulate usage.csv --capacity capacity.yaml";
    for (spec, reason) in [
        ("sku: F2, autoscal: {}", "unknown field `autoscal`"),
        ("sku: F2, autoscal: {}", "line 4"),
        ("sku: F2, throttling: {delay: 999999h}", "spec.throttling.delay must be at most 1h"),
        ("sku: 2", "is not a SKU"),
        (
            "sku: F8, autoscale: {maxSku: F4}",
            "capacity.yaml: spec.autoscale.maxSku must be at least spec.sku",
        ),
    ] {
        Folder::with(EXAMPLE).and_spec(spec).refuses(simulate, reason);
    }
    let folder = Folder::with(EXAMPLE);
    fs::write(folder.path("capacity.yaml"), "kind: Namespace\n---\nkind: Capacity\n").unwrap();
    folder.refuses(simulate, r#"it must hold one Capacity, but holds ["Namespace", "Capacity"]"#);
}

#[test]
fn rejects_options_that_make_no_sense() {
    let folder = Folder::with(EXAMPLE).and_spec("sku: F2, namespaceSelector: {}");
    for (line, reason) in [
        ("simulate usage.csv", "--sku"),
        ("simulate usage.csv --sku F2 --scale 0", "write a number above 0"),
        ("simulate usage.csv --sku F2 --html ./usage.csv", "--html would overwrite"),
        ("plan usage.csv --column cu=a --column cu=b", "--column cu=… is given more than once"),
        ("plan usage.csv --column cores=a", "write FIELD=HEADER"),
        ("plan usage.csv -n etl", "cannot be used with"),
        ("plan --prometheus unused --scale 2", "cannot be used with"),
        ("plan --prometheus unused -n a\"}", "write lower-case letters"),
        ("plan --prometheus unused --since 7300d", "the period is too long"),
        ("plan --prometheus unused --from 2207-01-02", "the period must be in the past"),
        ("plan --prometheus unused --capacity capacity.yaml", "name each namespace with -n"),
        ("plan --prometheus unused", "URL must be http"),
    ] {
        folder.refuses(line, reason);
    }
    assert_eq!(fs::read_to_string(folder.path("usage.csv")).unwrap(), EXAMPLE);
}
