//! `skillopt watch`: undoes kept edits that have turned out to do harm.

use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Decision, Result};

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
#[command(after_help = "Every round that proposes an edit does this first.")]
pub struct Args {
    /// The skill's folder name [default: all]
    skill: Option<String>,
    /// Also replay the kept version against the one before it, which calls the models
    #[arg(long)]
    measure: bool,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let optimizer = context.optimizer()?;
    let skills = match &args.skill {
        Some(name) => vec![optimizer.workspace().skill(name)?],
        None => optimizer.workspace().skills().skills,
    };
    let (mut undone, mut problems) = (Vec::new(), Vec::new());
    for skill in &skills {
        match optimizer.watch(skill, args.measure).await {
            Ok(decision) => undone.extend(decision),
            Err(error) => problems.push(error),
        }
    }
    out::problems(&problems);
    if context.json {
        out::json(&json!({"undone": undone, "problems": problems}));
    } else if undone.is_empty() && problems.is_empty() {
        out::line("No kept edit shows harm.");
    } else {
        for Decision { skill, round, why, .. } in &undone {
            out::line(format_args!("Round {round} of {skill} is undone. {why}"));
        }
    }
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
