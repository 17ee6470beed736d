//! Errors, retries and time-outs.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skillopt_model::client::ModelErrorKind::{
    self, Auth, BadReply, Quota, Setup, Throttled, TooLong, Unavailable,
};
use skillopt_model::client::{Endpoint, Model, Usage};
use skillopt_testkit::{Response, Server};

use crate::{ask, call, endpoint, hint, judge, model, outcome, reply_to};

fn error(status: u16, error: Value) -> Response {
    Response::json(status, json!({"error": error}))
}

fn gemini(status: u16, message: &str, detail: Value) -> Response {
    let error = json!({"code": status, "message": message, "details": [detail]});
    Response::json(status, json!([{"error": error}]))
}

fn page(status: u16, title: &str) -> Response {
    Response::raw(status, format!("<html><title>{title}</title><body>…</body></html>"))
}

async fn fail_at_once(kind: ModelErrorKind, responses: impl IntoIterator<Item = Response>) {
    for response in responses {
        let (result, attempts) = outcome(&judge("JSON, please"), response).await;
        let error = result.unwrap_err();
        assert_eq!((error.kind, attempts), (kind, 1), "{error:?}");
    }
}

#[tokio::test]
async fn a_bad_key_is_not_retried() {
    let responses = [
        Response::error(401, "Incorrect key"),
        Response::error(401, "Incorrect key").drop_mid_body(),
        page(403, "Forbidden"),
        gemini(400, "API key expired.", json!({"reason": "API_KEY_INVALID"})),
        error(200, json!({"code": 401, "message": "No credentials"})),
    ];
    fail_at_once(Auth, responses).await;
}

#[tokio::test]
async fn spent_credit_is_not_retried() {
    let responses = [
        error(402, json!({"code": 402, "message": "Add credits"})),
        error(429, json!({"type": "insufficient_quota"})).header("retry-after", "1"),
        Response::error(400, "Your credit balance is too low"),
        gemini(429, "Over quota", json!({"violations": [{"quotaId": "RequestsPerDayPerProject"}]})),
        error(429, json!({"code": "1113", "message": "您的账户已欠费，请充值后重试。"})),
        error(429, json!({"code": 1310, "message": "Limit exhausted"})),
        error(
            429,
            json!({"code": "insufficient_quota", "message": "Free allocated quota exceeded."}),
        ),
        Response::json(
            403,
            json!({"code": 30011, "message": "Your paid balance is insufficient."}),
        ),
        Response::error(429, "Rate limit exceeded: free-models-per-day"),
    ];
    fail_at_once(Quota, responses).await;
}

#[tokio::test]
async fn overflow_is_too_long_even_if_it_names_the_token_limit() {
    let responses = [
        error(400, json!({"code": 400, "type": "exceed_context_size_error"})),
        error(400, json!({"code": "context_length_exceeded", "param": "messages"})),
        Response::error(400, "'max_tokens' is too large: the maximum context length is 4096"),
        Response::error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Response::error(429, "Request too large for this model on tokens per min"),
        Response::json(400, json!({"object": "error", "message": "over the maximum model length"})),
        page(413, "Too Large"),
    ];
    fail_at_once(TooLong, responses).await;
}

#[tokio::test]
async fn a_fault_of_one_request_does_not_stop_the_others() {
    let responses = [
        error(400, json!({"code": "content_filter", "param": "prompt"})),
        error(403, json!({"code": 403, "message": "Your input was flagged"})),
        error(400, json!({"code": "json_validate_failed"})),
        Response::error(400, "Could not finish: max_tokens or model output limit was reached"),
    ];
    fail_at_once(BadReply, responses).await;
}

#[tokio::test]
async fn wrong_settings_are_not_retried() {
    let responses = [
        Response::error(404, "model 'some-model' not found"),
        Response::error(400, "Model Not Exist"),
        Response::error(400, "max_tokens is too large: this model supports at most 32"),
        page(200, "Chat UI"),
        Response::raw(200, "data: {}\n\n"),
        error(200, json!("Unexpected endpoint or method.")),
    ];
    fail_at_once(Setup, responses).await;
}

#[tokio::test]
async fn a_404_points_to_the_path_or_the_name() {
    let server = Server::sequence([Response::raw(404, "404 page not found")]);
    let error = model(&server).complete(&ask("hello")).await.unwrap_err();
    assert!(hint(&error).contains("`name`") && !hint(&error).contains("/v1"), "{error:?}");
    let no_v1 = Endpoint::new(server.base_url().trim_end_matches("/v1"), "m");
    assert!(hint(&call(no_v1, &ask("hello")).await.unwrap_err()).contains("/v1"));
}

#[tokio::test]
async fn passing_failures_are_retried_up_to_the_cap() {
    let failed_choice =
        json!({"choices": [{"message": {"content": "So"}, "error": {"code": 502}}]});
    for failure in [
        page(502, "Bad Gateway"),
        Response::error(529, "Overloaded"),
        Response::raw(408, ""),
        error(200, json!({"code": 502, "message": "The provider failed"})),
        error(200, json!("the runner stopped")),
        Response::json(200, failed_choice),
        Response::text("So").finish_reason("error"),
        Response::raw(200, r#"{"choices": ["#),
        Response::raw(200, "\n"),
        Response::text("hi").drop_mid_body(),
        Response::disconnect(),
    ] {
        let (result, attempts) = outcome(&ask("hello"), failure.clone()).await;
        assert_eq!((result.unwrap_err().kind, attempts), (Unavailable, 3), "{failure:?}");
        let server = Server::sequence([failure.clone(), failure, Response::text("hi")]);
        assert_eq!(model(&server).complete(&ask("hello")).await.unwrap().text, "hi");
    }
}

#[tokio::test]
async fn throttles_are_waited_out_whatever_retries_says() {
    let linked = "Allocated quota exceeded, see https://docs.test/error-code#token-limit";
    for throttle in [
        error(429, json!({"code": 429, "message": "Slow down"})),
        error(429, json!({"code": "1302", "message": "并发数过高"})),
        error(429, json!({"code": "insufficient_quota", "message": linked})),
        gemini(429, "You exceeded your current quota", json!({"retryDelay": "30s"})),
        page(429, "Too Many Requests"),
    ] {
        let (result, attempts) = outcome(&ask("hello"), throttle.clone()).await;
        assert_eq!((result.unwrap_err().kind, attempts), (Throttled, 10), "{throttle:?}");
        let server = Server::sequence(vec![throttle; 9].into_iter().chain([Response::text("hi")]));
        assert_eq!(model(&server).complete(&ask("hello")).await.unwrap().text, "hi");
    }
    fail_at_once(Throttled, [Response::error(429, "Wait").header("retry-after", "86400")]).await;
}

#[tokio::test]
async fn after_a_throttle_calls_go_one_at_a_time() {
    let slow = Response::text("hi").delay(Duration::from_millis(5));
    let server = Server::sequence([Response::error(429, "Slow down"), slow]);
    let (model, request) = (model(&server), ask("hello"));
    model.complete(&request).await.unwrap();
    futures_util::future::try_join_all((0..8).map(|_| model.complete(&request))).await.unwrap();
    assert_eq!(server.peak_concurrency(), 1);
}

#[tokio::test]
async fn retry_after_is_waited_for_even_on_a_402() {
    for status in [429, 402] {
        let busy = Response::error(status, "Wait").header("retry-after", "0.1");
        let server = Server::sequence([busy, Response::text("hi")]);
        let started = Instant::now();
        call(Endpoint::new(server.base_url(), "m"), &ask("hello")).await.unwrap();
        assert!(started.elapsed() >= Duration::from_millis(100));
    }
}

#[tokio::test]
async fn a_stalled_answer_times_out_and_is_retried_only_once() {
    for stall in [Response::hang(), Response::text("hi").hang_mid_body()] {
        let server = Server::sequence([stall]);
        let mut endpoint = endpoint(&server);
        (endpoint.timeout, endpoint.retries) = (Duration::from_millis(100), 9);
        let error = call(endpoint, &ask("hello")).await.unwrap_err();
        assert!(error.kind == Unavailable && hint(&error).contains("`timeout_secs`"), "{error:?}");
        assert!(server.count() <= 2);
    }
}

#[tokio::test]
async fn a_server_that_is_not_running_is_named() {
    // Bound but not listening: the port refuses connections, and nobody else can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let mut endpoint = Endpoint::new(format!("http://me:hunter2@{address}/v1?key=hunter2"), "m");
    endpoint.retries = 0;
    let error = call(endpoint, &ask("hello")).await.unwrap_err();
    assert_eq!(error.kind, Unavailable);
    assert!(error.message.starts_with(&format!("no answer from http://{address}/v1: ")), "{error}");
    assert!(!error.message.contains("hunter2"));
}

#[tokio::test]
async fn the_servers_words_are_quoted_short_and_printable() {
    let error = reply_to(page(502, "Bad Gateway")).await.unwrap_err();
    assert!(error.message.ends_with("HTTP 502): Bad Gateway"), "{error}");
    let noisy = format!("\u{1b}[2J\n{}", "长".repeat(5000));
    let message = reply_to(Response::error(400, &noisy)).await.unwrap_err().message;
    assert!(message.chars().count() < 500 && !message.contains(char::is_control), "{message}");
}

#[tokio::test]
async fn a_failure_after_generation_began_carries_its_cost() {
    let response = Response::text("So").finish_reason("error").usage(10, 3);
    let server = Server::sequence([response]);
    let mut endpoint = endpoint(&server);
    endpoint.retries = 0;
    assert_eq!(call(endpoint, &ask("hello")).await.unwrap_err().usage, Some(Usage::new(10, 3)));
}
