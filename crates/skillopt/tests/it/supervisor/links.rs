//! Workspaces whose files are links to elsewhere, or that may not be written.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::examples::{docker_chats, teach_docker};
use super::*;

/// Moves a file or a folder out of the workspace, and leaves a link to it.
fn link_out(rig: &Rig, name: &str) {
    let outside = rig.bot.home().join(name.replace('/', "-"));
    fs::rename(rig.bot.path(name), &outside).unwrap();
    symlink(outside, rig.bot.path(name)).unwrap();
}

#[test]
fn a_linked_place_fails_an_entry_that_names_it_and_is_left_out_of_any_other() {
    let rig = Rig::new(|request| advise(request).or_else(|| teach_docker(request)));
    (0..2).for_each(|number| rig.fumble(number));
    docker_chats(&rig, 3);
    rig.chat("cli:mail", "2020-03-01", &["Write to ada@example.test", "Sent."]);
    rig.bot.write("SOUL.md", "Nobody may read this\n");
    rig.bot.write("USER.md", "- Nobody may read this\n");
    rig.bot.write("skillopt.toml", "");
    ["SOUL.md", "USER.md", "skills", "skillopt.toml"].iter().for_each(|it| link_out(&rig, it));
    let plan = ["supervisor", "plan", "ada"];
    let register = ["supervisor", "register", "--name", "ada", "-w", "."];
    assert!(rig.run(&plan).failed().stderr.contains("`SOUL.md` leads outside"));
    assert_eq!(rig.json(&register)["bots"][0]["added"], false);

    fs::remove_file(rig.path("bots.yaml")).unwrap();
    assert_eq!(
        rig.json(&register)["bots"][0]["left_out"],
        json!(["SOUL.md", "USER.md", "skills/"])
    );
    rig.run(&plan).ok();
    assert_eq!(rig.json(&["promote", "--accept-all"])["items"].as_array().unwrap().len(), 1);
    assert!(rig.bot.read("AGENTS.md").contains(ADVICE));

    rig.write("bots.yaml", "bots: {ada: {workspace: ../workspace}}");
    docker_chats(&rig, 4);
    let notes = rig.json(&plan)["bots"][0]["notes"].to_string();
    assert_eq!(notes.matches("leads outside").count(), 3, "{notes}");
    assert!(!rig.sent().contains("Nobody") && !rig.sent().contains("ada@example"));
    assert!(script::requests(&rig.server, "missing_skills").is_empty());
}

#[test]
fn rules_that_are_linked_in_still_bind_a_promotion() {
    let rig = Rig::new(|_| None);
    rig.write("bots.yaml", "bots: {ada: {workspace: ../workspace}}");
    rig.bot.write("SOUL.md", "## Immutable rules\n- Answer in English\n");
    link_out(&rig, "SOUL.md");
    let plan = "refine_memory: {memory_updates: [{action: remove, content: Answer in English}]}";
    rig.write("inbox/ada.trigger", plan);
    assert!(rig.run(&["promote"]).failed().stderr.contains("is abnormal"));
}

#[test]
fn a_link_in_a_new_skills_place_costs_only_that_item() {
    let rig = Rig::new(teach_docker);
    docker_chats(&rig, 3);
    rig.request();
    fs::create_dir(rig.bot.path("skills/docker-ops")).unwrap();
    link_out(&rig, "skills/docker-ops");
    assert_eq!(decisions(&rig.json(&["promote", "--accept-all"])), ["skipped"]);
    assert!(tree(&rig.bot.path("../skills-docker-ops")).is_empty());
}

#[test]
fn a_read_only_file_stops_a_promotion_before_it_leaves_anything() {
    let rig = Rig::new(|request| advise(request).or_else(|| teach_docker(request)));
    (0..2).for_each(|number| rig.fumble(number));
    docker_chats(&rig, 3);
    rig.request();
    fs::set_permissions(rig.bot.path("AGENTS.md"), fs::Permissions::from_mode(0o444)).unwrap();
    let before = tree(&rig.bot.path(""));
    for flag in ["--accept-all", "--install"] {
        assert!(rig.run(&["promote", flag]).failed().stderr.contains("AGENTS.md: it is read-only"));
        assert_eq!(tree(&rig.bot.path("")), before);
    }

    rig.run(&["promote", "--accept", "skill-001"]).ok();
    let mode = |name| rig.bot.path(name).metadata().unwrap().permissions().mode() & 0o666;
    assert_eq!(mode("skills/docker-ops/SKILL.md"), mode("skills/docker-ops"));
    assert_eq!(mode(".skillopt/skills/docker-ops/eval/cases.jsonl"), 0o600);
}
