//! A skill's cases on disk: reading, storing, labelling and deleting them.

mod curate;
mod delete;
mod digests;
mod duplicates;
mod evals_file;
mod exclusion;
mod index;
mod own;
mod react;
mod record;
mod retention;
mod store;
mod traces;

use skillopt_eval::case::reader;
pub use skillopt_eval::case::reader::{read_cases, read_cases_in_batches};
pub use skillopt_eval::case::{
    Case, Intervention, InterventionKind, Signal, SignalSource, Speaker, ToolCall, Turn,
};
pub(crate) use skillopt_eval::case::{lenient, safe_id};

pub use curate::{Labelled, Selection, parse_time};
pub use delete::Deleted;
pub(crate) use delete::lock_imports;
pub(crate) use digests::{moment_key, origin_id, reaction_keys, request, variant_id};
pub(crate) use evals_file::{has_unread_file, is_from_evals};
pub use exclusion::loads_any;
pub(crate) use index::of_stub;
pub(crate) use react::label_by_rules;
pub use react::{Reaction, Task};
pub use store::Cases;
pub(crate) use store::{CaseStore, Fate};
pub(crate) use traces::Trace;
pub use traces::Traces;

/// Stands in for struct update syntax, which a type from another crate does not allow.
#[cfg(test)]
pub(crate) fn changed(mut case: Case, change: impl FnOnce(&mut Case)) -> Case {
    change(&mut case);
    case
}
