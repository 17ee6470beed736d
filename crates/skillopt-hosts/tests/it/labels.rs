//! Where a case ends, and which skill a complaint concerns.

use serde_json::{Value, json};
use skillopt_core::Signal::{self, FollowUpQuestion, Negative, Satisfied};
use skillopt_core::{Case, SignalSource};

use crate::formats::Step::{Ask, Load, Say};
use crate::home::{ASK, Format, Home, WRONG, add_skill, cases};

const COMMIT: &str = "$ git commit -m 'feat!: rename the cache'";
const RULE: &str = "Renames are never breaking changes, only removed options are.";

/// A chat with the skills `commit` and `style`. In a step, `> ` asks, `@ ` loads a skill, `$ ` runs
/// a command, `+ ` edits a file, and anything else is an answer.
fn write(home: &Home, steps: &[&str]) {
    let row = |step: &&str| -> Vec<Value> {
        let call = |name: &str, arguments: Value| {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            vec![
                json!({"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}),
                json!({"role": "tool", "tool_call_id": "c", "content": "ok"}),
            ]
        };
        match step.split_at(2) {
            ("> ", text) => vec![json!({"role": "user", "content": text})],
            ("@ ", name) => call("read", json!({"path": format!("skills/{name}/SKILL.md")})),
            ("$ ", command) => call("exec", json!({"command": command})),
            ("+ ", path) => call("edit", json!({"path": path})),
            _ => vec![json!({"role": "assistant", "content": step})],
        }
    };
    home.write(&steps.iter().flat_map(row).collect::<Vec<_>>());
}

fn imported(steps: &[&str]) -> Home {
    let home = Home::new(Format::Messages);
    add_skill(&home.workspace, "commit");
    add_skill(&home.workspace, "style");
    write(&home, steps);
    home.import();
    home
}

/// The label of each case of `skill`, and whether it is sure.
fn labels(home: &Home, skill: &str) -> Vec<(Option<Signal>, bool)> {
    let label = |case: &Case| (case.user_signal, case.signal_source != Some(SignalSource::Guess));
    cases(&home.workspace, skill).iter().map(label).collect()
}

fn after_a_commit(next: &[&str]) -> Vec<(Option<Signal>, bool)> {
    let start = ["> Save my work", "@ commit", COMMIT, "Committed the cache's new name."];
    labels(&imported(&[&start, next].concat()), "commit")
}

#[test]
fn the_next_job_is_neither_a_complaint_nor_a_case() {
    for next in [
        "> there is a bug: the cache is empty",
        "> It still doesn't work",
        "> Make it faster as well",
        "> the cache is broken, fix it and commit",
        "> 缓存还是不行",
    ] {
        let rest = ["+ cache.rs", COMMIT, "Mended.", "> can you test it?", "+ t.rs", "Tested."];
        assert_eq!(
            after_a_commit(&[&[next], &rest[..]].concat()),
            [(Some(Satisfied), false)],
            "{next}"
        );
    }
}

#[test]
fn a_correction_that_has_the_skills_work_redone_is_sure_even_after_other_work() {
    let job = ["> Rename the cache", "+ cache.rs", "@ commit", COMMIT, "Marked as breaking."];
    let next = format!("> {RULE}");
    let redo = [&next, "$ git commit --amend", "+ memory/commits.md", "Amended."];
    let found = cases(&imported(&[&job[..], &redo].concat()).workspace, "commit");
    let [first, second] = &found[..] else { panic!("{found:?}") };
    assert!(first.is_complaint() && first.signal_source.is_none());
    assert_eq!((first.user_followup.as_deref(), second.task()), (Some(RULE), first.task()));
}

#[test]
fn a_step_that_the_skill_left_out_is_a_complaint_though_it_takes_other_work() {
    let tests = ["> You forgot to run the tests before the commit", "$ pytest", "All pass."];
    assert_eq!(after_a_commit(&tests), [(Some(Negative), true)]);
    let log = ["> You forgot the changelog", "+ CHANGELOG.md", "Added."];
    assert_eq!(after_a_commit(&log), [(Some(Negative), false)]);
}

#[test]
fn of_two_skills_the_one_whose_work_is_redone_is_blamed() {
    let job = ["> Rename it", "@ style", "+ cache.rs", "@ commit", COMMIT, "Renamed."];
    let home = imported(&[&job[..], &["> That's wrong", "+ cache.rs", COMMIT, "Mended."]].concat());
    assert_eq!(labels(&home, "commit"), [(Some(Satisfied), false)]);
    // The code may be wrong in a way that the skill says nothing of.
    assert_eq!(labels(&home, "style"), [(Some(Negative), false), (None, true)]);
}

#[test]
fn a_reply_to_the_skills_question_goes_on_with_it() {
    let asks = ["> Look it over", "@ style", "Two names are odd. Which shall I change?"];
    let home = imported(&[&asks[..], &["> The cache one", "+ cache.rs", "Changed."]].concat());
    assert_eq!(labels(&home, "style"), [(Some(FollowUpQuestion), false), (None, true)]);
}

#[test]
fn an_own_mistake_and_an_apology_count_for_nothing() {
    let with = |next: &[&str]| {
        let start = ["> Today's news?", "@ news", "1. Old."];
        labels(&imported(&[&start, next, &["> How tall is Mount Fuji?"]].concat()), "news")
    };
    let own = with(&["> My bad, I gave you the wrong date", "1. New."]);
    assert_eq!(own, [(None, true), (Some(Satisfied), false)]);
    let bare = with(&["> That's wrong", "You're right, sorry. I will check the dates."]);
    assert_eq!(bare, [(Some(Negative), true)]);
    let redone = with(&["> That's wrong", "Sorry! Here are today's:\n1. New."]);
    assert_eq!(redone, [(Some(Negative), true), (None, true)]);
}

#[test]
fn a_guess_is_revised_once_the_agent_has_acted() {
    let start = ["> Save my work", "@ commit", COMMIT, "Committed.", "> The cache is broken"];
    let home = imported(&start);
    assert_eq!(labels(&home, "commit"), [(Some(Negative), false)]);
    write(&home, &[&start[..], &["+ cache.rs", "Mended."]].concat());
    assert_eq!((home.import(), labels(&home, "commit")), ((0, 1), vec![(Some(Satisfied), false)]));
}

#[test]
fn a_stop_is_sure_only_if_the_words_after_it_find_fault() {
    for (words, sure) in [(WRONG, true), ("Let's continue please", false)] {
        let home = Home::new(Format::OpenClaw);
        let mut rows =
            home.rows(&[Ask(ASK), Load(&home.news), Say("Wait."), Ask(words), Say("B.")]);
        let stop = json!({"role": "assistant", "stopReason": "aborted"});
        rows.insert(rows.len() - 2, json!({"type": "message", "message": stop}));
        home.write(&rows);
        home.import();
        assert_eq!(labels(&home, "news")[0], (Some(Negative), sure), "{words}");
    }
}
