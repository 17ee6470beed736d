//! What the settings put on the wire, and which are refused.

use std::time::Duration;

use serde_json::{Value, json};
use skillopt_model::client::{Endpoint, Model, OpenAiModel, TokenLimitField, Usage};
use skillopt_testkit::{Response, Server};

use crate::{ask, call, endpoint, judge, model};

fn server() -> Server {
    Server::sequence([Response::text("hi").usage(9, 2)])
}

#[tokio::test]
async fn a_plain_call_sends_only_what_is_set() {
    let server = server();
    let reply = model(&server).complete(&ask("hello")).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.usage), ("hi", Some(Usage::new(9, 2))));
    let sent = &server.received()[0];
    let messages = json!([{"role": "user", "content": "hello"}]);
    assert_eq!(sent.body, json!({"model": "some-model", "messages": messages, "max_tokens": 64}));
    assert_eq!(sent.header("authorization"), None);
}

#[tokio::test]
async fn settings_override_the_request() {
    let server = server();
    let mut endpoint = endpoint(&server);
    (endpoint.temperature, endpoint.max_tokens) = (Some(1.0), Some(4000));
    endpoint.token_limit_field = TokenLimitField::MaxCompletionTokens;
    endpoint.extra_body.insert("chat_template_kwargs".into(), json!({"enable_thinking": false}));
    endpoint.timeout = Duration::MAX;
    call(endpoint, &judge("JSON, please")).await.unwrap();
    let sent = &server.received()[0];
    assert_eq!(sent.schema_name(), Some("judgement"));
    assert_eq!(sent.body["temperature"], 1.0);
    assert_eq!(sent.body["max_completion_tokens"], 4000);
    assert_eq!(sent.body.get("max_tokens"), None);
    assert_eq!(sent.body["chat_template_kwargs"]["enable_thinking"], false);
}

#[tokio::test]
async fn large_seeds_fit_an_i32_and_stay_distinct() {
    let server = server();
    for seed in [7, 7 + (1 << 40), u64::MAX] {
        let mut request = ask("hello");
        request.seed = Some(seed);
        model(&server).complete(&request).await.unwrap();
    }
    let seed = |body: &Value| i32::try_from(body["seed"].as_u64().unwrap()).unwrap();
    let seeds: Vec<_> = server.received().iter().map(|sent| seed(&sent.body)).collect();
    assert!(seeds[0] == 7 && seeds[1] != 7 && seeds[2] != 7, "{seeds:?}");
}

#[tokio::test]
async fn the_address_may_be_written_in_several_ways() {
    for (end, query) in [
        ("", ""),
        ("/ ", ""),
        ("/chat/completions", ""),
        ("/chat/completions/#top", ""),
        ("/chat/completions?api-version=1", "?api-version=1"),
    ] {
        let server = server();
        call(Endpoint::new(server.base_url() + end, "m"), &ask("hello")).await.unwrap();
        assert_eq!(server.received()[0].path, format!("/v1/chat/completions{query}"));
    }
}

#[tokio::test]
async fn a_key_is_trimmed_and_a_blank_one_is_not_sent() {
    for (key, header) in [("\u{feff} abc123\r\n", Some("Bearer abc123")), (" \n", None)] {
        let server = server();
        let mut endpoint = endpoint(&server);
        endpoint.api_key = Some(key.into());
        call(endpoint, &ask("hello")).await.unwrap();
        assert_eq!(server.received()[0].header("authorization"), header);
    }
}

#[test]
fn unusable_settings_are_refused_by_name() {
    let server = server();
    let refused = |key: &str, change: &dyn Fn(&mut Endpoint)| {
        let mut endpoint = endpoint(&server);
        change(&mut endpoint);
        let error = OpenAiModel::new(endpoint).unwrap_err();
        assert!(error.hint().unwrap().contains(key), "{error:?}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    };
    for url in ["", "localhost:11434/v1", "ftp://me:hunter2@localhost", "http://me:hunter2@"] {
        refused("`base_url`", &|e| e.base_url = url.into());
    }
    for key in ["hunter2\nhunter2", "hunter2\u{200b}"] {
        refused("MY_KEY", &|e| (e.api_key, e.key_env) = (Some(key.into()), Some("MY_KEY".into())));
    }
    for field in ["stream", "messages", "model", "max_tokens", "n"] {
        refused("`extra_body`", &|e| e.extra_body.extend([(field.to_owned(), json!(true))]));
    }
    refused("`name`", &|e| e.name = " ".into());
    refused("`timeout_secs`", &|e| e.timeout = Duration::ZERO);
    refused("`max_tokens`", &|e| e.max_tokens = Some(0));
    refused("`temperature`", &|e| e.temperature = Some(f64::NAN));
}
