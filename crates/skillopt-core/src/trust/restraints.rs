//! All that holds unattended work back. The files can add to it at any time, and only an approval
//! takes anything away.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skillopt_store::text::{count, shorten};

use super::Grant;
use crate::config::{Config, SkillConfig};
use crate::skill::records::Likeness;
use crate::soul::Ceiling;
use crate::{Limits, Mode, Skill, Workspace};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Restraints {
    mode: Mode,
    protect: BTreeSet<String>,
    skills: BTreeMap<String, Own>,
    rules: Vec<String>,
    /// The limits and caps by their keys, negative where lower is looser.
    limits: BTreeMap<String, f64>,
    hides: [bool; 2],
    skips_instructions: bool,
    keeps_descriptions: bool,
    /// Whether the config chooses each role's model. If not, the environment does.
    has_model: [bool; 3],
}

/// What holds for one skill.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Own {
    mode: Mode,
    protect: BTreeSet<String>,
    has_metrics: bool,
    /// Absent while the workspace has never had the skill.
    likeness: Option<Likeness>,
}

/// A rule or a reference is named by its path, and is not among the skills.
fn is_file(name: &str) -> bool {
    name.ends_with(".md")
}

fn stricter(a: Mode, b: Mode) -> Mode {
    if a as u8 > b as u8 { a } else { b }
}

impl Restraints {
    /// What the workspace's files say now. A `SOUL.md` that cannot be read adds nothing.
    pub fn of(workspace: &Workspace, skills: &[Skill]) -> Self {
        let (config, soul) = (&workspace.config, workspace.limits().ok());
        let own = |(name, own): (&String, &SkillConfig)| {
            let own = Own {
                mode: own.mode.unwrap_or(config.mode.inherited_by(name)),
                protect: own.protect.iter().cloned().collect(),
                has_metrics: !own.metrics.is_empty(),
                likeness: skills.iter().find(|skill| skill.name() == name).map(Likeness::of),
            };
            (name.clone(), own)
        };
        let mut limits: BTreeMap<_, _> = soul.iter().flat_map(Limits::looseness).collect();
        limits.extend(config.budget.clone().caps().map(|(key, cap)| (key, *cap as f64)));
        limits.insert("every", -(config.heartbeat.every as f64));
        let roles = config.model.roles();
        Self {
            mode: config.mode,
            protect: config.protect.iter().cloned().collect(),
            skills: config.skills.iter().map(own).collect(),
            rules: soul
                .map(|it| [it.immutable_rules, it.rest.demands].concat())
                .unwrap_or_default(),
            limits: limits.into_iter().map(|(key, value)| (key.into(), value)).collect(),
            skips_instructions: !workspace.learns_instructions(),
            keeps_descriptions: config.descriptions.auto,
            hides: [config.privacy.redact_emails, config.privacy.redact_phones],
            has_model: roles
                .map(|it| it.base_url.is_some() || it.cli.is_some() || it.embedded == Some(true)),
        }
    }

    /// Lowers `ceiling` to these limits, and adds these rules.
    pub fn lower(&self, ceiling: &mut Ceiling) {
        for (key, most) in &mut ceiling.looseness {
            *most = self.limits.get(*key).map_or(*most, |own| own.min(*most));
        }
        ceiling.rules.clone_from(&self.rules);
    }

    pub fn names_skills(&self) -> bool {
        !self.skills.is_empty()
    }

    fn of_skill(&self, name: &str) -> Own {
        self.skills
            .get(name)
            .cloned()
            .unwrap_or(Own { mode: self.mode.inherited_by(name), ..Own::default() })
    }

    /// The stricter of each part. What held for a skill holds under its new name too.
    pub fn and(&self, now: &Self, skills: &[Skill]) -> Self {
        let mut both = now.clone();
        both.mode = stricter(self.mode, now.mode);
        both.protect.extend(self.protect.iter().cloned());
        both.rules.extend(self.rules.iter().filter(|rule| !now.rules.contains(rule)).cloned());
        for (key, &earlier) in &self.limits {
            both.limits
                .insert(key.clone(), now.limits.get(key).map_or(earlier, |it| it.min(earlier)));
        }
        both.hides = [0, 1].map(|at| self.hides[at] || now.hides[at]);
        both.skips_instructions |= self.skips_instructions;
        both.keeps_descriptions &= self.keeps_descriptions;
        both.has_model = [0, 1, 2].map(|at| self.has_model[at] || now.has_model[at]);

        let find = |name: &str| skills.iter().find(|skill| skill.name() == name);
        let renamed = self.skills.iter().filter(|(name, _)| find(name).is_none());
        let renamed = renamed.filter_map(|(_, own)| {
            let all: Vec<_> = own.likeness.iter().flat_map(|_| skills).map(Likeness::of).collect();
            Some((skills[own.likeness.as_ref()?.best(all.iter())?].name(), own.clone()))
        });
        let named = self.skills.keys().chain(now.skills.keys());
        for (name, earlier) in named.map(|name| (&**name, self.of_skill(name))).chain(renamed) {
            let own = both.skills.entry(name.into()).or_insert_with(|| now.of_skill(name));
            own.mode = stricter(own.mode, earlier.mode);
            own.protect.extend(earlier.protect);
            own.has_metrics |= earlier.has_metrics;
            own.likeness = find(name).map(Likeness::of).or(earlier.likeness);
        }
        both
    }

    /// What `now` would allow and these do not.
    pub fn beyond(&self, now: &Self, skills: &[Skill]) -> Vec<Grant> {
        let mut all = Vec::new();
        let bolder = |from: Mode, to: Mode| {
            let [from, to] = [from, to].map(|mode| format!("{mode:?}").to_lowercase());
            (from != to).then(|| format!("in the mode `{to}`, in place of `{from}`"))
        };
        all.extend(bolder(self.mode, now.mode).map(|mode| format!("work {mode}")));
        all.extend(self.protect.difference(&now.protect).map(|it| format!("edit sections `{it}`")));
        for (name, own) in &self.skills {
            let asked = now.of_skill(name);
            if !is_file(name) && skills.iter().all(|skill| skill.name() != name) {
                continue;
            }
            let mode = bolder(own.mode, asked.mode);
            let is_said = (own.mode, asked.mode) == (self.mode, now.mode);
            all.extend(mode.filter(|_| !is_said).map(|mode| format!("work on {name} {mode}")));
            let opened = own.protect.difference(&asked.protect);
            all.extend(opened.map(|title| format!("edit the section `{title}` of {name}")));
            let has_lost = own.has_metrics && !asked.has_metrics;
            all.extend(
                has_lost.then(|| format!("keep edits of {name} without its earlier metrics")),
            );
        }
        let dropped = self.rules.iter().filter(|rule| !now.rules.contains(rule));
        all.extend(dropped.map(|rule| format!("drop the rule \"{}\"", shorten(rule, 80))));
        let shown = ["e-mail addresses", "phone numbers"].into_iter().enumerate();
        let shown = shown.filter(|(at, _)| self.hides[*at] && !now.hides[*at]);
        all.extend(shown.map(|(_, kind)| format!("store and send {kind}")));
        let stores_more = self.skips_instructions && !now.skips_instructions;
        all.extend(stores_more.then(|| "store and send the turns that use no skill".into()));
        let keeps_more = !self.keeps_descriptions && now.keeps_descriptions;
        all.extend(keeps_more.then(|| "keep edits of descriptions unasked".into()));

        let mut grants: Vec<_> = all.into_iter().map(Grant::loosening).collect();
        for (key, &value) in now.limits.iter().filter(|(key, it)| self.limits[*key] < **it) {
            grants.push(match &**key {
                "every" => {
                    Grant::loosening(format!("be due once in {}", count(-value as usize, "beat")))
                }
                key => Grant::limit(key, value),
            });
        }
        if self.has_model != now.has_model {
            let allows = "use the model that the environment names, in place of the config's";
            grants.push(Grant::plain(allows.into()));
        }
        grants
    }

    /// Holds `config` to these.
    pub fn hold_config(&self, config: &mut Config, skills: &[Skill]) {
        config.mode = self.mode;
        config.descriptions.auto &= self.keeps_descriptions;
        config.instructions =
            if self.skips_instructions { Some(false) } else { config.instructions };
        config.protect = self.protect.iter().cloned().collect();
        for (name, own) in &self.skills {
            let Some(skill) = skills.iter().find(|skill| skill.name() == name) else {
                // A chat that is yet to be imported may know it by this name.
                if own.mode == Mode::Exclude || is_file(name) {
                    config.skills.entry(name.clone()).or_default().mode = Some(own.mode);
                }
                continue;
            };
            let held = config.skills.entry(name.clone()).or_default();
            let has_lost_metrics = own.has_metrics && held.metrics.is_empty();
            held.mode =
                Some(stricter(own.mode, if has_lost_metrics { Mode::Review } else { own.mode }));
            // A title in the config must be there, but this one may have gone with its section.
            let is_there = |title: &&String| {
                let has_it = |live: crate::Document| {
                    live.outline().sections.iter().any(|section| section.is_titled(title))
                };
                !held.protect.contains(title) && skill.read().is_ok_and(has_it)
            };
            let lost: Vec<_> = own.protect.iter().filter(is_there).cloned().collect();
            held.protect.extend(lost);
        }
        for (key, cap) in config.budget.caps() {
            *cap = self.limits.get(key).map_or(*cap, |&most| most as u64);
        }
        config.heartbeat.every = self.limits.get("every").map_or(1, |&it| -it as usize);
        [config.privacy.redact_emails, config.privacy.redact_phones] = self.hides;
    }
}
