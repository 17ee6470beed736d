//! Single items are undone and decided again, and `status` says what is so with no pass between.

use super::*;

const MEMORY: &str = "\u{feff}- In Porto\r\n- Rows\r\n- Has a cat";
const PLAN: &str = "refine_memory:\n  memory_updates:\n  \
    - {action: update, old: In Porto, content: In Oslo}\n  \
    - {action: remove, content: Rows}\n  \
    - {action: add, content: Sails}\n";

fn promoted() -> Rig {
    let rig = Rig::new(|_| None);
    rig.bot.write("memory/MEMORY.md", MEMORY);
    rig.write("inbox/ada.trigger", PLAN);
    rig.run(&["promote", "--accept-all"]).ok();
    rig
}

#[test]
fn one_item_is_undone_and_decided_again() {
    let rig = promoted();
    let (memory, told) =
        (|| rig.bot.read("memory/MEMORY.md"), || decisions(&rig.status()["plans"][0]).join(" "));
    assert_eq!(told(), "adopted adopted adopted");
    assert!(!rig.path("state").exists() && rig.has("ack"), "status only looks");

    assert_eq!(rig.json(&["promote", "--undo", "--item", "mem-002"])["items"], json!(["mem-002"]));
    assert_eq!(memory(), "\u{feff}- In Oslo\r\n- Rows\r\n- Has a cat\r\n- Sails\r\n");
    assert_eq!(told(), "adopted undone adopted");
    rig.pass();
    assert_eq!(told(), "adopted undone adopted");

    rig.run(&["promote", "--undo"]).ok();
    assert_eq!(memory().trim_end(), MEMORY);
    rig.run(&["promote", "--accept", "mem-003", "--reject", "mem-001=Still there"]).ok();
    assert_eq!(memory(), format!("{MEMORY}\r\n- Sails\r\n"));
    assert_eq!(told(), "rejected undone adopted");
}

#[test]
fn an_item_whose_line_was_edited_since_is_not_undone() {
    let rig = promoted();
    rig.bot.write("memory/MEMORY.md", "- In Bergen\n");
    assert!(
        rig.run(&["promote", "--undo", "--item", "mem-001"])
            .failed()
            .stderr
            .contains("have changed since")
    );
    assert!(
        rig.run(&["promote", "--undo", "--item", "mem-009"])
            .failed()
            .stderr
            .contains("no item `mem-009`")
    );
    assert_eq!(rig.bot.read("memory/MEMORY.md"), "- In Bergen\n");
}

#[test]
fn status_shows_an_item_as_it_was_edited_and_adopted() {
    let rig = Rig::with_pattern();
    rig.request();
    rig.write("inbox/ada.trigger", rig.trigger().replace("List the folder", "Search the folder"));
    rig.run(&["promote", "--accept-all"]).ok();
    for _ in 0..2 {
        let item = &rig.status()["plans"][0]["items"][0];
        assert!(
            item["decision"] == "adopted" && item["adds"].as_str().unwrap().starts_with("Search"),
            "{item}"
        );
        rig.pass();
    }
}

#[test]
fn an_acknowledgement_that_cannot_be_read_is_reported_and_the_plan_stays() {
    let rig = Rig::with_pattern();
    rig.request();
    for ack in ["decision: [{id: exp-001}]", "decisions: [{id: exp-001, decision: adopted"] {
        rig.write("inbox/ada.ack", ack);
        assert!(rig.run(&["supervisor", "run", "--once"]).failed().stderr.contains("ada.ack"));
        assert!(rig.has("trigger") && rig.has("ack") && rig.status()["plans"][0]["open"] == true);
    }
    let told = rig.run(&["promote", "--accept-all"]).ok().stderr;
    let aside = told.split_once("kept as ").unwrap().1.trim();
    assert!(std::fs::read_to_string(aside).unwrap().ends_with("adopted"));
    assert!(rig.pass()["notes"][0].as_str().unwrap().contains("1 adopted"));
}

#[cfg(unix)]
#[test]
fn a_host_that_reads_no_heartbeat_file_gets_its_own_trigger() {
    let rig = Rig::with_pattern();
    rig.write("bots.yaml", format!("{REGISTRY}    host: claude-code\n"));
    rig.bot.write("../.claude/settings.json", "{}\n");
    rig.run(&["promote", "--install"]).ok();
    assert!(
        !rig.bot.path("HEARTBEAT.md").exists()
            && rig.bot.read("AGENTS.md").contains("Promotion rules")
    );
    let settings: Value = serde_json::from_str(&rig.bot.read("../.claude/settings.json")).unwrap();
    let hook = settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap();
    let fire = || {
        let mut shell = std::process::Command::new("/bin/sh");
        let output =
            shell.args(["-c", hook]).env_clear().env("HOME", rig.bot.home()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(fire().is_empty() && rig.pass()["outcome"] == "planned");
    assert!(fire().contains("growth plan: 1 working method") && fire().is_empty());

    rig.run(&["promote", "--uninstall"]).ok();
    assert_eq!(
        [rig.bot.read("../.claude/settings.json"), rig.bot.read("AGENTS.md")],
        ["{}\n", AGENTS]
    );
}
