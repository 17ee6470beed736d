//! E-mail addresses and phone numbers.

use std::sync::LazyLock;

use regex::Regex;

use super::cursor::{ahead, behind, is_among, is_token_char, leading, starts_word, trailing};
use super::{Span, looks};

/// The e-mail addresses in `text`.
pub fn emails(text: &str) -> impl Iterator<Item = Span> {
    memchr::memchr_iter(b'@', text.as_bytes()).filter_map(|at| {
        let local = trailing(behind(text, at, 64), |c| is_token_char(c) || ".+%".contains(c));
        let local = local.trim_start_matches(['.', '+', '-']);
        let domain = leading(ahead(text, at + 1, 255), |c| is_token_char(c) || c == '.');
        let domain = domain.trim_end_matches(['.', '-', '_']);
        let (_, top) = domain.rsplit_once('.')?;
        let is_domain = top.len() >= 2 && top.chars().all(|c| c.is_ascii_alphabetic());
        let is_file = is_among(top, "png jpg jpeg gif svg webp js css json service");
        (is_domain && !is_file && !local.is_empty() && local != "git")
            .then(|| at - local.len()..at + 1 + domain.len())
    })
}

/// Digits in groups. Which of them are phone numbers is decided from the whole run, so that a part
/// of a longer number is never taken for one.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\+?\(?[0-9](?:(?:[ .-]|\)[ -]?| ?\()?[0-9]){6,}").expect("the pattern is valid")
});

static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
    let layouts = [
        r"\+[1-9](?:[ .()-]{0,2}[0-9]){7,14}", // international
        r"(?:1[ -])?(?:\([2-9][0-9]{2}\)[ -]?|[2-9][0-9]{2}[.-])[0-9]{3}[.-][0-9]{4}", // American
        r"(?:86[ -]?)?1[3-9][0-9][ -]?[0-9]{4}[ -]?[0-9]{4}", // Chinese mobile
        r"(?:0[1-9][0-9]{1,2}-|\(0[1-9][0-9]{1,2}\) ?)[0-9]{7,8}", // Chinese landline
        r"0[1-9][0-9]{1,2} [0-9]{3,4} [0-9]{4}|07[0-9]{3} [0-9]{6}", // British
    ];
    Regex::new(&format!("^(?:{})", layouts.join("|"))).expect("the pattern is valid")
});

/// The phone numbers in `text`.
pub fn phones(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    for run in NUMBER.find_iter(text) {
        let opens_aside = run.as_str().starts_with('(') && !run.as_str().contains(')');
        let mut start = run.start() + usize::from(opens_aside);
        // Several numbers may follow each other with a blank between.
        while let Some(span) = phone(text, start..run.end()) {
            start = run.end().min(span.end + 1);
            found.push(span);
        }
    }
    found
}

/// The phone number that the digits at `run` start with.
fn phone(text: &str, run: Span) -> Option<Span> {
    const LABELS: &str = "phone tel telephone mobile cell fax whatsapp 电话 手机 手机号 電話";
    let digits = &text[run.clone()];
    let before = behind(text, run.start, 32);
    let label = before.trim_end_matches([' ', ':', '：', '=', '"', '\\', '是']).to_lowercase();
    let is_labelled = LABELS.split(' ').any(|known| label.ends_with(known));
    let len = match LAYOUT.find(digits) {
        Some(number) => number.len(),
        None if is_labelled && (7..=20).contains(&digits.len()) => digits.len(),
        None => return None,
    };
    let (number, after) = (&digits[..len], &text[run.start + len..]);
    let joins = |c: char| "-_/.".contains(c);
    let continues = after.strip_prefix(joins).unwrap_or(after).starts_with(is_token_char);
    let is_part = !starts_word(text, run.start) || before.ends_with(joins) || continues;
    let is_id = label.ends_with("id") || label.ends_with('#');
    let plain = number.trim_start_matches('+');
    let is_date = plain.len() <= 10 && looks::is_date_or_version(plain);
    let is_decimal = plain.matches('.').count() == 1 && plain.parse::<f64>().is_ok();
    (!is_part && !is_id && !is_date && !is_decimal).then(|| run.start..run.start + len)
}
