//! Append-only JSON Lines files, where one bad line never costs another.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, fs};

/// The longest line that is read from one of our own files.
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

/// Calls `visit` with each line of `input`, in bounded memory. UTF-16 is read by its mark.
pub fn for_each_line<E: From<io::Error>>(
    input: impl Read,
    mut visit: impl FnMut(Line<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input);
    let mut input = BufReader::with_capacity(64 << 10, decoded);
    let mut buffer = Vec::new();
    for number in 1.. {
        buffer.clear();
        let limit = MAX_LINE_BYTES as u64 + 1;
        if input.by_ref().take(limit).read_until(b'\n', &mut buffer)? == 0 {
            break;
        }
        if buffer.len() > MAX_LINE_BYTES && !buffer.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            visit(Line { number, bytes: None })?;
            continue;
        }
        // Joined files have marks in the middle too.
        let bytes = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer).trim_ascii();
        if !bytes.is_empty() {
            visit(Line { number, bytes: Some(bytes) })?;
        }
    }
    Ok(())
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
        jsonl::write(&mut lines, &record)
            .map_err(|e| Error::invalid(format!("cannot encode a record: {e}")).in_file(path))?;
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

    fn numbered(input: &[u8]) -> Vec<(usize, Option<Value>)> {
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
