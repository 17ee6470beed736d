//! What still matters of a long journal, so that a round takes no longer after years of them.
//!
//! It is a cache. Without it, or if it does not fit the journal, the whole journal is read.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skillopt_store::markdown::without_bullet;
use skillopt_store::{fs, journal};

use super::format::{self, FORMAT};
use super::{Entry, Event, Finished, History, PATIENCE};
use crate::{Document, Error, Origin, Outcome, Result, Skill};

/// So many of the latest rounds are kept whole.
const RECENT_ROUNDS: usize = 30;
/// A new recap is due when so many entries have followed the last.
const DUE_ENTRIES: usize = 100;

#[derive(Serialize, Deserialize)]
struct Recap {
    /// The journal's format, which its entries have.
    v: u64,
    release: String,
    /// It stands for the journal's first so many bytes, which hold `covers` entries.
    bytes: u64,
    covers: usize,
    seam: String,
    entries: Vec<Entry>,
}

/// Where a history joins a recap to the rest of the journal.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Cut {
    /// The history's first so many entries stand for the journal's first `covers`.
    pub carried: usize,
    pub covers: usize,
}

impl Skill {
    /// Its history without the old entries that no longer bear on a round or on its standing.
    pub(crate) fn recent_history(&self) -> Result<History> {
        self.recapped().map_or_else(|| self.history(), Ok)
    }

    fn recapped(&self) -> Option<History> {
        let recap: Recap = serde_json::from_slice(&std::fs::read(self.recap_file()).ok()?).ok()?;
        let mut file = File::open(self.journal_file()).ok()?;
        if recap.v != FORMAT
            || recap.release != env!("CARGO_PKG_VERSION")
            || fs::fingerprint_before(&mut file, recap.bytes).ok()? != recap.seam
        {
            return None;
        }
        let cut = Cut { carried: recap.entries.len(), covers: recap.covers };
        let mut entries = recap.entries;
        entries
            .iter_mut()
            .filter_map(|it| it.event.finished_mut())
            .for_each(Finished::put_in_words);
        // Whatever is wrong with a line, the whole journal's reader will say.
        let read = journal::for_each_line(file, |line| {
            entries.push(format::parse(&line).map_err(io::Error::other)?);
            io::Result::Ok(())
        });
        read.ok()?;
        let history = self.history_of(entries, Vec::new(), Some(cut));
        // An undo or a rewrite can bring back lines that the recap has forgotten.
        let goes_back = |e: &Entry| matches!(e.event, Event::Undone { .. } | Event::Rewritten(_));
        let is_seen = history.last_seen() == Some(&self.read().ok()?.version());
        (is_seen && !history.entries[cut.carried..].iter().any(goes_back)).then_some(history)
    }

    pub(super) fn recap_file(&self) -> PathBuf {
        self.experiments_dir().join("recap-cache.json")
    }
}

impl History {
    /// Writes a new recap, if one is due. The caller holds the skill's lock.
    pub(super) fn write_recap(&self) -> Result<()> {
        let Cut { carried, covers } = self.cut.unwrap_or_default();
        let newer = self.entries.len() - carried;
        if newer < DUE_ENTRIES {
            return Ok(());
        }
        let path = self.skill.journal_file();
        let end = File::open(&path).and_then(|mut file| {
            let bytes = file.metadata()?.len();
            Ok((bytes, fs::fingerprint_before(&mut file, bytes)?))
        });
        let (bytes, seam) = end.map_err(|e| Error::io("read", &path, &e))?;
        let (release, covers) = (env!("CARGO_PKG_VERSION").into(), covers + newer);
        let entries = self.lasting_entries(&self.skill.read()?);
        fs::write_json(
            &self.skill.recap_file(),
            &Recap { v: FORMAT, release, bytes, covers, seam, entries },
        )
    }

    fn lasting_entries(&self, live: &Document) -> Vec<Entry> {
        let rounds = self.lasting_rounds(live);
        let last_seen = self.entries.iter().rposition(|e| matches!(e.event, Event::Seen { .. }));
        let lasts = |(at, entry): &(usize, &Entry)| match &entry.event {
            Event::Writing { .. } => false,
            Event::Seen { .. } => Some(*at) == last_seen,
            event => event.round().is_none_or(|round| rounds.contains(&round)),
        };
        self.entries.iter().enumerate().filter(lasts).map(|(_, entry)| entry.clone()).collect()
    }

    /// The latest rounds, and the older ones that something still refers to.
    fn lasting_rounds(&self, live: &Document) -> HashSet<u32> {
        let latest = |count, wanted: &dyn Fn(&Finished) -> bool| -> Vec<u32> {
            self.finished().rev().filter(|it| wanted(it)).take(count).map(Finished::round).collect()
        };
        let mut rounds: HashSet<_> = latest(RECENT_ROUNDS, &|_| true).into_iter().collect();
        let version = live.version();
        rounds.extend(latest(1, &|it| it.baselines.iter().any(|b| b.version == version)));
        rounds.extend(latest(1, &|it| {
            it.report.origin == Origin::Proposed && it.report.diff.is_some()
        }));
        rounds.extend(latest(PATIENCE, &|it| {
            it.report.origin != Origin::Candidate && it.report.outcome != Outcome::Failed
        }));
        rounds.extend(self.staged_round().map(Finished::round));
        for event in self.events() {
            match event {
                Event::Rejected { round, .. } | Event::Undone { round, .. } => {
                    rounds.extend([round])
                }
                Event::Rewritten(rewrite) => rounds.extend(&rewrite.dropped_rounds),
                _ => {}
            }
        }

        let keeps = self.keeps();
        let last_edit = keeps.iter().rfind(|keep| keep.finished.report.origin != Origin::Prune);
        rounds.extend(keeps.last().into_iter().chain(last_edit).map(|keep| keep.round()));
        let fixes = keeps.iter().rev().filter(|keep| keep.finished.report.finding.is_some());
        rounds.extend(fixes.take(RECENT_ROUNDS).map(|keep| keep.round()));
        // A line is ours only if those that it replaced were, so their rounds last as long.
        let mut lines: HashSet<_> =
            live.text().lines().map(|line| without_bullet(line).to_owned()).collect();
        for (keep, line) in self.lines_ever_owned().iter().rev() {
            if lines.contains(line) {
                rounds.insert(keep.round());
                lines.extend(
                    keep.finished.change.removed.lines().map(|old| without_bullet(old).to_owned()),
                );
            }
        }
        for (_, line) in self.own_lines(live) {
            let questions =
                |it: &Finished| it.change.removed.lines().any(|old| without_bullet(old) == line);
            rounds.extend(latest(1, &|it| it.report.origin == Origin::Prune && questions(it)));
        }
        rounds
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::unified_diff;
    use crate::history::{ChangedLines, Swap, Writer};
    use crate::{Report, Workspace};
    use skillopt_eval::guard::Change;

    struct Shop {
        _dir: tempfile::TempDir,
        workspace: Workspace,
        skill: Skill,
    }

    impl Shop {
        /// Rounds 1 and 2 add a rule and reword it, 3 is rejected, and 120 more lose.
        fn old() -> Self {
            let dir = tempfile::tempdir().unwrap();
            std::fs::create_dir_all(dir.path().join("skills/news")).unwrap();
            std::fs::write(dir.path().join("skills/news/SKILL.md"), "Read.\n").unwrap();
            let workspace = Workspace::open(dir.path()).unwrap();
            let shop = Self { _dir: dir, skill: workspace.skill("news").unwrap(), workspace };
            shop.round(Outcome::Kept, "Read.\nBe brief.\n");
            shop.round(Outcome::Kept, "Read.\nBe short.\n");
            shop.round(Outcome::Staged, "Read.\nBe short.\nShout.\n");
            shop.workspace.reject(&shop.skill, Some("Rude.")).unwrap();
            shop.round(Outcome::Kept, "Read.\nBe short.\nCite.\n");
            shop.lose(120);
            shop
        }

        fn lose(&self, rounds: usize) {
            (0..rounds).for_each(|_| self.round(Outcome::RolledBack, "Guess.\n"));
        }

        fn round(&self, outcome: Outcome, text: &str) {
            let mut writer = Writer::open(&self.workspace, &self.skill).unwrap();
            let live = self.skill.read().unwrap();
            let text = live.with_text(text.into());
            let report = Report {
                outcome,
                round: Some(writer.history.next_round()),
                diff: Some(unified_diff(&live, &text)),
                baseline_version: Some(live.version()),
                ..Report::default()
            };
            let swap = (outcome == Outcome::Kept).then(|| Swap::new(&live, &text));
            let Change { added, removed, .. } = live.change_to(&text);
            let change = ChangedLines { added, removed };
            let event =
                Event::Finished(Box::new(Finished { report, swap, change, ..Finished::default() }));
            match outcome {
                Outcome::Kept => writer.swap(&live, &text, event).unwrap(),
                _ => writer.append(event).unwrap(),
            }
        }

        fn own_lines(&self) -> Vec<(u32, String)> {
            let (history, live) =
                (self.skill.recent_history().unwrap(), self.skill.read().unwrap());
            history.own_lines(&live).into_iter().map(|(keep, line)| (keep.round(), line)).collect()
        }
    }

    #[test]
    fn old_rounds_are_left_out_unless_they_still_matter() {
        let shop = Shop::old();
        let recent = shop.skill.recent_history().unwrap();
        assert!(recent.rounds().count() < 70, "{}", recent.rounds().count());
        assert_eq!(shop.skill.history().unwrap().rounds().count(), 124);
        assert_eq!((recent.next_round(), recent.overruled(3)), (125, Some("Rude.")));
        assert_eq!(shop.own_lines(), [(2, "Be short.".into()), (4, "Cite.".into())]);
    }

    #[test]
    fn keeps_that_were_left_out_can_be_rolled_back() {
        let shop = Shop::old();
        for step in 0..100 {
            shop.round(Outcome::Kept, &format!("Read {step}.\nBe short.\nCite.\n"));
        }
        for round in (125..225).rev().take(80) {
            assert_eq!(shop.workspace.rollback(&shop.skill, None).unwrap().round, round);
        }
        assert_eq!(shop.skill.read().unwrap().text(), "Read 19.\nBe short.\nCite.\n");
    }

    #[test]
    fn a_rule_that_someone_puts_back_is_ours_again() {
        let shop = Shop::old();
        std::fs::write(shop.skill.file(), "Read.\nCite.\n").unwrap();
        shop.lose(1);
        std::fs::write(shop.skill.file(), "Read.\nBe brief.\n").unwrap();
        assert_eq!(shop.own_lines(), [(1, "Be brief.".into())]);
    }

    #[test]
    fn a_recap_of_another_journal_is_not_used() {
        let shop = Shop::old();
        let journal = std::fs::read_to_string(shop.skill.journal_file()).unwrap();
        std::fs::write(shop.skill.journal_file(), journal.replace('\n', "\r\n")).unwrap();
        assert_eq!(shop.skill.recent_history().unwrap().rounds().count(), 124);
    }

    #[test]
    fn the_log_has_every_round_once_even_after_it_was_deleted() {
        let shop = Shop::old();
        let log = shop.skill.experiments_dir().join("log.md");
        let rounds = || std::fs::read_to_string(&log).unwrap().matches("- Spent: ").count();
        assert_eq!(rounds(), 124);
        std::fs::remove_file(&log).unwrap();
        shop.lose(1);
        assert_eq!(rounds(), 125);
    }
}
