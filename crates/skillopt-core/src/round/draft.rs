//! Drafts an edit, guards it and tries it on the evidence, until one does well there.

use skillopt_eval::action::quoted;
use skillopt_eval::guard::{Change, Doubt, Refusal, owner_of_file};
use skillopt_eval::{Focus, Scored, Step};
use skillopt_model::client::{ModelError, ModelErrorKind};
use skillopt_model::session::{Culprit, Next};
use skillopt_store::markdown::without_bullet;
use skillopt_store::text::{count, is_chinese, is_han, one_line, shorten, similarity, words};

use super::Subject;
use super::context::Context;
use super::edit::NotedEdit;
use super::plan::{Fitted, SCREEN_CASES};
use super::rare::MEETS_NEED;
use super::source::{Candidate, repeats};
use super::verdict::End;
use crate::document::doubles_step;
use crate::history::{Ending, Writer};
use crate::propose::{Example, Idea, Proposer};
use crate::{Document, Failure, Guard, Outcome, Reason, advice, stats};

/// So many attempts may be lost to drafts that are unusable, refused or repeated.
const SPARE_ATTEMPTS: usize = 2;
/// A model with no usable edit after so many calls may still be able to write a rule. It is then
/// asked for no more, and sees no case that it could copy.
const CALLS_BEFORE_COMPACT: usize = 2;
/// A draft needs no rival if it meets its need on the evidence or, with no need, scores so high.
const GOOD_ENOUGH: f64 = 0.95;
/// Lines that share this much of their words are one rule.
const SAME_RULE: f64 = 0.7;
/// So much of a replay that fell short goes back to the proposer.
const SHORTFALL_CHARS: usize = 200;

/// How a draft did on the cases that the proposer saw.
struct Screened {
    /// Below any score if no replay gave one.
    score: f64,
    /// What it still gets wrong, unless it is good enough.
    shortfall: Option<String>,
}

/// The edit that is fit for the gate: the one that the round was given, or the proposer's.
pub(super) async fn find_edit(
    context: &Context<'_>,
    fitted: &Fitted,
    writer: &Writer<'_>,
) -> Result<NotedEdit, Box<End>> {
    let found = match &context.source.candidate {
        Some(given) => Some((given.clone(), None)),
        None => context.propose(fitted).await?,
    };
    match found {
        Some((edit, None)) => Ok(context.note(&edit, Some(writer))?),
        Some((edit, Some(refusal))) => Err(context.refuse(&edit, &refusal, Some(writer))?.into()),
        None => Err(End::new(Outcome::Skipped, Reason::NothingToImprove, Ending::NoFault).into()),
    }
}

impl Context<'_> {
    /// The best of the drafts that are planned or, if guards refused them all, one of those with its
    /// refusal. `None` if the cases show no fault.
    async fn propose(
        &self,
        fitted: &Fitted,
    ) -> Result<Option<(Candidate, Option<Refusal>)>, Failure> {
        let Subject { skill, live, metrics, limits, .. } = self.subject;
        let proposer = Proposer {
            session: self.session,
            rules: &limits.immutable_rules,
            history: self.history,
            need: self.source.need(),
            examples: self.examples().await?,
            advice: advice::waiting(skill, self.history),
            live,
            metrics,
        };
        if proposer.examples.is_empty() && proposer.advice.is_empty() {
            return Ok(None);
        }
        let what = if self.source.lead.is_some() { "complaint" } else { "poor answer" };
        self.session.step(format!("Diagnosing {}", count(proposer.examples.len(), what)));
        self.best_draft(&proposer, fitted).await.map(Some)
    }

    /// Each draft is told what became of the earlier ones.
    async fn best_draft(
        &self,
        proposer: &Proposer<'_>,
        fitted: &Fitted,
    ) -> Result<(Candidate, Option<Refusal>), Failure> {
        let wanted = fitted.plan.drafts;
        let (mut told, mut passed) = (Vec::new(), Vec::<(Candidate, String, f64)>::new());
        let (mut compact, mut setback, mut repeated) = (proposer.is_compact()?, None, 0);
        let (mut doubted, mut asked, mut own_passed) = (None, 0, false);
        for attempt in 0.. {
            let is_spent = self.session.spent().tokens > fitted.for_drafts;
            if asked == wanted + SPARE_ATTEMPTS || passed.len() >= if is_spent { 1 } else { wanted }
            {
                break;
            }
            // A rule that the skill has, or that was turned down, gains nothing by other words.
            let is_clumsy = repeated < asked && self.subject.listing.is_none();
            if asked == CALLS_BEFORE_COMPACT && is_clumsy && !compact && !own_passed {
                (compact, told) = (true, Vec::new());
            }
            // The need itself is the second draft, since it costs no call.
            let is_second = attempt == 1 && wanted > 1 && is_clumsy && self.is_first_edit();
            let plain = proposer.need_as_rule().filter(|_| is_second);
            let (is_own, seed) = (plain.is_none(), self.seed.derive(format!("draft {attempt}")));
            let idea = match (&self.subject.listing, plain) {
                (Some(listing), _) => self.draft_description(listing, &told, seed).await,
                (None, Some(idea)) => Ok(idea),
                (None, None) => proposer.draft(asked, &told, compact, seed).await,
            };
            asked += usize::from(is_own);
            let draft = match idea.and_then(|idea| self.applied(idea)) {
                Ok(draft) => draft,
                Err(failure) if failure.next() != Next::Retry => return Err(failure),
                Err(failure) => {
                    told.push(format!("Unusable: {}", failure.error().cause()));
                    setback.get_or_insert(Err(failure));
                    continue;
                }
            };
            let change = self.subject.live.change_to(&draft.text);
            let (gist, number) = (gist(&change), attempt + 1);
            if passed.iter().any(|(_, earlier, _)| similarity(earlier, &gist) > 0.9) {
                told.push(format!("{gist} (drafted twice)"));
                continue;
            }
            self.session.step(format!("Draft {number}: {}", self.session.redactor().text(&gist)));
            let guarded = self.guard(&draft.text);
            let refusal = match &guarded {
                Ok(_) => self.refusal(&change).await?,
                Err(refusal) => Some(refusal.clone()),
            };
            if let Some(refusal) = refusal {
                self.session.step(format!("Draft {number} is refused: {refusal}"));
                told.push(format!("{gist} (refused: {refusal})"));
                repeated += usize::from(refusal.guard == Guard::Repeat);
                setback = Some(Ok((draft, Some(refusal))));
                continue;
            }
            // It gets one chance to do without. A rule of style, though, is better changed than
            // contradicted.
            if let Ok(Some(doubt)) = guarded
                && doubt != Doubt::StyleRule
                && doubted.is_none()
            {
                let why = self.session.redactor().text(&doubt.to_string()).into_owned();
                self.session.step(format!("Draft {number} is sent back: {why}"));
                told.push(format!("{gist} (sent back: {why})"));
                doubted = Some(draft);
                continue;
            }
            if wanted == 1 {
                return Ok((draft, None));
            }
            let Screened { score, shortfall } = self.screen(&draft.text, number).await?;
            let Some(shortfall) = shortfall else { return Ok((draft, None)) };
            told.push(format!(
                "{gist} (tried on the cases, the agent still fell short: {shortfall})"
            ));
            own_passed |= is_own;
            passed.push((draft, gist, score));
        }
        let best = passed.into_iter().rev().max_by(|a, b| a.2.total_cmp(&b.2));
        let best = best.map(|(draft, ..)| draft).or(doubted).map(|draft| Ok((draft, None)));
        best.or(setback).unwrap_or_else(|| Err(unusable("it gave none")))
    }

    /// What the proposer reads. Where nobody has complained, the live version is tried to find out
    /// what it gets wrong.
    async fn examples(&self) -> Result<Vec<Example>, Failure> {
        let (Subject { live, evidence, .. }, source) = (self.subject, self.source);
        if source.lead.is_some() {
            let example = |moment| {
                Example::of(moment, source.step(), &evidence.turns, self.session.redactor())
            };
            return Ok(source.shown(evidence).into_iter().map(example).collect());
        }
        let (seen, text) = (evidence.pick(&source.split.seen, None), self.harness.text(live));
        self.session.step(format!("Trying the live version on {}", count(seen.len(), "case")));
        let cuts = self.evaluator.cuts(&seen, Focus::Change([&text, &text]));
        let scored = self.evaluator.replay_each(&text, &cuts, self.seed.derive("probe")).await?;
        if scored.iter().all(Option::is_none) {
            return Err(self.evaluator.why_too_few());
        }
        Ok(seen
            .iter()
            .zip(&scored)
            .filter_map(|(case, it)| Example::probed(case, it.as_ref()?))
            .collect())
    }

    /// Whether no earlier round has tried an edit for this finding.
    fn is_first_edit(&self) -> bool {
        let finding = self.source.lead.as_ref().map(|lead| &lead.id);
        let mut edits = self.history.finished().filter(|round| round.report.diff.is_some());
        edits.all(|round| round.report.finding.as_ref() != finding)
    }

    fn applied(&self, idea: Idea) -> Result<Candidate, Failure> {
        let text = idea.edit.apply(&self.subject.live).map_err(|why| unusable(&why))?;
        let change = self.subject.live.change_to(&text);
        if change.is_empty() {
            return Err(unusable("it changes nothing"));
        }
        if let Some(Step::Call(action)) = self.source.step()
            && change.removed.is_empty()
            && doubles_step(&self.subject.live, action, without_bullet(&change.added))
        {
            return Err(unusable("it adds a step a second time, where it should change that step"));
        }
        let diagnosis = Some(idea.diagnosis).filter(|text| !text.is_empty());
        Ok(Candidate { text, diagnosis, hypothesis: idea.hypothesis })
    }

    /// The further guards that only a proposed edit faces, and then the rules of `SOUL.md`.
    async fn refusal(&self, change: &Change) -> Result<Option<Refusal>, Failure> {
        if let Some(round) = repeats(self.history, &self.subject.evidence, change) {
            return Ok(Some(Refusal::new(Guard::Repeat, format!("round {round} tried the same"))));
        }
        if self.subject.listing.is_some() {
            return self.check_rules(change).await;
        }
        let body = self.subject.live.body();
        if let Some((need, _)) = self.source.need()
            && let Some(case) = owner_of_file(
                &change.added,
                &format!("{body} {need}"),
                &self.subject.evidence.turns,
            )
        {
            let why = format!("it names a file that only case {case} has");
            return Ok(Some(Refusal::new(Guard::CopiedText, why)));
        }
        let is_said = |line: &str| {
            body.lines().any(|old| words(without_bullet(old)) == words(without_bullet(line)))
        };
        if change.removed.is_empty() && change.added.lines().all(is_said) {
            return Ok(Some(Refusal::new(Guard::Repeat, "the skill says so already")));
        }
        let is_alike =
            |old: &str| similarity(without_bullet(old), without_bullet(&change.added)) >= SAME_RULE;
        if change.removed.is_empty() && body.lines().any(is_alike) {
            let why = "a line says much the same, so that one must be reworded";
            return Ok(Some(Refusal::new(Guard::Repeat, why)));
        }
        if let Some(round) = self.broken_rule().filter(|_| change.removed.is_empty()) {
            let why = format!(
                "the rule of round {round} was in view and was broken, so that line must be reworded or moved"
            );
            return Ok(Some(Refusal::new(Guard::Repeat, why)));
        }
        let is_foreign = match is_chinese(&body) {
            true => !change.added.contains(is_han),
            false => is_chinese(&change.added) && !body.contains(is_han),
        };
        if is_foreign && !change.added.is_empty() {
            return Ok(Some(Refusal::new(Guard::Language, "it is not in the skill's language")));
        }
        self.check_rules(change).await
    }

    /// The round whose rule for this very finding still stands in the text.
    fn broken_rule(&self) -> Option<u32> {
        let (finding, own) = (self.source.finding()?, self.history.own_lines(&self.subject.live));
        let keep =
            own.iter().rfind(|(keep, _)| keep.finished.report.finding.as_ref() == Some(finding));
        keep.map(|(keep, _)| keep.round())
    }

    /// Tries a draft where the fault showed. The gate never sees these scores.
    async fn screen(&self, draft: &Document, number: usize) -> Result<Screened, Failure> {
        let (Subject { live, evidence, .. }, source) = (self.subject, self.source);
        let [old, new] = [live, draft].map(|version| self.harness.text(version));
        let seen = &source.split.seen[..source.split.seen.len().min(SCREEN_CASES)];
        let cuts = match source.step() {
            Some(_) => self.faulty_cuts(),
            None => self.evaluator.cuts(&evidence.pick(seen, None), Focus::Change([&old, &new])),
        };
        if cuts.is_empty() {
            return Ok(Screened { score: 0.0, shortfall: None });
        }
        self.session.step(format!("Trying draft {number} on {}", count(cuts.len(), "case")));
        let (seed, has_check) =
            (self.seed.derive(format!("screen {number}")), self.need_metric().is_some());
        let results = match has_check {
            true => self.evaluator.check_each(&new, &cuts, seed).await?,
            false => self.evaluator.replay_each(&new, &cuts, seed).await?,
        };
        let scored: Vec<Scored> = results.into_iter().flatten().collect();
        if scored.is_empty() {
            // A draft may make the actor ramble past its limit. It cannot take a server down.
            let failure = self.evaluator.why_too_few();
            if failure.culprit() == Culprit::Model(ModelErrorKind::Unavailable) {
                return Err(failure);
            }
            return Ok(Screened { score: -1.0, shortfall: Some("it gave no answer".into()) });
        }
        let total =
            |it: &Scored| if has_check { it.scores[0].score } else { self.evaluator.total(it) };
        let score = stats::mean(&scored.iter().map(total).collect::<Vec<_>>());
        let worst = scored.iter().min_by(|a, b| total(a).total_cmp(&total(b)));
        let is_good = score >= if has_check { MEETS_NEED } else { GOOD_ENOUGH };
        Ok(Screened { score, shortfall: worst.filter(|_| !is_good).map(shortfall) })
    }
}

/// What is wrong with a replay, and what the agent did in it.
fn shortfall(Scored { answer, scores, .. }: &Scored) -> String {
    let worst = scores.iter().min_by(|a, b| a.score.total_cmp(&b.score));
    let did = answer.tool_calls.last().filter(|_| answer.is_attempt()).map(quoted);
    let did = one_line(&shorten(did.as_ref().unwrap_or(&answer.text), SHORTFALL_CHARS));
    format!("{} It wrote: {did}", worst.map_or("", |it| &it.reason))
}

fn unusable(why: &str) -> Failure {
    ModelError::new(ModelErrorKind::BadReply, format!("the proposer's edit cannot be used: {why}"))
        .with_hint("try again, or set a stronger model under [model.proposer] in skillopt.toml")
        .into()
}

/// A change in one line.
fn gist(change: &Change) -> String {
    match [&change.removed, &change.added].map(|text| one_line(without_bullet(text))) {
        [removed, added] if removed.is_empty() => format!("add \"{added}\""),
        [removed, added] if added.is_empty() => format!("remove \"{removed}\""),
        [removed, added] => format!("replace \"{removed}\" with \"{added}\""),
    }
}
