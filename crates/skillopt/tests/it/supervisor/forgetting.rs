//! The Supervisor keeps and sends nothing of a deleted turn, or of an excluded skill's.

use super::Rig;
use crate::privacy::files_with;
use crate::sandbox::SKILL;

/// Two corrected tasks that used the skill `news`, of which the first is private.
fn rig(tasks: usize) -> Rig {
    let rig = Rig::new(super::advise);
    rig.bot.write("skills/news/SKILL.md", SKILL);
    for (number, word) in ["widget zebrapox", "widget"].into_iter().enumerate().take(tasks) {
        let chat = crate::import::chat("skills/news", Some("No, that's wrong: you missed b.py"));
        let chat = chat.replace("Brief me.", &format!("Rename {word} in all files"));
        rig.bot.write(
            &format!("sessions/{number}.jsonl"),
            chat.replace("direct", &number.to_string()),
        );
    }
    rig
}

fn holders(rig: &Rig) -> Vec<String> {
    let mut holders = files_with(&rig.bot, "zebrapox");
    holders.retain(|path| !path.contains("sessions/"));
    holders
}

#[test]
fn a_deleted_turn_leaves_the_leads_the_plans_and_the_inbox() {
    for (tasks, file) in [(1, "leads.jsonl"), (2, "ada.trigger")] {
        let rig = rig(tasks);
        rig.bot.run(&["import", "--from", "sessions", "--no-model"]).ok();
        rig.request();
        assert!(holders(&rig).iter().any(|path| path.ends_with(file)), "{:?}", holders(&rig));
        rig.bot.run(&["cases", "delete", "news", "--matching", "zebrapox"]).ok();
        assert_eq!(holders(&rig), [""; 0]);

        let before = rig.sent().matches("zebrapox").count();
        rig.fumble(7);
        assert_ne!(rig.request()["outcome"], "failed");
        assert!(rig.status()["error"].is_null());
        assert_eq!(rig.sent().matches("zebrapox").count(), before);
    }
}

#[test]
fn a_turn_that_used_an_excluded_skill_is_not_read() {
    let rig = rig(1);
    rig.bot.write("skillopt.toml", "[skills.news]\nmode = 'exclude'");
    rig.fumble(7);
    rig.request();
    assert!(rig.sent().contains("widget7") && !rig.sent().contains("zebrapox"));
}

#[test]
fn the_reason_for_an_adopted_item_goes_with_the_turn_that_it_retells() {
    let mut rig = rig(2);
    rig.server = crate::script::server_but(|request| match crate::script::role(request) {
        "reading" => super::advise(request),
        "support" => Some(skillopt_testkit::Response::object(serde_json::json!({
            "reason": "It missed the zebrapox file.", "holds": "yes", "line": "none",
        }))),
        "memory" | "missing_skills" => Some(super::found([])),
        _ => None,
    });
    rig.configure("");
    rig.bot.run(&["import", "--from", "sessions", "--no-model"]).ok();
    rig.request();
    rig.run(&["promote", "--accept-all"]).ok();
    assert!(holders(&rig).iter().any(|path| path.ends_with("promotion-log.md")));
    rig.bot.run(&["cases", "delete", "news", "--matching", "zebrapox"]).ok();
    assert_eq!(holders(&rig), [""; 0]);
    rig.run(&["promote", "--undo"]).ok();
}
