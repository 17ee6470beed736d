//! A unified diff as numbered lines, with the changed words of a rewritten line marked.

use serde::Serialize;
use skillopt_store::text::one_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Same,
    Added,
    Removed,
    /// Lines are left out here.
    Gap,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Line<'a> {
    kind: Kind,
    /// In the old text if it was removed, and else in the new.
    number: usize,
    /// Before the marked words, those, and after them.
    parts: [&'a str; 3],
}

pub fn lines(diff: &str) -> Vec<Line<'_>> {
    let (mut lines, mut old, mut new) = (Vec::new(), 1, 1);
    for line in diff.lines() {
        let (kind, number) = match line.as_bytes().first() {
            Some(b'@') => {
                let start = |sign| line.split(sign).nth(1)?.split([',', ' ']).next()?.parse().ok();
                (old, new) = (start('-').unwrap_or(old), start('+').unwrap_or(new));
                lines.extend(lines.first().map(|_| Line {
                    kind: Kind::Gap,
                    number: 0,
                    parts: [""; 3],
                }));
                continue;
            }
            Some(b'+') => (Kind::Added, new),
            Some(b'-') => (Kind::Removed, old),
            _ => (Kind::Same, new),
        };
        old += usize::from(kind != Kind::Added);
        new += usize::from(kind != Kind::Removed);
        lines.push(Line { kind, number, parts: [line.get(1..).unwrap_or(line), "", ""] });
    }
    for run in lines.split_mut(|line| matches!(line.kind, Kind::Same | Kind::Gap)) {
        if let [old, new] = run
            && (old.kind, new.kind) == (Kind::Removed, Kind::Added)
        {
            [old.parts, new.parts] = marked(old.parts[0], new.parts[0]);
        }
    }
    lines
}

/// An edit in a line: the start of what it adds, or else of what it removes.
pub fn gist(diff: &str) -> Option<String> {
    [('+', "Adds"), ('-', "Removes")].into_iter().find_map(|(sign, verb)| {
        let changed: Vec<_> = diff.lines().filter_map(|line| line.strip_prefix(sign)).collect();
        let text = one_line(&changed.join(" "));
        let start: String = text.chars().take(160).collect();
        let more = if start == text { "" } else { "…" };
        (!text.is_empty()).then(|| format!("{verb} “{start}{more}”"))
    })
}

/// One passage in the place of another. Either may be empty.
pub fn replacing<'a>(old: &'a str, new: &'a str) -> Vec<Line<'a>> {
    let side = |kind, text: &'a str| {
        text.lines().zip(1..).map(move |(line, number)| Line {
            kind,
            number,
            parts: [line, "", ""],
        })
    };
    side(Kind::Removed, old).chain(side(Kind::Added, new)).collect()
}

/// Both lines, cut where they begin and cease to differ. Lines with little in common stay whole.
fn marked<'a>(old: &'a str, new: &'a str) -> [[&'a str; 3]; 2] {
    let words = |text: &'a str| text.split_inclusive(|c: char| !c.is_ascii_alphanumeric());
    let shared = |(a, b): (&str, &str)| (a == b).then_some(a.len());
    let start: usize = words(old).zip(words(new)).map_while(shared).sum();
    let end: usize =
        words(&old[start..]).rev().zip(words(&new[start..]).rev()).map_while(shared).sum();
    let is_alike = 3 * (start + end) >= old.len().min(new.len());
    [old, new].map(|text| match is_alike {
        true => [&text[..start], &text[start..text.len() - end], &text[text.len() - end..]],
        false => [text, "", ""],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_from_their_hunk_and_a_rewritten_one_shows_its_new_words() {
        let diff = "@@ -4,2 +4,2 @@\n Steps\n-1. Be brief here.\n+1. Be briefer here.\n\
                    @@ -20 +20,2 @@\n 总结\n+- 写出数字\n";
        let shown: Vec<_> = lines(diff).into_iter().map(|l| (l.kind, l.number, l.parts)).collect();
        let expected = [
            (Kind::Same, 4, ["Steps", "", ""]),
            (Kind::Removed, 5, ["1. Be ", "brief ", "here."]),
            (Kind::Added, 5, ["1. Be ", "briefer ", "here."]),
            (Kind::Gap, 0, ["", "", ""]),
            (Kind::Same, 20, ["总结", "", ""]),
            (Kind::Added, 21, ["- 写出数字", "", ""]),
        ];
        assert_eq!(shown, expected);
    }

    #[test]
    fn the_gist_is_what_an_edit_adds_or_else_removes() {
        let gists =
            ["@@ -1 +1,2 @@\n-Old\n+New\n+ rule\n", " Same\n-Old\n+\n", " Same\n"].map(gist);
        assert_eq!(gists, [Some("Adds “New rule”".into()), Some("Removes “Old”".into()), None]);
    }

    #[test]
    fn chinese_is_marked_by_the_character() {
        assert_eq!(marked("每类写一句话", "每类写两句话")[1], ["每类写", "两", "句话"]);
        assert_eq!(marked("one thing", "another matter")[1], ["another matter", "", ""]);
    }
}
