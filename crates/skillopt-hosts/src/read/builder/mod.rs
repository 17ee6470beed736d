//! Puts a reader's messages together into turns, holding one turn at a time.

mod midturn;
mod scripts;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use skillopt_core::{REPLAY_FOLDER_PREFIX, REPLAY_MARK};
use skillopt_store::Error;
use skillopt_store::redact::Redactor;
use skillopt_store::text::digest;

use super::{code_mode, skill_use};
use crate::{Call, Chat, Host, Origin, SkillUse, Turn, clip};

/// The longest text that is held whole. It is above every host's limit for a skill.
const MAX_TEXT: usize = 512 << 10;
/// Once a turn holds this many bytes, the rest of its tool traffic is cut to [`SHORT_TEXT`].
const MAX_TURN: usize = 8 << 20;
const SHORT_TEXT: usize = 1_000;
/// How many turns back a rewind is recognised.
const MAX_REWIND: usize = 100;

/// Takes the turns of one chat after another.
pub(crate) trait Sink {
    fn turn(&mut self, chat: &Chat, turn: Turn);
    fn end_chat(&mut self, _chat: &Chat) {}
    /// Takes a turn of one of our own replays, which is no real use.
    fn replay(&mut self, _turn: Turn) {}
}

/// The user's turns on the live branch: where each starts, and a digest of its parent record.
pub(crate) type Branch = Vec<(u64, String)>;

/// What a reader knows of a turn when it begins.
#[derive(Default)]
pub(crate) struct Request {
    pub origin: Origin,
    pub input: String,
    pub has_media: bool,
    pub time: Option<DateTime<Utc>>,
    /// What the host identifies it by. Without one, it is identified by what was said and done.
    pub key: Option<String>,
    /// What stands for `input` in the id, which must not change when a reader learns of one more
    /// wrapper: stored cases would be doubled, and deleted ones would come back.
    pub keyed_input: Option<String>,
    /// The record that it follows, on hosts whose chats are trees.
    pub parent: Option<String>,
    pub sender: Option<String>,
}

/// The turn that is being read.
#[derive(Default)]
struct Open {
    turn: Turn,
    key: Option<String>,
    /// What the agent said last before a tool call: all there is to show if it is stopped.
    aside: String,
    /// Tells equal requests apart where the host has no key.
    first_act: Option<String>,
    held_bytes: usize,
    /// Whether a tool has returned, and the model has yet to take its next step.
    after_result: bool,
}

/// What is known of the chat that is being read.
#[derive(Default)]
struct Progress {
    open: Option<Open>,
    proposed: Option<(u64, Request)>,
    muted: bool,
    rewinds: usize,
    begun: bool,
    replay: bool,
    /// Whether someone replies to the answers, although the host runs without a terminal.
    is_conversation: bool,
    repeats: HashMap<String, usize>,
}

pub(crate) struct Builder<'a> {
    sink: &'a mut dyn Sink,
    redactor: &'a Redactor,
    progress: Progress,
    pub chat: Chat,
    /// Keeps the turns that have no key apart from those of other chats.
    pub scope: String,
    pub folder: Option<PathBuf>,
    /// Where reading would have to start to see the next turn whole.
    pub offset: u64,
    pub branch: Branch,
    pub skipped: u64,
    pub warning: Option<Error>,
}

impl<'a> Builder<'a> {
    pub fn new(host: Host, redactor: &'a Redactor, sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            redactor,
            progress: Progress::default(),
            chat: Chat { host, name: String::new() },
            scope: String::new(),
            folder: None,
            offset: 0,
            branch: Branch::new(),
            skipped: 0,
            warning: None,
        }
    }

    /// Ends the chat before, if there is one, and starts another.
    pub fn start_chat(&mut self, name: &str) {
        self.end_chat();
        self.branch.clear();
        self.chat.name = name.to_owned();
    }

    pub fn end_chat(&mut self) {
        self.end_turn();
        if std::mem::take(&mut self.progress).begun {
            self.sink.end_chat(&self.chat);
        }
    }

    /// Takes note of the host's own instructions, which may show the chat to be our replay.
    pub fn instructions(&mut self, text: &str) {
        self.progress.replay |= !self.progress.begun && text.contains(REPLAY_MARK);
    }

    pub fn begin(&mut self, request: Request) {
        self.begin_at(self.offset, request);
    }

    /// Offers a request that becomes a turn only if the agent acts on it.
    pub fn propose(&mut self, request: Request) {
        self.progress.proposed = Some((self.offset, request));
    }

    pub fn proposed(&self) -> Option<&Request> {
        self.progress.proposed.as_ref().map(|(_, request)| request)
    }

    pub fn withdraw(&mut self) {
        self.progress.proposed = None;
    }

    pub fn begin_at(&mut self, offset: u64, request: Request) {
        let origin = self.attend(&request);
        self.end_turn();
        let Request { mut input, has_media, time, key, keyed_input, parent, sender, .. } = request;
        // Before the cut, which depends on the settings.
        let keyed = keyed_input.as_ref().unwrap_or(&input);
        let key = key.map(|key| digest([self.chat.host.name(), &key, keyed]));
        clip::text(&mut input, MAX_TEXT, self.redactor);
        let rewinds = if origin == Origin::Person { self.rewinds(offset, parent) } else { 0 };
        let folder = self.folder.clone();
        let turn = Turn {
            origin,
            input,
            has_media,
            time,
            sender,
            rewinds,
            folder,
            offset,
            ..Turn::default()
        };
        self.progress.open = Some(Open { turn, key, ..Open::default() });
        self.progress.proposed = None;
        self.progress.muted = false;
    }

    /// Gives the origin of `request`. People also chat through programs, such as a bridge to a
    /// messenger. That shows when an answer gets a reply, rather than the same job or a command.
    fn attend(&mut self, request: &Request) -> Origin {
        let Progress { open, is_conversation, .. } = &mut self.progress;
        let is_asked = |origin| matches!(origin, Origin::Person | Origin::Script);
        if let Some(Open { turn, .. }) = open
            && [turn.origin, request.origin].contains(&Origin::Script)
            && is_asked(turn.origin)
            && is_asked(request.origin)
            && !request.input.starts_with(['/', '$'])
            && !without_digits(&turn.input).eq(without_digits(&request.input))
        {
            (turn.origin, *is_conversation) = (Origin::Person, true);
        }
        if *is_conversation && is_asked(request.origin) { Origin::Person } else { request.origin }
    }

    /// Reading starts in the middle of a chat, which it does only at a person's turn.
    pub fn resume_conversation(&mut self) {
        self.progress.is_conversation = true;
    }

    /// The open turn has shown itself to come from `origin`.
    pub fn reassign(&mut self, origin: Origin) {
        self.progress.open.iter_mut().for_each(|open| open.turn.origin = origin);
    }

    /// Two requests with one parent are two branches: the later one replaces the earlier.
    fn rewinds(&mut self, offset: u64, parent: Option<String>) -> usize {
        let mut rewinds = std::mem::take(&mut self.progress.rewinds);
        if let Some(parent) = parent.map(|parent| digest([parent])) {
            if let Some(at) = self.branch.iter().position(|(_, known)| *known == parent) {
                rewinds = rewinds.max(self.branch.drain(at..).count());
            } else if self.branch.len() == MAX_REWIND {
                self.branch.remove(0);
            }
            self.branch.push((offset, parent));
        }
        rewinds
    }

    /// The user took back their last `turns` turns.
    pub fn rewind(&mut self, turns: usize) {
        self.progress.rewinds = self.progress.rewinds.saturating_add(turns);
        self.end_turn();
    }

    /// The turn that is being read.
    pub fn current(&self) -> Option<&Turn> {
        self.progress.open.as_ref().map(|open| &open.turn)
    }

    /// Whether the agent is between turns.
    pub fn is_idle(&self) -> bool {
        self.current().is_none_or(Turn::is_finished)
    }

    /// The host spoke to itself. What follows is no part of a finished turn.
    pub fn aside(&mut self) {
        self.progress.muted |= self.is_idle();
    }

    /// The turn that the agent is acting on.
    fn acting(&mut self) -> Option<&mut Open> {
        if let Some((offset, request)) = self.progress.proposed.take() {
            self.begin_at(offset, request);
        }
        self.progress.open.as_mut().filter(|_| !self.progress.muted)
    }

    /// The agent says something. Unless it is `last`, a tool call is known to follow.
    pub fn say(&mut self, text: &str, last: bool) {
        let (redactor, text) = (self.redactor, text.trim());
        let Some(open) = self.acting() else { return };
        open.after_result = false;
        if text.is_empty() {
            return;
        }
        if open.key.is_none() {
            open.first_act.get_or_insert_with(|| digest([text]));
        }
        let said = if last { &mut open.turn.answer } else { &mut open.aside };
        match said.is_empty() || !last {
            true => text.clone_into(said),
            false => said.extend(["\n\n", text]),
        }
        clip::text(said, MAX_TEXT, redactor);
    }

    pub fn call(&mut self, id: &str, name: &str, arguments: &str) {
        let redactor = self.redactor;
        let Some(open) = self.acting() else { return };
        open.after_result = false;
        if open.key.is_none() {
            open.first_act.get_or_insert_with(|| digest([id, name]));
        }
        if !open.turn.answer.is_empty() {
            open.aside = std::mem::take(&mut open.turn.answer);
        }
        let arguments = match open.room_for(arguments) {
            room if arguments.len() > room => {
                clip::arguments(arguments, room, redactor).to_string()
            }
            _ => arguments.to_owned(),
        };
        open.turn.calls.push(Call {
            id: id.into(),
            name: name.into(),
            arguments,
            ..Call::default()
        });
    }

    /// Gives a call its result, and returns the call's index.
    pub fn result(&mut self, id: &str, mut result: String, error: bool) -> Option<usize> {
        let open = self.progress.open.as_mut()?;
        // Parallel calls return in any order. Some providers reuse ids, or give none.
        let waits = |call: &Call| !call.returned && (id.is_empty() || call.id == id);
        let index = open.turn.calls.iter().position(waits)?;
        let room = open.room_for(&result);
        clip::text(&mut result, room, self.redactor);
        let call = &mut open.turn.calls[index];
        (call.result, call.error, call.returned) = (result, error, true);
        open.after_result = true;
        Some(index)
    }

    /// A skill came into the turn.
    pub fn load(&mut self, skill: SkillUse) {
        if let Some(open) = self.acting().filter(|_| !skill.name.is_empty()) {
            open.turn.skills.push(skill);
        }
    }

    /// The model used `more` tokens, or the agent was still at work at `time`.
    pub fn spend(&mut self, more: Option<u64>, time: Option<DateTime<Utc>>) {
        if let Some(Open { turn, .. }) =
            self.progress.open.as_mut().filter(|_| !self.progress.muted)
        {
            if let Some(more) = more.filter(|&more| more > 0) {
                turn.tokens = Some(turn.tokens.unwrap_or(0).saturating_add(more));
            }
            if let Some((start, end)) = turn.time.zip(time) {
                turn.duration_ms = (end - start).num_milliseconds().try_into().ok();
            }
        }
    }

    /// Passes the open turn on. What the agent does before the next request is dropped.
    pub fn end_turn(&mut self) {
        let Some(Open { mut turn, key, aside, first_act, .. }) = self.progress.open.take() else {
            return;
        };
        code_mode::unwrap(&mut turn.calls);
        if turn.interrupted && turn.answer.is_empty() {
            turn.answer = aside;
        } else if matches!(turn.answer.as_str(), "" | "NO_REPLY")
            && let Some(sent) = turn.calls.iter().rev().find_map(sent_message)
        {
            turn.answer = sent;
        }
        turn.id = key.unwrap_or_else(|| {
            let (host, act) = (self.chat.host.name(), first_act.unwrap_or_default());
            let what = digest([host, &self.scope, &turn.input, &act]);
            let repeats = self.progress.repeats.entry(what.clone()).or_default();
            *repeats += 1;
            digest([what, repeats.to_string()])
        });
        skill_use::find_skills(&mut turn);
        let replay = is_replay(&turn);
        self.progress.replay |= replay && !self.progress.begun;
        self.progress.begun = true;
        if replay || self.progress.replay {
            self.sink.replay(turn);
        } else {
            self.sink.turn(&self.chat, turn);
        }
    }
}

impl Open {
    /// Counts `text` as held, and says how long it may be.
    fn room_for(&mut self, text: &str) -> usize {
        self.held_bytes += text.len().min(MAX_TEXT);
        if self.held_bytes > MAX_TURN { SHORT_TEXT } else { MAX_TEXT }
    }
}

/// On chat channels, an agent may answer through a tool and then say nothing more.
fn sent_message(call: &Call) -> Option<String> {
    if call.name != "message" || !call.returned || call.error || call.is_refused() {
        return None;
    }
    let arguments: serde_json::Value = serde_json::from_str(&call.arguments).ok()?;
    ["message", "content"].iter().find_map(|key| arguments[key].as_str()).map(Into::into)
}

/// A scheduled job's request may differ by its date or number.
fn without_digits(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| !byte.is_ascii_digit())
}

fn is_replay(turn: &Turn) -> bool {
    let scratch = |path: &Path| {
        path.to_string_lossy().split(['/', '\\']).any(|part| part.starts_with(REPLAY_FOLDER_PREFIX))
    };
    let skills = turn.skills.iter().filter_map(|skill| skill.folder.as_deref());
    turn.input.contains(REPLAY_MARK) || skills.chain(turn.folder.as_deref()).any(scratch)
}
