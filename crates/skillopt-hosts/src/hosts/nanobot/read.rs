//! nanobot: a line of metadata, then OpenAI-style messages. Every save rewrites the file.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use skillopt_store::fs;

use crate::read::builder::{Builder, Request};
use crate::read::lines::{self, Format, Skip};
use crate::read::messages::Message;
use crate::read::wire::{self, Text, between, starts_with_any};
use crate::read::{Outcome, Start, start_file};
use crate::{Load, Origin, SkillUse};

/// The lines that stand for an attachment in a stored message.
const MEDIA: &[&str] = &["[image]", "[image: ", "[Attachment: ", "[file: ", "[video: "];

/// What nanobot adds to a message, or has in a line that is none.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Marks<'a> {
    _type: Text<'a>,
    key: Text<'a>,
    metadata: Value,
    media: Value,
    _runtime_context: Value,
    _automation_turn: Value,
    _cron_turn: Value,
    injected_event: Value,
    _hidden_history: Value,
    _command: Value,
    _channel_delivery: Value,
    _recovery_interrupted: Value,
}

#[derive(Default)]
struct Nanobot {
    origin: Origin,
    /// Only the last turn's tokens are kept.
    last_tokens: Option<u64>,
    /// Whom a row of notes has named as the sender of the next message.
    sender: Option<String>,
}

pub(super) fn transcript(
    path: &Path,
    start: Start,
    out: &mut Builder<'_>,
) -> skillopt_store::Result<Outcome> {
    start_file(path, start, out);
    out.folder = workspace(path);
    lines::read(path, 0, &mut Nanobot::default(), out)?;
    Ok(Outcome::default())
}

/// The workspace that a session file belongs to, if its place tells.
fn workspace(path: &Path) -> Option<PathBuf> {
    let folder = path.parent()?;
    match fs::read_text(&folder.join(".workspace")) {
        Ok(Some(named)) => Some(named.trim().into()),
        _ if folder.ends_with("sessions") => folder.parent().map(Into::into),
        _ => None,
    }
}

fn is_set(mark: &Value) -> bool {
    !matches!(mark, Value::Null | Value::Bool(false))
}

impl Format for Nanobot {
    fn record(&mut self, record: &str, out: &mut Builder<'_>) -> Result<(), Skip> {
        let marks: Marks<'_> = serde_json::from_str(record)?;
        match &*marks._type {
            "" => return self.message(serde_json::from_str(record)?, &marks, out),
            "metadata" => {
                out.start_chat(&marks.key);
                out.scope = marks.key.to_string();
                self.last_tokens = wire::number(&marks.metadata["_last_usage"]["total_tokens"]);
                self.origin = match marks.key.split(':').next() {
                    Some("heartbeat" | "cron") => Origin::Schedule,
                    Some("dream") => Origin::Upkeep,
                    _ => Origin::Person,
                };
            }
            "provider_state" => {}
            _ => return Err(Skip::Unknown),
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Builder<'_>) {
        out.spend(self.last_tokens.filter(|_| out.is_idle()), None);
    }
}

impl Nanobot {
    fn message(
        &mut self,
        message: Message<'_>,
        marks: &Marks<'_>,
        out: &mut Builder<'_>,
    ) -> Result<(), Skip> {
        let first = message.content.pieces().next().unwrap_or_default();
        let injected = is_set(&marks.injected_event) || first.starts_with("[Subagent '");
        if is_set(&marks._command) {
            if first.trim() == "/stop" && !out.is_idle() {
                out.interrupt();
            }
        } else if injected {
            self.ask(Origin::Agent, message, marks, out);
        } else if message.role() != "user" {
            let placeholder = is_set(&marks._recovery_interrupted)
                || first.starts_with("[Assistant reply unavailable");
            if placeholder {
                out.say("", false);
            } else if !is_set(&marks._channel_delivery) {
                return message.act(out);
            }
        } else if is_set(&marks._automation_turn) || is_set(&marks._cron_turn) {
            self.ask(Origin::Schedule, message, marks, out);
        } else if is_set(&marks._hidden_history) {
            out.aside();
        } else {
            self.ask(self.origin, message, marks, out);
        }
        Ok(())
    }

    fn ask(
        &mut self,
        origin: Origin,
        message: Message<'_>,
        marks: &Marks<'_>,
        out: &mut Builder<'_>,
    ) {
        let has_media = message.content.has_media() || marks.media.get(0).is_some();
        let text = message.content.into_text();
        let suffix = marks._runtime_context["suffix"].as_str();
        let starts = ["[Active Skills", "[Runtime Context"].map(|lead| text.find(lead));
        let (typed, added) = match suffix.and_then(|suffix| text.strip_suffix(suffix)) {
            Some(typed) => text.split_at(typed.len()),
            None => text.split_at(starts.into_iter().flatten().min().unwrap_or(text.len())),
        };
        // Older releases put their notes first, up to a closing tag or a blank line, or in a row
        // of their own.
        let after = added.split_once("[/Runtime Context]").or_else(|| added.split_once("\n\n"));
        let typed =
            match after.filter(|_| typed.is_empty() && added.starts_with("[Runtime Context")) {
                Some((_, after)) => after.trim(),
                None => typed.trim(),
            };
        let sender =
            added.lines().find_map(|line| line.strip_prefix("Sender ID: ")).map(Into::into);
        let sender = sender.or(self.sender.take());
        if typed.is_empty() && !added.is_empty() && !has_media {
            self.sender = sender;
            return;
        }
        let request = Request {
            origin,
            input: typed.to_owned(),
            has_media: has_media || typed.lines().any(|line| starts_with_any(line, MEDIA)),
            time: wire::time(&message.timestamp),
            key: message
                .timestamp
                .owned()
                .map(|time| format!("{} {}", out.scope, wire::moment(&time))),
            sender,
            ..Request::default()
        };
        let skills = between(added, "[Active Skills", "[/Active Skills]").unwrap_or_default();
        if skills.is_empty() && out.is_steering(&request) {
            return out.steer(typed);
        }
        out.begin(request);
        for skill in skills.split("\n### Skill: ").skip(1) {
            let (name, body) = skill.split_once('\n').unwrap_or((skill, ""));
            let body = body.trim_end().trim_end_matches("\n---");
            out.load(SkillUse::named(name, Load::Invoked).with_text(body));
        }
    }
}
