//! A Markdown file as a flat list of blocks of plain text.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use skillopt_base::text::is_han;

/// What a block is to the document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A heading of this level, from 1 to 6.
    Heading(usize),
    /// A line that serves as a heading: all bold, or short and ending in a colon.
    Label,
    /// A bullet at this depth, from 1.
    Item(usize),
    /// Anything else.
    Text,
}

/// Text without its marks and comments. It has the same line breaks as its source.
#[derive(Debug)]
pub struct Block {
    pub role: Role,
    /// Where it starts, counted from 1.
    pub line: usize,
    pub text: String,
}

/// The blocks of `markdown`, in order.
pub fn blocks(markdown: &str) -> Vec<Block> {
    let markdown = markdown.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines: Vec<_> = markdown.split(['\n', '\r']).map(standard_marker).collect();
    let source = lines.join("\n");
    let breaks: Vec<_> = source.match_indices('\n').map(|(at, _)| at).collect();
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut outline = Outline { lines: &lines, ..Outline::default() };
    for (event, range) in Parser::new_ext(&source, options).into_offset_iter() {
        outline.take(event, 1 + breaks.partition_point(|&at| at < range.start));
    }
    outline.close();
    outline.blocks
}

/// `line` with Markdown's own marker, if it has one that people type but Markdown does not know:
/// `•`, `1、`, `（一）`, or a `-` or `#` with no blank after it.
fn standard_marker(line: &str) -> String {
    let text = line.trim_start();
    let indent = line[..line.len() - text.len()].replace('\u{3000}', "  ");
    let title = text.trim_start_matches(['#', '＃']);
    let level = text.chars().count() - title.chars().count();
    if level > 0 && (text.starts_with('＃') || title.starts_with(char::is_alphabetic)) {
        return format!("{indent}{} {title}", "#".repeat(level));
    }
    let is_counter = |c: char| c.is_numeric() || "一二三四五六七八九十".contains(c);
    let opened = text.strip_prefix(['(', '（']).unwrap_or(text);
    let counted = Some(opened.trim_start_matches(is_counter)).filter(|r| r.len() < opened.len());
    let lettered = opened.strip_prefix(|c: char| c.is_ascii_lowercase());
    let item = text
        .strip_prefix(|c| "•·●○◦▪■‣・－–＊".contains(c) || ('①'..='⑳').contains(&c))
        .or_else(|| text.strip_prefix('-').filter(|rest| rest.starts_with(is_han)))
        .or_else(|| counted?.strip_prefix(['、', '．', '）', ')']))
        .or_else(|| counted?.strip_prefix('.').filter(|rest| rest.starts_with(is_han)))
        .or_else(|| lettered?.strip_prefix(['.', ')']).filter(|rest| rest.starts_with(' ')));
    match item {
        Some(item) => format!("{indent}- {}", item.trim_start()),
        None => format!("{indent}{text}"),
    }
}

/// Whether a line of source serves as a heading.
fn is_label(line: &str) -> bool {
    let line = line.trim_end();
    let bare = line.trim_end_matches([':', '：']);
    let is_bold = ["**", "__"].iter().any(|mark| {
        let inner = bare.strip_prefix(mark).and_then(|rest| rest.strip_suffix(mark));
        inner.is_some_and(|inner| !inner.contains(mark))
    });
    let starts_phrase = line.starts_with(|c: char| c.is_uppercase() || !c.is_ascii());
    is_bold || (starts_phrase && bare.len() < line.len() && line.len() <= 80)
}

#[derive(Default)]
struct Outline<'a> {
    lines: &'a [String],
    blocks: Vec<Block>,
    open: Option<Block>,
    /// The line that the open block has reached.
    last_line: usize,
    /// The role of the next block, where a tag has set it.
    role: Option<Role>,
    depth: usize,
    is_struck: bool,
    is_verbatim: bool,
    header: Vec<String>,
    cells: Vec<String>,
}

impl Outline<'_> {
    fn take(&mut self, event: Event, line: usize) {
        match event {
            Event::Start(Tag::Strikethrough) => self.is_struck = true,
            Event::End(TagEnd::Strikethrough) => self.is_struck = false,
            // A line break written as `&#10;` is none in the source.
            Event::Text(text) if !self.is_verbatim && &*text == "\n" => self.push(" ", line),
            Event::Text(text) | Event::Code(text) | Event::Html(text) if !self.is_struck => {
                self.push(&text, line);
            }
            Event::InlineHtml(tag) if tag.starts_with("<br") => self.push("; ", line),
            Event::InlineHtml(tag) if !tag.starts_with("<!--") && !self.is_struck => {
                // In a rule, `<name>` is more likely a placeholder than a tag.
                let name = tag.trim_matches(['<', '/', '>']);
                if !["b", "i", "u", "em", "strong", "code"].contains(&name) {
                    self.push(&tag, line);
                }
            }
            Event::Start(tag) => self.start(&tag),
            Event::End(tag) => self.end(tag, line),
            _ => {}
        }
    }

    fn start(&mut self, tag: &Tag) {
        let role = match tag {
            Tag::Heading { level, .. } => Role::Heading(*level as usize),
            Tag::Item => {
                self.depth += 1;
                Role::Item(self.depth)
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::MetadataBlock(_) | Tag::Table(_) => {
                self.is_verbatim = true;
                Role::Text
            }
            _ => return,
        };
        self.close();
        self.role = Some(role);
    }

    fn end(&mut self, tag: TagEnd, line: usize) {
        match tag {
            TagEnd::TableCell => {
                self.cells.push(self.open.take().map(|b| b.text).unwrap_or_default())
            }
            TagEnd::TableHead | TagEnd::TableRow => self.end_row(tag == TagEnd::TableHead, line),
            // A bullet's later paragraphs belong to it.
            TagEnd::Paragraph if self.depth > 0 => {}
            TagEnd::HtmlBlock => {
                if let Some(block) = &mut self.open {
                    block.text = without_comments(&block.text);
                }
                self.close();
                self.is_verbatim = false;
            }
            TagEnd::CodeBlock | TagEnd::MetadataBlock(_) | TagEnd::Table => {
                self.close();
                self.is_verbatim = false;
            }
            TagEnd::Item => {
                self.close();
                self.depth -= 1;
            }
            TagEnd::Paragraph | TagEnd::Heading(_) => self.close(),
            _ => {}
        }
    }

    /// A row is one statement, unless it is all values: then each belongs to its column's name.
    fn end_row(&mut self, is_header: bool, line: usize) {
        let cells = std::mem::take(&mut self.cells);
        let has_digit = |cell: &String| cell.contains(char::is_numeric);
        let text = if is_header && !cells.iter().any(has_digit) {
            self.header = cells;
            return;
        } else if cells.iter().all(has_digit) && cells.len() == self.header.len() {
            let pairs =
                self.header.iter().zip(&cells).map(|(name, cell)| format!("{name}: {cell}"));
            pairs.collect::<Vec<_>>().join("; ")
        } else {
            cells.join(" | ")
        };
        self.blocks.push(Block { role: Role::Text, line, text });
    }

    fn push(&mut self, text: &str, line: usize) {
        let is_label = !self.is_verbatim && is_label(&self.lines[line - 1]);
        // Markdown would run a label into the bullet or paragraph next to it.
        let after_label = self.open.as_ref().is_some_and(|block| block.role == Role::Label);
        if self.open.is_some() && self.last_line < line && (is_label || after_label) {
            self.close();
        }
        let skipped = if self.open.is_some() { line.saturating_sub(self.last_line) } else { 0 };
        self.last_line = line + text.matches('\n').count();
        let role = self.role.take().unwrap_or(if is_label { Role::Label } else { Role::Text });
        let block = self.open.get_or_insert(Block { role, line, text: String::new() });

        block.text.extend([&"\n".repeat(skipped), text]);
    }

    fn close(&mut self) {
        self.blocks.extend(self.open.take().filter(|block| !block.text.trim().is_empty()));
        self.role = None;
    }
}

/// `html` with only the line breaks left of its comments.
fn without_comments(mut html: &str) -> String {
    let mut text = String::new();
    while let Some((before, rest)) = html.split_once("<!--") {
        let (comment, after) = rest.split_once("-->").unwrap_or((rest, ""));
        text.push_str(before);
        text.extend(comment.matches('\n'));
        html = after;
    }
    text + html
}
