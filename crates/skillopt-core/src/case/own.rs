//! The `eval/cases.jsonl` in a skill's own folder, which is read and never written. A label or a
//! deletion of such a case is kept with the records.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use skillopt_store::redact::Redactor;
use skillopt_store::text::digest;

use super::store::{self, CaseStore};
use super::{Case, Cases};
use crate::{Result, Skill};

/// The field in which a stored case names the author's case that it stands in for. It lapses when
/// the author changes that one.
pub(super) const COPY_OF: &str = "skillopt_copy_of";

/// What stands for a deleted case among the retired ids. Its id may be given to a new one.
pub(super) fn tombstone(case: &Case) -> String {
    format!("own {}", digest([&case.id, &case.input, &case.output]))
}

fn version(case: &Case) -> String {
    digest([serde_json::json!(case).to_string()])
}

impl Skill {
    pub(crate) fn own_cases_file(&self) -> PathBuf {
        self.dir().join("eval").join("cases.jsonl")
    }

    /// The author's cases, but for the deleted ones.
    pub(super) fn own_cases(&self) -> Result<Cases> {
        if self.dir() == self.data_dir() {
            return Ok(Cases::default());
        }
        let mut own = store::load(&self.own_cases_file())?;
        if let Some(file) = self.earlier_file(&self.own_cases_file()) {
            let earlier = store::load(&file)?.cases;
            own.cases
                .retain(|case| earlier.iter().all(|it| it.id != case.id && it.input != case.input));
            own.cases.splice(0..0, earlier);
        }
        let retired = if own.cases.is_empty() { HashSet::new() } else { store::retired(self)? };
        own.cases.retain(|case| retired.is_empty() || !retired.contains(&tombstone(case)));
        Ok(own)
    }
}

/// The author's cases, then the stored ones. A stored one takes the place of one with its id.
pub(super) fn merged(mut all: Cases, mut stored: Cases) -> Cases {
    let has_copies = stored.cases.iter().any(|case| case.extra.contains_key(COPY_OF));
    let keys = |(at, case): (usize, &Case)| {
        [Some(case.id.clone()), has_copies.then(|| version(case))].map(|key| (key, at))
    };
    let places: HashMap<_, _> = all.cases.iter().enumerate().flat_map(keys).collect();
    for mut case in stored.cases {
        let original = case.extra.shift_remove(COPY_OF).map(|it| it.as_str().map(String::from));
        match (original.is_some(), places.get(&original.unwrap_or(Some(case.id.clone())))) {
            (_, Some(&at)) => all.cases[at] = case,
            (false, None) => all.cases.push(case),
            (true, None) => {}
        }
    }
    all.problems.append(&mut stored.problems);
    all
}

impl CaseStore {
    /// Stores what `change` makes of each of the author's cases that has no stored form yet.
    pub fn amend_own(
        &self,
        redactor: &Redactor,
        mut change: impl FnMut(Case) -> Option<Case>,
    ) -> Result<()> {
        let own = self.skill.own_cases()?.cases;
        if own.is_empty() {
            return Ok(());
        }
        let mut taken = HashSet::new();
        self.for_each(
            |_| false,
            |case| {
                let original = case.extra.get(COPY_OF).and_then(|it| it.as_str().map(String::from));
                taken.insert(original.unwrap_or(case.id));
            },
        )?;
        let amend = |case: Case| {
            let version = version(&case);
            let is_free = !taken.contains(&case.id) && !taken.contains(&version);
            let mut copy = change(is_free.then_some(case)?)?;
            copy.prepare(redactor);
            copy.extra.insert(COPY_OF.into(), version.into());
            Some(copy)
        };
        self.append(&own.into_iter().filter_map(amend).collect::<Vec<_>>())
    }
}
