//! Whether each role's model takes the requests that a round would send it.

use serde_json::{Value, json};
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Checkpoint, Seed, Session};
use skillopt_store::process::find_program;

use crate::{Failure, Job, Optimizer, Result, Workspace, config};

/// Makes one tiny call of the job's real form, with nothing of the user's in it. It gives what the
/// user should know if the model works only in a lesser way.
pub async fn probe(optimizer: &Optimizer, job: Job) -> Result<Vec<String>> {
    let session = optimizer.session(Checkpoint::default());
    match job {
        Job::Actor => skillopt_eval::probe::actor(&session).await?,
        Job::Judge => skillopt_eval::probe::judge(&session).await?,
        _ => proposer(&session).await?,
    }
    // If the trigger's own environment is at fault, the next try says so again.
    optimizer
        .workspace
        .remember_if_beating(|memory| memory.clear_trouble(crate::heartbeat::Part::Model))?;
    Ok(session.notes())
}

async fn proposer(session: &Session) -> Result<(), Failure> {
    let (name, keys): (_, &[_]) = match session.profile(Job::Proposer)?.compact {
        true => ("rule", &["diagnosis", "rule"]),
        false => ("proposal", &["diagnosis", "hypothesis", "text", "operation", "section", "find"]),
    };
    let kind = |key: &str| match key {
        "operation" => FieldKind::Choice(["insert", "replace", "delete"].map(Into::into).into()),
        _ => FieldKind::Text,
    };
    let shape = keys.iter().fold(Shape::new(name), |shape, key| shape.field(*key, kind(key)));
    let messages = prompt::render(include_str!("../../prompts/probe.md"), &json!({"keys": keys}));
    session.ask::<Value>(Job::Proposer, messages, shape, Seed(0)).await.map(drop)
}

/// Finds a `claude` or `codex` that the config names as a model, and that cannot be started.
pub fn check_model_programs(workspace: &Workspace) -> Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    for settings in workspace.config.model.roles() {
        let Some(cli) = settings.cli else { continue };
        let own = settings.cli_path.map(|path| workspace.resolve(&path));
        let name = own.as_ref().map_or(cli.program().into(), |path| path.to_string_lossy());
        let folders = std::env::split_paths(&path);
        if find_program(&name, folders).is_none() {
            let cause = format!("the model's program `{name}` is not there, or cannot be run");
            return Err(config::invalid(workspace.root(), cause).with_hint(format!(
                "install `{cli}`, or give its path in `cli_path` under [model]"
            )));
        }
    }
    Ok(())
}
