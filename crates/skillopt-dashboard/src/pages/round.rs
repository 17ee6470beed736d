//! One round: why it was tried, what it changed, and the evidence for its verdict.

use serde_json::{Value, json};
use skillopt_core::view::{Chats, Pair, Record, RunningRound, SkillView, Standing};
use skillopt_core::{Action, Decision, Reason, Report, Result, ScoredAnswer};
use skillopt_eval::action::quoted;
use skillopt_store::text::count;

use super::skill::no_undo;
use super::{BUSY_SECONDS, Label, PageBody, View, cases, gist, long};
use crate::filters::tone;
use crate::links::{Options, Place};
use crate::{charts, diff};

const PAIRS_A_PAGE: usize = 25;

impl View<'_> {
    /// The round `rounds[at]`. All chat on the page comes from `chats`.
    pub fn round(
        &self,
        dossier: &SkillView<'_>,
        rounds: &[Record<'_>],
        at: usize,
        chats: Option<&Chats<'_>>,
        options: &Options,
    ) -> Result<PageBody> {
        let (name, round @ Record { number, standing, .. }) = (dossier.skill().name(), &rounds[at]);
        let report = &dossier.report_now(round);
        let place = Place::Round(name.into(), *number);
        let neighbour = |at: Option<usize>| {
            let number = rounds.get(at?)?.number;
            Some(json!({"number": number, "link": self.round_link(name, number)}))
        };
        let complaints = chats.into_iter().flat_map(|chats| chats.complaints(round)).map(|case| {
            let mut row = cases::exchange(&case);
            row["calls"] = cases::calls(&case, cases::IN_A_LIST).into();
            let only = Options { id: Some(case.id), ..Options::default() };
            row["link"] = self.links.with(&Place::Cases(name.into()), &only).into();
            row
        });
        let mut pairs = chats.map(|chats| chats.pairs(round)).transpose()?.unwrap_or_default();
        pairs.sort_by(|a, b| gain(b, report).abs().total_cmp(&gain(a, report).abs()));
        let size = self.part_size(PAIRS_A_PAGE, pairs.len());
        let (part, paging) = self.paging(&place, options, pairs.len(), size);
        let change = report.candidate_score.zip(report.baseline_score).map(|(new, old)| new - old);
        let edit = Some(report).filter(|report| !self.hides_edit(report));
        let undo = dossier.last_keep().filter(|(last, _)| last == number && self.links.is_live());
        let undo = undo.map(|(_, possible)| json!({"obstacle": possible.err().map(no_undo)}));
        let has_failed = *standing == Standing::Failed;
        let cause = has_failed.then(|| dossier.skill().failures().remove(number)).flatten();
        // A failure's hint may quote whatever failed, and the live page has buttons for the rest.
        let has_buttons = self.links.is_live() && (undo.is_some() || *standing == Standing::Staged);
        let next = report.hint.as_ref().filter(|_| !has_buttons && (self.chat || !has_failed));
        let values = json!({
            "skill": self.skill_links(name), "number": number, "link": self.decision_link(dossier, round),
            "previous": neighbour(at.checked_sub(1)), "next": neighbour(Some(at + 1)),
            "standing": standing, "label": Label::of(*standing), "at": report.timestamp,
            "summary": self.summary(report), "notes": report.notes, "origin": report.origin,
            "cause": self.private(cause), "step": next,
            "won": report.reason == Reason::Better,
            "fresh": report.measured_score.filter(|score| Some(*score) != report.candidate_score),
            "range": change.zip(report.interval).map(|(change, ends)| charts::range(change, ends)),
            "decisions": round.decisions.iter().map(decision).collect::<Vec<_>>(),
            "undo": undo,
            // These retell the complaints, and may name whoever those name.
            "need": self.private(dossier.need(round)), "check": self.private(&report.check),
            "diagnosis": self.private(&report.diagnosis),
            "hypothesis": self.private(&report.hypothesis),
            "diff": edit.and_then(|report| report.diff.as_deref()).map(diff::lines),
            "complaints": complaints.collect::<Vec<_>>(),
            "metrics": metrics(report),
            "spread": spread(&pairs, report),
            "pairs": pairs[part].iter().map(|one| pair(one, report)).collect::<Vec<_>>(),
            "paging": paging,
            "cost": report.cost(),
        });
        self.page_body(&place, format!("Round {number} of {name}"), "round.html", &values)
    }

    pub fn running(&self, name: &str, running: &RunningRound) -> Result<PageBody> {
        let place = Place::Round(name.into(), running.round);
        let values = json!({
            "skill": self.skill_links(name), "run": self.running_row(name, running),
            "steps": running.steps, "scored": running.scored,
        });
        let page_body = self.page_body(
            &place,
            format!("Round {} of {name}", running.round),
            "running.html",
            &values,
        )?;
        Ok(PageBody { refresh: running.alive.then_some(BUSY_SECONDS), ..page_body })
    }
}

fn decision(Decision { action, why, timestamp, .. }: &Decision) -> Value {
    let standing = match action {
        Action::Accepted => Standing::Accepted,
        Action::Rejected => Standing::Rejected,
        _ => Standing::Undone,
    };
    json!({"label": Label::of(standing), "why": why, "at": timestamp})
}

/// Each metric, and then the score that they make.
fn metrics(report: &Report) -> Option<Vec<Value>> {
    let each = report
        .metrics
        .iter()
        .map(|m| (m.name.as_str(), m.weight, m.baseline_score, m.candidate_score));
    let rows = each.chain([("Score", 1.0, report.baseline_score?, report.candidate_score?)]);
    Some(rows.map(|(name, weight, before, after)| json!({"name": name, "weight": weight, "before": before, "after": after})).collect())
}

fn total(answer: &ScoredAnswer, report: &Report) -> f64 {
    report.metrics.iter().zip(&answer.scores).map(|(metric, one)| metric.weight * one.score).sum()
}

fn gain(pair: &Pair, report: &Report) -> f64 {
    total(&pair.after, report) - total(&pair.before, report)
}

fn spread(pairs: &[Pair], report: &Report) -> String {
    let [better, same, worse] = ["good", "quiet", "bad"]
        .map(|wanted| pairs.iter().filter(|pair| tone(gain(pair, report)) == wanted).count());
    format!("{}: {better} better, {same} the same, {worse} worse", count(pairs.len(), "pair"))
}

fn pair(pair: &Pair, report: &Report) -> Value {
    let side = |scored: &ScoredAnswer| {
        let reasons = report.metrics.iter().zip(&scored.scores).map(|(metric, one)| {
            json!({"metric": metric.name, "score": one.score, "why": long(&one.reason)})
        });
        let calls: Vec<_> =
            scored.answer.tool_calls.iter().map(|call| long(&quoted(call))).collect();
        json!({
            "text": (!scored.answer.is_attempt()).then(|| long(&scored.answer.text)), "score": total(scored, report),
            "calls": calls, "reasons": reasons.collect::<Vec<_>>(),
        })
    };
    let (gist, input) = match &pair.case {
        Some(case) => gist(&case.input),
        None => (format!("Case {}, since archived", pair.before.case), None),
    };
    json!({
        "gist": gist, "input": input, "gain": gain(pair, report),
        "sides": [side(&pair.before), side(&pair.after)],
    })
}
