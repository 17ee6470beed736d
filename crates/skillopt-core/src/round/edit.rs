//! Puts an edit through the guards, and notes it for the journal.

use skillopt_eval::guard::{Change, Doubt, Refusal};
use skillopt_store::text::estimate_tokens;

use super::Subject;
use super::context::Context;
use super::source::Candidate;
use super::verdict::End;
use crate::history::{ChangedLines, Ending, Writer};
use crate::{Document, Failure, Guard, Origin, Outcome, Reason, Result};

/// An edit, with all that the journal may hold of it.
#[derive(Clone)]
pub(super) struct NotedEdit {
    pub text: Document,
    pub diagnosis: Option<String>,
    pub hypothesis: String,
    pub diff: Option<String>,
    pub added_tokens: Option<i64>,
    pub change: ChangedLines,
    /// Under which its text is stored.
    pub version: Option<String>,
}

/// The round's end, if a guard that needs no model refuses the edit that it was given.
pub(super) fn guard_supplied(
    context: &Context<'_>,
    writer: Option<&Writer<'_>>,
) -> Result<Option<End>> {
    let Some(given) = &context.source.candidate else { return Ok(None) };
    let refusal = context.guard(&given.text).err();
    refusal.map(|refusal| context.refuse(given, &refusal, writer)).transpose()
}

/// Ends the round if the edit that it was given works against `SOUL.md`.
pub(super) async fn check_supplied_against_rules(
    context: &Context<'_>,
    writer: &Writer<'_>,
) -> Result<(), Box<End>> {
    let Some(given) = &context.source.candidate else { return Ok(()) };
    match context.check_rules(&context.subject.live.change_to(&given.text)).await? {
        Some(refusal) => Err(context.refuse(given, &refusal, Some(writer))?.into()),
        None => Ok(()),
    }
}

impl Context<'_> {
    /// Puts an edit through the guards that need no model. With a doubt, it can only be staged.
    pub fn guard(&self, edited: &Document) -> Result<Option<Doubt>, Refusal> {
        if self.vouched {
            return self.guard_vouched(edited).map(|()| None);
        }
        let Subject { live, listing, .. } = self.subject;
        let candidate =
            if listing.is_some() { live.described_as(edited) } else { live.candidate(edited) };
        self.guards.check(&candidate)?;
        match self.guards.doubt(&candidate) {
            // Even to test it, a real agent would do what it says.
            Some(Doubt::Planted(why)) if self.has_real_agent => {
                Err(Refusal::new(Guard::Planted, why))
            }
            doubt => Ok(doubt),
        }
    }

    fn guard_vouched(&self, edited: &Document) -> Result<(), Refusal> {
        let Subject { live, limits, .. } = self.subject;
        self.guards.check_vouched(&live.candidate(edited), limits.rest.one_aspect)
    }

    pub async fn check_rules(&self, change: &Change) -> Result<Option<Refusal>, Failure> {
        if !self.subject.checks_rules(self.models) {
            return Ok(None);
        }
        let limits = &self.subject.limits;
        self.guards
            .check_rules(self.session, limits.rules(), change, self.seed.derive("rules"))
            .await
    }

    /// Notes an edit that is free of chat and secrets, and stores its text.
    pub fn note(&self, candidate: &Candidate, writer: Option<&Writer<'_>>) -> Result<NotedEdit> {
        let (live, text) = (&self.subject.live, &candidate.text);
        let Change { added, removed, .. } = live.change_to(text);
        let [added, removed, diff] = [added, removed, crate::document::unified_diff(live, text)]
            .map(|text| self.workspace.redactor.text(&text).into_owned());
        Ok(NotedEdit {
            diff: Some(diff),
            added_tokens: Some(
                estimate_tokens(text.text()) as i64 - estimate_tokens(live.text()) as i64,
            ),
            change: ChangedLines::new(added.lines(), removed.lines()),
            version: writer.map(|writer| writer.store(text)).transpose()?,
            ..self.note_without_text(candidate)
        })
    }

    fn note_without_text(&self, candidate: &Candidate) -> NotedEdit {
        NotedEdit {
            text: candidate.text.clone(),
            diagnosis: candidate.diagnosis.as_deref().map(|text| self.for_the_log(text)),
            hypothesis: self.for_the_log(&candidate.hypothesis),
            diff: None,
            added_tokens: None,
            change: ChangedLines::default(),
            version: None,
        }
    }

    pub fn refuse(
        &self,
        candidate: &Candidate,
        refusal: &Refusal,
        writer: Option<&Writer<'_>>,
    ) -> Result<End> {
        let edit = match refusal.guard {
            Guard::Secret | Guard::CopiedText => self.note_without_text(candidate),
            _ => self.note(candidate, writer)?,
        };
        let why = match refusal.guard {
            Guard::ImmutableRule | Guard::Planted => self.for_the_log(&refusal.why),
            _ => refusal.why.clone(),
        };
        let may_vouch = self.source.origin == Origin::Candidate
            && refusal.guard != Guard::ImmutableRule
            && self.guard_vouched(&candidate.text).is_ok();
        let ending = Ending::Refused { why: Some(why), may_vouch };
        Ok(End {
            refused: Some((edit, refusal.guard)),
            ..End::new(Outcome::RolledBack, Reason::Guard, ending)
        })
    }
}
