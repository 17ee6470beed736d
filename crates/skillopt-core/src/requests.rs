//! The requests on which a description is tested: those that should load the skill, and near ones
//! that should not.

use std::collections::HashSet;

use skillopt_eval::replay::Chooser;

use crate::case::Traces;
use crate::evidence::Evidence;
use crate::findings::triggers::{calls, request};
use crate::findings::{Moment, Subject};
use crate::history::History;
use crate::library::Likeness;
use crate::{Case, FindingKind, Metric, Optimizer, Result, Signal};

/// So many of the newest cases of another skill, and of an instruction file, are looked through.
const OF_A_SKILL: usize = 30;
const OF_A_FILE: usize = 200;
/// Of the requests that loaded the skill well enough, and of the near ones, so many are taken.
const MOST_OF_A_KIND: usize = 15;

/// The bare request as a task of its own. The gate guards praised cases against harm, so those that
/// must not load the skill pass for such.
fn case(from: &Case, request: &str, should_load: bool) -> Case {
    let mut case = Case::new(request, "");
    (case.id, case.timestamp) = (from.id.clone(), from.timestamp);
    case.expected = Some(Chooser::outcome(should_load).into());
    case.user_signal = Some(if should_load { Signal::Satisfied } else { Signal::Praise });
    case
}

pub(crate) fn should_load(case: &Case) -> bool {
    case.expected.as_deref() == Some(Chooser::outcome(true))
}

/// The requests that began the tasks in `turns`, which are newest first. One that calls a skill by
/// name or leans on earlier turns shows nothing of a description.
fn openings<'c>(turns: &'c [Case], skill: &str) -> Vec<&'c Case> {
    let mut tasks = HashSet::new();
    let mut firsts: Vec<_> = turns.iter().rev().filter(|case| tasks.insert(case.task())).collect();
    let is_alone = |case: &Case| case.context.is_empty() || case.extra.contains_key("files");
    firsts.retain(|it| {
        !it.automated
            && !it.has_media
            && is_alone(it)
            && !it.input.starts_with('/')
            && !calls(&it.input, skill)
    });
    firsts.reverse();
    firsts
}

impl Optimizer {
    /// The subject with requests for its evidence, and the choice of a skill for its only metric.
    pub(crate) fn with_requests(&self, subject: Subject, history: &History) -> Result<Subject> {
        let (Subject { skill, evidence, limits, .. }, groups) = (&subject, subject.groups(history));
        let missed = groups.named(&subject.trigger_id()).map_or(&[][..], |group| &group.moments);
        let of_moment = |moment: &Moment| {
            let (request, should_load) = request(moment, &evidence.turns[moment.turn]);
            case(&evidence.turns[moment.turn], request, should_load)
        };
        let mut all: Vec<_> = missed.iter().map(of_moment).collect();
        all.extend(skill.trigger_tests()?.iter().map(|(it, loads)| case(it, &it.input, *loads)));
        let used = openings(&evidence.turns, skill.name()).into_iter().take(MOST_OF_A_KIND);
        all.extend(used.map(|it| case(it, &it.input, true)));
        all.extend(self.near_requests(&subject, &all)?);
        // Where two say different things of a request, the user's word comes first.
        let (mut ids, mut requests) = (HashSet::new(), HashSet::new());
        all.retain(|case| requests.insert(case.input.clone()) && ids.insert(case.id.clone()));

        let metrics = vec![Metric::loads_rightly()];
        let mut requests = Evidence::new(all, &metrics, limits.min_cases, 0);
        requests.redact(&self.workspace.redactor);
        requests.digest.clone_from(&evidence.digest);
        let moved = |moment: &Moment| {
            let mut moved = moment.clone();
            moved.turn =
                requests.turns.iter().position(|it| it.id == evidence.turns[moment.turn].id)?;
            (moved.kind, moved.call, moved.is_sure) = (FindingKind::MissedTrigger, None, true);
            Some(moved)
        };
        let (moments, listing) =
            (missed.iter().filter_map(moved).collect(), Some(self.workspace.listing(None)));
        Ok(Subject { metrics, evidence: requests, moments, listing, ..subject })
    }

    /// The requests of other work that are most like the skill's `own`. Other skills' come first.
    fn near_requests(
        &self,
        Subject { skill, live, evidence, .. }: &Subject,
        own: &[Case],
    ) -> Result<Vec<Case>> {
        let (workspace, mut others) = (&self.workspace, Vec::new());
        let private = Traces::loose(workspace.excluded_turns());
        // A task that used this skill too, or came to, may have been meant for it.
        let tasks: HashSet<_> = evidence.turns.iter().map(Case::task).collect();
        let said = evidence.turns.iter().flat_map(|case| &case.context).map(|turn| &turn.content);
        let said: HashSet<_> = said.collect();
        for other in workspace
            .owners()
            .skills
            .iter()
            .filter(|it| it.dir() != skill.dir() && !workspace.excludes(it))
        {
            let is_file = other.is_instruction_file();
            let mut turns = other.newest_cases(if is_file { OF_A_FILE } else { OF_A_SKILL })?;
            // Authors number their tests alike.
            for mut test in other.tests()? {
                test.id = format!("{}-{}", other.name(), test.id);
                turns.push(test);
            }
            turns.retain(|it| {
                !private.holds(it)
                    && !workspace.uses_excluded(it)
                    && !tasks.contains(it.task())
                    && !said.contains(&it.input)
            });
            turns.iter_mut().for_each(|case| _ = private.scrub(case));
            let wanted =
                other.trigger_tests().unwrap_or_default().into_iter().filter(|(_, loads)| *loads);
            turns.extend(wanted.map(|(case, _)| case));
            let near = openings(&turns, other.name())
                .into_iter()
                .filter(|it| !calls(&it.input, skill.name()));
            others.extend(near.map(|it| (is_file, case(it, &it.input, false))));
        }
        let wanted = own.iter().filter(|it| should_load(it)).map(|it| it.input.as_str());
        let about = wanted.chain([&*live.description()]).collect::<Vec<_>>().join("\n");
        let likeness =
            Likeness::among([&*about].into_iter().chain(others.iter().map(|(_, it)| &*it.input)));
        let nearness = |at: usize| likeness.of(0, at + 1) / if others[at].0 { 2.0 } else { 1.0 };
        let mut order: Vec<_> = (0..others.len()).collect();
        order.sort_by(|&a, &b| nearness(b).total_cmp(&nearness(a)));
        Ok(order.into_iter().take(MOST_OF_A_KIND).map(|at| others[at].1.clone()).collect())
    }
}
