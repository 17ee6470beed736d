//! From what the gate found to the round's end: keep, stage or roll back.

use skillopt_eval::gate::{Cause, Verdict};
use skillopt_model::session::Failure;

use super::context::Context;
use super::edit::NotedEdit;
use super::plan::Fitted;
use super::rare::OnEvidence;
use super::trial::Trial;
use crate::evidence::{Evidence, is_test};
use crate::history::{Baseline, Ending, Found, Gate, Remark, ScoreBasis, WhyStaged};
use crate::{Document, Error, Guard, Mode, Origin, Outcome, Reason, Report};

/// How a round that began has ended.
#[derive(Clone, Default)]
pub(super) struct End {
    pub outcome: Outcome,
    pub reason: Reason,
    pub ending: Ending,
    pub remark: Option<Remark>,
    pub refused: Option<(NotedEdit, Guard)>,
    pub winner: Option<Winner>,
    pub error: Option<Error>,
    /// Whether trying again would meet the same failure.
    pub failure_lasts: bool,
}

/// An edit that is kept or staged.
#[derive(Clone)]
pub(super) struct Winner {
    pub text: Document,
    pub baseline: Baseline,
    /// Its score, if it is proven.
    pub measured_score: Option<f64>,
    /// The moments that it deals with.
    pub moments: Vec<String>,
}

impl End {
    pub fn new(outcome: Outcome, reason: Reason, ending: Ending) -> Self {
        Self { outcome, reason, ending, ..Self::default() }
    }

    pub fn failed(Report { reason, hint, error, failure_lasts, .. }: Report) -> Self {
        Self { error, failure_lasts, ..Self::new(Outcome::Failed, reason, Ending::Failed { hint }) }
    }
}

impl From<Failure> for Box<End> {
    fn from(failure: Failure) -> Self {
        End::failed(Report::from_failure(&failure)).into()
    }
}

impl From<Error> for Box<End> {
    fn from(error: Error) -> Self {
        Failure::from(error).into()
    }
}

pub(super) async fn decide(
    context: &Context<'_>,
    trial: &Trial,
    fitted: &Fitted,
) -> Result<End, Box<End>> {
    let (Trial { text, compared, .. }, gate) = (trial, gate(context, trial));
    let verdict = compared.comparison.verdict;
    let unproven = || Winner {
        text: text.clone(),
        baseline: context.gate_score(text, compared, 1),
        measured_score: None,
        moments: context.resolved_findings(compared),
    };
    let suggested = |ending| End {
        winner: Some(unproven()),
        ..End::new(Outcome::Staged, Reason::Suggested, ending)
    };
    if let taken @ 1.. = context.requests_taken(compared) {
        let gate = Gate { found: Found::TakesRequests(taken), ..gate };
        return Ok(End::new(Outcome::RolledBack, Reason::Worse, Ending::Gated(gate)));
    }
    let Evidence { count: real, variants, .. } = context.subject.evidence;
    if verdict == Verdict::Better && variants > 0 {
        return Ok(suggested(Ending::OnVariants { real, variants }));
    } else if verdict == Verdict::Better {
        return Ok(win(context, trial, gate, context.measure_afresh(text, compared, fitted).await));
    }
    if let Some(fixed_cases) = context.fixed_in_gate(compared).filter(|_| variants == 0) {
        return Ok(suggested(Ending::FixedAtStep { fixed_cases }));
    }
    let reason = if verdict == Verdict::Worse { Reason::Worse } else { Reason::Unproven };
    let rolled_back = |gate| End::new(Outcome::RolledBack, reason, Ending::Gated(gate));
    Ok(match context.try_on_evidence(text, compared).await? {
        None => rolled_back(gate),
        Some(OnEvidence::NotReproduced) => End {
            remark: Some(Remark::NotReproduced),
            ..rolled_back(Gate { not_reproduced: true, ..gate })
        },
        Some(OnEvidence::Fixed(fixed_cases)) => suggested(Ending::Suggested { fixed_cases }),
    })
}

fn gate(Context { subject, source, .. }: &Context<'_>, Trial { compared, .. }: &Trial) -> Gate {
    let found = match compared.comparison.cause {
        Cause::GainProven => Found::Gain,
        Cause::ComplaintsFixed => Found::GainWhereAimed,
        Cause::NoLossProven => Found::NoLoss,
        Cause::BeyondMaxDrop => Found::BeyondMaxDrop(subject.limits.max_drop),
        Cause::MetricWrecked(at) => Found::MetricWrecked(subject.metrics[at].name().into()),
        Cause::PraisedWrecked => Found::PraisedWrecked,
        Cause::ComplaintsWrecked => Found::WreckedWhereAimed,
        Cause::NoDifference => Found::NoDifference,
        _ if compared.comparison.verdict == Verdict::Worse => Found::Loss,
        _ => Found::Chance,
    };
    Gate {
        found,
        is_stepwise: compared.is_stepwise,
        has_need: source.step().is_some(),
        has_tests: subject
            .evidence
            .pick(&source.split.gate, source.step())
            .into_iter()
            .any(|case| is_test(case) || crate::case::is_from_evals(case))
            || subject.evidence.variants > 0,
        not_reproduced: false,
        is_choice: subject.listing.is_some(),
    }
}

fn win(context: &Context<'_>, trial: &Trial, gate: Gate, fresh: Option<Baseline>) -> End {
    let baseline = fresh.unwrap_or_else(|| context.gate_score(&trial.text, &trial.compared, 1));
    // The share of right choices is not the skill's score.
    let measured_score = context.subject.listing.is_none().then_some(baseline.score);
    let staged = why_staged(context, trial);
    let outcome = if staged.is_some() { Outcome::Staged } else { Outcome::Kept };
    End {
        remark: staged.map(Remark::Staged),
        winner: Some(Winner {
            text: trial.text.with_score(measured_score),
            baseline,
            measured_score,
            moments: context.resolved_findings(&trial.compared),
        }),
        ..End::new(outcome, Reason::Better, Ending::Gated(gate))
    }
}

fn why_staged(context: &Context<'_>, Trial { text, compared }: &Trial) -> Option<WhyStaged> {
    let Context { subject, source, history, .. } = context;
    let is_proposed = source.origin != Origin::Candidate;
    Some(if !compared.comparison.harmed.is_empty() {
        WhyStaged::Harm
    } else if let Ok(Some(doubt)) = context.guard(text) {
        WhyStaged::Doubt(context.for_the_log(&doubt.to_string()))
    } else if let Some(why) = context.guards.reservation().filter(|_| !context.vouched) {
        WhyStaged::Doubt(why.into())
    } else if context.has_unchecked_rules() {
        WhyStaged::RulesUnchecked
    } else if context.workspace.mode(&subject.skill) == Mode::Review {
        WhyStaged::ReviewMode
    } else if subject.listing.is_some() && !context.workspace.config.descriptions.auto {
        WhyStaged::Description
    } else if history.runs_against_users(&ScoreBasis::new(&subject.metrics, context.models)) {
        WhyStaged::MetricsAgainstUsers
    } else if is_proposed && history.was_taken_out(&subject.live.change_to(text)) {
        WhyStaged::TakenOutBefore
    } else if is_proposed && source.lead.as_ref().is_some_and(|lead| lead.is_single_remark()) {
        WhyStaged::SingleRemark
    } else if context.unattended && source.split.overlapped {
        WhyStaged::Overlapped
    } else {
        return None;
    })
}
