//! `demo`, from its recording and with a configured model.

use crate::sandbox::Sandbox;
use crate::script;

#[test]
fn the_recorded_run_is_the_one_in_the_manual() {
    let sandbox = Sandbox::new();
    let stdout = sandbox.run(&["demo", "copy", "--recorded"]).ok().stdout;
    let excerpts =
        [include_str!("../../../../README.md"), include_str!("../../../../docs/tutorial.md")]
            .into_iter()
            .flat_map(|page| page.split("```text\n").skip(1))
            .flat_map(|block| block.split("```").next().unwrap().lines());
    assert!(excerpts.clone().count() > 10);
    excerpts.for_each(|line| assert!(stdout.lines().any(|own| own == line), "{line}\n{stdout}"));

    sandbox.run(&["accept", "search-and-summarize", "-w", "copy"]).ok();
    assert!(sandbox.read("copy/skills/search-and-summarize/SKILL.md").contains("Always"));
    let status = sandbox.json(&["status", "-w", "copy"]);
    assert_eq!(status["problems"], serde_json::json!([]));
    assert!(status["skills"].as_array().unwrap().iter().all(|it| it["cases"].as_u64() >= Some(14)));
}

#[test]
fn a_model_from_the_environment_is_used_instead_of_the_embedded_one() {
    let (mut sandbox, server) = (Sandbox::new(), script::server());
    sandbox.set_env("OPENAI_BASE_URL", &server.base_url());
    sandbox.set_env("SKILLOPT_MODEL", "mine");
    let report = sandbox.run(&["demo", "--json"]).ok().json();
    assert_eq!(
        (&report["skill"], &report["spent"]["calls"]),
        (&"search-and-summarize".into(), &server.count().into())
    );
    assert_eq!(server.received()[0].model(), "mine");
}

#[test]
fn a_folder_that_holds_anything_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/SOUL.md", "Mine.");
    assert!(sandbox.run(&["demo", "mine", "--recorded"]).failed().stderr.contains("not empty"));
    assert_eq!(sandbox.read("mine/SOUL.md"), "Mine.");
}
