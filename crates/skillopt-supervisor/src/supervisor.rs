//! A pass over the bots: collect their answers, analyse those that are due, and deliver the plans.

use std::collections::HashMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use futures_util::{FutureExt, StreamExt, stream};
use serde::Serialize;
use skillopt_core::{Approvals, Models, Optimizer, Spent, Workspace};
use skillopt_hosts::Environment;
use skillopt_store::redact::Redactor;
use skillopt_store::text::{count, digest, one_line};
use skillopt_store::{Error, ErrorKind, Result, fs};

use crate::analysis::{self, Analysis, Engine};
use crate::exchange::Exchange;
use crate::inbox::Mail;
use crate::plan::{Plan, Withheld};
use crate::registry::{Bot, Delivery, Mode, Registry};
use crate::source::Client;
use crate::source::{Local, Source};
use crate::state::{Event, State};
use crate::{announce, forget, now};

/// So many bots are visited at once, so that one that is slow to answer holds up no other.
const AT_ONCE: usize = 32;

/// The bots of one `bots.yaml`. The file is read once: a bot that changes it gains nothing until a
/// person starts the Supervisor again.
pub struct Supervisor {
    pub(crate) registry: Registry,
    hosts: Option<Environment>,
    approvals: Approvals,
    /// By the variable that holds each.
    tokens: HashMap<String, String>,
    listener: Box<dyn Fn(&str) + Send + Sync>,
    /// Analyses take turns, so that the model's `concurrency` holds.
    model: tokio::sync::Mutex<()>,
}

/// What a pass did for one bot.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Visit {
    /// The bot's name.
    pub bot: String,
    /// How it ended.
    pub outcome: Outcome,
    /// The same in plain words.
    pub summary: String,
    /// The plan that is in the inbox.
    pub plan: Option<String>,
    /// What else happened, such as the bot's answer to a plan.
    pub notes: Vec<String>,
    /// Findings that a guard or the gate kept out of the plan.
    pub withheld: Vec<Withheld>,
    /// What the analysis cost.
    pub spent: Spent,
    /// What went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// How a [`Visit`] ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing asked for an analysis.
    #[default]
    Idle,
    /// The last one is less than `min_interval_hours` ago.
    TooSoon,
    /// The bot has yet to answer its plan.
    Waiting,
    /// Another process is working on the bot.
    Busy,
    /// The analysis would pass a spending cap. It is still due.
    Skipped,
    /// The analysis found nothing to propose.
    NothingFound,
    /// A new plan is in the inbox.
    Planned,
    /// See the error.
    Failed,
}

impl Visit {
    /// Whether anything happened.
    pub fn is_news(&self) -> bool {
        !self.notes.is_empty()
            || matches!(
                self.outcome,
                Outcome::Skipped | Outcome::NothingFound | Outcome::Planned | Outcome::Failed
            )
    }

    fn end(&mut self, outcome: Outcome, summary: impl Into<String>) {
        (self.outcome, self.summary) = (outcome, summary.into());
    }
}

impl Supervisor {
    /// Reads the `bots.yaml` in `dir`.
    pub fn open(dir: &Path) -> Result<Self> {
        let (registry, model) = (Registry::load(dir)?, tokio::sync::Mutex::new(()));
        Ok(Self {
            registry,
            hosts: None,
            approvals: Approvals::default(),
            tokens: HashMap::new(),
            listener: Box::new(|_| ()),
            model,
        })
    }

    /// Finds the chats of a bot whose workspace is not within its host's folder.
    #[must_use]
    pub fn with_hosts(mut self, hosts: Environment) -> Self {
        self.hosts = Some(hosts);
        self
    }

    /// Has a skill that a bot's owner excluded stay so, until `approvals` say otherwise.
    #[must_use]
    pub fn with_approvals(mut self, approvals: Approvals) -> Self {
        self.approvals = approvals;
        self
    }

    /// Takes the tokens of remote bots from `env`, which looks up a variable.
    #[must_use]
    pub fn with_tokens(mut self, env: impl Fn(&str) -> Option<String>) -> Self {
        let names = self.registry.bots.values().filter_map(|bot| bot.token_env.clone());
        self.tokens = names.filter_map(|name| env(&name).map(|token| (name, token))).collect();
        self
    }

    /// Tells `listener` of each step of an analysis.
    #[must_use]
    pub fn on_progress(mut self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.listener = Box::new(listener);
        self
    }

    /// The names of the bots.
    pub fn bots(&self) -> Vec<String> {
        self.registry.bots.keys().cloned().collect()
    }

    /// The `skillopt.toml` beside `bots.yaml`. Its grants include all that the registry allows.
    pub fn settings(&self) -> Result<Workspace> {
        let Registry { dir, bots, research } = &self.registry;
        let places = bots.values().map(|bot| {
            let place = bot.url.as_ref().or(bot.workspace.as_ref()).map_or("", String::as_str);
            let token = bot.token_env.iter().map(|name| format!(" with the token in {name}"));
            let files = bot.memory_files.iter().chain(&bot.bootstrap_files).flatten();
            let files = files.chain(&bot.session_dir).chain(&bot.skills_dir).chain(&bot.host);
            let files = files.map(String::as_str).collect::<Vec<_>>().join(", ");
            let files = if files.is_empty() { files } else { format!(" ({files})") };
            format!("read the bot {} at {place}{}{files}", bot.name, token.collect::<String>())
        });
        let sites = research.allowed_sites.iter().map(|site| format!("fetch pages from {site}"));
        let sessions = bots.values().filter(|bot| bot.delivery == Delivery::Session);
        let messages =
            sessions.clone().map(|bot| format!("message {} in {}", bot.name, bot.session()));
        let commands = sessions.map(|bot| &*bot.host_command).chain([&*research.search_command]);
        let commands = commands.filter(|argv| !argv.is_empty());
        Ok(Workspace::at(dir)?.with_grants(places.chain(sites).chain(messages), commands))
    }

    /// Visits these bots. With `at_once`, each is analysed whatever its schedule says.
    pub async fn pass(&self, engine: &Engine, bots: &[String], at_once: bool) -> Vec<Visit> {
        let visit = async |name: &String| {
            let mut visit = Visit { bot: name.clone(), ..Visit::default() };
            if let Err(error) = self.visit(engine, at_once, &mut visit).await {
                visit.end(Outcome::Failed, one_line(&error.to_string()));
                visit.error = Some(error);
            }
            if let Err(error) = self.log(&visit, &engine.settings) {
                tracing::warn!("{error}");
            }
            visit
        };
        let mut visits: Vec<_> =
            stream::iter(bots).map(visit).buffer_unordered(AT_ONCE).collect().await;
        visits.sort_by(|a, b| a.bot.cmp(&b.bot));
        visits
    }

    /// Forgets the turns that were deleted from the workspace at `root`, for each bot that works
    /// there. Otherwise that happens before the bot's next analysis.
    pub fn forget_deleted(&self, root: &Path) -> Result<()> {
        let bots = self.registry.bots.values().filter(|bot| bot.url.is_none());
        let was_read = |bot: &&Bot| State::folder(&self.registry.dir, &bot.name).exists();
        let locals = bots.filter(was_read).filter_map(|bot| self.local(bot).ok());
        for local in locals.filter(|local| local.layout.root == root) {
            let (mut state, _lock) =
                State::lock(&self.registry.dir, &local.bot.name)?.ok_or_else(|| {
                    Error::new(ErrorKind::Conflict, "the Supervisor is working on this bot")
                        .in_file(&self.registry.dir)
                        .with_hint("it forgets them before its next analysis")
                })?;
            // What a killed analysis has paid for goes anyway when the next one ends.
            fs::remove(&state.checkpoint())?;
            // An answer that waits in the inbox has reasons too, and is journalled first.
            let (source, notes) = (Source::Local(Box::new(local.clone())), &mut Vec::new());
            let (redactor, mail) = (&Redactor::default(), local.inbox.mail()?);
            let mut exchange = Exchange { source: &source, state: &mut state, redactor, notes };
            // A local bot's inbox is read without waiting.
            if let Some(Err(error)) = exchange.collect(&mail).now_or_never() {
                tracing::warn!("{error}");
            }
            let lost = forget::local(&local, &mut state)?;
            crate::promote::forget(&local.layout, &lost)?;
        }
        Ok(())
    }

    pub(crate) fn local(&self, bot: &Bot) -> Result<Local> {
        Ok(Local::new(&self.registry, bot, self.hosts.clone())?
            .with_approvals(self.approvals.clone()))
    }

    fn source(&self, bot: &Bot) -> Result<Source> {
        let Some(url) = &bot.url else { return Ok(Source::Local(Box::new(self.local(bot)?))) };
        let invalid = |cause: &str, hint: &str| {
            Error::invalid(cause.to_owned()).in_file(self.registry.path()).with_hint(hint)
        };
        if bot.workspace.is_some() || bot.delivery == Delivery::Session {
            let cause = "a bot with a `url` takes no `workspace` and no `delivery`";
            return Err(invalid(cause, "keep only `url`, `token_env` and `schedule`"));
        }
        let name = bot.token_env.as_ref().ok_or_else(|| {
            let hint = "put the endpoint's token in a variable, and name that in `token_env`";
            invalid("the bot has a `url` and no `token_env`", hint)
        })?;
        let token = self.tokens.get(name).ok_or_else(|| {
            let hint = "set it to the token that `supervisor serve` made on its machine";
            // People put the token itself there, and that must not be repeated.
            let is_name =
                name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
            let name = if is_name { name } else { "that `token_env` names" };
            invalid(&format!("the variable {name} is not set"), hint)
        })?;
        Client::new(url, &bot.name, token)
            .map(Source::Remote)
            .map_err(|e| e.in_file(self.registry.path()))
    }

    async fn visit(&self, engine: &Engine, at_once: bool, visit: &mut Visit) -> Result<()> {
        let (home, bot) = (&self.registry.dir, self.registry.bot(&visit.bot)?);
        let source = &self.source(bot)?;
        // Most visits end here, with no lock taken and nothing written.
        let mail = source.mail().await?;
        let is_quiet =
            !mail.trigger && mail.ack.is_none() && !State::may_have_open_plan(home, &bot.name);
        let last = || Ok(State::load(home, &bot.name)?.last_analysis);
        if is_quiet && !is_due(bot, &mail, last, at_once, visit)? {
            return Ok(());
        }
        let Some((mut state, _lock)) = State::lock(home, &bot.name)? else {
            visit.end(Outcome::Busy, "Another Supervisor is working on it.");
            return Ok(());
        };
        let mail = source.mail().await?;
        let redactor = engine.settings.redactor();
        Exchange { source, state: &mut state, redactor, notes: &mut visit.notes }
            .collect(&mail)
            .await?;
        if let Source::Local(local) = source {
            forget::local(local, &mut state)?;
        }
        if let Some(open) = state.open_plan() {
            visit
                .end(Outcome::Waiting, format!("It has yet to answer plan {}.", open.answers.plan));
        } else if is_due(bot, &mail, || Ok(state.last_analysis), at_once, visit)? {
            self.analyse(engine, bot, source, &mut state, visit).await?;
            if visit.outcome != Outcome::Skipped {
                source.remove(crate::inbox::Slot::Request).await?;
            }
        }
        self.send(engine, bot, source, &mut state, visit).await
    }

    async fn analyse(
        &self,
        engine: &Engine,
        bot: &Bot,
        source: &Source,
        state: &mut State,
        visit: &mut Visit,
    ) -> Result<()> {
        let _turn = self.model.lock().await;
        if let Source::Remote(_) = source {
            forget::remote(source, state).await?;
        }
        let tell = |step: String| (self.listener)(&format!("{}: {step}", bot.name));
        let harvest = analysis::run(engine, &self.registry.research, source, state, &tell).await;
        let ended = match harvest {
            Ok(harvest) => commit(harvest, state, visit),
            // The checkpoint stays, so the next try does not pay for these answers again.
            Err(error) if error.kind() == skillopt_store::ErrorKind::Budget => {
                let why = "Skipped: the analysis would pass a spending cap. Wait for tomorrow, or \
                           raise the caps under [budget] in skillopt.toml.";
                visit.end(Outcome::Skipped, why);
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::NewerFormat => return Err(error),
            Err(error) => {
                let told = engine.settings.redactor().text(&error.to_string()).into_owned();
                state
                    .append(Event::Failed { at: now(), kind: error.kind(), error: told })
                    .and(Err(error))
            }
        };
        fs::remove(&state.checkpoint()).and(ended)
    }

    /// Gets the open plan to the bot by each of its channels, unless that is done.
    async fn send(
        &self,
        engine: &Engine,
        bot: &Bot,
        source: &Source,
        state: &mut State,
        visit: &mut Visit,
    ) -> Result<()> {
        let Some(open) = state.open_plan() else { return Ok(()) };
        let (plan, is_announced) = (open.answers.plan.clone(), open.is_announced);
        visit.plan = Some(plan.clone());
        if !open.is_delivered {
            if source.mail().await?.trigger {
                visit.end(Outcome::Waiting, format!("Plan {plan} waits behind one in its inbox."));
                return Ok(());
            }
            let stored = state.plan(&plan)?;
            source.deliver(stored.to_yaml()?).await?;
            state.append(Event::Delivered { plan: plan.clone(), items: stored.keys() })?;
        }
        if let (Source::Local(local), Delivery::Session, false) =
            (source, bot.delivery, is_announced)
        {
            (self.listener)(&format!("{}: sending the plan to {}", bot.name, bot.session()));
            let hidden: Vec<_> = self.tokens.keys().map(String::as_str).collect();
            let optimizer = Optimizer::new(engine.settings.clone(), Models::default());
            optimizer.session(Default::default()).count_run()?;
            announce::announce(local, &plan, &self.registry.dir, &hidden).await?;
            state.append(Event::Announced { plan })?;
            visit.notes.push(format!("Sent the plan to its session {}.", bot.session()));
        }
        Ok(())
    }

    fn log(&self, visit: &Visit, settings: &Workspace) -> Result<()> {
        if !visit.is_news() {
            return Ok(());
        }
        let folder = self.registry.dir.join("logs");
        let path = folder.join("supervisor.log");
        let text = one_line(&format!("{} {}", visit.notes.join(" "), visit.summary));
        let line = format!(
            "{} {}: {}\n",
            now().format("%FT%TZ"),
            visit.bot,
            settings.redactor().text(&text)
        );
        fs::create_private_dir(&folder)?;
        fs::append(&path, line.as_bytes())
    }
}

/// Whether to analyse the bot now. If not, `visit` says why.
fn is_due(
    bot: &Bot,
    mail: &Mail,
    last_analysis: impl FnOnce() -> Result<Option<DateTime<Utc>>>,
    at_once: bool,
    visit: &mut Visit,
) -> Result<bool> {
    let (outcome, why) = match bot.schedule.mode {
        _ if at_once => return Ok(true),
        Mode::Manual => (Outcome::Idle, "It is analysed only when a person asks.".into()),
        Mode::Idle if !mail.request => (Outcome::Idle, "It has not asked for a plan.".into()),
        _ if bot.schedule.has_rested(last_analysis()?, now()) => return Ok(true),
        _ => (
            Outcome::TooSoon,
            format!("It was analysed less than {} h ago.", bot.schedule.min_interval_hours),
        ),
    };
    visit.end(outcome, why);
    Ok(false)
}

/// Stores an analysis. Until its line is in the journal, its plan and its reading do not count.
fn commit(harvest: Analysis, state: &mut State, visit: &mut Visit) -> Result<()> {
    let Analysis { items, withheld, leads, errors, reading, read, memory, notes, spent } = harvest;
    let (at, has_plan) = (now(), !items.is_empty());
    let id =
        format!("{}-{}", at.format("%Y%m%d-%H%M%S"), &digest([&visit.bot, &at.to_rfc3339()])[..4]);
    let read = count(read, "new piece") + " of history";
    if has_plan {
        let mut plan = Plan::of(items);
        plan.summary = format!("From {read}: {}.", plan.contents());
        plan.generated_at = at.format("%FT%TZ").to_string();
        plan.supervisor_version = env!("CARGO_PKG_VERSION").into();
        (plan.id, plan.bot, plan.withheld) = (id.clone(), visit.bot.clone(), withheld.clone());
        state.store_plan(&plan)?;
        visit.end(Outcome::Planned, format!("Sent plan {id}. {}", plan.summary));
    } else {
        visit.end(Outcome::NothingFound, format!("Found nothing to propose in {read}."));
    }
    state.store_reading(&id, &reading)?;
    state.append(Event::Analysed { id, at, has_plan, memory, spent })?;
    visit.notes.extend(notes);
    (visit.withheld, visit.spent) = (withheld, spent);
    state.store_errors(&errors)?;
    state.store_leads(&leads)
}
