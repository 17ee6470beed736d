//! Append-only JSON Lines files, where one bad line never costs another.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, fs};

/// Limit: A longer line of cases, or message to `mcp`, is reported and skipped.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// One line that is not blank.
#[derive(Debug)]
pub struct Line<'a> {
    /// Counted from 1, as an editor shows it.
    pub number: usize,
    /// The line without its byte order mark and surrounding space, or `None` if it is too long.
    pub bytes: Option<&'a [u8]>,
}

impl Line<'_> {
    /// The line's JSON value, or an error that names the line.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let too_long = || format!("the line is longer than {} MB", MAX_LINE_BYTES >> 20);
        let parsed = self.bytes.ok_or_else(too_long).and_then(|bytes| {
            serde_json::from_slice(bytes).map_err(|e| match e.is_eof() {
                true => "the line is cut off".to_owned(),
                // serde_json counts lines within the one that it was given.
                false => e.to_string().replace(" at line 1 column", " at column"),
            })
        });
        parsed.map_err(|cause| Error::invalid(cause).at_line(self.number))
    }
}

/// Calls `visit` with each line of `input`, in bounded memory. UTF-16 is read by its mark, and a
/// line ends in LF, CRLF or CR.
pub fn for_each_line<E: From<io::Error>>(
    input: impl Read,
    mut visit: impl FnMut(Line<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input);
    let mut input = BufReader::with_capacity(64 << 10, decoded);
    let (mut line, mut number, mut after_cr) = (Vec::new(), 1, false);
    loop {
        let chunk = match input.fill_buf() {
            Err(e) if e.kind() == io::ErrorKind::Interrupted => continue,
            chunk => chunk?,
        };
        if std::mem::take(&mut after_cr) && chunk.starts_with(b"\n") {
            input.consume(1);
            continue;
        }
        let end = memchr::memchr2(b'\n', b'\r', chunk);
        let (part, is_last) = (&chunk[..end.unwrap_or(chunk.len())], chunk.is_empty());
        // One byte past the limit shows that a line is too long.
        line.extend_from_slice(&part[..part.len().min(MAX_LINE_BYTES + 1 - line.len())]);
        after_cr = end.is_some_and(|end| chunk[end] == b'\r');
        let used = part.len() + usize::from(end.is_some());
        input.consume(used);
        if end.is_some() || is_last {
            let bytes = (line.len() <= MAX_LINE_BYTES).then(|| trimmed(&line));
            if bytes != Some(&[]) {
                visit(Line { number, bytes })?;
            }
            line.clear();
            number += 1;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// `line` without the space around it. Joined files have byte order marks in the middle too, and
/// the decoder does not know a UTF-16 file that has nothing but its mark.
fn trimmed(mut line: &[u8]) -> &[u8] {
    loop {
        line = line.trim_ascii();
        let [mark, no_break, wide] = ["\u{feff}", "\u{a0}", "\u{3000}"].map(str::as_bytes);
        let blanks = [mark, no_break, wide, b"\xff\xfe", b"\xfe\xff"];
        match blanks.iter().find_map(|blank| line.strip_prefix(*blank)) {
            Some(rest) => line = rest,
            None => return line,
        }
    }
}

/// Calls `visit` with each line of the file at `path`. A missing file has none.
pub fn scan(path: &Path, mut visit: impl FnMut(Line<'_>) -> Result<()>) -> Result<()> {
    let file = match File::open(path) {
        Err(e) if e.kind() == io::ErrorKind::NotFound => return Ok(()),
        other => other.map_err(|e| Error::io("read", path, &e))?,
    };
    for_each_line(file, |line| visit(line).map_err(io::Error::other))
        .map_err(|e| Error::io("read", path, &e))
}

/// A record with the version of its format.
#[derive(Serialize, serde::Deserialize)]
struct Versioned<T> {
    v: u64,
    #[serde(flatten)]
    record: T,
}

/// Reads the records that [`append_versioned`] wrote. A torn line is skipped: it was never
/// acknowledged. A record newer than `known` is an error.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, known: u64) -> Result<Vec<T>> {
    #[derive(serde::Deserialize)]
    struct Version {
        v: u64,
    }
    let mut records = Vec::new();
    scan(path, |line| {
        let parsed = line.parse::<Versioned<T>>();
        let version =
            parsed.as_ref().map(|it| it.v).or_else(|_| line.parse().map(|Version { v }| v));
        if let Some(newer) = version.ok().filter(|&v| v > known) {
            return Err(Error::newer_format(newer, known).at_line(line.number));
        }
        match parsed {
            Ok(versioned) => records.push(versioned.record),
            Err(error) => tracing::warn!("skipped {}", error.in_file(path)),
        }
        Ok(())
    })?;
    Ok(records)
}

/// Appends one record, marked with the version of its format.
pub fn append_versioned(path: &Path, version: u64, record: &impl Serialize) -> Result<()> {
    append(path, [Versioned { v: version, record }])
}

/// Like [`append_versioned`], without waiting for the disk. The record outlives a killed process
/// but perhaps not a power cut, so this is for what can be had again.
pub fn append_cached(path: &Path, version: u64, record: &impl Serialize) -> Result<()> {
    write_lines(path, [Versioned { v: version, record }], |_| Ok(()))
}

/// Appends records in one durable write, all or none. A torn last line is closed first, so that it stays one
/// bad line instead of swallowing the next.
pub fn append<T: Serialize>(path: &Path, records: impl IntoIterator<Item = T>) -> Result<()> {
    write_lines(path, records, File::sync_data)
}

fn write_lines<T: Serialize>(
    path: &Path,
    records: impl IntoIterator<Item = T>,
    finish: fn(&File) -> io::Result<()>,
) -> Result<()> {
    let mut lines = Vec::new();
    for record in records {
        let start = lines.len();
        jsonl::write(&mut lines, &record)
            .map_err(|e| Error::invalid(format!("cannot encode a record: {e}")).in_file(path))?;
        // Once acknowledged, it could never be read again.
        if lines.len() - start > MAX_LINE_BYTES {
            let cause = format!("a record would be longer than {} MB", MAX_LINE_BYTES >> 20);
            return Err(Error::invalid(cause).in_file(path).with_hint("shorten it"));
        }
    }
    if lines.is_empty() {
        return Ok(());
    }
    let mut file = fs::open_private(path)?;
    let mut write = || -> io::Result<()> {
        if file.metadata()?.len() > 0 {
            let mut last = [0];
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            if last != *b"\n" {
                lines.insert(0, b'\n');
            }
        }
        fs::append_to(&file, &lines, finish)
    };
    write().map_err(|e| Error::io("append to", path, &e))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::ErrorKind;

    fn numbered(input: impl Read) -> Vec<(usize, Option<Value>)> {
        let mut lines = Vec::new();
        for_each_line::<io::Error>(input, |line| {
            lines.push((line.number, line.parse().ok()));
            Ok(())
        })
        .unwrap();
        lines
    }

    #[test]
    fn marks_blanks_and_crlf_are_read_in_either_encoding() {
        let text = "\u{feff}1\r\n\r\n  \n\u{feff}2\n{\"torn";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for input in [text.as_bytes(), &utf16] {
            assert_eq!(numbered(input), [(1, Some(json!(1))), (4, Some(json!(2))), (5, None)]);
        }
    }

    #[test]
    fn every_line_end_counts_once_however_the_input_arrives() {
        let text = "1\r2\r\n\u{3000}\r\n\u{feff}\u{feff}3\n\r4\r";
        for at in 0..text.len() {
            let (head, tail) = text.as_bytes().split_at(at);
            let lines = [(1, 1), (2, 2), (4, 3), (6, 4)].map(|(line, n)| (line, Some(json!(n))));
            assert_eq!(numbered(head.chain(tail)), lines, "{at}");
        }
    }

    #[test]
    fn an_empty_utf16_file_has_no_line() {
        assert_eq!(numbered(&b"\xff\xfe"[..]), []);
    }

    #[test]
    fn a_record_that_could_not_be_read_again_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let error = append(&dir.path().join("j"), ["x".repeat(MAX_LINE_BYTES)]).unwrap_err();
        assert!(error.cause().contains("longer than 16 MB") && !dir.path().join("j").exists());
    }

    #[test]
    fn a_line_that_is_too_long_costs_no_other() {
        let input = format!("\"{}\"\n2\n", "x".repeat(MAX_LINE_BYTES));
        assert_eq!(numbered(input.as_bytes()), [(1, None), (2, Some(json!(2)))]);
    }

    #[test]
    fn appending_after_a_tear_keeps_both_lines() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("j");
        std::fs::write(&path, b"{\"a\":\"\xe6\x96").unwrap();
        append(&path, [7]).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"{\"a\":\"\xe6\x96\n7\n");
    }

    #[test]
    fn a_newer_record_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("j");
        append_versioned(&path, 1, &json!({"a": 1})).unwrap();
        assert_eq!(read_versioned::<Value>(&path, 1).unwrap(), [json!({"a": 1})]);
        append_versioned(&path, 2, &json!({})).unwrap();
        let error = read_versioned::<Value>(&path, 1).unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::NewerFormat, Some(2)));
    }
}
