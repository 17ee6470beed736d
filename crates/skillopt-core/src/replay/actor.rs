//! The built-in replay: a model follows the skill, and its tools answer from the recording.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use skillopt_base::model::{Message, Request, Role, Tool, ToolRequest};
use skillopt_base::text::{estimate_tokens, shorten};
use skillopt_base::{fs, prompt};

use super::Answer;
use super::effect::{changes_things, same_target, targets};
use super::files::{self, BootstrapFile};
use super::recording::{Recording, Served};
use crate::failure::Next;
use crate::guard::MAX_GROWTH_CHARS;
use crate::session::{Seed, Session};
use crate::{Case, Document, Error, Failure, Job, Result, Skill, Speaker, ToolCall};

const READ_FILE: &str = "read_skill_file";
const MAX_LISTED_FILES: usize = 50;
/// How many more rounds of tool calls than it recorded a replay may take.
const SPARE_STEPS: usize = 5;

pub struct Actor<'a> {
    session: &'a Session<'a>,
    skill: &'a Skill,
    bootstrap: Vec<BootstrapFile>,
    files: Vec<String>,
    /// The tokens left for a case. It is the same for every version, so all see the same cuts.
    room: usize,
    compact: bool,
    can_call: AtomicBool,
}

impl<'a> Actor<'a> {
    pub fn new(session: &'a Session<'a>, skill: &'a Skill, live: &Document) -> Result<Self> {
        let profile = session.profile(Job::Actor)?;
        let size = estimate_tokens(&instructions(live, profile.compact));
        let room = session.prompt_room(Job::Actor)?.saturating_sub(size + MAX_GROWTH_CHARS / 4);
        if room < 200 {
            let cause = format!("at about {size} tokens it does not fit the actor's context");
            return Err(Error::invalid(cause).in_file(skill.file()).with_hint(
                "if the model takes more, raise `context_tokens` under [model] in skillopt.toml",
            ));
        }
        let slashed = |path: PathBuf| path.to_string_lossy().replace('\\', "/");
        Ok(Self {
            bootstrap: match profile.compact {
                true => Vec::new(),
                false => files::bootstrap(&session.optimizer.workspace),
            },
            files: files::others(skill, false).into_iter().map(slashed).collect(),
            compact: profile.compact,
            can_call: profile.tools.into(),
            session,
            skill,
            room,
        })
    }

    /// The first request of a replay, and the recording that answers its calls.
    pub fn opening(
        &self,
        version: &Document,
        case: &Case,
        seed: Seed,
    ) -> Result<(Request, Recording)> {
        let mut recording = Recording::of(case, self.skill);
        let (mut bootstrap, mut context) = (self.bootstrap.clone(), case.context.clone());
        let mut input = case.input.clone();
        let texts = bootstrap.iter_mut().map(|file| &mut file.text);
        let texts = texts.chain(context.iter_mut().map(|turn| &mut turn.content));
        prompt::fit(texts.chain(recording.results_mut()).chain([&mut input]), self.room);

        let can_call = self.can_call.load(Ordering::Relaxed);
        let listed = if can_call && !version.is_none() { MAX_LISTED_FILES } else { 0 };
        let files = &self.files[..self.files.len().min(listed)];
        let values = json!({
            "compact": self.compact, "skill": instructions(version, self.compact),
            "bootstrap": bootstrap, "files": files,
            "date": case.timestamp.map(|time| time.format("%A %Y-%m-%d %H:%M UTC").to_string()),
        });
        let mut messages = prompt::render(include_str!("../../prompts/actor.md"), &values);
        for turn in context {
            messages.extend(match (turn.as_call(), turn.role) {
                (Some(call), _) => self.with_results("", [&call]),
                (None, Speaker::Assistant) => vec![Message::new(Role::Assistant, turn.content)],
                (None, _) => vec![Message::new(Role::User, turn.content)],
            });
        }
        messages.extend(self.with_results(&input, recording.reads().filter(|_| !can_call)));

        let mut request = self.session.request(Job::Actor, tidied(messages), seed)?;
        if can_call {
            request.tools = recording.tools();
            let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
            let reader = Tool::new(READ_FILE, "Reads one of the skill's own files.", schema);
            request.tools.extend((!files.is_empty()).then_some(reader));
        }
        Ok((request, recording))
    }

    fn with_results<'c>(
        &self,
        request: &str,
        calls: impl IntoIterator<Item = &'c ToolCall>,
    ) -> Vec<Message> {
        let calls: Vec<_> = calls.into_iter().map(ToolCall::as_text).collect();
        let values = json!({"compact": self.compact, "calls": calls, "request": request});
        prompt::render(include_str!("../../prompts/actor-results.md"), &values)
    }

    pub async fn replay(
        &self,
        version: &Document,
        case: &Case,
        seed: Seed,
    ) -> Result<Answer, Failure> {
        let (mut request, mut recording) = self.opening(version, case, seed)?;
        let mut answer = Answer::default();
        if request.tools.is_empty() {
            answer.tool_calls = recording.reads().cloned().collect();
        }
        for _ in 0..=case.tool_calls.len() + SPARE_STEPS {
            let reply =
                self.session.call(Job::Actor, request.clone()).await.inspect_err(|failure| {
                    if failure.wants_no_tools {
                        self.can_call.store(false, Ordering::Relaxed);
                    }
                })?;
            if reply.tool_calls.is_empty() {
                return Ok(Answer { text: reply.text, ..answer });
            }
            let calls = reply.tool_calls.clone();
            request.messages.push(reply.into());
            for call in &calls {
                let text = self.serve(call, version, &mut recording, &mut answer);
                let mut result = Message::new(Role::Tool, text);
                result.tool_call_id = Some(call.id.clone());
                request.messages.push(result);
            }
        }
        let failure = Failure::new("the actor kept calling tools, and never answered");
        Err(Failure { next: Next::Drop, ..failure })
    }

    /// The result of one call. It is noted in `answer` for the judge, unless it read the skill:
    /// that would tell the versions apart.
    fn serve(
        &self,
        call: &ToolRequest,
        version: &Document,
        recording: &mut Recording,
        answer: &mut Answer,
    ) -> String {
        let asks_for_skill =
            call.arguments["path"].as_str().is_some_and(|p| p.eq_ignore_ascii_case("skill.md"));
        let reference = self.reference(call).filter(|_| !version.is_none());
        let (text, error) = match (reference, recording.serve(&call.name, &call.arguments)) {
            (_, Served::Skill) => return version.text().to_owned(),
            _ if call.name == READ_FILE && asks_for_skill => return version.text().to_owned(),
            (Some(text), _) => (text, false),
            (None, Served::Result { text, error }) => (text, error),
            (None, Served::Missing(text)) => {
                answer.unanswered += 1;
                (text, true)
            }
        };
        let noted = ToolCall::new(&call.name, call.arguments.clone(), &text);
        answer.tool_calls.push(ToolCall { error, ..noted });
        text
    }

    /// The reference file that a call reads, if it reads one. Only listed files can be reached.
    fn reference(&self, call: &ToolRequest) -> Option<String> {
        let asked = match call.name.as_str() {
            READ_FILE => call.arguments["path"].as_str()?.trim_start_matches("./").to_owned(),
            // A shell command that names a script means to run it.
            name if name.to_lowercase().contains("read")
                && !changes_things(name, &call.arguments) =>
            {
                targets(&call.arguments).pop_first()?
            }
            _ => return None,
        };
        let in_skill =
            |file: &&String| same_target(&asked, &format!("{}/{file}", self.skill.name()));
        let file = self.files.iter().find(in_skill)?;
        let text = fs::read_text(&self.skill.dir().join(file)).ok()??;
        Some(shorten(&text, self.room).into_owned())
    }
}

/// Some chat templates refuse an empty message, or two from the user in a row.
fn tidied(mut messages: Vec<Message>) -> Vec<Message> {
    messages.retain(|message| !message.content.is_empty());
    messages.dedup_by(|next, first| {
        let joins = first.role == Role::User && next.role == Role::User;
        if joins {
            first.content = format!("{}\n\n{}", first.content, next.content);
        }
        joins
    });
    messages
}

/// What the actor reads of a skill. A host shows its agent the whole file; a small model is only
/// confused by frontmatter and metrics.
fn instructions(version: &Document, compact: bool) -> String {
    if compact { version.body() } else { version.text().to_owned() }
}
