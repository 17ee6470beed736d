//! Shows the guards a skill's text, and what an edit does to its protected parts.

use skillopt_eval::case::Case;
use skillopt_eval::guard::{Candidate, Guard, Guards, Refusal};

use super::Document;

impl Document {
    /// The guards for edits of this text. Earlier rounds added `own_lines`.
    pub(crate) fn guards<'a>(&'a self, cases: &'a [Case], own_lines: Vec<String>) -> Guards<'a> {
        Guards::new(self.text(), self.body(), cases, own_lines)
    }

    /// `edited`, as a replacement for this text.
    pub(crate) fn candidate<'a>(&self, edited: &'a Self) -> Candidate<'a> {
        // Text outside the section can make it unreadable too, by looking like another.
        let measures = |it: &Self| (protected_parts(it), it.tuning().is_ok());
        let touches_protected = match measures(self) == measures(edited) {
            true => check_protected(self, edited).err().map(|refusal| refusal.why),
            false => Some("it changes the frontmatter or the self-optimization section".into()),
        };
        let (text, body) = (edited.text(), edited.body());
        Candidate { text, body, change: self.change_to(edited), touches_protected }
    }
}

/// The lines of each protected part.
fn protected_parts(document: &Document) -> Vec<Vec<String>> {
    let document = document.with_score_text(Some("0"));
    let parts = document.outline().protected().map(|range| {
        let lines = document.text()[range].lines().map(str::trim_end);
        lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
    });
    parts.collect()
}

/// Refuses a text in which the protected sections of `live` are not as they were.
pub fn check_protected(live: &Document, other: &Document) -> Result<(), Refusal> {
    let other = other.with_score_text(live.score_text()).protecting(&live.outline().listed);
    let (before, after) = (protected_lines(live), protected_lines(&other));
    let why = match before.iter().find(|section| !after.contains(section)) {
        Some((title, _)) => format!("it changes a protected section ({title})"),
        None if before != after => "it changes which sections are protected".into(),
        None => return Ok(()),
    };
    Err(Refusal::new(Guard::Protected, why))
}

fn protected_lines(document: &Document) -> Vec<(&str, Vec<&str>)> {
    let lines = |range: std::ops::Range<usize>| {
        document.text()[range].lines().map(str::trim_end).filter(|line| !line.is_empty()).collect()
    };
    document.outline().protected_sections().map(|(title, range)| (title, lines(range))).collect()
}

#[cfg(test)]
mod origin_tests;
#[cfg(test)]
mod tests;

#[cfg(test)]
mod section_tests {
    use super::*;

    const SKILL: &str = "# News\n## Steps\nRead.\n## Legal\n<!-- skillopt: protect -->\nCite.\n\
                         ### Quotes\nShort.\n## Tone of voice\nDry.\n## Links\nNone.\n";

    fn refusal(old: &str, new: &str) -> Option<String> {
        let [live, other] = [SKILL.to_owned(), SKILL.replace(old, new)]
            .map(|text| Document::from_bytes(text.as_bytes()).unwrap());
        check_protected(&live.protecting(&["tone of Voice".into()]), &other).err().map(|r| r.why)
    }

    #[test]
    fn no_way_of_changing_a_protected_section_passes() {
        for (old, new, named) in [
            ("Cite.", "Cite twice.", "(Legal)"),
            ("Short.", "Short.\n### More\nMore.", "(Legal)"),
            ("<!-- skillopt: protect -->\n", "", "(Legal)"),
            ("### Quotes", "## Quotes", "(Legal)"),
            ("Read.\n", "Read.\n<!--\n", "(Legal)"),
            ("Dry.", "Warm.", "(Tone of voice)"),
            ("## Tone of voice", "## Tone", "(Tone of voice)"),
            ("None.", "None.\n## Tone of voice\nWarm.", "which sections"),
            ("Read.", "<!-- skillopt: protect -->\nRead.", "which sections"),
        ] {
            assert!(refusal(old, new).is_some_and(|why| why.contains(named)), "{new}");
        }
    }

    #[test]
    fn a_heading_is_protected_whatever_space_follows_its_marks() {
        for space in ["\u{a0}", "\u{3000}"] {
            let live = SKILL.replace("## Tone", &format!("##{space}Tone"));
            let [live, other] = [live.clone(), live.replace("Dry.", "Warm.")]
                .map(|text| Document::from_bytes(text.as_bytes()).unwrap());
            assert!(check_protected(&live.protecting(&["Tone of voice".into()]), &other).is_err());
        }
    }

    #[test]
    fn the_rest_stays_open() {
        for (old, new) in [("Read.", "Read all."), ("Dry.", "Dry.\n## New\nx"), ("\n", "\r\n")] {
            assert_eq!(refusal(old, new), None, "{new}");
        }
    }
}
