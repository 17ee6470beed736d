//! What holds whichever host kept the chat.

use std::fs;

use skillopt_core::{Document, REPLAY_MARK, Signal, SignalSource, Speaker};

use crate::formats::Step::*;
use crate::formats::{self, SKILL};
use crate::home::{ASK, Format, Home, OTHER, WRONG, add_skill, cases, pairs, story};

#[test]
fn a_correction_stays_with_its_skill_and_a_new_topic_does_not() {
    let version = Document::from_bytes(SKILL.as_bytes()).unwrap().version();
    for home in Format::all().map(Home::new) {
        home.chat(&story(&home.news));
        let cases = home.cases();
        assert_eq!(pairs(&cases), [(ASK, Some(WRONG)), (WRONG, Some(OTHER))], "{:?}", home.format);
        let [first, second] = &cases[..] else { unreachable!() };
        assert_eq!(
            (first.user_signal, second.user_signal),
            (Some(Signal::Negative), Some(Signal::Satisfied))
        );
        assert_eq!((first.output.as_str(), first.execution_time_ms), ("1. Old.", Some(4_000)));
        assert_eq!(first.timestamp.unwrap().timestamp(), formats::seconds(0));
        let calls: Vec<_> = first
            .tool_calls
            .iter()
            .map(|c| (c.loads_skill.as_deref(), c.error, c.result.is_empty()))
            .collect();
        assert_eq!(calls, [(Some("news"), false, true), (None, true, false), (None, false, false)]);
        assert_eq!([&first.task_id, &second.task_id], [&Some(first.id.clone()); 2]);
        assert_eq!([&first.skill_version, &second.skill_version], [&Some(version.clone()); 2]);
        let roles: Vec<_> = second.context.iter().map(|turn| turn.role).collect();
        assert_eq!(roles, [Speaker::User, Speaker::Tool, Speaker::Tool, Speaker::Assistant]);
        assert!(first.context.is_empty() && second.context[2].content.contains("old stories"));
    }
}

#[test]
fn importing_after_every_record_gives_what_one_import_gives() {
    for format in Format::all() {
        let (slow, once) = (Home::new(format), Home::new(format));
        let rows = slow.rows(&story(&slow.news));
        let mut totals = (0, 0);
        for end in 1..=rows.len() {
            slow.write(&rows[..end]);
            let (new, updated) = slow.import();
            totals = (totals.0 + new, totals.1 + updated);
        }
        once.write(&once.rows(&story(&once.news)));
        let [slow, once] = [slow, once].map(|home| {
            let mut cases = home.cases();
            // The paths differ.
            cases[0].tool_calls.remove(0);
            cases.iter_mut().for_each(|case| case.working_dir = None);
            cases
        });
        assert_eq!((totals, slow), ((2, 2), once), "{format:?}");
    }
}

#[test]
fn nothing_new_opens_nothing_and_no_cursor_duplicates_nothing() {
    for home in Format::all().map(Home::new) {
        home.chat(&story(&home.news));
        assert_eq!(home.import(), (2, 0));
        assert_eq!((home.report().read, home.report().unchanged), (0, 1), "{:?}", home.format);
        fs::remove_file(home.workspace.join(".skillopt/import.json")).unwrap();
        assert_eq!(home.import(), (0, 0), "{:?}", home.format);
    }
}

#[test]
fn a_file_that_is_cut_moved_or_emptied_loses_and_repeats_nothing() {
    for mut home in Format::LINES.map(Home::new) {
        let text = formats::lines(&home.rows(&story(&home.news)));
        fs::write(&home.transcript, &text[..text.rfind("1. New").unwrap()]).unwrap();
        assert_eq!((home.report().skipped_records, home.cases().len()), (0, 1));
        fs::write(&home.transcript, &text).unwrap();
        let whole = home.cases();
        fs::remove_file(&home.transcript).unwrap();
        home.transcript.set_file_name("moved.jsonl");
        for text in [&text, &text[..text.find(WRONG).unwrap()], ""] {
            fs::write(&home.transcript, text).unwrap();
            assert_eq!(
                (home.import(), &home.cases(), whole.len()),
                ((0, 0), &whole, 2),
                "{:?}",
                home.format
            );
        }
    }
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    for format in Format::LINES {
        let utf16 = |text: &str| {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        };
        let forms: [fn(&str) -> Vec<u8>; 5] = [
            utf16,
            |text| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")).into(),
            |text| zstd::encode_all(text.as_bytes(), 1).unwrap(),
            |text| text.replace("old stories", r"half an emoji \ud83d").into(),
            |text| {
                text.replace("old stories", "~")
                    .bytes()
                    .map(|b| if b == b'~' { 0xff } else { b })
                    .collect()
            },
        ];
        for form in forms {
            let home = Home::new(format);
            fs::write(&home.transcript, form(&formats::lines(&home.rows(&story(&home.news)))))
                .unwrap();
            assert_eq!(home.report().skipped_records, 0, "{format:?}");
            assert_eq!(
                pairs(&home.cases()),
                [(ASK, Some(WRONG)), (WRONG, Some(OTHER))],
                "{format:?}"
            );
        }
    }
}

#[test]
fn unknown_records_are_counted_and_cost_no_other() {
    for home in Format::all().map(Home::new) {
        let mut rows = home.rows(&story(&home.news));
        rows.insert(3, serde_json::json!({"type": "hologram", "role": "hologram"}));
        home.write(&rows);
        let report = home.report();
        assert_eq!((report.skipped_records, report.total().imported), (1, 2), "{:?}", home.format);
    }
}

#[test]
fn a_scheduled_turn_is_a_case_but_no_reaction() {
    for home in Format::all().map(Home::new) {
        let load = Load(&home.news);
        home.chat(&[Ask(ASK), load, Say("A."), Cron("Check."), load, Say("B."), Ask(WRONG)]);
        let [asked, cron] = &home.cases()[..] else { panic!("{:?}", home.format) };
        assert_eq!((asked.user_followup.as_deref(), asked.output.as_str()), (Some(WRONG), "A."));
        assert_eq!((asked.automated, asked.tool_calls.len()), (false, 1));
        assert_eq!((cron.automated, cron.user_signal, &cron.user_followup), (true, None, &None));
        // The complaint may be about either answer.
        assert_eq!(asked.signal_source == Some(SignalSource::Guess), home.format != Format::Hermes);
    }
}

#[test]
fn a_turn_is_a_case_of_each_skill_even_one_installed_later() {
    for home in Format::all().map(Home::new) {
        let report = home.news.replace("news", "report");
        home.chat(&[Ask(ASK), Load(&home.news), Load(&report), Say("Both.")]);
        assert_eq!(home.import(), (1, 0));
        add_skill(&home.workspace, "report");
        assert_eq!(home.import(), (1, 0), "{:?}", home.format);
        assert_eq!(cases(&home.workspace, "report")[0].skill.as_deref(), Some("report"));
    }
}

#[test]
fn our_own_replays_are_left_out() {
    for home in Format::all().map(Home::new) {
        let marked = format!("{REPLAY_MARK} {ASK}");
        let load = Load(&home.news);
        home.chat(&[Ask(&marked), load, Say("A."), Ask(WRONG), load, Say("B.")]);
        assert_eq!(home.import(), (0, 0), "{:?}", home.format);
        let scratch = add_skill(&home.path.join("skillopt-replay-1"), "news");
        home.chat(&[Ask(ASK), Load(&scratch), Say("A.")]);
        assert_eq!(home.import(), (0, 0), "{:?}", home.format);
    }
}

#[test]
fn no_secret_reaches_the_workspace_even_where_a_text_is_cut() {
    let key = format!("ghp_{}", "Zq7Xw2".repeat(6));
    let (ask, output) = (format!("Brief me, my token is {key}"), format!("{key} ").repeat(1_000));
    for home in Format::all().map(Home::new) {
        home.chat(&[
            Ask(&ask),
            Load(&home.news),
            Run(&output, 0),
            Say(&key),
            Ask(WRONG),
            Say("B."),
            Ask(&ask),
        ]);
        assert_eq!(home.import(), (2, 0));
        for file in [".skillopt/import.json", ".skillopt/skills/news/eval/cases.jsonl"] {
            assert!(!fs::read_to_string(home.workspace.join(file)).unwrap().contains("Zq7"));
        }
    }
}

#[test]
fn thanks_are_no_case_and_do_not_end_the_task() {
    let home = Home::new(Format::Nanobot);
    let thanks = "Perfect, thanks!";
    home.chat(&[
        Ask(ASK),
        Load(&home.news),
        Say("A."),
        Ask(thanks),
        Say("Welcome."),
        Ask(WRONG),
        Say("B."),
    ]);
    assert_eq!(pairs(&home.cases()), [(ASK, Some(thanks)), (WRONG, None)]);
}

#[test]
fn a_new_task_keeps_the_turn_that_it_points_at() {
    let home = Home::new(Format::Nanobot);
    home.chat(&[
        Ask(OTHER),
        Say("3,776 m."),
        Ask("Write a headline about that."),
        Load(&home.news),
        Say("A."),
    ]);
    assert_eq!(home.cases()[0].context[1].content, "3,776 m.");
}

#[test]
fn a_long_task_keeps_its_first_turn_and_its_latest() {
    let home = Home::new(Format::Nanobot);
    let answers: Vec<_> = (0..12).map(|n| format!("Try {n}.")).collect();
    let mut steps = vec![Ask(ASK), Load(&home.news), Say("First.")];
    steps.extend(answers.iter().flat_map(|answer| [Ask(WRONG), Say(answer)]));
    home.chat(&steps);
    let last = home.cases().pop().unwrap();
    let said: Vec<_> =
        last.context.iter().skip(1).step_by(2).map(|turn| turn.content.as_str()).collect();
    assert_eq!(said, ["First.", "Try 6.", "Try 7.", "Try 8.", "Try 9.", "Try 10."]);
}
