//! Calling tools.

use serde_json::{Value, json};
use skillopt_model::client::{FieldKind, Message, Model, Request, Role, Shape, Tool};

use crate::hub::Hub;
use crate::tiny::{CONTEXT, Tiny};

fn offering(tools: &[(&str, Value)], seed: u64) -> Request {
    let mut request = Request::new(vec![Message::new(Role::User, "Go")], CONTEXT);
    request.tools = tools.iter().map(|(name, it)| Tool::new(*name, "", it.clone())).collect();
    (request.temperature, request.seed) = (Some(1.0), Some(seed));
    request
}

fn takes(key: &str, schema: Value) -> Value {
    json!({"type": "object", "properties": {key: schema}, "required": [key]})
}

#[tokio::test]
async fn even_a_random_model_calls_only_offered_tools_with_valid_arguments() {
    let model = Hub::serving(&Tiny::smollm3()).load().await.unwrap();
    let tools = [
        ("go", takes("to", json!({"enum": ["up", "</tool_call>"]}))),
        ("go \"on\"", takes("n", json!({"type": "integer", "minimum": 1, "maximum": 2}))),
    ];
    let valid = [
        ("go", json!({"to": "up"})),
        ("go", json!({"to": "</tool_call>"})),
        ("go \"on\"", json!({"n": 1})),
        ("go \"on\"", json!({"n": 2})),
    ];
    let mut made = Vec::new();
    for seed in 0..24 {
        let reply = model.complete(&offering(&tools, seed)).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.tool_calls.len()), ("", 1));
        let call = (reply.tool_calls[0].name.as_str(), reply.tool_calls[0].arguments.clone());
        made.push(valid.iter().position(|known| *known == call).unwrap());
    }
    assert!(made.iter().any(|index| *index < 2) && made.iter().any(|index| *index >= 2));
}

#[tokio::test]
async fn a_call_and_its_result_continue_the_chat_without_being_computed_again() {
    let model = Hub::serving(&Tiny::smollm3()).load().await.unwrap();
    let mut request = offering(&[("go", takes("to", json!({"const": "up"})))], 0);
    let first = model.complete(&request).await.unwrap();
    let mut result = Message::new(Role::Tool, "Done");
    result.tool_call_id = Some(first.tool_calls[0].id.clone());
    request.messages.extend([first.clone().into(), result]);

    let before = model.computed_tokens().await;
    let second = model.complete(&request).await.unwrap();
    assert_ne!(second.tool_calls[0].id, first.tool_calls[0].id);
    let (first, second) = (first.usage.unwrap(), second.usage.unwrap());
    let new = second.input + second.output - first.input - first.output;
    assert_eq!(model.computed_tokens().await - before, new);
}

#[tokio::test]
async fn a_schema_that_cannot_be_followed_fails_no_request() {
    let model = Hub::serving(&Tiny::smollm3()).load().await.unwrap();
    for schema in [takes("a", json!({"$ref": "elsewhere"})), json!("nonsense")] {
        let mut request = offering(&[("go", schema)], 0);
        request.max_tokens = 30;
        let error = model.complete(&request).await.unwrap_err();
        assert!(error.message.contains("cut off"), "{error}");
    }
}

#[tokio::test]
async fn a_call_may_stand_in_for_a_shape_but_only_if_tools_are_offered() {
    let model = Hub::serving(&Tiny::smollm3()).load().await.unwrap();
    let mut request = offering(&[("go", json!({"properties": {}}))], 0);
    request.shape = Some(Shape::new("n").field("n", FieldKind::Integer(1, 1)));
    assert_eq!(model.complete(&request).await.unwrap().tool_calls[0].arguments, json!({}));
    request.tools.clear();
    let reply = model.complete(&request).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.tool_calls.len()), (r#"{"n": 1}"#, 0));
}
