//! From the name of a Hugging Face repository to a GGUF file in the cache.
//!
//! `hf-hub` 1.0 would add 62 crates. Version 0.5 verifies no checksum, and corrupts a resumed file
//! if the server ignores the range.

mod client;
mod convert;
mod download;
mod metadata;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skillopt_store::fs::Lock;
use skillopt_store::{Error, Result};

use crate::options::{DEFAULT_REPO, Options, Progress, Report};
use crate::worker::Worker;
use client::Client;
use metadata::Description;

/// The converted model. A change to the conversion needs a new name.
const MODEL_FILE: &str = "model-q4_k.gguf";

/// Where the converted model is, or will be.
pub(crate) fn model_path(repo: &str, options: &Options) -> Result<PathBuf> {
    Ok(options.cache_dir.join(folder_name(repo)?).join(MODEL_FILE))
}

/// The cached file for `repo`, which is made if it is missing.
pub(crate) async fn fetch<S: Send + 'static>(
    repo: &str,
    options: &Options,
    report: &Report,
    worker: &Worker<S>,
) -> Result<PathBuf> {
    let dir = options.cache_dir.join(folder_name(repo)?);
    let (model, work) = (dir.join(MODEL_FILE), dir.join("download"));
    if model.is_file() && !work.exists() {
        return Ok(model);
    }
    fs::create_dir_all(&dir).map_err(|e| Error::io("create", &dir, &e))?;
    let mut lock = lock(&dir.join("lock"), report).await?;
    if !model.is_file() {
        let client = Client::new(repo, options)?;
        // The small files come first: they tell whether the large ones would be of any use.
        let description = Description::fetch(&client).await?;
        fs::create_dir_all(&work).map_err(|e| Error::io("create", &work, &e))?;
        let weights = download::weights(&client, &work, report).await?;
        let (report, model, draft) = (report.clone(), model.clone(), work.join("model.draft"));
        // The lock goes along, since the thread can outlive a dropped future for a moment.
        lock = worker
            .run(move |_, cancel| {
                convert::convert(&description, &weights, &draft, &report, cancel)?;
                fs::rename(&draft, &model).map_err(|e| Error::io("write", &model, &e))?;
                Ok::<_, Error>(lock)
            })
            .await??;
    }
    // If this fails, the model still works and the next load tries again.
    let _ = fs::remove_dir_all(&work);
    drop(lock);
    Ok(model)
}

async fn lock(path: &Path, report: &Report) -> Result<Lock> {
    let mut announced = false;
    loop {
        if let Some(lock) = Lock::try_take(path)? {
            return Ok(lock);
        }
        if !std::mem::replace(&mut announced, true) {
            report(Progress::Waiting);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Hugging Face forbids `--` in names, so no two repositories share a folder.
fn folder_name(repo: &str) -> Result<String> {
    let valid = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !part.contains("--")
    };
    match repo.split_once('/') {
        Some((owner, name)) if valid(owner) && valid(name) => Ok(format!("{owner}--{name}")),
        _ => Err(Error::invalid(format!("`{repo}` is not the name of a Hugging Face repository"))
            .with_hint(format!("write it as owner/name, such as {DEFAULT_REPO}"))),
    }
}
