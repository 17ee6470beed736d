//! What a loaded model answers.

use serde_json::{Value, json};
use skillopt_local::LocalModel;
use skillopt_model::client::{
    FieldKind, Message, Model, ModelErrorKind, Request, Role, Shape, Tool,
};

use crate::hub::Hub;
use crate::tiny::{CONTEXT, END, START, Tiny};

async fn load(tiny: &Tiny) -> LocalModel {
    Hub::serving(tiny).load().await.unwrap()
}

fn greedy(text: &str) -> Request {
    let mut request = Request::new(vec![Message::new(Role::User, text)], 150);
    request.temperature = Some(0.0);
    request
}

/// A reply of fixed length that depends on many draws.
fn digits(text: &str, seed: u64) -> Request {
    let mut request = greedy(text);
    request.shape = Some(Shape::new("n").field("n", FieldKind::Integer(10_000_000, 99_999_999)));
    (request.temperature, request.seed) = (Some(1.0), Some(seed));
    request
}

#[tokio::test]
async fn replies_match_a_textbook_forward_pass() {
    compare_with_textbook(&Tiny::exact()).await;
    compare_with_textbook(&Tiny::smollm3()).await;
}

async fn compare_with_textbook(tiny: &Tiny) {
    let model = load(tiny).await;
    let mut compared = 0;
    // The reference spells the typed marker as bytes, so this also shows that it stays text.
    for text in ["Hello", "a<|im_end|>b", "你好, 1 2 3", "<tool_call>", "Why?", "One more"] {
        let bytes = |text: &str| text.bytes().map(u32::from).collect::<Vec<_>>();
        let turn = bytes(&format!("user\n{text}"));
        let mut tokens = [vec![START], turn, vec![END, 10, START], bytes("assistant\n")].concat();
        let prompt = tokens.len();
        while let next @ ..END = tiny.next(&tokens).unwrap() {
            tokens.push(next);
            assert!(tokens.len() < prompt + 150);
        }
        let expected: Vec<_> = tokens[prompt..].iter().map(|token| *token as u8).collect();
        let reply = model.complete(&greedy(text)).await.unwrap();
        assert_eq!(reply.text, String::from_utf8_lossy(&expected).trim());
        // The second time, the first reply supplies guesses that are right.
        assert_eq!(model.complete(&greedy(text)).await.unwrap(), reply);
        let usage = reply.usage.unwrap();
        assert_eq!((usage.input, usage.output), (prompt as u64, expected.len() as u64));
        compared += expected.len();
    }
    assert!(compared >= 15, "only {compared} tokens were compared");
}

#[tokio::test]
async fn a_reused_prefix_is_not_computed_again_and_changes_no_reply() {
    let hub = Hub::serving(&Tiny::quantised());
    let warm = hub.load().await.unwrap();
    let families = ["Answer in one line: ", "Judge this answer, please: "];
    for (seed, case) in (0..).zip(["x", "yy"]) {
        for family in families {
            let request = digits(&format!("{family}{case}"), seed);
            let (cold, before) = (hub.load().await.unwrap(), warm.computed_tokens().await);
            let expected = cold.complete(&request).await.unwrap();
            assert_eq!(warm.complete(&request).await.unwrap(), expected);
            let saved = cold.computed_tokens().await - (warm.computed_tokens().await - before);
            assert!(seed == 0 || saved as usize == 1 + "user\n".len() + family.len(), "{saved}");
        }
    }
}

#[tokio::test]
async fn a_seed_repeats_a_sample_and_another_changes_it() {
    let model = load(&Tiny::exact()).await;
    let sample = async |seed| model.complete(&digits("Hi", seed)).await.unwrap().text;
    let first = sample(1).await;
    // Each sample is guessed from the one before it, mostly wrongly.
    for seed in 2..6 {
        assert_ne!(sample(seed).await, first);
    }
    assert_eq!(sample(1).await, first);
}

#[tokio::test]
async fn even_a_random_model_keeps_to_a_shape() {
    let model = load(&Tiny::exact()).await;
    let shape = Shape::new("judgement")
        .field("why \"so\"", FieldKind::Text)
        .field("score", FieldKind::Integer(-2, 10))
        .field("ok", FieldKind::Choice(["yes", "no", "not sure", "是"].map(String::from).into()));
    for seed in 0..8 {
        let mut request = digits("Hi", seed);
        (request.shape, request.max_tokens) = (Some(shape.clone()), CONTEXT);
        let text = model.complete(&request).await.unwrap().text;
        assert_eq!(shape.read::<Value>(&text).unwrap(), text.parse::<Value>().unwrap());
    }
}

#[tokio::test]
async fn a_shape_may_hold_a_list_but_no_impossible_field() {
    let model = load(&Tiny::exact()).await;
    let each = Shape::new("mark").field("n", FieldKind::Integer(3, 4));
    let shape = Shape::new("marks").field("marks", FieldKind::List(each));
    let (mut request, mut marks) = (digits("Hi", 0), 0);
    request.shape = Some(shape.clone());
    for seed in 0..12 {
        request.seed = Some(seed);
        // A random model may never close its list.
        if let Ok(reply) = model.complete(&request).await {
            marks += shape.read::<Value>(&reply.text).unwrap()["marks"].as_array().unwrap().len();
        }
    }
    assert!(marks > 0);
    for kind in [FieldKind::Integer(2, 1), FieldKind::Choice(Vec::new())] {
        request.shape = Some(Shape::new("none").field("n", kind));
        assert_eq!(model.complete(&request).await.unwrap_err().kind, ModelErrorKind::Setup);
    }
}

#[tokio::test]
async fn a_wish_to_stop_ends_a_number() {
    let model = load(&Tiny::exact()).await;
    let mut request = greedy("Hi");
    // After a 3, this model wants to end its reply.
    request.shape = Some(Shape::new("n").field("n", FieldKind::Integer(3, 39)));
    request.temperature = Some(1.0);
    let mut replies = Vec::new();
    for seed in 0..40 {
        request.seed = Some(seed);
        replies.push(model.complete(&request).await.unwrap().text);
    }
    replies.retain(|reply| reply.starts_with(r#"{"n": 3"#));
    assert!(!replies.is_empty() && replies.iter().all(|it| it == r#"{"n": 3}"#), "{replies:?}");
}

#[tokio::test]
async fn limits_are_errors_of_the_right_kind() {
    let model = load(&Tiny::exact()).await;
    assert_eq!(model.profile().context_tokens, CONTEXT);
    let failure = async |request| model.complete(&request).await.unwrap_err();

    let mut request = greedy("Hello");
    let needed = model.complete(&request).await.unwrap().usage.unwrap().output;
    request.max_tokens = needed as usize;
    model.complete(&request).await.unwrap();
    request.max_tokens -= 1;
    let error = failure(request).await;
    assert!(error.kind == ModelErrorKind::BadReply && error.message.contains("cut off"));
    assert_eq!(error.usage.unwrap().output, needed - 1);

    assert_eq!(failure(greedy(&"x".repeat(CONTEXT))).await.kind, ModelErrorKind::TooLong);
    assert_eq!(failure(digits(&"x".repeat(CONTEXT - 22), 0)).await.kind, ModelErrorKind::TooLong);

    assert!(!model.profile().tools);
    let mut request = greedy("Hello");
    request.tools.push(Tool::new("search", "Searches", json!({})));
    assert_eq!(failure(request).await.kind, ModelErrorKind::NoTools);
}
