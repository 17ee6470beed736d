//! Where each page is: at an address of the server, or at an anchor of the report.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use skillopt_store::text::digest;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// A page. Each text is the name of a skill, a bot or a run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Overview,
    Skill(String),
    Cases(String),
    Round(String, u32),
    Bots,
    Bot(String),
    Specs,
    SpecRun(String),
}

/// What an address says besides its place.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Which part of a long list, counted from 1.
    pub page: Option<usize>,
    /// Which part of the list of lessons.
    pub lessons: Option<usize>,
    /// Only the cases with this reaction, or with an `unsure` one.
    pub signal: Option<String>,
    /// Only the cases with these words.
    pub q: Option<String>,
    /// Only the case with this id.
    pub id: Option<String>,
    /// The case that an action is about, or has just been about.
    pub case: Option<String>,
    /// The fingerprint of what the page showed, which an action must still find.
    pub seen: Option<String>,
    /// Whether a page that would load again stands still.
    pub paused: bool,
    /// The number of the message that says what an action did.
    pub done: Option<usize>,
}

impl Options {
    /// What was chosen in a list, without what belongs to one action.
    pub fn filters(&self) -> Self {
        Self { case: None, seen: None, done: None, ..self.clone() }
    }
}

pub enum Links {
    /// Each address carries the token. A cookie would go to every other port of this host too.
    Live {
        token: String,
    },
    Report,
}

impl Place {
    /// Its element's id.
    pub fn id(&self) -> String {
        match self {
            Self::Overview => "overview".into(),
            Self::Skill(name) => format!("skill-{}", digest([name])),
            Self::Cases(name) => format!("skill-{}-cases", digest([name])),
            Self::Round(name, number) => format!("skill-{}-round-{number}", digest([name])),
            Self::Bots => "bots".into(),
            Self::Bot(name) => format!("bot-{}", digest([name])),
            Self::Specs => "specs".into(),
            Self::SpecRun(name) => format!("spec-{}", digest([name])),
        }
    }

    /// The first page of its section.
    pub fn section(&self) -> Self {
        match self {
            Self::Bots | Self::Bot(_) => Self::Bots,
            Self::Specs | Self::SpecRun(_) => Self::Specs,
            _ => Self::Overview,
        }
    }

    fn path(&self) -> String {
        match self {
            Self::Overview => "/".into(),
            Self::Skill(name) => format!("/skills/{}", encoded(name)),
            Self::Cases(name) => format!("/skills/{}/cases", encoded(name)),
            Self::Round(name, number) => format!("/skills/{}/rounds/{number}", encoded(name)),
            Self::Bots => "/bots".into(),
            Self::Bot(name) => format!("/bots/{}", encoded(name)),
            Self::Specs => "/specs".into(),
            Self::SpecRun(name) => format!("/specs/{}", encoded(name)),
        }
    }
}

impl Links {
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Live { .. })
    }

    /// For a form that is sent with GET, which drops its address's own query.
    pub fn token(&self) -> Option<&str> {
        if let Self::Live { token } = self { Some(token) } else { None }
    }

    pub fn to(&self, place: &Place) -> String {
        self.with(place, &Options::default())
    }

    pub fn with(&self, place: &Place, options: &Options) -> String {
        let Self::Live { token } = self else { return format!("#{}", place.id()) };
        let Options { page, lessons, signal, q, id, case, seen, paused, done } = options.clone();
        let values = [
            ("page", page.map(|page| page.to_string())),
            ("lessons", lessons.map(|page| page.to_string())),
            ("signal", signal),
            ("q", q.filter(|words| !words.is_empty())),
            ("id", id),
            ("case", case),
            ("seen", seen),
            ("paused", paused.then(|| "true".into())),
            ("done", done.map(|done| done.to_string())),
        ];
        let pair = |(key, value): (_, Option<String>)| Some(format!("&{key}={}", encoded(&value?)));
        format!(
            "{}?token={token}{}",
            place.path(),
            values.into_iter().filter_map(pair).collect::<String>()
        )
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}
