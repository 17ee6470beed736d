//! The sentences of a round's report. The journal stores none of them.

use skillopt_eval::stats::Change;
use skillopt_store::text::{count, shell_word};

use super::{Ending, Finished, Found, Gate, Remark, WhyStaged, rounded};
use crate::{Outcome, Report};

pub(super) const REMOVED: &str = "The details were removed with a deleted case.";

impl Finished {
    /// Gives the report its summary, hint and notes.
    pub fn put_in_words(&mut self) {
        let report = &self.report;
        let notes = self.remarks.iter().map(|remark| note(remark, report)).collect();
        let (summary, hint) = (summary(&self.ending, report), hint(&self.ending, report));
        (self.report.summary, self.report.hint, self.report.notes) = (summary, Some(hint), notes);
    }
}

fn summary(ending: &Ending, report: &Report) -> String {
    match ending {
        Ending::NoFault => {
            "Nothing to improve: the live version did well on the cases that were tried.".into()
        }
        Ending::Untestable { why } => format!(
            "Cannot tell: no check of this need holds up on its own evidence, and the last one \
             {why}. No edit was tried."
        ),
        Ending::Refused { why: None, .. } => format!("Refused before any replay. {REMOVED}"),
        Ending::Refused { why: Some(why), may_vouch: false } => {
            format!("Refused before any replay: {why}.")
        }
        Ending::Refused { why: Some(why), may_vouch: true } => format!(
            "Refused before any replay: {why}. If you wrote this edit yourself, `--vouch` tests it \
             anyway."
        ),
        Ending::Gated(gate) => gate_summary(gate, report),
        Ending::Suggested { fixed_cases } => format!(
            "Staged as a suggestion: the edit fixes the {} in which the fault showed, and does no \
             harm in {} others. The fault hardly comes up in those, so a gain is not proven.",
            count(*fixed_cases, "case"),
            report.cases
        ),
        Ending::FixedAtStep { fixed_cases } => format!(
            "Staged as a suggestion: the edit meets the need in {} where the live version broke it, \
             and breaks it in none. Too few other cases were replayed to prove a gain overall.",
            count(*fixed_cases, "case")
        ),
        Ending::OnVariants { real, variants } => format!(
            "Staged as a suggestion: the edit does better, but there are only {}, which were filled \
             up with {}. That is no proof.",
            count(*real, "real case"),
            count(*variants, "model-written variant")
        ),
        Ending::Failed { .. } => report.reason.failure_summary(),
        Ending::Worded { summary, .. } => summary.clone(),
    }
}

fn gate_summary(gate: &Gate, report: &Report) -> String {
    let verdict = match report.outcome {
        Outcome::Kept => "Kept",
        Outcome::Staged => "Staged for review",
        _ => "Not kept",
    };
    // What was shown, and no more: a step is not a finished task.
    let better = match () {
        () if gate.is_choice => "a better choice of skill",
        () if gate.is_stepwise => "a better next step",
        () => "a better answer",
    };
    let case = if gate.has_tests { "case" } else { "real case" };
    let aimed = match gate.has_need {
        true => "the cases where the need applies",
        false => "the cases that users complained of",
    };
    let found = match &gate.found {
        Found::Gain => format!("the edit gives {better}, by more than chance can explain"),
        Found::GainWhereAimed => format!("the edit gives {better} in {aimed}, and the rest hold"),
        Found::NoLoss => "the skill does as well without that rule".into(),
        Found::Loss => "the edit does harm".into(),
        Found::BeyondMaxDrop(most) => {
            format!("the measured score fell by more than the {}% allowed", rounded(most * 100.0))
        }
        Found::MetricWrecked(name) => format!("the edit wrecks the metric {name}"),
        Found::PraisedWrecked => "the edit wrecks the cases that users praised".into(),
        Found::WreckedWhereAimed => format!("the edit makes {aimed} worse"),
        Found::TakesRequests(taken) => {
            format!("the skill would load for {} of other work", count(*taken, "request"))
        }
        Found::NoDifference => "the edit made no difference".into(),
        Found::Chance => "the difference could be chance".into(),
    };
    let [before, after] =
        [report.baseline_score, report.candidate_score].map(Option::unwrap_or_default);
    let (interval, cases) = (report.interval.unwrap_or_default(), report.cases);
    format!(
        "{verdict}: {found}. The {}.",
        Change { before, after, interval, cases }.described(case)
    )
}

fn hint(ending: &Ending, report: &Report) -> String {
    let (name, round) = (report.skill.as_deref().unwrap_or_default(), report.round.unwrap_or(0));
    let word = shell_word(name);
    match (ending, report.outcome) {
        (Ending::Failed { hint: Some(hint) } | Ending::Worded { hint: Some(hint), .. }, _) => {
            hint.clone()
        }
        (_, Outcome::Failed) => "`skillopt doctor` checks the set-up".into(),
        (_, Outcome::Kept) => format!("`skillopt rollback {word}` undoes it"),
        (_, Outcome::Staged) => review_hint(name),
        (Ending::Gated(Gate { not_reproduced: true, .. }), _) => format!(
            "`skillopt diff {word} --round {round}` shows the edit, if you want to make it yourself"
        ),
        (Ending::Refused { may_vouch: true, .. }, _) => {
            "run the same command with `--vouch`".into()
        }
        (Ending::Untestable { .. }, _) => {
            "set a stronger model under [model.judge] in skillopt.toml, or give the skill a metric \
             for it"
                .into()
        }
        _ => format!("the skill is unchanged; `skillopt findings {word}` shows what is still open"),
    }
}

fn note(remark: &Remark, report: &Report) -> String {
    let text = match remark {
        Remark::Overlapped => {
            "Too few cases to keep them apart: the proposer's and the gate's overlapped, so a gain \
             may not carry over to new cases."
        }
        Remark::RulesUnchecked => {
            "The check against SOUL.md's immutable rules was not run: it needs a model."
        }
        Remark::CutShort => "The round's budget ended the replays early.",
        Remark::NotReproduced => {
            "The live version did not make the mistake again, not even in the cases that had it, \
             so no edit could show a gain. Another round on these cases is unlikely to."
        }
        Remark::FallsShort { met, of } => &format!(
            "The edit met the need in only {met} of {of} replays, so its finding stays open for a \
             better wording."
        ),
        Remark::Staged(why) => &format!("It is not live yet, because {}.", why_staged(why, report)),
        Remark::Removed => REMOVED,
        Remark::Text(text) => text,
    };
    text.into()
}

fn why_staged(why: &WhyStaged, report: &Report) -> String {
    let harmed = report.harmed.chunk_by(|a, b| a.case == b.case).map(|harms| {
        let metrics: Vec<_> = harms.iter().map(|it| it.metric.as_str()).collect();
        format!("case {} on {}", harms[0].case, metrics.join(" and "))
    });
    let text = match why {
        WhyStaged::Harm => {
            &format!("it does far worse in {}", harmed.collect::<Vec<_>>().join(", and in "))
        }
        WhyStaged::Doubt(doubt) => doubt,
        WhyStaged::RulesUnchecked => "no model could check it against the rules of SOUL.md",
        WhyStaged::ReviewMode => "the mode is `review`",
        WhyStaged::Description => {
            "it changes the description, and [descriptions] does not have `auto = true`"
        }
        WhyStaged::MetricsAgainstUsers => {
            "calibration found that the metrics run against the users' reactions"
        }
        WhyStaged::TakenOutBefore => "it puts back an edit that someone took out",
        WhyStaged::SingleRemark => {
            "it rests on a single remark, which may have been meant for that time only"
        }
        WhyStaged::Overlapped => "the proposer had read some of the gate's cases",
    };
    text.into()
}

/// The two ways to decide on a skill's staged edit, and the way to see it.
pub(crate) fn review_hint(name: &str) -> String {
    let name = shell_word(name);
    format!(
        "`skillopt diff {name}` shows the edit; `skillopt accept {name}` makes it live, and \
         `skillopt reject {name}` drops it"
    )
}
