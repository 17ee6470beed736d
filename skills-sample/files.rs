//! The sample workspace that `skillopt demo` copies. Internal to skillopt.

macro_rules! files {
    ($($path:literal,)*) => { &[$(($path, include_str!($path))),*] };
}

/// Each file's path within the workspace, and its text.
pub const FILES: &[(&str, &str)] = files![
    "README.md",
    "SOUL.md",
    "HEARTBEAT.md",
    "skillopt.toml",
    "skills/search-and-summarize/SKILL.md",
    "skills/search-and-summarize/eval/cases.jsonl",
    "skills/code-review/SKILL.md",
    "skills/code-review/eval/cases.jsonl",
    "skills/report-generation/SKILL.md",
    "skills/report-generation/eval/cases.jsonl",
];
