//! What models made of a skill's moments. It may quote chat, so it lies with the cases, and each
//! line names the cases with which it is deleted.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillopt_eval::{Need, Step};
use skillopt_store::{fs, journal};

use crate::case::reaction_keys;
use crate::{Case, History, Result, Signal, SignalSource, Skill};

const FORMAT: u64 = 1;

fn append(skill: &Skill, path: &Path, line: &impl Serialize) -> Result<()> {
    skill.owner().prepare_eval()?;
    fs::create_private_dir(&skill.findings_dir())?;
    journal::append_cached(path, FORMAT, line)
}

/// What a moment turned out to be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "shows", rename_all = "snake_case")]
pub enum Reading {
    /// Something that would hold next time too.
    Need {
        /// The id of the finding that it joins or begins.
        finding: String,
        /// What should hold.
        need: String,
        /// Where that applies.
        step: Step,
        /// The further file in which the fix belongs, if not in the target itself.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        file: Option<String>,
        /// The id of a finding that asks for the opposite.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        against: Option<String>,
    },
    /// The skill should have loaded and did not, or the other way round.
    MissedTrigger,
    /// The user rejects the work, and does not say why.
    Unexplained,
    /// A fault of the skill's work that concerns this request alone.
    OneOff,
    /// Nothing about the skill's work.
    OtherWork,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Read {
    moment: String,
    cases: Vec<String>,
    #[serde(flatten)]
    reading: Reading,
}

/// What the user has said of a finding or a moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Decided {
    finding: String,
    cases: Vec<String>,
    /// Their own wording of the need. With none, it is dismissed.
    need: Option<String>,
}

/// What a model and the user have made of a skill's moments.
#[derive(Debug, Clone, Default)]
pub struct Readings {
    /// By the moment's key, each with its place in the order of reading.
    read: HashMap<String, (usize, Read)>,
    /// The last [`Decided::need`] of each finding.
    decided: HashMap<String, Option<String>>,
}

impl Readings {
    pub fn open(skill: &Skill) -> Result<Self> {
        let lines = journal::read_versioned::<Read>(&skill.findings_files()[0], FORMAT)?;
        let mut this = Self::default();
        lines.into_iter().for_each(|line| this.note(line));
        let decided = journal::read_versioned::<Decided>(&skill.findings_files()[2], FORMAT)?;
        this.decided = decided.into_iter().map(|it| (it.finding, it.need)).collect();
        Ok(this)
    }

    /// Stores that the user has reworded a finding, whose wording goes with `cases`, or dismissed it.
    pub(super) fn decide(
        skill: &Skill,
        finding: &str,
        cases: Vec<String>,
        need: Option<String>,
    ) -> Result<()> {
        append(skill, &skill.findings_files()[2], &Decided { finding: finding.into(), cases, need })
    }

    /// Whether the moment, or the finding that it has joined, is dismissed.
    pub(super) fn is_dismissed(&self, key: &str) -> bool {
        let is_it = |id: &str| self.decided.get(id) == Some(&None);
        is_it(key) || matches!(self.get(key), Some(Reading::Need { finding, .. }) if is_it(finding))
    }

    /// If two processes read one moment, the first stands.
    fn note(&mut self, line: Read) {
        let place = self.read.len();
        self.read.entry(line.moment.clone()).or_insert((place, line));
    }

    pub(super) fn add(
        &mut self,
        skill: &Skill,
        key: &str,
        cases: Vec<String>,
        reading: Reading,
    ) -> Result<()> {
        let line = Read { moment: key.into(), cases, reading };
        append(skill, &skill.findings_files()[0], &line)?;
        self.note(line);
        Ok(())
    }

    /// Whether the user has dismissed the finding, or worded it.
    pub(super) fn is_decided(&self, finding: &str) -> bool {
        self.decided.contains_key(finding)
    }

    /// The pairs of findings that ask for opposite things, each in both orders.
    pub(super) fn opposites(&self) -> Vec<[&str; 2]> {
        let pairs = self.read.values().filter_map(|(_, it)| match &it.reading {
            Reading::Need { finding, against, .. } => Some([&**finding, against.as_deref()?]),
            _ => None,
        });
        pairs.flat_map(|[a, b]| [[a, b], [b, a]]).collect()
    }

    pub(super) fn get(&self, key: &str) -> Option<&Reading> {
        self.read.get(key).map(|(_, line)| &line.reading)
    }

    /// The cases whose words may have found their way into a finding's need.
    pub(crate) fn sources(&self, finding: &str) -> impl Iterator<Item = &String> {
        self.of(finding).flat_map(|it| &it.cases)
    }

    /// The part that a finding's first reading named, if it has had one.
    pub(super) fn first_file(&self, finding: &str) -> Option<Option<String>> {
        match &self.of(finding).next()?.reading {
            Reading::Need { file, .. } => Some(file.clone()),
            _ => None,
        }
    }

    /// The part in which a finding's fix belongs: the one that all its readings name.
    pub(super) fn file_of(&self, finding: &str) -> Option<String> {
        let first = self.first_file(finding)??;
        let differs = |(_, it): &(_, Read)| matches!(&it.reading, Reading::Need { finding: id, file, .. } if id == finding && file.as_ref() != Some(&first));
        (!self.read.values().any(differs)).then_some(first)
    }

    /// A finding's readings, in their order.
    fn of(&self, finding: &str) -> impl Iterator<Item = &Read> {
        let is_of_it = |it: &&(_, Read)| matches!(&it.1.reading, Reading::Need { finding: id, .. } if id == finding);
        let mut own: Vec<_> = self.read.values().filter(is_of_it).collect();
        own.sort_by_key(|(place, _)| place);
        own.into_iter().map(|(_, it)| it)
    }

    /// Each finding's id and need, in the user's words or those of its first reading, oldest first.
    pub(crate) fn needs(&self) -> Vec<(&str, &str)> {
        let mut all: Vec<_> = self.read.values().collect();
        all.sort_by_key(|(place, _)| *place);
        let mut needs: Vec<(&str, &str)> = Vec::new();
        for (_, Read { reading, .. }) in all {
            if let Reading::Need { finding, need, .. } = reading
                && needs.iter().all(|(known, _)| known != finding)
            {
                needs.push((
                    finding,
                    self.decided.get(finding).and_then(Option::as_ref).unwrap_or(need),
                ));
            }
        }
        needs
    }

    /// Leaves as complaints only the reactions that concern the skill: those that a model found
    /// to, and unread ones that code is sure of. A person's label stands. The file is not changed.
    pub fn relabel(&self, skill: &Skill, cases: &mut [Case]) {
        let skill = &skill.first_name();
        for case in cases.iter_mut().filter(|it| it.signal_source != Some(SignalSource::Person)) {
            let keys = if self.read.is_empty() { Vec::new() } else { reaction_keys(skill, case) };
            let weight = |it: &Option<&Reading>| (*it != Some(&Reading::OtherWork), it.is_some());
            let reading = keys.iter().map(|key| self.get(key)).max_by_key(weight).flatten();
            case.user_signal = match (reading, case.is_complaint()) {
                (None, true) if case.signal_source == Some(SignalSource::Guess) => None,
                (Some(Reading::OtherWork), true) => Some(Signal::Satisfied),
                (Some(Reading::Need { .. }), false) => Some(Signal::FollowUpQuestion),
                _ => case.user_signal,
            };
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Checked {
    finding: String,
    cases: Vec<String>,
    /// The judge that it was tried with.
    judge: String,
    need: Need,
}

/// The checks that have passed their own test, oldest first.
pub struct Checks {
    all: Vec<Checked>,
    readings: Readings,
}

impl Checks {
    pub fn open(skill: &Skill) -> Result<Self> {
        let all = journal::read_versioned(&skill.findings_files()[1], FORMAT)?;
        Ok(Self { all, readings: Readings::open(skill)? })
    }

    /// The needs that kept edits were proven on, newest first. A user who has changed their mind
    /// is not held to the old wish: it is left out if a later keep, or the finding `next`, opposes it.
    pub fn of_keeps(&self, history: &History, next: Option<&str>) -> Vec<Need> {
        let (opposites, keeps) = (self.readings.opposites(), history.keeps());
        let (mut later, mut needs) = (Vec::from_iter(next), Vec::new());
        for id in keeps.iter().rev().filter_map(|keep| keep.finished.report.finding.as_deref()) {
            if later.iter().any(|&new| opposites.contains(&[new, id])) {
                continue;
            }
            later.push(id);
            let checked = self.all.iter().rfind(|it| it.finding == id);
            needs.extend(checked.map(|it| it.need.clone()).filter(|it| !needs.contains(it)));
        }
        needs
    }

    /// A finding's need, if its check was tried on these very cases with this judge.
    pub fn tried(&self, finding: &str, cases: &[String], judge: &str) -> Option<&Need> {
        let is_it = |it: &&Checked| it.finding == finding && it.cases == cases && it.judge == judge;
        self.all.iter().rfind(is_it).map(|it| &it.need)
    }

    pub fn add(
        skill: &Skill,
        finding: &str,
        cases: Vec<String>,
        judge: &str,
        need: Need,
    ) -> Result<()> {
        let line = Checked { finding: finding.into(), cases, judge: judge.into(), need };
        append(skill, &skill.findings_files()[1], &line)
    }
}
