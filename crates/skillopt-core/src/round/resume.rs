//! Lets a round that was killed go on where it stopped.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillopt_model::session::{Checkpoint, Seed};
use skillopt_store::fs;
use skillopt_store::text::digest;

use super::{Round, Subject};
use crate::case::safe_id;
use crate::config::metric;
use crate::history::{Event, History, Writer, discard_work, work_dir};
use crate::{Case, Job, Optimizer, Result, Skill, Workspace};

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

impl Optimizer {
    /// The interrupted round with the cases that it had, if this is the same experiment, and else
    /// a new round.
    pub(super) fn identify(
        &self,
        subject: Subject,
        history: &History,
        round: &Round,
    ) -> (Identity, Subject) {
        let config = &self.workspace.config;
        let models = Job::ALL.map(|job| self.models.get(job).ok().map(|m| m.name().to_owned()));
        let setup = digest([json!([
            subject.live.version(),
            round.candidate.as_ref().map(crate::Document::version),
            round.finding,
            metric::fingerprint(&subject.metrics),
            config.replay.command.as_ref().map(|command| &command.0),
            config.replay.host.map(|host| host.name()),
            models,
            scripts(self, &subject),
        ])
        .to_string()]);
        let interrupted = history.interrupted().filter(|(_, seed, earlier)| {
            *earlier == setup && round.seed.is_none_or(|asked| asked == *seed)
        });
        if let Some((number, seed, _)) = interrupted
            && let Some(begun) = as_when_begun(self, &subject)
        {
            return (Identity { number, seed: Seed(seed), setup, is_resumed: true }, begun);
        }
        let seed = round.seed.map_or_else(Seed::random, Seed);
        (Identity { number: history.next_round(), seed, setup, is_resumed: false }, subject)
    }
}

impl Identity {
    /// The round's name in the workspace's ledger.
    pub fn ledger_id(&self, skill: &Skill) -> String {
        format!("{} {} {}", skill.name(), self.number, self.seed.0)
    }

    pub fn checkpoint(&self, workspace: &Workspace, skill: &Skill) -> Result<Checkpoint> {
        let path = work_dir(skill).join(format!("{}.jsonl", self.number));
        Checkpoint::open(path, workspace.redactor.clone())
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

/// When each file that a command names was last changed. Fixing a script after killing a round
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
