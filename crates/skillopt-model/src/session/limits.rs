//! The reply limits that thinking models have turned out to need, kept from run to run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::lock;
use skillopt_store::{ErrorKind, fs};

const FORMAT: u64 = 1;
/// A limit that thinking has used up is doubled, within these bounds.
const RAISED: [usize; 2] = [4_096, 32_768];

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    v: u64,
    /// By the model's name.
    max_tokens: BTreeMap<String, usize>,
}

#[derive(Default)]
pub(super) struct ReplyLimits {
    file: Option<PathBuf>,
    stored: Mutex<Stored>,
}

impl ReplyLimits {
    /// What a damaged file held is simply found out again. A newer release's is left alone.
    pub fn open(file: PathBuf) -> Self {
        match fs::read_json(&file, FORMAT) {
            Err(error) if error.kind() == ErrorKind::NewerFormat => Self::default(),
            read => Self {
                stored: Mutex::new(read.ok().flatten().unwrap_or_default()),
                file: Some(file),
            },
        }
    }

    pub fn of(&self, model: &str) -> usize {
        lock(&self.stored).max_tokens.get(model).map_or(0, |&limit| limit.min(RAISED[1]))
    }

    /// Notes that `model` answered within `limit`, having overrun a lower one.
    pub fn learn(&self, model: &str, limit: usize) {
        if limit <= self.of(model) {
            return;
        }
        let mut stored = lock(&self.stored);
        stored.v = FORMAT;
        stored.max_tokens.insert(model.into(), limit);
        if let Some(Err(error)) = self.file.as_ref().map(|file| fs::write_json(file, &*stored)) {
            tracing::warn!("the model's larger reply limit is not remembered: {error}");
        }
    }
}

/// The limit to try after `limit`, if the context has `room` for a larger one.
pub(super) fn raised(limit: usize, room: usize) -> Option<usize> {
    Some(limit.saturating_mul(2).clamp(RAISED[0], RAISED[1]).min(room)).filter(|&more| more > limit)
}
