//! The guards of a round, for a text that is written outside one, such as a Supervisor's.

use skillopt_model::session::{Seed, Session};

use crate::guard::{self, Change, Quotes, Sources, foreign};
use crate::{Case, Guard, Limits, Result};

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

/// Why the judge finds that a change works against the rules of a `SOUL.md`, if it does.
pub async fn conflict(
    session: &Session,
    soul: &Limits,
    [removed, added]: [&str; 2],
    seed: Seed,
) -> Result<Option<String>> {
    let change = Change { added: added.into(), removed: removed.into(), ..Change::default() };
    let found = guard::conflict_with_rules(session, soul, &change, seed).await?;
    Ok(found.map(|refusal| refusal.why))
}
