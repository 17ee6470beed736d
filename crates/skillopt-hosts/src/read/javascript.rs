//! The tool calls that stand in a script. Nothing is run.

use serde_json::Value;

/// Arguments that nest deeper are not read, so that no script can exhaust the stack.
const MAX_DEPTH: usize = 32;
const MAX_CALLS: usize = 200;
/// The function by which OpenClaw's scripts load a skill.
pub(crate) const READ_SKILL: &str = "skills.read";

/// The tools that `source` calls, in the order of its text, each with its argument if that is
/// written out rather than computed.
pub(crate) fn calls(source: &str) -> Vec<(String, Option<Value>)> {
    let (mut found, mut last) = (Vec::new(), "");
    let mut tokens = Tokens(source);
    while let Some(token) = tokens.next().filter(|_| found.len() < MAX_CALLS) {
        let name = last.strip_prefix("tools.").or((last == READ_SKILL).then_some(last));
        if let Some(name) = name.filter(|_| token == "(") {
            found.push((name.to_owned(), argument(tokens.clone())));
        }
        last = token;
    }
    found
}

/// The value up to the bracket that closes the call.
fn argument(tokens: Tokens<'_>) -> Option<Value> {
    let (mut text, mut depth) = (String::new(), 0);
    for token in tokens {
        match token {
            ")" if text.is_empty() => return Some(Value::Null),
            ")" => return json5::from_str(text.trim_end_matches(',')).ok(),
            "(" => return None,
            "{" | "[" if depth == MAX_DEPTH => return None,
            "{" | "[" => depth += 1,
            "}" | "]" => depth = depth.checked_sub(1)?,
            _ => {}
        }
        match token.strip_prefix('`') {
            Some(template) => text.push_str(&quoted(template.strip_suffix('`')?)?),
            None => text.push_str(token),
        }
    }
    None
}

/// A template literal as an ordinary string, unless something is filled into it.
fn quoted(template: &str) -> Option<String> {
    let (mut text, mut chars) = (String::from('"'), template.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '$' if chars.peek() == Some(&'{') => return None,
            '\\' => text.extend([c, chars.next()?]),
            '"' => text.push_str("\\\""),
            '\n' => text.push_str("\\n"),
            _ => text.push(c),
        }
    }
    Some(text + "\"")
}

/// Dotted names, whole strings and single signs, without blanks and comments.
#[derive(Clone)]
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let mut text = self.0.trim_start();
        while let Some(end) = text.get(..2).and_then(|lead| match lead {
            "//" => Some("\n"),
            "/*" => Some("*/"),
            _ => None,
        }) {
            text = text[2..].split_once(end)?.1.trim_start();
        }
        let is_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '.');
        let length = match text.chars().next()? {
            quote @ ('"' | '\'' | '`') => string_length(text, quote),
            c if is_name(c) => text.find(|c| !is_name(c)).unwrap_or(text.len()),
            c => c.len_utf8(),
        };
        let (token, rest) = text.split_at(length);
        self.0 = rest;
        Some(token)
    }
}

/// A quote that its line does not close stands in a regular expression, and opens no string.
fn string_length(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '\n' if quote != '`' => return at,
            _ if c == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_written_out_is_read() {
        let source = r#"// tools.no({})
            const s = "tools.no(1)".split(/'/);
            await Promise.all([tools.a({cmd: 'echo ")"', n: [1,],},), skills.read(`新闻`)]);
            tools.b({cmd: `cat ${file}`}); tools.c({cmd}); tools.d(`a "b"
c \` \${d}`); tools.e()"#;
        let expected = [
            ("a", Some(json!({"cmd": "echo \")\"", "n": [1]}))),
            (READ_SKILL, Some(json!("新闻"))),
            ("b", None),
            ("c", None),
            ("d", Some(json!("a \"b\"\nc ` ${d}"))),
            ("e", Some(Value::Null)),
        ];
        assert_eq!(calls(source), expected.map(|(name, value)| (name.to_owned(), value)));
        assert_eq!(calls(&format!("tools.a({}", "[".repeat(100_000))), [("a".into(), None)]);
    }
}
