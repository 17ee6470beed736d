//! Where each skill's cases and history lie. A skill's own folder is published, hashed and
//! replaced, so they lie elsewhere, and follow when the skill or `data_dir` changes its name.

mod checkout;
mod files;
mod folder;
mod likeness;
mod note;
mod state;
mod transfer;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use skillopt_store::fs;
use skillopt_store::text::digest;

pub(crate) use self::files::{LOG_MARK, LOG_TITLE};
pub(crate) use self::folder::make_owner_only;
use self::folder::prepare_eval_dir;
pub(crate) use self::likeness::{Likeness, workspace_identity};
use self::note::Note;
pub(crate) use self::state::State;
use crate::{Error, Result, Skill};

/// The folders in which one workspace keeps, or has kept, a folder of records for each skill.
pub(crate) struct Records {
    state: State,
    /// The one in use, then the earlier ones.
    bases: Vec<PathBuf>,
    has_data_dir: bool,
    /// Where the records of each linked skill were last found.
    shared: BTreeMap<String, PathBuf>,
}

/// The name of a skill's folder of records. Windows allows no colon there.
fn folder_name(skill: &str) -> String {
    skill.replace([':', '/'], "+")
}

impl Records {
    /// Those of the workspace with this `state`, after following a change of its `data_dir`.
    pub fn open(state: &State, data_dir: Option<&Path>) -> Result<Self> {
        Ok(Self::of(state.clone(), &state.follow(data_dir)?))
    }

    fn of(state: State, locations: &state::Locations) -> Self {
        let named =
            locations.data_dir.iter().chain(&locations.earlier).map(|dir| state.resolve(dir));
        let mut bases: Vec<_> = named.collect();
        let usual = if locations.data_dir.is_some() { bases.len() } else { 0 };
        bases.insert(usual, state.dir().join("skills"));
        bases.push(state.local().join("skills"));
        let mut seen = HashSet::new();
        bases.retain(|base| seen.insert(base.clone()));
        Self {
            has_data_dir: locations.data_dir.is_some(),
            shared: locations.shared.clone(),
            state,
            bases,
        }
    }

    /// Whether `data_dir` asks for the records to lie in the skills' own folders.
    fn is_in_place(&self, base: &Path) -> bool {
        base == self.state.root().join("skills")
    }

    /// The case file of a skill that is yet to be written, with its folder ready.
    pub fn prepare_new(&self, name: &str) -> Result<PathBuf> {
        let data = self.bases[0].join(folder_name(name));
        match self.is_in_place(&self.bases[0]) {
            true => std::fs::create_dir_all(&data).map_err(|e| Error::io("create", &data, &e))?,
            false => self.state.prepare_for(&data)?,
        }
        prepare_eval_dir(&data.join("eval")).map(|()| data.join(files::CASES))
    }

    /// Gives `skill` its folder of records, and brings there what lies in earlier ones.
    pub fn place(&self, skill: &mut Skill) {
        let holder = self.holder(skill);
        let (records, name) = match &holder {
            Some(holder) => (holder, skill.dir().file_name().unwrap_or_default().to_string_lossy()),
            None => (self, skill.name().into()),
        };
        let name = name.into_owned();
        let mut bases = records.bases.iter();
        let data = match bases.find(|base| skill.has_own_folder() || !records.is_in_place(base)) {
            Some(base) if !records.is_in_place(base) => base.join(folder_name(&name)),
            _ => skill.dir().to_owned(),
        };
        // A release did not flatten the name.
        let both = |base: &PathBuf| [base.join(folder_name(&name)), base.join(&name)];
        let mut earlier: Vec<_> = records.bases.iter().flat_map(both).collect();
        earlier.dedup();
        earlier.retain(|folder| *folder != data && folder.is_dir() && !is_a_skill(folder));
        let is_anothers = holder.is_none() && self.is_linked(skill) && data.is_dir();
        if skill.has_own_folder() && skill.dir() != data && !is_anothers {
            earlier.insert(0, skill.dir().to_owned());
        }
        skill.keep_records_in(data, records.state.clone());
        earlier.iter().for_each(|folder| transfer::take(skill, folder));
        let was_shared = self.shared.get(skill.name()).filter(|it| *it != skill.data_dir());
        if let Some(folder) = was_shared.filter(|_| !files::has_records(skill.data_dir())) {
            // The link is gone or leads elsewhere. Whoever still has that skill keeps its records.
            match Note::read(folder).is_some_and(|note| note.is_held_by_other(&[])) {
                true => transfer::take_copy(skill, folder),
                false => transfer::take(skill, folder),
            }
        }
        if holder.is_some() && self.shared.get(skill.name()).is_none_or(|it| it != skill.data_dir())
        {
            let _ = self.state.note_shared(skill.name(), skill.data_dir());
        }
        // A release wrote no note in a `data_dir`, and a rename could not be followed without one.
        let data = skill.data_dir();
        if data.is_dir() && !skill.holds_its_records() && !data.join(note::FILE).exists() {
            let _ = skill.prepare_records();
        }
    }

    fn is_linked(&self, skill: &Skill) -> bool {
        let is_inside = |folder: &Path| skill.dir().starts_with(folder);
        skill.has_own_folder()
            && !is_inside(self.state.root())
            && !self.state.root().join("skills").canonicalize().is_ok_and(|real| is_inside(&real))
    }

    /// The records of the folder that really holds a linked skill. All who link to it share them.
    fn holder(&self, skill: &Skill) -> Option<Self> {
        let has_own = |base: &PathBuf| {
            !self.is_in_place(base) && base.join(folder_name(skill.name())).is_dir()
        };
        if !self.is_linked(skill) || self.bases.iter().any(has_own) {
            return None;
        }
        let skills = skill.dir().ancestors().skip(1).take(4).find(|it| it.ends_with("skills"));
        let root = skills.unwrap_or(skill.dir()).parent()?;
        let state = State::of_holder(root);
        let holder = Self::of(state.clone(), &state.locations().ok()?);
        let has_shared = files::has_records(skill.dir())
            || holder.bases[0].join(skill.dir().file_name()?).join("eval").is_dir();
        // A package store takes no files, and gives each version a new path.
        let is_open = state.dir().is_dir() || fs::check_writable(state.dir()).is_ok();
        (is_open && (has_shared || !self.has_data_dir)).then_some(holder)
    }

    /// Gives the records of each skill that is gone to the one that it has become, if any.
    pub fn follow_renames(&self, skills: &mut [Skill]) {
        skills.iter().for_each(|skill| self.set_aside_if_anothers(skill, skills));
        let mut gone = self.of_former_skills(skills).filter_map(|(folder, note)| {
            note.filter(|note| !note.is_held_by_other(skills)).map(|note| (folder, note))
        });
        let Some(first) = gone.next() else { return };
        let gone: Vec<_> = [first].into_iter().chain(gone).collect();
        let new = skills.iter_mut().filter(|skill| !skill.data_dir().exists());
        let mut new: Vec<_> = new.map(|skill| (Likeness::of(skill), skill)).collect();
        for (folder, note) in gone {
            if let Some(at) = note.likeness.best(new.iter().map(|(likeness, _)| likeness)) {
                transfer::take(new.swap_remove(at).1, &folder);
            }
        }
    }

    /// A skill may take the name of one that has been renamed. It does not take its records too.
    fn set_aside_if_anothers(&self, skill: &Skill, skills: &[Skill]) {
        let data = skill.data_dir();
        let Some(note) = Note::read(data).filter(|note| !note.likeness.is_same_folder(skill))
        else {
            return;
        };
        if skills.iter().any(|other| note.likeness.is_same_folder(other))
            && note.likeness.best([Likeness::of(skill)].iter()).is_none()
            && let Ok(Some(_no_round)) = skill.try_lock()
        {
            let aside = format!("{}+{}", folder_name(skill.name()), digest([&note.file]));
            let _ = std::fs::rename(data, data.with_file_name(aside));
        }
    }

    /// The skills that are gone, as far as their records go.
    pub fn former_skills(&self, skills: &[Skill]) -> Vec<Skill> {
        let former = |(folder, note): (PathBuf, Option<Note>)| {
            let named = note.and_then(|mut note| note.names.pop());
            let name = named.or_else(|| Some(folder.file_name()?.to_str()?.to_owned()))?;
            files::has_records(&folder).then(|| Skill::former(name, folder, self.state.clone()))
        };
        let is_unlinked = |folder: &&PathBuf| skills.iter().all(|it| it.data_dir() != *folder);
        let shared =
            self.shared.values().filter(is_unlinked).map(|it| (it.clone(), Note::read(it)));
        self.of_former_skills(skills).chain(shared).filter_map(former).collect()
    }

    fn of_former_skills(&self, skills: &[Skill]) -> impl Iterator<Item = (PathBuf, Option<Note>)> {
        let used: HashSet<_> = skills.iter().map(|skill| skill.data_dir().to_owned()).collect();
        let bases = self.bases.iter().filter(|base| !self.is_in_place(base));
        let entries = bases.flat_map(std::fs::read_dir).flatten().flatten();
        let visible = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
        let folders = visible.map(|entry| entry.path());
        let left = folders.filter(move |it| !used.contains(it) && it.is_dir() && !is_a_skill(it));
        left.map(|folder| (folder.clone(), Note::read(&folder)))
    }
}

fn is_a_skill(folder: &Path) -> bool {
    fs::in_any_case(folder, "SKILL.md").is_some()
}
