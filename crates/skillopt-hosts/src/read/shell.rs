//! The files that a shell command prints or changes. Nothing is run.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// The output is this file alone, from its start, and at most this many lines of it.
    Alone {
        lines: Option<u64>,
    },
    /// The output has some of the file, or more than the file.
    Read,
    Write,
}

const PRINTERS: &[&str] = &[
    "cat",
    "sed",
    "head",
    "tail",
    "nl",
    "bat",
    "less",
    "more",
    "awk",
    "type",
    "get-content",
    "gc",
];

/// Every word of `script` that may be a file which it prints or changes.
pub(crate) fn accesses(script: &str) -> Vec<(String, Access)> {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|[^;&|\n])+"#)
            .expect("a built-in pattern is valid")
    });
    let mut found = patched(script);
    // A backslash before the file's name is a Windows path, not an escape.
    let script = if script.contains("\\SKILL.md") { &script.replace('\\', "/") } else { script };
    let (mut folder, mut commands) = (String::new(), 0);
    for command in COMMAND.find_iter(script) {
        let words = shlex::split(command.as_str()).unwrap_or_default();
        let Some((program, arguments)) = words.split_first() else { continue };
        let program = program.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let files = match (program.trim_end_matches(".exe"), arguments) {
            ("cd", [to]) => {
                folder = within(&folder, to);
                continue;
            }
            ("sh" | "bash" | "zsh" | "pwsh" | "powershell", [_, .., inner]) => accesses(inner),
            (program, _) => files(program, arguments),
        };
        commands += 1;
        found.extend(files.into_iter().map(|(path, access)| (within(&folder, &path), access)));
    }
    for (_, access) in
        found.iter_mut().filter(|(_, access)| commands > 1 && *access != Access::Write)
    {
        *access = Access::Read;
    }
    found
}

/// The files that a patch in Codex's format changes.
pub(crate) fn patched(patch: &str) -> Vec<(String, Access)> {
    let headers = patch.lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(" File: "));
    headers.map(|(_, path)| (path.trim().to_owned(), Access::Write)).collect()
}

fn within(folder: &str, path: &str) -> String {
    match path.starts_with(['~', '$']) {
        true => path.to_owned(),
        false => Path::new(folder).join(path).to_string_lossy().into_owned(),
    }
}

fn files(program: &str, arguments: &[String]) -> Vec<(String, Access)> {
    let (mut found, mut plain) = (Vec::new(), Vec::new());
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word.strip_prefix('>').map(|rest| rest.trim_start_matches('>')) {
            Some("") => found.extend(words.next().map(|path| (path.to_owned(), Access::Write))),
            Some(path) => found.push((path.to_owned(), Access::Write)),
            None if word.starts_with("2>") => {}
            None => plain.push(word),
        }
    }
    let in_place =
        plain.iter().any(|w| ["-i", "-pi", "--in-place"].iter().any(|f| w.starts_with(f)));
    let access = match (program, plain.as_slice()) {
        ("sed" | "perl", _) if in_place => Access::Write,
        ("tee" | "set-content" | "add-content", _) => Access::Write,
        ("cp" | "mv", [.., target]) => return vec![((*target).to_owned(), Access::Write)],
        // What goes to a file was not shown to the model.
        _ if !found.is_empty() || !PRINTERS.contains(&program) => return found,
        ("cat", [_] | ["-n", _]) => Access::Alone { lines: None },
        ("sed", ["-n", range, _]) => {
            first(range.strip_prefix("1,").and_then(|r| r.strip_suffix('p')))
        }
        ("head", ["-n", count, _]) => first(Some(count)),
        ("head", [count, _]) => first(Some(count.trim_start_matches(['-', 'n']))),
        _ => Access::Read,
    };
    found.extend(plain.into_iter().map(|word| (word.to_owned(), access)));
    found
}

fn first(count: Option<&str>) -> Access {
    count
        .and_then(|count| count.parse().ok())
        .map_or(Access::Read, |n| Access::Alone { lines: Some(n) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_told_apart() {
        let whole = Some(Access::Alone { lines: None });
        for (script, expected) in [
            ("cat 'a b/SKILL.md' 2>/dev/null", whole),
            ("cd 'a b' && /bin/cat SKILL.md", whole),
            (
                r#"bash -lc "sed -n '1,80p' 'a b/SKILL.md'""#,
                Some(Access::Alone { lines: Some(80) }),
            ),
            ("ls; nl -ba 'a b/SKILL.md' | sed -n '5,9p;20p'", Some(Access::Read)),
            (r#"Get-Content "a b\SKILL.md""#, Some(Access::Read)),
            ("sed -i.bak 's/a/b/' 'a b/SKILL.md'", Some(Access::Write)),
            ("cat >'a b/SKILL.md' <<EOF\nit's new\nEOF", Some(Access::Write)),
            ("cat 'a b/SKILL.md' > backup", None),
            ("echo \"cat 'a b/SKILL.md'\"; git add 'a b/SKILL.md'", None),
        ] {
            let found = accesses(script).into_iter().find(|(path, _)| path == "a b/SKILL.md");
            assert_eq!(found.map(|(_, access)| access), expected, "{script}");
        }
    }
}
