//! Has the judge say whether a finding's evidence bears it out. Shared words do not tell: a move to
//! Shanghai may be told in Chinese, and a call with Berlin is no move.

use serde::Deserialize;
use serde_json::json;
use skillopt_core::Job;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_store::Result;
use skillopt_store::text::{one_line, shorten};

use super::Analyst;
use super::memory::Held;
use super::page::{View, labels, language, stems};
use crate::finding::Finding;
use crate::markdown;
use crate::plan::{Item, ItemKind};

/// The judge reads so many of the newest records, and so many instructions.
const RECORDS_SHOWN: usize = 12;
const LINES_SHOWN: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    reason: String,
    holds: String,
    scene: String,
    line: String,
    unrelated: String,
}

impl Analyst<'_> {
    /// Why the evidence does not bear `finding` out. If it does, a method gets its heading and the
    /// line that it replaces, and a skill loses the turns of another kind.
    pub(super) async fn lack_of_support(&self, finding: &mut Finding) -> Result<Option<String>> {
        let first = finding.records.len().saturating_sub(RECORDS_SHOWN);
        let (item, shown) = (&finding.item, &finding.records[first..]);
        let lines = self.lines_near(item);
        let (view, new) = match item {
            Item::Method(it) => (View::Whole, it.suggested.clone()),
            Item::Skill(it) => (View::Words, it.name.clone()),
            Item::User(it) if !it.field.is_empty() => {
                (View::Words, format!("{}: {}", it.field, it.new))
            }
            _ => (View::Words, item.adds().into()),
        };
        let placed = |text: &str| match item.section() {
            section if section.is_empty() || text.is_empty() => text.to_owned(),
            section => format!("[{section}] {text}"),
        };
        let names: Vec<_> = (1..=lines.len()).map(|number| format!("E{number}")).collect();
        let listed = names
            .iter()
            .zip(&lines)
            .map(|(name, held)| format!("{name} {}", shorten(&held.entry.text, 200)));
        let values = json!({
            "kind": item.kind(), "work": self.work(shown, view), "old": placed(item.removes()), "new": placed(&new),
            "lines": listed.collect::<Vec<_>>().join("\n"),
            "language": language(shown.iter().map(|record| &*record.case.input)),
        });
        let messages = prompt::render(include_str!("../../prompts/support.md"), &values);
        let reply: Reply =
            self.session.ask(Job::Judge, messages, shape(item.kind(), names), self.seed).await?;
        let reason = one_line(&self.redacted(&reply.reason));
        if reply.holds != "yes" {
            return Ok(Some(format!("its evidence does not bear it out: {reason}")));
        }
        if let Item::Method(method) = &mut finding.item {
            let scene = one_line(&reply.scene);
            method.current.clone_from(&reason);
            if !scene.is_empty() {
                method.scene = scene;
            }
            if let Some(Held { entry, file }) =
                labels(&reply.line, 'e').first().and_then(|&at| lines.get(at))
            {
                (method.old, method.target_file) = (entry.text.clone(), file.clone());
            }
        }
        for at in labels(&reply.unrelated, 't').into_iter().rev() {
            if first + at < finding.records.len() {
                finding.records.remove(first + at);
            }
        }
        Ok((!finding.has_enough_evidence())
            .then(|| format!("too few of its tasks are of one kind: {reason}")))
    }

    /// The instructions that have most in common with a method.
    fn lines_near(&self, item: &Item) -> Vec<Held> {
        let (Item::Method(method), names) = (item, &self.snapshot.names) else { return Vec::new() };
        let said = stems(&method.suggested);
        let mut lines = [&names.methods, &names.tools].map(|file| self.entries_of(file)).concat();
        lines.retain(|held| !markdown::same(&held.entry.text, &method.suggested));
        lines.sort_by_cached_key(|held| {
            std::cmp::Reverse(stems(&held.entry.text).intersection(&said).count())
        });
        lines.truncate(if self.is_compact { LINES_SHOWN / 4 } else { LINES_SHOWN });
        lines
    }
}

fn shape(kind: ItemKind, mut lines: Vec<String>) -> Shape {
    let yes_or_no = FieldKind::Choice(vec!["yes".into(), "no".into()]);
    let shape = Shape::new("support").field("reason", FieldKind::Text).field("holds", yes_or_no);
    match kind {
        ItemKind::Method if lines.is_empty() => shape.field("scene", FieldKind::Text),
        ItemKind::Method => {
            lines.insert(0, "none".into());
            shape.field("scene", FieldKind::Text).field("line", FieldKind::Choice(lines))
        }
        ItemKind::Skill => shape.field("unrelated", FieldKind::Text),
        _ => shape,
    }
}
