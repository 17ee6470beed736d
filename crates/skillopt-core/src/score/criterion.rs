//! Each case's own criterion: the user's reaction, turned into something any answer can meet.
//!
//! It is written once, from the recorded case alone, so no edit can have a hand in it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillopt_base::model::{FieldKind, Message, ModelError, ModelErrorKind, Shape};
use skillopt_base::text::{digest, one_line};
use skillopt_base::{fs, journal, prompt};
use tokio::sync::OnceCell;

use crate::session::{Seed, Session, lock};
use crate::{Case, Error, Failure, Job, Result, Skill};

pub const CRITERIA_FILE: &str = "criteria.jsonl";
const FORMAT: u64 = 1;
/// Room for the criteria of some thousands of cases. A round draws from the newest 200.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Stored {
    case: String,
    /// Identifies what it was made from. A late or corrected reaction calls for a new one.
    basis: String,
    criterion: String,
}

pub struct Criteria {
    dir: PathBuf,
    by_basis: Mutex<HashMap<String, Arc<OnceCell<String>>>>,
}

impl Criteria {
    pub fn open(skill: &Skill) -> Result<Self> {
        let dir = skill.eval_dir();
        let stored = journal::read_versioned::<Stored>(&dir.join(CRITERIA_FILE), FORMAT)?;
        let cells = stored.into_iter().map(|s| (s.basis, Arc::new(OnceCell::from(s.criterion))));
        Ok(Self { by_basis: Mutex::new(cells.collect()), dir })
    }

    /// Drops the older half of a file that has grown large. The caller holds the skill's lock.
    pub fn trim(skill: &Skill) -> Result<()> {
        let path = skill.eval_dir().join(CRITERIA_FILE);
        if !path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
            return Ok(());
        }
        let bytes = std::fs::read(&path).map_err(|e| Error::io("read", &path, &e))?;
        let newer = &bytes[bytes.len().saturating_sub(MAX_FILE_BYTES as usize / 2)..];
        let whole_lines = newer.splitn(2, |&byte| byte == b'\n').nth(1);
        fs::write_atomic(&path, whole_lines.unwrap_or_default())
    }

    /// The criterion, if it takes no model call.
    pub fn known(&self, case: &Case) -> Option<String> {
        if !case.assertions.is_empty() {
            Some(case.assertions.join("\n"))
        } else if case.expected.is_some() && !case.is_complaint() {
            Some("Agrees with the reference answer.".into())
        } else if case.output.is_empty() && case.user_followup.is_none() {
            Some("Does what the request asks.".into())
        } else {
            lock(&self.by_basis).get(&basis(case))?.get().cloned()
        }
    }

    pub async fn of(&self, session: &Session<'_>, case: &Case) -> Result<String, Failure> {
        if let Some(criterion) = self.known(case) {
            return Ok(criterion);
        }
        let cell = lock(&self.by_basis).entry(basis(case)).or_default().clone();
        cell.get_or_try_init(|| self.write(session, case)).await.cloned()
    }

    pub fn prompt(session: &Session<'_>, case: &Case) -> Result<Vec<Message>> {
        // The next message of a content user is about something else.
        let followup = case.user_followup.clone().filter(|_| case.is_complaint());
        let mut texts = [case.input.clone(), case.output.clone(), followup.unwrap_or_default()];
        prompt::fit(&mut texts, session.prompt_room(Job::Judge)?.saturating_sub(200));
        let [request, answer, followup] = texts;
        let values = json!({
            "complaint": case.is_complaint(), "request": request, "answer": answer,
            "followup": followup,
        });
        Ok(prompt::render(include_str!("../../prompts/criterion.md"), &values))
    }

    async fn write(&self, session: &Session<'_>, case: &Case) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Written {
            criterion: String,
        }
        let shape = Shape::new("criterion").field("criterion", FieldKind::Text);
        let seed = Seed(0).derive(&case.id);
        let Written { criterion } =
            session.ask(Job::Judge, Self::prompt(session, case)?, shape, seed).await?;
        let criterion = one_line(&session.optimizer.workspace.redactor.text(&criterion));
        if criterion.is_empty() {
            return Err(ModelError::new(ModelErrorKind::BadReply, "the criterion is empty").into());
        }
        crate::case::prepare_eval_dir(&self.dir)?;
        let stored = Stored { case: case.id.clone(), basis: basis(case), criterion };
        journal::append_cached(&self.dir.join(CRITERIA_FILE), FORMAT, &stored)?;
        Ok(stored.criterion)
    }
}

fn basis(case: &Case) -> String {
    let complaint = case.is_complaint().then_some(&case.user_followup);
    digest([json!([case.id, case.input, case.output, case.is_complaint(), complaint]).to_string()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_keeps_its_newest_criteria() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(dir.path().join("skills/news/eval")).unwrap();
        std::fs::write(dir.path().join("skills/news/SKILL.md"), "Read.").unwrap();
        let skill = crate::Workspace::open(dir.path()).unwrap().skill("news").unwrap();
        let cases: Vec<_> = (0..1_500).map(|at| Case::new(at.to_string(), "answer")).collect();
        for case in &cases {
            let stored =
                Stored { case: String::new(), basis: basis(case), criterion: "x".repeat(900) };
            journal::append_cached(&skill.eval_dir().join(CRITERIA_FILE), FORMAT, &stored).unwrap();
        }
        Criteria::trim(&skill).unwrap();
        let criteria = Criteria::open(&skill).unwrap();
        assert!(cases[1_000..].iter().all(|case| criteria.known(case).is_some()));
        assert!(cases[..900].iter().all(|case| criteria.known(case).is_none()));
    }
}
