//! Every skill's standing, worst first, and whether it is ready for a round.

mod cache;
pub(crate) mod survey;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use skillopt_model::budget::Day;
use skillopt_store::text::{count, digest};

pub(crate) use self::cache::Standing;
use self::cache::{Cache, Problem};
use crate::config::shortage;
use crate::evidence::Evidence;
use crate::findings::Readings;
use crate::findings::Subject;
use crate::history::{Finished, History, PATIENCE, ScoreBasis};
use crate::rank::{Rates, Reactions};
use crate::{
    Document, Error, FindingState, Job, Limits, Mode, Optimizer, Origin, Outcome, Pulse, Result,
    Rewrite, Skill,
};

/// A workspace at a glance.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// What `SOUL.md` allows.
    pub limits: Limits,
    /// Rounds that began to spend today.
    pub rounds_today: usize,
    /// Tokens spent today.
    pub tokens_today: u64,
    /// The cap on those.
    pub tokens_per_day: u64,
    /// When the heartbeat last ran, and what troubles it.
    pub heartbeat: Pulse,
    /// Worst first. Skills that no user has reacted to come last.
    pub skills: Vec<SkillStatus>,
    /// Bad lines, dead links and broken skills. None of them stops the rest.
    pub problems: Vec<Error>,
}

/// One skill's standing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkillStatus {
    /// Its name.
    pub name: String,
    /// The folder of its records: `eval/cases.jsonl`, `experiments/log.md` and the rest.
    #[serde(default)]
    pub data_dir: String,
    /// How many cases it has, with the tests in its `evals/evals.json`.
    pub cases: usize,
    /// How many of them are complaints about this skill's work: those that a model found to be,
    /// and unread ones that the rules are sure of.
    pub complaints: usize,
    /// How many of its [findings](Optimizer::findings) have no kept edit yet.
    pub findings: usize,
    /// The live version's last score, unless the metrics or the judge have changed since.
    pub baseline_score: Option<f64>,
    /// Its users' reactions, if there are any.
    #[serde(flatten)]
    pub rates: Option<Rates>,
    /// Whether a round that names no skill could pick it.
    pub state: State,
    /// Whether its wins are staged, because calibration found its metrics to run against its users.
    pub needs_review: bool,
    /// The titles of the sections that no edit may touch.
    pub protected: Vec<String>,
    /// Someone else's rewrite, if the live text comes from one.
    pub rewrite: Option<Rewrite>,
    /// All that in words.
    pub note: String,
}

/// Whether a skill is ready for a round, or what it waits for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// A round can run.
    Ready,
    /// A round would not start now, for want of a model, a command or budget.
    Blocked,
    /// It has fewer cases than `min_cases`.
    TooFewCases,
    /// Nobody has complained.
    Content,
    /// It has reached its `target_score`, and nobody has complained since.
    AtTarget,
    /// Its last rounds led nowhere and no case has arrived since, or all of it is protected.
    Waiting,
    /// An edit waits for `accept` or `reject`.
    InReview,
    /// Its mode is `observe`.
    Observing,
    /// Its mode is `exclude`.
    Excluded,
    /// Its files cannot be used.
    #[default]
    Broken,
}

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
        Ok(Status {
            skills: rows.collect(),
            rounds_today: today.rounds.len(),
            tokens_today: today.spent.tokens,
            tokens_per_day: workspace.config.budget.tokens_per_day,
            heartbeat: workspace.pulse()?,
            limits,
            problems,
        })
    }

    /// The skill's row, which says "ready" only if a round would start now.
    fn row_now(
        &self,
        Standing { mut row, least, .. }: Standing,
        limits: &Limits,
        today: &Day,
    ) -> SkillStatus {
        let caps = &self.workspace.config.budget;
        let left = caps.per_round().least(caps.per_day() - today.spent);
        let obstacle = match least {
            Some(Err(cause)) => Some(cause),
            _ if row.state != State::Ready => None,
            _ if limits.obstacle().is_some() => limits.obstacle(),
            Some(Ok(least)) if !least.fits(left) => Some(shortage(least, left, caps).0),
            _ if today.rounds.len() >= limits.max_rounds_per_day as usize => {
                Some("today has had its rounds".into())
            }
            _ => self.check_programs(&row.name).err().map(|error| error.cause().into()),
        };
        if let Some(obstacle) = obstacle {
            row.set_state(State::Blocked, obstacle);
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
        let (state, headline) = if workspace.mode(skill) == Mode::Observe {
            (State::Observing, "only recording".into())
        } else if let Some(staged) = history.staged().filter(is_current)
            && subject.due_for_retest(&history).is_none()
        {
            let round = staged.round.unwrap_or(0);
            let scores = [staged.baseline_score, staged.candidate_score].map(|s| s.unwrap_or(0.0));
            let proof = (staged.reason == crate::Reason::Better).then_some(scores);
            standing.staged = Some((format!("{round} {:?}", staged.timestamp), proof));
            (State::InReview, format!("round {round} waits for review"))
        } else if !live.has_open_section() {
            (State::Waiting, "every section is protected".into())
        } else if evidence.count < limits.min_cases {
            (State::TooFewCases, format!("needs {}", evidence.shortfall(limits.min_cases)))
        } else if reached && !evidence.cases().any(is_new_complaint) {
            (State::AtTarget, "at its target score".into())
        } else if self.is_stuck(&history, evidence) {
            (State::Waiting, "waits for new cases".into())
        } else if let Some(least) = self.least_round(&subject, &history) {
            standing.least = Some(least.map_err(|error| error.cause().into()));
            (State::Ready, "ready".into())
        } else if groups.unread.is_empty() {
            (State::Content, "no open complaints".into())
        } else {
            let unread = count(groups.unread.len(), "unsure moment");
            (State::Content, format!("{unread} for `skillopt findings` to read"))
        };
        row.needs_review = history.runs_against_users(&yardstick);
        (row.protected, row.rewrite) = (live.protected_titles(), history.live_rewrite());
        let headline = match standing.recurred.len() {
            0 => headline,
            back => format!("{headline}; {} came back", count(back, "fixed finding")),
        };
        row.set_state(state, headline);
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

impl SkillStatus {
    /// Gives it a state, and a note that starts with `headline`.
    fn set_state(&mut self, state: State, headline: String) {
        let review = "its metrics run against its users, so wins wait for review";
        let rewrite = self.rewrite.as_ref().map(|rewrite| match &rewrite.measured {
            Some(m) => {
                format!("rewritten: {} ({:.2} to {:.2})", m.effect, m.old_score, m.new_score)
            }
            None => "rewritten, not measured".into(),
        });
        let protected = format!("protected: {}", self.protected.join(", "));
        let parts = [
            Some(headline),
            self.needs_review.then(|| review.into()),
            rewrite,
            (!self.protected.is_empty()).then_some(protected),
        ];
        (self.state, self.note) =
            (state, parts.into_iter().flatten().collect::<Vec<_>>().join("; "));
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
