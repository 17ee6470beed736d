//! Removes secrets from text and JSON before they are stored or sent.
//!
//! # Removed
//!
//! - **Keys of a known shape**, wherever they stand: OpenAI, Anthropic and other `sk-` keys,
//!   GitHub, GitLab, Slack, AWS key ids, Google, Stripe, Hugging Face, npm, PyPI, Aliyun, Tencent
//!   and more (see `shapes.rs`); Telegram and Discord bot tokens; JWTs; the secret part of Slack,
//!   Discord, Teams, Feishu, DingTalk and WeCom webhooks.
//! - **Headers**: `Authorization`, `Bearer …`, `Basic …`, and the values in `Cookie`.
//! - **Private key blocks**, also with their start or their end cut off.
//! - **Credentials in URLs**: the password in any scheme, and parameters like `token=` or `sig=`.
//! - **Values given a secret's name** in env files, YAML, JSON, TOML, XML, code and tables. The
//!   vaguer the name, the more random the value must look: nearly any `password` goes, but a `key`
//!   only if it looks generated. Keys with no shape of their own, such as AWS secrets, go this way,
//!   or for standing right after their key id.
//! - **Command lines**: `--password x`, `curl -u user:x`, `mysql -px`, `sshpass -p x` and the like;
//!   SQL's `IDENTIFIED BY 'x'`.
//! - **Prose** in English and Chinese: "my password is …", "密码是…".
//! - **Card numbers, IBANs, and US and Chinese identity numbers.**
//! - If asked: e-mail addresses, phone numbers, and exact values.
//!
//! These are also found in JSON that is itself in a string, with `\"`, `\n` and `\uXXXX` escapes.
//!
//! # Kept
//!
//! Hashes, UUIDs and ids that have no secret's name; paths, dates and versions; code that only
//! handles a secret (`password = read()`); placeholders (`${KEY}`, `<your-key>`, `sk-xxxx…`).
//!
//! # Not caught
//!
//! - A secret with neither a known shape nor a name beside it, such as a password sent alone in
//!   reply to a question, or one in a column of a CSV file.
//! - A secret that is encoded (base64, percent signs) or split across lines or fields.
//! - An unquoted password of several words or of Chinese characters; a single ordinary word where
//!   it could as well be a variable or part of the sentence; prose in other languages.
//! - Names, addresses, and other countries' identity numbers. Phone numbers need a country code,
//!   a label, or the usual North American, British or Chinese layout.

mod command;
mod cursor;
mod escapes;
mod header;
mod json;
mod link;
mod looks;
mod name;
mod numbers;
mod pem;
mod personal;
#[cfg(test)]
mod properties;
mod scan;
mod shapes;
#[cfg(test)]
mod tests;
mod url;
mod value;

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

/// What stands where something was removed.
pub const MARK: &str = "[redacted]";

/// Shorter "keys" are the dummies that local servers take, like `none`, and are ordinary words.
const MIN_LITERAL_LEN: usize = 8;

/// Removing one secret can lay bare another that was glued to it. Real text settles in one pass;
/// the cap keeps the time linear on any text.
const MAX_PASSES: usize = 8;

/// The bytes of a text that hold a secret.
type Span = std::ops::Range<usize>;

/// Replaces secrets, and personal details if asked, with [`MARK`].
///
/// ```
/// use skillopt_store::redact::Redactor;
///
/// let redactor = Redactor::default().with_emails(true);
/// let text = redactor.text("I am ada@example.com and my password is tulip42.");
/// assert_eq!(text, "I am [redacted] and my password is [redacted].");
/// ```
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

    /// Also removes this exact value, such as the configured API key, if it has 8 bytes or more.
    #[must_use]
    pub fn with_literal(mut self, secret: impl Into<String>) -> Self {
        let secret = secret.into();
        let secret = secret.trim();
        if secret.len() >= MIN_LITERAL_LEN {
            let quoted = Value::from(secret).to_string();
            self.literals.extend([secret, &quoted[1..quoted.len() - 1]].map(String::from));
            self.literals.dedup();
        }
        self
    }

    /// `text` without its secrets. It is borrowed if there were none.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        for _ in 0..MAX_PASSES {
            let spans = self.find(&text);
            if spans.is_empty() {
                break;
            }
            text = replace(&text, &spans).into();
        }
        text
    }

    /// Removes the secrets from every string and object key in `value`, and the values that are
    /// secret by their place: under a key like `password`, or after `--password` in an array.
    pub fn json(&self, value: &mut Value) {
        json::redact(self, value, None);
    }

    /// What to remove from `text`, in order and without overlaps.
    fn find(&self, text: &str) -> Vec<Span> {
        let mut spans = escapes::find_through(text, |text| {
            let mut spans = scan::secrets(text);
            spans.extend(numbers::find(text));
            if self.emails {
                spans.extend(personal::emails(text));
            }
            if self.phones {
                spans.extend(personal::phones(text));
            }
            spans
        });
        for literal in &self.literals {
            spans.extend(text.match_indices(literal).map(|(at, _)| at..at + literal.len()));
        }
        spans.retain(|span| !MARK.contains(&text[span.clone()]) || !in_mark(text, span));
        merge(spans)
    }
}

/// Counts the literals rather than showing them, since they are secrets.
impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor")
            .field("emails", &self.emails)
            .field("phones", &self.phones)
            .field("literals", &self.literals.len())
            .finish()
    }
}

/// The secrets in `text`, in order.
pub fn secrets(text: &str) -> Vec<&str> {
    Redactor::default().find(text).into_iter().map(|span| &text[span]).collect()
}

fn in_mark(text: &str, span: &Span) -> bool {
    (span.end.saturating_sub(MARK.len())..=span.start)
        .any(|at| text.as_bytes()[at..].starts_with(MARK.as_bytes()))
}

fn merge(mut spans: Vec<Span>) -> Vec<Span> {
    spans.retain(|span| !span.is_empty());
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    spans
}

fn replace(text: &str, spans: &[Span]) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut from = 0;
    for span in spans {
        clean.push_str(&text[from..span.start]);
        clean.push_str(MARK);
        from = span.end;
    }
    clean + &text[from..]
}
