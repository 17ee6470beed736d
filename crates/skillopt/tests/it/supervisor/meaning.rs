//! Findings are checked by meaning, and go to the line and the file that they concern.

use super::*;

/// A model that proposes these changes to memory: a word of the evidence and of the entry, the
/// action, and the new text or heading.
fn proposing(changes: &'static [[&str; 4]]) -> impl Fn(&Received) -> Option<Response> {
    move |request| {
        let change = |[word, entry, action, text]: &[&str; 4]| {
            json!({
                "evidence": citing(request, word), "entry": citing(request, entry), "action": action,
                "file": "user", "section": text, "text": text,
            })
        };
        match script::role(request) {
            "memory" => Some(Response::object(
                json!({"findings": Vec::from_iter(changes.iter().map(change))}),
            )),
            "support" if request.last_user().contains("Berlin") => Some(support("no", "")),
            _ => None,
        }
    }
}

fn reasons(visit: &Value) -> Vec<&str> {
    visit["withheld"].as_array().unwrap().iter().map(|it| it["reason"].as_str().unwrap()).collect()
}

#[test]
fn a_fact_needs_no_word_of_its_evidence_and_whatever_is_dropped_is_listed() {
    let rig = Rig::new(proposing(&[
        ["上海", "City", "update", "City: Shanghai"],
        ["Berlin", "Office", "update", "Office: Berlin"],
        ["never said", "Pet", "update", "Pet: a dog"],
    ]));
    rig.bot.write("USER.md", "- City: Hangzhou\n- Office: Bonn\n- Pet: a cat\n");
    rig.chat("cli:a", "2020-03-01", &["我已经搬到上海了", "好的。"]);
    rig.chat("cli:b", "2020-03-02", &["Put off the Berlin call", "Done."]);
    let visit = rig.request();
    let expected = [
        "it cites nothing that the model was shown",
        "its evidence does not bear it out: It misses some.",
    ];
    assert_eq!(reasons(&visit), expected);
    rig.run(&["promote", "--accept-all"]).ok();
    assert_eq!(rig.bot.read("USER.md"), "- City: Shanghai\n- Office: Bonn\n- Pet: a cat\n");
}

#[test]
fn a_method_replaces_the_line_that_it_contradicts() {
    let rig = Rig::new(|request| match script::role(request) {
        "support" => Some(support("yes", &citing(request, "one file"))),
        _ => advise(request),
    });
    let before = "# Work\r\n- Edit one file, then stop.\r\n- Be kind.\r\n";
    rig.bot.write("AGENTS.md", before);
    (0..2).for_each(|number| rig.fumble(number));
    rig.request();
    rig.run(&["promote", "--accept-all"]).ok();
    assert_eq!(rig.bot.read("AGENTS.md"), before.replace("Edit one file, then stop.", ADVICE));
}

#[test]
fn a_fix_for_a_skill_is_referred_to_that_skill() {
    let rig = Rig::new(|request| {
        let reply = json!({"about": "habit", "need": ADVICE, "file": "skills/news/SKILL.md", "step": "final answer"});
        (script::role(request) == "reading").then(|| Response::object(reply))
    });
    rig.bot.write("skills/news/SKILL.md", crate::sandbox::SKILL);
    for number in 0..2 {
        let chat = crate::import::chat("skills/news", Some("No, that's wrong: you missed b.py"));
        let chat = chat
            .replace("direct", &number.to_string())
            .replace("Brief me.", &format!("Brief me on {number}."));
        rig.bot.write(&format!("sessions/{number}.jsonl"), chat);
    }
    let visit = rig.request();
    assert!(reasons(&visit)[0].contains("`skillopt round news`") && !rig.has("trigger"), "{visit}");
    assert_eq!(reasons(&rig.request()), [""; 0], "it is said once");
}

/// Claude Code's own folder as the bot.
fn global(coach: impl Fn(&Received) -> Option<Response> + Send + Sync + 'static) -> Rig {
    let rig = Rig::new(coach);
    rig.bot.write("../.claude/CLAUDE.md", "- The user works at a bank.\n");
    rig.bot.write("../.claude/projects/p/memory/MEMORY.md", "- The database is MySQL.\n");
    rig.write("bots.yaml", "");
    rig.run(&["-w", "../.claude", "supervisor", "register", "claude-code", "--name", "ada"]).ok();
    rig.write(
        "bots.yaml",
        fs::read_to_string(rig.path("bots.yaml")).unwrap().replace("hours: 6", "hours: 0"),
    );
    rig
}

#[test]
fn one_projects_rule_stays_out_of_the_global_file_until_another_shows_it() {
    let rig = global(|request| {
        (script::role(request) == "reading").then(|| Response::reading(request, ADVICE))
    });
    let correct = |number, folder| {
        crate::instructions::chat(
            &rig.bot,
            number,
            folder,
            "2020-03-01",
            "No, always search first.",
        )
    };
    correct(1, "shop");
    correct(2, "shop/src");
    let visit = rig.request();
    assert!(reasons(&visit)[0].contains("shop shows it") && !rig.has("trigger"), "{visit}");
    correct(3, "blog");
    assert_eq!(rig.request()["outcome"], "planned");
}

#[test]
fn stale_facts_in_claude_codes_instructions_and_memory_are_corrected() {
    let rig = global(proposing(&[
        ["User: ", "bank", "update", "The user freelances."],
        ["User: ", "MySQL", "update", "The database is Postgres."],
    ]));
    crate::instructions::chat(&rig.bot, 1, "shop", "2020-03-01", "Thanks!");
    rig.request();
    rig.run(&["promote", "--accept-all"]).ok();
    assert_eq!(rig.bot.read("../.claude/CLAUDE.md"), "- The user freelances.\n");
    assert_eq!(
        rig.bot.read("../.claude/projects/p/memory/MEMORY.md"),
        "- The database is Postgres.\n"
    );
}

#[test]
fn a_disorderly_memory_is_regrouped_and_a_safety_rule_stays() {
    let rig = Rig::new(proposing(&[
        ["", "Ann", "move", "People"],
        ["", "Bob", "move", "People"],
        ["", "releases", "move", "People"],
    ]));
    let rules = "## Safety rules\n- Cy signs off releases\n";
    rig.bot.write(
        "memory/MEMORY.md",
        format!("# Memory\n- Ann rows\n- Uses vim\n- Bob sails\n\n{rules}"),
    );
    assert_eq!(reasons(&rig.request()), ["a safety rule stays where it is"]);
    rig.run(&["promote", "--accept-all"]).ok();
    let sorted = format!("# Memory\n- Uses vim\n\n{rules}\n## People\n- Ann rows\n- Bob sails\n");
    assert_eq!(rig.bot.read("memory/MEMORY.md"), sorted);
}

#[test]
fn one_incident_and_its_complaint_are_one_task() {
    let rig = Rig::new(super::examples::teach_docker);
    for number in 0..2 {
        let said = [
            &*format!("Why does docker service{number} exit?"),
            "Restart it.",
            "Useless. Docker is still down.",
            "Sorry.",
        ];
        rig.chat(&format!("cli:{number}"), "2020-03-01", &said);
    }
    assert_eq!(rig.request()["outcome"], "nothing_found", "a skill needs three");
}

#[test]
fn an_error_that_recurs_across_analyses_and_a_note_of_a_failure_are_read() {
    let rig = Rig::new(|request| {
        (script::role(request) == "reading").then(|| Response::reading(request, ADVICE))
    });
    for number in 0..2 {
        let call = |id: &str, program: &str, result: &str| {
            let function = json!({"name": "exec", "arguments": json!({"command": format!("{program} -m http.server")}).to_string()});
            [
                json!({"role": "assistant", "content": "", "tool_calls": [{"id": id, "type": "function", "function": function}]}),
                json!({"role": "tool", "tool_call_id": id, "name": "exec", "content": result}),
            ]
        };
        let rows = [
            json!({"_type": "metadata", "key": format!("cli:{number}")}),
            json!({"role": "user", "content": format!("Serve folder {number}")}),
        ]
        .into_iter()
        .chain(call("a", "python", "Error: python: command not found"))
        .chain(call("b", "python3", "Serving"))
        .chain([json!({"role": "assistant", "content": "It is up."})]);
        rig.bot.write(
            &format!("sessions/{number}.jsonl"),
            rows.map(|row| format!("{row}\n")).collect::<String>(),
        );
        rig.bot.write("memory/HISTORY.md", "- Watered the roses.\n");
        assert_eq!(rig.request()["outcome"], ["nothing_found", "planned"][number]);
    }
    rig.run(&["promote", "--accept-all"]).ok();
    rig.bot.write(
        "memory/HISTORY.md",
        "- Watered the roses.\n- The upload failed for want of a VPN.\n",
    );
    rig.request();
    let read = script::requests(&rig.server, "reading");
    assert!(read.len() == 2 && read[1].last_user().contains("VPN"));
}
