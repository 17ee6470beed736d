//! `skillopt findings`: what went wrong and could go wrong again.

use std::process::ExitCode;

use skillopt_core::{Finding, FindingState, Findings, Result};
use skillopt_store::text::{count, one_line, shorten};

use crate::context::Context;
use crate::out;

/// So many of a finding's quotes are printed, each so long at most. `--json` has more.
const QUOTES: usize = 3;
const QUOTE_CHARS: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt findings                  Of every skill, most pressing first
  skillopt findings news --no-model  Only what is known without a model's help")]
pub struct Args {
    /// The skill's folder name [default: all]
    skill: Option<String>,
    /// Call no model: list what has been read, and the moments that the rules are sure of
    #[arg(long)]
    no_model: bool,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let (optimizer, skill) = (context.optimizer()?, args.skill.as_deref());
    let found = match args.no_model {
        true => optimizer.findings(skill)?,
        false => optimizer.read_findings(skill).await?,
    };
    out::problems(&found.problems);
    if context.json {
        out::json(&found);
    } else {
        show(&found);
    }
    Ok(ExitCode::SUCCESS)
}

fn show(Findings { findings, unread, spent, .. }: &Findings) {
    findings.iter().for_each(finding);
    if findings.is_empty() {
        out::line("No findings.");
    }
    if *unread > 0 {
        out::line(format_args!("No model has read {} yet.", count(*unread, "moment")));
    }
    if spent.calls > 0 {
        out::styled(out::DIM, format_args!("Reading took {spent}."));
    }
    if let Some(first) = findings.iter().find(|it| it.state <= FindingState::Unread) {
        let id = &first.id;
        out::styled(out::DIM, format_args!("Next: `skillopt round --finding {id}` works on one"));
    }
}

fn finding(Finding { id, kind, need, step, skill, file, tasks, state, evidence, .. }: &Finding) {
    let (place, tasks) = (skill.as_ref().unwrap_or(file), count(*tasks, "task"));
    let step = step.as_ref().map(|step| format!(", at `{step}`")).unwrap_or_default();
    out::styled(out::DIM, format_args!("{id}  {place}: {kind} in {tasks}{step} ({state})"));
    let short = |text: &str| one_line(&shorten(text, QUOTE_CHARS));
    out::styled(out::BOLD, format_args!("  {}", short(need)));
    let mut shown = vec![short(need), String::new()];
    // An unread finding has its first quote for a need.
    for it in evidence.iter().take(QUOTES).skip(usize::from(*state == FindingState::Unread)) {
        if !shown.contains(&short(&it.quote)) {
            out::line(format_args!("  > {}", short(&it.quote)));
            shown.push(short(&it.quote));
        }
    }
    if let Some((call, worked)) =
        evidence.iter().find_map(|it| it.call.as_ref().zip(it.worked.as_ref()))
    {
        out::line(format_args!("  Failed: {}\n  Worked: {}", short(call), short(worked)));
    }
    out::line("");
}
