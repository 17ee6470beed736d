//! The three kinds of growth, each from chats to the bot's files.

use super::*;

#[test]
fn a_method_for_several_files_is_proven_and_lands_in_agents_md() {
    let rig = Rig::new(advise);
    (0..12).for_each(|number| rig.fumble(number));
    assert_eq!(rig.request()["outcome"], "planned");
    assert!(!rig.has("request") && rig.trigger().contains("target_file: AGENTS.md"));

    let item = &rig.json(&["promote"])["items"][0];
    assert_eq!((&item["gate"]["verdict"], &item["gate"]["cases"]), (&json!("better"), &json!(10)));
    assert_eq!(item["evidence"].as_array().unwrap().len(), 12);
    let replays = script::requests(&rig.server, "actor");
    assert!(
        replays
            .iter()
            .all(|r| r.system().contains("Be accurate.") && !r.text().contains("you missed"))
    );
    assert_eq!(2 * replays.iter().filter(|r| r.system().contains(ADVICE)).count(), replays.len());

    rig.run(&["promote", "--accept", "exp-001"]).ok();
    assert_eq!(
        rig.bot.read("AGENTS.md"),
        format!("{AGENTS}\n## Changing several files\n{ADVICE}\n")
    );
    assert!(rig.has("ack") && !rig.has("trigger"));
    assert!(rig.pass()["notes"][0].as_str().unwrap().ends_with("1 adopted, 0 rejected."));
    assert!(!rig.has("ack"));
}

#[test]
fn the_users_profile_is_corrected_and_the_memory_tidied() {
    let rig = Rig::new(|request| {
        let change = |word, entry, text| {
            json!({
                "evidence": citing(request, word), "reason": "They said so.", "action": "update",
                "entry": citing(request, entry), "file": "user", "section": "", "text": text,
            })
        };
        if script::role(request) == "support" && request.last_user().contains("Atlantis") {
            return Some(support("no", ""));
        }
        (script::role(request) == "memory").then(|| {
            found([
                change("React", "Main Projects", "**Main Projects**: React 图表平台"),
                change("Helix", "Tools You Use", "Helix"),
                change("React", "Lives in", "Lives in Atlantis"),
            ])
        })
    });
    let profile = "\u{feff}# User\r\n- **Main Projects**: Vue 网店\r\n- **Tools You Use**: (IDEs)\r\n- Likes short answers\r\n";
    rig.bot.write("USER.md", profile);
    rig.bot.write("memory/MEMORY.md", "- Lives in Porto\n- Likes short answers.\n");
    rig.chat("cli:a", "2020-03-01", &["网店不做了，我现在做 React 图表平台", "好的。"]);
    rig.bot.write("memory/2020-03-02.md", "- The user now edits in Helix.\n");
    rig.request();

    let review = rig.json(&["promote", "--accept-all"]);
    assert_eq!(decisions(&review), ["adopted"; 3], "nobody spoke of Atlantis");
    assert_eq!(review["items"][2]["evidence"][0]["source"], "memory/2020-03-02.md");
    assert_eq!(
        rig.bot.read("USER.md"),
        profile.replace("Vue 网店", "React 图表平台").replace("(IDEs)", "Helix")
    );
    assert_eq!(rig.bot.read("memory/MEMORY.md"), "- Lives in Porto\n");
    assert!(rig.bot.read("memory/promotion-log.md").contains("Removed: Likes short answers."));
}

pub fn teach_docker(request: &Received) -> Option<Response> {
    match script::role(request) {
        "missing_skills" => Some(found([json!({
            "evidence": citing(request, "User: "), "name": "Docker Ops", "reason": "Containers keep failing.",
        })])),
        "support" => Some(Response::object(
            json!({"holds": "yes", "line": "none", "unrelated": citing(request, "rain")}),
        )),
        "skill" => Some(Response::object(json!({
            "description": "Diagnoses containers: use it when one \"fails\".",
            "instructions": "# Docker\n1. Run `docker compose ps`.\n2. Do BETTER.",
        }))),
        _ => None,
    }
}

pub fn docker_chats(rig: &Rig, count: usize) {
    for number in 0..count {
        let request = format!("Why does docker service{number} exit?");
        rig.chat(
            &format!("cli:d{number}"),
            "2020-03-01",
            &[&request, "Restart it.", "That didn't work"],
        );
    }
}

#[test]
fn a_docker_skill_arrives_with_its_verdict_and_its_cases() {
    let rig = Rig::new(teach_docker);
    docker_chats(&rig, 10);
    rig.chat("cli:other", "2020-03-02", &["Any rain today?", "None."]);
    rig.request();
    let review = rig.json(&["promote", "--accept-all"]);
    assert_eq!(review["items"][0]["gate"]["verdict"], "better");
    assert_eq!(
        rig.bot.read("skills/docker-ops/SKILL.md"),
        "---\nname: docker-ops\ndescription: \"Diagnoses containers: use it when one \\\"fails\\\".\"\n---\n\
         # Docker\n1. Run `docker compose ps`.\n2. Do BETTER.\n"
    );
    let cases = rig.bot.run(&["cases", "docker-ops", "--json"]).ok().lines();
    assert_eq!(cases.len(), 10, "the turn about rain was cited, but is no evidence");
    assert!(cases.iter().all(|case| case["user_signal"] == "negative"));

    rig.pass();
    let kept = tree_with_records(&rig.path("state"));
    assert!(kept.values().all(|file| !String::from_utf8_lossy(file).contains("Restart it.")));
}

#[test]
fn a_new_skills_cases_go_to_the_bots_data_dir() {
    let rig = Rig::new(teach_docker);
    rig.bot.write("skillopt.toml", "data_dir = 'private'\n");
    docker_chats(&rig, 3);
    rig.request();
    rig.run(&["promote", "--accept-all"]).ok();
    assert!(!rig.bot.path(".skillopt/skills/docker-ops/eval").exists());
    assert_eq!(rig.bot.run(&["cases", "docker-ops", "--json"]).ok().lines().len(), 3);
}

#[test]
fn status_compares_reactions_around_a_promotion() {
    let rig = Rig::with_pattern();
    rig.request();
    rig.run(&["promote", "--accept-all"]).ok();
    rig.pass();
    for number in 0..20 {
        rig.chat(
            &format!("cli:later{number}"),
            "2099-01-01",
            &["Rename a class", "Done.", "Perfect, thanks!"],
        );
    }
    let status = rig.status();
    assert_eq!((&status["adoption"]["rate"], &status["adoption"]["of"]), (&json!(1.0), &json!(1)));
    let effect = &status["plans"][0]["promotions"][0];
    assert_eq!([&effect["before"]["of"], &effect["after"]["of"]], [2, 20]);
    assert_eq!(effect["change"], 1.0);
    assert!(effect["interval"][0].as_f64().unwrap() < 0.5, "two tasks say little");
    assert!(rig.run(&["supervisor", "status", "ada"]).ok().stdout.contains("100% of 20 tasks"));
}
