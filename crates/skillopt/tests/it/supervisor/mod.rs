//! The Supervisor and `promote`, on a bot whose chats are written here, against a scripted model.

mod analysis;
mod by_hand;
mod dashboard;
mod examples;
mod exchange;
mod forgetting;
mod formats;
#[cfg(unix)]
mod links;
mod meaning;
mod promote;
mod registry;
mod remote;
mod undoing;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use skillopt_testkit::{Received, Response, Server};

use crate::sandbox::{Output, Sandbox};
use crate::script;

const REGISTRY: &str = "\
bots:
  ada:
    workspace: ../workspace
    memory_files: [memory/MEMORY.md, memory/HISTORY.md]
    session_dir: sessions/
    bootstrap_files: [SOUL.md, AGENTS.md, TOOLS.md, USER.md]
    skills_dir: skills/
    supervisor_session: \"system:supervisor\"
    schedule: {mode: idle, min_interval_hours: 0}
";
pub const AGENTS: &str = "# Instructions\nBe accurate.\n";
const ADVICE: &str = "List the folder, plan, then edit. Do BETTER.";

/// A bot in the sandbox's workspace, and a Supervisor in the folder beside it.
struct Rig {
    bot: Sandbox,
    server: Server,
}

impl Rig {
    /// The model finds nothing, except where `coach` has a reply.
    fn new(coach: impl Fn(&Received) -> Option<Response> + Send + Sync + 'static) -> Self {
        Self::around(Sandbox::new(), coach)
    }

    fn around(
        bot: Sandbox,
        coach: impl Fn(&Received) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let server = script::server_but(move |request| {
            coach(request).or_else(|| match script::role(request) {
                "memory" | "missing_skills" => Some(found([])),
                "reading" => Some(Response::reading(request, "")),
                "support" => Some(support("yes", "none")),
                _ => None,
            })
        });
        let rig = Self { bot, server };
        rig.bot.write("AGENTS.md", AGENTS);
        rig.write("bots.yaml", REGISTRY);
        rig.configure("");
        rig
    }

    /// A bot that edited files badly twice, and a model that sees it.
    fn with_pattern() -> Self {
        let rig = Self::new(advise);
        (0..2).for_each(|number| rig.fumble(number));
        rig
    }

    /// `more` goes on in the `[model]` table.
    fn configure(&self, more: &str) {
        let url = self.server.base_url();
        self.write(
            "skillopt.toml",
            format!("[model]\nbase_url = '{url}'\nname = 'm'\nretries = 0\n{more}"),
        );
    }

    /// A path in the Supervisor's folder.
    fn path(&self, name: &str) -> PathBuf {
        self.bot.path("../coach").join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.bot.write(&format!("../coach/{name}"), content);
    }

    fn has(&self, slot: &str) -> bool {
        self.path(&format!("inbox/ada.{slot}")).exists()
    }

    fn trigger(&self) -> String {
        fs::read_to_string(self.path("inbox/ada.trigger")).unwrap()
    }

    fn run(&self, args: &[&str]) -> Output {
        self.bot.run(&[args, &["--dir", "../coach"]].concat())
    }

    fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).ok().json()
    }

    /// One pass, and what it did for the first bot.
    fn pass(&self) -> Value {
        self.json(&["supervisor", "run", "--once"])["bots"][0].take()
    }

    fn request(&self) -> Value {
        self.write("inbox/ada.request", "");
        self.pass()
    }

    fn status(&self) -> Value {
        self.json(&["supervisor", "status"])["bots"][0].take()
    }

    /// Writes a chat as nanobot does. The user and the agent speak in turn.
    fn chat(&self, key: &str, day: &str, said: &[&str]) {
        let messages = said.iter().enumerate().map(|(at, text)| {
            let role = ["user", "assistant"][at % 2];
            json!({"role": role, "content": text, "timestamp": format!("{day}T10:{at:02}:00")})
        });
        let lines = [json!({"_type": "metadata", "key": key})].into_iter().chain(messages);
        let text: String = lines.map(|line| format!("{line}\n")).collect();
        self.bot.write(&format!("sessions/{}.jsonl", key.replace(':', "_")), text);
    }

    /// A task on several files that the user had to correct.
    fn fumble(&self, number: usize) {
        let request = format!("Rename widget{number} in all files");
        self.chat(
            &format!("cli:{number}"),
            "2020-03-01",
            &[&request, "Done in a.py.", "No, that's wrong: you missed b.py"],
        );
    }

    /// All that the model was sent.
    fn sent(&self) -> String {
        self.server.received().iter().map(Received::text).collect()
    }
}

/// `bot`, after it has adopted a plan and the Supervisor has read its answer.
#[cfg(target_os = "linux")]
pub fn used(bot: Sandbox) -> Sandbox {
    let rig = Rig::around(bot, advise);
    (0..2).for_each(|number| rig.fumble(number));
    rig.request();
    rig.run(&["promote", "--accept-all"]).ok();
    rig.pass();
    rig.bot
}

fn found<const N: usize>(findings: [Value; N]) -> Response {
    Response::object(json!({"findings": Vec::from(findings)}))
}

/// The labels of the turns or entries in a prompt that hold `word`.
fn citing(request: &Received, word: &str) -> String {
    let (mut labels, mut label) = (Vec::new(), "");
    for line in request.last_user().lines() {
        let first = line.split(' ').next().unwrap_or_default();
        if first.strip_prefix(['T', 'E', 'P']).is_some_and(|digits| digits.parse::<u32>().is_ok()) {
            label = first;
        }
        labels.extend(line.contains(word).then_some(label));
    }
    labels.join(" ")
}

/// The judge's word on whether the evidence bears a finding out, and on the line that it replaces.
fn support(holds: &str, line: &str) -> Response {
    Response::object(json!({
        "reason": "It misses some.", "holds": holds, "scene": "Changing several files", "line": line,
    }))
}

fn advise(request: &Received) -> Option<Response> {
    (script::role(request) == "reading" && request.last_user().contains("widget"))
        .then(|| Response::reading(request, ADVICE))
}

/// Every file under `dir`, but for our own records.
fn tree(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = tree_with_records(dir);
    files.retain(|path, _| {
        !path.ends_with("promotion-log.md") && path.iter().all(|part| part != ".skillopt")
    });
    files
}

fn tree_with_records(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let of = |path: PathBuf| match path.is_dir() && !path.is_symlink() {
        true => tree_with_records(&path),
        false => [(path.clone(), fs::read(path).unwrap_or_default())].into(),
    };
    paths.flat_map(of).collect()
}

/// Each item's decision, in the plan's order.
fn decisions(plan: &Value) -> Vec<&str> {
    plan["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["decision"].as_str().unwrap())
        .collect()
}
