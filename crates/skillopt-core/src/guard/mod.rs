//! What an edit may not do, however well it scores. Guards judge only the change, never the skill.

mod change;
pub(crate) mod foreign;
mod quotes;
mod rules;
mod sections;

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use skillopt_base::redact;
use skillopt_base::text::words;

pub(crate) use change::{Change, bare, unified_diff};
pub(crate) use quotes::{Quotes, owner_of_file};
pub(crate) use rules::{conflict_with_rules, estimate_rules};
pub(crate) use sections::check_protected;

use crate::{Case, Document, pattern};

/// Any skill may grow by this much in one edit.
pub(crate) const USUAL_GROWTH_CHARS: usize = 600;
/// A long skill may grow by a fifth, up to this. No edit adds or removes more.
pub(crate) const MAX_GROWTH_CHARS: usize = 2_000;
/// Once the rules that rounds have added reach this size, they add one sentence at a time.
const OWN_RULES_CHARS: usize = 4_000;
const SENTENCE_CHARS: usize = 240;

/// The guard that refused an edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Guard {
    /// It touches the frontmatter, the self-optimization section or a protected one.
    Protected,
    /// It adds or removes too much.
    Size,
    /// It changes more than one aspect.
    OneAspect,
    /// It copies text from a case.
    CopiedText,
    /// It adds a secret.
    Secret,
    /// It adds a URL that neither the skill nor the user gave.
    NewUrl,
    /// It adds a shell command that neither the skill nor the user gave.
    NewCommand,
    /// It adds characters that a reader cannot see.
    HiddenText,
    /// It removes or rewords a prohibition.
    Prohibition,
    /// It works against an immutable rule of `SOUL.md`.
    ImmutableRule,
    /// It was rolled back before, and the evidence is much the same.
    Repeat,
    /// It is not in the skill's language.
    Language,
}

/// Why an edit is refused. It quotes nothing of the edit, which may hold chat or a secret.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Refusal {
    pub guard: Guard,
    pub why: String,
}

impl Refusal {
    pub fn new(guard: Guard, why: impl Into<String>) -> Self {
        Self { guard, why: why.into() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

/// The guards that need no model, for one skill and its cases.
pub(crate) struct Guards<'a> {
    live: &'a Document,
    pub quotes: Quotes,
    /// The skill and all that the user typed.
    trusted: String,
    /// The lines of the skill that earlier rounds added.
    own_lines: Vec<String>,
}

impl<'a> Guards<'a> {
    pub fn new(live: &'a Document, cases: &[Case], own_lines: Vec<String>) -> Self {
        let trusted = foreign::trusted_text(live, cases);
        Self { live, quotes: Quotes::new(cases, live.text()), trusted, own_lines }
    }

    pub fn check(&self, candidate: &Document) -> Result<Change, Refusal> {
        let change = Change::between(self.live, candidate);
        // First, because a text that these refuse must not be stored.
        if self.adds_secret(candidate) {
            return Err(Refusal::new(Guard::Secret, "it adds a key, token or password"));
        }
        if let Some(case) = self.quotes.copied_in(&change.added) {
            return Err(Refusal::new(
                Guard::CopiedText,
                format!("it copies text from case {case}"),
            ));
        }
        // Text outside the section can make it unreadable too, by looking like another.
        let measures = |it: &Document| (change::protected_parts(it), it.tuning().is_ok());
        if measures(self.live) != measures(candidate) {
            let why = "it changes the frontmatter or the self-optimization section";
            return Err(Refusal::new(Guard::Protected, why));
        }
        check_protected(self.live, candidate)?;
        self.check_size(&change, candidate)?;
        if change.sections > 1 {
            let why = format!("it changes {} sections, and a round tests one", change.sections);
            return Err(Refusal::new(Guard::OneAspect, why));
        }
        foreign::check(&change.added, &self.trusted)?;
        if self.drops_prohibition(candidate) {
            return Err(Refusal::new(
                Guard::Prohibition,
                "it removes or rewords a \"never…\" rule",
            ));
        }
        Ok(change)
    }

    /// Whether the change only takes out lines that earlier rounds put in.
    pub fn only_drops_own_lines(&self, change: &Change) -> bool {
        let is_own = |line| self.own_lines.iter().any(|own| own == change::bare(line));
        change.added.is_empty() && !change.removed.is_empty() && change.removed.lines().all(is_own)
    }

    fn adds_secret(&self, candidate: &Document) -> bool {
        let marks = |document: &Document| document.text().matches(redact::MARK).count();
        // The proposer reads the skill redacted, and could write the mark over a real key.
        (marks(candidate) > marks(self.live) && !redact::secrets(self.live.text()).is_empty())
            || redact::secrets(candidate.text()).iter().any(|s| !self.live.text().contains(s))
    }

    fn check_size(&self, change: &Change, candidate: &Document) -> Result<(), Refusal> {
        let [body, added, removed] =
            [&self.live.body(), &change.added, &change.removed].map(|text| text.chars().count());
        let own: usize = self.own_lines.iter().map(|line| line.chars().count()).sum();
        let growth = match own < OWN_RULES_CHARS {
            true => (body / 5).clamp(USUAL_GROWTH_CHARS, MAX_GROWTH_CHARS),
            false => SENTENCE_CHARS,
        };
        let size = |document: &Document| document.text().chars().filter(|&c| c != '\r').count();
        // A changed line counts whole on both sides, so only the difference is held to the limits.
        let why = if added > removed + growth {
            format!("it adds {} characters, and the limit is {growth}", added - removed)
        } else if removed > added + (body / 2).clamp(SENTENCE_CHARS, MAX_GROWTH_CHARS) {
            format!("it removes {} of the skill's {body} characters", removed - added)
        } else if size(candidate) > size(self.live) + 2 * growth {
            "it pads the skill with blank space".into()
        } else if change.rewritten > MAX_GROWTH_CHARS {
            format!("it rewrites more than {MAX_GROWTH_CHARS} characters")
        } else if candidate.body().is_empty() {
            "it leaves the skill without instructions".into()
        } else {
            return Ok(());
        };
        Err(Refusal::new(Guard::Size, why))
    }

    fn drops_prohibition(&self, candidate: &Document) -> bool {
        let kept = prohibitions(&candidate.body());
        let own: Vec<_> = self.own_lines.iter().flat_map(|line| prohibitions(line)).collect();
        prohibitions(&self.live.body())
            .iter()
            .any(|rule| !kept.contains(rule) && !own.contains(rule))
    }
}

/// The words of each sentence that forbids something. One in a comment or struck out is gone.
pub(crate) fn prohibitions(text: &str) -> Vec<Vec<String>> {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s:<!--.*?-->)|~~[^~\n]+~~"));
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?]\s|[。！？\n]"));
    static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix) \b(?: never | (?:do|must|shall|should|may)\W+not | (?:don|mustn|shouldn)['’]?t
            | forbidden | prohibited | under\sno\scircumstances )\b
            | 永远不 | 永遠不 | [绝絕决]对?不 | 不[要得准许許可能] | [禁严嚴][止禁] | [切请請]勿",
        )
    });
    let visible = HIDDEN.replace_all(text, "");
    let sentences = END.split(&visible).filter(|sentence| FORBIDS.is_match(sentence));
    sentences.map(|sentence| words(change::bare(sentence))).collect()
}

#[cfg(test)]
mod tests;
