//! A run as its journal tells it. Status, resuming and every decision derive from this.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
use skillopt_store::{Error, Result, journal};

use super::event::{
    Baselines, Brief, Check, Conversation, Event, FORMAT, Inputs, Line, Lookup, Plan, Resumption,
    Start, Summary, Turn,
};
use super::state::{Stage, Transition};
use super::trail::{TrailEntry, describe};
use crate::Reason;
use crate::checkpoint::Checkpoints;
use crate::failure::Roll;
use crate::verify::{Claims, Failure, Verdict};

const JOURNAL: &str = "journal.jsonl";

/// The first go at the spec, or one repair.
#[derive(Debug, Default)]
pub(super) struct Attempt {
    pub lookup: Lookup,
    pub turns: Vec<Turn>,
    pub check: Option<Check>,
}

#[derive(Debug)]
pub(super) struct Record {
    pub id: String,
    pub dir: PathBuf,
    pub start: Start,
    pub started_at: DateTime<Utc>,
    pub stage: Stage,
    pub trail: Vec<TrailEntry>,
    pub plan: Plan,
    pub steps_done: usize,
    /// Never empty.
    pub attempts: Vec<Attempt>,
    pub inputs: Inputs,
    pub baselines: Baselines,
    /// How many tests ran before any change, until a person changes something or lets tests change.
    pub tests_owed: Option<usize>,
    /// What failed before any change.
    pub red_before: Roll,
    pub artefacts: BTreeSet<String>,
    pub conversation: Option<Conversation>,
    /// The checkpoint before a call that has not ended.
    pub calling: Option<String>,
    /// The checkpoint before the last call, until the run or a person has moved on from it.
    pub unsettled: Option<String>,
    /// The brief, and the checkpoint at the pause.
    pub pause: Option<(Brief, String)>,
    pub leave: Leave,
    pub summary: Option<Summary>,
    pub archived: Option<PathBuf>,
    pub is_abandoned: bool,
    last_at: DateTime<Utc>,
}

/// What people have said and allowed, and how much of it is used.
#[derive(Debug, Default)]
pub(super) struct Leave {
    pub answers: Vec<String>,
    /// How many of them the coding CLI has been given.
    pub answers_told: usize,
    pub bulk: bool,
    /// Of work that nothing could check.
    pub is_accepted: bool,
    /// Until the next check.
    pub test_edits: bool,
    /// Whether a person has changed something since the last check.
    pub was_edited: bool,
    /// The repairs that had been made when the count of iterations last began.
    pub iterations_from: usize,
    /// Likewise, when a person last looked at a run that was stuck.
    pub patience_from: usize,
    pub time_used: Duration,
}

impl Leave {
    pub fn has_untold_answer(&self) -> bool {
        self.answers_told < self.answers.len()
    }
}

impl Record {
    pub fn create(dir: PathBuf, start: Start) -> Result<Self> {
        let line = Line { at: Utc::now(), event: Event::Started(start.clone()) };
        journal::append_versioned(&dir.join(JOURNAL), FORMAT, &line)?;
        Ok(Self::new(dir, line.at, start))
    }

    /// `None` if the run was cut off before its first line.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let file = dir.join(JOURNAL);
        let mut lines = journal::read_versioned::<Line>(&file, FORMAT)?.into_iter();
        let mut record = match lines.next() {
            None => return Ok(None),
            Some(Line { at, event: Event::Started(start) }) => Self::new(dir.into(), at, start),
            Some(_) => return Err(damaged(&file, "its first line is lost")),
        };
        lines.try_for_each(|line| record.take(line))?;
        Ok(Some(record))
    }

    pub fn log(&mut self, event: Event) -> Result<()> {
        let line = Line { at: Utc::now(), event };
        journal::append_versioned(&self.dir.join(JOURNAL), FORMAT, &line)?;
        self.take(line)
    }

    pub fn is_over(&self) -> bool {
        self.is_abandoned || self.is_done()
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done)
    }

    pub fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.attempts.iter().flat_map(|attempt| &attempt.turns)
    }

    /// The files that changed during the calls that are `wanted`.
    pub fn touched_files(
        &self,
        checkpoints: &Checkpoints,
        wanted: impl Fn(&Turn) -> bool,
    ) -> Result<BTreeSet<String>> {
        let mut files = BTreeSet::new();
        for turn in self.turns().filter(|turn| turn.changed_files > 0 && wanted(turn)) {
            let (before, after) = (checkpoints.load(&turn.before)?, checkpoints.load(&turn.after)?);
            files.extend(before.changed(&after).into_iter().map(String::from));
        }
        Ok(files)
    }

    /// For each criterion, the tests of the last call that named any.
    pub fn claims(&self) -> Claims {
        let of = |turn: &Turn| {
            let mut claims = Claims::new();
            turn.claims
                .iter()
                .cloned()
                .for_each(|(at, test)| claims.entry(at).or_default().push(test));
            claims
        };
        self.turns().flat_map(of).collect()
    }

    pub fn is_paused_for(&self, reason: Reason) -> bool {
        self.pause.as_ref().is_some_and(|(brief, _)| brief.reason == reason)
    }

    /// The repairs that were made. One that a pause cut short is not among them.
    pub fn repairs(&self) -> usize {
        self.attempts.len() - 1 - usize::from(matches!(self.stage, Stage::Advised(_)))
    }

    pub fn attempt(&self) -> &Attempt {
        &self.attempts[self.attempts.len() - 1]
    }

    /// The verdict on the workspace as attempt `number` found it.
    pub fn verdict_before(&self, number: usize) -> Option<&Verdict> {
        let mut checks = self.attempts[..number].iter().rev().filter_map(|a| a.check.as_ref());
        checks.find(|check| !check.is_undone).map(|check| &check.verdict)
    }

    /// The last verdict that still holds.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdict_before(self.attempts.len())
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.verdict()?.failure()
    }

    pub fn has_changed_files(&self) -> bool {
        self.turns().any(|turn| turn.changed_files > 0)
    }

    /// Tells this run from any other that shares its lessons store.
    pub fn key(&self) -> String {
        format!("{}-{}", self.id, self.started_at.timestamp_micros())
    }

    fn new(dir: PathBuf, at: DateTime<Utc>, start: Start) -> Self {
        let origin = start.checkpoint.clone();
        let note = format!("Started {}", start.spec.display());
        Self {
            id: dir.file_name().unwrap_or_default().to_string_lossy().into(),
            dir,
            started_at: at,
            stage: Stage::START,
            trail: vec![TrailEntry { at, state: Stage::START.state(), note }],
            plan: Plan::default(),
            steps_done: 0,
            attempts: vec![Attempt::default()],
            inputs: start.inputs.clone(),
            baselines: Baselines { old_tests: origin.clone(), origin, own_tests: None },
            start,
            tests_owed: None,
            red_before: Roll::default(),
            artefacts: BTreeSet::new(),
            conversation: None,
            calling: None,
            unsettled: None,
            pause: None,
            leave: Leave::default(),
            summary: None,
            archived: None,
            is_abandoned: false,
            last_at: at,
        }
    }

    fn take(&mut self, Line { at, event }: Line) -> Result<()> {
        let note = describe(&event, self);
        let was_away = self.pause.is_some()
            || matches!(&event, Event::Resumed(_) | Event::Called(Turn { was_cut_off: true, .. }));
        // Files are put back on a person's word too, at any time.
        if !matches!(event, Event::Kept { .. }) {
            let since = at - std::mem::replace(&mut self.last_at, at);
            self.leave.time_used += since.to_std().ok().filter(|_| !was_away).unwrap_or_default();
        }
        let last = self.attempts.len() - 1;
        match event {
            Event::Started(_) => return Err(damaged(&self.dir.join(JOURNAL), "it starts twice")),
            Event::Moved(step) => {
                let illegal = || {
                    format!(
                        "it makes a move that is not open to a run that is {}",
                        self.stage.state()
                    )
                };
                self.stage = self
                    .stage
                    .after(&step)
                    .ok_or_else(|| damaged(&self.dir.join(JOURNAL), &illegal()))?;
                self.take_move(step.transition().clone(), last);
            }
            Event::Calling { checkpoint } => {
                (self.calling, self.unsettled) = (Some(checkpoint.clone()), Some(checkpoint));
            }
            Event::Measured { tests_owed, red, checkpoint } => {
                (self.tests_owed, self.red_before) = (Some(tests_owed), red);
                (self.baselines.origin, self.baselines.old_tests) =
                    (checkpoint.clone(), checkpoint);
            }
            Event::Artefacts { paths } => self.artefacts.extend(paths),
            Event::Kept { .. } => {}
            Event::Called(turn) => {
                self.calling = None;
                if !turn.was_cut_off {
                    self.conversation.clone_from(&turn.conversation);
                }
                self.attempts[last].turns.push(turn);
            }
            Event::Folded { .. } => self.conversation = None,
            Event::Paused { brief, checkpoint } => self.pause = Some((brief, checkpoint)),
            Event::Resumed(resumption) => self.take_resumption(resumption),
            Event::Archived { to } => self.archived = Some(to),
            Event::Abandoned { .. } => (self.is_abandoned, self.pause) = (true, None),
        }
        self.trail.extend(note.map(|note| TrailEntry { at, state: self.stage.state(), note }));
        Ok(())
    }

    fn take_move(&mut self, transition: Transition, last: usize) {
        self.unsettled = None;
        if matches!(transition, Transition::Stepped | Transition::Repaired)
            && !self.attempts[last].lookup.is_by_hand
        {
            self.leave.answers_told = self.leave.answers.len();
        }
        match transition {
            Transition::Planned(plan) => self.plan = plan,
            Transition::Stepped => self.steps_done += 1,
            Transition::Checked(check) => {
                if std::mem::take(&mut self.leave.test_edits) {
                    self.baselines.old_tests.clone_from(&check.checkpoint);
                }
                self.baselines.own_tests = Some(check.checkpoint.clone());
                self.leave.was_edited = false;
                self.attempts[last].check = Some(check);
            }
            Transition::LookedUp(lookup) => {
                self.attempts.push(Attempt { lookup, ..Attempt::default() })
            }
            Transition::Finished(summary) => self.summary = Some(summary),
            Transition::Accepted => self.summary.iter_mut().for_each(|it| it.is_accepted = true),
            Transition::Implemented | Transition::Repaired => {}
        }
    }

    fn take_resumption(&mut self, resumption: Resumption) {
        let Resumption { answer, is_approved, was_edited, inputs, baselines } = resumption;
        let (repairs, leave) = (self.repairs(), &mut self.leave);
        let reason = self.pause.take().map(|(brief, _)| brief.reason);
        self.unsettled.take_if(|_| reason.is_some());
        match reason {
            Some(Reason::MaxIterations) => leave.iterations_from = repairs,
            Some(Reason::TimeLimit) => leave.time_used = Duration::ZERO,
            Some(Reason::BulkChange) => leave.bulk = is_approved,
            Some(Reason::Unchecked) => leave.is_accepted = is_approved,
            _ => {}
        }
        if reason.is_some_and(Reason::may_be_due_to_a_test) {
            leave.test_edits = is_approved;
        }
        if reason.is_some_and(|reason| !reason.is_outage()) {
            leave.patience_from = repairs;
        }
        leave.answers.extend(answer);
        leave.was_edited |= was_edited;
        self.tests_owed.take_if(|_| was_edited || leave.test_edits);
        // The conversation has the old spec in it, or belongs to another CLI.
        self.conversation.take_if(|_| inputs != self.inputs);
        (self.inputs, self.baselines) = (inputs, baselines);
    }
}

fn damaged(file: &Path, how: &str) -> Error {
    Error::invalid(format!("the journal is damaged: {how}"))
        .in_file(file)
        .with_hint("move its folder away, and run the spec again; the workspace is as it was")
}
