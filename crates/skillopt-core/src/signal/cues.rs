//! The kinds of cue, and the lists in `english.txt` and `chinese.txt` that define them.
//!
//! In those files `[name]` opens the list of one [`Cue`], and each line in it is a regular
//! expression that is tried on one clause. `name = …` defines what `<name>` stands for. `^` is the
//! clause's start, or the place after any `filler` words there. `_` is where a harmless phrase
//! stood. English cues match whole words only.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::Regex;
use skillopt_store::text;

/// A kind of thing that a clause can say. The lists give the details.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cue {
    Harmless,
    Supposes,
    Rejects,
    Doubts,
    Faults,
    Denies,
    Negates,
    Disparages,
    Persists,
    Expects,
    Retracts,
    Confronts,
    Replaces,
    Contrasts,
    Approves,
    Describes,
    Balks,
    Adds,
    Blames,
    Declines,
    Agrees,
    Owns,
    Apologises,
    Praises,
    Keeps,
    Thanks,
    Rules,
    Lasts,
    Continues,
    Extends,
    Refers,
    Joins,
    Turns,
    Asks,
    Proposes,
    Inquires,
    Inverts,
    Presents,
    Shows,
    Reports,
    Concedes,
    Checks,
    Closes,
}

const KINDS: usize = Cue::Closes as usize + 1;

impl Cue {
    /// Whether `clause` holds a cue of this kind, in either language.
    pub(super) fn is_in(self, clause: &str) -> bool {
        lists_for(clause).any(|list| list.regex(self).is_match(clause))
    }

    /// The part of `clause` before the first cue of this kind.
    pub(super) fn cut(self, clause: &str) -> &str {
        let starts = lists_for(clause).filter_map(|list| list.regex(self).find(clause));
        clause[..starts.map(|found| found.start()).min().unwrap_or(clause.len())].trim_end()
    }

    /// `clause` with `_` in place of each cue of this kind.
    pub(super) fn blank(self, clause: &str) -> String {
        lists_for(clause).fold(clause.to_owned(), |clause, list| {
            match list.regex(self).replace_all(&clause, "_") {
                Cow::Owned(blanked) => blanked,
                Cow::Borrowed(_) => clause,
            }
        })
    }
}

/// One language's cues. Each kind is compiled when it is first needed.
struct List {
    source: &'static str,
    boundary: &'static str,
    compiled: [OnceLock<Regex>; KINDS],
}

static ENGLISH: List = List::new(include_str!("english.txt"), r"(?-u:\b)");
static CHINESE: List = List::new(include_str!("chinese.txt"), "");

fn lists_for(clause: &str) -> impl Iterator<Item = &'static List> + use<> {
    let english = clause.is_ascii() || clause.contains(|c: char| c.is_ascii_alphabetic());
    let chinese = clause.contains(text::is_han);
    [english.then_some(&ENGLISH), chinese.then_some(&CHINESE)].into_iter().flatten()
}

impl List {
    const fn new(source: &'static str, boundary: &'static str) -> Self {
        Self { source, boundary, compiled: [const { OnceLock::new() }; KINDS] }
    }

    fn regex(&self, cue: Cue) -> &Regex {
        self.compiled[cue as usize].get_or_init(|| {
            Regex::new(&self.pattern(cue)).expect("the cue lists are compiled by a test")
        })
    }

    fn lines(&self) -> impl Iterator<Item = &'static str> {
        self.source.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    fn pattern(&self, cue: Cue) -> String {
        let heading = format!("[{cue:?}]").to_lowercase();
        let section = self.lines().skip_while(|&line| line != heading).skip(1);
        let (opening, anywhere): (Vec<_>, Vec<_>) = section
            .take_while(|line| !line.starts_with('['))
            .flat_map(alternatives)
            .partition(|pattern| pattern.starts_with('^'));
        // The fillers are written once for all openings, which keeps compiling cheap.
        let opening: Vec<_> = opening.iter().map(|pattern| &pattern[1..]).collect();
        let fillers =
            if matches!(cue, Cue::Joins | Cue::Balks | Cue::Adds) { "" } else { "<filler>*" };
        let opening = (!opening.is_empty()).then(|| format!("^{fillers}({})", opening.join("|")));
        let all: Vec<_> = opening.as_deref().into_iter().chain(anywhere).collect();

        let names = self.lines().map_while(|line| line.split_once(" = ")).collect::<Vec<_>>();
        let pattern = names.iter().rfold(all.join("|"), |pattern, (name, meaning)| {
            pattern.replace(&format!("<{name}>"), meaning)
        });
        format!("{0}(?:{1}){0}", self.boundary, pattern.replace('(', "(?:"))
    }
}

/// Splits a pattern at each `|` outside brackets.
fn alternatives(pattern: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    pattern.split(move |c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == '|' && depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::Cue::*;
    use super::*;
    use crate::signal::language::simplify;

    const ALL: [Cue; KINDS] = [
        Harmless, Supposes, Rejects, Doubts, Faults, Denies, Declines, Agrees, Owns, Apologises,
        Praises, Keeps, Thanks, Rules, Continues, Extends, Refers, Joins, Turns, Asks, Presents,
        Checks, Closes, Negates, Disparages, Persists, Expects, Retracts, Confronts, Replaces,
        Contrasts, Approves, Describes, Balks, Adds, Blames, Lasts, Reports, Concedes, Inquires,
        Proposes, Shows, Inverts,
    ];

    #[test]
    fn every_kind_compiles_in_both_languages() {
        for list in [&ENGLISH, &CHINESE] {
            assert_eq!(list.lines().filter(|line| line.starts_with('[')).count(), KINDS);
            for cue in ALL {
                let regex = list.regex(cue);
                assert!(!regex.as_str().contains('<'), "{cue:?} uses a name with no definition");
                assert!(!regex.is_match("zzz"), "{cue:?} is missing or matches anything");
            }
        }
    }

    #[test]
    fn cues_are_written_as_text_is_normalised() {
        for line in ENGLISH.lines().chain(CHINESE.lines()) {
            assert!(line.chars().all(|c| simplify(c) == c && c != '\'' && !c.is_uppercase()));
        }
    }
}
