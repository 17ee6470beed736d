//! What the Supervisor remembers of one bot, in `state/<bot>/`. The journal is the truth: the other
//! files count only once a line of it names them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use skillopt_core::Spent;
use skillopt_store::fs::{self, Lock};
use skillopt_store::{Error, ErrorKind, Result, journal};

use crate::finding::Finding;
use crate::plan::{Answers, Item, Key, Plan};
use crate::source::{Mark, Record};

const FORMAT: u64 = 1;
/// An empty file that is there whenever a plan is open, so that most passes need no journal.
const OPEN_MARK: &str = "open";

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// An analysis ended. Its plan, if it has one, has the same id.
    Analysed {
        id: String,
        at: DateTime<Utc>,
        has_plan: bool,
        memory: String,
        spent: Spent,
    },
    Failed {
        at: DateTime<Utc>,
        kind: ErrorKind,
        error: String,
    },
    /// The plan is in the inbox. One that no analysis made was put there by hand.
    Delivered {
        plan: String,
        /// As the bot sees them. Our copy has no secrets, and so may give other digests.
        items: Vec<Key>,
    },
    /// The bot's session has had it.
    Announced {
        plan: String,
    },
    Answered(Answers),
    Closed {
        plan: String,
    },
}

/// How far a plan has come.
#[derive(Debug, Default)]
pub struct Progress {
    pub answers: Answers,
    /// Of the plan as it was last delivered.
    pub items: Vec<Key>,
    pub is_delivered: bool,
    pub is_announced: bool,
    pub is_closed: bool,
}

/// One analysis's line in `read.jsonl`.
#[derive(Serialize, Deserialize)]
struct Read<R> {
    analysis: String,
    reading: R,
}

#[derive(Debug, Default)]
pub struct State {
    dir: PathBuf,
    analyses: HashSet<String>,
    /// Oldest first.
    pub plans: Vec<Progress>,
    pub last_analysis: Option<DateTime<Utc>>,
    /// The digest of the memory files at that time.
    pub memory: String,
    /// The errors since then.
    pub failures: Vec<Error>,
    pub tokens: u64,
    /// If its changes are only made in memory, the plans that it was given there.
    preview: Option<HashMap<String, Plan>>,
}

impl State {
    pub fn folder(home: &Path, bot: &str) -> PathBuf {
        home.join("state").join(bot)
    }

    pub fn may_have_open_plan(home: &Path, bot: &str) -> bool {
        Self::folder(home, bot).join(OPEN_MARK).exists()
    }

    pub fn load(home: &Path, bot: &str) -> Result<Self> {
        let mut state = Self { dir: Self::folder(home, bot), ..Self::default() };
        let events = journal::read_versioned(&state.journal_file(), FORMAT)?;
        events.into_iter().for_each(|event| state.take(event));
        Ok(state)
    }

    /// The state with the right to change it, unless another process has that.
    pub fn lock(home: &Path, bot: &str) -> Result<Option<(Self, Lock)>> {
        let dir = Self::folder(home, bot);
        fs::create_private_dir(&dir)?;
        let lock = Lock::try_take(&dir.join("lock"))?;
        lock.map(|lock| Ok((Self::load(home, bot)?, lock))).transpose()
    }

    /// The same state, whose changes reach no file.
    pub fn into_preview(self) -> Self {
        Self { preview: Some(HashMap::new()), ..self }
    }

    pub fn is_preview(&self) -> bool {
        self.preview.is_some()
    }

    pub fn append(&mut self, event: Event) -> Result<()> {
        if self.is_preview() {
            self.take(event);
            return Ok(());
        }
        let mark = self.dir.join(OPEN_MARK);
        if matches!(event, Event::Analysed { has_plan: true, .. } | Event::Delivered { .. }) {
            fs::write_atomic(&mark, b"")?;
        }
        journal::append_versioned(&self.journal_file(), FORMAT, &event)?;
        self.take(event);
        if self.open_plan().is_none() { fs::remove(&mark) } else { Ok(()) }
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Analysed { id, at, has_plan, memory, spent } => {
                if has_plan {
                    self.progress(&id);
                }
                self.analyses.insert(id);
                (self.last_analysis, self.memory) = (Some(at), memory);
                self.failures.clear();
                self.tokens += spent.tokens;
            }
            Event::Failed { kind, error, .. } => self.failures.push(Error::new(kind, error)),
            Event::Delivered { plan, items } => {
                let progress = self.progress(&plan);
                progress.items = items;
                (progress.is_delivered, progress.is_closed) = (true, false);
            }
            Event::Announced { plan } => self.progress(&plan).is_announced = true,
            Event::Closed { plan } => self.progress(&plan).is_closed = true,
            Event::Answered(answers) => {
                let progress = self.progress(&answers.plan);
                (progress.answers, progress.is_delivered) = (answers, true);
            }
        }
    }

    fn progress(&mut self, plan: &str) -> &mut Progress {
        let at =
            self.plans.iter().position(|known| known.answers.plan == plan).unwrap_or_else(|| {
                let answers = Answers { plan: plan.into(), ..Answers::default() };
                self.plans.push(Progress { answers, ..Progress::default() });
                self.plans.len() - 1
            });
        &mut self.plans[at]
    }

    pub fn find(&self, plan: &str) -> Option<&Progress> {
        self.plans.iter().find(|known| known.answers.plan == plan)
    }

    /// The plan that the bot has yet to answer. One that is in the inbox comes first.
    pub fn open_plan(&self) -> Option<&Progress> {
        self.plans.iter().filter(|plan| !plan.is_closed).max_by_key(|plan| plan.is_delivered)
    }

    pub fn analyses(&self) -> usize {
        self.analyses.len()
    }

    fn plan_path(&self, id: &str) -> PathBuf {
        self.dir.join("plans").join(format!("{id}.yaml"))
    }

    pub fn plan(&self, id: &str) -> Result<Plan> {
        if let Some(plan) = self.preview.as_ref().and_then(|plans| plans.get(id)) {
            return Ok(plan.clone());
        }
        let path = self.plan_path(id);
        let text = fs::decode(&fs::read_small(&path)?).map(|(text, _)| text);
        text.and_then(|text| Plan::parse_stored(&text)).map_err(|e| e.in_file(path))
    }

    /// What the bot's decisions on a plan refer to.
    pub fn keys(&self, id: &str) -> Result<Vec<Key>> {
        match self.find(id).filter(|known| !known.items.is_empty()) {
            Some(known) => Ok(known.items.clone()),
            None => Ok(self.plan(id)?.keys()),
        }
    }

    pub fn store_plan(&mut self, plan: &Plan) -> Result<()> {
        if let Some(plans) = &mut self.preview {
            plans.insert(plan.id.clone(), plan.clone());
            return Ok(());
        }
        if let Err(error) = self.plan(&plan.id)
            && error.kind() == ErrorKind::NewerFormat
        {
            return Err(error);
        }
        fs::create_private_dir(&self.dir.join("plans"))?;
        fs::write_atomic(&self.plan_path(&plan.id), plan.to_yaml()?.as_bytes())
    }

    /// The items that the bot turned down or took back, with its reasons.
    pub fn vetoed(&self) -> Result<Vec<(Item, String)>> {
        let mut vetoed = Vec::new();
        for Progress { answers, .. } in &self.plans {
            let plan = match self.plan(&answers.plan) {
                Err(error) if error.kind() == ErrorKind::NewerFormat => return Err(error),
                plan => plan.inspect_err(|error| tracing::warn!("skipped {error}")),
            };
            for item in plan.iter().flat_map(Plan::items) {
                let veto = answers.on(item.id()).filter(|ruling| ruling.decision.is_veto());
                vetoed.extend(veto.map(|ruling| (item, ruling.reason.clone())));
            }
        }
        Ok(vetoed)
    }

    /// All that analyses have read, in order.
    pub fn reading(&self) -> Result<Reading> {
        let mut all = Reading::default();
        for line in journal::read_versioned::<Read<Reading>>(&self.dir.join("read.jsonl"), FORMAT)?
        {
            if self.analyses.contains(&line.analysis) {
                all.marks.extend(line.reading.marks);
                all.stamps.extend(line.reading.stamps);
            }
        }
        Ok(all)
    }

    pub fn store_reading(&self, analysis: &str, reading: &Reading) -> Result<()> {
        /// Keeps a line well below the longest that is read back.
        const MARKS_PER_LINE: usize = 20_000;
        let marks = reading.marks.chunks(MARKS_PER_LINE);
        let parts = marks.map(|marks| Reading { marks: marks.into(), ..Reading::default() });
        let stamps = Reading { stamps: reading.stamps.clone(), ..Reading::default() };
        parts.chain((!stamps.stamps.is_empty()).then_some(stamps)).try_for_each(|reading| {
            let line = Read { analysis: analysis.into(), reading };
            journal::append_versioned(&self.dir.join("read.jsonl"), FORMAT, &line)
        })
    }

    /// The findings that wait for more evidence, or for room in a plan.
    pub fn leads(&self) -> Result<Vec<Finding>> {
        journal::read_versioned(&self.dir.join("leads.jsonl"), FORMAT)
    }

    pub fn store_leads(&self, leads: &[Finding]) -> Result<()> {
        self.store_lines("leads.jsonl", leads)
    }

    /// The latest turns with a failed call, whose error may come again.
    pub fn errors(&self) -> Result<Vec<Record>> {
        journal::read_versioned(&self.dir.join("errors.jsonl"), FORMAT)
    }

    pub fn store_errors(&self, errors: &[Record]) -> Result<()> {
        self.store_lines("errors.jsonl", errors)
    }

    fn store_lines(&self, name: &str, lines: &[impl Serialize]) -> Result<()> {
        fs::write_atomic_with(&self.dir.join(name), |file| {
            lines.iter().try_for_each(|line| {
                let mut line = serde_json::json!(line);
                line["v"] = FORMAT.into();
                file.write_all(format!("{line}\n").as_bytes())
            })
        })
    }

    pub fn journal_file(&self) -> PathBuf {
        self.dir.join("journal.jsonl")
    }

    /// What an analysis that was killed has paid for.
    pub fn checkpoint(&self) -> PathBuf {
        self.dir.join("running.jsonl")
    }
}

/// What an analysis has read.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub marks: Vec<Mark>,
    pub stamps: BTreeMap<String, String>,
}
