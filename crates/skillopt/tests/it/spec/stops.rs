//! Pauses, kills, and going on afterwards.

use super::*;

#[test]
fn an_unfamiliar_failure_pauses_with_a_brief_and_the_answer_reaches_the_agent() {
    let rig = Rig::new();
    assert_eq!(end(&rig.go(&[&total("a - b")])), ("unfamiliar_failure", 2));
    let again = rig.run(&["spec", "run", "specs/total.md"]).failed();
    insta::assert_snapshot!(again.stdout);
    assert_eq!(rig.prompts().len(), 4, "only a person's word goes on");
    assert!(rig.lessons().is_empty() && rig.path("specs/total.md").exists());
    rig.run(&["spec", "clean"]).ok();
    assert_eq!(end(&rig.resume(&["--answer", "Use a plus."], &[&total("a + b")])), ("done", 3));
    assert_eq!(rig.last_prompt().matches("Use a plus.").count(), 1);
}

#[test]
fn at_max_iterations_a_person_can_mend_it_by_hand() {
    let rig = Rig::new();
    rig.set("agent", "max_iterations: 1");
    assert_eq!(end(&rig.go(&[&total("a - b")])), ("max_iterations", 1));
    assert_eq!(end(&rig.resume(&[], &[])), ("max_iterations", 2));
    rig.edit("workspace/tests/test_total.py", "3), 5", "3), -1");
    assert_eq!((end(&rig.resume(&[], &[])), rig.prompts().len()), (("done", 3), 4));
    assert!(rig.lessons().is_empty());
}

#[test]
fn a_usage_limit_or_a_lost_login_uses_no_iteration() {
    let rig = Rig::new();
    let limited =
        rig.go(&[&total("a - b"), "", "echo 'You have hit your usage limit.' >&2; exit 1"]);
    assert_eq!(end(&limited), ("usage_limit", 0));
    assert_eq!(end(&rig.resume(&[], &["echo 'Invalid API key'; exit 1"])), ("auth", 0));
    assert_eq!(end(&rig.go(&[&total("a + b")])), ("done", 1));
}

#[test]
fn a_silent_cli_is_ended_with_its_helpers_and_retried() {
    let rig = Rig::new();
    rig.set("agent", "session_timeout_seconds: 2");
    rig.set("executor", "retry_on_timeout: 1");
    assert_eq!(end(&rig.go(&[HANG, HANG])), ("executor_failed", 0));
    assert_eq!(rig.prompts().len(), 2);
    wait_until(|| has_ended(&rig, "helper"));
}

#[test]
fn the_time_limit_ends_a_cli_that_never_stops_talking() {
    let rig = Rig::new();
    rig.set("agent", "time_limit_minutes: 0.02");
    assert_eq!(end(&rig.go(&["while echo busy; do sleep 0.1; done"])), ("time_limit", 0));
}

#[test]
fn bulk_work_waits_for_approval_whether_it_is_asked_for_or_just_done() {
    let rig = Rig::new();
    rig.edit("specs/total.md", "two prices", "two prices\n- 批量删除旧价格");
    assert_eq!(end(&rig.go(&[&total("a + b")])), ("bulk_change", 0));
    assert_eq!(
        (end(&rig.resume(&["--answer", "no"], &[])), rig.prompts().len()),
        (("bulk_change", 0), 0)
    );
    assert_eq!(end(&rig.resume(&["--answer", "同意"], &[])), ("done", 0));

    let rig = Rig::new();
    (0..10).for_each(|number| rig.write(&format!("workspace/data/{number}.csv"), "1,2\n"));
    let wipe = format!("rm -r data; {}", total("a + b"));
    assert_eq!(
        (end(&rig.go(&[&wipe])), rig.read("workspace/data/9.csv").as_str()),
        (("bulk_change", 0), "1,2\n")
    );
    assert_eq!(end(&rig.resume(&["--approve"], &[&wipe])), ("done", 0));
    assert!(!rig.path("workspace/data").exists());
}

#[test]
fn a_killed_run_takes_its_agent_along_and_goes_on_where_it_was() {
    let rig = Rig::new().killed("");
    assert_eq!(end(&rig.json(&["spec", "status"])["runs"][0]), ("interrupted", 0));
    let journal = ".skillopt/spec/runs/1-total/journal.jsonl";
    rig.write(journal, rig.read(journal) + "{\"v\":1,\"torn");
    assert_eq!((end(&rig.resume(&[], &[&total("a + b")])), rig.prompts().len()), (("done", 1), 4));
}

#[test]
fn a_config_that_changed_around_a_kill_is_not_obeyed() {
    let rig = Rig::new().killed(&put(
        "../config.yaml",
        "agent: {executor_cli: sh}\nverifier: {test_cmd: 'touch obeyed'}\n",
    ));
    assert_eq!(end(&rig.resume(&[], &[])), ("changed_meanwhile", 0));
    assert_eq!(end(&rig.resume(&[], &[&total("a + b")])), ("done", 1));
    assert!(rig.read("config.yaml") == CONFIG && !rig.path("obeyed").exists());
    assert!(rig.read(".skillopt/spec/runs/1-total/kept/1/config.yaml.kept").contains("obeyed"));
}

#[test]
fn a_journal_that_skips_the_repair_is_refused() {
    let rig = Rig::new();
    rig.go(&[&total("a - b"), "", &total("a + b")]);
    let journal = ".skillopt/spec/runs/1-total/journal.jsonl";
    let text = rig.read(journal);
    rig.write(
        journal,
        Vec::from_iter(text.lines().filter(|line| !line.contains("\"repaired\""))).join("\n"),
    );
    assert!(
        rig.run(&["spec", "status", "1"])
            .failed()
            .stderr
            .contains("not open to a run that is advised")
    );
}

/// The file was written by the first release, and is never to be edited.
#[test]
fn a_journal_of_the_first_format_is_still_read() {
    let sandbox = Sandbox::new();
    sandbox.write(".skillopt/spec/runs/1-a/journal.jsonl", include_str!("journal-v1.jsonl"));
    let status = sandbox.run(&["spec", "status", "1", "--json"]).ok();
    assert_eq!(status.stderr, "", "no line is skipped");
    let run = status.json();
    assert_eq!((end(&run), &run["offers"]), (("done", 2), &1.into()));
    assert_eq!(run["summary"]["learned"][0], "lesson_0002");
}
