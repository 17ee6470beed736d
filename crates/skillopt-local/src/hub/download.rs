//! Downloading the weights: resumed after any interruption, and checked.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::CONTENT_RANGE;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use skillopt_store::fs::open_private;
use skillopt_store::{Error, ErrorKind, Result};
use tokio::io::AsyncWriteExt;

use super::client::{Client, Remote};
use super::metadata::unusable;
use crate::options::{Progress, Report};
use crate::worker::{Cancel, Worker};

const WEIGHTS: &str = "model.safetensors";
/// Names the files of weights that are split.
const INDEX: &str = "model.safetensors.index.json";
/// How many attempts in a row may end without a new byte.
const FRUITLESS_ATTEMPTS: u32 = 3;

/// One file of weights.
struct Shard {
    name: String,
    size: u64,
    etag: String,
    path: PathBuf,
}

/// Completes the download in `dir`, and returns the paths of its files.
pub(super) async fn weights(client: &Client, dir: &Path, report: &Report) -> Result<Vec<PathBuf>> {
    let shard = |(index, (name, remote)): (usize, (String, Remote))| {
        let etag = remote.etag.unwrap_or_default().to_ascii_lowercase();
        // Named after the version, so that the halves of two versions are never joined.
        let version: String = etag.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        let number = if index == 0 { String::new() } else { index.to_string() };
        let path = dir.join(format!("{version}-{}.part{number}", remote.size));
        Shard { name, size: remote.size, etag, path }
    };
    let shards: Vec<_> = list(client).await?.into_iter().enumerate().map(shard).collect();
    for entry in fs::read_dir(dir).map_err(|e| Error::io("read", dir, &e))?.flatten() {
        let path = entry.path();
        if !shards.iter().any(|shard| shard.path == path && size(&path) <= shard.size) {
            fs::remove_file(&path).map_err(|e| Error::io("remove", &path, &e))?;
        }
    }
    let total = shards.iter().fold(0, |sum: u64, shard| sum.saturating_add(shard.size));
    let on_disk = || shards.iter().map(|shard| size(&shard.path)).sum::<u64>();
    report(Progress::WillDownload { repo: client.repo.clone(), total, resumed: on_disk() });
    for shard in &shards {
        let others = on_disk().saturating_sub(size(&shard.path));
        let advance = |done| report(Progress::Downloading { done: others + done, total });
        complete(client, shard, &advance).await?;
    }

    let is_sha256 = |etag: &str| etag.len() == 64 && etag.bytes().all(|b| b.is_ascii_hexdigit());
    if shards.iter().any(|shard| is_sha256(&shard.etag)) {
        report(Progress::Verifying);
    }
    for Shard { etag, path, .. } in &shards {
        let file = path.clone();
        let hash = move |(): &mut (), cancel: &Cancel| sha256(&file, cancel);
        if is_sha256(etag) && Worker::start(())?.run(hash).await?? != *etag {
            fs::remove_file(path).map_err(|e| Error::io("remove", path, &e))?;
            let cause = format!("the download of {} does not match its checksum", client.repo);
            return Err(Error::new(ErrorKind::Io, cause).with_hint("it was deleted; try again"));
        }
    }
    Ok(shards.into_iter().map(|shard| shard.path).collect())
}

/// The repository's one file of weights, or else those that its index names.
async fn list(client: &Client) -> Result<Vec<(String, Remote)>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    let index = match client.describe(WEIGHTS).await {
        Ok(remote) => return Ok(vec![(WEIGHTS.into(), remote)]),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Err(error) => client.small(INDEX).await?.ok_or(error)?,
    };
    let index: Index = serde_json::from_slice(&index).map_err(|e| unusable(client, INDEX, e))?;
    let names: BTreeSet<_> = index.weight_map.into_values().collect();
    // A path could lead the token to another repository.
    let plain = |name: &String| {
        name.ends_with(".safetensors")
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if names.is_empty() || !names.iter().all(plain) {
        return Err(unusable(client, INDEX, "it must name safetensors files beside it"));
    }
    let mut files = Vec::new();
    for name in names {
        let remote = client.describe(&name).await?;
        files.push((name, remote));
    }
    Ok(files)
}

/// Is told how many bytes of a shard are on disk.
type Advance<'a> = &'a (dyn Fn(u64) + Sync);

async fn complete(client: &Client, shard: &Shard, advance: Advance<'_>) -> Result<()> {
    let path = &shard.path;
    let (mut furthest, mut fruitless) = (size(path), 0);
    while size(path) < shard.size {
        let Attempt::Interrupted(error) = attempt(client, shard, advance).await? else {
            break;
        };
        fruitless = if size(path) > furthest { 0 } else { fruitless + 1 };
        furthest = furthest.max(size(path));
        if fruitless == FRUITLESS_ATTEMPTS {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(500) * fruitless).await;
    }
    Ok(())
}

enum Attempt {
    Complete,
    /// The network or the server failed in a way that may pass.
    Interrupted(Error),
}

async fn attempt(client: &Client, shard: &Shard, advance: Advance<'_>) -> Result<Attempt> {
    let (name, path, total) = (&shard.name, &shard.path, shard.size);
    let mut done = size(path);
    let mut response = match client.get(name, done).await {
        Ok(response) => response,
        Err(error) => return Ok(Attempt::Interrupted(error)),
    };
    let status = response.status();
    if let Err(error) = client.require_success(name, status) {
        let may_pass = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        return if may_pass { Ok(Attempt::Interrupted(error)) } else { Err(error) };
    }
    let unwritable = |error| Error::io("write", path, &error);
    if status == StatusCode::PARTIAL_CONTENT {
        let range = response.headers().get(CONTENT_RANGE).and_then(|range| range.to_str().ok());
        if !range.is_some_and(|range| range.starts_with(&format!("bytes {done}-"))) {
            return Err(client.failure("it sent another part than was asked for".into()));
        }
    } else if done > 0 {
        fs::remove_file(path).map_err(unwritable)?;
        done = 0;
    }
    let mut file = tokio::fs::File::from_std(open_private(path)?);
    let outcome = loop {
        match response.chunk().await {
            Ok(Some(chunk)) if done + chunk.len() as u64 > total => {
                return Err(client.failure("it sent more than it announced".into()));
            }
            Ok(Some(chunk)) => {
                file.write_all(&chunk).await.map_err(unwritable)?;
                done += chunk.len() as u64;
                advance(done);
            }
            _ if done == total => break Attempt::Complete,
            Ok(None) => break Attempt::Interrupted(client.failure("the file ended early".into())),
            Err(error) => break Attempt::Interrupted(client.unreachable(error)),
        }
    };
    file.flush().await.map_err(unwritable)?;
    Ok(outcome)
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

fn sha256(path: &Path, cancel: &Cancel) -> Result<String> {
    let unreadable = |error| Error::io("read", path, &error);
    let mut file = File::open(path).map_err(unreadable)?;
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    loop {
        cancel.check()?;
        match file.read(&mut buffer).map_err(unreadable)? {
            0 => return Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            read => hash.update(&buffer[..read]),
        }
    }
}
