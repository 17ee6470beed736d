//! The blocks, such as `<name>…</name>` or `[Name]…[/Name]`, that programs put around a message.

/// The name of the block that `text` starts with, and what follows that block.
fn leading(text: &str) -> Option<(&str, &str)> {
    let (name, closing) = match text.chars().next()? {
        '<' => text[1..].split(['>', ' ', '\n']).next().map(|name| (name, format!("</{name}>")))?,
        '[' => text[1..].split([']', '\n']).next().map(|name| (name, format!("[/{name}]")))?,
        _ => return None,
    };
    Some((name, text.split_once(&closing)?.1.trim_start()))
}

/// The name of the block that `text` ends with, and what comes before that block.
fn trailing(text: &str) -> Option<(&str, &str)> {
    let (rest, name) = text.strip_suffix('>')?.rsplit_once("</")?;
    let opening = format!("<{name}");
    let is_whole = |at: &usize| rest[at + opening.len()..].starts_with(['>', ' ', '\n']);
    let start = rest.rmatch_indices(&opening).map(|(at, _)| at).find(is_whole)?;
    Some((name, rest[..start].trim_end()))
}

/// Whether a block's name says that it holds what a memory plugin has recalled.
pub(crate) fn is_recalled(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["memories", "memory", "recall", "记忆"].iter().any(|word| name.contains(word))
}

/// `text` without the blocks at either end whose names pass `is_added`.
pub(crate) fn within(text: &str, is_added: impl Fn(&str) -> bool) -> &str {
    before(after(text, &is_added), &is_added)
}

/// `text` without the blocks at its start whose names pass `is_added`.
pub(crate) fn after(text: &str, is_added: impl Fn(&str) -> bool) -> &str {
    let mut text = text.trim();
    while let Some((_, rest)) = leading(text).filter(|(name, _)| is_added(name)) {
        text = rest;
    }
    text
}

/// `text` without the blocks at its end whose names pass `is_added`.
pub(crate) fn before(text: &str, is_added: impl Fn(&str) -> bool) -> &str {
    let mut text = text.trim();
    while let Some((_, rest)) = trailing(text).filter(|(name, _)| is_added(name)) {
        text = rest;
    }
    text
}
