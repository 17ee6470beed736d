//! `skillopt doctor`: checks the set-up, and says how to fix it.

mod checks;

use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;
use skillopt_core::{Error, Result};
use skillopt_store::text::one_line;

use self::checks::Doctor;
use crate::context::{self, Context};
use crate::out;

#[derive(clap::Args)]
#[command(after_help = "It exits with 1 if a check fails.

Example:
  skillopt -w ~/.claude doctor")]
pub struct Args {
    /// Do not try the models, which takes one tiny call for each role
    #[arg(long)]
    no_call: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    Skipped,
    Warning,
    Failed,
}

/// What one check found.
#[derive(Serialize)]
struct Finding {
    status: Status,
    detail: String,
    /// What to do. Every warning and failure has one.
    fix: Option<String>,
}

#[derive(Serialize)]
struct Row {
    check: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

impl Finding {
    fn ok(detail: impl Into<String>) -> Self {
        Self { status: Status::Ok, detail: detail.into(), fix: None }
    }

    fn skipped(detail: impl Into<String>) -> Self {
        Self { status: Status::Skipped, ..Self::ok(detail) }
    }

    fn failed(detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status: Status::Failed, detail: detail.into(), fix: Some(fix.into()) }
    }

    fn warning(detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::failed(detail, fix).mild()
    }

    fn mild(self) -> Self {
        Self { status: Status::Warning, ..self }
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        Self::failed(error.to_string(), error.hint().unwrap_or("fix that, and run this again"))
    }
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let (environment, workspace) = (context::environment()?, context.workspace());
    let mut rows = Vec::new();
    let mut add = |check, findings: Result<Vec<Finding>>| {
        for finding in findings.unwrap_or_else(|error| vec![error.into()]) {
            let row = Row { check, finding };
            if !context.json {
                show(&row);
            }
            rows.push(row);
        }
    };
    match &workspace {
        Ok(workspace) => {
            let doctor = Doctor::new(context, workspace, &environment);
            add("config", Ok(doctor.config()));
            add("approval", doctor.approval());
            add("model", doctor.models(!args.no_call).await);
            add("commands", doctor.commands());
            add("limits", doctor.limits());
            add("skills", doctor.skills());
            let advice = workspace.library_advice().unwrap_or_default().into_iter();
            add("library", Ok(advice.map(|it| Finding::warning(it.finding, it.fix)).collect()));
            add("transcripts", doctor.transcripts());
            add("trigger", doctor.trigger().await);
            add("heartbeat", doctor.heartbeat());
        }
        Err(error) if error.kind() == skillopt_core::ErrorKind::NotFound => {
            add("config", Err(error.clone().with_hint("run `skillopt init`, or use --workspace")));
        }
        Err(error) => add("config", Err(error.clone())),
    }
    let is_well = rows.iter().all(|row| row.finding.status != Status::Failed);
    if context.json {
        let root = workspace.ok().map(|workspace| workspace.root().display().to_string());
        out::json(&json!({"ok": is_well, "workspace": root, "checks": rows}));
    }
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show(Row { check, finding }: &Row) {
    let (style, mark) = match finding.status {
        Status::Ok => (out::PLAIN, "ok"),
        Status::Skipped => (out::DIM, "skip"),
        Status::Warning => (out::NOTICE, "warn"),
        Status::Failed => (out::BAD, "FAIL"),
    };
    out::styled(style, format_args!("{mark:4}  {check:11}  {}", one_line(&finding.detail)));
    finding.fix.iter().for_each(|fix| out::line(format_args!("{:19}fix: {}", "", one_line(fix))));
}
