//! How `claude` is kept to one answer, with nothing of the user's loaded but the login and model.

use super::CliSettings;
use super::model::Launch;

const ARGUMENTS: [&str; 10] = [
    "--print",
    "--output-format",
    "json",
    "--tools",
    "",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    "--settings",
    r#"{"disableAllHooks":true}"#,
];

/// Variables rather than flags, because a release that does not know one passes over it. `--bare`
/// would do much the same, but it also ignores a subscription's login.
const SWITCHES: [&str; 5] = [
    "CLAUDE_CODE_SAFE_MODE",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    // Even without tools, `@path` in a prompt would have that file read and sent.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
];

pub(super) fn launch(settings: &CliSettings, system_file: &str) -> Launch {
    let mut arguments = ARGUMENTS.map(String::from).to_vec();
    arguments.extend(["--system-prompt-file".into(), system_file.into()]);
    arguments.extend(settings.name.iter().map(|name| format!("--model={name}")));
    let mut variables = SWITCHES.map(|name| (name, "1".to_owned())).to_vec();
    variables.push(("CLAUDE_CODE_MAX_RETRIES", settings.retries.to_string()));
    Launch { arguments, variables }
}
