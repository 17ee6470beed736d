//! A command job in OpenClaw's gateway, or for older releases a task in `HEARTBEAT.md`.

use std::path::Path;

use serde_json::{Value, json};
use skillopt_store::Result;

use crate::trigger::checklist::{self, Placement};
use crate::trigger::draft::Draft;
use crate::trigger::receipt::Made;

const HINT: &str = "the gateway keeps the jobs, so it must run: check `openclaw gateway status`";

pub async fn plan(draft: &mut Draft<'_>) -> Result<()> {
    let folder = draft.folder.clone();
    let has_task = draft.was_installed(Some(&draft.workspace.join(checklist::FILE_NAME)));
    let uses_job = match draft.wanted {
        _ if draft.was_installed(Some(&folder)) => true,
        None if has_task => false,
        _ => is_current(draft).await?,
    };
    if uses_job {
        // The jobs went with OpenClaw's folder, if that is gone.
        if draft.wanted.is_some() || folder.exists() {
            job(draft).await?;
        }
        checklist::retire(draft)?;
        draft.record(Some(&folder), Made::default());
        draft.note("The job runs while the gateway does. Notices go to your last chat with it.");
    } else {
        checklist::plan(draft, Placement::Anywhere)?;
        draft.note("The task runs while the gateway does, if its heartbeat is on.");
        draft.note("Notices reach you if agents.defaults.heartbeat.target is not `none`.");
        draft.note(
            "OpenClaw from 2026.8 on may ignore HEARTBEAT.md: after an upgrade, install again.",
        );
    }
    draft.note_variables("Have each set for the gateway, as in the `.env` of OpenClaw's folder.");
    Ok(())
}

pub async fn is_current(draft: &Draft<'_>) -> Result<bool> {
    let Ok(openclaw) = draft.program("openclaw", "check that `openclaw` works") else {
        return Ok(has_database(&draft.folder));
    };
    Ok(!reads_checklist(&openclaw.with(&["--version"]).output().await?))
}

/// Releases that keep chats in SQLite also have command jobs.
fn has_database(folder: &Path) -> bool {
    let mut agents = std::fs::read_dir(folder.join("agents")).into_iter().flatten().flatten();
    agents.any(|agent| agent.path().join("agent/openclaw-agent.sqlite").exists())
}

/// `version` is a line such as `OpenClaw 2026.7.35 (eb377ac)`.
fn reads_checklist(version: &str) -> bool {
    let date = |word: &str| {
        let mut parts = word.trim_start_matches('v').split('.').map(str::parse::<u32>);
        Some((parts.next()?.ok()?, parts.next()?.ok()?))
    };
    // The betas of 2026.7.2 led to 2026.8; the later 2026.7 releases patch the older line.
    let is_old = version.split_whitespace().find_map(date).is_some_and(|date| date < (2026, 8));
    is_old && !version.contains("2026.7.2-")
}

async fn job(draft: &mut Draft<'_>) -> Result<()> {
    let cron = draft.program("openclaw", HINT)?.with(&["cron"]);
    let list = cron.with(&["list", "--all", "--json"]);
    let all = jobs(&list.output().await?).ok_or_else(|| list.error("printed no list of jobs"))?;
    let name = draft.name.clone();
    let mut ours = all.iter().filter(|job| job["name"] == *name);
    let id = |job: &Value| job["id"].as_str().unwrap_or_default().to_owned();
    if let Some((trigger, command)) = draft.wanted.zip(draft.command("--quiet")?) {
        let argv = json!(["/bin/sh", "-c", command]);
        let (every, words) = (format!("{}m", trigger.minutes), argv.to_string());
        let settings = ["--every", &every, "--command-argv", &words];
        let is_right = |job: &Value| {
            job["payload"]["argv"] == argv && job["schedule"]["everyMs"] == trigger.minutes * 60_000
        };
        let old = ours.next();
        match old {
            Some(job) if is_right(job) => {}
            // An edit keeps where the user has its notices sent.
            Some(job) => draft.run(cron.with(&["edit", &id(job)]).with(&settings)),
            None => {
                let add = cron.with(&["add", "--name", &name]).with(&settings);
                draft.run(add.with(&["--announce", "--best-effort-deliver"]));
            }
        }
        if let Some(job) = old.filter(|job| job["enabled"] == false) {
            draft.note(format!("The job is off. `openclaw cron enable {}` starts it.", id(job)));
        }
    }
    ours.for_each(|job| draft.run(cron.with(&["rm", &id(job)])));
    Ok(())
}

/// Plugins may print lines of their own around the list.
fn jobs(stdout: &str) -> Option<Vec<Value>> {
    stdout.match_indices('{').find_map(|(start, _)| {
        let mut values = serde_json::Deserializer::from_str(&stdout[start..]).into_iter::<Value>();
        values.next()?.ok()?["jobs"].as_array().cloned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_decides_between_task_and_job() {
        for old in ["2026.2.3", "OpenClaw 2026.7.35 (eb377ac)", "2026.7.1-2"] {
            assert!(reads_checklist(old), "{old}");
        }
        for new in ["OpenClaw 2026.9.6", "2026.10.1", "2027.1.1", "2026.7.2-beta.1", "dev"] {
            assert!(!reads_checklist(new), "{new}");
        }
    }
}
