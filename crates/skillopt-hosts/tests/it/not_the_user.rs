//! What stands in the user's role without being the user: wrappers, notes, scripts and copies.

use std::fs;

use serde_json::{Value, json};
use skillopt_core::Signal;

use crate::formats::Step::{self, *};
use crate::formats::{self, with};
use crate::home::{ASK, Format, Home, OTHER, WRONG, pairs};

#[test]
fn wrappers_change_neither_the_words_nor_the_label() {
    let info = "Sender (untrusted metadata):\n```json\n{\"id\":\"5\"}\n```";
    for (format, wrapper) in [
        (Format::OpenClaw, format!("From the diary: {WRONG}\n\n{info}\n\n@")),
        (Format::OpenClaw, "[Signal Mia id:5 2026-04-07 08:30 UTC] @\n[message_id: 8]".into()),
        (
            Format::OpenClaw,
            format!("[Queued messages while agent was busy]\n\n---\nQueued #1\n{info}\n\n@"),
        ),
        (Format::Claude, format!("@\n<user-prompt-submit-hook>{WRONG}</user-prompt-submit-hook>")),
        (Format::Nanobot, "[Runtime Context — metadata only]\nChannel: cli\n\n@".into()),
        (Format::Hermes, format!("@\n\n<memory-context>\n{WRONG}\n</memory-context>")),
    ] {
        let home = Home::new(format);
        let [ask, thanks] = [ASK, "Perfect, thanks"].map(|words| wrapper.replace('@', words));
        home.chat(&[Ask(&ask), Load(&home.news), Say("A."), Ask(&thanks), Say("Welcome.")]);
        let cases = home.cases();
        assert_eq!(pairs(&cases), [(ASK, Some("Perfect, thanks"))], "{wrapper}");
        assert_eq!(cases[0].user_signal, Some(Signal::Praise));
    }
}

#[test]
fn a_row_that_only_the_host_wrote_hides_no_reaction() {
    for (format, note) in [
        (Format::Nanobot, "[Runtime Context — metadata only]\nChannel: cli\nChat ID: 4"),
        (Format::Claude, "<build-watch-event>The build failed.</build-watch-event>"),
    ] {
        let home = Home::new(format);
        home.chat(&[Ask(note), Ask(ASK), Load(&home.news), Say("A."), Ask(note), Ask(WRONG)]);
        assert_eq!(pairs(&home.cases()), [(ASK, Some(WRONG))], "{format:?}");
    }
}

#[test]
fn a_turn_that_a_background_task_woke_has_the_users_request_for_context() {
    let (home, report) =
        (Home::new(Format::Claude), "<task-notification>Done.</task-notification>");
    home.chat(&[Ask(ASK), Say("I have asked a helper."), Ask(report), Load(&home.news), Say("A.")]);
    let [case] = &home.cases()[..] else { panic!("not one case") };
    assert_eq!((case.automated, &*case.context[0].content), (true, ASK));
}

#[test]
fn a_heartbeat_is_known_whatever_its_prompt() {
    for (prompt, first_answer, automated) in [
        ("See to my list. Say HEARTBEAT_OK when it is empty.", "A.", true),
        ("See to my list.", "HEARTBEAT_OK", true),
        ("See to my list.\nCurrent time: Tuesday, 08:30 (Europe/Oslo)", "A.", true),
        ("Why do you reply HEARTBEAT_OK so often?", "A.", false),
    ] {
        let home = Home::new(Format::OpenClawLines);
        let beat = |answer| [Ask(prompt), Load(&home.news), Say(answer)];
        home.chat(&[beat(first_answer), beat("B.")].concat());
        let found: Vec<_> = home.cases().iter().map(|case| case.automated).collect();
        assert_eq!(found, [automated; 2], "{prompt}");
    }
}

fn headless(home: &Home, steps: &[Step<'_>]) {
    let mut rows = home.rows(steps);
    match home.format {
        Format::Codex => rows[0]["payload"]["source"] = json!("exec"),
        _ => rows.iter_mut().for_each(|row| row["entrypoint"] = json!("sdk-cli")),
    }
    home.write(&rows);
}

#[test]
fn a_headless_run_is_a_script_until_someone_replies() {
    for home in [Format::Claude, Format::Codex].map(Home::new) {
        let run = |ask| [Ask(ask), Load(&home.news), Say("A.")];
        let labels =
            || -> Vec<_> { home.cases().iter().map(|it| (it.automated, it.reaction())).collect() };
        let nightly = [run("News of 4 May."), run("News of 5 May.")].concat();
        headless(&home, &nightly);
        assert_eq!(labels(), [(true, None); 2]);
        headless(&home, &[&nightly[..], &run(WRONG)].concat());
        assert_eq!(labels(), [(true, None), (false, Some(Signal::Negative)), (false, None)]);
    }
}

#[test]
fn a_codex_fork_adds_only_its_own_turns_though_they_have_no_ids() {
    let home = Home::new(Format::Codex);
    let steps = [Ask(ASK), Load(&home.news), Say("A."), Ask(WRONG), Say("B.")];
    let rollout = |name: &str, headers: &[Value], steps: &[Step<'_>]| {
        let rows = home.rows(steps).into_iter().skip(1);
        let rows = rows.filter(|row| row["payload"]["type"] != "task_started");
        let headers = headers.iter().map(|it| json!({"type": "session_meta", "payload": it}));
        let time = json!({"timestamp": format!("2024-01-0{}T00:00:00Z", name.len())});
        let rows: Vec<_> = headers.chain(rows).map(|row| with(row, time.clone())).collect();
        let path = home.transcript.with_file_name(format!("{name}.jsonl"));
        fs::write(path, formats::lines(&rows)).unwrap();
    };
    let (a, b) = (json!({"id": "a"}), json!({"id": "b", "forked_from_id": "a"}));
    rollout("a", std::slice::from_ref(&a), &steps[..3]);
    rollout("bb", &[b.clone(), a.clone()], &steps);
    rollout("ccc", &[json!({"id": "c", "forked_from_id": "b"}), b, a], &steps);
    rollout("dddd", &[json!({"id": "d"})], &steps[..3]);
    assert_eq!(pairs(&home.cases()), [(ASK, Some(WRONG)), (WRONG, None), (ASK, None)]);
}

#[test]
fn a_case_knows_its_folder_and_that_a_picture_came_with_it() {
    let picture = json!([{"type": "image"}, {"type": "text", "text": ASK}]);
    for (format, pointer, fields) in [
        (Format::Claude, "/0/message", json!({"content": picture})),
        (Format::Codex, "/4/payload", json!({"local_images": ["a.png"]})),
        (Format::OpenClaw, "/1/message", json!({"__openclaw": {"media": [{"path": "a.png"}]}})),
        (Format::Nanobot, "/1", json!({"media": ["a.png"]})),
        (Format::Hermes, "/0", json!({"content": format!("[User sent an image: a.png]\n{ASK}")})),
        (Format::Messages, "/0", json!({"content": picture})),
    ] {
        let home = Home::new(format);
        let turn = |ask| [Ask(ask), Load(&home.news), Say("A.")];
        let mut rows = json!(home.rows(&[turn(ASK), turn(OTHER)].concat()));
        let request = rows.pointer_mut(pointer).unwrap();
        *request = with(request.take(), fields);
        home.write(rows.as_array().unwrap());
        let cases = home.cases();
        assert_eq!((cases[0].has_media, cases[1].has_media), (true, false), "{format:?}");
        if matches!(format, Format::Claude | Format::Codex | Format::OpenClaw) {
            assert_eq!(cases[0].working_dir.as_deref(), home.workspace.to_str());
        }
    }
}
