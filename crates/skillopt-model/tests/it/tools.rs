//! Tool calls, in both directions.

use serde_json::{Value, json};
use skillopt_model::client::{Message, Model, ModelErrorKind, Role};
use skillopt_testkit::{Received, Response, Server};

use crate::{call, endpoint, hint, model, outcome, with_tools};

fn calls(calls: Value) -> Response {
    Response::message(json!({"content": null, "tool_calls": calls}))
}

#[tokio::test]
async fn calls_go_back_with_their_extra_fields_and_results() {
    let signed = json!({
        "id": "a", "type": "function", "extra_content": {"google": {"thought_signature": "sig"}},
        "function": {"name": "search", "arguments": r#"{"query":"rust"}"#},
    });
    let broken = json!({"id": "b", "index": 1, "function": {"name": "search", "arguments": "{ru"}});
    let server = Server::sequence([calls(json!([signed, broken])), Response::text("Found it.")]);
    let (model, mut request) = (model(&server), with_tools("Look it up"));
    let reply = model.complete(&request).await.unwrap();
    assert_eq!(reply.tool_calls[0].arguments, json!({"query": "rust"}));

    let mut result = Message::new(Role::Tool, "a language");
    result.tool_call_id = Some("a".into());
    request.messages.extend([reply.into(), result]);
    assert_eq!(model.complete(&request).await.unwrap().text, "Found it.");

    let sent = &server.received()[1];
    let function = json!({"name": "search", "arguments": r#"{"input":"{ru"}"#});
    let fixed = json!({"id": "b", "type": "function", "function": function});
    let asked = json!({"role": "assistant", "content": null, "tool_calls": [signed, fixed]});
    let result = json!({"role": "tool", "content": "a language", "tool_call_id": "a"});
    assert_eq!(sent.messages()[1..], [asked, result]);
    assert_eq!(sent.tool_names(), ["search"]);
}

/// Two chats in which a thinking model calls a tool after a recorded turn, against a server that
/// refuses some of the assistant's messages. Gives the last request's, and the count of requests.
async fn thinking_chats(refuses: fn(&Value) -> bool) -> (Vec<Value>, usize) {
    let assistants = |sent: &Received| -> Vec<Value> {
        sent.messages().iter().filter(|it| it["role"] == "assistant").cloned().collect()
    };
    let server = Server::start(move |sent| {
        if assistants(sent).iter().any(refuses) {
            return Response::error(400, "Bad `reasoning_content` in a tool call message");
        }
        let call = json!({"id": "a", "function": {"name": "search", "arguments": "{}"}});
        Response::message(match sent.texts("tool").is_empty() {
            true => json!({
                "tool_calls": [call], "reasoning_content": "I should look.",
                "reasoning_details": [{"data": "sig"}], "annotations": [],
            }),
            false => json!({"content": "Found it.", "reasoning_content": "Done."}),
        })
    });
    let model = model(&server);
    for _ in 0..2 {
        let mut request = with_tools("Hello");
        let recorded = [(Role::Assistant, "Hi"), (Role::User, "Look it up")];
        request.messages.extend(recorded.map(|(role, text)| Message::new(role, text)));
        let reply = model.complete(&request).await.unwrap();
        request.messages.extend([reply.into(), Message::new(Role::Tool, "a language")]);
        let last = model.complete(&request).await.unwrap();
        assert!(last.text == "Found it." && last.extra.is_empty(), "{last:?}");
    }
    (assistants(server.received().last().unwrap()), server.count())
}

#[tokio::test]
async fn the_thinking_behind_a_call_goes_back_with_it() {
    let (sent, count) = thinking_chats(|_| false).await;
    assert_eq!((&sent[0], count), (&json!({"role": "assistant", "content": "Hi"}), 4));
    assert_eq!(sent[1]["reasoning_content"], "I should look.");
    assert_eq!(sent[1]["reasoning_details"], json!([{"data": "sig"}]));
    assert!(sent[1].get("annotations").is_none());
}

#[tokio::test]
async fn a_server_may_want_thinking_on_every_turn_or_on_none() {
    let lacks = |said: &Value| said["reasoning_content"].as_str().is_none_or(str::is_empty);
    let (sent, count) = thinking_chats(lacks).await;
    let thoughts: Vec<_> = sent.iter().map(|said| &said["reasoning_content"]).collect();
    assert_eq!((json!(thoughts), count), (json!([" ", "I should look."]), 5));

    let (sent, count) = thinking_chats(|said| said.get("reasoning_content").is_some()).await;
    assert_eq!(count, 6);
    assert!(sent[1]["tool_calls"].is_array() && sent[1].get("reasoning_details").is_none());
}

#[tokio::test]
async fn arguments_come_in_any_form_and_ids_are_made_unique() {
    let call = |id: Value, arguments: Value| json!({"id": id, "function": {"name": "search", "arguments": arguments}});
    let response = calls(json!([
        call(Value::Null, json!({"query": "a"})),
        call(json!(""), json!("")),
        call(json!("same"), Value::Null),
        call(json!("same"), json!("{oops")),
    ]));
    let calls = outcome(&with_tools("Look it up"), response).await.0.unwrap().tool_calls;
    let arguments: Value = calls.iter().map(|call| call.arguments.clone()).collect();
    assert_eq!(arguments, json!([{"query": "a"}, {}, {}, "{oops"]));
    let ids: Vec<_> = calls.iter().map(|call| call.id.as_str()).collect();
    assert_eq!(ids, ["c00010000", "c00010001", "same", "c00010003"]);
}

#[tokio::test]
async fn a_server_that_refuses_tools_says_so() {
    for (status, message) in [
        (400, "some-model does not support tools"),
        (400, "\"auto\" tool choice requires --enable-auto-tool-choice"),
        (400, "Function calling is not enabled for this model"),
        (404, "No endpoints found that support tool use"),
        (500, "tools param requires --jinja flag"),
    ] {
        let (result, attempts) = outcome(&with_tools("hi"), Response::error(status, message)).await;
        let error = result.unwrap_err();
        assert_eq!((error.kind, attempts), (ModelErrorKind::NoTools, 1), "{message}");
        assert!(hint(&error).contains("`tools = false`"));
    }
}

#[tokio::test]
async fn tools_are_not_sent_to_a_model_set_up_without_them() {
    let server = Server::sequence([Response::text("hi")]);
    let mut endpoint = endpoint(&server);
    endpoint.profile.tools = false;
    let error = call(endpoint, &with_tools("hi")).await.unwrap_err();
    assert_eq!((error.kind, server.count()), (ModelErrorKind::NoTools, 0));
}
