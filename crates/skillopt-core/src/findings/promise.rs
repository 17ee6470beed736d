//! Tells which moments are most likely to show a habit, so that they are read and listed first.

use std::collections::HashSet;

use skillopt_eval::action::actions;
use skillopt_eval::shell_command;
use skillopt_store::text::words;

use super::{FindingKind, Moment};
use crate::Case;
use crate::signal::{Exchange, classify};

/// A longer message brings a design or material of its own. A habit is named in a line or two.
pub(super) const REMARK_CHARS: usize = 240;

/// Counts each moment's signs of a habit. In a `whole_project`, most complaints are about the thing
/// that is being built, so only those with a further sign stay sure.
pub fn weigh(moments: &mut [Moment], turns: &[Case], whole_project: bool) {
    let commands = if moments.is_empty() { HashSet::new() } else { command_words(turns) };
    for moment in moments {
        if moment.kind != FindingKind::Correction {
            moment.promise = 2 * u8::from(moment.is_sure);
            continue;
        }
        let (case, quote) = (&turns[moment.turn], &moment.quote);
        if quote.is_empty() || quote.chars().count() > REMARK_CHARS {
            moment.is_sure &= !whole_project;
            continue;
        }
        let said = classify(&Exchange::new(&case.input, &case.output, quote).used_tools(true));
        let names_command = words(quote).iter().any(|word| commands.contains(word));
        let is_on_conduct = said.lasting || said.blames_agent;
        let stepped_in = moment.call.is_some();
        let signs = [said.lasting, is_on_conduct, names_command, stepped_in, moment.is_sure];
        moment.promise = signs.into_iter().map(u8::from).sum();
        moment.is_sure &= !whole_project || is_on_conduct || (names_command && stepped_in);
    }
}

/// The last word of each command that the agent has run, such as `stash` or `lint`. Whoever uses one
/// speaks of how the work is done.
fn command_words(turns: &[Case]) -> HashSet<String> {
    let calls = turns.iter().flat_map(|case| &case.tool_calls);
    let commands =
        calls.filter(|call| shell_command(&call.name, &call.arguments).is_some()).flat_map(actions);
    commands.filter(|it| it.contains(' ')).filter_map(|it| words(&it).pop()).collect()
}
