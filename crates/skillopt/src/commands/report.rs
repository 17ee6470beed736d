//! `skillopt report`: writes the dashboard's pages as one HTML file.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Error, Result};
use skillopt_dashboard::Written;
use skillopt_store::fs;

use super::dashboard::Places;
use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "skillopt-report.html")]
    output: PathBuf,
    /// Include chats, and what models wrote about them
    #[arg(long)]
    with_chat: bool,
    #[command(flatten)]
    places: Places,
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let Args { output, with_chat, places } = args;
    check_place(&output)?;
    let Written { html, problems } =
        skillopt_dashboard::report(&places.sources(context)?, with_chat)?;
    fs::write_atomic(&output, html.as_bytes())?;
    out::problems(&problems);
    if context.json {
        let output = output.to_string_lossy();
        out::json(&json!({"output": output, "with_chat": with_chat, "problems": problems}));
    } else {
        let holds = match with_chat {
            true => "It holds your chats.",
            false => "It holds scores and edits, and no chat. Read the edits before you share it.",
        };
        out::line(format_args!("Wrote {}. {holds}", output.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// A report takes the place only of HTML or of an empty file, so a slip of the hand loses nothing.
fn check_place(output: &Path) -> Result<()> {
    const START: &[u8] = b"<!doctype html>";
    let holds_other_text = || {
        let mut start = Vec::new();
        let read = std::fs::File::open(output)
            .and_then(|file| file.take(START.len() as u64).read_to_end(&mut start));
        read.is_ok_and(|bytes| bytes > 0) && start != START
    };
    let is_html = output.extension().is_some_and(|end| end.eq_ignore_ascii_case("html"));
    // An atomic write would put a file in the place of a device or a pipe.
    let cause = if output.exists() && !output.is_file() {
        "it is not a file"
    } else if !is_html && holds_other_text() {
        "it is there already, and is no report"
    } else {
        return Ok(());
    };
    Err(Error::invalid(cause).in_file(output).with_hint("name another file, such as report.html"))
}
