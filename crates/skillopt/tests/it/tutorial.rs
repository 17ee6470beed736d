//! Follows the tutorial's commands, with a scripted model and the sample chats for one's own.

use std::path::Path;
use std::process::Command;

use crate::sandbox::Sandbox;
use crate::script;

#[test]
fn the_tutorial_fixes_a_correction_and_undoes_one() {
    let (sandbox, server) = (Sandbox::new(), script::server());
    let blocks = include_str!("../../../../docs/tutorial.md").split("```sh\n").skip(1);
    let lines = blocks.flat_map(|block| block.split("```").next().unwrap().lines());
    let steps: Vec<_> = lines.filter(|line| !line.starts_with("cargo install")).collect();
    let own_agent = r#"mkdir -p .claude/skills && rm -r workspace
        cp -r "$0/chats/projects" .claude && cp -r "$0/skills/search-and-summarize" .claude/skills"#;
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../skills-sample");
    let programs = Path::new(env!("CARGO_BIN_EXE_skillopt")).parent().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.arg("-exc").arg(format!("{own_agent}\n{}", steps.join("\n"))).arg(&sample);
    shell.current_dir(sandbox.home()).env_clear().env("HOME", sandbox.home());
    shell.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    shell.env("OPENAI_BASE_URL", server.base_url()).env("SKILLOPT_MODEL", "m");
    let done = shell.output().unwrap();
    let said = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    assert!(done.status.success(), "{said}");

    let skill = |root: &Path| {
        std::fs::read_to_string(root.join("skills/search-and-summarize/SKILL.md")).unwrap()
    };
    assert_eq!(skill(&sandbox.home().join("practice")), skill(&sample));
    assert!(skill(&sandbox.home().join(".claude")).contains(script::GOOD_RULE), "{said}");
}
