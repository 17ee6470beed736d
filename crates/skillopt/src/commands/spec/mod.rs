//! `skillopt spec`: drives a coding CLI until a spec's checks pass.

mod run;
mod show;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Error, Result};
use skillopt_spec::{Project, Severity, Spec, Undo};
use skillopt_store::text::count;

use crate::context::Context;
use crate::out;
pub use run::redactor;

pub const EXAMPLES: &str = "\
The project is the current folder, with config.yaml in it.

Examples:
  skillopt spec init
  skillopt spec run specs/example.md
  skillopt spec resume --answer \"The prices are in cents\"";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a starting config.yaml and an example spec
    Init,
    /// Find a spec's missing parts, and its criteria that cannot be checked
    Lint {
        /// The spec, in Markdown
        file: PathBuf,
    },
    /// Work on a spec until its checks pass or a person is needed
    Run(run::Start),
    /// Go on with a run that was paused or cut off
    Resume(run::Resume),
    /// Finish a run that ended unchecked, once you have checked the rest yourself
    Accept {
        /// The run's id or number [default: the latest that is unchecked]
        run: Option<String>,
    },
    /// List the runs, and show the trail of one
    Status {
        /// The run's id or number [default: all of them, with the trail of the latest]
        run: Option<String>,
    },
    /// Take back what the coding CLI changed in a run
    Undo {
        /// The run's id or number
        run: String,
        /// Take back only this repair and the later ones
        #[arg(long, value_name = "REPAIR", value_parser = clap::value_parser!(u32).range(1..))]
        from: Option<u32>,
        /// Also take back what changed in and after a call that was cut off, which may be your work
        #[arg(long)]
        include_cut_off: bool,
    },
    /// Delete the checkpoints of runs that are over; they can then no longer be undone
    Clean,
}

pub async fn run(context: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Lint { file } => return lint(context, &file),
        Command::Run(args) => return run::start(context, args).await,
        Command::Resume(args) => return run::resume(context, args).await,
        Command::Accept { run } => return run::accept(context, run.as_deref()).await,
        Command::Init => init(context)?,
        Command::Status { run } => status(context, run.as_deref())?,
        Command::Undo { run, from, include_cut_off } => {
            undo(context, &run, Undo { from: from.unwrap_or(0) as usize, include_cut_off })?;
        }
        Command::Clean => match project(context)?.clean()? {
            bytes if context.json => out::json(&json!({"freed_bytes": bytes})),
            bytes => out::line(format_args!("Freed {:.1} MB.", bytes as f64 / 1e6)),
        },
    }
    Ok(ExitCode::SUCCESS)
}

/// The project in the current folder.
pub fn project(context: &Context) -> Result<Project> {
    if context.names_workspace() && !Path::new("config.yaml").exists() {
        let note = "the project is the current folder, whatever the workspace of skills is";
        out::aside(out::NOTICE, "note", note);
    }
    Project::open(".")
}

fn init(context: &Context) -> Result<()> {
    let files = [
        ("config.yaml", include_str!("config.yaml")),
        ("specs/example.md", include_str!("example.md")),
    ];
    if Path::new(files[0].0).exists() {
        let error = Error::invalid("it is there already").in_file(files[0].0);
        return Err(error.with_hint("edit it, or start in another folder"));
    }
    for dir in ["specs", "workspace"].map(Path::new) {
        std::fs::create_dir_all(dir).map_err(|e| Error::io("create", dir, &e))?;
    }
    let new: Vec<_> = files.into_iter().filter(|(name, _)| !Path::new(name).exists()).collect();
    for (name, text) in &new {
        std::fs::write(name, text).map_err(|e| Error::io("write", name.as_ref(), &e))?;
    }
    let names: Vec<_> = new.iter().map(|(name, _)| *name).collect();
    if context.json {
        out::json(&json!({"written": names}));
    } else {
        out::line(format_args!("Wrote {}.", names.join(" and ")));
        out::line("Check `executor_cli` and `test_cmd`, then: skillopt spec run specs/example.md");
    }
    Ok(())
}

fn lint(context: &Context, file: &Path) -> Result<ExitCode> {
    let spec = Spec::read(file)?;
    // A spec can be written before its project is set up.
    let findings = Project::open(".").map_or_else(|_| spec.lint(), |it| spec.lint_in(&it));
    let faults = findings.iter().filter(|finding| finding.severity > Severity::Note).count();
    if context.json {
        out::json(&json!({"ok": faults == 0, "findings": findings}));
    } else {
        for finding in &findings {
            let (style, label) = if finding.severity > Severity::Note {
                (out::BAD, "error")
            } else {
                (out::NOTICE, "note")
            };
            out::styled(
                style,
                format_args!("{}:{}: {label}: {}", file.display(), finding.line, finding.message),
            );
            out::styled(out::DIM, format_args!("  {}", finding.hint));
        }
        match faults {
            0 => out::styled(out::GOOD, "The spec is ready to run."),
            _ => out::line(format_args!("{} to fix.", count(faults, "thing"))),
        }
    }
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn status(context: &Context, id: Option<&str>) -> Result<()> {
    let project = project(context)?;
    if let Some(id) = id {
        let run = project.run(id)?;
        if context.json {
            out::json(&run)
        } else {
            show::trail(&run)
        }
        return Ok(());
    }
    let all = project.runs();
    out::problems(&all.problems);
    match all.runs.last() {
        _ if context.json => out::json(&all),
        None => out::line(
            "There are no runs here yet. `skillopt spec run --help` shows how to start one.",
        ),
        Some(latest) => {
            show::list(&all.runs);
            out::line("");
            show::trail(latest);
        }
    }
    Ok(())
}

fn undo(context: &Context, id: &str, undo: Undo) -> Result<()> {
    let undone = project(context)?.undo(id, undo)?;
    if context.json {
        out::json(&undone)
    } else {
        show::undone(&undone)
    }
    Ok(())
}
