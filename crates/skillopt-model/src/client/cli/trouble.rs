//! Tells a failure that needs a person, or hours of waiting, from one that passes.

use std::sync::LazyLock;

use regex::RegexSet;

use super::Cli;
use crate::client::ModelError;
use crate::client::ModelErrorKind::{self, Auth, Quota, Setup, TooLong, Unavailable};
use skillopt_store::redact::Redactor;
use skillopt_store::text::{one_line, shorten};

/// Neither program has error codes, so their words decide. The first match counts.
const SIGNS: [(&str, ModelErrorKind); 9] = [
    (r"not your usage limit|temporarily limiting", Unavailable),
    (r"usage.limit|hit your [\w' -]*limit|(hour|session|weekly|opus|sonnet) limit reached", Quota),
    (r"credit balance|out of (credits|extra usage|usage)|quota|spend(ing)? (cap|limit)", Quota),
    (r"not logged in|/login|(log|sign)(ging|ing)? ?in again|invalid (x-)?api.key", Auth),
    (r"authenticat|unauthorized|token (has )?(expired|been revoked)|refresh token", Auth),
    (r"missing environment variable|(status|error):? 40[13]\b", Auth),
    (r"prompt is too long|context (window|length)|context_length", TooLong),
    (r"unknown (option|feature)|unexpected argument|error loading config", Setup),
    (r"selected model|model.{0,60}(not (found|supported)|does not exist)|status:? 404\b", Setup),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(SIGNS.map(|(sign, _)| format!("(?i){sign}")))
        .expect("built-in patterns are valid")
});

impl Cli {
    /// Classes what the program said of a failure: [`Quota`] for a usage limit, [`Auth`] for a
    /// login, and [`Unavailable`] for all that may pass. Never give it a model's answer, which
    /// may speak of limits too.
    pub fn explain(self, said: &str) -> ModelError {
        let kind = PATTERNS.matches(said).iter().next().map_or(Unavailable, |at| SIGNS[at].1);
        let hint = match (kind, self) {
            (Quota, _) => "wait until the limit resets".into(),
            (Auth, Self::Claude) => "log in with `claude auth login`".into(),
            (Auth, Self::Codex) => "log in with `codex login`, or check its provider's key".into(),
            (TooLong, _) => "lower `context_tokens` under [model] in skillopt.toml".into(),
            (Setup, _) => format!("check the model's name, and that `{self}` is up to date"),
            _ => format!("try again later, and check that `{self}` works by hand"),
        };
        let said = one_line(&shorten(&Redactor::default().text(said), 400));
        ModelError::new(kind, format!("`{self}` failed: {said}")).with_hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_and_logins_are_told_from_what_passes() {
        for (said, kind) in [
            ("You've hit your limit · resets 7pm (Europe/Oslo)", Quota),
            ("You've hit your session limit · resets 5:30pm", Quota),
            ("You’ve hit your usage limit. Try again at 12:16 PM.", Quota),
            ("Claude AI usage limit reached|1753077600", Quota),
            ("Credit balance is too low", Quota),
            ("Quota exceeded. Check your plan and billing details.", Quota),
            ("Not logged in · Please run /login", Auth),
            ("unexpected status 401 Unauthorized: no", Auth),
            ("Missing environment variable: `LOCAL_KEY`.", Auth),
            ("Prompt is too long", TooLong),
            ("error: unknown option '--tools'", Setup),
            ("There's an issue with the selected model (x).", Setup),
            (
                "API Error: Server is temporarily limiting requests (not your usage limit)",
                Unavailable,
            ),
            ("exceeded retry limit, last status: 429 Too Many Requests", Unavailable),
            ("API Error: 529 Overloaded, request req_401", Unavailable),
            ("stream disconnected before completion", Unavailable),
        ] {
            assert_eq!(Cli::Claude.explain(said).kind, kind, "{said}");
        }
    }
}
