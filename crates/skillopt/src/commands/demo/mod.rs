//! `skillopt demo`: a real round on a copy of the sample workspace.

mod recording;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use skillopt_core::{Error, Job, Models, Report, Result, Round};
use skillopt_store::fs;
use skillopt_store::text::shell_word;

use self::recording::{Player, Recorder};
use crate::context::{self, Context};
use crate::{out, progress};

const EMBEDDED_CONFIG: &str = "\n[model]\nembedded = true\n";

#[derive(clap::Args)]
#[command(after_help = "It uses the model in OPENAI_BASE_URL, OPENAI_API_KEY and SKILLOPT_MODEL. \
                        Without one it downloads a small model, once, and runs it on this machine.

Examples:
  skillopt demo
  skillopt demo --recorded my-copy  At once, and keep the workspace to look around in")]
pub struct Args {
    /// Where to put the copy: a new or empty folder [default: a temporary one]
    dir: Option<PathBuf>,
    /// Replay the stored replies of a real run, instead of calling a model
    #[arg(long, conflicts_with_all = ["seed", "save_recording"])]
    recorded: bool,
    /// Repeat an earlier run's random choices
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Store this run's replies, in the form that --recorded reads
    #[arg(long, value_name = "FILE", hide = true)]
    save_recording: Option<PathBuf>,
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let report =
        round(context, args).await.unwrap_or_else(|error| Report::from_error(None, &error));
    Ok(super::round::show(context, &report))
}

async fn round(context: &Context, args: Args) -> Result<Report> {
    let dir = copy_sample(args.dir)?;
    progress::say(&format!("Copied the sample workspace to {}", dir.display()));
    let mut workspace = crate::context::open(&dir)?;
    let (mut models, mut seed, mut notes) = (context::models(&workspace), args.seed, Vec::new());
    if args.recorded {
        let player = Player::built_in()?;
        let note = format!(
            "This is a recording: the stored replies of a real run of {}.",
            player.recording.model
        );
        progress::say(&note);
        notes.push(note);
        seed = Some(player.recording.seed);
        models = Models::all(Arc::new(player));
    } else if models.is_empty() {
        let config = dir.join("skillopt.toml");
        let text = fs::read_text(&config)?.unwrap_or_default() + EMBEDDED_CONFIG;
        fs::write_atomic(&config, text.as_bytes())?;
        workspace = crate::context::open(&dir)?;
        models = context::models(&workspace);
        progress::say(
            "No model is set, so the embedded one runs here. A round takes a few minutes.",
        );
    }
    let recorder = match &args.save_recording {
        Some(_) => Some(Arc::new(Recorder::new(models.get(Job::Actor)?))),
        None => None,
    };
    let models = recorder.clone().map_or(models, |recorder| Models::all(recorder));

    let optimizer = context.optimizer_with(workspace, models);
    if !context.json {
        out::line("");
        super::status::table(&optimizer.status()?.skills);
        out::line("");
    }
    let started = Instant::now();
    let mut report =
        optimizer.round(seed.map_or(Round::worst(), |s| Round::worst().seed(s))).await?;
    if !args.recorded {
        progress::say(&format!("The round took {} s", started.elapsed().as_secs()));
    }
    if let (Some(recorder), Some(path)) = (recorder, &args.save_recording) {
        recorder.save(path, report.seed.unwrap_or_default())?;
    }
    report.notes.extend(notes);
    if let (None, Some(skill), Some(number)) = (&report.error, &report.skill, report.round) {
        let command = format!(
            "skillopt -w {} log {skill} --round {number}",
            shell_word(&dir.to_string_lossy())
        );
        report.hint = Some(format!("`{command}` shows each answer and the judge's reasons"));
    }
    Ok(report)
}

/// Writes the sample workspace into `dir` or a new temporary folder, never over anything.
fn copy_sample(dir: Option<PathBuf>) -> Result<PathBuf> {
    let temporary = || {
        let made = tempfile::Builder::new().prefix("skillopt-demo-").tempdir();
        made.map(tempfile::TempDir::keep)
            .map_err(|e| Error::io("write in", &std::env::temp_dir(), &e))
    };
    let dir = dir.map_or_else(temporary, Ok)?;
    if std::fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_some()) {
        let error = Error::invalid("the folder is not empty, and the demo overwrites nothing");
        return Err(error.in_file(dir).with_hint("name a new folder, or none"));
    }
    for (name, text) in skillopt_sample::FILES {
        let path = dir.join(name);
        let parent = path.parent().unwrap_or(Path::new("."));
        let written = std::fs::create_dir_all(parent).and_then(|()| std::fs::write(&path, text));
        written.map_err(|e| Error::io("write", &path, &e))?;
    }
    skillopt_core::Workspace::keep_self_contained(&dir).map(|()| dir)
}
