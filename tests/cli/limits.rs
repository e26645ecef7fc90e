//! Input past a stated limit is refused, within a cap on memory and processor time.

use std::io::Write;

use crate::site::{JOBTRACE, Ran, Site};

fn capped_import(bytes: impl AsRef<[u8]>) -> Ran {
    let site = Site::new();
    site.write("input", bytes);
    Ran::of(site.prepare("/bin/sh").args([
        "-c",
        "ulimit -d 400000 && ulimit -t 60 && exec \"$0\" import input",
        JOBTRACE,
    ]))
}

#[test]
fn a_line_that_never_ends() {
    capped_import("x".repeat(40 << 20)).exits(3).says("longer than 16 MiB");
}

#[test]
fn a_host_list_of_billions() {
    capped_import("JobID|NodeList|State\n1|a[0-99999]b[0-99999]|NODE_FAIL\n")
        .exits(3)
        .says("input:2")
        .says("more than 524288 hosts");
    capped_import("NODELIST|STATE\na[0-99999]b[0-99999]|idle\n").exits(3).says("more than 524288 hosts");
}

#[test]
fn an_array_of_billions() {
    capped_import("JobID|State\n1_[0-4000000000]|PENDING\n").exits(3).says("array");
}

#[test]
fn nesting_without_end() {
    capped_import(r#"{"jobs":"#.repeat(100_000)).exits(3).says("nested more than 64 deep");
    capped_import(format!(r#"{{"jobs":[{{"name":{}{}}}]}}"#, "[".repeat(100_000), "]".repeat(100_000)))
        .exits(3)
        .says("cannot be read");
    capped_import(format!("<Data>{}", "<Job>".repeat(100_000))).exits(3).says("nested more than 16 deep");
}

#[test]
fn a_decompression_bomb() {
    let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
    let line = format!("[2026-03-01T08:00:00.000] {}\n", "x".repeat(1 << 16));
    (0..16_000).for_each(|_| packed.write_all(line.as_bytes()).unwrap());
    capped_import(packed.finish().unwrap()).exits(3).says("unpacks to over 500 times its size");
}
