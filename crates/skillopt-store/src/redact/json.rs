//! Secrets that are known by their place in a JSON value.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::cursor::Cursor;
use super::name::{self, Kind};
use super::{MARK, Redactor, header, merge, numbers, replace, scan, value};

/// Redacts `value`, whose key announced a secret of `kind`, if any.
pub fn redact(redactor: &Redactor, value: &mut Value, kind: Option<Kind>) {
    match value {
        Value::String(text) => {
            if let Some(kind) = kind {
                redact_named(text, kind);
            }
            if let Cow::Owned(clean) = redactor.text(text) {
                *text = clean;
            }
        }
        Value::Number(number) => {
            let digits = number.to_string();
            let is_secret = |kind| {
                matches!(kind, Kind::Password | Kind::Key) && value::is_secret(&digits, kind)
            };
            if kind.is_some_and(is_secret) || !numbers::find(&digits).is_empty() {
                *value = MARK.into();
            }
        }
        Value::Array(items) => {
            redact_arguments(items);
            // A header or a variable as a pair: `["Authorization", "…"]`.
            let paired = match items.as_slice() {
                [Value::String(name), Value::String(_)] => kind_of_pair(name),
                _ => None,
            };
            for (index, item) in items.iter_mut().enumerate() {
                redact(redactor, item, paired.filter(|_| index == 1).or(kind));
            }
        }
        Value::Object(fields) => redact_object(redactor, fields, kind),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Two strings are as often a list of field names, so only a value unlike a word counts.
fn kind_of_pair(name: &str) -> Option<Kind> {
    let kind = name::kind_of(name).filter(|_| !name.contains(' '))?;
    Some(if matches!(kind, Kind::Password | Kind::Key) { Kind::Token } else { kind })
}

fn redact_named(text: &mut String, kind: Kind) {
    let cursor = Cursor { text, at: 0 };
    let spans = match kind {
        Kind::Authorization => Vec::from_iter(header::authorization(cursor)),
        Kind::Cookie => header::cookies(cursor),
        _ => Vec::from_iter(value::is_secret(text.trim(), kind).then_some(0..text.len())),
    };
    if !spans.is_empty() {
        *text = replace(text, &merge(spans));
    }
}

fn redact_object(redactor: &Redactor, fields: &mut Map<String, Value>, kind: Option<Kind>) {
    // `{"name": "DB_PASSWORD", "value": "…"}` names its value in a field.
    let named = ["name", "key"].iter().find_map(|key| name::kind_of(fields.get(*key)?.as_str()?));
    for (key, value) in fields.iter_mut() {
        let has_nine_digits = match &*value {
            Value::String(text) => text.len() <= 11 && text.matches(char::is_numeric).count() == 9,
            other => other.as_u64().is_some_and(|it| (10_000_000..1_000_000_000).contains(&it)),
        };
        if has_nine_digits && numbers::is_called_ssn(key) {
            *value = MARK.into();
        }
        redact(redactor, value, if key == "value" { named.or(kind) } else { name::kind_of(key) });
    }
    if fields.keys().all(|key| matches!(redactor.text(key), Cow::Borrowed(_))) {
        return;
    }
    let mut clashes = 1;
    for (key, value) in std::mem::take(fields) {
        // Keys that now read the same are numbered, so that no value is lost.
        let clean = redactor.text(&key);
        let mut key = clean.to_string();
        while fields.contains_key(&key) {
            clashes += 1;
            key = format!("{clean} {clashes}");
        }
        fields.insert(key, value);
    }
}

/// Reads an array with flags in it as the command line that it stands for.
fn redact_arguments(items: &mut [Value]) {
    if !items.iter().filter_map(Value::as_str).any(|item| item.starts_with('-')) {
        return;
    }
    let mut line = String::new();
    let mut places = Vec::new();
    for item in items.iter().map(|item| item.as_str().unwrap_or_default()) {
        let quote = if item.contains(' ') && !item.contains('"') { "\"" } else { "" };
        line.push_str(quote);
        places.push(line.len()..line.len() + item.len());
        line.extend([item, quote, " "]);
    }
    let spans = merge(scan::secrets(&line));
    for (item, place) in items.iter_mut().zip(places) {
        let inside: Vec<_> = spans[spans.partition_point(|span| span.end <= place.start)..]
            .iter()
            .take_while(|span| span.start < place.end)
            .map(|span| {
                span.start.saturating_sub(place.start)..span.end.min(place.end) - place.start
            })
            .collect();
        if let Value::String(text) = item
            && !inside.is_empty()
        {
            *text = replace(text, &inside);
        }
    }
}
