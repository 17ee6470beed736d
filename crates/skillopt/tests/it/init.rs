//! `skillopt init`, without a terminal. `e2e/first_run.py` answers its questions on one.

use std::fs;

use serde_json::{Value, json};
use skillopt_testkit::{Response, Server};

use crate::sandbox::{SKILL, Sandbox};
use crate::script;

/// No pattern would take it for a key.
const KEY: &str = "plainwordsnobodyspots";

/// A home in which nanobot works in the sandbox's workspace, with its key in its own config.
pub fn nanobot(server: &Server) -> Sandbox {
    let sandbox = Sandbox::with_cases(12, 6);
    point_nanobot_at(&sandbox, &server.base_url());
    sandbox
}

fn point_nanobot_at(sandbox: &Sandbox, url: &str) {
    let config = json!({
        "agents": {"defaults": {"workspace": "~/workspace", "model": "m", "provider": "custom"}},
        "providers": {"custom": {"apiKey": KEY, "apiBase": url}},
    });
    sandbox.write("../.nanobot/config.json", config.to_string());
}

/// Runs a command in the home folder, which is in no workspace.
fn at_home(sandbox: &Sandbox, args: &[&str]) -> Value {
    let output = sandbox.command(args).arg("--json").current_dir(sandbox.home()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_hosts_workspace_model_and_history_are_taken_over_and_its_key_only_named() {
    let server = script::server();
    let sandbox = nanobot(&server);
    let skill = sandbox.path("skills/news").display().to_string();
    let chat = crate::import::chat(&skill, Some(&format!("Hm, what about {KEY} then")));
    sandbox.write("../.nanobot/sessions/w/s.jsonl", chat);

    let done = at_home(&sandbox, &["init"]);
    assert_eq!([&done["host"], &done["mode"]], ["nanobot", "review"], "{done}");
    assert_eq!([&done["wrote_config"], &done["model_works"]], [true, true]);
    assert_eq!((&done["imported"], &done["skills"][0]["state"]), (&json!(1), &json!("ready")));
    assert_eq!(done["recipients"][0]["provider"], format!("{} on this machine", server.base_url()));
    assert_eq!(done["day"], json!({"rounds": 3, "calls": 4000, "tokens": 2_000_000, "cost": null}));
    assert!(done["first_round"]["max_cost"]["tokens"].as_u64() > Some(0));
    assert_eq!(
        (&done["next"], &done["unapproved"]),
        (&json!(["skillopt round", "skillopt install nanobot"]), &json!([]))
    );

    let [probe, readings @ ..] = &server.received()[..] else { panic!("no call was made") };
    assert!(readings.iter().all(|it| script::role(it) == "reading" && !it.text().contains(KEY)));
    assert_eq!(done["findings"][0]["need"], script::NEED);
    assert_eq!(probe.last_user(), "What does the note say?");
    assert_eq!(probe.header("authorization"), Some(&*format!("Bearer {KEY}")));
    for kept in [
        sandbox.read("skillopt.toml"),
        sandbox.read(".skillopt/skills/news/eval/cases.jsonl"),
        done.to_string(),
    ] {
        assert!(!kept.contains(KEY), "{kept}");
    }
    let beats = [(); 4].map(|()| at_home(&sandbox, &["heartbeat", "--wait"]));
    assert_eq!(script::verdict(&beats[3]["round"]), ["staged", "better"]);
}

#[test]
fn a_key_that_the_host_now_holds_for_another_server_is_not_sent() {
    let server = script::server();
    let sandbox = nanobot(&server);
    sandbox.run(&["init", "--no-call"]).ok();
    point_nanobot_at(&sandbox, "http://127.0.0.1:9/v1");
    let failed = sandbox.run(&["round", "news"]).failed();
    assert!((failed.stdout + &failed.stderr).contains("its key is for http://127.0.0.1:9/v1"));
    assert_eq!(server.count(), 0);
}

#[test]
fn naming_another_field_or_file_needs_a_new_approval() {
    let sandbox = nanobot(&script::server());
    sandbox.run(&["init", "--no-call"]).ok();
    let config = sandbox.read("skillopt.toml");
    for (old, new) in [("custom.apiKey", "other.apiKey"), ("config.json", "other.json")] {
        sandbox.write("skillopt.toml", config.replace(old, new));
        let missing = &sandbox.json(&["trust", "--dry-run"])["unapproved"];
        assert!(missing[0]["allows"].as_str().unwrap().contains(new), "{missing}");
    }
}

#[test]
fn a_config_that_was_there_is_neither_changed_nor_approved_nor_tried() {
    let server = script::server();
    let sandbox = nanobot(&server);
    sandbox.use_model(&server, "[replay]\ncommand = ['./theirs']\n");
    let before = sandbox.read("skillopt.toml");
    let done = sandbox.run(&["init", "--yes", "--json"]).ok().json();
    assert_eq!((&done["approved"], done["unapproved"].as_array().unwrap().len()), (&json!([]), 2));
    assert!(sandbox.run(&["init"]).ok().stdout.contains("  - run [\"./theirs\"]"));
    for refused in
        [["init", "--model", "x"], ["init", "--mode", "auto"], ["init", "--draft-metrics", "news"]]
    {
        sandbox.run(&refused).failed();
    }
    assert_eq!((sandbox.read("skillopt.toml"), server.count()), (before, 0));
}

#[test]
fn a_model_is_added_to_a_config_without_one_in_its_own_encoding() {
    let sandbox = Sandbox::new();
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let mine = "\u{feff}# 我的\r\n[round]\r\ndrafts = 2";
    sandbox.write("skillopt.toml", utf16(mine));
    sandbox.run(&["init", "--no-call", "--base-url", "http://127.0.0.1:9/v1", "--model", "m"]).ok();
    let added = "\r\n\r\n[model]\r\nbase_url = \"http://127.0.0.1:9/v1\"\r\nname = \"m\"\r\n";
    assert_eq!(fs::read(sandbox.path("skillopt.toml")).unwrap(), utf16(&format!("{mine}{added}")));
}

#[test]
fn a_dry_run_and_a_refusal_write_nothing() {
    let server = script::server();
    let sandbox = nanobot(&server);
    let shown = sandbox.run(&["init", "--dry-run"]).ok().stdout;
    assert!(shown.contains(&format!("Chat text  will go to {}", server.base_url())), "{shown}");
    let with_login = format!("http://me:{KEY}@127.0.0.1:9/v1");
    for args in [
        &["--base-url", "http://127.0.0.1:9/v1", "--model", "m", "--api-key-env", KEY][..],
        &["--base-url", &with_login, "--model", "m"],
        &["--host", "hermes"],
        &["--draft-metrics", "nwes"],
    ] {
        let refused = sandbox.run(&[&["init"], args].concat()).failed();
        assert!(refused.stderr.contains("hint:") && !refused.stderr.contains(KEY), "{args:?}");
    }
    assert!(!sandbox.path("skillopt.toml").exists() && !sandbox.home().join(".config").exists());
    assert_eq!(server.count(), 0);
}

#[test]
fn unasked_no_workspace_gets_another_hosts_provider() {
    let sandbox = nanobot(&script::server());
    sandbox.write("../other/skills/news/SKILL.md", SKILL);
    let done = sandbox.json(&["init", "-w", "../other"]);
    assert_eq!((&done["recipients"], &done["host"]), (&json!([]), &Value::Null));
    assert!(!sandbox.read("../other/skillopt.toml").contains("[model]"));
}

#[test]
fn a_hosts_prices_give_a_days_cost_and_a_missing_workspace_is_made() {
    let sandbox = Sandbox::new();
    let config = "{agents: {defaults: {model: 'p/m'}}, models: {providers: {p: {
        baseUrl: 'http://127.0.0.1:9/v1', models: [{id: 'm', cost: {input: 3, output: 15}}]}}}}";
    sandbox.write("../.openclaw/openclaw.json", config);
    assert_eq!(at_home(&sandbox, &["init", "--no-call"])["day"]["cost"], json!([6.0, 30.0]));
    assert!(sandbox.home().join(".openclaw/workspace/skills").is_dir());
}

#[test]
fn drafted_metrics_come_from_the_skill_alone_and_replace_none_of_the_users() {
    let server = script::server_but(|request| {
        let draft = json!({"name_1": "Names Sources", "question_1": "Is each \"source\" named?"});
        (script::role(request) == "metrics").then(|| Response::object(draft))
    });
    let sandbox = nanobot(&server);
    sandbox.run(&["init", "--draft-metrics", "news"]).ok();
    let prompt = script::requests(&server, "metrics")[0].text();
    assert!(prompt.contains("Read the feed.") && !prompt.contains("gripe"));
    let config = sandbox.read("skillopt.toml");
    assert_eq!(sandbox.json(&["init", "--draft-metrics", "news"])["metrics"]["replaces"], true);
    assert_eq!(sandbox.read("skillopt.toml"), config);
    sandbox.run(&["eval", "news"]).ok();
    assert!(server.received().iter().any(|r| r.text().contains("Is each \"source\" named?")));
}

#[test]
fn a_hosts_broken_settings_are_the_error_and_not_its_absence() {
    let sandbox = Sandbox::new();
    sandbox.write("../.hermes/config.yaml", "model:\n  default: [m\n");
    let error = &at_home(&sandbox, &["init"])["error"];
    assert!(error["file"].as_str().unwrap().ends_with(".hermes/config.yaml"), "{error}");
}

#[test]
fn nanobots_proxy_and_headers_are_used_and_their_secrets_only_named() {
    let (proxy, sandbox) = (script::server(), Sandbox::with_cases(12, 6));
    let address = proxy.base_url().replace("/v1", "");
    let own = json!({
        "apiKey": KEY, "apiBase": "http://gateway.test/v1", "extraBody": {"top_k": 5, "n": 2},
        "extraHeaders": {"APP-Code": "some private code"},
        "proxy": address.replace("//", "//me:hunter2@"),
    });
    let defaults = json!({"workspace": "~/workspace", "model": "aihubmix/anthropic/m"});
    let config = json!({"agents": {"defaults": defaults}, "providers": {"aihubmix": own}});
    sandbox.write("../.nanobot/config.json", config.to_string());

    let done = at_home(&sandbox, &["init"]);
    let shown = format!("http://gateway.test/v1 through the proxy {address}");
    assert_eq!(
        (&done["model_works"], &done["recipients"][0]["provider"]),
        (&json!(true), &json!(shown))
    );
    let sent = &proxy.received()[0];
    assert_eq!((&*sent.path, sent.model()), ("http://gateway.test/v1/chat/completions", "m"));
    assert_eq!(
        (sent.header("app-code"), &sent.body["top_k"]),
        (Some("some private code"), &json!(5))
    );
    assert!(sent.header("proxy-authorization").is_some());
    for kept in [sandbox.read("skillopt.toml"), done.to_string()] {
        assert!(!kept.contains("hunter2") && !kept.contains("private code"), "{kept}");
    }
}
