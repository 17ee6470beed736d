//! What holds for every skill and every edit. The property tests and `fuzz/` check it, and no other
//! build has it.

use crate::Document;
use crate::config::metric::Method;
use crate::document::Edit;

/// Checks a skill, a passage or title, and a new text, which unit separators part.
#[cfg(fuzzing)]
pub fn fuzz(data: &[u8]) {
    let mut parts = data.splitn(3, |&byte| byte == 0x1f);
    let bytes = parts.next().unwrap_or_default();
    let Ok(live) = Document::from_bytes(bytes) else { return };
    document(&live, bytes);
    let some_line = live.text().lines().nth(data.len() % 23).unwrap_or_default();
    let mut next = |usual: &str| parts.next().map_or(usual.into(), String::from_utf8_lossy).into();
    let (find, text): (String, String) = (next(some_line), next("Be brief."));
    edit(&live, &Edit::Insert { section: find.clone(), text: text.clone() });
    edit(
        &live,
        &Edit::Replace { find, text: if data.len().is_multiple_of(2) { text } else { "".into() } },
    );
}

/// `skill` was read from `bytes`.
pub(crate) fn document(skill: &Document, bytes: &[u8]) {
    assert_eq!(skill.to_bytes(), bytes);
    let (text, outline) = (skill.text(), skill.outline());
    let mut at = outline.frontmatter.end;
    for section in &outline.sections {
        assert_eq!(section.range.start, at, "the sections have a gap or overlap");
        assert!(text.get(section.body_start..section.range.end).is_some(), "{section:?}");
        at = section.range.end;
    }
    assert_eq!(at, text.len());

    if let Ok(tuning) = skill.tuning() {
        let scores = [tuning.baseline_score, tuning.target_score];
        assert!(scores.iter().flatten().all(|score| (0.0..=1.0).contains(score)));
        let weight: f64 = tuning.metrics.iter().map(|metric| metric.weight()).sum();
        assert!(tuning.metrics.is_empty() || (weight - 1.0).abs() < 1e-9, "{tuning:?}");
        assert!(!tuning.metrics.iter().any(|m| matches!(m.method(), Method::Command(_))));
        assert_eq!(measured_by(&skill.with_score(Some(0.5))), measured_by(skill));
    }
    let scored = skill.with_score(Some(0.5));
    assert_eq!(scored.version(), skill.version());
    assert_eq!(&scored.with_score_text(skill.score_text()), skill);

    if !text.contains('\r') {
        let crlf = skill.with_text(text.replace('\n', "\r\n"));
        assert_eq!(measured_by(&crlf), measured_by(skill));
        assert_eq!(crlf.protected_titles(), skill.protected_titles());
    }
}

/// If `edit` fits `live`, it changes only what it names. If the guards pass it too, the skill is
/// measured as before.
pub(crate) fn edit(live: &Document, edit: &Edit) -> Option<Document> {
    let edited = edit.apply(live).ok()?;
    let (old, new) = (live.text(), edited.text());
    assert_eq!(live.with_text(new.into()).to_bytes(), edited.to_bytes(), "it is saved otherwise");
    let start = shared(old.chars(), new.chars());
    let end = shared(old[start..].chars().rev(), new[start..].chars().rev());
    let removed = &old[start..old.len() - end];
    match edit {
        Edit::Describe(_) => unreachable!("only edits of the instructions are checked"),
        Edit::Insert { .. } | Edit::InsertBefore { .. } => {
            // A new step renumbers those after it.
            let [old, new] = [old, new].map(|text| text.chars().filter(|c| !c.is_ascii_digit()));
            let mut kept = new;
            assert!(
                old.into_iter().all(|c| kept.any(|other| other == c)),
                "it removed {removed:?}"
            );
        }
        Edit::Replace { find, .. } => {
            // A deletion takes the blank space and the list marker of its line along.
            let is_content =
                |c: &char| !c.is_whitespace() && !c.is_numeric() && !"-*+.)".contains(*c);
            let [mut removed, mut find] =
                [removed, find].map(|text| text.chars().filter(is_content).collect::<Vec<_>>());
            removed.sort_unstable();
            find.sort_unstable();
            let mut named = find.iter();
            assert!(removed.iter().all(|gone| named.any(|c| c == gone)), "it removed more");
        }
    }
    if live.guards(&[], Vec::new()).check(&live.candidate(&edited)).is_ok() {
        assert_eq!(measured_by(&edited), measured_by(live));
        assert_eq!(edited.protected_titles(), live.protected_titles());
    }
    Some(edited)
}

/// The length in bytes of what two texts have in common before they first differ.
fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

/// The metrics and the target, if they can be read.
fn measured_by(skill: &Document) -> Option<String> {
    skill.tuning().ok().map(|tuning| format!("{:?}", (tuning.metrics, tuning.target_score)))
}
