//! One libFuzzer program for all five parsers. `FUZZ_TARGET` says which it feeds.

#![no_main]

mod reply;
mod soul;
mod spec;
mod transcript;

use std::path::PathBuf;
use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "skill" => skillopt_core::invariants::fuzz,
        "soul" => soul::fuzz,
        "reply" => reply::fuzz,
        "transcript" => transcript::fuzz,
        "spec" => spec::fuzz,
        _ => panic!("set FUZZ_TARGET to skill, soul, reply, transcript or spec"),
    });

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));

/// An empty folder, for the readers that take a path. A `TMPDIR` in memory makes them faster.
fn scratch() -> PathBuf {
    let dir = std::env::temp_dir().join(format!("skillopt-fuzz-{}", std::process::id()));
    let _ = std::fs::remove_dir_all(&dir);
    std::fs::create_dir_all(&dir).expect("a scratch folder can be made");
    dir
}

/// Text with LF line ends as a Windows editor saves it, unless `data` is something else.
fn as_on_windows(data: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(data).ok().filter(|text| !text.contains(['\r', '\0', '\u{feff}']))?;
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
}
