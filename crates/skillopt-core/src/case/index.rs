//! Spares a large case file from being read whole. The index holds a stub of each line: its case
//! without the texts, and where the whole one lies. It is a cache, and quotes no chat.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;
use skillopt_store::fs;
use skillopt_store::journal::{Line, MAX_LINE_BYTES};
use skillopt_store::text::digest;

use super::{Case, own, reader, store};
use crate::{Error, ErrorKind, Result, Skill};

/// A smaller file is read whole in a few milliseconds.
const LARGE_BYTES: u64 = 2 << 20;
/// The field that makes a case a stub.
const STUB: &str = "skillopt_stub";
/// What a stub has in place of a text.
const SOME_TEXT: &str = "…";

#[derive(Default, Serialize, Deserialize)]
struct Index {
    /// Identifies all else that the stubs depend on.
    setting: String,
    /// It covers the file's first so many bytes and lines.
    bytes: u64,
    lines: usize,
    seam: String,
    stamp: String,
    /// Each line's number and start, and its stub unless a crash tore it.
    rows: Vec<(usize, u64, Option<Case>)>,
}

/// If `case` is a stub, what was worked out from its texts: the `field` of [`stub`]'s facts.
pub(crate) fn of_stub<T: serde::de::DeserializeOwned>(case: &Case, field: &str) -> Option<T> {
    T::deserialize(&case.extra.get(STUB)?[field]).ok()
}

fn stub(case: &Case, start: u64, first_name: &str) -> Case {
    let mut stub = Case::new(SOME_TEXT, "");
    (stub.id, stub.task_id) = (case.id.clone(), case.task_id.clone());
    (stub.timestamp, stub.skill_version) = (case.timestamp, case.skill_version.clone());
    (stub.user_signal, stub.signal_source) = (case.user_signal, case.signal_source);
    (stub.automated, stub.has_media) = (case.automated, case.has_media);
    stub.user_followup = case.user_followup.as_ref().map(|_| SOME_TEXT.into());
    stub.expected = case.expected.as_ref().map(|_| SOME_TEXT.into());
    let (request, reactions) = (super::request(case), super::reaction_keys(first_name, case));
    let (skills, asked) = (super::exclusion::skills_loaded(case), super::duplicates::asked(case));
    let facts = json!({"at": start, "request": request, "reactions": reactions, "skills": skills, "asked": asked});
    stub.extra.insert(STUB.into(), facts);
    for field in [own::COPY_OF, Case::RECORDED_BY_AGENT] {
        stub.extra.extend(case.extra.get(field).map(|value| (field.into(), value.clone())));
    }
    stub
}

impl Skill {
    pub(super) fn index_file(&self) -> PathBuf {
        self.eval_dir().join("index-cache.json")
    }

    /// Whether reading all its cases takes a time that one notices.
    pub(crate) fn has_many_cases(&self) -> bool {
        self.cases_file().metadata().is_ok_and(|file| file.len() > LARGE_BYTES)
    }

    /// Calls `visit` with the number of each line of the case file, and what it says. The case may
    /// be a stub, unless that is `wanted`.
    pub(super) fn skim(
        &self,
        wanted: impl Fn(&Case) -> bool,
        mut visit: impl FnMut(usize, Result<Case>),
    ) -> Result<()> {
        let path = self.cases_file();
        let mut file = File::open(&path).ok().filter(|_| self.has_many_cases());
        let Some((index, mut file)) = file.as_mut().and_then(|it| self.index(it).ok()).zip(file)
        else {
            return store::scan(&path, |line, case| {
                visit(line.number, case);
                Ok(())
            });
        };
        for (number, start, stub) in index.rows {
            visit(
                number,
                match stub.filter(|stub| !wanted(stub)) {
                    Some(stub) => Ok(stub),
                    None => case_at(&mut file, start, number)
                        .map_err(|e| Error::io("read", &path, &e))?,
                },
            );
        }
        Ok(())
    }

    /// Gives the stubs among `cases` their texts. A label that one has been given stays.
    pub(crate) fn fill_in<'a>(&self, cases: impl IntoIterator<Item = &'a mut Case>) -> Result<()> {
        let (path, names) = (self.cases_file(), self.names());
        for case in cases {
            let Some(start) = of_stub(case, "at") else { continue };
            let read = File::open(&path).and_then(|mut file| case_at(&mut file, start, 0));
            let whole = read.ok().and_then(Result::ok).filter(|whole| whole.id == case.id);
            let mut whole = whole.ok_or_else(|| {
                let _ = fs::remove(&self.index_file());
                let error = Error::new(ErrorKind::Conflict, "it was changed while it was read");
                error.in_file(&path).with_hint("try again")
            })?;
            whole.extra.shift_remove(own::COPY_OF);
            whole.user_signal = case.user_signal;
            self.give_name(&mut whole, &names);
            *case = whole;
        }
        Ok(())
    }

    /// The index of `file`, for which only what was appended since the last one is read.
    fn index(&self, file: &mut File) -> io::Result<Index> {
        let (first_name, metadata) = (self.first_name(), file.metadata()?);
        let stamp = fs::stamp(&metadata);
        // The last part of a stamp tells a file from one that has replaced it.
        let inode = stamp.rsplit('-').next().unwrap_or_default();
        let setting = digest([env!("CARGO_PKG_VERSION"), &first_name, inode]);
        let stored = std::fs::read(self.index_file()).unwrap_or_default();
        let mut index: Index = serde_json::from_slice(&stored).unwrap_or_default();
        if index.setting == setting && index.stamp == stamp {
            return Ok(index);
        }
        let has_grown = index.setting == setting && index.bytes < metadata.len();
        if !has_grown || fs::fingerprint_before(file, index.bytes)? != index.seam {
            index = Index { setting, ..Index::default() };
        }
        index.extend(file, &first_name)?;
        (index.seam, index.stamp) = (fs::fingerprint_before(file, index.bytes)?, stamp);
        let saved = fs::write_atomic_with(&self.index_file(), |file| {
            let mut out = BufWriter::new(file);
            serde_json::to_writer(&mut out, &index)?;
            out.flush()
        });
        saved.unwrap_or_else(|error| tracing::debug!("the cases are not indexed: {error}"));
        Ok(index)
    }
}

impl Index {
    /// Fails at all but a case on a line of its own, or a torn one. The whole file's reader knows
    /// the other ways of saving, and says what is wrong.
    fn extend(&mut self, file: &mut File, first_name: &str) -> io::Result<()> {
        file.seek(SeekFrom::Start(self.bytes))?;
        let (mut input, mut bytes) = (BufReader::with_capacity(64 << 10, file), Vec::new());
        while read_line(&mut input, &mut bytes)? > 0 {
            let (start, text) = (self.bytes, bytes.trim_ascii());
            (self.bytes, self.lines) = (start + bytes.len() as u64, self.lines + 1);
            if text.is_empty() {
                continue;
            }
            let case = store::parse_known(&Line { number: self.lines, bytes: Some(text) })?;
            let is_torn = text.starts_with(b"{\"id\":\"") && !text.contains(&b'\r');
            if !bytes.ends_with(b"\n") || (case.is_err() && !is_torn) {
                return Err(io::ErrorKind::InvalidData.into());
            }
            self.rows.push((self.lines, start, case.ok().map(|it| stub(&it, start, first_name))));
        }
        Ok(())
    }
}

fn read_line(input: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<usize> {
    bytes.clear();
    input.take(MAX_LINE_BYTES as u64).read_until(b'\n', bytes)
}

fn case_at(file: &mut File, start: u64, number: usize) -> io::Result<Result<Case>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    read_line(&mut BufReader::new(file), &mut bytes)?;
    Ok(reader::parse(&Line { number, bytes: Some(bytes.trim_ascii()) }))
}
