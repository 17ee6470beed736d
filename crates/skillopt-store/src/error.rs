//! The error that users see: where, what went wrong, and what to do next.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad class of an [`Error`], for programs that react to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// A file or an argument says something that cannot be used.
    Invalid,
    /// The workspace, skill, case or round does not exist.
    NotFound,
    /// A file was written by a newer release, and was left untouched.
    NewerFormat,
    /// Someone else changed the file, or is working on it.
    Conflict,
    /// A model is missing or failed.
    Model,
    /// A spending cap kept a model from being called.
    Budget,
}

/// A failure, with the file that it concerns, its cause and a next step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    cause: String,
    path: Option<PathBuf>,
    line: Option<usize>,
    hint: Option<String>,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), path: None, line: None, hint: None }
    }

    /// Input that cannot be used.
    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    /// A failed file operation. `verb` completes "cannot …", as in "read". An `Error` that
    /// travelled inside `source` comes out again.
    pub fn io(verb: &str, path: &Path, source: &io::Error) -> Self {
        use io::ErrorKind as Io;
        if let Some(ours) = source.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            return ours.clone().in_file(path);
        }
        let (kind, hint) = match source.kind() {
            Io::NotFound => (ErrorKind::NotFound, "check the path"),
            Io::PermissionDenied | Io::ReadOnlyFilesystem => {
                (ErrorKind::Io, "check the permissions of the file and its folder")
            }
            Io::StorageFull | Io::QuotaExceeded => (ErrorKind::Io, "free some disk space"),
            _ => (ErrorKind::Io, "check the file, then try again"),
        };
        Self::new(kind, format!("cannot {verb} it: {source}")).in_file(path).with_hint(hint)
    }

    /// A stored format that this release does not know yet.
    pub fn newer_format(found: u64, known: u64) -> Self {
        let cause = format!("its format is version {found}, and this skillopt knows {known}");
        Self::new(ErrorKind::NewerFormat, cause).with_hint("upgrade skillopt; nothing was changed")
    }

    /// Names the file that the error concerns.
    #[must_use]
    pub fn in_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// Names the line, counted from 1.
    #[must_use]
    pub fn at_line(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    /// Says what to do next.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The same error in other words.
    #[must_use]
    pub fn with_cause(mut self, cause: impl Into<String>) -> Self {
        self.cause = cause.into();
        self
    }

    /// The broad class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// The file that the error concerns.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The line that the error concerns, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// What to do next.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{}, line {line}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

impl serde::Serialize for Error {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let file = self.path.as_ref().map(|path| path.to_string_lossy());
        serde_json::json!({
            "kind": self.kind, "message": self.to_string(), "file": file, "line": self.line,
            "hint": self.hint,
        })
        .serialize(out)
    }
}
