//! Picks a finding's need from those that were read into its moments. A model reads a single
//! remark too narrowly or wrongly now and then, and the other evidence shows which reading that was.

use skillopt_store::text::words;

use super::reader::SMALL_WORDS;

/// So many of the newest moments have a say.
const HEARD: usize = 12;
/// A word of so many letters also counts within a longer one, as `type` does in `untyped`.
const STEM: usize = 4;

/// The need whose words the user's quotes and the other needs bear out best. `read` has each moment's
/// quote and need, newest first. The oldest wins a tie, so that a wording changes only for a reason.
pub(super) fn best_supported<'a>(read: &[(&str, &'a str)]) -> Option<&'a str> {
    let read = &read[..read.len().min(HEARD)];
    let support = |at: usize| {
        let others = read.iter().enumerate().filter(|(other, _)| *other != at);
        let said = read.iter().map(|(quote, _)| *quote).chain(others.map(|(_, (_, need))| *need));
        let said: Vec<_> = said.flat_map(telling).collect();
        let own = telling(read[at].1);
        // One word is taken on credit, or the vaguest need would win.
        own.iter().filter(|word| is_among(word, &said)).count() as f64 / (own.len() + 1) as f64
    };
    (0..read.len()).max_by(|&a, &b| support(a).total_cmp(&support(b))).map(|at| read[at].1)
}

/// Whether a need has any word of the remark that it was read from.
pub(super) fn is_grounded(need: &str, quote: &str) -> bool {
    let said = telling(quote);
    telling(need).iter().any(|word| is_among(word, &said))
}

fn telling(text: &str) -> Vec<String> {
    let is_small = |word: &String| word == "always" || SMALL_WORDS.split(' ').any(|it| it == word);
    words(text).into_iter().filter(|word| !is_small(word)).collect()
}

fn is_among(word: &str, said: &[String]) -> bool {
    let within = |part: &str, whole: &str| part.len() >= STEM && whole.contains(part);
    said.iter().any(|it| it == word || within(word, it) || within(it, word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_that_nothing_else_bears_out_loses() {
        let narrow = ("That is no use on my map.", "Describe the depot and its distance.");
        let right = ("My map is metric, in kilometres.", "Give each distance in kilometres.");
        assert_eq!(best_supported(&[narrow, right]), Some(right.1));
        assert_eq!(best_supported(&[right, narrow]), Some(right.1));
    }

    #[test]
    fn the_oldest_of_equal_wordings_stays() {
        let read = [("Too long.", "Be brief, please."), ("Too long.", "Be brief.")];
        assert_eq!(best_supported(&read), Some("Be brief."));
    }
}
