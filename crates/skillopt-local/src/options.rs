//! Which model to load, and what is reported meanwhile.

use std::fmt;
use std::path::PathBuf;

/// The Hugging Face repository that is used unless another is named.
pub const DEFAULT_REPO: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// Where the weights come from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// A Hugging Face repository, as `owner/name`. It is downloaded and converted once.
    Hub(String),
    /// A GGUF file, which is only read.
    File(PathBuf),
}

impl Default for Source {
    fn default() -> Self {
        Self::Hub(DEFAULT_REPO.into())
    }
}

/// How to find a model.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Where the weights come from.
    pub source: Source,
    /// The folder that keeps converted models and unfinished downloads.
    pub cache_dir: PathBuf,
    /// A mirror to use in place of Hugging Face.
    pub endpoint: Option<String>,
    /// An access token, for a gated or private repository.
    pub token: Option<String>,
}

impl Options {
    /// Options with no mirror and no token.
    pub fn new(source: Source, cache_dir: impl Into<PathBuf>) -> Self {
        Self { source, cache_dir: cache_dir.into(), endpoint: None, token: None }
    }
}

/// Leaves out the token and the endpoint, which may hold a password.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("source", &self.source)
            .field("cache_dir", &self.cache_dir)
            .finish_non_exhaustive()
    }
}

/// A step of loading, in the order in which they happen. A cached model reports only `Loading`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// Another process is fetching the same model.
    Waiting,
    /// Sent once, before the first byte of the weights is requested.
    WillDownload {
        /// The repository.
        repo: String,
        /// The size of the weights in bytes, over all their files.
        total: u64,
        /// The bytes that an earlier attempt left on disk.
        resumed: u64,
    },
    /// The download advanced.
    Downloading {
        /// Bytes on disk.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// The download is being compared with its checksum.
    Verifying,
    /// The weights are being quantised.
    Converting {
        /// Bytes of the download that have been converted.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// The weights are being read into memory.
    Loading,
}

/// Receives [`Progress`], from any thread.
pub(crate) type Report = std::sync::Arc<dyn Fn(Progress) + Send + Sync>;
