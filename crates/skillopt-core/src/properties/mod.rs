//! Property tests. Their seed is fixed, so a failure comes back on every run. `PROPTEST_CASES` and
//! `PROPTEST_RNG_SEED` search further.

mod editor;
mod store;

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use crate::{Skill, Workspace};

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A workspace with one skill, which lasts as long as the folder.
fn workspace(skill: &[u8], config: &str) -> (TempDir, Workspace, Skill) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(dir.path().join("skills/news")).unwrap();
    std::fs::write(dir.path().join("skills/news/SKILL.md"), skill).unwrap();
    std::fs::write(dir.path().join("skillopt.toml"), config).unwrap();
    let workspace = Workspace::open(dir.path()).unwrap();
    let skill = workspace.skill("news").unwrap();
    (dir, workspace, skill)
}

/// `text` as UTF-8 without and with a byte order mark, or as UTF-16 in either order.
fn encode(text: &str, form: usize) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match form % 4 {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}
