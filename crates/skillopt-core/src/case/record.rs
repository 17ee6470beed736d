//! Stores the cases that a host reports.

use super::{Case, CaseStore, Trace, Traces};
use crate::{Error, Result, Skill, Workspace};

impl Workspace {
    /// Stores cases of `skill`, without their secrets, and gives their ids. A case with a known id
    /// replaces the earlier one. One with the user's next words and no label is labelled by the
    /// [signal rules](crate::signal). A turn that used an excluded skill is not stored, under any
    /// skill's name.
    pub fn record(&self, skill: &Skill, mut cases: Vec<Case>) -> Result<Vec<String>> {
        if !self.excludes(skill) && cases.iter().any(|case| case.input.trim().is_empty()) {
            return Err(Error::invalid("a case has no `input`").with_hint("put the request there"));
        }
        let live = skill.read().ok().map(|document| document.version());
        let live_since = std::fs::metadata(skill.file()).and_then(|file| file.modified()).ok();
        for case in &mut cases {
            super::label_by_rules(case);
            // Before the time is filled in, so that recording the same line twice adds one case.
            case.prepare(&self.redactor);
            let is_live =
                case.timestamp.is_none_or(|at| live_since.is_some_and(|s| s <= at.into()));
            if case.skill_version.is_none() && is_live {
                case.skill_version.clone_from(&live);
            }
            case.timestamp.get_or_insert_with(|| self.now());
            case.skill.get_or_insert_with(|| skill.name().to_owned());
        }
        if self.excludes_any() {
            let is_private = |case: &mut Case| self.excludes(skill) || self.uses_excluded(case);
            let private: Vec<_> =
                cases.extract_if(.., is_private).map(|it| Trace::of(&it)).collect();
            let known = Traces::excluded(self.state.dir(), &private)?;
            self.withhold(private)?;
            cases.retain(|case| !known.holds(case));
            cases.iter_mut().for_each(|case| _ = known.scrub(case));
            if cases.is_empty() {
                return Ok(Vec::new());
            }
        }
        let store = CaseStore::lock(skill)?;
        store.check_format()?;
        store.append(&cases)?;
        if let Err(error) = store.apply_retention(&self.config.retention, self.now()) {
            tracing::warn!("the cases are stored, but old ones were not archived: {error}");
        }
        Ok(cases.into_iter().map(|case| case.id).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Signal;

    #[test]
    fn a_recorded_reaction_is_labelled_unless_it_has_a_label() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("skills/news")).unwrap();
        std::fs::write(root.path().join("skills/news/SKILL.md"), "Be brief.\n").unwrap();
        let workspace = Workspace::open(&root).unwrap();
        let skill = workspace.skill("news").unwrap();
        let case = |input, user_signal| {
            let mut case = Case::new(input, "a");
            case.user_followup = Some("That's wrong".into());
            case.user_signal = user_signal;
            case
        };
        workspace.record(&skill, vec![case("a", None), case("b", Some(Signal::Praise))]).unwrap();
        let labels: Vec<_> = skill.cases().unwrap().cases.iter().map(|c| c.user_signal).collect();
        assert_eq!(labels, [Some(Signal::Negative), Some(Signal::Praise)]);
    }
}
