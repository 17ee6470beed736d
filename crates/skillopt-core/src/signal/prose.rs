//! Separates a user's own words from what they quote or paste, and cuts them into clauses.

use skillopt_store::text;

use super::cues::Cue;
use super::language::simplify;

/// Feedback stands at the start of a long message, or at its end. The rest is not read.
const HEAD_BYTES: usize = 1_200;
const TAIL_BYTES: usize = 400;
const HEAD_CLAUSES: usize = 12;
const TAIL_CLAUSES: usize = 4;

/// Stands for a quotation or a piece of code within a clause.
const QUOTED: &str = " 0 ";

/// Words between two punctuation marks: in lower case, simplified, and without apostrophes.
#[derive(Debug)]
pub(super) struct Clause {
    pub text: String,
    /// The mark that ends it.
    pub end: char,
}

impl Clause {
    /// Whether it is a real question. "Why are you doing that?" is a reproach.
    pub(super) fn is_inquiry(&self) -> bool {
        let asks = |cue: Cue| cue.is_in(&self.text);
        (asks(Cue::Inverts) || (self.end == '?' && asks(Cue::Inquires))) && !asks(Cue::Blames)
    }

    /// Its length in words, at two Chinese characters to the word.
    pub(super) fn length(&self) -> usize {
        self.text.split(' ').count() + self.text.chars().filter(|&c| text::is_han(c)).count() / 2
    }
}

/// A message, taken apart.
#[derive(Debug, Default)]
pub(super) struct Prose {
    pub clauses: Vec<Clause>,
    /// Whether it holds code, program output or other material on lines of its own.
    pub has_paste: bool,
    /// Whether that material is a program's error report.
    pub has_error: bool,
}

impl Prose {
    pub(super) fn of(message: &str) -> Self {
        let mut prose = Self::default();
        let mut fenced = false;
        // Apostrophes that folding would tear apart: an accent, and one in the wrong encoding.
        let mended = both_ends(message).replace('´', "'").replace("â€™", "'");
        for line in text::fold(&mended).lines() {
            prose.has_error |= is_error_report(line);
            for (index, part) in line.split("```").enumerate() {
                fenced ^= index > 0;
                if fenced || is_pasted(part) {
                    prose.has_paste = true;
                } else {
                    split_clauses(&unquote(part), &mut prose.clauses);
                }
            }
        }
        let count = prose.clauses.len();
        if count > HEAD_CLAUSES + TAIL_CLAUSES {
            prose.clauses.drain(HEAD_CLAUSES..count - TAIL_CLAUSES);
        }
        prose
    }

    /// Drops the material that follows a request such as "translate this:".
    pub(super) fn without_material(mut self) -> Self {
        let brings = |c: &Clause| Cue::Presents.is_in(&c.text) || Cue::Shows.is_in(&c.text);
        let presents = self.clauses.iter().position(brings);
        let opens = |clause: &Clause| matches!(clause.end, ':' | '\n');
        let last = presents.and_then(|at| Some(at + self.clauses[at..].iter().position(opens)?));
        if let Some(last) = last.filter(|last| last + 1 < self.clauses.len()) {
            self.clauses.truncate(last + 1);
            self.has_paste = true;
            // An error among a program's output is a report, and one in a text to work on is not.
            self.has_error &= !self.says(Cue::Presents);
        }
        self
    }

    /// Blanks the phrases that only sound like complaints.
    pub(super) fn without_harmless(mut self) -> Self {
        for clause in &mut self.clauses {
            clause.text = Cue::Harmless.blank(&clause.text);
        }
        self
    }

    pub(super) fn says(&self, cue: Cue) -> bool {
        self.clauses.iter().any(|clause| cue.is_in(&clause.text))
    }

    pub(super) fn opens_with(&self, cue: Cue) -> bool {
        self.clauses.first().is_some_and(|clause| cue.is_in(&clause.text))
    }

    pub(super) fn is_question(&self) -> bool {
        self.clauses.iter().any(|clause| clause.end == '?' || clause.text.ends_with('吗'))
    }

    /// The runs of letters and digits that are not Chinese.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        let words = self.clauses.iter().flat_map(|c| c.text.split(|c| c == ' ' || text::is_han(c)));
        words.filter(|word| !word.is_empty())
    }

    pub(super) fn chars(&self) -> impl Iterator<Item = char> {
        self.clauses.iter().flat_map(|clause| clause.text.chars())
    }

    /// Its length in words, at two Chinese characters to the word.
    pub(super) fn length(&self) -> usize {
        self.words().count() + self.chars().filter(|&c| text::is_han(c)).count().div_ceil(2)
    }
}

/// At most the first `bytes` of `text`.
pub(super) fn head(text: &str, bytes: usize) -> &str {
    (0..=bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

/// At most the last `bytes` of `text`.
pub(super) fn tail(text: &str, bytes: usize) -> &str {
    (text.len().saturating_sub(bytes)..).find_map(|start| text.get(start..)).unwrap_or_default()
}

/// The start of a message, and its last paragraph if that is short and outside any code.
fn both_ends(message: &str) -> String {
    if message.len() <= HEAD_BYTES + TAIL_BYTES {
        return message.to_owned();
    }
    let start = head(message, HEAD_BYTES);
    let end = tail(message, TAIL_BYTES).replace('\r', "");
    let last = end.rsplit_once("```").or_else(|| end.rsplit_once("\n\n")).unwrap_or_default().1;
    let close = if start.matches("```").count() % 2 == 1 { "```" } else { "" };
    format!("{start}{close}\n{last}")
}

fn is_error_report(line: &str) -> bool {
    const SIGNS: [&str; 8] = [
        "error:",
        "error[",
        "exception:",
        "traceback (most",
        "panicked at",
        "command not found",
        "npm err!",
        "fatal:",
    ];
    SIGNS.iter().any(|sign| line.contains(sign))
}

/// Whether a line is a block quote, or looks like code that was pasted without a fence.
fn is_pasted(line: &str) -> bool {
    let bare = line.trim();
    let symbols = bare.bytes().filter(|byte| b"{}[]<>=;_\\|$()".contains(byte)).count();
    !bare.is_empty()
        && (line.starts_with("    ")
            || line.starts_with('\t')
            || bare.starts_with(['>', '#', '{', '}'])
            || ["//", "===", "$ ", "❯"].iter().any(|mark| bare.starts_with(mark))
            || bare.split(' ').next().is_some_and(is_source_line)
            || (bare.is_ascii() && (bare.ends_with([';', '{']) || symbols * 6 > bare.len())))
}

/// Whether `word` is a place such as `main.go:26`, with which logs begin their lines.
fn is_source_line(word: &str) -> bool {
    let place = word.trim_end_matches(':').split_once(':');
    place.is_some_and(|(file, line)| file.contains('.') && line.parse::<u32>().is_ok())
}

/// `line` without quotations, inline code and addresses.
fn unquote(line: &str) -> String {
    let mut own = String::with_capacity(line.len());
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        let in_word = own.ends_with(|c: char| c.is_ascii_alphanumeric());
        let after = &rest[c.len_utf8()..];
        let skipped = match c {
            'h' if rest.starts_with("http://") || rest.starts_with("https://") => {
                Some(rest.trim_start_matches(|c: char| c.is_ascii_graphic()))
            }
            '\'' | '‘' | '`' if !in_word => after_quote(after, &['\'', '’', '`']),
            '"' | '“' => after.split_once(['"', '”']).map(|(_, rest)| rest),
            '「' | '『' | '《' => after.split_once(['」', '』', '》']).map(|(_, rest)| rest),
            _ => None,
        };
        match skipped {
            Some(_) => own.push_str(QUOTED),
            None => own.push(c),
        }
        rest = skipped.unwrap_or(after);
    }
    own
}

/// What follows a closing mark. One that a letter follows is an apostrophe.
fn after_quote<'a>(text: &'a str, marks: &[char]) -> Option<&'a str> {
    let mut rests = text.match_indices(marks).map(|(at, mark)| &text[at + mark.len()..]);
    rests.find(|rest| !rest.starts_with(|c: char| c.is_ascii_alphabetic()))
}

fn split_clauses(line: &str, clauses: &mut Vec<Clause>) {
    let mut text = String::new();
    let mut close = |text: &mut String, end| {
        if !text.trim().is_empty() {
            clauses.push(Clause { text: text.trim().to_owned(), end });
        }
        text.clear();
    };
    let mut chars = line.trim_end().chars().peekable();
    while let Some(c) = chars.next() {
        let next = chars.peek().copied().unwrap_or(' ');
        match c {
            '\'' | '’' | '‘' | '`' | 'ʼ' | '\u{200b}' | '\u{feff}' => {}
            // As in a file's name or a number.
            '.' if next.is_ascii_alphanumeric() && !text.is_empty() => text.push(' '),
            '-' if next == ' ' => close(&mut text, ','),
            '.' | ',' | ';' | ':' | '!' | '?' | '。' | '—' | '–' | '(' | ')' | '~' => {
                close(&mut text, c);
            }
            // Chinese is often typed with spaces for commas.
            ' ' if text.ends_with(text::is_han) && text::is_han(next) => close(&mut text, ','),
            c if c.is_alphanumeric() => text.push(simplify(c)),
            c => match emoji(c) {
                Some(name) => {
                    close(&mut text, ',');
                    close(&mut name.to_owned(), ',');
                }
                None if !text.ends_with(' ') => text.push(' '),
                None => {}
            },
        }
    }
    close(&mut text, '\n');
}

/// The word that the cue lists use for an emoji.
fn emoji(c: char) -> Option<&'static str> {
    match c {
        '👍' | '👏' | '🎉' | '💯' | '❤' | '😍' | '🥰' | '🙌' | '🤩' => {
            Some("thumbsup")
        }
        '👎' | '😡' | '😠' | '🤬' | '🤦' | '🙄' | '😤' | '💩' => Some("thumbsdown"),
        '🙏' | '👌' => Some("ok"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clauses(message: &str) -> Vec<String> {
        Prose::of(message).without_material().clauses.into_iter().map(|c| c.text).collect()
    }

    #[test]
    fn clauses_are_normalised() {
        assert_eq!(
            clauses("ＮＯ，that’s a.txt!\r\n不對 重來"),
            ["no", "thats a txt", "不对", "重来"]
        );
    }

    #[test]
    fn quotations_go_and_apostrophes_do_not_open_them() {
        assert_eq!(clauses("It's 'that's wrong' in Bob's list"), ["its 0 in bobs list"]);
        assert_eq!(clauses("Run\n```\nwrong\n```\n> wrong\nnow"), ["run", "now"]);
    }

    #[test]
    fn a_remark_after_a_long_paste_is_read() {
        let message = format!("```\n{}```\nThat failed", "日志 line\n".repeat(10_000));
        assert_eq!(clauses(&message), ["that failed"]);
    }
}
