//! Cuts long text. Secrets go first: half a key is still a leak, and no longer looks like a key.

use serde_json::Value;
use skillopt_store::redact::Redactor;
use skillopt_store::text::shorten;

/// Cuts `text` to `max_chars` characters.
pub(crate) fn text(text: &mut String, max_chars: usize, redactor: &Redactor) {
    if text.len() > max_chars {
        *text = copy(text, max_chars, redactor);
    }
}

/// At most `max_chars` characters of `text`.
pub(crate) fn copy(text: &str, max_chars: usize, redactor: &Redactor) -> String {
    match text.len() > max_chars {
        true => shorten(&redactor.text(text), max_chars).into_owned(),
        false => text.to_owned(),
    }
}

/// A call's arguments, in about `max_chars` characters. They keep their shape where they can.
pub(crate) fn arguments(raw: &str, max_chars: usize, redactor: &Redactor) -> Value {
    if raw.is_empty() {
        return Value::Null;
    }
    let mut value = serde_json::from_str(raw).unwrap_or_else(|_| Value::from(raw));
    if raw.len() > max_chars {
        redactor.json(&mut value);
        shorten_strings(&mut value, max_chars / 2);
        let whole = value.to_string();
        if whole.chars().count() > 2 * max_chars {
            return shorten(&whole, max_chars).into();
        }
    }
    value
}

fn shorten_strings(value: &mut Value, max_chars: usize) {
    match value {
        Value::String(text) => *text = shorten(text, max_chars).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|v| shorten_strings(v, max_chars)),
        Value::Object(fields) => fields.values_mut().for_each(|v| shorten_strings(v, max_chars)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_half_of_a_key_survives_a_cut() {
        let key = format!("ghp_{}", "Zq7Xw2".repeat(6));
        for padding in 60..160 {
            let mut long = format!("{} {key} {}", "a".repeat(padding), "b ".repeat(500));
            let raw = serde_json::json!({"command": long}).to_string();
            text(&mut long, 200, &Redactor::default());
            let cut = arguments(&raw, 400, &Redactor::default());
            assert!(!long.contains("ghp_Z") && long.chars().count() <= 200, "{long}");
            assert!(!cut["command"].as_str().unwrap().contains("ghp_Z"), "{cut}");
        }
    }
}
