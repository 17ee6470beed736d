//! The bullets under a heading like "Immutable rules", and other sentences that demand something.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;

use super::leads;
use super::outline::{Block, Role};
use super::words::plain;

static TITLE: LazyLock<Regex> = LazyLock::new(|| {
    let fixed = "immutable|inviolable|invariant|unchang(?:eable|ing)|unbreakable|unalterable\
        |unmodifiable|non.?negotiable";
    let rules = "rules?|constraints|principles|boundaries|laws";
    let change = "chang|modif|edit|br[eo]|violat|alter|overrid";
    let fixed_zh = "(?:不可|不能|不得|不许|不允许|不容|禁止|永不)以?被?\
        (?:修改|更改|改变|变更|改动|违反|违背|逾越|动摇|变|改)";
    let forms = [
        format!("(?:{fixed}) (?:[a-z]+ )?(?:{rules})|(?:{rules}).{{1,12}}(?:{fixed})"),
        format!("^[^a-z]*(?:{fixed})s?[^a-z]*$"),
        format!("(?:{rules}) .{{0,24}}(?:never|not|n't) (?:be |to )?(?:{change})"),
        format!("{fixed_zh}.{{0,4}}(?:规则|原则|规定|约束|准则|底线|红线)|规则.{{0,2}}{fixed_zh}"),
    ];
    pattern(&forms.join("|"))
});

pub fn is_title(title: &str) -> bool {
    TITLE.is_match(&plain(title))
}

/// Whether a heading says that all below it binds the agent, if not that it is immutable.
pub fn is_title_of_bounds(title: &str) -> bool {
    let signs = "boundar|red line|rules|guardrail|safety|prohibit|forbidden|never|don't|红线|底线|边界|\
        规则|禁止|禁忌|安全";
    signs.split('|').any(|sign| plain(title).contains(sign))
}

/// The immutable rules among `blocks`, each once.
pub fn collect(blocks: &[Block]) -> Vec<String> {
    let mut rules = Vec::new();
    let mut rest = blocks;
    while let [block, after @ ..] = rest {
        rest = after;
        let (title, inline) = block.text.split_once([':', '：']).unwrap_or((&block.text, ""));
        let is_heading = matches!(block.role, Role::Heading(_) | Role::Label);
        let title = if is_heading { &block.text } else { title };
        if !is_heading && (title.len() > 40 || title.starts_with('#')) || !is_title(title) {
            continue;
        }
        if !is_heading && !inline.trim().is_empty() {
            rules.extend(Some(unwrapped(inline)).filter(|rule| is_command(rule)));
            continue;
        }
        let (section, later) = after.split_at(section_len(block.role, after));
        rules.extend(rules_in(section));
        rest = later;
    }
    let mut seen = HashSet::new();
    rules.retain(|rule| seen.insert(rule.clone()));
    rules
}

/// How many of the blocks `after` a title belong to it.
pub fn section_len(title: Role, after: &[Block]) -> usize {
    let mut has_bullets = false;
    let ends = |block: &Block| {
        has_bullets |= matches!(block.role, Role::Item(_));
        match (title, block.role) {
            (Role::Heading(ours), Role::Heading(level)) => level <= ours,
            (Role::Heading(_), _) => false,
            (Role::Item(ours), Role::Item(depth)) => depth <= ours,
            (Role::Item(_), _) | (_, Role::Heading(_)) => true,
            // Before the first bullet, a line with a colon only introduces the list.
            (_, Role::Label) if leads::governs(&block.text) || is_command(&block.text) => false,
            (_, Role::Label) => has_bullets || !block.text.ends_with([':', '：']),
            (_, Role::Item(_) | Role::Text) => false,
        }
    };
    after.iter().position(ends).unwrap_or(after.len())
}

fn rules_in(section: &[Block]) -> Vec<String> {
    let mut rules = Vec::new();
    // Bullets like "Never:", without which those below them would say the opposite.
    let mut above: Vec<(usize, String)> = Vec::new();
    for (index, block) in section.iter().enumerate() {
        let Role::Item(depth) = block.role else { continue };
        above.retain(|(lead_depth, _)| *lead_depth < depth);
        let text = match above.last() {
            Some((_, lead)) => format!("{lead} {}", unwrapped(&block.text)),
            None => block.led(&unwrapped(&block.text)),
        };
        let next = section.get(index + 1).map(|next| next.role);
        if matches!(next, Some(Role::Item(inner)) if inner > depth) && text.ends_with([':', '：'])
        {
            above.push((depth, text));
        } else {
            rules.push(text);
        }
    }
    if rules.is_empty() {
        // Rules written without bullets are rules all the same.
        let paragraphs = section.iter().filter(|block| block.role == Role::Text);
        let stated = paragraphs.filter(|block| is_rule(&unwrapped(&block.text)));
        rules.extend(stated.map(|block| block.led(&unwrapped(&block.text))));
    }
    rules
}

/// Whether a paragraph under the title is more than a stand-in for rules, or the lead-in to some.
fn is_rule(text: &str) -> bool {
    static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)^[\W_]*(?:(?:none|nothing|no\srules)(?:\s(?:here|yet|so\sfar|for\snow))*|n/a|tbd|todo
            |see\s(?:below|above)|add\s.*\shere|暂无(?:规则)?|无|没有|待定|待补充|见下文?)?[\W_]*$|^\(.*\)$|:$",
        )
    });
    is_command(text) || !STAND_IN.is_match(plain(text).trim())
}

/// Whether `text` demands something, unlike "None yet" or "see below".
pub fn is_command(text: &str) -> bool {
    let text = plain(text);
    let signs = "never|always|must|do not|don't|不要|不得|不能|不可|不许|绝不|必须|务必|禁止|严禁|\
        永远不|切勿|ask before|ask me before|ask first|先问";
    signs.split('|').any(|sign| text.contains(sign))
}

/// `text` on one line. Chinese takes no blank where it was wrapped.
fn unwrapped(text: &str) -> String {
    let mut joined = String::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let is_wide = |c: char| c >= '\u{3000}';
        if !(joined.is_empty() || joined.ends_with(is_wide) && line.starts_with(is_wide)) {
            joined.push(' ');
        }
        joined.push_str(line);
    }
    joined
}
