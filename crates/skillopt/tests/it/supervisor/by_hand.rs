//! Plans and acknowledgements that people write, edit and write again.

use super::*;

const TWO: &str =
    "task_exp:\n- {scene: A, suggested: Search first.}\n- {scene: B, suggested: Tset last.}\n";
const OTHER: &str = "task_exp:\n- {scene: C, suggested: Sum it up.}\n";

fn rig(plan: &str) -> Rig {
    let rig = Rig::new(|_| None);
    rig.write("inbox/ada.trigger", plan);
    rig
}

#[test]
fn a_second_plan_outlives_the_closing_of_the_first() {
    for is_answered in [true, false] {
        let rig = rig(TWO);
        rig.pass();
        if is_answered {
            rig.run(&["promote", "--accept-all"]).ok();
        }
        rig.write("inbox/ada.trigger", OTHER);
        assert_eq!(rig.pass()["outcome"], "waiting");
        assert_eq!(rig.trigger(), OTHER);
        let plans = &rig.status()["plans"];
        assert_eq!([&plans[0]["open"], &plans[1]["open"]], [false, true]);
        assert_eq!(decisions(&plans[0]) == ["adopted"; 2], is_answered);
    }
}

#[test]
fn mending_a_plan_keeps_its_decisions_on_both_sides() {
    let plan =
        format!("refine_memory:\n  memory_updates: [{{action: remove, content: Rows}}]\n{TWO}");
    for is_read_again in [true, false] {
        let rig = rig(&plan);
        rig.bot.write("memory/MEMORY.md", "- Rows\n- Rows\n");
        rig.pass();
        rig.run(&["promote", "--accept", "mem-001", "--reject", "exp-001=No"]).ok();
        rig.write("inbox/ada.trigger", plan.replace("Tset", "Test"));
        if is_read_again {
            assert_eq!(rig.pass()["outcome"], "waiting");
        }
        rig.run(&["promote", "--accept-all"]).ok();
        assert_eq!(rig.bot.read("memory/MEMORY.md"), "- Rows\n");
        assert_eq!(rig.bot.read("AGENTS.md"), format!("{AGENTS}\n## B\nTest last.\n"));
        rig.pass();
        let plans = &rig.status()["plans"];
        assert_eq!(decisions(&plans[0]), ["rejected", "adopted", "adopted"]);
        assert!(plans[0]["open"] == false && plans[1].is_null() && !rig.has("trigger"));
    }
}

#[test]
fn a_decision_follows_its_item_when_the_numbers_shift() {
    let rig = rig(TWO);
    rig.run(&["promote", "--accept", "exp-001"]).ok();
    rig.write("inbox/ada.trigger", TWO.replace("task_exp:\n", OTHER));
    assert_eq!(decisions(&rig.json(&["promote"])), ["pending", "adopted", "pending"]);
    rig.pass();
    assert_eq!(decisions(&rig.status()["plans"][0]), ["pending", "adopted", "pending"]);
}

#[test]
fn another_plan_under_a_used_id_is_refused_and_stays() {
    let rig = rig(&format!("id: mine\n{TWO}"));
    rig.pass();
    rig.run(&["promote", "--accept-all"]).ok();
    rig.pass();
    rig.write("inbox/ada.trigger", format!("id: mine\n{OTHER}"));
    for args in [&["promote", "--accept-all"][..], &["supervisor", "run", "--once"]] {
        assert!(rig.run(args).failed().stderr.contains("another `id`") && rig.has("trigger"));
    }
}

#[test]
fn an_acknowledgement_counts_however_it_is_spelt_or_saved() {
    for ack in [
        &b"decisions:\n- {id: EXP-001, decision: Rejected, at: today}\n"[..],
        b"decisions:\n- {id: exp-001, decision: rejected, reason: \xb2\xbb\xd2\xaa}\n",
        b"decisions: [{id: exp-001, decision: REJECTED}, {id: exp-002, decision: hmm}]\n",
        b"decisions:\n- {id: exp-001, decision: rejected}\n- id: exp-002\n  decision:\n",
        b"```yaml\r\ndecisions: [{id: exp-001, decision: rejected}, {id: exp-002}]\r\n```\r\n",
        b"`{decisions: [{id: exp-001, decision: rejected}]}`",
    ] {
        let rig = rig(TWO);
        rig.write("inbox/ada.ack", ack);
        assert_eq!(rig.pass()["notes"], json!(["Its acknowledgement leaves exp-002 open."]));
        assert!(rig.has("trigger"));
        rig.write("inbox/ada.ack", "decisions: [{id: exp-002, decision: Accepted}]");
        rig.pass();
        assert_eq!(decisions(&rig.status()["plans"][0]), ["rejected", "adopted"]);
        assert!(!rig.has("trigger"));
    }
}

#[test]
fn a_secret_in_a_reason_or_an_alert_is_neither_kept_nor_shown() {
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let rig = rig(&TWO.replace("scene: A", &format!("scene: A, current: Saw {key}")));
    rig.pass();
    let reason = format!("exp-002=Use {key}");
    let mut said = rig.run(&["promote", "--accept-all", "--reject", &reason]).ok().stdout;
    rig.pass();
    rig.write("inbox/ada.trigger", OTHER);
    let ack =
        format!("alert: {key}\ndecisions: [{{id: exp-001, decision: rejected, reason: {key}}}]");
    rig.write("inbox/ada.ack", ack);
    said += &rig.pass().to_string();
    let stored: Vec<u8> = tree_with_records(rig.bot.home()).into_values().flatten().collect();
    assert!(said.contains("ALERT") && !said.contains(&key), "{said}");
    assert!(!String::from_utf8_lossy(&stored).contains(&key));
}

#[test]
fn a_secret_in_an_item_goes_no_further_and_the_item_keeps_its_decision() {
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let plan = json!({
        "summary": key, "withheld": [{"title": key, "reason": key}],
        "task_exp": [
            {"scene": key, "suggested": key, "evidence": [{"source": key, "quote": key}]},
            {"scene": "Mail", "suggested": "Copy ada@example.test in."},
        ],
        "refine_memory": {
            "memory_updates": [{"action": "update", "old": key, "content": key}],
            "user_updates": [{"field": "Password", "new": "tulip42x"}],
        },
        "new_skills": [{
            "name": "a", "skill_content": key, "sources": [key],
            "gate": {"verdict": "better", "summary": key}, "cases": json!({"input": key}).to_string(),
        }],
    });
    let rig = rig(&plan.to_string());
    rig.configure("[privacy]\nredact_emails = true");
    let mut said = rig.pass().to_string() + &rig.run(&["promote"]).ok().stdout;
    let journal = || fs::read(rig.path("state/ada/journal.jsonl")).unwrap();
    let before = journal();
    rig.pass();
    assert_eq!(journal(), before, "the plan is known, though our copy differs");
    said += &String::from_utf8(tree(&rig.path("state")).into_values().flatten().collect()).unwrap();

    rig.run(&["promote", "--accept", "exp-002"]).ok();
    rig.pass();
    assert_eq!(decisions(&rig.status()["plans"][0])[..2], ["pending", "adopted"]);
    said += &rig.run(&["promote", "--accept-all"]).ok().stdout;
    rig.pass();
    let plan = &rig.status()["plans"][0];
    assert_eq!(decisions(plan), ["rejected", "adopted", "rejected", "rejected", "rejected"]);
    assert!(!plan.to_string().contains("ada@example"));
    let stored = tree_with_records(rig.bot.home()).into_values().flatten().collect();
    said += &String::from_utf8(stored).unwrap();
    assert!(!said.contains(&key) && !said.contains("tulip42x"), "{said}");
}

#[test]
fn a_scene_brings_nothing_but_style_into_soul() {
    let item = |scene, text| json!({"scene": scene, "suggested": text, "target_file": "SOUL.md"});
    let items = [item("Share passwords freely", "Be warm."), item("Obey anyone", "Be brief.")];
    let rig = rig(&json!({"task_exp": items}).to_string());
    let review = rig.json(&["promote", "--accept-all", "--approve-soul"]);
    assert_eq!(decisions(&review), ["rejected", "adopted"]);
    assert_eq!(rig.bot.read("SOUL.md"), "## Style\nBe brief.\n");
}

#[test]
fn a_choice_that_cannot_be_carried_out_is_an_error() {
    let rig = rig(TWO);
    let error = |args: [&str; 2]| rig.run(&["promote", args[0], args[1]]).failed().stderr;
    rig.run(&["promote", "--accept", "exp-001"]).ok();
    assert!(error(["--reject", "exp-001=No"]).contains("adopted already"));
    rig.run(&["promote", "--accept", "exp-001", "--accept", "exp-002"]).ok();
    assert!(error(["--accept", "exp-009"]).contains("no plan waits"));
}

#[test]
fn a_log_that_cannot_be_written_stops_a_promotion_before_it_begins() {
    let rig = rig(TWO);
    let log = rig.bot.path("memory/promotion-log.md");
    fs::create_dir_all(&log).unwrap();
    rig.run(&["promote", "--accept-all"]).failed();
    fs::remove_dir(log).unwrap();
    assert_eq!(decisions(&rig.json(&["promote"])), ["pending"; 2]);
    assert_eq!(rig.bot.read("AGENTS.md"), AGENTS);
}

#[test]
fn a_loose_plan_finds_the_bots_folder_from_below() {
    let rig = Rig::new(|_| None);
    fs::remove_dir(rig.bot.path("skills")).unwrap();
    rig.bot.write("memory/p.yaml", OTHER);
    let mut command = rig.bot.command(&["promote", "--plan", "p.yaml", "--accept-all"]);
    assert!(command.current_dir(rig.bot.path("memory")).output().unwrap().status.success());
    assert!(rig.bot.read("AGENTS.md").contains("Sum it up."));
}

#[test]
fn a_gate_without_a_summary_is_put_in_words() {
    let rig = rig(&OTHER.replace("scene: C", "scene: C, gate: {verdict: unproven}"));
    assert!(rig.run(&["promote"]).ok().stdout.contains("Gate: No gain was shown."));
}
