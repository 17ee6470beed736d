//! The smallest workspace in which a round proves an edit, and chats to import into it.

use serde_json::json;
use skillopt_testkit::Server;

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::GOOD_RULE;

pub const FILE: &str = "skills/news/SKILL.md";
pub const CASES: usize = 6;

/// The text that a round on [`SKILL`] proves.
pub fn better() -> String {
    format!("{SKILL}3. {GOOD_RULE}\n")
}

/// A workspace in which each of `skills` is ready, and a day has `limit` rounds.
pub fn workspace(server: &Server, skills: &[&str], limit: usize) -> Sandbox {
    let mut sandbox = Sandbox::new();
    // It is about noon there, so no test meets midnight.
    let hour = chrono::Timelike::hour(&chrono::Utc::now()) as i32;
    sandbox.set_env("TZ", &format!("NOON{}", hour - 12));
    let soul = format!("min_cases: 5\nmax_rounds_per_day: {limit}\n");
    sandbox.write("SOUL.md", soul);
    let metric =
        |skill| format!("[[skills.{skill}.metrics]]\nname = 'full'\ncheck.regex = 'full'\n");
    let metrics: String = skills.iter().map(metric).collect();
    sandbox.use_model(server, &format!("concurrency = 1\n[round]\ndrafts = 1\n{metrics}"));
    for skill in skills {
        sandbox.write(&format!("skills/{skill}/SKILL.md"), SKILL);
        sandbox.record(skill, (0..CASES).map(|at| case(at, at < 2)));
    }
    sandbox
}

/// Adds top-level settings, or tables in dotted form, to the config.
pub fn configure(sandbox: &Sandbox, settings: &str) {
    sandbox.write("skillopt.toml", format!("{settings}\n{}", sandbox.read("skillopt.toml")));
}

/// Writes a nanobot chat in which `skill` answers `chat-NUMBER`, outside the workspace.
pub fn chat(sandbox: &Sandbox, skill: &str, number: usize, reaction: Option<&str>) -> String {
    let (input, folder) = (format!("chat-{number}"), sandbox.path("skills").join(skill));
    let text = crate::import::chat(folder.to_str().unwrap(), reaction)
        .replace("Brief me.", &input)
        .replace("cli:direct", &format!("cli:{number}"))
        .replace("09:15", &format!("{:02}:{:02}", number / 60, number % 60));
    sandbox.write(&format!("../.nanobot/sessions/w/{number}.jsonl"), text);
    input
}

/// The lines that `record` takes for these inputs. They have no id, as most hosts' have none.
pub fn records(inputs: &[String]) -> String {
    inputs.iter().map(|input| format!("{}\n", json!({"input": input, "output": "Done."}))).collect()
}
