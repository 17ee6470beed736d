//! Where an entry stands: the headings and entries above it, as in `People > Ann`.

use super::{prose, same};
use crate::topic::is_title_of_rules;

pub const UNDER: &str = " > ";

/// The headings and entries above a line, each with its depth.
#[derive(Default)]
pub struct Trail<'a>(Vec<(usize, &'a str)>);

impl<'a> Trail<'a> {
    /// Deeper than any heading, and less deep than any bullet.
    pub const LABEL: usize = 7;

    pub fn leave(&mut self, depth: usize) {
        self.0.retain(|(above, _)| *above < depth);
    }

    pub fn enter(&mut self, depth: usize, words: &'a str) {
        self.leave(depth);
        self.0.push((depth, words));
    }

    /// A file's title says nothing, where there is more.
    pub fn place(&self, has_title: bool) -> String {
        let has_more = self.0.get(1).is_some_and(|(depth, _)| *depth < Self::LABEL);
        let steps = self.0.iter().skip(usize::from(has_title && has_more));
        steps.map(|(_, words)| *words).collect::<Vec<_>>().join(UNDER)
    }
}

/// Whether the first heading is the only one of the top level, and only names the file.
pub fn has_title(text: &str) -> bool {
    let mut headings = prose(text).filter_map(|(_, _, heading)| heading);
    let is_title = |(level, title)| level == 1 && !is_title_of_rules(title);
    headings.next().is_some_and(is_title) && headings.all(|(level, _)| level > 1)
}

/// Whether `section` is `place`, or the end of it.
pub fn ends_in(place: &str, section: &str) -> bool {
    let starts = place.match_indices(UNDER).map(|(at, _)| at + UNDER.len());
    starts.chain([0]).any(|start| same(&place[start..], section))
}

/// The headings and entries in a place.
pub fn steps(place: &str) -> impl Iterator<Item = &str> {
    place.split(UNDER)
}
