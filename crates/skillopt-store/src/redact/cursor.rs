//! Looking around a place in a text. Each look is bounded, which keeps a scan linear.

/// At most `len` bytes of `text`, starting at `at`.
pub fn ahead(text: &str, at: usize, len: usize) -> &str {
    let end = (at..=text.len().min(at + len)).rfind(|&end| text.is_char_boundary(end));
    &text[at..end.unwrap_or(at)]
}

/// At most `len` bytes of `text`, ending at `at`.
pub fn behind(text: &str, at: usize, len: usize) -> &str {
    let start = (at.saturating_sub(len)..at).find(|&start| text.is_char_boundary(start));
    &text[start.unwrap_or(at)..at]
}

/// The longest start of `text` whose characters all pass `test`.
pub fn leading(text: &str, test: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !test(c)).unwrap_or(text.len())]
}

/// The longest end of `text` whose characters all pass `test`, less the tail of an escape.
pub fn trailing(text: &str, test: impl Fn(char) -> bool) -> &str {
    let (before, run) = text.split_at(text.trim_end_matches(test).len());
    match run.strip_prefix(['n', 'r', 't']) {
        Some(rest) if before.ends_with('\\') => rest,
        _ if before.ends_with('%') && run.starts_with("20") => &run[2..],
        _ if before.ends_with("\u{1b}[") => run.split_once('m').map_or(run, |(_, rest)| rest),
        _ => run,
    }
}

/// Whether a word can start at `at`. Unlike with `\b`, it can after a Chinese character, a
/// written-out `\n`, a `%20` and a terminal's colour code.
pub fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'0'..=b'3', _] => true,
        [.., b'[', b'm'] | [.., b'[' | b';', b'0'..=b'9', b'm'] => true,
        [.., b'[' | b';', b'0'..=b'9', b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// Whether `c` can be part of a URL-safe token.
pub fn is_token_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Whether `word` is in a list of words separated by spaces, whatever its case.
pub fn is_among(word: &str, list: &str) -> bool {
    let mut words = list.as_bytes().split(|&b| b == b' ');
    !word.is_empty() && words.any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

/// A place in a text that moves on over what it recognises.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// The longest run of blanks or backslashes that is skipped.
    const REACH: usize = 80;

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Passes `literal`, whatever its case, if it comes next.
    pub fn eat(&mut self, literal: &str) -> bool {
        let next = self.text.as_bytes().get(self.at..self.at + literal.len());
        let found = next.is_some_and(|next| next.eq_ignore_ascii_case(literal.as_bytes()));
        self.at += if found { literal.len() } else { 0 };
        found
    }

    /// Passes the first of `literals` that comes next.
    pub fn eat_any(&mut self, literals: &[&str]) -> bool {
        literals.iter().any(|literal| self.eat(literal))
    }

    /// Passes the characters that pass `test`, and returns them.
    pub fn eat_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let run = leading(ahead(self.text, self.at, Self::REACH), test);
        self.at += run.len();
        run
    }

    /// Passes blanks within the line, and says whether there were any.
    pub fn eat_blanks(&mut self) -> bool {
        !self.eat_while(|c| matches!(c, ' ' | '\t' | '\u{a0}' | '\u{3000}')).is_empty()
    }

    /// Passes a quotation mark, however often it was escaped, and returns it with its backslashes.
    pub fn eat_quote(&mut self) -> Option<&'a str> {
        let mut next = *self;
        next.eat_while(|c| c == '\\');
        let quote = next.rest().chars().next().filter(|&c| "\"'`“‘「『".contains(c))?;
        let start = std::mem::replace(&mut self.at, next.at + quote.len_utf8());
        Some(&self.text[start..self.at])
    }

    /// Passes a line end, real or written out as `\n`.
    pub fn eat_line_end(&mut self) -> bool {
        let found = self.eat_any(&["\r\n", "\n", r"\r\n", r"\n", r"\\r\\n", r"\\n"]);
        if found {
            self.eat_blanks();
        }
        found
    }

    /// Whether only blanks or a comment follow on this line, or in the string that holds it.
    pub fn at_line_end(mut self) -> bool {
        let spaced = self.eat_blanks();
        self.rest().is_empty()
            || self.eat_line_end()
            || if spaced { self.eat("#") } else { self.eat_quote().is_some() }
    }
}
