//! Lets a round that was killed go on where it stopped.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillopt_store::fs;
use skillopt_store::text::digest;

use super::{Round, Subject};
use crate::case::safe_id;
use crate::history::{Event, History, Writer};
use crate::{Case, Job, Optimizer, Result, Skill, metric};
use skillopt_model::session::{Checkpoint, Seed};

const FORMAT: u64 = 1;

/// Which round is being run.
pub struct Identity {
    pub number: u32,
    pub seed: Seed,
    /// Identifies all that the round depends on but its cases.
    pub setup: String,
    pub is_resumed: bool,
}

/// The cases with which a round began. It goes on with these, whatever has arrived since.
#[derive(Serialize, Deserialize)]
struct Begun {
    v: u64,
    cases: std::collections::BTreeSet<String>,
}

/// Holds models' answers to cases, so it lies beside them.
pub(super) fn work_dir(skill: &Skill) -> PathBuf {
    skill.eval_dir().join("running")
}

/// Removes what an unfinished round has paid for.
pub fn discard_work(skill: &Skill) -> Result<()> {
    match std::fs::remove_dir_all(work_dir(skill)) {
        Err(e) if e.kind() != std::io::ErrorKind::NotFound => {
            Err(crate::Error::io("remove", &work_dir(skill), &e))
        }
        _ => Ok(()),
    }
}

impl Identity {
    /// The interrupted round, if this one is the same experiment, and else a new one.
    pub fn of(
        optimizer: &Optimizer,
        subject: &mut Subject,
        history: &History,
        round: &Round,
    ) -> Self {
        let config = &optimizer.workspace.config;
        let models =
            Job::ALL.map(|job| optimizer.models.get(job).ok().map(|m| m.name().to_owned()));
        let setup = digest([json!([
            subject.live.version(),
            round.candidate.as_ref().map(crate::Document::version),
            round.finding,
            metric::fingerprint(&subject.metrics),
            config.replay.command.as_ref().map(|command| &command.0),
            config.replay.host.map(|host| host.name()),
            models,
            scripts(optimizer, subject),
        ])
        .to_string()]);
        let interrupted = history.interrupted().filter(|(_, seed, earlier)| {
            *earlier == setup && round.seed.is_none_or(|asked| asked == *seed)
        });
        if let Some((number, seed, _)) = interrupted
            && let Some(begun) = as_when_begun(optimizer, subject)
        {
            *subject = begun;
            return Self { number, seed: Seed(seed), setup, is_resumed: true };
        }
        let seed = round.seed.map_or_else(Seed::random, Seed);
        Self { number: history.next_round(), seed, setup, is_resumed: false }
    }

    /// The round's name in the workspace's ledger.
    pub fn ledger_id(&self, skill: &Skill) -> String {
        format!("{} {} {}", skill.name(), self.number, self.seed.0)
    }

    pub fn checkpoint(&self, optimizer: &Optimizer, skill: &Skill) -> Result<Checkpoint> {
        let path = work_dir(skill).join(format!("{}.jsonl", self.number));
        Checkpoint::open(path, optimizer.workspace.redactor.clone())
    }

    /// Makes room for a new round's checkpoint, and journals its start.
    pub fn begin(&self, subject: &Subject, writer: &mut Writer<'_>) -> Result<()> {
        if self.is_resumed {
            return Ok(());
        }
        let dir = work_dir(&subject.skill);
        discard_work(&subject.skill)?;
        fs::create_private_dir(&dir)?;
        let cases = subject.evidence.turns.iter().map(|case| case.id.clone()).collect();
        fs::write_json(&dir.join("cases.json"), &Begun { v: FORMAT, cases })?;
        let (round, seed, setup) = (self.number, self.seed.0, self.setup.clone());
        writer.append(Event::Started { round, seed, setup })
    }
}

/// When each file that a command names was last changed. Mending a script after killing a round
/// is common, and answers from before and after that must not be compared.
fn scripts(optimizer: &Optimizer, subject: &Subject) -> Vec<SystemTime> {
    let words = optimizer.commands(&subject.metrics).flatten();
    let files = words.filter_map(|word| optimizer.workspace.root().join(word).metadata().ok());
    files.filter(|file| file.is_file()).filter_map(|file| file.modified().ok()).collect()
}

fn as_when_begun(
    optimizer: &Optimizer,
    Subject { skill, limits, .. }: &Subject,
) -> Option<Subject> {
    let begun: Begun = fs::read_json(&work_dir(skill).join("cases.json"), FORMAT).ok()??;
    let was_there =
        |case: &Case| begun.cases.contains(&safe_id(&case.id, &optimizer.workspace.redactor));
    let subject = optimizer.subject_among(skill.clone(), limits.clone(), was_there).ok()?;
    (subject.evidence.count >= limits.min_cases).then_some(subject)
}
