//! The status for a process that asks again and again, and must write nothing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use chrono::{Local, NaiveDate};
use skillopt_store::threads::lock;

use super::{Cache, SkillStatus, Standing, Status};
use crate::{Case, Optimizer, Result, Skill};

/// A skill's trend covers so many days.
pub const DAYS_SHOWN: usize = 14;

/// A local day, with how many users corrected an answer, asked for more, and were content.
pub type Day = (NaiveDate, [usize; 3]);

/// Keeps the status cache in memory.
#[derive(Default)]
pub struct StatusReader(Mutex<Option<Cache>>);

/// A workspace's [`Status`], and more on each skill.
#[derive(Debug)]
pub struct Snapshot {
    /// As `skillopt status` gives it.
    pub status: Status,
    /// One for each of its skills, in their order.
    pub glances: Vec<SkillSnapshot>,
}

/// A skill, and its last days of use.
#[derive(Debug)]
pub struct SkillSnapshot {
    /// The skill.
    pub skill: Skill,
    /// Oldest first.
    pub days: Vec<Day>,
}

impl StatusReader {
    /// Every skill, worst first.
    pub fn survey(&self, optimizer: &Optimizer) -> Result<Snapshot> {
        let crate::Skills { skills, mut problems } = optimizer.workspace.targets();
        let mut standings = self.standings(optimizer, &skills)?;
        optimizer.rank(&mut standings, &mut problems);
        let by_name: HashMap<_, _> = skills.iter().map(|skill| (skill.name(), skill)).collect();
        let glance = |standing: &mut Standing| SkillSnapshot {
            skill: by_name[standing.row.name.as_str()].clone(),
            days: std::mem::take(&mut standing.days),
        };
        let glances = standings.iter_mut().map(glance).collect();
        Ok(Snapshot { status: optimizer.status_of(standings, problems)?, glances })
    }

    /// One skill's row, without the rates, which depend on the other skills.
    pub fn status_of(&self, optimizer: &Optimizer, skill: &Skill) -> Result<SkillStatus> {
        let (workspace, mut one) =
            (&optimizer.workspace, self.standings(optimizer, std::slice::from_ref(skill))?);
        Ok(optimizer.row_now(one.remove(0), &workspace.limits()?, &workspace.ledger().day()?))
    }

    fn standings(&self, optimizer: &Optimizer, skills: &[Skill]) -> Result<Vec<Standing>> {
        let limits = optimizer.workspace.limits()?;
        let (setting, mut held) = (optimizer.setting(&limits), lock(&self.0));
        held.take_if(|cache| cache.setting != setting);
        let cache =
            held.get_or_insert_with(|| Cache::open(&optimizer.workspace.state_dir(), setting));
        let standings = cache.get(skills, |skill| optimizer.standing(skill, &limits));
        standings.iter().for_each(|standing| cache.keep(standing));
        Ok(standings)
    }
}

/// The last days on which users reacted.
pub(super) fn days(cases: &[Case]) -> Vec<Day> {
    let mut days = BTreeMap::<_, [usize; 3]>::new();
    for (time, signal) in cases.iter().filter_map(|case| case.timestamp.zip(case.reaction())) {
        let day = days.entry(time.with_timezone(&Local).date_naive()).or_default();
        day[(signal.score().min(1) + 1) as usize] += 1;
    }
    let older = days.len().saturating_sub(DAYS_SHOWN);
    days.into_iter().skip(older).collect()
}
