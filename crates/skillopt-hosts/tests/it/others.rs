//! Group chats, named skills, and what nanobot, OpenClaw and Codex do to their own chats.

use serde_json::json;
use skillopt_core::Workspace;
use skillopt_hosts::{Chats, Store};

use crate::formats::Step::*;
use crate::formats::with;
use crate::home::{ASK, Format, Home, OTHER, WRONG, pairs, story};

#[test]
fn only_the_person_who_asked_can_react() {
    let header = |who: &str, text: &str| {
        format!(
            "Conversation info (untrusted metadata):\n```json\n{{\"sender_id\":\"{who}\"}}\n```\n\n[Fri 2026-03-20 09:15 UTC] {text}"
        )
    };
    let plain: fn(&str, &str) -> String = |_, text| text.to_owned();
    for (format, say) in [
        (Format::OpenClawLines, header as fn(&str, &str) -> String),
        (Format::Hermes, |who, text| format!("[{who}] {text}")),
        (Format::OpenClaw, plain),
        (Format::Messages, plain),
    ] {
        let home = Home::new(format);
        let [ask, heckle, next] = [say("ann", ASK), say("bob", WRONG), say("ann", OTHER)];
        let mut rows = home.rows(&[
            Ask(&ask),
            Load(&home.news),
            Say("A."),
            Ask(&heckle),
            Say("B."),
            Ask(&next),
        ]);
        for row in &mut rows {
            let who = if row.to_string().contains(WRONG) { "bob" } else { "ann" };
            match format {
                Format::OpenClaw if row["type"] == "message" => {
                    row["message"]["__openclaw"] = json!({"senderId": who})
                }
                Format::Messages => row["name"] = json!(who),
                _ => {}
            }
        }
        home.write(&rows);
        if format == Format::Hermes {
            home.database().execute("UPDATE sessions SET chat_type = 'group'", []).unwrap();
        }
        assert_eq!(pairs(&home.cases()), [(ASK, Some(OTHER))], "{format:?}");
    }
}

#[test]
fn a_named_skill_counts_only_if_there_is_one() {
    for ask in ["/skill news today", "/news today", "Use $news today"] {
        let home = Home::new(Format::OpenClaw);
        let wrong = "That's wrong, $path is empty.";
        home.chat(&[
            Ask(ask),
            Say("A."),
            Ask("/status"),
            Ask(wrong),
            Say("B."),
            Ask("/newsletter"),
            Say("C."),
        ]);
        let cases = home.cases();
        assert_eq!(pairs(&cases), [(ask, Some(wrong)), (wrong, Some("/newsletter"))]);
        // The file is newer than the chat, and the chat has no copy of it.
        assert_eq!(cases[0].skill_version, None);
    }
}

#[test]
fn a_skill_that_the_host_inlines_is_no_part_of_the_request() {
    let home = Home::new(Format::Nanobot);
    let ask = "$news today\n\n[Active Skills — instructions for this user turn]\n### Skill: news\n\nGive three stories.\n[/Active Skills]";
    home.chat(&[Ask(ask), Say("A.")]);
    let nanobot = home.cases().remove(0);

    let home = Home::new(Format::Codex);
    let skill = format!(
        "<skill>\n<name>news</name>\n<path>{}/SKILL.md</path>\n{}\n</skill>",
        home.news,
        crate::formats::SKILL
    );
    let mut rows = home.rows(&[Ask("$news today"), Say("A.")]);
    let payload = json!({"type": "message", "role": "user", "content": [{"text": skill}]});
    rows.insert(rows.len() - 1, json!({"type": "response_item", "payload": payload}));
    home.write(&rows);
    for case in [nanobot, home.cases().remove(0)] {
        assert_eq!((&*case.input, case.skill_version.is_some()), ("$news today", true));
    }
}

#[test]
fn a_task_goes_on_after_nanobot_has_cut_off_its_start() {
    let home = Home::new(Format::Nanobot);
    let steps = [&story(&home.news)[..8], &[Ask("That's still wrong."), Say("1. Newer.")]].concat();
    let mut rows = home.rows(&steps);
    home.write(&rows[..rows.len() - 2]);
    assert_eq!(home.import(), (2, 0));
    rows.drain(1..rows.iter().position(|row| row["content"] == WRONG).unwrap());
    home.write(&rows);
    assert_eq!(home.import(), (1, 1));
    let cases = home.cases();
    assert!(cases[1].is_complaint() && cases[1].context[0].content == ASK);
    assert_eq!(
        (&cases[2].task_id, &cases[2].skill_version),
        (&cases[0].task_id, &cases[0].skill_version)
    );
}

#[test]
fn what_follows_a_reset_or_a_rollback_is_no_reaction() {
    let rollback =
        json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}});
    for (format, event) in [(Format::OpenClaw, json!({"type": "reset"})), (Format::Codex, rollback)]
    {
        let home = Home::new(format);
        let steps = [Ask(ASK), Load(&home.news), Say("A."), Ask(WRONG), Say("B.")];
        let mut rows = home.rows(&steps);
        rows.insert(home.rows(&steps[..3]).len(), event);
        home.write(&rows);
        assert_eq!(pairs(&home.cases()), [(ASK, None)], "{format:?}");
    }
}

#[test]
fn asking_for_an_edit_of_the_skill_is_a_reaction_but_no_case() {
    let home = Home::new(Format::Messages);
    let ask = "That's wrong. Put dates in the skill.";
    let mut rows = home.rows(&[
        Ask(ASK),
        Load(&home.news),
        Say("A."),
        Ask(ask),
        Load(&home.news),
        Load(&home.news),
        Say("Done."),
    ]);
    let end = rows.len();
    rows[end - 3]["tool_calls"][0]["function"]["name"] = json!("edit_file");
    home.write(&rows);
    assert_eq!(pairs(&home.cases()), [(ASK, Some(ask))]);
}

#[test]
fn a_line_may_hold_a_whole_chat_or_name_its_own() {
    let home = Home::new(Format::Messages);
    let chat = |answer| home.rows(&[Ask(ASK), Load(&home.news), Say(answer)]);
    let named = |id| chat("A.").into_iter().map(move |row| with(row, json!({"session_id": id})));
    home.write(
        &named(1).chain(named(2)).chain([json!({"messages": chat("B.")})]).collect::<Vec<_>>(),
    );
    assert_eq!(pairs(&home.cases()), [(ASK, None); 3]);
}

#[test]
fn other_spellings_of_times_numbers_and_roles_give_the_same_cases() {
    for format in Format::LINES {
        let [plain, other] = [format; 2].map(Home::new);
        let text = crate::formats::lines(&plain.rows(&story("~/.claude/skills/news")));
        let respelt = text
            .replace("T22:13:", " 22:13:")
            .replace("+00:00", "Z")
            .replace(":90,", r#":"90","#)
            .replace(":10}", ":10.0}")
            .replace(r#""exitCode":1"#, r#""exitCode":1.0"#)
            .replace(r#""role":"tool""#, r#""role":" Tool""#);
        let [plain, other] = [(plain, text), (other, respelt)].map(|(home, text)| {
            std::fs::write(&home.transcript, text).unwrap();
            let chats = Chats::new(Store::detect(&home.transcript, None).unwrap());
            Workspace::open(&home.workspace).unwrap().import(&chats).unwrap();
            crate::home::cases(&home.workspace, "news")
        });
        assert_eq!((plain.len(), &plain), (2, &other), "{format:?}");
    }
}

#[test]
fn a_date_that_could_be_two_days_is_reported_and_not_guessed() {
    let home = Home::new(Format::Messages);
    let mut rows = home.rows(&[Ask(ASK), Load(&home.news), Say("A.")]);
    rows[0]["timestamp"] = json!("01/02/2026 09:15");
    home.write(&rows);
    assert!(home.report().problems[0].cause().contains("`timestamp`"));
    assert_eq!(home.cases()[0].timestamp, None);
}
