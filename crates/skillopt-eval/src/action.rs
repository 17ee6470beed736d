//! What a tool call does, in a few words that are the same in every chat and on every host.

use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;

use crate::case::ToolCall;
use crate::effect::{changes_things, shell_command, targets, text_of};

/// An action has a program and up to two subcommands, as in `gh pr create`.
const MOST_WORDS: usize = 3;
/// Shell words that only set the scene for the command that matters.
const SETUP_COMMANDS: [&str; 16] = [
    "cd", "echo", "export", "set", "sleep", "true", "pushd", "popd", "for", "do", "done", "if",
    "then", "else", "fi", "while",
];

/// The call's actions, in order: `git commit` for a command, `edit *.go` for a change to a file,
/// and else the tool's name. There is at least one.
pub fn actions(call: &ToolCall) -> Vec<String> {
    let found = match shell_command(&call.name, &call.arguments) {
        Some(command) => commands(&command),
        None => Vec::from_iter(edited_ending(call).map(|ending| format!("edit *.{ending}"))),
    };
    if found.is_empty() { vec![call.name.clone()] } else { found }
}

/// Whether the call does `action`, or a narrower one: `git commit` also does `git`.
pub fn does(call: &ToolCall, action: &str) -> bool {
    let is_within = |own: &String| {
        own.strip_prefix(action).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    actions(call).iter().any(is_within)
}

/// The call as a person would quote it: a command, or else the tool with its arguments.
pub fn quoted(call: &ToolCall) -> String {
    match (shell_command(&call.name, &call.arguments), call.arguments.as_str()) {
        (Some(command), _) => command,
        (None, Some(text)) => format!("{} {text}", call.name),
        (None, None) if call.arguments.is_null() => call.name.clone(),
        (None, None) => format!("{} {}", call.name, call.arguments),
    }
}

/// What a pattern is tried on: the command, or else the arguments' values.
pub(crate) fn content(call: &ToolCall) -> String {
    shell_command(&call.name, &call.arguments).unwrap_or_else(|| text_of(&call.arguments))
}

/// Whether the call would write, send or otherwise change something.
pub fn is_change(call: &ToolCall) -> bool {
    changes_things(&call.name, &call.arguments)
}

fn edited_ending(call: &ToolCall) -> Option<String> {
    let is_path = |key: &&str| call.arguments[*key].is_string();
    let named = match ["file_path", "path", "file"].into_iter().find(is_path) {
        Some(key) => targets(&call.arguments[key]),
        // A patch names its file in its first lines.
        None if call.name.contains("patch") => {
            targets(&text_of(&call.arguments).lines().take(2).collect::<Vec<_>>().join(" ").into())
        }
        None => return None,
    };
    let (_, ending) = named.first()?.rsplit('/').next()?.rsplit_once('.')?;
    is_change(call).then(|| ending.to_lowercase())
}

/// The first command of each pipeline in a script.
fn commands(script: &str) -> Vec<String> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)"(?:[^"\\]|\\.)*"|'[^']*'"#));
    static BETWEEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"&&|\|\||[;\n(){}]"));
    // After the place where a long command was cut, nothing tells text from commands.
    let script = script.split("[…").next().unwrap_or_default();
    let script = without_documents(script).replace("\\\n", " ");
    let script = QUOTED.replace_all(&script, "…");
    // A quote that is left open would make commands of its text.
    let script = script.split(['"', '\'']).next().unwrap_or_default();
    let pipelines = BETWEEN.split(script).filter_map(|pipeline| pipeline.split('|').next());
    pipelines.filter_map(head).collect()
}

/// A script without the lines of its here-documents.
fn without_documents(script: &str) -> String {
    static OPENS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<<-?\s*['"]?(\w+)"#));
    let (mut kept, mut lines) = (Vec::new(), script.lines());
    while let Some(line) = lines.next() {
        kept.push(line);
        if let Some(opening) = OPENS.captures(line) {
            lines.find(|line| line.trim() == &opening[1]);
        }
    }
    kept.join("\n")
}

/// A command's program, and the plain words that follow it and its leading options.
fn head(command: &str) -> Option<String> {
    let is_plain = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_lowercase() || "-:".contains(c))
    };
    let mut words = command.split_whitespace().skip_while(|word| word.contains('='));
    let program = words.next()?.rsplit(['/', '\\']).next()?;
    if !program.starts_with(|c: char| c.is_ascii_alphabetic()) || SETUP_COMMANDS.contains(&program)
    {
        return None;
    }
    let subcommands = words.skip_while(|word| !is_plain(word)).take_while(is_plain);
    Some([program].into_iter().chain(subcommands).take(MOST_WORDS).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shell(command: &str) -> ToolCall {
        ToolCall::new("Bash", json!({"command": command, "description": "Do it"}), "")
    }

    #[test]
    fn a_script_is_named_by_its_commands() {
        let commit = "cd /w && git -C /w add \\\n a.go\ngit commit -m \"$(cat <<'EOF'\nfix: it's \"done\"; go on\nEOF\n)\"";
        assert_eq!(actions(&shell(commit)), ["git add", "git commit"]);
        assert_eq!(actions(&shell("CI=1 ./bin/go test ./... | tail -5")), ["go test"]);
        assert_eq!(actions(&shell("gh pr create --fill")), ["gh pr create"]);
        assert_eq!(actions(&shell("echo hi")), ["Bash"]);
        assert!(does(&shell("git push origin main"), "git push"));
        assert!(!does(&shell("git pushall"), "git push"));
    }

    #[test]
    fn hosts_agree_on_an_action() {
        let of = |name, arguments| actions(&ToolCall::new(name, arguments, ""));
        assert_eq!(of("shell", json!({"command": ["bash", "-lc", "git status"]})), ["git status"]);
        assert_eq!(
            of("Edit", json!({"file_path": "/w/a.go", "new_string": "b.md"})),
            ["edit *.go"]
        );
        let patch = json!("*** Begin Patch\n*** Update File: src/a.go\n+import \"b.md\"");
        assert_eq!(of("apply_patch", patch), ["edit *.go"]);
        assert_eq!(of("Read", json!({"file_path": "/w/a.go"})), ["Read"]);
    }
}
