//! Whether each role's model takes the requests that a round would send it.

use serde_json::{Value, json};
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Checkpoint, Seed, Session};

use crate::{Failure, Job, Mode, Optimizer, Result};

impl Optimizer {
    /// The jobs that rounds in this workspace need a model for.
    pub fn needed_jobs(&self) -> Vec<Job> {
        let workspace = &self.workspace;
        let modes = workspace.config.skills.values().filter_map(|skill| skill.mode);
        let has_rounds = modes.chain([workspace.usual_mode()]).any(|mode| mode != Mode::Observe);
        let is_needed = |job: &Job| has_rounds && (*job != Job::Actor || self.uses_actor());
        Job::ALL.into_iter().filter(is_needed).collect()
    }

    /// Makes one tiny call of the job's real form, with nothing of the user's in it. It gives what the
    /// user should know if the model works only in a lesser way.
    pub async fn probe(&self, job: Job) -> Result<Vec<String>> {
        let session = self.session(Checkpoint::default());
        match job {
            Job::Actor => skillopt_eval::probe::actor(&session).await?,
            Job::Judge => skillopt_eval::probe::judge(&session).await?,
            _ => proposer(&session).await?,
        }
        // If the trigger's own environment is at fault, the next try says so again.
        self.workspace
            .remember_if_beating(|memory| memory.clear_trouble(crate::pulse::Part::Model))?;
        Ok(session.notes())
    }
}

async fn proposer(session: &Session) -> Result<(), Failure> {
    let (name, keys): (_, &[_]) = match session.profile(Job::Proposer)?.compact {
        true => ("rule", &["diagnosis", "rule"]),
        false => ("proposal", &["diagnosis", "hypothesis", "text", "operation", "section", "find"]),
    };
    let kind = |key: &str| match key {
        "operation" => FieldKind::Choice(["insert", "replace", "delete"].map(Into::into).into()),
        _ => FieldKind::Text,
    };
    let shape = keys.iter().fold(Shape::new(name), |shape, key| shape.field(*key, kind(key)));
    let messages = prompt::render(include_str!("../prompts/probe.md"), &json!({"keys": keys}));
    session.ask::<Value>(Job::Proposer, messages, shape, Seed(0)).await.map(drop)
}
