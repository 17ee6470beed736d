//! Follows each person's task through a chat, and makes its turns cases of the skills it uses.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use skillopt_core::signal::{Exchange, Reading, classify, is_bare_apology};
use skillopt_core::{Case, Signal, SignalSource};
use skillopt_store::redact::Redactor;
use skillopt_store::text;

use super::build::{self, BRIEF, WHOLE};
use super::label::{Label, Part};
use super::resolve::{Catalog, Found};
use super::work::Work;
use crate::read::Sink;
use crate::store::Kind;
use crate::{Chat, Host, Load, Origin, SkillUse, Store, Turn, clip};

/// A case's context has the task's first turn and the latest ones, this many in all.
const MAX_EARLIER_TURNS: usize = 6;
/// How far a time without a zone can be ahead of UTC.
const MAX_ZONE: TimeDelta = TimeDelta::hours(14);

/// What one read of a transcript leaves for the next. It quotes no chat.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Memory {
    /// The used skills that the workspace lacks. If one is installed, all is read again.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<String>,
    /// The turns that await a reaction, by id. A host may cut off the turn that loaded the skill.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub open: BTreeMap<String, Task>,
    /// The skills in the chat's context, for a later load that only says "as before".
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loaded: Vec<Used>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Task {
    id: String,
    skills: Vec<Used>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Used {
    /// Its name in the chat.
    name: String,
    /// Its name in the workspace, if it is one of ours.
    ours: Option<String>,
    version: Option<String>,
    /// Whether the host puts it into every prompt, so that this turn may have nothing to do with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    always: bool,
}

impl Task {
    fn is_ours(&self) -> bool {
        self.skills.iter().any(|skill| skill.ours.is_some())
    }
}

/// A turn of a thread: a run of one person's turns, each of which needs those before it.
struct Step {
    turn: Turn,
    task: Task,
    /// Thanks and bare apologies are no case, though the task may go on after them.
    is_courtesy: bool,
    /// The agent spoke unasked after it, so the next message may be about that.
    in_doubt: bool,
}

/// A person's next turn, as a reaction to the last one of their thread.
struct Reaction {
    reading: Reading,
    /// What it means for each skill of that turn.
    labels: Vec<Label>,
}

pub(super) struct Attributor<'a> {
    catalog: &'a Catalog<'a>,
    store: &'a Store,
    redactor: &'a Redactor,
    emit: &'a mut dyn FnMut(Option<usize>, Case),
    /// By sender. The last step of each awaits its reaction.
    threads: BTreeMap<Option<String>, Vec<Step>>,
    /// The open turns of the read before.
    was_open: BTreeMap<String, Task>,
    pub memory: Memory,
    /// The offset of the latest turn from which a read gives the same cases as a whole one.
    pub resume_at: Option<u64>,
}

impl Sink for Attributor<'_> {
    fn turn(&mut self, chat: &Chat, mut turn: Turn) {
        let task = Task { id: turn.id.clone(), skills: self.skills(chat.host, &mut turn) };
        let mut step = Step { turn, task, is_courtesy: false, in_doubt: false };
        if step.turn.is_automated() {
            let answer = &step.turn.answer;
            if step.turn.origin == Origin::Schedule
                && !matches!(&**answer, "" | "HEARTBEAT_OK" | "NO_REPLY")
            {
                self.threads
                    .values_mut()
                    .filter_map(|t| t.last_mut())
                    .for_each(|last| last.in_doubt = true);
            }
            return self.emit_automated(chat, step);
        }
        let mut thread = self.threads.remove(&step.turn.sender).unwrap_or_default();
        // Only now is the thread's first turn known to be complete.
        self.resume_at = thread.first().map(|first| first.turn.offset).or(self.resume_at);
        let mut reaction = Reaction::to(&thread, &step, self.catalog);
        let reacts = thread.last().is_some_and(|last| step.turn.reacts_to(&last.turn))
            && !self.is_private(&step);
        self.emit(
            chat,
            &thread,
            reaction.as_ref().filter(|_| reacts).map(|it| (&*step.turn.input, it)),
        );
        if step.turn.rewinds > 0 {
            thread.truncate(thread.len().saturating_sub(step.turn.rewinds));
            reaction = Reaction::to(&thread, &step, self.catalog);
        }
        if !thread.last().zip(reaction).is_some_and(|(last, it)| step.follow(last, &it)) {
            thread.clear();
        } else if thread.len() > MAX_EARLIER_TURNS {
            let first = thread.iter().position(|earlier| earlier.task.id == step.task.id);
            thread.remove(usize::from(first == Some(0)));
        }
        if let Some(task) = self.was_open.remove(&step.turn.id) {
            step.task.id = task.id;
            if step.task.skills.is_empty() {
                step.task.skills = task.skills;
            }
        }
        self.add_always_loaded(chat.host, &mut step);
        let sender = step.turn.sender.clone();
        thread.push(step);
        self.threads.insert(sender, thread);
    }

    fn end_chat(&mut self, chat: &Chat) {
        for mut thread in std::mem::take(&mut self.threads).into_values() {
            self.emit(chat, &thread, None);
            let is_open = |last: &Step| last.task.is_ours() && !last.is_courtesy;
            if let Some(last) =
                thread.pop().filter(|last| chat.host.facts().drops_old_turns && is_open(last))
            {
                self.memory.open.insert(last.turn.id, last.task);
            }
        }
        // Only the hosts that have one chat in a file are ever resumed.
        if !chat.host.facts().appends_to_files {
            self.memory.loaded.clear();
        }
    }
}

impl<'a> Attributor<'a> {
    pub fn new(
        catalog: &'a Catalog<'a>,
        store: &'a Store,
        redactor: &'a Redactor,
        mut memory: Memory,
        emit: &'a mut dyn FnMut(Option<usize>, Case),
    ) -> Self {
        let was_open = std::mem::take(&mut memory.open);
        Self {
            catalog,
            store,
            redactor,
            emit,
            threads: BTreeMap::new(),
            was_open,
            memory,
            resume_at: None,
        }
    }

    /// The skills that the turn itself brought in.
    fn skills(&mut self, host: Host, turn: &mut Turn) -> Vec<Used> {
        let mut used = Vec::<Used>::new();
        for skill in std::mem::take(&mut turn.skills) {
            self.memory.missing.extend(self.catalog.lacks(&skill.name));
            let Some(found) = self.resolve(host, &skill, turn) else { continue };
            if found.ours.is_none() || used.iter().all(|known| known.ours != found.ours) {
                self.memory.loaded.retain(|known| known.name != found.name);
                self.memory.loaded.push(found.clone());
                used.push(found);
            }
        }
        used
    }

    fn resolve(&self, host: Host, skill: &SkillUse, turn: &Turn) -> Option<Used> {
        let name = skill
            .plugin
            .iter()
            .chain([&skill.name])
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(":");
        let before =
            self.memory.loaded.iter().find(|known| known.name == name && skill.text.is_none());
        if let Some(before) =
            before.filter(|_| skill.load == Load::Invoked && skill.folder.is_none())
        {
            return Some(before.clone());
        }
        let index = match self.catalog.find(skill, turn.folder.as_deref(), host, self.store) {
            Found::Nothing => return None,
            Found::Other => {
                return Some(Used { name, ours: None, version: None, always: false });
            }
            Found::Ours(index) => index,
        };
        let versions = &self.catalog.versions[index];
        let by_time = || self.version_at(index, host, turn);
        let result =
            skill.call.and_then(|call| turn.calls.get(call)).map_or("", |call| &call.result);
        let version = match &skill.text {
            Some(copy) => {
                versions.copied(copy).or_else(|| by_time().filter(|_| versions.is_template()))
            }
            None => by_time().or_else(|| {
                before.filter(|_| result.starts_with("[File unchanged"))?.version.clone()
            }),
        };
        Some(Used {
            name,
            ours: Some(self.catalog.skills[index].name().into()),
            version,
            always: false,
        })
    }

    /// Whether the turn used an excluded skill. One that is in every prompt says nothing of that.
    fn is_private(&self, step: &Step) -> bool {
        let used = step.task.skills.iter().filter(|skill| !skill.always);
        let names = used.flat_map(|skill| skill.ours.iter().chain([&skill.name]));
        names.chain(&step.turn.edited_skills).any(|name| self.catalog.excludes(name))
    }

    /// Adds the skills that the host gives every turn.
    fn add_always_loaded(&self, host: Host, step: &mut Step) {
        for &index in self.catalog.always_loaded(host) {
            let name = self.catalog.skills[index].name();
            if step.task.skills.iter().all(|used| used.ours.as_deref() != Some(name)) {
                let version = self.version_at(index, host, &step.turn);
                let (name, ours) = (name.into(), Some(name.into()));
                step.task.skills.push(Used { name, ours, version, always: true });
            }
        }
    }

    fn version_at(&self, index: usize, host: Host, turn: &Turn) -> Option<String> {
        // The file's own time says nothing of a chat that comes from elsewhere.
        let time = turn.time.filter(|_| matches!(self.store.kind, Kind::Installed { .. }))?;
        let margin = if host.facts().has_local_times { MAX_ZONE } else { TimeDelta::zero() };
        self.catalog.versions[index].live_at(time.checked_sub_signed(margin)?)
    }

    /// In a coding chat, a background task's report lets the agent go on with what its user asked.
    /// A replay needs that request.
    fn emit_automated(&mut self, chat: &Chat, mut step: Step) {
        let goes_on = step.turn.origin == Origin::Agent && chat.host.project_folder().is_some();
        let Some(mut thread) = goes_on.then(|| self.threads.remove(&None)).flatten() else {
            return self.emit(chat, &[step], None);
        };
        thread.last().inspect(|last| step.task.id.clone_from(&last.task.id));
        thread.push(step);
        self.emit(chat, &thread, None);
        thread.pop();
        self.threads.insert(None, thread);
    }

    /// Makes a person's turn that used no skill a case of the instruction file that steered it.
    fn emit_without_skill(
        &mut self,
        chat: &Chat,
        earlier: &[&Turn],
        Step { turn, task, in_doubt, .. }: &Step,
        reaction: Option<(&str, &Reaction)>,
    ) {
        let file = self.catalog.instruction_file(turn.folder.as_deref(), chat.host, self.store);
        // A greeting or a word of thanks is no task.
        let is_faulted =
            reaction.is_some_and(|(_, it)| it.reading.signal.is_some_and(Signal::is_complaint));
        let is_small_talk = turn.calls.is_empty()
            && !is_faulted
            && turn.input.len() < 40
            && text::words(&turn.input).len() < 3;
        let Some(index) = file.filter(|_| !is_small_talk) else { return };
        let mut case = build::case(chat, earlier, turn, &BRIEF, self.redactor);
        case.task_id = Some(task.id.clone());
        case.skill_version = self.version_at(index, chat.host, turn);
        if let Some((words, Reaction { reading, .. })) = reaction {
            case.user_followup = Some(clip::copy(words, BRIEF.message, self.redactor));
            case.user_signal = reading.signal;
            case.signal_source = (!reading.sure || *in_doubt).then_some(SignalSource::Guess);
        }
        super::label_by_interventions(&mut case, None);
        (self.emit)(Some(index), case);
    }

    /// Makes the thread's last turn a case of each of its skills.
    fn emit(&mut self, chat: &Chat, thread: &[Step], reaction: Option<(&str, &Reaction)>) {
        let Some((step, earlier)) = thread.split_last() else { return };
        if self.is_private(step) {
            // An earlier import may have stored it, before it had loaded the skill.
            return (self.emit)(None, build::case(chat, &[], &step.turn, &WHOLE, self.redactor));
        }
        if step.is_courtesy || !step.turn.is_finished() {
            return;
        }
        let earlier = earlier.iter().filter(|step| !self.is_private(step));
        let earlier: Vec<_> = earlier.map(|step| &step.turn).collect();
        if step.task.skills.iter().all(|skill| skill.always) && !step.turn.is_automated() {
            self.emit_without_skill(chat, &earlier, step, reaction);
        }
        if !step.task.is_ours() {
            return;
        }
        let mut case = build::case(chat, &earlier, &step.turn, &WHOLE, self.redactor);
        case.task_id = Some(step.task.id.clone());
        if let Some((words, _)) = reaction {
            case.user_followup = Some(clip::copy(words, WHOLE.message, self.redactor));
        } else if step.turn.interrupted && !case.automated {
            case.user_signal = Some(Signal::Negative);
            // Without words, nothing tells which of several skills the stop concerns.
            let is_alone = matches!(&step.task.skills[..], [only] if !only.always);
            case.signal_source = (!is_alone).then_some(SignalSource::Guess);
        }
        let ours = step.task.skills.iter().enumerate().filter_map(|(at, skill)| {
            (!self.catalog.excludes(&skill.name)).then_some(())?;
            Some((at, self.catalog.index_of(skill.ours.as_ref()?)?, skill.version.clone()))
        });
        let ours: Vec<_> = ours.collect();
        for (mut case, (at, index, version)) in std::iter::repeat_n(case, ours.len()).zip(ours) {
            case.skill_version = version;
            if let Some(label) = reaction.and_then(|(_, it)| it.labels.get(at)) {
                case.user_signal = label.signal;
                let is_sure = label.sure && (step.turn.interrupted || !step.in_doubt);
                case.signal_source = (!is_sure).then_some(SignalSource::Guess);
            }
            super::label_by_interventions(&mut case, Some(self.catalog.skills[index].name()));
            (self.emit)(Some(index), case);
        }
    }
}

impl Reaction {
    /// Reads `next`, unless neither turn can be a case.
    fn to(thread: &[Step], next: &Step, catalog: &Catalog<'_>) -> Option<Self> {
        let is_wanted = next.task.is_ours() || catalog.has_instruction_file();
        let last = thread.last().filter(|last| is_wanted || last.task.is_ours())?;
        let (Turn { input, answer, interrupted, calls, .. }, words) =
            (&last.turn, &next.turn.input);
        let used_tools = calls.iter().any(|call| call.loads_skill.is_none());
        let exchange = Exchange::new(input, answer, words).used_tools(used_tools);
        let mut reading = classify(&exchange.interrupted(*interrupted));
        if *interrupted {
            // People also stop an agent to add something, or by accident.
            let said = classify(&exchange);
            reading.sure &= said.signal == Some(Signal::Negative)
                || (said.sure && said.signal.is_some_and(Signal::is_complaint));
        }
        let skills = &last.task.skills;
        let mut labels = vec![Label::of(reading); skills.len()];
        if reading.same_task || reading.signal.is_some_and(Signal::is_complaint) {
            let work = Work::of(&next.turn.calls);
            for (skill, label) in skills.iter().zip(&mut labels) {
                let has_it = |step: &&Step| {
                    step.task.id == last.task.id
                        && step.task.skills.iter().any(|used| used.name == skill.name)
                };
                let part = Part::new(&skill.name, thread.iter().filter(has_it).map(|it| &it.turn));
                *label = part.label(&last.turn, words, reading, &work);
            }
        }
        // A complaint that fits several skills may concern any one of them.
        let blamed = skills.iter().zip(&labels).filter(|(s, b)| !s.always && b.is_complaint());
        let is_shared = blamed.count() > 1;
        for (skill, label) in skills.iter().zip(&mut labels) {
            if label.is_complaint() && (is_shared || skill.always) {
                label.sure &= label.is_named;
            }
        }
        Some(Self { reading, labels })
    }
}

impl Step {
    /// Joins the task of `last` if this turn goes on with it. Says whether it needs `last` at all.
    fn follow(&mut self, last: &Step, reaction: &Reaction) -> bool {
        let (reading, has_own) = (reaction.reading, !self.task.skills.is_empty());
        let is_thanks = !reading.same_task
            && self.turn.calls.is_empty()
            && reading.signal == Some(Signal::Praise)
            && text::words(&self.turn.input).len() <= 6;
        let is_apology = || {
            reading.same_task
                && is_bare_apology(&self.turn.answer)
                && Work::of(&self.turn.calls).is_empty()
        };
        self.is_courtesy = !has_own && (is_thanks || is_apology());
        // A message that came before any answer adds to the request.
        let keeps_all = self.is_courtesy || !last.turn.is_finished();
        let skills = last.task.skills.iter().zip(&reaction.labels);
        let going_on: Vec<_> =
            skills.filter(|(_, label)| keeps_all || label.goes_on).map(|(it, _)| it).collect();
        let joins = match last.task.skills.is_empty() {
            true => keeps_all || reading.same_task,
            false => !going_on.is_empty(),
        };
        if !joins {
            let is_case = self.task.is_ours() || self.task.skills.is_empty();
            return is_case && (reading.same_task || refers_back(&self.turn.input));
        }
        self.task.id.clone_from(&last.task.id);
        if !has_own {
            let is_used = |skill: &&Used| !self.turn.edited_skills.contains(&skill.name);
            self.task.skills = going_on.into_iter().filter(is_used).cloned().collect();
        }
        true
    }
}

/// Whether a request for something new points at what came before: "now make a report of that".
fn refers_back(request: &str) -> bool {
    const ENGLISH: &[&str] = &[
        "it", "that", "this", "those", "these", "them", "above", "same", "earlier", "previous",
        "now", "yes", "ok", "skill",
    ];
    const CHINESE: &[&str] = &["这", "那", "它", "上面", "以上", "刚才", "同样", "技能"];
    // A long request brings its own material.
    request.len() < 600
        && (request
            .split(|c: char| !c.is_ascii_alphabetic())
            .any(|word| ENGLISH.iter().any(|w| w.eq_ignore_ascii_case(word)))
            || CHINESE.iter().any(|word| request.contains(word)))
}
