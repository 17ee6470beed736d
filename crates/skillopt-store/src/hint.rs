//! The commands that our messages suggest. Each is written `skillopt …` in backticks, as it would
//! be typed in its own folder, and is completed here for a reader who is elsewhere.

use std::path::PathBuf;

use crate::text::shell_word;

/// The folders that a command would not find by itself.
#[derive(Debug, Clone, Default)]
pub struct Folders {
    /// The one with the skills.
    pub workspace: Option<PathBuf>,
    /// The Supervisor's.
    pub bots: Option<PathBuf>,
    /// The project of the spec runs.
    pub specs: Option<PathBuf>,
}

impl Folders {
    /// One of our own messages, with each command in it made to work when pasted.
    pub fn in_message(&self, message: &str) -> String {
        let parts = message.split('`').enumerate();
        let parts = parts.map(|(at, it)| if at % 2 == 1 { self.in_command(it) } else { it.into() });
        parts.collect::<Vec<_>>().join("`")
    }

    /// The same for a command that stands alone.
    pub fn in_command(&self, command: &str) -> String {
        let word = |dir: &Option<PathBuf>| Some(shell_word(&dir.as_ref()?.to_string_lossy()));
        let name = command.strip_prefix("skillopt ").and_then(|rest| rest.split(' ').next());
        let completed = match name {
            None | Some("-w" | "demo") => None,
            Some(_) if command.ends_with("--help") => None,
            Some("spec" | "lessons") => word(&self.specs).map(|it| format!("cd {it} && {command}")),
            Some("supervisor" | "promote") => {
                word(&self.bots).map(|it| format!("{command} --dir {it}"))
            }
            Some(_) => word(&self.workspace).map(|it| format!("{command} -w {it}")),
        };
        completed.unwrap_or_else(|| command.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_gets_its_own_folder_and_other_code_gets_none() {
        let [workspace, bots, specs] = ["my agent", "coach", "app"].map(|it| Some(it.into()));
        let message = "`mode`; `skillopt log a`, `skillopt promote b` or `skillopt spec status`";
        assert_eq!(Folders::default().in_message(message), message);
        assert_eq!(
            Folders { workspace, bots, specs }.in_message(message),
            "`mode`; `skillopt log a -w 'my agent'`, `skillopt promote b --dir coach` or \
             `cd app && skillopt spec status`"
        );
    }
}
