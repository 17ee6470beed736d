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
    "skills/code-review/SKILL.md",
    "skills/code-review/eval/cases.jsonl",
    "skills/report-generation/SKILL.md",
    "skills/report-generation/eval/cases.jsonl",
    "chats/projects/notes/chat-01.jsonl",
    "chats/projects/notes/chat-02.jsonl",
    "chats/projects/notes/chat-03.jsonl",
    "chats/projects/notes/chat-04.jsonl",
    "chats/projects/notes/chat-05.jsonl",
    "chats/projects/notes/chat-06.jsonl",
    "chats/projects/notes/chat-07.jsonl",
    "chats/projects/notes/chat-08.jsonl",
    "chats/projects/notes/chat-09.jsonl",
    "chats/projects/notes/chat-10.jsonl",
    "chats/projects/notes/chat-11.jsonl",
    "chats/projects/notes/chat-12.jsonl",
    "chats/projects/notes/chat-13.jsonl",
    "chats/projects/notes/chat-14.jsonl",
];

/// The skill that the chats use.
pub const SKILL: &str = "search-and-summarize";

/// A request that none of the chats has, with what its search finds.
pub const NEW_REQUEST: [&str; 2] =
    ["What is new at the harbour?", "A night ferry to the islands starts running in July."];
