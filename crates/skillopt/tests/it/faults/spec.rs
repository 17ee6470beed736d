//! A spec run that fails its test, repairs that, learns a lesson and becomes a skill's case.

use super::audit;
use super::sweep::{self, Scene};
use super::tracer::{Traced, Trial};
use crate::sandbox::{SKILL, Sandbox};

const RUN: &[&str] = &["spec", "run", "specs/total.md"];

const CONFIG: &str = "\
agent: {executor_cli: sh agent.sh, skill: news}
verifier: {test_cmd: sh check.sh}
";

const SPEC: &str = "\
# Spec: Totals
## Requirements
- Write down the sum of 2 and 3
## Acceptance criteria
- `total.txt` holds 5
## Constraints
- Do not use `eval`
## Deliverables
- total.txt
";

/// A scripted coding CLI. It has no memory, so that any call may be made twice.
const AGENT: &str = "\
case $(cat) in
    *AssertionError*) echo 5 >total.txt; echo 'LESSON: Add, do not subtract.' ;;
    *) [ -e total.txt ] || echo -1 >total.txt ;;
esac
";

/// Speaks as Python's `unittest` does, and starts much sooner.
const CHECK: &str = r#"
read -r total <workspace/total.txt
[ "$total" = 5 ] && printf 'Ran 1 test in 0.001s\n\nOK\n' && exit
echo "FAIL: test_adds (test_total.Total.test_adds)
Traceback (most recent call last):
  File \"test_total.py\", line 6, in test_adds
    self.assertEqual(total(2, 3), 5)
AssertionError: $total != 5

Ran 1 test in 0.001s

FAILED (failures=1)"
exit 1
"#;

struct Project(Sandbox);

impl Project {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        for (name, text) in [
            ("config.yaml", CONFIG),
            ("specs/total.md", SPEC),
            ("agent.sh", AGENT),
            ("check.sh", CHECK),
            ("workspace/notes.txt", "Mine."),
            ("skills/news/SKILL.md", SKILL),
        ] {
            sandbox.write(name, text);
        }
        Self(sandbox)
    }
}

impl Scene for Project {
    fn sandbox(&self) -> &Sandbox {
        &self.0
    }

    fn trial(&self) -> Trial<'_> {
        Trial::new(&self.0, RUN)
    }

    fn check(&self, run: &Traced) {
        let sandbox = &self.0;
        // Without a name, it takes whichever spec still waits.
        sandbox.run(&RUN[..2]).ok();
        let runs = sandbox.json(&["spec", "status"])["runs"].take();
        let [only] = &runs.as_array().unwrap()[..] else { panic!("not one run: {runs}") };
        assert!(only["status"] == "done" && only["repairs"] == 1, "{only}");
        let files = ["workspace/total.txt", "workspace/notes.txt", "specs/archive/total.md"];
        assert_eq!(files.map(|file| sandbox.read(file)), ["5\n", "Mine.", SPEC]);
        assert!(!sandbox.path("specs/total.md").exists());
        let lessons = sandbox.run(&["lessons", "list", "--json"]).ok().lines();
        assert!(lessons.len() == 1 && lessons[0]["solution"] == "Add, do not subtract.");
        let cases = audit::lines(sandbox, ".skillopt/skills/news/eval/cases.jsonl");
        assert!(!cases.is_empty() || run.output.stderr.contains("not recorded as a case"));
        assert!(cases.iter().all(|case| case["id"] == cases[0]["id"]));
    }
}

#[test]
fn a_spec_run_is_killed_at_every_write() {
    sweep::kill_at_every_write(&Project::new());
}

#[test]
fn a_spec_run_is_hindered() {
    sweep::hinder(&Project::new());
}
