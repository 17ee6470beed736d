//! A turn that used an excluded skill is kept nowhere: not as another skill's case, nor as the
//! reaction to one, nor in one's context.

use std::sync::LazyLock;

use chrono::{DateTime, TimeDelta, Utc};
use regex::Regex;

use super::traces::{Trace, Traces};
use crate::{Case, Mode, Result, Skill, Workspace, pattern};

/// A host's clock may be in another zone.
const MARGIN: TimeDelta = TimeDelta::days(1);

static SKILL_FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([^/\\\s"']+)[/\\]+(?i:skill\.md)"#));

/// The names of the skills that the calls of `case` load.
pub(super) fn skills_loaded(case: &Case) -> Vec<String> {
    let of_call = |call: &crate::ToolCall| {
        let arguments = call.arguments.to_string();
        let read = SKILL_FILE.captures_iter(&arguments).map(|found| found[1].to_owned());
        read.chain(call.loads_skill.clone()).collect::<Vec<_>>()
    };
    super::of_stub(case, "skills")
        .unwrap_or_else(|| case.tool_calls.iter().flat_map(of_call).collect())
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
        let names = self.config.excluded();
        let is_excluded = |name: &str| names.iter().any(|it| it.rsplit('/').next() == Some(name));
        !names.is_empty() && skills_loaded(case).iter().any(|name| is_excluded(name))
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
        self.purge(self.skills().skills.into_iter().filter(may_have_them), &Traces::loose(turns))
    }
}
