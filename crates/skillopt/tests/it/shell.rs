//! How the command behaves among other programs: help, completions, colour and pipes.

use std::io::Write;

use crate::sandbox::Sandbox;

/// The commands that a `--help` lists.
pub fn subcommands(help: &str) -> Vec<&str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:");
    let listed = listed.take_while(|line| !["Arguments:", "Options:"].contains(line));
    let rows = listed.filter(|line| line.starts_with("  ") && !line.starts_with("   "));
    rows.filter_map(|row| row.split_whitespace().next()).filter(|name| *name != "help").collect()
}

#[test]
fn every_command_has_an_example_a_manual_page_and_a_completion() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).ok().stdout;
    let scripts = ["bash", "zsh", "fish", "powershell"]
        .map(|shell| sandbox.run(&["completions", shell]).ok().stdout);
    sandbox.run(&["man", "pages"]).ok();
    assert_eq!(sandbox.run(&["man"]).ok().stdout.trim(), sandbox.read("pages/skillopt.1").trim());
    assert_eq!(
        subcommands(&help)[..6],
        ["init", "findings", "round", "accept", "status", "rollback"]
    );
    assert!(subcommands(&help).len() > 20);
    for name in subcommands(&help) {
        let own = sandbox.run(&[name, "--help"]).ok().stdout;
        assert!(own.contains("\nExample"), "{own}");
        assert!(sandbox.read(&format!("pages/skillopt-{name}.1")).contains(".SH OPTIONS"));
        assert!(scripts.iter().all(|script| script.contains(name)), "{name}");
    }
}

#[test]
fn no_color_turns_colour_off_even_where_it_is_forced() {
    let mut sandbox = Sandbox::with_cases(3, 1);
    let has_colour = |sandbox: &Sandbox| {
        [&["status"][..], &["--help"], &["log", "nothing"]].map(|args| {
            let output = sandbox.run(args);
            (output.stdout + &output.stderr).contains('\x1b')
        })
    };
    assert_eq!(has_colour(&sandbox), [false; 3]);
    sandbox.set_env("CLICOLOR_FORCE", "1");
    assert_eq!(has_colour(&sandbox), [true; 3]);
    sandbox.set_env("NO_COLOR", "1");
    assert_eq!(has_colour(&sandbox), [false; 3]);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let sandbox = Sandbox::with_cases(3, 1);
    for args in [&["signal"][..], &["cases", "news", "--json"], &["man"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut child = sandbox.command(args).stdout(writer).spawn().unwrap();
        let mut endless = child.stdin.take().unwrap();
        while endless.write_all(b"{\"next_message\":\"thanks\"}\n").is_ok() {}
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{args:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn results_that_do_not_fit_on_the_disk_are_a_failure() {
    let sandbox = Sandbox::with_cases(3, 1);
    let full = std::fs::File::create("/dev/full").unwrap();
    let output = sandbox.command(&["cases", "news", "--json"]).stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("free some disk space"));
}
