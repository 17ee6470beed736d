//! Deletes turns, wherever they and their words are stored.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::path::PathBuf;

use serde::Serialize;
use skillopt_store::fs::{self, Lock};

use super::curate::{Selection, resolved, scan_all, select};
use super::own::tombstone;
use super::store::{self, CaseStore, Fate};
use super::traces::Traces;
use crate::{Error, ErrorKind, Result, Skill, Workspace};

/// What a deletion removes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Deleted {
    /// The ids of the deleted cases, by skill.
    pub cases: BTreeMap<String, BTreeSet<String>>,
    /// How many other cases lose a copy of their words.
    pub scrubbed: usize,
    /// The files of skills' authors that still hold those words, since they are never written.
    pub left_in: Vec<PathBuf>,
}

/// What a deletion does to one skill.
struct Share {
    skill: Skill,
    gone: BTreeSet<String>,
    scrubbed: BTreeSet<String>,
    has_bad_lines: bool,
    /// Whether some of the words are in the author's own file.
    is_in_own: bool,
}

impl Workspace {
    /// The turns that have been deleted.
    pub fn deleted_turns(&self) -> Result<Traces> {
        Traces::deleted(&self.state_dir())
    }

    /// What [`Workspace::delete_cases`] would remove. Nothing is changed.
    pub fn cases_to_delete(&self, skill: &Skill, which: &Selection) -> Result<Deleted> {
        Ok(summary(&self.plan_deletion(skill.owner(), &resolved(skill, which)?)?.1))
    }

    /// Deletes cases for good: from every skill that has the same turn, from the archive, from
    /// other cases' context, and with all that models wrote about them. No import brings them back.
    ///
    /// If a round is running on a skill that is concerned, this fails and changes nothing.
    pub fn delete_cases(&self, skill: &Skill, which: &Selection) -> Result<Deleted> {
        let (which, skill) = (resolved(skill, which)?, skill.owner());
        let _no_import = lock_imports(&self.state_dir())?;
        let (turns, shares) = self.plan_deletion(skill, &which)?;
        let _no_rounds: Vec<_> = shares.iter().map(Share::lock).collect::<Result<_>>()?;
        turns.remember(&self.state_dir())?;
        // The selected cases go last, so that after a crash the same command finishes the job.
        for share in &shares {
            let store = CaseStore::lock(&share.skill)?;
            share.forget(self, &store)?;
            store.retire(&share.gone)?;
            let named = (share.skill.dir() == skill.dir()).then_some(&which);
            share.rewrite(self, &store, &turns, named)?;
        }
        Ok(summary(&shares))
    }

    /// Takes `turns` out of `skills`, and lets a later import bring them back. A running round
    /// does not stop this.
    pub(super) fn purge(&self, skills: impl Iterator<Item = Skill>, turns: &Traces) -> Result<()> {
        for skill in skills {
            let Some(share) = Share::of(skill, turns, |_| false)? else { continue };
            let (no_round, store) =
                (share.skill.try_lock_with_parts()?, CaseStore::lock(&share.skill)?);
            no_round.as_ref().map(|_| share.forget(self, &store)).transpose()?;
            share.rewrite(self, &store, turns, None)?;
        }
        Ok(())
    }

    fn plan_deletion(&self, skill: &Skill, which: &Selection) -> Result<(Traces, Vec<Share>)> {
        let (turns, ids) = select(skill, which)?;
        let mut shares = Vec::new();
        for other in self.skills_ending_with(skill)? {
            let is_named = other.dir() == skill.dir();
            shares
                .extend(Share::of(other, &turns, |it| is_named && which.takes_bad_line(it, &ids))?);
        }
        Ok((turns, shares))
    }
}

impl Share {
    fn of(skill: Skill, turns: &Traces, takes: impl Fn(&[u8]) -> bool) -> Result<Option<Self>> {
        let (mut gone, mut scrubbed, mut has_bad_lines) = (BTreeSet::new(), BTreeSet::new(), false);
        scan_all(&skill, |line, case| match case {
            Some(case) if turns.holds(&case) => _ = gone.insert(case.id),
            Some(mut case) => scrubbed.extend(turns.scrub(&mut case).then_some(case.id)),
            None => has_bad_lines = has_bad_lines || takes(line),
        })?;
        if !has_bad_lines && gone.is_empty() && scrubbed.is_empty() {
            return Ok(None);
        }
        let mut own = skill.own_cases()?.cases.into_iter();
        let is_in_own = own.any(|mut case| turns.holds(&case) || turns.scrub(&mut case));
        Ok(Some(Self { skill, gone, scrubbed, has_bad_lines, is_in_own }))
    }

    fn lock(&self) -> Result<Vec<Lock>> {
        self.skill.try_lock_with_parts()?.ok_or_else(|| {
            let cause = format!("`{}` is busy: a round is running on it", self.skill.name());
            Error::new(ErrorKind::Conflict, cause)
                .with_hint("nothing was deleted; try again when the round has ended")
        })
    }

    /// Removes what models wrote about the cases.
    fn forget(&self, workspace: &Workspace, store: &CaseStore) -> Result<()> {
        let touched = self.gone.iter().chain(&self.scrubbed);
        // A round knows a hand-written case by its id without secrets.
        let ids = touched.flat_map(|id| [id.clone(), super::safe_id(id, &workspace.redactor)]);
        store.remove_derived(&ids.collect::<HashSet<_>>())
    }

    fn rewrite(
        &self,
        workspace: &Workspace,
        store: &CaseStore,
        turns: &Traces,
        named: Option<&Selection>,
    ) -> Result<()> {
        if self.is_in_own {
            let own = self.skill.own_cases()?.cases;
            let gone = own.iter().filter(|case| self.gone.contains(&case.id));
            store.retire(&gone.map(tombstone).collect::<Vec<_>>())?;
            let scrubbed = |mut case| turns.scrub(&mut case).then_some(case);
            store.amend_own(&workspace.redactor, scrubbed)?;
        }
        let named = named.filter(|_| self.has_bad_lines);
        for path in store::files(&self.skill) {
            store.rewrite_records(&path, |line| {
                let bytes = line.bytes.unwrap_or_default();
                Ok(match store::parse_known(line)?.ok() {
                    Some(case) if self.gone.contains(&case.id) => Fate::Drop,
                    Some(mut case) => match turns.scrub(&mut case) {
                        true => Fate::Replace(Box::new(case)),
                        false => Fate::Keep,
                    },
                    None if named.is_some_and(|n| n.takes_bad_line(bytes, &self.gone)) => {
                        Fate::Drop
                    }
                    None => Fate::Keep,
                })
            })?;
        }
        // A rewrite that was killed leaves its half-written copy behind.
        fs::remove_leftovers(&self.skill.eval_dir())
    }
}

fn summary(shares: &[Share]) -> Deleted {
    let losers = shares.iter().filter(|share| !share.gone.is_empty());
    let own = shares.iter().filter(|share| share.is_in_own);
    Deleted {
        cases: losers.map(|share| (share.skill.name().to_owned(), share.gone.clone())).collect(),
        scrubbed: shares.iter().map(|share| share.scrubbed.difference(&share.gone).count()).sum(),
        left_in: own.map(|share| share.skill.own_cases_file()).collect(),
    }
}

/// Keeps an import from running beside another one, or beside a deletion.
pub(crate) fn lock_imports(state_dir: &Path) -> Result<Lock> {
    fs::create_private_dir(state_dir)?;
    Lock::wait(&state_dir.join("import.lock"))
}
