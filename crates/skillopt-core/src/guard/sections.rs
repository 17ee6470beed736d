//! Keeps edits out of the sections that their owner has protected.

use skillopt_store::text::fold;

use super::{Guard, Refusal};
use crate::config::{self, nearest};
use crate::{Document, Result, Skill, Workspace};

impl Workspace {
    /// The live text, with the sections that the config lists protected too. A title listed for
    /// this very skill must be there, or a renamed section would lie open unnoticed.
    pub(crate) fn read_protected(&self, skill: &Skill) -> Result<Document> {
        let live = skill.read()?;
        let own = self.config.skills.get(skill.name()).map_or(&[][..], |own| &own.protect);
        let sections = &live.outline().sections;
        let Some(lost) = own.iter().find(|title| !sections.iter().any(|s| s.is_titled(title)))
        else {
            return Ok(live.protecting(&[own, &self.config.protect].concat()));
        };
        let folded: Vec<_> = sections.iter().map(|section| fold(&section.title)).collect();
        let near = nearest(lost, folded.iter().map(String::as_str));
        let hint = match near.and_then(|near| sections.iter().find(|s| s.is_titled(near))) {
            Some(section) => format!("did you mean `{}`?", section.title),
            None => "give a heading of its SKILL.md under `protect`, or take this one out".into(),
        };
        let cause = format!("the skill {} has no section `{lost}` to protect", skill.name());
        Err(config::invalid(self.root(), cause).with_hint(hint))
    }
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
mod tests {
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
