//! Knows a skill again under another name.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};
use skillopt_store::text::digest;

use crate::Skill;

/// So many of a text's lines stand for it.
const SAMPLE: usize = 32;
/// Two texts with this share of their lines in common are versions of one skill.
const ALIKE: f64 = 0.75;
/// With another description, they need so much more.
const OTHER_PURPOSE: f64 = 0.15;

/// `mv` keeps a folder's identity. A checkout or an update makes a new folder, with much the same
/// text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Likeness {
    identity: Option<String>,
    /// The digest of its description, which tells two skills from one template apart.
    purpose: Option<String>,
    /// The least digests of its lines, which two versions of a text choose alike.
    lines: BTreeSet<String>,
}

/// What a file or folder keeps when it is renamed. Inode numbers are used again, so its time of
/// birth is part of it.
fn identity(path: &Path) -> Option<String> {
    let file = path.metadata().ok()?;
    let born = file.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos();
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&file);
    #[cfg(not(unix))]
    let inode = 0;
    Some(format!("{inode:x}-{born:x}"))
}

fn identity_of(skill: &Skill) -> Option<String> {
    identity(if skill.has_own_folder() { skill.dir() } else { skill.file() })
}

/// The same for a workspace. A project's `.claude` comes and goes with its branches, so within a
/// checkout it is known by its place there.
pub(crate) fn workspace_identity(root: &Path) -> Option<String> {
    let top = root.ancestors().find(|above| above.join(".git").exists()).unwrap_or(root);
    Some(format!("{} {}", identity(top)?, root.strip_prefix(top).ok()?.display()))
}

impl Likeness {
    pub fn of(skill: &Skill) -> Self {
        let text = skillopt_store::fs::read_text(skill.file()).ok().flatten().unwrap_or_default();
        // A new name changes the first two kinds of line, and every skill has the third.
        let tells = |line: &&str| {
            !line.starts_with("name:")
                && !line.starts_with("# ")
                && !line.starts_with("##")
                && line.contains(char::is_alphanumeric)
        };
        let lines = text.lines().map(str::trim).filter(tells).map(|it| digest([it])[..8].into());
        let lines = lines.collect::<BTreeSet<String>>().into_iter().take(SAMPLE).collect();
        let purpose =
            text.lines().find(|it| it.starts_with("description:")).map(|it| digest([it.trim()]));
        Self { identity: identity_of(skill), purpose, lines }
    }

    pub fn is_same_folder(&self, skill: &Skill) -> bool {
        self.identity.is_some() && self.identity == identity_of(skill)
    }

    /// The place of the one among `others` that is most surely the same skill, if any is.
    pub fn best<'a>(&self, others: impl Iterator<Item = &'a Self>) -> Option<usize> {
        let alike = others.map(|other| self.to(other)).enumerate().filter(|(_, it)| *it >= ALIKE);
        alike.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(at, _)| at)
    }

    fn to(&self, other: &Self) -> f64 {
        if self.identity.is_some() && self.identity == other.identity {
            return f64::INFINITY;
        }
        let sample: Vec<_> = self.lines.union(&other.lines).take(SAMPLE).collect();
        let is_shared =
            |line: &&&String| self.lines.contains(**line) && other.lines.contains(**line);
        let share = sample.iter().filter(is_shared).count() as f64 / sample.len().max(1) as f64;
        if self.purpose == other.purpose { share } else { share - OTHER_PURPOSE }
    }
}
