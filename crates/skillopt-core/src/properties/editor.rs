//! Bytes outside an edit never change, and undo restores every byte.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{cases, encode, workspace};
use crate::document::Edit;
use crate::history::{Event, Finished, Swap, Writer};
use crate::{Document, Outcome, Report, invariants};

/// Each `§` becomes a word that stands once in the skill.
const BLOCKS: &[&str] = &[
    "\n## Steps\n",
    "\n## 规则\n",
    "\n### More ##\n",
    "\nTitle\n=====\n",
    "§ and §.\n",
    "新闻§😀  \n",
    "- §\n",
    "  * §\n",
    "9. §\n",
    "> §\n",
    "\t§\n",
    "| § | b |\n|---|---|\n",
    "```sh\n# §\n```\n",
    "\n---\n",
    "\n",
];
const FRONTMATTER: &str = "---\nname: news\n---\n";
const TUNING: &str = "\n## Self-optimization\nbaseline_score: 0.720\ntarget_score: 0.9\n";
/// What else a skill or a model's edit may hold.
const ODDS: &[&str] = &[
    FRONTMATTER,
    TUNING,
    "```\n",
    "<!--",
    "<!-- skillopt: protect -->\n",
    "#\u{3000}",
    "metrics:\n- name: a\n  judge: b\n",
    "\r\n",
    " ",
    "Never.",
];

/// A skill's text with any line ends, and how many numbered words it has.
fn skill() -> impl Strategy<Value = (String, usize)> {
    let blocks = vec((select(BLOCKS), any::<bool>()), 0..16);
    (blocks, any::<[bool; 3]>(), 0..3).prop_map(|(blocks, [front, tuning, is_cut], ends)| {
        let mut parts = vec![(if front { FRONTMATTER } else { "" }, false), ("# A\n§\n", true)];
        parts.extend(blocks.into_iter().chain(tuning.then_some((TUNING, false))));
        let ended = |(part, is_crlf): (&str, bool)| {
            part.replace('\n', if [false, true, is_crlf][ends as usize] { "\r\n" } else { "\n" })
        };
        let mut text: String = parts.into_iter().map(ended).collect();
        let words = text.matches('§').count();
        (0..words).for_each(|at| text = text.replacen('§', &word(at), 1));
        (if is_cut { text.trim_end().into() } else { text }, words)
    })
}

fn word(number: usize) -> String {
    format!("w{number}x")
}

fn jumble(most: usize) -> impl Strategy<Value = String> {
    vec(select([BLOCKS, ODDS].concat()), 0..most).prop_map(|parts| parts.concat())
}

/// One that fits a [`skill`] with so many words, unless an earlier edit took its word.
fn edit((kind, at): (u8, Index), words: usize) -> Edit {
    match kind % 3 {
        0 => Edit::Replace { find: word(at.index(words)), text: "New\n新".into() },
        1 => Edit::Replace { find: word(at.index(words)), text: String::new() },
        _ => {
            Edit::Insert { section: (*at.get(&["Steps", "规则", ""])).into(), text: "New".into() }
        }
    }
}

proptest! {
    #![proptest_config(cases(256))]

    #[test]
    fn a_replacement_changes_its_passage_and_no_other_byte(
        (text, words) in skill(), at: Index, new in "[a-z新😀]{1,9}", form in 0..4_usize,
    ) {
        let (live, find) = (Document::from_bytes(&encode(&text, form))?, word(at.index(words)));
        let expected = encode(&text.replace(&find, &new), form);
        let edited = Edit::Replace { find, text: new }.apply(&live).unwrap();
        prop_assert_eq!(edited.to_bytes(), expected);
    }

    #[test]
    fn no_plain_edit_reaches_what_measures_the_skill((text, words) in skill(), choice: (u8, Index)) {
        let live = Document::from_bytes(text.as_bytes())?;
        let edited = invariants::edit(&live, &edit(choice, words)).unwrap();
        let protected = |skill: &Document| -> Vec<String> {
            skill.outline().protected().map(|part| skill.text()[part].into()).collect()
        };
        prop_assert_ne!(edited.version(), live.version());
        prop_assert_eq!(protected(&edited), protected(&live));
    }

    #[test]
    fn any_edit_of_any_text_keeps_the_invariants(
        text in jumble(12), find in jumble(2), new in jumble(3), form in 0..4_usize,
    ) {
        let bytes = encode(&text, form);
        let live = Document::from_bytes(&bytes)?;
        invariants::document(&live, &bytes);
        invariants::edit(&live, &Edit::Insert { section: find.clone(), text: new.clone() });
        invariants::edit(&live, &Edit::Replace { find, text: new });
    }
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn each_rollback_restores_the_bytes_before_its_keep(
        (text, words) in skill(), form in 0..4_usize,
        keeps in vec((any::<(u8, Index)>(), 0.0..1.0), 1..4),
    ) {
        let (_dir, workspace, skill) = workspace(&encode(&text, form), "");
        let mut earlier = Vec::new();
        for (round, (choice, score)) in (1..).zip(keeps) {
            let live = skill.read()?;
            let Ok(edited) = edit(choice, words).apply(&live) else { continue };
            let edited = edited.with_score(Some(score));
            earlier.push(std::fs::read(skill.file())?);
            let report = Report { round: Some(round), outcome: Outcome::Kept, ..Report::default() };
            let swap = Some(Swap::new(&live, &edited));
            let event = Event::Finished(Box::new(Finished { report, swap, ..Finished::default() }));
            Writer::open(&workspace, &skill)?.swap(&live, &edited, event)?;
            prop_assert_eq!(std::fs::read(skill.file())?, edited.to_bytes());
        }
        while let Some(bytes) = earlier.pop() {
            workspace.rollback(&skill, None)?;
            prop_assert_eq!(std::fs::read(skill.file())?, bytes);
        }
        prop_assert!(workspace.rollback(&skill, None).is_err());
    }
}
