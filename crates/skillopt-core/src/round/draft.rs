//! Drafts several edits, guards each, and screens them on the cases that the proposer saw.

use futures_util::future::{join_all, try_join};
use skillopt_base::model::{ModelError, ModelErrorKind};
use skillopt_base::text::{count, is_chinese, is_han, one_line, similarity, words};

use super::experiment::Experiment;
use super::plan::{Fitted, SCREEN_CASES};
use super::source::{Candidate, repeats};
use crate::evaluator::{Source, Task};
use crate::failure::Next;
use crate::guard::{Change, Refusal, bare};
use crate::propose::{Example, Proposer, labels};
use crate::session::Session;
use crate::{Case, Document, Failure, Guard, advice, stats};

/// So many more attempts are made if no draft has been usable.
const SPARE_ATTEMPTS: usize = 2;

/// A round's drafts so far.
struct Drafts {
    passed: Vec<(Candidate, Change)>,
    /// What became of each, for the proposer.
    told: Vec<String>,
    /// What the round ends with if none passes.
    setback: Result<Option<(Candidate, Option<Refusal>)>, Failure>,
}

impl<'a> Experiment<'a> {
    pub fn proposer(&self, examples: Vec<Example>) -> Proposer<'a> {
        let (session, history, subject) = (self.session, self.history, self.subject);
        let rules = &subject.limits.immutable_rules;
        Proposer {
            session,
            live: &subject.live,
            metrics: &subject.metrics,
            rules,
            history,
            examples,
            labels: labels(&subject.evidence.cases, subject.live.text()),
            advice: advice::waiting(&subject.skill, history),
        }
    }

    /// The best draft or, if guards refused them all, one of those with its refusal. `None` if the
    /// cases show no fault.
    pub async fn propose(
        &self,
        fitted: &Fitted,
    ) -> Result<Option<(Candidate, Option<Refusal>)>, Failure> {
        let proposer = self.proposer(self.examples().await?);
        let faults = proposer.examples.iter().filter(|example| example.fell_short()).count();
        if faults == 0 && proposer.advice.is_empty() {
            return Ok(None);
        }
        let what = if self.subject.evidence.complaints() > 0 { "complaint" } else { "poor answer" };
        self.optimizer.step(format!("Diagnosing {}", count(faults, what)));
        // Drafting leaves slots empty, and the criteria that come next depend on no draft.
        let mut next = Vec::new();
        if self.has_slots() {
            next = self.first_cases(fitted);
            next.extend(self.screening_cases().into_iter().filter(|_| fitted.plan.drafts > 1));
        }
        let drafting = self.draft_all(&proposer, fitted.plan.drafts);
        let (Drafts { mut passed, setback, .. }, ()) =
            try_join(drafting, self.evaluator.write_criteria(next)).await?;
        if passed.is_empty() {
            return setback;
        }
        let best = self.screen(&passed.iter().map(|(c, _)| &c.text).collect::<Vec<_>>()).await?;
        Ok(Some((passed.swap_remove(best).0, None)))
    }

    fn has_slots(&self) -> bool {
        Session::concurrency(self.optimizer) > 1
    }

    fn screening_cases(&self) -> Vec<&Case> {
        let seen = &self.source.split.seen;
        self.subject.evidence.pick(&seen[..seen.len().min(SCREEN_CASES)])
    }

    /// A model that takes several calls at once is asked for all drafts together, each from its own
    /// angle. Any other is asked for one after the other, and told of the earlier ones.
    async fn draft_all(&self, proposer: &Proposer<'_>, wanted: usize) -> Result<Drafts, Failure> {
        let setback = Err(unusable("it gave none"));
        let mut drafts = Drafts { passed: Vec::new(), told: Vec::new(), setback };
        let (mut compact, mut asked) = (proposer.is_compact()?, 0);
        while asked < wanted || (drafts.passed.is_empty() && asked < wanted + SPARE_ATTEMPTS) {
            let wave = asked..if self.has_slots() { wanted.max(asked + 1) } else { asked + 1 };
            asked = wave.end;
            let asking = wave.clone().map(|at| self.draft(proposer, &drafts.told, compact, at));
            let mut new = Vec::new();
            for (attempt, result) in wave.zip(join_all(asking).await) {
                match result {
                    Ok(candidate) => new.push((attempt, candidate)),
                    Err(failure) if failure.next != Next::Retry => return Err(failure),
                    Err(failure) => {
                        drafts.told.push(format!("Unusable: {}", failure.error.cause()));
                        // A model that cannot place an edit may still be able to write a rule.
                        compact |= asked >= wanted;
                        drafts.setback = drafts.setback.or(Err(failure));
                    }
                }
            }
            self.vet(new, &mut drafts).await?;
        }
        Ok(drafts)
    }

    /// Guards the new drafts, all at once, and files each in `drafts`.
    async fn vet(&self, new: Vec<(usize, Candidate)>, drafts: &mut Drafts) -> Result<(), Failure> {
        let mut distinct: Vec<(usize, Candidate, Change)> = Vec::new();
        for (attempt, candidate) in new {
            let change = Change::between(&self.subject.live, &candidate.text);
            let gist = gist(&change);
            let passed = drafts.passed.iter().map(|(_, change)| change);
            let mut earlier = passed.chain(distinct.iter().map(|(_, _, change)| change));
            if earlier.any(|earlier| similarity(&self::gist(earlier), &gist) > 0.9) {
                drafts.told.push(format!("{gist} (drafted twice)"));
            } else {
                distinct.push((attempt, candidate, change));
            }
        }
        let checks = distinct.iter().map(|(_, draft, change)| self.refusal(&draft.text, change));
        let refusals = join_all(checks).await;
        for ((attempt, candidate, change), refusal) in distinct.into_iter().zip(refusals) {
            let gist = gist(&change);
            let shown = self.optimizer.workspace.redactor.text(&gist);
            self.optimizer.step(format!("Draft {}: {shown}", attempt + 1));
            if let Some(refusal) = refusal? {
                self.optimizer.step(format!("Draft {} is refused: {refusal}", attempt + 1));
                drafts.told.push(format!("{gist} (refused: {refusal})"));
                drafts.setback = Ok(Some((candidate, Some(refusal))));
            } else {
                drafts.told.push(gist);
                drafts.passed.push((candidate, change));
            }
        }
        Ok(())
    }

    /// What the proposer reads. Where nobody has complained, the live version is tried to find out
    /// what it gets wrong.
    async fn examples(&self) -> Result<Vec<Example>, Failure> {
        let seen = self.subject.evidence.pick(&self.source.split.seen);
        if seen.iter().any(|case| case.is_complaint()) {
            return Ok(seen.into_iter().map(Example::recorded).collect());
        }
        self.optimizer.step(format!("Trying the live version on {}", count(seen.len(), "case")));
        let scored = self
            .evaluator
            .replay_each(&self.subject.live, &seen, self.seed.derive("probe"))
            .await?;
        let examples = seen
            .iter()
            .zip(&scored)
            .filter_map(|(case, s)| Some(Example::replayed(case, s.as_ref()?)));
        let examples: Vec<_> = examples.collect();
        if examples.is_empty() { Err(self.evaluator.why_too_few()) } else { Ok(examples) }
    }

    async fn draft(
        &self,
        proposer: &Proposer<'_>,
        told: &[String],
        compact: bool,
        attempt: usize,
    ) -> Result<Candidate, Failure> {
        let seed = self.seed.derive(format!("draft {attempt}"));
        let idea = proposer.draft(attempt, told, compact, seed).await?;
        let text = idea.edit.apply(&self.subject.live).map_err(|why| unusable(&why))?;
        if Change::between(&self.subject.live, &text).is_empty() {
            return Err(unusable("it changes nothing"));
        }
        let diagnosis = Some(idea.diagnosis).filter(|text| !text.is_empty());
        Ok(Candidate { text, diagnosis, hypothesis: idea.hypothesis })
    }

    /// A proposed edit faces every guard of a supplied one, and two more.
    async fn refusal(&self, text: &Document, change: &Change) -> Result<Option<Refusal>, Failure> {
        if let Err(refusal) = self.guards.check(text) {
            return Ok(Some(refusal));
        }
        if let Some(round) = repeats(self.history, &self.subject.evidence, change) {
            return Ok(Some(Refusal::new(Guard::Repeat, format!("round {round} tried the same"))));
        }
        let body = self.subject.live.body();
        let is_said = |line: &str| body.lines().any(|old| words(bare(old)) == words(bare(line)));
        if change.removed.is_empty() && change.added.lines().all(is_said) {
            return Ok(Some(Refusal::new(Guard::Repeat, "the skill says so already")));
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

    /// The index of the draft that does best. The gate never sees these cases or scores.
    async fn screen(&self, drafts: &[&Document]) -> Result<usize, Failure> {
        if drafts.len() == 1 {
            return Ok(0);
        }
        let cases = self.screening_cases();
        self.optimizer.step(format!(
            "Screening {} drafts on {}",
            drafts.len(),
            count(cases.len(), "case")
        ));
        let tasks = drafts.iter().enumerate().flat_map(|(at, text)| {
            cases.iter().map(move |&case| {
                let seed = self.seed.derive(format!("screen {at} {}", case.id));
                Task { source: Source::Replay(text), case, seed }
            })
        });
        let results = self.evaluator.run(&tasks.collect::<Vec<_>>()).await?;
        // A draft that got no score at all ranks below any that did.
        let means = results.chunks(cases.len()).map(|results| {
            let totals: Vec<_> =
                results.iter().flatten().map(|s| self.evaluator.total(s)).collect();
            if totals.is_empty() { -1.0 } else { stats::mean(&totals) }
        });
        let best = means.enumerate().max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)));
        Ok(best.map_or(0, |(at, _)| at))
    }
}

fn unusable(why: &str) -> Failure {
    ModelError::new(ModelErrorKind::BadReply, format!("the proposer's edit cannot be used: {why}"))
        .with_hint("try again, or set a stronger model under [model.proposer] in skillopt.toml")
        .into()
}

/// A change in one line.
fn gist(change: &Change) -> String {
    match [&change.removed, &change.added].map(|text| one_line(bare(text))) {
        [removed, added] if removed.is_empty() => format!("add \"{added}\""),
        [removed, added] if added.is_empty() => format!("remove \"{removed}\""),
        [removed, added] => format!("replace \"{removed}\" with \"{added}\""),
    }
}
