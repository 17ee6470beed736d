//! The checks. Each gives one finding or more; an error is a failure.

use chrono::{Local, TimeDelta, Utc};
use skillopt_core::{Assignment, CONFIG_FILE, Destination};
use skillopt_core::{Grant, Job, Optimizer, Pulse, Result, State, Status, Workspace};
use skillopt_hosts::install::Installer;
use skillopt_hosts::{Environment, Store};
use skillopt_store::text::count;

use super::Finding;
use crate::commands::init::{recipient, variable_warning};
use crate::context::{self, Context};
use crate::progress;

/// A heartbeat that has been still for longer has probably lost its trigger.
const SILENCE: TimeDelta = TimeDelta::days(3);
const PROBLEMS_SHOWN: usize = 5;

pub struct Doctor<'a> {
    context: &'a Context,
    workspace: &'a Workspace,
    environment: &'a Environment,
    optimizer: Optimizer,
    /// It fails if `SOUL.md` cannot be read, which the check of the limits reports.
    status: Result<Status>,
}

impl<'a> Doctor<'a> {
    pub fn new(
        context: &'a Context,
        workspace: &'a Workspace,
        environment: &'a Environment,
    ) -> Self {
        let optimizer = context.optimizer_with(workspace.clone(), context::models(workspace));
        Self { context, workspace, environment, status: optimizer.status(), optimizer }
    }

    fn run(&self, command: &str) -> String {
        format!("run `{}`", self.workspace.command(command))
    }

    pub fn config(&self) -> Vec<Finding> {
        let file = self.workspace.root().join(CONFIG_FILE);
        let mode = format!("{:?}", self.workspace.usual_mode()).to_lowercase();
        if file.exists() {
            return vec![Finding::ok(format!("{}, in mode {mode}", file.display()))];
        }
        let other = context::set_up_workspace().map(|root| {
            format!(", or check the workspace that is set up, with -w {}", root.display())
        });
        let detail = format!("there is no {}, so the mode is {mode}", file.display());
        vec![Finding::warning(detail, self.run("init") + &other.unwrap_or_default())]
    }

    pub fn approval(&self) -> Result<Vec<Finding>> {
        if self.workspace.limits().is_err() {
            return Ok(vec![Finding::skipped("the limits cannot be read")]);
        }
        let missing = self.context.approvals().missing(self.workspace)?;
        if missing.is_empty() {
            return Ok(vec![Finding::ok("nothing waits for approval")]);
        }
        let finding = |grant: Grant| {
            let fix = format!("if you want that, {}", self.run("trust"));
            let finding = Finding::failed(format!("unattended runs may not yet {grant}"), fix);
            if grant.is_limit() { finding.mild() } else { finding }
        };
        Ok(missing.into_iter().map(finding).collect())
    }

    pub async fn models(&self, may_call: bool) -> Result<Vec<Finding>> {
        let models = context::models(self.workspace);
        let needed = self.optimizer.needed_jobs();
        let assignments = models.assignments();
        let is_unset = |job: &Job| assignments.iter().all(|one| !one.jobs.contains(job));
        let unset = needed.iter().copied().find(is_unset).and_then(|job| models.get(job).err());
        let mut findings = Vec::from_iter(unset.map(Finding::from));
        if assignments.is_empty() && needed.is_empty() {
            findings.push(Finding::skipped("none is set, and none is needed to observe"));
        }
        for Assignment { jobs, model } in assignments {
            findings.extend(match model {
                Ok((name, destination)) => self.model(&jobs, &name, &destination, may_call).await,
                Err(error) => vec![error.into()],
            });
        }
        Ok(findings)
    }

    async fn model(
        &self,
        jobs: &[Job],
        name: &str,
        to: &Destination,
        may_call: bool,
    ) -> Vec<Finding> {
        let roles: Vec<_> = jobs.iter().map(Job::to_string).collect();
        let what = format!("{name} ({}) at {}", roles.join(", "), recipient(to, self.environment));
        let is_approved = self.context.approvals().require(self.workspace).is_ok();
        let why_not = match to {
            _ if !may_call => Some("as you asked"),
            Destination::InProcess => Some("since that could download it"),
            // One asks a doctor about a config that one does not trust yet.
            _ if !is_approved && self.workspace.reaches_for_secrets() => {
                Some("until the config is approved")
            }
            _ => None,
        };
        if let Some(why) = why_not {
            return vec![Finding::skipped(format!("{what} is not tried, {why}"))];
        }
        let mut findings = Vec::new();
        for &job in jobs {
            progress::say(&format!("Trying {name} as the {job}"));
            match self.optimizer.probe(job).await {
                Ok(notes) => findings.extend(notes.into_iter().map(|note| {
                    Finding::warning(note, "nothing, or set another model for that role")
                })),
                Err(error) => {
                    let cause = format!("{name} fails as the {job}: {}", error.cause());
                    return vec![error.with_cause(cause).into()];
                }
            }
        }
        // Once there are beats, their own row shows whether they have the key.
        let is_untried = self.workspace.pulse().is_ok_and(|pulse| pulse.beats == 0);
        findings.extend(variable_warning(to).filter(|_| is_untried).map(|text| {
            Finding::warning(text, "set the variable for the trigger too, or use a file")
        }));
        findings.insert(0, Finding::ok(format!("{what} answers")));
        findings
    }

    /// A row only for a command, a host or a model's program that would fail a round.
    pub fn commands(&self) -> Result<Vec<Finding>> {
        let checks = [
            self.optimizer.check_commands(None),
            self.optimizer.check_replayer(),
            self.workspace.check_model_programs(),
        ];
        Ok(checks.into_iter().filter_map(Result::err).map(Finding::from).collect())
    }

    pub fn limits(&self) -> Result<Vec<Finding>> {
        let Status { limits, rounds_today, tokens_today, tokens_per_day, .. } =
            self.status.as_ref().map_err(Clone::clone)?;
        let most = limits.max_rounds_per_day as usize;
        let detail = format!(
            "{rounds_today} of {} and {tokens_today} of {tokens_per_day} tokens used today; at \
             least {} a round; {}",
            count(most, "round"),
            count(limits.min_cases, "case"),
            count(limits.immutable_rules.len(), "immutable rule"),
        );
        Ok(vec![if most == 0 || *tokens_per_day == 0 {
            Finding::warning(detail, "no round can run: raise that limit in SOUL.md or [budget]")
        } else if *rounds_today >= most || tokens_today >= tokens_per_day {
            Finding::warning(detail, "nothing: rounds go on tomorrow")
        } else {
            Finding::ok(detail)
        }])
    }

    pub fn skills(&self) -> Result<Vec<Finding>> {
        let Ok(Status { skills, problems, .. }) = &self.status else {
            return Ok(vec![Finding::skipped("the limits cannot be read")]);
        };
        let ready = skills.iter().filter(|skill| skill.state == State::Ready).count();
        let summary = match skills.len() {
            0 => Finding::warning("there are none", "put each in skills/NAME/SKILL.md"),
            all => Finding::ok(format!("{ready} of {} ready for a round", count(all, "skill"))),
        };
        let problems =
            problems.iter().take(PROBLEMS_SHOWN).map(|e| Finding::from(e.clone()).mild());
        Ok([summary].into_iter().chain(problems).collect())
    }

    pub fn transcripts(&self) -> Result<Vec<Finding>> {
        let skills = self.status.iter().flat_map(|status| &status.skills);
        let cases: usize = skills.map(|skill| skill.cases).sum();
        let mut findings: Vec<_> =
            self.environment.discover().iter().filter_map(read_newest).collect();
        match (findings.is_empty(), cases) {
            (true, _) if self.status.is_err() => findings.push(Finding::skipped("no host's chats")),
            (true, 0) => findings.push(Finding::failed(
                "found no host's chats, and there are no cases",
                "chat with your agent; `skillopt import --help` shows how to bring chats from elsewhere",
            )),
            (true, _) => {
                findings.push(Finding::ok(format!("no host's chats, but {}", count(cases, "case"))))
            }
            (false, 0) if self.status.is_ok() => findings.push(Finding::warning(
                "no chat has become a case of this workspace's skills",
                format!("use a skill in a chat, then {}", self.run("import")),
            )),
            (false, _) => {}
        }
        Ok(findings)
    }

    pub async fn trigger(&self) -> Result<Vec<Finding>> {
        let installer = Installer::new(self.environment, self.workspace.root());
        let mut findings = Vec::new();
        for one in installer.installed()? {
            findings.push(match installer.problem(&one).await {
                Some(error) => error.into(),
                None => Finding::ok(format!("{} is set to call the heartbeat", one.target)),
            });
        }
        Ok(if !findings.is_empty() {
            findings
        } else if self.workspace.pulse().is_ok_and(|pulse| is_beating(&pulse)) {
            vec![Finding::ok("none is installed, but something calls the heartbeat")]
        } else {
            let stores = self.environment.discover();
            let host = stores.iter().find_map(|store| store.host()).map_or("cron", |it| it.name());
            let others = "`skillopt install --help` lists the other hosts and timers";
            let fix = format!("{}; {others}", self.run(&format!("install {host}")));
            vec![Finding::failed("nothing calls the heartbeat", fix)]
        })
    }

    pub fn heartbeat(&self) -> Result<Vec<Finding>> {
        let pulse = self.workspace.pulse()?;
        let mut findings = vec![match pulse.last_beat {
            None => Finding::skipped("there has been no beat yet"),
            Some(last) => {
                let last = last.with_timezone(&Local).format("%Y-%m-%d %H:%M");
                let detail = format!("{}, the last at {last}", count(pulse.beats as usize, "beat"));
                match is_beating(&pulse) {
                    true => Finding::ok(detail),
                    false => {
                        Finding::warning(detail, "check that the host runs, and calls its trigger")
                    }
                }
            }
        }];
        for trouble in pulse.troubles {
            let hint = trouble.hint.unwrap_or_else(|| self.run("round"));
            let fix = format!("{hint}; this row clears once the heartbeat gets past it");
            let finding = Finding::failed(trouble.message, fix);
            findings.push(if trouble.needs_person { finding } else { finding.mild() });
        }
        Ok(findings)
    }
}

fn is_beating(pulse: &Pulse) -> bool {
    pulse.last_beat.is_some_and(|last| Utc::now() - last < SILENCE)
}

/// Reads a host's newest transcript, which is where a new release of it would first show.
fn read_newest(store: &Store) -> Option<Finding> {
    let (transcripts, problems) = store.transcripts();
    if let Some(problem) = problems.into_iter().next() {
        return Some(problem.into());
    }
    let changed = |path: &std::path::Path| path.metadata().and_then(|file| file.modified()).ok();
    let newest = transcripts.iter().max_by_key(|transcript| changed(transcript.path()))?;
    let (host, mut turns) = (store.host()?, 0);
    let all = format!("{host} has {}", count(transcripts.len(), "transcript"));
    Some(match newest.read(|_, _| turns += 1) {
        Ok(skipped) if turns == 0 && skipped > 0 => Finding::warning(
            format!("{all}, but nothing in {} is understood", newest.path().display()),
            "upgrade skillopt",
        ),
        Ok(_) => Finding::ok(format!("{all}; the newest has {}", count(turns, "turn"))),
        Err(error) => error.into(),
    })
}
