//! `skillopt record`: stores the cases on stdin.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::read_cases_in_batches;
use skillopt_core::{Case, Error, Result, Workspace};
use skillopt_store::text::count;

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"skill":"news","input":"AI news?","output":"…","user_signal":"negative"}' | skillopt record"#)]
pub struct Args {
    /// The skill of cases that name none
    skill: Option<String>,
}

const STDIN: &str = "stdin";
/// More bad lines than this are only counted.
const MAX_PROBLEMS: usize = 1_000;

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let workspace = context.recording(context.workspace()?);
    if std::io::stdin().is_terminal() {
        out::aside(out::DIM, "reading", "one JSON case per line; end with Ctrl-D");
    }
    let (mut recorded, mut problems, mut bad) = (Vec::new(), Vec::new(), 0);
    let read = read_cases_in_batches(std::io::stdin().lock(), |batch| {
        let (ids, found) = store(&workspace, args.skill.as_deref(), batch);
        recorded.extend(ids);
        bad += found.len();
        problems.extend(found.into_iter().take(MAX_PROBLEMS - problems.len()));
    });
    read.map_err(|e| Error::io("read", Path::new(STDIN), &e))?;
    out::problems(&problems);
    if context.json {
        out::json(&json!({"recorded": recorded.len(), "ids": recorded, "problems": problems}));
    } else if problems.is_empty() {
        out::line(format_args!("Recorded {}.", count(recorded.len(), "case")));
    } else {
        let (recorded, bad) = (count(recorded.len(), "case"), count(bad, "line"));
        out::line(format_args!("Recorded {recorded}; {bad} could not be."));
    }
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives the ids of the stored cases, and a problem for every other line.
fn store(
    workspace: &Workspace,
    skill: Option<&str>,
    batch: Vec<(usize, Result<Case>)>,
) -> (Vec<String>, Vec<Error>) {
    let mut by_skill: BTreeMap<String, Vec<(usize, Case)>> = BTreeMap::new();
    let mut problems = Vec::new();
    for (line, case) in batch {
        match case.map(|case| (case.skill.clone().or(skill.map(Into::into)), case)) {
            Ok((Some(skill), case)) => by_skill.entry(skill).or_default().push((line, case)),
            Ok((None, _)) => problems.push(
                Error::invalid("the case names no skill")
                    .at_line(line)
                    .in_file(STDIN)
                    .with_hint("add \"skill\", or name the skill after `record`"),
            ),
            Err(problem) => problems.push(problem.in_file(STDIN)),
        }
    }
    let (mut recorded, mut by_skill) = (Vec::new(), Vec::from_iter(by_skill));
    // First, so that the same turns are never stored under another skill's name.
    by_skill.sort_by_cached_key(|(name, _)| {
        !workspace.skill(name).is_ok_and(|it| workspace.excludes(&it))
    });
    for (name, cases) in by_skill {
        let (lines, cases): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        match workspace.skill(&name).and_then(|skill| workspace.record(&skill, cases)) {
            Ok(ids) if ids.is_empty() => {
                out::aside(
                    out::DIM,
                    "not recorded",
                    format_args!("{name} is excluded, or the turn used a skill that is"),
                );
            }
            Ok(ids) => recorded.extend(ids),
            Err(error) => problems.extend(lines.into_iter().map(|line| {
                let hint = error.hint().unwrap_or_default();
                Error::new(error.kind(), error.to_string())
                    .in_file(STDIN)
                    .at_line(line)
                    .with_hint(hint)
            })),
        }
    }
    problems.sort_by_key(Error::line);
    (recorded, problems)
}
