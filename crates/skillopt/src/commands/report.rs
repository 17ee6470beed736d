//! `skillopt report`: writes the dashboard's pages as one HTML file.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;
use skillopt_base::fs;
use skillopt_core::{Error, Result};

use super::dashboard::Places;
use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "skillopt-report.html")]
    output: PathBuf,
    /// Include requests, answers, complaints and the judge's reasons
    #[arg(long)]
    with_chat: bool,
    #[command(flatten)]
    places: Places,
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let Args { output, with_chat, places } = args;
    // An atomic write would put a file in the place of a device or a pipe.
    if output.exists() && !output.is_file() {
        let error = Error::invalid("it is not a file").in_file(output);
        return Err(error.with_hint("name a file, such as report.html"));
    }
    let html = skillopt_dashboard::report(&places.sources(context)?, with_chat)?;
    fs::write_atomic(&output, html.as_bytes())?;
    if context.json {
        out::json(&json!({"output": output.to_string_lossy(), "with_chat": with_chat}));
    } else {
        let holds = match with_chat {
            true => "It holds your chats.",
            false => "It holds skills' edits and scores, and no chat.",
        };
        out::line(format_args!("Wrote {}. {holds}", output.display()));
    }
    Ok(ExitCode::SUCCESS)
}
