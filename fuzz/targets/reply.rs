//! Model replies: a server's body or refusal, a CLI's events, and the object within the text.

use serde_json::Value;
use skillopt_model::client::{Cli, FieldKind, Shape, read_body};

const OPERATIONS: [&str; 3] = ["insert", "replace", "delete"];

pub fn fuzz(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    object(&text);
    for status in [200, [400, 404, 429, 500][data.len() % 4]] {
        let Ok(reply) = read_body(status, &text) else { continue };
        assert_eq!(status, 200, "a refusal was taken for an answer");
        assert!(!reply.text.trim().is_empty() || !reply.tool_calls.is_empty());
        let mut ids = std::collections::HashSet::new();
        assert!(reply.tool_calls.iter().all(|call| ids.insert(&call.id)), "{reply:?}");
        object(&reply.text);
    }
    for cli in [Cli::Claude, Cli::Codex] {
        let output = cli.read(&text);
        let answer = skillopt_hosts::fuzzing::from_events(cli, &text).ok().flatten();
        if let Some(said) = output.error {
            assert!(answer.is_none(), "a failure was taken for an answer");
            cli.explain(&said);
        }
    }
}

/// Shapes with every kind of field. What is read is in range, and reads the same when written out.
fn object(reply: &str) {
    let judgement = Shape::new("judgement")
        .field("reason", FieldKind::Text)
        .field("score", FieldKind::Integer(1, 5));
    let proposal = Shape::new("proposal")
        .field("operation", FieldKind::Choice(OPERATIONS.map(Into::into).into()))
        .field("text", FieldKind::Text);
    let list = Shape::new("list").field("steps", FieldKind::List(judgement.clone()));
    let read = |shape: &Shape| {
        let value: Value = shape.read(reply).ok()?;
        assert_eq!(shape.read::<Value>(&value.to_string()).ok().as_ref(), Some(&value));
        Some(value)
    };
    let is_judgement =
        |it: &Value| it["reason"].is_string() && matches!(it["score"].as_i64(), Some(1..=5));
    assert!(read(&judgement).is_none_or(|it| is_judgement(&it)));
    assert!(read(&proposal).is_none_or(|it| OPERATIONS.iter().any(|o| it["operation"] == *o)));
    let are_judgements = |it: &Value| it.as_array().is_some_and(|all| all.iter().all(is_judgement));
    assert!(read(&list).is_none_or(|it| are_judgements(&it["steps"])));
}
