//! `skillopt watch`: undoes kept edits that have turned out to do harm, and looks at rewrites.

use std::collections::BTreeMap;
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Decision, Optimizer, Result, Rewrite, Skill};

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
#[command(after_help = "The heartbeat does this too. Someone else's rewrite is never undone.

Example:
  skillopt watch news --measure")]
pub struct Args {
    /// The skill's folder name [default: all]
    skill: Option<String>,
    /// Also replay a kept or rewritten text against the one before it, which calls the models
    #[arg(long)]
    measure: bool,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let optimizer = context.optimizer()?;
    let skills = match &args.skill {
        Some(name) => vec![optimizer.workspace().skill(name)?],
        None => optimizer.workspace().targets().skills,
    };
    let (mut undone, mut rewrites, mut problems) = (Vec::new(), BTreeMap::new(), Vec::new());
    for skill in &skills {
        let looked = async {
            undone.extend(optimizer.watch(skill, args.measure).await?);
            let found = rewrite(&optimizer, skill, args.measure).await?;
            rewrites.extend(found.map(|found| (skill.name(), found)));
            Ok(())
        };
        problems.extend(looked.await.err());
    }
    out::problems(&problems);
    if context.json {
        out::json(&json!({"undone": undone, "rewrites": rewrites, "problems": problems}));
    } else {
        for Decision { skill, round, why, .. } in &undone {
            out::line(format_args!("Round {round} of {skill} is undone. {why}"));
        }
        for (skill, rewrite) in &rewrites {
            let next = match (&rewrite.measured, args.measure) {
                (Some(_), _) => "",
                (None, true) => " It has too few cases for that, or its mode is `observe`.",
                (None, false) => &out::hint(" `skillopt watch --measure` does that."),
            };
            out::line(format_args!("{skill} was rewritten. {}{next}", rewrite.summary()));
        }
        if undone.is_empty() && rewrites.is_empty() && problems.is_empty() {
            out::line("No kept edit shows harm.");
        }
    }
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The rewrite that waited to be measured, with its result if it now is.
async fn rewrite(optimizer: &Optimizer, skill: &Skill, measure: bool) -> Result<Option<Rewrite>> {
    let waiting = optimizer.workspace().notice_rewrite(skill)?;
    let measured = if measure { optimizer.measure_rewrite(skill).await? } else { None };
    Ok(measured.or(waiting))
}
