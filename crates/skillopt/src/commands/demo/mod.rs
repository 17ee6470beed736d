//! `skillopt demo`: from sample chats to a finding, a proven edit and a better answer.

mod recording;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use skillopt_core::model::{Message, Role};
use skillopt_core::{Document, Error, Job, Models, Outcome, Report, Result, Round};
use skillopt_hosts::{Chats, Store};
use skillopt_model::session::{Checkpoint, Seed, Session};
use skillopt_sample::{NEW_REQUEST, SKILL};
use skillopt_store::fs;
use skillopt_store::text::{count, one_line, shell_word};

use self::recording::{Player, Recorder};
use crate::context::{self, Context};
use crate::{embedded, out, progress};

const EMBEDDED_CONFIG: &str = "\n[model]\nembedded = true\n";
const FIRST_RUN: &str = "No model is set, so a small one runs here. It is downloaded from Hugging \
    Face once (3.4 GB). After that, the demo takes about three minutes on two cores.";
const LATER_RUN: &str =
    "No model is set, so a small one runs here. That takes about three minutes on two cores.";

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
    let (report, ending) = demo(context, args)
        .await
        .unwrap_or_else(|error| (Report::from_error(None, &error), Vec::new()));
    let status = super::round::show(context, &report);
    ending.iter().filter(|_| !context.json).for_each(out::line);
    Ok(status)
}

/// The round's report, and the lines that follow it.
async fn demo(context: &Context, args: Args) -> Result<(Report, Vec<String>)> {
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
        progress::say(if embedded::needs_download() { FIRST_RUN } else { LATER_RUN });
    }
    let recorder = match &args.save_recording {
        Some(_) => Some(Arc::new(Recorder::new(models.get(Job::Actor)?))),
        None => None,
    };
    let models = recorder.clone().map_or(models, |recorder| Models::all(recorder));

    let optimizer = context.optimizer_with(workspace, models);
    let started = Instant::now();
    let chats = Chats::new(Store::detect(&dir.join("chats"), None)?);
    let imported = optimizer.workspace().import(&chats)?.total().imported;
    progress::say(&format!("Imported {}", count(imported, "sample chat")));

    let mut found = optimizer.read_findings(Some(SKILL)).await?;
    if let Some(problem) = found.problems.pop() {
        return Err(problem);
    }
    if !context.json {
        out::line("");
        found.findings.iter().take(1).for_each(super::findings::describe);
        out::line("");
    }
    let before = optimizer.workspace().skill(SKILL)?.read()?;
    let mut report = optimizer.round(seed.into_iter().fold(Round::on(SKILL), Round::seed)).await?;
    report.spent = report.spent.plus(found.spent);
    report.notes.extend(notes);

    let mut ending = Vec::new();
    let has_won = matches!(report.outcome, Outcome::Kept | Outcome::Staged);
    if let Some(version) = report.candidate_version.as_ref().filter(|_| has_won) {
        let after = optimizer.workspace().skill(SKILL)?.version(version)?;
        let session = optimizer.session(Checkpoint::default());
        ending.push(format!("\nA new request: {}", NEW_REQUEST[0]));
        for (label, version) in [("Before:", before), ("After:", after)] {
            ending.push(format!("{label:7} {}", one_line(&answer(&session, &version).await?)));
        }
        report.spent = report.spent.plus(session.spent());
    }
    if !args.recorded {
        progress::say(&format!("The demo took {} s", started.elapsed().as_secs()));
    }
    if let (Some(recorder), Some(path)) = (recorder, &args.save_recording) {
        recorder.save(path, report.seed.unwrap_or_default())?;
    }
    if let (None, Some(number)) = (&report.error, report.round) {
        let dir = shell_word(&dir.to_string_lossy()).to_string();
        report.hint = None;
        ending.push(format!(
            "\nNext: `skillopt -w {dir} log {SKILL} --round {number}` shows each answer and the \
             judge's reasons, and `skillopt init`, run in your own project, starts on your chats"
        ));
    }
    Ok((report, ending))
}

/// What the actor says to the new request, with only the skill for a system prompt.
async fn answer(session: &Session, skill: &Document) -> Result<String> {
    let [asked, found] = NEW_REQUEST;
    let messages = vec![
        Message::new(Role::System, skill.body()),
        Message::new(Role::User, format!("{asked}\n\nSearch result: {found}")),
    ];
    let mut request = session.request(Job::Actor, messages, Seed(0))?;
    request.temperature = Some(0.0);
    Ok(session.call(Job::Actor, request).await?.text)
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
