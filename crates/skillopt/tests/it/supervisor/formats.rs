//! What is stored: today's files stay readable, and a newer release's stay untouched.

use super::*;

const PLAN: &str = "id: mine\ntask_exp: [{scene: A, suggested: Search first.}]\n";

#[test]
fn a_file_of_a_newer_release_is_refused_untouched() {
    let (analyse, accept) = (["supervisor", "plan", "ada"], ["promote", "ada", "--accept-all"]);
    for (file, args) in [
        ("inbox/ada.trigger", analyse),
        ("inbox/ada.trigger", accept),
        ("inbox/ada.ack", analyse),
        ("inbox/ada.ack", accept),
        ("state/ada/journal.jsonl", analyse),
        ("state/ada/read.jsonl", analyse),
        ("state/ada/leads.jsonl", analyse),
        ("state/ada/running.jsonl", analyse),
        ("state/ada/plans/mine.yaml", analyse),
        ("../workspace/.skillopt/promotions/journal.jsonl", accept),
    ] {
        let rig = Rig::new(|_| None);
        rig.write("inbox/ada.trigger", PLAN);
        rig.pass();
        rig.run(&["promote", "--reject", "exp-001=No"]).ok();
        rig.pass();
        if args == accept {
            rig.write("inbox/ada.trigger", PLAN.replace("mine", "next"));
        }
        rig.write(file, "{\"v\": 99}\n");
        let stored = || {
            let mut files = tree_with_records(rig.bot.home());
            files.retain(|path, _| !path.starts_with(rig.bot.home().join("coach/logs")));
            files.retain(|path, _| !path.starts_with(rig.bot.home().join("coach/.skillopt")));
            files
        };
        let (before, stderr) = (stored(), rig.run(&args).failed().stderr);
        assert!(stderr.contains("version 99"), "{file}: {stderr}");
        assert!(stored() == before, "{file} {args:?}");
    }
}

#[test]
fn what_is_written_names_its_version() {
    let rig = Rig::new(|_| None);
    rig.write("inbox/ada.trigger", PLAN);
    rig.pass();
    rig.run(&["promote", "--accept-all"]).ok();
    for file in ["inbox/ada.ack", "state/ada/plans/mine.yaml"] {
        assert!(fs::read_to_string(rig.path(file)).unwrap().starts_with("v: 1\n"), "{file}");
    }
}

#[test]
fn the_first_releases_journal_is_read() {
    let rig = Rig::new(|_| None);
    rig.write("state/ada/plans/mine.yaml", format!("v: 1\n{PLAN}"));
    rig.write(
        "state/ada/journal.jsonl",
        r#"{"v":1,"event":"analysed","id":"mine","at":"2020-03-01T10:00:00Z","has_plan":true,"memory":"a","spent":{"calls":3,"tokens":70,"cost":null,"estimated":false}}
{"v":1,"event":"delivered","plan":"mine","items":[{"id":"exp-001","digest":"b"}]}
{"v":1,"event":"announced","plan":"mine"}
{"v":1,"event":"answered","plan":"mine","decisions":[{"id":"exp-001","decision":"adopted","at":"2020-03-01T11:00:00Z","digest":"b"}]}
{"v":1,"event":"closed","plan":"mine"}
{"v":1,"event":"failed","at":"2020-03-02T10:00:00Z","kind":"model","error":"No model"}
"#,
    );
    let output = rig.run(&["supervisor", "status", "--json"]).ok();
    assert_eq!(output.stderr, "", "no line is skipped");
    let status = &output.json()["bots"][0];
    assert!(status["tokens"] == 70 && status["error"]["message"] == "No model");
    assert!(status["plans"][0]["open"] == false && decisions(&status["plans"][0]) == ["adopted"]);
}

#[test]
fn promote_gives_the_same_fields_with_a_plan_and_without() {
    let rig = Rig::new(|_| None);
    let fields = || {
        let mut names: Vec<_> =
            rig.json(&["promote"]).as_object().unwrap().keys().cloned().collect();
        names.sort();
        names
    };
    let without = fields();
    rig.write("inbox/ada.trigger", PLAN);
    assert_eq!(fields(), without);
}
