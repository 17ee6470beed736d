//! Checks each constraint: by a rule where its words allow one, else by a model's review.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_store::Result;
use skillopt_store::text::{one_line, shorten};

use super::evidence::unknown_check;
use super::{Evidence, Failure, Gate, Proof, Verdict, Verifier};
use crate::halt::Halt;
use crate::spec::Rule;
use crate::test_files::{is_comment, is_test_file};
use crate::{Fault, Part, pattern};

const DIFF_CHARS: usize = 60_000;

#[derive(Deserialize)]
struct Review {
    conditions: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    number: usize,
    reason: String,
    verdict: String,
}

impl Verifier<'_> {
    /// What no rule or test has decided is reviewed, criteria and deliverables too.
    pub(super) async fn constraints(&self, verdict: &mut Verdict) -> Result<Option<Failure>, Halt> {
        let mut broken = Vec::new();
        let criteria = verdict.evidence.iter().enumerate();
        let mut open: Vec<_> = criteria
            .filter(|(_, it)| it.part == Part::Acceptance && it.is_open())
            .map(|it| it.0)
            .collect();
        for item in self.spec.items(Part::Constraints) {
            let is_watched = |thing: &&str| self.watched(thing).is_some();
            let is_path =
                |thing: &&str| is_watched(thing) || self.places(thing).any(|it| it.exists());
            // It may be a function or a table that is to be left alone.
            let rule = item
                .rule()
                .filter(|it| !matches!(it, Rule::Leave(things) if !things.iter().all(is_path)));
            let (proof, detail) = match (item.check(), &rule) {
                (Some(name), _) if self.project.config.verifier.checks.contains_key(name) => {
                    (Proof::Check, name.into())
                }
                (Some(name), _) => (Proof::None, unknown_check(name)),
                (_, Some(Rule::Leave(things))) if !things.iter().all(is_watched) => {
                    (Proof::None, "checkpoints do not hold that".into())
                }
                (_, Some(_)) => (Proof::Rule, "the change keeps to it".into()),
                (_, None) => {
                    open.push(verdict.evidence.len());
                    (Proof::None, String::new())
                }
            };
            let how = rule.map(|rule| self.breach(&rule)).transpose()?.flatten();
            broken.extend(how.map(|how| (item.text.clone(), how)));
            verdict.evidence.push(self.row(Part::Constraints, &item.text, proof, &detail));
        }
        let in_prose = self.spec.items(Part::Deliverables).filter(|item| item.paths().is_empty());
        let in_prose = in_prose.map(|item| {
            self.row(Part::Deliverables, &format!("Delivered: {}", item.text), Proof::None, "")
        });
        let mut deliverables: Vec<_> = in_prose.collect();
        let rows = verdict.evidence.iter_mut().enumerate().filter(|(at, _)| open.contains(at));
        let rows: Vec<_> = rows.map(|it| it.1).chain(&mut deliverables).collect();
        if broken.is_empty() && !rows.is_empty() {
            broken = self.review(rows).await?;
        }
        let unchecked =
            verdict.evidence.iter().chain(&deliverables).filter(|it| it.proof == Proof::None);
        verdict.unchecked.splice(0..0, unchecked.map(|it| format!("{} ({})", it.text, it.detail)));
        let lines: Vec<_> = broken.iter().map(|(text, how)| format!("{text}: {how}")).collect();
        Ok(broken.first().map(|(first, _)| Failure {
            gate: Gate::Constraints,
            summary: self.redactor.text(&format!("the change breaks the spec ({first})")).into(),
            output: self.redactor.text(&lines.join("\n")).into(),
            faults: broken
                .iter()
                .map(|(text, _)| Fault::of_constraint(&self.redactor.text(text)))
                .collect(),
        }))
    }

    /// What a spec may mean by the path `thing`.
    fn places(&self, thing: &str) -> impl Iterator<Item = PathBuf> {
        [self.checkpoints.place(thing), self.project.root().join(thing)].into_iter()
    }

    /// The name of a file or folder in the checkpoints, if they hold any of it.
    fn watched(&self, thing: &str) -> Option<String> {
        let mut names = self.places(thing).filter_map(|place| self.checkpoints.name(&place));
        names.find(|name| {
            self.origin
                .paths()
                .chain(self.now.paths())
                .any(|path| Path::new(path).starts_with(name))
        })
    }

    /// How the run's work breaks `rule`, if it does.
    fn breach(&self, rule: &Rule<'_>) -> Result<Option<String>> {
        let kept: Vec<_> = match rule {
            Rule::Leave(things) => things.iter().filter_map(|thing| self.watched(thing)).collect(),
            Rule::Avoid(_) => Vec::new(),
        };
        for edit in self.checkpoints.edits(self.origin, self.now) {
            let edit = edit?;
            let path = Path::new(edit.path);
            let is_code =
                !is_test_file(edit.path) && !pattern!(r"\.(md|rst|lock)$").is_match(edit.path);
            let how = match rule {
                Rule::Leave(_) => {
                    kept.iter().any(|kept| path.starts_with(kept)).then(|| "was changed".into())
                }
                Rule::Avoid(things) => {
                    let is_new =
                        |thing: &&&str| is_code && uses(&edit.new, thing) > uses(&edit.old, thing);
                    things.iter().find(is_new).map(|thing| format!("has `{thing}`"))
                }
            };
            if let Some(how) = how {
                return Ok(Some(format!("{} {how}", edit.path)));
            }
        }
        Ok(None)
    }

    /// The conditions that the reviewer finds broken, each with its reason.
    async fn review(&self, rows: Vec<&mut Evidence>) -> Result<Vec<(String, String)>, Halt> {
        let conditions: Vec<_> = rows.iter().map(|row| row.text.clone()).collect();
        let diff = self.checkpoints.diff(self.origin, self.now, self.redactor, DIFF_CHARS)?;
        let values = json!({"spec": self.spec.text, "diff": diff, "conditions": conditions});
        let messages = prompt::render(include_str!("../../prompts/review.md"), &values);
        let finding = Shape::new("finding")
            .field("number", FieldKind::Integer(1, conditions.len() as i64))
            .field("reason", FieldKind::Text)
            .field(
                "verdict",
                FieldKind::Choice(["kept", "broken", "unclear"].map(Into::into).into()),
            );
        let shape = Shape::new("review").field("conditions", FieldKind::List(finding));
        let (findings, why) = match self.adviser.ask::<Review>(messages, shape).await {
            Some(Ok(review)) => (review.conditions, "the reviewer could not tell".into()),
            Some(Err(error)) => match Halt::for_account(&error) {
                Some(pause) => return Err(pause),
                None => (Vec::new(), error.message),
            },
            None => (Vec::new(), "it needs a model, and there is none".into()),
        };
        let mut broken = Vec::new();
        for (at, row) in rows.into_iter().enumerate() {
            let said =
                |verdict| findings.iter().find(|f| f.number == at + 1 && f.verdict == verdict);
            if let Some(finding) = said("broken") {
                broken.push((row.text.clone(), one_line(&shorten(&finding.reason, 500))));
            } else if said("kept").is_some() {
                let lack = if row.detail.is_empty() { "" } else { "; " };
                row.detail = format!("only a model's reading of the change{lack}{}", row.detail);
                row.proof = Proof::Review;
            } else if row.detail.is_empty() {
                row.detail = self.redactor.text(&why).into();
            }
        }
        Ok(broken)
    }
}

/// How often `thing` stands in `code` as a whole word, outside comments.
fn uses(code: &str, thing: &str) -> usize {
    let thing = thing.strip_suffix(')').filter(|call| call.ends_with('(')).unwrap_or(thing);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let in_line = |line: &str| {
        let is_whole = |&(at, _): &(usize, &str)| {
            let is_joined = |a: &str, b: &str| a.ends_with(is_word) && b.starts_with(is_word);
            !is_joined(&line[..at], thing) && !is_joined(thing, &line[at + thing.len()..])
        };
        line.match_indices(thing).filter(is_whole).count()
    };
    code.lines().filter(|line| !is_comment(line)).map(in_line).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_use_is_a_whole_word_in_code() {
        assert_eq!(uses("# no eval(x)\nliteral_eval(x)\nevaluate(x)\ny = eval(x)", "eval()"), 1);
    }
}
