//! A fix goes to the narrowest file that the agent had in view: a reference, a rule or an import.

use serde_json::{Value, json};
use skillopt_testkit::{Response, Server};

use crate::instructions::chat;
use crate::privacy::files_with;
use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, GOOD_RULE, NEED, requests, role, verdict};

const PART: &str = "\u{feff}# Style\r\n\r\n## Steps\r\n- Keep it plain.\r\n";
const REFERENCE: &str = "news/references/style.md";

/// A model whose reader chooses the last file that it is offered.
fn server() -> Server {
    script::server_but(|request| {
        let fields = &request.body["response_format"]["json_schema"]["schema"]["properties"];
        let file = fields["file"]["enum"].as_array()?.last()?;
        let reply = json!({"about": "habit", "need": NEED, "step": "final answer", "file": file});
        (role(request) == "reading").then(|| Response::object(reply))
    })
}

fn record(sandbox: &Sandbox, number: usize, has_read: bool, is_corrected: bool) {
    let path = format!("/home/a/skills/{REFERENCE}");
    let read = json!({"name": "Read", "arguments": {"file_path": path}, "result": PART});
    let case = json!({
        "id": format!("c{number}"), "input": format!("News of zebra{number}x?"), "output": "thin answer",
        "tool_calls": Vec::from_iter(has_read.then_some(read)),
        "user_followup": if is_corrected { "No, always give the full answer." } else { "Thanks!" },
    });
    sandbox.pipe(&["record", "news"], format!("{case}\n")).ok();
}

fn with_reference(server: &Server) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.use_model(server, "");
    sandbox.write("skills/news/SKILL.md", SKILL);
    sandbox.write(&format!("skills/{REFERENCE}"), PART);
    sandbox.write("skills/news/references/unread.md", PART);
    (0..16).for_each(|number| record(&sandbox, number, number < 13, number < 2));
    sandbox
}

fn only_finding(sandbox: &Sandbox) -> Value {
    let found = sandbox.json(&["findings"]);
    assert_eq!(found["findings"].as_array().unwrap().len(), 1, "{found}");
    found["findings"][0].clone()
}

#[test]
fn a_reference_is_edited_logged_and_undone_like_a_skill() {
    let server = server();
    let sandbox = with_reference(&server);
    let (found, file) = (only_finding(&sandbox), format!("skills/{REFERENCE}"));
    assert_eq!(
        json!([found["skill"], found["target"], found["file"]]),
        json!(["news", REFERENCE, file])
    );

    let report = sandbox.json(&["round", "--finding", found["id"].as_str().unwrap()]);
    assert_eq!(verdict(&report), ["kept", "better"]);
    assert!(
        sandbox.read(&file).contains(GOOD_RULE) && sandbox.read("skills/news/SKILL.md") == SKILL
    );
    for replay in requests(&server, "actor") {
        assert_eq!(replay.text().matches("Keep it plain.").count(), 1, "the old text is not met");
        assert!(!["zebra13x", "zebra14x", "zebra15x"].iter().any(|it| replay.text().contains(it)));
    }
    assert_eq!(only_finding(&sandbox)["state"], "fixed");

    // Its records follow those of its skill, and lose a deleted case with them.
    sandbox.use_model(&server, "");
    sandbox
        .write("skillopt.toml", format!("data_dir = 'private'\n{}", sandbox.read("skillopt.toml")));
    sandbox.run(&["cases", "delete", "news", "--matching", "zebra5x"]).ok();
    assert_eq!(files_with(&sandbox, "\"c5\",\"candidate"), [""; 0]);
    assert!(!sandbox.path(".skillopt/skills/news").exists());
    sandbox.run(&["rollback", REFERENCE]).ok();
    assert_eq!(sandbox.read(&file), PART);
}

#[test]
fn a_fault_that_also_shows_without_the_reference_belongs_in_the_skill() {
    let server = server();
    let sandbox = with_reference(&server);
    assert_eq!(only_finding(&sandbox)["target"], REFERENCE);
    record(&sandbox, 20, false, true);
    let found = only_finding(&sandbox);
    assert_eq!(json!([found["target"], found["tasks"]]), json!(["news", 3]));
}

#[test]
fn rules_imports_and_the_files_of_subfolders_are_offered_where_they_were_in_view() {
    let (server, sandbox) = (server(), Sandbox::new());
    sandbox.use_model(&server, "");
    sandbox.write("CLAUDE.md", "Be brief. See @docs/git.md and `@docs/code.md`.\n");
    for file in
        ["docs/git.md", "docs/code.md", "api/CLAUDE.md", "web/CLAUDE.md", ".claude/rules/tone.md"]
    {
        sandbox.write(file, PART);
    }
    sandbox.write(".claude/rules/css.md", "---\npaths: ['**/*.css']\n---\nUse rem.\n");
    for at in 0..14 {
        let next = if at < 2 { "No, always give the full answer." } else { "Thanks!" };
        chat(&sandbox, at, "workspace/api", "2026-01-05", next);
    }
    sandbox.run(&["import"]).ok();
    let found = only_finding(&sandbox);
    let asked = &requests(&server, "reading")[0].body["response_format"]["json_schema"]["schema"];
    let offered = json!(["CLAUDE.md", "api/CLAUDE.md", "docs/git.md", ".claude/rules/tone.md"]);
    assert_eq!(asked["properties"]["file"]["enum"], offered);
    assert_eq!(json!([found["skill"], found["file"]]), json!([null, ".claude/rules/tone.md"]));

    // The workspace's mode is `auto`.
    let report = sandbox.json(&["round", "--finding", found["id"].as_str().unwrap()]);
    assert_eq!(verdict(&report), ["staged", "better"]);
    sandbox.run(&["accept", ".claude/rules/tone.md"]).ok();
    assert!(sandbox.read(".claude/rules/tone.md").contains(GOOD_RULE));

    chat(&sandbox, 20, "workspace/api", "2099-01-01", "No, I told you: always the full answer.");
    sandbox.run(&["import"]).ok();
    assert_eq!(only_finding(&sandbox)["recurrence"]["since"], json!({"chances": 1, "times": 1}));
    assert!(
        sandbox
            .run(&["heartbeat"])
            .ok()
            .stdout
            .contains("tone.md has come back: 2 times in 14 tasks before")
    );
    assert!(sandbox.run(&["status"]).ok().stdout.contains("1 fixed finding came back"));
}
