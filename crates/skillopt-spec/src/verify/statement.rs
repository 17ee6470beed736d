//! Splits source code into nested statements, without comments and without what a formatter
//! changes. Literals stay as they are. Any text gives some statements.

use std::iter::Peekable;
use std::vec::IntoIter;

use crate::pattern;

/// Blocks that lie deeper are read as part of one statement.
const MAX_DEPTH: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Language {
    Python,
    Rust,
    Go,
    /// Or TypeScript.
    JavaScript,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Statement {
    /// Its decorators or attributes.
    pub marks: String,
    /// The rest, without what is in its blocks.
    pub head: String,
    /// All of it but the marks.
    pub code: String,
    pub body: Vec<Statement>,
}

struct Token {
    text: String,
    /// Its indent, if it is the first of its line.
    indent: Option<usize>,
}

struct Parser {
    language: Language,
    tokens: Peekable<IntoIter<Token>>,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            ending => pattern!("^[cm]?[jt]sx?$").is_match(ending).then_some(Self::JavaScript),
        }
    }

    pub fn parse(self, code: &str) -> Vec<Statement> {
        let tokens = self.tokens(&code.replace("\r\n", "\n")).into_iter().peekable();
        Parser { language: self, tokens }.block(0, None)
    }

    fn tokens(self, code: &str) -> Vec<Token> {
        let pattern = match self {
            Self::Python => pattern!(
                r#"(?x)(?<comment>\#.*)|(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')
                |"(?:[^"\\\n]|\\(?s:.))*"|'(?:[^'\\\n]|\\(?s:.))*'|\w+|\S"#
            ),
            Self::Rust => pattern!(
                r###"(?x)(?<comment>//.*|/\*(?s:.*?)\*/)|\bb?r(?s:"[^"]*"|\#".*?"\#|\#\#".*?"\#\#)
                |"(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\]|\\.[\w{}]*)'|\w+|\S"###
            ),
            Self::Go | Self::JavaScript => pattern!(
                r#"(?x)//go:.*|(?<comment>//.*|/\*(?s:.*?)\*/)|`[^`]*`
                |"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\\.|\w+|\S"#
            ),
        };
        let (mut tokens, mut end) = (Vec::<Token>::new(), 0);
        for found in pattern.captures_iter(code).filter(|found| found.name("comment").is_none()) {
            let (text, start) = (&found[0], found.get_match().start());
            let line = code[end..start].rsplit_once('\n').map(|(_, indent)| indent.len());
            end = start + text.len();
            // A formatter adds a comma before a bracket that it puts on a line of its own.
            if line.is_some() && [")", "]", "}"].contains(&text) {
                tokens.pop_if(|last| last.text == ",");
            }
            let is_joined = tokens.pop_if(|last| last.text == "\\").is_some();
            let indent = line.or(tokens.is_empty().then_some(0)).filter(|_| !is_joined);
            let text = match text.strip_prefix('\'').and_then(|text| text.strip_suffix('\'')) {
                Some(inside) if !inside.contains(['"', '\'']) => format!("\"{inside}\""),
                _ => text.into(),
            };
            tokens.push(Token { text, indent });
        }
        tokens
    }
}

impl Statement {
    fn push(&mut self, token: &str) {
        append(&mut self.head, token);
        append(&mut self.code, token);
    }

    fn push_block(&mut self, block: Vec<Self>, line_end: &str) {
        self.head += "{}";
        self.code += "{";
        for Self { marks, code, .. } in &block {
            [marks, code, line_end].iter().for_each(|part| append(&mut self.code, part));
        }
        self.code += "}";
        self.body.extend(block);
    }
}

/// With a space only where two words would run together.
fn append(code: &mut String, token: &str) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    if code.ends_with(is_word) && token.starts_with(is_word) {
        code.push(' ');
    }
    code.push_str(token);
}

impl Parser {
    /// Up to the closing brace or, in Python, to a line that is no deeper than `outer`.
    fn block(&mut self, depth: usize, outer: Option<usize>) -> Vec<Statement> {
        let (mut block, is_python) = (Vec::new(), self.language == Language::Python);
        while let Some(next) = self.tokens.peek() {
            if is_python && next.indent.is_some() && next.indent <= outer {
                break;
            } else if next.text == ";" {
                self.tokens.next();
            } else if next.text == "}" && !is_python && depth > 0 {
                self.tokens.next();
                break;
            } else {
                let indent = next.indent.or(outer);
                let mut statement = self.statement(depth);
                let is_deeper = self.tokens.peek().is_some_and(|next| next.indent > indent);
                if is_python && is_deeper && depth < MAX_DEPTH {
                    statement.push_block(self.block(depth + 1, indent), "\n");
                }
                block.push(statement);
            }
        }
        block
    }

    fn statement(&mut self, depth: usize) -> Statement {
        let (mut statement, mut open) = (Statement::default(), 0_usize);
        let has_braces = self.language != Language::Python;
        while let Some(Token { text, .. }) = self.tokens.next() {
            match text.as_str() {
                "{" if has_braces && depth < MAX_DEPTH => {
                    statement.push_block(self.block(depth + 1, None), "");
                }
                text => {
                    open += usize::from(["(", "[", "{"].contains(&text));
                    open = open.saturating_sub([")", "]", "}"].contains(&text).into());
                    statement.push(text);
                }
            }
            let Some(next) = self.tokens.peek() else { break };
            let starts_anew = |c: char| !has_braces || c.is_alphanumeric() || "_#@".contains(c);
            let is_new_line = next.indent.is_some() && next.text.starts_with(starts_anew);
            let is_mark = match self.language {
                Language::Rust => statement.head.starts_with("#["),
                _ => statement.head.starts_with('@') && is_new_line,
            };
            if has_braces && next.text == "}" {
                break;
            } else if open == 0 && is_mark {
                statement.marks += &std::mem::take(&mut statement.code);
                (statement.head, statement.body) = Default::default();
            } else if open == 0 && (next.text == ";" || (is_new_line && text != "=")) {
                break;
            }
        }
        statement
    }
}
