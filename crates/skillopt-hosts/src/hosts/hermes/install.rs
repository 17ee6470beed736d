//! A script job in Hermes, which calls no model and delivers whatever the script prints.

use std::path::{Path, PathBuf};

use serde_json::Value;
use skillopt_store::{Error, Result, fs};

use crate::trigger::command::quote;
use crate::trigger::draft::Draft;
use crate::trigger::receipt::Made;

pub fn plan(draft: &mut Draft<'_>) -> Result<()> {
    let (folder, name) = (profile(draft.folder.clone())?, draft.name.clone());
    let (list, script) = (folder.join("cron").join("jobs.json"), format!("{name}.sh"));
    let mut ours = jobs(&list)?.into_iter().filter(|job| job["name"] == *name);
    let id = |job: &Value| job["id"].as_str().unwrap_or_default().to_owned();
    let mut commands = Vec::new();
    let mut text = None;
    if let Some((trigger, command)) = draft.wanted.zip(draft.command("--quiet")?) {
        // Hermes may give scripts a home of their own, where the approvals are not.
        let home = quote(draft.environment.home.as_os_str())?;
        text = Some(format!(
            "#!/bin/sh\n# Written by `skillopt install hermes`.\nHOME={home} {command}\n"
        ));
        let (every, old) = (format!("every {}m", trigger.minutes), ours.next());
        match &old {
            Some(job) if job["schedule"]["minutes"] == trigger.minutes => {}
            Some(job) => commands.push(words(&["edit", &id(job), "--schedule", &every])),
            // Made from a terminal, a job's origin is the home channel.
            None => commands.push(words(&[
                "create",
                "--name",
                &name,
                "--no-agent",
                "--script",
                &script,
                "--deliver",
                "origin",
                &every,
            ])),
        }
        if let Some(job) = old.filter(|job| job["enabled"] == false) {
            draft.note(format!("The job is paused. `hermes cron resume {}` starts it.", id(&job)));
        }
    }
    commands.extend(ours.map(|job| words(&["remove", &id(&job)])));
    draft.own(&folder.join("scripts").join(&script), text)?;
    for command in commands {
        let hermes = draft.program("hermes", "check that `hermes cron list` works")?;
        draft.run(command.iter().fold(hermes.with(&["cron"]), |run, word| run.with(&[word])));
    }
    draft.record(Some(&list), Made::default());
    draft.note("The job runs while `hermes gateway` does. Notices go to its home channel.");
    draft.note_variables(
        "Hermes keeps providers' keys from scripts: set each for its gateway under a name of your \
         own, or name the key's file in skillopt.toml.",
    );
    Ok(())
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

/// The folder that a plain `hermes` command works in.
pub fn profile(folder: PathBuf) -> Result<PathBuf> {
    let active = fs::read_text(&folder.join("active_profile"))?.unwrap_or_default();
    Ok(match active.trim() {
        "" | "default" => folder,
        name => folder.join("profiles").join(name),
    })
}

fn jobs(path: &Path) -> Result<Vec<Value>> {
    let Some(text) = fs::read_text(path)? else { return Ok(Vec::new()) };
    let list: Value = serde_json::from_str(&text).map_err(|e| {
        let hint = "repair it, and check that `hermes cron list` works";
        Error::invalid(format!("it is damaged: {e}")).in_file(path).with_hint(hint)
    })?;
    Ok(list["jobs"].as_array().or(list.as_array()).cloned().unwrap_or_default())
}
