//! Rounds against imitations of hosted servers. Each reaches its verdict, or stops early and says why.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use skillopt_core::{Models, Optimizer, Round, Workspace};
use skillopt_model::client::{Endpoint, OpenAiModel};
use skillopt_testkit::{Received, Response, Server};

use crate::sandbox::{Sandbox, case};
use crate::script::{self, GOOD_RULE, requests, role, verdict};

/// Cases that used a tool, and the model `name` at `server` with all else at its default.
fn sandbox(server: &Server, name: &str, more: &str) -> Sandbox {
    let sandbox = Sandbox::with_cases(0, 0);
    let with_call = |at| {
        let mut case = case(at, at < 4);
        case["tool_calls"] = json!([{"name": "feed", "arguments": {"$top": 1}, "result": "News."}]);
        case["timestamp"] = json!(format!("2026-03-21T09:{at:02}:00Z"));
        case
    };
    sandbox.record("news", (0..14).map(with_call));
    let url = server.base_url();
    sandbox.write("skillopt.toml", format!("[model]\nbase_url = '{url}'\nname = '{name}'\n{more}"));
    sandbox
}

/// The report of a round whose edit is kept, with every request counted.
#[track_caller]
fn kept(sandbox: &Sandbox, server: &Server) -> Value {
    let report = sandbox.json(&["round"]);
    assert_eq!(verdict(&report), ["kept", "better"], "{report}");
    assert_eq!(report["spent"]["calls"], server.count());
    report
}

/// The error and the hint of a round that stops early, with every request counted.
#[track_caller]
fn stopped(server: &Server) -> String {
    let report = sandbox(server, "m", "").json(&["round"]);
    assert_eq!(verdict(&report), ["failed", "model_failed"], "{report}");
    assert!(server.count() <= 22, "{} calls", server.count());
    assert_eq!(report["spent"]["calls"], server.count());
    format!("{} {}", report["error"]["message"], report["hint"])
}

fn error(status: u16, error: Value) -> Response {
    Response::json(status, json!({"error": error}))
}

fn is_judgement(request: &Received) -> bool {
    request.system().starts_with("You grade")
}

/// The script's reply to a request that names no schema, and so may be of any role.
fn unshaped(request: &Received) -> Response {
    if is_judgement(request) {
        return script::judgement(if request.last_user().contains("full answer") { 5 } else { 2 });
    }
    if request.system().starts_with("You are an agent") {
        return script::reply(request);
    }
    Response::object(json!({
        "need": script::NEED, "about": "habit", "step": "final answer",
        "fixed": "full answer", "test": "question", "value": "Is it full?",
        "operation": "insert", "section": "Steps", "text": GOOD_RULE,
    }))
}

/// OpenRouter's wrapping of a refusal by Claude.
fn from_claude(said: &str) -> Response {
    let raw = json!({"type": "error", "error": {"type": "invalid_request_error", "message": said}});
    let metadata = json!({"raw": raw.to_string(), "provider_name": "Anthropic"});
    error(400, json!({"message": "Provider returned error", "code": 400, "metadata": metadata}))
}

#[test]
fn claude_through_openrouter_takes_our_schemas_as_they_are() {
    let refusals = Arc::new(AtomicUsize::new(0));
    let counter = refusals.clone();
    let server = script::server_but(move |request| {
        let schemas = format!("{}{}", request.body["response_format"], request.body["tools"]);
        let refused = ["minimum", "maximum", "maxLength", "minItems", "$top"];
        refused.iter().any(|word| schemas.contains(word)).then(|| {
            counter.fetch_add(1, SeqCst);
            from_claude(
                "output_config.format.schema: properties maximum, minimum are not supported",
            )
        })
    });
    kept(&sandbox(&server, "anthropic/claude-x", ""), &server);
    assert_eq!(refusals.load(SeqCst), 0);
    assert!(requests(&server, "actor").iter().all(|it| it.tool_names() == ["feed"]));
}

#[test]
fn a_schema_that_is_refused_or_answered_with_nothing_gives_way() {
    for failure in [
        from_claude("output_config.format.schema: the compiled grammar is too large"),
        Response::error(400, "Provider returned error"),
        Response::text(""),
        Response::message(json!({"content": "", "reasoning_content": "{\"score\": 5}"})),
    ] {
        let server = Server::start(move |request| match request.schema_name() {
            Some(_) => failure.clone(),
            None => unshaped(request),
        });
        kept(&sandbox(&server, "m", ""), &server);
        assert_eq!(server.received().iter().filter(|it| it.schema_name().is_some()).count(), 1);
    }
}

#[test]
fn a_role_that_keeps_failing_ends_the_round() {
    let is_actor = |request: &Received| request.system().starts_with("You are an agent");
    for is_role in [is_judgement, is_actor] {
        for failure in [Response::error(400, "Bad request"), Response::text("")] {
            let server = script::server_but(move |it| is_role(it).then(|| failure.clone()));
            let why = stopped(&server);
            assert!(why.contains("Bad request") || why.contains("empty reply"), "{why}");
        }
    }
}

#[test]
fn a_judge_that_cannot_score_is_found_before_the_gates_replays_are_paid_for() {
    for failure in [Response::error(400, "Bad request"), Response::text("Very good!")] {
        let server = script::server_but(move |request| match role(request) {
            // Code checks the need, so that the gate is the first to ask for a score.
            "check" => Some(script::check("contains", "full")),
            _ => is_judgement(request).then(|| failure.clone()),
        });
        assert!(stopped(&server).contains("the judge failed 3 times in a row"));
    }
}

fn dashscope_throttle() -> Response {
    let message = "You exceeded your current quota, please check your plan and billing details. \
                   For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit";
    error(
        429,
        json!({"message": message, "type": "insufficient_quota", "code": "insufficient_quota"}),
    )
}

/// A round in this process, in which each pause takes a millisecond.
async fn hurried_round(server: &Server) -> Value {
    let sandbox = sandbox(server, "m", "");
    let mut endpoint = Endpoint::new(server.base_url(), "m");
    endpoint.max_retry_wait = Duration::from_millis(1);
    let models = Models::all(Arc::new(OpenAiModel::new(endpoint).unwrap()));
    let optimizer = Optimizer::new(Workspace::open(sandbox.path("")).unwrap(), models);
    json!(optimizer.round(Round::worst()).await.unwrap())
}

#[tokio::test]
async fn a_throttle_is_waited_out_and_one_that_never_ends_is_named() {
    for throttle in [dashscope_throttle(), Response::error(429, "Too many requests")] {
        // Seven pauses in a row are a minute.
        let passing = throttle.clone();
        let server =
            script::server_but(move |it| (30..38).contains(&it.index).then(|| passing.clone()));
        let report = hurried_round(&server).await;
        assert_eq!(verdict(&report), ["kept", "better"], "{report}");
        assert_eq!(report["spent"]["calls"], server.count());

        let server = Server::sequence([throttle]);
        let report = hurried_round(&server).await;
        assert_eq!((verdict(&report), server.count()), (["failed", "model_failed"], 10));
        assert!(report["error"].to_string().contains("keeps limiting the rate"), "{report}");
        assert!(!report["hint"].to_string().contains("credit"));
    }
}

#[test]
fn zhipus_lack_of_credit_is_named_at_once() {
    let broke = error(429, json!({"code": "1113", "message": "您的账户已欠费，请充值后重试。"}));
    let server = Server::sequence([broke]);
    assert!(stopped(&server).contains("add credit") && server.count() == 1);
}

#[test]
fn a_model_that_cannot_both_think_and_call_tools_keeps_the_tools() {
    let server = script::server_but(|request| {
        let message = "Function tools with reasoning_effort are not supported for gpt-5.6 in \
                       /v1/chat/completions. To use function tools, use /v1/responses or set \
                       reasoning_effort to 'none'.";
        (!request.tool_names().is_empty() && request.body["reasoning_effort"] != "none")
            .then(|| error(400, json!({"message": message, "param": "reasoning_effort"})))
    });
    kept(&sandbox(&server, "gpt-5.6", "extra_body = { reasoning_effort = 'high' }"), &server);
    assert!(requests(&server, "actor").iter().all(|it| it.tool_names() == ["feed"]));
    assert!(requests(&server, "judgement").iter().all(|it| it.body["reasoning_effort"] == "high"));
}

#[test]
fn replays_that_must_do_without_tools_say_so() {
    let server = script::server_but(|request| {
        (!request.tool_names().is_empty()).then(|| Response::error(400, "m does not support tools"))
    });
    let (sandbox, said) = (sandbox(&server, "m", ""), "replayed without tools");
    assert!(sandbox.json(&["eval", "news"])["notes"].to_string().contains(said));
    assert!(sandbox.run(&["doctor"]).stdout.contains(said));
    assert_eq!(sandbox.json(&["round"])["notes"].to_string().matches(said).count(), 1);
}

/// A server whose proposer thinks for so many tokens before it answers.
fn thinker(tokens: u64) -> Server {
    script::server_but(move |request| {
        let limit = request.body["max_tokens"].as_u64().unwrap();
        let thought = json!({"content": "", "reasoning_content": "Let me think."});
        (role(request) == "proposal" && limit < tokens)
            .then(|| Response::message(thought).finish_reason("length").usage(900, limit))
    })
}

fn limits(server: &Server) -> Value {
    requests(server, "proposal").iter().map(|it| it.body["max_tokens"].clone()).collect()
}

#[test]
fn a_model_that_thinks_past_its_limit_gets_a_larger_one_from_then_on() {
    let server = thinker(10_000);
    let sandbox = sandbox(&server, "m", "");
    kept(&sandbox, &server);
    assert_eq!(limits(&server), json!([4_096, 8_192, 16_384]));
    sandbox.run(&["doctor"]);
    assert_eq!(limits(&server), json!([4_096, 8_192, 16_384, 16_384]));
    assert!(requests(&server, "rule").is_empty());
}

#[test]
fn thinking_that_no_limit_holds_ends_the_round_and_a_configured_limit_stays() {
    let server = thinker(u64::MAX);
    assert!(stopped(&server).contains("thinking counts too"));
    assert!(requests(&server, "proposal").len() == 4 && requests(&server, "rule").is_empty());

    let server = thinker(10_000);
    let report = sandbox(&server, "m", "max_tokens = 5000").json(&["round"]);
    assert_eq!((verdict(&report), limits(&server)), (["failed", "model_failed"], json!([5_000])));
}

#[test]
fn the_part_of_a_prompt_that_all_cases_share_is_cached_and_priced_as_such() {
    let server = Server::start(|request| {
        let is_marked = request.messages()[0]["content"][0]["cache_control"].is_object();
        let details = json!({"cached_tokens": if is_marked { 800 } else { 0 }});
        let usage = json!({"prompt_tokens": 1_000, "completion_tokens": 0, "prompt_tokens_details": details});
        script::reply(request).raw_usage(usage)
    });
    let report = kept(&sandbox(&server, "anthropic/claude-x", "input_price = 10"), &server);
    let marked =
        |it: &Received| it.messages()[0]["content"][0]["text"].as_str().unwrap().to_owned();
    let prefixes: std::collections::BTreeSet<_> =
        requests(&server, "actor").iter().map(marked).collect();
    assert_eq!(prefixes.len(), 2, "one for each version");
    assert!(prefixes.iter().all(|it| it.contains("Read the feed") && !it.contains("2026")));

    let [tokens, cached, cost] =
        ["tokens", "cached_tokens", "cost"].map(|key| report["spent"][key].as_f64().unwrap());
    assert!(cached > tokens / 2.0);
    assert!((cost - ((tokens - cached) * 10.0 + cached) / 1e6).abs() < 1e-9, "{report}");
}
