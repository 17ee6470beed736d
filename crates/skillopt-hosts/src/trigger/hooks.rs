//! A `Stop` hook, in the form that Claude Code and Codex share. It runs after each turn.

use serde_json::{Value, json};
use skillopt_store::{Result, fs};

use super::draft::Draft;
use super::json::{Document, Kind, Node};
use super::receipt::Made;

const EVENT: &str = "Stop";
/// A beat takes a moment, unless it has months of chats to import.
const TIMEOUT_SECS: u32 = 120;
/// What a file without a value is given to start from.
const EMPTY: &str = "{}\n";
/// The root, `hooks` and the event's list.
const ALL_LEVELS: usize = 3;

/// Puts the hook in `file` of the host's folder, or takes it out. `note` is what else its user must do.
pub fn plan(draft: &mut Draft<'_>, file: &str, note: Option<&str>) -> Result<()> {
    let path = draft.folder.join(file);
    let mark = format!(" # {}", draft.name);
    let command = draft.wanted.map(|trigger| {
        trigger.command(draft.workspace, &format!("--hook --min-gap {}", trigger.minutes))
    });
    let command = command.transpose()?.map(|command| command + &mark);
    let shown = command.as_ref().map(|command| format!("{EVENT} hook: {command}"));
    let made = draft.edit(&path, shown, |text, made| match &command {
        Some(command) => add(text, &mark, command, made),
        None => remove(text.into(), &mark, made),
    })?;
    draft.record(Some(&path), made);

    let (host, text) = (draft.target, fs::read_text(&path)?.unwrap_or_default());
    match serde_json::from_str::<Value>(&text) {
        Ok(settings) if settings["disableAllHooks"] == true => {
            draft.note(format!("No hook runs while disableAllHooks is set in {}.", path.display()));
        }
        Err(_) if !text.trim().is_empty() => {
            draft.note(format!("{} is not plain JSON, so {host} may ignore it.", path.display()));
        }
        _ => {}
    }
    if let Some(note) = note {
        draft.note(note);
    }
    draft.note_variables(&format!("Have each set in the shell that you start {host} from."));
    Ok(())
}

fn add(text: &str, mark: &str, command: &str, made: &mut Made) -> Result<String> {
    let Some(document) = Document::parse(text)? else {
        let new = add(&format!("{EMPTY}{text}"), mark, command, made);
        made.levels = ALL_LEVELS;
        return new;
    };
    if let Some([.., handler]) = find(&document.root, mark)
        && let Some(old) = handler.get("command")
    {
        if old.kind == Kind::Text(command.into()) {
            return Ok(text.into());
        }
        return Ok(format!(
            "{}{}{}",
            &text[..old.span.start],
            json!(command),
            &text[old.span.end..]
        ));
    }
    let group =
        json!({"hooks": [{"type": "command", "command": command, "timeout": TIMEOUT_SECS}]});
    let (root, hooks) = (&document.root, document.root.get("hooks"));
    document.expect(root, &Kind::Object)?;
    hooks.map(|hooks| document.expect(hooks, &Kind::Object)).transpose()?;
    let (container, key, value, levels) = match (hooks, hooks.and_then(|hooks| hooks.get(EVENT))) {
        (None, _) => (root, Some("hooks"), json!({EVENT: [group]}), 2),
        (Some(hooks), None) => (hooks, Some(EVENT), json!([group]), 1),
        (_, Some(groups)) => {
            document.expect(groups, &Kind::List)?;
            (groups, None, group, 0)
        }
    };
    // Otherwise another workspace's hook may be there, and what was made for that one holds.
    if levels > 0 || container.children.is_empty() {
        (made.levels, made.spaced) = (levels, document.is_spaced(container));
    }
    Ok(document.append(container, key, &value))
}

/// Takes out our handler, and whatever was made for it and now holds nothing else.
fn remove(text: String, mark: &str, made: &Made) -> Result<String> {
    let Some(document) = Document::parse(&text)? else { return Ok(text) };
    let Some(path) = find(&document.root, mark) else { return Ok(text) };
    let [_, _, groups, _, handlers, _] = path;
    let mut at = if handlers.children.len() == 1 { 3 } else { 5 };
    let levels = if groups.key.as_deref() == Some(EVENT) { made.levels } else { 0 };
    while (2..=3).contains(&at) && 3 - at < levels && path[at - 1].children.len() == 1 {
        at -= 1;
    }
    let new = document.remove(path[at - 1], path[at], made.spaced);
    let bare = new.strip_prefix(EMPTY).filter(|_| levels == ALL_LEVELS);
    remove(bare.unwrap_or(&new).into(), mark, made)
}

/// The way to our handler: the root, `hooks`, an event's list, a group, its list, the handler.
fn find<'a>(root: &'a Node, mark: &str) -> Option<[&'a Node; 6]> {
    let hooks = root.get("hooks")?;
    let is_ours = |handler: &&Node| {
        let command = handler.get("command").map(|command| &command.kind);
        matches!(command, Some(Kind::Text(command)) if command.ends_with(mark))
    };
    hooks.children.iter().find_map(|groups| {
        groups.children.iter().find_map(|group| {
            let handlers = group.get("hooks")?;
            Some([root, hooks, groups, group, handlers, handlers.children.iter().find(is_ours)?])
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OTHER: &str = r#"{"hooks": [{"type": "command", "command": "other"}]}"#;

    fn commands(text: &str) -> Vec<String> {
        let settings: Value = json5::from_str(text).unwrap();
        let groups = settings["hooks"][EVENT].as_array().into_iter().flatten();
        groups.map(|group| group["hooks"][0]["command"].as_str().unwrap().into()).collect()
    }

    #[test]
    fn two_hooks_come_out_in_any_order_and_leave_the_same_bytes() {
        let texts = [
            "",
            " \n",
            "// nothing yet",
            "{}",
            "{ }\n",
            "{\r\n}\r\n",
            "{ /* none */ }",
            r#"{"model":"技能","n":1.50}"#,
            "{\n\t\"a\": \"http://x\", // why\n\t\"b\": [1,], // and why\n}\n",
            "{\n    \"a\": 1 // last\n}",
            r#"{"hooks": {}}"#,
            "{\"hooks\": {\n}}",
            r#"{"hooks": {"Stop": []}, "z": null}"#,
            r#"{"hooks": {"Stop": [ ]}}"#,
            r#"{"hooks": 1, "hooks": {"SessionEnd": []}}"#,
            &format!("{{\r\n  \"hooks\": {{\r\n    \"Stop\": [\r\n      {OTHER}\r\n]}}}}"),
        ];
        for text in texts {
            let mut made = Made::default();
            let one = add(text, "#1", "a #1", &mut made).unwrap();
            let both = add(&one, "#2", "b #2", &mut made).unwrap();
            assert!(commands(&both).ends_with(&["a #1".into(), "b #2".into()]), "{both}");
            assert_eq!(add(&both, "#1", "a #1", &mut made).unwrap(), both);
            for [first, second] in [["#1", "#2"], ["#2", "#1"]] {
                let rest = remove(both.clone(), first, &made).unwrap();
                assert!(commands(&rest).last().unwrap().ends_with(second), "{rest}");
                assert_eq!(remove(rest, second, &made).unwrap(), text);
            }
        }
    }

    #[test]
    fn the_hook_follows_the_layout_of_the_file() {
        let text = add("{\r\n\t\"a\": 1\r\n}", "#1", "a #1", &mut Made::default()).unwrap();
        assert!(text.starts_with("{\r\n\t\"a\": 1,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n"));
        assert!(text.ends_with("\r\n\t\t]\r\n\t}\r\n}"));
    }

    #[test]
    fn what_the_user_added_since_stays() {
        let made = Made { levels: ALL_LEVELS, ..Made::default() };
        let ours = r#"{"command": "a #1"}"#;
        let shared =
            format!(r#"{{"hooks": {{"Stop": [{{"hooks": [{ours}, {{"command": "b"}}]}}]}}}}"#);
        assert_eq!(commands(&remove(shared, "#1", &made).unwrap()), ["b"]);
        let noted =
            format!("{{\"hooks\": {{\"Stop\": [{OTHER}, // mine\n{{\"hooks\": [{ours}]}}]}}}}");
        let rest = remove(noted, "#1", &made).unwrap();
        assert!(rest.contains("// mine") && commands(&rest) == ["other"], "{rest}");
        let beside = format!(r#"{{"hooks": {{"Stop": [{{"hooks": [{ours}]}}]}}, "model": "m"}}"#);
        assert_eq!(remove(beside, "#1", &made).unwrap(), r#"{ "model": "m"}"#);
    }

    #[test]
    fn a_damaged_file_is_refused_with_its_line() {
        for text in ["{\n\"a\": 1 \"b\": 2}", "{\n“a”: 1}", "\n[]", "{\n\"hooks\": []}", "{}\n{}"]
        {
            let error = add(text, "#1", "a #1", &mut Made::default()).unwrap_err();
            assert_eq!(error.line(), Some(2), "{text}: {error}");
        }
    }
}
