//! The list of skills from which an agent chooses, laid out and cut short as its host does that.

use serde::Serialize;
use skillopt_store::text::{common_limit, one_line};

use crate::{Document, ListingHost, Skill};

/// Claude Code cuts each description here, and then gives up whole ones to keep its list within 1% of
/// the context. With its default model, its own skills leave so many characters.
const CLAUDE_EACH: usize = 1_536;
const CLAUDE_ROOM: usize = 23_600;
/// The others shorten all descriptions alike, their own skills' too. Each has its budget in
/// characters, and the number of its own skills with the usual size of an entry and of a description.
const CODEX_EACH: usize = 1_024;
const CODEX: Shared = Shared { room: 21_760, own: 4, frame: 50, description: 400 };
const OPENCLAW: Shared = Shared { room: 17_500, own: 20, frame: 190, description: 130 };
const OPENCLAW_SHORTENED: usize = 220;
const OPENCLAW_SKILLS: usize = 150;
const HERMES_EACH: usize = 60;

struct Shared {
    room: usize,
    own: usize,
    frame: usize,
    description: usize,
}

/// The skills that a host offers its agent.
#[derive(Debug, Clone)]
pub struct Listing {
    host: ListingHost,
    /// Each name with its whole description.
    entries: Vec<(String, String)>,
}

/// One skill in a [`Listing`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// Its name.
    pub name: String,
    /// As much of its description as the agent sees.
    pub description: String,
    /// Whether that is less than all.
    pub is_cut: bool,
    /// Its lines in the list, which are empty if the host leaves it out.
    pub text: String,
}

impl ListingHost {
    /// What the host says of a skill before any cut, unless it keeps that one from the agent.
    fn describes(self, skill: &Document) -> Option<String> {
        let (words, when) = (skill.description(), skill.field("when_to_use"));
        match self {
            Self::ClaudeCode | Self::Openclaw if skill.is_called_by_hand() => None,
            Self::ClaudeCode if !when.is_empty() => Some(one_line(&format!("{words} - {when}"))),
            Self::Openclaw => Some(words),
            _ => Some(one_line(&words)),
        }
    }

    fn entry(self, name: &str, words: &str) -> String {
        let escaped = |text: &str| text.replace('<', "&lt;").replace('>', "&gt;");
        match self {
            Self::Codex | Self::CodexDescriptions => {
                let gap = if words.is_empty() { "" } else { " " };
                format!("- {name}: {words}{gap}(file: r0/{name}/SKILL.md)\n")
            }
            Self::Openclaw => {
                let xml = escaped(&words.replace('&', "&amp;"))
                    .replace('"', "&quot;")
                    .replace('\'', "&apos;");
                let about = if xml.is_empty() {
                    xml
                } else {
                    format!("    <description>{xml}</description>\n")
                };
                let place = format!("~/.openclaw/workspace/skills/{name}/SKILL.md");
                format!(
                    "  <skill>\n    <name>{name}</name>\n{about}    <location>{place}</location>\n  </skill>\n"
                )
            }
            _ if words.is_empty() => format!("- {name}\n"),
            Self::ClaudeCode => format!("- {name}: {}\n", escaped(words)),
            Self::Hermes | Self::Nanobot => format!("- {name}: {words}\n"),
        }
    }
}

impl Listing {
    /// The list of `skills`. One that cannot be read is left out, as hosts do.
    pub(crate) fn of(host: ListingHost, skills: &[Skill]) -> Self {
        let entry =
            |skill: &Skill| Some((skill.name().into(), host.describes(&skill.read().ok()?)?));
        Self { host, entries: skills.iter().filter_map(entry).collect() }
    }

    /// Whose list it is.
    pub fn host(&self) -> ListingHost {
        self.host
    }

    /// The same list, with this version of the skill `name`.
    pub(crate) fn with(&self, name: &str, version: &Document) -> Self {
        let mut entries = self.entries.clone();
        entries.retain(|(known, _)| known != name);
        entries.extend(self.host.describes(version).map(|words| (name.into(), words)));
        entries.sort();
        Self { host: self.host, entries }
    }

    /// Each name with its whole description.
    pub(crate) fn entries(&self) -> &[(String, String)] {
        &self.entries
    }

    /// The skills, as far as the agent sees them.
    pub fn skills(&self) -> Vec<Listed> {
        let (host, limit) = (self.host, self.limit());
        let dots = if host == ListingHost::ClaudeCode { "…" } else { "..." };
        let size = |name: &str, words: &str| host.entry(name, words).chars().count();
        let bare: usize = self.entries.iter().map(|(name, _)| size(name, "")).sum();
        let mut room = CLAUDE_ROOM.saturating_sub(bare);
        let listed = |(at, (name, whole)): (usize, &(String, String))| {
            let mut description = match whole.chars().count() > limit {
                true if limit <= dots.len() => String::new(),
                true => {
                    whole.chars().take(limit - dots.chars().count()).chain(dots.chars()).collect()
                }
                false => whole.clone(),
            };
            if host == ListingHost::ClaudeCode {
                match room.checked_sub(size(name, &description) - size(name, "")) {
                    Some(left) => room = left,
                    None => description.clear(),
                }
            }
            let is_left_out = host == ListingHost::Openclaw && at + OPENCLAW.own >= OPENCLAW_SKILLS;
            let text = if is_left_out { String::new() } else { host.entry(name, &description) };
            Listed { name: name.clone(), is_cut: description != *whole, description, text }
        };
        self.entries.iter().enumerate().map(listed).collect()
    }

    /// The most characters that any one description keeps.
    fn limit(&self) -> usize {
        let shared = |Shared { room, own, frame, description }: Shared, each: usize| {
            let frames = self.entries.iter().map(|(name, _)| self.host.entry(name, "-").len() - 1);
            let room = room.saturating_sub(frames.sum::<usize>() + own * frame);
            let sizes = self.entries.iter().map(|(_, words)| words.chars().count().min(each));
            let sizes: Vec<_> = sizes.chain(std::iter::repeat_n(description, own)).collect();
            (sizes.iter().sum::<usize>() > room).then(|| common_limit(&sizes, room))
        };
        match self.host {
            ListingHost::ClaudeCode => CLAUDE_EACH,
            ListingHost::Codex => 0,
            ListingHost::CodexDescriptions => shared(CODEX, CODEX_EACH).unwrap_or(CODEX_EACH),
            ListingHost::Openclaw => {
                shared(OPENCLAW, usize::MAX).map_or(usize::MAX, |it| it.min(OPENCLAW_SHORTENED))
            }
            ListingHost::Hermes => HERMES_EACH,
            ListingHost::Nanobot => usize::MAX,
        }
    }

    /// The list as the agent reads it, without the host's own skills.
    pub fn text(&self) -> String {
        let entries: String = self.skills().into_iter().map(|it| it.text).collect();
        match self.host {
            ListingHost::Openclaw => format!("<available_skills>\n{entries}</available_skills>"),
            _ => format!("Available skills:\n\n{}", entries.trim_end()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(host: ListingHost, skills: usize) -> Vec<usize> {
        let entries = (0..skills).map(|at| (format!("m{at:03}"), "x".repeat(303))).collect();
        Listing { host, entries }.skills().iter().map(|it| it.description.len()).collect()
    }

    #[test]
    fn each_host_saves_room_in_its_own_way() {
        let claude = sizes(ListingHost::ClaudeCode, 120);
        assert_eq!((claude[0], claude[119]), (303, 0));
        assert!((40..80).contains(&sizes(ListingHost::Openclaw, 60)[0]));
        assert_eq!(sizes(ListingHost::Openclaw, 170)[0], 0);
        assert_eq!([ListingHost::Codex, ListingHost::Hermes].map(|it| sizes(it, 1)[0]), [0, 60]);
    }
}
