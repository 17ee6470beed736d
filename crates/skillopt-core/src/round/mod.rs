//! One round: pick a skill, find an edit, guard it, compare both versions, keep or roll back.

mod answers;
mod draft;
mod experiment;
mod needs;
mod plan;
mod rare;
mod report;
mod resume;
mod source;
mod start;
mod subject;
mod trail;
mod trial;
mod verdict;

use skillopt_store::text::count;

pub(crate) use answers::{answer_files, file as answer_file};
pub(crate) use plan::shortage;
pub use report::{Harm, MetricChange, Origin, Outcome, Plan, Reason, Report, Unanswered};
pub(crate) use resume::discard_work;
pub(crate) use subject::Subject;
pub use trail::Running;

use crate::history::{History, Writer};
use crate::{Document, Limits, Mode, Optimizer, Result, Skill, SkillStatus, State};

/// What to run a round on, and how.
#[derive(Debug, Clone, Default)]
pub struct Round {
    skill: Option<String>,
    finding: Option<String>,
    candidate: Option<Document>,
    seed: Option<u64>,
    dry_run: bool,
    unattended: bool,
    vouched: bool,
}

impl Round {
    /// A round on the worst skill that is ready for one.
    pub fn worst() -> Self {
        Self::default()
    }

    /// A round on the skill of this name.
    pub fn on(skill: impl Into<String>) -> Self {
        Self { skill: Some(skill.into()), ..Self::default() }
    }

    /// Works on the [`Finding`](crate::Finding) with this id, rather than on the most pressing one.
    /// A round that names no skill is then on that finding's.
    #[must_use]
    pub fn finding(mut self, id: impl Into<String>) -> Self {
        self.finding = Some(id.into().trim().to_lowercase());
        self
    }

    /// Tests this text on all cases, instead of proposing an edit.
    #[must_use]
    pub fn candidate(mut self, text: Document) -> Self {
        self.candidate = Some(text);
        self
    }

    /// Says that the skill's owner wrote the [`candidate`](Self::candidate), which then passes the
    /// guards that exist to distrust a model. `SOUL.md` still binds it. An unattended round ignores this.
    #[must_use]
    pub fn vouched(mut self, vouched: bool) -> Self {
        self.vouched = vouched;
        self
    }

    /// Fixes the seed, which is otherwise random.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Only makes the plan: nothing is spent or written.
    #[must_use]
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    /// Says that nobody is watching. A win on cases that the proposer had read is then staged.
    #[must_use]
    pub fn unattended(mut self, unattended: bool) -> Self {
        self.unattended = unattended;
        self
    }
}

impl Optimizer {
    /// Runs one round. A round that began and failed is a [`Report`] too; an error means that
    /// none could begin. Dropping the future stops the round, and the next one goes on from there.
    pub async fn round(&self, mut round: Round) -> Result<Report> {
        if let (None, Some(id)) = (&round.skill, &round.finding) {
            round.skill = Some(self.skill_of_finding(id)?.name().into());
        }
        let limits = self.workspace.limits()?;
        let mut notes = Vec::new();
        let unread = limits.unread(self.workspace.root());
        if round.candidate.is_none() && !round.dry_run {
            let undone = self.watch_before_round(round.skill.as_deref()).await;
            notes.extend(
                undone
                    .iter()
                    .map(|d| format!("Round {} of {} was undone. {}", d.round, d.skill, d.why)),
            );
        }
        let skill = match &round.skill {
            Some(name) => Ok(self.workspace.skill(name)?),
            None => match &self.workspace.skills().skills[..] {
                [only] if round.candidate.is_some() => Ok(only.clone()),
                _ => self.pick()?,
            },
        };
        let skill = match unread {
            Some(unread) if round.unattended => {
                let held = skip(
                    Reason::UnreadLimit,
                    &unread.to_string(),
                    unread.hint().unwrap_or_default(),
                );
                Err(Report { skill: round.skill.clone(), ..held })
            }
            _ => {
                notes.extend(
                    limits.problems(self.workspace.root()).iter().map(|it| format!("{it}.")),
                );
                skill
            }
        };
        let mut report = match skill {
            Ok(skill) => {
                let name = skill.name().to_owned();
                let mut this = self.clone();
                this.workspace.hold_day();
                Report { skill: Some(name), ..this.round_on(skill, &round, limits).await? }
            }
            Err(skipped) => skipped,
        };
        report.notes.splice(0..0, notes);
        if let Err(error) = self.workspace.note_success(&report) {
            tracing::warn!("{error}");
        }
        Ok(report)
    }

    /// The worst skill that is ready, or the report that there is none.
    fn pick(&self) -> Result<Result<Skill, Report>> {
        let skills = self.status()?.skills;
        // If none can run, the round of the worst says what stands in the way.
        let first = |state| skills.iter().find(|row| row.state == state);
        if let Some(row) = first(State::Ready).or(first(State::Blocked)) {
            let complaints = count(row.complaints, "complaint");
            self.step(format!("Picked {}: {complaints} in {}", row.name, count(row.cases, "case")));
            return self.workspace.skill(&row.name).map(Ok);
        }
        let is_excluded = |row: &SkillStatus| row.state == State::Excluded;
        let (excluded, skills): (Vec<_>, Vec<_>) = skills.into_iter().partition(is_excluded);
        let all = |state| !skills.is_empty() && skills.iter().all(|row| row.state == state);
        let wanting =
            skills.iter().any(|row| row.state == State::TooFewCases && row.complaints > 0);
        let reason = match () {
            () if skills.is_empty() && !excluded.is_empty() => Reason::Excluded,
            () if all(State::Observing) => Reason::ObserveMode,
            () if wanting || all(State::TooFewCases) => Reason::TooFewCases,
            () => Reason::NothingToImprove,
        };
        Ok(Err(skip(
            reason,
            "no skill is ready for a round",
            "`skillopt status` says what each waits for",
        )))
    }

    async fn round_on(&self, skill: Skill, round: &Round, limits: Limits) -> Result<Report> {
        let mode = self.workspace.mode(&skill);
        if !mode.has_rounds() {
            let hint = "set `mode` to \"review\" or \"auto\" in skillopt.toml";
            return Ok(match mode {
                Mode::Exclude => skip(Reason::Excluded, "the mode is `exclude`", hint),
                _ => skip(Reason::ObserveMode, "the mode is `observe`", hint),
            });
        }
        let (writer, history): (_, History) = if round.dry_run {
            (None, skill.recent_history()?)
        } else {
            let Some(writer) = Writer::try_open(&self.workspace, &skill)? else {
                return Ok(skip(
                    Reason::Busy,
                    "another round is running on this skill",
                    "wait for it",
                ));
            };
            let history = writer.history.clone();
            (Some(writer), history)
        };
        let subject = self.subject(skill, limits)?;
        let Subject { evidence, limits, live, .. } = &subject;
        let staged = history.staged().filter(|it| it.baseline_version == Some(live.version()));
        if round.unattended && staged.is_some() {
            // A win would take its place, and a person would accept an edit that they never read.
            let why = "an edit waits for its owner's review";
            return Ok(skip(Reason::Busy, why, "a round can run once that is decided"));
        }
        if evidence.count < limits.min_cases {
            let why = format!("a round needs {}", evidence.shortfall(limits.min_cases));
            return Ok(skip(
                Reason::TooFewCases,
                &why,
                "add cases with `skillopt import` or `skillopt record`",
            ));
        }
        self.start(subject, &history, writer, round).await
    }
}

fn skip(reason: Reason, why: &str, hint: &str) -> Report {
    let mut report = Report { hint: Some(hint.into()), ..Report::default() };
    report.end(Outcome::Skipped, reason, format!("Skipped: {why}."));
    report
}
