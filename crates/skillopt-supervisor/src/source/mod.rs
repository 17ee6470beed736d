//! All that the Supervisor reads of a bot. Nothing here writes to a workspace, and no secret gets
//! past it.

mod chats;
mod client;
mod notes;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_core::{Approvals, Case, Document, Privacy, Signal, Skill, Traces, Workspace};
use skillopt_hosts::{Environment, Transcript};
use skillopt_store::redact::Redactor;
use skillopt_store::text::{count, one_line, shorten};
use skillopt_store::{Error, Result};

pub use self::client::Client;
use crate::inbox::{Inbox, Mail, Slot};
use crate::layout::{Layout, Names, is_named};
use crate::registry::{Bot, Registry};

/// Limit: A larger message between a Supervisor and a remote bot is refused.
pub const MAX_BODY_BYTES: usize = 64 << 20;
/// One batch of history, which bounds the memory of an analysis.
const BATCH_RECORDS: usize = 2_000;
const BATCH_BYTES: usize = 16 << 20;

/// A bot's files as they are now.
#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub names: Names,
    /// The registered files but the history. One that does not exist yet is empty.
    pub files: BTreeMap<String, String>,
    /// Each skill's description, unless their folder lies outside the workspace.
    pub skills: Option<BTreeMap<String, String>>,
    pub privacy: Privacy,
    /// The turns that its owner has deleted.
    #[serde(default)]
    pub deleted: Traces,
    /// The names of its excluded skills.
    #[serde(default)]
    pub excluded: Vec<String>,
    /// If its instructions steer every project, the folder above its own, which is no project.
    #[serde(default)]
    pub home: Option<PathBuf>,
}

impl Snapshot {
    pub fn text(&self, name: &str) -> &str {
        self.files.get(name).map_or("", String::as_str)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A turn of a chat.
    Turn,
    /// A line of the bot's own history.
    Note,
    /// An entry of a memory file.
    Entry,
}

/// Something that an item can rest on. A note or an entry has its text in `case.input`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub kind: Kind,
    /// The chat or the file.
    pub source: String,
    /// Whether a skill was in use.
    pub has_skill: bool,
    pub case: Case,
}

/// What is remembered of a record that was read. It quotes no chat.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mark {
    pub id: String,
    pub task: Option<String>,
    pub time: Option<DateTime<Utc>>,
    pub signal: Option<Signal>,
}

impl Record {
    pub fn of_text(kind: Kind, source: &str, id: String, text: &str) -> Self {
        let mut case = Case::new(text, "");
        case.id = id;
        Self { kind, source: source.into(), has_skill: false, case }
    }

    pub fn task(&self) -> &str {
        self.case.task_id.as_deref().unwrap_or(&self.case.id)
    }

    pub fn mark(&self) -> Mark {
        let Case { id, task_id, timestamp, user_signal, .. } = &self.case;
        Mark { id: id.clone(), task: task_id.clone(), time: *timestamp, signal: *user_signal }
    }
}

/// How far a bot's history has been read.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// Of the files that were read to their end.
    pub stamps: BTreeMap<String, String>,
    /// The records that were read, with the reaction that each had then.
    pub seen: HashMap<String, Option<Signal>>,
}

/// The next batch of what is new, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct News {
    pub records: Vec<Record>,
    /// Turns that were read before, and whose user has since moved on.
    pub settled: Vec<Mark>,
    pub stamps: BTreeMap<String, String>,
    pub has_more: bool,
    pub problems: Vec<String>,
}

/// A file of the bot's history.
struct Place {
    path: PathBuf,
    stamp: String,
    content: Content,
}

enum Content {
    Notes(String),
    /// With its host's folder, if it lies there among other workspaces' chats.
    Chats(Transcript, Option<PathBuf>),
}

/// A bot on this machine.
#[derive(Clone)]
pub struct Local {
    pub bot: Bot,
    pub layout: Layout,
    pub inbox: Inbox,
    hosts: Option<Environment>,
    approvals: Approvals,
}

impl Local {
    pub fn new(registry: &Registry, bot: &Bot, hosts: Option<Environment>) -> Result<Self> {
        bot.host().map_err(|e| e.in_file(registry.path()))?;
        let inbox = Inbox::new(&registry.dir, &bot.name);
        let approvals = Approvals::default();
        Ok(Self { layout: registry.layout(bot)?, bot: bot.clone(), inbox, hosts, approvals })
    }

    pub fn with_approvals(self, approvals: Approvals) -> Self {
        Self { approvals, ..self }
    }

    /// Of the bot's own settings only `[privacy]` counts, which can only hide more. Settings that
    /// we may not read are taken to hide all.
    fn privacy(&self) -> Result<Privacy> {
        match self.layout.holds(skillopt_core::CONFIG_FILE) {
            true => Ok(self.settings()?.privacy()),
            false => Ok(Privacy { redact_emails: true, redact_phones: true }),
        }
    }

    /// The bot's workspace, which is only looked at.
    fn settings(&self) -> Result<Workspace> {
        let name = skillopt_core::CONFIG_FILE;
        let config = if self.layout.holds(name) { self.layout.text(name)? } else { String::new() };
        Workspace::preview(&self.layout.root, &config)
    }

    pub fn deleted(&self) -> Result<Traces> {
        self.settings()?.deleted_turns()
    }

    /// The names of the skills whose turns are read by nobody.
    pub fn excluded(&self) -> Result<Vec<String>> {
        Ok(self.approvals.excluded_names(&self.settings()?))
    }

    fn redactor(&self) -> Result<Redactor> {
        let Privacy { redact_emails, redact_phones } = self.privacy()?;
        Ok(Redactor::default().with_emails(redact_emails).with_phones(redact_phones))
    }

    /// The registered files but the history.
    fn standing_files(&self) -> impl Iterator<Item = &String> {
        let memory = self.layout.memory_files.iter().filter(|name| !is_history(name));
        self.layout.bootstrap_files.iter().chain(memory)
    }

    /// A usual place that is a link out of the workspace is left out, and `news` says so. One that
    /// the registry names has failed the bot before this.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let (layout, redactor) = (&self.layout, self.redactor()?);
        let read =
            |name: &String| Ok((name.clone(), redactor.text(&layout.text(name)?).into_owned()));
        let names = layout.names();
        let files = self.standing_files().chain(&names.notes).filter(|name| layout.holds(name));
        let files = files.map(read).collect::<Result<_>>()?;
        let describe = |skill: Skill| {
            // Of a skill that is linked in from outside, only the name is the bot's.
            let is_inside =
                skill.file().canonicalize().is_ok_and(|file| file.starts_with(&layout.root));
            let text = (is_inside && skill.file().is_file()).then(|| skill.read().ok()).flatten();
            let about = text.as_ref().map(Document::description).unwrap_or_default();
            (skill.name().to_owned(), one_line(&shorten(&redactor.text(&about), 200)))
        };
        let skills = layout.path(&layout.skills_dir).ok();
        Ok(Snapshot {
            names,
            files,
            home: layout.root.parent().filter(|_| self.is_global()).map(Into::into),
            skills: skills.map(|dir| {
                skillopt_core::Skill::all_under(&dir).into_iter().map(describe).collect()
            }),
            privacy: self.privacy()?,
            deleted: self.deleted()?,
            excluded: self.excluded()?,
        })
    }

    pub fn news(&self, cursor: &Cursor) -> Result<News> {
        let (mut news, redactor) = (News::default(), self.redactor()?);
        let (mut bytes, mut taken) = (0, HashSet::new());
        let standing = self.standing_files().chain([&self.layout.skills_dir]);
        let mut problems: Vec<_> =
            standing.filter_map(|it| self.layout.readable(it).err()).collect();
        let mut foreign = BTreeMap::new();
        let mut has_chats = cursor.seen.values().any(Option::is_some);
        let (excluded, deleted) = (self.excluded()?, self.deleted()?);
        for place in self.changed(&cursor.stamps, &mut problems) {
            let read = self.read(&place, &redactor, &excluded, &mut |mut record| {
                let signal = record.case.user_signal;
                has_chats |= record.kind == Kind::Turn;
                match cursor.seen.get(&record.case.id) {
                    Some(known) if *known == signal || signal.is_none() => {}
                    Some(_) if signal == Some(Signal::Satisfied) => {
                        news.settled.push(record.mark())
                    }
                    _ if news.records.len() >= BATCH_RECORDS || bytes >= BATCH_BYTES => {
                        news.has_more = true
                    }
                    _ if !taken.insert(record.case.id.clone()) => {}
                    _ => {
                        record.case.prepare(&redactor);
                        if deleted.holds(&record.case) {
                            return;
                        }
                        deleted.scrub(&mut record.case);
                        record.source = redactor.text(&record.source).into_owned();
                        bytes += serde_json::to_vec(&record).map_or(0, |json| json.len());
                        news.records.push(record);
                    }
                }
            });
            match read {
                _ if news.has_more => break,
                Ok(chats) => {
                    let path = place.path.display().to_string();
                    foreign.extend((chats > 0).then(|| (path.clone(), chats)));
                    news.stamps.insert(path, place.stamp);
                }
                Err(problem) => problems.push(problem),
            }
        }
        if !has_chats && !foreign.is_empty() && !news.has_more {
            // They may be the bot's after all, and are then still to be read.
            news.stamps.retain(|path, _| !foreign.contains_key(path));
            problems.push(Error::invalid(format!(
                "{} held in other folders, and found none for {}. If the workspace was moved, link its old path to it.",
                count(foreign.values().sum(), "chat"),
                self.layout.root.display()
            )));
        }
        news.records.sort_by_key(|record| record.case.timestamp);
        news.problems = problems.iter().map(Error::to_string).collect();
        Ok(news)
    }

    /// The reactions in the chats that have changed since `stamps`.
    pub fn reactions(&self, stamps: &BTreeMap<String, String>) -> Vec<Mark> {
        let mut marks = Vec::new();
        for place in self.changed(stamps, &mut Vec::new()) {
            if matches!(place.content, Content::Chats(..))
                && let Err(error) =
                    self.read(&place, &Redactor::default(), &[], &mut |r| marks.push(r.mark()))
            {
                tracing::warn!("skipped {error}");
            }
        }
        marks
    }

    /// The files that have changed, the longest untouched first.
    fn changed(&self, stamps: &BTreeMap<String, String>, problems: &mut Vec<Error>) -> Vec<Place> {
        let mut places = notes::places(&self.layout, problems);
        places.extend(self.transcripts(problems));
        places.retain(|place| stamps.get(&place.path.display().to_string()) != Some(&place.stamp));
        places.sort_by_cached_key(|place| {
            place.path.metadata().and_then(|file| file.modified()).ok()
        });
        places
    }

    /// Returns the number of chats that are another workspace's.
    fn read(
        &self,
        place: &Place,
        redactor: &Redactor,
        excluded: &[String],
        visit: &mut dyn FnMut(Record),
    ) -> Result<usize> {
        match &place.content {
            Content::Notes(name) => {
                notes::read(&place.path, name, self.bot.session(), redactor, visit).map(|()| 0)
            }
            Content::Chats(transcript, host_dir) => {
                self.turns(transcript, host_dir.as_deref(), redactor, excluded, visit)
            }
        }
    }
}

/// Whether a memory file is a running record, rather than a list of what holds now.
fn is_history(name: &str) -> bool {
    !is_named(name, "MEMORY.md") && !is_named(name, "USER.md")
}

/// A bot, here or on another machine.
pub enum Source {
    Local(Box<Local>),
    Remote(Client),
}

impl Source {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        match self {
            Self::Local(local) => local.snapshot(),
            Self::Remote(client) => client.snapshot().await,
        }
    }

    pub async fn news(&self, cursor: &Cursor) -> Result<News> {
        match self {
            Self::Local(local) => local.news(cursor),
            Self::Remote(client) => client.news(cursor).await,
        }
    }

    pub async fn mail(&self) -> Result<Mail> {
        match self {
            Self::Local(local) => local.inbox.mail(),
            Self::Remote(client) => client.mail().await,
        }
    }

    pub async fn trigger(&self) -> Result<Option<String>> {
        match self {
            Self::Local(local) => local.inbox.read(Slot::Trigger),
            Self::Remote(client) => client.trigger().await,
        }
    }

    pub async fn deliver(&self, plan: String) -> Result<()> {
        match self {
            Self::Local(local) => local.inbox.write(Slot::Trigger, &plan),
            Self::Remote(client) => client.deliver(plan).await,
        }
    }

    pub async fn remove(&self, slot: Slot) -> Result<()> {
        match self {
            Self::Local(local) => local.inbox.remove(slot),
            Self::Remote(client) => client.remove(slot).await,
        }
    }
}
