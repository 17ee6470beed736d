//! The user's home folder, variables and programs.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use skillopt_store::process::find_program;

/// What tells where hosts are: a home folder, and the variables that move a host out of it.
#[derive(Clone)]
pub struct Environment {
    pub(crate) home: PathBuf,
    variables: HashMap<OsString, OsString>,
}

impl Environment {
    /// Hosts in their usual places under `home`.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self { home: home.into(), variables: HashMap::new() }
    }

    /// Also follows `CLAUDE_CONFIG_DIR`, `CODEX_HOME`, `HERMES_HOME`, `OPENCLAW_STATE_DIR`,
    /// `OPENCLAW_HOME` and `OPENCLAW_PROFILE`, if they are among `variables`.
    #[must_use]
    pub fn with_variables<K: Into<OsString>, V: Into<OsString>>(
        mut self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.variables
            .extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// A variable's value, unless it is empty.
    pub(crate) fn variable_os(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|it| !it.is_empty())
    }

    /// The same, if it is text.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variable_os(name)?.to_str()
    }

    /// The path in a variable, which may start with `~`.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        Some(expand(Path::new(self.variable_os(name)?), &self.home))
    }

    /// The folders of `PATH`, but for relative ones, which mean nothing to a trigger.
    pub(crate) fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        let folders = std::env::split_paths(self.variable("PATH").unwrap_or_default());
        folders.filter(|folder| folder.is_absolute())
    }

    /// The first program of this name on the `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        find_program(name, self.search_path())
    }
}

/// `path` with a leading `~` replaced by `home`.
pub(crate) fn expand(path: &Path, home: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| home.join(rest))
}
