//! The replies of a real demo run, stored so that the round can be played again without a model.
//! Everything but the model runs for real, so a reply is found only for the very same request.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use skillopt_core::model::{Model, ModelError, ModelErrorKind, Profile, Reply, Request};
use skillopt_core::{Error, Result, async_trait};
use skillopt_store::fs;
use skillopt_store::text::digest;

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub model: String,
    pub seed: u64,
    /// Each request's reply, or why the model gave none.
    replies: BTreeMap<String, Result<Reply, String>>,
}

fn key(request: &Request) -> String {
    digest([serde_json::json!([request.messages, request.seed]).to_string()])
}

pub struct Player {
    pub recording: Recording,
}

impl Player {
    pub fn built_in() -> Result<Self> {
        let recording = serde_json::from_str(include_str!("recording.json"));
        Ok(Self {
            recording: recording
                .map_err(|e| Error::invalid(format!("the recording is damaged: {e}")))?,
        })
    }
}

#[async_trait]
impl Model for Player {
    fn name(&self) -> &str {
        &self.recording.model
    }

    fn profile(&self) -> Profile {
        crate::embedded::profile()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let reply = self.recording.replies.get(&key(request)).ok_or_else(|| {
            ModelError::new(ModelErrorKind::Setup, "the recording has no reply to this request")
                .with_hint(
                    "a prompt or the sample has changed: record it again (docs/architecture.md)",
                )
        })?;
        reply.clone().map_err(|why| ModelError::new(ModelErrorKind::BadReply, why))
    }
}

pub struct Recorder {
    model: Arc<dyn Model>,
    replies: Mutex<BTreeMap<String, Result<Reply, String>>>,
}

impl Recorder {
    pub fn new(model: Arc<dyn Model>) -> Self {
        Self { model, replies: Mutex::default() }
    }

    pub fn save(&self, path: &Path, seed: u64) -> Result<()> {
        let replies = self.replies.lock().unwrap_or_else(PoisonError::into_inner).clone();
        fs::write_json(path, &Recording { model: self.model.name().into(), seed, replies })
    }
}

#[async_trait]
impl Model for Recorder {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn profile(&self) -> Profile {
        self.model.profile()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let reply = self.model.complete(request).await;
        let stored = reply.clone().map_err(|error| error.message);
        self.replies.lock().unwrap_or_else(PoisonError::into_inner).insert(key(request), stored);
        reply
    }
}
