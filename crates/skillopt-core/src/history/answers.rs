//! The answers and the judge's reasons behind a verdict, and the causes of failures. They quote chat, so they lie with the
//! cases rather than in the journal, and go when their case is deleted.

use std::collections::BTreeMap;
use std::path::PathBuf;

use skillopt_store::{fs, journal};

use crate::{Result, ScoredAnswer, Skill, Workspace};

const FORMAT: u64 = 1;
const ROUNDS_KEPT: u32 = 20;

fn dir(skill: &Skill) -> PathBuf {
    skill.eval_dir().join("answers")
}

pub(super) fn file(skill: &Skill, round: u32) -> PathBuf {
    dir(skill).join(format!("{round}.jsonl"))
}

/// Every stored round's file.
pub fn answer_files(skill: &Skill) -> Vec<PathBuf> {
    let files = std::fs::read_dir(dir(skill)).into_iter().flatten().flatten().map(|e| e.path());
    files.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl")).collect()
}

fn failure_file(skill: &Skill) -> PathBuf {
    dir(skill).join("failures.json")
}

/// Stores why a round failed, beside the causes of the last few that did.
pub fn store_failure(skill: &Skill, round: u32, cause: &str) -> Result<()> {
    let mut causes = skill.failures();
    causes.retain(|earlier, _| earlier + ROUNDS_KEPT > round);
    causes.insert(round, cause.into());
    fs::create_private_dir(&dir(skill))?;
    fs::write_json(&failure_file(skill), &causes)
}

/// Nothing tells which case a failure's words came from, so they all go with any.
pub(super) fn forget_failures(skill: &Skill) -> Result<()> {
    fs::remove(&failure_file(skill))
}

impl Skill {
    /// Why each of its last failed rounds failed, by number. A cause may quote chat.
    pub fn failures(&self) -> BTreeMap<u32, String> {
        let stored = std::fs::read(failure_file(self)).ok();
        stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// The replays behind a round's verdict. They are kept for the last 20 rounds.
    pub fn answers(&self, round: u32) -> Result<Vec<ScoredAnswer>> {
        journal::read_versioned(&file(self, round), FORMAT)
    }
}

pub fn store_answers(
    workspace: &Workspace,
    skill: &Skill,
    round: u32,
    answers: &[ScoredAnswer],
) -> Result<()> {
    fs::create_private_dir(&dir(skill))?;
    let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse::<u32>().ok();
    for path in answer_files(skill) {
        if number(&path).is_some_and(|n| n == round || n + ROUNDS_KEPT <= round) {
            fs::remove(&path)?;
        }
    }
    let lines = answers.iter().map(|answer| {
        let mut line = serde_json::json!(answer);
        if let Some(receipt) = &answer.receipt {
            line["receipt"] = serde_json::json!(receipt);
        }
        workspace.redactor.json(&mut line);
        line["v"] = FORMAT.into();
        line
    });
    journal::append(&file(skill, round), lines)
}
