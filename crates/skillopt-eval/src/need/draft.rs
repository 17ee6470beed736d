//! The checks that one reply of a model stands for. A small model repairs a step more surely than
//! it writes a test, and often has the right text in the wrong form. The evidence decides.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use skillopt_store::text::{fold, one_line, pattern, words};

use super::NeedCheck;

/// A phrase of fewer bytes, such as "of the", may be in a repair by chance.
const PHRASE_BYTES: usize = 6;

/// A model's test of a need.
#[derive(Deserialize)]
pub(crate) struct Draft {
    pub test: String,
    pub value: String,
}

impl Draft {
    /// The test as it was written, if it can be run.
    pub fn written(&self) -> Option<NeedCheck> {
        self.with_value(&self.value)
    }

    fn with_value(&self, value: &str) -> Option<NeedCheck> {
        let value = match self.test.as_str() {
            _ if value.trim().is_empty() => return None,
            "max_words" => json!(value.trim().parse::<usize>().ok()?),
            "question" => json!(one_line(value)),
            _ => json!(value),
        };
        let check = serde_json::from_value(json!({"test": self.test, "value": value})).ok()?;
        let can_run = matches!(check, NeedCheck::Question(_)) || check.passes(&[]).is_some();
        can_run.then_some(check)
    }

    /// What to try, in order. `asked` is the need with its step, and `fixed` a repair of `faulty`.
    pub fn checks(&self, asked: &str, [faulty, fixed]: [&str; 2]) -> Vec<NeedCheck> {
        let unquoted = self.with_value(self.value.trim().trim_matches(['"', '\'', '`']));
        let added = addition(faulty.trim(), fixed.trim(), asked).map(NeedCheck::Contains);
        let mut checks = Vec::new();
        let shown = named(asked, faulty, fixed).chain(signs(faulty, fixed)).chain(self.core(asked));
        for check in [self.written(), unquoted, added].into_iter().flatten().chain(shown) {
            for check in placed(&check, asked).into_iter().chain([check]) {
                let is_new = !checks.contains(&check) && !is_particular(&check, asked, faulty);
                checks.extend(is_new.then_some(check));
            }
        }
        checks
    }

    /// The test cut down to the longest phrase that the need has too. The rest of a text that was
    /// copied from one repair is only that repair's wording.
    fn core(&self, need: &str) -> Option<NeedCheck> {
        let NeedCheck::Contains(text) = self.written()? else { return None };
        let (own, need, text) = (words(&text), words(need), fold(&text));
        let mut runs = (1..=own.len().min(need.len())).rev().flat_map(|count| own.windows(count));
        let run = runs.find(|run| need.windows(run.len()).any(|it| it == *run))?;
        // Chinese has no spaces between its words.
        let phrase = [run.join(" "), run.concat()].into_iter().find(|it| text.contains(it))?;
        (run.concat().len() >= PHRASE_BYTES).then_some(NeedCheck::Contains(phrase))
    }
}

/// The stricter form of a check for a text, if the need says where that must stand.
fn placed(check: &NeedCheck, need: &str) -> Option<NeedCheck> {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:start|begin)|开头"));
    static END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:end|ends|finish)\b|结尾|末尾"));
    let NeedCheck::Contains(text) = check else { return None };
    match (START.is_match(need), END.is_match(need)) {
        (true, false) => Some(NeedCheck::StartsWith(text.clone())),
        (false, true) => Some(NeedCheck::EndsWith(text.clone())),
        _ => None,
    }
}

/// Whether the check demands a word that only its example has, such as a file's name.
fn is_particular(check: &NeedCheck, need: &str, faulty: &str) -> bool {
    use NeedCheck::{Contains, EndsWith, StartsWith};
    let (StartsWith(text) | EndsWith(text) | Contains(text)) = check else { return false };
    let (need, faulty) = (words(need), words(faulty));
    words(text).iter().any(|word| faulty.contains(word) && !need.contains(word))
}

/// The checks for each text that the need spells out, in quotes or with a sign in it, and that the
/// repair takes out or brings in.
fn named<'a>(need: &'a str, faulty: &'a str, fixed: &'a str) -> impl Iterator<Item = NeedCheck> {
    static SPELT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:^|\s)(?:['"`“]([^'"`”]+)['"`”]|([-#@$/.]+\w[\w-]*|\w+[_:;][\w_:;]*))"#)
    });
    let spelt = SPELT.captures_iter(need).filter_map(|it| it.get(1).or(it.get(2)));
    spelt.map(|it| it.as_str().trim_end_matches([',', '.', ' '])).filter_map(|text| {
        match (faulty.contains(text), fixed.contains(text)) {
            (false, true) => Some(NeedCheck::Contains(text.into())),
            (true, false) => Some(NeedCheck::Lacks(text.into())),
            _ => None,
        }
    })
}

/// The checks for signs that only the repair has, but not those that any rewording may bring.
fn signs<'a>(faulty: &'a str, fixed: &'a str) -> impl Iterator<Item = NeedCheck> {
    static SIGN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"[-=<>#%@|&~^/"]{2,}|\p{Extended_Pictographic}"#));
    let new = SIGN.find_iter(fixed).map(|it| it.as_str()).filter(|it| !faulty.contains(it));
    let asks = ["?", "？"].into_iter().filter(|it| fixed.trim_end().ends_with(it));
    let ends = asks.map(|it| NeedCheck::EndsWith(it.into()));
    new.map(|it| NeedCheck::Contains(it.into())).chain(ends)
}

/// What a repair puts in, if it does nothing else and the need asks for no less. A bare mark comes
/// with the word before it.
fn addition(faulty: &str, fixed: &str, need: &str) -> Option<String> {
    let shared = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
    };
    let start = shared(&mut faulty.chars(), &mut fixed.chars());
    let (before, old, new) = (&faulty[..start], &faulty[start..], &fixed[start..]);
    let end = shared(&mut old.chars().rev(), &mut new.chars().rev());
    let (old, new) = (&old[..old.len() - end], &new[..new.len() - end]);
    let added = if old.is_empty() { new } else { &new[..new.find(old)?] };
    let (own, need) = (words(added), words(need));
    if added.trim().is_empty() || !own.iter().all(|word| need.contains(word)) {
        return None;
    }
    let word_start = before.trim_end().rfind(char::is_whitespace).map_or(0, |at| at + 1);
    let context = if own.is_empty() { before.get(word_start..)? } else { "" };
    Some(format!("{context}{added}").trim().trim_end_matches('.').into())
}

#[cfg(test)]
mod tests {
    use super::NeedCheck::{Contains, StartsWith};
    use super::*;

    fn checks(need: &str, [faulty, fixed]: [&str; 2], value: &str) -> Vec<NeedCheck> {
        Draft { test: "contains".into(), value: value.into() }.checks(need, [faulty, fixed])
    }

    #[test]
    fn a_text_is_also_tried_without_its_quotes_and_in_its_place() {
        let found = checks("Begin with Note:", ["Late.", "Note: it is late."], "`Note:`");
        assert_eq!(found[2..], [StartsWith("Note:".into()), Contains("Note:".into())]);
    }

    #[test]
    fn a_text_that_the_need_spells_out_is_tried_however_the_rest_was_reworded() {
        let need = "Say 'client' in place of 'customer', and tag it @sales.";
        let found = checks(need, ["The customer rang.", "Our client has called. @sales"], "");
        let lacks = NeedCheck::Lacks("customer".into());
        assert_eq!(found, [Contains("client".into()), lacks, Contains("@sales".into())]);
    }

    #[test]
    fn a_sentence_from_one_repair_is_also_tried_as_the_phrase_that_the_need_names() {
        for (need, sentence, phrase) in [
            ("Put a thank you in your mails.", "Thank you for your patience.", Some("thank you")),
            ("每次都要说谢谢", "谢谢您的耐心", Some("谢谢")),
            ("Name the source of the figure.", "Part of the census.", None),
        ] {
            let found = checks(need, ["Late.", &format!("Late. {sentence}")], sentence);
            let expected = [sentence].into_iter().chain(phrase).map(|it| Contains(it.into()));
            assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_sign_that_only_the_repair_has_is_tried_but_no_ordinary_punctuation() {
        let found = checks("Chain commands safely.", ["make; ls", "make all && ls, then"], "");
        assert_eq!(found, [Contains("&&".into())]);
    }

    #[test]
    fn a_repair_that_only_adds_something_shows_the_check() {
        let need = "Always use -n with cp.";
        assert_eq!(checks(need, ["cp a b", "cp -n a b"], "cp -n a"), [Contains("-n".into())]);
        assert_eq!(
            checks("Bracket ids in see", ["see 4", "see [4]"], "[4]"),
            [Contains("see [".into())]
        );
        assert_eq!(checks(need, ["cp a b", "sudo cp a b"], ""), []);
    }
}
