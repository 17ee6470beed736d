//! A check's result as a comment on a pull request. It holds no text of any case.

use skillopt_core::{Checked, Effect};
use skillopt_store::text::one_line;

/// A name is the pull request's own text, and stays text.
fn code(name: &str) -> String {
    format!("`{}`", one_line(name).replace('`', "'").replace('|', "\\|"))
}

pub fn report(checked: &[Checked], headline: &str, notes: &[String]) -> String {
    let mut lines = vec![format!("### skillopt check\n\n{headline}")];
    if !checked.is_empty() {
        lines.push(
            "\n| Skill | What changed | Result | Before | After | 95% interval | Cases |".into(),
        );
        lines.push("|---|---|---|--:|--:|--:|--:|".into());
    }
    for Checked { skill, is_new, results, problems, .. } in checked {
        let skill = code(skill);
        for it in results {
            let (what, [low, high]) =
                (if *is_new { "New".into() } else { format!("{:?}", it.aspect) }, it.interval);
            let result = match it.effect {
                Effect::Worse => "**Worse**".into(),
                Effect::Better => "Better".into(),
                _ => format!(
                    "No difference shown; a loss of up to {:.2} could have been missed",
                    (-low).max(0.0)
                ),
            };
            let (before, after, cases) = (it.old_score, it.new_score, it.cases);
            lines.push(format!("| {skill} | {what} | {result} | {before:.2} | {after:.2} | {low:+.2} to {high:+.2} | {cases} |"));
        }
        // An error may quote a case or a command's output.
        lines.extend(
            problems
                .iter()
                .map(|_| format!("| {skill} | | **Not measured**; the log says why | | | | |")),
        );
    }
    lines.extend(notes.iter().map(|note| format!("\n{}", code(note))));
    lines.join("\n")
}
