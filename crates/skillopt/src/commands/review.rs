//! `skillopt accept`, `reject` and `rollback`: a person's word on an edit.

use std::process::ExitCode;

use skillopt_core::{Decision, Result};

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
pub struct Accept {
    /// The skill's folder name
    skill: String,
}

#[derive(clap::Args)]
pub struct Overrule {
    /// The skill's folder name
    skill: String,
    /// Why. It goes into the log, and to the next proposer
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn accept(context: &Context, args: &Accept) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    Ok(show(context, &workspace.accept(&workspace.skill(&args.skill)?)?))
}

pub fn reject(context: &Context, args: &Overrule) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    Ok(show(context, &workspace.reject(&workspace.skill(&args.skill)?, args.reason.as_deref())?))
}

pub fn rollback(context: &Context, args: &Overrule) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    Ok(show(context, &workspace.rollback(&workspace.skill(&args.skill)?, args.reason.as_deref())?))
}

fn show(context: &Context, decision: &Decision) -> ExitCode {
    match context.json {
        true => out::json(decision),
        false => out::line(decision),
    }
    ExitCode::SUCCESS
}
