//! Checks changed skills against their earlier texts. It is no round, and writes only the ledger.

use std::path::{Path, PathBuf};

use serde::Serialize;
use skillopt_model::session::{Checkpoint, Seed, Session};

use crate::config::Config;
use crate::weigh::{Aspect, FEWEST_CASES, Weighed};
use crate::{Document, Effect, Error, Limits, Mode, Optimizer, Result, Skill, Spent, Workspace};

/// What [`Optimizer::check`] found for one skill or instruction file.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// Its name.
    pub skill: String,
    /// Whether it is new, and was compared with having none.
    pub is_new: bool,
    /// One for its instructions and one for its description, as far as they have changed.
    pub results: Vec<Weighed>,
    /// Why something that has changed could not be measured.
    pub problems: Vec<Error>,
    /// What it cost.
    pub spent: Spent,
}

impl Checked {
    /// Whether the change is shown to be for the worse.
    pub fn is_worse(&self) -> bool {
        self.results.iter().any(|it| it.effect == Effect::Worse)
    }
}

impl Skill {
    /// The files in its folder that hold its author's tests.
    pub fn test_files(&self) -> [PathBuf; 3] {
        [self.tests_file(), self.triggers_file(), self.own_cases_file()]
    }

    /// Also holds it to the tests in `copy`, an earlier state of its folder. Where both have a
    /// request, the earlier test counts.
    #[must_use]
    pub fn with_earlier_tests(mut self, copy: &Path) -> Self {
        self.earlier = Some(copy.into());
        self
    }

    /// Where that copy has one of its `test_files`.
    pub(crate) fn earlier_file(&self, file: &Path) -> Option<PathBuf> {
        Some(self.earlier.as_ref()?.join(file.strip_prefix(self.dir()).ok()?))
    }
}

impl Workspace {
    /// This workspace with the models, commands, metrics and caps of another `skillopt.toml`. Whoever
    /// wrote its own can then neither run a program nor say where a key goes.
    pub fn with_settings_of(mut self, trusted: &str) -> Result<Self> {
        let Config { model, replay, budget, skills, descriptions, privacy, .. } =
            Config::parse(trusted)?;
        let own = &mut self.config;
        (own.model, own.replay, own.budget, own.descriptions) =
            (model, replay, budget, descriptions);
        own.skills.values_mut().for_each(|skill| skill.metrics.clear());
        for (name, trusted) in skills {
            let skill = own.skills.entry(name).or_default();
            skill.metrics = trusted.metrics;
            skill.mode = trusted.mode.filter(|mode| *mode == Mode::Exclude).or(skill.mode);
        }
        Ok(self.hiding(privacy))
    }

    /// The words of the commands that replays and metrics may run.
    pub fn command_words(&self) -> Vec<String> {
        let metrics = self.config.skills.values().flat_map(|skill| &skill.metrics);
        let scoring = metrics.filter_map(|metric| match metric.method() {
            crate::config::metric::Method::Command(argv) => Some(argv),
            _ => None,
        });
        self.config
            .replay
            .command
            .iter()
            .map(|it| &it.0)
            .chain(scoring)
            .flatten()
            .cloned()
            .collect()
    }
}

impl Optimizer {
    /// Compares a skill's live text with `earlier`, or with having no such skill. It is within the
    /// spending caps, and takes none of the day's rounds.
    pub async fn check(&self, skill: &Skill, earlier: Option<&Document>, seed: u64) -> Checked {
        let (session, none) = (self.session(Checkpoint::default()), Document::none());
        let (old, mut results, mut problems) = (earlier.unwrap_or(&none), Vec::new(), Vec::new());
        match skill.read() {
            Ok(live) => {
                for aspect in Aspect::changed([old, &live]) {
                    match self.check_aspect(&session, skill, [old, &live], aspect, Seed(seed)).await
                    {
                        Ok(weighed) => results.push(weighed),
                        Err(error) => problems.push(error),
                    }
                }
            }
            Err(error) => problems.push(error),
        }
        Checked {
            skill: skill.name().into(),
            is_new: earlier.is_none(),
            results,
            problems,
            spent: session.spent(),
        }
    }

    async fn check_aspect(
        &self,
        session: &Session,
        skill: &Skill,
        versions: [&Document; 2],
        aspect: Aspect,
        seed: Seed,
    ) -> Result<Weighed> {
        if self.workspace.excludes(skill) {
            return Err(
                Error::invalid("it is excluded").with_hint("change its `mode` in skillopt.toml")
            );
        }
        // A test that cannot be read must not pass for one that held.
        let tests = skill.test_files();
        let mut problems = skill.skim_cases_and_tests()?.problems.into_iter();
        if let Some(problem) = problems.find(|it| tests.iter().any(|file| it.path() == Some(file)))
        {
            return Err(problem);
        }
        let mut subject = self.subject(skill.clone(), Limits::default())?;
        if aspect == Aspect::Description {
            subject = self.with_requests(subject, &skill.recent_history()?)?;
        } else {
            self.check_programs(skill.name())?;
            // A change is not held to the metrics that it brings along.
            let earlier =
                self.workspace.metrics(skill, versions[0]).ok().filter(|_| !versions[0].is_none());
            subject.metrics = earlier.unwrap_or(subject.metrics);
        }
        self.step(format!(
            "Checking the {} of {}",
            format!("{aspect:?}").to_lowercase(),
            skill.name()
        ));
        Ok(self.weigh(session, &subject, versions, FEWEST_CASES, seed).await?.0)
    }
}
