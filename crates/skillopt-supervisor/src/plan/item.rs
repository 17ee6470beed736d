//! The four kinds of item.

use serde::{Deserialize, Serialize};
use skillopt_store::redact::Redactor;
use skillopt_store::text::{digest, one_line, shorten, similarity};

use super::{Citation, Decision, Ruling, Target, Trial};
use crate::layout::Names;
use crate::markdown::same;
use crate::redacted;

/// Two items whose words are this much alike say the same.
const ALIKE: f64 = 0.6;

/// A way of working, for `AGENTS.md` or `TOOLS.md`, or of speaking, for `SOUL.md`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Method {
    pub id: String,
    pub scene: String,
    pub current: String,
    pub suggested: String,
    /// The line that it takes the place of.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub old: String,
    pub target_file: String,
    pub priority: String,
    pub gate: Option<Trial>,
    pub evidence: Vec<Citation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[serde(alias = "Add", alias = "ADD")]
    Add,
    #[serde(alias = "Update", alias = "UPDATE")]
    Update,
    #[serde(alias = "Remove", alias = "REMOVE", alias = "delete")]
    Remove,
    #[serde(alias = "Move", alias = "MOVE")]
    Move,
}

/// A change to `MEMORY.md`. For a removal or a move, `content` is the entry that goes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MemoryUpdate {
    #[serde(default)]
    pub id: String,
    pub action: Action,
    #[serde(default)]
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub section: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub old: String,
    pub content: String,
    /// The heading that a moved entry goes under.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub to: String,
    /// The file, if it is another than `MEMORY.md`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub file: String,
    #[serde(default)]
    pub evidence: Vec<Citation>,
}

/// A change to `USER.md`. Without a `field`, `old` and `new` are whole entries.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct UserUpdate {
    pub id: String,
    pub field: String,
    #[serde(deserialize_with = "crate::or_default")]
    pub old: String,
    #[serde(deserialize_with = "crate::or_default")]
    pub new: String,
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub section: String,
    pub evidence: Vec<Citation>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct NewSkill {
    pub id: String,
    pub name: String,
    pub reason: String,
    pub skill_content: String,
    pub gate: Option<Trial>,
    pub evidence: Vec<Citation>,
    /// The pages that were read for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// The content of its `eval/cases.jsonl`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cases: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Method(Method),
    Memory(MemoryUpdate),
    User(UserUpdate),
    Skill(NewSkill),
}

/// What an item changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ItemKind {
    /// A way of working.
    Method,
    /// Long-term memory.
    Memory,
    /// The user's profile.
    User,
    /// A new skill.
    Skill,
}

/// An item of a plan, as it is shown.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ItemView {
    /// Its id within the plan.
    pub id: String,
    /// What it changes.
    pub kind: ItemKind,
    /// What it is about, on one line.
    pub title: String,
    /// Why it is proposed.
    pub why: String,
    /// The headings and entries that it stands under, as in `People > Ann`.
    pub section: String,
    /// The text that it takes out.
    pub removes: String,
    /// The text that it puts in.
    pub adds: String,
    /// What it rests on.
    pub evidence: Vec<Citation>,
    /// What replays showed. Memory is not replayed.
    pub gate: Option<Trial>,
    /// What has become of it.
    pub decision: Decision,
    /// The same in words, which also tell that its plan was closed without a decision.
    pub standing: String,
    /// The reason that was given for that.
    pub reason: String,
    /// The file that it goes to. That is known only on the bot's machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl ItemView {
    /// The reason for the decision, unless it only repeats the plan's own. That is what is logged
    /// for an item that was accepted without a word.
    pub fn own_reason(&self) -> &str {
        if self.reason == one_line(&self.why) { "" } else { &self.reason }
    }

    /// Identifies all that accepting it would do.
    pub fn fingerprint(&self) -> String {
        let file = self.file.as_deref().unwrap_or_default();
        digest([&self.id, file, &self.section, &self.removes, &self.adds])
    }
}

impl Item {
    pub fn id(&self) -> &str {
        match self {
            Self::Method(Method { id, .. })
            | Self::Memory(MemoryUpdate { id, .. })
            | Self::User(UserUpdate { id, .. })
            | Self::Skill(NewSkill { id, .. }) => id,
        }
    }

    pub fn kind(&self) -> ItemKind {
        match self {
            Self::Method(_) => ItemKind::Method,
            Self::Memory(_) => ItemKind::Memory,
            Self::User(_) => ItemKind::User,
            Self::Skill(_) => ItemKind::Skill,
        }
    }

    pub fn evidence_mut(&mut self) -> &mut Vec<Citation> {
        match self {
            Self::Method(Method { evidence, .. })
            | Self::Memory(MemoryUpdate { evidence, .. })
            | Self::User(UserUpdate { evidence, .. })
            | Self::Skill(NewSkill { evidence, .. }) => evidence,
        }
    }

    pub fn title(&self) -> String {
        let title = match self {
            Self::Method(it) => it.scene.clone(),
            Self::Memory(it) if self.removes().is_empty() => format!("Add: {}", it.content),
            Self::Memory(it) if it.action == Action::Move => {
                format!("Move to {}: {}", it.to, it.content)
            }
            Self::Memory(it) => format!("{:?}: {}", it.action, it.content),
            Self::User(it) if it.new.is_empty() => format!("Remove: {}", it.old),
            Self::User(it) if it.field.is_empty() => it.new.clone(),
            Self::User(it) => format!("{}: {}", it.field, it.new),
            Self::Skill(it) => it.name.clone(),
        };
        shorten(&one_line(&redacted(&title)), 70).into_owned()
    }

    pub fn why(&self) -> &str {
        match self {
            Self::Method(it) => &it.current,
            Self::Memory(MemoryUpdate { reason, .. })
            | Self::User(UserUpdate { reason, .. })
            | Self::Skill(NewSkill { reason, .. }) => reason,
        }
    }

    pub fn section(&self) -> &str {
        match self {
            Self::Memory(MemoryUpdate { section, .. }) | Self::User(UserUpdate { section, .. }) => {
                section
            }
            Self::Method(_) | Self::Skill(_) => "",
        }
    }

    /// The file of a change to the memory, if that is not the usual one.
    pub fn other_file(&self) -> &str {
        if let Self::Memory(it) = self { it.file.trim() } else { "" }
    }

    pub fn removes(&self) -> &str {
        match self {
            Self::Memory(it) if matches!(it.action, Action::Remove | Action::Move) => &it.content,
            Self::Method(Method { old, .. })
            | Self::Memory(MemoryUpdate { old, .. })
            | Self::User(UserUpdate { old, .. }) => old,
            Self::Skill(_) => "",
        }
    }

    pub fn adds(&self) -> &str {
        match self {
            Self::Method(it) => &it.suggested,
            Self::Memory(it) if it.action == Action::Remove => "",
            Self::Memory(it) => &it.content,
            Self::User(it) => &it.new,
            Self::Skill(it) => &it.skill_content,
        }
    }

    /// All of the item that can end up in a file of the bot.
    pub fn written(&self) -> String {
        // Only an addition can make a heading. To the patterns, `>` would be a shell's.
        let section = self.section().replace(" > ", "\n\n");
        let labels = match self {
            Self::Method(it) => format!("{}\n\n", it.scene),
            Self::Memory(it) if it.action == Action::Move => format!("{}\n\n", it.to),
            // On one line, as in the file: a name like `Password` makes its value a secret.
            Self::User(it) if !it.field.is_empty() => format!("{section}\n\n{}: ", it.field),
            Self::Memory(_) | Self::User(_) if self.removes().trim().is_empty() => section + "\n\n",
            Self::Memory(_) | Self::User(_) => String::new(),
            Self::Skill(it) => format!("{}\n\n", it.name),
        };
        (labels + self.adds()).trim().to_owned()
    }

    /// What the item lacks.
    pub(super) fn check(&self) -> Result<(), String> {
        let needed = match self {
            Self::Method(it) => vec![("scene", &it.scene), ("suggested", &it.suggested)],
            Self::Memory(it) if it.action == Action::Move => {
                vec![("content", &it.content), ("to", &it.to)]
            }
            Self::Memory(it) => vec![("content", &it.content)],
            Self::User(it) if it.old.trim().is_empty() => vec![("new", &it.new)],
            Self::User(_) => vec![],
            Self::Skill(it) => vec![("name", &it.name), ("skill_content", &it.skill_content)],
        };
        let missing = needed.into_iter().find(|(_, value)| value.trim().is_empty());
        missing.map_or(Ok(()), |(key, _)| Err(format!("has no `{key}`")))
    }

    /// Whether both propose much the same.
    pub fn repeats(&self, other: &Self) -> bool {
        let alike = |a: &str, b: &str| similarity(a, b) >= ALIKE;
        match (self, other) {
            (Self::Skill(a), Self::Skill(b)) => alike(&a.name, &b.name),
            (Self::Method(a), Self::Method(b)) => alike(&a.suggested, &b.suggested),
            // Facts differ in a word, as a city or a date does.
            (Self::Memory(_) | Self::User(_), Self::Memory(_) | Self::User(_)) => {
                let sections = [self.section(), other.section()];
                let is_elsewhere = !self.removes().is_empty()
                    && !sections.contains(&"")
                    && !same(sections[0], sections[1]);
                !is_elsewhere
                    && self.other_file() == other.other_file()
                    && same(self.removes(), other.removes())
                    && similarity(self.adds(), other.adds()) >= 0.8
            }
            _ => false,
        }
    }

    /// `names` are those of the bot's files, if it is on this machine.
    pub fn view(mut self, ruling: Option<&Ruling>, names: Option<&Names>) -> ItemView {
        let file = names.and_then(|names| match self.target(names) {
            Target::File(file) => Some(file),
            Target::Skill | Target::Forbidden(_) => None,
        });
        let decision = ruling.map_or(Decision::Pending, |ruling| ruling.decision);
        self = self.without_secrets(&Redactor::default());
        ItemView {
            id: self.id().into(),
            kind: self.kind(),
            title: self.title(),
            why: self.why().into(),
            section: self.section().into(),
            removes: self.removes().into(),
            adds: self.adds().into(),
            evidence: std::mem::take(self.evidence_mut()),
            decision,
            standing: decision.to_string(),
            reason: ruling.map(|ruling| ruling.reason.clone()).unwrap_or_default(),
            file,
            gate: match self {
                Self::Method(Method { gate, .. }) | Self::Skill(NewSkill { gate, .. }) => gate,
                Self::Memory(_) | Self::User(_) => None,
            },
        }
    }
}
