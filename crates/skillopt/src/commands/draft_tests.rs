//! `skillopt draft-tests`: writes a first set of tests into a skill's folder.

use std::process::ExitCode;

use skillopt_core::{DraftedTests, Result};
use skillopt_store::text::count;

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt draft-tests news                     Tests and trigger requests, from the skill's text alone
  skillopt draft-tests news --include 5c1d0a7b  Copy the request of one of your own chats")]
pub struct Args {
    /// The skill's folder name
    skill: String,
    /// Call no model, and add this recorded case's request. It is private chat
    #[arg(long, value_name = "ID")]
    include: Vec<String>,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let optimizer = context.optimizer()?;
    let drafted =
        optimizer.draft_tests(&optimizer.workspace().skill(&args.skill)?, &args.include).await?;
    if context.json {
        out::json(&drafted);
        return Ok(ExitCode::SUCCESS);
    }
    let DraftedTests { files, tests, triggers, included, spent, .. } = drafted;
    let added = [
        (tests, "model-written test", 0),
        (triggers, "model-written trigger request", 1),
        (included, "private request", 0),
    ];
    for (number, noun, file) in added.into_iter().filter(|it| it.0 > 0) {
        out::line(format_args!("Added {} to {}.", count(number, noun), files[file].display()));
    }
    out::styled(
        out::DIM,
        format_args!("It took {spent}. Next: read them, correct them, and commit them."),
    );
    Ok(ExitCode::SUCCESS)
}
