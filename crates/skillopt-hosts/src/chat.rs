//! Chats as every host's reader gives them.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use skillopt_core::Intervention;

use crate::Host;

/// One conversation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chat {
    /// The host that kept it.
    pub host: Host,
    /// What the host calls it.
    pub name: String,
}

/// Who or what began a turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// A person.
    #[default]
    Person,
    /// A heartbeat or a cron job.
    Schedule,
    /// Another agent or a background task, with a request or a result.
    Agent,
    /// The host, for its own upkeep.
    Upkeep,
    /// A program that ran the host without a terminal, and never replied to an answer.
    Script,
}

/// A request and all that the agent did about it.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// Stays the same when the transcript is rewritten, compacted, forked or moved.
    pub id: String,
    /// Who or what began it.
    pub origin: Origin,
    /// Tells the people of a group chat apart. `None` is the agent's owner.
    pub sender: Option<String>,
    /// When it began. A time that the host stored without a zone is taken as UTC.
    pub time: Option<DateTime<Utc>>,
    /// How long it took.
    pub duration_ms: Option<u64>,
    /// The tokens that the model read and wrote.
    pub tokens: Option<u64>,
    /// The folder that the agent worked in.
    pub folder: Option<PathBuf>,
    /// The request as typed, without what the host added.
    pub input: String,
    /// Whether a picture, a recording or the like came with the request.
    pub has_media: bool,
    /// What the agent said last. Empty if it has not answered.
    pub answer: String,
    /// The tools that it called, in order.
    pub calls: Vec<Call>,
    /// The skills that were loaded or named, in order, except those read only to be edited.
    pub skills: Vec<SkillUse>,
    /// The names of the skills that it changed.
    pub edited_skills: Vec<String>,
    /// Whether the user stopped it.
    pub interrupted: bool,
    /// How many of the user's turns were taken back just before it, by a rewind or a reset.
    pub rewinds: usize,
    /// Where it starts in its file.
    pub(crate) offset: u64,
}

impl Turn {
    /// Whether no person asked for it.
    pub fn is_automated(&self) -> bool {
        self.origin != Origin::Person
    }

    /// Whether it has come to an end that the user saw.
    pub fn is_finished(&self) -> bool {
        self.interrupted || !self.answer.is_empty()
    }

    /// Whether this turn, if it is its sender's next one, is their reaction to `earlier`. Going
    /// back to an older point of the chat is not, unless it is to ask the same again.
    pub fn reacts_to(&self, earlier: &Turn) -> bool {
        !self.is_automated()
            && !earlier.is_automated()
            && self.sender == earlier.sender
            && (self.rewinds == 0 || (self.rewinds == 1 && self.input == earlier.input))
    }
}

/// One call of a tool.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The tool's name.
    pub name: String,
    /// Its arguments as the host stored them, usually JSON.
    pub arguments: String,
    /// What it gave back.
    pub result: String,
    /// Whether it failed.
    pub error: bool,
    /// The name of the skill that it loaded.
    pub loads_skill: Option<String>,
    /// What the user did about it while the turn ran.
    pub intervention: Option<Intervention>,
    pub(crate) id: String,
    pub(crate) returned: bool,
    pub(crate) layer: Layer,
}

impl Call {
    pub(crate) fn is_script(&self) -> bool {
        matches!(self.layer, Layer::Script { .. })
    }
}

/// A call's place in code mode, while its turn is being read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum Layer {
    /// The model called a real tool.
    #[default]
    Direct,
    /// The model ran a script.
    Script { source: String, printed: Vec<String> },
    /// The script before it called a real tool.
    Nested,
}

/// How a skill came into a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Load {
    /// The agent read it, which it also does before an edit.
    Read,
    /// The user or the agent asked the host to apply it.
    Invoked,
    /// The user typed `/name` or `$name`, which means a skill only if there is one of that name.
    Mentioned,
}

/// A skill that a turn loaded or named.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SkillUse {
    /// The name of its folder.
    pub name: String,
    /// How it came in.
    pub load: Load,
    /// Its folder as the transcript gives it, which may start with `~`.
    pub folder: Option<PathBuf>,
    /// The plugin that it belongs to.
    pub plugin: Option<String>,
    /// The transcript's copy of the whole file, or of all that follows its frontmatter.
    pub text: Option<String>,
    /// The index of the call that loaded it.
    pub(crate) call: Option<usize>,
}

impl SkillUse {
    /// A use of the skill called `name`, `plugin:name` or `category/name`.
    pub(crate) fn named(name: &str, load: Load) -> Self {
        let (plugin, name) = name.rsplit_once(':').map_or((None, name), |(p, n)| (Some(p), n));
        let name = name.trim().trim_end_matches('/').rsplit('/').next().unwrap_or_default().into();
        Self { name, load, folder: None, plugin: plugin.map(Into::into), text: None, call: None }
    }

    /// A use of the skill in `folder`.
    pub(crate) fn in_folder(folder: &str, load: Load) -> Self {
        let folder = folder.trim().replace('\\', "/");
        let name = folder.trim_end_matches('/').rsplit('/').next().unwrap_or_default().into();
        Self { name, load, folder: Some(folder.into()), plugin: None, text: None, call: None }
    }

    pub(crate) fn with_text(mut self, text: &str) -> Self {
        self.text = Some(text.to_owned());
        self
    }
}
