//! Adds to and takes from a JSON text in its own layout, leaving every other byte as it is.

use std::ops::Range;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use skillopt_store::{Error, Result};

use super::marked::line_end;

pub struct Document<'a> {
    text: &'a str,
    pub root: Node,
    /// Where each comma stands.
    commas: Vec<usize>,
}

/// A value and its place.
pub struct Node {
    /// Its key, if it stands in an object.
    pub key: Option<String>,
    /// Where its key starts, or else the value.
    start: usize,
    pub span: Range<usize>,
    pub kind: Kind,
    pub children: Vec<Node>,
}

#[derive(PartialEq)]
pub enum Kind {
    Object,
    List,
    Text(String),
    Other,
}

impl Node {
    fn new(value: &Value<'_>) -> Self {
        let (kind, children) = match value {
            Value::Object(object) => {
                let members = object.properties.iter().map(|member| Self {
                    key: Some(member.name.as_str().into()),
                    start: member.start(),
                    ..Self::new(&member.value)
                });
                (Kind::Object, members.collect())
            }
            Value::Array(list) => (Kind::List, list.elements.iter().map(Self::new).collect()),
            Value::StringLit(text) => (Kind::Text(text.value.to_string()), Vec::new()),
            _ => (Kind::Other, Vec::new()),
        };
        Self { key: None, start: value.start(), span: value.start()..value.end(), kind, children }
    }

    /// The last member of that name, as hosts read it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.children.iter().rfind(|child| child.key.as_deref() == Some(key))
    }
}

impl<'a> Document<'a> {
    /// Comments and trailing commas are put up with. `None` if the text holds no value.
    pub fn parse(text: &'a str) -> Result<Option<Self>> {
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let collect = CollectOptions { tokens: true, ..CollectOptions::default() };
        let parsed = jsonc_parser::parse_to_ast(text, &collect, &options)
            .map_err(|e| damaged(&e.kind().to_string().to_lowercase(), e.line_display()))?;
        let commas = parsed.tokens.iter().flatten().filter(|found| found.token == Token::Comma);
        let commas = commas.map(|comma| comma.range.start).collect();
        Ok(parsed.value.map(|root| Self { text, root: Node::new(&root), commas }))
    }

    /// Refuses a node that is not of the kind that the host expects.
    pub fn expect(&self, node: &Node, kind: &Kind) -> Result<()> {
        if node.kind == *kind {
            return Ok(());
        }
        let what = node.key.as_ref().map_or("the whole".into(), |key| format!("`{key}`"));
        let kind = if *kind == Kind::List { "a list" } else { "an object" };
        let line = self.text[..node.start].matches('\n').count() + 1;
        Err(damaged(&format!("{what} should be {kind}"), line))
    }

    /// Whether `container` holds white space and nothing else.
    pub fn is_spaced(&self, container: &Node) -> bool {
        let inner = &self.text[container.span.start + 1..container.span.end - 1];
        !inner.is_empty() && inner.trim().is_empty()
    }

    /// The text with `value` as the last child of `container`.
    pub fn append(&self, container: &Node, key: Option<&str>, value: &serde_json::Value) -> String {
        let (unit, end) = (self.indent_unit(), line_end(self.text));
        let outer = self.indent_at(container.span.start);
        let label = key.map_or(String::new(), |key| format!("\"{key}\": "));
        let on_own_line = |indent: &str| {
            format!("\n{label}{}", pretty(value, unit)).replace('\n', &format!("{end}{indent}"))
        };
        let (at, added) = match container.children.last() {
            Some(last) if self.text[container.span.start..last.start].contains('\n') => {
                (last.span.end, format!(",{}", on_own_line(self.indent_at(last.start))))
            }
            Some(last) => (last.span.end, format!(", {label}{value}")),
            None => {
                let is_tight = container.span.len() == 2;
                let closing = if is_tight { format!("{end}{outer}") } else { String::new() };
                (container.span.start + 1, on_own_line(&format!("{outer}{unit}")) + &closing)
            }
        };
        [&self.text[..at], &added, &self.text[at..]].concat()
    }

    /// The text without `child`. If that empties `container`, it closes up unless it was `spaced`.
    pub fn remove(&self, container: &Node, child: &Node, spaced: bool) -> String {
        let (text, at) = (self.text, container.children.partition_point(|c| c.start < child.start));
        let previous = at.checked_sub(1).map(|at| container.children[at].span.end);
        let before = previous.unwrap_or(container.span.start)..child.start;
        // What follows must not move up into a line comment.
        let keeps_space = text[before.clone()].contains("//");
        let start = if keeps_space { child.start } else { text[..child.start].trim_end().len() };
        let gap = if previous.is_some() { before } else { child.span.end..container.span.end };
        let comma = self.commas.iter().find(|comma| gap.contains(comma));
        let mut cuts: Vec<_> = comma.map(|&comma| comma..comma + 1).into_iter().collect();
        cuts.push(start..child.span.end);
        cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
        let (mut new, mut inner) =
            (text.to_owned(), container.span.start + 1..container.span.end - 1);
        for cut in cuts {
            inner.end -= cut.len();
            new.replace_range(cut, "");
        }
        if !spaced && new[inner.clone()].trim().is_empty() {
            new.replace_range(inner, "");
        }
        new
    }

    fn indent_at(&self, at: usize) -> &'a str {
        let line = &self.text[self.text[..at].rfind('\n').map_or(0, |end| end + 1)..at];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    fn indent_unit(&self) -> &'a str {
        let first = self.root.children.first().map(|child| self.indent_at(child.start));
        first.filter(|indent| !indent.is_empty()).unwrap_or("  ")
    }
}

fn pretty(value: &serde_json::Value, indent: &str) -> String {
    let layout = PrettyFormatter::with_indent(indent.as_bytes());
    let mut serializer = Serializer::with_formatter(Vec::new(), layout);
    value.serialize(&mut serializer).expect("a JSON value can be written to memory");
    String::from_utf8_lossy(&serializer.into_inner()).into()
}

fn damaged(cause: &str, line: usize) -> Error {
    Error::invalid(format!("it is damaged: {cause}"))
        .at_line(line)
        .with_hint("repair that line; the file was left as it is")
}
