//! Reads a case's fields as scripts and spreadsheets write them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use skillopt_store::text::{fold, one_line, shorten};

use super::{Signal, SignalSource, Speaker, Turn};

/// Text, where any other JSON value stands for itself.
pub(super) fn some_text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(input)? {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    })
}

/// Text, where null is empty and any other JSON value stands for itself.
pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    some_text(input).map(Option::unwrap_or_default)
}

pub(super) fn name<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(some_text(input)?.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()))
}

/// The folded text of a value, or `None` for the usual ways of writing "nothing".
fn scalar<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = some_text(input)?.map(|text| fold(text.trim()));
    Ok(text.filter(|text| !matches!(text.as_str(), "" | "null" | "none" | "n/a" | "na" | "nan")))
}

fn unreadable<E: Error>(value: &str, wanted: &str) -> E {
    E::custom(format!("`{}` is not {wanted}", one_line(&shorten(value, 40))))
}

pub(super) fn signal<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Signal>, D::Error> {
    scalar(input)?.map(|name| name.parse().map_err(D::Error::custom)).transpose()
}

pub(super) fn source<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<SignalSource>, D::Error> {
    let read = |name: String| {
        serde_json::from_value(name.as_str().into())
            .map_err(|_| unreadable(&name, "a signal_source (guess, model or person)"))
    };
    scalar(input)?.map(read).transpose()
}

pub(super) fn speaker<'de, D: Deserializer<'de>>(input: D) -> Result<Speaker, D::Error> {
    let name = scalar(input)?.unwrap_or_default();
    serde_json::from_value(name.as_str().into())
        .map_err(|_| unreadable(&name, "a role (user, assistant, system or tool)"))
}

pub(super) fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    Ok(scalar(input)?.is_some_and(|text| !matches!(text.as_str(), "false" | "no" | "0")))
}

pub(super) fn count<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    let read = |text: String| match text.replace([',', '_', ' '], "").parse::<f64>() {
        Ok(number) if number >= 0.0 => Ok(number.round() as u64),
        _ => Err(unreadable(&text, "a count")),
    };
    scalar(input)?.map(read).transpose()
}

pub(super) fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// Earlier turns, where bare text is something that the user said.
pub(super) fn turns<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Turn>, D::Error> {
    let turn = |value| match value {
        Value::String(text) => Ok(Turn::new(Speaker::User, text)),
        other => {
            serde_json::from_value(other).map_err(|e| D::Error::custom(format!("context: {e}")))
        }
    };
    match Value::deserialize(input)? {
        Value::Null => Ok(Vec::new()),
        Value::Array(values) => values.into_iter().map(turn).collect(),
        one => Ok(vec![turn(one)?]),
    }
}

/// A moment, in any spelling that reads one way only.
pub fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<DateTime<Utc>>, D::Error> {
    const WANTED: &str = "a date that reads one way only; write it like 2026-03-21T09:15:00Z";
    let read = |text: String| parse_time(&text).ok_or_else(|| unreadable(&text, WANTED));
    scalar(input)?.map(read).transpose()
}

/// A time without a zone is UTC, so that a case's id is the same on every machine.
fn parse_time(text: &str) -> Option<DateTime<Utc>> {
    const DATES: [&str; 15] = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y年%m月%d日",
        "%Y%m%d",
        "%d %B %Y",
        "%B %d, %Y",
        "%B %d %Y",
        "%d-%B-%Y",
        "%a, %d %B %Y",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d-%m-%Y",
        "%m-%d-%Y",
    ];
    let text = text.to_uppercase();
    if let Ok(time) = DateTime::parse_from_rfc3339(&text).or(DateTime::parse_from_rfc2822(&text)) {
        return Some(time.to_utc());
    }
    if let Some(epoch) = text.parse::<f64>().ok().filter(|&number| number >= 1e8) {
        // Seconds, milliseconds, microseconds or nanoseconds, by size.
        let scale = [1.0, 1e3, 1e6, 1e9].into_iter().find(|scale| epoch / scale < 1e11)?;
        return DateTime::from_timestamp_millis((epoch / scale * 1e3).round() as i64);
    }
    let text = text.trim_end_matches("UTC").trim_end_matches("GMT").trim_end_matches('Z').trim();
    let mut readings = DATES.iter().filter_map(|date| with_date_format(text, date));
    let first = readings.next()?;
    // 01/02/2026 has two readings, and guessing would misplace the case silently.
    readings.all(|other| other == first).then_some(first)
}

fn with_date_format(text: &str, date: &str) -> Option<DateTime<Utc>> {
    const TIMES: [&str; 5] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H%M%S"];
    let (day, rest) = NaiveDate::parse_and_remainder(text, date).ok()?;
    if chrono::Datelike::year(&day) < 1970 {
        return None;
    }
    if rest.is_empty() {
        return Some(day.and_time(chrono::NaiveTime::MIN).and_utc());
    }
    let iso = format!("{day} {}", rest.trim_start_matches(['T', ',', ' ']));
    TIMES.iter().find_map(|time| {
        let zoned = DateTime::parse_from_str(&iso, &format!("%F {time} %#z")).map(|t| t.to_utc());
        zoned
            .or(NaiveDateTime::parse_from_str(&iso, &format!("%F {time}")).map(|t| t.and_utc()))
            .ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_moment_agree() {
        let moment = parse_time("2026-03-21T09:15:00Z");
        assert_eq!(moment.map(|time| time.timestamp()), Some(1_774_084_500));
        for spelling in [
            "2026-03-21 09:15:00",
            "2026-03-21t17:15:00+08:00",
            "2026-03-21 17:15:00 +0800",
            "2026-03-21T09:15",
            "2026/3/21 9:15",
            "2026-03-21 09:15:00.000 UTC",
            "2026年3月21日 09:15",
            "21.03.2026 09:15",
            "3/21/2026 9:15 am",
            "21/03/2026 09:15:00",
            "Mar 21, 2026, 9:15:00 AM",
            "Sat, 21 Mar 2026 09:15:00 GMT",
            "20260321T091500Z",
            "1774084500",
            "1774084500000",
        ] {
            assert_eq!(parse_time(spelling), moment, "{spelling}");
        }
    }

    #[test]
    fn an_ambiguous_date_is_not_guessed() {
        assert_eq!(parse_time("01/02/2026"), None);
        assert_eq!(parse_time("yesterday"), None);
        assert_eq!(parse_time("02/02/2026"), parse_time("2026-02-02"));
    }
}
