//! A scripted model for all three roles. Its actor does better under any skill that says `BETTER`.

use serde_json::{Value, json};
use skillopt_testkit::{Received, Response, Server};

pub const NEED: &str = "Give full answers.";
pub const GOOD_RULE: &str = "Do BETTER.";

/// Which of our prompts a request is.
pub fn role(request: &Received) -> &str {
    request.schema_name().unwrap_or("actor")
}

pub fn insert(text: &str) -> Response {
    Response::object(json!({
        "diagnosis": "The answers are thin.", "hypothesis": "A rule will fill them out.",
        "operation": "insert", "section": "Steps", "find": "", "text": text,
    }))
}

pub fn judgement(score: impl Into<Value>) -> Response {
    Response::judgement("As scripted.", score)
}

pub fn check(test: &str, value: &str) -> Response {
    Response::object(json!({"fixed": "full answer", "test": test, "value": value}))
}

/// How a need stands to the first of the known ones.
pub fn comparison(relation: &str) -> Response {
    Response::object(json!({"closest": "1", "relation": relation}))
}

pub fn reply(request: &Received) -> Response {
    match role(request) {
        "proposal" => insert(GOOD_RULE),
        "rule" => Response::object(json!({"diagnosis": "Thin.", "rule": GOOD_RULE})),
        "reading" => Response::reading(request, NEED),
        "comparison" => comparison("same"),
        "check" => check("question", "Is it full?"),
        "rule_check" => Response::object(json!({"reason": "Unrelated.", "conflict": "no"})),
        "judgement" => judgement(if request.last_user().contains("full answer") { 5 } else { 2 }),
        _ if request.system().contains("BETTER") => Response::text("full answer"),
        _ => Response::text("thin answer"),
    }
}

pub fn server() -> Server {
    Server::start(reply)
}

/// A server that follows the script, except where `misbehave` has a response of its own.
pub fn server_but(
    misbehave: impl Fn(&Received) -> Option<Response> + Send + Sync + 'static,
) -> Server {
    Server::start(move |request| misbehave(request).unwrap_or_else(|| reply(request)))
}

/// The requests of one role that a server has received.
pub fn requests(server: &Server, wanted: &str) -> Vec<Received> {
    server.received().into_iter().filter(|request| role(request) == wanted).collect()
}

/// A report's `outcome` and `reason`.
pub fn verdict(report: &Value) -> [&str; 2] {
    ["outcome", "reason"].map(|key| report[key].as_str().unwrap_or_else(|| panic!("{report}")))
}
