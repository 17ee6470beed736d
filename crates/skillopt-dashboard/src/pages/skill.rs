//! One skill: whether it got better, by its scores and by its users.

use serde_json::{Value, json};
use skillopt_core::view::{
    Author, Calibrated, Chats, Moment, Point, Record, SkillView, Standing, Version,
};
use skillopt_core::{Agreement, Effect, Error, Result, Rewrite, SkillStatus};

use super::{BUSY_SECONDS, Label, PageBody, View, cases};
use crate::charts::{self, Bar};
use crate::diff;
use crate::links::{Options, Place};

const ROUNDS_A_PAGE: usize = 25;
/// The chart shows so many steps at most.
const POINTS: usize = 40;
const VERSIONS: usize = 12;
const REWRITES: usize = 5;

impl View<'_> {
    pub fn skill(
        &self,
        dossier: &SkillView<'_>,
        chats: &Chats<'_>,
        status: &SkillStatus,
        options: &Options,
    ) -> Result<PageBody> {
        let name = dossier.skill().name();
        let (place, link) = (Place::Skill(name.into()), |number| self.round_link(name, number));
        let rounds: Vec<_> = dossier.rounds().rev().collect();
        let size = self.part_size(ROUNDS_A_PAGE, rounds.len());
        let (part, paging) = self.paging(&place, options, rounds.len(), size);
        let timeline = dossier.timeline();
        let points = ending_with(&timeline, rounds.get(part.start).filter(|_| part.start > 0));
        let (versions, total_diff) = (dossier.versions(chats), dossier.total_diff());
        let live = versions.iter().find(|version| version.is_live).and_then(|live| live.level);
        let staged = rounds.iter().find(|round| round.standing == Standing::Staged);
        let undo = dossier.last_keep().and_then(|(last, possible)| {
            let round = rounds.iter().find(|round| round.number == last)?;
            let link = self.decision_link(dossier, round);
            Some(json!({"number": last, "link": link, "obstacle": possible.err().map(no_undo)}))
        });
        let running = dossier.running();
        let is_running = running.as_ref().is_some_and(|running| running.alive);
        // The first, the live and the newest versions.
        let is_shown = |(at, version): &(usize, &Version)| {
            version.number <= Some(1) || version.is_live || at + VERSIONS > versions.len()
        };
        let shown = versions.iter().enumerate().filter(is_shown);
        let values = json!({
            "skill": self.skill_links(name),
            "state": self.state(status),
            "score": status.baseline_score, "cases": status.cases, "complaints": status.complaints,
            "can_calibrate": status.complaints > 0 && status.baseline_score.is_some(),
            "now": {
                "interval": live.filter(|_| status.baseline_score.is_some()).and_then(|live| live.interval),
                "first": first_score(&timeline, &versions),
            },
            "waiting": staged.map(|round| self.round_row(name, round)),
            "running": running.map(|running| self.running_row(name, &running)),
            "problems": self.problems(&[&chats.problems[..], &dossier.problems()].concat()),
            "tally": tally(&rounds),
            "chart": charts::scores(points, dossier.target(), link),
            "rounds": rounds[part].iter().map(|round| self.round_row(name, round)).collect::<Vec<_>>(),
            "paging": paging,
            "versions_left_out": versions.len() - shown.clone().count(),
            "versions": shown.map(|(_, version)| version_row(version, link)).collect::<Vec<_>>(),
            "diff": total_diff.as_deref().map(diff::lines).ok(),
            "diff_error": total_diff.as_ref().err().map(|error| error.cause()),
            "samples": self.chat.then(|| samples(&versions, chats)),
            "undo": undo.filter(|_| self.links.is_live()),
            "rewrites": dossier.rewrites(REWRITES).iter().map(rewrite).collect::<Vec<_>>(),
            "calibration": dossier.calibration().map(calibration),
        });
        let body = self.page_body(&place, name.into(), "skill.html", &values)?;
        Ok(PageBody { refresh: is_running.then_some(BUSY_SECONDS), ..body })
    }
}

/// Why an edit cannot be rolled back, and what to do instead.
pub(super) fn no_undo(error: Error) -> Value {
    json!({"cause": error.cause(), "hint": error.hint()})
}

/// The points up to a round's, or up to now.
fn ending_with<'a>(timeline: &'a [Point], round: Option<&Record<'_>>) -> &'a [Point] {
    let is_its = |point: &Point| {
        round.is_some_and(|r| matches!(point.moment, Moment::Round(n, _) if n == r.number))
    };
    let end = timeline.iter().rposition(is_its).map_or(timeline.len(), |at| at + 1);
    &timeline[end.saturating_sub(POINTS)..end]
}

/// The first version's score, if another is live now and was measured in the same way.
fn first_score(timeline: &[Point], versions: &[Version]) -> Option<f64> {
    let first = versions.iter().find(|version| version.number == Some(1) && !version.is_live)?;
    let is_comparable = !timeline.iter().any(|point| point.is_rescaled);
    first.level.filter(|_| is_comparable).map(|level| level.score)
}

/// As in "5 kept, 3 not kept".
fn tally(rounds: &[Record<'_>]) -> String {
    use Standing::*;
    let each = [Kept, Accepted, Staged, RolledBack, Rejected, Undone, Failed]
        .into_iter()
        .filter_map(|standing| {
            let count = rounds.iter().filter(|round| round.standing == standing).count();
            (count > 0).then(|| format!("{count} {standing}"))
        });
    match each.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() && !rounds.is_empty() => "none made a change".into(),
        some => some,
    }
}

fn version_row(version: &Version, link: impl Fn(u32) -> String) -> Value {
    let (round, is_undo) = match version.author {
        Author::Round(round) => (Some(round), false),
        Author::Undo(round) => (Some(round), true),
        Author::Other => (None, false),
    };
    json!({
        "number": version.number, "round": round, "link": round.map(link), "is_undo": is_undo,
        "is_live": version.is_live, "score": version.level.map(|level| level.score),
        "reactions": version.mix.total(), "bar": Bar::of_counts(version.mix),
        "interval": version.mix.success().and_then(|level| level.interval),
    })
}

/// The newest answer of the first version and of the live one, if both have one.
fn samples(versions: &[Version], chats: &Chats<'_>) -> Option<[Value; 2]> {
    let first = versions.iter().find(|version| version.number == Some(1) && !version.is_live)?;
    let live = versions.iter().find(|version| version.is_live)?;
    Some([first.sample?, live.sample?].map(|at| cases::exchange(&chats.shown(&chats.cases()[at]))))
}

fn rewrite((rewrite, diff): &(Rewrite, String)) -> Value {
    let label = match rewrite.measured.as_ref().map(|found| found.effect) {
        Some(effect @ Effect::Better) => Label::new(effect, "good"),
        Some(effect @ Effect::Worse) => Label::new(effect, "bad"),
        Some(effect) => Label::new(effect, "quiet"),
        None => Label::new("not measured", "quiet"),
    };
    json!({"at": rewrite.timestamp, "label": label, "summary": rewrite.summary(), "diff": diff::lines(diff)})
}

fn calibration(Calibrated { at, finding, is_current }: Calibrated<'_>) -> Value {
    let metrics = finding.metrics.iter().map(|metric| {
        let separation = metric.separation;
        let tone = match separation.agreement {
            Agreement::Good | Agreement::Weak => "good",
            Agreement::Against => "bad",
            _ => "quiet",
        };
        json!({
            "name": metric.name, "weight": metric.weight, "suggested": metric.suggested_weight,
            "auc": separation.auc, "interval": separation.interval,
            "label": Label::new(separation.agreement, tone),
        })
    });
    json!({"at": at, "is_current": is_current, "summary": finding.summary, "metrics": metrics.collect::<Vec<_>>()})
}
