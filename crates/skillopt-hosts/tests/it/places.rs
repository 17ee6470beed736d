//! Skills that lie outside `skills/`, or that no chat shows being loaded.

use std::fs;
use std::path::Path;

use serde_json::json;
use skillopt_core::{Signal, SignalSource, Workspace};

use crate::formats::Step::*;
use crate::home::{ASK, Format, Home, OTHER, WRONG, add_skill, cases, pairs};

fn put(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn names(root: &Path) -> Vec<String> {
    let found = Workspace::open(root).unwrap().skills();
    assert_eq!(found.problems, []);
    found.skills.iter().map(|skill| skill.name().to_owned()).collect()
}

#[test]
fn openclaws_shared_and_workshop_skills_get_their_cases() {
    let home = Home::new(Format::OpenClaw);
    let host = home.path.join(".openclaw");
    let shared = add_skill(&host, "shared");
    add_skill(&host, "news");
    for (agent, skill) in [("main", "learned"), ("sales", "pitch")] {
        put(&host.join(format!("agents/{agent}/agent/workshop-skills/{skill}/SKILL.md")), "Do it.");
    }
    put(&host.join("workspace-sales/AGENTS.md"), "Sell.");
    assert_eq!(names(&home.workspace), ["learned", "news", "shared"]);
    assert_eq!(names(&host.join("workspace-sales")), ["news", "pitch", "shared"]);
    home.chat(&[Ask(ASK), Load(&shared), Say("A."), Ask("/learned now"), Say("B.")]);
    assert_eq!(home.import(), (2, 0));
    assert_eq!(pairs(&cases(&home.workspace, "learned")), [("/learned now", None)]);

    put(&home.path.join("elsewhere/SOUL.md"), "Be kind.");
    let moved = Workspace::open(home.path.join("elsewhere")).unwrap();
    assert!(moved.of_openclaw(&host, Some("sales".into())).skill("pitch").is_ok());
}

#[test]
fn a_skill_that_nanobot_always_loads_has_every_turn_and_no_sure_blame() {
    let home = Home::new(Format::Nanobot);
    for (name, field) in [
        ("plain", "always: true"),
        ("nested", r#"metadata: {"nanobot":{"always":true}}"#),
        ("never", "always: false"),
    ] {
        let file = home.workspace.join("skills").join(name).join("SKILL.md");
        put(&file, &format!("---\nname: {name}\n{field}\n---\nBe brief.\n"));
    }
    home.chat(&[Ask(ASK), Say("A."), Ask(WRONG), Say("B."), Ask(OTHER), Say("High.")]);
    assert_eq!(home.import(), (6, 0));
    let found = cases(&home.workspace, "nested");
    assert_eq!(pairs(&found), [(ASK, Some(WRONG)), (WRONG, Some(OTHER)), (OTHER, None)]);
    let label = (found[0].user_signal, found[0].signal_source);
    assert_eq!(label, (Some(Signal::Negative), Some(SignalSource::Guess)));
}

#[test]
fn a_command_is_a_skill_whose_records_lie_elsewhere() {
    let home = Home::new(Format::Claude);
    for file in ["ship.md", "git/push.md", "README.md"] {
        put(&home.workspace.join("commands").join(file), "Do it for $ARGUMENTS.");
    }
    assert_eq!(names(&home.workspace), ["git:push", "news", "ship"]);
    let typed = |name| format!("<command-name>/{name}</command-name>");
    home.chat(&[Ask(&typed("ship")), Say("A."), Ask(&typed("git:push")), Say("B.")]);
    assert_eq!(home.import(), (2, 0));
    assert_eq!(pairs(&cases(&home.workspace, "git:push")), [("/git:push", None)]);
    assert_eq!(fs::read_dir(home.workspace.join("commands")).unwrap().count(), 3);
}

#[test]
fn a_plugins_skill_keeps_its_cases_through_an_update_and_its_folder_is_left_alone() {
    let home = Home::new(Format::Claude);
    let plugins = home.workspace.join("plugins");
    let now = plugins.join("cache/market/press/2.0");
    let folder = add_skill(&now, "news");
    add_skill(&plugins.join("cache/market/removed/1.0"), "news");
    let list = json!({"version": 2, "plugins": {"press@market": [{"installPath": now}]}});
    put(&plugins.join("installed_plugins.json"), &list.to_string());
    assert_eq!(names(&home.workspace), ["news", "press:news"]);
    home.chat(&[Ask(ASK), Load(&folder.replace("press/2.0", "press/1.0")), Say("A.")]);
    assert_eq!(home.cases(), []);
    assert_eq!(pairs(&cases(&home.workspace, "press:news")), [(ASK, None)]);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}
