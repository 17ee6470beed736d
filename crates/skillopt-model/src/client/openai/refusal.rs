//! Errors from servers: their many forms, what they mean, and what the user can do.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::target::Target;
use super::{Endpoint, usage};
use crate::client::{ModelError, ModelErrorKind, Usage};

// Statuses say too little, so the words decide too. All of these are in lower case.
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "exceeded_current_quota",
    "credit balance",
    "insufficient balance",
    "insufficient credit",
    "balance is insufficient",
    "arrearage",
    "hard_limit",
    "余额不足",
    "欠费",
];
/// A quota that waiting a few minutes does not bring back.
const LONG_QUOTA: &[&str] = &["perday", "per day", "per-day", "free allocated quota"];
/// A throttle, even if it is worded as a lack of credit. DashScope tells them apart by a link.
const SHORT_QUOTA: &[&str] = &["#token-limit", "#rate-limit", "per minute", "per second"];
/// Zhipu's and Z.AI's codes for an account in arrears, and for a plan that is used up or has ended.
/// They come with a 429, as its throttles do.
const ZHIPU_NO_CREDIT: [&str; 5] = ["1113", "1304", "1308", "1309", "1310"];
const BAD_KEY: &[&str] = &[
    "api_key_invalid",
    "invalid_api_key",
    "invalid api key",
    "api key not valid",
    "valid api key",
];
const TOO_LONG: &[&str] = &[
    "context_length",
    "context length",
    "context_size",
    "context size",
    "context window",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input length",
    "input token count",
    "maximum model length",
    "maximum prompt length",
    "reduce the length",
    "request too large",
    "prompt 超长",
];
const FILTERED: &[&str] = &[
    "content_filter",
    "content_policy",
    "content management",
    "flagged",
    "data_inspection",
    "exists risk",
];
const FAILED_TO_WRITE: &[&str] = &["tool_use_failed", "json_validate_failed", "limit was reached"];
const NO_SUCH_MODEL: &[&str] =
    &["model_not_found", "not exist", "not found", "valid model", "unknown model", "no such model"];

/// A server's error.
#[derive(Debug)]
pub(super) struct Refusal {
    /// The HTTP status, or the one that an error inside a 200 stands for.
    status: u16,
    /// The server's own words. They may hold a credential.
    said: String,
    /// The field that it names, its words and its codes, in that order and in lower case.
    clues: String,
    /// Its own code for the error.
    code: String,
    pub retry_after: Option<Duration>,
    usage: Option<Usage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cause {
    Key,
    Credit,
    RateLimit,
    TooLong,
    Filtered,
    FailedToWrite,
    NotFound,
    Outage,
    /// Something in the request's body.
    Request,
}

impl Refusal {
    /// Whether an answer reports an error in spite of its status.
    pub fn hides_in(answer: &Value) -> bool {
        let gave_up = matches!(
            answer["choices"][0]["finish_reason"].as_str(),
            Some("error" | "abort" | "insufficient_system_resource")
        );
        gave_up || error_in(answer).is_some() || answer["object"] == "error"
    }

    /// Reads an error. `answer` is `body` as JSON, or `Null`.
    pub fn new(status: u16, headers: &HeaderMap, answer: &Value, body: &str) -> Self {
        let error = error_in(answer).unwrap_or(answer);
        let said = if answer.is_null() { page_text(body).to_owned() } else { words(error) };
        let details = error["details"].as_array().map_or(&[][..], Vec::as_slice);
        let codes = [&error["code"], &error["type"]].into_iter();
        let codes = codes.chain(details.iter().map(|detail| &detail["reason"]));
        let codes = codes.chain(details.iter().map(|detail| &detail["violations"][0]["quotaId"]));
        let codes = codes.filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
        let param = error["param"].as_str().unwrap_or_default();
        let clues = format!("{param} {said} {codes}").to_lowercase();
        let delay =
            details.iter().find_map(|d| seconds(d["retryDelay"].as_str()?.strip_suffix('s')?));
        let code = error["code"].to_string().trim_matches('"').to_owned();
        let status = if status < 300 { status_within(&code, &clues) } else { status };
        let retry_after = retry_after(headers, Utc::now()).or(delay);
        Self { status, said, clues, code, retry_after, usage: usage::read(answer) }
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.clues.contains(phrase))
    }

    /// Which of `fields` a complaint about the request names first. Later ones may be advice, or
    /// an echo of the request.
    pub fn blames<'a>(&self, fields: &[&'a str]) -> Option<&'a str> {
        let mut words = self.clues.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let named = words.find_map(|word| fields.iter().find(|f| f.eq_ignore_ascii_case(word)));
        named.copied().filter(|_| self.cause() == Cause::Request)
    }

    /// Whether the server wants fewer calls for now.
    pub fn is_throttle(&self) -> bool {
        self.cause() == Cause::RateLimit
    }

    /// Whether the same request may work a moment later, throttles aside.
    pub fn may_pass(&self) -> bool {
        match self.cause() {
            Cause::Outage => true,
            // Credit that other running requests have reserved comes back.
            Cause::Credit => self.status == 402 && self.retry_after.is_some(),
            _ => false,
        }
    }

    /// Whether it objects to something in the request's body.
    pub fn is_about_body(&self) -> bool {
        self.cause() == Cause::Request
    }

    /// What the request cost, if that is known. One that is turned away unread is free.
    pub fn usage(&self) -> Option<Usage> {
        let was_worked_on = matches!(self.cause(), Cause::Outage | Cause::FailedToWrite);
        self.usage.or((!was_worked_on).then(Usage::default))
    }

    fn cause(&self) -> Cause {
        match self.status {
            401 => Cause::Key,
            402 => Cause::Credit,
            429 | 502 if ZHIPU_NO_CREDIT.contains(&&*self.code) => Cause::Credit,
            429 if self.mentions(LONG_QUOTA) => Cause::Credit,
            _ if self.mentions(NO_CREDIT) && self.mentions(SHORT_QUOTA) => Cause::RateLimit,
            _ if self.mentions(NO_CREDIT) => Cause::Credit,
            429 if !self.mentions(&["request too large"]) => Cause::RateLimit,
            _ if self.mentions(BAD_KEY) => Cause::Key,
            413 => Cause::TooLong,
            _ if self.mentions(TOO_LONG) => Cause::TooLong,
            400..500 if self.mentions(FILTERED) => Cause::Filtered,
            400 if self.mentions(FAILED_TO_WRITE) => Cause::FailedToWrite,
            403 | 407 => Cause::Key,
            // OpenRouter and llama.cpp, on a model without tools.
            404 | 500 if self.mentions(&["support tool", "--jinja"]) => Cause::Request,
            404 | 405 | 410 | 501 => Cause::NotFound,
            408 | 409 | 425 | 500.. => Cause::Outage,
            _ => Cause::Request,
        }
    }

    /// The error for the user, once nothing more can be tried. `body` is what was sent.
    pub fn explain(&self, target: &Target, endpoint: &Endpoint, body: &Value) -> ModelError {
        use ModelErrorKind::{Auth, BadReply, Quota, Setup, Throttled, TooLong, Unavailable};
        let (kind, what, hint) = match self.cause() {
            Cause::Key => (Auth, "refused access", endpoint.key_hint()),
            Cause::Credit => {
                (Quota, "has no credit or quota left for this key", CREDIT_HINT.into())
            }
            Cause::RateLimit => (Throttled, "keeps limiting the rate of calls", RATE_HINT.into()),
            Cause::Outage => (Unavailable, "failed", OUTAGE_HINT.into()),
            Cause::TooLong => (TooLong, "found the prompt too long", TOO_LONG_HINT.into()),
            Cause::Filtered => (BadReply, "filtered the prompt", OTHER_MODEL_HINT.into()),
            Cause::FailedToWrite => (BadReply, "could not finish a reply", UNFINISHED_HINT.into()),
            Cause::NotFound => (Setup, "has no such model or path", not_found_hint(target)),
            Cause::Request => self.blame_request(endpoint, body),
        };
        let mut message =
            format!("{} {what} ({}, HTTP {})", target.shown(), endpoint.name, self.status);
        if !self.said.trim().is_empty() {
            message = format!("{message}: {}", target.quote(&self.said));
        }
        ModelError { usage: self.usage(), ..ModelError::new(kind, message).with_hint(hint) }
    }

    fn blame_request(&self, endpoint: &Endpoint, body: &Value) -> (ModelErrorKind, &str, String) {
        use ModelErrorKind::{BadReply, NoTools, Setup};
        let setting = |hint: String| (Setup, "refused a setting", hint);
        let extra: Vec<_> = endpoint.extra_body.keys().map(String::as_str).collect();
        if let Some(field) = self.blames(&extra) {
            setting(format!("change or remove `{field}` in `extra_body` in skillopt.toml"))
        } else if body["tools"].is_array() && self.mentions(&["tool", "function"]) {
            (NoTools, "refused the tools", "set `tools = false` in skillopt.toml".into())
        } else if self.blames(&["max_tokens", "max_completion_tokens"]).is_some() {
            setting("set `max_tokens` and `token_limit_field` in skillopt.toml to suit it".into())
        } else if self.mentions(&["model"]) && self.mentions(NO_SUCH_MODEL) {
            (Setup, "has no such model", NAME_HINT.into())
        } else {
            // Perhaps only this one prompt is at fault, so other calls may go on.
            (BadReply, "refused the request", REQUEST_HINT.into())
        }
    }
}

const CREDIT_HINT: &str = "add credit, or change `base_url` and `api_key_env` in skillopt.toml";
const RATE_HINT: &str =
    "try again later, or check the rate limits of the key and the `name` in skillopt.toml";
const OUTAGE_HINT: &str = "try again later, or raise `retries` in skillopt.toml";
const TOO_LONG_HINT: &str = "lower `context_tokens` in skillopt.toml to what the server takes";
const UNFINISHED_HINT: &str = "raise `max_tokens` in skillopt.toml, or choose another model";
const NAME_HINT: &str = "check that `name` in skillopt.toml is a model that the server has";
const REQUEST_HINT: &str = "if every call fails, check `name` and `extra_body` in skillopt.toml";
pub(super) const OTHER_MODEL_HINT: &str =
    "if this keeps happening, choose another model with `name` in skillopt.toml";

fn not_found_hint(target: &Target) -> String {
    if target.ends_in_v1() {
        format!("{NAME_HINT}, and check `base_url`")
    } else {
        format!("`base_url` may need /v1 at its end; if not, {NAME_HINT}")
    }
}

/// The error of an answer, of the first answer in an array, or of its first choice.
fn error_in(answer: &Value) -> Option<&Value> {
    let places = [&answer["error"], &answer[0]["error"], &answer["choices"][0]["error"]];
    places.into_iter().find(|error| match error {
        Value::Object(fields) => !fields.is_empty(),
        Value::String(text) => !text.is_empty(),
        _ => false,
    })
}

/// An error's message, without the copy of the request that validation errors carry.
fn words(error: &Value) -> String {
    let parts: Vec<_> = match error {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(words).collect(),
        Value::Object(fields) => {
            let keys = ["loc", "message", "msg", "detail", "metadata", "raw"];
            keys.iter().filter_map(|key| fields.get(*key)).map(words).collect()
        }
        _ => Vec::new(),
    };
    parts.join(" ").trim().to_owned()
}

/// Plain text as it is, and only the title of a web page.
fn page_text(body: &str) -> &str {
    if !body.starts_with('<') {
        return body;
    }
    body.split_once("<title>").and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default()
}

/// The status that an error inside a successful response stands for.
fn status_within(code: &str, clues: &str) -> u16 {
    let unknown = if clues.contains("unexpected endpoint") { 404 } else { 502 };
    code.parse().ok().filter(|code| (400..600).contains(code)).unwrap_or(unknown)
}

fn retry_after(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    if let Some(thousandfold) = header("retry-after-ms").and_then(seconds) {
        return Some(thousandfold / 1000);
    }
    let value = header("retry-after")?;
    seconds(value)
        .or_else(|| (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - now).to_std().ok())
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_of_retry_after_is_read() {
        let now = "2026-03-21T09:15:00Z".parse().unwrap();
        for (name, value, millis) in [
            ("retry-after", "2", Some(2000)),
            ("retry-after", "0.5", Some(500)),
            ("retry-after", "Sat, 21 Mar 2026 09:15:07 GMT", Some(7000)),
            ("retry-after-ms", "250", Some(250)),
            ("retry-after", "Sat, 21 Mar 2026 09:00:00 GMT", None),
            ("retry-after", "-1", None),
            ("retry-after", "NaN", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(retry_after(&headers, now).map(|wait| wait.as_millis()), millis, "{value}");
        }
        let gemini = json!([{"error": {"details": [{"retryDelay": "12s"}]}}]);
        let refusal = Refusal::new(429, &HeaderMap::new(), &gemini, "");
        assert_eq!(refusal.retry_after, Some(Duration::from_secs(12)));
    }
}
