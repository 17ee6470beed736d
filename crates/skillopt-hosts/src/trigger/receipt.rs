//! The list of installed triggers, which is kept beside the approvals. It holds no text of the
//! user's files, since those may hold keys.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillopt_store::fs::{self, Lock};
use skillopt_store::text::digest;
use skillopt_store::{Error, ErrorKind, Result};

use super::Target;

const FORMAT: u64 = 1;
const FILE_NAME: &str = "installed.json";

/// A trigger that was installed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Installed {
    /// What calls the heartbeat.
    pub target: Target,
    /// The workspace that it is called for.
    pub workspace: PathBuf,
    /// The program that is called.
    pub binary: PathBuf,
    /// The time between two beats, unless the host's own heartbeat sets it.
    pub minutes: Option<u32>,
    /// The file that holds the trigger, or the folder of the host that does. A crontab has none.
    pub place: Option<PathBuf>,
    /// Whether it only looks for growth plans.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) for_plans: bool,
    #[serde(default)]
    pub(crate) made: Made,
}

/// What had to be made to hold a trigger, and goes again once it holds nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Made {
    pub file: bool,
    /// Deepest first.
    pub folders: Vec<PathBuf>,
    /// So many JSON objects and lists, from the innermost outwards.
    pub levels: usize,
    /// Whether the object or list around those was empty but for white space.
    pub spaced: bool,
}

impl Installed {
    /// Why it cannot fire, as far as files tell: its program or its entry is gone.
    pub(crate) fn problem(&self) -> Option<Error> {
        let gone = |cause: String, path: &Path| {
            let hint = format!("run `skillopt install {target}` again", target = self.target);
            Error::new(ErrorKind::NotFound, cause).in_file(path).with_hint(hint)
        };
        if !self.binary.is_file() {
            let cause = format!("{} calls this program, which is gone", self.target);
            return Some(gone(cause, &self.binary));
        }
        let file = self.place.as_ref().filter(|place| !place.is_dir())?;
        match fs::read_text(file) {
            Ok(Some(text)) if text.contains(&name(&self.workspace, self.for_plans)) => None,
            Ok(_) => Some(gone("the trigger is no longer here".into(), file)),
            Err(error) => Some(error),
        }
    }
}

/// What marks a workspace's trigger as ours, wherever it stands.
pub(crate) fn name(workspace: &Path, for_plans: bool) -> String {
    let workspace = if for_plans { &workspace.join("plans") } else { workspace };
    format!("skillopt-{}", &digest([workspace.as_os_str().as_encoded_bytes()])[..8])
}

#[derive(Default, Serialize, Deserialize)]
struct List {
    v: u64,
    triggers: Vec<Installed>,
}

fn folder(home: &Path) -> PathBuf {
    home.join(".config").join("skillopt")
}

pub(crate) fn read(home: &Path) -> Result<Vec<Installed>> {
    let list: Option<List> = fs::read_json(&folder(home).join(FILE_NAME), FORMAT)?;
    Ok(list.unwrap_or_default().triggers)
}

/// Keeps other installs waiting, so that none writes over another's work.
pub(crate) fn lock(home: &Path) -> Result<Lock> {
    fs::create_private_dir(&folder(home))?;
    Lock::wait(&folder(home).join("installed.lock"))
}

/// Puts `new` in the place of `old`. The caller holds the [`lock`].
pub(crate) fn replace(home: &Path, old: &[Installed], new: Option<&Installed>) -> Result<()> {
    let mut triggers = read(home)?;
    triggers.retain(|known| !old.contains(known) && Some(known) != new);
    triggers.extend(new.cloned());
    fs::write_json(&folder(home).join(FILE_NAME), &List { v: FORMAT, triggers })
}
