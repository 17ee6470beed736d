//! Text from chats, skills, skills' names and models stays text, wherever it is shown.

use serde_json::json;
use skillopt_testkit::Response;

use crate::sandbox::{SKILL, Sandbox};
use crate::script::{self, GOOD_RULE};

/// Clears the screen, sets the title, goes back on the line, turns the text round, hides a letter,
/// and forges a line of ours.
const TRICKS: &str = "<b>odd</b> [a](b) \x1b[2J\x1b]0;t\x07\u{9b}1m\r\x08\u{202e}\u{e0041}\nFORGED";

#[track_caller]
fn assert_plain(text: &str) {
    let acts =
        |c: char| (c.is_control() && c != '\n' && c != '\t') || "\u{202e}\u{e0041}".contains(c);
    assert!(!text.contains(acts), "{text:?}");
}

#[cfg(unix)]
#[test]
fn no_escape_sequence_or_markup_gets_through() {
    let server = script::server_but(|request| {
        let score = if request.last_user().contains("full answer") { 5 } else { 2 };
        Some(match script::role(request) {
            "proposal" => Response::object(json!({
                "diagnosis": format!("d{TRICKS}"), "hypothesis": format!("h{TRICKS}"),
                "operation": "insert", "section": "Steps", "find": "", "text": GOOD_RULE,
            })),
            "reading" => Response::reading(request, TRICKS),
            "check" => script::check("question", TRICKS),
            "judgement" => Response::judgement(TRICKS, score),
            "actor" if request.system().contains("BETTER") => {
                Response::text(format!("full answer {TRICKS}"))
            }
            _ => return None,
        })
    });
    let (mut sandbox, name) = (Sandbox::new(), &TRICKS.replace('/', ""));
    // Into a pipe, escape sequences would be stripped whether or not we see to them.
    sandbox.set_env("CLICOLOR_FORCE", "1");
    sandbox.write(
        &format!("skills/{name}/SKILL.md"),
        format!("{SKILL}3. {}\n", TRICKS.replace(['\r', '\n'], "")),
    );
    sandbox.use_model(&server, "");
    sandbox.record(name, (0..16).map(|at| json!({
        "id": format!("{at}{TRICKS}"), "input": format!("{at}{TRICKS}"), "output": TRICKS,
        "user_followup": TRICKS, "user_signal": if at < 8 { "negative" } else { "satisfied" },
    })));
    for args in [
        &["round", name][..],
        &["status"],
        &["findings"],
        &["cases", name],
        &["log", name],
        &["log", name, "--round", "1"],
        &["diff", name],
        &["eval", name],
        &["calibrate", name],
        &["cases", "label", name, "15", "praise"],
        &["cases", "delete", name, "--all", "--dry-run"],
        &["rollback", name, "--reason", TRICKS],
        &["accept", name],
        &["cases", name, "--json"],
    ] {
        let output = sandbox.run(args);
        assert_eq!(
            output.code,
            Some(i32::from(args[0] == "accept")),
            "{args:?}: {}",
            output.stderr
        );
        let ours = ["0", "1", "2", "31", "32", "33"].map(|code| format!("\x1b[{code}m"));
        let shown =
            ours.iter().fold(output.stdout + &output.stderr, |text, own| text.replace(own, ""));
        assert_plain(&shown);
        assert!(shown.contains("odd") && !shown.contains("\nFORGED"), "{args:?}: {shown}");
    }

    let data = sandbox.json(&["status"])["skills"][0]["data_dir"].take();
    let log = sandbox.read(&format!("{}/experiments/log.md", data.as_str().unwrap()));
    assert_plain(&log);
    let prose: String = log.split("```").step_by(2).collect();
    assert!(
        prose.contains("odd") && !["<b>", "[a](", "\nFORGED"].iter().any(|m| prose.contains(m)),
        "{log}"
    );
    sandbox.run(&["report", "--with-chat"]).ok();
    let html = sandbox.read("skillopt-report.html");
    assert_plain(&html);
    assert!(html.contains("&lt;b&gt;odd") && !html.contains("<b>odd"));
}
