//! A round does not pay again for the live version's replays in the rounds before it.

use skillopt_testkit::Server;

use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, requests, verdict};

/// Tests the skill with one more line, and gives the number of new replays of the live version.
fn live_replays(sandbox: &Sandbox, server: &Server, line: &str) -> usize {
    let before = requests(server, "actor").len();
    sandbox.write("new.md", format!("{SKILL}3. {line}\n"));
    let report = sandbox.json(&["round", "news", "--candidate", "new.md"]);
    assert_eq!(verdict(&report), ["rolled_back", "unproven"]);
    requests(server, "actor")[before..].iter().filter(|it| !it.system().contains(line)).count()
}

#[test]
fn the_live_version_is_replayed_again_only_if_something_about_it_has_changed() {
    let (server, sandbox) = (script::server(), Sandbox::with_cases(10, 0));
    sandbox.use_model(&server, "");
    assert_eq!(live_replays(&sandbox, &server, "Stay calm."), 10);
    let judged = requests(&server, "judgement").len();
    assert_eq!(live_replays(&sandbox, &server, "Mind the date."), 0);
    assert_eq!(requests(&server, "judgement").len(), judged);

    sandbox.write("AGENTS.md", "Write in plain words.\n");
    assert_eq!(live_replays(&sandbox, &server, "Check twice."), 10);
}
