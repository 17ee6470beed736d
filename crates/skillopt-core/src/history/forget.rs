//! Takes what models wrote about deleted cases out of a skill's journal and log. The verdicts, the
//! scores and all that an undo needs stay.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use skillopt_eval::case::Case;
use skillopt_store::text::words;
use skillopt_store::{fs, journal};

use super::format::{self, FORMAT, Versioned};
use super::log::{self, Lost};
use super::wording::REMOVED;
use super::{ChangedLines, Ending, Entry, Event, Finished, History, Keep, Remark, answers};
use crate::{Error, ErrorKind, Origin, Outcome, Reason, Result, Skill};

/// The rounds that lose something.
#[derive(Default)]
struct Losses {
    /// A proposer reads the earlier rounds, so all that follow the first one may retell it.
    since: u32,
    /// Those whose edit is not live, and has words that only the deleted cases had.
    edits: HashSet<u32>,
    /// Those that were rejected or undone for a reason with such words.
    reasons: HashSet<u32>,
}

impl Skill {
    /// Forgets the cases with these `ids`, and these `findings`, which were worded after them.
    /// `for_each_case` gives all the skill's cases. The caller holds the skill's lock.
    pub(crate) fn forget_in_history(
        &self,
        ids: &HashSet<String>,
        findings: &HashSet<String>,
        for_each_case: impl FnOnce(&mut dyn FnMut(Case)) -> Result<()>,
    ) -> Result<()> {
        answers::forget_failures(self)?;
        let history = self.history()?;
        let knew = |round: &&Finished| {
            round.seen.iter().chain(&round.replayed).any(|id| ids.contains(id))
                || round.report.finding.as_ref().is_some_and(|id| findings.contains(id))
        };
        // A history that was set aside is read by nothing, so it is not spared.
        let others = std::fs::read_dir(self.experiments_dir()).into_iter().flatten().flatten();
        for other in others.map(|entry| entry.path()).filter(|it| is_set_aside_journal(it)) {
            let (cleared, lost) = without(&other, &Losses::default())?;
            self.logs().try_for_each(|path| log::remove(&path, &lost, REMOVED))?;
            fs::write_atomic(&other, &cleared)?;
        }
        let Some(since) = history.finished().find(knew).map(Finished::round) else { return Ok(()) };
        let losses = history.losses(since, ids, for_each_case)?;

        // The journal goes last, since a deletion that is cut short needs it to find the rest.
        let (_, lost) = without(&self.journal_file(), &losses)?;
        self.logs().try_for_each(|path| log::remove(&path, &lost, REMOVED))?;
        for lost in history.finished().filter(|round| losses.edits.contains(&round.round())) {
            // An actor repeats what its skill says.
            fs::remove(&answers::file(self, lost.round()))?;
            let versions = lost.report.candidate_version.iter();
            let mut unused = versions.filter(|version| !history.needs_version(version));
            unused.try_for_each(|version| fs::remove(&self.version_file(version)))?;
        }
        if let Some(round) = history.staged().and_then(|staged| staged.round)
            && losses.edits.contains(&round)
        {
            let why = "Withdrawn, since it repeats a deleted case.".into();
            let entry = Entry { at: chrono::Utc::now(), event: Event::Rejected { round, why } };
            journal::append_versioned(&self.journal_file(), FORMAT, &entry)?;
        }
        fs::remove(&self.recap_file())?;
        fs::write_atomic(&self.journal_file(), &without(&self.journal_file(), &losses)?.0)?;
        fs::remove_leftovers(&self.experiments_dir())
    }

    fn logs(&self) -> impl Iterator<Item = PathBuf> {
        let files = std::fs::read_dir(self.experiments_dir()).into_iter().flatten().flatten();
        files.map(|entry| entry.path()).filter(|path| path.to_string_lossy().ends_with("log.md"))
    }
}

fn is_set_aside_journal(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("earlier-") && name.ends_with("journal.jsonl")
}

impl History {
    fn needs_version(&self, version: &str) -> bool {
        let is_kept = |keep: &Keep<'_>| {
            [&keep.swap.from, &keep.swap.to].iter().any(|it| it.version == version)
        };
        self.keeps().iter().any(is_kept)
            || self.events().any(|event| match event {
                Event::Finished(it) => it.report.baseline_version.as_deref() == Some(version),
                Event::Rewritten(it) => {
                    [&it.from, &it.to, &it.against].iter().any(|it| *it == version)
                }
                Event::Seen { version: seen } => seen == version,
                _ => false,
            })
    }

    fn losses(
        &self,
        since: u32,
        ids: &HashSet<String>,
        for_each_case: impl FnOnce(&mut dyn FnMut(Case)) -> Result<()>,
    ) -> Result<Losses> {
        let is_live: HashSet<_> = self.keeps().iter().map(Keep::round).collect();
        let drafts = self.finished().filter(|it| {
            it.round() >= since
                && it.report.origin != Origin::Candidate
                && !is_live.contains(&it.round())
        });
        let drafts: Vec<_> = drafts.map(|it| (it.round(), words(&it.change.added))).collect();
        let reasons = self.decisions().filter(|it| it.action != super::Action::Accepted);
        let reasons: Vec<_> = reasons.map(|it| (it.round, words(&it.why))).collect();
        let mut rare: HashSet<_> =
            drafts.iter().chain(&reasons).flat_map(|it| it.1.clone()).collect();
        let live = self.skill.read().map(|live| words(live.text())).unwrap_or_default();
        live.iter().for_each(|word| _ = rare.remove(word));
        let mut deleted = HashSet::new();
        if !rare.is_empty() {
            for_each_case(&mut |mut case| {
                let is_deleted = ids.contains(&case.id);
                for word in case.texts_mut().into_iter().flat_map(|text| words(text)) {
                    match is_deleted {
                        true => deleted.extend(rare.get(&word).cloned()),
                        false => _ = rare.remove(&word),
                    }
                }
            })?;
        }
        let tells = |word: &String| rare.contains(word) && deleted.contains(word);
        let [edits, reasons] = [drafts, reasons].map(|texts| {
            texts.into_iter().filter(|(_, words)| words.iter().any(tells)).map(|it| it.0).collect()
        });
        Ok(Losses { since, edits, reasons })
    }
}

/// The journal at `path` without its `losses`, and what those were. Nothing is written.
fn without(path: &Path, losses: &Losses) -> Result<(Vec<u8>, Lost)> {
    let (mut out, mut lost) = (Vec::new(), Lost::default());
    journal::scan(path, |line| {
        let cleared = format::parse(&line)
            .map(|mut entry| losses.clear(&mut entry.event, &mut lost).then_some(entry));
        match cleared {
            Ok(Some(entry)) => serde_json::to_writer(&mut out, &Versioned { v: FORMAT, entry })
                .map_err(|e| Error::io("rewrite", path, &e.into()))?,
            Ok(None) => out.extend(line.bytes.unwrap_or_default()),
            Err(newer) if newer.kind() == ErrorKind::NewerFormat => return Err(newer),
            // It could say anything. It stays a damaged line, which an undo takes heed of.
            Err(_) => out.extend(b"{\"damaged\""),
        }
        out.push(b'\n');
        Ok(())
    })?;
    Ok((out, lost))
}

impl Losses {
    /// Moves to `lost` what the event loses, and gives whether it is one that loses anything.
    fn clear(&self, event: &mut Event, lost: &mut Lost) -> bool {
        match event {
            Event::Writing { then, .. } => return self.clear(then, lost),
            Event::Rejected { round, why } | Event::Undone { round, why, .. }
                if self.reasons.contains(round) =>
            {
                lost.texts.push(std::mem::replace(why, REMOVED.into()));
            }
            Event::Finished(round) if round.round() >= self.since => self.clear_round(round, lost),
            _ => return false,
        }
        true
    }

    fn clear_round(&self, round: &mut Finished, lost: &mut Lost) {
        let loses_edit = self.edits.contains(&round.round());
        let Finished { report, ending, remarks, change, near_miss, .. } = round;
        // In these a model may retell a case.
        let retold =
            [&mut report.need, &mut report.check, &mut report.diagnosis, &mut report.hypothesis];
        lost.texts.extend(retold.into_iter().filter_map(Option::take));
        lost.texts.append(&mut report.notes);
        *remarks = vec![Remark::Removed];
        // Of our own summaries, only a refusal's names what it met.
        if report.reason == Reason::Guard {
            lost.texts.push(report.summary.clone());
            *ending = Ending::Refused { why: None, may_vouch: false };
        }
        // A failure's hint is its error's, and may quote whatever failed.
        if report.outcome == Outcome::Failed {
            *ending = Ending::Failed { hint: None };
        }
        if loses_edit {
            lost.diffs.extend(report.diff.take());
            (report.candidate_version, *change, *near_miss) =
                (None, ChangedLines::default(), false);
        }
    }
}
