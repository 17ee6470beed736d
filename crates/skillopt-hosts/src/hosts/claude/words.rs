//! Tells the user's words from what Claude Code, its hooks and its front ends say in their name.

use std::collections::VecDeque;

use crate::read::tagged;
use crate::read::wire::{between, starts_with_any};

pub(super) const INTERRUPTED: &str = "[Request interrupted by user";
const REFUSALS: &[&str] = &[
    "The user doesn't want to",
    "Permission for this tool use was denied",
    "The agent proposed a plan that was rejected by the user",
    "User rejected",
];

/// `text` without the blocks that the host, an editor or a hook put before and after it.
pub(super) fn typed(text: &str) -> &str {
    let is_added = |tag: &str| {
        starts_with_any(tag, &["system-", "system_", "ide_", "ide-"])
            || tag.split(['-', '_']).any(|word| word == "hook")
            || tagged::is_recalled(tag)
    };
    tagged::within(text, is_added)
}

/// Whether a program wrote all of `text`. The host names its tags with hyphens.
pub(super) fn is_notice(text: &str) -> bool {
    let is_hosts = |tag: &str| tag.contains('-') && !starts_with_any(tag, &["command-", "pasted"]);
    starts_with_any(text, &["<task-notification>", "<teammate-message"])
        || (text.starts_with('<') && tagged::after(text, is_hosts).is_empty())
}

/// `/name arguments`, from the tags that it is stored in.
pub(super) fn command(text: &str) -> Option<String> {
    let name = text
        .starts_with("<command-")
        .then(|| between(text, "<command-name>", "</command-name>"))??;
    let arguments = between(text, "<command-args>", "</command-args>").unwrap_or_default();
    Some(format!("/{} {}", name.trim().trim_start_matches('/'), arguments.trim()).trim_end().into())
}

/// What the user typed at the permission prompt, if `error` says that they refused the call.
pub(super) fn refusal(error: &str) -> Option<&str> {
    let error = error.trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
    if !starts_with_any(error, REFUSALS) {
        return None;
    }
    // The host's sentences fill the first line, and the one that quotes the user ends in a colon.
    let lead = error.lines().next().unwrap_or_default();
    let words = lead.find(':').map_or("", |colon| &error[colon + 1..]);
    let words = typed(words.split("\n\nNote: The user's next message").next().unwrap_or(words));
    // A dialogue's own buttons answer in the same place, and speak of the user.
    Some(if words.starts_with("The user wants to clarify") { "" } else { words })
}

/// The words of a queued message, unless it is a command or a background task's report.
pub(super) fn steering(text: &str) -> Option<&str> {
    let text = typed(text);
    let first = text.split_whitespace().next()?;
    let is_command = first.strip_prefix('/').is_some_and(|name| !name.contains('/'));
    (!is_command && !is_notice(text) && !text.starts_with("{\"task_id\"")).then_some(text)
}

/// The messages that wait for the agent. In older releases, nothing but a message's way through
/// this queue shows that it was delivered in mid-turn.
#[derive(Default)]
pub(super) struct Queue {
    waiting: VecDeque<String>,
    /// Whether the next request comes out of the queue.
    feeds_request: bool,
}

impl Queue {
    /// Follows one operation, and gives the message that it delivered in mid-turn.
    pub fn follow(&mut self, operation: &str, content: String) -> Option<String> {
        match operation {
            "enqueue" => self.waiting.push_back(content),
            "dequeue" => self.feeds_request = self.waiting.pop_front().is_some(),
            "remove" if content.is_empty() => return self.waiting.pop_front(),
            // A release that names the message also records its delivery, as an attachment.
            "remove" => self.waiting.retain(|waiting| *waiting != content),
            "popAll" => self.waiting.clear(),
            _ => {}
        }
        None
    }

    /// A turn begins. If it passed the queue by, what is in there was lost in a restart.
    pub fn begin_turn(&mut self) {
        if !std::mem::take(&mut self.feeds_request) {
            self.waiting.clear();
        }
    }
}
