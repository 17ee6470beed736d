//! The inbox: crashes on either side, bots with only file tools, and the second channel.

use super::*;

/// Takes the last lines off a journal, as if its process had died before it wrote them.
pub fn forget(path: &Path, lines: usize) {
    let text = fs::read_to_string(path).unwrap();
    let all: Vec<_> = text.split_inclusive('\n').collect();
    fs::write(path, all[..all.len() - lines].concat()).unwrap();
}

#[test]
fn a_crash_before_delivery_loses_no_plan_and_one_after_applies_none_twice() {
    let rig = Rig::with_pattern();
    rig.request();
    let (plan, calls, journal) =
        (rig.trigger(), rig.server.count(), rig.path("state/ada/journal.jsonl"));
    forget(&journal, 1);
    fs::remove_file(rig.path("inbox/ada.trigger")).unwrap();
    assert_eq!(rig.request()["outcome"], "waiting");
    assert_eq!((rig.trigger(), rig.server.count()), (plan.clone(), calls));

    rig.run(&["promote", "--accept-all"]).ok();
    rig.bot.write("AGENTS.md", AGENTS);
    forget(&journal, 1);
    fs::remove_file(rig.path("inbox/ada.ack")).unwrap();
    rig.pass();
    assert_eq!(rig.trigger(), plan);
    rig.run(&["promote", "--accept-all"]).ok();
    assert_eq!(rig.bot.read("AGENTS.md"), AGENTS, "what the user took out stays out");
    rig.pass();
    assert_eq!(decisions(&rig.status()["plans"][0]), ["adopted"]);
}

#[test]
fn an_analysis_that_was_not_journaled_is_made_again() {
    let rig = Rig::with_pattern();
    rig.request();
    forget(&rig.path("state/ada/journal.jsonl"), 2);
    fs::remove_file(rig.path("inbox/ada.trigger")).unwrap();
    assert_eq!(rig.request()["outcome"], "planned");
    assert_eq!(rig.status()["plans"].as_array().unwrap().len(), 1);
}

#[test]
fn a_killed_analysis_pays_for_no_answer_twice() {
    let (began, waiting) = std::sync::mpsc::channel();
    // One call at a time: by the third, the first two are on disk.
    let rig = Rig::new(move |request| match request.index {
        2 => began.send(()).ok().map(|()| Response::hang()),
        _ => advise(request),
    });
    rig.configure("concurrency = 1");
    (0..2).for_each(|number| rig.fumble(number));
    let mut first =
        rig.bot.command(&["supervisor", "plan", "ada", "--dir", "../coach"]).spawn().unwrap();
    waiting.recv().unwrap();
    assert_eq!(rig.request()["outcome"], "busy");
    first.kill().and_then(|()| first.wait()).unwrap();
    // Two questions on the page, two moments and a check, and the call that was killed.
    assert_eq!((rig.pass()["outcome"].as_str(), rig.server.count()), (Some("planned"), 6));
}

#[test]
fn a_bot_with_only_file_tools_may_answer_in_any_way() {
    let decided = "decisions:\n  - {id: exp-001, decision: accepted}\n";
    for (ack, decision) in [(Some(decided), "adopted"), (Some(""), "pending"), (None, "pending")] {
        let rig = Rig::with_pattern();
        rig.request();
        match ack {
            Some(text) => rig.write("inbox/ada.ack", text),
            None => fs::remove_file(rig.path("inbox/ada.trigger")).unwrap(),
        }
        rig.pass();
        let plan = &rig.status()["plans"][0];
        assert_eq!((&plan["open"], decisions(plan)), (&json!(false), vec![decision]), "{ack:?}");
        assert!(!rig.has("trigger") && !rig.has("ack"));
    }
}

#[test]
fn an_answer_that_is_partial_or_to_another_plan_closes_nothing() {
    for ack in ["plan: older\n", "decisions: [{id: exp-001, decision: waiting}]\n"] {
        let rig = Rig::with_pattern();
        rig.request();
        rig.write("inbox/ada.ack", ack);
        assert!(rig.request()["outcome"] == "waiting" && rig.has("trigger"), "{ack}");
    }
}

#[cfg(unix)]
#[test]
fn a_plan_goes_into_the_session_once_and_a_failed_message_is_sent_again() {
    let rig = Rig::with_pattern();
    let host = json!(["sh", "-c", "test -e up && echo \"$SKILLOPT_NESTED $*\" >> said", "host"]);
    rig.write(
        "bots.yaml",
        format!("{REGISTRY}    host: nanobot\n    delivery: session\n    host_command: {host}\n"),
    );
    rig.write("inbox/ada.request", "");
    assert!(
        rig.run(&["supervisor", "run", "--once"])
            .failed()
            .stderr
            .contains("in the inbox all the same")
    );
    rig.write("up", "");
    let [first, _] = [rig.pass(), rig.pass()];
    let said = fs::read_to_string(rig.path("said")).unwrap();
    assert!(
        said.starts_with("1 agent --workspace /")
            && said.contains("--session system:supervisor --message")
    );
    assert!(said.contains(first["plan"].as_str().unwrap()) && said.lines().count() == 1);
    assert!(said.contains("ada.trigger") && !said.contains(ADVICE), "{said}");
}

#[cfg(unix)]
#[test]
fn a_message_to_openclaw_names_the_agent() {
    let rig = Rig::with_pattern();
    let agents = json!([{"id": "main"}, {"id": "work", "workspace": rig.bot.path("")}]);
    rig.bot.write("../.openclaw/openclaw.json", json!({"agents": {"list": agents}}).to_string());
    let host = json!(["sh", "-c", "echo \"$*\" > said", "host"]);
    let more = format!("    host: openclaw\n    delivery: session\n    host_command: {host}\n");
    rig.write("bots.yaml", format!("{REGISTRY}{more}"));
    rig.request();
    let said = fs::read_to_string(rig.path("said")).unwrap();
    assert!(said.starts_with("agent --session-key agent:work:system:supervisor "), "{said}");
}

#[test]
fn the_loop_answers_a_request_that_comes_later_while_another_bot_hangs() {
    use std::io::{BufRead, BufReader};
    let mut rig = Rig::with_pattern();
    let (began, hanging) = std::sync::mpsc::channel();
    let slow = Server::start(move |_| {
        let _ = began.send(());
        Response::hang()
    });
    let url = slow.base_url();
    rig.write("bots.yaml", format!("{REGISTRY}  slow: {{url: '{url}', token_env: SLOW}}\n"));
    rig.bot.set_env("SLOW", "a-token");
    let mut watching = rig
        .bot
        .command(&["supervisor", "run", "--poll", "1", "--json", "--dir", "../coach"])
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(watching.stderr.take().unwrap()).lines();
    progress.next();
    hanging.recv().unwrap();
    rig.write("inbox/ada.request", "");
    let line = BufReader::new(watching.stdout.take().unwrap()).lines().next();
    watching.kill().and_then(|()| watching.wait()).unwrap();
    assert!(line.unwrap().unwrap().contains("\"planned\"") && rig.has("trigger"));
}
