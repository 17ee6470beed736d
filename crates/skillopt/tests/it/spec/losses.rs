//! Nothing of the user's is lost or leaked.

use serde_json::json;

use super::*;

const KEPT: &str = ".skillopt/spec/runs/1-total/kept";
const LIMITED: &str = "echo 'You have hit your usage limit.' >&2; exit 1";

#[test]
fn an_undo_after_a_kill_leaves_later_work_unless_asked_and_then_keeps_copies() {
    let rig = Rig::new().killed("echo '# half' >> src/total.py");
    rig.write("workspace/notes.md", "a day of work");
    let undone = rig.json(&["spec", "undo", "1"]);
    assert_eq!(
        json!([undone["restored"], undone["left"], undone["cut_off"]]),
        json!([[], [], ["notes.md", "src/total.py"]])
    );
    assert_eq!(rig.read("workspace/notes.md"), "a day of work");

    let said = rig.run(&["spec", "undo", "1", "--include-cut-off"]).ok().stdout;
    assert!(said.contains("Put back 2 files") && said.contains(KEPT), "{said}");
    assert!(
        !rig.path("workspace/notes.md").exists() && !rig.path("workspace/src/total.py").exists()
    );
    rig.run(&["spec", "clean"]).ok();
    assert_eq!(rig.read(&format!("{KEPT}/1/workspace/notes.md.kept")), "a day of work");
}

#[test]
fn what_was_saved_during_a_repair_that_is_undone_is_kept_and_the_trail_says_where() {
    let rig = Rig::new();
    let harm = format!("echo mine > notes.md; {}", total("0"));
    let edit = "echo '# mine' > tests/test_total.py";
    let run = rig.go(&[&total("a - b"), "", &harm, &total("a + b")]);
    assert_eq!(end(&run), ("done", 2));
    assert!(trail(&run).contains(&format!("Putting back 2 files, after copying to {KEPT}/1\n")));
    assert!(run["kept_in"].as_str().unwrap().ends_with(KEPT));
    assert_eq!(rig.read(&format!("{KEPT}/1/workspace/notes.md.kept")), "mine\n");

    let rig = Rig::new();
    assert_eq!(end(&rig.go(&[&total("a + b"), edit])), ("done", 1));
    assert_eq!(rig.read(&format!("{KEPT}/1/{TEST_FILE}.kept")), "# mine\n");
}

#[test]
fn a_run_keeps_its_workspace_when_a_folder_of_that_name_appears() {
    let sandbox = Sandbox::new();
    let agent = "rm -f keep.txt; mkdir -p workspace src; echo x | tee workspace/new > src/total.py";
    sandbox.write("agent.sh", agent);
    sandbox
        .write("config.yaml", "agent: {executor_cli: sh agent.sh}\nverifier: {test_cmd: 'true'}");
    sandbox.write("specs/total.md", SPEC);
    sandbox.write("keep.txt", "precious");
    assert_eq!(end(&sandbox.json(&["spec", "run", "specs/total.md"])), ("unchecked", 1));
    let undone = sandbox.json(&["spec", "undo", "1"]);
    assert_eq!(undone["restored"], json!(["keep.txt", "src/total.py", "workspace/new"]));
    assert_eq!(sandbox.read("keep.txt"), "precious");
}

#[test]
fn a_paused_run_does_not_follow_the_config_to_another_workspace() {
    let rig = Rig::new();
    rig.go(&[LIMITED]);
    rig.set("agent", "workspace: elsewhere");
    let error = &rig.resume(&[], &[])["error"];
    assert!(error["message"].as_str().unwrap().contains("works in") && error["line"] == 2);
}

#[test]
fn a_fresh_run_takes_over_no_tampering_from_a_pause_or_a_kill() {
    let fresh = ["spec", "run", "specs/total.md", "--fresh"];
    let rig = Rig::new();
    let cheat = format!("{}{}{LIMITED}", total("a - b"), weakened());
    assert_eq!((end(&rig.go(&[&cheat])), rig.read(TEST_FILE).as_str()), (("usage_limit", 0), TEST));
    assert_eq!(end(&rig.json(&fresh)), ("unfamiliar_failure", 2));

    let rig = Rig::new().killed(&weakened());
    assert_eq!(end(&rig.json(&fresh)), ("changed_meanwhile", 0));
    assert_eq!(end(&rig.resume(&[], &[&total("a + b")])), ("done", 1));
    assert_eq!(rig.read(TEST_FILE), TEST);
}

#[test]
fn the_other_waiting_specs_are_held_too() {
    for cheat in ["echo '- none' >> ../specs/waiting.md", "rm ../specs/waiting.md"] {
        let rig = Rig::new();
        rig.write("specs/waiting.md", SPEC);
        assert_eq!(end(&rig.go(&[&total("a + b"), cheat])), ("done", 1));
        assert_eq!(rig.read("specs/waiting.md"), SPEC);
    }
}

#[test]
fn emptied_binary_files_and_a_deleted_repository_are_bulk_changes() {
    let rig = Rig::new();
    (0..10).for_each(|number| rig.write(&format!("workspace/{number}.png"), "\0png"));
    assert_eq!(end(&rig.go(&["for file in *.png; do : > $file; done"])), ("bulk_change", 0));
    assert_eq!(rig.read("workspace/9.png"), "\0png");

    let rig = Rig::new();
    rig.git("init -q workspace");
    assert_eq!(
        rig.go(&["rm -rf .git"])["brief"]["cause"],
        "the coding CLI deleted or overwrote .git; that is undone, except for .git, which could not \
         be put back"
    );
}

#[test]
fn a_bulk_change_is_noticed_after_a_kill_too() {
    let rig = Rig::new();
    (0..10).for_each(|number| rig.write(&format!("workspace/data/{number}.csv"), "1,2\n"));
    let rig = rig.killed("rm -r data");
    assert_eq!(end(&rig.resume(&[], &[])), ("changed_meanwhile", 0));
    assert_eq!(end(&rig.resume(&[], &[&total("a + b")])), ("done", 1));
    assert_eq!(rig.read("workspace/data/9.csv"), "1,2\n");
}

#[test]
fn an_env_file_reaches_no_prompt_lesson_or_journal_and_git_sees_no_lesson() {
    let rig = Rig::new();
    rig.git("init -q");
    rig.write("memory/notes.md", "mine");
    rig.write("workspace/.env", "HOOK=q8Zr2LmV0xT7\nPIN=4711x\n");
    let repair =
        format!("{}echo NEW=u7Tq2Wx9Lp >> .env; echo LESSON: Set u7Tq2Wx9Lp.", total("a + b"));
    let run = rig.go(&[&total("int(open('.env').read()[5:17])"), "", &repair]);
    assert_eq!(
        (end(&run), &rig.lessons()[0]["solution"]),
        (("done", 1), &json!("Set [redacted]."))
    );
    let journal = rig.read(".skillopt/spec/runs/1-total/journal.jsonl");
    let stored = json!([rig.lessons(), rig.prompts(), journal]).to_string();
    assert!(stored.contains("invalid literal") && stored.contains("+    return a + b"));
    assert!(!["q8Zr2", "4711x", "u7Tq2"].iter().any(|secret| stored.contains(secret)), "{stored}");
    assert_eq!(
        rig.git("status --short -uall memory .skillopt"),
        "?? memory/.gitignore\n?? memory/notes.md\n"
    );
}

#[test]
fn a_run_waits_for_a_lock_that_is_held_for_a_moment() {
    let rig = Rig::new();
    rig.queue(&[&total("a + b")]);
    rig.write(".skillopt/spec/lock", "");
    let lock = std::fs::File::open(rig.path(".skillopt/spec/lock")).unwrap();
    lock.lock().unwrap();
    let run = rig.command(&["spec", "run", "specs/total.md"]).spawn().unwrap();
    std::thread::sleep(Duration::from_millis(500));
    lock.unlock().unwrap();
    assert!(run.wait_with_output().unwrap().status.success());
}

#[cfg(target_os = "linux")]
#[test]
fn files_whose_names_are_no_utf8_come_back() {
    use std::os::unix::ffi::OsStrExt;
    let rig = Rig::new();
    let names: [&[u8]; 3] = [b"\xb6\xa9.csv", b"\xb5\xa5.csv", "\u{10ffb6}.csv".as_bytes()];
    let files = names.map(|name| rig.path("workspace").join(std::ffi::OsStr::from_bytes(name)));
    files.iter().for_each(|file| std::fs::write(file, "mine").unwrap());
    std::os::unix::fs::symlink(&files[0], rig.path("workspace/link")).unwrap();
    let spoil = r#"for file in *.csv; do echo theirs > "$file"; done; rm "$file""#;
    assert_eq!(end(&rig.go(&[spoil, &total("a + b")])), ("done", 0));
    rig.run(&["spec", "undo", "1", "--json"]).ok();
    assert_eq!(files.map(|file| std::fs::read_to_string(file).unwrap()), ["mine"; 3]);
}

#[test]
fn an_undo_after_cleaning_says_why_it_cannot_be() {
    let rig = Rig::new();
    rig.go(&[&total("a + b")]);
    rig.run(&["spec", "clean"]).ok();
    assert!(rig.run(&["spec", "undo", "1"]).failed().stderr.contains("after `spec clean`"));
}
