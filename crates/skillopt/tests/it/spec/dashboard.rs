//! Spec runs in the dashboard and in the report.

use super::*;
use crate::dashboard::{Dashboard, assert_has, words};

#[test]
fn a_brief_a_trail_and_a_lesson_are_shown_and_a_shared_report_has_none_of_their_words() {
    let rig = Rig::new();
    let dashboard = Dashboard::of(&rig);
    let paused = rig.go(&[&total("a - b")]);
    let progress = paused["brief"]["progress"].as_str().unwrap();
    assert_has(
        &dashboard.text("/specs"),
        &["1 run waits for you", progress, "-1 != 5", "spec resume"],
    );
    rig.run(&["report", "-o", "paused.html"]).ok();

    rig.resume(&[], &[&format!("{}echo LESSON: Add, never subtract.", total("a + b"))]);
    let figures = ["Passed at first try 0%", "Hit rate 0%", "Lessons 1"];
    assert_has(&dashboard.text("/specs"), &[&figures[..], &["never subtract"]].concat());
    let trail = ["Executing", "Failed", "Repaired", "Done"];
    assert_has(
        &dashboard.text("/specs/1-total"),
        &[&trail[..], &["-1 != 5", "src/total.py"]].concat(),
    );

    rig.run(&["report", "-o", "done.html"]).ok();
    let reports = rig.read("paused.html") + &rig.read("done.html");
    assert_has(&words(&reports), &[&figures[..], &trail, &["1 run waits for you"]].concat());
    assert!(!["!= 5", "never subtract", "total.py"].iter().any(|text| reports.contains(text)));

    assert_has(&rig.run(&["report", "--specs", "specs"]).failed().stderr, &["no config.yaml"]);
    rig.write("memory/lessons.db", "not a database ".repeat(400));
    assert_has(&dashboard.text("/specs"), &["1-total", "lessons database is damaged"]);
    rig.write("config.yaml", "agent: [");
    assert_has(&rig.run(&["report"]).ok().stderr, &["config.yaml, line 1"]);
}
