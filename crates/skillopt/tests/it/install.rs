//! `install` and `uninstall`, with stand-ins for the hosts' and the system's programs.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Each character means something to a shell, cron, systemd, JSON or Markdown.
const ODD: &str = r#"it's 100% "odd" \\% $HOME `x` #技能"#;
const SETTINGS: &str = "../.claude/settings.json";
const CRONTAB: &str = r#"case $1 in
    -l) cat ~/table 2>/dev/null || { echo "no crontab for me" >&2; exit 1; } ;;
    -r) rm ~/table ;;
    -) cat > ~/table ;;
esac"#;
/// Logs each call, and answers with what the test left for it.
const RECORDER: &str = r#"echo "$*" >> ~/calls
[ ! -e ~/broken ] || { echo "no bus" >&2; exit 1; }
cat ~/"answer$1" 2>/dev/null || true"#;

fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.stand_in("crontab", CRONTAB);
    for name in ["systemctl", "hermes", "openclaw"] {
        sandbox.stand_in(name, RECORDER);
    }
    sandbox
}

fn odd_workspace(sandbox: &Sandbox) -> String {
    fs::create_dir_all(sandbox.home().join(ODD).join("skills")).unwrap();
    sandbox.home().join(ODD).to_str().unwrap().into()
}

/// The calls since the last look.
fn calls(sandbox: &Sandbox) -> Vec<String> {
    let text = fs::read_to_string(sandbox.path("../calls")).unwrap_or_default();
    sandbox.write("../calls", "");
    text.lines().map(Into::into).collect()
}

/// Runs a trigger's command as its host would, and checks that the workspace got one more beat.
#[track_caller]
fn assert_beats(sandbox: &Sandbox, command: &str, workspace: &str) {
    let beat = || sandbox.json(&["-w", workspace, "heartbeat"])["beat"].as_u64().unwrap();
    let before = beat();
    let mut shell = Command::new("/bin/sh");
    let output = shell.args(["-c", command]).env_clear().env("HOME", sandbox.home()).output();
    assert!(output.as_ref().unwrap().status.success(), "{command}: {output:?}");
    assert_eq!(beat(), before + 2, "{command}");
}

fn only_file(folder: PathBuf, ending: &str) -> PathBuf {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut found: Vec<_> = files.filter(|path| path.to_str().unwrap().ends_with(ending)).collect();
    assert_eq!(found.len(), 1, "{found:?}");
    found.remove(0)
}

#[test]
fn files_come_back_byte_for_byte_however_they_were_saved() {
    let sandbox = sandbox();
    let (task, settings) = ("# 任务\n\n## Active Tasks\n- a\n", "{\n  \"model\": \"技能\"\n}\n");
    for (host, file, text) in [
        ("nanobot", "HEARTBEAT.md", task),
        ("nanobot", "HEARTBEAT.md", "# No section"),
        ("claude-code", SETTINGS, settings),
        ("codex", "../.codex/hooks.json", ""),
    ] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes().to_vec(), windows.into_bytes(), utf16] {
            sandbox.write(file, &bytes);
            let now = || fs::read(sandbox.path(file)).unwrap();
            sandbox.run(&["install", host, "--dry-run"]).ok();
            assert_eq!(now(), bytes);
            assert_eq!(sandbox.json(&["install", host])["changed"], true);
            let installed = now();
            assert!(skillopt_store::fs::decode(&installed).unwrap().0.contains(" heartbeat"));
            assert_eq!(sandbox.json(&["install", host])["changed"], false);
            sandbox.run(&["uninstall", host, "--dry-run"]).ok();
            assert_eq!(now(), installed);
            sandbox.run(&["uninstall", host]).ok();
            assert_eq!(now(), bytes, "{host}");
        }
    }
}

#[test]
fn workspaces_stand_side_by_side_and_the_last_to_leave_clears_up() {
    let sandbox = sandbox();
    let odd = odd_workspace(&sandbox);
    sandbox.run(&["install", "claude"]).ok();
    sandbox.run(&["-w", &odd, "install", "claude", "--every", "5"]).ok();
    sandbox.run(&["-w", &odd, "install", "claude", "--every", "0"]).ok();
    sandbox.run(&["uninstall", "claude"]).ok();
    let settings: Value = serde_json::from_str(&sandbox.read(SETTINGS)).unwrap();
    let [group] = &settings["hooks"]["Stop"].as_array().unwrap()[..] else { panic!("{settings}") };
    assert_beats(&sandbox, group["hooks"][0]["command"].as_str().unwrap(), &odd);
    assert!(sandbox.run(&["uninstall", "claude"]).ok().stdout.contains(&odd));

    fs::remove_dir_all(&odd).unwrap();
    sandbox.run(&["-w", &odd, "uninstall", "claude"]).ok();
    assert!(!sandbox.path("../.claude").exists());
}

#[test]
fn links_modes_and_later_changes_survive_and_no_key_is_shown_or_copied() {
    let sandbox = sandbox();
    let real = sandbox.path("../dotfiles/claude.json");
    sandbox.write("../dotfiles/claude.json", r#"{"env": {"KEY": "hunter2"}}"#);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.path("../.claude")).unwrap();
    symlink(&real, sandbox.path(SETTINGS)).unwrap();
    let said = sandbox.run(&["install", "claude-code"]).ok().stdout;
    assert!(!(said + &sandbox.read("../.config/skillopt/installed.json")).contains("hunter2"));

    sandbox.write(SETTINGS, sandbox.read(SETTINGS).replace("hunter2", "other"));
    sandbox.write("skillopt.toml", "not even [ toml");
    sandbox.run(&["uninstall", "claude-code"]).ok();
    assert_eq!(sandbox.read(SETTINGS), r#"{"env": {"KEY": "other"}}"#);
    assert!(sandbox.path(SETTINGS).is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_damaged_file_is_refused_untouched_and_nothing_is_approved() {
    let sandbox = sandbox();
    sandbox.write("skillopt.toml", "replay.command = ['agent']");
    sandbox.write(SETTINGS, "{\n  \"model\": \"m\n");
    let failed = sandbox.run(&["install", "claude-code"]).failed();
    assert!(failed.stderr.contains("settings.json, line 2: it is damaged"), "{}", failed.stderr);
    assert_eq!(sandbox.read(SETTINGS), "{\n  \"model\": \"m\n");
    symlink("nowhere", sandbox.path("HEARTBEAT.md")).unwrap();
    assert!(sandbox.run(&["install", "nanobot"]).failed().stderr.contains("leads nowhere"));
    assert_eq!(sandbox.json(&["trust", "--dry-run"])["approved"], json!([]));
    sandbox.run(&["install", "codex"]).ok();
    assert_eq!(sandbox.json(&["trust", "--dry-run"])["unapproved"], json!([]));
}

#[test]
fn nanobots_task_runs_and_the_users_own_tasks_stay() {
    let mut sandbox = sandbox();
    let (odd, file) = (odd_workspace(&sandbox), format!("../{ODD}/HEARTBEAT.md"));
    sandbox.write(&format!("../{ODD}/skillopt.toml"), "model.api_key_env = 'MY_KEY'");
    sandbox.set_env("MY_KEY", "hunter2");
    let said = sandbox.run(&["-w", &odd, "install", "nanobot"]).ok().stdout;
    assert!(said.contains("Rounds need MY_KEY") && said.contains("allowedEnvKeys"), "{said}");
    let text = sandbox.read(&file);
    assert!(!text.contains("hunter2"));
    assert_beats(&sandbox, text.split("``").nth(1).unwrap(), &odd);

    sandbox.write(&file, text + "- Water the plants.\n");
    sandbox.run(&["-w", &odd, "uninstall", "nanobot"]).ok();
    let left = sandbox.read(&file);
    assert_eq!(left, "## Active Tasks <!-- added by skillopt -->\n- Water the plants.\n");
}

#[test]
fn from_the_home_folder_the_hosts_own_workspace_is_meant() {
    let sandbox = sandbox();
    sandbox.write("../.claude/skills/a/SKILL.md", "A");
    sandbox.write("../.nanobot/workspace/skills/b/SKILL.md", "B");
    sandbox.write("../.nanobot/config.json", r#"{"tools": {"restrictToWorkspace": true}}"#);
    let output = sandbox.command(&["install", "nanobot"]).current_dir(sandbox.home()).output();
    assert!(String::from_utf8(output.unwrap().stdout).unwrap().contains("keep nanobot from"));
    assert!(sandbox.path("../.nanobot/workspace/HEARTBEAT.md").exists());
}

#[test]
fn cron_gets_one_line_with_what_its_environment_lacks() {
    let mut sandbox = sandbox();
    let odd = odd_workspace(&sandbox);
    sandbox.stand_in("agent", "");
    sandbox.set_env("CODEX_HOME", "/else where");
    sandbox.write(&format!("../{ODD}/skillopt.toml"), "replay.command = ['agent']");
    for table in [None, Some("# mine\nMAILTO=me\n0 3 * * * backup\n")] {
        table.inspect(|table| sandbox.write("../table", table));
        sandbox.run(&["-w", &odd, "install", "cron"]).ok();
        sandbox.run(&["-w", &odd, "install", "cron", "--every", "120"]).ok();
        let text = sandbox.read("../table");
        let line = text.strip_prefix(table.unwrap_or_default()).unwrap();
        let command = line.strip_prefix("0 */2 * * * ").unwrap();
        let variables = format!("CODEX_HOME='/else where' PATH={}/bin:", sandbox.home().display());
        assert!(command.starts_with(&variables), "{command}");
        assert!(!command.replace(r"\%", "").contains('%') && !command.contains(r"\\"));
        assert_beats(&sandbox, &command.replace(r"\%", "%"), &odd);
        sandbox.run(&["-w", &odd, "uninstall", "cron"]).ok();
        assert_eq!(fs::read_to_string(sandbox.path("../table")).ok().as_deref(), table);
    }
}

#[test]
fn a_crontab_that_cannot_be_read_whole_is_not_replaced() {
    let mut sandbox = sandbox();
    sandbox.write("../table", b"# caf\xe9\n");
    assert!(sandbox.run(&["install", "cron"]).failed().stderr.contains("not UTF-8"));
    sandbox.stand_in("crontab", r#"[ $1 = -l ] || cat > ~/table; echo denied >&2; exit 1"#);
    assert!(sandbox.run(&["install", "cron"]).failed().stderr.contains("denied"));
    assert_eq!(fs::read(sandbox.path("../table")).unwrap(), b"# caf\xe9\n");
}

#[test]
fn systemd_gets_two_units_and_a_failure_leaves_none() {
    let sandbox = sandbox();
    let (odd, units) = (odd_workspace(&sandbox), sandbox.path("../.config/systemd/user"));
    sandbox.run(&["-w", &odd, "install", "systemd"]).ok();
    let timer = only_file(units.clone(), ".timer");
    let name = timer.file_name().unwrap().to_str().unwrap();
    let enable = format!("--user enable --now {name}");
    assert_eq!(calls(&sandbox), ["--user daemon-reload", &enable]);
    assert_eq!(sandbox.json(&["-w", &odd, "install", "systemd"])["changed"], false);

    let service = fs::read_to_string(timer.with_extension("service")).unwrap();
    let quoted = service.lines().find_map(|line| line.strip_prefix("ExecStart=/bin/sh -c "));
    let command: String = serde_json::from_str(quoted.unwrap()).unwrap();
    assert!(!command.replace("%%", "").replace("$$", "").contains(['%', '$']));
    assert_beats(&sandbox, &command.replace("%%", "%").replace("$$", "$"), &odd);

    sandbox.run(&["-w", &odd, "uninstall", "systemd"]).ok();
    assert!(calls(&sandbox).contains(&format!("--user disable --now {name}")));
    assert!(!units.exists());
    sandbox.write("../broken", "");
    assert!(sandbox.run(&["install", "systemd"]).failed().stderr.contains("no bus"));
    assert!(!units.exists());
}

#[test]
fn hermes_gets_a_script_and_one_job() {
    let sandbox = sandbox();
    let odd = odd_workspace(&sandbox);
    sandbox.run(&["-w", &odd, "install", "hermes"]).ok();
    let script = only_file(sandbox.path("../.hermes/scripts"), ".sh");
    let name = script.file_stem().unwrap().to_str().unwrap();
    let create = format!("--name {name} --no-agent --script {name}.sh --deliver origin every 30m");
    assert_eq!(calls(&sandbox), [format!("cron create {create}")]);
    assert_beats(&sandbox, &fs::read_to_string(&script).unwrap(), &odd);

    let jobs = json!([{"id": "a", "name": "mine"}, {"id": "b", "name": name, "schedule": {"minutes": 30}}]);
    sandbox.write("../.hermes/cron/jobs.json", json!({"jobs": jobs}).to_string());
    sandbox.run(&["-w", &odd, "install", "hermes"]).ok();
    sandbox.run(&["-w", &odd, "install", "hermes", "--every", "10"]).ok();
    sandbox.run(&["-w", &odd, "uninstall", "hermes"]).ok();
    assert_eq!(calls(&sandbox), ["cron edit b --schedule every 10m", "cron remove b"]);
    assert!(!script.exists());
}

#[test]
fn an_upgrade_of_openclaw_turns_the_task_into_a_job() {
    let sandbox = sandbox();
    sandbox.write("../.openclaw/openclaw.json", "{}");
    sandbox.write("../answer--version", "OpenClaw 2026.7.35 (abc)");
    sandbox.run(&["install", "openclaw"]).ok();
    assert!(sandbox.read("HEARTBEAT.md").starts_with("- Every time, run `"));

    sandbox.write("../answer--version", "OpenClaw 2026.9.6 (abc)");
    sandbox.write("../answercron", "[plugin] {loaded}\n{\"jobs\": []}");
    sandbox.run(&["install", "openclaw"]).ok();
    assert!(!sandbox.path("HEARTBEAT.md").exists());
    let add = calls(&sandbox).pop().unwrap();
    let name = add.strip_prefix("cron add --name ").unwrap().split(' ').next().unwrap();
    let argv: Value =
        serde_json::from_str(&add[add.find('[').unwrap()..=add.rfind(']').unwrap()]).unwrap();
    assert_beats(&sandbox, argv[2].as_str().unwrap(), ".");

    let is_missed = || sandbox.run(&["doctor"]).stdout.contains("no longer in OpenClaw's jobs");
    assert!(is_missed());
    let job = json!({"id": "j", "name": name, "payload": {"argv": argv}, "schedule": {"everyMs": 1_800_000}});
    sandbox.write("../answercron", json!({"jobs": [{"id": "k", "name": "mine"}, job]}).to_string());
    assert_eq!(sandbox.json(&["install", "openclaw"])["changed"], false);
    assert!(!is_missed());
    sandbox.run(&["uninstall", "openclaw"]).ok();
    assert_eq!(calls(&sandbox).last().unwrap(), "cron rm j");
}

#[tokio::test]
async fn a_trigger_that_was_taken_out_by_hand_is_reported() {
    use skillopt_hosts::{Environment, install::Installer};
    let sandbox = sandbox();
    let (home, root) = (Environment::new(sandbox.home()), sandbox.path("").canonicalize().unwrap());
    let installer = Installer::new(&home, &root);
    let installed = || installer.installed().unwrap();
    sandbox.run(&["install", "codex"]).ok();
    let mut trigger = installed().remove(0);
    assert_eq!(installer.problem(&trigger).await, None);
    sandbox.write("../.codex/hooks.json", "{}");
    assert_eq!(installer.problem(&trigger).await.unwrap().cause(), "the trigger is no longer here");
    trigger.binary.set_extension("old");
    assert_eq!(
        installer.problem(&trigger).await.unwrap().cause(),
        "codex calls this program, which is gone"
    );
    sandbox.run(&["uninstall", "codex"]).ok();
    assert_eq!(installed(), []);
}

#[test]
fn doctor_misses_a_trigger_that_left_the_crontab() {
    let sandbox = sandbox();
    sandbox.run(&["install", "cron"]).ok();
    let is_missed = || sandbox.run(&["doctor"]).stdout.contains("no longer in your crontab");
    assert!(!is_missed());
    sandbox.write("../table", "");
    assert!(is_missed());
}

#[test]
fn a_task_that_moved_with_its_workspace_is_replaced() {
    let sandbox = sandbox();
    let (old, new) = (odd_workspace(&sandbox), sandbox.home().join("moved"));
    sandbox.run(&["-w", &old, "install", "nanobot"]).ok();
    fs::rename(&old, &new).unwrap();
    sandbox.run(&["-w", new.to_str().unwrap(), "install", "nanobot"]).ok();
    let text = sandbox.read("../moved/HEARTBEAT.md");
    assert!(text.matches("<!-- skillopt-").count() == 1 && text.contains("moved"), "{text}");
}

#[test]
fn from_the_home_folder_the_workspace_that_is_set_up_is_meant() {
    let sandbox = sandbox();
    sandbox.write("../.claude/skills/other/SKILL.md", "Text.");
    sandbox.write("../.nanobot/config.json", "{}");
    sandbox.write("../.nanobot/workspace/skills/news/SKILL.md", "Text.");
    sandbox.write("../.nanobot/workspace/skillopt.toml", "mode = 'review'");
    sandbox.command(&["install", "cron"]).current_dir(sandbox.home()).output().unwrap();
    assert!(sandbox.read("../table").contains(".nanobot/workspace"));
}
