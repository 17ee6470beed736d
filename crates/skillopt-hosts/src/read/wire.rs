//! Shapes that several hosts share. They borrow from the line, and never buffer what they ignore,
//! so an image of many megabytes costs only the scan.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use chrono::{DateTime, NaiveDateTime, Utc};
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A string or a number as text. Any other value is empty.
#[derive(Debug, Default)]
pub(crate) struct Text<'a>(Cow<'a, str>);

impl Text<'_> {
    pub fn owned(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.to_string())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(input.deserialize_any(Either::<IgnoredAny>(PhantomData))?.0))
    }
}

/// A message's content: a string, or a list of parts.
#[derive(Debug, Default)]
pub(crate) struct Content<'a> {
    plain: Cow<'a, str>,
    pub parts: Vec<Part<'a>>,
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let (plain, parts) = input.deserialize_any(Either(PhantomData))?;
        Ok(Self { plain, parts })
    }
}

impl Content<'_> {
    /// The pieces of text, with a placeholder for each picture or document.
    pub fn pieces(&self) -> impl Iterator<Item = &str> {
        let parts = self.parts.iter().map(|part| match &*part.kind {
            "thinking" | "reasoning" => "",
            "document" | "file" | "input_file" => "[file]",
            kind if kind.contains("image") => "[image]",
            _ => &*part.text,
        });
        std::iter::once(&*self.plain).chain(parts).filter(|piece| !piece.is_empty())
    }

    /// Whether a part is a picture, a document, a recording or the like.
    pub fn has_media(&self) -> bool {
        let kinds = ["image", "document", "file", "audio", "video"];
        self.parts.iter().any(|part| kinds.iter().any(|kind| part.kind.contains(kind)))
    }

    pub fn into_text(self) -> String {
        match self.parts.is_empty() {
            true => self.plain.into_owned(),
            false => self.pieces().collect::<Vec<_>>().join("\n"),
        }
    }
}

/// One part of a message, in the terms of any host.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(crate) struct Part<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub text: Text<'a>,
    pub id: Text<'a>,
    pub name: Text<'a>,
    pub input: Option<&'a RawValue>,
    pub arguments: Option<&'a RawValue>,
    pub tool_use_id: Text<'a>,
    pub content: Content<'a>,
    pub is_error: Option<bool>,
}

/// Takes text or a list, and passes over anything else.
struct Either<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
    type Value = (Cow<'de, str>, Vec<T>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text or a list")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok((text.into(), Vec::new()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok((text.to_owned().into(), Vec::new()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok((number.to_string().into(), Vec::new()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok((number.to_string().into(), Vec::new()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok((number.to_string().into(), Vec::new()))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(Default::default())
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Default::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok((Cow::default(), items))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Default::default())
    }
}

/// A call's arguments, whether they are stored as JSON or as a string that holds JSON.
pub(crate) fn arguments(raw: Option<&RawValue>) -> Cow<'_, str> {
    let raw = raw.map_or("", RawValue::get);
    match raw.starts_with('"') {
        true => serde_json::from_str::<String>(raw).map_or(raw.into(), Cow::from),
        false => raw.into(),
    }
}

/// Reads ISO 8601, or seconds or milliseconds since 1970. A time without a zone is this machine's,
/// as nanobot writes it: cases are compared with the times of our own edits.
pub(crate) fn time(text: &str) -> Option<DateTime<Utc>> {
    time_in(&chrono::Local, text)
}

fn time_in(zone: &impl chrono::TimeZone, text: &str) -> Option<DateTime<Utc>> {
    let text = text.trim();
    if let Ok(time) = DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()) {
        return Some(time.to_utc());
    }
    if let Ok(number) = text.parse() {
        return epoch(number);
    }
    let bare: NaiveDateTime = text.replacen(' ', "T", 1).replace('/', "-").parse().ok()?;
    Some(zone.from_local_datetime(&bare).earliest().map_or(bare.and_utc(), |time| time.to_utc()))
}

/// A time as a part of an id, which must depend neither on how it is spelt nor on our own zone.
pub(crate) fn moment(text: &str) -> String {
    time_in(&Utc, text).map_or_else(|| text.to_owned(), |time| time.timestamp_micros().to_string())
}

/// A whole number, also if it was written as `12.0` or `"12"`.
pub(crate) fn number<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number as i64).try_into().ok()
}

pub(crate) fn epoch(number: f64) -> Option<DateTime<Utc>> {
    let millis = if number > 1e11 { number } else { number * 1e3 };
    DateTime::from_timestamp_millis(millis as i64).filter(|_| number > 0.0)
}

/// Whether a tool's result reports a failure, on hosts that have no flag for it.
pub(crate) fn failed(result: &str) -> bool {
    let result = result.trim();
    if result.starts_with('{')
        && let Ok(fields) = serde_json::from_str::<Value>(result)
    {
        let code = number::<i64>(&fields["exit_code"]).or(number(&fields["metadata"]["exit_code"]));
        let error = &fields["error"];
        return code.is_some_and(|code| code != 0)
            || fields["success"] == false
            || error.is_object()
            || error.as_str().is_some_and(|text| !text.is_empty());
    }
    // Codex puts the exit code above the output, and nanobot below it.
    let header = result.split_once("\nOutput:").filter(|(header, _)| header.contains("Wall time"));
    let lines = header.map_or(result.rsplit('\n').next().unwrap_or_default(), |(header, _)| header);
    let code = lines.lines().find_map(|line| {
        ["Exit code: ", "Process exited with code "].iter().find_map(|lead| line.strip_prefix(lead))
    });
    match code {
        Some(code) => code.trim() != "0",
        None => ["Error:", "Error ", "error:"].iter().any(|lead| result.starts_with(lead)),
    }
}

/// What stands between `open` and `close`.
pub(crate) fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

pub(crate) fn starts_with_any(text: &str, leads: &[&str]) -> bool {
    leads.iter().any(|lead| text.starts_with(lead))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_time_is_the_same_moment() {
        for form in
            ["2026-03-21 09:15:00", "2026-03-21T17:15:00+08:00", "1774084500", "1774084500000"]
        {
            assert_eq!(
                time_in(&Utc, form).unwrap().to_rfc3339(),
                "2026-03-21T09:15:00+00:00",
                "{form}"
            );
        }
    }

    #[test]
    fn the_exit_code_decides_and_not_what_was_printed() {
        assert!(failed("STDERR:\nno such file\n\nExit code: 1"));
        assert!(failed("Wall time: 1\nProcess exited with code 2\nOutput:\nExit code: 0"));
        assert!(failed(r#"{"output": "", "exit_code": 1, "error": null}"#));
        assert!(failed("Error: File not found"));
        assert!(!failed("Error: a line of a log\n\nExit code: 0"));
        assert!(!failed("Wall time: 1\nProcess exited with code 0\nOutput:\nExit code: 1"));
        assert!(!failed(r#"{"output": "Error: x", "exit_code": 0, "error": null}"#));
    }
}
