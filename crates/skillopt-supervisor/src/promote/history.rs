//! The bot's record of its promotions, in `.skillopt/promotions/`. A promotion is written down
//! whole before any file changes, so that after a crash it is finished and not done again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_store::change::{self, State, StoredChange, Versions};
use skillopt_store::fs::{self, Lock};
use skillopt_store::{Error, Result, journal};

use crate::forget;
use crate::layout::Layout;
use crate::plan::{Answers, Key, Plan, Ruling};

const FORMAT: u64 = 1;
const FOLDER: &str = ".skillopt/promotions";

/// One run of `promote`, or the undoing of one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Promotion {
    pub number: usize,
    pub at: DateTime<Utc>,
    pub plan: String,
    pub undoes: Option<usize>,
    pub alert: Option<String>,
    /// All items of the plan as it then was. An undoing has none.
    #[serde(default)]
    pub items: Vec<Key>,
    pub lines: Vec<Line>,
    #[serde(rename = "swaps")]
    pub changes: Vec<StoredChange>,
}

/// The decision on one item.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    pub ruling: Ruling,
    pub title: String,
    pub file: Option<String>,
    pub removed: String,
    /// What adopting this item alone made of its file. Release 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<StoredChange>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Begun(Promotion),
    /// The files in `missed` had been changed by someone else, and were left alone.
    Done {
        missed: Vec<String>,
    },
    /// Ends an undoing. Without it, `--undo` after a crash would take back one promotion more.
    Answered,
}

pub struct History<'a> {
    layout: &'a Layout,
    dir: PathBuf,
    pub versions: Versions,
    /// Those that are done, oldest first.
    pub promotions: Vec<Promotion>,
    /// Whether the journal ends with [`Event::Answered`].
    is_answered: bool,
    _lock: Lock,
}

/// The folder of the skill whose `SKILL.md` this changes.
pub fn skill_folder(change: &StoredChange) -> Option<&str> {
    change.file.strip_suffix("/SKILL.md")
}

/// The name under which the version, or the skill's folder, that promotion `number` takes away is kept.
fn kept_as(change: &StoredChange, number: usize) -> Option<String> {
    let version = change.before.clone().filter(|_| !change.is_empty())?;
    Some(match skill_folder(change).filter(|_| change.after.is_none()) {
        Some(folder) => format!("{number}-{}", folder.rsplit('/').next().unwrap_or(folder)),
        None => version,
    })
}

impl Promotion {
    /// Where each file is kept as it was before this, from the workspace.
    pub fn kept(&self) -> BTreeMap<String, String> {
        let place = |change: &StoredChange| {
            Some((change.file.clone(), format!("{FOLDER}/{}", kept_as(change, self.number)?)))
        };
        self.changes.iter().filter_map(place).collect()
    }

    fn without(mut self, missed: &[String]) -> Self {
        self.changes.retain(|change| !missed.contains(&change.file));
        self.lines.retain(|line| line.file.as_ref().is_none_or(|file| !missed.contains(file)));
        self
    }
}

/// Takes what was said of the `lost` items out of the history and the log. What was adopted stays.
pub fn forget(layout: &Layout, lost: &forget::Lost) -> Result<()> {
    if lost.is_empty() || !History::exists(layout) {
        return Ok(());
    }
    let history = History::open(layout)?;
    let texts = lost.clear_journal(&history.dir.join("journal.jsonl"))?;
    forget::clear_text(&layout.path(super::log::NAME)?, &texts)
}

impl<'a> History<'a> {
    pub fn exists(layout: &Layout) -> bool {
        layout.root.join(FOLDER).exists()
    }

    /// Waits for the history, and finishes a promotion that was cut short.
    pub fn open(layout: &'a Layout) -> Result<Self> {
        let dir = layout.path(FOLDER)?;
        fs::create_private_dir(&layout.root.join(".skillopt"))?;
        fs::create_private_dir(&dir)?;
        let _lock = Lock::wait(&dir.join("lock"))?;
        let (mut promotions, mut begun, mut is_answered) = (Vec::new(), None, false);
        for event in journal::read_versioned(&dir.join("journal.jsonl"), FORMAT)? {
            is_answered = matches!(event, Event::Answered);
            match event {
                Event::Answered => {}
                Event::Begun(promotion) => begun = Some(promotion),
                Event::Done { missed } => {
                    promotions.extend(begun.take().map(|it| it.without(&missed)))
                }
            }
        }
        let mut history =
            Self { layout, versions: Versions::new(&dir), dir, promotions, is_answered, _lock };
        if let Some(promotion) = begun {
            for change in &promotion.changes {
                fs::remove_leftovers(&fs::real_folder(&layout.path(&change.file)?))?;
            }
            history.finish(promotion)?;
        }
        Ok(history)
    }

    /// How the file of `change` stands to it.
    pub fn state(&self, change: &StoredChange) -> Result<State> {
        Ok(Versions::state(change, self.layout.bytes(&change.file)?.as_deref()))
    }

    pub fn commit(&mut self, promotion: Promotion) -> Result<&Promotion> {
        // What would fail half way must fail before it begins.
        let changing = promotion.changes.iter().filter(|change| !change.is_empty());
        self.check_writable(changing.map(|change| &change.file))?;
        promotion.changes.iter().try_for_each(|change| self.versions.after(change).map(drop))?;
        let promotion = Promotion { number: self.promotions.len() + 1, ..promotion };
        self.append(&Event::Begun(promotion.clone()))?;
        self.finish(promotion)?;
        Ok(&self.promotions[self.promotions.len() - 1])
    }

    /// Fails unless these files and the log can be written.
    pub fn check_writable<'f>(&self, files: impl IntoIterator<Item = &'f String>) -> Result<()> {
        files.into_iter().try_for_each(|file| change::check_allowed(&self.layout.path(file)?))?;
        super::log::create(self.layout)
    }

    /// Notes that the inbox has been told of the last undoing, which ends that.
    pub fn close_undoing(&mut self) -> Result<()> {
        self.append(&Event::Answered)?;
        self.is_answered = true;
        Ok(())
    }

    /// The undoing that has restored its files, and has not ended.
    pub fn open_undoing(&self) -> Option<&Promotion> {
        self.promotions.last().filter(|last| last.undoes.is_some() && !self.is_answered)
    }

    fn append(&self, event: &Event) -> Result<()> {
        journal::append_versioned(&self.dir.join("journal.jsonl"), FORMAT, event)
    }

    fn finish(&mut self, promotion: Promotion) -> Result<()> {
        let mut missed = Vec::new();
        for change in &promotion.changes {
            match self.state(change)? {
                State::Before if !change.is_empty() => self.apply(change, promotion.number)?,
                State::Before | State::After => {}
                State::Conflict => missed.push(change.file.clone()),
            }
        }
        let promotion = promotion.without(&missed);
        super::log::append(self.layout, &promotion)?;
        self.append(&Event::Done { missed })?;
        self.promotions.push(promotion);
        self.is_answered = false;
        Ok(())
    }

    fn apply(&self, change: &StoredChange, number: usize) -> Result<()> {
        let path = self.layout.path(&change.file)?;
        let skill = skill_folder(change).and(path.parent());
        match (self.versions.after(change)?, skill.zip(kept_as(change, number))) {
            // A skill's folder has its cases too, and by now perhaps its history.
            (None, Some((folder, kept))) => std::fs::rename(folder, self.dir.join(kept))
                .map_err(|e| Error::io("move", folder, &e)),
            (bytes, _) => {
                change::write(&path, bytes.as_deref())?;
                skill.into_iter().for_each(|folder| share_like(folder, &path));
                Ok(())
            }
        }
    }

    /// Every ruling under a plan's id, oldest first.
    pub fn rulings(&self, plan: &str) -> Answers {
        let mut answers = Answers { plan: plan.into(), ..Answers::default() };
        for promotion in self.promotions.iter().filter(|promotion| promotion.plan == plan) {
            answers.alert = promotion.alert.clone().or(answers.alert);
            answers.decisions.extend(promotion.lines.iter().map(|line| line.ruling.clone()));
        }
        answers
    }

    /// The last decision on each item of a plan, as that last stood.
    pub fn answers(&self, plan: &str) -> Answers {
        let last = self.promotions.iter().rfind(|it| it.plan == plan && it.undoes.is_none());
        self.rulings(plan).about(last.map_or(&[], |it| &it.items))
    }

    /// Gives an edited plan the id that it had, and refuses a new one under a used id.
    pub fn recognise(&self, plan: &mut Plan) -> Result<()> {
        let known = self.answers(&plan.id);
        if !known.decisions.is_empty() {
            return plan.check_id_is_free(&known, known.is_final());
        }
        let last = self.promotions.iter().rfind(|it| it.undoes.is_none());
        plan.follow(last.map(|it| self.answers(&it.plan)).as_ref());
        Ok(())
    }

    /// Each item's last decision, with the promotion that made it, newest first.
    pub fn standing(&self) -> Vec<(&Promotion, &Line)> {
        let mut seen = std::collections::HashSet::new();
        let lines = self
            .promotions
            .iter()
            .rev()
            .flat_map(|it| it.lines.iter().rev().map(move |line| (it, line)));
        lines.filter(|(it, line)| seen.insert((&it.plan, &line.ruling.digest))).collect()
    }
}

/// Lets whoever may read a skill's folder read its text: a host's sandbox may be another user.
#[cfg(unix)]
fn share_like(folder: &Path, file: &Path) {
    use std::os::unix::fs::PermissionsExt;
    if let Ok(mode) = folder.metadata().map(|it| it.permissions().mode() & 0o666) {
        // Some file systems have no modes.
        let _ = std::fs::set_permissions(file, std::fs::Permissions::from_mode(mode));
    }
}

#[cfg(not(unix))]
fn share_like(_: &Path, _: &Path) {}
