//! No file keeps the words of a turn that was deleted, or that used an excluded skill.

use serde_json::{Value, json};
use skillopt_testkit::Response;

use crate::privacy::files_with;
use crate::sandbox::{SKILL, Sandbox, case};
use crate::script;

const MARKER: &str = "Zebrapox";

#[test]
fn what_a_round_wrote_about_a_deleted_case_goes_and_its_undo_stays() {
    for edit in ["Do BETTER.", "Do BETTER, as with zebrapox."] {
        let server = script::server_but(move |request| match script::role(request) {
            "reading" if request.last_user().contains("zebrapox") => {
                Some(Response::reading(request, "Give Zebrapox full answers."))
            }
            "proposal" => Some(Response::object(json!({
                "diagnosis": "Zebrapox was let down.", "hypothesis": "It helps Zebrapox.",
                "operation": "insert", "section": "Steps", "find": "", "text": edit,
            }))),
            _ => None,
        });
        let (sandbox, is_telling) = (Sandbox::with_cases(15, 7), edit.contains("zebrapox"));
        let mut private = case(99, true);
        private["input"] = "My illness is zebrapox, so what is new?".into();
        sandbox.record("news", [private]);
        sandbox.use_model(&server, if is_telling { "[skills.news]\nmode = 'review'" } else { "" });
        sandbox.run(&["round", "news"]).ok();
        let holders = files_with(&sandbox, MARKER);
        assert!(
            ["journal.jsonl", "log.md"].iter().all(|it| holders.iter().any(|p| p.ends_with(it)))
        );

        sandbox.run(&["cases", "delete", "news", "c99"]).ok();
        assert_eq!([MARKER, "zebrapox"].map(|word| files_with(&sandbox, word)), [[""; 0]; 2]);
        assert_eq!(sandbox.json(&["log", "news"])["rounds"][0]["round"], 1);
        match is_telling {
            true => sandbox.run(&["accept", "news"]).failed(),
            false => sandbox.run(&["rollback", "news"]).ok(),
        };
        assert_eq!(sandbox.read("skills/news/SKILL.md"), SKILL);
    }
}

#[test]
fn an_edit_that_was_undone_goes_with_the_case_that_it_repeats_and_so_does_the_reason() {
    let server = script::server_but(|request| {
        (script::role(request) == "proposal").then(|| script::insert("Do BETTER on zebrapox."))
    });
    let (sandbox, mut private) = (Sandbox::with_cases(15, 7), case(99, true));
    private["input"] = "My illness is zebrapox, so what is new?".into();
    sandbox.record("news", [private]);
    sandbox.use_model(&server, "[skills.news]\nmode = 'review'");
    sandbox.run(&["round", "news"]).ok();
    sandbox.run(&["accept", "news"]).ok();
    sandbox.run(&["rollback", "news", "--reason", "It names zebrapox"]).ok();
    sandbox.run(&["cases", "delete", "news", "c99"]).ok();
    assert_eq!(files_with(&sandbox, "zebrapox"), [""; 0]);
    for command in
        [&["log", "news", "--round", "1"][..], &["diff", "news"], &["report"], &["status"]]
    {
        sandbox.run(command).ok();
    }
}

#[test]
fn a_refusal_that_quotes_a_deleted_case_goes_from_a_journal_of_either_version() {
    let (sandbox, server) = (Sandbox::with_cases(15, 7), script::server());
    sandbox.record("news", [json!({"id": "private", "input": "What is new on Zebrapox?"})]);
    let why = "it names Zebrapox";
    let words =
        json!({"v": 1, "round": 1, "summary": format!("Refused before any replay: {why}.")});
    let data =
        json!({"v": 2, "round": 2, "ending": {"kind": "refused", "why": why, "may_vouch": false}});
    let lines = [words, data].map(|mut line| {
        let shared = json!({
            "at": "2026-01-01T00:00:00Z", "event": "finished", "outcome": "rolled_back",
            "reason": "guard", "guard": "planted", "seen": ["private"], "notes": ["On Zebrapox."],
        });
        line.as_object_mut().unwrap().extend(shared.as_object().unwrap().clone());
        format!("{line}\n")
    });
    sandbox.write(".skillopt/skills/news/experiments/journal.jsonl", lines.concat());
    sandbox.use_model(&server, "");
    assert_eq!(sandbox.json(&["round", "news"])["outcome"], "kept");
    assert_eq!(sandbox.read(".skillopt/skills/news/experiments/log.md").matches(why).count(), 2);

    sandbox.run(&["cases", "delete", "news", "private"]).ok();
    assert_eq!(files_with(&sandbox, MARKER), [""; 0]);
    let log = sandbox.json(&["log", "news"]);
    let refused = log["rounds"].as_array().unwrap().iter().filter(|it| it["guard"] == "planted");
    assert_eq!(refused.count(), 2, "{log}");
    sandbox.run(&["rollback", "news"]).ok();
    assert_eq!(sandbox.read("skills/news/SKILL.md"), SKILL);
}

#[test]
fn an_earlier_turn_that_only_quotes_a_deleted_case_goes_too() {
    let sandbox = Sandbox::with_cases(0, 0);
    let request = "Where can Zebrapox be treated near here?";
    let context = json!([{"role": "user", "content": format!("[10:02] Ann: {request}")}]);
    let next = json!({"input": "And when?", "context": context});
    sandbox.record("news", [json!({"id": "a", "input": request}), next]);
    assert_eq!(sandbox.json(&["cases", "delete", "news", "a"])["scrubbed"], 1);
    assert_eq!(files_with(&sandbox, MARKER), [""; 0]);
}

fn with_diary(config: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(0, 0);
    sandbox.write("skills/diary/SKILL.md", "Keep a diary.\n");
    sandbox.write("skillopt.toml", config);
    sandbox
}

const EXCLUDED: &str = "[skills.diary]\nmode = 'exclude'";

/// A turn of a nanobot chat that reads these skills.
fn turn(request: &str, skills: &[&str], answer: &str) -> Vec<Value> {
    let read = |skill| {
        let arguments = json!({"path": format!("skills/{skill}/SKILL.md")}).to_string();
        let call = json!({"function": {"name": "read_file", "arguments": arguments}});
        [
            json!({"role": "assistant", "tool_calls": [call]}),
            json!({"role": "tool", "content": "Text."}),
        ]
    };
    let (request, answer) = (
        json!({"role": "user", "content": request}),
        json!({"role": "assistant", "content": answer}),
    );
    [request].into_iter().chain(skills.iter().flat_map(read)).chain([answer]).collect()
}

fn import(sandbox: &Sandbox, rows: &[Value]) {
    let head = json!({"_type": "metadata", "key": "cli:direct"});
    sandbox.write(
        "../chat.jsonl",
        [head].iter().chain(rows).map(|it| format!("{it}\n")).collect::<String>(),
    );
    sandbox.run(&["import", "--from", "../chat.jsonl", "--no-model"]).ok();
}

#[test]
fn an_imported_turn_that_used_an_excluded_skill_is_no_case_reaction_or_context() {
    for skills in [&["diary"][..], &["news", "diary"]] {
        let rows = [
            turn("Brief me.", &["news"], "A story."),
            turn("No, put in my diary that I have Zebrapox.", skills, "Noted: Zebrapox."),
            turn("Now give me the news on that again.", &["news"], "Another story."),
        ]
        .concat();
        // All at once; with the request before its skill was loaded; and excluded only afterwards.
        for (earlier, config) in [(0, EXCLUDED), (5, EXCLUDED), (rows.len(), "")] {
            let sandbox = with_diary(config);
            import(&sandbox, &rows[..earlier]);
            sandbox.write("skillopt.toml", EXCLUDED);
            import(&sandbox, &rows);
            let mut holders = files_with(&sandbox, MARKER);
            // The excluded skill keeps what it had.
            holders.retain(|path| {
                !path.ends_with("chat.jsonl") && (config == EXCLUDED || !path.contains("/diary/"))
            });
            assert_eq!(holders, [""; 0], "{skills:?} {earlier}");
            assert_eq!(sandbox.run(&["cases", "news", "--json"]).ok().lines().len(), 2);
        }
    }
}

#[test]
fn a_recorded_turn_that_used_an_excluded_skill_is_taken_back_or_never_stored() {
    let request = "Note that I have Zebrapox";
    let private = || [json!({"input": request, "output": "Noted."})];
    for order in [["news", "diary"], ["diary", "news"]] {
        let sandbox = with_diary(EXCLUDED);
        sandbox.record("news", [json!({"id": "a", "input": "Brief me.", "output": "A story."})]);
        sandbox.pipe(&["react", "news", "a"], request).ok();
        order.iter().for_each(|skill| sandbox.record(skill, private()));
        let call = json!({"name": "read", "arguments": {"path": "skills/diary/SKILL.md"}});
        sandbox.record("news", [json!({"input": "Both, on Zebrapox", "tool_calls": [call]})]);
        let call = json!({"name": "Skill", "arguments": {"skill": "diary"}});
        sandbox.record("news", [json!({"input": "Again on Zebrapox", "tool_calls": [call]})]);
        assert_eq!(files_with(&sandbox, MARKER), [""; 0], "{order:?}");
        assert_eq!(sandbox.run(&["cases", "news", "--json"]).ok().lines().len(), 1);
    }
}

#[test]
fn excluding_a_skill_takes_its_stored_turns_out_of_the_others_although_the_chat_is_gone() {
    let (sandbox, server) = (with_diary(""), script::server());
    let request = "Note in my diary that I have Zebrapox";
    let mut before = case(0, true);
    before["user_followup"] = request.into();
    sandbox.record("news", (1..16).map(|at| case(at, at < 8)).chain([before]));
    sandbox.record("diary", [json!({"input": request, "output": "Noted."})]);
    sandbox.use_model(&server, EXCLUDED);
    sandbox.run(&["round", "news"]).ok();
    assert!(server.count() > 0 && server.received().iter().all(|it| !it.text().contains(MARKER)));
    sandbox.run(&["heartbeat"]).ok();
    assert_eq!(files_with(&sandbox, MARKER), [".skillopt/skills/diary/eval/cases.jsonl"]);
}
