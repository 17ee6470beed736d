//! `SOUL.md` as a flat list of blocks of plain text. It adds to the outline what people type in
//! place of Markdown: `•`, `1、`, and `##` with no blank after it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use skillopt_store::markdown::{self, Outline};
use skillopt_store::text::pattern;

/// What a block is to the document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Heading(usize),
    /// A line that serves as a heading: all bold, or short and ending in a colon.
    Label,
    /// A bullet with this indent.
    Item(usize),
    Text,
}

/// Text without its marks. It has the same line breaks as its source.
#[derive(Debug)]
pub struct Block {
    pub role: Role,
    /// Where it starts, counted from 1.
    pub line: usize,
    pub text: String,
    pub is_code: bool,
    /// The title that forbids it, as "Never" does.
    pub lead: Option<String>,
}

/// `markdown` with plain line ends, and only those left of comments and struck-out text.
pub fn visible(markdown: &str) -> String {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s:<!--.*?-->)|~~[^~\n]+~~"));
    let text = markdown.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    HIDDEN.replace_all(&text, |it: &Captures| it[0].matches('\n').collect::<String>()).into()
}

/// The blocks of a [`visible`] text, in order.
pub fn blocks(text: &str) -> Vec<Block> {
    static MARKS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\*+|__|`|^_|_$|</?(?:b|i|u|em|strong|code)>"));
    let (mut blocks, mut last, mut header) = (Vec::<Block>::new(), 0, None);
    for ((line, source), outlined) in (1..).zip(text.lines()).zip(Outline::of(text).lines()) {
        let trimmed = source.trim_start_matches(|c: char| c == '>' || c.is_whitespace()).trim_end();
        if outlined.role == markdown::Role::Fence || trimmed.is_empty() {
            continue;
        }
        let (is_next, indent) = (last + 1 == line, source.len() - source.trim_start().len());
        if trimmed.chars().all(|c| "-=|: ".contains(c)) {
            // What stands above such a line is a table's header, or a heading.
            let above = blocks.last_mut().filter(|it| is_next && it.role == Role::Text);
            match above {
                Some(row) if trimmed.contains('|') && !row.text.contains(char::is_numeric) => {
                    header = blocks.pop();
                }
                Some(title) if !trimmed.contains('|') => title.role = Role::Heading(2),
                _ => {}
            }
            continue;
        }
        let is_code = outlined.role == markdown::Role::Code;
        let is_alone = is_code || trimmed.starts_with('|');
        let (role, text) = if is_alone { (Role::Text, trimmed) } else { marked(trimmed, indent) };
        let text = MARKS.replace_all(text, "").trim().to_owned();
        let goes_on = |open: &&mut Block| match open.role {
            Role::Item(own) => is_next || indent > own,
            other => is_next && other == Role::Text,
        };
        match blocks.last_mut().filter(|_| role == Role::Text && !is_alone).filter(goes_on) {
            Some(open) => open.text.extend(["\n".repeat(line - last), text]),
            None if text.is_empty() => continue,
            None => {
                let text = named(text, header.as_ref());
                blocks.push(Block { role, line, text, is_code, lead: None });
            }
        }
        last = line;
    }
    blocks
}

/// A line's role, and its text without the marker.
fn marked(line: &str, indent: usize) -> (Role, &str) {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)^(?: ([-*+]\s | [0-9a-z][.)]\s | [0-9]+\.\s | [•·●○◦▪■‣・－–＊①-⑳]
            | [(（]?[0-9０-９一二三四五六七八九十]+[、．）)]) \s*(?:\[[\ xX]\])? | (?:-|[0-9]+\.)([一-鿿]) )",
        )
    });
    let title = line.trim_start_matches(['#', '＃']);
    let bare = line.trim_end_matches([':', '：']);
    let is_bold = |mark| bare.split(mark).map(str::is_empty).eq([true, false, true]);
    let starts_phrase = line.starts_with(|c: char| c.is_uppercase() || !c.is_ascii());
    if title.len() < line.len() && !title.starts_with(char::is_numeric) {
        (Role::Heading(line.chars().count() - title.chars().count()), title)
    } else if let Some(found) = ITEM.captures(line) {
        (Role::Item(indent), &line[found.get(2).map_or(found[0].len(), |first| first.start())..])
    } else if is_bold("**") || is_bold("__") || starts_phrase && bare != line && line.len() <= 80 {
        (Role::Label, line)
    } else {
        (Role::Text, line)
    }
}

/// In a table's row that is all values, each belongs to its column's name.
fn named(row: String, header: Option<&Block>) -> String {
    let cells = |row: &str| row.trim_matches('|').split('|').map(String::from).collect::<Vec<_>>();
    let has_values =
        row.starts_with('|') && cells(&row).iter().all(|c| c.contains(char::is_numeric));
    let Some(header) = header.filter(|_| has_values) else { return row };
    let pairs = cells(&header.text).into_iter().zip(cells(&row));
    pairs.map(|(name, value)| format!("{name}:{value}; ")).collect()
}
