//! Uses every part of this release against scripted models, and stores what that leaves behind.

use serde_json::{Value, json};

use super::home::{Files, Home};
use super::{Release, Step, folder};
use crate::sandbox::{Sandbox, case};
use crate::{import, instructions, script, shell};

/// As a Windows editor saves it, so that an undo has bytes to get wrong.
pub const SKILL: &str = "\u{feff}# News\r\n\r\n## Steps\r\n1. Read the feed.\r\n2. 总结。\r\n";
const SETTINGS: &str = "[skills.sport]\nmode = 'review'\n\
    [retention]\nmax_cases = 20\nkeep_newest = 10\nmax_age_days = 36500\n";
const MCP: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"0"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/list"}
"#;

/// Commands that need no model, with their stdin: first those that read, then those that act.
const STEPS: &[(&str, &str)] = &[
    ("status", ""),
    ("cases news", ""),
    ("cases sport", ""),
    ("log news", ""),
    ("log news --round 1", ""),
    ("diff news", ""),
    ("diff sport", ""),
    ("diff tides --rewrite", ""),
    ("findings --no-model --all", ""),
    ("cases CLAUDE.md", ""),
    ("log CLAUDE.md", ""),
    ("diff CLAUDE.md", ""),
    ("trust --dry-run", ""),
    ("log nothing", ""),
    ("supervisor status --dir ../coach", ""),
    ("spec status", ""),
    ("spec status 1", ""),
    ("spec lint specs/archive/total.md", ""),
    ("lessons list", ""),
    ("mcp", MCP),
    ("signal", r#"{"request":"News?","answer":"None.","next_message":"No, that's wrong."}"#),
    ("import --no-model", ""),
    ("heartbeat", ""),
    ("record news", r#"{"id":"new","input":"News?","output":"None."}"#),
    ("react news new", "No, that's wrong."),
    ("cases label news new praise", ""),
    ("cases delete news new", ""),
    ("accept sport", ""),
    ("rollback news", ""),
    ("rollback CLAUDE.md", ""),
    ("promote --undo --dir ../coach", ""),
    ("spec status 2", ""),
    ("spec undo 2", ""),
    ("uninstall claude-code", ""),
];

#[test]
#[ignore = "run it once for each release, and commit the file that it writes"]
fn the_file_of_this_release() {
    let file = folder().join(concat!(env!("CARGO_PKG_VERSION"), ".json"));
    assert!(!file.exists(), "this version has been released");
    let files = lived_in().files();
    let [mut steps, again] = [(); 2].map(|()| {
        let home = Home::with(&files);
        STEPS.iter().map(|(command, stdin)| Step::run(&home, command, stdin)).collect::<Vec<_>>()
    });
    for (step, again) in steps.iter_mut().zip(&again) {
        let is_meant_to_fail = step.command == "log nothing";
        assert_eq!(
            step.status,
            Some(is_meant_to_fail.into()),
            "{}: {:?}",
            step.command,
            step.output
        );
        step.output.iter_mut().zip(&again.output).for_each(|(one, other)| blur(one, other));
    }
    let sandbox = Sandbox::new();
    let flags = commands(&sandbox, "").into_iter().map(|it| (it.clone(), flags_of(&sandbox, &it)));
    let release = Release { flags: flags.collect(), steps, files };
    std::fs::create_dir_all(folder()).unwrap();
    std::fs::write(file, serde_json::to_string_pretty(&release).unwrap() + "\n").unwrap();
}

fn lived_in() -> Home {
    let Home { sandbox, lock } = Home::with(&Files::new());
    use_skills(&sandbox);
    use_findings(&sandbox);
    let home = Home { sandbox: crate::spec::used(crate::supervisor::used(sandbox)), lock };
    home.run(&["install", "claude-code"]).ok();
    // The stored trigger names no checkout.
    for name in ["../.claude/settings.json", "../.config/skillopt/installed.json"] {
        let moved = home.read(name).replace(env!("CARGO_BIN_EXE_skillopt"), "/opt/bin/skillopt");
        home.write(name, moved);
    }
    home.run(&["heartbeat"]).ok();
    home
}

/// `news` ends with a kept edit, `sport` with a staged one, and `tides` with a rewrite.
fn use_skills(sandbox: &Sandbox) {
    let server = script::server();
    sandbox.use_model(&server, SETTINGS);
    sandbox.write("SOUL.md", "max_rounds_per_day: 9\n\n## Immutable rules\n- Never invent.\n");
    for (skill, cases) in [("news", 14), ("sport", 24), ("tides", 14)] {
        sandbox.write(&format!("skills/{skill}/SKILL.md"), SKILL);
        sandbox.record(skill, (0..cases).map(|at| case(at, at % 3 == 0)));
    }
    let chat =
        import::chat(sandbox.path("skills/news").to_str().unwrap(), Some("Thanks, perfect!"));
    sandbox.write("../.nanobot/sessions/w/s.jsonl", chat);
    sandbox.write("useless.md", format!("{SKILL}3. Smile.\r\n"));
    sandbox.write("better.md", format!("{SKILL}3. Be BETTER still.\r\n"));
    for command in [
        "import --no-model",
        "cases delete news c13",
        "round news --candidate useless.md",
        "round news --candidate better.md",
        "rollback news --reason Vague.",
        "round news",
        "calibrate news",
        "round sport --candidate better.md",
        "reject sport --reason Vague.",
        "round sport",
        "eval tides",
        "watch tides",
    ] {
        sandbox.run(&command.split(' ').collect::<Vec<_>>()).ok();
    }
    sandbox.write("skills/tides/SKILL.md", format!("{SKILL}3. Check the moon.\r\n"));
    sandbox.run(&["watch", "tides", "--measure"]).ok();
}

/// `CLAUDE.md` ends with a kept edit for a reworded finding, and `sport` with a dismissed one.
fn use_findings(sandbox: &Sandbox) {
    let server = script::server();
    sandbox.use_model(&server, SETTINGS);
    sandbox.write("CLAUDE.md", instructions::FILE);
    for at in 0..14 {
        let next = if at < 2 { instructions::RULE } else { "Thanks!" };
        instructions::chat(sandbox, at, "workspace", "2026-01-05", next);
    }
    sandbox.run(&["import", "--host", "claude-code"]).ok();
    let [reworded, dismissed] = ["CLAUDE.md", "sport"]
        .map(|name| sandbox.json(&["findings", name]))
        .map(|it| it["findings"][0]["id"].as_str().unwrap_or_else(|| panic!("{it}")).to_owned());
    sandbox.run(&["findings", "--dismiss", &dismissed]).ok();
    sandbox.run(&["findings", "--reword", &reworded, "--need", "Answer in full."]).ok();
    sandbox.run(&["round", "--finding", &reworded]).ok();
    sandbox.run(&["accept", "CLAUDE.md"]).ok();
}

/// Puts `"*"` where two runs differ.
fn blur(one: &mut Value, other: &Value) {
    match one {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, it)| blur(it, &other[key])),
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(at, it)| blur(it, &other[at]))
        }
        _ if one != other => *one = json!("*"),
        _ => {}
    }
}

fn help(sandbox: &Sandbox, command: &str) -> String {
    sandbox.run(&command.split_whitespace().chain(["--help"]).collect::<Vec<_>>()).ok().stdout
}

/// `command` and all those under it.
fn commands(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let help = help(sandbox, command);
    let under = |name| commands(sandbox, format!("{command} {name}").trim());
    shell::subcommands(&help).into_iter().flat_map(under).chain([command.into()]).collect()
}

pub fn flags_of(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let help = help(sandbox, command);
    let rows = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    let words =
        rows.flat_map(|row| row.split_whitespace().take_while(|word| word.starts_with('-')));
    words.map(|word| word.trim_end_matches(',').into()).collect()
}
