//! What skillopt's other loops share with the rounds: metered model calls, guards and the gate.
//! It is no part of the stable API.

mod calls;

use std::path::{Path, PathBuf};

use skillopt_model::redact::Redactor;

pub use self::calls::Calls;
pub use crate::calibrate::{JudgeAccuracy, PairTally};
pub use crate::case::{Traces, loads_any, parse_time, read_cases_in_batches};
pub use crate::config::{from_yaml, number, or_default};
pub use crate::settle::Settled;
pub use skillopt_eval::gate::{Comparison, Verdict};

use crate::config::Config;
use crate::guard::{self, Quotes, Sources, foreign};
use crate::{Case, Document, Guard, Result, Skill, Workspace};

/// The `skillopt.toml` and the ledger of a folder that need not have `skills/`.
pub fn settings_at(root: &Path) -> Result<Workspace> {
    Workspace::at(root)
}

/// `settings`, whose unattended work also needs these `actions` and `commands` approved.
pub fn with_grants<'a>(
    mut settings: Workspace,
    actions: impl Iterator<Item = String>,
    commands: impl Iterator<Item = &'a [String]>,
) -> Workspace {
    let commands = commands.map(|argv| settings.command_grant(argv));
    settings.more_grants = actions.map(crate::Grant::plain).chain(commands).collect();
    settings
}

/// A workspace at `root` that spends from the ledger of `settings`. It replays with the actor
/// model and runs no command. It also hides what the `[privacy]` of `also_private` asks for.
pub fn scratch(settings: &Workspace, root: &Path, also_private: [bool; 2]) -> Workspace {
    let mut scratch = settings.moved_to(root);
    let Config { model, budget, privacy, .. } = settings.config.clone();
    let redactor = scratch.redactor.with_emails(privacy.redact_emails || also_private[0]);
    scratch.redactor = redactor.with_phones(privacy.redact_phones || also_private[1]);
    scratch.config = Config { model, budget, privacy, ..Config::default() };
    scratch
}

/// Whether the text of a `skillopt.toml` asks to hide e-mail addresses, and phone numbers.
pub fn privacy_in(config: &str) -> Result<[bool; 2]> {
    let privacy = Config::parse(config)?.privacy;
    Ok([privacy.redact_emails, privacy.redact_phones])
}

/// The turns that were deleted from the workspace at `root`. Nothing is written.
pub fn deleted_in(root: &Path) -> Result<Traces> {
    Traces::deleted(crate::records::State::of(root).dir())
}

/// The case file of a skill that is about to be written. Its folder is made.
pub fn prepare_cases_file(workspace: &Workspace, skill: &str) -> Result<PathBuf> {
    Ok(workspace.records()?.prepare_new(skill)?.join("eval/cases.jsonl"))
}

/// Has a throwaway workspace keep all its files within itself, also in a git checkout.
pub fn keep_self_contained(root: &Path) -> Result<()> {
    crate::records::State::keep_local(root)
}

/// What removes a workspace's secrets.
pub fn redactor(workspace: &Workspace) -> &Redactor {
    &workspace.redactor
}

/// Removes a case's secrets, and cuts what is too long.
pub fn prepare(case: &mut Case, redactor: &Redactor) {
    case.prepare(redactor);
}

/// The skills under `folder`. No config is read.
pub fn skills_in(folder: &Path) -> Vec<Skill> {
    crate::skill::discover(folder).0
}

/// The frontmatter that `text` starts with, with its markers, or nothing.
pub fn frontmatter(text: &str) -> &str {
    &text[Document::none().with_text(text.into()).outline().frontmatter.clone()]
}

/// The `description` in a skill's frontmatter. Hosts also take one that is not valid YAML.
pub fn description(skill: &Document) -> String {
    let mut lines =
        frontmatter(skill.text()).lines().skip_while(|l| !l.starts_with("description:"));
    let first = lines.next().unwrap_or_default();
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
    let field = [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n");
    let read = serde_saphyr::from_str::<std::collections::HashMap<String, String>>(&field).ok();
    let typed = || field.trim_start_matches("description:").trim().into();
    read.and_then(|mut fields| fields.remove("description")).unwrap_or_else(typed)
}

/// The guard that refuses `added` for a hidden character, a URL or a command that neither `known`
/// nor the users of `cases` gave and that never worked there, and why.
pub fn foreign_in(added: &str, known: &str, cases: &[Case]) -> Option<(Guard, String)> {
    let sources = Sources::new(known, cases);
    let checked =
        foreign::check_hidden(added, &sources).and_then(|()| foreign::check(added, &sources));
    checked.err().map(|refusal| (refusal.guard, refusal.why))
}

/// Whether `text` copies a run of words from one of `cases`.
pub fn copies_from(text: &str, cases: &[Case]) -> bool {
    Quotes::new(cases, "").copied_in(text).is_some()
}

/// Whether a sentence of `text` forbids something.
pub fn forbids(text: &str) -> bool {
    !guard::prohibitions(text).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_its_own_words_only() {
        for (front, words) in [
            ("description: >-\n  Sums up\n  the news.\nlicense: MIT", "Sums up the news."),
            ("name: a\ndescription: Use it: always\nmore: 1", "Use it: always"),
            ("name: a", ""),
        ] {
            let skill = Document::none().with_text(format!("---\n{front}\n---\nText."));
            assert_eq!(description(&skill), words);
        }
    }
}
