//! History as a model reads it, and the labels by which the model cites it.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_core::{Case, Signal};
use skillopt_model::prompt;
use skillopt_store::text::{estimate_tokens, fold, is_chinese, is_han, one_line, shorten, words};

use super::Analyst;
use super::methods::Moments;
use crate::pattern;
use crate::source::{Kind, Record};

/// A finding can keep no more than a part of these anyway.
const MAX_PAGE_RECORDS: usize = 150;
const PAGE_MOMENTS: usize = 16;
const SHOWN_CALLS: usize = 12;

/// How much of a turn a question needs.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Whole,
    /// Only what the user typed.
    Words,
}

impl Analyst<'_> {
    /// A page counts as read only when all its moments are, so it has few of them.
    pub(super) fn pages<'r>(
        &self,
        records: &'r [Record],
        moments: &Moments<'_>,
    ) -> Vec<&'r [Record]> {
        let size = |record: &Record| {
            let for_moments =
                moments.on(std::slice::from_ref(record)).len() * self.page_tokens / PAGE_MOMENTS;
            estimate_tokens(&self.show(record, View::Whole)).max(for_moments)
        };
        split(records, self.page_tokens, MAX_PAGE_RECORDS, size)
    }

    /// The `records` under their labels, in no more than a page's tokens.
    pub(super) fn work<'r>(
        &self,
        records: impl IntoIterator<Item = &'r Record>,
        view: View,
    ) -> String {
        let mut texts: Vec<_> = records.into_iter().map(|record| self.show(record, view)).collect();
        prompt::fit(&mut texts, self.page_tokens);
        let labelled = texts.iter().zip(1..).map(|(text, number)| format!("T{number}{text}"));
        labelled.collect::<Vec<_>>().join("\n\n")
    }

    fn show(&self, Record { kind, case, .. }: &Record, view: View) -> String {
        let unit = if self.is_compact { 50 } else { 200 };
        // Secrets go first: half a key no longer looks like one.
        let cut = |text: &str, units: usize| one_line(&shorten(&self.redacted(text), units * unit));
        let date =
            case.timestamp.filter(|_| !self.is_compact).map(|time| time.format(" %F").to_string());
        let mut lines = vec![date.unwrap_or_default()];
        if *kind != Kind::Turn {
            return format!("{}\nNote: {}", lines[0], one_line(&case.input));
        }
        lines.push(format!("User: {}", cut(&case.input, 6)));
        if view == View::Words {
            let said = case.user_followup.as_deref().filter(|_| case.is_complaint());
            lines.extend(said.map(|said| format!("User, then: {}", cut(said, 3))));
        } else {
            let failed = case.tool_calls.iter().skip(SHOWN_CALLS).filter(|call| call.error).take(3);
            for call in case.tool_calls.iter().take(SHOWN_CALLS).chain(failed) {
                let fault = if call.error {
                    format!(" FAILED: {}", cut(&call.result, 1))
                } else {
                    String::new()
                };
                lines.push(format!(
                    "Tool: {} {}{fault}",
                    call.name,
                    cut(&call.arguments.to_string(), 1)
                ));
            }
            if case.tool_calls.len() > SHOWN_CALLS {
                lines.push(format!("({} tool calls in all)", case.tool_calls.len()));
            }
            lines.push(format!("Agent: {}", cut(&case.output, 3)));
            if let Some(signal) = case.user_signal.filter(|signal| *signal != Signal::Satisfied) {
                let said = case.user_followup.as_deref().unwrap_or("(stopped the agent)");
                lines.push(format!("Reaction ({signal}): {}", cut(said, 3)));
            }
        }
        lines.join("\n")
    }
}

/// Runs of `all` that each fit `tokens`, or are one item that does not.
pub fn split<T>(all: &[T], tokens: usize, most: usize, size: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let (mut runs, mut start, mut used) = (Vec::new(), 0, 0);
    for (at, item) in all.iter().enumerate() {
        let size = size(item) + 3;
        if at > start && (used + size > tokens || at - start >= most) {
            runs.push(&all[start..at]);
            (start, used) = (at, 0);
        }
        used += size;
    }
    runs.extend((start < all.len()).then(|| &all[start..]));
    runs
}

/// As many of `lines` as fit `tokens`.
pub fn list(lines: impl IntoIterator<Item = String>, mut tokens: usize) -> String {
    let fits = |line: &String| {
        tokens.checked_sub(estimate_tokens(line) + 1).map(|left| tokens = left).is_some()
    };
    lines.into_iter().take_while(fits).collect::<Vec<_>>().join("\n")
}

pub fn language<'a>(texts: impl IntoIterator<Item = &'a str>) -> &'static str {
    let sample: String = texts.into_iter().flat_map(|text| text.chars().take(200)).collect();
    match is_chinese(&sample) {
        true => "Chinese",
        false if sample.is_ascii() => "English",
        false => "the language that the user writes in",
    }
}

/// The places, counted from 0, of the labels with this letter in a model's `evidence`.
pub fn labels(evidence: &str, letter: char) -> Vec<usize> {
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([a-z]?)(\d{1,6})(?: ?[-–~] ?[a-z]?(\d{1,6}))?"));
    let mut places = Vec::new();
    for label in LABEL.captures_iter(&fold(evidence)) {
        let number = |at| label.get(at).and_then(|digits| digits.as_str().parse::<usize>().ok());
        if let Some(first) = number(2).filter(|_| label[1].chars().next().unwrap_or('t') == letter)
        {
            let last = number(3).unwrap_or(first).min(first + MAX_PAGE_RECORDS);
            places.extend((first..=last).filter_map(|number| number.checked_sub(1)));
        }
    }
    places.sort_unstable();
    places.dedup();
    places
}

/// The words that tell a text from others: English ones by their stems, Chinese in pairs.
pub fn stems(text: &str) -> HashSet<String> {
    const COMMON: &str = "a an and are as at be but by can do does for from had has have how i if \
        in is it its me my no not now of on or our please s so that the their them then there they \
        this to us use user users uses using was we were what when which why will with you your \
        agent task tasks 用户 使用 任务 可以 我们 这个 一个 现在 需要";
    let all = words(text);
    let pairs = all.windows(2).filter(|pair| pair.iter().all(|word| word.starts_with(is_han)));
    let single = all.iter().filter(|word| !word.starts_with(is_han)).cloned();
    let telling =
        single.chain(pairs.map(<[_]>::concat)).filter(|word| !COMMON.split(' ').any(|c| c == word));
    telling.map(|word| word.chars().take(4).collect()).collect()
}

/// All that a person typed in a turn, or the text of a note.
pub fn typed(case: &Case) -> String {
    let reaction =
        case.user_followup.as_deref().filter(|_| case.user_signal != Some(Signal::Satisfied));
    format!("{}\n{}", case.input, reaction.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_read_however_a_model_lists_them() {
        assert_eq!(labels("T1, t3 and T5-T6; P2 E9", 't'), [0, 2, 4, 5]);
        assert_eq!(labels("Ｔ２、4, T0, P2", 't'), [1, 3]);
        assert_eq!(labels("T1 P2", 'p'), [1]);
    }

    #[test]
    fn only_telling_words_are_shared() {
        let share = |a, b| !stems(a).is_disjoint(&stems(b));
        assert!(
            share("Editing several files", "edit the file") && share("喜欢简洁回复", "请简洁一点")
        );
        assert!(
            !share("The user is in Oslo", "What is the time?") && !share("用户养猫", "用户很忙")
        );
    }

    #[test]
    fn pages_hold_everything_once() {
        let sizes = [10, 10, 500, 10, 10, 10];
        let pages = split(&sizes, 40, 2, |&size| size);
        assert_eq!(pages, [&[10, 10][..], &[500], &[10, 10], &[10]]);
    }
}
