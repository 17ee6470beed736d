//! A turn that used an excluded skill is kept nowhere: not as another skill's case, nor as the
//! reaction to one, nor in one's context.

use std::sync::LazyLock;

use chrono::{DateTime, TimeDelta, Utc};
use regex::Regex;
use skillopt_store::fs;
use skillopt_store::text::digest;

use super::traces::{Trace, Traces};
use crate::{Case, Mode, Result, Skill, Workspace, pattern};

/// A host's clock may be in another zone.
const MARGIN: TimeDelta = TimeDelta::days(1);

static SKILL_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"([^/\\\s"']+)[/\\]+(?i:skill\.md)|skills[/\\]+([^/\\\s"']+)[/\\]"#)
});

/// The names of the skills that the calls of `case` load.
pub(super) fn skills_loaded(case: &Case) -> Vec<String> {
    let of_call = |call: &crate::ToolCall| {
        let arguments = call.arguments.to_string();
        let found = SKILL_FILE.captures_iter(&arguments);
        let read = found.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().to_owned()));
        // Hosts call their tool `Skill`, `skill_view` or the like.
        let fields =
            call.arguments.as_object().filter(|_| call.name.to_lowercase().contains("skill"));
        let named = fields.into_iter().flat_map(|it| it.values()).filter_map(|it| it.as_str());
        let named = named.filter(|it| it.len() <= 100 && !it.contains(' ')).map(String::from);
        read.chain(named).chain(call.loads_skill.clone()).collect::<Vec<_>>()
    };
    super::of_stub(case, "skills")
        .unwrap_or_else(|| case.tool_calls.iter().flat_map(of_call).collect())
}

/// Whether the calls of `case` load a skill with one of these `names`.
pub fn loads_any(case: &Case, names: &[String]) -> bool {
    let short = |name: &str| name.rsplit(['/', ':']).next().map(str::to_lowercase);
    let is_named = |name: &String| names.iter().any(|it| short(it) == short(name));
    !names.is_empty() && skills_loaded(case).iter().any(is_named)
}

impl Workspace {
    /// Whether the skill's mode is `exclude`.
    pub fn excludes(&self, skill: &Skill) -> bool {
        self.mode(skill) == Mode::Exclude
    }

    pub(crate) fn excludes_any(&self) -> bool {
        let own = self.config.skills.values().filter_map(|skill| skill.mode);
        own.chain([self.config.mode]).any(|mode| mode == Mode::Exclude)
    }

    /// The names by which a chat may know an excluded skill: those of `skills`, and any other in
    /// the config.
    pub(crate) fn excluded_names(&self, skills: &[Skill]) -> Vec<String> {
        let mut names = self.config.excluded();
        names.extend(skills.iter().filter(|it| self.excludes(it)).map(|it| it.name().into()));
        names.sort();
        names.dedup();
        names
    }

    /// Whether the calls of `case` load an excluded skill.
    pub(crate) fn uses_excluded(&self, case: &Case) -> bool {
        // With the whole workspace excluded, so is each skill that has no mode of its own.
        let is_left_out = |name: &String| {
            self.config.mode == Mode::Exclude
                && self.config.skills.get(name).is_none_or(|own| own.mode.is_none())
                && self.root().join("skills").join(name).join("SKILL.md").exists()
        };
        self.excludes_any()
            && (loads_any(case, &self.config.excluded())
                || skills_loaded(case).iter().any(is_left_out))
    }

    /// The turns that excluded skills had stored before they were excluded.
    pub(crate) fn excluded_turns(&self) -> Vec<Trace> {
        let skills = if self.excludes_any() { self.owners().skills } else { Vec::new() };
        let cases = skills.iter().filter(|it| self.excludes(it)).flat_map(Skill::cases);
        cases.flat_map(|found| found.cases).map(|case| Trace::of(&case)).collect()
    }

    /// Takes those out of the other skills' cases, once for each change of what is excluded.
    pub(crate) fn withhold_earlier(&self, skills: &[Skill]) -> Result<()> {
        let (path, names) = (self.state_dir().join("excluded.txt"), self.excluded_names(skills));
        let names = if names.is_empty() { String::new() } else { digest(names) };
        if std::fs::read_to_string(&path).unwrap_or_default() == names {
            return Ok(());
        }
        let (turns, others) =
            (self.excluded_turns(), skills.iter().filter(|it| !self.excludes(it)));
        if !turns.is_empty() {
            self.purge(others.cloned(), &Traces::loose(turns))?;
        }
        fs::write_atomic(&path, names.as_bytes())
    }

    /// Takes `turns` out of what is stored already. A host reports a message as a reaction before
    /// it knows which skill will answer it.
    pub(crate) fn withhold(&self, turns: Vec<Trace>) -> Result<()> {
        let times = turns.iter().map(|turn| turn.at().unwrap_or_else(|| self.now()));
        let Some(first) = times.min() else { return Ok(()) };
        let may_have_them = |skill: &Skill| {
            let written = skill.cases_file().metadata().and_then(|file| file.modified());
            let is_recent = |time| DateTime::<Utc>::from(time) >= first.min(Utc::now()) - MARGIN;
            !self.excludes(skill) && written.is_ok_and(is_recent)
        };
        self.purge(self.owners().skills.into_iter().filter(may_have_them), &Traces::loose(turns))
    }
}
