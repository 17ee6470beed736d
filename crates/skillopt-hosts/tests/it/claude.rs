//! What only Claude Code does, and reading on from the middle of a file.

use std::fs;

use serde_json::{Value, json};
use skillopt_core::Signal;

use crate::formats::Step::*;
use crate::formats::{self, with};
use crate::home::{ASK, Format, Home, OTHER, WRONG, add_skill, pairs, story};

fn row(kind: &str, uuid: &str, content: Value) -> Value {
    json!({"type": kind, "uuid": uuid, "message": {"id": "m", "content": content, "usage": {"output_tokens": 7}}})
}

#[test]
fn a_user_skill_learns_from_every_project_and_a_project_skill_from_its_own() {
    let mut home = Home::new(Format::Claude);
    let [a, b] = ["a", "b"].map(|name| home.path.join(name).join(".claude"));
    let (in_a, in_b) = (add_skill(&a, "news"), add_skill(&b, "news"));
    let (deleted, worktree) =
        (in_a.replace("/a/", "/gone/"), in_a.replace("/a/", "/a/.claude/worktrees/fix/"));
    let plugin = add_skill(&home.path.join(".claude/plugins/cache/p"), "news");
    let chats = [
        ("user", &home.news),
        ("a", &in_a),
        ("b", &in_b),
        ("gone", &deleted),
        ("tree", &worktree),
        ("plugin", &plugin),
    ];
    for (name, folder) in chats {
        let rows = formats::claude(&[Ask(name), Load(folder), Say("A.")], "/anywhere");
        fs::write(home.transcript.with_file_name(format!("{name}.jsonl")), formats::lines(&rows))
            .unwrap();
    }
    assert_eq!(pairs(&home.cases()), [("user", None)]);
    home.workspace = a;
    assert_eq!(pairs(&home.cases()), [("a", None), ("tree", None)]);
}

#[test]
fn a_plugins_skill_is_not_ours_for_having_the_same_name() {
    let home = Home::new(Format::Claude);
    let call = |skill: &str| json!([{"type": "tool_use", "id": "c", "name": "Skill", "input": {"skill": skill}}]);
    let turn = |ask, skill| {
        [
            row("user", ask, json!(ask)),
            row("assistant", "", call(skill)),
            row("assistant", "", json!("A.")),
        ]
    };
    home.write(&[turn(OTHER, "press:news"), turn(ASK, "news")].concat());
    assert_eq!(pairs(&home.cases()), [(ASK, None)]);
}

#[test]
fn parallel_calls_pictures_and_reminders() {
    let home = Home::new(Format::Claude);
    let image = json!({"type": "image", "source": {"data": "A".repeat(20 << 20)}});
    let ask =
        json!([{"text": "<system-reminder>Be good.</system-reminder>"}, image, {"text": ASK}]);
    let call = |id| row("assistant", "", json!([{"type": "tool_use", "id": id, "name": id}]));
    let result = |id| {
        row(
            "user",
            "",
            json!([{"type": "tool_result", "tool_use_id": id, "content": [{"text": id}]}]),
        )
    };
    let mut rows = home.rows(&[Ask(""), Load(&home.news)]);
    rows[0] = row("user", "u", ask);
    rows.extend([
        call("a"),
        call("b"),
        result("b"),
        result("a"),
        row("assistant", "", json!("A.")),
    ]);
    home.write(&rows);
    let case = home.cases().remove(0);
    assert_eq!((case.input, case.token_cost), (format!("[image]\n{ASK}"), Some(107)));
    assert!(case.tool_calls[1..].iter().all(|call| call.name == call.result));
}

#[test]
fn a_results_second_copy_is_passed_over_wherever_it_stands() {
    let home = Home::new(Format::Claude);
    let tricky = r#"a ,"toolUseResult": b"#;
    let mut rows = home.rows(&[Ask(ASK), Load(&home.news), Run(tricky, 0), Run("b", 1), Say("A.")]);
    rows[5]["toolUseResult"] = json!({"stdout": tricky});
    rows[7]["message"]["toolUseResult"] = json!("within the message");
    home.write(&rows);
    let calls = home.cases().remove(0).tool_calls;
    assert_eq!((&*calls[1].result, &*calls[2].result, calls[2].error), (tricky, "b", true));
}

#[test]
fn a_skills_command_is_a_request_and_a_built_in_one_is_nothing() {
    let home = Home::new(Format::Claude);
    let command = |name| {
        row(
            "user",
            name,
            json!(format!("<command-name>/{name}</command-name><command-args>now</command-args>")),
        )
    };
    let body = json!(format!(
        "Base directory for this skill: {}\n\nGive three stories.\n\nARGUMENTS: now",
        home.news
    ));
    home.write(&[
        command("news"),
        with(row("user", "", body), json!({"isMeta": true})),
        row("assistant", "", json!("A.")),
        with(row("user", "", json!("A summary.")), json!({"isCompactSummary": true})),
        command("compact"),
        row("user", "", json!("<local-command-stdout>Compacted</local-command-stdout>")),
        row("user", "t", json!("<task-notification>done</task-notification>")),
        row("assistant", "", json!("Noted.")),
        row("user", "w", json!(WRONG)),
    ]);
    let cases = home.cases();
    assert_eq!((pairs(&cases), &*cases[0].output), (vec![("/news now", Some(WRONG))], "A."));
    assert!(cases[0].skill_version.is_some());
}

#[test]
fn an_interrupt_is_a_complaint_at_once() {
    let stops = [
        (
            Format::Claude,
            row("user", "", json!([{"text": "[Request interrupted by user for tool use]"}])),
        ),
        (
            Format::Codex,
            json!({"type": "event_msg", "payload": {"type": "turn_aborted", "reason": "interrupted"}}),
        ),
        (
            Format::OpenClaw,
            json!({"type": "message", "message": {"role": "assistant", "stopReason": "aborted"}}),
        ),
        (Format::Nanobot, json!({"role": "user", "content": "/stop", "_command": true})),
        (
            Format::Hermes,
            json!({"role": "assistant", "content": "Operation interrupted: waiting for model response (1s)."}),
        ),
    ];
    for (format, stop) in stops {
        let home = Home::new(format);
        home.write(
            &[home.rows(&[Ask(ASK), Say("Let me look."), Load(&home.news)]), vec![stop]].concat(),
        );
        let case = home.cases().remove(0);
        assert_eq!(
            (case.user_signal, &*case.output, case.user_followup),
            (Some(Signal::Negative), "Let me look.", None)
        );
    }
}

#[test]
fn a_branch_goes_on_from_where_it_starts_and_a_fork_adds_nothing() {
    let home = Home::new(Format::Claude);
    let again = "That's wrong, try again.";
    let mut rows = home.rows(&[
        Ask(ASK),
        Load(&home.news),
        Say("A."),
        Ask(WRONG),
        Say("B."),
        Ask(again),
        Say("C."),
    ]);
    let end = rows.len();
    rows[end - 2]["parentUuid"] = rows[end - 4]["parentUuid"].clone();
    home.write(&rows);
    fs::copy(&home.transcript, home.transcript.with_file_name("fork.jsonl")).unwrap();
    let cases = home.cases();
    assert_eq!(pairs(&cases), [(ASK, Some(WRONG)), (WRONG, None), (again, None)]);
    assert_eq!(cases[2].context.iter().map(|turn| &*turn.content).collect::<Vec<_>>(), [ASK, "A."]);
}

#[test]
fn a_sub_agents_turn_is_automated() {
    let home = Home::new(Format::Claude);
    let rows = home
        .rows(&story(&home.news))
        .into_iter()
        .map(|row| with(row, json!({"isSidechain": true})));
    home.write(&rows.collect::<Vec<_>>());
    let [case] = &home.cases()[..] else { panic!("not one case") };
    assert_eq!((case.automated, &case.user_followup), (true, &None));
}

#[test]
fn a_long_file_is_read_on_from_its_last_task() {
    for home in [Format::Claude, Format::Codex].map(Home::new) {
        let long = "lorem ".repeat(20_000);
        let steps = [&[Ask(OTHER), Run(&long, 0), Say("High.")], &story(&home.news)[..]].concat();
        let mut rows = home.rows(&steps);
        // Only a read from the start meets this.
        rows.insert(1, json!({"type": "hologram"}));
        let text = formats::lines(&rows);
        let line_after = |text: &str, words| {
            text.rfind(words).and_then(|at| Some(at + text[at..].find('\n')? + 1))
        };
        fs::write(&home.transcript, &text[..line_after(&text, "1. New.").unwrap()]).unwrap();
        assert_eq!(home.report().skipped_records, 1);
        fs::write(&home.transcript, &text).unwrap();
        let report = home.report();
        assert_eq!(
            (report.skipped_records, report.total().imported, report.total().updated),
            (0, 0, 1)
        );
        assert_eq!(pairs(&home.cases()), [(ASK, Some(WRONG)), (WRONG, Some(OTHER))]);
        fs::write(&home.transcript, text.replacen("lorem", "something else", 1)).unwrap();
        let report = home.report();
        assert_eq!((report.skipped_records, report.total().imported), (1, 0));
    }
}
