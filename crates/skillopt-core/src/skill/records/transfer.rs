//! Moves a skill's records from one folder to another.
//!
//! All is copied before anything is removed, and copying twice adds nothing. So wherever a move is
//! killed, the next use finds everything and finishes it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use skillopt_eval::case::reader::for_each_record;
use skillopt_store::fs::{self, Lock};
use skillopt_store::journal::{self, Line};
use skillopt_store::text::digest;

use super::checkout::Tracked;
use super::files::{self, CASES, IGNORE, JOURNAL, LOCK, LOG, METRICS};
use super::folder::without_our_lines;
use super::note::Note;
use crate::{Error, Result, Skill};

/// Brings the records in `from` to the skill's folder of records. If they cannot be moved, as in a
/// read-only workspace, they are read where they are.
pub(super) fn take(skill: &mut Skill, from: &Path) {
    if !is_due(skill, from) {
        return;
    }
    let to = skill.data_dir().to_owned();
    match Transfer::new(skill, from).and_then(|it| it.map(Transfer::run).transpose()) {
        Ok(Some(())) => tracing::info!("moved the records of {} to {}", skill.name(), to.display()),
        Ok(None) if files::has_records(&to) || !files::has_records(from) => {}
        // A round is writing there. The next use moves them.
        Ok(None) => skill.leave_records_in(from.into(), None),
        Err(error) if files::has_records(&to) => {
            tracing::warn!("records of {} are left in {}: {error}", skill.name(), from.display());
        }
        Err(error) => skill.leave_records_in(from.into(), Some(error)),
    }
}

/// Gives the skill a copy of the records in `from`, which stay another's.
pub(super) fn take_copy(skill: &Skill, from: &Path) {
    if let Err(error) = Transfer::new(skill, from).and_then(|it| it.map(|it| it.copy()).transpose())
    {
        tracing::warn!("records of {} are left in {}: {error}", skill.name(), from.display());
    }
}

fn is_due(skill: &Skill, from: &Path) -> bool {
    let was_left =
        |note: Note| note.left.get(&*from.to_string_lossy()) == Some(&files::stamp(from));
    files::has_records(from) && !Note::read(skill.data_dir()).is_some_and(was_left)
}

struct Transfer<'a> {
    skill: &'a Skill,
    from: &'a Path,
    files: Vec<PathBuf>,
    /// Whether all lines of the case file are ours.
    is_all_ours: bool,
    _locks: Vec<Lock>,
}

impl<'a> Transfer<'a> {
    /// Gives `None` if another process has done it meanwhile, or if a round is running.
    fn new(skill: &'a Skill, from: &'a Path) -> Result<Option<Self>> {
        let state = skill.state()?;
        fs::create_private_dir(state.dir())?;
        let mut locks = vec![Lock::wait(&state.dir().join("moving.lock"))?];
        if !is_due(skill, from) {
            return Ok(None);
        }
        match Lock::try_take_folder(skill.dir()) {
            Ok(None) => return Ok(None),
            taken => locks.extend(taken.ok().flatten()),
        }
        // Nobody stores cases in a folder where this cannot be taken.
        locks.extend(from.join(LOCK).exists().then(|| Lock::wait(&from.join(LOCK)).ok()).flatten());
        let is_all_ours = !super::is_a_skill(from)
            || (from.join(LOCK).exists() && files::is_ignored_whole(&from.join("eval")));
        Ok(Some(Self { skill, from, files: files::ours(from), is_all_ours, _locks: locks }))
    }

    fn copy(&self) -> Result<()> {
        let (skill, to) = (self.skill, self.skill.data_dir());
        if skill.holds_its_records() || to.exists() {
            self.copy_to(to)?;
        } else {
            // In one step, so that nobody finds half of them.
            let name = to.file_name().unwrap_or_default().to_string_lossy();
            let stage = to.with_file_name(format!(".{name}.moving"));
            let _ = std::fs::remove_dir_all(&stage);
            let done = skill.state()?.prepare_for(&stage).and_then(|()| self.copy_to(&stage));
            done.and_then(|()| std::fs::rename(&stage, to).map_err(|e| Error::io("move", to, &e)))
                .inspect_err(|_| drop(std::fs::remove_dir_all(&stage)))?;
        }
        Ok(())
    }

    fn run(self) -> Result<()> {
        self.copy()?;
        let (skill, to, removed) = (self.skill, self.skill.data_dir(), self.remove());
        if files::has_records(self.from) && !skill.holds_its_records() {
            // A folder that was full or busy for a moment is tried again.
            let is_for_good =
                removed.is_ok() || fs::check_writable(&self.from.join(CASES)).is_err();
            let left = (self.from.to_string_lossy().into(), files::stamp(self.from));
            Note::update(to, skill, |note| note.left.extend(is_for_good.then_some(left)))?;
        }
        removed
    }

    fn copy_to(&self, to: &Path) -> Result<()> {
        let has_cases = self.files.iter().any(|name| name.starts_with("eval"));
        has_cases.then(|| super::prepare_eval_dir(&to.join("eval"))).transpose()?;
        let _no_writers = has_cases.then(|| Lock::wait(&to.join(LOCK))).transpose()?;
        let is_told = tells_no_more(&self.from.join(JOURNAL), &to.join(JOURNAL));
        for name in &self.files {
            let (old, new) = (self.from.join(name), to.join(name));
            let file = name.file_name().unwrap_or_default().to_string_lossy();
            let is_note = name.as_os_str() == super::note::FILE;
            if file.starts_with('.') || file.contains("cache") || file.ends_with("lock") {
                continue;
            }
            if is_note && self.skill.holds_its_records() {
                continue;
            }
            let mut folders: Vec<_> =
                name.ancestors().skip(1).filter(|it| it.iter().count() > 0).collect();
            folders.reverse();
            folders.iter().try_for_each(|folder| fs::create_private_dir(&to.join(folder)))?;
            let is = |known: &str| name == Path::new(known);
            match &*file {
                _ if is(CASES) && !self.is_all_ours => add_cases(&old, &new, files::is_our_case)?,
                // What is missing there was deleted.
                _ if is_told && is_derived(name) => {}
                _ if !new.exists() => copy(&old, &new)?,
                "cases.jsonl" | "archive.jsonl" => add_cases(&old, &new, |_| true)?,
                "retired.jsonl" | "advice.jsonl" => unite(&old, &new)?,
                _ if is(JOURNAL) || is(LOG) => join_history(&old, &new)?,
                // The rest follows from those.
                _ => {}
            }
        }
        if self.skill.holds_its_records() { Ok(()) } else { Note::update(to, self.skill, |_| ()) }
    }

    fn remove(&self) -> Result<()> {
        let (from, tracked) = (self.from, Tracked::under(self.from));
        let is_authors = super::is_a_skill(from);
        let is_tracked = |name: &Path| {
            let top = name.iter().next().unwrap_or_default();
            let is_ignored = name != Path::new(CASES) || files::is_ignored_whole(&from.join(top));
            tracked.has(name, is_ignored)
        };
        for name in &self.files {
            let (path, is) = (from.join(name), |known: &str| name == Path::new(known));
            if is_tracked(name) {
                if is(CASES) && has_line(&path, files::is_our_case)? {
                    tracing::warn!(
                        "git tracks {}, so the chat in it stays there. It is stored elsewhere \
                         now, and you can take it out of that file",
                        path.display()
                    );
                }
                continue;
            }
            let rest = match () {
                () if is(CASES) && !self.is_all_ours => authors_cases(&path)?,
                () if is(METRICS) && is_authors && files::has_authors_metrics(from) => continue,
                () if is(LOG) && is_authors => files::authors_part(&read(&path)?).into(),
                () if is(IGNORE) => {
                    let hides_cases = from.join(CASES).exists() && !is_tracked(CASES.as_ref());
                    without_our_lines(&String::from_utf8_lossy(&read(&path)?), hides_cases).into()
                }
                () => Vec::new(),
            };
            match rest.is_empty() {
                true => {
                    fs::remove(&path)?;
                    let inner = path.ancestors().skip(1).take_while(|folder| *folder != from);
                    inner.for_each(|folder| drop(std::fs::remove_dir(folder)));
                }
                false if rest == read(&path)? => {}
                false => fs::write_atomic(&path, &rest)?,
            }
        }
        // Only what is empty goes.
        files::FOLDERS.iter().for_each(|folder| drop(std::fs::remove_dir(from.join(folder))));
        if !is_authors {
            remove_if_bare(from);
            let state = self.skill.state()?;
            if state.dir() != state.local() {
                [state.local().join("skills"), state.local()]
                    .iter()
                    .for_each(|it| remove_if_bare(it));
            }
        }
        Ok(())
    }
}

/// Removes a folder that has nothing left but our `.gitignore`.
pub(super) fn remove_if_bare(folder: &Path) {
    if files::is_ignored_whole(folder) && std::fs::read_dir(folder).is_ok_and(|it| it.count() == 1)
    {
        let _ = std::fs::remove_file(folder.join(".gitignore"));
    }
    let _ = std::fs::remove_dir(folder);
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|e| Error::io("read", path, &e))
}

pub(super) fn copy(old: &Path, new: &Path) -> Result<()> {
    let mut source = File::open(old).map_err(|e| Error::io("read", old, &e))?;
    fs::write_atomic_with(new, |file| io::copy(&mut source, file).map(drop))
}

fn records(path: &Path, mut visit: impl FnMut(&Line<'_>) -> io::Result<()>) -> io::Result<()> {
    match File::open(path) {
        Err(e) if e.kind() == io::ErrorKind::NotFound => Ok(()),
        file => for_each_record(file?, |line| visit(&line)),
    }
}

fn write_line(out: &mut impl Write, line: &Line<'_>) -> io::Result<()> {
    let too_long = || Error::invalid("the line is too long to move").at_line(line.number);
    out.write_all(line.bytes.ok_or_else(|| io::Error::other(too_long().with_hint("remove it")))?)?;
    out.write_all(b"\n")
}

/// Appends the lines of `old` that are `wanted`, unless `new` has a line with the same `key`.
fn add_lines(
    [old, new]: [&Path; 2],
    mut known: HashSet<String>,
    key: impl Fn(&Line<'_>) -> String,
    wanted: impl Fn(&Line<'_>) -> bool,
) -> Result<()> {
    fs::write_atomic_with(new, |file| {
        let mut out = BufWriter::new(file);
        records(new, |line| {
            known.insert(key(line));
            write_line(&mut out, line)
        })?;
        records(old, |line| match wanted(line) && !known.contains(&key(line)) {
            true => write_line(&mut out, line),
            false => Ok(()),
        })?;
        out.flush()
    })
}

fn text_key(line: &Line<'_>) -> String {
    digest([line.bytes.unwrap_or_default()])
}

pub(super) fn unite(old: &Path, new: &Path) -> Result<()> {
    add_lines([old, new], HashSet::new(), text_key, |_| true)
}

/// A case that `new` has, or has had, is not taken: `old` may be from before it was deleted.
fn add_cases(old: &Path, new: &Path, wanted: fn(&Line<'_>) -> bool) -> Result<()> {
    #[derive(Deserialize)]
    struct Named {
        id: String,
    }
    let mut retired = HashSet::new();
    journal::scan(&new.with_file_name("retired.jsonl"), |line| {
        retired.extend(line.parse::<String>().ok());
        Ok(())
    })?;
    let id = |line: &Line<'_>| line.parse().map_or_else(|_| text_key(line), |Named { id }| id);
    if has_line(old, wanted)? { add_lines([old, new], retired, id, wanted) } else { Ok(()) }
}

fn has_line(path: &Path, wanted: fn(&Line<'_>) -> bool) -> Result<bool> {
    let mut has_one = false;
    let read = records(path, |line| {
        has_one = has_one || wanted(line);
        Ok(())
    });
    read.map(|()| has_one).map_err(|e| Error::io("read", path, &e))
}

/// The case file without our lines.
fn authors_cases(path: &Path) -> Result<Vec<u8>> {
    if !has_line(path, files::is_our_case)? {
        return read(path);
    }
    let mut rest = Vec::new();
    let kept = records(path, |line| match files::is_our_case(line) {
        true => Ok(()),
        false => write_line(&mut rest, line),
    });
    kept.map(|()| rest).map_err(|e| Error::io("read", path, &e))
}

/// Whether the journal `new` has every entry of `old`, though perhaps with words removed.
fn tells_no_more(old: &Path, new: &Path) -> bool {
    #[derive(Deserialize, PartialEq)]
    struct Entry {
        at: String,
        event: String,
    }
    let entries = |path| {
        let mut all = Vec::new();
        let read = journal::scan(path, |line| line.parse::<Entry>().map(|entry| all.push(entry)));
        read.ok().map(|()| all).filter(|all| !all.is_empty())
    };
    entries(old).zip(entries(new)).is_some_and(|(old, new)| new.starts_with(&old))
}

/// Whether a round wrote the file. The journal is copied after all of them.
fn is_derived(name: &Path) -> bool {
    ["experiments", "eval/answers", "eval/running"].iter().any(|folder| name.starts_with(folder))
}

/// Two histories that went separate ways cannot be made one, so the other is kept beside it.
fn join_history(old: &Path, new: &Path) -> Result<()> {
    let (theirs, ours) = (read(old)?, read(new)?);
    if ours.starts_with(&theirs) {
        return Ok(());
    }
    if theirs.starts_with(&ours) {
        return copy(old, new);
    }
    let name = new.file_name().unwrap_or_default().to_string_lossy();
    let beside = new.with_file_name(format!("earlier-{}-{name}", digest([&theirs])));
    tracing::warn!("{} tells another history, and is kept as {}", old.display(), beside.display());
    copy(old, &beside)
}
