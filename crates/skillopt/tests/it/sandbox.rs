//! A scratch home with a workspace in it, and the binary run there with a cleared environment.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use skillopt_testkit::Server;

/// The text of the skill `news` that [`Sandbox::with_cases`] makes.
pub const SKILL: &str =
    "---\nname: news\n---\n# News\n\n## Steps\n1. Read the feed.\n2. Sum it up.\n";

pub struct Sandbox {
    home: tempfile::TempDir,
    env: Vec<(String, String)>,
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// A workspace with no skills.
    pub fn new() -> Self {
        Self::at(tempfile::tempdir().unwrap())
    }

    pub fn at(home: tempfile::TempDir) -> Self {
        let sandbox = Self { home, env: Vec::new() };
        fs::create_dir_all(sandbox.path("skills")).unwrap();
        sandbox
    }

    /// A workspace with the skill `news` and so many cases, of which the first are complaints.
    pub fn with_cases(cases: usize, complaints: usize) -> Self {
        let sandbox = Self::new();
        sandbox.write("skills/news/SKILL.md", SKILL);
        sandbox.record("news", (0..cases).map(|at| case(at, at < complaints)));
        sandbox
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// A path in the workspace.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home().join("workspace").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// Makes a shell script the program `name`, on a `PATH` that has nothing of the machine's.
    #[cfg(unix)]
    pub fn stand_in(&mut self, name: &str, script: &str) {
        use std::os::unix::fs::PermissionsExt;
        let bin = self.home().join("bin");
        self.write(&format!("../bin/{name}"), format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
        fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        self.set_env("PATH", bin.to_str().unwrap());
    }

    /// Configures `server` as the model. `more` goes on in the `[model]` table.
    pub fn use_model(&self, server: &Server, more: &str) {
        let url = server.base_url();
        self.write(
            "skillopt.toml",
            format!("[model]\nbase_url = '{url}'\nname = 'm'\nretries = 0\n{more}"),
        );
    }

    pub fn record(&self, skill: &str, cases: impl IntoIterator<Item = Value>) {
        let lines: String = cases.into_iter().map(|case| format!("{case}\n")).collect();
        self.pipe(&["record", skill], lines).ok();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skillopt"));
        command.args(args).current_dir(self.path("")).env_clear();
        command.env("HOME", self.home()).env("TMPDIR", self.home());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.envs(self.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.pipe(args, "")
    }

    /// Runs a command with `--json`, and gives its result, whatever its exit status.
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).json()
    }

    pub fn pipe(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        let mut child = self.command(args).spawn().unwrap();
        let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref().to_vec());
        let feeder = std::thread::spawn(move || pipe.write_all(&stdin));
        let output = child.wait_with_output().unwrap();
        let _ = feeder.join();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Output { code: output.status.code(), stdout, stderr }
    }
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn failed(self) -> Self {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|e| panic!("{e}: {}{}", self.stdout, self.stderr))
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A case whose every text is its own, so that a test can tell where each one travels.
pub fn case(number: usize, is_complaint: bool) -> Value {
    let (signal, followup) =
        if is_complaint { ("negative", "gripe") } else { ("satisfied", "next") };
    json!({
        "id": format!("c{number}"), "input": format!("request-{number}."),
        "output": format!("recorded-{number}."), "user_signal": signal,
        "user_followup": format!("{followup}-{number}."),
    })
}
