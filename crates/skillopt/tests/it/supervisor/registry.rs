//! The registry, the schedule, and what the Supervisor may touch.

use super::*;

#[test]
fn each_mode_waits_for_its_own_cause() {
    let schedule = |rig: &Rig, mode: &str| {
        rig.write("bots.yaml", REGISTRY.replace("idle, min_interval_hours: 0", mode));
    };
    let rig = Rig::new(|_| None);
    rig.fumble(0);
    assert_eq!(rig.pass()["outcome"], "idle");
    schedule(&rig, "manual");
    assert_eq!(rig.request()["outcome"], "idle");
    assert!(rig.server.count() == 0 && !rig.path("state").exists());

    fs::remove_file(rig.path("inbox/ada.request")).unwrap();
    schedule(&rig, "interval");
    assert_eq!(
        [rig.pass(), rig.pass()].map(|visit| visit["outcome"].clone()),
        ["nothing_found", "too_soon"]
    );
    schedule(&rig, "idle");
    assert!(rig.request()["outcome"] == "too_soon" && rig.has("request"));
    assert_eq!(rig.json(&["supervisor", "plan", "ada"])["bots"][0]["outcome"], "nothing_found");
}

#[test]
fn a_bad_entry_is_refused_and_stops_no_other_bot() {
    let rig = Rig::with_pattern();
    rig.bot.write("../private.md", "- Nobody may read this\n");
    let more = "  gone: {workspace: ../absent}\n  home: {workspace: ..}\n  nosy:\n    workspace: ../workspace\n    \
                memory_files: [../private.md]\n    schedule: {mode: interval}\n";
    rig.write("bots.yaml", format!("{REGISTRY}{more}"));
    rig.write("inbox/ada.request", "");
    let stderr = rig.run(&["supervisor", "run", "--once"]).failed().stderr;
    for cause in
        ["absent: cannot open", "is inside the bot's workspace", "`../private.md` leads outside"]
    {
        assert!(stderr.contains(cause), "{stderr}");
    }
    assert!(rig.has("trigger") && !rig.sent().contains("Nobody"));
}

#[test]
fn a_broken_registry_is_named_and_nothing_is_written() {
    let rig = Rig::with_pattern();
    rig.write("bots.yaml", REGISTRY.replace("session_dir", "sesion_dir"));
    let before = tree_with_records(rig.bot.home());
    let stderr = rig.run(&["supervisor", "run", "--once"]).failed().stderr;
    assert!(
        stderr.contains("bots.yaml, line 5: unknown key") && stderr.contains("`session_dir`?"),
        "{stderr}"
    );
    assert_eq!(tree_with_records(rig.bot.home()), before);
}

#[cfg(unix)]
#[test]
fn the_workspace_is_only_read_and_its_settings_and_links_lead_nowhere() {
    use std::os::unix::fs::symlink;
    let (rig, elsewhere) = (Rig::new(advise), script::server());
    (0..10).for_each(|number| rig.fumble(number));
    rig.bot.use_model(&elsewhere, "[replay]\ncommand = ['touch', 'ran']\n");
    rig.chat("cli:x", "2020-03-01", &["Nobody may read this", "Right."]);
    fs::rename(rig.bot.path("sessions/cli_x.jsonl"), rig.bot.path("../x.jsonl")).unwrap();
    symlink("../../x.jsonl", rig.bot.path("sessions/link.jsonl")).unwrap();
    rig.bot.write("memory/MEMORY.md", "");
    symlink("../../x.jsonl", rig.bot.path("memory/2020-01-01.md")).unwrap();
    let chmod = |mode| {
        std::process::Command::new("chmod").args(["-R", mode]).arg(rig.bot.path("")).status()
    };
    chmod("a-w").unwrap();
    let look = || {
        (
            tree_with_records(&rig.bot.path("")),
            rig.bot.path("").metadata().unwrap().modified().unwrap(),
        )
    };
    let (before, visit) = (look(), rig.request());
    rig.status();
    assert_eq!(look(), before);
    chmod("u+w").unwrap();
    assert!(visit["outcome"] == "planned" && rig.trigger().contains("verdict: better"));
    assert_eq!(visit["notes"].to_string().matches("leads outside").count(), 2, "{visit}");
    assert!(elsewhere.count() == 0 && !rig.path("ran").exists() && !rig.sent().contains("Nobody"));
}

#[test]
fn an_unattended_run_uses_only_what_was_approved() {
    let rig = Rig::with_pattern();
    rig.write("inbox/ada.request", "");
    let unattended = || rig.run(&["supervisor", "run", "--once", "--unattended"]);
    assert!(unattended().failed().stderr.contains("supervisor trust"));
    rig.run(&["supervisor", "trust"]).ok();
    rig.write("bots.yaml", format!("{REGISTRY}research: {{search_command: [./find]}}\n"));
    assert!(unattended().failed().stderr.contains("./find"));
    assert_eq!(rig.server.count(), 0);
    rig.write("bots.yaml", REGISTRY);
    assert!(unattended().ok().stdout.contains("Sent plan"));
}

#[test]
fn register_finds_a_host_whose_chats_lie_beside_the_workspace() {
    let rig = Rig::new(|_| None);
    rig.bot.write("../.nanobot/config.json", "{}");
    rig.bot.write("../.nanobot/workspace/USER.md", "");
    for (id, workspace, words) in [("1", "workspace", "Ours to read"), ("2", "other", "Not ours")] {
        rig.chat("cli:a", "2020-03-01", &[words, "Fine."]);
        rig.bot.write(
            &format!("../.nanobot/sessions/{id}/a.jsonl"),
            rig.bot.read("sessions/cli_a.jsonl"),
        );
        let folder = rig.bot.home().join(".nanobot").join(workspace);
        rig.bot.write(&format!("../.nanobot/sessions/{id}/.workspace"), folder.to_str().unwrap());
    }
    for is_added in [true, false] {
        let bot = &rig.json(&["supervisor", "register"])["bots"][0];
        assert_eq!((&bot["name"], &bot["added"]), (&json!("nanobot"), &json!(is_added)));
    }
    assert!(
        fs::read_to_string(rig.path("bots.yaml")).unwrap().ends_with(&REGISTRY["bots:".len()..])
    );
    rig.run(&["supervisor", "plan", "nanobot"]).ok();
    assert!(rig.sent().contains("Ours to read") && !rig.sent().contains("Not ours"));
}
