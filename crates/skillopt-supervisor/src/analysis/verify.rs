//! Turns findings into a plan's items: checks them, writes the skills, applies the guards and
//! asks the gate.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use skillopt_core::{Case, Document, Guard, Job};
use skillopt_eval::guard::{self, Quotes};
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_store::markdown::frontmatter;
use skillopt_store::text::{count, one_line, shorten};
use skillopt_store::{Error, Result};

use super::page::{View, language};
use super::{Analysis, Analyst};
use crate::finding::Finding;
use crate::markdown::same;
use crate::plan::{Action, Item, Target, Verdict};
use crate::source::Kind;
use crate::{pattern, safety};

/// The cases that one skill brings along. A plan as a whole must stay a file that can be read.
const MAX_CASES_BYTES: usize = 1 << 20;
const MAX_METHOD_CHARS: usize = 2_000;
const MAX_SKILL_CHARS: usize = 12_000;

impl Analyst<'_> {
    pub(super) async fn verify(&self, ripe: Vec<Finding>, harvest: &mut Analysis) -> Result<()> {
        let mut passed = Vec::new();
        for mut finding in ripe {
            if let Some(whither) = self.referral(&finding) {
                // It is listed in its own words, which must pass the guards too.
                let title = match self.refusal(&finding.in_own_file(self.snapshot), "") {
                    None => one_line(finding.item.adds()),
                    Some(_) => noun(&finding.item),
                };
                harvest.withheld.push(finding.withheld(title, whither));
                harvest.leads.push(Finding { is_referred: true, ..finding });
                continue;
            }
            finding = finding.in_own_file(self.snapshot);
            match self.objection(&mut finding, harvest).await? {
                Some((title, reason)) => harvest.withheld.push(finding.withheld(title, reason)),
                None => passed.push(finding),
            }
        }
        // Last, because replays may take all that is left of the budget.
        for finding in passed {
            let (trial, evidence) = (self.trial(&finding).await, finding.citations());
            let mut item = finding.item.clone();
            *item.evidence_mut() = evidence;
            match (&mut item, trial) {
                (_, Some(trial)) if trial.verdict == Verdict::Worse => {
                    harvest.withheld.push(finding.withheld(item.title(), trial.summary));
                    continue;
                }
                (Item::Method(it), trial) => it.gate = trial,
                (Item::Skill(it), trial) => it.gate = trial,
                _ => {}
            }
            harvest.items.push(item);
        }
        Ok(())
    }

    /// What keeps a finding out of the plan, with a name for it that quotes nothing refused.
    async fn objection(
        &self,
        finding: &mut Finding,
        harvest: &mut Analysis,
    ) -> Result<Option<(String, String)>> {
        // Moving an entry or dropping its double changes nothing that the bot knows.
        let is_tidying = match &finding.item {
            Item::Memory(it) if it.action == Action::Move => true,
            item => {
                item.adds().is_empty()
                    && finding
                        .records
                        .iter()
                        .any(|it| it.kind == Kind::Entry && same(&it.case.input, item.removes()))
            }
        };
        let lack = match is_tidying {
            true => None,
            false => {
                let checked = self.lack_of_support(finding).await.map(|lack| vec![lack]);
                self.or_skip(checked, harvest)?
                    .pop()
                    .unwrap_or(Some("it could not be checked".into()))
            }
        };
        let is_skill = matches!(finding.item, Item::Skill(_));
        if let Some(lack) = lack.as_ref().filter(|_| is_skill) {
            return Ok(Some((noun(&finding.item), lack.clone())));
        }
        let references = self.write_skill(finding, harvest).await?;
        Ok(match (self.refusal(finding, &references), lack) {
            (Some(refusal), _) => Some((noun(&finding.item), refusal)),
            (None, Some(lack)) => Some((finding.item.title(), lack)),
            (None, None) => {
                self.conflict(&finding.item).await?.map(|why| (noun(&finding.item), why))
            }
        })
    }

    /// Fills in a skill's text and cases, and gives the references that were read for it.
    async fn write_skill(&self, finding: &mut Finding, harvest: &mut Analysis) -> Result<String> {
        #[derive(Deserialize)]
        struct Written {
            description: String,
            instructions: String,
        }
        let (turns, times) = (finding.turns(), finding.occurrences());
        let Finding { item: Item::Skill(skill), records, .. } = finding else {
            return Ok(String::new());
        };
        (self.tell)(format!("writing the skill {}", skill.name));
        if !self.research.search_command.is_empty() {
            self.session.count_run()?;
        }
        let mut references = self.research.look_up(&skill.name, self.home).await;
        harvest.notes.append(&mut references.problems);
        references.texts.iter_mut().for_each(|text| *text = self.redacted(text));
        prompt::fit(&mut references.texts, self.page_tokens / 2);
        let shown = &records[records.len().saturating_sub(if self.is_compact { 4 } else { 12 })..];
        let values = json!({
            "name": skill.name, "work": self.work(shown, View::Whole), "references": references.texts,
            "compact": self.is_compact, "language": language(shown.iter().map(|r| &*r.case.input)),
        });
        let messages = prompt::render(include_str!("../../prompts/skill.md"), &values);
        let shape = Shape::new("skill")
            .field("description", FieldKind::Text)
            .field("instructions", FieldKind::Text);
        let written = self.session.ask::<Written>(Job::Proposer, messages, shape, self.seed).await;
        for Written { description, instructions } in
            self.or_skip(written.map(|one| vec![one]).map_err(Error::from), harvest)?
        {
            let body = Document::from_bytes(instructions.as_bytes());
            let own_front = body.as_ref().map_or(0, |body| frontmatter(body.text()).len());
            let description = json!(one_line(&shorten(&description, 1_000)));
            let body = instructions[own_front..].trim();
            skill.skill_content =
                format!("---\nname: {}\ndescription: {description}\n---\n{body}\n", skill.name);
        }
        if skill.reason.is_empty() {
            skill.reason = format!("{} on this subject had no skill.", count(times, "task"));
        }
        (skill.sources, skill.cases) = (references.pages, case_lines(turns));
        Ok(references.texts.join("\n"))
    }

    /// Why the guards that need no model keep a finding out of the plan.
    fn refusal(&self, finding: &Finding, references: &str) -> Option<String> {
        static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s:```.*?```)|`[^`\n]+`"));
        let (item, names, text) = (&finding.item, &self.snapshot.names, finding.item.written());
        let said = format!("{text}\n{}", item.why());
        let is_skill = matches!(item, Item::Skill(_));
        let cases: Vec<_> = finding.records.iter().map(|record| record.case.clone()).collect();
        let files = self.snapshot.files.values().map(String::as_str);
        let known = files.chain([references]).collect::<Vec<_>>().join("\n");
        // A method or a skill is there to teach commands. `safety` refuses the dangerous ones.
        let teaches = is_skill || matches!(item, Item::Method(_));
        let foreign = guard::check_foreign(&text, &known, &cases)
            .err()
            .filter(|refusal| !teaches || refusal.guard != Guard::NewCommand);
        let is_copied = |text: &str| Quotes::new(&cases, "").copied_in(text).is_some();
        let why = if self.redacted(&said) != said {
            "it holds a key, token or password"
        } else if text.chars().count() > if is_skill { MAX_SKILL_CHARS } else { MAX_METHOD_CHARS } {
            "it is too long"
        } else if is_skill && is_copied(&CODE.replace_all(&text, " ")) {
            "it copies text from a chat, and skills get published"
        } else {
            return safety::alarm(item, names, &self.limits)
                .or_else(|| safety::objection(item, names).map(String::from))
                .or(foreign.map(|it| it.why.replace("the skill", "the bot's files")))
                .or_else(|| match item.target(names) {
                    Target::File(file) => item.apply(self.snapshot.text(&file)).err(),
                    _ => None,
                });
        };
        Some(why.into())
    }

    async fn conflict(&self, item: &Item) -> Result<Option<String>> {
        if !self.limits.needs_check() {
            return Ok(None);
        }
        let change = guard::Change {
            added: item.written(),
            removed: item.removes().into(),
            ..Default::default()
        };
        let found =
            guard::conflict_with_rules(&self.session, self.limits.rules(), &change, self.seed);
        Ok(found.await?.map(|refusal| self.redacted(&refusal.why)))
    }

    /// The file that an item goes to, with its text before and after, if the item can go in.
    pub(super) fn versions(&self, item: &Item) -> Option<(String, [String; 2])> {
        let Target::File(file) = item.target(&self.snapshot.names) else { return None };
        let before = match item {
            Item::Skill(_) => "",
            // Of a file that is not registered, we do not know what it says.
            _ => self.snapshot.files.get(&file)?,
        };
        Some((file, [before.into(), item.apply(before).ok()?.text]))
    }
}

/// Names an item without quoting what a guard refused.
pub(super) fn noun(item: &Item) -> String {
    match item {
        Item::Skill(skill) => format!("the skill {}", skill.name),
        Item::Method(method) => format!("a method for {}", method.target_file),
        Item::Memory(_) => "a change to the memory".into(),
        Item::User(_) => "a change to the user's profile".into(),
    }
}

fn case_lines(turns: Vec<Case>) -> String {
    let mut lines = String::new();
    for line in turns.iter().map(|case| format!("{}\n", json!(case))) {
        if lines.len() + line.len() <= MAX_CASES_BYTES {
            lines += &line;
        }
    }
    lines
}
