//! Checks the transcript readers against recorded chats whose turns are known.
//!
//! Each folder under the given one holds `home/`, as a host left it, and `expected.jsonl`, with one
//! line for each turn: `session`, `input`, `skills`, `next_user_message`, `tool_calls`,
//! `tool_errors` and `automated`. An automated turn's `input` need only be a part of the request.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use serde::Deserialize;
use skillopt_hosts::{Environment, Turn};
use skillopt_store::journal;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Compare what the readers find with each folder's expected.jsonl
#[derive(Parser)]
struct Arguments {
    /// A folder with one folder for each recorded host
    samples: PathBuf,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Row {
    session: String,
    input: String,
    skills: Vec<String>,
    next_user_message: Option<String>,
    tool_calls: usize,
    tool_errors: usize,
    automated: bool,
}

fn main() -> Result<ExitCode> {
    let samples =
        std::fs::read_dir(Arguments::parse().samples)?.flatten().map(|entry| entry.path());
    let mut samples: Vec<_> =
        samples.filter(|path| path.join("expected.jsonl").is_file()).collect();
    samples.sort();
    if samples.is_empty() {
        return Err("no folder there has an expected.jsonl".into());
    }
    let (mut out, mut all_right) = (std::io::stdout().lock(), true);
    for sample in samples {
        let (mut found, skipped) = read(&sample.join("home"))?;
        let (mut expected, mut missed) = (0, Vec::new());
        journal::scan(&sample.join("expected.jsonl"), |line| {
            let row: Row = line.parse()?;
            expected += 1;
            match found.iter().position(|turn| turn.fits(&row)) {
                Some(at) => drop(found.remove(at)),
                None => missed.push(row),
            }
            Ok(())
        })?;
        let (name, right) =
            (sample.file_name().unwrap_or_default().display(), expected - missed.len());
        writeln!(
            out,
            "{name}: {right} of {expected} turns, {} extra, {skipped} records skipped",
            found.len()
        )?;
        missed.iter().try_for_each(|row| writeln!(out, "  missed {row:?}"))?;
        found.iter().try_for_each(|row| writeln!(out, "  extra  {row:?}"))?;
        all_right &= missed.is_empty() && found.is_empty();
    }
    Ok(if all_right { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The turns of every host in `home`, and how many records were skipped.
fn read(home: &Path) -> Result<(Vec<Row>, u64)> {
    let (mut chats, mut skipped) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for transcript in
        Environment::new(home).discover().iter().flat_map(|store| store.transcripts().0)
    {
        skipped +=
            transcript.read(|chat, turn| chats.entry(chat.name.clone()).or_default().push(turn))?;
    }
    let rows = chats.iter().flat_map(|(session, turns)| {
        turns.iter().enumerate().map(|(at, turn)| Row::of(session, turn, &turns[at + 1..]))
    });
    Ok((rows.collect(), skipped))
}

impl Row {
    fn of(session: &str, turn: &Turn, later: &[Turn]) -> Self {
        let next = later.iter().find(|next| !next.is_automated() && next.sender == turn.sender);
        Self {
            session: session.to_owned(),
            input: turn.input.clone(),
            skills: turn.skills.iter().map(|skill| skill.name.clone()).collect(),
            next_user_message: next
                .filter(|next| next.reacts_to(turn))
                .map(|next| next.input.clone()),
            tool_calls: turn.calls.len(),
            tool_errors: turn.calls.iter().filter(|call| call.error).count(),
            automated: turn.is_automated(),
        }
    }

    fn fits(&self, expected: &Self) -> bool {
        (self.input == expected.input || (self.automated && self.input.contains(&expected.input)))
            && (&self.session, &self.skills) == (&expected.session, &expected.skills)
            && (&self.next_user_message, self.automated)
                == (&expected.next_user_message, expected.automated)
            && (self.tool_calls, self.tool_errors) == (expected.tool_calls, expected.tool_errors)
    }
}
