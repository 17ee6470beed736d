//! Downloading the weights: resumed after any interruption, and checked.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::CONTENT_RANGE;
use sha2::{Digest, Sha256};
use skillopt_store::fs::open_private;
use skillopt_store::{Error, ErrorKind, Result};
use tokio::io::AsyncWriteExt;

use super::client::Client;
use crate::options::{Progress, Report};
use crate::worker::{Cancel, Worker};

const WEIGHTS: &str = "model.safetensors";
/// How many attempts in a row may end without a new byte.
const FRUITLESS_ATTEMPTS: u32 = 3;

/// Completes the download in `dir`, and returns its path.
pub(super) async fn weights(client: &Client, dir: &Path, report: &Report) -> Result<PathBuf> {
    let remote = client.describe(WEIGHTS).await?;
    let (etag, total) = (remote.etag.unwrap_or_default().to_ascii_lowercase(), remote.size);
    // Named after the version, so that the halves of two versions are never joined.
    let version: String = etag.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
    let path = dir.join(format!("{version}-{total}.part"));
    for entry in fs::read_dir(dir).map_err(|e| Error::io("read", dir, &e))?.flatten() {
        if entry.path() != path || size(&path) > total {
            fs::remove_file(entry.path()).map_err(|e| Error::io("remove", &entry.path(), &e))?;
        }
    }
    report(Progress::WillDownload { repo: client.repo.clone(), total, resumed: size(&path) });

    let (mut furthest, mut fruitless) = (size(&path), 0);
    while size(&path) < total {
        let Attempt::Interrupted(error) = attempt(client, &path, total, report).await? else {
            break;
        };
        fruitless = if size(&path) > furthest { 0 } else { fruitless + 1 };
        furthest = furthest.max(size(&path));
        if fruitless == FRUITLESS_ATTEMPTS {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(500) * fruitless).await;
    }

    if etag.len() == 64 && etag.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        report(Progress::Verifying);
        let file = path.clone();
        if Worker::start(())?.run(move |(), cancel| sha256(&file, cancel)).await?? != etag {
            fs::remove_file(&path).map_err(|e| Error::io("remove", &path, &e))?;
            let cause = format!("the download of {} does not match its checksum", client.repo);
            return Err(Error::new(ErrorKind::Io, cause).with_hint("it was deleted; try again"));
        }
    }
    Ok(path)
}

enum Attempt {
    Complete,
    /// The network or the server failed in a way that may pass.
    Interrupted(Error),
}

async fn attempt(client: &Client, path: &Path, total: u64, report: &Report) -> Result<Attempt> {
    let mut done = size(path);
    let mut response = match client.get(WEIGHTS, done).await {
        Ok(response) => response,
        Err(error) => return Ok(Attempt::Interrupted(error)),
    };
    let status = response.status();
    if let Err(error) = client.require_success(WEIGHTS, status) {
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
                report(Progress::Downloading { done, total });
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
