//! `spec run` and `spec resume`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;
use skillopt_core::Result;
use skillopt_model::client::{ApiKey, Endpoint, Model, OpenAiModel};
use skillopt_spec::{Activity, Answer, Project, RunStatus, Runner};
use skillopt_store::redact::Redactor;

use super::show;
use crate::context::{Context, refuse_if_nested};
use crate::{out, progress};

#[derive(clap::Args)]
pub struct Start {
    /// The spec [default: each one in the spec folder, until one pauses]
    file: Option<PathBuf>,
    /// Record the run as a case of this skill [default: `agent.skill` in config.yaml]
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Start anew from the workspace as it is, even if a run of this spec is unfinished
    #[arg(long)]
    fresh: bool,
}

#[derive(clap::Args)]
pub struct Resume {
    /// The run's id or number [default: the latest that is unfinished]
    run: Option<String>,
    /// What to tell the coding CLI
    #[arg(long, value_name = "TEXT")]
    answer: Option<String>,
    /// Allow what the brief asks about
    #[arg(long)]
    approve: bool,
}

pub async fn start(context: &Context, args: Start) -> Result<ExitCode> {
    let project = super::project(context)?;
    let mut runner = runner(context, &project)?;
    if let Some(skill) = args.skill.as_deref().or(project.skill()) {
        runner = runner.for_skill(&context.workspace()?, skill)?;
    }
    if let Some(file) = &args.file {
        return Ok(conclude(context, &runner.run(file, args.fresh).await?));
    }
    let (mut runs, mut code) = (Vec::new(), ExitCode::SUCCESS);
    for file in project.waiting_specs()? {
        let run = runner.run(&file, args.fresh).await?;
        if !context.json {
            show::outcome(&run);
        }
        let is_done = run.status == Activity::Done;
        runs.push(run);
        if !is_done {
            code = ExitCode::FAILURE;
            break;
        }
    }
    if context.json {
        out::json(&json!({"runs": runs}));
    } else if runs.is_empty() {
        out::line("No spec is waiting.");
    }
    Ok(code)
}

pub async fn resume(context: &Context, args: Resume) -> Result<ExitCode> {
    let answer = Answer { text: args.answer, approve: args.approve };
    let run =
        runner(context, &super::project(context)?)?.resume(args.run.as_deref(), &answer).await?;
    Ok(conclude(context, &run))
}

/// A script must not take a paused run for a finished one.
fn conclude(context: &Context, run: &RunStatus) -> ExitCode {
    if context.json {
        out::json(run)
    } else {
        show::outcome(run)
    }
    if run.status == Activity::Done { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn runner(context: &Context, project: &Project) -> Result<Runner> {
    refuse_if_nested("run a spec")?;
    context.end_in_good_order();
    let runner = Runner::new(project.clone()).with_planner(planner(project)?);
    let key = project.planner_key_variable().and_then(|name| std::env::var(name).ok());
    let redactor = key.into_iter().fold(redactor(), Redactor::with_literal);
    Ok(runner.with_redactor(redactor).on_progress(progress::say))
}

/// Also hides the keys in the environment, which a failing test may print.
pub fn redactor() -> Redactor {
    let is_secret =
        |name: &str| ["_KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|end| name.ends_with(end));
    let secrets = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_secret));
    secrets
        .filter_map(|(_, value)| value.into_string().ok())
        .fold(Redactor::default(), Redactor::with_literal)
}

/// A name alone sends nothing anywhere: it takes a server too. A key goes only to its own server.
fn planner(project: &Project) -> Result<Option<Arc<dyn Model>>> {
    let env = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let Some(settings) = project.planner() else { return Ok(None) };
    let usual_key = settings.base_url.is_none().then(|| "OPENAI_API_KEY".to_owned());
    let Some(url) = settings.base_url.or_else(|| env("OPENAI_BASE_URL")) else {
        let note =
            format!("`{}` is not used: set `planner_base_url` or OPENAI_BASE_URL", settings.model);
        out::aside(out::DIM, "note", note);
        return Ok(None);
    };
    let mut endpoint = Endpoint::new(url, settings.model);
    endpoint.key_env = settings.api_key_env.or(usual_key);
    endpoint.api_key = endpoint.key_env.as_deref().and_then(env).map(ApiKey::new);
    Ok(Some(Arc::new(OpenAiModel::new(endpoint)?)))
}
