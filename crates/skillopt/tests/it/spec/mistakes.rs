//! Bad input gets a clear error, and nothing is started or lost.

use serde_json::json;

use super::*;

#[test]
fn a_new_project_is_ready_to_run_and_lint_needs_no_config() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bad.md",
        SPEC.replace("returns 5", "is fine, and fast").replace("## Constraints", ""),
    );
    let lint = sandbox.run(&["spec", "lint", "bad.md"]).failed().stdout;
    assert!(lint.contains("bad.md:7: error: this criterion cannot be checked"), "{lint}");
    assert!(lint.contains("constraints (约束条件) section is missing"), "{lint}");
    sandbox.run(&["spec", "init"]).ok();
    assert_eq!(
        sandbox.json(&["spec", "lint", "specs/example.md"]),
        json!({"ok": true, "findings": []})
    );
    assert_eq!(sandbox.json(&["lessons", "report"])["runs"], 0);
    assert!(sandbox.run(&["spec", "init"]).failed().stderr.contains("there already"));
    assert!(!sandbox.path("memory").exists() && !sandbox.path(".skillopt").exists());
}

#[test]
fn what_would_stop_a_run_is_named_before_it_starts() {
    for (file, from, to, line, said) in [
        ("config.yaml", "required_files", "required_file", 6, "unknown key"),
        ("config.yaml", "sh agent.sh", "no-such-cli", 2, "`no-such-cli` is not installed"),
        ("config.yaml", "  test_cmd", "#  test_cmd", 4, "has no `test_cmd`"),
        ("specs/total.md", "- `total(2, 3)` returns 5", "", 6, "section is empty"),
    ] {
        let rig = Rig::new();
        rig.edit(file, from, to);
        let error = &rig.go(&[])["error"];
        assert!(
            error["file"].as_str().unwrap().ends_with(file) && error["line"] == line,
            "{error}"
        );
        assert!(error["message"].as_str().unwrap().contains(said), "{error}");
        assert!(rig.prompts().is_empty() && !rig.path(".skillopt/spec/runs").exists());
    }
}

#[test]
fn an_oversized_spec_or_config_is_refused_at_its_limit() {
    for file in ["config.yaml", "specs/total.md"] {
        let rig = Rig::new();
        rig.write(file, rig.read(file) + &"\n".repeat(256 << 10));
        let said = rig.run(&["spec", "run", "specs/total.md"]).failed().stderr;
        assert!(said.contains(&format!("{file}: it is larger than the limit of 256 KB")), "{said}");
    }
}

#[test]
fn a_newer_journal_stops_every_command_that_writes() {
    let (rig, line) = (Rig::new(), "{\"v\":3,\"event\":\"started\"}\n");
    let journal = ".skillopt/spec/runs/1-total/journal.jsonl";
    rig.write(journal, line);
    for command in [&["run", "specs/total.md"][..], &["resume"], &["undo", "1"], &["clean"]] {
        let said = rig.run(&[&["spec"], command].concat()).failed().stderr;
        assert!(said.contains("journal.jsonl") && said.contains("is version 3"), "{said}");
    }
    assert!(rig.read(journal) == line && rig.prompts().is_empty());
}

#[test]
fn a_damaged_store_is_left_as_it_is() {
    let (rig, junk) = (Rig::new(), "not a database, whatever its name says".repeat(9));
    rig.write("memory/lessons.db", &junk);
    for command in
        [&["spec", "run", "specs/total.md"][..], &["lessons", "list"], &["lessons", "prune"]]
    {
        assert!(
            rig.run(command)
                .failed()
                .stderr
                .contains("lessons.db: the lessons database is damaged")
        );
    }
    assert!(rig.read("memory/lessons.db") == junk && rig.prompts().is_empty());
}

#[test]
fn a_missing_test_tool_is_for_a_person_to_mend() {
    let rig = Rig::new();
    rig.edit("config.yaml", "python3 -m unittest", "no-python -m unittest");
    assert_eq!(end(&rig.go(&[&total("a + b")])), ("missing_tool", 0));
    rig.write("config.yaml", CONFIG);
    assert_eq!(end(&rig.resume(&[], &[])), ("done", 0));
}

#[test]
fn an_import_is_all_or_nothing_and_prune_takes_only_the_stale() {
    let sandbox = Sandbox::new();
    let fresh = json!({"error_signature": {"error_type": "KeyError", "keyword": "'id'"}, "solution": "Use get."});
    let mut old = fresh.clone();
    old["created_at"] = "2020-01-01T00:00:00Z".into();
    let refused = sandbox.pipe(&["lessons", "import"], format!("{fresh}\n{{}}\n")).failed();
    assert!(refused.stderr.contains("stdin, line 2"), "{}", refused.stderr);
    let blank = fresh.to_string().replace("Use get.", " ");
    let refused = sandbox.pipe(&["lessons", "import"], blank).failed().stderr;
    assert!(refused.contains("stdin, line 1: `solution` is empty"), "{refused}");
    sandbox.pipe(&["lessons", "import"], format!("{old}\n{fresh}\n")).ok();
    let listed = sandbox.run(&["lessons", "list", "--json"]).ok().stdout;
    let again = sandbox.pipe(&["lessons", "import", "--json"], listed).ok().json();
    assert_eq!([&again["imported"], &again["skipped"]], [0, 2]);
    assert_eq!(sandbox.json(&["lessons", "prune", "--dry-run"])["ids"], json!(["lesson_0001"]));
    assert_eq!(sandbox.json(&["lessons", "prune"])["pruned"], 1);
    let found = sandbox.pipe(&["lessons", "match", "--json"], "E   KeyError: 'sku'\n").json();
    assert_eq!(
        (found["matches"].as_array().unwrap().len(), &found["matches"][0]["lesson"]["id"]),
        (1, &json!("lesson_0002"))
    );
}
