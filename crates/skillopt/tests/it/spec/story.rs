//! Fail, repair, learn, and reuse.

use serde_json::json;

use super::*;
use crate::script::{self, requests, verdict};

const LESSON: &str = "Check and write under one lock.";

const COUNTER: &str = "\
import threading

class NAME:
    def __init__(self, left):
        self.left, self.lock = left, threading.Lock()

    def deduct(self, meanwhile):
        if True:
            if self.left > 0:
                meanwhile()
                self.left -= 1
";

/// Buyers who hold no lock all wait for each other between the check and the write.
const RACE: &str = "\
import threading, unittest
from src.NAME import NAME

class Race(unittest.TestCase):
    def test_NAME_is_never_oversold(self):
        NAME_, gate = NAME(1), threading.Barrier(BUYERS)
        meanwhile = lambda: NAME_.lock.locked() or gate.wait()
        buyers = [threading.Thread(target=NAME_.deduct, args=[meanwhile]) for _ in range(BUYERS)]
        [buyer.start() for buyer in buyers]
        [buyer.join() for buyer in buyers]
        self.assertGreaterEqual(NAME_.left, 0)
";

/// Runs a spec whose first attempt has a race. The agent finds it in repair number `repairs`.
fn oversell(rig: &Rig, name: &str, repairs: usize) -> Value {
    let fill = |text: &str| text.replace("NAME", name).replace("BUYERS", &name.len().to_string());
    let (spec, code) = (format!("specs/{name}.md"), format!("src/{name}.py"));
    let text = "# 任务规格：NAME 扣减\n## 功能需求\n- 扣减库存\n## 验收标准\n- 并发扣减后库存不小于 0\n\
                ## 约束条件\n- 禁止使用 `sleep`\n## 交付物清单\n- src/NAME.py\n";
    rig.write(&spec, fill(text));
    rig.queue(&[&put(&code, &fill(COUNTER)), &put(&format!("tests/test_{name}.py"), &fill(RACE))]);
    rig.queue(&vec![format!("echo '# hm' >> {code}").as_str(); repairs - 1]);
    let locked = put(&code, &fill(&COUNTER.replace("if True", "with self.lock")));
    rig.queue(&[&format!("{locked}echo Adding a lock.; echo LESSON: {LESSON}")]);
    rig.json(&["spec", "run", &spec])
}

fn shop(sandbox: Sandbox) -> Rig {
    let rig = Rig::in_sandbox(sandbox);
    std::fs::remove_file(rig.path("workspace/tests/test_total.py")).unwrap();
    rig
}

#[test]
fn a_fix_is_learned_proves_itself_and_is_then_offered_at_once() {
    let (rig, server) = (shop(Sandbox::with_cases(14, 4)), script::server());
    rig.set("agent", "skill: news");
    let first = oversell(&rig, "stock", 1);
    insta::assert_snapshot!(trail(&first));
    assert!(rig.path("specs/archive/stock.md").exists() && !rig.path("specs/stock.md").exists());
    assert_eq!(
        first["summary"]["changes"][0],
        json!({"path": "src/stock.py", "how": "added", "added": 11, "removed": 0})
    );
    let lesson = &rig.lessons()[0];
    assert_eq!(
        [&lesson["solution"], &lesson["source_spec"], &lesson["status"]],
        [LESSON, "stock 扣减", "probation"]
    );

    for (name, status) in [("coupon", "probation"), ("balance", "active")] {
        let run = oversell(&rig, name, 2);
        assert_eq!((end(&run), &run["summary"]["helped"]), (("done", 2), &json!(["lesson_0001"])));
        let [.., unaided, aided] = &rig.prompts()[..] else { panic!() };
        assert!(!unaided.contains(LESSON));
        assert!(
            [LESSON, "unconfirmed", "same root cause"].iter().all(|words| aided.contains(words))
        );
        assert_eq!(rig.lessons()[0]["status"], status);
    }
    assert_eq!(end(&oversell(&rig, "seat", 1)), ("done", 1));
    assert!(rig.last_prompt().contains(LESSON) && !rig.last_prompt().contains("unconfirmed"));
    assert_eq!((rig.lessons().len(), &rig.lessons()[0]["hit_count"]), (1, &json!(3)));
    let report = rig.json(&["lessons", "report"]);
    assert_eq!([&report["hit_rate"], &report["weeks"][0]["first_try_pass_rate"]], [0.5, 0.0]);

    let cases = rig.run(&["cases", "news", "--json"]).ok().lines();
    let runs: Vec<_> = cases.iter().filter(|case| case["spec_run"].is_string()).collect();
    assert_eq!((runs.len(), &runs[0]["user_signal"]), (4, &json!("negative")));
    assert_eq!(
        rig.read("skills/news/SKILL.md"),
        crate::sandbox::SKILL,
        "only the gate edits a skill"
    );
    rig.use_model(&server, "");
    assert_eq!(verdict(&rig.json(&["round", "news"])), ["kept", "better"]);
    let drafts = requests(&server, "proposal");
    assert_eq!(drafts[0].text().matches(LESSON).count(), 1);
    rig.run(&["rollback", "news"]).ok();
    rig.json(&["round", "news"]);
    let later = requests(&server, "proposal").split_off(drafts.len());
    assert!(!later.is_empty() && later.iter().all(|request| !request.text().contains(LESSON)));
}

#[test]
fn a_lesson_whose_fix_keeps_working_is_given_up_front_and_becomes_a_finding() {
    let rig = shop(Sandbox::new());
    rig.write("CLAUDE.md", "# Shop\n\nKeep it simple.\n");
    for name in ["stock", "coupon", "balance"] {
        assert_eq!(end(&oversell(&rig, name, 1)), ("done", 1));
    }
    let asked = rig.prompts();
    assert!(asked.iter().all(|prompt| !prompt.contains(LESSON)));
    assert_eq!((rig.lessons().len(), &rig.lessons()[0]["status"]), (1, &json!("active")));
    oversell(&rig, "seat", 1);
    assert!(rig.prompts()[asked.len()].contains(LESSON));
    let found = &rig.json(&["findings", "--no-model"])["findings"][0];
    assert_eq!([&found["target"], &found["need"]], ["CLAUDE.md", LESSON]);
}

#[test]
fn a_lesson_that_misleads_is_demoted_and_what_did_work_is_learned() {
    let rig = shop(Sandbox::new());
    let signature = json!({"error_type": "AssertionError", "keyword": "number fell below zero"});
    let given =
        json!({"error_signature": signature, "solution": "Sleep first.", "status": "active"});
    rig.pipe(&["lessons", "import"], given.to_string()).ok();
    assert_eq!(end(&oversell(&rig, "stock", 2)), ("done", 2));
    let told: Vec<_> = rig.prompts().iter().map(|prompt| prompt.contains("Sleep first.")).collect();
    assert_eq!(told, [false, false, true, false]);
    let [new, old] = &rig.lessons()[..] else { panic!() };
    assert_eq!(
        json!([new["solution"], old["status"], old["miss_count"]]),
        json!([LESSON, "probation", 1])
    );
}

#[test]
fn a_failure_that_goes_away_by_itself_teaches_nothing() {
    let rig = Rig::new();
    rig.write("workspace/src/total.py", "def total(a, b):\n    return a - b\n");
    let outage = "import os\nif not os.path.exists('../up'):\n    open('../up', 'w')\n    raise OSError('down')\n";
    let run = rig.go(&[&total("a + b"), &put("src/__init__.py", outage)]);
    assert_eq!(end(&run), ("done", 0));
    assert!(run["summary"]["warnings"][0].as_str().unwrap().contains("passed twice"));

    rig.write("specs/total.md", SPEC);
    std::fs::remove_file(rig.path("workspace/src/total.py")).unwrap();
    let longer = put("src/__init__.py", "import os\nos.stat('../back')\n");
    assert_eq!(end(&rig.go(&[&longer, &total("a + b"), "touch ../back"])), ("done", 1));
    assert!(rig.lessons().is_empty() && rig.path("specs/archive/total-2.md").exists());
}

#[test]
fn each_fixed_failure_is_a_lesson_up_to_the_cap_and_holds_no_secret() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("SHOP_TOKEN", "plain-looking-words");
    let rig = Rig::in_sandbox(sandbox);
    rig.set("memory", "max_lessons_per_task: 1");
    let two_faults = total("int(__import__('os').environ['SHOP_TOKEN']) if b else -a");
    let run = rig.go(&[&two_faults, "", &total("a + b if b else -a"), &total("a + b")]);
    assert_eq!((end(&run), rig.lessons().len()), (("done", 2), 1));
    assert!(run["summary"]["warnings"][0].as_str().unwrap().contains("1 more lesson"));
    let stored = json!([
        rig.lessons(),
        rig.prompts(),
        rig.read(".skillopt/spec/runs/1-total/journal.jsonl")
    ])
    .to_string();
    assert!(stored.contains("invalid literal") && !stored.contains("plain-looking"));
}

#[test]
fn a_repair_that_only_hides_an_error_behind_another_teaches_nothing() {
    let rig = Rig::new();
    let masks = format!("{}echo LESSON: Add None.", total("a + None if b else a"));
    let fixes = format!("{}echo LESSON: Add both.", total("a + b"));
    assert_eq!(end(&rig.go(&[&total("a - b"), "", &masks, &fixes])), ("done", 2));
    let [lesson] = &rig.lessons()[..] else { panic!("{:?}", rig.lessons()) };
    assert_eq!(
        [&lesson["error_signature"]["error_type"], &lesson["solution"]],
        ["TypeError", "Add both."]
    );
}
