//! A workspace's skills, each with its records and what the config says of it.

use std::path::{Path, PathBuf};

use skillopt_store::text::fold;

use super::Workspace;
use crate::skill::records::{Records, State};
use crate::skill::{self, Places};
use crate::{Document, Error, ErrorKind, Metric, Mode, Result, Skill, config};

/// The skills of a workspace, and what kept others from being found.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Skills {
    /// By name.
    pub skills: Vec<Skill>,
    /// Dead links and unreadable folders.
    pub problems: Vec<Error>,
}

impl Workspace {
    /// Every skill. One that is linked in under two names is listed once.
    pub fn skills(&self) -> Skills {
        let mut all = self.owners();
        all.skills.retain(|skill| !skill.is_instruction_file());
        all
    }

    /// All that rounds can improve: the instruction files, the skills, and then those of their
    /// references and rules that a finding has named.
    pub fn targets(&self) -> Skills {
        let mut all = self.owners();
        all.skills.extend(editable_parts(&all.skills));
        all
    }

    /// All that has cases: the instruction files, and then the skills.
    pub(crate) fn owners(&self) -> Skills {
        let Skills { mut skills, problems } = self.skills_by_any_name();
        let mut seen = std::collections::HashSet::new();
        skills.retain(|skill| seen.insert(skill.dir().to_owned()));
        Skills { skills, problems }
    }

    fn discover(&self) -> (Vec<Skill>, Vec<Error>) {
        let places = Places { root: &self.root, openclaw: self.openclaw.as_ref() };
        let (mut skills, problems) = places.skills();
        if self.learns_instructions() {
            let mut files = Skill::instruction_files(&self.root);
            files.retain(|it| {
                skills.iter().all(|skill| skill.name() != it.name() && skill.file() != it.file())
            });
            skills.splice(0..0, files);
        }
        (skills, problems)
    }

    /// The skills, for their names and texts only: their records are not looked for.
    pub(crate) fn bare_skills(&self) -> Vec<Skill> {
        self.discover().0
    }

    fn skills_by_any_name(&self) -> Skills {
        let (mut skills, mut problems) = self.discover();
        match self.records() {
            Ok(records) => {
                skills.iter_mut().for_each(|skill| records.place(skill));
                records.follow_renames(&mut skills);
            }
            Err(error) => (skills, problems) = (Vec::new(), vec![error]),
        }
        Skills { skills, problems }
    }

    /// The skills that are gone, and whose records are still there.
    pub fn former_skills(&self) -> Result<Vec<Skill>> {
        Ok(self.records()?.former_skills(&self.skills_by_any_name().skills))
    }

    /// The skill whose folder has this name, or the instruction file of this name.
    pub fn skill(&self, name: &str) -> Result<Skill> {
        let (exact, name) = (name, name.trim().trim_end_matches('/'));
        let plain = |name| skill::find_plain(&self.root.join("skills"), name);
        let records = self.records()?;
        if let Some(mut skill) = plain(exact).or_else(|| plain(name)) {
            records.place(&mut skill);
            // Only among all skills can it be told whether one has been renamed.
            if skill.has_known_records() {
                return Ok(skill);
            }
        }
        let Skills { mut skills, problems } = self.skills_by_any_name();
        skills.extend(editable_parts(&skills));
        let by_path = self.root.join("skills").join(name).canonicalize().ok();
        let named = |name| skills.iter().find(|skill| skill.name() == name);
        let found = named(exact).or(named(name));
        // Findings give a file by its path from the workspace or its project.
        let files: Vec<_> = self.root.ancestors().take(2).map(|base| base.join(name)).collect();
        let is_there = |s: &&Skill| {
            Some(s.dir()) == by_path.as_deref() || files.iter().any(|it| it == s.file())
        };
        if let Some(skill) = found.or(skills.iter().find(is_there)) {
            return Ok(skill.clone());
        }
        let concerns = |path: &Path| path.iter().rev().take(2).any(|part| part == name);
        if let Some(problem) = problems.into_iter().find(|e| e.path().is_some_and(concerns)) {
            return Err(problem);
        }
        let names = || skills.iter().map(Skill::name);
        let in_category = names().find(|known| {
            known.strip_suffix(name).is_some_and(|start| start.ends_with(['/', ':']))
        });
        let hint = match in_category.or(config::nearest(name, names())) {
            Some(known) => format!("did you mean `{known}`?"),
            None => "`skillopt status` lists the skills".into(),
        };
        let cause = format!("there is no skill named `{name}`");
        Err(Error::new(ErrorKind::NotFound, cause)
            .in_file(self.root.join("skills"))
            .with_hint(hint))
    }

    /// The live text, with the sections that the config lists protected too. A title listed for
    /// this very skill must be there, or a renamed section would lie open unnoticed.
    pub(crate) fn read_protected(&self, skill: &Skill) -> Result<Document> {
        let live = skill.read()?;
        let own = self.config.skills.get(skill.name()).map_or(&[][..], |own| &own.protect);
        let sections = &live.outline().sections;
        let Some(lost) = own.iter().find(|title| !sections.iter().any(|s| s.is_titled(title)))
        else {
            return Ok(live.protecting(&[own, &self.config.protect].concat()));
        };
        let folded: Vec<_> = sections.iter().map(|section| fold(&section.title)).collect();
        let near = config::nearest(lost, folded.iter().map(String::as_str));
        let hint = match near.and_then(|near| sections.iter().find(|s| s.is_titled(near))) {
            Some(section) => format!("did you mean `{}`?", section.title),
            None => "give a heading of its SKILL.md under `protect`, or take this one out".into(),
        };
        let cause = format!("the skill {} has no section `{lost}` to protect", skill.name());
        Err(config::invalid(self.root(), cause).with_hint(hint))
    }

    /// The metrics of `skill`: the config's, else those in `document`, else the defaults.
    pub(crate) fn metrics(&self, skill: &Skill, document: &Document) -> Result<Vec<Metric>> {
        if skill.part_path().is_some()
            && self.config.skills.get(skill.name()).is_none_or(|it| it.metrics.is_empty())
        {
            return self.metrics(skill.owner(), &skill.owner().read()?);
        }
        let mut metrics =
            self.config.skills.get(skill.name()).map_or(Vec::new(), |s| s.metrics.clone());
        if metrics.is_empty() {
            metrics = document.tuning().map_err(|e| e.in_file(skill.file()))?.metrics;
        }
        Ok(if metrics.is_empty() { Metric::defaults() } else { metrics })
    }

    pub(crate) fn mode(&self, skill: &Skill) -> Mode {
        let own = self.config.skills.get(skill.name()).and_then(|s| s.mode);
        if skill.part_path().is_some() {
            return match self.mode(skill.owner()) {
                owners if !owners.has_rounds() => owners,
                owners if skill.is_instruction_file() => {
                    own.unwrap_or(owners.inherited_by(skill.name()))
                }
                owners => own.unwrap_or(owners),
            };
        }
        match own
            .or_else(|| self.is_link_to_excluded(skill).then_some(Mode::Exclude))
            .unwrap_or(self.config.mode.inherited_by(skill.name()))
        {
            mode if mode.has_rounds() && skill.is_in_plugin() => Mode::Observe,
            mode => mode,
        }
    }

    /// A link gives a skill a second name, and no other mode.
    fn is_link_to_excluded(&self, skill: &Skill) -> bool {
        let real = |name: &String| self.root().join("skills").join(name).canonicalize().ok();
        self.config.excluded().iter().filter_map(real).any(|real| real == skill.dir())
    }

    /// The case file of a skill that is about to be written. Its folder is made.
    pub fn prepare_cases_file(&self, skill: &str) -> Result<PathBuf> {
        self.records()?.prepare_new(skill)
    }

    /// Has a throwaway workspace at `root` keep all its files within itself, also in a checkout.
    pub fn keep_self_contained(root: &Path) -> Result<()> {
        State::keep_local(root)
    }

    fn records(&self) -> Result<Records> {
        Records::open(&self.state, self.config.data_dir.as_deref())
    }
}

fn editable_parts(owners: &[Skill]) -> Vec<Skill> {
    let mut files: std::collections::HashSet<_> =
        owners.iter().map(|it| it.file().to_owned()).collect();
    let parts = owners.iter().flat_map(Skill::parts).filter(Skill::is_editable_part);
    parts.filter(|part| files.insert(part.file().into())).collect()
}
