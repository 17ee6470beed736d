//! Finds the skills that a turn's tool calls read, and tells a use from an edit.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::javascript::READ_SKILL;
use super::shell::{self, Access};
use crate::{Call, Load, SkillUse, Turn};

const FILE: &str = "SKILL.md";

/// Completes `turn.skills` from its calls, with one entry for each skill that was really used.
pub(crate) fn find_skills(turn: &mut Turn) {
    let mut edits = Vec::new();
    for (index, call) in turn.calls.iter().enumerate() {
        for (skill, edit) in touched(call, turn.folder.as_deref()) {
            match edit {
                true => edits.push((skill.name, index)),
                false => turn.skills.push(SkillUse { call: Some(index), ..skill }),
            }
        }
    }
    turn.skills.sort_by_key(|skill| skill.call);
    for skill in std::mem::take(&mut turn.skills) {
        let edit = edits.iter().find(|(name, _)| *name == skill.name).map(|&(_, at)| at);
        if skill.load == Load::Read && is_maintenance(turn, &skill, edit) {
            turn.edited_skills.push(skill.name);
            continue;
        }
        if let Some(call) = skill.call.and_then(|index| turn.calls.get_mut(index)) {
            call.loads_skill.get_or_insert_with(|| skill.name.clone());
        }
        merge(&mut turn.skills, skill);
    }
    turn.edited_skills.extend(edits.into_iter().map(|(name, _)| name));
    turn.edited_skills.sort();
    turn.edited_skills.dedup();
}

/// Adds a skill, or what a second load tells of one that is there.
fn merge(skills: &mut Vec<SkillUse>, new: SkillUse) {
    let same = |old: &&mut SkillUse| {
        old.name == new.name && old.folder.iter().zip(&new.folder).all(|(a, b)| a == b)
    };
    let Some(old) = skills.iter_mut().find(same) else { return skills.push(new) };
    if old.load == Load::Mentioned {
        old.load = new.load;
    }
    old.folder = old.folder.take().or(new.folder);
    old.text = new.text.or(old.text.take());
}

/// Whether a skill was read for its own sake. An agent that reads a skill, does the job and then
/// fixes the skill unasked has used it.
fn is_maintenance(turn: &Turn, skill: &SkillUse, edit: Option<usize>) -> bool {
    let Some(edit) = edit else { return asks_about_a_skill(&turn.input) };
    let between = turn.calls.get(skill.call.unwrap_or(0)..edit).unwrap_or_default();
    let worked = between.iter().any(|call| !call.arguments.contains(&skill.name));
    let request = turn.input.to_lowercase();
    !worked || ["skill", "技能", &skill.name].iter().any(|word| request.contains(word))
}

/// "Improve the news skill" is about the skill; "improve this with the news skill" is not.
fn asks_about_a_skill(request: &str) -> bool {
    static ABOUT: LazyLock<Regex> = LazyLock::new(|| {
        let english = r"(?-u:\b)(?:edit|update|change|modify|improve|fix|rewrite|shorten|tweak|review|audit|show me|print|open|what(?:'s| is) in)(?: +[!-~]+){0,4}? +[!-~]*skills?(?-u:\b)";
        let chinese =
            r"(?:修改|编辑|更新|改进|优化|改一下|查看|看看|看一下)[^，。,.]{0,24}?(?:技能|skill)";
        Regex::new(&format!("{english}|{chinese}")).expect("a built-in pattern is valid")
    });
    const MEANS: &[&str] = &[
        " with ",
        "using ",
        "use ",
        " via ",
        " per ",
        "follow",
        "according",
        " run ",
        "apply",
        "用",
        "按",
        "根据",
    ];
    let request = request.to_ascii_lowercase();
    (request.contains("skill") || request.contains("技能"))
        && !MEANS.iter().any(|word| request.contains(word))
        && ABOUT.is_match(&request)
}

/// The skills that a call loads (`false`) or edits (`true`).
fn touched(call: &Call, folder: Option<&Path>) -> Vec<(SkillUse, bool)> {
    let is_skill_tool = call.name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("skill"));
    if call.is_refused() || (!is_skill_tool && !call.arguments.contains(FILE)) {
        return Vec::new();
    }
    let arguments = serde_json::from_str(&call.arguments).unwrap_or(Value::Null);
    let tool = call.name.rsplit("__").next().unwrap_or_default().to_ascii_lowercase();
    if is_skill_tool {
        return skill_tool(&tool, &arguments, call).into_iter().collect();
    }
    let base = field(&arguments, &["workdir", "working_dir", "cwd"]).unwrap_or_default();
    let base = folder.unwrap_or(Path::new("")).join(base);
    let output = output(&call.result);
    let found = accesses(&tool, &arguments, call).into_iter().filter_map(|(path, access)| {
        let skill = skill_at(&path, &base)?;
        match access {
            Access::Write => Some((skill, true)),
            // A chain of commands can fail after it has printed the skill.
            _ if call.error && !output.starts_with("---") => None,
            Access::Alone { lines } => {
                Some((SkillUse { text: copy(&output, lines), ..skill }, false))
            }
            Access::Read => Some((skill, false)),
        }
    });
    found.collect()
}

fn field<'a>(object: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| object[key].as_str()).filter(|text| !text.is_empty())
}

/// Claude Code's `Skill`, OpenClaw's `skills.read`, and Hermes's `skill_view` and `skill_manage`.
fn skill_tool(tool: &str, arguments: &Value, call: &Call) -> Option<(SkillUse, bool)> {
    let name = field(arguments, &["skill", "name", "command"])?.split_whitespace().next()?;
    match tool {
        "skill_manage" => Some((SkillUse::named(name, Load::Read), true)),
        _ if call.error => None,
        "skill" => Some((SkillUse::named(name, Load::Invoked), false)),
        READ_SKILL => {
            let text = copy(&call.result, None);
            Some((SkillUse { text, ..SkillUse::named(name, Load::Read) }, false))
        }
        "skill_view" => {
            let result = serde_json::from_str(&call.result).unwrap_or(Value::Null);
            let mut skill = match field(&result, &["skill_dir"]) {
                Some(folder) => SkillUse::in_folder(folder, Load::Read),
                None => SkillUse::named(name, Load::Read),
            };
            if field(arguments, &["file_path"]).is_none_or(|file| file == FILE) {
                skill.text = field(&result, &["content"]).and_then(|text| copy(text, None));
            }
            Some((skill, false))
        }
        _ => None,
    }
}

/// The files that a call reads or writes.
fn accesses(tool: &str, arguments: &Value, call: &Call) -> Vec<(String, Access)> {
    let script = match (&arguments["cmd"], &arguments["command"]) {
        (Value::String(script), _) | (_, Value::String(script)) => Some(script.clone()),
        (_, Value::Array(words)) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
        _ => None,
    };
    let is = |words: &[&str]| words.iter().any(|word| tool.contains(word));
    if let Some(path) = field(arguments, &["path", "file_path", "filePath", "file", "filename"]) {
        let part = ["offset", "start_line"].iter().any(|key| arguments[key].as_u64() > Some(1));
        let access = match script.as_deref() {
            Some("view") => Access::Read,
            _ if is(&["write", "edit", "patch", "replace", "create", "append"]) => Access::Write,
            _ if !is(&["read", "view", "open"]) => return Vec::new(),
            _ if part => Access::Read,
            _ => Access::Alone { lines: arguments["limit"].as_u64() },
        };
        vec![(path.to_owned(), access)]
    } else if is(&["patch"]) {
        let patch = field(arguments, &["input", "patch"]).or(arguments.as_str());
        shell::patched(patch.unwrap_or(&call.arguments))
    } else {
        script.as_deref().map(shell::accesses).unwrap_or_default()
    }
}

/// The skill whose `SKILL.md` is at `path`.
fn skill_at(path: &str, base: &Path) -> Option<SkillUse> {
    let path = path.replace('\\', "/").replace("${HOME}/", "~/").replace("$HOME/", "~/");
    let folder = path.strip_suffix(FILE).filter(|f| f.is_empty() || f.ends_with('/'))?;
    let rooted = folder.starts_with(['~', '$']) || folder.get(1..3) == Some(":/");
    let folder = if rooted { folder.into() } else { base.join(folder) };
    let folder: std::path::PathBuf = folder.components().collect();
    let mut skill = SkillUse::in_folder(&folder.to_string_lossy(), Load::Read);
    if folder.starts_with("$CODEX_HOME") || folder.starts_with("$HERMES_HOME") {
        skill.folder = None;
    }
    (!skill.name.is_empty() && !skill.name.contains(['*', '?', '$', '{'])).then_some(skill)
}

/// What a tool printed, without the wrapping of Codex, Hermes or nanobot.
fn output(result: &str) -> String {
    if let Ok(wrapped) = serde_json::from_str::<Value>(result)
        && let Some(text) = field(&wrapped, &["output", "content"])
    {
        return text.to_owned();
    }
    let result = match result.split_once("\nOutput:\n") {
        Some((header, text)) if header.contains("Wall time") => text,
        _ => result,
    };
    result.strip_suffix("\n\nExit code: 0").unwrap_or(result).to_owned()
}

/// The file in the output of a read of at most `limit` lines, if it is all there.
fn copy(output: &str, limit: Option<u64>) -> Option<String> {
    const CUT: &[&str] = &["truncated", "Use offset=", "characters cut …]"];
    fn unnumbered((index, line): (usize, &str)) -> Option<&str> {
        let rest = line.trim_start().strip_prefix(&(index + 1).to_string())?;
        ["| ", "|", "→", "\t"].iter().find_map(|mark| rest.strip_prefix(mark))
    }
    let lines: Vec<_> = output.lines().enumerate().map_while(unnumbered).collect();
    let text = if lines.is_empty() { output.to_owned() } else { lines.join("\n") + "\n" };
    let whole = text.trim_start_matches('\u{feff}').starts_with("---")
        && limit.is_none_or(|limit| (text.lines().count() as u64) < limit)
        && !CUT.iter().any(|mark| output.contains(mark));
    whole.then_some(text)
}

/// The skills that a request names as `/name` or `$name`, on hosts that leave no other trace.
pub(crate) fn mentions(request: &str) -> Vec<SkillUse> {
    fn name(text: &str) -> Option<&str> {
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        let (name, rest) = text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
        (name.starts_with(|c: char| c.is_ascii_lowercase()) && !rest.starts_with('/'))
            .then_some(name)
    }
    let command = request.strip_prefix("/skill ").or_else(|| request.strip_prefix("/skill:"));
    let first = match command {
        Some(rest) => rest.split_whitespace().next(),
        None => request.strip_prefix('/').and_then(name),
    };
    let starts_word = |at: &usize| !request[..*at].ends_with(|c: char| c.is_ascii_alphanumeric());
    let dollars = request.match_indices('$').map(|(at, _)| at).filter(starts_word);
    let names = first.into_iter().chain(dollars.filter_map(|at| name(&request[at + 1..])));
    names.take(16).map(|name| SkillUse::named(name, Load::Mentioned)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TEXT: &str = "---\nname: a\n---\nBe brief.\n";

    fn settled(input: &str, calls: &[(&str, Value, &str)]) -> Turn {
        let call = |(name, arguments, result): &(&str, Value, &str)| Call {
            name: (*name).into(),
            arguments: arguments.to_string(),
            result: (*result).into(),
            error: result.starts_with("Error"),
            ..Call::default()
        };
        let calls = calls.iter().map(call).collect();
        let mut turn =
            Turn { input: input.into(), calls, folder: Some("/w".into()), ..Turn::default() };
        find_skills(&mut turn);
        turn
    }

    #[test]
    fn every_hosts_read_gives_the_same_folder_and_text() {
        let path = json!({"path": "skills/news/SKILL.md"});
        let codex = format!("Wall time: 0 seconds\nProcess exited with code 0\nOutput:\n{TEXT}");
        for call in [
            ("read", path.clone(), TEXT),
            ("read_file", path, "1| ---\n2| name: a\n3| ---\n4| Be brief.\n\n(End of file)"),
            (
                "Read",
                json!({"file_path": "/w/skills/news/SKILL.md"}),
                " 1→---\n 2→name: a\n 3→---\n 4→Be brief.",
            ),
            (
                "exec_command",
                json!({"cmd": "sed -n '1,99p' ./SKILL.md", "workdir": "/w/skills/news"}),
                &codex,
            ),
            ("shell", json!({"command": ["bash", "-lc", "cat skills/news/SKILL.md"]}), TEXT),
        ] {
            let turn = settled("news?", std::slice::from_ref(&call));
            assert_eq!(
                turn.skills[0].folder.as_deref(),
                Some(Path::new("/w/skills/news")),
                "{call:?}"
            );
            assert_eq!(turn.skills[0].text.as_deref(), Some(TEXT), "{call:?}");
            assert_eq!(turn.calls[0].loads_skill.as_deref(), Some("news"));
        }
    }

    #[test]
    fn a_part_of_a_skill_is_a_use_but_no_copy() {
        let turn = settled("x", &[("exec", json!({"command": "head -n 4 s/news/SKILL.md"}), TEXT)]);
        assert_eq!((turn.skills[0].name.as_str(), &turn.skills[0].text), ("news", &None));
    }

    #[test]
    fn failures_searches_and_globs_are_no_use() {
        for call in [
            ("read", json!({"path": "s/news/SKILL.md"}), "Error: no such file"),
            ("Skill", json!({"skill": "news"}), "Error: unknown skill"),
            ("grep", json!({"path": "s/news/SKILL.md"}), ""),
            ("exec", json!({"command": "head -3 s/*/SKILL.md; wc -l s/news/SKILL.md"}), ""),
            ("read", json!({"path": "s/news/OLD_SKILL.md"}), TEXT),
        ] {
            assert_eq!(settled("x", std::slice::from_ref(&call)).skills, [], "{call:?}");
        }
    }

    #[test]
    fn reading_to_edit_is_no_use_but_mending_after_a_use_is() {
        let read = ("read", json!({"path": "s/news/SKILL.md"}), TEXT);
        let work = ("exec", json!({"command": "cat feed.txt"}), "");
        for edit in [
            ("edit_file", json!({"path": "/w/s/news/SKILL.md"}), ""),
            ("apply_patch", json!("*** Begin Patch\n*** Update File: s/news/SKILL.md\n"), ""),
            ("exec", json!({"command": "echo more >> s/news/SKILL.md"}), ""),
            ("skill_manage", json!({"action": "patch", "name": "news"}), ""),
        ] {
            let turn = settled("Always add dates.", &[read.clone(), edit.clone()]);
            assert_eq!((turn.skills, turn.edited_skills), (vec![], vec!["news".to_owned()]));
            let calls = [read.clone(), work.clone(), edit];
            assert_eq!(settled("What happened today?", &calls).skills.len(), 1);
            assert_eq!(settled("Put dates in that skill.", &calls).skills.len(), 0);
        }
    }

    #[test]
    fn a_request_about_a_skill_is_told_from_one_that_uses_it() {
        for about in
            ["Show me the news skill", "review skills/news/SKILL.md", "帮我修改一下新闻技能"]
        {
            assert!(asks_about_a_skill(about), "{about}");
        }
        for job in
            ["Review this with the review skill", "fix my CV's skillset", "用新闻技能看看今天"]
        {
            assert!(!asks_about_a_skill(job), "{job}");
        }
    }

    #[test]
    fn prices_variables_and_paths_are_not_mentions() {
        let names = |text| mentions(text).into_iter().map(|s| s.name).collect::<Vec<_>>();
        assert_eq!(names("/skill news today, then $weekly-report."), ["news", "weekly-report"]);
        assert_eq!(names("/news 用$report"), ["news", "report"]);
        assert!(names("/tmp/x costs $5 or us$ten in $HOME").is_empty());
    }
}
