//! A workspace's own folder: the ledger, the heartbeat's memory and, by default, the records.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillopt_store::fs::{self, Lock};
use skillopt_store::text::digest;

use super::checkout::{self, Tracked};
use super::workspace_identity as identity;
use crate::{Error, Result};

const FORMAT: u64 = 1;
const LOCAL: &str = ".skillopt";
/// In [`LOCAL`], it keeps that folder in use although the workspace is a checkout.
const STAY: &str = "stay";
const LOCATIONS: &str = "records.json";
/// What is ours in the folder, beside the records. Spec runs and promotions have their own.
const FILES: [&str; 7] = [
    "instructions",
    "ledger.json",
    "deleted.jsonl",
    "excluded.jsonl",
    "heartbeat.json",
    "import.json",
    LOCATIONS,
];
const DISPOSABLE: [&str; 9] = [
    "models.json",
    "excluded.txt",
    "moving.lock",
    "ledger.lock",
    "heartbeat.lock",
    "heartbeat-work.lock",
    "import.lock",
    "records.lock",
    "status-cache.json",
];

/// The folder of the workspace at `root`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct State {
    root: PathBuf,
    dir: PathBuf,
}

/// Where the records lie and have lain.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Locations {
    v: u64,
    /// The workspace, by its path and by what outlasts a change of that.
    workspace: String,
    identity: Option<String>,
    /// The `data_dir` in force, and those before it, as the config gave them.
    pub data_dir: Option<PathBuf>,
    pub earlier: Vec<PathBuf>,
    /// Where the records of each linked skill were last found.
    pub shared: BTreeMap<String, PathBuf>,
    /// Once work runs unattended, only an approval changes `data_dir`.
    is_pinned: bool,
}

impl State {
    /// The folder within the workspace.
    pub fn within(root: &Path) -> Self {
        Self { root: root.into(), dir: root.join(LOCAL) }
    }

    /// The folder in use. This only looks, and changes nothing.
    pub fn of(root: &Path) -> Self {
        let local = Self::within(root);
        let is_in_use = |away: &Self| away.dir.is_dir() || !local.has_files();
        local.away(checkout::is_in_one(root)).filter(is_in_use).unwrap_or(local)
    }

    /// Like [`State::of`], once what lies in a checkout's [`LOCAL`] has been taken out of it.
    pub fn open(root: &Path) -> Self {
        let local = Self::within(root);
        if let Some(away) = local.away(checkout::is_in_one(root))
            && let Err(error) = away.follow_workspace().and_then(|()| away.take(&local))
        {
            tracing::warn!("skillopt's files stay in {}: {error}", local.dir.display());
        }
        Self::of(root)
    }

    /// The same for a folder that a skill is linked in from. It may be a download that the next one
    /// replaces, so it gets no files of ours unless it has some.
    pub(super) fn of_holder(root: &Path) -> Self {
        let (state, local) = (Self::open(root), Self::within(root));
        local
            .away(!local.dir.exists())
            .filter(|_| state == local && !local.dir.exists())
            .unwrap_or(state)
    }

    /// Has the workspace at `root` keep this folder within itself, checkout or not.
    pub fn keep_local(root: &Path) -> Result<()> {
        fs::create_private_dir(&root.join(LOCAL))?;
        fs::write_atomic(&root.join(LOCAL).join(STAY), b"")
    }

    /// The place in the user's data folder, if it is in use or the workspace `is_exposed`. No variable
    /// moves it, because cron and hooks do not have the variables of the user's shell.
    fn away(&self, is_exposed: bool) -> Option<Self> {
        let project = self.root.iter().rfind(|part| !part.as_encoded_bytes().starts_with(b"."))?;
        let project = project.to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "-");
        let name = format!("{project}-{}", digest([self.root.as_os_str().as_encoded_bytes()]));
        let dir = std::env::home_dir()?.join(".local/share/skillopt/workspaces").join(name);
        let is_wanted = || {
            is_exposed
                && !is_a_hosts(&self.root)
                && !self.dir.join(STAY).exists()
                && fs::check_writable(&dir).is_ok()
        };
        (dir.is_dir() || is_wanted()).then(|| Self { root: self.root.clone(), dir })
    }

    fn has_files(&self) -> bool {
        FILES.iter().any(|name| self.dir.join(name).exists())
    }

    /// Takes over the folder that this workspace had before it was moved or renamed.
    fn follow_workspace(&self) -> Result<()> {
        let Some(now) = identity(&self.root).filter(|_| !self.dir.exists()) else { return Ok(()) };
        let others = self.dir.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let was_ours = |dir: &PathBuf| {
            let locations = Self { root: self.root.clone(), dir: dir.clone() }.locations();
            locations.is_ok_and(|locations| {
                locations.identity.as_ref() == Some(&now)
                    && identity(Path::new(&locations.workspace)).as_ref() != Some(&now)
            })
        };
        match others.map(|entry| entry.path()).find(was_ours) {
            Some(old) => match std::fs::rename(&old, &self.dir) {
                Err(e) if !self.dir.exists() => Err(Error::io("move", &old, &e)),
                _ => self.update(|_| ()),
            },
            None => Ok(()),
        }
    }

    fn take(&self, local: &Self) -> Result<()> {
        if !local.has_files() {
            return Ok(());
        }
        // What git tracks may have come with a clone, and is nobody's state here.
        let tracked = Tracked::under(&local.dir);
        let ours = |names: &[&str]| {
            let names = names.iter().filter(|name| !tracked.has(Path::new(name), true));
            names.map(|name| (local.dir.join(name), self.dir.join(name))).collect::<Vec<_>>()
        };
        let _one_at_a_time = self.lock()?;
        for (old, new) in ours(&FILES).into_iter().filter(|(old, _)| old.exists()) {
            match old.extension().is_some_and(|ending| ending == "jsonl") {
                true => super::transfer::unite(&old, &new)?,
                false if !new.exists() => super::transfer::copy(&old, &new)?,
                false => {}
            }
        }
        // A checkout that cannot be written keeps its copies, which are never used again.
        ours(&DISPOSABLE).iter().chain(&ours(&FILES)).for_each(|(old, _)| drop(fs::remove(old)));
        super::transfer::remove_if_bare(&local.dir);
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// It may not exist yet.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The folder within the workspace, whether or not that is the one in use.
    pub fn local(&self) -> PathBuf {
        self.root.join(LOCAL)
    }

    pub(super) fn resolve(&self, data_dir: &Path) -> PathBuf {
        let path = fs::resolve(&self.root, data_dir);
        let real = path.canonicalize().ok();
        let skills = self.root.join("skills");
        if real.is_some() && real == skills.canonicalize().ok() {
            skills
        } else {
            real.unwrap_or(path)
        }
    }

    /// Makes `data`, the folder for a skill's records, and what it lies in.
    pub(super) fn prepare_for(&self, data: &Path) -> Result<()> {
        if data.starts_with(&self.dir) {
            fs::create_private_dir(&self.dir)?;
            if self.dir != self.local() && !self.dir.join(LOCATIONS).exists() {
                self.update(|_| ())?;
            }
        }
        fs::create_private_dir(data)
    }

    /// Keeps other processes from changing the locations.
    fn lock(&self) -> Result<Lock> {
        fs::create_private_dir(&self.dir)?;
        Lock::wait(&self.dir.join("records.lock"))
    }

    pub fn locations(&self) -> Result<Locations> {
        Ok(fs::read_json(&self.dir.join(LOCATIONS), FORMAT)?.unwrap_or_default())
    }

    /// The locations, once they have the config's `data_dir`, unless that waits for approval.
    pub(super) fn follow(&self, data_dir: Option<&Path>) -> Result<Locations> {
        let mut locations = self.locations()?;
        if !locations.is_pinned && locations.data_dir.as_deref() != data_dir {
            locations.turn_to(data_dir);
            if let Err(error) = self.update(|stored| stored.turn_to(data_dir)) {
                tracing::debug!("data_dir is not remembered: {error}");
            }
        }
        Ok(locations)
    }

    pub(super) fn note_shared(&self, skill: &str, data: &Path) -> Result<()> {
        self.update(|locations| _ = locations.shared.insert(skill.into(), data.into()))
    }

    /// Puts `data_dir` in force until this is called again.
    pub fn pin(&self, data_dir: Option<&Path>) -> Result<()> {
        self.update(|locations| {
            locations.turn_to(data_dir);
            locations.is_pinned = true;
        })
    }

    fn update(&self, change: impl FnOnce(&mut Locations)) -> Result<()> {
        let _one_at_a_time = self.lock()?;
        let old = self.locations()?;
        let (workspace, identity) = (self.root.to_string_lossy().into(), identity(&self.root));
        let mut new = Locations { v: FORMAT, workspace, identity, ..old.clone() };
        change(&mut new);
        if new == old { Ok(()) } else { fs::write_json(&self.dir.join(LOCATIONS), &new) }
    }
}

impl Locations {
    pub fn is_pinned(&self) -> bool {
        self.is_pinned
    }

    fn turn_to(&mut self, data_dir: Option<&Path>) {
        self.earlier.extend(std::mem::replace(&mut self.data_dir, data_dir.map(Into::into)));
        self.earlier.retain(|earlier| Some(&**earlier) != data_dir);
    }
}

/// Whether `root` is a host's own folder or lies in one, which is all that a container may keep.
fn is_a_hosts(root: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    root.ancestors().take(3).any(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        // A project has folders of these names too.
        let is_in_home = [".claude", ".codex", ".agents"].contains(&&*name)
            && folder.parent() == home.as_deref();
        is_in_home
            || [".openclaw", ".nanobot", ".hermes"].iter().any(|host| name.starts_with(host))
            || (folder != root && folder.join("openclaw.json").is_file())
    })
}
