//! Methods that belong in a narrower place than a plan can change: in a skill, or in one project.

use std::path::Path;

use skillopt_store::text::shell_word;

use super::Analyst;
use crate::finding::Finding;
use crate::plan::Item;

impl Analyst<'_> {
    /// Where the method belongs and what takes it there, unless that is the bot's own file.
    pub(super) fn referral(&self, Finding { item, records, .. }: &Finding) -> Option<String> {
        let Item::Method(method) = item else { return None };
        let skill =
            method.target_file.strip_prefix("skills/").and_then(|it| it.strip_suffix("/SKILL.md"));
        if let Some(name) =
            skill.filter(|name| records.iter().all(|it| it.case.skill.as_deref() == Some(name)))
        {
            let round = format!("skillopt round {}", shell_word(name));
            return Some(format!(
                "it belongs in the skill {name}, where `{round}` in the bot's workspace puts it"
            ));
        }
        let home = self.snapshot.home.as_deref()?;
        let folders =
            records.iter().map(|record| record.case.working_dir.as_deref().map(Path::new));
        let folders = folders.collect::<Option<Vec<_>>>()?;
        let project = folders.iter().find(|top| folders.iter().all(|it| it.starts_with(top)))?;
        let place = project.display();
        (!home.starts_with(project)).then(|| {
            format!("only the project {place} shows it, so it belongs in that one's instructions, where `skillopt init` in that folder leads")
        })
    }
}
