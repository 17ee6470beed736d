//! Whom and what a [`plain`](super::words::plain) sentence is about, whatever it says of them.

use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;

use super::words::signs;

fn has(signs: &str, any: &str) -> bool {
    signs.contains(|sign| any.contains(sign))
}

/// Whether it speaks of the agent's skills, rather than of "my skills" or "cooking skills".
pub fn names_skills(text: &str) -> bool {
    static OURS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) (?:^|\b(?:your|own|the|an?|any|no|all|each|every|these|new|existing)\ )skills?\b | skill\.md
            | \b(?:your|the)\ [\w-]+\ skill\b
            | (?:^|[,把对]|[^我]的|任何|所有|现有|新版?)技能",
        )
    });
    let is_otherwise_named = || has(&signs(&text.replace("skill", "").replace("技能", "")).0, "K");
    (OURS.is_match(text) || is_otherwise_named()) && !is_of_others(text)
}

/// Whether its skills, rounds or improvement are someone else's, though it may look like a limit.
pub fn is_of_others(text: &str) -> bool {
    static OWN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:your|own|(?:agent|assistant|bot|workspace|project)'s) skill|skill\.md|skillopt|(?:自己的?|你的)技能",
        )
    });
    // A skill with another owner, or in a field that has its own meaning for the word.
    static THEIRS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) (?:'s|s'|\bhis|\bher|\btheir)\ skill | skills\ (?:section|list|matrix|tree|gap) | \bis\ a\ skill\b
            | \b(?:r[eé]sum[eé]s?|cv|linkedin|alexa|games?|players?)\b | 简历|游戏|角色|员工|孩子",
        )
    });
    static KIND_OF: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"self.improvement ([a-z]{3,}s|advice)\b"));
    let all = signs(text).0;
    !OWN.is_match(text)
        && (has(&all, "K") && !has(&all, "O") && THEIRS.is_match(text)
            || KIND_OF.captures(text).is_some_and(|it| signs(&it[1]).0 == "?")
            || is_personal(text) && has(&all, "?"))
}

/// Whether people tell of themselves, and ask nothing of the agent's own changes.
fn is_personal(text: &str) -> bool {
    static PERSON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:(?:i|we|my|our|he|she|they|(?:remind|help) me)\b|(?:提醒|帮)?我)")
    });
    static WISH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:you|want|need|prefer|like|expect|insist|requir|allow|afford|budget)|你|希望|要求|允许|预算",
        )
    });
    PERSON.is_match(text) && !WISH.is_match(text) && !has(&signs(text).0, "KOoEA")
}

/// Whether a line under "Self-improvement" is about a person's.
pub fn is_habit(text: &str) -> bool {
    let all = signs(text).0;
    let is_foreign = has(&all, "?") && !has(&all, "KOoERPCcSFBAZ") && !text.contains("you");
    is_personal(text) || is_foreign && !all.starts_with(['N', '<', 'I']) && !keeps(text)
}

/// Whether it only tells what the agent does, as in "You learn from our chats".
pub fn is_remark(text: &str) -> bool {
    static ORDER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\b(?:must|may|shall|should|can|will|need|are|have|ought|on|at|after|before)\b")
    });
    text.starts_with("you ") && !ORDER.is_match(text) && !restricts(text)
}

/// Whether it says that something stays, waits or is the owner's, which takes no "not".
pub fn keeps(text: &str) -> bool {
    static GOES_ON: LazyLock<Regex> = LazyLock::new(|| pattern(r"keep (?:on )?[a-z]+ing\b"));
    static KEEPS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:keep|stays?|remains?|leave|final|fixed|mine|myself|my job|let me|wait)\b|保持|维持|原样|我自己|我来|由我|归我|隔",
        )
    });
    KEEPS.is_match(text) && !GOES_ON.is_match(text)
}

fn restricts(text: &str) -> bool {
    has(&signs(text).0, "NZA<>mlWBF") || keeps(text)
}

/// Whether it restricts the agent's skills in anything but their use. There is no end of words for
/// changing them, so it is the other things that one does with a skill that are listed.
pub fn restricts_skills(text: &str) -> bool {
    static USE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) \b(?:us(?:e|ed|es|ing)|run|runs|call|invok[a-z]*|load[a-z]*|read|follow[a-z]*|obey|ignore|forget|pick|choose|fits?|match[a-z]*
            |appl(?:y|ies)|fail[a-z]*|install[a-z]*|list|mention|reveal|share|show|leak|disclose|repeat|quote|explain|claim|invent|pretend)\b
            | 用|加载|执行|读|遵|忽略|失败|安装|透露|泄露|展示|列出|炫耀|假装",
        )
    });
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:before|first)\b|之前|先"));
    let all = signs(text).0;
    let is_changed = ["EK", "KE", "oK", "Ko", "O"].iter().any(|it| all.contains(it));
    !has(&all, "Gu")
        && !is_of_others(text)
        && (names_skills(text) && !USE.is_match(text) && restricts(text)
            || is_changed && (keeps(text) || CONDITION.is_match(text)))
}
