//! Every skill, worst first, and what needs a person.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use chrono::{Local, NaiveDate};
use serde_json::{Value, json};
use skillopt_core::view::{self, RunningRound, SkillSnapshot, SkillView, Snapshot, Standing};
use skillopt_core::{Result, SkillStatus, State, Workspace};

use super::{BUSY_SECONDS, IDLE_SECONDS, PageBody, View};
use crate::charts::{self, Bar};
use crate::links::Place;

/// So many edits in review, and so many of the latest rounds, are shown. Each costs a journal.
const SHOWN: usize = 5;

impl View<'_> {
    pub fn overview(
        &self,
        optimizer: &skillopt_core::Optimizer,
        all @ Snapshot { status, glances }: &Snapshot,
    ) -> Result<PageBody> {
        let workspace = optimizer.workspace();
        // Like the ranking, the trend ends at the last use of any skill.
        let today = Local::now().date_naive();
        let used = glances.iter().filter_map(|glance| Some(glance.days.last()?.0)).max();
        let last = used.map_or(today, |day| day.min(today));
        let running: BTreeMap<_, _> = glances
            .iter()
            .filter_map(|SkillSnapshot { skill, .. }| {
                Some((skill.name(), RunningRound::on(skill).filter(|run| run.alive)?))
            })
            .collect();
        let rows = status.skills.iter().zip(glances);
        let skills = rows.clone().map(|(row, glance)| self.skill_row(row, glance, last));
        let in_review = rows.filter(|(row, _)| row.state == State::InReview);
        let waiting = in_review.clone().take(SHOWN).filter_map(|(row, glance)| {
            let dossier = SkillView::open(workspace, &glance.skill).ok()?;
            let staged = dossier.rounds().rfind(|round| round.standing == Standing::Staged)?;
            Some(self.round_row(&row.name, &staged))
        });
        // A trouble may quote a command's output.
        let troubles = status.heartbeat.troubles.iter().map(|trouble| match self.chat {
            true => json!({"message": trouble.message, "hint": trouble.hint, "since": trouble.since}),
            false => json!({"message": "The heartbeat is in trouble.", "hint": "`skillopt status` says why.", "since": trouble.since}),
        });
        let values = json!({
            "skills": skills.collect::<Vec<_>>(),
            "findings": self.findings(optimizer, all),
            "waiting": waiting.collect::<Vec<_>>(),
            "in_review": in_review.clone().count(),
            "summary": status.summary,
            // The cards below it have buttons for these.
            "next": status.next.as_ref().filter(|_| in_review.clone().count() + running.len() == 0),
            "cases": status.skills.iter().map(|row| row.cases).sum::<usize>(),
            "running": running.iter().map(|(name, run)| self.running_row(name, run)).collect::<Vec<_>>(),
            "latest": self.latest(workspace, glances),
            "rounds": [status.rounds_today, status.limits.max_rounds_per_day],
            "tokens": [status.tokens_today, status.tokens_per_day],
            "min_cases": status.limits.min_cases,
            "last_beat": status.heartbeat.last_beat,
            "every": status.heartbeat.every,
            "troubles": troubles.collect::<Vec<_>>(),
            "problems": self.problems(&status.problems),
            "last_day": (last != today).then(|| last.format("%b %-d").to_string()),
        });
        let body = self.page_body(&Place::Overview, "Skills".into(), "overview.html", &values)?;
        let refresh = if running.is_empty() { IDLE_SECONDS } else { BUSY_SECONDS };
        Ok(PageBody { refresh: Some(refresh), ..body })
    }

    fn skill_row(&self, row: &SkillStatus, glance: &SkillSnapshot, last: NaiveDate) -> Value {
        json!({
            "name": row.name, "link": self.links.to(&Place::Skill(row.name.clone())),
            "cases": row.cases, "complaints": row.complaints, "score": row.baseline_score,
            "bar": row.rates.map(Bar::of_rates), "trend": charts::days(&glance.days, last),
            "state": self.state(row),
        })
    }

    /// The newest rounds of all. They are in the journals that were written last.
    fn latest(&self, workspace: &Workspace, glances: &[SkillSnapshot]) -> Vec<Value> {
        let dated = glances.iter().filter_map(|g| Some((view::last_written(&g.skill)?, &g.skill)));
        let mut skills: Vec<_> = dated.collect();
        skills.sort_by_key(|(written, _)| Reverse(*written));
        let mut rounds: Vec<(_, Value)> = Vec::new();
        for (written, skill) in skills.into_iter().take(4 * SHOWN) {
            if rounds.get(SHOWN - 1).is_some_and(|(at, _)| *at > Some(written.into())) {
                break;
            }
            let Ok(dossier) = SkillView::open(workspace, skill) else { continue };
            let newest = dossier.rounds().rev().take(SHOWN);
            rounds.extend(
                newest.map(|round| (round.report.timestamp, self.round_row(skill.name(), &round))),
            );
            rounds.sort_by_key(|(at, _)| Reverse(*at));
        }
        rounds.into_iter().take(SHOWN).map(|(_, row)| row).collect()
    }
}
