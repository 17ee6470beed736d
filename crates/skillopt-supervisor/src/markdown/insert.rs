//! Adds a bullet where a plan's `section` says.

use skillopt_store::markdown::BULLET;

use super::place::{Trail, UNDER, ends_in, has_title};
use super::{Entry, entries, line_end, prose, same, splice, with_section};

/// Where a new bullet goes.
struct Spot {
    /// The place that it would have.
    place: String,
    /// It follows the last words before this offset.
    before: usize,
    indent: String,
}

/// The end of each heading's own lines.
fn under_headings(text: &str) -> Vec<Spot> {
    let (mut trail, has_title) = (Trail::default(), has_title(text));
    let mut spots: Vec<Spot> = Vec::new();
    for (start, line, heading) in prose(text) {
        if let Some(last) = spots.last_mut().filter(|_| heading.is_some() || line.trim() == "---") {
            last.before = last.before.min(start);
        }
        if let Some((level, title)) = heading {
            trail.enter(level, title);
            spots.push(Spot {
                place: trail.place(has_title),
                before: text.len(),
                indent: "".into(),
            });
        }
    }
    spots
}

/// The end of the entries under each entry that `section` can mean.
fn under_entries(text: &str, section: &str) -> Vec<Spot> {
    let all = entries(text);
    let spot = |(at, owner): (usize, &Entry)| {
        let place = format!("{}{UNDER}{}", owner.place, owner.text);
        let place = place.strip_prefix(UNDER).unwrap_or(&place).to_owned();
        if !ends_in(&place, section) {
            return None;
        }
        let below: Vec<_> =
            all[at + 1..].iter().take_while(|it| it.place.starts_with(&place)).collect();
        let line = &text[below.first().unwrap_or(&owner).lines.clone()];
        let step = if below.is_empty() && BULLET.is_match(line) { "  " } else { "" };
        let indent = format!("{}{step}", &line[..line.len() - line.trim_start().len()]);
        Some(Spot { place, before: below.last().unwrap_or(&owner).lines.end, indent })
    };
    all.iter().enumerate().filter_map(spot).collect()
}

/// `text` with a bullet at the end of `section`, which is added if need be, or of the whole text.
/// There is none if `section` can mean several places.
pub fn with_bullet(text: &str, section: &str, words: &str) -> Option<String> {
    if section.is_empty() {
        return Some(with_line(text, text.len(), &format!("- {words}")));
    }
    let mut spots = under_headings(text);
    spots.retain(|spot| ends_in(&spot.place, section));
    if spots.is_empty() {
        spots = under_entries(text, section);
    }
    if spots.iter().any(|spot| same(&spot.place, section)) {
        spots.retain(|spot| same(&spot.place, section));
    }
    let Some(Spot { place, before, indent }) = spots.first() else {
        return Some(with_section(text, section, &format!("- {words}")));
    };
    let is_clear = spots.iter().all(|spot| spot.place == *place);
    is_clear.then(|| with_line(text, *before, &format!("{indent}- {words}")))
}

/// `text` with `line` after its last words before the offset `at`.
fn with_line(text: &str, at: usize, line: &str) -> String {
    let (last, end) = (text[..at].trim_end().len(), line_end(text));
    match text[last..at].find('\n') {
        _ if last == 0 => format!("{line}{end}{text}"),
        Some(gap) => splice(text, last + gap + 1..last + gap + 1, &format!("{line}{end}")),
        None => splice(text, at..at, &format!("{end}{line}{end}")),
    }
}
