//! OpenAI-style chat messages: one on each line, or a whole chat on each line under `messages`.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use skillopt_store::Error;

use super::builder::{Builder, Request};
use super::lines::{Format, Skip};
use super::skill_use;
use super::wire::{self, Content, Text};
use crate::Origin;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Message<'a> {
    role: Text<'a>,
    pub content: Content<'a>,
    pub timestamp: Text<'a>,
    name: Text<'a>,
    tool_calls: Option<Vec<ToolCall<'a>>>,
    function_call: Option<Function<'a>>,
    tool_call_id: Text<'a>,
    is_error: Option<bool>,
    automated: Option<bool>,
    usage: Value,
    session: Text<'a>,
    session_id: Text<'a>,
    conversation_id: Text<'a>,
    messages: Option<Vec<Message<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct ToolCall<'a> {
    pub id: Text<'a>,
    function: Function<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Function<'a> {
    name: Text<'a>,
    arguments: Option<&'a RawValue>,
}

impl ToolCall<'_> {
    pub fn add_to(&self, out: &mut Builder<'_>) {
        out.call(&self.id, &self.function.name, &wire::arguments(self.function.arguments));
    }
}

impl Message<'_> {
    pub fn role(&self) -> String {
        skillopt_store::text::fold(self.role.trim())
    }

    /// Reads a message of any role but the user's.
    pub fn act(self, out: &mut Builder<'_>) -> Result<(), Skip> {
        let (role, text) = (self.role(), self.content.into_text());
        match role.as_str() {
            "assistant" => {
                out.say(&text, true);
                let old_style =
                    self.function_call.map(|function| ToolCall { function, ..ToolCall::default() });
                self.tool_calls
                    .iter()
                    .flatten()
                    .chain(&old_style)
                    .for_each(|call| call.add_to(out));
                out.spend(wire::number(&self.usage["total_tokens"]), wire::time(&self.timestamp));
            }
            "tool" | "function" => {
                let error = self.is_error.unwrap_or_else(|| wire::failed(&text));
                out.result(&self.tool_call_id, text, error);
            }
            "system" | "developer" => out.instructions(&text),
            _ => return Err(Skip::Unknown),
        }
        Ok(())
    }

    fn chat(&self) -> Option<String> {
        [&self.session, &self.session_id, &self.conversation_id].into_iter().find_map(Text::owned)
    }

    fn read(self, chat: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        if self.role() != "user" {
            return self.act(out);
        }
        let has_media = self.content.has_media();
        let input = self.content.into_text().trim().to_owned();
        let time = wire::time(&self.timestamp);
        if time.is_none() && !self.timestamp.is_empty() {
            let cause = "a `timestamp` is in no form that is read, so its case has no time";
            let hint = "write times as 2026-03-21T09:15:00Z, or as seconds since 1970";
            out.warning.get_or_insert_with(|| Error::invalid(cause).with_hint(hint));
        }
        let mentions = skill_use::mentions(&input);
        out.begin(Request {
            origin: if self.automated == Some(true) { Origin::Schedule } else { Origin::Person },
            input,
            has_media,
            time,
            sender: self.name.owned(),
            ..Request::default()
        });
        // A time that a logger wrote may be as coarse as a day, so it cannot be the whole key.
        out.scope = format!("{chat} {}", wire::moment(&self.timestamp));
        mentions.into_iter().for_each(|skill| out.load(skill));
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Messages {
    /// The chat that the lines say they belong to.
    chat: Option<String>,
}

impl Format for Messages {
    fn record(&mut self, record: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        let mut line: Message<'_> = serde_json::from_str(record)?;
        let (chat, whole) = (line.chat(), line.messages.take());
        if whole.is_some() || (chat.is_some() && chat != self.chat) {
            out.start_chat(&chat.clone().unwrap_or_else(|| out.chat.name.clone()));
            self.chat = chat;
        }
        let scope = self.chat.as_deref().unwrap_or_default();
        let Some(messages) = whole else { return line.read(scope, out) };
        for message in messages {
            out.skipped += u64::from(message.read(scope, out).is_err());
        }
        Ok(())
    }
}
