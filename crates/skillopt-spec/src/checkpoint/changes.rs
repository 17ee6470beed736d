//! What changed between two checkpoints.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};
use skillopt_base::text::{common_limit, shorten};
use skillopt_base::{Result, fs};

use super::{Checkpoints, Entry, Snapshot};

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
}

impl Edit<'_> {
    pub fn summary(&self) -> FileChange {
        let diff = self.diff();
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        let (added, removed) = (count(ChangeTag::Insert), count(ChangeTag::Delete));
        FileChange { path: self.path.into(), how: self.how, added, removed }
    }

    /// Whether the file was deleted, or lost most of its lines.
    pub fn destroys(&self) -> bool {
        let kept: HashSet<_> = self.new.lines().map(str::trim).collect();
        let lost = self.old.lines().filter(|line| !kept.contains(line.trim())).count();
        self.how == How::Deleted || lost * 2 > self.old.lines().count()
    }

    fn diff(&self) -> TextDiff<'_, '_, str> {
        TextDiff::configure()
            .timeout(Duration::from_secs(1))
            .diff_lines(self.old.as_str(), self.new.as_str())
    }
}

impl Checkpoints {
    pub fn edit<'a>(&self, path: &'a str, before: &Snapshot, after: &Snapshot) -> Result<Edit<'a>> {
        let text = |snapshot: &Snapshot| -> Result<String> {
            let Some(Entry::File(id, _)) = snapshot.0.get(path) else { return Ok(String::new()) };
            let bytes = self.objects.get(id)?;
            Ok(match fs::decode(&bytes) {
                Ok((text, _)) => text,
                Err(_) if bytes.contains(&0) => String::new(),
                Err(_) => String::from_utf8_lossy(&bytes).into(),
            })
        };
        let how = match (before.has(path), after.has(path)) {
            (false, _) => How::Added,
            (_, false) => How::Deleted,
            _ => How::Modified,
        };
        Ok(Edit { path, how, old: text(before)?, new: text(after)? })
    }

    /// Each changed file, read when it is reached.
    pub fn edits<'a>(
        &'a self,
        before: &'a Snapshot,
        after: &'a Snapshot,
    ) -> impl Iterator<Item = Result<Edit<'a>>> {
        before.changed(after).into_iter().map(|path| self.edit(path, before, after))
    }

    /// A unified diff of about `max_chars`, in which the longest files give way.
    pub fn diff(&self, before: &Snapshot, after: &Snapshot, max_chars: usize) -> Result<String> {
        let diffs = self.edits(before, after).map(|edit| {
            let edit = edit?;
            let hunks = edit.diff().unified_diff().context_radius(2).to_string();
            Ok(format!("--- {}\n{}", edit.path, shorten(&hunks, max_chars)))
        });
        let diffs: Vec<_> = diffs.collect::<Result<_>>()?;
        let sizes: Vec<_> = diffs.iter().map(|diff| diff.chars().count()).collect();
        let limit = common_limit(&sizes, max_chars);
        Ok(diffs.iter().map(|diff| shorten(diff, limit)).collect::<Vec<_>>().join("\n"))
    }
}
