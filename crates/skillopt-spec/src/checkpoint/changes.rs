//! What changed between two checkpoints.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};
use skillopt_store::redact::Redactor;
use skillopt_store::text::{common_limit, shorten};
use skillopt_store::{Result, fs};

use super::{Checkpoints, Snapshot};
use crate::secrets;

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum How {
    /// It is new.
    Added,
    /// Its content or its permissions changed.
    Modified,
    /// It is gone.
    Deleted,
}

/// One changed file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// From the workspace's top.
    pub path: String,
    /// What happened to it.
    pub how: How,
    /// Lines added.
    pub added: usize,
    /// Lines removed.
    pub removed: usize,
}

/// A changed file's two texts. One that is missing or binary is empty.
pub(crate) struct Edit<'a> {
    pub path: &'a str,
    pub how: How,
    pub old: String,
    pub new: String,
    /// Whether more than its permissions changed.
    pub is_rewritten: bool,
    /// Whether it held something that cannot be compared by lines.
    was_opaque: bool,
}

impl<'a> Edit<'a> {
    #[cfg(test)]
    pub fn of(path: &'a str, old: &str, new: &str) -> Self {
        let how = if old.is_empty() { How::Added } else { How::Modified };
        Self { path, how, old: old.into(), new: new.into(), is_rewritten: true, was_opaque: false }
    }

    pub fn summary(&self) -> FileChange {
        let diff = self.diff();
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        let (added, removed) = (count(ChangeTag::Insert), count(ChangeTag::Delete));
        FileChange { path: self.path.into(), how: self.how, added, removed }
    }

    /// Whether the file was deleted, or lost most of its lines. What has no lines is lost with
    /// any change.
    pub fn destroys(&self) -> bool {
        let kept: HashSet<_> = self.new.lines().map(str::trim).collect();
        let lost = self.old.lines().filter(|line| !kept.contains(line.trim())).count();
        self.how == How::Deleted
            || (self.was_opaque && self.is_rewritten)
            || lost * 2 > self.old.lines().count()
    }

    fn diff(&self) -> TextDiff<'_, '_, '_, str> {
        TextDiff::configure()
            .timeout(Duration::from_secs(1))
            .diff_lines(self.old.as_str(), self.new.as_str())
    }
}

impl Checkpoints {
    pub fn edit<'a>(&self, path: &'a str, before: &Snapshot, after: &Snapshot) -> Result<Edit<'a>> {
        let (old, new) = (self.content(path, before)?, self.content(path, after)?);
        let is_rewritten = old != new || (old.is_none() && !before.agrees(path, after));
        let [old, new] = [old, new].map(|bytes| text(&bytes?));
        let how = match (before.has(path), after.has(path)) {
            (false, _) => How::Added,
            (_, false) => How::Deleted,
            _ => How::Modified,
        };
        let was_opaque = before.has(path) && old.is_none();
        let [old, new] = [old, new].map(Option::unwrap_or_default);
        Ok(Edit { path, how, old, new, is_rewritten, was_opaque })
    }

    /// What `path` says in `snapshot`. One that is missing or binary says nothing.
    pub fn text(&self, path: &str, snapshot: &Snapshot) -> Result<String> {
        Ok(self.content(path, snapshot)?.and_then(|bytes| text(&bytes)).unwrap_or_default())
    }

    /// Each changed file, read when it is reached.
    pub fn edits<'a>(
        &'a self,
        before: &'a Snapshot,
        after: &'a Snapshot,
    ) -> impl Iterator<Item = Result<Edit<'a>>> {
        before.changed(after).into_iter().map(|path| self.edit(path, before, after))
    }

    /// A unified diff of about `max_chars`, in which the longest files give way. It is shown to
    /// models and stored, so a file of secrets is only named.
    pub fn diff(
        &self,
        before: &Snapshot,
        after: &Snapshot,
        redactor: &Redactor,
        max_chars: usize,
    ) -> Result<String> {
        let diffs = self.edits(before, after).map(|edit| {
            let edit = edit?;
            if secrets::are_kept_in(edit.path) {
                return Ok(format!("--- {}\n(not shown: it may hold secrets)\n", edit.path));
            }
            let hunks = edit.diff().unified_diff().context_radius(2).to_string();
            // Cutting first could leave half a secret, which would no longer be recognised.
            Ok(format!("--- {}\n{}", edit.path, shorten(&redactor.text(&hunks), max_chars)))
        });
        let diffs: Vec<_> = diffs.collect::<Result<_>>()?;
        let sizes: Vec<_> = diffs.iter().map(|diff| diff.chars().count()).collect();
        let limit = common_limit(&sizes, max_chars);
        Ok(diffs.iter().map(|diff| shorten(diff, limit)).collect::<Vec<_>>().join("\n"))
    }
}

/// `None` if the bytes are binary.
fn text(bytes: &[u8]) -> Option<String> {
    match fs::decode(bytes) {
        Ok((text, _)) => Some(text),
        Err(_) => (!bytes.contains(&0)).then(|| String::from_utf8_lossy(bytes).into()),
    }
}
