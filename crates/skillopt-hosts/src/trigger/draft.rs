//! A plan in the making. Each target says what should stand where, to install and to uninstall
//! alike, and only a difference becomes a step.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skillopt_store::change::{self, FileChange};
use skillopt_store::{Error, ErrorKind, Result, fs};

use super::plan::{Plan, Program, Step};
use super::receipt::{self, Installed, Made};
use super::{Target, Trigger};
use crate::Environment;

pub struct Draft<'a> {
    pub environment: &'a Environment,
    pub workspace: &'a Path,
    pub target: Target,
    /// `None` to uninstall.
    pub wanted: Option<&'a Trigger>,
    /// The host's folder, or for a timer the home folder.
    pub folder: PathBuf,
    /// The mark on our part, and the name of our job or unit.
    pub name: String,
    for_plans: bool,
    pub plan: Plan,
    /// Those that move any host. Without them, a heartbeat would look for chats in the wrong place.
    host_variables: BTreeSet<&'static str>,
    /// Of every workspace.
    receipts: Vec<Installed>,
    folders: Vec<PathBuf>,
}

impl<'a> Draft<'a> {
    pub fn new(
        environment: &'a Environment,
        (workspace, for_plans): (&'a Path, bool),
        target: Target,
        wanted: Option<&'a Trigger>,
        folder: Option<PathBuf>,
        host_variables: BTreeSet<&'static str>,
    ) -> Result<Self> {
        let (home, name) = (&environment.home, receipt::name(workspace, for_plans));
        let (receipts, plan) =
            (receipt::read(home)?, Plan { home: home.into(), ..Plan::default() });
        let folder = folder.unwrap_or_else(|| home.clone());
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        Ok(Self {
            environment,
            workspace,
            target,
            wanted,
            folder,
            name,
            for_plans,
            plan,
            host_variables,
            receipts,
            folders: vec![],
        })
    }

    /// The shell command for a trigger that lacks the user's variables. `None` to uninstall.
    pub fn command(&self, flags: &str) -> Result<Option<String>> {
        let Some(trigger) = self.wanted else { return Ok(None) };
        Ok(Some(
            trigger.assignments(self.environment, &self.host_variables)?
                + &trigger.command(self.workspace, flags)?,
        ))
    }

    pub fn program(&self, name: &str, if_it_fails: &'static str) -> Result<Program> {
        let path = self.environment.program(name).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no `{name}` on the PATH"))
                .with_hint("add its folder to PATH, or see `skillopt install --help` for others")
        })?;
        Ok(Program::new(&path, if_it_fails))
    }

    pub fn run(&mut self, program: Program) {
        self.plan.steps.push(Step::run(program));
    }

    /// Says something to whoever installs.
    pub fn note(&mut self, text: impl Into<String>) {
        self.plan.notes.extend(self.wanted.map(|_| text.into()));
    }

    /// Says how the variables that rounds read can reach the trigger.
    pub fn note_variables(&mut self, how: &str) {
        let names = self.wanted.map_or(String::new(), |trigger| trigger.variables.join(", "));
        if !names.is_empty() {
            self.note(format!("Rounds need {names}, which install does not copy. {how}"));
        }
    }

    /// What was made at `place`, also for another workspace: whichever leaves last clears it away.
    pub fn made(&self, place: Option<&Path>) -> Made {
        let there = self.receipts.iter().rfind(|known| known.place.as_deref() == place);
        there.map(|known| known.made.clone()).unwrap_or_default()
    }

    /// Changes our part of a file of the user's. `entry` is that part, or `None` to take it out.
    pub fn edit(
        &mut self,
        path: &Path,
        entry: Option<String>,
        change: impl FnOnce(&str, &mut Made) -> Result<String>,
    ) -> Result<Made> {
        let (before, mut made) = (change::read(path)?, self.made(Some(path)));
        let bytes = before.as_deref().unwrap_or_default();
        let (text, saved) = fs::decode(bytes).map_err(|e| e.in_file(path))?;
        if before.is_none() {
            made = Made { file: true, ..Made::default() };
        }
        let new = change(&text, &mut made).map_err(|e| e.in_file(path))?;
        if entry.is_some() && std::str::from_utf8(bytes).is_err() {
            let (path, host) = (path.display(), self.target);
            self.note(format!("{path} is UTF-16, which {host} may not read. Save it as UTF-8."));
        }
        let is_spent = made.file && new.is_empty() && !path.is_symlink();
        let after =
            if new == text { before.clone() } else { (!is_spent).then(|| saved.encode(&new)) };
        self.change(path, before, after, entry);
        Ok(made)
    }

    /// Writes a file that is all ours, or removes it.
    pub fn own(&mut self, path: &Path, text: Option<String>) -> Result<()> {
        self.change(path, change::read(path)?, text.clone().map(String::into_bytes), text);
        Ok(())
    }

    fn change(
        &mut self,
        path: &Path,
        before: Option<Vec<u8>>,
        after: Option<Vec<u8>>,
        shown: Option<String>,
    ) {
        let is_ours = |folder: &&Path| {
            let mut made = self.receipts.iter().flat_map(|known| &known.made.folders);
            !folder.exists() || made.any(|known| known == folder)
        };
        self.folders = path.ancestors().skip(1).filter(is_ours).map(Into::into).collect();
        let change = FileChange { file: path.into(), before, after };
        if !change.is_empty() {
            self.plan.steps.push(Step::file(change, shown));
        }
    }

    fn mine(&self) -> impl Iterator<Item = &Installed> {
        let is_mine = |i: &&Installed| {
            i.workspace == self.workspace
                && i.target == self.target
                && i.for_plans == self.for_plans
        };
        self.receipts.iter().filter(is_mine)
    }

    pub fn was_installed(&self, place: Option<&Path>) -> bool {
        self.mine().any(|known| known.place.as_deref() == place)
    }

    /// Drops the receipt of the trigger at `place`.
    pub fn forget(&mut self, place: Option<&Path>) {
        let old = self.mine().find(|known| known.place.as_deref() == place).cloned();
        self.plan.old.extend(old);
    }

    /// Notes that the trigger is at `place`, or no longer is.
    pub fn record(&mut self, place: Option<&Path>, made: Made) {
        self.forget(place);
        let has_own_pace = place.is_some_and(|place| place.ends_with(super::checklist::FILE_NAME));
        self.plan.new = self.wanted.map(|trigger| Installed {
            target: self.target,
            workspace: self.workspace.into(),
            binary: trigger.binary.clone(),
            minutes: (!has_own_pace).then_some(trigger.minutes),
            place: place.map(Into::into),
            for_plans: self.for_plans,
            made: Made { folders: self.folders.clone(), ..made },
        });
    }

    pub fn finish(mut self) -> Plan {
        let left = self.mine().filter(|known| !self.plan.old.contains(known));
        let places: Vec<_> = left.filter_map(|known| known.place.clone()).collect();
        self.plan.notes.extend(places.iter().map(|place| {
            let place = place.display();
            format!("Another trigger is in {place}. To remove it, uninstall with the host there.")
        }));
        if self.wanted.is_none() && self.plan.steps.is_empty() {
            let others = self.receipts.iter().filter(|known| known.target == self.target);
            for other in others.filter(|known| known.workspace != self.workspace) {
                let other = other.workspace.display();
                self.plan.notes.push(format!("It has one for {other}, which -w can name."));
            }
        }
        self.plan
    }
}
