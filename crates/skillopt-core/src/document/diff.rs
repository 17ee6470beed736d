//! What differs between two versions, line ends and the `baseline_score` number aside.

use std::collections::BTreeSet;

use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};
use skillopt_eval::guard::Change;
use skillopt_store::markdown::without_bullet;

use super::Document;

/// Each line that is not blank, with the index of its section.
fn lines(document: &Document) -> (Vec<&str>, Vec<usize>) {
    let mut offset = 0;
    let placed = document.text().split_inclusive('\n').map(|line| {
        offset += line.len();
        (line.trim_end(), document.outline().section_at(offset - line.len()))
    });
    placed.filter(|(line, _)| !line.is_empty()).unzip()
}

impl Document {
    /// The lines that an edit adds and removes to make `new` of this.
    pub(crate) fn change_to(&self, new: &Self) -> Change {
        let (old, new) = (self, &new.with_score_text(self.score_text()));
        let ((old_lines, old_sections), (new_lines, new_sections)) = (lines(old), lines(new));
        let [old_keys, new_keys] = [&old_lines, &new_lines]
            .map(|lines| lines.iter().map(|line| without_bullet(line)).collect::<Vec<_>>());
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        let (mut sections, mut rewritten) = (BTreeSet::new(), 0);
        let title = |document: &Document, at: usize| document.outline().sections[at].title.clone();
        for op in capture_diff_slices(Algorithm::Patience, &old_keys, &new_keys) {
            let (tag, gone, came) = op.as_tag_tuple();
            if tag == DiffTag::Equal {
                continue;
            }
            rewritten += differing_chars(
                &old_lines[gone.clone()].concat(),
                &new_lines[came.clone()].concat(),
            );
            removed.extend(&old_lines[gone.clone()]);
            added.extend(&new_lines[came.clone()]);
            let [before, after] =
                [(old, &old_sections[gone]), (new, &new_sections[came])].map(|(document, at)| {
                    at.iter().map(|&at| title(document, at)).collect::<BTreeSet<_>>()
                });
            // A heading that is reworded is still one section.
            sections.extend(if after.len() > before.len() { after } else { before });
        }
        let [added, removed] = [added, removed].map(|lines: Vec<&str>| lines.join("\n"));
        Change { added, removed, rewritten, sections: sections.len() }
    }
}

/// The length of `old` between what it shares with `new` at both ends.
fn differing_chars(old: &str, new: &str) -> usize {
    let start = old.chars().zip(new.chars()).take_while(|(a, b)| a == b).count();
    let end = old.chars().rev().zip(new.chars().rev()).take_while(|(a, b)| a == b).count();
    old.chars().count().saturating_sub(start + end)
}

/// The change as people read it.
pub fn unified_diff(old: &Document, new: &Document) -> String {
    let [old, new] = [old, &new.with_score_text(old.score_text())]
        .map(|document| document.text().lines().flat_map(|line| [line, "\n"]).collect::<String>());
    TextDiff::from_lines(&old, &new).unified_diff().context_radius(2).to_string()
}
