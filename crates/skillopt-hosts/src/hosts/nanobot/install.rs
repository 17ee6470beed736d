//! A task in `HEARTBEAT.md`, and the settings that would keep nanobot from carrying it out.

use std::path::Path;

use serde_json::Value;
use skillopt_store::{Result, fs};

use crate::environment::expand;
use crate::trigger::checklist::{self, Placement};
use crate::trigger::draft::Draft;

pub fn plan(draft: &mut Draft<'_>) -> Result<()> {
    checklist::plan(draft, Placement::ActiveTasks)?;
    draft.note(
        "nanobot runs the task only while `nanobot gateway` runs, and only once someone has \
         chatted with it on a channel other than the CLI.",
    );
    let path = draft.folder.join("config.json");
    let text = fs::read_text(&path).ok().flatten().unwrap_or_default();
    let config: Value = serde_json::from_str(&text).unwrap_or_default();
    let (tools, path) = (&config["tools"], path.display());
    if config["gateway"]["heartbeat"]["enabled"] == false {
        draft.note(format!("nanobot's heartbeat is off. Set gateway.heartbeat.enabled in {path}."));
    }
    let is_confined =
        ["restrictToWorkspace", "restrict_to_workspace"].map(|key| tools[key] == true);
    let has_sandbox = tools["exec"]["sandbox"].as_str().is_some_and(|name| !name.is_empty());
    if is_confined.contains(&true) || has_sandbox || tools["exec"]["enable"] == false {
        draft.note(format!(
            "The settings under `tools` in {path} keep nanobot from running this command. Use \
             `skillopt install cron` or `systemd` instead."
        ));
    }
    let own = config["agents"]["defaults"]["workspace"].as_str().unwrap_or("~/.nanobot/workspace");
    let own = expand(Path::new(own), &draft.environment.home);
    if own.canonicalize().ok().as_deref() != Some(draft.workspace) {
        let own = own.display();
        draft.note(format!("nanobot works in {own}, and reads this file only with `--workspace`."));
    }
    draft.note_variables(&format!("Add each name to tools.exec.allowedEnvKeys in {path}."));
    Ok(())
}
