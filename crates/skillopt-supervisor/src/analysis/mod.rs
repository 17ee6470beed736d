//! One analysis of a bot. The history is read page by page, for methods, memory and missing
//! skills. What the evidence bears out becomes a plan's items.

mod memory;
mod methods;
mod page;
mod question;
mod referral;
mod research;
mod support;
mod topics;
mod trial;
mod verify;

use std::cell::Cell;
use std::path::Path;

use skillopt_core::{Job, Limits, Optimizer, Spent};
use skillopt_core::{Models, Workspace};
use skillopt_model::budget::Amount;
use skillopt_model::session::{Checkpoint, Seed, Session};
use skillopt_store::text::{count, digest};
use skillopt_store::{Error, Result};

use self::methods::{Moments, keep_errors};
use self::question::Found;
use crate::finding::{Finding, Findings};
use crate::plan::{Item, Target, Withheld};
use crate::registry::Research;
use crate::source::{Cursor, Record, Snapshot, Source};
use crate::state::{Reading, State};

/// After so many failed analyses in a row, a question that fails is passed over: one page that a
/// model will not take must not stop a bot's growth for good.
const PATIENCE: usize = 3;
/// Longer pages would fit some models, which then cite less of them.
const MAX_PAGE_TOKENS: usize = 16_000;
const MAX_COMPACT_PAGE_TOKENS: usize = 1_000;
/// What a question's own words take.
const INSTRUCTION_TOKENS: usize = 500;
/// About the most that reading one moment takes.
const MOMENT_TOKENS: usize = 3_000;

/// The Supervisor's own settings and models. A bot's are never used.
pub struct Engine {
    /// From [`Supervisor::settings`](crate::Supervisor::settings).
    pub settings: Workspace,
    /// The judge reads moments and checks findings, the proposer reads pages, and the actor replays.
    pub models: Models,
}

/// What an analysis found. Nothing of it is stored yet.
#[derive(Default)]
pub struct Analysis {
    pub items: Vec<Item>,
    pub withheld: Vec<Withheld>,
    pub leads: Vec<Finding>,
    /// The latest turns with a failed call.
    pub errors: Vec<Record>,
    pub reading: Reading,
    /// How many turns and notes were new.
    pub read: usize,
    /// The digest of the memory files.
    pub memory: String,
    pub notes: Vec<String>,
    pub spent: Spent,
}

/// What all steps of an analysis share.
struct Analyst<'a> {
    session: Session,
    snapshot: &'a Snapshot,
    research: &'a Research,
    /// Where the search command runs.
    home: &'a Path,
    limits: Limits,
    vetoed: Vec<(Item, String)>,
    is_compact: bool,
    /// The tokens for a page of work. What a question shows beside it may take half as many.
    page_tokens: usize,
    skips_failures: bool,
    /// How many questions were answered.
    answers: Cell<usize>,
    /// The same until an analysis has ended, so that a killed one finds what it paid for.
    seed: Seed,
    tell: &'a (dyn Fn(String) + Sync),
}

pub async fn run(
    engine: &Engine,
    research: &Research,
    source: &Source,
    state: &State,
    tell: &(dyn Fn(String) + Sync),
) -> Result<Analysis> {
    let snapshot = &source.snapshot().await?;
    let settings = engine.settings.clone().hiding(snapshot.privacy);
    let checkpoint = Checkpoint::open(state.checkpoint(), settings.redactor().clone())?;
    let session = Optimizer::new(settings, engine.models.clone()).session(checkpoint);
    let is_compact = session.profile(Job::Proposer)?.compact;
    let room = session.prompt_room(Job::Proposer)?.saturating_sub(INSTRUCTION_TOKENS) * 2 / 3;
    if room < 300 {
        let error = Error::invalid("the model's context is too small for an analysis");
        return Err(error.with_hint("raise `context_tokens` under [model] in skillopt.toml"));
    }
    let analyst = Analyst {
        limits: limits(engine, snapshot)?,
        vetoed: state.vetoed()?,
        page_tokens: room.min(if is_compact { MAX_COMPACT_PAGE_TOKENS } else { MAX_PAGE_TOKENS }),
        skips_failures: state.failures.len() >= PATIENCE,
        answers: Cell::new(0),
        seed: Seed((state.analyses() * 1_000 + state.failures.len()) as u64),
        home: engine.settings.root(),
        session,
        snapshot,
        research,
        is_compact,
        tell,
    };
    analyst.run(source, state).await
}

/// The bot's rules. It can write its own `SOUL.md`, so that can only make the gate stricter.
fn limits(engine: &Engine, snapshot: &Snapshot) -> Result<Limits> {
    let (ours, soul) = (engine.settings.limits()?, &snapshot.names.soul);
    let mut limits = Limits::parse(snapshot.text(soul)).map_err(|e| e.in_file(soul))?;
    limits.min_cases = limits.min_cases.max(ours.min_cases);
    limits.max_drop = limits.max_drop.min(ours.max_drop);
    Ok(limits)
}

impl Analyst<'_> {
    async fn run(&self, source: &Source, state: &State) -> Result<Analysis> {
        let memory = digest(self.memory_files().map(|name| self.snapshot.text(name)));
        let mut harvest = Analysis { memory, errors: state.errors()?, ..Analysis::default() };
        let mut findings = Findings::new(state.leads()?);
        // A third of the budget is kept for writing, checking and replaying what is found.
        let Amount { calls, tokens } = self.session.remaining()?;
        let reserve = Amount { calls: calls / 3, tokens: tokens / 3 };

        let Reading { marks, stamps } = state.reading()?;
        let seen = marks.into_iter().map(|mark| (mark.id, mark.signal)).collect();
        let cursor = Cursor { stamps, seen };
        let is_current = self.survey(source, cursor, reserve, &mut findings, &mut harvest).await?;
        if !is_current {
            harvest.notes.push("The budget did not reach the newest history; the next analysis goes on from there.".into());
        }
        if harvest.memory != state.memory {
            self.duplicates().into_iter().for_each(|finding| findings.add(finding, &[]));
            for entries in self.unreviewed(harvest.read > 0) {
                if !self.can_afford(1, reserve)? {
                    break;
                }
                self.note(self.ask_memory(&entries, &[]).await, &mut findings, &mut harvest)?;
            }
        }
        harvest.withheld.extend(findings.drop_where(|finding| self.why_moot(finding)));
        // History that is still unread may overturn a fact, so memory waits for it.
        self.verify(findings.take_ready(is_current), &mut harvest).await?;
        harvest.leads.splice(0..0, findings.into_leads());
        harvest.spent = self.session.spent();
        Ok(harvest)
    }

    /// Reads what is new, and says whether the budget reached its end.
    async fn survey(
        &self,
        source: &Source,
        mut cursor: Cursor,
        reserve: Amount,
        findings: &mut Findings,
        harvest: &mut Analysis,
    ) -> Result<bool> {
        loop {
            let mut news = source.news(&cursor).await?;
            // The source knows neither our keys nor our own `[privacy]`.
            let redactor = self.session.redactor();
            news.records.iter_mut().for_each(|record| record.case.prepare(redactor));
            let first_mark = harvest.reading.marks.len();
            harvest.notes.extend(news.problems.iter().map(|problem| format!("Skipped {problem}")));
            harvest.reading.marks.extend(news.settled);
            let errors = harvest.errors.clone();
            let moments = Moments::of(&news.records, &errors);
            let reader = self.reader(&moments);
            for page in self.pages(&news.records, &moments) {
                let groups = moments.on(page);
                if harvest.read > 0 && !self.can_afford(2 + groups.len(), reserve)? {
                    return Ok(false);
                }
                (self.tell)(format!("reading {} of its history", count(page.len(), "piece")));
                let answers = self.answers.get();
                let (memory, topics) = tokio::join!(
                    async { self.ask_memory(&self.entries_near(page), page).await },
                    self.ask_topics(page, findings),
                );
                let mut all = vec![memory, topics];
                // One after the other, since each may join a lead that the last one began.
                for (reader, group) in reader.iter().cycle().zip(groups) {
                    match self.read_method(reader, (group, &moments), findings).await {
                        Ok(found) => self.note(Ok(found), findings, harvest)?,
                        failed => all.push(failed),
                    }
                    if all.iter().any(Result::is_err) && !self.skips_failures {
                        break;
                    }
                }
                for found in all {
                    // If no question has an answer, the fault is not the page's.
                    let found = if self.answers.get() == answers { Ok(found?) } else { found };
                    self.note(found, findings, harvest)?;
                }
                keep_errors(&mut harvest.errors, page);
                harvest.read += page.len();
                harvest.reading.marks.extend(page.iter().map(Record::mark));
            }
            harvest.reading.stamps.extend(news.stamps.clone());
            if !news.has_more || news.records.is_empty() {
                return Ok(true);
            }
            let marks = harvest.reading.marks[first_mark..].iter();
            cursor.seen.extend(marks.map(|mark| (mark.id.clone(), mark.signal)));
            cursor.stamps.extend(news.stamps);
        }
    }

    fn note(&self, found: Found, findings: &mut Findings, harvest: &mut Analysis) -> Result<()> {
        for (finding, leads) in self.or_skip(found, harvest)? {
            match finding.records.is_empty() {
                true => harvest.withheld.push(finding.withheld(
                    verify::noun(&finding.item),
                    "it cites nothing that the model was shown",
                )),
                false => findings.add(finding, &leads),
            }
        }
        Ok(())
    }

    /// Whether so many calls fit beside the `reserve`, of which two at most read a whole page.
    fn can_afford(&self, calls: usize, reserve: Amount) -> Result<bool> {
        let page =
            Amount::call(2 * (self.page_tokens + INSTRUCTION_TOKENS)).times(calls.min(2) as _);
        let moments = Amount::call(MOMENT_TOKENS).times(calls.saturating_sub(2) as _);
        Ok((reserve + page + moments).fits(self.session.remaining()?))
    }

    fn or_skip<T>(&self, answer: Result<Vec<T>>, harvest: &mut Analysis) -> Result<Vec<T>> {
        answer.or_else(|error| {
            match self.skips_failures && error.kind() != skillopt_store::ErrorKind::Budget {
                true => {
                    harvest
                        .notes
                        .push(format!("Passed over a question that keeps failing: {error}"));
                    Ok(Vec::new())
                }
                false => Err(error),
            }
        })
    }

    /// Why the bot has no use for a finding, if that is so.
    fn why_moot(&self, Finding { item, .. }: &Finding) -> Option<String> {
        if self.vetoed.iter().any(|(vetoed, _)| vetoed.repeats(item)) {
            return Some("the bot has turned it down before".into());
        }
        match (item, item.target(&self.snapshot.names)) {
            (Item::Skill(skill), _) => match &self.snapshot.skills {
                Some(all) => {
                    all.contains_key(&skill.name).then(|| "there is a skill of that name".into())
                }
                None => Some("the folder of skills lies outside the workspace".into()),
            },
            (_, Target::File(file)) => match self.snapshot.files.get(&file) {
                Some(text) => item.apply(text).err(),
                None => Some(format!("bots.yaml does not list {file}")),
            },
            (_, Target::Skill | Target::Forbidden(_)) => None,
        }
    }

    fn redacted(&self, text: &str) -> String {
        self.session.redactor().text(text).into_owned()
    }
}
