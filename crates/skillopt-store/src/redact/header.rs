//! Credentials in HTTP headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::cursor::{Cursor, ahead, is_among, is_token_char, leading, starts_word};
use super::name::Kind;
use super::value::{self, Form};
use super::{Span, looks};

/// The credentials in the value of an `Authorization` header. The scheme stays.
pub fn authorization(mut cursor: Cursor) -> Option<Span> {
    cursor.eat_quote();
    let schemes = ["bearer ", "basic ", "token ", "bot ", "apikey ", "key ", "negotiate ", "ntlm "];
    if !cursor.eat_any(&schemes) {
        return value::read(cursor, Kind::Token, Form::Said);
    }
    cursor.eat_blanks();
    let word = value::bare(ahead(cursor.text, cursor.at, 32), Form::Literal);
    let is_prose = is_among(word, "token tokens auth authentication header scheme key credentials");
    value::read(cursor, Kind::Key, Form::Literal).filter(|_| !is_prose)
}

/// The credentials after a `Bearer` or `Basic` at `hit`, which may also be just a word.
pub fn lone_scheme(text: &str, hit: Span) -> Option<Span> {
    if !starts_word(text, hit.start) {
        return None;
    }
    if text[hit.clone()].eq_ignore_ascii_case("bearer ") {
        return value::read(Cursor { text, at: hit.end }, Kind::Token, Form::Said);
    }
    let encoded = leading(ahead(text, hit.end, 512), |c| c.is_alphanumeric() || "+/=".contains(c));
    let pair = STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
    let is_pair = pair.len() >= 5 && pair.contains(&b':') && pair.iter().all(u8::is_ascii_graphic);
    is_pair.then(|| hit.end..hit.end + encoded.len())
}

/// The values in a `Cookie` or `Set-Cookie` header, but for settings as short as `lang=en`.
pub fn cookies(mut cursor: Cursor) -> Vec<Span> {
    const MAX_COOKIES: usize = 200;
    let mut found = Vec::new();
    let start = cursor;
    cursor.eat_quote();
    for index in 0..MAX_COOKIES {
        let name = cursor.eat_while(|c| is_token_char(c) || c == '.');
        if name.is_empty() || !cursor.eat("=") {
            if index == 0 {
                found.extend(value::read(start, Kind::Token, Form::Said));
            }
            break;
        }
        let is_quoted = cursor.eat("\"");
        let allowed = |c: char| c.is_ascii_graphic() && !";\"'`\\".contains(c);
        let value = leading(ahead(cursor.text, cursor.at, 4096), allowed);
        let is_attribute = is_among(name, "path domain expires max-age samesite priority");
        if !is_attribute && value.len() >= 6 && !looks::is_placeholder(value) {
            found.push(cursor.at..cursor.at + value.len());
        }
        cursor.at += value.len();
        if is_quoted {
            cursor.eat("\"");
        }
        // A later header is read from its own name.
        if !cursor.eat(";") || is_among(name, "cookie cookies") {
            break;
        }
        cursor.eat_blanks();
    }
    found
}
