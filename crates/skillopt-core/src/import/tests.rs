use std::cell::Cell;
use std::fs;

use super::*;
use crate::case::CaseStore;
use crate::case::changed;
use crate::{Document, ErrorKind, Signal, SignalSource, Speaker, Turn};

const TEXT: &str = "---\r\nname: a\r\n---\r\n\r\nBe brief.\r\n";

/// Offers its cases to every skill, and counts in its cursor how often that was remembered.
struct Offer(Vec<Case>, Cell<Option<u32>>);

impl CaseSource for Offer {
    fn collect(&self, import: &mut Import<'_>) -> Result<()> {
        self.1.set(import.cursor("offer"));
        for skill in import.skills() {
            self.0.iter().for_each(|case| import.add(skill, case.clone()));
        }
        import.advance("offer", &(self.1.get().unwrap_or(0) + 1));
        Ok(())
    }
}

fn workspace(names: &[&str]) -> (tempfile::TempDir, Workspace, Skill) {
    let dir = tempfile::tempdir().unwrap();
    for name in names {
        fs::create_dir_all(dir.path().join("skills").join(name)).unwrap();
        fs::write(dir.path().join("skills").join(name).join("SKILL.md"), TEXT).unwrap();
    }
    let workspace = Workspace::open(&dir).unwrap();
    let skill = workspace.skill(names[0]).unwrap();
    (dir, workspace, skill)
}

fn case(id: &str, reaction: Option<Signal>) -> Case {
    let user_followup = reaction.map(|signal| signal.to_string());
    let mut case = Case::new("ask", "answer");
    (case.id, case.user_signal, case.user_followup) = (id.into(), reaction, user_followup);
    case
}

fn import(workspace: &Workspace, cases: &[Case]) -> (usize, usize) {
    let total = workspace.import(&Offer(cases.into(), Cell::default())).unwrap().total();
    (total.imported, total.updated)
}

#[test]
fn a_reaction_completes_its_case_and_outlives_a_cut() {
    let (_dir, workspace, skill) = workspace(&["a"]);
    let whole =
        changed(case("1", None), |it| it.context = vec![Turn::new(Speaker::User, "before")]);
    assert_eq!(import(&workspace, &[whole.clone(), whole.clone()]), (1, 0));
    assert_eq!(import(&workspace, &[case("1", None)]), (0, 0));
    assert_eq!(import(&workspace, &[case("1", None), case("1", Some(Signal::Negative))]), (0, 1));
    assert_eq!(import(&workspace, &[case("1", None), case("1", Some(Signal::Praise))]), (0, 0));
    let [stored] = &skill.cases().unwrap().cases[..] else { panic!("not one case") };
    assert_eq!((stored.user_signal, &stored.context), (Some(Signal::Negative), &whole.context));
}

#[test]
fn a_persons_label_and_notes_stay() {
    let (_dir, workspace, skill) = workspace(&["a"]);
    let mut labelled = changed(case("1", None), |it| it.expected = Some("42".into()));
    (labelled.user_signal, labelled.signal_source) =
        (Some(Signal::Praise), Some(SignalSource::Person));
    workspace.record(&skill, vec![labelled]).unwrap();
    assert_eq!(import(&workspace, &[case("1", Some(Signal::Negative))]), (0, 1));
    let stored = skill.cases().unwrap().cases.remove(0);
    assert_eq!(
        (stored.user_signal, stored.expected.as_deref()),
        (Some(Signal::Praise), Some("42"))
    );
    assert_eq!(stored.user_followup.as_deref(), Some("negative"));
}

#[test]
fn deleted_and_archived_cases_do_not_come_back() {
    let (_dir, mut workspace, skill) = workspace(&["a"]);
    workspace.config.retention.max_cases = 2;
    CaseStore::lock(&skill).unwrap().retire([&"deleted".to_owned()]).unwrap();
    let cases = ["deleted", "1", "2", "3"].map(|id| case(id, None));
    assert_eq!(import(&workspace, &cases), (3, 0));
    assert_eq!(import(&workspace, &cases), (0, 0));
    let ids: Vec<_> = skill.cases().unwrap().cases.into_iter().map(|case| case.id).collect();
    assert_eq!(ids, ["2", "3"]);
    assert!(
        fs::read_to_string(skill.eval_dir().join("archive.jsonl"))
            .unwrap()
            .starts_with(r#"{"id":"1""#)
    );
}

#[test]
fn a_case_that_spans_batches_counts_once() {
    let (_dir, workspace, skill) = workspace(&["a"]);
    let big =
        |n: usize| changed(case(&n.to_string(), None), |it| it.output = "lorem ".repeat(40_000));
    let mut cases: Vec<_> = (0..=BATCH_BYTES / 240_000).map(big).collect();
    cases.push(case("0", Some(Signal::Negative)));
    assert_eq!(import(&workspace, &cases), (cases.len() - 1, 0));
    assert!(skill.cases().unwrap().cases[0].is_complaint());
}

#[test]
fn a_store_that_fails_holds_the_cursor_back_and_no_other_skill() {
    let (_dir, workspace, skill) = workspace(&["a", "b"]);
    fs::create_dir_all(skill.eval_dir()).unwrap();
    fs::write(skill.cases_file(), r#"{"skillopt_format":9}"#).unwrap();
    let offer = Offer(vec![case("1", None)], Cell::default());
    let report = workspace.import(&offer).unwrap();
    assert_eq!(
        (report.skills["b"].imported, report.problems[0].kind()),
        (1, ErrorKind::NewerFormat)
    );
    fs::remove_file(skill.cases_file()).unwrap();
    assert_eq!((workspace.import(&offer).unwrap().total().imported, offer.1.get()), (1, None));
    assert_eq!((workspace.import(&offer).unwrap().total().imported, offer.1.get()), (0, Some(1)));
}

#[test]
fn damaged_cursors_are_rebuilt_and_newer_ones_refused() {
    let (_dir, workspace, _) = workspace(&["a"]);
    let path = workspace.state_dir().join("import.json");
    assert_eq!(import(&workspace, &[case("1", None)]), (1, 0));
    fs::write(&path, "{\"v\":1,\"curs").unwrap();
    assert_eq!(import(&workspace, &[case("1", None)]), (0, 0));
    fs::write(&path, "{\"v\":2}").unwrap();
    let error = workspace.import(&Offer(vec![], Cell::default())).unwrap_err();
    assert_eq!((error.kind(), fs::read(&path).unwrap().len()), (ErrorKind::NewerFormat, 7));
}

#[test]
fn a_version_is_known_or_left_out() {
    let (_dir, _, skill) = workspace(&["a"]);
    let id = |text: &str| Some(Document::from_bytes(text.as_bytes()).unwrap().version());
    let (stored, unseen) = ("---\nname: a\n---\nBe kind.\n", "---\nname: a\n---\nBe.\n");
    fs::create_dir_all(skill.experiments_dir().join("versions")).unwrap();
    fs::write(skill.experiments_dir().join("versions/old.md"), stored).unwrap();
    let versions = Versions::of(&skill);
    assert_eq!(versions.copied("\nBe brief.\n"), id(TEXT));
    assert_eq!(versions.copied("Be kind."), id(stored));
    assert_eq!(versions.copied(unseen), id(unseen));
    assert_eq!(versions.copied("Be."), None);
    assert_eq!(versions.live_at(chrono::DateTime::<chrono::Utc>::MAX_UTC), id(TEXT));
    assert_eq!(versions.live_at(chrono::DateTime::UNIX_EPOCH), None);
}

#[test]
fn the_journal_tells_what_was_live_between_its_writes() {
    use crate::history::{Entry, Event, Swap};
    let (_dir, _, skill) = workspace(&["a"]);
    let at = |seconds| chrono::DateTime::from_timestamp(seconds, 0).unwrap();
    let [a, b, c, by_hand, live] =
        ["a", "b", "c", "by hand", TEXT].map(|text| Document::from_bytes(text.as_bytes()).unwrap());
    fs::create_dir_all(skill.experiments_dir()).unwrap();
    for (seconds, from, to) in [(10, &a, &b), (20, &b, &c), (30, &by_hand, &live)] {
        let event = Event::Accepted { round: 1, swap: Swap::new(from, to) };
        let journal = skill.experiments_dir().join("journal.jsonl");
        skillopt_store::journal::append_versioned(&journal, 1, &Entry { at: at(seconds), event })
            .unwrap();
    }
    let found = [5, 15, 25, 35].map(|seconds| Versions::of(&skill).live_at(at(seconds)));
    assert_eq!(found, [None, Some(b.version()), None, Some(live.version())]);
}
