//! `skillopt findings`: what went wrong and could go wrong again.

use std::process::ExitCode;

use skillopt_core::{Finding, FindingState, Findings, Result, Workspace};
use skillopt_store::text::{count, one_line, shorten};

use crate::context::Context;
use crate::out;

/// So many of a finding's quotes are printed, each so long at most. `--json` has more.
const QUOTES: usize = 3;
const QUOTE_CHARS: usize = 200;

/// So many findings are printed without `--all`.
const SHOWN: usize = 15;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt findings                  Of every skill, most pressing first
  skillopt findings news --no-model  Only what is known without a model's help
  skillopt findings --dismiss ID     Never list that one again
  skillopt findings --reword ID --need 'Ask before you push.'")]
pub struct Args {
    /// The skill's folder name, or an instruction file such as CLAUDE.md [default: all]
    skill: Option<String>,
    /// Call no model: list what has been read, and the moments that the rules are sure of
    #[arg(long)]
    no_model: bool,
    /// Take this finding off the list for good
    #[arg(long, value_name = "ID", conflicts_with = "reword")]
    dismiss: Option<String>,
    /// Give this finding the need in --need
    #[arg(long, value_name = "ID", requires = "need")]
    reword: Option<String>,
    /// What the agent should do, in one sentence
    #[arg(long, value_name = "TEXT", requires = "reword")]
    need: Option<String>,
    /// List every finding, and not only the most pressing
    #[arg(long)]
    all: bool,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let (optimizer, skill) = (context.optimizer()?, args.skill.as_deref());
    if let Some(id) = &args.dismiss {
        optimizer.dismiss_finding(id)?;
    } else if let Some((id, need)) = args.reword.as_ref().zip(args.need.as_ref()) {
        optimizer.reword_finding(id, need)?;
    }
    let found = match args.no_model || args.dismiss.is_some() || args.reword.is_some() {
        true => optimizer.findings(skill)?,
        false => optimizer.read_findings(skill).await?,
    };
    out::problems(&found.problems);
    if context.json {
        out::json(&found);
    } else {
        let done = match (&args.dismiss, &args.reword) {
            (Some(_), _) => "That finding is dismissed. ",
            (_, Some(_)) => "That finding has your words now. ",
            _ => "",
        };
        let opening = match found.findings.len() {
            0 => "No findings.".into(),
            number => format!("{}, the most pressing first:\n", count(number, "finding")),
        };
        out::styled(out::BOLD, format_args!("{done}{opening}"));
        show(&found, if args.all { usize::MAX } else { SHOWN });
        ask_for_consent(optimizer.workspace());
        out::next(&found.next);
    }
    Ok(ExitCode::SUCCESS)
}

/// Says how a workspace from before instruction files were improved can agree to that.
pub fn ask_for_consent(workspace: &Workspace) {
    if let Some(file) = workspace.instructions_awaiting_consent().first() {
        let hint = format!(
            "to learn for {file} too, put `instructions = true` at the top of skillopt.toml; turns \
             that use no skill are then stored, and sent to your model"
        );
        out::aside(out::NOTICE, "hint", &hint);
    }
}

/// Prints the first `most` findings.
pub fn show(Findings { findings, unread, spent, .. }: &Findings, most: usize) {
    for found in findings.iter().take(most) {
        describe(found);
        found.next.iter().for_each(|it| out::styled(out::DIM, format_args!("  {}", out::hint(it))));
        out::line("");
    }
    if findings.len() > most {
        let more = findings.len() - most;
        out::line(out::hint(format_args!("`skillopt findings --all` lists {more} more.")));
    }
    if *unread > 0 {
        out::line(format_args!("No model has read {} yet.", count(*unread, "possible correction")));
    }
    if spent.calls > 0 {
        out::styled(out::DIM, format_args!("Reading took {spent}."));
    }
}

/// What went wrong, with its evidence.
pub(super) fn describe(found: &Finding) {
    let Finding { id, kind, need, step, file, tasks, state, evidence, .. } = found;
    let (file, tasks) = (&one_line(file), count(*tasks, "task"));
    let step = step.as_ref().map(|step| format!(", at `{step}`")).unwrap_or_default();
    out::styled(out::DIM, format_args!("{id}  {file}: {kind} in {tasks}{step} ({state})"));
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
    for request in evidence.iter().filter_map(|it| it.request.as_ref()).take(QUOTES) {
        out::line(format_args!("  Request: {}", short(request)));
    }
    if let Some((call, worked)) =
        evidence.iter().find_map(|it| it.call.as_ref().zip(it.worked.as_ref()))
    {
        out::line(format_args!("  Failed: {}\n  Worked: {}", short(call), short(worked)));
    }
    found.recurrence.inspect(|it| out::line(format_args!("  It happened {it} the edit.")));
    found.advice.iter().for_each(|advice| out::line(format_args!("  {}", out::hint(advice))));
}
