//! The case store holds what a plain list would, whatever tears and editors do to its file.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{cases, encode, workspace};
use crate::{Case, Selection, Signal, Skill, read_cases};

const SIGNALS: &[Signal] = &[Signal::Praise, Signal::Negative, Signal::FollowUpQuestion];

#[derive(Debug, Clone)]
enum Step {
    /// A case with this id, which may be known, and this answer.
    Record(u8, String),
    Label(Index, Signal),
    Delete(Index),
    /// A writer dies within a line.
    Tear(Index),
    /// An editor saves the file in this encoding, with these line ends.
    Save(usize, &'static str),
}

fn step() -> impl Strategy<Value = Step> {
    let answer = "[a \"\\\\{}\n\r\t\0é新😀\u{2028}\u{feff}]{0,12}";
    prop_oneof![
        4 => (0..6_u8, answer).prop_map(|(id, answer)| Step::Record(id, answer)),
        1 => (any::<Index>(), select(SIGNALS)).prop_map(|(at, signal)| Step::Label(at, signal)),
        1 => any::<Index>().prop_map(Step::Delete),
        1 => any::<Index>().prop_map(Step::Tear),
        2 => (0..4_usize, select(&["\n", "\r\n", "\r", "\n\n"][..]))
            .prop_map(|(form, end)| Step::Save(form, end)),
    ]
}

fn case(id: u8, input: usize, answer: &str) -> Case {
    let mut case = Case::new(format!("ask {input}"), answer);
    case.id = format!("c{id}x");
    case.extra.insert("mine".into(), serde_json::json!({"deep": [answer]}));
    case
}

/// All that the steps set.
fn essence(cases: &[Case]) -> Vec<String> {
    let each = |c: &Case| format!("{:?}", (&c.id, &c.input, &c.output, c.user_signal, &c.extra));
    cases.iter().map(each).collect()
}

/// The text of the case file. An editor shows a mark for half a character.
fn as_opened(skill: &Skill) -> String {
    let bytes = std::fs::read(skill.cases_file()).unwrap();
    let decoded = skillopt_store::fs::decode(&bytes);
    decoded.map_or_else(|_| String::from_utf8_lossy(&bytes).into(), |(text, _)| text)
}

fn tear(skill: &Skill, at: Index) {
    let line =
        "\n{\"id\":\"torn\",\"input\":\"新闻\",\"context\":[{\"role\":\"user\"}]}".as_bytes();
    // Our writers turn a file into UTF-8 before they append to it.
    let mut file = as_opened(skill).into_bytes();
    file.extend(&line[..at.index(line.len())]);
    std::fs::write(skill.cases_file(), file).unwrap();
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn the_store_agrees_with_a_list(steps in vec(step(), 1..14)) {
        let (_dir, workspace, skill) = workspace(b"# News\n", "");
        let mut list = vec![case(9, 99, "first")];
        workspace.record(&skill, list.clone())?;
        for (number, step) in steps.into_iter().enumerate() {
            match step {
                Step::Record(id, answer) => {
                    let new = case(id, number, &answer);
                    workspace.record(&skill, vec![new.clone()])?;
                    match list.iter_mut().find(|old| old.id == new.id) {
                        Some(old) => *old = new,
                        None => list.push(new),
                    }
                }
                Step::Label(..) | Step::Delete(_) if list.is_empty() => {}
                Step::Label(at, signal) => {
                    let case = at.get_mut(&mut list);
                    workspace.label_case(&skill, &case.id, Some(signal))?;
                    case.user_signal = Some(signal);
                }
                Step::Delete(at) => {
                    let gone = list.remove(at.index(list.len()));
                    workspace.delete_cases(&skill, &Selection::ids([&gone.id]))?;
                    prop_assert!(!as_opened(&skill).contains(&gone.id));
                }
                Step::Tear(at) => tear(&skill, at),
                Step::Save(form, end) => {
                    let text = as_opened(&skill).replace('\n', end);
                    std::fs::write(skill.cases_file(), encode(&text, form))?;
                }
            }
            prop_assert_eq!(essence(&skill.cases()?.cases), essence(&list));
        }
    }

    #[test]
    fn retention_moves_cases_and_loses_none(most in 1..8_usize, batches in vec(1..6_u8, 1..6)) {
        let config = format!("[retention]\nmax_cases = {most}");
        let (_dir, workspace, skill) = workspace(b"# News\n", &config);
        let mut recorded = Vec::new();
        for size in batches {
            let ids = recorded.len() as u8..recorded.len() as u8 + size;
            recorded.extend(workspace.record(&skill, ids.map(|id| case(id, 0, "")).collect())?);
            let current: Vec<_> = skill.cases()?.cases.into_iter().map(|case| case.id).collect();
            prop_assert!((1..=most).contains(&current.len()) && recorded.ends_with(&current));
            let archive = std::fs::read(skill.eval_dir().join("archive.jsonl")).unwrap_or_default();
            let archived = read_cases(&archive[..])?.into_iter().map(|(_, case)| case.unwrap().id);
            let all: BTreeSet<_> = archived.chain(current).collect();
            prop_assert_eq!(all, recorded.iter().cloned().collect());
        }
    }
}
