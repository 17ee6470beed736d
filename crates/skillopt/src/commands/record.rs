//! `skillopt record`: stores the cases on stdin.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use serde_json::json;
use skillopt_base::text::count;
use skillopt_core::{Case, Error, Result, read_cases};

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

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    if std::io::stdin().is_terminal() {
        out::aside(out::DIM, "reading", "one JSON case per line; end with Ctrl-D");
    }
    let read =
        read_cases(std::io::stdin().lock()).map_err(|e| Error::io("read", Path::new(STDIN), &e))?;
    let mut by_skill: BTreeMap<String, Vec<(usize, Case)>> = BTreeMap::new();
    let mut problems = Vec::new();
    for (line, case) in read {
        match case.map(|case| (case.skill.clone().or(args.skill.clone()), case)) {
            Ok((Some(skill), case)) => by_skill.entry(skill).or_default().push((line, case)),
            Ok((None, _)) => problems.push(
                Error::invalid("the case names no skill")
                    .at_line(line)
                    .in_file(STDIN)
                    .with_hint("add \"skill\", or run `skillopt record <skill>`"),
            ),
            Err(problem) => problems.push(problem.in_file(STDIN)),
        }
    }
    let mut recorded = Vec::new();
    for (name, cases) in by_skill {
        let (lines, cases): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        match workspace.skill(&name).and_then(|skill| workspace.record(&skill, cases)) {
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
    out::problems(&problems);
    if context.json {
        out::json(&json!({"recorded": recorded.len(), "ids": recorded, "problems": problems}));
    } else if problems.is_empty() {
        out::line(format_args!("Recorded {}.", count(recorded.len(), "case")));
    } else {
        let (recorded, bad) = (count(recorded.len(), "case"), count(problems.len(), "line"));
        out::line(format_args!("Recorded {recorded}; {bad} could not be."));
    }
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
