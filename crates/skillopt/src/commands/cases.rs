//! `skillopt cases`: lists a skill's cases.

use std::process::ExitCode;

use skillopt_base::text::{one_line, shorten};
use skillopt_core::Result;

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
pub struct Args {
    /// The skill's folder name
    skill: String,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let found = context.workspace()?.skill(&args.skill)?.cases()?;
    out::problems(&found.problems);
    if context.json {
        found.cases.iter().for_each(out::json);
    } else if found.cases.is_empty() {
        out::line("No cases yet. Add some with `skillopt import` or `skillopt record`.");
    } else {
        let short = |text: &str| shorten(&one_line(text), 40).into_owned();
        let rows = found.cases.iter().map(|case| {
            let reaction = case.reaction().map_or("-", |signal| signal.as_str());
            vec![
                case.id.clone(),
                case.timestamp.map_or("-".into(), |time| time.format("%F %R").to_string()),
                if case.automated { "automated" } else { reaction }.into(),
                short(&case.input),
                short(case.user_followup.as_deref().unwrap_or_default()),
            ]
        });
        out::table(&["Id", "Time (UTC)", "Reaction", "Request", "Next words"], rows);
    }
    Ok(ExitCode::SUCCESS)
}
