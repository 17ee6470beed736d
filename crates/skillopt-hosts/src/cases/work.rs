//! What an agent did in a turn, apart from looking around.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::Call;

/// Parts of the names of tools that change files.
const EDITS: &[&str] = &["write", "edit", "patch", "replace"];
/// Parts of the names of tools that only read, or keep the agent's own notes.
const LOOKS: &[&str] = &[
    "read",
    "view",
    "grep",
    "glob",
    "search",
    "fetch",
    "list",
    "todo",
    "taskcreate",
    "taskupdate",
    "taskget",
    "taskoutput",
    "plan",
    "question",
    "skill",
    "memory",
    "stdin",
];
/// Tools that hand work to another agent.
const DELEGATES: &[&str] =
    &["agent", "task", "sendmessage", "spawn", "spawn_agent", "sessions_spawn", "delegate_task"];
/// Programs that only show things, and the shell's own words.
const IDLE_PROGRAMS: &str = "cd ls cat head tail grep rg find echo printf pwd wc sed awk sort uniq \
    cut tr jq diff which test true sleep date nl tree export set if then else fi for do done while";
const IDLE_GIT: &str = "status diff log show branch blame grep remote fetch rev-parse ls-files";
/// Where agents put notes to themselves and passing files, which are no part of the job.
const NOTES: &[&str] = &[
    "/memory/",
    "memory.md",
    "claude.md",
    "agents.md",
    "user.md",
    "soul.md",
    "tools.md",
    "skill.md",
    "/.git/",
    "/scratchpad/",
    "commit_msg",
    "commit-msg",
    "commitmsg",
];

/// The files that some calls changed, and what else they set going.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Work {
    /// By the last part of their paths, which hosts write in more than one way.
    pub files: BTreeSet<String>,
    /// A tool's name, or a program with its subcommand: `git commit`.
    pub commands: BTreeSet<String>,
}

/// The few arguments that matter, so that a file's whole text is passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    #[serde(borrow, alias = "file_path", alias = "filePath", alias = "notebook_path")]
    path: Cow<'a, str>,
    #[serde(alias = "cmd")]
    command: Value,
}

impl Work {
    pub fn of(calls: &[Call]) -> Self {
        let mut work = Self::default();
        work.add(calls);
        work
    }

    pub fn add(&mut self, calls: &[Call]) {
        for call in calls.iter().filter(|call| call.loads_skill.is_none()) {
            let tool = call.name.rsplit("__").next().unwrap_or_default().to_ascii_lowercase();
            let is = |parts: &[&str]| parts.iter().any(|part| tool.contains(part));
            if is(LOOKS) {
                continue;
            }
            let given: Arguments<'_> = serde_json::from_str(&call.arguments).unwrap_or_default();
            match given.command {
                _ if is(EDITS) && !given.path.is_empty() => self.edit(&given.path),
                _ if is(EDITS) => patched(&call.arguments).for_each(|path| self.edit(path)),
                Value::String(script) => self.commands.extend(programs(&script)),
                // As in `["bash", "-lc", script]`.
                Value::Array(words) => {
                    let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
                    let script = words.iter().position(|word| ["-c", "-lc"].contains(word));
                    self.commands
                        .extend(programs(&words[script.map_or(0, |at| at + 1)..].join(" ")));
                }
                _ => drop(self.commands.insert(tool)),
            }
        }
    }

    fn edit(&mut self, path: &str) {
        let path = format!("/{}", path.to_lowercase().replace('\\', "/"));
        if !NOTES.iter().any(|note| path.contains(note)) {
            self.files.extend(path.rsplit('/').next().map(Into::into));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.commands.is_empty()
    }

    /// Whether it is known to have left something behind. Any other command may just have fetched
    /// what the answer says.
    pub fn has_changes(&self) -> bool {
        !self.files.is_empty() || self.commands.iter().any(|command| command.starts_with("git "))
    }

    /// Whether another agent did some of it, so that the chat does not show what was changed.
    pub fn delegates(&self) -> bool {
        self.commands.iter().any(|command| DELEGATES.contains(&command.as_str()))
    }

    /// Whether `later` goes over this again: the same files, or else the same commands.
    pub fn is_redone_by(&self, later: &Self) -> bool {
        match later.files.is_empty() {
            true => !self.commands.is_disjoint(&later.commands),
            false => !self.files.is_disjoint(&later.files),
        }
    }
}

/// The files of a patch, which may still be within a JSON string.
fn patched(patch: &str) -> impl Iterator<Item = &str> {
    let after = patch.split("*** ").filter_map(|part| Some(part.split_once(" File: ")?.1));
    after.filter_map(|rest| rest.lines().next()?.split("\\n").next())
}

/// The programs of a shell script that do more than show things.
fn programs(script: &str) -> Vec<String> {
    // A commit message or a file's text is no command.
    let script = script.split("<<").next().unwrap_or_default();
    let mut quote = None;
    let unquoted = script.chars().filter_map(|c| match quote {
        Some(mark) => (c == mark).then(|| quote = None).and(None),
        None if matches!(c, '"' | '\'') => quote.replace(c).or(Some('_')),
        None => Some(c),
    });
    let bare: String = unquoted.collect();
    bare.split(['\n', ';', '|', '&', '(']).filter_map(program).collect()
}

fn program(command: &str) -> Option<String> {
    let listed = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let mut words = command.split_whitespace().skip_while(|word| word.contains('='));
    let name = words.next()?.rsplit('/').next()?;
    if !name.starts_with(char::is_alphabetic) || listed(IDLE_PROGRAMS, name) {
        return None;
    }
    let mut second = words.next();
    while name == "git" && matches!(second, Some("-C" | "-c")) {
        second = words.nth(1);
    }
    let is_word = |word: &&str| word.bytes().all(|b| b.is_ascii_lowercase() || b == b'-');
    match second.filter(is_word).filter(|word| !word.starts_with('-')) {
        Some(verb) if name == "git" && listed(IDLE_GIT, verb) => None,
        Some(verb) => Some(format!("{name} {verb}")),
        None => Some(name.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn work(calls: &[(&str, Value)]) -> (String, String) {
        let call = |(name, arguments): &(&str, Value)| Call {
            name: (*name).into(),
            arguments: arguments.to_string(),
            ..Call::default()
        };
        let Work { files, commands } = Work::of(&calls.iter().map(call).collect::<Vec<_>>());
        (Vec::from_iter(files).join(", "), Vec::from_iter(commands).join(", "))
    }

    #[test]
    fn every_hosts_edits_and_commands_are_known_and_looks_and_notes_are_not() {
        let commit = "cd a && git status; git -C b commit -m 'one; make two' 2>&1 | tail -1";
        let calls = [
            ("Bash", json!({"command": commit})),
            ("exec_command", json!({"cmd": "CI=1 ./bin/go test ./... <<EOF\nrm it\nEOF"})),
            ("shell", json!({"command": ["bash", "-lc", "pytest -q"]})),
            ("mcp__mail__send", json!({"to": "kim"})),
            ("Edit", json!({"file_path": "C:\\src\\A.rs"})),
            ("apply_patch", json!({"input": "*** Begin Patch\n*** Update File: src/b.rs\n+x"})),
            ("Write", json!({"file_path": "/home/a/.claude/projects/p/memory/commits.md"})),
            ("TodoWrite", json!({})),
            ("Read", json!({"file_path": "c.rs"})),
        ];
        assert_eq!(work(&calls), ("a.rs, b.rs".into(), "git commit, go test, pytest, send".into()));
    }
}
