//! What joins a secret's name to its value: `=`, `:`, a blank after a flag, "is", "是".

use super::cursor::{Cursor, behind, is_among, is_token_char};
use super::name::{self, Kind, Name};
use super::value::{self, Form};
use super::{Span, header};

/// Adds the value that the name around `hit` is given, if it is a secret.
pub fn read_named(text: &str, hit: Span, found: &mut Vec<Span>) {
    let Some(name) = Name::around(text, hit) else { return };
    let mut cursor = Cursor { text, at: name.span.end };
    let Some(form) = link(&mut cursor, &name) else { return };
    cursor.eat_blanks();
    let written = text[name.span.clone()].to_ascii_lowercase();
    let is_auth = written.ends_with("auth");
    match name.kind {
        _ if means_something_else(&text[..name.span.start], &written, form, cursor) => {}
        Kind::Authorization | Kind::Cookie if matches!(form, Form::Beside | Form::Typed) => {}
        _ if is_auth && eat_user(&mut cursor) => {
            found.extend(value::read(cursor, Kind::Password, Form::Typed))
        }
        Kind::Authorization => found.extend(header::authorization(cursor)),
        Kind::Cookie => found.extend(header::cookies(cursor)),
        kind => found.extend(value::read(cursor, kind, form)),
    }
}

/// `pwd` is also the working folder, and "pass" a verb.
fn means_something_else(before: &str, name: &str, form: Form, mut value: Cursor) -> bool {
    value.eat_quote();
    let is_path = ["/", "~/", "./"].iter().any(|start| value.rest().starts_with(start))
        || matches!(value.rest().get(1..3), Some(":\\" | ":/"))
        || (value.rest().starts_with('$')
            && super::cursor::ahead(value.text, value.at, 24).contains('/'));
    let names_user = || {
        let mut words = behind(before, before.len(), 48).split(|c| !is_token_char(c));
        words.any(|word| is_among(word, "user username login account")) || before.ends_with("my ")
    };
    match name.trim_start_matches('-') {
        "pwd" => {
            is_path || (before.ends_with(['$', '(']) && matches!(form, Form::Said | Form::Beside))
        }
        "pass" => form == Form::Beside && !names_user(),
        _ => false,
    }
}

/// Passes the user in `auth=("user", "password")`.
fn eat_user(cursor: &mut Cursor) -> bool {
    let mut next = *cursor;
    next.eat("(");
    next.eat_quote();
    next.eat_while(|c| is_token_char(c) || ".@".contains(c));
    let is_call = cursor.rest().starts_with('(') || cursor.text[..cursor.at].ends_with('(');
    let found = is_call && eat_argument_gap(&mut next);
    if found {
        *cursor = next;
    }
    found
}

/// Moves from the end of a name to its value.
fn link(cursor: &mut Cursor, name: &Name) -> Option<Form> {
    let (before, written) = (&cursor.text[..name.span.start], &cursor.text[name.span.clone()]);
    if name.in_query {
        return cursor.eat("=").then_some(Form::Query);
    }
    if written.starts_with("--") {
        return (cursor.eat("=") || eat_argument_gap(cursor)).then_some(Form::Literal);
    }
    if before.ends_with('<') && cursor.eat(">") {
        return (!cursor.rest().starts_with(' ')).then_some(Form::Element);
    }
    let is_quoted = cursor.eat_quote().is_some();
    cursor.eat_any(&["]", "**"]);
    if eat_value_field(cursor) {
        return Some(Form::Field);
    }
    let spaced = cursor.eat_blanks();
    if cursor.eat_any(&["==", "::"]) {
        return None;
    }
    if cursor.eat_any(&[":=", "=>", "?=", "=", "＝"]) {
        return Some(match spaced || cursor.eat_blanks() {
            true if before.is_empty() || before.ends_with('\n') || before.ends_with(r"\n") => {
                Form::Field
            }
            true => Form::Code,
            false if name::is_env_style(written) => Form::Literal,
            false => Form::Field,
        });
    }
    if cursor.eat_any(&[":", "："]) {
        return Some(after_colon(cursor));
    }
    if cursor.eat("(") || is_quoted && cursor.eat(",") {
        cursor.eat_blanks();
        return { *cursor }.eat_quote().map(|_| Form::Beside);
    }
    if is_quoted && !spaced {
        return None;
    }
    if name.kind == Kind::Password && spaced && cursor.rest().starts_with(['\'', '"', '\\']) {
        return Some(Form::Said);
    }
    if eat_verb(cursor) {
        if cursor.eat_line_end() {
            return Some(Form::Below);
        }
        return Some(if is_someones(cursor.text, name) { Form::Told } else { Form::Said });
    }
    (cursor.eat("|") || spaced || !written.is_ascii()).then_some(Form::Beside)
}

/// Passes the gap between a flag and its argument: blanks, or `", ` in a list.
pub fn eat_argument_gap(cursor: &mut Cursor) -> bool {
    if cursor.eat_quote().is_some() {
        if !cursor.eat(",") {
            return false;
        }
        cursor.eat_line_end();
        cursor.eat_blanks();
        // In a list, an argument without quotes is a variable.
        return { *cursor }.eat_quote().is_some();
    }
    cursor.eat_blanks()
}

/// Passes the `value:` in lists of `name: DB_PASSWORD` and `value: …`.
fn eat_value_field(cursor: &mut Cursor) -> bool {
    let mut next = *cursor;
    let parted = next.eat(",") | next.eat_line_end() | next.eat_blanks();
    next.eat_quote();
    if !parted || !next.eat("value") {
        return false;
    }
    next.eat_quote();
    let found = next.eat_any(&[":", "="]);
    if found {
        *cursor = next;
    }
    found
}

/// After a colon may come the end of bold type, a declared type, or a new line.
fn after_colon(cursor: &mut Cursor) -> Form {
    cursor.eat("** ");
    cursor.eat_blanks();
    let mut next = *cursor;
    next.eat("&'static ");
    let is_typed = !next.eat_while(|c| is_token_char(c) || "&[]<>".contains(c)).is_empty();
    if is_typed && next.eat(" = ") {
        *cursor = next;
        return Form::Typed;
    }
    let mut next = *cursor;
    let is_block = next.eat_any(&["|-", ">-", "|", ">"]);
    if next.eat_line_end() {
        *cursor = next;
        return if is_block { Form::Field } else { Form::Below };
    }
    Form::Field
}

/// Passes "is", "for the database was", "改成" and the like.
fn eat_verb(cursor: &mut Cursor) -> bool {
    let mut next = *cursor;
    let found = eat_chinese_verb(&mut next) || eat_english_verb(&mut next);
    if found {
        next.eat_blanks();
        next.eat_any(&[":", "："]);
        *cursor = next;
    }
    found
}

fn eat_chinese_verb(cursor: &mut Cursor) -> bool {
    let mut next = *cursor;
    next.eat_any(&["已经", "已", "就", "也", "还", "都", "现在", "应该", "默认", "的值"]);
    next.eat_any(&["修改", "更改", "设置", "設置", "設定", "重置", "更新", "改", "设", "換", "换"]);
    let found = next.eat_any(&["是", "为", "為", "成", "如下", "用"]);
    if found {
        next.eat("了");
        *cursor = next;
    }
    found
}

fn eat_english_verb(cursor: &mut Cursor) -> bool {
    const FILLERS: &str = "now still just set changed reset to has been will should";
    let eat_word = |cursor: &mut Cursor, list| {
        let mut next = *cursor;
        let word = next.eat_while(|c| c.is_ascii_alphabetic());
        let found = is_among(word, list) && (next.eat_blanks() || next.rest().starts_with(':'));
        if found {
            *cursor = next;
        }
        found
    };
    let mut owner = *cursor;
    if eat_word(&mut owner, "for of on to") {
        for _ in 0..4 {
            owner.eat_while(|c| c.is_ascii_graphic() && !",;:".contains(c));
            owner.eat_blanks();
            if owner.rest().starts_with(": ") || eat_word(&mut owner, "is was") {
                *cursor = owner;
                return true;
            }
        }
    }
    let start = cursor.at;
    for _ in 0..5 {
        if !eat_word(cursor, "is was be") && !eat_word(cursor, FILLERS) {
            break;
        }
    }
    cursor.at > start
}

/// Whether the sentence is about one particular password, rather than passwords in general.
fn is_someones(text: &str, name: &Name) -> bool {
    let before = behind(text, name.span.start, 24).trim_end().rsplit(|c| !is_token_char(c));
    let has = |list| before.clone().take(2).any(|word| is_among(word, list));
    !text[name.span.clone()].is_ascii()
        || has("my our the wifi wi-fi admin root db database") && !has("if when whether unless")
}
