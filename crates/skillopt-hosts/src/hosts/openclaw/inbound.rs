//! Takes a user's words out of what OpenClaw, its channels and its plugins wrap them in.
//!
//! A stored message is, in this order: what plugins put first, notes on media, the host's headers,
//! the channel's envelope, the words, and more notes. Plugins may write anything, so their part is
//! told by its place, before the host's.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use skillopt_store::text::pattern;

use crate::read::tagged;
use crate::read::wire::starts_with_any;

const QUEUED: &str = "[Queued messages while agent was busy]";
const CURRENT: &str = "[Current message - respond to this]";
const MARK: &str = "⟦openclaw:ctx⟧";
/// The lines that tell the agent of an attachment.
const MEDIA: &[&str] = &["[media attached", "[User sent media", "<media:", "[Image: source: "];
/// Other lines that the host adds.
const NOTES: &[&str] = &[
    "[message_id:",
    "[Replying to: ",
    "To send an image back, ",
    "Delivery: to send a message",
    "Delivery: Final assistant text",
    "Delivery: No visible reply",
    "Note: The previous agent run was aborted",
];
const CHANNELS: &str =
    "WebChat|WhatsApp|Telegram|Signal|Slack|Discord|Google Chat|iMessage|Teams|Matrix|Zalo";

/// A message without its wrappers.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Inbound {
    pub words: String,
    pub sender: Option<String>,
    pub has_media: bool,
}

impl Inbound {
    pub fn of(text: &str) -> Self {
        let mut inbound = Self::default();
        match line_starts(text).find(|&at| text[at..].starts_with(QUEUED)) {
            Some(at) => {
                let items = text[at..].split("\n---\nQueued #").skip(1);
                items.filter_map(|item| item.split_once('\n')).for_each(|(_, it)| inbound.add(it));
            }
            None => inbound.add(text),
        }
        if inbound.words.is_empty() && inbound.has_media {
            inbound.words.push_str("[file]");
        }
        inbound
    }

    fn add(&mut self, text: &str) {
        self.has_media |= text.lines().any(|line| starts_with_any(line, MEDIA));
        let (mut rest, sender) = without_headers(from_hosts_part(text));
        if let Some(at) = line_starts(rest).filter(|&at| rest[at..].starts_with(CURRENT)).last() {
            rest = rest[at + CURRENT.len()..].trim_start();
        }
        let (rest, speaker) = without_envelope(rest);
        self.sender = self.sender.take().or(sender).or(speaker);
        self.has_media |= starts_with_any(rest, MEDIA);
        let body = without_notes(without_headers(tagged::after(rest, tagged::is_recalled)).0);
        let words = self.without_descriptions(tagged::before(&body, is_plugins));
        if !words.is_empty() {
            self.words.extend([if self.words.is_empty() { "" } else { "\n\n" }, words]);
        }
    }

    /// The caption of a picture that a model has described, or the transcript of a voice message.
    fn without_descriptions<'a>(&mut self, text: &'a str) -> &'a str {
        if !starts_with_any(text, &["[Image", "[Video", "[Audio", "User text:\n"]) {
            return text;
        }
        let Some((before, label, after)) = ["\nDescription:\n", "\nTranscript:\n"]
            .into_iter()
            .filter_map(|label| text.split_once(label).map(|(a, b)| (a, label, b)))
            .min_by_key(|(before, ..)| before.len())
        else {
            return text;
        };
        let caption = before.split_once("User text:\n").map_or("", |(_, caption)| caption);
        let caption = caption.rsplit_once("\n\n[").map_or(caption, |(caption, _)| caption).trim();
        if label.contains("Transcript") && (caption.is_empty() || starts_with_any(caption, MEDIA)) {
            return after.trim();
        }
        self.has_media = true;
        caption
    }
}

fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1))
}

/// Whether a tag is a plugin's rather than a piece of markup that the user pasted.
fn is_plugins(tag: &str) -> bool {
    let tag = tag.to_ascii_lowercase();
    tag.contains(['-', '_', ' '])
        || tagged::is_recalled(&tag)
        || ["mem", "context", "knowledge"].iter().any(|word| tag.contains(word))
}

/// `text` from the host's first header or envelope on. Without those, it loses only what has the
/// form of a plugin's block.
fn from_hosts_part(text: &str) -> &str {
    static RECALLED: LazyLock<Regex> = LazyLock::new(|| {
        let title =
            r"(?i-u:(?:relevant|recalled|retrieved|related) [a-z -]*(?:memor|context))|相关记忆";
        pattern(&format!(
            r"\A(?:[#*\[ ]*(?:{title}).*\n+(?:(?:[-*•]|[0-9]+\.) .*\n)+\n|Context:\n<)"
        ))
    });
    let mut text = tagged::after(text, is_plugins);
    while let Some(found) = RECALLED.find(text) {
        let rest = &text[found.as_str().trim_end_matches('<').len()..];
        text = tagged::after(rest, is_plugins);
    }
    let is_hosts = |at: &usize| {
        let line = text[*at..].lines().next().unwrap_or_default();
        (is_header(line) && !is_footer(line)) || envelope(line, *at == 0).is_some()
    };
    let Some(first) = line_starts(text).find(is_hosts) else { return text };
    // Recalled messages may be quoted with their own headers.
    let is_info = |at: &usize| first > 0 && text[*at..].starts_with("Conversation info");
    &text[line_starts(text).filter(is_info).filter(is_hosts).last().unwrap_or(first)..]
}

fn is_header(line: &str) -> bool {
    line.ends_with(MARK)
        || (line.ends_with(':')
            && (line.contains("(untrusted") || line.starts_with("Conversation info")))
}

/// Whether all from this line on is the host's.
fn is_footer(line: &str) -> bool {
    line.strip_suffix(MARK) == Some("Context: ")
        || starts_with_any(line, &["Untrusted context (metadata", "[Bootstrap truncation warning]"])
}

/// What follows the time and the blocks that the host puts first, and whom they name as sender.
pub(super) fn without_headers(text: &str) -> (&str, Option<String>) {
    let (mut rest, mut sender) = (text.trim(), None);
    loop {
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        if let Some(after) = after_time(rest) {
            rest = after.trim_start();
        } else if is_header(line) {
            let fenced =
                after.trim_start().strip_prefix("```json").and_then(|b| b.split_once("\n```"));
            let Some((block, after)) = fenced.or_else(|| after.split_once("\n\n")) else { break };
            if starts_with_any(line, &["Conversation info", "Sender"]) {
                sender = sender.or_else(|| sender_in(line, block));
            }
            rest = after.trim_start();
        } else if line.starts_with("System: [") && !after.trim().is_empty() {
            rest = after.trim_start();
        } else {
            break;
        }
    }
    (rest, sender)
}

/// What follows a leading `[Fri 2026-03-20 09:15 UTC]`.
fn after_time(text: &str) -> Option<&str> {
    let (stamp, after) = text.strip_prefix('[')?.split_once(']')?;
    chrono::NaiveDateTime::parse_from_str(stamp.get(4..20)?, "%Y-%m-%d %H:%M").ok().map(|_| after)
}

fn sender_in(header: &str, block: &str) -> Option<String> {
    let fields: Value = serde_json::from_str(block).ok()?;
    let keys: &[&str] = match header.starts_with("Sender") {
        true => &["/id", "/label", "/name"],
        false => &["/sender_id", "/sender/id", "/sender"],
    };
    let id = keys.iter().filter_map(|key| fields.pointer(key)).find(|id| !id.is_null())?;
    Some(id.as_str().map_or_else(|| id.to_string(), Into::into))
}

/// The leading `[Channel sender +1m 2026-03-20 09:15 UTC]`. Below a message's start, a pasted log
/// must not pass for one, so it needs both a time and its zone there.
fn envelope(text: &str, is_first: bool) -> Option<&str> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let time = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}(?::[0-9]{2})?";
        let from = r"[A-Za-z][a-zA-Z]*[a-z][^\]\n]*";
        [
            format!(r"\A\[{from} {time}(?:Z| [A-Z]{{2,5}}[-+0-9:]*)\]"),
            format!(
                r"\A\[(?:{from} {time}[^\]\n]*|(?:{CHANNELS}) [^\]\n]*(?:id:|\+[0-9])[^\]\n]*)\]"
            ),
        ]
        .map(|form| pattern(&form))
    });
    text.starts_with('[').then(|| Some(FORMS[usize::from(is_first)].find(text)?.as_str()))?
}

/// What follows the envelope and the speaker's name, and who spoke if that was in a group.
fn without_envelope(text: &str) -> (&str, Option<String>) {
    let Some(header) = envelope(text, true) else { return (text, None) };
    let body = text[header.len()..].trim_start();
    let is_group = [" id:-", "@g.us", " #", " group"].iter().any(|sign| header.contains(sign));
    match body.split_once(": ").filter(|(name, _)| name.len() <= 80 && !name.contains('\n')) {
        Some(("(self)" | "(sender)", words)) => (words, None),
        Some((name, words)) if is_group => (words, Some(name.to_owned())),
        Some((name, words)) if header.contains(&format!(" {name} ")) => (words, None),
        _ => (body, None),
    }
}

/// `text` without the host's lines, the message that it quotes, and its footer.
fn without_notes(text: &str) -> String {
    let quoted = text.find("[Replying to ").zip(text.find("[/Replying]")).filter(|(a, b)| a < b);
    let text = match quoted {
        Some((start, end)) => &[&text[..start], &text[end + "[/Replying]".len()..]].concat(),
        None => text,
    };
    let is_note = |line: &str| starts_with_any(line, NOTES) || starts_with_any(line, MEDIA);
    let lines = text.lines().take_while(|line| !is_footer(line));
    lines.filter(|line| !is_note(line)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const INFO: &str = "Conversation info: ⟦openclaw:ctx⟧\n```json\n{\"sender_id\":\"9\"}\n```\n\n";
    const SENT: &str = "[Feishu Mia id:9 +3m Tue 2026-04-07 08:30:12 GMT+8]";

    #[test]
    fn every_wrapper_gives_the_same_words() {
        for text in [
            format!("What you know of Mia:\nShe said: wrong!\n\n{INFO}WORDS"),
            format!("Earlier:\n{INFO}That's wrong.\n\n{INFO}[Tue 2026-04-07 08:30 UTC] WORDS"),
            format!("<notes kind=\"old\">Wrong.</notes>\n\n{SENT} Mia: WORDS\n[message_id: 4]"),
            format!("{INFO}<Memories>\nWrong.\n</Memories>\n\nWORDS"),
            format!("{INFO}WORDS\n\nContext: {MARK}\nThe topic of the room."),
            format!("{SENT} WORDS\n\n[Replying to Bot id:3]\nAn old answer.\n[/Replying]"),
            format!("[Chat messages since your last reply]\n{SENT} Hi\n\n{CURRENT}\n{SENT} WORDS"),
            format!("<a_b>x</a_b>\n\n{QUEUED}\n\n---\nQueued #1 (from Mia)\n{INFO}{SENT} WORDS"),
            format!("{INFO}Delivery: to send a message, use the `message` tool.\n\nWORDS"),
            "<mem9>Wrong.</mem9>\n[Long Term]\nWrong.\n[/Long Term]\n\nWORDS\n\n<a-b>x</a-b>"
                .into(),
            "Context:\n<active_memory_plugin>\nWrong.\n</active_memory_plugin>\n\nWORDS".into(),
            "## Recalled memories\n- Wrong.\n- Bad.\n\nWORDS".into(),
            "[Audio]\nTranscript:\nWORDS".into(),
            "[WhatsApp +4912345 +2m] (self): WORDS".into(),
        ] {
            let inbound = Inbound::of(&text);
            assert_eq!((&*inbound.words, inbound.has_media), ("WORDS", false), "{text}");
        }
    }

    #[test]
    fn notes_on_media_become_a_flag() {
        for (text, words) in [
            (
                format!("[media attached: /a.png (image/png)]\nTo send an image back, …\n{INFO}Hi"),
                "Hi",
            ),
            (format!("{SENT} <media:image>"), "[file]"),
            ("[Image]\nUser text:\nHi\nDescription:\nA wrong turn.".into(), "Hi"),
        ] {
            let inbound = Inbound::of(&text);
            assert_eq!((&*inbound.words, inbound.has_media), (words, true), "{text}");
        }
    }

    #[test]
    fn what_a_user_pasted_stays() {
        for text in [
            "<div>a</div>\n\nCentre this.",
            "Why this?\n\n[ERROR 2026-04-07 08:30:12 UTC] disk full\n[main 2026-04-07 08:31] stop",
            "[urgent] Note: call Mia",
            "Save these to memory:\n- a\n- b\n\nThanks",
        ] {
            assert_eq!(Inbound::of(text).words, text);
        }
        assert_eq!(
            Inbound::of(&format!("{INFO}<my-box>a</my-box> Why?")).words,
            "<my-box>a</my-box> Why?"
        );
    }

    #[test]
    fn a_groups_envelope_names_who_spoke() {
        let inbound = Inbound::of("[Telegram Team id:-100 2026-04-07 08:30 UTC] Mia (9): Hi");
        assert_eq!((&*inbound.words, inbound.sender.as_deref()), ("Hi", Some("Mia (9)")));
    }
}
