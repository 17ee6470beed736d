//! `skillopt status`: ranks the skills, worst first.

use std::process::ExitCode;

use chrono::{DateTime, Local, Utc};
use skillopt_core::{Pulse, Result, SkillStatus, Status};
use skillopt_store::text::count;

use crate::context::Context;
use crate::out;

pub const EXAMPLES: &str = "Examples:
  skillopt status                      The nearest workspace
  skillopt -w ~/.claude status --json  Another, for a program";

pub fn run(context: &Context) -> Result<ExitCode> {
    let status = context.optimizer()?.status()?;
    out::problems(&status.problems);
    if context.json {
        out::json(&status);
        return Ok(ExitCode::SUCCESS);
    }
    out::styled(out::BOLD, format_args!("{}.", status.summary));
    if !status.skills.is_empty() {
        out::line("");
        table(&status.skills);
    }
    let Status { limits, rounds_today, tokens_today, tokens_per_day, .. } = &status;
    out::line(format_args!(
        "\nToday: {rounds_today} of {}, {tokens_today} of {tokens_per_day} tokens.",
        count(limits.max_rounds_per_day as usize, "round"),
    ));
    out::line(format_args!(
        "Limits: an edit is tested on at least {}, may lose at most {}%, and must keep {}.",
        count(limits.min_cases, "case"),
        (limits.max_drop * 1e4).round() / 100.0,
        count(limits.immutable_rules.len(), "immutable rule"),
    ));
    heartbeat(&status.heartbeat);
    status.next.iter().for_each(out::next);
    Ok(ExitCode::SUCCESS)
}

fn heartbeat(pulse: &Pulse) {
    let local = |time: DateTime<Utc>| time.with_timezone(&Local).format("%Y-%m-%d %H:%M");
    if let Some(last) = pulse.last_beat {
        let next = count((pulse.every - pulse.beats % pulse.every) as usize, "beat");
        out::line(format_args!("Heartbeat: last at {}, due in {next}.", local(last)));
    }
    for trouble in &pulse.troubles {
        let (style, label) =
            if trouble.needs_person { (out::BAD, "Needs you") } else { (out::NOTICE, "Failing") };
        out::styled(
            style,
            format_args!("{label} since {}: {}", local(trouble.since), trouble.message),
        );
        trouble.hint.as_ref().inspect(|hint| out::line(format_args!("  {}", out::hint(hint))));
    }
}

pub fn table(skills: &[SkillStatus]) {
    let rows = skills.iter().map(|skill| {
        let went_well = skill.rates.map(|rates| format!("{:.0}%", rates.success_rate * 100.0));
        vec![
            skill.name.clone(),
            skill.cases.to_string(),
            went_well.unwrap_or("-".into()),
            skill.findings.to_string(),
            out::score(skill.baseline_score),
            skill.note.clone(),
        ]
    });
    out::table(&["Skill", ">Cases", ">Went well", ">Findings", ">Score", "State"], rows);
}
