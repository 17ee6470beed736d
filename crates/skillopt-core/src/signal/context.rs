//! What the request and the answer add to the reading of the next message.

use skillopt_store::text;

use super::Exchange;
use super::cues::Cue;
use super::language::{Language, simplify};
use super::prose::{Prose, head, tail};

/// How much of the request and of the answer is read.
const CONTEXT_BYTES: usize = 1_500;

/// What hosts write into a chat when the user stops a turn: Claude Code, Codex, OpenClaw.
const INTERRUPT_MARKS: [&str; 3] = [
    "[Request interrupted by user",
    "<turn_aborted>",
    "Note: The previous agent run was aborted by the user",
];

/// Words that are added to a request when it is repeated.
const URGING: [&str; 5] = ["please", "pls", "again", "just", "now"];
const URGING_HAN: &str = "请請啊吧";

/// Long words that say nothing of a topic.
const COMMON: &str = "about also been could does dont each from give have help here into just know \
    like make more much need only other please should show some tell than thank thanks that thats \
    their them then there these they this those today using very want were what whats when where \
    which will with would write your";

/// Characters that say nothing of a topic.
const COMMON_HAN: &str =
    "的了是我你您他她它们这那个一些在有和与吗呢吧啊请帮给下不么什怎如何可以能要就都也今天";

/// The kind of question with which an answer ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Question {
    /// "Did that work?"
    Check,
    /// "Anything else?"
    Courtesy,
    /// "Which city?", or "Shall I send it?"
    Real,
}

impl Exchange<'_> {
    /// Whether the user stopped the answer, as the host or the text tells.
    pub(super) fn was_stopped(&self) -> bool {
        let last_line = tail(self.answer, 200).trim_end().lines().next_back().unwrap_or_default();
        let marked = |text: &str| INTERRUPT_MARKS.iter().any(|mark| text.starts_with(mark));
        self.interrupted || marked(self.next_message) || marked(last_line)
    }

    /// The name in a next message such as `/stop`, `/stop@some_bot` or `$weekly-report`.
    pub(super) fn command(&self) -> Option<String> {
        let start = text::fold(head(self.next_message, 80));
        let name = start.strip_prefix(['/', '$'])?.split([' ', '\n', '\r', '@']).next()?;
        let plain = name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
        (plain && name.starts_with(char::is_alphabetic)).then(|| name.to_owned())
    }

    /// Whether the next message is the request once more. One changed word or number makes it
    /// another request, so quotations and pasted material count here.
    pub(super) fn is_repeat(&self) -> bool {
        let [request, next] = [self.request, self.next_message];
        let essence = |message: &str| {
            let folded = text::fold(message).replace(|c| URGING_HAN.contains(c), "");
            let words = folded.split(|c: char| c.is_whitespace() || ",!?;:。".contains(c));
            let words = words.map(|word| word.trim_end_matches('.').replace(['\'', '’'], ""));
            words.filter(|word| !URGING.contains(&word.as_str())).collect::<String>()
        };
        request == next
            || (next.len() <= CONTEXT_BYTES
                && request.len().abs_diff(next.len()) < 32
                && essence(request) == essence(next))
    }

    /// Whether the chat so far is in neither English nor Chinese.
    pub(super) fn is_foreign(&self) -> bool {
        let language = |text| Language::of(&Prose::of(head(text, 300)).without_material());
        let mut languages = [self.request, self.answer].into_iter().map(language);
        let is_clear =
            |language: &_| matches!(language, Language::EnglishOrChinese | Language::Other);
        languages.find(is_clear) == Some(Language::Other)
    }

    /// The question in the answer's last paragraph, if it has one.
    pub(super) fn question(&self) -> Option<Question> {
        let end = tail(self.answer, 240).trim_end();
        let end = end.rsplit("\n\n").next().filter(|end| end.contains(['?', '？']))?;
        let clause = Prose::of(end).clauses.into_iter().rfind(|clause| clause.end == '?')?;
        Some(if Cue::Checks.is_in(&clause.text) {
            Question::Check
        } else if Cue::Closes.is_in(&clause.text) {
            Question::Courtesy
        } else {
            Question::Real
        })
    }

    /// Whether the agent did the work itself, so that the user now looks at a result and not at
    /// advice. An agent that said nothing, or broke off at a colon, can only have acted.
    pub(super) fn agent_worked(&self) -> bool {
        let reports = |part| Prose::of(part).says(Cue::Reports);
        // Advice gives code to copy. An agent that has the files only points into them.
        let start = head(self.answer, 2 * CONTEXT_BYTES);
        let names_code = || start.contains('`') && !start.contains("```");
        let end = tail(self.answer, 400).rsplit("```").next().unwrap_or_default();
        self.used_tools
            || self.answer.is_empty()
            || self.answer.ends_with([':', '：'])
            || names_code()
            || reports(head(self.answer, 400))
            || (end.len() < self.answer.len() && reports(end))
    }

    /// Whether the answer gave the user something to run.
    pub(super) fn gave_code(&self) -> bool {
        head(self.answer, 8 * CONTEXT_BYTES).contains('`')
    }

    /// The share of the topic words in `next` that the request or the answer used, from 0 to 1.
    pub(super) fn overlap(&self, next: &Prose) -> f64 {
        const MOST_TERMS: usize = 32;
        let earlier = [self.request, self.answer].map(|text| head(text, CONTEXT_BYTES)).join("\n");
        let earlier: String = earlier.chars().map(|c| simplify(c.to_ascii_lowercase())).collect();
        let words = next.words().filter(|w| w.len() > 3 && !COMMON.split(' ').any(|c| c == *w));
        // A word's start stands in for its stem.
        let stems = words.map(|word| head(word.trim_end_matches('s'), 6));
        let pairs = next.clauses.iter().flat_map(|clause| han_pairs(&clause.text));
        let terms: Vec<_> = stems.chain(pairs).take(MOST_TERMS).collect();
        let shared = terms.iter().filter(|&term| earlier.contains(term)).count();
        shared as f64 / terms.len().max(1) as f64
    }
}

/// Whether `answer` opens by admitting a fault.
pub(super) fn apologises(answer: &str) -> bool {
    Prose::of(head(answer, 60)).says(Cue::Concedes)
}

/// Each two neighbouring Chinese characters, since most Chinese words have two.
fn han_pairs(clause: &str) -> impl Iterator<Item = &str> {
    const WIDTH: usize = '字'.len_utf8();
    let runs = clause.split(|c| !text::is_han(c) || COMMON_HAN.contains(c));
    runs.flat_map(|run| run.char_indices().filter_map(|(at, _)| run.get(at..at + 2 * WIDTH)))
}
