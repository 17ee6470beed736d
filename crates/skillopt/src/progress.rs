//! Progress on stderr: a line per step, and on a terminal a bar under it.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use skillopt_core::Progress;
use skillopt_store::text::{one_line, printable};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub const DIM: anstyle::Style = anstyle::Style::new().dimmed();

/// The bar on show, and its label.
static BAR: Mutex<Option<(&'static str, ProgressBar)>> = Mutex::new(None);

fn current() -> MutexGuard<'static, Option<(&'static str, ProgressBar)>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sends our own log to stderr. Other crates' logs may hold whole requests, so they stay off.
pub fn init(verbose: bool) {
    let level = if verbose { LevelFilter::DEBUG } else { LevelFilter::WARN };
    let lines =
        tracing_subscriber::fmt::layer().without_time().with_target(false).with_writer(|| Log);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("skillopt", level))
        .init();
}

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = printable(&String::from_utf8_lossy(line)).replacen(" WARN", "warning:", 1);
        above(|| io::stderr().write_all(text.as_bytes())).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs `print` with the bar out of the way.
pub fn above<T>(print: impl FnOnce() -> T) -> T {
    let bar = current().as_ref().map(|(_, bar)| bar.clone());
    match bar {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

pub fn clear() {
    if let Some((_, bar)) = current().take() {
        bar.finish_and_clear();
    }
}

/// Begins a step.
pub fn say(text: &str) {
    clear();
    let _ = writeln!(anstream::stderr(), "{DIM}{}{DIM:#}", one_line(text));
    advance("", "{spinner} {elapsed}", [0, 0], String::new());
}

pub fn show(progress: Progress) {
    match progress {
        Progress::Step(text) => say(&text),
        Progress::Scored { done, total, tokens, .. } => {
            let cost = if tokens > 0 { format!(", {tokens} tokens so far") } else { String::new() };
            let template = "{prefix} {wide_bar} {pos}/{len} {elapsed}{msg}";
            advance("Progress", template, [done as u64, total as u64], cost);
        }
        _ => {}
    }
}

/// Shows that so many bytes of a long step are done.
pub fn bytes(label: &'static str, done: u64, total: u64) {
    advance(
        label,
        "{prefix} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
        [done, total],
        String::new(),
    );
}

fn advance(label: &'static str, template: &str, [done, total]: [u64; 2], cost: String) {
    /// Without a terminal, a step that has taken this long reports each quarter on a line.
    const SLOW: Duration = Duration::from_secs(5);
    let mut current = current();
    if let Some((_, old)) = current.take_if(|(shown, _)| *shown != label) {
        old.finish_and_clear();
    }
    let (_, bar) = current.get_or_insert_with(|| {
        let style = ProgressStyle::with_template(template).expect("a built-in template is valid");
        let bar = ProgressBar::new(total).with_style(style).with_prefix(label);
        if io::stderr().is_terminal() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        (label, bar)
    });
    let quarter = |done: u64| (done * 4).checked_div(total).unwrap_or(0);
    if bar.is_hidden() && bar.elapsed() > SLOW && quarter(done) > quarter(bar.position()) {
        let _ = writeln!(io::stderr(), "  {label}: {}%{cost}", quarter(done) * 25);
    }
    bar.set_message(cost);
    bar.set_length(total);
    bar.set_position(done);
}
