//! What a config will mean: who gets chat text, and what a day may cost.

use serde::Serialize;
use skillopt_core::{DayCap, Destination};
use skillopt_core::{Job, Mode, Result, Workspace};
use skillopt_hosts::Environment;
use skillopt_store::text::count;

use crate::{context, out};

#[derive(Serialize)]
pub struct Outlook {
    pub mode: Mode,
    pub recipients: Vec<Recipient>,
    day: DayCap,
}

/// One model that will be sent chat text.
#[derive(Serialize)]
pub struct Recipient {
    model: String,
    jobs: Vec<String>,
    /// Who runs it.
    pub provider: String,
    /// Where its key is.
    key: Option<String>,
    warning: Option<String>,
}

/// Who gets what is sent to `destination`.
pub fn recipient(destination: &Destination, environment: &Environment) -> String {
    match destination {
        Destination::Server { address, proxy: Some(proxy), .. } => {
            format!("{address} through the proxy {proxy}")
        }
        Destination::Server { address, .. } if address.is_local() => {
            format!("{address} on this machine")
        }
        Destination::Server { address, .. } => address.to_string(),
        Destination::Cli { cli, .. } => {
            format!("{} through `{cli}`", environment.cli_provider(*cli))
        }
        Destination::InProcess => "this program, and no further".into(),
    }
}

/// A key that only a shell has works by hand, and then fails unattended.
pub fn variable_warning(destination: &Destination) -> Option<String> {
    let name = destination.key_variable()?;
    if std::env::var_os(name).is_none_or(|key| key.is_empty()) {
        return Some(format!("{name} is not set here, so no key is sent"));
    }
    let instead = match destination {
        Destination::Cli { .. } => "",
        _ => "; `api_key_file` under [model] names a file instead",
    };
    Some(format!("a hook or a timer may lack the key's variable{instead}"))
}

impl Outlook {
    /// A setting that is wrong is reported, and left out.
    pub fn of(workspace: &Workspace, environment: &Environment) -> Result<Self> {
        let (models, mut recipients) = (context::models(workspace), Vec::new());
        for skillopt_core::Assignment { jobs, model } in models.assignments() {
            match model {
                Ok((model, destination)) => recipients.push(Recipient {
                    model,
                    jobs: jobs.iter().map(Job::to_string).collect(),
                    provider: recipient(&destination, environment),
                    key: destination.key_place(),
                    warning: variable_warning(&destination),
                }),
                Err(error) => out::problems(&[error]),
            }
        }
        let day = models.day_cap(workspace)?;
        Ok(Self { mode: workspace.usual_mode(), recipients, day })
    }

    pub fn show(&self) {
        if self.recipients.is_empty() {
            out::line("Model      none yet, so chats are only recorded and nothing is sent");
        }
        for Recipient { model, jobs, provider, key, warning } in &self.recipients {
            out::line(format_args!("Model      {model}, as {}", jobs.join(", ")));
            key.iter().for_each(|key| out::line(format_args!("Key        stays in {key}")));
            warning
                .iter()
                .for_each(|text| out::styled(out::NOTICE, format_args!("           {text}")));
            out::styled(
                out::BOLD,
                format_args!("Chat text  will go to {provider}, with secrets removed."),
            );
        }
        let DayCap { rounds, calls, tokens, cost } = self.day;
        let rounds = count(rounds as usize, "round");
        out::line(format_args!(
            "A day      at most {rounds}, {calls} model calls and {tokens} tokens"
        ));
        out::line(match cost {
            Some([read, written]) => {
                format!("           which cost {read:.2} to {written:.2} at the model's prices")
            }
            None => {
                let cost = tokens as f64 / 1e6;
                format!(
                    "           no price is known; at $1 per million tokens, that is ${cost:.2}"
                )
            }
        });
        out::line(match self.mode {
            Mode::Review => "Mode       review: a proven edit waits until you accept it",
            Mode::Observe => "Mode       observe: chats are recorded, and no round runs",
            Mode::Exclude => "Mode       exclude: only skills with a mode of their own take part",
            _ => "Mode       auto: a proven edit is kept; `review` is safer to start with",
        });
    }
}
