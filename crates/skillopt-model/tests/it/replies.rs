//! Answers that arrive with status 200.

use serde_json::{Value, json};
use skillopt_model::client::ModelErrorKind::{BadReply, TooLong};
use skillopt_model::client::Usage;
use skillopt_testkit::Response;

use crate::{ask, hint, outcome, reply_to};

#[tokio::test]
async fn thinking_is_removed() {
    for content in [
        "<think>hm</think>\n\nYes.",
        "hm, with no opening tag\n</think>\nYes.",
        "<think>a</think>b<think>c</think>Yes.",
        "<think>I end with `</think>`.</think>Yes.",
        "<thinking>hm</thinking>Yes.",
        "<thought>hm</thought>Yes.",
    ] {
        assert_eq!(reply_to(Response::text(content)).await.unwrap().text, "Yes.", "{content}");
    }
    for field in ["reasoning", "reasoning_content"] {
        let response = Response::message(json!({"content": "Yes.", field: "hm"}));
        assert_eq!(reply_to(response).await.unwrap().text, "Yes.");
    }
}

#[tokio::test]
async fn an_answer_may_quote_thinking_tags() {
    for answer in [
        "Strip all from `<think>` to `</think>` first.",
        r#"{"reason": "it leaks a </think> tag", "score": 2}"#,
    ] {
        for content in [answer.to_owned(), format!("<think>hm</think>{answer}")] {
            assert_eq!(reply_to(Response::text(content)).await.unwrap().text, answer);
        }
    }
}

#[tokio::test]
async fn unusual_answers_are_read() {
    let parts = json!([
        {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]},
        {"type": "text", "text": "Ye"}, {"type": "text", "text": "s."},
    ]);
    let bare = json!({
        "choices": [{"message": {"content": "Yes.", "tool_calls": null}}],
        "service_tier": "on_demand", "error": null,
    });
    let finishes = [json!(""), json!("eos_token"), json!("STOP"), Value::Null];
    let finishes = finishes.map(|reason| Response::text("Yes.").finish_reason(reason));
    let others = [
        Response::message(json!({"content": parts})),
        Response::raw(200, format!("\u{feff}\n{bare}")),
    ];
    for response in finishes.into_iter().chain(others) {
        assert_eq!(reply_to(response).await.unwrap().text, "Yes.");
    }
}

#[tokio::test]
async fn no_answer_is_an_error_that_carries_its_cost() {
    let thinking = json!({"content": null, "reasoning": "hm"});
    for (response, says, setting) in [
        (Response::text(" \n"), "empty", "`name`"),
        (Response::message(json!({"content": null})), "empty", "`name`"),
        (Response::message(json!({"content": []})), "empty", "`name`"),
        (Response::message(json!({"refusal": "No."})), "declined", "`name`"),
        (Response::text("So").finish_reason("content_filter"), "filtered", "`name`"),
        (Response::cut_off(r#"{"score": 4"#), "cut off", "`max_tokens`"),
        (Response::text("So").finish_reason("MAX_TOKENS"), "cut off", "`max_tokens`"),
        (Response::text("So").finish_reason(Value::Null), "cut off", "`max_tokens`"),
        (
            Response::tool_call("search", json!({})).finish_reason("length"),
            "cut off",
            "`max_tokens`",
        ),
        (Response::cut_off(""), "all of its 64 tokens", "`max_tokens`"),
        (Response::cut_off("<think>hm"), "all of its 64 tokens", "`max_tokens`"),
        (Response::text("<think>never closed"), "no answer", "`max_tokens`"),
        (Response::message(thinking), "no answer", "`max_tokens`"),
    ] {
        let (result, attempts) = outcome(&ask("hello"), response.usage(10, 64)).await;
        let error = result.unwrap_err();
        assert_eq!((error.kind, error.usage, attempts), (BadReply, Some(Usage::new(10, 64)), 1));
        assert!(error.message.contains(says) && hint(&error).contains(setting), "{error:?}");
    }
    for body in [json!({"choices": []}), json!([]), json!("ok"), Value::Null] {
        assert_eq!(reply_to(Response::json(200, body)).await.unwrap_err().kind, BadReply);
    }
}

#[tokio::test]
async fn a_huge_answer_is_refused() {
    let (result, attempts) = outcome(&ask("hello"), Response::raw(200, vec![b' '; 9 << 20])).await;
    assert!(result.unwrap_err().message.contains("8 MiB") && attempts == 1);
}

#[tokio::test]
async fn missing_usage_is_unknown_and_never_free() {
    for (usage, expected) in [
        (Value::Null, None),
        (json!({}), None),
        (json!({"prompt_tokens": 0, "completion_tokens": 0}), None),
        (json!({"prompt_tokens": -1, "completion_tokens": 3}), None),
        (json!({"prompt_tokens": 5}), None),
        (json!({"input_tokens": "5", "output_tokens": 3.0}), Some(Usage::new(5, 3))),
        (
            json!({"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 48}),
            Some(Usage::new(5, 43)),
        ),
    ] {
        assert_eq!(reply_to(Response::text("hi").raw_usage(usage)).await.unwrap().usage, expected);
    }
}

/// Eleven tokens for common tokenizers.
const ENGLISH: &str = "The team shipped the new search page on Monday morning. ";
/// Sixteen characters, and about eight tokens for a tokenizer that is made for Chinese.
const CHINESE: &str = "我们今天发布了新的搜索页面功能。";

#[tokio::test]
async fn a_silently_cut_prompt_is_too_long() {
    // The first three are about a context of 4,096 tokens, and are cut to half of it.
    for (prompt, read) in [
        (ENGLISH.repeat(380), 2050),
        (CHINESE.repeat(520), 2050),
        ("- Run `make test`, then **commit**.\n".repeat(350), 2048),
        (ENGLISH.repeat(1000), 3000),
    ] {
        let response = Response::text("hi").usage(read, 1);
        let error = outcome(&ask(&prompt), response).await.0.unwrap_err();
        assert_eq!((error.kind, error.usage), (TooLong, Some(Usage::new(read, 1))));
        assert!(hint(&error).contains("`context_tokens`"));
    }
}

#[tokio::test]
async fn a_low_count_with_another_explanation_is_no_alarm() {
    let (long, reply) = (ENGLISH.repeat(500), || Response::text("hi"));
    let cached = |field: &str, value: Value| {
        reply().raw_usage(json!({"prompt_tokens": 1500, "completion_tokens": 1, field: value}))
    };
    let padded = format!("cell{}{}\n", " ".repeat(80), "-".repeat(80)).repeat(400);
    for (prompt, response) in [
        (&long, reply()),
        (&long, reply().without_usage()),
        (&long, reply().usage(0, 0)),
        (&long, reply().usage(10, 5)),
        (&long, reply().usage(1000, 5)),
        (&long, cached("cache_read_input_tokens", json!(4000))),
        (&long, cached("prompt_tokens_details", json!({"cached_tokens": 4000}))),
        (&CHINESE.repeat(500), reply().usage(3000, 1)),
        (&"哈".repeat(8000), reply().usage(2000, 1)),
        (&CHINESE.repeat(500), reply().usage(2000, 1)),
        (&ENGLISH.repeat(186), reply().usage(2048, 1)),
        (&padded, reply().usage(1600, 1)),
    ] {
        assert_eq!(outcome(&ask(prompt), response).await.0.unwrap().text, "hi");
    }
}
