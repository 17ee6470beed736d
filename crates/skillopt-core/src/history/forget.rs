//! Takes what models wrote about deleted cases out of a skill's journal and log. The verdicts, the
//! scores and all that an undo needs stay.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;
use skillopt_store::text::words;
use skillopt_store::{fs, journal};

use super::{Entry, Event, FORMAT, Finished, History, Keep, log};
use crate::{Case, Error, Origin, Result, Skill};

/// The fields of a round in which a model may retell a case.
const RETOLD: [&str; 4] = ["need", "check", "diagnosis", "hypothesis"];
const REMOVED: &str = "The details were removed with a deleted case.";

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
        let history = self.history()?;
        let knew = |round: &&Finished| {
            round.seen.iter().chain(&round.replayed).any(|id| ids.contains(id))
                || round.report.finding.as_ref().is_some_and(|id| findings.contains(id))
        };
        // A history that was set aside is read by nothing, so it is not spared.
        let others = std::fs::read_dir(self.experiments_dir()).into_iter().flatten().flatten();
        for other in others.map(|entry| entry.path()).filter(|it| is_set_aside_journal(it)) {
            let texts = rewrite(&other, &Losses::default(), false)?;
            self.logs().try_for_each(|path| log::remove(&path, &texts, REMOVED))?;
            rewrite(&other, &Losses::default(), true)?;
        }
        let Some(since) = history.finished().find(knew).map(Finished::round) else { return Ok(()) };
        let losses = history.losses(since, ids, for_each_case)?;

        // The journal goes last, since a deletion that is cut short needs it to find the rest.
        let texts = rewrite(&self.journal_file(), &losses, false)?;
        self.logs().try_for_each(|path| log::remove(&path, &texts, REMOVED))?;
        for lost in history.finished().filter(|round| losses.edits.contains(&round.round())) {
            // An actor repeats what its skill says.
            fs::remove(&crate::round::answer_file(self, lost.round()))?;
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
        rewrite(&self.journal_file(), &losses, true)?;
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
        let drafts: Vec<_> = drafts.map(|it| (it.round(), words(&it.change().added))).collect();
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

/// Gives the texts that the journal at `path` loses, and if it is `for_real` takes them out.
fn rewrite(path: &Path, losses: &Losses, is_for_real: bool) -> Result<Vec<String>> {
    let (mut out, mut texts) = (Vec::new(), Vec::new());
    journal::scan(path, |line| {
        let written = match line.parse::<Value>() {
            Ok(mut entry) => {
                let is_intent = entry["event"] == "writing";
                losses.clear(if is_intent { &mut entry["then"] } else { &mut entry }, &mut texts);
                writeln!(out, "{entry}")
            }
            // It could say anything. It stays a damaged line, which an undo takes heed of.
            Err(_) => writeln!(out, "{{\"damaged\""),
        };
        written.map_err(|e| Error::io("rewrite", path, &e))
    })?;
    if is_for_real {
        fs::write_atomic(path, &out)?;
    }
    Ok(texts)
}

impl Losses {
    fn clear(&self, event: &mut Value, texts: &mut Vec<String>) {
        let round = event["round"].as_u64().unwrap_or(0) as u32;
        if let Some(Value::String(why)) =
            event.get_mut("why").filter(|_| self.reasons.contains(&round))
        {
            texts.push(std::mem::replace(why, REMOVED.into()));
        }
        let Some(fields) =
            event.as_object_mut().filter(|it| it.get("event").is_some_and(|e| e == "finished"))
        else {
            return;
        };
        if round < self.since {
            return;
        }
        let mut lose = |field: &str, rest: Value| {
            let lost = fields.get_mut(field).map(|value| std::mem::replace(value, rest));
            let all = lost.iter().flat_map(|it| it.as_array().map_or(vec![it], Vec::from_iter));
            texts.extend(all.filter_map(Value::as_str).map(String::from));
        };
        RETOLD.into_iter().for_each(|field| lose(field, Value::Null));
        lose("notes", Value::from(vec![REMOVED]));
        if self.edits.contains(&round) {
            ["diff", "candidate_version"].into_iter().for_each(|field| lose(field, Value::Null));
            lose("near_miss", false.into());
        }
        // Our own sentences quote only when they name what a guard or a check met.
        for field in ["summary", "hint"] {
            if let Some(Value::String(text)) = fields.get_mut(field)
                && let Some(at) = text.find(['"', '“', '`', '('])
                && (field == "summary" || !text[at..].starts_with("`skillopt "))
            {
                let verdict = text[..at].split([':', '.']).next().unwrap_or_default().to_owned();
                texts.push(std::mem::replace(text, format!("{verdict}. {REMOVED}")));
            }
        }
    }
}
