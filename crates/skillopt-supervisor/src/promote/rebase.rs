//! Makes one item's change in a file that other items have changed since. A three-way merge would
//! refuse wherever two items touch neighbouring lines, as entries of a memory do.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::markdown::line_end;

/// `now` with the change from `from` to `to`, unless a line that this removes is no longer there.
pub fn rebase([from, to]: [&str; 2], now: &str) -> Option<String> {
    let end = line_end(now);
    let [from, to, mut lines] = [from, to, now].map(|text| text.lines().collect::<Vec<_>>());
    let mut places = vec![None; from.len()];
    for op in capture_diff_slices(Algorithm::Myers, &from, &lines) {
        if let (DiffTag::Equal, old, new) = op.as_tag_tuple() {
            old.zip(new).for_each(|(old, new)| places[old] = Some(new));
        }
    }
    let ops = capture_diff_slices(Algorithm::Myers, &from, &to);
    for op in ops.iter().rev().filter(|op| op.tag() != DiffTag::Equal) {
        let (_, old, new) = op.as_tag_tuple();
        let gone = places_of(&from[old.clone()], &places[old.clone()], &lines)?;
        let start = gone.first().copied().unwrap_or_else(|| gap(&places, old.start, lines.len()));
        // A heading stays if later entries have been put under it.
        let next = gone.last().map(|at| at + 1).filter(|at| !places.contains(&Some(*at)));
        let is_entry = |line: &str| !line.trim().is_empty() && !line.starts_with('#');
        let is_shared = next.and_then(|at| lines.get(at)).is_some_and(|line| is_entry(line));
        for at in gone.into_iter().rev() {
            if !is_shared || is_entry(lines[at]) {
                lines.remove(at);
            }
        }
        lines.splice(start..start, to[new].iter().copied());
    }
    Some(lines.into_iter().flat_map(|line| [line, end]).collect())
}

/// Where the `removed` lines now stand. Blank lines are all alike, so those at the edges are known
/// by what they adjoin.
fn places_of(removed: &[&str], places: &[Option<usize>], now: &[&str]) -> Option<Vec<usize>> {
    let is_blank = |line: &&&str| line.trim().is_empty();
    let mut pairs = removed.iter().zip(places);
    if pairs.any(|(line, place)| place.is_none() && !is_blank(&line)) {
        return None;
    }
    let lead = removed.iter().take_while(is_blank).count();
    let trail = removed[lead..].iter().rev().take_while(is_blank).count();
    let inner: Vec<_> = places[lead..removed.len() - trail].iter().flatten().copied().collect();
    let (Some(&first), Some(&last)) = (inner.first(), inner.last()) else {
        return Some(places.iter().flatten().copied().collect());
    };
    let lead = now[..first].iter().rev().take(lead).take_while(is_blank).count();
    let trail = now[last + 1..].iter().take(trail).take_while(is_blank).count();
    Some((first - lead..first).chain(inner).chain(last + 1..=last + trail).collect())
}

/// Where a line goes that stood before line `at`. Lines that were reworded since still precede it.
fn gap(places: &[Option<usize>], at: usize, end: usize) -> usize {
    let reworded = places[..at].iter().rev().take_while(|it| it.is_none()).count();
    let after_known = places[..at].iter().flatten().next_back().map_or(0, |at| at + 1);
    (after_known + reworded)
        .min(places[at..].iter().flatten().next().map_or(end, |at| *at).min(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_beside_a_later_one_is_taken_back_alone() {
        let change = ["- In Oslo\r\n- Rows\r\n", "- In Porto\r\n- Rows\r\n"];
        assert_eq!(
            rebase(change, "- In Oslo\r\n- Sails\r\n").unwrap(),
            "- In Porto\r\n- Sails\r\n"
        );
        assert_eq!(rebase(change, "- In Bergen\r\n- Rows\r\n"), None);
    }

    #[test]
    fn changes_are_taken_back_in_the_order_in_which_they_were_made() {
        let texts = ["- a\n", "- a\n\n## Ann\n- b\n", "- a\n\n## Ann\n- b\n\n## Bo\n- c\n"];
        let now = rebase([texts[1], texts[0]], texts[2]).unwrap();
        assert_eq!(rebase([texts[2], texts[1]], &now).unwrap(), texts[0]);
        let change = ["- Oslo\n- Cat\n", "- Oslo\n- Rows\n- Cat\n"];
        assert_eq!(rebase(change, "- Porto\n- Cat\n").unwrap(), "- Porto\n- Rows\n- Cat\n");
    }

    #[test]
    fn a_heading_goes_with_its_entry_unless_others_stand_under_it() {
        let change = ["- a\n\n## Ann\n- b\n", "- a\n"];
        assert_eq!(rebase(change, "- z\n\n## Ann\n- b\n").unwrap(), "- z\n");
        assert_eq!(rebase(change, "- a\n\n## Ann\n- b\n- c\n").unwrap(), "- a\n\n## Ann\n- c\n");
    }
}
