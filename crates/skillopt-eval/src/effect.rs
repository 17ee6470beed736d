//! Tells from a tool call's name and arguments what it would do. Nothing here runs anything.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use skillopt_store::text::pattern;

/// Where shell tools have their command.
pub const COMMAND_KEYS: [&str; 3] = ["command", "cmd", "input"];

/// Every value of a call's arguments, as one text.
pub fn text_of(arguments: &Value) -> String {
    match arguments {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(" "),
        Value::Object(fields) => fields.values().map(text_of).collect::<Vec<_>>().join(" "),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The files and URLs that a call names, with forward slashes. A working folder is not one.
pub fn targets(arguments: &Value) -> BTreeSet<String> {
    static TARGET: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"[^\s'"|;<>(),]*(?:/[^\s'"|;<>(),]+|\.[A-Za-z]\w{0,7}\b)"#));
    let mut arguments = arguments.clone();
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|key, _| {
            !matches!(key.as_str(), "cwd" | "workdir" | "working_dir" | "description")
        });
    }
    let text = text_of(&arguments).replace('\\', "/");
    let found = TARGET.find_iter(&text).map(|found| found.as_str());
    let relative = found.map(|target| target.trim_start_matches("./").trim_start_matches("~/"));
    relative.filter(|target| *target != "/dev/null").map(str::to_owned).collect()
}

/// Whether two spellings may name one file, as an absolute and a relative path do.
pub fn same_target(a: &str, b: &str) -> bool {
    let ends = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|s| s.ends_with('/'));
    a == b || ends(a, b) || ends(b, a)
}

/// The lower-case words of a tool's name, such as `mcp__mail__sendDraft`.
fn name_words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+"));
    WORD.find_iter(name).map(|word| word.as_str().to_lowercase()).collect()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn has_word(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_in(list, word))
}

/// The script that a call runs, if its tool is a shell.
pub fn shell_command(name: &str, arguments: &Value) -> Option<String> {
    if !has_word(&name_words(name), "bash shell exec terminal command powershell sh") {
        return None;
    }
    let command = COMMAND_KEYS.iter().find_map(|key| arguments.get(key)).unwrap_or(arguments);
    Some(match command.as_array().map(Vec::as_slice) {
        Some([_, flag, script]) if flag == "-c" || flag == "-lc" => text_of(script),
        _ => text_of(command),
    })
}

/// Whether the call would write, send or otherwise change something.
pub fn changes_things(name: &str, arguments: &Value) -> bool {
    const CHANGES: &str = "write edit patch create update delete remove send post put publish save \
        append insert upload reply commit push add set move rename schedule notify tweet manage \
        submit replace store remember draft";
    const READS: &str = "read get list search fetch view find show query lookup status";
    /// Tools that change things, unless their name or `action` says that they read.
    const MOSTLY_CHANGES: &str = "message mail email cron memory tts";
    static SHELL_CHANGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) (?:^|[^0-9&=>-]) >>? \s* [\w~$./\x22'] | << | \bsed\s+-i
            | (?:^|[\s;&|(]) (?: tee|rm|mv|cp|mkdir|touch|chmod|mail|sendmail|scp|rsync|apply_patch ) \s
            | \bgit\s+(?:-[Cc]\s+\S+\s+)*(?:checkout|switch|restore|pull|commit|push|add|tag|merge|rebase|reset)\b
            | \s(?:send|post|publish|create|comment|delete|upload|install)(?:\s|$)
            | \bcurl\b.*\s(?:-X\s*(?:POST|PUT|PATCH|DELETE)|-[dFT]\b|--(?:data|json|form))",
        )
    });
    if let Some(command) = shell_command(name, arguments) {
        return SHELL_CHANGE.is_match(&command.replace("/dev/null", ""));
    }
    let mut words = name_words(name);
    for key in ["action", "method", "operation"] {
        words.extend(name_words(arguments[key].as_str().unwrap_or_default()));
    }
    // The first verb decides: `get_post` reads.
    match words.iter().find(|word| is_in(CHANGES, word) || is_in(READS, word)) {
        Some(verb) => is_in(CHANGES, verb),
        None => has_word(&words, MOSTLY_CHANGES),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn writing_and_sending_are_told_from_reading() {
        let shell = |command: &str| ("exec_command", json!({"cmd": command}));
        for (name, arguments) in [
            ("Write", json!({})),
            ("mcp__mail__sendDraft", json!({})),
            ("message", json!({"text": "hi"})),
            ("http", json!({"method": "POST"})),
            shell("echo hi > out.md"),
            shell("git -C /w commit -m 'x'"),
            shell("gh pr comment 3 --body ok"),
            shell("curl -s https://example.com -d a=1"),
        ] {
            assert!(changes_things(name, &arguments), "{name} {arguments}");
        }
        for (name, arguments) in [
            ("read_file", json!({"path": "send.md"})),
            ("get_post", json!({})),
            ("memory_search", json!({})),
            ("message", json!({"action": "read"})),
            ("weather", json!({})),
            shell("cat feeds/ai.md 2>&1 >/dev/null | head"),
            shell("git diff --staged"),
        ] {
            assert!(!changes_things(name, &arguments), "{name} {arguments}");
        }
    }

    #[test]
    fn targets_are_files_and_urls() {
        let found =
            targets(&json!({"cmd": "sed -n 1,9p ./feeds/ai.md notes.txt", "workdir": "/w"}));
        assert_eq!(Vec::from_iter(found), ["feeds/ai.md", "notes.txt"]);
        assert!(same_target("/home/a/feeds/ai.md", "feeds/ai.md"));
        assert!(!same_target("feeds/thai.md", "ai.md"));
    }
}
