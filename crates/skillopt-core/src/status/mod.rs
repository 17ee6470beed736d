//! Every skill's standing, worst first, and whether it is ready for a round.

mod cache;
mod obstacle;
mod row;
pub(crate) mod survey;

use chrono::TimeDelta;
use skillopt_model::budget::Day;
use skillopt_store::text::{count, digest, shell_word};

pub(crate) use self::cache::Standing;
use self::cache::{Cache, Problem};
use self::obstacle::Obstacle;
pub use self::row::{SkillStatus, State, Status};
use crate::evidence::Evidence;
use crate::findings::Readings;
use crate::findings::Subject;
use crate::history::{Finished, History, PATIENCE, ScoreBasis, review_hint};
use crate::rank::{Rates, Reactions};
use crate::round::{ALLOW_ROUNDS, WAIT_FOR_ROUND};
use crate::{
    Document, Error, FindingState, Job, Limits, Mode, Optimizer, Origin, Outcome, Result, Round,
    Skill,
};

impl Optimizer {
    /// Ranks the skills. It calls no model, and writes nothing but a cache.
    pub fn status(&self) -> Result<Status> {
        let (standings, problems) = self.standings()?;
        self.status_of(standings, problems)
    }

    fn status_of(&self, standings: Vec<Standing>, mut problems: Vec<Error>) -> Result<Status> {
        let workspace = &self.workspace;
        let waiting = Vec::from_iter(workspace.data_dir_grant());
        let so = "the records stay where they are";
        problems.extend(
            (!waiting.is_empty()).then(|| crate::trust::unapproved(workspace, &waiting, so)),
        );
        let (limits, today) = (workspace.limits()?, workspace.ledger().day()?);
        problems.splice(0..0, limits.problems(workspace.root()));
        let rows = standings.into_iter().map(|standing| self.row_now(standing, &limits, &today));
        let mut status = Status {
            summary: String::new(),
            next: None,
            skills: rows.collect(),
            rounds_today: today.rounds.len(),
            tokens_today: today.spent.tokens,
            tokens_per_day: workspace.config.budget.tokens_per_day,
            heartbeat: workspace.pulse()?,
            limits,
            problems,
        };
        status.sum_up();
        Ok(status)
    }

    /// The skill's row, which says "ready" only if a round would start now.
    fn row_now(&self, standing: Standing, limits: &Limits, today: &Day) -> SkillStatus {
        let Standing { mut row, least, is_running, .. } = standing;
        if is_running {
            let next = Some(WAIT_FOR_ROUND.into());
            row.set_state(State::Running, State::Running.to_string(), next);
        } else if let Some(least) = least
            && let Err(Obstacle { why, next }) = self.obstacle(&row.name, least, limits, today)
        {
            row.set_state(State::Blocked, why, Some(next));
        }
        row
    }

    /// Worst first, with what is wrong in their files. Only files that have changed are read.
    pub(crate) fn standings(&self) -> Result<(Vec<Standing>, Vec<Error>)> {
        self.standings_with_stale(false)
    }

    /// The same, but if `is_hurried` a skill with many cases keeps the standing that it last had.
    pub(crate) fn standings_with_stale(
        &self,
        is_hurried: bool,
    ) -> Result<(Vec<Standing>, Vec<Error>)> {
        let (workspace, limits) = (&self.workspace, self.workspace.limits()?);
        let crate::Skills { skills, mut problems } = workspace.targets();
        let mut cache = Cache::open(&workspace.state_dir(), self.setting(&limits));
        cache.is_hurried = is_hurried;
        let mut standings = cache.get(&skills, |skill| self.standing(skill, &limits));
        if let Err(error) = cache.save(&standings) {
            tracing::debug!("the status is not cached: {error}");
        }
        self.rank(&mut standings, &mut problems);
        Ok((standings, problems))
    }

    /// Identifies all that standings depend on besides the skills' files.
    fn setting(&self, limits: &Limits) -> String {
        let model = |job| self.models.get(job).map(|it| (it.name().to_owned(), it.profile()));
        let (own, rules) =
            ([self.replayer.is_some(), self.scorer.is_some()], &limits.immutable_rules);
        let rest =
            format!("{:?}", (limits.min_cases, rules, &limits.rest.text, Job::ALL.map(model), own));
        digest([env!("CARGO_PKG_VERSION"), &self.workspace.config.digest, &rest])
    }

    /// Puts the worst first, and notes what is wrong in each, or that only the config knows it.
    fn rank(&self, standings: &mut [Standing], problems: &mut Vec<Error>) {
        let workspace = &self.workspace;
        problems.extend(standings.iter().flat_map(|standing| &standing.problems).map(Error::from));
        let known = |name: &String| standings.iter().any(|standing| standing.row.name == *name);
        problems.extend(workspace.config.skills.keys().filter(|name| !known(name)).map(|name| {
            let error =
                crate::config::invalid(workspace.root(), format!("[skills.{name}] names no skill"));
            let near = crate::config::nearest(name, standings.iter().map(|it| &*it.row.name));
            let near = near.map(|near| format!("did you mean `{near}`?"));
            error.with_hint(near.unwrap_or_else(|| "use the name of the skill's folder".into()))
        }));

        // Ages count from the last use of any skill, so that a holiday changes no ranking.
        let last = standings.iter().filter_map(|standing| standing.reactions.last()).max();
        let now = last.map_or(workspace.now(), |last| last.min(workspace.now()));
        standings.iter_mut().for_each(|s| s.row.rates = Rates::of(&s.reactions, now));
        let trouble = |row: &SkillStatus| row.rates.map_or(-1.0, |rates| rates.trouble);
        standings.sort_by(|Standing { row: a, .. }, Standing { row: b, .. }| {
            (b.complaints > 0).cmp(&(a.complaints > 0)).then(trouble(b).total_cmp(&trouble(a)))
        });
    }

    fn standing(&self, skill: &Skill, limits: &Limits) -> Standing {
        let mut standing = Standing::default();
        standing.row.name = skill.name().into();
        if let Err(error) = self.assess(skill, limits, &mut standing) {
            standing.row.note = error.cause().into();
            standing.row.next = error.hint().map(Into::into);
            standing.problems.push(Problem::from(&error));
        }
        standing.is_stable &= standing.problems.iter().all(Problem::may_be_cached);
        standing
    }

    fn assess(&self, skill: &Skill, limits: &Limits, standing: &mut Standing) -> Result<()> {
        let (workspace, row) = (&self.workspace, &mut standing.row);
        if workspace.excludes(skill) {
            (row.state, row.note, standing.is_stable) = (State::Excluded, "excluded".into(), true);
            return Ok(());
        }
        let (mut found, readings) = (skill.owner().skim_cases_and_tests()?, Readings::open(skill)?);
        readings.relabel(skill.owner(), &mut found.cases);
        standing.problems = found.problems.iter().map(Problem::from).collect();
        standing.reactions = Reactions::of(&found.cases, workspace.now());
        standing.days = survey::days(&found.cases);
        row.cases = found.cases.len();
        row.complaints = found.cases.iter().filter(|case| case.is_complaint()).count();

        let subject = self.subject_of(skill.clone(), limits.clone(), found.cases, readings)?;
        let (Subject { live, metrics, evidence, .. }, history) =
            (&subject, skill.recent_history()?);
        let groups = subject.groups(&history);
        if skill.part_path().is_some() {
            // Its owner's row has the reactions and the problems of these cases.
            (standing.reactions, standing.days, standing.problems) = Default::default();
            row.cases = evidence.turns.len();
            row.complaints = groups.listed.iter().map(|it| it.moments.len()).sum();
        }
        standing.problems.extend(history.problems().iter().map(Problem::from));
        standing.recurred = subject.recurred(&groups, &history);
        row.findings = groups.listed.iter().filter(|it| it.state != FindingState::Fixed).count();
        let tuning = live.tuning().unwrap_or_default();
        let yardstick = ScoreBasis::new(metrics, &self.models);
        let measured =
            history.baseline(&live.version()).filter(|b| b.yardstick.holds_under(&yardstick));
        let written = tuning.baseline_score.filter(|_| history.baselines().next().is_none());
        row.baseline_score = measured.map(|baseline| baseline.score).or(written);

        let target = workspace.config.skills.get(skill.name()).and_then(|s| s.target_score);
        let reached =
            row.baseline_score.zip(target.or(tuning.target_score)).is_some_and(|(s, t)| s >= t);
        let last_round = history.rounds().next_back().and_then(|round| round.timestamp);
        let is_new_complaint =
            |case: &crate::Case| case.is_complaint() && case.timestamp > last_round;
        let is_current = |round: &&crate::Report| round.baseline_version == Some(live.version());
        let name = shell_word(skill.name());
        let to_findings = format!("`skillopt findings {name}` shows what went wrong");
        let (state, headline, next) = if workspace.mode(skill) == Mode::Observe {
            (State::Observing, State::Observing.to_string(), Some(ALLOW_ROUNDS.into()))
        } else if let Some(staged) = history.staged().filter(is_current)
            && subject.due_for_retest(&history).is_none()
        {
            let round = staged.round.unwrap_or(0);
            let scores = [staged.baseline_score, staged.candidate_score].map(|s| s.unwrap_or(0.0));
            let proof = (staged.reason == crate::Reason::Better).then_some(scores);
            standing.staged = Some((format!("{round} {:?}", staged.timestamp), proof));
            let next = Some(review_hint(skill.name()));
            (State::InReview, format!("round {round} waits for review"), next)
        } else if !live.has_open_section() {
            (State::Waiting, "every section is protected".into(), None)
        } else if evidence.count < limits.min_cases {
            let next = if row.findings > 0 { to_findings } else { row::IMPORT.into() };
            let needs = format!("needs {}", evidence.shortfall(limits.min_cases));
            (State::TooFewCases, needs, Some(next))
        } else if reached && !evidence.cases().any(is_new_complaint) {
            (State::AtTarget, State::AtTarget.to_string(), None)
        } else if self.is_stuck(&history, evidence) {
            (State::Waiting, "waits for new cases".into(), Some(row::IMPORT.into()))
        } else if let Some(least) = self.least_round(&subject, &history, &Round::worst()) {
            standing.least = Some(least.map_err(Obstacle::from));
            let next = format!("`skillopt round {name}` tries an edit");
            (State::Ready, State::Ready.to_string(), Some(next))
        } else if !groups.unread.is_empty() {
            let unread = count(groups.unread.len(), "possible correction");
            let next =
                if self.models.is_empty() { obstacle::SET_MODEL.into() } else { to_findings };
            (State::Content, format!("no model has read {unread}"), Some(next))
        } else if evidence.turns.iter().all(|case| case.reaction().is_none()) {
            (State::Content, "no user has reacted yet".into(), None)
        } else {
            (State::Content, "no open complaints".into(), (row.findings > 0).then_some(to_findings))
        };
        row.needs_review = history.runs_against_users(&yardstick);
        (row.protected, row.rewrite) = (live.protected_titles(), history.live_rewrite());
        let headline = match standing.recurred.len() {
            0 => headline,
            back => format!("{headline}; {} came back", count(back, "fixed finding")),
        };
        row.set_state(state, headline, next);
        let is_untried = |id: &String| history.rounds().all(|it| it.finding.as_ref() != Some(id));
        standing.has_news =
            has_news(&history, live, evidence) || groups.open().any(|it| is_untried(&it.id));
        standing.is_stable = !history.finished().any(|round| self.failed_lately(round));
        Ok(())
    }

    /// A model or command that failed yesterday may work today.
    fn failed_lately(&self, round: &Finished) -> bool {
        round.report.outcome == Outcome::Failed
            && round.report.timestamp > Some(self.workspace.now() - TimeDelta::days(1))
    }

    /// Whether a skill's last rounds all led nowhere and nothing is new since.
    fn is_stuck(&self, history: &History, evidence: &Evidence) -> bool {
        let counts = |r: &&Finished| r.report.outcome != Outcome::Failed || self.failed_lately(r);
        let last: Vec<_> = history.finished().rev().filter(counts).take(PATIENCE).collect();
        let lost =
            |round: &&Finished| !matches!(round.report.outcome, Outcome::Kept | Outcome::Staged);
        (last.len() == PATIENCE && last.iter().all(lost) && last[0].evidence == evidence.digest)
            || evidence
                .is_exhausted(history, last.first().and_then(|it| it.report.finding.as_ref()))
    }
}

/// Whether the last round to draft an edit had other cases or another text, or was overruled.
fn has_news(history: &History, live: &Document, evidence: &Evidence) -> bool {
    let mut rounds = history.finished().rev().filter(|r| r.report.outcome != Outcome::Failed);
    let Some(last) = rounds.find(|round| round.report.origin != Origin::Candidate) else {
        return true;
    };
    let met = [&last.report.baseline_version, &last.report.candidate_version];
    last.evidence != evidence.digest
        || !met.contains(&&Some(live.version()))
        || history.overruled(last.round()).is_some()
}
