//! What users do while the agent is at work.

use serde_json::{Value, json};
use skillopt_core::InterventionKind::{self, Interruption, Message, Refusal};
use skillopt_core::{Case, Signal};

use crate::formats::Step::{self, *};
use crate::formats::with;
use crate::home::{ASK, Format, Home, WRONG, pairs};

const THANKS: &str = "Perfect, thanks!";
const REFUSED: &str = "The user doesn't want to proceed with this tool use. It was rejected.";

/// Each intervention, with the index of its call.
fn interventions(case: &Case) -> Vec<(usize, InterventionKind, &str)> {
    let calls = case.tool_calls.iter().enumerate();
    calls
        .filter_map(|(at, call)| call.intervention.as_ref().map(|it| (at, it.kind, &*it.words)))
        .collect()
}

fn queued(fields: Value) -> Value {
    let attachment = with(json!({"type": "queued_command", "commandMode": "prompt"}), fields);
    json!({"isSidechain": false, "attachment": attachment, "type": "attachment"})
}

/// A turn of two commands, after the first of which the user sends `words`.
fn steered(format: Format, words: &str) -> Vec<Case> {
    let home = Home::new(format);
    let block =
        format!("\n\n[OUT-OF-BAND USER MESSAGE — mid-turn]\n{words}\n[/OUT-OF-BAND USER MESSAGE]");
    let start = [Ask(ASK), Load(&home.news), Run("old", 0)];
    let end = [Run("new", 0), Say("A."), Ask(THANKS), Say("Welcome.")];
    let at = home.rows(&start).len();
    let is_marked = matches!(format, Format::Claude | Format::Hermes);
    let message: &[Step<'_>] = if is_marked { &[] } else { &[Ask(words)] };
    let mut rows = home.rows(&[&start, message, &end].concat());
    match format {
        Format::Claude => rows.insert(at, queued(json!({"prompt": words}))),
        // The task goes on.
        Format::Codex => drop(rows.remove(at)),
        Format::Hermes => {
            let result = &mut rows[at - 1]["content"];
            *result = json!(format!("{}{block}", result.as_str().unwrap()));
        }
        _ => {}
    }
    home.write(&rows);
    home.cases()
}

#[test]
fn a_message_in_mid_turn_belongs_to_its_call_and_complains_only_if_it_corrects() {
    for format in Format::all().filter(|format| *format != Format::Messages) {
        for (words, reaction, signal) in [
            (WRONG, WRONG, Signal::Negative),
            ("Afterwards, book a table for two.", THANKS, Signal::Praise),
            ("thanks", THANKS, Signal::Praise),
        ] {
            let cases = steered(format, words);
            assert_eq!(pairs(&cases), [(ASK, Some(reaction))], "{format:?}");
            assert_eq!(interventions(&cases[0]), [(1, Message, words)], "{format:?}");
            assert_eq!((cases[0].user_signal, &*cases[0].output), (Some(signal), "A."));
            assert!(!cases[0].tool_calls[1].result.contains(words), "{format:?}");
        }
    }
}

#[test]
fn a_request_long_after_a_turn_that_died_is_a_turn_of_its_own() {
    let home = Home::new(Format::OpenClawLines);
    let mut rows = home.rows(&[Ask(ASK), Load(&home.news), Ask("And for Oslo?"), Say("A.")]);
    rows[4]["timestamp"] = json!("2023-11-16T09:00:00Z");
    home.write(&rows);
    assert_eq!(pairs(&home.cases()), [("And for Oslo?", None)]);
}

#[test]
fn claudes_queue_gives_only_what_a_person_typed_and_the_agent_got() {
    let home = Home::new(Format::Claude);
    let queue = |operation, content| json!({"type": "queue-operation", "operation": operation, "content": content});
    let mut rows = home.rows(&[Ask(ASK), Load(&home.news), Run("a", 0), Say("A.")]);
    let during = [
        queue("enqueue", "Taken back."),
        queue("popAll", "Taken back."),
        queue("enqueue", "/ide"),
        queue("enqueue", "<task-notification>That's wrong</task-notification>"),
        queue("enqueue", WRONG),
        queue("remove", ""),
        queue("remove", ""),
        queue("remove", ""),
        queued(json!({"prompt": [{"type": "text", "text": WRONG}]})),
        queued(json!({"prompt": "It failed.", "commandMode": "task-notification"})),
        queued(json!({"prompt": "Do it again.", "origin": {"kind": "peer"}})),
    ];
    rows.splice(6..6, during);
    home.write(&rows);
    assert_eq!(interventions(&home.cases()[0]), [(1, Message, WRONG)]);
}

#[test]
fn a_refusal_keeps_the_users_words_apart_and_is_no_failure() {
    let words = "Put it in notes/, please";
    let claude = format!("{REFUSED} The user said:\n{words}\n\nNote: The user's next message may…");
    let editor = format!("{REFUSED} The user gave this reason for the rejection: {words}");
    let clarify = format!("{REFUSED} The user said:\nThe user wants to clarify these questions.");
    let hermes = format!(
        "BLOCKED: Command denied by user. Reason given by the user: \"{words}\". The user has NOT consented."
    );
    for (format, (pointer, result), words) in [
        (Format::Claude, ("/message/content/0/content", claude), words),
        (Format::Claude, ("/message/content/0/content", editor), words),
        (Format::Claude, ("/message/content/0/content", clarify), ""),
        (Format::Hermes, ("/content", json!({"error": hermes}).to_string()), words),
        (Format::Codex, ("/payload/output", "exec command rejected by user".into()), ""),
        (
            Format::OpenClaw,
            ("/message/content/0/text", "Denied by user. It did not run.".into()),
            "",
        ),
    ] {
        let home = Home::new(format);
        let steps = [Ask(ASK), Load(&home.news), Run("", 1), Run("b", 0), Say("A."), Ask(THANKS)];
        let mut rows = home.rows(&steps);
        *rows[home.rows(&steps[..3]).len() - 1].pointer_mut(pointer).unwrap() = json!(result);
        home.write(&rows);
        let case = home.cases().remove(0);
        assert_eq!(interventions(&case), [(1, Refusal, words)], "{format:?}");
        let call = &case.tool_calls[1];
        assert_eq!((call.error, &*call.result), (false, "The user refused this call."));
        let label = (case.user_signal, case.user_followup.as_deref(), case.signal_source);
        match words {
            "" => assert_eq!(label, (Some(Signal::Praise), Some(THANKS), None), "{format:?}"),
            _ => assert_eq!(label, (Some(Signal::Negative), Some(words), None), "{format:?}"),
        }
    }
}

#[test]
fn a_refusal_that_owns_a_mistake_is_no_complaint() {
    let refused = format!("{REFUSED} The user said:\nsorry my mistake, I meant notes.md");
    let home = Home::new(Format::Claude);
    home.chat(&[Ask(ASK), Load(&home.news), Run(&refused, 1), Say("A."), Ask(THANKS)]);
    assert!(!home.cases()[0].is_complaint());
}

#[test]
fn a_refusal_outlasts_the_limits_and_counts_only_after_the_skill_was_loaded() {
    let refused = format!("{REFUSED} The user said:\nNot that feed");
    let many = [Run("a", 0); 150];
    for (is_before, signal) in [(false, Some(Signal::Negative)), (true, None)] {
        let home = Home::new(Format::Claude);
        let mut middle = [Load(&home.news), Run(&refused, 1)];
        middle.rotate_left(usize::from(is_before));
        // A file that quotes a refusal is none.
        home.chat(
            &[&[Ask(ASK), Run(&refused, 0)], &many[..], &middle, &many, &[Say("A.")]].concat(),
        );
        let case = home.cases().remove(0);
        assert_eq!(
            interventions(&case),
            [(101 - usize::from(is_before), Refusal, "Not that feed")]
        );
        assert_eq!((case.tool_calls.len(), case.user_signal), (202, signal));
    }
}

#[test]
fn an_interruption_marks_the_case_and_the_call_that_it_stopped() {
    let home = Home::new(Format::Claude);
    let stop = "[Request interrupted by user for tool use]";
    let killed = format!("Exit code 137\n{stop}\nhalf");
    home.chat(&[Ask(ASK), Load(&home.news), Run(&killed, 1), Ask(stop), Ask(WRONG), Say("B.")]);
    let cases = home.cases();
    assert_eq!(interventions(&cases[0]), [(1, Interruption, "")]);
    assert_eq!((cases[0].interrupted, cases[0].tool_calls[1].error), (true, false));
    assert_eq!((pairs(&cases)[0], cases[1].interrupted), ((ASK, Some(WRONG)), false));
    assert_eq!(cases[1].context[1].extra["intervention"], json!({"kind": "interruption"}));
}

#[test]
fn a_remark_at_the_prompt_is_a_message_and_an_accepted_plan_is_no_complaint() {
    let home = Home::new(Format::Claude);
    let stop = "[Request interrupted by user for tool use]";
    let go = "Implement the following plan: No, that's wrong.";
    let mut rows =
        home.rows(&[Ask(ASK), Load(&home.news), Run("a", 0), Run(REFUSED, 1), Ask(stop), Ask(go)]);
    rows[5]["message"]["content"].as_array_mut().unwrap().push(json!({"text": "thanks"}));
    let call = &mut rows[6]["message"]["content"][0];
    *call = with(call.take(), json!({"name": "ExitPlanMode", "input": {"plan": "1. Read."}}));
    rows[9]["planContent"] = json!("1. Read.");
    home.write(&rows);
    let case = home.cases().remove(0);
    assert_eq!(interventions(&case), [(1, Message, "thanks")]);
    assert_eq!((&*case.output, case.user_signal, case.user_followup), ("1. Read.", None, None));
}
