//! `spec run` and `spec resume`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;
use skillopt_core::Result;
use skillopt_model::client::{ApiKey, Endpoint, Model, OpenAiModel};
use skillopt_spec::{Activity, Answer, Project, Reason, RunStatus, Runner};
use skillopt_store::redact::Redactor;
use skillopt_store::text::shell_word;

use super::show;
use crate::context::{self, Context, refuse_if_nested};
use crate::{out, progress};

/// Status 1 is that of a pause or an error, and 2 is for wrong usage.
const UNCHECKED: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "It exits with 0 when the spec is done, with 3 if it ends unchecked, and with 1 if it pauses."
)]
pub struct Start {
    /// The spec [default: each one in the spec folder]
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
        return Ok(conclude(context, runner.run(file, args.fresh).await?));
    }
    let (mut runs, mut blocked) = (Vec::new(), Vec::new());
    for file in project.waiting_specs()? {
        if let Some(other) = runner.blocker(&file)? {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            out::aside(
                out::NOTICE,
                "note",
                format!("{name} waits for run {other}, which is paused in its way"),
            );
            blocked.push(name);
            continue;
        }
        let run = runner.run(&file, args.fresh).await?;
        notify(context, &run);
        if !context.json {
            show::outcome(&run);
        }
        // What stopped this one would stop the next, or its changes would pass for the user's.
        let stops_all = run
            .brief
            .as_ref()
            .is_some_and(|it| it.reason.is_outage() || it.reason == Reason::ChangedMeanwhile);
        runs.push(run);
        if stops_all {
            break;
        }
    }
    if context.json {
        out::json(&json!({"runs": runs, "blocked": blocked}));
    } else if runs.is_empty() && blocked.is_empty() {
        out::line("No spec is waiting.");
    }
    Ok(if blocked.is_empty() { exit_code(&runs) } else { ExitCode::FAILURE })
}

pub async fn resume(context: &Context, args: Resume) -> Result<ExitCode> {
    let answer = Answer { text: args.answer, approve: args.approve };
    let run =
        runner(context, &super::project(context)?)?.resume(args.run.as_deref(), &answer).await?;
    Ok(conclude(context, run))
}

pub async fn accept(context: &Context, id: Option<&str>) -> Result<ExitCode> {
    Ok(conclude(context, runner(context, &super::project(context)?)?.accept(id).await?))
}

fn conclude(context: &Context, run: RunStatus) -> ExitCode {
    notify(context, &run);
    if context.json {
        out::json(&run)
    } else {
        show::outcome(&run)
    }
    exit_code(&[run])
}

/// A script must not take a paused or an unchecked run for a finished one.
fn exit_code(runs: &[RunStatus]) -> ExitCode {
    let all = |allowed: &[Activity]| runs.iter().all(|run| allowed.contains(&run.status));
    match () {
        () if all(&[Activity::Done]) => ExitCode::SUCCESS,
        () if all(&[Activity::Done, Activity::Unchecked]) => UNCHECKED.into(),
        () => ExitCode::FAILURE,
    }
}

/// Has the next heartbeat tell of the run, unless a person is watching it. An agent may read the
/// notice, so it has no words of the spec, a model or a command.
fn notify(context: &Context, run: &RunStatus) {
    let is_watched =
        std::io::stdout().is_terminal() || run.summary.as_ref().is_some_and(|it| it.is_accepted);
    let Some((workspace, here)) =
        context.workspace().ok().zip(context::here().ok()).filter(|_| !is_watched)
    else {
        return;
    };
    let (id, here) = (shell_word(&run.run), shell_word(&here.to_string_lossy()));
    let state = match run.status {
        Activity::Done => "is done",
        Activity::Unchecked => "has ended unchecked, and waits for you to accept it",
        _ => "is paused, and needs you",
    };
    let text =
        format!("The spec run {id} {state}. `cd {here} && skillopt spec status {id}` says more.");
    if let Err(error) =
        workspace.notify(&format!("spec {id} {} {}", run.started_at, run.trail.len()), &text)
    {
        out::aside(out::NOTICE, "note", format!("no heartbeat will tell of this run: {error}"));
    }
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
