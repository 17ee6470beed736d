//! Tool errors that recur across tasks, and what then worked.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use skillopt_eval::action::{actions, is_change, quoted};
use skillopt_eval::own_calls;
use skillopt_store::text::{shorten, similarity};

use super::FindingKind;
use super::moment::{Moment, Voice};
use crate::case::moment_key;
use crate::{Case, pattern};

/// A repair is looked for among so many of the next calls.
const LOOKAHEAD: usize = 3;
/// A repair has at least this share of its words in common with the call that failed.
const LIKENESS: f64 = 0.4;
const ERROR_CHARS: usize = 300;

/// One moment for each task in which an error came up that another task has too.
pub fn moments(skill: &str, turns: &[Case]) -> Vec<Moment> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for (turn, case) in turns.iter().enumerate() {
        // A call that the user refused or stopped did not fail by itself.
        for (at, call) in own_calls(case).filter(|(_, it)| it.error && it.intervention.is_none()) {
            // Claude Code marks a call that it would not run, and tells the agent the cure itself.
            if call.result.trim_start().starts_with("<tool_use_error>") {
                continue;
            }
            // A spec run knows the cure, and has seen it work.
            let lesson = case.extra.get("lesson").and_then(|it| it.as_str());
            let Some(line) = lesson.or_else(|| error_line(&call.result)) else { continue };
            let key = moment_key([skill, &call.name, &general(line)]);
            if seen.insert((key.clone(), case.task())) {
                found.push(Moment {
                    id: moment_key([skill, &key, &case.id]),
                    kind: FindingKind::ToolFailure,
                    voice: Voice::Objection,
                    call: Some(at),
                    repair: repair(case, at),
                    quote: shorten(line, ERROR_CHARS).into_owned(),
                    is_sure: lesson.is_some(),
                    promise: 0,
                    key,
                    turn,
                });
            }
        }
    }
    let mut counts = HashMap::<_, [usize; 2]>::new();
    for moment in &found {
        let [tasks, repairs] = counts.entry(moment.key.clone()).or_default();
        (*tasks, *repairs) = (*tasks + 1, *repairs + usize::from(moment.repair.is_some()));
    }
    found.retain(|moment| counts[&moment.key][0] >= 2);
    // Twice the agent had only to put the call differently, so it could have known better.
    found.iter_mut().for_each(|moment| moment.is_sure |= counts[&moment.key][1] >= 2);
    found
}

/// The line that says what went wrong. An exit status alone says nothing.
fn error_line(result: &str) -> Option<&str> {
    static TELLING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)error|fatal|fail|denied|invalid|unknown|cannot|can't|not |no such|错误|失败")
    });
    static LABELLED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^[\w.]*(?:error|exception|fatal|panic)(?:\[\w+\])?: "));
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\W*(?:error\W+)?(?:\w+ )?exit(?:ed with)? ?(?:code|status)\W*\d+\W*$")
    });
    // Codex puts a header of its own before what the command printed.
    let result = result.split_once("\nOutput:\n").map_or(result, |(_, output)| output);
    let lines = result.lines().map(str::trim).filter(|it| !it.is_empty() && !STATUS.is_match(it));
    // A traceback quotes source lines first, and those may have any word.
    let first = |words: &Regex| lines.clone().find(|line| words.is_match(line));
    first(&LABELLED).or_else(|| first(&TELLING)).or_else(|| lines.clone().next_back())
}

/// An error without the names, paths and numbers that differ from one time to the next.
fn general(line: &str) -> String {
    static PARTICULAR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'|`[^`]*`|\S*[/\\\d]\S*|\w+\.\w+"#));
    PARTICULAR.replace_all(&shorten(line, ERROR_CHARS), "_").to_lowercase()
}

/// The next call that does much the same in another way and works, with nothing fixed between.
fn repair(case: &Case, failed: usize) -> Option<usize> {
    let call = &case.tool_calls[failed];
    let (text, did) = (quoted(call), actions(call));
    for (at, next) in case.tool_calls.iter().enumerate().skip(failed + 1).take(LOOKAHEAD) {
        let other = quoted(next);
        let is_alike = next.name == call.name
            && (similarity(&text, &other) >= LIKENESS
                || (did != [call.name.clone()] && actions(next) == did));
        match (is_alike, next.error) {
            (true, false) => return (other != text).then_some(at),
            (false, false) if is_change(next) => return None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ToolCall;

    fn case(id: &str, calls: &[(&str, &str)]) -> Case {
        let mut case = Case::new("Ship it.", "Done.");
        let call = |&(command, error): &(&str, &str)| {
            let mut call = ToolCall::new("Bash", json!({"command": command}), error);
            call.error = !error.is_empty();
            call
        };
        (case.id, case.tool_calls) = (id.into(), calls.iter().map(call).collect());
        case
    }

    #[test]
    fn the_same_error_in_two_tasks_is_a_moment_with_what_worked() {
        let error =
            |word| format!("Exit code 128\nfatal: pathspec '{word}' did not match any files");
        let turns = [
            case("a", &[("git add my a.md", &error("my")), ("git add \"my a.md\"", "")]),
            case(
                "b",
                &[("git add to do.md", &error("to")), ("ls", ""), ("git add 'to do.md'", "")],
            ),
            case("c", &[("git push", "fatal: no upstream"), ("git push", "fatal: no upstream")]),
        ];
        let found = moments("ship", &turns);
        let told: Vec<_> = found.iter().map(|it| (it.turn, it.repair, it.is_sure)).collect();
        assert_eq!(told, [(0, Some(1), true), (1, Some(2), true)]);
        assert_eq!(found[0].key, found[1].key);
    }

    #[test]
    fn an_error_is_named_by_its_own_line_and_not_by_the_source_that_it_quotes() {
        let result =
            "File \"<string>\", line 1\n  || goto :error\nIndentationError: unexpected indent";
        assert_eq!(error_line(result), Some("IndentationError: unexpected indent"));
    }

    #[test]
    fn a_test_that_passes_after_a_fix_shows_no_sure_fault() {
        let calls = [("go test ./a", "FAIL a"), ("sed -i s/a/b/ a.go", ""), ("go test ./...", "")];
        let found = moments("ship", &[case("a", &calls), case("b", &calls)]);
        assert_eq!(found.iter().map(|it| it.is_sure).collect::<Vec<_>>(), [false, false]);
        let silent = [("grep -q a b", "Exit code 1")];
        assert!(moments("ship", &[case("a", &silent), case("b", &silent)]).is_empty());
    }
}
