//! Connects a skill in a workspace to the evaluator, which knows neither.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use async_trait::async_trait;
use skillopt_eval::replay::{Actor, Chooser, Runner, Surroundings, question};
use skillopt_eval::{Agent, Evaluator, Scorers};
use skillopt_model::session::Session;
use skillopt_store::fs;
use skillopt_store::text::estimate_tokens;
use skillopt_store::threads::lock;

use super::command::CommandReplayer;
use super::files;
use super::scorer::CommandScorer;
use crate::{Answer, Case, Document, Failure, Job, Listing, Metric, Optimizer, Skill};
use crate::{Replayer, Trial};

type Standing = Vec<(String, String)>;

pub(crate) struct Harness<'a> {
    optimizer: &'a Optimizer,
    skill: &'a Skill,
    /// The longest version that is known so far. Other texts are saved as it is.
    longest: &'a Document,
    commands: CommandScorer<'a>,
    /// The list to choose from, if only that choice is replayed.
    listing: Option<&'a Listing>,
    files: OnceLock<Vec<String>>,
    /// By the folder that the agent worked in.
    standing: Mutex<HashMap<Option<String>, Standing>>,
}

impl<'a> Harness<'a> {
    /// All of `versions` must fit the context, and see the same cuts of a long case.
    pub fn new(optimizer: &'a Optimizer, skill: &'a Skill, versions: [&'a Document; 2]) -> Self {
        Self {
            longest: versions[usize::from(versions[1].text().len() > versions[0].text().len())],
            commands: CommandScorer { workspace: &optimizer.workspace, skill },
            listing: None,
            files: OnceLock::new(),
            standing: Mutex::default(),
            optimizer,
            skill,
        }
    }

    /// With a `listing`, it replays only the choice of a skill.
    pub fn choosing_from(self, listing: Option<&'a Listing>) -> Self {
        Self { listing, ..self }
    }

    /// What the agent reads of a version.
    pub fn text(&self, version: &Document) -> String {
        if let Some(listing) = self.listing {
            return listing.with(self.skill.name(), version).text();
        }
        let actor = self
            .optimizer
            .models
            .get(Job::Actor)
            .ok()
            .filter(|_| self.optimizer.uses_actor_for(self.skill));
        actor.map_or_else(|| version.text().into(), |model| version.as_given_to(model.profile()))
    }

    /// An evaluator whose actor has the tools that `cases` used.
    pub fn evaluator<'e>(
        &'e self,
        session: &'e Session,
        metrics: &'e [Metric],
        cases: &'e [Case],
    ) -> Evaluator<'e> {
        let optimizer = self.optimizer;
        let agent = match self.listing {
            Some(listing) => {
                let (name, tokens) = (self.skill.name(), estimate_tokens(&self.text(self.longest)));
                let others = listing.entries().iter().map(|(name, _)| name.clone());
                let mut names: Vec<_> = others.chain([name.into()]).collect();
                names.sort();
                names.dedup();
                Agent::Chooser(Chooser { session, name, names, tokens })
            }
            None if optimizer.uses_actor_for(self.skill) => {
                let actor = Actor::new(session, self, &self.text(self.longest), cases);
                let named = |error: crate::Error| match error.kind() {
                    crate::ErrorKind::Invalid if error.path().is_none() => {
                        error.in_file(self.skill.file())
                    }
                    _ => error,
                };
                Agent::Actor(Box::new(actor.map_err(named)))
            }
            None => Agent::Runner(self),
        };
        let scorers =
            Scorers { judged: optimizer.scorer.as_deref(), commands: Some(&self.commands) };
        let concurrency = optimizer.workspace.config.replay.concurrency;
        Evaluator::new(session, self.skill.name(), metrics, agent, scorers, concurrency)
    }
}

impl Surroundings for Harness<'_> {
    fn name(&self) -> &str {
        self.skill.name()
    }

    fn standing(&self, case: &Case) -> Standing {
        let read = || {
            let files = files::bootstrap(&self.optimizer.workspace, case.working_dir.as_deref());
            // The version under test takes the place of the live one, under any name.
            let live = self.skill.is_instruction_file().then(|| fs::read_text(self.skill.file()));
            let live = live.and_then(Result::ok).flatten();
            let others = files.into_iter().filter(|(_, text)| Some(text) != live.as_ref());
            let owner = self.skill.part_path().filter(|_| !self.skill.is_instruction_file());
            let owner =
                owner.and_then(|_| Some(("SKILL.md", self.skill.owner().read().ok()?.body())));
            owner.into_iter().chain(others).map(|(name, text)| (name.to_owned(), text)).collect()
        };
        lock(&self.standing).entry(case.working_dir.clone()).or_insert_with(read).clone()
    }

    fn files(&self) -> &[String] {
        self.files.get_or_init(|| {
            let files = self.skill.other_files(false).into_iter();
            files.map(|path| path.to_string_lossy().replace('\\', "/")).collect()
        })
    }

    fn read(&self, file: &str) -> Option<String> {
        fs::read_text(&self.skill.dir().join(file)).ok()?
    }
}

#[async_trait]
impl Runner for Harness<'_> {
    async fn run(&self, text: &str, case: &Case, seed: u64) -> Result<Answer, Failure> {
        let Self { optimizer, skill, .. } = self;
        optimizer.check_replayer()?;
        let workspace = &optimizer.workspace;
        let argv = workspace.config.replay.command.as_ref().map_or(&[][..], |command| &command.0);
        let command = CommandReplayer { workspace, argv };
        let replayer: &dyn Replayer = optimizer.replayer.as_deref().unwrap_or(&command);
        let version =
            if text.is_empty() { Document::none() } else { self.longest.with_text(text.into()) };
        let case = &question(case, skill.name());
        replayer.replay(&Trial { skill, instructions: &version, case, seed }).await
    }
}
