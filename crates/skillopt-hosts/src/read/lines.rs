//! Feeds a JSON Lines transcript to its reader, in bounded memory and from any line on.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use skillopt_store::{Error, Result};

use super::Builder;

/// Limit: A longer line of a transcript is counted and skipped.
pub(crate) const MAX_RECORD_BYTES: usize = 128 << 20;
const BUFFER_BYTES: usize = 128 << 10;

/// Why a record was skipped.
#[derive(Debug)]
pub(crate) enum Skip {
    Unknown,
    Broken(serde_json::Error),
}

impl From<serde_json::Error> for Skip {
    fn from(error: serde_json::Error) -> Self {
        Self::Broken(error)
    }
}

/// One host's records.
pub(crate) trait Format {
    /// Whether a glance shows that a record says nothing of the chat. Most bytes are of that kind.
    fn is_noise(&self, _record: &[u8]) -> bool {
        false
    }

    /// The length of a record's first fields, if the rest only repeat them.
    fn useful_length(&self, _record: &[u8]) -> Option<usize> {
        None
    }

    /// Reads one record. If that fails, nothing was changed.
    fn record(&mut self, record: &str, out: &mut Builder<'_>) -> Result<(), Skip>;

    /// The last record has been read.
    fn finish(&mut self, _out: &mut Builder<'_>) {}
}

/// Gives one record to `format`, repaired if need be.
pub(crate) fn feed(
    format: &mut dyn Format,
    record: &[u8],
    out: &mut Builder<'_>,
) -> Result<(), Skip> {
    if format.is_noise(record) {
        return Ok(());
    }
    if let Some(length) = format.useful_length(record)
        && let Ok(short) = String::from_utf8([&record[..length], b"}"].concat())
        && format.record(&short, out).is_ok()
    {
        return Ok(());
    }
    let text = str::from_utf8(record).map_or_else(|_| String::from_utf8_lossy(record), Cow::from);
    format.record(&text, out).or_else(|skip| match (&skip, without_half_characters(&text)) {
        (Skip::Broken(_), Some(repaired)) => format.record(&repaired, out),
        _ => Err(skip),
    })
}

/// JavaScript hosts cut tool output in the middle of an emoji, and write the half that is left.
fn without_half_characters(json: &str) -> Option<String> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\ud[89a-f][0-9a-f]{2}";
        Regex::new(pattern).expect("a built-in pattern is valid")
    });
    let repair =
        |found: &Captures<'_>| if found[0].len() == 6 { r"\ufffd" } else { &found[0] }.to_owned();
    Some(ESCAPE.replace_all(json, repair).into_owned()).filter(|repaired| repaired != json)
}

/// Opens a transcript as UTF-8 at `offset`, and says whether its offsets are those of the file.
fn open(path: &Path, offset: u64) -> io::Result<(Box<dyn Read>, bool)> {
    let mut file = File::open(path)?;
    let mut magic = Vec::new();
    (&mut file).take(4).read_to_end(&mut magic)?;
    file.seek(SeekFrom::Start(offset))?;
    Ok(match magic[..] {
        [0x28, 0xb5, 0x2f, 0xfd] => (Box::new(zstd::Decoder::new(file)?), false),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            (Box::new(encoding_rs_io::DecodeReaderBytes::new(file)), false)
        }
        _ => (Box::new(file), true),
    })
}

/// A line that is not blank.
pub(crate) struct Line<'a> {
    offset: u64,
    number: usize,
    /// `None` if it is too long.
    pub bytes: Option<&'a [u8]>,
    /// False for a last line that the host may still be writing.
    ended: bool,
}

/// Calls `visit` with each line from `offset` on, until it returns false. Says whether a later
/// read could start at one of the lines' offsets.
pub(crate) fn for_each(
    path: &Path,
    mut offset: u64,
    mut visit: impl FnMut(Line<'_>) -> bool,
) -> Result<bool> {
    let mut read = || -> io::Result<bool> {
        let (input, seekable) = open(path, offset)?;
        let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
        let mut long = Vec::new();
        for number in 1.. {
            // A line that lies within the buffer is not copied.
            let within = memchr::memchr(b'\n', input.fill_buf()?).map(|end| end + 1);
            let mut length = within.unwrap_or(0);
            if within.is_none() {
                long.clear();
                length = (&mut input).take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut long)?;
                if length == MAX_RECORD_BYTES && !long.ends_with(b"\n") {
                    length += input.skip_until(b'\n')?;
                }
            }
            let raw = within.map_or(&long[..], |end| &input.buffer()[..end]);
            let bytes = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw).trim_ascii();
            let bytes = (length == raw.len()).then_some(bytes);
            let line =
                Line { offset, number, bytes, ended: bytes.is_none() || raw.ends_with(b"\n") };
            if length == 0 || (bytes != Some(&[]) && !visit(line)) {
                break;
            }
            input.consume(within.unwrap_or(0));
            offset += length as u64;
        }
        Ok(seekable)
    };
    read().map_err(|e| Error::io("read", path, &e))
}

/// Reads the records of the file at `path` from `offset` on. Says whether that could be done again
/// from a later offset.
pub(crate) fn read(
    path: &Path,
    offset: u64,
    format: &mut dyn Format,
    out: &mut Builder<'_>,
) -> Result<bool> {
    let (mut understood, mut first_fault) = (offset > 0, None);
    let seekable = for_each(path, offset, |line| {
        out.offset = line.offset;
        match line.bytes.map_or(Err(Skip::Unknown), |bytes| feed(format, bytes, out)) {
            Ok(()) => understood = true,
            Err(Skip::Broken(error)) if !line.ended && error.is_eof() => {}
            Err(skip) => {
                tracing::debug!("{}: skipped the record at byte {}", path.display(), line.offset);
                out.skipped += 1;
                if let Skip::Broken(error) = skip {
                    first_fault.get_or_insert((line.number, error.classify()));
                }
            }
        }
        true
    })?;
    format.finish(out);
    match first_fault.filter(|_| !understood) {
        Some((number, fault)) => {
            let what = match fault {
                serde_json::error::Category::Data => format!("a record of {}", out.chat.host),
                _ => "JSON".to_owned(),
            };
            let error =
                Error::invalid(format!("this is not {what}, and no other line can be read"));
            Err(error.in_file(path).at_line(number).with_hint("restore the file, or move it away"))
        }
        None => Ok(seekable),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_characters_are_replaced() {
        let repaired = without_half_characters(r#""\ud83d\ude00 \\ud83d \ud83d""#).unwrap();
        assert_eq!(serde_json::from_str::<String>(&repaired).unwrap(), "😀 \\ud83d \u{fffd}");
    }

    #[test]
    fn offsets_lead_back_to_their_lines() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let long = "x".repeat(3 * BUFFER_BYTES);
        std::fs::write(&file, format!("\u{feff}a\r\n\n{long}\nb")).unwrap();
        let from = |offset| {
            let mut lines = Vec::new();
            let visit = |line: Line<'_>| {
                lines.push((line.offset, line.bytes.unwrap().len(), line.ended));
                true
            };
            for_each(file.path(), offset, visit).unwrap();
            lines
        };
        let all = from(0);
        assert_eq!(all, [(0, 1, true), (7, long.len(), true), (long.len() as u64 + 8, 1, false)]);
        assert_eq!(from(7), all[1..]);
    }
}
