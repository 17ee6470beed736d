//! `skillopt init`: finds the agent, writes a starting config, and imports its history.

mod ask;
mod config;
mod findings;
mod offer;
mod outlook;
mod place;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;
use skillopt_core::DraftMetrics;
use skillopt_core::{Error, Grant, Optimizer, Plan, Result, Round, SkillStatus, State, Workspace};
use skillopt_hosts::{Chats, Environment, Host, Store};
use skillopt_store::hint::Folders;
use skillopt_store::text::{count, shell_word};

use self::ask::Asker;
use self::config::ConfigFile;
use self::outlook::Outlook;
pub use self::outlook::{recipient, variable_warning};
use self::place::Place;
use super::{import, status, trust};
use crate::context::{self, Context};
use crate::{out, progress};

const SKILLS_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt init                       Find your agent, and use the model that it uses
  skillopt init --host codex --yes    The same for one host, without questions
  skillopt init --cli claude          Use your Claude Code login as the model
  skillopt init --base-url https://api.openai.com/v1 --model NAME --api-key-env OPENAI_API_KEY
                                      Use any OpenAI-compatible server
  skillopt init --draft-metrics news  Have the model draft metrics for a skill")]
pub struct Args {
    /// Only this host: nanobot, openclaw, hermes, claude-code or codex
    #[arg(long, value_name = "NAME")]
    host: Option<Host>,
    #[command(flatten)]
    model: offer::Flags,
    /// What happens to a proven edit [default: review]
    #[arg(long, value_parser = ["review", "auto", "observe"])]
    mode: Option<String>,
    /// Have the model draft metrics from this skill's text, and add them to the config
    #[arg(long, value_name = "SKILL", conflicts_with_all = ["no_call", "dry_run"])]
    draft_metrics: Option<String>,
    /// Ask nothing, as without a terminal. It does not approve a config that was there already
    #[arg(short, long)]
    yes: bool,
    /// Show what it would set up, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not try the model, nor have it read chats
    #[arg(long)]
    no_call: bool,
    /// Import this copy of a host's folder, and count all its chats as this workspace's
    #[arg(long, value_name = "DIR", conflicts_with = "no_import")]
    from: Option<PathBuf>,
    /// Do not import past chats
    #[arg(long)]
    no_import: bool,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Outcome {
    workspace: String,
    host: Option<&'static str>,
    /// Whether the config was written or added to.
    wrote_config: bool,
    #[serde(flatten)]
    outlook: Outlook,
    approved: Vec<Grant>,
    unapproved: Vec<Grant>,
    /// Null if it was not tried.
    model_works: Option<bool>,
    imported: usize,
    skills: Vec<SkillStatus>,
    findings: Vec<skillopt_core::Finding>,
    first_round: Option<Plan>,
    metrics: Option<DraftMetrics>,
    problems: Vec<Error>,
    next: Vec<String>,
}

/// One run of the command.
struct Init<'a> {
    context: &'a Context,
    args: &'a Args,
    environment: Environment,
    asker: Asker,
}

pub async fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    context::refuse_if_nested("set up a workspace")?;
    let asker = Asker::new(!args.yes && !context.json);
    let init = Init { context, args, environment: context::environment()?, asker };
    let outcome = init.run().await?;
    if context.json {
        out::json(&outcome);
    }
    Ok(ExitCode::SUCCESS)
}

impl Init<'_> {
    async fn run(&self) -> Result<Outcome> {
        let (place, others, problems) = self.choose_place().await?;
        let stores = match &self.args.from {
            Some(copy) => Store::detect(copy, self.args.host)?,
            None => self.environment.discover(),
        };
        out::problems(&problems);
        let mut file = ConfigFile::read(&place.root)?;
        let addition = self.addition(&place, &file).await?;
        let planned = file.preview(&addition)?;
        self.args.draft_metrics.as_ref().map(|name| planned.skill(name)).transpose()?;
        let mut outcome = Outcome {
            workspace: place.root.display().to_string(),
            host: place.agent.as_ref().map(|agent| agent.host.name()),
            wrote_config: false,
            outlook: Outlook::of(&planned, &self.environment)?,
            approved: Vec::new(),
            unapproved: Vec::new(),
            model_works: None,
            imported: 0,
            skills: Vec::new(),
            findings: Vec::new(),
            first_round: None,
            metrics: None,
            problems,
            next: Vec::new(),
        };
        if !self.context.json {
            out::line(format_args!("Workspace  {place}"));
            outcome.outlook.show();
            findings::announce(&planned);
        }
        if self.args.dry_run || !self.asker.confirm("Go ahead?", true).await.unwrap_or(true) {
            self.say("\nNothing was changed.");
            return Ok(outcome);
        }

        let workspace = self.write(&mut file, &addition, &mut outcome).await?;
        out::suggest_in(self.folders(&place));
        let optimizer = self.context.optimizer_with(workspace.clone(), context::models(&workspace));
        if !self.args.no_call && outcome.unapproved.iter().all(Grant::is_limit) {
            self.try_models(&workspace, &optimizer, &mut outcome).await;
        }
        if !self.args.no_import {
            self.import(&workspace, stores, &mut outcome)?;
        }
        let found = self.find(&optimizer, &mut outcome).await?;
        self.survey(&optimizer, &mut outcome).await?;
        self.draft_metrics(&optimizer, &mut file, &mut outcome).await?;
        if !self.context.json {
            findings::show(&workspace, &found);
        }
        outcome.findings = found.findings;
        self.conclude(&place, &others, &mut outcome);
        Ok(outcome)
    }

    fn say(&self, text: impl std::fmt::Display) {
        if !self.context.json {
            out::line(text);
        }
    }

    /// The text to add to the config: all of it for a new one, a model for one that has none.
    async fn addition(&self, place: &Place, file: &ConfigFile) -> Result<String> {
        let Args { model: flags, mode, .. } = self.args;
        if file.is_new() {
            let model = self.choose_model(place).await?;
            return Ok(config::starting(mode.as_deref().unwrap_or("review"), model.as_ref()));
        }
        let has_model = file.preview("")?.names_a_model();
        if mode.is_some() || (has_model && flags.are_given()) {
            let error = Error::invalid("init changes no setting that is there already");
            return Err(error
                .in_file(&file.path)
                .with_hint("edit the file, or move it away first"));
        }
        if has_model || !(flags.are_given() || self.asker.has_person()) {
            return Ok(String::new());
        }
        Ok(self.choose_model(place).await?.map(|model| model.to_toml()).unwrap_or_default())
    }

    /// Saves the config and approves it. What was in it before needs a person's yes.
    async fn write(
        &self,
        file: &mut ConfigFile,
        addition: &str,
        outcome: &mut Outcome,
    ) -> Result<Workspace> {
        let (approvals, is_new) = (self.context.approvals(), file.is_new());
        let found = approvals.missing(&file.preview("")?)?;
        let path = file.path.display().to_string();
        outcome.wrote_config = !addition.is_empty();
        self.say(match (is_new, outcome.wrote_config) {
            (true, _) => format!("\nWrote {path}."),
            (false, true) => format!("\nAdded the model to {path}."),
            (false, false) => format!("\n{path} is there already, and stays as it is."),
        });
        // What is approved is the text that was shown, whatever happens to the file meanwhile.
        let workspace = file.preview(addition)?;
        file.add(addition)?;
        if !found.is_empty() && !self.context.json {
            trust::show("It is not approved yet that unattended runs may:", &found);
        }
        if found.is_empty() || self.asker.confirm("Approve that?", false).await == Some(true) {
            outcome.approved = trust::approve(self.context, &workspace)?;
        }
        outcome.unapproved = approvals.missing(&workspace)?;
        Ok(workspace)
    }

    async fn try_models(
        &self,
        workspace: &Workspace,
        optimizer: &Optimizer,
        outcome: &mut Outcome,
    ) {
        for assignment in context::models(workspace).assignments() {
            let tried = match assignment.model {
                // Trying the embedded model would download it.
                Ok((_, skillopt_core::Destination::InProcess)) => continue,
                Ok((name, _)) => {
                    progress::say(&format!("Trying {name} with one tiny call"));
                    optimizer.probe(assignment.jobs[0]).await.map(drop)
                }
                Err(_) => continue,
            };
            outcome.model_works = Some(tried.is_ok() && outcome.model_works != Some(false));
            out::problems(tried.as_ref().err().map_or(&[], std::slice::from_ref));
            outcome.problems.extend(tried.err());
        }
        if outcome.model_works == Some(true) {
            self.say("The model answers.");
        }
    }

    /// Unsure labels are left for the heartbeat to settle, so that this sends no chat.
    fn import(
        &self,
        workspace: &Workspace,
        stores: Vec<Store>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let chats =
            Chats::new(stores).with_progress(|done, total| progress::bytes("Reading", done, total));
        let report = workspace.import(&chats)?;
        outcome.imported = report.total().imported;
        let read = count(report.read + report.unchanged, "transcript");
        self.say(format_args!("Imported {} from {read}.", count(outcome.imported, "new case")));
        if report.skills.is_empty() && report.read > 0 {
            out::aside(out::NOTICE, "hint", import::ELSEWHERE);
        }
        out::problems(&report.problems);
        outcome.problems.extend(report.problems);
        Ok(())
    }

    /// Shows which skills are ready, and what the first round would take.
    async fn survey(&self, optimizer: &Optimizer, outcome: &mut Outcome) -> Result<()> {
        let status = optimizer.status()?;
        out::problems(&status.problems);
        outcome.problems.extend(status.problems);
        outcome.skills = status.skills;
        let is_ready = |skill: &&SkillStatus| skill.state == State::Ready;
        let mut used: Vec<_> = outcome.skills.iter().filter(|s| s.cases > 0).cloned().collect();
        used.sort_by_key(|skill| !is_ready(&skill));
        self.say("");
        if !used.is_empty() && !self.context.json {
            status::table(&used[..used.len().min(SKILLS_SHOWN)]);
        }
        self.say(format_args!(
            "{} of {} ready. A round needs {} of a skill, and something to fix.",
            used.iter().filter(is_ready).count(),
            count(outcome.skills.len(), "skill"),
            count(status.limits.min_cases, "use"),
        ));
        if let Some(worst) = used.iter().find(is_ready)
            && let Ok(report) = optimizer.round(Round::on(&worst.name).dry_run(true)).await
            && let Some(plan) = report.plan
        {
            self.say(format_args!("A round on {} takes at most {}.", worst.name, plan.max_cost));
            outcome.first_round = Some(plan);
        }
        Ok(())
    }

    async fn draft_metrics(
        &self,
        optimizer: &Optimizer,
        file: &mut ConfigFile,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let ready = outcome.skills.iter().find(|skill| skill.state == State::Ready);
        let skill = match (&self.args.draft_metrics, ready) {
            (Some(named), _) => named,
            (None, Some(worst)) if outcome.model_works == Some(true) && outcome.wrote_config => {
                let question = format!("Draft metrics for {}? The defaults work too.", worst.name);
                if self.asker.confirm(&question, false).await != Some(true) {
                    return Ok(());
                }
                &worst.name
            }
            _ => return Ok(()),
        };
        if !outcome.unapproved.iter().all(Grant::is_limit) {
            let error =
                Error::invalid("no metrics are drafted under a config that is not approved");
            return Err(error.in_file(&file.path).with_hint("check it, and run `skillopt trust`"));
        }
        let draft = optimizer.draft_metrics(skill).await?;
        self.say(format_args!("\n{}", draft.config));
        if draft.replaces {
            self.say(format_args!(
                "{} has metrics of its own, so these are not added.",
                draft.skill
            ));
        } else if self.asker.confirm("Add them to the config?", true).await.unwrap_or(true) {
            file.add(&draft.config)?;
            outcome.wrote_config = true;
            self.say(format_args!("Added them to {}.", file.path.display()));
        }
        outcome.metrics = Some(draft);
        Ok(())
    }

    /// Suggested commands name the workspace, unless they would find it from here.
    fn folders(&self, place: &Place) -> Folders {
        let is_implied = !self.context.names_workspace()
            && self.context.workspace().is_ok_and(|found| found.root() == place.root);
        Folders { workspace: (!is_implied).then(|| place.root.clone()), ..Folders::default() }
    }

    /// Lists the next steps.
    fn conclude(&self, place: &Place, others: &[Place], outcome: &mut Outcome) {
        let at = |root: &Path| format!("skillopt -w {}", shell_word(&root.to_string_lossy()));
        let skillopt = self.folders(place).workspace.map_or("skillopt".into(), |root| at(&root));
        let mut steps = Vec::new();
        if outcome.outlook.recipients.is_empty() {
            steps.push(("init --help".into(), "shows how to set a model, which rounds need"));
        }
        if !outcome.unapproved.is_empty() {
            steps.push(("trust".into(), "approves the config, once you have read it"));
        }
        if outcome.skills.iter().any(|skill| skill.state == State::Ready) {
            steps.push(("round".into(), "tries an edit on the skill that does worst"));
        }
        let target = outcome.host.unwrap_or("cron");
        steps.push((format!("install {target}"), "has it run by itself from then on"));
        if outcome.model_works == Some(false) {
            steps.push(("doctor".into(), "tries the model again"));
        }
        self.say("\nNext:");
        for (command, why) in steps {
            self.say(format_args!("  {skillopt} {command}\n      {why}"));
            outcome.next.push(format!("{skillopt} {command}"));
        }
        if let Some(project) = place::bare_project().filter(|_| !self.context.names_workspace()) {
            self.say(format_args!(
                "  Create a CLAUDE.md or AGENTS.md in {}, and run `skillopt init` there.\n      \
                 That project has no file yet in which a correction could be kept.",
                project.display()
            ));
        }
        for other in others.iter().filter(|other| other.skills > 0 && !other.is_set_up()) {
            self.say(format_args!("  {} init\n      sets up {other} too", at(&other.root)));
            outcome.next.push(format!("{} init", at(&other.root)));
        }
    }
}
