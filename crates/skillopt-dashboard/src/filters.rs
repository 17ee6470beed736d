//! Numbers, times and names as people read them.

use chrono::{DateTime, Datelike, Local, TimeDelta, Utc};
use minijinja::{Environment, HtmlEscape, Value};
use skillopt_core::Signal;
use skillopt_store::hint::Folders;
use skillopt_store::text::{count, is_chinese, one_line, printable, shorten};

/// Best first.
pub const SIGNALS: [Signal; 4] =
    [Signal::Praise, Signal::Satisfied, Signal::FollowUpQuestion, Signal::Negative];
const NONE: &str = "–";

pub fn add(engine: &mut Environment<'_>, folders: Folders) {
    engine.add_global("SIGNALS", SIGNALS.map(Signal::as_str).to_vec());
    engine.add_function("share", share);
    engine.add_filter("score", |n: Option<f64>| n.map_or(NONE.into(), |n| format!("{n:.2}")));
    engine.add_filter("percent", |n: Option<f64>| n.map_or(NONE.into(), percent));
    engine.add_filter("signed", signed);
    engine.add_filter("points", points);
    engine.add_filter("tone", tone);
    engine.add_filter("grouped", grouped);
    engine.add_filter("counted", counted);
    engine.add_filter("reaction", |name: &str| reaction(name.parse().ok()));
    engine.add_filter("lang", |text: &str| if is_chinese(text) { "zh-Hans" } else { "en" });
    engine.add_filter("brief", |text: &str| shorten(&one_line(text), 28).into_owned());
    engine.add_filter("coded", coded);
    let for_commands = folders.clone();
    engine.add_filter("command", move |text: &str| for_commands.in_command(text));
    engine.add_filter("hint", move |text: &str| coded(&folders.in_message(&sentence(text))));
    engine.add_filter("time", |at: &str| at.parse().map(time).unwrap_or_default());
    engine
        .add_filter("ago", |at: &str| at.parse().map(|at| ago(at, Utc::now())).unwrap_or_default());
}

pub fn reaction(signal: Option<Signal>) -> &'static str {
    match signal {
        Some(Signal::Praise) => "praised",
        Some(Signal::Satisfied) => "moved on",
        Some(Signal::FollowUpQuestion) => "asked for more",
        Some(Signal::Negative) => "corrected",
        _ => "no reaction",
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// How much of a bar is filled, in percent. A limit of nothing is always reached.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 100.0).min(100.0).ceil() } else { 100.0 }
}

/// A change that is too small to show has no direction.
pub fn tone(change: f64) -> &'static str {
    match change {
        0.005.. => "good",
        ..=-0.005 => "bad",
        _ => "quiet",
    }
}

fn signed(change: f64) -> String {
    match tone(change) {
        "quiet" => "0.00".into(),
        _ => format!("{change:+.2}").replace('-', "−"),
    }
}

/// A change in a share, in percentage points.
fn points(change: f64) -> String {
    match tone(change) {
        "quiet" => "0".into(),
        _ => format!("{:+.0}", change * 100.0).replace('-', "−"),
    }
}

fn grouped(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1_000), number % 1_000),
    }
}

fn counted(number: usize, noun: &str) -> String {
    count(number, noun).replacen(&number.to_string(), &grouped(number as u64), 1)
}

/// A part of a terminal's line, on its own.
pub fn sentence(text: &str) -> String {
    let mut text = text.trim_end_matches('.').to_owned() + ".";
    text.get_mut(..1).map(str::make_ascii_uppercase);
    text
}

/// One of our own messages, with its `commands` set as code.
fn coded(text: &str) -> Value {
    let text = printable(text);
    let parts: Vec<_> = text.split('`').collect();
    let html = parts.iter().enumerate().map(|(at, part)| match at % 2 {
        0 => HtmlEscape(part).to_string(),
        _ if at + 1 == parts.len() => format!("`{}", HtmlEscape(part)),
        _ => format!("<code>{}</code>", HtmlEscape(part)),
    });
    Value::from_safe_string(html.collect::<String>().replace("&#x2f;", "/"))
}

pub fn day(at: DateTime<Utc>) -> String {
    at.with_timezone(&Local).format("%b %-d").to_string()
}

fn time(at: DateTime<Utc>) -> String {
    at.with_timezone(&Local).format("%Y-%m-%d %H:%M").to_string()
}

fn ago(at: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let age = now - at;
    match age.num_minutes() {
        0 => "just now".into(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        60..1_440 => format!("{} ago", count(age.num_hours() as usize, "hour")),
        1_440.. if age < TimeDelta::days(7) => {
            format!("{} ago", count(age.num_days() as usize, "day"))
        }
        _ if at.year() == now.year() => day(at),
        _ => at.with_timezone(&Local).format("%b %-d, %Y").to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_people_write_them() {
        assert_eq!([0.124, -0.3, -0.001].map(signed), ["+0.12", "−0.30", "0.00"]);
        assert_eq!([0.124, -0.3, -0.001].map(points), ["+12", "−30", "0"]);
        assert_eq!([999, 2_000_050].map(grouped), ["999", "2,000,050"]);
        assert_eq!([counted(1, "case"), counted(1_200, "case")], ["1 case", "1,200 cases"]);
        assert_eq!([share(1.0, 4.0), share(9.0, 4.0), share(0.0, 0.0)], [25.0, 100.0, 100.0]);
    }

    #[test]
    fn a_time_in_the_future_is_not_called_past() {
        let now: DateTime<Utc> = "2026-06-15T12:00:00Z".parse().unwrap();
        let shown = [0, 5, 61, 3_000].map(|minutes| ago(now - TimeDelta::minutes(minutes), now));
        assert_eq!(shown, ["just now", "5 min ago", "1 hour ago", "2 days ago"]);
        assert!(ago(now + TimeDelta::days(2), now).starts_with("Jun "));
    }

    #[test]
    fn only_our_own_tags_come_out_of_a_message() {
        let html = coded("run `<b>\u{202e}` or `<i>").to_string();
        assert_eq!(html, "run <code>&lt;b&gt;\u{fffd}</code> or `&lt;i&gt;");
    }
}
