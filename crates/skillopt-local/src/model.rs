//! The embedded model behind the common interface.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use skillopt_model::client::{Model, ModelError, Profile, Reply, Request};
use skillopt_store::Result;

use crate::engine::{Engine, failed};
use crate::hub;
use crate::options::{Options, Progress, Report, Source};
use crate::worker::Worker;

/// A language model that runs on this machine's processor, one request at a time.
pub struct LocalModel {
    name: String,
    profile: Profile,
    /// Holds the engine from the end of loading on.
    worker: Worker<Option<Engine>>,
}

impl LocalModel {
    /// Loads a model, first downloading and converting it if it is not in the cache.
    ///
    /// Dropping the future stops the work. What was downloaded is kept for the next attempt.
    pub async fn load(
        options: Options,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<Self> {
        let report: Report = Arc::new(progress);
        let worker = Worker::start(None)?;
        let (name, path) = match &options.source {
            Source::Hub(repo) => {
                (repo.clone(), hub::fetch(repo, &options, &report, &worker).await?)
            }
            Source::File(path) => {
                (path.file_name().unwrap_or_default().to_string_lossy().into(), path.clone())
            }
        };
        report(Progress::Loading);
        let open = worker.run(move |slot, cancel| {
            Engine::open(&path, cancel).map(|engine| slot.insert(engine).profile)
        });
        let profile = open.await?.map_err(|error| match options.source {
            Source::Hub(_) => error.with_hint("delete the file, and it will be fetched again"),
            Source::File(_) => error,
        })?;
        Ok(Self { name, profile, worker })
    }

    /// Whether the model is on disk, so that loading it would download nothing.
    pub fn is_cached(options: &Options) -> bool {
        file(options).is_some_and(|path| path.is_file())
    }

    /// The profile that the model will have, if it is on disk and readable. Only the head of its
    /// file is read.
    pub fn cached_profile(options: &Options) -> Option<Profile> {
        Engine::peek(&file(options)?).ok()
    }

    /// How many tokens of prompts and replies have been computed. Reused prefixes do not count.
    pub async fn computed_tokens(&self) -> u64 {
        let computed = self.worker.run(|slot, _| slot.as_ref().map(|engine| engine.computed));
        computed.await.ok().flatten().unwrap_or_default()
    }
}

fn file(options: &Options) -> Option<PathBuf> {
    match &options.source {
        Source::Hub(repo) => hub::model_path(repo, options).ok(),
        Source::File(path) => Some(path.clone()),
    }
}

#[async_trait]
impl Model for LocalModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let request = request.clone();
        let reply = self.worker.run(move |slot, cancel| {
            slot.as_mut().expect("`load` has filled the slot").complete(&request, cancel)
        });
        reply.await.map_err(failed)?
    }
}

impl fmt::Debug for LocalModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalModel").field("name", &self.name).finish_non_exhaustive()
    }
}
