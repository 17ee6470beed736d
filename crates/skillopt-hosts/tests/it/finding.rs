//! Finding hosts and transcripts, and going on past broken ones.

use std::fs;

use skillopt_core::{ErrorKind, Workspace};
use skillopt_hosts::{Chats, Environment, Host, Store};

use crate::formats::{self, Step::*};
use crate::home::{ASK, Format, Home, add_skill, story};

#[test]
fn variables_move_a_host() {
    let variables = [
        ("CODEX_HOME", "/srv/codex"),
        ("HERMES_HOME", "~/h"),
        ("CLAUDE_CONFIG_DIR", ""),
        ("OPENCLAW_PROFILE", "work"),
    ];
    let environment = Environment::new("/me").with_variables(variables);
    let folders: Vec<_> = Host::ALL.iter().filter_map(|&host| environment.folder(host)).collect();
    let expected = ["/me/.nanobot", "/me/.openclaw-work", "/me/.claude", "/srv/codex", "/me/h"];
    assert_eq!(folders, expected.map(std::path::PathBuf::from));
}

#[test]
fn any_folder_above_a_transcript_finds_it_and_skills_match_by_name() {
    for home in Format::all().map(Home::new) {
        home.chat(&story("/another/machine/skills/news"));
        for from in home.transcript.ancestors().take_while(|from| from.starts_with(&home.path)) {
            let workspace = tempfile::tempdir().unwrap();
            add_skill(workspace.path(), "news");
            let chats = Chats::new(Store::detect(from, None).unwrap());
            let report = Workspace::open(&workspace).unwrap().import(&chats).unwrap();
            assert_eq!((report.total().imported, report.problems), (2, vec![]), "{from:?}");
        }
    }
}

#[test]
fn a_folder_without_the_wanted_transcripts_is_an_error() {
    let home = Home::new(Format::Claude);
    home.chat(&story(&home.news));
    fs::write(home.workspace.join("skills/notes.jsonl"), "{\"a\":1}\n").unwrap();
    for (path, only) in [
        (home.workspace.join("skills"), None),
        (home.path.join("gone"), None),
        (home.path.clone(), Some(Host::Codex)),
    ] {
        let error = Store::detect(&path, only).unwrap_err();
        assert_eq!(
            (error.kind(), error.path(), error.hint().is_some()),
            (ErrorKind::NotFound, Some(&*path), true)
        );
    }
}

#[test]
fn a_home_that_has_moved_still_leads_to_its_skills() {
    for home in Format::all().filter(|format| *format != Format::Messages).map(Home::new) {
        let old = home.news.replace(home.path.to_str().unwrap(), "/home/someone-gone");
        home.chat(&[Ask(ASK), Load(&old), Say("A.")]);
        assert_eq!(home.import(), (1, 0), "{:?}", home.format);
    }
}

#[cfg(unix)]
#[test]
fn a_linked_skill_learns_from_the_host_that_it_is_linked_into() {
    let home = Home::new(Format::Claude);
    let link = home.path.join(".hermes/skills/linked");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(&home.news, &link).unwrap();
    home.chat(&[Ask(ASK), Load(link.to_str().unwrap()), Say("A.")]);
    assert_eq!(home.import(), (1, 0));
}

#[test]
fn a_broken_host_or_file_stops_no_other() {
    let home = Home::new(Format::Claude);
    fs::write(
        &home.transcript,
        format!("\0\0\0\n{}", formats::lines(&home.rows(&story(&home.news)))),
    )
    .unwrap();
    let broken = [home.transcript.with_file_name("bad.jsonl"), home.path.join(".hermes/state.db")];
    fs::create_dir(home.path.join(".hermes")).unwrap();
    broken.iter().for_each(|path| fs::write(path, "not what it seems\n".repeat(100)).unwrap());
    let report = home.report();
    let paths: Vec<_> = report.problems.iter().map(|problem| problem.path().unwrap()).collect();
    assert_eq!((report.total().imported, report.skipped_records), (2, 1));
    assert_eq!(paths, broken);
    assert_eq!(home.report().problems.len(), 2, "they are tried again");
}
