//! Spec runs, and whether their lessons pay off.

use serde_json::{Value, json};
use skillopt_core::Result;
use skillopt_spec::{Activity, Lesson, Project, RunStatus, Standing, State};

use super::{BUSY_SECONDS, Label, PageBody, View, gist, long};
use crate::links::{Options, Place};

const RUNS_A_PAGE: usize = 25;
const LESSONS_A_PAGE: usize = 30;
const WEEKS_SHOWN: usize = 12;

impl View<'_> {
    /// A damaged lessons store is one of the page's problems, and the runs are shown all the same.
    pub fn specs(&self, project: Option<&Project>, options: &Options) -> Result<PageBody> {
        let (runs, mut problems) =
            project.map(Project::runs).map(|all| (all.runs, all.problems)).unwrap_or_default();
        let read = |project: &Project| -> Result<_> {
            Ok((project.report()?, project.lessons_if_any()?.list(None, usize::MAX)?))
        };
        let learned = project.and_then(|project| read(project).map_err(|e| problems.push(e)).ok());
        let figures = learned.map(|(report, lessons)| {
            let link = |page| {
                let options = Options { lessons: Some(page), ..options.filters() };
                self.links.with(&Place::Specs, &options) + "#lessons"
            };
            let size = self.part_size(LESSONS_A_PAGE, lessons.len());
            let (part, paging) = self.part(options.lessons, lessons.len(), size, link);
            json!({
                "rates": report.rates, "counts": report.lessons,
                "weeks": report.weeks.iter().rev().take(WEEKS_SHOWN).rev().collect::<Vec<_>>(),
                "lessons": self.private(lessons[part].iter().map(lesson).collect::<Vec<_>>()),
                "paging": paging,
            })
        });
        let size = self.part_size(RUNS_A_PAGE, runs.len());
        let (part, paging) = self.paging(&Place::Specs, options, runs.len(), size);
        let rows = runs.iter().rev().skip(part.start).take(part.len());
        let paused = runs
            .iter()
            .rev()
            .filter(|run| matches!(run.status, Activity::Paused | Activity::Unchecked));
        let values = json!({
            "paused": paused.map(|run| self.run_row(run)).collect::<Vec<_>>(),
            "runs": rows.map(|run| self.run_row(run)).collect::<Vec<_>>(), "paging": paging,
            "is_set_up": project.is_some_and(Project::is_set_up),
            "figures": figures, "problems": self.problems(&problems),
        });
        self.page_body(&Place::Specs, "Spec runs".into(), "specs.html", &values)
    }

    pub fn spec_run(&self, run: &RunStatus) -> Result<PageBody> {
        let place = Place::SpecRun(run.run.clone());
        let trail = run.trail.iter().map(|entry| {
            let tone = match entry.state {
                State::Failed => "bad",
                State::Passed | State::Done => "good",
                State::Advised | State::Repaired => "wait",
                _ => "quiet",
            };
            let note = self.private(long(&entry.note));
            json!({"at": entry.at, "label": Label::new(entry.state, tone), "note": note})
        });
        let is_running = run.status == Activity::Running && self.links.is_live();
        let values = json!({
            "run": self.run_row(run), "back": self.links.to(&Place::Specs),
            "trail": trail.collect::<Vec<_>>(), "steps": self.private(&run.steps),
            "summary": self.private(&run.summary), "status": run.status, "next": run.next,
        });
        let page_body = self.page_body(&place, run.title.clone(), "spec_run.html", &values)?;
        Ok(PageBody { refresh: is_running.then_some(BUSY_SECONDS), ..page_body })
    }

    /// A brief is private, since it quotes the coding agent and the tests.
    fn run_row(&self, run: &RunStatus) -> Value {
        let tone = match run.status {
            Activity::Done => "good",
            Activity::Paused | Activity::Unchecked => "wait",
            Activity::Running => "busy",
            _ => "quiet",
        };
        json!({
            "id": run.run, "title": run.title, "link": self.links.to(&Place::SpecRun(run.run.clone())),
            "label": Label::new(run.status, tone), "state": run.state.to_string(), "at": run.started_at,
            "repairs": run.repairs, "first_try": run.first_try, "not_checked": run.not_checked,
            "brief": self.private(&run.brief),
        })
    }
}

fn lesson(lesson: &Lesson) -> Value {
    let tone = match lesson.status {
        Standing::Active => "good",
        Standing::Probation => "wait",
        Standing::Retired => "quiet",
    };
    let signature = &lesson.error_signature;
    json!({
        "id": lesson.id, "gist": gist(&format!("{}: {}", signature.error_type, signature.keyword)).0,
        "label": Label::new(lesson.status, tone), "hits": lesson.hit_count, "misses": lesson.miss_count,
        "failure": long(&lesson.trigger_context), "solution": long(&lesson.solution),
        "source": lesson.source_spec, "at": lesson.created_at,
    })
}
