//! The most pressing findings, with which the first page opens.

use serde_json::{Value, json};
use skillopt_core::view::Snapshot;
use skillopt_core::{Finding, FindingState, Optimizer};
use skillopt_store::text::{one_line, shorten};

use super::View;
use crate::label::Label;
use crate::links::{Options, Place};

/// So many findings are shown, of so many of the worst skills. Each skill costs its cases.
const SHOWN: usize = 6;
const QUOTES: usize = 3;
const QUOTE_CHARS: usize = 240;

impl View<'_> {
    /// None for a page without chat, since even a need may quote some.
    pub(super) fn findings(&self, optimizer: &Optimizer, all: &Snapshot) -> Vec<Value> {
        let rows = all.status.skills.iter().zip(&all.glances);
        let worst = rows.filter(|(row, _)| self.chat && row.findings + row.complaints > 0);
        let skills = worst.take(SHOWN).map(|(_, glance)| glance.skill.clone()).collect();
        let found = optimizer.findings_among(skills).unwrap_or_default().findings;
        found.iter().take(SHOWN).map(|finding| self.finding_row(finding)).collect()
    }

    fn finding_row(&self, finding: &Finding) -> Value {
        let quotes = finding.evidence.iter().take(QUOTES).map(|it| {
            let opened = Options { id: Some(it.case.clone()), ..Options::default() };
            let link = self.links.with(&Place::Cases(finding.target.clone()), &opened);
            json!({"text": one_line(&shorten(&it.quote, QUOTE_CHARS)), "link": link})
        });
        let tone = match finding.state {
            FindingState::Fixed => "good",
            FindingState::Unenforced | FindingState::Disputed => "bad",
            _ => "quiet",
        };
        json!({
            "id": finding.id, "need": finding.need, "file": finding.file, "tasks": finding.tasks,
            "label": Label::new(finding.state, tone), "quotes": quotes.collect::<Vec<_>>(),
            "next": finding.next.as_ref().filter(|_| finding.state != FindingState::Staged),
            "advice": finding.advice,
            "is_read": finding.state != FindingState::Unread,
            "recurrence": finding.recurrence.map(|it| it.to_string()),
            "action": self.links.to(&Place::Overview),
        })
    }
}
