//! The system's own timers, for any host: cron and systemd.

use std::path::{Path, PathBuf};

use skillopt_store::{Error, Result};

use super::draft::Draft;
use super::marked;
use super::plan::{Program, Step};
use super::receipt::Made;

/// Neither timer is in a hurry, and systemd ends whatever a finished service leaves running.
const FLAGS: &str = "--wait --quiet";

pub async fn cron(draft: &mut Draft<'_>) -> Result<()> {
    let mark = format!(" # {}", draft.name);
    let line = match draft.wanted.zip(draft.command(FLAGS)?) {
        Some((trigger, command)) => {
            Some(format!("{} {}{mark}", schedule(trigger.minutes)?, for_cron(&command)))
        }
        None => None,
    };
    let crontab = draft.program("crontab", "check that `crontab -l` works")?;
    let table = table(&crontab).await?;
    let (old, is_ours) = (table.as_deref().unwrap_or_default(), draft.made(None).file);
    let new = marked::replace(old, &mark, line.as_deref()).unwrap_or_else(|| match &line {
        // Cron wants a line feed after each line, the last one too.
        Some(line) if old.is_empty() || old.ends_with('\n') => format!("{old}{line}\n"),
        Some(line) => format!("{old}\n{line}\n"),
        None => old.into(),
    });
    if new != old {
        let write = crontab.with(&[if new.is_empty() && is_ours { "-r" } else { "-" }]);
        let mut step = Step::run(write.reading(new));
        let verb = if line.is_some() { "Put the trigger in" } else { "Take the trigger out of" };
        (step.summary, step.text) = (format!("{verb} your crontab"), line);
        draft.plan.steps.push(step);
    }
    draft.record(None, Made { file: is_ours || table.is_none(), ..Made::default() });
    draft.note("Cron mails notices, if this machine sends mail. `skillopt status` shows them too.");
    draft.note_variables("Set each above the trigger, with `crontab -e`.");
    Ok(())
}

/// The user's crontab. Only a clear "there is none" counts as none, or ours would replace it.
async fn table(crontab: &Program) -> Result<Option<String>> {
    let list = crontab.with(&["-l"]);
    let ended = list.ended().await?;
    let said = ended.stderr.to_lowercase();
    match ended.status.success() {
        true if ended.stdout.contains(char::REPLACEMENT_CHARACTER) => {
            let error = Error::invalid("your crontab is not UTF-8, and rewriting it would harm it");
            Err(error.with_hint("save it as UTF-8 with `crontab -e`"))
        }
        true => Ok(Some(ended.stdout)),
        // The second is BusyBox's wording.
        false if said.contains("no crontab for") || said.contains("no such file") => Ok(None),
        false => Err(list.error(&ended.complaint())),
    }
}

fn schedule(minutes: u32) -> Result<String> {
    let hours = Some(minutes / 60).filter(|hours| hours * 60 == minutes);
    match hours {
        Some(24) => Ok("0 0 * * *".into()),
        Some(hours) if 24_u32.is_multiple_of(hours) => Ok(format!("0 */{hours} * * *")),
        None if 60_u32.is_multiple_of(minutes) => Ok(format!("*/{minutes} * * * *")),
        _ => Err(Error::invalid(format!("cron cannot beat evenly every {minutes} minutes"))
            .with_hint("choose minutes that divide an hour, or hours that divide a day")),
    }
}

/// Cron ends a command at a bare `%`. Crons differ on `\\`, so empty quotes follow each backslash.
fn for_cron(command: &str) -> String {
    command.replace('\\', r"\''").replace('%', r"\%")
}

pub async fn systemd(draft: &mut Draft<'_>) -> Result<()> {
    let config = draft.environment.variable("XDG_CONFIG_HOME").map(PathBuf::from);
    let config = config.filter(|folder| folder.is_absolute());
    let folder = config.unwrap_or_else(|| draft.environment.home.join(".config"));
    let [service, timer] = ["service", "timer"].map(|kind| format!("{}.{kind}", draft.name));
    let paths = [&service, &timer].map(|unit| folder.join("systemd").join("user").join(unit));
    if draft.wanted.is_some() || paths.iter().any(|path| path.exists()) {
        units(draft, &paths, &timer).await?;
    }
    draft.record(Some(&paths[1]), Made::default());
    draft.note("The timer runs while you are logged in, or always after `loginctl enable-linger`.");
    draft
        .note(format!("Notices go to `journalctl --user -u {service}`, and to `skillopt status`."));
    draft.note_variables("Put each as NAME=value in ~/.config/skillopt/env, for your eyes only.");
    Ok(())
}

async fn units(draft: &mut Draft<'_>, paths: &[PathBuf; 2], timer: &str) -> Result<()> {
    let hint = "check that `systemctl --user status` works, or use cron";
    let systemctl = draft.program("systemctl", hint)?.with(&["--user"]);
    let Some((trigger, command)) = draft.wanted.zip(draft.command(FLAGS)?) else {
        if paths[1].exists() {
            draft.run(systemctl.with(&["disable", "--now", timer]));
        }
        paths.iter().try_for_each(|path| draft.own(path, None))?;
        draft.run(systemctl.with(&["daemon-reload"]));
        return Ok(());
    };
    let texts = [service_unit(draft.workspace, &command), timer_unit(&draft.name, trigger.minutes)];
    paths.iter().zip(texts).try_for_each(|(path, text)| draft.own(path, Some(text)))?;
    let mut is_running = draft.plan.steps.is_empty();
    for question in ["is-enabled", "is-active"] {
        is_running =
            is_running && systemctl.with(&[question, timer]).ended().await?.status.success();
    }
    if !is_running {
        draft.run(systemctl.with(&["daemon-reload"]));
        draft.run(systemctl.with(&["enable", "--now", timer]));
    }
    Ok(())
}

/// systemd takes no quote or backslash in a program's path, so a shell starts ours.
fn service_unit(workspace: &Path, command: &str) -> String {
    let command = command.replace('\\', r"\\").replace('"', "\\\"").replace('$', "$$");
    let [workspace, command] =
        [workspace.display().to_string(), command].map(|text| text.replace('%', "%%"));
    format!(
        "[Unit]\nDescription=skillopt in {workspace}: one heartbeat\n\n[Service]\nType=oneshot\n\
         EnvironmentFile=-%h/.config/skillopt/env\nExecStart=/bin/sh -c \"{command}\"\n"
    )
}

fn timer_unit(name: &str, minutes: u32) -> String {
    format!(
        "[Unit]\nDescription=The heartbeat of {name}\n\n[Timer]\nOnActiveSec=1min\n\
         OnUnitInactiveSec={minutes}min\n\n[Install]\nWantedBy=timers.target\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cron_gets_only_even_paces() {
        let even = [1, 30, 60, 360, 1440].map(|minutes| schedule(minutes).unwrap());
        assert_eq!(
            even,
            ["*/1 * * * *", "*/30 * * * *", "0 */1 * * *", "0 */6 * * *", "0 0 * * *"]
        );
        assert!([45, 90, 300].iter().all(|&minutes| schedule(minutes).is_err()));
    }
}
