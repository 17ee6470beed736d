//! The built-in replay: a model follows the text, and takes the next few steps from a cut.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use skillopt_model::client::{Message, ModelErrorKind, Request, Role, Tool, ToolRequest};
use skillopt_model::prompt;
use skillopt_model::session::{Culprit, Failure, Job, Next, Seed, Session, Spent};
use skillopt_store::text::{estimate_tokens, shorten};
use skillopt_store::{Error, Result};

use super::narrator::Manner;
use super::past::{Event, Past, Shown};
use super::recording::{Recording, loads_skill};
use super::tools::{Toolbox, wire_arguments, wire_name};
use super::{Answer, Surroundings};
use crate::action::is_change;
use crate::case::{Case, Speaker, ToolCall};
use crate::effect::{same_target, targets};
use crate::step::delivers_answer;
use crate::{Cut, passages};

const PROMPT: &str = include_str!("../../prompts/actor.md");
const READ_FILE: &str = "read_skill_file";
const MAX_LISTED_FILES: usize = 50;
/// Room for an edit, so that the versions of a round see the same cuts of a long case.
const GROWTH_TOKENS: usize = 500;
/// A replay from a cut has so many model calls at most, and fewer if they would read more than so
/// many tokens together.
pub(super) const STEPS: usize = 3;
const REPLAY_TOKENS: usize = 15_000;
/// A whole case has no recorded calls, and these are for reading the skill's own files.
const WHOLE_STEPS: usize = 6;
/// What a host's instruction files may take together in a replay from a cut.
const STANDING_TOKENS: usize = 1_000;
/// The most of one result that a replay from a cut is given.
const RESULT_TOKENS: usize = 600;
/// What the prompt's own words and the tools take, and what a call that the actor writes does.
const FRAME_TOKENS: [usize; 2] = [40, 250];
pub(super) const CALL_TOKENS: usize = 100;
/// Many servers default to 1, at which a small model strays from any text, and noise costs replays.
const TEMPERATURE: f64 = 0.2;

/// A model in the agent's place. Its tools answer from the recording, and nothing is executed.
pub struct Actor<'a> {
    pub(super) session: &'a Session,
    around: &'a dyn Surroundings,
    /// The longest text that will be replayed. It sets the sizes for all.
    longest: String,
    cases: &'a [Case],
    toolbox: OnceLock<Toolbox>,
    /// The tokens left for a case.
    room: usize,
    compact: bool,
    can_call: AtomicBool,
    /// Whether the server takes recorded calls as the model's own. Some want a signature on each.
    takes_calls: AtomicBool,
    pub(super) manner: Manner,
}

impl<'a> Actor<'a> {
    /// An actor for texts of about the size of `longest`, with the tools that `cases` used. It is
    /// an error if no model is set for it, or if the text does not fit its context.
    pub fn new(
        session: &'a Session,
        around: &'a dyn Surroundings,
        longest: &str,
        cases: &'a [Case],
    ) -> Result<Self> {
        let (profile, size) = (session.profile(Job::Actor)?, estimate_tokens(longest));
        let room = session.prompt_room(Job::Actor)?.saturating_sub(size + GROWTH_TOKENS);
        if room < 200 {
            let cause = format!("at about {size} tokens it does not fit the actor's context");
            return Err(Error::invalid(cause).with_hint(
                "if the model takes more, raise `context_tokens` under [model] in skillopt.toml",
            ));
        }
        Ok(Self {
            longest: longest.into(),
            toolbox: OnceLock::new(),
            compact: profile.compact,
            can_call: profile.tools.into(),
            takes_calls: true.into(),
            manner: Manner::default(),
            session,
            around,
            cases,
            room,
        })
    }

    pub(crate) fn can_call(&self) -> bool {
        self.can_call.load(Ordering::Relaxed)
    }

    pub(super) fn shows_calls(&self) -> bool {
        self.can_call() && self.takes_calls.load(Ordering::Relaxed)
    }

    /// A small model is only confused by a host's instruction files.
    fn standing(&self, case: &Case) -> Vec<(String, String)> {
        if self.compact { Vec::new() } else { self.around.standing(case) }
    }

    /// About what the first request of a replay reads.
    fn opening_size(&self, cut: Cut<'_>) -> usize {
        let files: usize = self.standing(cut.case).iter().map(|(_, it)| estimate_tokens(it)).sum();
        let files = if cut.is_stepwise() { files.min(STANDING_TOKENS) } else { files };
        let frame = FRAME_TOKENS[usize::from(cut.is_stepwise() && self.can_call())];
        estimate_tokens(&self.longest) + frame + (files + Past::size(cut)).min(self.room)
    }

    fn steps(&self, cut: Cut<'_>) -> usize {
        match cut.is_stepwise() {
            true => (REPLAY_TOKENS / self.opening_size(cut)).clamp(1, STEPS),
            false => WHOLE_STEPS,
        }
    }

    /// The likely cost of a replay. An actor with tools often takes a look before its step.
    pub(crate) fn estimate(&self, cut: Cut<'_>) -> Result<Spent> {
        let answer = (estimate_tokens(&cut.case.output) * 3 / 2).max(CALL_TOKENS);
        let (calls, output) = match cut.call() {
            _ if !cut.is_stepwise() || !self.can_call() => (1.0, answer),
            Some(_) => (2.0, CALL_TOKENS),
            None => (1.5, answer),
        };
        let each = self.session.estimate(Job::Actor, self.opening_size(cut), output)?;
        Ok(each.scaled((self.steps(cut) as f64).min(calls)))
    }

    pub(super) fn opening(
        &self,
        text: &str,
        cut: Cut<'_>,
        as_calls: bool,
        seed: Seed,
    ) -> Result<Request> {
        let (case, name, can_call) = (cut.case, self.around.name(), self.can_call());
        let mut standing = self.standing(case);
        if cut.is_stepwise() {
            passages::condense(&mut standing, &self.longest, STANDING_TOKENS);
        }
        let for_files = self.room.saturating_sub(Past::size(cut)).max(self.room / 2);
        prompt::fit(standing.iter_mut().map(|(_, text)| text), for_files);
        let files_size: usize = standing.iter().map(|(_, text)| estimate_tokens(text)).sum();
        let past = Past::of(cut, name, self.room.saturating_sub(files_size));

        let listed = if can_call && !text.is_empty() { MAX_LISTED_FILES } else { 0 };
        let files: Vec<_> = self.around.files().iter().take(listed).collect();
        let mut values = json!({
            "compact": self.compact, "skill": with_arguments(text, case, name), "files": files,
            "standing": standing, "left_out": past.left_out,
            "date": case.timestamp.map(|time| time.format("%A %Y-%m-%d %H:%M UTC").to_string()),
        });
        let mut messages = prompt::render(PROMPT, &values);
        // These two end the prompt, and differ from case to case.
        (values["left_out"], values["date"]) = (Value::Null, Value::Null);
        let size = |messages: &[Message]| messages.first().map_or(0, |it| it.content.len());
        let own_bytes = size(&messages).saturating_sub(size(&prompt::render(PROMPT, &values)));
        for (at, event) in past.events.into_iter().enumerate() {
            messages.extend(match event {
                Event::Said(Speaker::Assistant, text) => vec![Message::new(Role::Assistant, text)],
                Event::Said(_, text) => vec![Message::new(Role::User, text)],
                Event::Called(call) if as_calls => exchange(at, &call),
                Event::Called(call) => {
                    let values = json!({"compact": self.compact, "name": call.name, "call": Shown::call(&call)});
                    prompt::render(include_str!("../../prompts/actor-results.md"), &values)
                }
            });
        }
        let mut request = self.session.request(Job::Actor, tidied(messages), seed)?;
        (request.temperature, request.cache_all_but) = (Some(TEMPERATURE), Some(own_bytes));
        if can_call {
            let toolbox = self.toolbox.get_or_init(|| Toolbox::of(self.cases.iter(), name));
            request.tools = toolbox.offer(case, name);
            let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
            let reader = Tool::new(READ_FILE, "Reads one of the skill's own files.", schema);
            request.tools.extend((!files.is_empty()).then_some(reader));
        }
        Ok(request)
    }

    /// Lets the model go on with its tools. Its first reply may have `limit` tokens.
    pub(super) async fn take_steps(
        &self,
        text: &str,
        cut: Cut<'_>,
        limit: Option<usize>,
        seed: Seed,
    ) -> Result<Answer, Failure> {
        let mut request = self.opening(text, cut, self.shows_calls(), seed)?;
        let has_past_calls = request.messages.iter().any(|message| message.role == Role::Tool);
        let mut recording = Recording::from(cut, self.around.name());
        let (mut answer, steps) = (Answer::default(), self.steps(cut));
        for step in 1..=steps {
            let mut sent = request.clone();
            sent.max_tokens =
                sent.max_tokens.min(limit.filter(|_| step == 1).unwrap_or(usize::MAX));
            let reply = self.session.call(Job::Actor, sent).await;
            let reply = reply.map_err(|failure| self.adapt(failure, has_past_calls))?;
            if reply.tool_calls.is_empty() {
                return Ok(Answer { text: reply.text, ..answer });
            }
            let asked = |it: &ToolRequest| ToolCall::new(&it.name, it.arguments.clone(), "");
            let calls: Vec<_> = reply.tool_calls.iter().map(asked).collect();
            let served: Vec<_> =
                calls.iter().map(|call| self.serve(call, text, cut, &mut recording)).collect();
            answer.unanswered = served.iter().filter(|it| it.is_none()).count();
            let is_there = calls.iter().any(|call| cut.until.is_some_and(|s| s.is_taken_by(call)));
            // Reading the skill would tell the versions apart.
            let is_judged = |call: &ToolCall| !self.asks_for_text(call);
            if answer.unanswered > 0 || is_there || step == steps {
                // No last call shows its result, or the recorded one would have the edge.
                answer.text = delivered(&calls, cut).unwrap_or_default();
                answer.tool_calls.extend(calls.into_iter().filter(is_judged));
                break;
            }
            let ids: Vec<_> = reply.tool_calls.iter().map(|call| call.id.clone()).collect();
            request.messages.push(reply.into());
            for (id, call) in ids.into_iter().zip(served.into_iter().flatten()) {
                request.messages.push(result(id, &call));
                answer.tool_calls.extend(Some(call).filter(is_judged));
            }
        }
        Ok(answer)
    }

    /// Learns from a refusal what the server takes, so that the next try does without.
    fn adapt(&self, failure: Failure, has_past_calls: bool) -> Failure {
        match failure.culprit() {
            Culprit::Model(ModelErrorKind::NoTools) if self.can_call() => {
                self.can_call.store(false, Ordering::Relaxed);
                let why = self.session.redactor().text(failure.error().cause());
                self.session.note(format!(
                    "The actor was replayed without tools, and named its calls as text: {why}"
                ));
            }
            Culprit::Model(ModelErrorKind::Setup) if has_past_calls => {
                self.takes_calls.store(false, Ordering::Relaxed);
                return failure.then(Next::Retry);
            }
            _ => {}
        }
        failure
    }

    fn asks_for_text(&self, call: &ToolCall) -> bool {
        let path = call.arguments["path"].as_str().unwrap_or_default();
        loads_skill(call, self.around.name())
            || (call.name == READ_FILE && path.eq_ignore_ascii_case("skill.md"))
    }

    /// The call with its result, if there is one for it.
    fn serve(
        &self,
        call: &ToolCall,
        text: &str,
        cut: Cut<'_>,
        recording: &mut Recording,
    ) -> Option<ToolCall> {
        let with = |result: String| ToolCall { result, ..call.clone() };
        if self.asks_for_text(call) {
            return Some(with(text.into()));
        }
        let own_file = self.own_file(call).filter(|_| !text.is_empty());
        let mut served = own_file.map(with).or_else(|| recording.serve(call))?;
        let room = if cut.is_stepwise() { RESULT_TOKENS } else { self.room / 2 };
        prompt::fit([&mut served.result], room);
        Some(served)
    }

    /// The content of the skill's file that a call reads. Only listed files can be reached.
    fn own_file(&self, call: &ToolCall) -> Option<String> {
        let asked = match call.name.as_str() {
            READ_FILE => call.arguments["path"].as_str()?.trim_start_matches("./").to_owned(),
            // A shell command that names a script means to run it.
            name if name.to_lowercase().contains("read") && !is_change(call) => {
                targets(&call.arguments).pop_first()?
            }
            _ => return None,
        };
        let is_it = |file: &&String| same_target(&asked, &format!("{}/{file}", self.around.name()));
        self.around.read(self.around.files().iter().find(is_it)?)
    }
}

/// The answer, if it is given through the tool that the recording gave its own through.
fn delivered(calls: &[ToolCall], cut: Cut<'_>) -> Option<String> {
    let recorded =
        cut.case.tool_calls.get(cut.position()).filter(|it| delivers_answer(it, cut.case))?;
    let call = calls.iter().find(|call| call.name == wire_name(&recorded.name))?;
    let texts = call.arguments.as_object()?.values().filter_map(Value::as_str);
    texts.max_by_key(|text| text.len()).map(Into::into)
}

/// A recorded call as if the model had made it. Some servers want ids of nine letters and digits.
fn exchange(number: usize, call: &ToolCall) -> Vec<Message> {
    let (id, mut asking) = (format!("past{number:05}"), Message::new(Role::Assistant, ""));
    asking.tool_calls.push(ToolRequest::new(&id, wire_name(&call.name), wire_arguments(call)));
    vec![asking, result(id, call)]
}

fn result(id: String, call: &ToolCall) -> Message {
    let text = if call.result.is_empty() { "(no output)" } else { &call.result };
    let mut message = Message::new(Role::Tool, text);
    message.tool_call_id = Some(id);
    message
}

/// Fills in `$ARGUMENTS` as a host does: with what followed the skill's name when it was called.
fn with_arguments(text: &str, case: &Case, skill: &str) -> String {
    if !text.contains("$ARGUMENTS") {
        return text.into();
    }
    let load = case.tool_calls.iter().find(|call| loads_skill(call, skill));
    let typed = || match case.input.trim().strip_prefix(['/', '$']) {
        Some(command) => command.split_once(char::is_whitespace).map_or("", |(_, rest)| rest),
        None => &case.input,
    };
    let all = load.and_then(|call| call.arguments["args"].as_str()).unwrap_or_else(typed).trim();
    let each = all.split_whitespace().enumerate().take(10);
    let text = each
        .fold(text.to_owned(), |text, (at, word)| text.replace(&format!("$ARGUMENTS[{at}]"), word));
    text.replace("$ARGUMENTS", &shorten(all, 2_000))
}

/// Some chat templates refuse an empty message, or two from the user in a row.
pub(super) fn tidied(mut messages: Vec<Message>) -> Vec<Message> {
    messages.retain(|message| !message.content.is_empty() || !message.tool_calls.is_empty());
    messages.dedup_by(|next, first| {
        let joins = first.role == Role::User && next.role == Role::User;
        if joins {
            first.content = format!("{}\n\n{}", first.content, next.content);
        }
        joins
    });
    messages
}
