//! What the server answers, and the ways in which it can misbehave.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Received;

/// A scripted answer. Chat replies report a token for every four bytes, unless told otherwise.
#[derive(Debug, Clone)]
#[must_use]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Body,
    pub(crate) delay: Duration,
    pub(crate) delivery: Delivery,
}

#[derive(Debug, Clone)]
enum Body {
    Chat { message: Value, finish_reason: Value, usage: Option<Value> },
    Raw(Vec<u8>),
}

/// How much of a response is sent, and what becomes of the connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivery {
    Whole,
    HalfThenClose,
    HalfThenHang,
    Close,
    Hang,
}

impl Response {
    fn new(status: u16, body: Body) -> Self {
        Self { status, headers: Vec::new(), body, delay: Duration::ZERO, delivery: Delivery::Whole }
    }

    /// A chat reply that says `text`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::message(json!({"role": "assistant", "content": text.into()}))
    }

    /// A chat reply that says `object`, as the answer to a request with a schema does.
    pub fn object(object: Value) -> Self {
        Self::text(object.to_string())
    }

    /// A judge's reply that gives `score` on every question, however many were asked.
    pub fn judgement(reason: &str, score: impl Into<Value>) -> Self {
        let mut reply = json!({"reason": reason, "score": score.into()});
        (1..=9).for_each(|number| reply[format!("score_{number}")] = reply["score"].clone());
        Self::object(reply)
    }

    /// A reader's reply that the moment shows `need`, at the latest step and in the first finding.
    pub fn reading(request: &Received, need: &str) -> Self {
        let fields = &request.body["response_format"]["json_schema"]["schema"]["properties"];
        let step = &fields["step"]["enum"][0];
        let file = &fields["file"]["enum"][0];
        Self::object(json!({"need": need, "about": "habit", "step": step, "file": file}))
    }

    /// A chat reply with exactly this `message`.
    pub fn message(message: Value) -> Self {
        Self::new(200, Body::Chat { message, finish_reason: json!("stop"), usage: None })
    }

    /// A chat reply that reached the token limit after `text`.
    pub fn cut_off(text: impl Into<String>) -> Self {
        Self::text(text).finish_reason("length")
    }

    /// A chat reply that calls one tool.
    pub fn tool_call(name: &str, arguments: Value) -> Self {
        Self::tool_calls([(name, arguments)])
    }

    /// A chat reply that calls these tools, with the ids `call_0`, `call_1` and so on.
    pub fn tool_calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            json!({"id": format!("call_{index}"), "type": "function", "function": function})
        });
        let calls: Vec<_> = calls.collect();
        Self::message(json!({"role": "assistant", "content": null, "tool_calls": calls}))
            .finish_reason("tool_calls")
    }

    /// An error in OpenAI's form.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"error": {"message": message, "param": null, "code": null}}))
    }

    /// Any status with any JSON body.
    pub fn json(status: u16, body: Value) -> Self {
        Self::raw(status, body.to_string()).header("content-type", "application/json")
    }

    /// Any status with any body.
    pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self::new(status, Body::Raw(body.into()))
    }

    /// No answer for as long as the server runs.
    pub fn hang() -> Self {
        Self { delivery: Delivery::Hang, ..Self::raw(200, "") }
    }

    /// Closes the connection without an answer.
    pub fn disconnect() -> Self {
        Self { delivery: Delivery::Close, ..Self::raw(200, "") }
    }

    /// Sends half of the body, then closes the connection.
    pub fn drop_mid_body(self) -> Self {
        Self { delivery: Delivery::HalfThenClose, ..self }
    }

    /// Sends half of the body, then nothing for as long as the server runs.
    pub fn hang_mid_body(self) -> Self {
        Self { delivery: Delivery::HalfThenHang, ..self }
    }

    /// Waits before answering. Other requests are served meanwhile.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a chat reply's `finish_reason`.
    pub fn finish_reason(mut self, reason: impl Into<Value>) -> Self {
        let Body::Chat { finish_reason, .. } = &mut self.body else { panic!("not a chat reply") };
        *finish_reason = reason.into();
        self
    }

    /// Sets the tokens that a chat reply reports as read and written.
    pub fn usage(self, input: u64, output: u64) -> Self {
        self.raw_usage(usage(input, output))
    }

    /// Leaves `usage` out of a chat reply.
    pub fn without_usage(self) -> Self {
        self.raw_usage(Value::Null)
    }

    /// Sets a chat reply's `usage` to exactly this.
    pub fn raw_usage(mut self, value: Value) -> Self {
        let Body::Chat { usage, .. } = &mut self.body else { panic!("not a chat reply") };
        *usage = Some(value);
        self
    }

    /// The bytes to send in answer to `request`.
    pub(crate) fn render(&self, request: &Received) -> Vec<u8> {
        let body = self.body.render(request);
        let sent = match self.delivery {
            Delivery::Whole => body.len(),
            Delivery::HalfThenClose | Delivery::HalfThenHang => body.len() / 2,
            Delivery::Close | Delivery::Hang => return Vec::new(),
        };
        let mut head = format!("HTTP/1.1 {} \r\ncontent-length: {}\r\n", self.status, body.len());
        if matches!(self.body, Body::Chat { .. }) {
            head += "content-type: application/json\r\n";
        }
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        [head.as_bytes(), b"\r\n", &body[..sent]].concat()
    }
}

impl Body {
    fn render(&self, request: &Received) -> Vec<u8> {
        let (message, finish_reason, given) = match self {
            Self::Raw(bytes) => return bytes.clone(),
            Self::Chat { message, finish_reason, usage } => (message, finish_reason, usage),
        };
        let mut body = json!({
            "id": format!("chatcmpl-{}", request.index), "object": "chat.completion",
            "created": 0, "model": request.model(),
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        });
        let usage = given.clone().unwrap_or_else(|| {
            let read = tokens(&request.body["messages"]) + tokens(&request.body["tools"]);
            usage(read, tokens(&message["content"]) + tokens(&message["tool_calls"]))
        });
        if !usage.is_null() {
            body["usage"] = usage;
        }
        body.to_string().into_bytes()
    }
}

fn usage(input: u64, output: u64) -> Value {
    let total = input.saturating_add(output);
    json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": total})
}

/// A token for every four bytes of the strings in `value`.
fn tokens(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.len().div_ceil(4) as u64,
        Value::Array(items) => items.iter().map(tokens).sum(),
        Value::Object(fields) => fields.values().map(tokens).sum(),
        _ => 0,
    }
}
