//! Titles such as "Never:" and "Ask first", without which the lines below them say the opposite.

use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;

use super::outline::{Block, Role};
use super::rules;
use super::words::{plain, signs};

/// Whether a title forbids what stands below it, or reserves it for the owner.
pub fn governs(title: &str) -> bool {
    static BAN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"red line|out of bounds|disallow|taboo|(?:need|require)s? my|需要我|红线|禁")
    });
    static LEAVE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"no need|no [a-z]+ (?:needed|required)|无需|不用|不必|不需要"));
    let text = plain(title);
    let all = signs(&text).0;
    let is_free = LEAVE.is_match(&text) || text.contains("without") && !all.contains('N');
    (all.contains(['N', 'Z', 'A']) || BAN.is_match(&text)) && !is_free && !rules::is_title(title)
}

/// Gives each block the nearest title above it that [`governs`] it.
pub fn attach(blocks: &mut [Block]) {
    for at in 0..blocks.len() {
        let (block, after) = (&blocks[at], &blocks[at + 1..]);
        let last = block.text.rsplit(['\n', '。']).next().and_then(|it| it.rsplit(". ").next());
        let (title, has_colon) = (last.unwrap_or_default(), block.text.ends_with([':', '：']));
        let is_title = match block.role {
            Role::Heading(_) | Role::Label => true,
            Role::Item(_) => has_colon || !signs(&plain(title)).0.contains('?'),
            Role::Text => has_colon,
        };
        if !is_title || !governs(title) {
            continue;
        }
        let is_item = |it: &&Block| matches!(it.role, Role::Item(_));
        let length = match block.role {
            Role::Heading(1) => rules::section_len(Role::Heading(6), after),
            Role::Heading(_) | Role::Item(_) => rules::section_len(block.role, after),
            _ if after.first().is_some_and(|it| it.role == Role::Text) => 1,
            _ => after.iter().take_while(is_item).count(),
        };
        let lead = title.trim_end_matches([':', '：']).to_owned();
        blocks[at + 1..][..length].iter_mut().for_each(|it| it.lead = Some(lead.clone()));
    }
}

impl Block {
    /// `text`, which is part of this block, with the title that governs it.
    pub fn led(&self, text: &str) -> String {
        self.lead.as_ref().map_or_else(|| text.into(), |lead| format!("{lead}: {text}"))
    }
}
