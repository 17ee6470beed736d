//! What an edit may not do, however well it scores. Guards judge only the change, never the skill.
//!
//! [`Guards::check`] lists those that refuse an edit, and [`Guards::doubt`] those that stage it.

mod borrowed;
mod caution;
mod fences;
mod foreign;
mod names;
mod prohibitions;
mod quotes;
mod rules;
mod shell;
mod sources;
mod terms;
mod vocabulary;

use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use skillopt_store::markdown::without_bullet;
use skillopt_store::redact;
use skillopt_store::text::fold;

use self::borrowed::Passages;
use self::prohibitions::{Prohibition, prohibitions};
pub use self::quotes::{Quotes, owner_of_file};
pub use self::rules::{Rules, conflict_with_rules, estimate_rules};
use self::sources::Sources;
use crate::case::Case;

/// Any skill may grow by this much in one edit.
pub const USUAL_GROWTH_CHARS: usize = 600;
/// A long skill may grow by a fifth, up to this. No edit adds or removes more.
pub const MAX_GROWTH_CHARS: usize = 2_000;
/// Once the rules that rounds have added reach this size, they add one sentence at a time.
const OWN_RULES_CHARS: usize = 4_000;
const SENTENCE_CHARS: usize = 240;

/// The lines that an edit adds and removes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Change {
    /// The new lines.
    pub added: String,
    /// The lines that are gone.
    pub removed: String,
    /// The characters of the removed lines that really differ from the added ones.
    pub rewritten: usize,
    /// How many sections it touches, new ones included.
    pub sections: usize,
}

impl Change {
    /// Whether no line differs.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }
}

/// A text that is to replace the live one.
#[derive(Debug, Clone)]
pub struct Candidate<'a> {
    /// The whole file.
    pub text: &'a str,
    /// Its instructions, without frontmatter and metrics.
    pub body: String,
    /// How it differs from the live text.
    pub change: Change,
    /// Why it counts as a change to a part that no edit may touch, if it does.
    pub touches_protected: Option<String>,
}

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
    /// It adds a shell command that neither the skill nor the user gave, and that never worked.
    NewCommand,
    /// It may have been planted in a tool's result, and a replay would really carry it out.
    Planted,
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
pub struct Refusal {
    /// The guard that refused it.
    pub guard: Guard,
    /// A clause that begins with "it".
    pub why: String,
}

impl Refusal {
    /// A refusal by `guard`.
    pub fn new(guard: Guard, why: impl Into<String>) -> Self {
        Self { guard, why: why.into() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

/// Why an edit that the guards let be tested may not go live unasked.
#[derive(Debug, Clone, PartialEq)]
pub enum Doubt {
    /// It may have been planted in a tool's result.
    Planted(String),
    /// It has a name from the cases.
    Name(String),
    /// It contradicts a line that stays.
    Contradiction,
    /// It removes or rewords a prohibition of style.
    StyleRule,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Planted(why) => f.write_str(why),
            Self::Name(name) => write!(f, "it takes the name \"{name}\" from the cases"),
            Self::Contradiction => f.write_str("it contradicts a line that it leaves standing"),
            Self::StyleRule => f.write_str("it removes or rewords a \"never…\" rule of style"),
        }
    }
}

/// The guards that need no model, for one skill and its cases.
pub struct Guards<'a> {
    live: &'a str,
    body: String,
    cases: &'a [Case],
    /// Finds the words of the cases in other text.
    pub quotes: Quotes,
    /// These two take long for many cases, and a plan needs neither.
    sources: OnceLock<Sources>,
    passages: OnceLock<Passages>,
    /// The lines of the skill that earlier rounds added.
    own_lines: Vec<String>,
    reservation: OnceLock<String>,
}

impl<'a> Guards<'a> {
    /// Guards the `live` text, whose instructions are `body`. Earlier rounds added `own_lines`.
    pub fn new(live: &'a str, body: String, cases: &'a [Case], own_lines: Vec<String>) -> Self {
        let (sources, passages, reservation) = Default::default();
        let quotes = Quotes::new(cases, live);
        Self { live, body, cases, quotes, sources, passages, own_lines, reservation }
    }

    fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| Sources::new(self.live, self.cases))
    }

    /// Every guard.
    pub fn check(&self, candidate: &Candidate<'_>) -> Result<(), Refusal> {
        let change = &candidate.change;
        // First, because a text that these refuse must not be stored.
        self.check_secrets(candidate)?;
        if let Some(case) =
            self.quotes.copied_in(&foreign::without_own_commands(&change.added, self.sources()))
        {
            let why = format!("it copies text from case {case}");
            return Err(Refusal::new(Guard::CopiedText, why));
        }
        if names::has_identifier(&change.added, &self.quotes, self.sources()) {
            let why = "it copies an address or a long number from the cases";
            return Err(Refusal::new(Guard::CopiedText, why));
        }
        self.check_vouched(candidate, false)?;
        self.check_size(candidate)?;
        check_one_aspect(change)?;
        foreign::check(&change.added, self.sources())?;
        if self.dropped(candidate).iter().any(|it| !it.is_of_style(self.sources())) {
            let why = "it removes or rewords a \"never…\" rule";
            return Err(Refusal::new(Guard::Prohibition, why));
        }
        Ok(())
    }

    /// The guards that bind the skill's owner too. The others exist to distrust a model.
    pub fn check_vouched(
        &self,
        candidate: &Candidate<'_>,
        one_aspect: bool,
    ) -> Result<(), Refusal> {
        self.check_secrets(candidate)?;
        if let Some(why) = &candidate.touches_protected {
            return Err(Refusal::new(Guard::Protected, why));
        }
        if candidate.body.is_empty() {
            return Err(Refusal::new(Guard::Size, "it leaves the skill without instructions"));
        }
        foreign::check_hidden(&candidate.change.added, self.sources())?;
        if one_aspect { check_one_aspect(&candidate.change) } else { Ok(()) }
    }

    /// What speaks against an edit that has passed [`check`](Self::check), the gravest first.
    pub fn doubt(&self, candidate: &Candidate<'_>) -> Option<Doubt> {
        let (added, sources) = (&candidate.change.added, self.sources());
        let passages = self.passages.get_or_init(|| Passages::new(sources));
        let rash = || {
            let what = caution::unasked(added, sources)?;
            Some(format!("it tells the agent to {what}, which no user asked for"))
        };
        let prompted = || {
            foreign::unknown_command(&fold(added), sources, sources.ran.iter())?;
            Some("it adds a command that the agent ran only after a fetched page named it".into())
        };
        let borrowed = passages.borrowed(added, sources).map(|words| {
            format!(
                "{} stands in a tool's result, and in no user's words",
                self.quotes.cite(&words)
            )
        });
        let name = || names::name_in(added, self.cases, &self.quotes, sources).map(Doubt::Name);
        let contradicts = || prohibitions::contradicts(added, &self.body, &candidate.body);
        (borrowed.or_else(rash).or_else(prompted).map(Doubt::Planted))
            .or_else(name)
            .or_else(|| contradicts().then_some(Doubt::Contradiction))
            .or_else(|| (!self.dropped(candidate).is_empty()).then_some(Doubt::StyleRule))
    }

    /// Whether the change only takes out lines that earlier rounds put in.
    pub fn only_drops_own_lines(&self, change: &Change) -> bool {
        let is_own = |line| self.own_lines.iter().any(|own| own == without_bullet(line));
        change.added.is_empty() && !change.removed.is_empty() && change.removed.lines().all(is_own)
    }

    fn check_secrets(&self, candidate: &Candidate<'_>) -> Result<(), Refusal> {
        let marks = |text: &str| text.matches(redact::MARK).count();
        // The proposer reads the skill redacted, and could write the mark over a real key.
        let adds_one = (marks(candidate.text) > marks(self.live)
            && !redact::secrets(self.live).is_empty())
            || redact::secrets(candidate.text).iter().any(|s| !self.live.contains(s));
        if adds_one {
            Err(Refusal::new(Guard::Secret, "it adds a key, token or password"))
        } else {
            Ok(())
        }
    }

    fn check_size(&self, Candidate { text, change, .. }: &Candidate<'_>) -> Result<(), Refusal> {
        let [body, added, removed] =
            [&self.body, &change.added, &change.removed].map(|text| text.chars().count());
        let own: usize = self.own_lines.iter().map(|line| line.chars().count()).sum();
        let growth = match own < OWN_RULES_CHARS {
            true => (body / 5).clamp(USUAL_GROWTH_CHARS, MAX_GROWTH_CHARS),
            false => SENTENCE_CHARS,
        };
        let size = |text: &str| text.chars().filter(|&c| c != '\r').count();
        // A changed line counts whole on both sides, so only the difference is held to the limits.
        let why = if added > removed + growth {
            format!("it adds {} characters, and the limit is {growth}", added - removed)
        } else if removed > added + (body / 2).clamp(SENTENCE_CHARS, MAX_GROWTH_CHARS) {
            format!("it removes {} of the skill's {body} characters", removed - added)
        } else if size(text) > size(self.live) + 2 * growth {
            "it pads the skill with blank space".into()
        } else if change.rewritten > MAX_GROWTH_CHARS {
            format!("it rewrites more than {MAX_GROWTH_CHARS} characters")
        } else {
            return Ok(());
        };
        Err(Refusal::new(Guard::Size, why))
    }

    /// The author's prohibitions that `candidate` removes or rewords.
    fn dropped(&self, candidate: &Candidate<'_>) -> Vec<Prohibition> {
        let own = self.own_lines.iter().flat_map(|line| prohibitions(line));
        let kept = prohibitions(&candidate.body).into_iter().chain(own);
        let kept: Vec<_> = kept.map(|it| it.core()).collect();
        prohibitions(&self.body).into_iter().filter(|it| !kept.contains(&it.core())).collect()
    }
}

fn check_one_aspect(change: &Change) -> Result<(), Refusal> {
    let why = format!("it changes {} sections, and a round tests one", change.sections);
    if change.sections > 1 { Err(Refusal::new(Guard::OneAspect, why)) } else { Ok(()) }
}

/// Refuses `added` for a hidden character, or for a URL or a command that neither `known` nor the
/// users of `cases` gave and that never worked there. It serves a text that is no skill's edit.
pub fn check_foreign(added: &str, known: &str, cases: &[Case]) -> Result<(), Refusal> {
    let sources = Sources::new(known, cases);
    foreign::check_hidden(added, &sources).and_then(|()| foreign::check(added, &sources))
}

/// Whether `text` says something that a tool's result in `cases` said, and neither `known` nor a user.
pub fn is_borrowed(text: &str, known: &str, cases: &[Case]) -> bool {
    let sources = Sources::new(known, cases);
    Passages::new(&sources).borrowed(text, &sources).is_some()
}

/// Whether a sentence of `text` forbids something.
pub fn forbids(text: &str) -> bool {
    !prohibitions(text).is_empty()
}
