//! `memory/promotion-log.md`: what was adopted or refused and why, for the bot and its user to read.

use skillopt_store::redact::Redactor;
use skillopt_store::text::one_line;
use skillopt_store::{Error, Result, fs};

use super::history::{Line, Promotion};
use crate::layout::Layout;
use crate::markdown::line_end;

pub const NAME: &str = "memory/promotion-log.md";

/// Adds a promotion's entry, unless the run that crashed had added it.
pub fn append(layout: &Layout, promotion: &Promotion) -> Result<()> {
    let Promotion { number, at, plan, undoes, alert, lines, .. } = promotion;
    let undoes = undoes.map(|undone| format!(", undoing promotion {undone}")).unwrap_or_default();
    let heading =
        format!("## {}: promotion {number}{undoes} (plan {plan})", at.format("%F %T UTC"));
    let path = layout.path(NAME)?;
    let old = std::fs::read(&path).unwrap_or_default();
    // The bot writes here too. Whatever it has made of the file stays.
    let (text, saved) = fs::decode(&old).or_else(|_| fs::decode(b"\n"))?;
    if text.contains(&heading) {
        return Ok(());
    }
    let mut entry =
        vec![if old.is_empty() { "# Promotion log\n".into() } else { String::new() }, heading];
    entry.extend(alert.iter().map(|why| format!("**ALERT: the plan was refused whole: {why}.**")));
    entry.extend(lines.iter().map(describe));
    let kept = promotion.kept().into_iter().filter(|_| promotion.undoes.is_some());
    entry.extend(kept.map(|(file, place)| format!("- {file} as it was until now is in {place}")));
    let entry = Redactor::default().text(&(entry.join("\n") + "\n")).replace('\n', line_end(&text));
    let bytes = saved.encode(&entry).split_off(saved.encode("").len());
    create(layout)?;
    fs::append(&path, &bytes)
}

/// Makes sure that there is a log, and that it can be appended to.
pub fn create(layout: &Layout) -> Result<()> {
    let path = layout.path(NAME)?;
    let folder = path.parent().unwrap_or(&layout.root);
    std::fs::create_dir_all(folder).map_err(|e| Error::io("create", folder, &e))?;
    fs::open_private(&path).map(drop)
}

fn describe(Line { ruling, title, file, removed, .. }: &Line) -> String {
    let mut text = format!("- {} {}: {title}", ruling.decision, ruling.id);
    text.extend(file.iter().map(|file| format!(" ({file})")));
    for (label, words) in [("Why", &ruling.reason), ("Removed", removed)] {
        text.extend((!words.is_empty()).then(|| format!("\n  - {label}: {}", one_line(words))));
    }
    text
}
