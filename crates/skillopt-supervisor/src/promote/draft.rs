//! Works out a promotion in memory: what becomes of each item, and of each file.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use skillopt_core::{Case, Limits, read_cases};
use skillopt_store::fs::{self, Saved};
use skillopt_store::text::one_line;
use skillopt_store::{Error, Result, journal};

use super::history::{History, Line, Promotion};
use crate::layout::{Layout, Names};
use crate::plan::{Decision, Item, Key, NewSkill, Plan, Ruling, Target};
use crate::{redacted, safety};

/// The most files that one promotion changes.
pub const MAX_FILES: usize = 3;

struct Changed {
    before: Option<Vec<u8>>,
    text: String,
    saved: Saved,
}

pub struct Draft<'a> {
    layout: &'a Layout,
    plan: &'a str,
    keys: Vec<Key>,
    names: Names,
    at: DateTime<Utc>,
    files: BTreeMap<String, Changed>,
    lines: Vec<Line>,
    /// For each adopted item: its place among the lines, and its file before and after it.
    steps: Vec<(usize, Option<Vec<u8>>, Vec<u8>)>,
    /// By the name of their skill.
    cases: Vec<(String, Vec<Case>)>,
}

impl<'a> Draft<'a> {
    pub fn new(layout: &'a Layout, plan: &'a Plan) -> Self {
        let (files, lines, steps, cases) = Default::default();
        Self {
            layout,
            plan: &plan.id,
            keys: plan.keys(),
            names: layout.names(),
            at: crate::now(),
            files,
            lines,
            steps,
            cases,
        }
    }

    pub fn rule(&mut self, item: &Item, decision: Decision, reason: &str) -> &mut Line {
        let key = self.keys.iter().find(|key| key.id == item.id());
        let ruling = Ruling {
            id: item.id().into(),
            decision,
            reason: one_line(&redacted(reason)),
            at: Some(self.at),
            digest: key.map(|key| key.digest.clone()).unwrap_or_default(),
        };
        self.lines.push(Line {
            ruling,
            title: item.title(),
            file: None,
            removed: String::new(),
            change: None,
        });
        let last = self.lines.len() - 1;
        &mut self.lines[last]
    }

    /// Takes an item in, as far as the limits allow.
    pub fn accept(&mut self, item: &Item, reason: &str, may_touch_soul: bool) -> Result<()> {
        let (decision, why) = match (safety::objection(item, &self.names), item.target(&self.names))
        {
            (None, Target::File(file)) => match self.put(item, &file, may_touch_soul)? {
                Ok(removed) => {
                    let line = self.rule(
                        item,
                        Decision::Adopted,
                        if reason.is_empty() { item.why() } else { reason },
                    );
                    (line.file, line.removed) = (Some(file), redacted(&removed));
                    return Ok(());
                }
                Err(held_back) => held_back,
            },
            (objection, _) => (Decision::Rejected, objection.unwrap_or_default().into()),
        };
        self.rule(item, decision, &why);
        Ok(())
    }

    /// Gives the text that the item removes, or what becomes of the item instead and why.
    fn put(
        &mut self,
        item: &Item,
        file: &str,
        may_touch_soul: bool,
    ) -> Result<Result<String, (Decision, String)>> {
        if self.is_taken(item, file) {
            return Ok(Err((Decision::Skipped, "there is a skill of that name".into())));
        }
        let before = self.layout.bytes(file)?;
        let decoded = fs::decode(before.as_deref().unwrap_or_default());
        let (on_disk, saved) = decoded.map_err(|e| e.in_file(self.layout.root.join(file)))?;
        let text = self.files.get(file).map_or(&on_disk, |changed| &changed.text);
        let applied = match item.apply(text) {
            Ok(applied) => applied,
            Err(why) => return Ok(Err((Decision::Skipped, why))),
        };
        // By the real file, since hosts link one name to another.
        let real =
            |name: &str| self.layout.root.join(name).canonicalize().unwrap_or_else(|_| name.into());
        let is_soul = real(file) == real(&self.names.soul);
        let has_twin = self.files.keys().any(|other| other != file && real(other) == real(file));
        let held_back = if is_soul
            && (file != self.names.soul || Limits::parse(text) != Limits::parse(&applied.text))
        {
            (
                Decision::Rejected,
                "it would change the limits or the immutable rules of SOUL.md".into(),
            )
        } else if is_soul && !may_touch_soul {
            (
                Decision::Waiting,
                "a change to SOUL.md needs the user's approval (--approve-soul)".into(),
            )
        } else if has_twin || (self.files.len() >= MAX_FILES && !self.files.contains_key(file)) {
            (Decision::Waiting, format!("one promotion changes at most {MAX_FILES} files"))
        } else {
            if let Item::Skill(skill) = item {
                let cases = cases(skill)?;
                if !cases.is_empty() {
                    self.cases.push((skill.name.clone(), cases));
                }
            }
            let so_far = self.files.get(file).map(|it| saved.encode(&it.text)).or(before.clone());
            self.steps.push((self.lines.len(), so_far, saved.encode(&applied.text)));
            self.files.insert(file.into(), Changed { before, text: applied.text, saved });
            return Ok(Ok(applied.removed));
        };
        Ok(Err(held_back))
    }

    /// A new skill takes a name and a folder that nothing else has. A crash may have left its cases.
    fn is_taken(&self, item: &Item, file: &str) -> bool {
        let Item::Skill(skill) = item else { return false };
        let folder = self.layout.root.join(file.trim_end_matches("/SKILL.md"));
        let mut inside = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        let skills =
            skillopt_core::Skill::all_under(&self.layout.root.join(&self.names.skills_dir));
        folder.is_symlink()
            || inside.any(|entry| entry.file_name() != "eval")
            || skills.iter().any(|known| known.name() == skill.name)
    }

    pub fn commit(mut self, history: &mut History<'_>, alert: Option<String>) -> Result<Promotion> {
        history.check_writable(self.files.keys())?;
        // Cases first: alone they do nothing, and a later line with the same id replaces an earlier.
        for (skill, cases) in &self.cases {
            let workspace = skillopt_core::Workspace::at(&self.layout.root)?;
            journal::append(&workspace.prepare_cases_file(skill)?, cases)?;
        }
        for (at, before, after) in &self.steps {
            let file = self.lines[*at].file.clone().unwrap_or_default();
            self.lines[*at].change =
                Some(history.versions.record(file, before.as_deref(), Some(after))?);
        }
        let change = |(file, Changed { before, text, saved })| {
            history.versions.record(
                file,
                Option::as_deref(&before),
                Some(&Saved::encode(saved, &text)),
            )
        };
        let changes = self.files.into_iter().map(change).collect::<Result<_>>()?;
        let promotion = Promotion {
            at: self.at,
            plan: self.plan.into(),
            alert,
            items: self.keys,
            lines: self.lines,
            changes,
            ..Promotion::default()
        };
        history.commit(promotion).cloned()
    }
}

/// A skill's cases, fit to be stored. Fields that we do not write could name files, and are dropped.
fn cases(skill: &NewSkill) -> Result<Vec<Case>> {
    let broken = |cause: String| {
        Error::invalid(format!("the cases of `{}` cannot be read: {cause}", skill.name))
            .with_hint("repair or remove its `cases` in the plan; nothing was changed")
    };
    let lines = read_cases(skill.cases.as_bytes()).map_err(|e| broken(e.to_string()))?;
    let prepare = |(_, case): (usize, Result<Case>)| {
        let mut case = case.map_err(|e| broken(e.to_string()))?;
        case.extra.retain(|key, _| ["host", "session"].contains(&key.as_str()));
        case.skill = Some(skill.name.clone());
        case.prepare(&Default::default());
        Ok(case)
    };
    lines.into_iter().map(prepare).collect()
}
