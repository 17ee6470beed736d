//! Has the judge model label the reactions that the built-in rules were unsure of.

use std::cmp::Reverse;
use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::json;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::Next;
use skillopt_model::session::{Checkpoint, Seed, Session};
use skillopt_store::text::{count, digest, shorten};

use crate::case::{CaseStore, Fate};
use crate::{
    Case, Error, Failure, Job, Optimizer, Result, Signal, SignalSource, Skill, Spent, Workspace,
};

const MAX_BATCHES: usize = 10;
const MAX_BATCH_SIZE: usize = 20;
/// A small model loses its place in a longer list.
const COMPACT_BATCH_SIZE: usize = 4;
/// A batch shrinks rather than leave an exchange less room than this.
const MIN_EXCHANGE_TOKENS: usize = 400;
/// What the prompt's own words take, and the tags around one exchange.
const FRAME_TOKENS: [usize; 2] = [300, 30];
const MAX_TEXT_CHARS: usize = 1_200;
const LABELS: [&str; 5] = ["negative", "follow_up_question", "satisfied", "praise", "unclear"];

/// What came of settling. A turn that several skills share counts once.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Settled {
    /// The turns that now have the model's label.
    pub settled: usize,
    /// Those of them whose label changed.
    pub changed: usize,
    /// The unsure turns that are left for another run.
    pub remaining: usize,
    /// What it cost.
    pub spent: Spent,
    /// The batches that failed, and the files that could not be read or written.
    pub problems: Vec<Error>,
}

#[derive(Clone, Serialize)]
struct Exchange {
    request: String,
    answer: String,
    next_message: String,
}

/// An unsure turn.
struct Doubt<'a> {
    key: String,
    time: Option<DateTime<Utc>>,
    exchange: Exchange,
    skills: Vec<&'a Skill>,
}

/// The model's labels, by [`doubt_key`]. `None` is "unclear".
type Labels = HashMap<String, Option<Signal>>;

/// Identifies the turn with its reaction, if its label is still open.
fn doubt_key(case: &Case) -> Option<String> {
    let is_open = match case.signal_source {
        Some(source) => source == SignalSource::Guess,
        None => case.user_signal.is_none(),
    };
    let words = case.user_followup.as_ref().filter(|words| !words.trim().is_empty())?;
    (is_open && !case.automated).then(|| digest([&case.id, &case.input, words]))
}

impl Optimizer {
    /// Has the judge label up to 200 unsure reactions, newest first, within the budget: those of
    /// `skill`, or of every skill that is not only observed. If there are none, no model is needed.
    pub async fn settle_signals(&self, skill: Option<&str>) -> Result<Settled> {
        let workspace = &self.workspace;
        let mut skills = workspace.skills().skills;
        match skill {
            Some(name) => skills = vec![workspace.skill(name)?],
            None => skills.retain(|skill| workspace.mode(skill).has_rounds()),
        }
        self.settle_among(&skills).await
    }

    pub(crate) async fn settle_among(&self, skills: &[Skill]) -> Result<Settled> {
        let mut report = Settled::default();
        // Most turns use no skill, and only the few that may be findings are worth a model's call.
        let skills: &Vec<_> =
            &skills.iter().filter(|it| !it.is_instruction_file()).cloned().collect();
        let doubts = self.doubts(skills, &mut report.problems);
        if doubts.is_empty() {
            return Ok(report);
        }
        let session = self.session(Checkpoint::default());
        let labels = ask_in_batches(&session, &doubts, &mut report.problems).await?;
        let mut stored = HashMap::new();
        for skill in skills {
            if doubts.iter().any(|d| labels.contains_key(&d.key) && d.skills.contains(&skill)) {
                match store(&self.workspace, skill, &labels) {
                    Ok(changes) => stored.extend(changes),
                    Err(problem) => report.problems.push(problem),
                }
            }
        }
        Ok(Settled {
            settled: stored.len(),
            changed: stored.values().filter(|is_changed| **is_changed).count(),
            remaining: doubts.len() - labels.len(),
            spent: session.spent(),
            ..report
        })
    }

    /// Newest first.
    fn doubts<'a>(&self, skills: &'a [Skill], problems: &mut Vec<Error>) -> Vec<Doubt<'a>> {
        // Secrets go first: half a key no longer looks like one.
        let short =
            |text: &str| shorten(&self.workspace.redactor.text(text), MAX_TEXT_CHARS).into();
        let private = crate::case::Traces::loose(self.workspace.excluded_turns());
        let (mut doubts, mut places) = (Vec::new(), HashMap::new());
        for skill in skills {
            let found = skill.skim_cases().map_err(|problem| problems.push(problem));
            let unsure = found.unwrap_or_default().cases.into_iter().rev();
            for mut case in unsure.filter(|case| doubt_key(case).is_some()) {
                if skill.fill_in([&mut case]).is_err() || self.workspace.uses_excluded(&case) {
                    continue;
                }
                if private.holds(&case) || private.scrub(&mut case) {
                    continue;
                }
                let Some(key) = doubt_key(&case) else { continue };
                let place = *places.entry(key.clone()).or_insert_with(|| {
                    let exchange = Exchange {
                        request: short(&case.input),
                        answer: short(&case.output),
                        next_message: short(case.user_followup.as_deref().unwrap_or_default()),
                    };
                    doubts.push(Doubt { key, time: case.timestamp, exchange, skills: Vec::new() });
                    doubts.len() - 1
                });
                doubts[place].skills.push(skill);
            }
        }
        doubts.sort_by_key(|doubt| Reverse(doubt.time));
        doubts
    }
}

async fn ask_in_batches(
    session: &Session,
    doubts: &[Doubt<'_>],
    problems: &mut Vec<Error>,
) -> Result<Labels> {
    let room = session.prompt_room(Job::Judge)?.saturating_sub(FRAME_TOKENS[0]);
    let is_compact = session.profile(Job::Judge)?.compact;
    let most = if is_compact { COMPACT_BATCH_SIZE } else { MAX_BATCH_SIZE };
    let size = (room / MIN_EXCHANGE_TOKENS).clamp(1, most);
    let doubts = &doubts[..doubts.len().min(size * MAX_BATCHES)];
    session.step(format!("Settling {}", count(doubts.len(), "unsure label")));
    let mut labels = Labels::new();
    for batch in doubts.chunks(size) {
        match ask(session, batch, room).await {
            Ok(found) => labels.extend(found),
            Err(failure) => {
                // Only a bad reply is this batch's own fault; anything else awaits the next too.
                let is_own = failure.next() == Next::Retry;
                problems.push(failure.into());
                if !is_own {
                    break;
                }
            }
        }
    }
    Ok(labels)
}

async fn ask(session: &Session, batch: &[Doubt<'_>], room: usize) -> Result<Labels, Failure> {
    let mut exchanges: Vec<_> = batch.iter().map(|doubt| doubt.exchange.clone()).collect();
    let texts =
        exchanges.iter_mut().flat_map(|e| [&mut e.request, &mut e.answer, &mut e.next_message]);
    prompt::fit(texts, room.saturating_sub(FRAME_TOKENS[1] * batch.len()));
    let keys: Vec<_> = (1..=batch.len()).map(|number| format!("exchange_{number}")).collect();
    let shape = keys.iter().fold(Shape::new("signals"), |shape, key| {
        shape.field(key, FieldKind::Choice(LABELS.map(Into::into).into()))
    });
    let values = json!({"keys": keys, "exchanges": exchanges});
    let messages = prompt::render(include_str!("../prompts/settle.md"), &values);
    let seed = Seed(0).derive(&batch[0].key);
    let reply: HashMap<String, String> = session.ask(Job::Judge, messages, shape, seed).await?;
    let label = |key| reply.get(key)?.parse().ok();
    Ok(batch.iter().zip(&keys).map(|(doubt, key)| (doubt.key.clone(), label(key))).collect())
}

/// Labels the cases that are open even now, so that what a person did meanwhile stands. Says of
/// each whether its label changed.
fn store(workspace: &Workspace, skill: &Skill, labels: &Labels) -> Result<HashMap<String, bool>> {
    let (store, mut changes) = (CaseStore::lock(skill)?, HashMap::new());
    let mut settled = |case: Case| {
        let (key, &label) = doubt_key(&case).and_then(|key| labels.get_key_value(&key))?;
        changes.insert(key.clone(), case.user_signal != label);
        Some(case.labelled(label, SignalSource::Model))
    };
    let fate = |_, case| settled(case).map_or(Fate::Keep, |case| Fate::Replace(Box::new(case)));
    store.rewrite(store.path(), fate)?;
    store.amend_own(&workspace.redactor, settled)?;
    Ok(changes)
}
