//! Removes secrets from text and JSON before they are stored or sent.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// What stands where something was removed.
pub const MARK: &str = "[redacted]";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a built-in pattern is valid")
}

static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?-u:\b)(?:sk-|gh[pousr]_|xox[bp]-|hf_|AKIA|AIza)[A-Za-z0-9_-]{16,}"));
static EMAIL: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)[\w.+-]+@[\w-]+(?:\.[\w-]+)+"));
static PHONE: LazyLock<Regex> = LazyLock::new(|| regex(r"\+[0-9][0-9 -]{7,16}[0-9]"));

/// Replaces secrets, and personal details if asked, with [`MARK`].
#[derive(Clone, Default)]
pub struct Redactor {
    emails: bool,
    phones: bool,
    literals: Vec<String>,
}

impl Redactor {
    /// Whether e-mail addresses are removed too.
    #[must_use]
    pub fn with_emails(mut self, on: bool) -> Self {
        self.emails = on;
        self
    }

    /// Whether phone numbers are removed too.
    #[must_use]
    pub fn with_phones(mut self, on: bool) -> Self {
        self.phones = on;
        self
    }

    /// Also removes this exact value, such as the configured API key.
    #[must_use]
    pub fn with_literal(mut self, secret: impl Into<String>) -> Self {
        self.literals.extend(Some(secret.into()).filter(|secret| secret.len() >= 8));
        self
    }

    /// `text` without its secrets. It is borrowed if there were none.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        for (on, pattern) in [(true, &KEY), (self.emails, &EMAIL), (self.phones, &PHONE)] {
            if on && pattern.is_match(&text) {
                text = pattern.replace_all(&text, MARK).into_owned().into();
            }
        }
        for literal in &self.literals {
            if text.contains(literal) {
                text = text.replace(literal, MARK).into();
            }
        }
        text
    }

    /// Removes the secrets from every string in `value`.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.json(item)),
            _ => {}
        }
    }
}

impl std::fmt::Debug for Redactor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// The secrets in `text`, in order.
pub fn secrets(text: &str) -> Vec<&str> {
    KEY.find_iter(text).map(|found| found.as_str()).collect()
}
