//! Bots in the dashboard and in the report.

use super::*;
use crate::dashboard::{Dashboard, assert_has, words};
use crate::suggestions::{commands, paste_each};

#[test]
fn plans_adoption_and_effect_are_shown_and_a_shared_report_has_none_of_their_words() {
    let rig = Rig::with_pattern();
    rig.request();
    // The Supervisor's folder is no workspace.
    let mut command = rig.bot.command(&["dashboard"]);
    command.current_dir(rig.path(""));
    let dashboard = Dashboard::with(command);
    assert_has(&dashboard.text("/bots"), &["ada", "has a plan to answer"]);
    assert_has(&dashboard.text("/bots/ada"), &["skillopt promote ada"]);
    let suggested = commands(&dashboard.page("/bots/ada"), ["<code>", "</code>"]);
    assert_eq!(suggested.len(), 1);
    paste_each(&rig.bot, &suggested);
    assert_has(&dashboard.ask("GET", "/", "").1, &["location: /bots?"]);

    rig.run(&["promote", "--accept-all"]).ok();
    rig.pass();
    for number in 0..20 {
        rig.chat(&format!("cli:later{number}"), "2099-01-01", &["Rename it", "Done.", "Thanks!"]);
    }
    let before = tree_with_records(rig.bot.home());
    let figures = [
        "Items adopted 100%",
        "+100 points",
        "0% of 2 tasks went without a complaint before, and 100% of 20",
    ];
    let private = [ADVICE, "Changing several files", "widget"];
    assert_has(&dashboard.text("/bots/ada"), &[&figures[..], &private].concat());
    assert!(tree_with_records(rig.bot.home()) == before);

    rig.bot.run(&["report", "--bots", "../coach"]).ok();
    let report = rig.bot.read("skillopt-report.html");
    assert_has(&words(&report), &figures);
    assert!(!private.iter().any(|text| report.contains(text)));
    assert_has(&rig.bot.run(&["report", "--bots", "."]).failed().stderr, &["bots.yaml"]);
}
