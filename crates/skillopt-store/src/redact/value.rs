//! Where a value ends, and whether it is a secret.

use super::cursor::{Cursor, ahead, is_among, leading};
use super::name::{self, Kind};
use super::{Span, looks};

/// How a value is given, which says what else an unquoted one could be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `NAME=value` or `--name value`: it is meant literally.
    Literal,
    /// `?name=value`, which ends at `&`.
    Query,
    /// `<name>value</name>`.
    Element,
    /// `name: value` or `name=value`: data, or code that names a type or a variable.
    Field,
    /// `let name = value`: a bare word is a variable.
    Code,
    /// `name: Type = value`: only a quoted value is data.
    Typed,
    /// "my password is value": a last word may be the secret.
    Told,
    /// "the password is value": a word is part of the sentence.
    Said,
    /// Nothing but closeness ties it to the name.
    Beside,
    /// On the line after `name:`.
    Below,
}

/// How much of a value is looked at to decide whether it is a secret.
const SAMPLE: usize = 512;

/// The value at the cursor, if it is a secret.
pub fn read(mut cursor: Cursor, kind: Kind, form: Form) -> Option<Span> {
    if ["b\"", "b'", "r\"", "r'"].iter().any(|prefix| cursor.rest().starts_with(prefix)) {
        cursor.at += 1;
    }
    if let Some(quote) = cursor.eat_quote() {
        if let Some(value) = quoted(ahead(cursor.text, cursor.at, SAMPLE), quote) {
            let is_loose = matches!(form, Form::Beside | Form::Below | Form::Said);
            let is_odd = stands_out(value) && !value.chars().all(char::is_alphabetic);
            let is_plain = is_loose && form != Form::Said && !is_odd;
            let kind = if is_loose && kind == Kind::Key { Kind::Token } else { kind };
            let is_secret = !is_plain && !is_between_strings(value) && is_secret(value, kind);
            return is_secret.then(|| cursor.at..cursor.at + value.len());
        }
        // The text was cut off, or this quotation mark closes a string that held the name.
        if !cursor.rest().starts_with(char::is_alphanumeric) {
            return None;
        }
    }
    let sample = bare(ahead(cursor.text, cursor.at, SAMPLE), form);
    let after = Cursor { at: cursor.at + sample.len(), ..cursor };
    (is_secret(sample, kind) && is_meant_literally(sample, kind, form, after))
        .then(|| cursor.at..cursor.at + bare(cursor.rest(), form).len())
}

/// Whether `value`, known to be a string and no code, is a secret of this kind.
pub fn is_secret(value: &str, kind: Kind) -> bool {
    if value.len() < 3 || value.starts_with("-----") {
        return false;
    }
    let is_one_word = value.chars().all(|c| c.is_ascii_graphic());
    let fits = match kind {
        Kind::Password => !is_label(value),
        Kind::Key => is_one_word && !value.ends_with("PrivateKey"),
        Kind::Token | Kind::Authorization | Kind::Cookie => {
            let is_number = value.len() < 8 && value.bytes().all(|b| b.is_ascii_digit());
            // A crypto token is named by its contract's public address.
            let is_address = value.len() == 42 && value.starts_with("0x");
            let is_colour = value.len() == 7 && value.starts_with('#');
            let is_other = is_number || is_address || is_colour;
            is_one_word && value.len() >= 6 && !is_other && !looks::is_words(value)
        }
        Kind::Vague => value.len() >= 20 && looks::is_generated(value) && !is_id(value),
    };
    fits && !looks::is_placeholder(value) && !looks::is_location(value)
}

/// A hash or a UUID, perhaps with words around it.
fn is_id(value: &str) -> bool {
    !value.contains(char::is_uppercase) || looks::is_digest(value)
}

/// The wording of a form or a message, as in `"password": "Forgot password?"`.
fn is_label(value: &str) -> bool {
    let names_it = |word| name::kind_of(word) == Some(Kind::Password);
    value == "Password"
        || value.contains("密码")
        || (value.contains(' ') && value.split(' ').any(names_it))
}

/// The code between two strings, as in `"password=" + x + "&"`.
fn is_between_strings(value: &str) -> bool {
    value.starts_with([' ', ',', ')', ';']) || (value.starts_with('+') && value.ends_with('+'))
}

/// Whether an unquoted value is itself the secret, rather than code or the next word of a sentence.
fn is_meant_literally(value: &str, kind: Kind, form: Form, after: Cursor) -> bool {
    if value.starts_with("--") || looks::is_code(value) {
        return false;
    }
    let is_word = value.chars().all(|c| c.is_alphabetic() || "_-".contains(c));
    let is_long_key = kind == Kind::Key && value.len() >= 12 && !value.contains(char::is_uppercase);
    let could_be_word = || is_word && (is_long_key || kind == Kind::Password && value.len() >= 4);
    let stands_out = || stands_out(value);
    let before = &after.text[..after.at - value.len()];
    match form {
        Form::Query => true,
        Form::Typed => false,
        Form::Field | Form::Code if is_operand(value, after) => false,
        Form::Element => after.rest().starts_with("</"),
        Form::Literal => {
            // Help texts put the argument's name there: `--token TOKEN`.
            let is_name = name::is_env_style(value) && name::kind_of(value).is_some();
            !is_name && !value.starts_with('-') && !is_ordinary_word(value)
        }
        Form::Field if could_be_word() && !stands_out() => {
            let is_tight = before.ends_with('=');
            let is_variable = value.contains('_') && (kind == Kind::Key || before.ends_with("= "));
            let ends = after.at_line_end() || is_tight && after.rest().starts_with([' ', ';', '&']);
            ends && !is_ordinary_word(value) && !is_variable && !is_identifier(value)
        }
        Form::Told if could_be_word() && !stands_out() => {
            let mut next = after;
            next.eat_blanks();
            let ends = next.rest().starts_with(|c: char| !c.is_ascii() || ".,".contains(c))
                || after.at_line_end();
            let ends = ends && !next.eat_any(&["加密", "哈希", "格式", "类型", "字段", "的"]);
            ends && !is_ordinary_word(value) && !is_adjective(value)
        }
        Form::Field | Form::Code | Form::Told | Form::Said => stands_out(),
        Form::Beside if kind == Kind::Password => value.len() >= 6 && stands_out(),
        Form::Beside => looks::is_generated(value) && (kind == Kind::Key || !is_id(value)),
        Form::Below => {
            value.len() >= 6 && stands_out() && after.at_line_end() && !value.contains(':')
        }
    }
}

/// Whether `value` is a name or a number in a statement or a list, as in `token: node.token2,`.
fn is_operand(value: &str, after: Cursor) -> bool {
    let is_name = value.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
        && (value.contains(['_', '.']) || !value.contains(char::is_numeric))
        && value
            .split(['_', '.'])
            .all(|part| !part.trim_end_matches(char::is_numeric).contains(char::is_numeric));
    let number = value.trim_start_matches(|c: char| c.is_ascii_digit());
    after.text[..after.at - value.len()].ends_with(' ')
        && after.rest().starts_with([',', ';', ')'])
        && (is_name || is_among(number, "u8 u16 u32 u64 i32 i64"))
        && !looks::is_generated(value)
}

/// Whether `value` has digits or symbols as no word, name or measure has.
fn stands_out(value: &str) -> bool {
    const UNITS: &str = "bit bits byte bytes char chars character characters digit digits day days \
        px ms u8 u32 u64 i32 i64 usize";
    let unit = value.trim_start_matches(|c: char| c.is_ascii_digit() || "-+".contains(c));
    let inner = value.trim_matches(['!', '?', '*']);
    let is_odd = inner.contains(|c: char| c.is_numeric() || "!@#$%^&*+~".contains(c));
    let is_term = value.split(['-', '_']).any(looks::is_term)
        || looks::is_term(&value.replace('-', ""))
        || is_among(unit, UNITS)
        || (value.starts_with("0x") && value.len() <= 18);
    value.len() >= 4
        && (is_odd || !looks::is_words(value))
        && !is_term
        && !looks::is_date_or_version(value)
}

/// The name of a type or a variable.
fn is_identifier(word: &str) -> bool {
    (name::kind_of(word).is_some() && (word.len() <= 12 || word.contains('_')))
        || ["String", "Str", "Type", "Field", "Input"].iter().any(|end| word.ends_with(end))
}

/// Words that follow "password" in schemas, help texts and complaints.
fn is_ordinary_word(word: &str) -> bool {
    const WORDS: &str = "and the for flag flags option options argument with when not any text bytes bool boolean \
        number int object value input await new env required optional empty blank unset set hidden \
        wrong right correct incorrect invalid valid weak strong long short safe unsafe secure \
        insecure fine good bad okay same different unknown lost gone old there below above \
        plaintext bcrypt scrypt case-sensitive mandatory simple easy hard complex private public \
        unique random broken stolen forgotten reset ready important necessary temporary what";
    is_among(word, WORDS)
}

fn is_adjective(word: &str) -> bool {
    ["ed", "ing", "ble", "ly", "ive", "ful", "less", "ous"].iter().any(|end| word.ends_with(end))
}

/// The start of `text` up to the mark that closes `opening`, if that is on the same line.
fn quoted<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    let depth = opening.len() - opening.trim_start_matches('\\').len();
    let closing = match opening.chars().next_back()? {
        '“' => '”',
        '‘' => '’',
        '「' => '」',
        '『' => '』',
        same => same,
    };
    let line = leading(text, |c| c != '\n');
    line.match_indices(closing).find_map(|(at, _)| {
        // A quotation mark within the value has more backslashes than the ones around it.
        let slashes = at - line[..at].trim_end_matches('\\').len();
        (slashes % (2 * depth + 2) == depth).then(|| &line[..at - depth])
    })
}

/// The unquoted value that `text` starts with.
pub fn bare(text: &str, form: Form) -> &str {
    let ends = |&(at, c): &(usize, char)| {
        let rest = &text[at + c.len_utf8()..];
        match c {
            '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ' => false,
            '"' | '\'' | '`' | '\u{2000}'.. => true,
            '\\' => rest.starts_with(['n', 'r', 't', '"', '\'', '\\']),
            '<' if rest.starts_with('/') => true,
            '&' | '#' | ')' | '>' if form == Form::Query => true,
            '&' | ';' | ',' => starts_field(rest),
            _ => c.is_whitespace() || c.is_control(),
        }
    };
    let end = text.char_indices().find(ends).map_or(text.len(), |(at, _)| at);
    let value = &text[..end];
    if value.ends_with("...") || value.starts_with(['<', '[', '{', '(']) {
        return value;
    }
    value.trim_end_matches(['.', ',', ';', ':', ')', ']', '}', '?', '\\'])
}

/// Whether `text` starts with the next `name=` of a list.
fn starts_field(text: &str) -> bool {
    let name = leading(ahead(text, 0, 32), |c| c.is_ascii_alphabetic() || "_ ".contains(c));
    name.len() >= 2 && text[name.len()..].starts_with(['=', ':'])
}
