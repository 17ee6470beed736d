//! Splits a stream into cases: one per line, or printed over several lines, or in a JSON array.

use std::io::{self, Read};
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use skillopt_store::Error;
use skillopt_store::journal::{self, Line, MAX_LINE_BYTES};
use skillopt_store::lenient;

use super::{Case, keys};

/// The newest format of a case that we know. A case without the key has format 1.
pub const FORMAT: (&str, u64) = ("skillopt_format", 1);
/// Limit: A case that is printed over more lines is reported and skipped.
const MAX_RECORD_LINES: usize = 5_000;
/// An open object up to this size is parsed again at each line, so that a tear shows at once.
const SMALL_OBJECT_BYTES: usize = 16 << 10;
const BATCH_BYTES: usize = 4 << 20;

/// Reads the cases in `input`. Each is given with its line number, or as an error that names the
/// line; a bad one costs no other.
pub fn read_cases(input: impl Read) -> io::Result<Vec<(usize, Result<Case, Error>)>> {
    let mut cases = Vec::new();
    for_each_record::<io::Error>(input, |record| {
        cases.push((record.number, parse(&record)));
        Ok(())
    })?;
    Ok(cases)
}

/// Like [`read_cases`], a few MB at a time, so that memory stays bounded however long `input` is.
pub fn read_cases_in_batches(
    input: impl Read,
    mut visit: impl FnMut(Vec<(usize, Result<Case, Error>)>),
) -> io::Result<()> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    let read = for_each_record(input, |record| {
        bytes += record.bytes.map_or(0, <[u8]>::len) + size_of::<Case>();
        batch.push((record.number, parse(&record)));
        if bytes > BATCH_BYTES {
            bytes = 0;
            visit(std::mem::take(&mut batch));
        }
        Ok(())
    });
    visit(batch);
    read
}

/// The case in one record.
pub fn parse(record: &Line<'_>) -> Result<Case, Error> {
    let parsed = match lenient::object::<Case>(record) {
        Ok(case) if !keys::has_stray(&case) => Ok(case),
        first => with_our_keys(record).unwrap_or(first),
    };
    let format = match &parsed {
        Ok(case) => case.extra.get(FORMAT.0).and_then(|format| format.as_u64()),
        Err(_) => record.parse::<serde_json::Value>().ok().and_then(|v| v.get(FORMAT.0)?.as_u64()),
    };
    let checked = match (parsed, format) {
        (_, Some(format)) if format > FORMAT.1 => Err(Error::newer_format(format, FORMAT.1)),
        (Ok(case), _) if !case.input.trim().is_empty() => Ok(case),
        (Ok(_), _) => Err(Error::invalid("`input` is empty").with_hint("put the request there")),
        (Err(error), _) => Err(error.with_hint("fix or remove that line; the others are read")),
    };
    let mut case = checked.map_err(|error| error.at_line(record.number))?;
    case.ensure_id();
    Ok(case)
}

/// The case, if some of its keys had to be spelt anew.
fn with_our_keys(record: &Line<'_>) -> Option<Result<Case, Error>> {
    let mut object = lenient::object(record).ok()?;
    keys::respell(&mut object)
        .then(|| serde_json::from_value(object.into()).map_err(|e| Error::invalid(e.to_string())))
}

/// Calls `visit` with the text of each record, good or bad, numbered by its first line.
pub fn for_each_record<E: From<io::Error>>(
    input: impl Read,
    mut visit: impl FnMut(Line<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let mut open = OpenObject::default();
    let mut emit = |number, bytes: Option<&[u8]>| visit(Line { number, bytes });
    journal::for_each_line(input, |line| -> Result<(), E> {
        let Some(bytes) = line.bytes else { return emit(line.number, None) };
        if let Some(&(first, _)) = open.lines.first() {
            // After a tear, the next whole case must not pass for the torn one's next value.
            let stands_alone = bytes.starts_with(b"{") && parse(&line).is_ok();
            open.push(line.number, bytes);
            match if stands_alone { Extent::Broken } else { open.extent() } {
                Extent::Whole => {
                    return emit(first, Some(without_comma(std::mem::take(&mut open).joined())));
                }
                Extent::Open => return Ok(()),
                Extent::Broken => {
                    open.lines.pop();
                    give_up(&mut open, &mut emit)?;
                }
            }
        }
        if matches!(bytes, b"[" | b"]") {
            return Ok(());
        }
        if bytes[0] == b'['
            && let Ok(items) = line.parse::<Vec<Box<RawValue>>>()
        {
            return items
                .iter()
                .try_for_each(|item| emit(line.number, Some(item.get().as_bytes())));
        }
        match extent(bytes) {
            Extent::Open if bytes[0] == b'{' => open.push(line.number, bytes),
            Extent::Whole => emit(line.number, Some(without_comma(bytes)))?,
            _ => emit(line.number, Some(bytes))?,
        }
        Ok(())
    })?;
    give_up(&mut open, &mut emit)
}

/// An object that has not closed yet.
#[derive(Default)]
struct OpenObject {
    /// Its lines, with a space after each.
    text: Vec<u8>,
    /// Each line's number and place.
    lines: Vec<(usize, Range<usize>)>,
    /// How many brackets are open.
    depth: isize,
}

impl OpenObject {
    fn push(&mut self, number: usize, line: &[u8]) {
        self.lines.push((number, self.text.len()..self.text.len() + line.len()));
        self.text.extend(line.iter().chain(b" "));
        let (mut bytes, mut in_string) = (line.iter(), false);
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => _ = bytes.next(),
                b'"' => in_string = !in_string,
                b'{' | b'[' if !in_string => self.depth += 1,
                b'}' | b']' if !in_string => self.depth -= 1,
                _ => {}
            }
        }
    }

    fn joined(&self) -> &[u8] {
        self.text.trim_ascii_end()
    }

    fn extent(&self) -> Extent {
        if self.lines.len() > MAX_RECORD_LINES || self.text.len() > MAX_LINE_BYTES {
            Extent::Broken
        } else if self.depth > 0 && self.text.len() > SMALL_OBJECT_BYTES {
            Extent::Open
        } else {
            extent(self.joined())
        }
    }
}

fn give_up<E>(
    open: &mut OpenObject,
    emit: &mut impl FnMut(usize, Option<&[u8]>) -> Result<(), E>,
) -> Result<(), E> {
    let OpenObject { text, lines, .. } = std::mem::take(open);
    lines.into_iter().try_for_each(|(number, place)| emit(number, Some(&text[place])))
}

enum Extent {
    Whole,
    Open,
    Broken,
}

fn extent(bytes: &[u8]) -> Extent {
    match serde_json::from_slice::<IgnoredAny>(without_comma(bytes)) {
        Ok(_) => Extent::Whole,
        Err(e) if e.is_eof() => Extent::Open,
        Err(_) => Extent::Broken,
    }
}

fn without_comma(bytes: &[u8]) -> &[u8] {
    bytes.strip_suffix(b",").unwrap_or(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each case's input, or the line of each problem.
    fn read(text: &str) -> Vec<String> {
        let show =
            |(line, case): (_, Result<Case, _>)| case.map_or(format!("bad {line}"), |c| c.input);
        read_cases(text.as_bytes()).unwrap().into_iter().map(show).collect()
    }

    #[test]
    fn printed_objects_and_arrays_are_read() {
        let printed = "{\n  \"input\": \"a\",\n  \"context\": [\n    {\"role\": \"user\"}\n  ]\n}";
        assert_eq!(read(&format!("{printed}\n{{\"input\":\"b\"}}")), ["a", "b"]);
        assert_eq!(read(&format!("[\n{printed},\n{{\"input\":\"b\"}}\n]\n")), ["a", "b"]);
        assert_eq!(read(r#"[{"input":"a"},{"input":"b"}]"#), ["a", "b"]);
    }

    #[test]
    fn a_torn_line_swallows_no_other() {
        for torn in [r#"{"input":"#, r#"{"input":"ha"#, r#"{"input":"a","context":["#, "{", "oops"]
        {
            let text =
                format!("{torn}\n{{\"input\":\"b\"}}\n{torn}\n{torn}\n{{\"input\":\"c\"}}\n{torn}");
            assert_eq!(read(&text), ["bad 1", "b", "bad 3", "bad 4", "c", "bad 6"], "{torn}");
        }
    }

    #[test]
    fn empty_cells_and_stray_spaces_are_read() {
        let text = r#"{"input":"a","skill":" news ","signal_source":"Person","user_followup":42,"token_cost":NaN,"tool_calls":[{"name":null}],}"#;
        let case = read_cases(text.as_bytes()).unwrap().remove(0).1.unwrap();
        assert_eq!(
            (case.skill.unwrap(), case.user_followup.unwrap()),
            ("news".into(), "42".into())
        );
        assert_eq!(
            (case.signal_source, case.token_cost),
            (Some(crate::case::SignalSource::Person), None)
        );
        assert_eq!(case.tool_calls[0].name, "");
    }

    #[test]
    fn the_derived_id_ignores_how_the_time_is_spelt() {
        let text = "{\"input\":\"a\",\"timestamp\":\"2026-03-21T09:15:00Z\"}\n\
                    {\"input\":\"a\",\"timestamp\":\"2026/03/21 17:15 +08:00\"}";
        let cases = read_cases(text.as_bytes()).unwrap();
        assert_eq!(cases[0].1, cases[1].1);
    }

    #[test]
    fn a_large_printed_object_ends_where_its_brackets_do() {
        let items = format!("\"{}\\\"]}}\",\n", "x".repeat(100)).repeat(1_000);
        let large = format!("{{\"input\":\"a\",\"b\":[\n{items}0]\n}}\n");
        assert_eq!(read(&format!("{large}{large}")), ["a", "a"]);
    }

    #[test]
    fn keys_and_roles_are_read_in_any_letter_case() {
        let clean = r#"{"input":"a","output":"b","user_signal":"negative","_id":1,"Mine":2,
            "context":[{"role":"user","content":"c"}],"tool_calls":[{"name":"d","result":"e"}]}"#;
        let case = |text: &str| read_cases(text.as_bytes()).unwrap().remove(0).1.unwrap();
        for (ours, typed) in [
            ("input", "Input"),
            ("output", "OUTPUT"),
            ("user_signal", "userSignal"),
            ("tool_calls", "Tool Calls"),
            ("role", "Role"),
            ("\"user\"", "\"User\""),
            ("content", "Content"),
            ("result", "Result"),
        ] {
            assert_eq!(case(&clean.replace(ours, typed)), case(clean), "{typed}");
        }
        let both = case(r#"{"input":"a","ID":"theirs","id":"ours"}"#);
        assert_eq!((both.id.as_str(), &both.extra["ID"]), ("ours", &"theirs".into()));
    }
}
