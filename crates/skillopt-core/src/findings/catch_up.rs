//! Reads the unread moments of a skill, and stores what they show.

use std::collections::{BTreeSet, HashSet};

use skillopt_model::session::{Next, Session};
use skillopt_store::text::count;

use super::reader::{InView, Reader, Target};
use super::store::{Reading, Readings};
use super::{Moment, Subject};
use crate::skill::Scope;
use crate::{Failure, Result, Skill, Spent};

/// One run reads so many moments of a skill. The rest wait for the next.
const MOST_MOMENTS: usize = 40;
/// After so many failures in a row the model is taken to be unable.
const MOST_FAILURES: usize = 2;
/// A moment is compared with so many of the newest needs, and its fix may go to so many parts.
const NEEDS_SHOWN: usize = 12;
const PARTS_SHOWN: usize = 8;

fn reader<'a>(session: &'a Session, subject: &'a Subject) -> Reader<'a> {
    let Subject { skill, live, evidence, .. } = subject;
    let target =
        Target { name: skill.name(), text: live.text(), is_file: skill.is_instruction_file() };
    Reader::new(session, target, &evidence.turns)
}

/// The likely cost of reading `unread`.
pub fn estimate(session: &Session, subject: &Subject, unread: &[Moment]) -> Result<Spent> {
    if unread.is_empty() {
        return Ok(Spent::default());
    }
    let reader = reader(session, subject);
    unread.iter().take(MOST_MOMENTS).map(|moment| reader.estimate(moment)).sum()
}

/// Reads the skill's unread moments, `first` before all, and stores each reading at once.
pub async fn read(
    session: &Session,
    subject: &Subject,
    first: Option<&str>,
) -> Result<(), Failure> {
    let mut unread = subject.groups(&subject.skill.recent_history()?).unread;
    unread.sort_by_key(|moment| Some(moment.key.as_str()) != first);
    unread.truncate(MOST_MOMENTS);
    if unread.is_empty() {
        return Ok(());
    }
    session.step(format!("Reading {} of {}", count(unread.len(), "moment"), subject.skill.name()));
    let reader = reader(session, subject);
    let parts = subject.skill.possible_parts().into_iter();
    let mut parts: Vec<_> = parts.map(|part| (part.clone(), part.scope())).collect();
    parts.sort_by_key(|(_, scope)| matches!(scope, Scope::Always));
    let (mut readings, mut failures) = (subject.readings.clone(), Vec::new());
    // One after the other, since each may join a finding that the last one began.
    for (done, moment) in unread.iter().enumerate() {
        session.scored(done, unread.len());
        let shown: Vec<_> =
            subject.moments.iter().filter(|it| it.key == moment.key).take(2).collect();
        let files = in_view(&parts, &shown, subject);
        match reader.read(&shown, &files, &known(&readings)).await {
            Ok(mut reading) => {
                if let Reading::Need { finding, file, .. } = &mut reading {
                    // A finding stays in its file for as long as that is in view.
                    if let Some(first) = readings.first_file(finding) {
                        *file = first.filter(|first| files.iter().any(|it| it.name == *first));
                    }
                    file.iter().try_for_each(|path| subject.skill.part(path).prepare_eval())?;
                }
                let cases: BTreeSet<_> =
                    shown.iter().map(|it| &subject.evidence.turns[it.turn].id).collect();
                let cases = cases.into_iter().cloned().collect();
                readings.add(&subject.skill, &moment.key, cases, reading)?;
                failures.clear();
            }
            Err(failure) if failure.next() == Next::Stop || failures.len() + 1 >= MOST_FAILURES => {
                return Err(failure);
            }
            Err(failure) => failures.push(failure),
        }
    }
    session.scored(unread.len(), unread.len());
    failures.pop().map_or(Ok(()), Err)
}

/// The parts that the agent had in view in the tasks of all these moments, the narrowest first.
fn in_view(parts: &[(Skill, Scope)], shown: &[&Moment], subject: &Subject) -> Vec<InView> {
    let turns = &subject.evidence.turns;
    let tasks: HashSet<_> = shown.iter().map(|moment| turns[moment.turn].task()).collect();
    let holds =
        |scope: &Scope, task: &str| turns.iter().any(|it| it.task() == task && scope.holds_in(it));
    let seen = parts.iter().filter(|(_, scope)| tasks.iter().all(|task| holds(scope, task)));
    let file = |(part, scope): &(Skill, Scope)| {
        let (name, text) = (part.part_path()?.into(), part.read().ok()?.body());
        Some(InView { name, about: scope.in_words(), text })
    };
    seen.filter_map(file).take(PARTS_SHOWN).collect()
}

/// The newest findings' ids and needs.
fn known(readings: &Readings) -> Vec<(&str, &str)> {
    let mut all = readings.needs();
    all.split_off(all.len().saturating_sub(NEEDS_SHOWN))
}
