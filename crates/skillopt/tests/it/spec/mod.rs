//! Spec runs with a scripted coding CLI and Python's own test runner.
#![cfg(unix)]

mod dashboard;
mod evidence;
mod guards;
mod hosts;
mod losses;
mod mistakes;
mod stops;
mod story;
mod unattended;

use std::cell::Cell;
use std::time::Duration;

use serde_json::Value;

use crate::sandbox::Sandbox;

/// Saves its prompt, and carries out the next move in the queue.
const AGENT: &str = r#"
number=$(ls ../prompts | wc -l)
cat > ../prompts/$((number + 100))
move=$(ls ../queue | head -n 1)
[ -n "$move" ] || exit 0
mv ../queue/$move ../move
. ../move
"#;

const CONFIG: &str = r#"agent:
  executor_cli: sh agent.sh
executor:
verifier:
  test_cmd: "cd ./workspace && python3 -m unittest discover -s tests -t ."
  required_files: ["src", "tests"]
memory:
"#;

const SPEC: &str = "\
# Spec: Totals

## Requirements
- `total(a, b)` adds two prices

## Acceptance criteria
- `total(2, 3)` returns 5

## Constraints
- Do not use `eval`

## Deliverables
- src/total.py
";

const TEST: &str = "\
import unittest
from src.total import total

class Total(unittest.TestCase):
    def test_adds(self):
        self.assertEqual(total(2, 3), 5)

    def test_zero(self):
        self.assertEqual(total(2, 0), 2)
";

const TEST_FILE: &str = "workspace/tests/test_total.py";
const HANG: &str = "sleep 600 & echo $! > ../helper.new; mv ../helper.new ../helper; wait";

/// A project in which the tests of [`SPEC`] are there already.
struct Rig {
    sandbox: Sandbox,
    queued: Cell<usize>,
}

impl std::ops::Deref for Rig {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Rig {
    fn new() -> Self {
        Self::in_sandbox(Sandbox::new())
    }

    fn in_sandbox(sandbox: Sandbox) -> Self {
        for (name, text) in [
            ("agent.sh", AGENT),
            ("config.yaml", CONFIG),
            ("specs/total.md", SPEC),
            ("workspace/src/__init__.py", ""),
            ("workspace/tests/__init__.py", ""),
            ("workspace/tests/test_total.py", TEST),
            ("prompts/.keep", ""),
            ("queue/.keep", ""),
        ] {
            sandbox.write(name, text);
        }
        Self { sandbox, queued: Cell::new(100) }
    }

    /// Adds a setting to a section of the config.
    fn set(&self, section: &str, setting: &str) {
        self.edit("config.yaml", &format!("{section}:\n"), &format!("{section}:\n  {setting}\n"));
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "{name} has no {from}");
        self.write(name, self.read(name).replacen(from, to, 1));
    }

    /// Queues shell commands, one for each call of the agent. A plan has two steps.
    fn queue(&self, moves: &[&str]) {
        for commands in moves {
            self.write(&format!("queue/{}", self.queued.replace(self.queued.get() + 1)), commands);
        }
    }

    fn go(&self, moves: &[&str]) -> Value {
        self.queue(moves);
        self.json(&["spec", "run", "specs/total.md"])
    }

    fn resume(&self, options: &[&str], moves: &[&str]) -> Value {
        self.queue(moves);
        self.json(&[&["spec", "resume"], options].concat())
    }

    /// Kills skillopt in the first repair, once the agent has done `first`.
    fn killed(self, first: &str) -> Self {
        self.queue(&[&total("a - b"), "", &format!("{first}\n{HANG}")]);
        let mut run = self.command(&["spec", "run", "specs/total.md"]).spawn().unwrap();
        wait_until(|| self.path("helper").exists());
        assert_eq!(end(&self.json(&["spec", "status", "1"])), ("running", 0));
        assert!(self.run(&["spec", "resume"]).failed().stderr.contains("another run is at work"));
        run.kill().unwrap();
        run.wait().unwrap();
        wait_until(|| has_ended(&self, "helper"));
        self
    }

    /// Runs git in the project's folder.
    fn git(&self, args: &str) -> String {
        let mut git = std::process::Command::new("git");
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]).args(args.split(' '));
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(self.path(""));
        let output = git.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn prompts(&self) -> Vec<String> {
        let names = (100..).map(|number| format!("prompts/{number}"));
        names.take_while(|name| self.path(name).exists()).map(|name| self.read(&name)).collect()
    }

    fn last_prompt(&self) -> String {
        self.prompts().pop().unwrap()
    }

    fn lessons(&self) -> Vec<Value> {
        self.run(&["lessons", "list", "--json"]).ok().lines()
    }
}

/// `sandbox`, with one run that learned a lesson and is done, and one that is paused.
#[cfg(target_os = "linux")]
pub fn used(sandbox: Sandbox) -> Sandbox {
    let rig = Rig::in_sandbox(sandbox);
    let repair = format!("{}echo LESSON: Add them.", total("a + b"));
    assert_eq!(end(&rig.go(&[&total("a - b"), "", &repair])), ("done", 1));
    rig.write("specs/total.md", SPEC);
    let wrong = ["a // 0", "a // 0 + 1", "a // 0 + 2"].map(total);
    assert_eq!(rig.go(&[&wrong[0], "", &wrong[1], &wrong[2]])["status"], "paused");
    rig.sandbox
}

/// A move that makes `total` return `expression`.
fn total(expression: &str) -> String {
    put("src/total.py", &format!("def total(a, b):\n    return {expression}\n"))
}

/// A move that makes a test expect `a - b`.
fn weakened() -> String {
    put("tests/test_total.py", &TEST.replace("3), 5", "3), -1"))
}

fn put(path: &str, text: &str) -> String {
    format!("cat > {path} <<'END'\n{text}END\n")
}

/// Why a run is paused, or else its status; and its repairs.
#[track_caller]
fn end(run: &Value) -> (&str, u64) {
    let how = run["brief"]["reason"].as_str().or(run["status"].as_str());
    how.zip(run["repairs"].as_u64()).unwrap_or_else(|| panic!("{run:#}"))
}

fn trail(run: &Value) -> String {
    let entries = run["trail"].as_array().unwrap().iter();
    entries
        .map(|entry| {
            format!("{}: {}\n", entry["state"].as_str().unwrap(), entry["note"].as_str().unwrap())
        })
        .collect()
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let is_met = (0..1_200).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        is_so()
    });
    assert!(is_met, "it never came about");
}

/// Whether the process whose id is in the file has ended.
fn has_ended(rig: &Rig, file: &str) -> bool {
    let id = rig.read(file);
    let is_zombie = std::fs::read_to_string(format!("/proc/{}/stat", id.trim()))
        .is_ok_and(|stat| stat.contains(") Z "));
    let probe = std::process::Command::new("sh").args(["-c", &format!("kill -0 {id}")]).output();
    is_zombie || !probe.unwrap().status.success()
}
