//! `skillopt doctor`: each check can fail, and then says what to do.

use serde_json::Value;
use skillopt_testkit::{Response, Server};

use crate::init::nanobot;
use crate::sandbox::Sandbox;
use crate::script;

/// The failed checks, each with its fix. The exit status has to agree.
fn failures(sandbox: &Sandbox, args: &[&str]) -> Vec<(String, String)> {
    let output = sandbox.run(&[&["doctor", "--json"], args].concat());
    let report = output.json();
    let failed =
        report["checks"].as_array().unwrap().iter().filter(|row| row["status"] == "failed");
    let text = |row: &Value, key: &str| row[key].as_str().unwrap().to_owned();
    let failed: Vec<_> = failed.map(|row| (text(row, "check"), text(row, "fix"))).collect();
    assert_eq!(output.code, Some(i32::from(!failed.is_empty())));
    assert_eq!(report["ok"], failed.is_empty());
    failed
}

#[track_caller]
fn assert_fails(sandbox: &Sandbox, expected: &[(&str, &str)]) {
    let found = failures(sandbox, &[]);
    let fits =
        found.iter().zip(expected).all(|(row, want)| row.0 == want.0 && row.1.contains(want.1));
    assert!(fits && found.len() == expected.len(), "{found:?}");
}

fn set_up(server: &Server) -> Sandbox {
    let sandbox = nanobot(server);
    sandbox.run(&["init", "--no-call"]).ok();
    sandbox.run(&["install", "nanobot"]).ok();
    sandbox
}

#[test]
fn after_init_and_install_all_is_well_for_one_tiny_call_of_each_role() {
    let server = script::server();
    let sandbox = set_up(&server);
    assert_eq!((failures(&sandbox, &["--no-call"]), server.count()), (vec![], 0));
    assert_eq!((failures(&sandbox, &[]), server.count()), (vec![], 3));
    let sent = server.received();
    assert_eq!(Vec::from_iter(sent.iter().map(script::role)), ["actor", "judgement", "proposal"]);
    assert!(!sent[0].tool_names().is_empty() && sent[0].texts("tool").len() == 1);
    assert!(sent.iter().all(|it| !it.text().contains("request-") && !it.text().contains("feed")));
}

#[test]
fn a_model_that_chats_but_cannot_do_one_role_fails() {
    for (role, opening) in [("judge", "You grade"), ("proposer", "You improve")] {
        let server = script::server_but(move |request| {
            request.system().starts_with(opening).then(|| Response::error(400, "Bad request"))
        });
        let output = set_up(&server).run(&["doctor"]).failed();
        assert!(output.stdout.contains(&format!("m fails as the {role}")), "{}", output.stdout);
    }
}

#[cfg(unix)]
#[test]
fn a_program_that_is_not_there_is_named_without_a_call() {
    for (config, name) in [
        ("replay.command = ['my-agent']", "`my-agent`"),
        ("replay.host = 'hermes'", "`hermes`"),
        ("model.cli = 'codex'", "`codex`"),
        ("model = { cli = 'claude', cli_path = '~/gone/claude' }", "gone/claude`"),
    ] {
        let mut sandbox = Sandbox::new();
        sandbox.stand_in("claude", "");
        sandbox.write("skillopt.toml", config);
        let report = sandbox.json(&["doctor", "--no-call"]);
        let mut rows = report["checks"].as_array().unwrap().iter();
        let row = rows.find(|row| row["check"] == "commands").expect(config);
        assert!(row["status"] == "failed" && row["detail"].to_string().contains(name), "{row}");
    }
}

#[test]
fn a_bare_workspace_lacks_a_model_chats_and_a_trigger() {
    let expected = [("model", "skillopt init"), ("transcripts", "import"), ("trigger", "install")];
    assert_fails(&Sandbox::new(), &expected);
}

#[test]
fn each_broken_file_fails_its_own_check() {
    let server = script::server();
    for (file, text, check, fix) in [
        ("skillopt.toml", "mode = 'reveiw'", "config", "`review`"),
        ("SOUL.md", "- max_rounds_per_day: many\n", "limits", "write it like"),
        ("../.nanobot/config.json", "{}", "model", "api_key_field"),
        ("../.hermes/state.db", "no database at all", "transcripts", "host"),
        ("HEARTBEAT.md", "# Mine\n", "trigger", "install nanobot"),
    ] {
        let sandbox = set_up(&server);
        sandbox.write(file, text);
        assert_fails(&sandbox, &[(check, fix)]);
    }
}

#[test]
fn a_file_that_an_unapproved_config_names_is_sent_nowhere() {
    let server = script::server();
    let sandbox = set_up(&server);
    sandbox.write("../private", "some-token");
    sandbox.use_model(&server, "api_key_file = '~/private'");
    assert_fails(&sandbox, &[("approval", " trust`")]);
    assert_eq!(server.count(), 0);
}

#[test]
fn a_refused_key_shows_as_the_models_and_the_heartbeats_trouble() {
    let server = Server::start(|_| Response::error(401, "bad key"));
    let sandbox = set_up(&server);
    for _ in 0..4 {
        sandbox.run(&["heartbeat", "--wait"]);
    }
    let fix = "`providers.custom.apiKey` of";
    assert_fails(&sandbox, &[("model", fix), ("heartbeat", fix)]);
}
