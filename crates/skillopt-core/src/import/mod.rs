//! Brings cases in from a [`CaseSource`], such as a host's transcripts.
//!
//! A source may offer the same case any number of times. It is stored once, completed when the
//! user's reaction arrives, and never brought back after it was deleted or archived.

mod cursors;
mod merge;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde::de::DeserializeOwned;
use skillopt_store::redact::Redactor;

use self::cursors::Cursors;
use self::merge::Merge;
pub use self::versions::Versions;
use crate::case::{Trace, Traces};
use crate::{Case, Error, Result, Skill, Skills, Workspace};

/// A chat whose first request or instructions hold this text is our own replay, not real use.
pub const REPLAY_MARK: &str = "[skillopt replay]";
/// So is one that ran in a folder whose name starts with this.
pub const REPLAY_FOLDER_PREFIX: &str = "skillopt-replay-";

/// About how much text waits in memory before it is written.
const BATCH_BYTES: usize = 6 << 20;
/// How many skills are written at once.
const WRITERS: usize = 5;

/// Somewhere that cases come from.
pub trait CaseSource {
    /// Gives `import` the cases that are new or have changed. A fault that concerns one part of
    /// the source goes to [`Import::problem`]; an error ends the import, and keeps what it found.
    fn collect(&self, import: &mut Import<'_>) -> Result<()>;
}

/// What an import found.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ImportReport {
    /// The skills that got something, by name.
    pub skills: BTreeMap<String, Imported>,
    /// The parts of the source, such as files, that were read.
    pub read: usize,
    /// Those that had nothing new.
    pub unchanged: usize,
    /// The records that were not understood.
    pub skipped_records: u64,
    /// What could not be read or stored. It is tried again next time.
    pub problems: Vec<Error>,
}

/// What an import changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// New cases.
    pub imported: usize,
    /// Stored cases that were completed, as by a late reaction.
    pub updated: usize,
    /// The cases of both kinds in which the user corrected the answer or asked for more.
    pub complaints: usize,
}

impl ImportReport {
    /// The sum over all skills.
    pub fn total(&self) -> Imported {
        self.skills.values().fold(Imported::default(), |sum, skill| Imported {
            imported: sum.imported + skill.imported,
            updated: sum.updated + skill.updated,
            complaints: sum.complaints + skill.complaints,
        })
    }
}

/// An import that is under way, as its source sees it.
pub struct Import<'a> {
    workspace: &'a Workspace,
    skills: &'a [Skill],
    merges: BTreeMap<&'a str, Merge<'a>>,
    waiting_bytes: usize,
    cursors: Cursors,
    deleted: Traces,
    /// The turns that used an excluded skill.
    private: Vec<Trace>,
    /// The skills that got cases since the last cursor moved.
    fed: BTreeSet<&'a str>,
    /// Each cursor that has moved, with the skills whose cases must be safe before it counts.
    moved: Vec<(String, cursors::Cursor, BTreeSet<&'a str>)>,
    report: ImportReport,
}

impl Workspace {
    /// Stores what is new in `source`, without its secrets. If nothing is, no case file is opened.
    ///
    /// This blocks, also while another import of the same workspace runs.
    pub fn import(&self, source: &dyn CaseSource) -> Result<ImportReport> {
        self.note_if_new()?;
        let Skills { skills, problems } = self.owners();
        let mut import = Import {
            workspace: self,
            skills: &skills,
            merges: BTreeMap::new(),
            waiting_bytes: 0,
            cursors: Cursors::lock(&self.state_dir())?,
            deleted: Traces::deleted(&self.state_dir())?,
            private: Vec::new(),
            fed: BTreeSet::new(),
            moved: Vec::new(),
            report: ImportReport::default(),
        };
        problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        let collected = source.collect(&mut import);
        let report = import.finish()?;
        collected.map(|()| report)
    }
}

impl<'a> Import<'a> {
    /// The skills that can take cases.
    pub fn skills(&self) -> &'a [Skill] {
        &self.skills[self.skills.partition_point(Skill::is_instruction_file)..]
    }

    /// Those, after the instruction files, which take the turns that use no skill.
    pub fn targets(&self) -> &'a [Skill] {
        self.skills
    }

    /// For a source that cuts long text, which must lose its secrets first.
    pub fn redactor(&self) -> &'a Redactor {
        &self.workspace.redactor
    }

    /// How far the part of the source called `key` was read by earlier imports.
    pub fn cursor<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.cursors.get(key)
    }

    /// Offers a case of `skill`. Its id must be the same whenever it is offered. A turn that used
    /// an excluded skill is dropped, and taken out of the other skills' cases.
    pub fn add(&mut self, skill: &'a Skill, mut case: Case) {
        if self.workspace.excludes(skill) || self.workspace.uses_excluded(&case) {
            return self.withhold(case);
        }
        if case.input.trim().is_empty() {
            self.report.skipped_records += 1;
            return;
        }
        case.prepare(&self.workspace.redactor);
        if !self.deleted.is_empty() {
            if self.deleted.holds(&case) {
                return;
            }
            self.deleted.scrub(&mut case);
        }
        case.skill = Some(skill.name().to_owned());
        self.waiting_bytes += case.texts_mut().iter().map(|text| text.len() + 100).sum::<usize>();
        self.fed.insert(skill.name());
        self.merges.entry(skill.name()).or_insert_with(|| Merge::new(skill)).offer(case);
        if self.waiting_bytes > BATCH_BYTES {
            self.waiting_bytes = 0;
            self.each_merge(Merge::write);
        }
    }

    /// The names of the excluded skills, whether or not the workspace has them.
    pub fn excluded(&self) -> Vec<String> {
        self.workspace.excluded_names(self.skills)
    }

    /// Takes a turn that used one of those out of all that is stored.
    pub fn withhold(&mut self, mut case: Case) {
        case.prepare(&self.workspace.redactor);
        self.private.push(Trace::of(&case));
    }

    /// Works on the skills side by side, since storing is partly waiting for the disk.
    fn each_merge(&mut self, work: impl Fn(&mut Merge<'a>) + Sync) {
        let mut merges: Vec<_> = self.merges.values_mut().collect();
        let share = merges.len().div_ceil(WRITERS).max(1);
        std::thread::scope(|scope| {
            for merges in merges.chunks_mut(share) {
                scope.spawn(|| merges.iter_mut().for_each(|merge| work(merge)));
            }
        });
    }

    /// The part called `key` has been read as far as `cursor`, which must quote no chat. That is
    /// remembered once the cases that were added since the last call are safely stored.
    pub fn advance(&mut self, key: &str, cursor: &impl Serialize) {
        self.report.read += 1;
        let fed = std::mem::take(&mut self.fed);
        match serde_json::value::to_raw_value(cursor) {
            Ok(cursor) => self.moved.push((key.to_owned(), cursor, fed)),
            Err(error) => self.problem(Error::invalid(format!("cannot store a cursor: {error}"))),
        }
    }

    /// Drops the cursors of parts that no longer exist.
    pub fn forget(&mut self, is_gone: impl Fn(&str) -> bool) {
        self.cursors.remove_where(is_gone);
    }

    /// Counts a part that had nothing new.
    pub fn unchanged(&mut self) {
        self.report.unchanged += 1;
    }

    /// Counts records that were not understood.
    pub fn skipped(&mut self, records: u64) {
        self.report.skipped_records += records;
    }

    /// Reports a fault that does not stop the import.
    pub fn problem(&mut self, problem: Error) {
        self.report.problems.push(problem);
    }

    fn finish(mut self) -> Result<ImportReport> {
        let workspace = self.workspace;
        self.each_merge(|merge| merge.close(workspace));
        workspace.withhold(self.private)?;
        workspace.withhold_earlier(self.skills)?;
        let mut failed = BTreeSet::new();
        for (name, merge) in self.merges {
            let (counts, problem) = merge.into_result();
            if counts != Imported::default() {
                self.report.skills.insert(name.to_owned(), counts);
            }
            if let Some(problem) = problem {
                self.report.problems.push(problem);
                failed.insert(name);
            }
        }
        for (key, cursor, fed) in self.moved {
            if fed.is_disjoint(&failed) {
                self.cursors.set(key, cursor);
            }
        }
        self.cursors.save()?;
        Ok(self.report)
    }
}

#[cfg(test)]
mod tests;
