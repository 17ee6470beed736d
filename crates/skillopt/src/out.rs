//! Results go to stdout and trouble to stderr. Whatever came from a chat, a skill or a model is
//! made printable here, so that it cannot drive the terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{LazyLock, Mutex, OnceLock};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use skillopt_core::Error;
use skillopt_store::hint::Folders;
use skillopt_store::text::{is_unprintable, one_line, printable};
use skillopt_store::threads::lock;
use unicode_width::UnicodeWidthStr;

use crate::progress;
pub use crate::progress::DIM;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();

/// The first failure to write to stdout.
static FAILURE: OnceLock<io::Error> = OnceLock::new();

static FOLDERS: LazyLock<Mutex<Folders>> = LazyLock::new(Mutex::default);

/// Has the commands that we suggest name the folders that this one was given.
pub fn suggest_in(folders: Folders) {
    *lock(&FOLDERS) = folders;
}

/// One of our own messages, in which each command works when pasted.
pub fn hint(message: impl Display) -> String {
    lock(&FOLDERS).in_message(&message.to_string())
}

/// Ends a command's output with what to do next.
pub fn next(step: impl Display) {
    line(format_args!("Next: {}", hint(step)));
}

/// A failed write stops no work half way: [`failure`] has it afterwards.
pub fn note(written: io::Result<()>) {
    let _ = written.map_err(|error| FAILURE.set(error));
}

/// Whether stdout takes no more.
pub fn is_closed() -> bool {
    FAILURE.get().is_some()
}

/// Why the results did not all arrive, unless their reader has simply had enough.
pub fn failure() -> Option<Error> {
    let failure = FAILURE.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)?;
    Some(Error::io("write", Path::new("stdout"), failure))
}

/// A change or a signal to two places, with its sign. One that rounds to nothing is `+0.00`.
pub fn signed(value: f64) -> String {
    format!("{:+.2}", if value.abs() < 0.005 { 0.0 } else { value })
}

/// Prints one line.
pub fn styled(style: Style, text: impl Display) {
    progress::clear();
    note(writeln!(anstream::stdout(), "{style}{}{style:#}", printable(&text.to_string())));
}

pub fn line(text: impl Display) {
    styled(PLAIN, text);
}

/// Prints a value as one line of JSON.
pub fn json(value: &impl Serialize) {
    progress::clear();
    let mut text = String::new();
    // JSON escapes the ASCII control characters, and terminals obey others too.
    for c in serde_json::json!(value).to_string().chars() {
        match is_unprintable(c) {
            true => text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|n| format!("\\u{n:04x}"))),
            false => text.push(c),
        }
    }
    note(writeln!(io::stdout(), "{text}"));
}

/// Prints `label: text` to stderr.
pub fn aside(style: Style, label: &str, text: impl Display) {
    // Indented, no later line can pass for a message of its own.
    let (style, text) = (style.bold(), printable(&hint(text)).replace('\n', "\n  "));
    progress::above(|| {
        let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {text}");
    });
}

pub fn error(error: &Error) {
    aside(BAD, "error", error);
    error.hint().inspect(|hint| aside(NOTICE, "hint", hint));
}

/// Reports what did not stop the command. A file full of bad lines gets a few, and a count.
pub fn problems(problems: &[Error]) {
    const SHOWN: usize = 20;
    for problem in problems.iter().take(SHOWN) {
        let hint = problem.hint().map(|hint| format!(" ({hint})")).unwrap_or_default();
        aside(NOTICE, "warning", format_args!("{problem}{hint}"));
    }
    if problems.len() > SHOWN {
        aside(NOTICE, "warning", format_args!("and {} more", problems.len() - SHOWN));
    }
}

/// Prints rows under a header. A column whose title starts with `>` is set to the right.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let titles = header.iter().map(|title| title.trim_start_matches('>').to_owned()).collect();
    let cells = rows.into_iter().map(|row| row.iter().map(|cell| one_line(cell)).collect());
    let rows: Vec<Vec<String>> = [titles].into_iter().chain(cells).collect();
    let widths: Vec<_> = (0..header.len())
        .map(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0))
        .collect();
    for (number, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(header.iter().zip(&widths)).map(|(cell, (title, width))| {
            let gap = " ".repeat(width - cell.width());
            if title.starts_with('>') { gap + cell } else { cell.clone() + &gap }
        });
        styled(
            if number == 0 { BOLD } else { PLAIN },
            cells.collect::<Vec<_>>().join("  ").trim_end(),
        );
    }
}

/// A score, or a dash for none.
pub fn score(score: Option<f64>) -> String {
    score.map_or("-".into(), |score| format!("{score:.2}"))
}
