//! The session's one round at a time. It outlasts any tool call, so the agent polls it.

use std::time::Duration;

use serde::Serialize;
use skillopt_core::{Error, ErrorKind, Optimizer, Outcome, Progress, Report, Result, Round};
use tokio::sync::watch;

use super::params::Start;

/// Clients give up on a call after a minute.
const LONGEST_WAIT_SECS: u64 = 50;

#[derive(Clone, Default, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    #[default]
    NotStarted,
    Running {
        step: String,
        /// The step's answers that are scored, and all of them.
        scored: [usize; 2],
    },
    Ended {
        report: Box<Report>,
    },
}

impl State {
    fn is_running(&self) -> bool {
        matches!(self, Self::Running { .. })
    }

    fn advance(&mut self, progress: Progress) {
        match (self, progress) {
            (Self::Running { step, scored }, Progress::Step(text)) => {
                (*step, *scored) = (text, [0; 2])
            }
            (Self::Running { scored, .. }, Progress::Scored { done, total, .. }) => {
                *scored = [done, total];
            }
            _ => {}
        }
    }
}

#[derive(Clone, Default)]
pub struct Rounds {
    state: watch::Sender<State>,
    is_closing: watch::Sender<bool>,
}

impl Rounds {
    /// Starts an unattended round on what is named, or on the worst skill.
    pub fn start(&self, optimizer: Optimizer, Start { skill, finding }: Start) -> Result<State> {
        let begun = State::Running { step: "Starting".into(), scored: [0; 2] };
        let is_free = self.state.send_if_modified(|state| {
            let is_free = !state.is_running();
            if is_free {
                state.clone_from(&begun);
            }
            is_free
        });
        if !is_free {
            let error = Error::new(ErrorKind::Conflict, "a round is running already");
            return Err(error.with_hint("wait for it with `poll_round`"));
        }
        let state = self.state.clone();
        let optimizer = optimizer.on_progress(move |news| state.send_modify(|s| s.advance(news)));
        let round = skill.as_ref().map_or_else(Round::worst, Round::on).unattended(true);
        let round = finding.into_iter().fold(round, Round::finding);
        let (mut running, this) = (optimizer.start_round(round), self.clone());
        tokio::spawn(async move {
            let mut closing = this.is_closing.subscribe();
            let ended = tokio::select! {
                ended = &mut running => Some(ended),
                _ = closing.wait_for(|is_closing| *is_closing) => None,
            };
            let Some(ended) = ended else {
                running.cancel().await;
                return drop(this.state.send_replace(State::NotStarted));
            };
            let report = ended.unwrap_or_else(|e| Report::from_error(skill.as_deref(), &e));
            this.state.send_replace(State::Ended { report: Box::new(for_the_agent(report)) });
        });
        Ok(begun)
    }

    /// The round's state, once it has ended or the time is up.
    pub async fn poll(&self, wait_seconds: u64) -> State {
        let wait = Duration::from_secs(wait_seconds.min(LONGEST_WAIT_SECS));
        let _ = tokio::time::timeout(wait, self.ended()).await;
        self.state.borrow().clone()
    }

    /// Stops the round. The next one, by whoever starts it, goes on from there.
    pub async fn stop(&self) {
        self.is_closing.send_replace(true);
        self.ended().await;
    }

    async fn ended(&self) {
        let _ = self.state.subscribe().wait_for(|state| !state.is_running()).await;
    }
}

/// A report's next step is meant for the owner, and an agent would take it as its own.
pub fn for_the_agent(mut report: Report) -> Report {
    report.hint = match report.outcome {
        Outcome::Staged => Some("only the skill's owner may accept or reject it; tell them".into()),
        Outcome::Kept => None,
        _ => report.hint.map(|hint| format!("for the skill's owner: {hint}")),
    };
    report
}
