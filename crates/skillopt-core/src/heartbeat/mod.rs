//! Unattended work: every fourth beat looks after the skills, and gives the worst one a round.

mod rewrites;
mod work;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use chrono::Utc;
use serde::Serialize;
use skillopt_store::text::shell_word;

use crate::pulse::{Memory, Part};
use crate::status::Standing;
use crate::{CaseSource, Error, Optimizer, Report, Result, Running, State, Workspace, trust};

/// What one heartbeat did.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Heartbeat {
    /// Its number, from 1.
    pub beat: u64,
    /// Whether it was a turn for a round.
    pub due: bool,
    /// On such a turn, the worst skill that is ready and has something new.
    pub picked: Option<String>,
    /// Why it started nothing.
    pub held: Option<Held>,
    /// The round, if one was waited for.
    pub round: Option<Report>,
    /// What the user should be told. Each is given once.
    pub notices: Vec<String>,
    /// Whether [`Optimizer::heartbeat_work`] has anything to do.
    #[serde(skip)]
    pub has_work: bool,
}

/// Why a heartbeat started nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Held {
    /// It came too soon after the last one, and was not counted.
    TooSoon,
    /// The config is not approved, or cannot be used.
    Setup,
    /// The last try failed, and the next one has to wait.
    Backoff,
    /// Today has had its rounds.
    DailyLimit,
    /// `SOUL.md` has a limit that cannot be read.
    UnreadLimit,
    /// An earlier beat's work is still going on.
    Busy,
}

impl Optimizer {
    /// Counts a beat. Every fourth also looks after the kept edits and runs a round on the worst
    /// skill, which can take minutes. With nothing new, no model is called. It holds up none of the
    /// caller's tasks, and dropping the future stops it.
    ///
    /// A command, a server or a looser limit in the config is used only if it is among the
    /// [approvals](Self::with_approvals). A failed round is no error: the heartbeat backs off, and
    /// gives a notice if a person is needed.
    pub async fn heartbeat(&self) -> Result<Heartbeat> {
        let this = self.clone();
        let mut beat = Running::start(async move {
            let mut beat = this.beat(None, Duration::ZERO)?;
            if beat.has_work {
                beat.round = this.heartbeat_work(beat.picked.as_deref()).await?;
            }
            Ok(beat)
        })
        .await?;
        // Here, so that a caller who has stopped waiting loses none.
        beat.notices = self.workspace.take_notices()?;
        Ok(beat)
    }

    /// The quick part of a heartbeat: it counts, imports from `source`, and decides.
    pub fn beat(&self, source: Option<&dyn CaseSource>, min_gap: Duration) -> Result<Heartbeat> {
        let workspace = &self.workspace;
        workspace.note_if_new()?;
        self.approvals.begin(workspace);
        let importer = self.approvals.for_recording(workspace);
        let mut beat = importer.count_beat(min_gap, &workspace.config.digest)?;
        if beat.held.is_some() {
            return Ok(beat);
        }
        let import_problem = source.map(|source| match importer.import(source) {
            Ok(report) => report.problems.into_iter().next(),
            Err(error) => Some(error),
        });
        let (cleared, setup_problem) = match self.cleared() {
            Ok((cleared, problem)) => (Some(cleared), problem),
            Err(error) => (None, Some(error)),
        };
        // This runs on every beat, so that a due one finds most of it cached.
        let ranked = cleared.as_ref().unwrap_or(self).standings_with_stale(!beat.due);
        let is_at_limit = cleared.as_ref().is_some_and(|c| c.is_at_limit().unwrap_or(false));
        let unread = workspace.limits().ok().and_then(|limits| limits.unread(workspace.root()));
        let is_busy = beat.due && workspace.try_work_lock()?.is_none();
        let standings = ranked.map(|(standings, _)| standings).unwrap_or_default();
        workspace.remember(|memory| {
            workspace.note(memory, Part::Setup, setup_problem.as_ref().or(unread.as_ref()), true);
            if let Some(problem) = &import_problem {
                workspace.note(memory, Part::Import, problem.as_ref(), false);
            }
            workspace.announce(memory, &standings);
            if !beat.due {
                return;
            }
            beat.picked = eligible(&standings, memory).first().map(|&name| name.into());
            beat.held = match () {
                () if cleared.is_none() => Some(Held::Setup),
                () if is_busy => Some(Held::Busy),
                () if memory.is_resting(Part::Model) => Some(Held::Backoff),
                () if unread.is_some() => Some(Held::UnreadLimit),
                () => (is_at_limit && beat.picked.is_some()).then_some(Held::DailyLimit),
            };
            beat.has_work = match beat.held {
                None if beat.picked.is_some() => true,
                None | Some(Held::DailyLimit | Held::UnreadLimit) => {
                    standings.iter().any(|s| !s.is_maintained(memory))
                }
                Some(_) => false,
            };
            if !standings.is_empty() {
                let names: HashSet<_> = standings.iter().map(|s| s.row.name.as_str()).collect();
                memory.keep_skills(|name| names.contains(name));
            }
            memory.rest(1);
        })?;
        Ok(beat)
    }

    /// This optimizer held to what is approved, and the complaint if that holds anything back.
    fn cleared(&self) -> Result<(Self, Option<Error>)> {
        let workspace = self.approvals.require(&self.workspace)?;
        let limits = self.approvals.missing(&self.workspace)?;
        let so = "unattended work keeps to the earlier settings";
        let problem = (!limits.is_empty()).then(|| trust::unapproved(&workspace, &limits, so));
        let mut cleared = self.clone();
        cleared.workspace = workspace;
        Ok((cleared, problem))
    }

    fn is_at_limit(&self) -> Result<bool> {
        let limit = self.workspace.limits()?.max_rounds_per_day as usize;
        Ok(self.workspace.ledger().day()?.rounds.len() >= limit)
    }
}

/// The skills that a heartbeat may pick, worst first. A provider may refuse the text of just one,
/// so those that met a failing model go last.
fn eligible<'a>(standings: &'a [Standing], memory: &Memory) -> Vec<&'a str> {
    let ready = standings.iter().filter(|s| s.row.state == State::Ready && s.has_news);
    let mut names: Vec<_> = ready.map(|s| s.row.name.as_str()).collect();
    names.retain(|name| !memory.is_resting(Part::Skill(name)));
    names.sort_by_key(|name| memory.suspects.iter().position(|suspect| suspect == name));
    names
}

impl Standing {
    fn is_maintained(&self, memory: &Memory) -> bool {
        memory.maintained.get(&self.row.name) == Some(&self.stamp)
    }
}

impl Workspace {
    /// What the user has yet to be told. It then counts as said.
    pub fn take_notices(&self) -> Result<Vec<String>> {
        self.remember(Memory::take_notices)
    }

    /// Counts a beat of the workspace at `root`, whose config has `error`. True if that is news.
    pub fn beat_with_broken_config(root: &Path, error: &Error) -> Result<bool> {
        let real = root.canonicalize().unwrap_or_else(|_| root.into());
        Memory::update(crate::skill::records::State::open(&real).dir(), |memory| {
            memory.beats += 1;
            let is_news = memory.fail(Part::Setup, error, true, Utc::now());
            memory.unsay(Part::Setup);
            is_news
        })
    }

    fn count_beat(&self, min_gap: Duration, config: &str) -> Result<Heartbeat> {
        let now = self.now();
        self.remember(|memory| {
            // Either way, so that a clock that was set back does not stop the heart.
            let gap = memory.last_beat.and_then(|last| (now - last).abs().to_std().ok());
            if gap.is_some_and(|gap| gap < min_gap) {
                let held = Some(Held::TooSoon);
                return Heartbeat { beat: memory.beats, held, ..Heartbeat::default() };
            }
            (memory.beats, memory.last_beat) = (memory.beats + 1, Some(now));
            if memory.config != config {
                // The change may be the fixing.
                memory.config = config.into();
                memory.rest(u32::MAX);
            }
            let due = memory.beats % self.config.heartbeat.every as u64 == 0;
            Heartbeat { beat: memory.beats, due, ..Heartbeat::default() }
        })
    }

    fn note(&self, memory: &mut Memory, part: Part<'_>, problem: Option<&Error>, lasts: bool) {
        match problem {
            Some(error) => drop(memory.fail(part, error, lasts, self.now())),
            None => memory.clear_trouble(part),
        }
    }

    /// Queues a notice for each edit that waits for review, each finding that has come back, and
    /// each used skill that is broken.
    fn announce(&self, memory: &mut Memory, standings: &[Standing]) {
        let mut notices = Vec::new();
        for Standing { row, staged, recurred, .. } in standings {
            let name = &row.name;
            for (key, counts) in recurred {
                let findings = self.command(&format!("findings {}", shell_word(name)));
                let text = format!(
                    "A fault that skillopt had fixed in {name} has come back: {counts}. \
                     `{findings}` says what to do."
                );
                notices.push((format!("recurred {key}"), text));
            }
            if let Some((id, proof)) = staged {
                let what =
                    if name.ends_with(".md") { name.clone() } else { format!("the skill {name}") };
                let diff = self.command(&format!("diff {}", shell_word(name)));
                let edit = match proof {
                    Some([before, after]) => {
                        format!("a proven edit to {what} ({before:.2} to {after:.2})")
                    }
                    None => format!("an unproven suggestion for {what}"),
                };
                let text = format!(
                    "skillopt has {edit}, which waits for its owner's review. `{diff}` shows it, \
                     and the owner can then accept or reject it."
                );
                notices.push((format!("staged {name} {id}"), text));
            } else if row.state == State::Broken && row.cases > 0 {
                let status = self.command("status");
                let text =
                    format!("skillopt cannot work on the skill {name}. `{status}` says why.");
                notices.push((format!("broken {name} {}", row.note), text));
            }
        }
        memory.notify_while_true(&notices);
    }
}
