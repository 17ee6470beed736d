//! Replies that are valid JSON of a given shape: we write the keys, the model writes the values.

use serde_json::Value;
use skillopt_model::client::{FieldKind, ModelError, ModelErrorKind, Shape};

use super::Writer;

pub(crate) fn write(writer: &mut Writer, shape: &Shape) -> Result<String, ModelError> {
    let mut json = Vec::new();
    // Text between values is tokenised in one piece, together with the end of the last value, so
    // that the model sees `.",` as the one token that it would have written.
    let mut pending = b"{".to_vec();
    for (index, field) in shape.fields.iter().enumerate() {
        let Some(rule) = Rule::new(&field.kind) else {
            let message = format!("the embedded model can write no value for `{}`", field.name);
            return Err(ModelError::new(ModelErrorKind::Setup, message));
        };
        let comma = if index == 0 { "" } else { ", " };
        let (open, close) = rule.delimiters();
        pending.extend(format!("{comma}{}:{open}", Value::from(field.name.as_str())).bytes());
        writer.push_text(&String::from_utf8_lossy(&pending))?;
        json.append(&mut pending);
        pending = write_value(writer, &rule, &mut json)?;
        pending.extend(close.bytes());
    }
    pending.push(b'}');
    writer.push_text(&String::from_utf8_lossy(&pending))?;
    json.append(&mut pending);
    Ok(String::from_utf8_lossy(&json).into_owned())
}

/// Appends a value to `json`, except for its end if the model has not read that yet: the result.
fn write_value(
    writer: &mut Writer,
    rule: &Rule,
    json: &mut Vec<u8>,
) -> Result<Vec<u8>, ModelError> {
    let start = json.len();
    loop {
        let value = &json[start..];
        if let Some(rest) = rule.only_ending(value) {
            return Ok(rest.to_vec());
        }
        let Some(token) = writer.draw(|next| rule.step(value, next).is_some())? else {
            return Ok(Vec::new());
        };
        let next = writer.bytes(token);
        if let Some(Step::End { keep }) = rule.step(value, next) {
            return Ok(next[..keep].to_vec());
        }
        json.extend(next);
        writer.push(token)?;
    }
}

/// What a token does to a value.
#[derive(Debug, PartialEq)]
enum Step {
    Extend,
    /// The value ends after this many of the token's bytes.
    End {
        keep: usize,
    },
}

/// The spellings that a value may have.
enum Rule {
    Text,
    Integer(i64, i64),
    /// The words as JSON spells them, without quotes.
    Choice(Vec<Vec<u8>>),
}

impl Rule {
    /// `None` if no value would do.
    fn new(kind: &FieldKind) -> Option<Self> {
        let spell = |word: &String| {
            let quoted = Value::from(word.as_str()).to_string();
            quoted.as_bytes()[1..quoted.len() - 1].to_vec()
        };
        match kind {
            FieldKind::Text => Some(Self::Text),
            FieldKind::Integer(min, max) if min <= max => Some(Self::Integer(*min, *max)),
            FieldKind::Choice(words) if !words.is_empty() => {
                Some(Self::Choice(words.iter().map(spell).collect()))
            }
            _ => None,
        }
    }

    fn delimiters(&self) -> (&'static str, &'static str) {
        match self {
            // A minus sign shares its token with the space before it, so the model writes both.
            Self::Integer(..0, _) => ("", ""),
            Self::Integer(..) => (" ", ""),
            Self::Text | Self::Choice(_) => (" \"", "\""),
        }
    }

    /// The rest of the value, once the model has no more choice.
    fn only_ending(&self, value: &[u8]) -> Option<&[u8]> {
        match self {
            Self::Text => None,
            Self::Integer(..) => {
                let grows = |next: &u8| self.step(value, &[*next]) == Some(Step::Extend);
                (!b" -0123456789".iter().any(grows)).then_some(&[])
            }
            Self::Choice(words) => {
                let mut endings = words.iter().filter_map(|word| word.strip_prefix(value));
                // Finishing a half-written character as text would garble it.
                endings
                    .next()
                    .filter(|rest| endings.next().is_none() && str::from_utf8(rest).is_ok())
            }
        }
    }

    /// What `next` does after `value`, or `None` if it may not follow. No text is the model's
    /// wish to end its reply.
    fn step(&self, value: &[u8], next: &[u8]) -> Option<Step> {
        match self {
            Self::Text => string_step(value, next),
            Self::Integer(min, max) => integer_step(*min, *max, value, next),
            Self::Choice(words) => {
                let mut endings = words.iter().filter_map(|word| word.strip_prefix(value));
                if !next.is_empty() && endings.clone().any(|rest| rest.starts_with(next)) {
                    return Some(Step::Extend);
                }
                let closes = |rest: &&[u8]| {
                    next.strip_prefix(*rest).is_some_and(|after| matches!(after, [] | [b'"', ..]))
                };
                endings.find(closes).map(|rest| Step::End { keep: rest.len() })
            }
        }
    }
}

fn string_step(value: &[u8], next: &[u8]) -> Option<Step> {
    let mut escaped = value.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    if next.is_empty() {
        return (!escaped).then_some(Step::End { keep: 0 });
    }
    for (index, byte) in next.iter().enumerate() {
        match byte {
            // Not `\u`, which could leave half a surrogate pair. Any character can stand as it is.
            _ if escaped && !br#""\/bfnrt"#.contains(byte) => return None,
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => return Some(Step::End { keep: index }),
            ..b' ' => return None,
            _ => {}
        }
    }
    Some(Step::Extend)
}

fn integer_step(min: i64, max: i64, value: &[u8], next: &[u8]) -> Option<Step> {
    let range = i128::from(min)..=i128::from(max);
    let whole = str::from_utf8(value).ok()?.trim_start().parse().is_ok_and(|n| range.contains(&n));
    // Anything but a digit ends a number. Were only `,` to count, a model that wants a line break
    // after 1 would be pushed to 10.
    if whole && !next.first().is_some_and(u8::is_ascii_digit) {
        return Some(Step::End { keep: 0 });
    }
    let joined = String::from_utf8([value, next].concat()).ok().filter(|_| !next.is_empty())?;
    let number = joined.strip_prefix(' ').filter(|_| min < 0).unwrap_or(&joined);
    let begins = match number.strip_prefix('-') {
        Some(digits) => begins_number(digits, (-range.end()).max(1), -range.start()),
        None => number.is_empty() || begins_number(number, *range.start().max(&0), *range.end()),
    };
    begins.then_some(Step::Extend)
}

/// Whether some number from `min` to `max`, neither negative, is spelt beginning with `digits`.
fn begins_number(digits: &str, min: i128, max: i128) -> bool {
    if min > max || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return false;
    }
    match digits.parse::<i128>() {
        _ if digits.starts_with('0') => digits == "0" && min == 0,
        Ok(start) => std::iter::successors(Some((start, start)), |(low, high)| {
            Some((low.checked_mul(10)?, high.checked_mul(10)?.checked_add(9)?))
        })
        .any(|(low, high)| low <= max && high >= min),
        Err(_) => digits.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every value that single bytes can spell, checking that no path is a dead end.
    fn spellings(rule: &Rule, value: &[u8], found: &mut Vec<String>) {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        if let Some(rest) = rule.only_ending(value) {
            return found.push(text(&[value, rest].concat()));
        }
        let before = found.len();
        found.extend(rule.step(value, &[]).map(|_| text(value)));
        for byte in (0..=u8::MAX).filter(|byte| rule.step(value, &[*byte]) == Some(Step::Extend)) {
            spellings(rule, &[value, &[byte]].concat(), found);
        }
        assert!(found.len() > before, "dead end at {value:?}");
    }

    #[test]
    fn integers_are_exactly_those_in_range() {
        let extremes = [(i64::MIN, i64::MIN + 1), (i64::MAX - 1, i64::MAX)];
        let ranges = [(1, 5), (0, 10), (95, 120), (-12, 3), (-30, -28), (0, 0), (7, 7)];
        for (min, max) in ranges.into_iter().chain(extremes) {
            let mut found = Vec::new();
            spellings(&Rule::Integer(min, max), b"", &mut found);
            let mut numbers: Vec<i64> =
                found.iter().map(|text| serde_json::from_str(text).unwrap()).collect();
            numbers.sort_unstable();
            numbers.dedup();
            assert_eq!(numbers, Vec::from_iter(min..=max));
        }
        assert_eq!(Rule::Integer(1, 10).step(b"1", b"\n"), Some(Step::End { keep: 0 }));
    }

    #[test]
    fn choices_may_share_a_start_or_need_escapes() {
        let words = ["a\"b", "no", "none", "否", "是"].map(String::from);
        let rule = Rule::new(&FieldKind::Choice(words.into())).unwrap();
        let mut found = Vec::new();
        spellings(&rule, b"", &mut found);
        assert_eq!(found, ["a\\\"b", "no", "none", "否", "是"]);
        assert_eq!(rule.step(b"no", b"\","), Some(Step::End { keep: 0 }));
        assert_eq!(rule.step(b"n", b"\","), None);
    }

    #[test]
    fn text_ends_at_an_unescaped_quote_and_stays_valid() {
        for (value, next, step) in [
            ("fine", ".\",", Some(Step::End { keep: 1 })),
            ("a\\", "\"", Some(Step::Extend)),
            ("a\\\\", "\"", Some(Step::End { keep: 0 })),
            ("a", "\\n", Some(Step::Extend)),
            ("a", "\n", None),
            ("a\\", "d", None),
            ("a\\", "", None),
        ] {
            assert_eq!(Rule::Text.step(value.as_bytes(), next.as_bytes()), step, "{value} {next}");
        }
    }
}
