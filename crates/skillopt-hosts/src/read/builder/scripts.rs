//! Code mode, in which the model's one tool runs a script that calls the real ones.

use super::Builder;
use crate::chat::Layer;
use crate::{Call, clip};

impl Builder<'_> {
    /// The call that was just made runs the script `source`.
    pub fn script(&mut self, source: &str) {
        if let Some(call) = self.acting().and_then(|open| open.turn.calls.last_mut()) {
            call.layer = Layer::Script { source: source.into(), printed: Vec::new() };
        }
    }

    /// The call `id` waits for more output of the last script. Says whether there is a script.
    pub fn wait_for_script(&mut self, id: &str) -> bool {
        let Some(open) = self.acting() else { return false };
        let Some(script) = open.turn.calls.iter_mut().rfind(|call| call.is_script()) else {
            return false;
        };
        (script.id, script.returned) = (id.into(), false);
        if !open.turn.answer.is_empty() {
            open.aside = std::mem::take(&mut open.turn.answer);
        }
        true
    }

    /// Whether the open turn has a call that passes `test`.
    pub fn has_call(&self, test: impl Fn(&Call) -> bool) -> bool {
        self.current().is_some_and(|turn| turn.calls.iter().rev().any(test))
    }

    /// Whether the call `id` is a script that has not returned.
    pub fn is_running_script(&self, id: &str) -> bool {
        self.has_call(|call| call.is_script() && !call.returned && call.id == id)
    }

    /// The script `id` returns, with each thing that it printed.
    pub fn printed(&mut self, id: &str, pieces: Vec<String>, error: bool) {
        let Some(index) = self.result(id, String::new(), error) else { return };
        let Some(open) = &mut self.progress.open else { return };
        for mut piece in pieces {
            let room = open.room_for(&piece);
            clip::text(&mut piece, room, self.redactor);
            if let Layer::Script { printed, .. } = &mut open.turn.calls[index].layer {
                printed.push(piece);
            }
        }
    }

    /// The host has recorded a call that was made from within the call `parent`, or else from
    /// within the last script. It is given its result like any other.
    pub fn nested_call(&mut self, parent: &str, id: &str, name: &str, arguments: &str) {
        let Some(open) = self.acting() else { return };
        let mut calls = open.turn.calls.iter_mut();
        if let Some(parent) = calls.rfind(|call| !parent.is_empty() && call.id == parent)
            && parent.layer == Layer::Direct
        {
            parent.layer = Layer::Script { source: String::new(), printed: Vec::new() };
        }
        // A command that was left running may end after the answer, which it does not take back.
        let answer = std::mem::take(&mut open.turn.answer);
        self.call(id, name, arguments);
        if let Some(open) = self.acting() {
            open.turn.answer = answer;
            open.turn.calls.last_mut().into_iter().for_each(|call| call.layer = Layer::Nested);
        }
    }
}
