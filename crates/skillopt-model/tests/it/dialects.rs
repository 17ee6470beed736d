//! Servers that refuse a field.

use std::sync::Barrier;

use futures_util::future::join_all;
use serde_json::{Value, json};
use skillopt_model::client::{Message, Model, ModelErrorKind, OpenAiModel, Role, TokenLimitField};
use skillopt_testkit::{Received, Response, Server};

use crate::{ask, call, endpoint, hint, judge, model, outcome};

fn has(sent: &Received, field: &str) -> bool {
    sent.body.get(field).is_some()
}

fn format(sent: &Received) -> Option<&str> {
    sent.body["response_format"]["type"].as_str()
}

/// Makes two calls, checks that the second needed one attempt, and returns the attempts of the first.
async fn learn(script: fn(&Received) -> Option<Response>) -> Vec<Received> {
    let server = Server::start(move |sent| script(sent).unwrap_or_else(|| Response::text("ok")));
    let model = model(&server);
    model.complete(&judge("JSON, please")).await.unwrap();
    let first = server.received();
    model.complete(&judge("JSON, please")).await.unwrap();
    assert_eq!(server.count(), first.len() + 1);
    first
}

#[tokio::test]
async fn a_reasoning_model_gets_its_limit_field_and_no_temperature() {
    let attempts = learn(|sent| {
        let param = ["max_tokens", "temperature"].into_iter().find(|field| has(sent, field))?;
        Some(Response::json(400, json!({"error": {"message": "Unsupported", "param": param}})))
    })
    .await;
    assert_eq!(attempts.len(), 3);
    assert_eq!(attempts[2].body["max_completion_tokens"], 64);
    assert!(has(&attempts[2], "seed") && format(&attempts[2]) == Some("json_schema"));
}

#[tokio::test]
async fn an_unknown_seed_is_dropped_in_every_form_of_complaint() {
    fn gemini(sent: &Received) -> Option<Response> {
        let error = json!([{"error": {"code": 400, "message": "Unknown name \"seed\""}}]);
        has(sent, "seed").then(|| Response::json(400, error))
    }
    fn validator(sent: &Received) -> Option<Response> {
        let fault = json!({"input": sent.body, "loc": ["body", "seed"], "msg": "Not permitted"});
        has(sent, "seed").then(|| Response::json(422, json!({"detail": [fault]})))
    }
    fn echo(sent: &Received) -> Option<Response> {
        has(sent, "seed").then(|| Response::raw(400, format!("no seed allowed in {}", sent.body)))
    }
    for script in [gemini, validator, echo] {
        let attempts = learn(script).await;
        assert!(attempts.len() == 2 && has(&attempts[1], "temperature"));
    }
}

#[tokio::test]
async fn the_format_steps_down_to_what_the_server_takes() {
    let attempts =
        learn(|sent| format(sent).map(|kind| Response::error(400, &format!("no {kind} here"))))
            .await;
    let formats: Vec<_> = attempts.iter().map(format).collect();
    assert_eq!(formats, [Some("json_schema"), Some("json_object"), None]);
}

#[tokio::test]
async fn json_mode_is_used_only_if_the_prompt_has_the_word() {
    let server =
        Server::sequence([Response::error(422, "bad response_format"), Response::text("ok")]);
    let model = model(&server);
    model.complete(&judge("Score it")).await.unwrap();
    model.complete(&judge("Score it in JSON")).await.unwrap();
    let attempts = server.received();
    let formats: Vec<_> = attempts.iter().map(format).collect();
    assert_eq!(formats, [Some("json_schema"), None, Some("json_object")]);
}

#[tokio::test]
async fn thinking_is_switched_off_where_the_server_insists() {
    let attempts = learn(|sent| {
        let error = "parameter.enable_thinking must be set to false for non-streaming calls";
        (sent.body["enable_thinking"] != false).then(|| Response::error(400, error))
    })
    .await;
    assert_eq!(attempts.len(), 2);
}

#[tokio::test]
async fn configured_fields_give_way_too() {
    let server = Server::start(|sent| {
        match ["max_completion_tokens", "enable_thinking"].into_iter().find(|f| has(sent, f)) {
            Some(field) => Response::error(400, &format!("Unrecognized argument: {field}")),
            None => Response::text("ok"),
        }
    });
    let mut endpoint = endpoint(&server);
    endpoint.token_limit_field = TokenLimitField::MaxCompletionTokens;
    endpoint.extra_body.insert("enable_thinking".into(), Value::Bool(false));
    call(endpoint, &ask("hello")).await.unwrap();
    assert_eq!(server.received()[2].body["max_tokens"], 64);
}

#[tokio::test]
async fn a_refused_extra_field_is_named() {
    let server = Server::sequence([Response::error(400, "Unrecognized argument: top_k")]);
    let mut endpoint = endpoint(&server);
    endpoint.extra_body.insert("top_k".into(), json!(5));
    let error = call(endpoint, &ask("hello")).await.unwrap_err();
    assert!(error.is_fatal() && hint(&error).contains("`top_k` in `extra_body`"), "{error:?}");
}

#[tokio::test]
async fn rewording_comes_to_an_end() {
    let all = "max_tokens max_completion_tokens temperature seed response_format enable_thinking";
    for complaint in all.split(' ').chain([all]) {
        let (result, attempts) = outcome(&judge("JSON"), Response::error(400, complaint)).await;
        assert!(result.is_err() && attempts <= 5, "{complaint}: {attempts}");
    }
}

#[tokio::test]
async fn a_change_that_did_not_help_is_forgotten() {
    let refusal = Response::error(400, "cannot discuss the temperature of the sun");
    let server = Server::sequence(vec![refusal; 4].into_iter().chain([Response::text("ok")]));
    let model = model(&server);
    assert_eq!(model.complete(&judge("JSON")).await.unwrap_err().kind, ModelErrorKind::BadReply);
    model.complete(&judge("JSON")).await.unwrap();
    let next = &server.received()[4];
    assert!(has(next, "temperature") && format(next) == Some("json_schema"));
}

#[tokio::test]
async fn one_refusal_of_many_calls_at_once_counts_once() {
    const CALLS: usize = 6;
    let all_refused = Barrier::new(CALLS);
    let server = Server::start(move |sent| {
        if has(sent, "max_tokens") {
            all_refused.wait();
            Response::error(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        } else if format(sent) == Some("json_schema") {
            Response::error(400, "This response_format type is unavailable now")
        } else {
            Response::text(format(sent).unwrap_or("none"))
        }
    });
    let (model, request): (OpenAiModel, _) = (model(&server), judge("JSON, please"));
    for reply in join_all((0..CALLS).map(|_| model.complete(&request))).await {
        assert_eq!(reply.unwrap().text, "json_object");
    }
    assert_eq!(model.complete(&request).await.unwrap().text, "json_object");
    assert_eq!(server.count(), 3 * CALLS + 1);
}

#[tokio::test]
async fn a_schema_that_has_worked_is_not_blamed_for_a_later_failure() {
    for failure in [Response::text(""), Response::error(400, "something is odd")] {
        let server = Server::sequence([Response::text("ok"), failure]);
        let model = model(&server);
        model.complete(&judge("JSON")).await.unwrap();
        let error = model.complete(&judge("JSON")).await.unwrap_err();
        assert_eq!((error.kind, server.count()), (ModelErrorKind::BadReply, 2));
    }
}

#[tokio::test]
async fn only_a_model_that_needs_it_gets_a_cache_mark_and_only_if_its_server_takes_one() {
    let mut request = ask("hello");
    request.messages.insert(0, Message::new(Role::System, "Shared. Own."));
    request.cache_all_but = Some(5);
    let contents = async |name: &str, server: Server| -> Value {
        let mut endpoint = endpoint(&server);
        endpoint.name = name.into();
        call(endpoint, &request).await.unwrap();
        server.received().iter().map(|sent| sent.messages()[0]["content"].clone()).collect()
    };
    let ok = || Response::text("ok");
    assert_eq!(contents("gpt-x", Server::sequence([ok()])).await, json!(["Shared. Own."]));
    let shared = json!({"type": "text", "text": "Shared.", "cache_control": {"type": "ephemeral"}});
    let parts = json!([shared, {"type": "text", "text": " Own."}]);
    for refusal in ["Unknown field cache_control", "content must be a string"] {
        let server = Server::sequence([Response::error(400, refusal), ok()]);
        assert_eq!(contents("claude-x", server).await, json!([parts, "Shared. Own."]));
    }
}
