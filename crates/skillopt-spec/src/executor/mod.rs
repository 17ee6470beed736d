//! Gives a prompt to the coding CLI: Claude Code, Codex or any command.

mod output;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skillopt_model::client::Cli;
use skillopt_store::process::Run;
use skillopt_store::process::{NESTED_AGENT, find_program};
use skillopt_store::redact::Redactor;
use skillopt_store::{Error, ErrorKind, Result};

pub(crate) use output::{Reply, Trouble};

use crate::Project;

/// In a command's words, stands for the prompt, which otherwise goes to its input.
const PROMPT: &str = "{prompt}";

/// What a call is for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Job<'a> {
    /// Work on the code: a `step` or a `repair`, in this session if there is one.
    Work { phase: &'static str, run: &'a str, session: Option<&'a str> },
    /// A question, in a conversation of its own that can change nothing.
    Question,
}

#[derive(Debug, Clone)]
pub(crate) struct Executor {
    /// The program that is known among the words, and its place.
    known: Option<(Cli, usize)>,
    words: Vec<String>,
    dir: PathBuf,
    idle: Duration,
    max_chars: usize,
}

impl Executor {
    /// It is an error if the program is not there.
    pub fn of(project: &Project) -> Result<Self> {
        let (config, dir) = (&project.config, project.code_dir().to_owned());
        // The command runs in the workspace, and its files are named from the config's folder.
        let words = config.agent.executor_cli.iter().enumerate().map(|(at, word)| {
            let file = project.root().join(word);
            let is_ours = if at == 0 { word.contains('/') } else { !dir.join(word).exists() };
            if is_ours && file.is_file() { file.to_string_lossy().into() } else { word.clone() }
        });
        let words: Vec<String> = words.collect();
        let program = words.first().map_or("", String::as_str);
        if !is_installed(program, &dir) {
            let cause = format!("the coding CLI `{program}` is not installed, or not on PATH");
            let error = Error::new(ErrorKind::NotFound, cause).with_hint(
                "install it, or set `executor_cli` to claude, codex or a command of yours",
            );
            return Err(project.at_setting("executor_cli", error));
        }
        let (idle, max_chars) = (config.agent.idle, config.executor.max_output_chars);
        Ok(Self { known: known_among(&words), words, dir, idle, max_chars })
    }

    /// `None` for any other command, which has no sessions and is told everything each time.
    pub fn cli(&self) -> Option<Cli> {
        self.known.map(|(cli, _)| cli)
    }

    pub async fn call(
        &self,
        prompt: &str,
        job: Job<'_>,
        timeout: Duration,
        redactor: &Redactor,
    ) -> Result<Reply> {
        let (phase, run) = match job {
            Job::Work { phase, run, .. } => (phase, run),
            Job::Question => ("question", ""),
        };
        let env =
            [("SKILLOPT_PHASE", phase), ("SKILLOPT_RUN", run)].into_iter().chain(NESTED_AGENT);
        let env: Vec<_> = env.map(|(name, value)| (name, OsStr::new(value))).collect();
        let argv = self.argv(job);
        let is_argument = argv.iter().any(|word| word.contains(PROMPT));
        let argv: Vec<_> = argv.iter().map(|word| word.replace(PROMPT, prompt)).collect();
        let run = Run {
            argv: &argv,
            dir: &self.dir,
            env: &env,
            stdin: if is_argument { b"" } else { prompt.as_bytes() },
            timeout,
        };
        let mut reader = output::Reader::new(self.cli(), self.max_chars, redactor);
        let ending = run.watch(self.idle, |stream, line| reader.take(stream, line)).await;
        Ok(reader.finish(ending.map_err(|e| Error::io("start", Path::new(&argv[0]), &e))?))
    }

    /// The user's own options are passed on, and none is added that would allow more.
    fn argv(&self, job: Job<'_>) -> Vec<String> {
        let Some((cli, at)) = self.known else { return self.words.clone() };
        let (program, options) = self.words.split_at(at + 1);
        let ours = ["exec", "--json", "--skip-git-repo-check", PROMPT];
        let mut options: Vec<_> =
            options.iter().map(String::as_str).filter(|o| !ours.contains(o)).collect();
        let mut argv: Vec<_> = program.iter().map(String::as_str).collect();
        let session = if let Job::Work { session, .. } = job { session } else { None };
        if cli == Cli::Codex {
            if job == Job::Question {
                options = read_only(&options);
            }
            argv.extend(["exec", "--json", "--skip-git-repo-check"].into_iter().chain(options));
            argv.extend(session.into_iter().flat_map(|id| ["resume", id]).chain(["-"]));
        } else {
            argv.extend(options.into_iter().chain([
                "-p",
                "--output-format",
                "stream-json",
                "--verbose",
            ]));
            argv.extend(session.into_iter().flat_map(|id| ["--resume", id]));
            if job == Job::Question {
                argv.extend(["--no-session-persistence", "--strict-mcp-config", "--tools", ""]);
            }
        }
        argv.into_iter().map(Into::into).collect()
    }
}

/// Codex's options with nothing left that lets it write.
fn read_only<'a>(options: &[&'a str]) -> Vec<&'a str> {
    let loosens = [
        "-s",
        "--sandbox",
        "--full-auto",
        "--yolo",
        "--dangerously-bypass-app",
        "--approve-for-me",
    ];
    let kept = options.iter().enumerate().filter(|&(at, option)| {
        let is_mode = at > 0 && ["-s", "--sandbox"].contains(&options[at - 1]);
        !is_mode && !loosens.iter().any(|flag| option.starts_with(flag))
    });
    kept.map(|(_, option)| *option).chain(["--sandbox", "read-only", "--ephemeral"]).collect()
}

/// Finds `claude` or `codex`, also behind a launcher such as `npx` or `env`.
fn known_among(words: &[String]) -> Option<(Cli, usize)> {
    let name = |word: &'_ String| {
        Path::new(word).file_name().unwrap_or_default().to_string_lossy().into_owned()
    };
    let launchers = ["npx", "bunx", "pnpx", "env", "nice", "timeout"];
    let reach = if launchers.contains(&name(words.first()?).as_str()) { words.len() } else { 1 };
    words[..reach].iter().enumerate().find_map(|(at, word)| match name(word).split('@').next()? {
        "claude" | "claude-code" => Some((Cli::Claude, at)),
        "codex" => Some((Cli::Codex, at)),
        _ => None,
    })
}

fn is_installed(program: &str, dir: &Path) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    match program.contains('/') {
        true => dir.join(program).is_file(),
        false => find_program(program, std::env::split_paths(&path)).is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn argv(command: &str, job: Job<'_>) -> String {
        let words = shlex::split(command).unwrap();
        let known = known_among(&words);
        Executor { known, words, dir: "".into(), idle: Duration::ZERO, max_chars: 0 }
            .argv(job)
            .join(" ")
    }

    #[test]
    fn a_session_is_resumed_and_nothing_more_is_allowed() {
        let job = Job::Work { phase: "step", run: "1", session: Some("s1") };
        assert_eq!(
            argv("claude", job),
            "claude -p --output-format stream-json --verbose --resume s1"
        );
        assert_eq!(
            argv("npx @openai/codex@1 exec -m big", job),
            "npx @openai/codex@1 exec --json --skip-git-repo-check -m big resume s1 -"
        );
        assert_eq!(argv("aider --model claude", job), "aider --model claude");
    }

    #[test]
    fn a_question_cannot_write() {
        assert_eq!(
            argv("codex -s workspace-write -m big", Job::Question),
            "codex exec --json --skip-git-repo-check -m big --sandbox read-only --ephemeral -"
        );
        assert!(argv("claude --permission-mode acceptEdits", Job::Question).ends_with("--tools "));
    }
}
