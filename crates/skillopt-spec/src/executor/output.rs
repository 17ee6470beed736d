//! Picks out of a coding CLI's output what it meant to do, the files that it wrote, and its errors.

use skillopt_model::client::{Cli, CliAction, CliOutput, ModelError};
use skillopt_store::process::{Ending, Stream};
use skillopt_store::redact::Redactor;
use skillopt_store::text::{estimate_tokens, one_line, shorten};

use crate::excerpt::Excerpt;
use crate::pattern;

/// Of files and of errors, so many are noted.
const MAX_NOTED: usize = 20;
const MAX_CLAIMS: usize = 500;

/// What came of one call, free of secrets.
#[derive(Debug, Default)]
pub(crate) struct Reply {
    /// The last message, or all that a plain command printed, within the output cap.
    pub text: String,
    /// The first thing that it said.
    pub intent: String,
    /// The files that it says it wrote. Checkpoints tell which it did.
    pub files: Vec<String>,
    pub errors: Vec<String>,
    /// The cause and the fix, if it gave them as it was asked to.
    pub lesson: Option<String>,
    /// The tests that it has named, each with its criterion's number.
    pub claims: Vec<(usize, String)>,
    /// What its own permission checks refused.
    pub denied: Vec<String>,
    pub session: Option<String>,
    /// The size of the conversation and of the model's window, where the CLI reports them.
    pub context_tokens: Option<usize>,
    pub window_tokens: Option<usize>,
    /// A rough size of all that it printed.
    pub printed_tokens: usize,
    pub trouble: Option<Trouble>,
}

#[derive(Debug)]
pub(crate) enum Trouble {
    Silent,
    Late,
    Failed(ModelError),
}

pub(super) struct Reader<'a> {
    redactor: &'a Redactor,
    cli: Option<Cli>,
    max_chars: usize,
    events: CliOutput,
    plain: Excerpt,
    stderr: Excerpt,
    reply: Reply,
}

impl<'a> Reader<'a> {
    pub fn new(cli: Option<Cli>, max_chars: usize, redactor: &'a Redactor) -> Self {
        let (plain, stderr) = (Excerpt::new(max_chars), Excerpt::new(2_000));
        Self {
            redactor,
            cli,
            max_chars,
            events: CliOutput::default(),
            plain,
            stderr,
            reply: Reply::default(),
        }
    }

    pub fn take(&mut self, stream: Stream, line: &str) {
        // Secrets go before anything is cut, since half of one would not be recognised.
        if stream == Stream::Err {
            let line = self.redactor.text(line);
            self.note_output(&line);
            return self.stderr.push(&line);
        }
        self.reply.printed_tokens += estimate_tokens(line);
        match self.cli.and_then(|cli| self.events.take_line(cli, line)) {
            Some(actions) => actions.into_iter().for_each(|action| self.take_action(action)),
            None => self.take_plain(&self.redactor.text(line)),
        }
    }

    pub fn finish(self, ending: Ending) -> Reply {
        let (plain, stderr) = (self.plain.text(), self.stderr.text());
        let said = match ending {
            Ending::Exited(status) if !status.success() => {
                // The rest of its output is the model's, which may speak of limits and logins too.
                let complaint = if stderr.trim().is_empty() {
                    plain.trim().lines().last()
                } else {
                    Some(&*stderr)
                };
                self.events
                    .error
                    .or(Some(format!("{} ({status})", complaint.unwrap_or_default().trim())))
            }
            _ => self.events.error,
        };
        let failure = said.map(|said| {
            let mut error = self.cli.unwrap_or(Cli::Claude).explain(&self.redactor.text(&said));
            if self.cli.is_none() {
                error.message = error.message.replacen("`claude`", "the coding CLI", 1);
            }
            Trouble::Failed(error)
        });
        let trouble = match ending {
            Ending::Silent => failure.or(Some(Trouble::Silent)),
            Ending::Late => Some(Trouble::Late),
            Ending::Exited(_) => failure,
        };
        let text =
            shorten(self.redactor.text(&self.events.text.unwrap_or(plain)).trim(), self.max_chars)
                .into();
        let [context_tokens, window_tokens] =
            [self.events.context_tokens, self.events.window_tokens].map(|it| Some(it? as usize));
        // A session's id looks like a secret, and is needed as it is.
        let session = self.events.session;
        Reply { text, session, context_tokens, window_tokens, trouble, ..self.reply }
    }

    fn take_plain(&mut self, line: &str) {
        self.plain.push(line);
        self.note_said(line);
        self.note_output(line);
        let wrote = pattern!(
            r"(?i)^(?:\+\+\+ b/|(?:applied edit to|wrote|created|modified|updated|edited):? )(\S+\.\w+)"
        );
        if let Some(found) = wrote.captures(line) {
            note(&mut self.reply.files, &found[1]);
        }
    }

    fn take_action(&mut self, action: CliAction) {
        let redactor = self.redactor;
        match action {
            CliAction::Said(said) => self.note_said(&redactor.text(&said)),
            CliAction::Returned { output, .. } => self.note_output(&redactor.text(&output)),
            CliAction::Edited(file) => note(&mut self.reply.files, &redactor.text(&file)),
            CliAction::Denied(tool) => note(&mut self.reply.denied, &tool),
            CliAction::Called { .. } => {}
        }
    }

    fn note_said(&mut self, said: &str) {
        if self.reply.intent.is_empty() {
            self.reply.intent = brief(said.trim().lines().next().unwrap_or_default());
        }
        if let Some(found) =
            pattern!(r"(?m)^[\s*>-]*LESSON\**[:：][\s*]*(.+)").captures_iter(said).last()
        {
            self.reply.lesson = Some(one_line(&shorten(&found[1], 1_000)));
        }
        for found in
            pattern!(r"(?mi)^[\s*>`-]*CRITERION (\d{1,3})\**[:：][ *]*(.+)").captures_iter(said)
        {
            // A name may stand in backticks among other words, or in a list. A title may have commas.
            let quoted = found[2].split('`').skip(1).step_by(2);
            let names = quoted
                .chain([&found[2]])
                .chain(found[2].split(", ").filter(|it| !it.contains(' ')));
            for name in names.map(|it| brief(it.trim_matches(['`', '*', ' ', '\r']))) {
                let claim = (found[1].parse().unwrap_or(0), name);
                if !self.reply.claims.contains(&claim) && self.reply.claims.len() < MAX_CLAIMS {
                    self.reply.claims.push(claim);
                }
            }
        }
    }

    fn note_output(&mut self, output: &str) {
        let is_error = pattern!(
            r"\b\w+(?:Error|Exception)\b:|^error(?:\[\w+\])?:|^FAILED |^panic: |panicked at "
        );
        for line in output.lines().filter(|line| is_error.is_match(line)) {
            note(&mut self.reply.errors, line);
        }
        let sandboxed = pattern!(r"(?i)read-only (?:sandbox|file system)");
        if self.cli == Some(Cli::Codex) && sandboxed.is_match(output) {
            note(&mut self.reply.denied, "writing in its read-only sandbox");
        }
    }
}

fn brief(text: &str) -> String {
    one_line(&shorten(text, 300))
}

fn note(list: &mut Vec<String>, text: &str) {
    let text = brief(text);
    if list.len() < MAX_NOTED && !text.is_empty() && !list.contains(&text) {
        list.push(text);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use serde_json::{Value, json};
    use skillopt_model::client::ModelErrorKind;

    use super::*;

    fn read(cli: Option<Cli>, stdout: &[String], stderr: &str, code: i32) -> Reply {
        let redactor = Redactor::default();
        let mut reader = Reader::new(cli, 200, &redactor);
        stdout.iter().for_each(|line| reader.take(Stream::Out, line));
        reader.take(Stream::Err, stderr);
        reader.finish(Ending::Exited(ExitStatusExt::from_raw(code << 8)))
    }

    fn gist(reply: &Reply) -> Value {
        json!([reply.intent, reply.files, reply.errors, reply.lesson, reply.session])
    }

    #[test]
    fn intent_files_and_errors_are_read_from_each_kind_of_cli() {
        let expected = |session: Value| {
            json!(["I will lock it.", ["a.py"], ["KeyError: 1"], "Lock it.", session])
        };
        let said = |parts, read| json!({"type": "assistant", "session_id": "s", "message": {"content": parts, "usage": {"input_tokens": 5, "cache_read_input_tokens": read}}});
        let claude = [
            said(
                json!([{"type": "text", "text": "I will lock it.\nNow."}, {"type": "tool_use", "name": "Edit", "input": {"file_path": "a.py"}}]),
                100,
            ),
            json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": "x\nKeyError: 1"}]}}),
            said(json!([{"type": "text", "text": "**LESSON:** Lock it."}]), 200),
            json!({"type": "result", "result": "Done", "modelUsage": {"m": {"contextWindow": 9000}}}),
        ];
        let reply = read(Some(Cli::Claude), &claude.map(|event| event.to_string()), "", 0);
        assert_eq!(gist(&reply), expected("s".into()));
        assert_eq!((reply.context_tokens, reply.window_tokens), (Some(205), Some(9000)));

        let item = |item| json!({"type": "item.completed", "item": item});
        let codex = [
            json!({"type": "thread.started", "thread_id": "t"}),
            item(json!({"type": "agent_message", "text": "I will lock it."})),
            item(json!({"type": "file_change", "changes": [{"path": "a.py"}]})),
            item(json!({"type": "command_execution", "aggregated_output": "KeyError: 1\n"})),
            item(json!({"type": "agent_message", "text": "Done.\nLESSON: Lock it."})),
        ];
        assert_eq!(
            gist(&read(Some(Cli::Codex), &codex.map(|e| e.to_string()), "", 0)),
            expected("t".into())
        );

        let flood = "filler ".repeat(9_000);
        let plain =
            ["", "I will lock it.", "Applied edit to a.py", &flood, "LESSON: Lock it.", &flood];
        let reply = read(None, &plain.map(String::from), "KeyError: 1", 0);
        assert_eq!(gist(&reply), expected(Value::Null));
        assert!(reply.text.chars().count() <= 200);
    }

    #[test]
    fn only_a_failed_commands_complaint_is_classed() {
        let kind =
            |stdout: &str, stderr, code| match read(None, &[stdout.into()], stderr, code).trouble {
                Some(Trouble::Failed(error)) => Some(error.kind),
                _ => None,
            };
        assert_eq!(kind("I added a usage limit.", "", 0), None);
        assert_eq!(kind("I added a usage limit.", "crashed", 1), Some(ModelErrorKind::Unavailable));
        assert_eq!(kind("Usage limit reached", "", 1), Some(ModelErrorKind::Quota));
        assert_eq!(kind("", "Invalid API key", 1), Some(ModelErrorKind::Auth));
    }
}
