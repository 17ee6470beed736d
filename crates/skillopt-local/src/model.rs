//! The embedded model behind the common interface.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use skillopt_base::Result;
use skillopt_base::model::{Model, ModelError, Profile, Reply, Request};
use tokio::sync::Mutex;

use crate::cancel::blocking;
use crate::engine::{Engine, failed};
use crate::hub;
use crate::options::{Options, Progress, Report, Source};

/// A language model that runs on this machine's processor, one request at a time.
pub struct LocalModel {
    name: String,
    context: usize,
    engine: Arc<Mutex<Engine>>,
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
        let (name, path) = match &options.source {
            Source::Hub(repo) => (repo.clone(), hub::fetch(repo, &options, &report).await?),
            Source::File(path) => {
                (path.file_name().unwrap_or_default().to_string_lossy().into(), path.clone())
            }
        };
        report(Progress::Loading);
        let engine = blocking(move |cancel| Engine::open(&path, cancel)).await?;
        let engine = engine.map_err(|error| match options.source {
            Source::Hub(_) => error.with_hint("delete the file, and it will be fetched again"),
            Source::File(_) => error,
        })?;
        Ok(Self { name, context: engine.context, engine: Arc::new(Mutex::new(engine)) })
    }

    /// How many tokens have gone through the network so far. Reused prefixes do not count.
    pub async fn computed_tokens(&self) -> u64 {
        self.engine.lock().await.computed
    }
}

#[async_trait]
impl Model for LocalModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        profile.context_tokens = self.context;
        profile.concurrency = 1;
        profile.compact = true;
        profile.tools = false;
        profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut engine = Arc::clone(&self.engine).lock_owned().await;
        let request = request.clone();
        blocking(move |cancel| engine.complete(&request, cancel)).await.map_err(failed)?
    }
}

impl fmt::Debug for LocalModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalModel").field("name", &self.name).finish_non_exhaustive()
    }
}
