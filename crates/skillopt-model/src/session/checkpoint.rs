//! What a round has paid for so far, so that it can go on after being killed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use skillopt_store::journal;
use skillopt_store::redact::Redactor;

use super::{Spent, lock};
use skillopt_store::Result;

const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Paid {
    key: String,
    /// Null if the call failed. It is made again, but its cost stands.
    result: Value,
    spent: Spent,
}

/// The results of an earlier run. Each is handed out once, and a run never reads its own, so a
/// repeated replay is always a fresh sample.
#[derive(Default)]
pub struct Checkpoint {
    file: Option<(Mutex<PathBuf>, Redactor)>,
    earlier: Mutex<HashMap<String, Value>>,
    spent: Spent,
}

impl Checkpoint {
    /// Goes on from what the file at `path` holds, if anything.
    pub fn open(path: PathBuf, redactor: Redactor) -> Result<Self> {
        let (mut earlier, mut spent) = (HashMap::new(), Spent::default());
        for paid in journal::read_versioned::<Paid>(&path, FORMAT)? {
            spent.add(paid.spent);
            earlier.extend((!paid.result.is_null()).then_some((paid.key, paid.result)));
        }
        Ok(Self { file: Some((Mutex::new(path), redactor)), earlier: Mutex::new(earlier), spent })
    }

    /// What earlier runs spent.
    pub fn spent(&self) -> Spent {
        self.spent
    }

    pub(super) fn take<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_value(lock(&self.earlier).remove(key)?).ok()
    }

    pub(super) fn put(
        &self,
        key: &str,
        result: Option<&impl Serialize>,
        spent: Spent,
    ) -> Result<()> {
        let Some((path, redactor)) = &self.file else { return Ok(()) };
        let mut result = serde_json::json!(result);
        redactor.json(&mut result);
        journal::append_cached(&lock(path), FORMAT, &Paid { key: key.into(), result, spent })
    }
}
