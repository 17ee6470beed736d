//! A skill's `eval/cases.jsonl`, and the list of ids that have left it.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillopt_store::fs::{self, Lock};
use skillopt_store::journal::{self, Line};

use super::{Case, own, reader};
use crate::history::{answer_files, discard_work};
use crate::{Error, ErrorKind, Result, Skill};

/// Limit: Further bad lines in a case file are only counted.
const MAX_PROBLEMS: usize = 1_000;

/// A skill's current cases, and the lines that could not be read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Cases {
    /// In the order in which they first arrived.
    pub cases: Vec<Case>,
    /// One for each bad line, up to a thousand. Such a line stays on disk.
    pub problems: Vec<Error>,
}

impl Skill {
    /// The file in which its cases are stored.
    pub fn cases_file(&self) -> PathBuf {
        self.eval_dir().join("cases.jsonl")
    }

    /// Its current cases: those in its own folder's `eval/cases.jsonl`, then the stored ones. A
    /// later line with the same id replaces the earlier one. A reference or a rule has those of its
    /// owner's in which it was in view.
    pub fn cases(&self) -> Result<Cases> {
        let mut found = self.owner().with_own(load(&self.owner().cases_file())?)?;
        self.keep_in_view(&mut found.cases);
        Ok(found)
    }

    /// Like [`Skill::cases`], where any may be a stub until it is [filled in](Skill::fill_in).
    pub(crate) fn skim_cases(&self) -> Result<Cases> {
        let path = self.cases_file();
        self.with_own(collect(&path, |add| self.skim(|_| false, |_, case| add(case)))?)
    }

    /// So many of its newest cases, newest first, without reading the rest.
    pub(crate) fn newest_cases(&self, most: usize) -> Result<Vec<Case>> {
        let mut cases = self.skim_cases()?.cases;
        cases.sort_by_key(|case| std::cmp::Reverse(case.timestamp));
        cases.truncate(most);
        self.fill_in(&mut cases).map(|()| cases)
    }

    fn with_own(&self, mut stored: Cases) -> Result<Cases> {
        let names = self.names();
        stored.cases.iter_mut().for_each(|case| self.give_name(case, &names));
        Ok(own::merged(self.own_cases()?, stored))
    }

    /// Puts today's name in the place of the earlier `names`.
    pub(super) fn give_name(&self, case: &mut Case, names: &[String]) {
        let loaded = case.tool_calls.iter_mut().flat_map(|call| &mut call.loads_skill);
        for name in loaded.chain(&mut case.skill) {
            if name != self.name() && names.contains(name) {
                *name = self.name().into();
            }
        }
    }

    /// The files on which its current cases depend.
    pub(crate) fn case_files(&self) -> [PathBuf; 3] {
        [self.cases_file(), self.own_cases_file(), retired_file(self)]
    }
}

fn retired_file(skill: &Skill) -> PathBuf {
    skill.eval_dir().join("retired.jsonl")
}

/// The ids of cases that were deleted or archived, which an import must not bring back.
pub(super) fn retired(skill: &Skill) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    journal::scan(&retired_file(skill), |line| {
        ids.extend(line.parse::<String>().ok());
        Ok(())
    })?;
    Ok(ids)
}

/// Where retention puts old cases, and the file of the current ones.
pub(super) fn files(skill: &Skill) -> [PathBuf; 2] {
    [skill.eval_dir().join("archive.jsonl"), skill.cases_file()]
}

pub(super) fn load(path: &Path) -> Result<Cases> {
    collect(path, |add| {
        scan(path, |_, case| {
            add(case);
            Ok(())
        })
    })
}

/// The current cases among the lines that `read` gives of the file at `path`.
fn collect(
    path: &Path,
    read: impl FnOnce(&mut dyn FnMut(Result<Case>)) -> Result<()>,
) -> Result<Cases> {
    let (mut found, mut places, mut more) = (Cases::default(), HashMap::new(), 0);
    found.problems.extend(fs::check_letter_case(path).err());
    read(&mut |case| match case {
        Ok(case) => match *places.entry(case.id.clone()).or_insert(found.cases.len()) {
            place if place < found.cases.len() => found.cases[place] = case,
            _ => found.cases.push(case),
        },
        Err(_) if found.problems.len() == MAX_PROBLEMS => more += 1,
        Err(problem) => found.problems.push(problem.in_file(path)),
    })?;
    if more > 0 {
        let error = Error::invalid(format!("{} lines cannot be read", MAX_PROBLEMS + more));
        found.problems.insert(0, error.in_file(path).with_hint("check that it is JSON Lines"));
    }
    Ok(found)
}

/// Calls `visit` with each record of a case file and what it says. A newer format is an error.
pub(super) fn scan(
    path: &Path,
    mut visit: impl FnMut(&Line<'_>, Result<Case>) -> io::Result<()>,
) -> Result<()> {
    scan_records(path, |record| visit(record, parse_known(record)?))
}

pub(super) fn parse_known(record: &Line<'_>) -> io::Result<Result<Case>> {
    match reader::parse(record) {
        Err(newer) if newer.kind() == ErrorKind::NewerFormat => Err(io::Error::other(newer)),
        case => Ok(case),
    }
}

/// Like [`scan`], for a second pass that knows what each line says.
pub(super) fn scan_records(
    path: &Path,
    mut visit: impl FnMut(&Line<'_>) -> io::Result<()>,
) -> Result<()> {
    let file = match File::open(path) {
        Err(e) if e.kind() == io::ErrorKind::NotFound => return Ok(()),
        other => other.map_err(|e| Error::io("read", path, &e))?,
    };
    reader::for_each_record(file, |record| visit(&record)).map_err(|e| Error::io("read", path, &e))
}

/// What becomes of one line when a case file is rewritten.
pub(crate) enum Fate {
    Keep,
    Replace(Box<Case>),
    Drop,
}

/// The right to change a skill's cases. Readers need none: they see whole lines or whole files.
pub(crate) struct CaseStore {
    pub(super) skill: Skill,
    path: PathBuf,
    _lock: Lock,
}

impl CaseStore {
    pub fn lock(skill: &Skill) -> Result<Self> {
        let skill = skill.owner();
        let dir = skill.eval_dir();
        skill.prepare_eval()?;
        Ok(Self {
            _lock: Lock::wait(&dir.join(".lock"))?,
            path: skill.cases_file(),
            skill: skill.clone(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where retention puts old cases.
    pub fn archive_path(&self) -> PathBuf {
        let [archive, _] = files(&self.skill);
        archive
    }

    /// Fails if a newer release wrote the file. This is much cheaper than reading its cases.
    pub fn check_format(&self) -> Result<()> {
        if self.skill.has_many_cases() {
            return self.for_each(|_| false, drop);
        }
        let mut names_one = false;
        journal::scan(&self.path, |line| {
            let text = String::from_utf8_lossy(line.bytes.unwrap_or_default());
            names_one |= text.contains(reader::FORMAT.0);
            Ok(())
        })?;
        if names_one { self.for_each(|_| false, drop) } else { Ok(()) }
    }

    /// Calls `visit` with each readable line's case, also those that a later line replaces. It may
    /// be a stub, unless that is `wanted`.
    pub fn for_each(
        &self,
        wanted: impl Fn(&Case) -> bool,
        mut visit: impl FnMut(Case),
    ) -> Result<()> {
        self.skill.skim(wanted, |_, case| case.into_iter().for_each(&mut visit))
    }

    /// Stores cases that [`Case::prepare`] has made safe to store.
    pub fn append(&self, cases: &[Case]) -> Result<()> {
        let mut start = [0; 2];
        let _ = File::open(&self.path).and_then(|mut file| file.read_exact(&mut start));
        if matches!(start, [0xff, 0xfe] | [0xfe, 0xff]) {
            // An editor saved it as UTF-16, and our lines would be noise in that.
            self.rewrite(&self.path, |_, _| Fate::Keep)?;
        }
        if !cases.is_empty() {
            crate::skill::records::make_owner_only(&self.path);
        }
        journal::append(&self.path, cases)
    }

    /// Rewrites a case file in one step, deciding on each case by its line number. A line that is
    /// kept stays as it is, and so does every bad line.
    pub fn rewrite(&self, path: &Path, mut fate: impl FnMut(usize, Case) -> Fate) -> Result<()> {
        self.rewrite_records(path, |record| {
            Ok(parse_known(record)?.map_or(Fate::Keep, |case| fate(record.number, case)))
        })
    }

    pub(super) fn rewrite_records(
        &self,
        path: &Path,
        mut fate: impl FnMut(&Line<'_>) -> io::Result<Fate>,
    ) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        fs::remove(&self.skill.index_file())?;
        fs::write_atomic_with(path, |file| {
            let mut out = BufWriter::new(file);
            let copied = scan_records(path, |record| {
                match fate(record)? {
                    Fate::Drop => return Ok(()),
                    Fate::Replace(case) => serde_json::to_writer(&mut out, &case)?,
                    Fate::Keep => out.write_all(record.bytes.ok_or_else(|| {
                        let error = Error::invalid("the line is too long to carry over");
                        io::Error::other(error.at_line(record.number).with_hint("remove it"))
                    })?)?,
                }
                out.write_all(b"\n")
            });
            copied.map_err(io::Error::other)?;
            out.flush()
        })
    }

    /// Removes what models wrote about these cases. The caller holds the skill's lock.
    pub(super) fn remove_derived(&self, ids: &HashSet<String>) -> Result<()> {
        let targets = [vec![self.skill.clone()], self.skill.parts()].concat();
        targets.iter().try_for_each(discard_work)?;
        let is_gone = |line: &Value| {
            let named = line["cases"].as_array().into_iter().flatten().chain([&line["case"]]);
            named
                .filter_map(Value::as_str)
                .any(|id| ids.contains(id) || ids.contains(super::origin_id(id)))
        };
        let [readings, checks, decisions] = self.skill.findings_files();
        // The judge's reasons on any case may repeat a check. They go before the check itself, so
        // that a deletion which is cut short can be run again.
        let findings_in = |path: &Path| {
            let mut findings = HashSet::new();
            journal::scan(path, |line| {
                let gone = line.parse::<Value>().ok().filter(is_gone);
                findings.extend(gone.and_then(|it| it["finding"].as_str().map(String::from)));
                Ok(())
            })
            .map(|()| findings)
        };
        let mut findings = findings_in(&checks)?;
        let had_check = !findings.is_empty();
        findings.extend(findings_in(&readings)?);
        for target in &targets {
            target.forget_in_history(ids, &findings, |visit| {
                super::curate::scan_all(&self.skill, |_, case| {
                    case.into_iter().for_each(&mut *visit)
                })
            })?;
        }
        // Nothing writes criteria now, but those that a release stored quote their cases.
        let others = [readings, checks, decisions, self.skill.eval_dir().join("criteria.jsonl")];
        let answers: Vec<_> = targets.iter().flat_map(answer_files).collect();
        for path in answers.iter().chain(&others).filter(|p| p.exists()) {
            fs::write_atomic_with(path, |file| {
                let mut out = BufWriter::new(file);
                journal::for_each_line(File::open(path)?, |line| {
                    // A torn line is never read, and could be about any case.
                    let Some(mut line) = line.parse::<Value>().ok().filter(|it| !is_gone(it))
                    else {
                        return Ok(());
                    };
                    if let Some(line) = line.as_object_mut().filter(|_| had_check) {
                        line.remove("receipt");
                    }
                    let scores =
                        line.get_mut("scores").and_then(Value::as_array_mut).filter(|_| had_check);
                    for score in scores.into_iter().flatten().filter_map(Value::as_object_mut) {
                        score.remove("reason");
                    }
                    writeln!(out, "{line}")
                })?;
                out.flush()
            })?;
        }
        Ok(())
    }

    pub fn retired(&self) -> Result<HashSet<String>> {
        retired(&self.skill)
    }

    pub fn retire<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Result<()> {
        journal::append(&retired_file(&self.skill), ids)
    }
}
