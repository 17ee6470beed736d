//! How the bot works. Code picks the moments, and the reader that rounds use says what each shows.

use std::collections::HashSet;

use skillopt_core::reader::{InView, Moment, Reader, Reading, Target};
use skillopt_core::{Case, FindingKind};
use skillopt_store::Result;
use skillopt_store::text::{one_line, shorten};

use super::Analyst;
use crate::finding::{Finding, Findings};
use crate::plan::{Item, ItemKind, Method};
use crate::source::{Kind, Record};

/// A moment is compared with so many of the newest leads, and as many vetoes.
const KNOWN: usize = 10;
/// So many turns with an error are kept, in case it comes again.
const MAX_ERRORS: usize = 40;
/// With a failed call go so many of the next, since one of them may be its repair.
const CALLS_AFTER_ERROR: usize = 3;

/// The moments of a batch of history.
pub struct Moments<'r> {
    /// Newest first: the batch, and then earlier turns with an error.
    records: Vec<&'r Record>,
    turns: Vec<Case>,
    /// Those with one key are together, the newest first.
    groups: Vec<Vec<Moment>>,
}

impl<'r> Moments<'r> {
    pub fn of(batch: &'r [Record], errors: &'r [Record]) -> Self {
        let is_new = |old: &&Record| batch.iter().all(|it| it.case.id != old.case.id);
        let records: Vec<_> = errors.iter().filter(is_new).chain(batch).rev().collect();
        let turns: Vec<_> = records.iter().map(|record| record.case.clone()).collect();
        let mut all = Moment::all("", &turns, true);
        all.retain(|moment| moment.promise > 0 && !moment.quote.is_empty());
        all.extend(records.iter().enumerate().filter_map(|(at, record)| match record.kind {
            Kind::Turn => Moment::of_praise(at, &record.case),
            _ => Moment::of_note(at, &record.case),
        }));
        all.sort_by(|a, b| (&a.key, a.turn).cmp(&(&b.key, b.turn)));
        let mut groups: Vec<_> = all.chunk_by(|a, b| a.key == b.key).map(Vec::from).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group[0].turn));
        Self { records, turns, groups }
    }

    /// Those that last happened on `page`, oldest first.
    pub fn on(&self, page: &[Record]) -> Vec<&[Moment]> {
        let ids: HashSet<_> = page.iter().map(|record| &record.case.id).collect();
        let groups = self.groups.iter().map(Vec::as_slice);
        groups.filter(|group| ids.contains(&self.turns[group[0].turn].id)).collect()
    }
}

/// Adds the failed calls of `page` to `errors`, with no other words of their turns.
pub fn keep_errors(errors: &mut Vec<Record>, page: &[Record]) {
    for record in page {
        let calls = &record.case.tool_calls;
        let is_near = |at: &usize| {
            calls[at.saturating_sub(CALLS_AFTER_ERROR)..=*at].iter().any(|it| it.error)
        };
        let tool_calls: Vec<_> =
            (0..calls.len()).filter(is_near).map(|at| calls[at].clone()).collect();
        if !tool_calls.is_empty() {
            let mut kept = record.clone();
            let case = &mut kept.case;
            (case.context, case.output, case.user_followup, case.user_signal) = Default::default();
            case.tool_calls = tool_calls;
            errors.retain(|known| known.case.id != record.case.id);
            errors.push(kept);
        }
    }
    errors.drain(..errors.len().saturating_sub(MAX_ERRORS));
}

impl Analyst<'_> {
    /// A reader for these moments, unless the bot has no file for methods.
    pub(super) fn reader<'m>(&'m self, moments: &'m Moments<'_>) -> Option<Reader<'m>> {
        let name = &self.snapshot.names.methods;
        let target = Target { name, text: self.snapshot.files.get(name)?, is_file: true };
        Some(Reader::new(&self.session, target, &moments.turns))
    }

    /// The method that a group of moments calls for, with the leads that it joins.
    pub(super) async fn read_method(
        &self,
        reader: &Reader<'_>,
        (group, moments): (&[Moment], &Moments<'_>),
        findings: &Findings,
    ) -> Result<Vec<(Finding, Vec<usize>)>> {
        let records: Vec<_> =
            group.iter().map(|moment| moments.records[moment.turn].clone()).collect();
        let vetoed = self.vetoed.iter().rev().filter(|(item, _)| item.kind() == ItemKind::Method);
        let vetoed: Vec<_> = vetoed.take(KNOWN).collect();
        let leads = findings.of_kind(ItemKind::Method).rev().take(KNOWN);
        let leads = leads.map(|(at, lead)| (at.to_string(), one_line(lead.item.adds())));
        let vetoes = vetoed.iter().enumerate().map(|(at, (item, why))| {
            (
                format!("veto {at}"),
                one_line(&format!("{} (turned down: {})", item.adds(), shorten(why, 70))),
            )
        });
        let known: Vec<_> = leads.chain(vetoes).collect();
        let known: Vec<_> = known.iter().map(|(id, need)| (id.as_str(), need.as_str())).collect();

        let shown: Vec<_> = group.iter().take(2).collect();
        let reading = reader.read(&shown, &self.in_view(&records[0]), &known).await?;
        self.answers.update(|count| count + 1);
        let Reading::Need { finding, need, step, file, .. } = reading else {
            return Ok(Vec::new());
        };
        let veto =
            finding.strip_prefix("veto ").and_then(|at| vetoed.get(at.parse::<usize>().ok()?));
        let is_said = group[0].kind == FindingKind::Correction;
        let method = Method {
            scene: step.to_string(),
            suggested: need,
            target_file: file.unwrap_or_else(|| self.snapshot.names.methods.clone()),
            priority: if is_said { "high" } else { "medium" }.into(),
            ..Method::default()
        };
        let item = veto.map_or(Item::Method(method), |(item, _)| item.clone());
        Ok(vec![(Finding::new(item, records), finding.parse().into_iter().collect())])
    }

    /// Where else a method may belong. Today's hosts no longer read a `TOOLS.md`, and so leave none.
    fn in_view(&self, record: &Record) -> Vec<InView> {
        let (snapshot, names) = (self.snapshot, &self.snapshot.names);
        let skill = record
            .case
            .skill
            .as_ref()
            .and_then(|name| snapshot.skills.as_ref()?.get_key_value(name));
        let skill = skill.map(|(name, about)| InView {
            name: format!("skills/{name}/SKILL.md"),
            about: "the skill that was in use, for all that concerns its work".into(),
            text: about.clone(),
        });
        let files =
            [(&names.tools, "for the use of one tool"), (&names.soul, "for tone and wording")];
        let files = files.into_iter().filter(|(name, _)| !snapshot.text(name).is_empty());
        let file = |(name, about): (&String, &str)| InView {
            name: name.clone(),
            about: about.into(),
            text: snapshot.text(name).into(),
        };
        skill.into_iter().chain(files.map(file)).collect()
    }
}
