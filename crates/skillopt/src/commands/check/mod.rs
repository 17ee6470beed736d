//! `skillopt check`: says whether the skills that differ from a git revision have got worse.

mod earlier;
mod git;
mod markdown;

use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{CONFIG_FILE, Checked, Error, Loss, Result, Spent, Workspace};
use skillopt_store::fs;
use skillopt_store::text::count;

use self::earlier::Earlier;
use self::git::Revision;
use crate::context::{self, Context};
use crate::out;

/// Status 1 is kept for a change that is shown to be worse, and 2 is for wrong usage.
const NOT_MEASURED: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "It exits with 1 if something is shown to be worse, and with 3 if it could not measure.

Examples:
  skillopt check --against HEAD                    Your uncommitted changes
  skillopt check --against origin/main --markdown  For a pull request"
)]
pub struct Args {
    /// A skill or an instruction file [default: all that differ]
    skill: Option<String>,
    /// The git revision to compare with. Models and commands come from its skillopt.toml
    #[arg(long, value_name = "REF")]
    against: String,
    /// Print a table for a pull request, with no text of any case
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Use the checkout's own skillopt.toml, scripts and tests. Never on a stranger's changes
    #[arg(long)]
    trust_changes: bool,
    /// Decides the order of the cases and the models' sampling
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let (checked, notes) = match check(context, args).await {
        Ok(found) => found,
        Err(error) => {
            out::error(&error);
            if context.json {
                out::json(&json!({"error": error}));
            }
            return Ok(NOT_MEASURED.into());
        }
    };
    let worse = checked.iter().filter(|it| it.is_worse()).count();
    let unmeasured = checked.iter().filter(|it| !it.problems.is_empty()).count();
    let (status, outcome, headline) = match () {
        () if worse > 0 => (1, "worse", format!("{} got worse.", count(worse, "skill"))),
        () if unmeasured > 0 => (
            NOT_MEASURED,
            "not_measured",
            format!("{} could not be measured.", count(unmeasured, "skill")),
        ),
        () if checked.is_empty() && !notes.is_empty() => {
            (0, "unchanged", "Nothing has changed that a check compares.".into())
        }
        () if checked.is_empty() => {
            (0, "unchanged", "No instructions and no description have changed.".into())
        }
        () => (0, "not_worse", "Nothing is shown to be worse.".into()),
    };
    let spent: Spent = checked.iter().map(|it| it.spent).sum();
    for Checked { skill, problems, .. } in &checked {
        problems.iter().for_each(|it| {
            out::error(&it.clone().with_cause(format!("{skill} was not measured: {}", it.cause())))
        });
    }
    if context.json {
        out::json(&json!({"outcome": outcome, "skills": checked, "notes": notes, "spent": spent}));
    } else if args.markdown {
        markdown::report(&checked, &headline, &notes).lines().for_each(out::line);
    } else {
        out::styled(if status == 0 { out::GOOD } else { out::BAD }, &headline);
        checked.iter().for_each(show);
        notes.iter().for_each(out::line);
        if spent.calls > 0 {
            out::styled(out::DIM, spent);
        }
    }
    Ok(status.into())
}

fn show(Checked { skill, is_new, results, .. }: &Checked) {
    for result in results {
        let what = if *is_new {
            "against no skill".into()
        } else {
            format!("{:?}", result.aspect).to_lowercase()
        };
        out::line(format_args!("  {skill}, {what}. {}", result.summary));
        for Loss { case, request, old_score, new_score, .. } in &result.losses {
            let what = request.clone().unwrap_or_else(|| format!("the private case {case}"));
            out::line(format_args!("    {old_score:.2} to {new_score:.2} on: {what}"));
        }
    }
}

/// The results, and notes on the changes that they do not cover.
async fn check(context: &Context, args: &Args) -> Result<(Vec<Checked>, Vec<String>)> {
    let workspace = context.workspace_without_keys()?;
    let revision = Revision::find(workspace.root(), &args.against)?;
    let config = workspace.root().join(CONFIG_FILE);
    let earlier = revision.read(&config)?.unwrap_or_default();
    let (earlier, _) = fs::decode(&earlier)?;
    // A file that git does not track came with no pull request.
    let is_own = args.trust_changes || (config.exists() && !revision.tracks(&config)?);
    let base = Workspace::preview(workspace.root(), &earlier).ok().filter(|_| !is_own);
    let workspace = match is_own {
        true => workspace,
        false => workspace
            .with_settings_of(&earlier)
            .map_err(|e| e.in_file(format!("{}:{CONFIG_FILE}", args.against)))?,
    };
    let workspace = context::hiding_keys(workspace);
    if !args.trust_changes {
        refuse_changed_scripts(&workspace, &revision)?;
    }
    let skills = match &args.skill {
        Some(name) => vec![workspace.skill(name)?],
        None => {
            let found = workspace.targets();
            out::problems(&found.problems);
            found.skills
        }
    };
    let optimizer = context.optimizer_with(workspace.clone(), context::models(&workspace));
    let (mut checked, mut notes) = (Vec::new(), Vec::new());
    let lost = revision.lost_skills(workspace.root())?;
    let mut removed = if args.skill.is_some() { Vec::new() } else { lost.clone() };
    for mut skill in skills {
        let name = skill.name().to_owned();
        // A change cannot excuse itself.
        let is_excluded = base.as_ref().unwrap_or(&workspace).excludes(&skill);
        if is_excluded || !revision.covers(skill.file())? {
            let is_meant = args.skill.is_some() || !revision.changed(skill.file())?.is_empty();
            let why = if is_excluded { "is excluded" } else { "is no part of the checkout" };
            notes.extend(is_meant.then(|| format!("{name} {why}.")));
            continue;
        }
        let earlier = Earlier::of(&skill, &revision, &lost)?;
        let copy =
            tempfile::tempdir().map_err(|e| Error::io("create", &std::env::temp_dir(), &e))?;
        let mut has_other_tests = false;
        if let Some(earlier) = &earlier {
            removed.retain(|file| *file != earlier.file);
            notes.extend(earlier.not_compared(&skill, &revision)?);
            has_other_tests =
                !args.trust_changes && earlier.copy_tests(&skill, &revision, copy.path())?;
            skill = skill.with_earlier_tests(copy.path());
        }
        let found = optimizer.check(&skill, earlier.as_ref().map(|it| &it.text), args.seed).await;
        if !found.results.is_empty() || !found.problems.is_empty() {
            notes.extend(has_other_tests.then(|| {
                format!("The tests of {name} have changed, and the earlier ones count too, unless you add --trust-changes.")
            }));
            checked.push(found);
        }
    }
    let folders = removed.iter().filter_map(|file| file.parent()?.file_name());
    notes.extend(folders.map(|name| format!("Not compared: the removal of {}.", name.display())));
    Ok((checked, notes))
}

/// A command of the revision's would run the checkout's version of its script.
fn refuse_changed_scripts(workspace: &Workspace, revision: &Revision) -> Result<()> {
    for file in workspace.command_words().iter().map(|word| workspace.root().join(word)) {
        let real = file.canonicalize().ok().filter(|it| it.is_file());
        for path in real.iter().chain(real.as_ref().map(|_| &file)) {
            if !revision.changed(path)?.is_empty() {
                let error = Error::invalid("a command runs this file, and it has changed");
                return Err(error
                    .in_file(path)
                    .with_hint("if you trust the change, add --trust-changes"));
            }
        }
    }
    Ok(())
}
