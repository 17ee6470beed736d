//! What has been learnt of how an actor model makes tool calls. A small one often narrates a call
//! and makes up its result, at any length. It does far better if it is asked for the call as text.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// So many replays show what a model is like.
const ENOUGH: usize = 2;

#[derive(Default)]
pub(super) struct Knack {
    /// Replays that began with a real call.
    called: AtomicUsize,
    /// Replays that gave a call only when asked for one as text.
    named: AtomicUsize,
    /// Whether a short limit cuts off its replies, as it does if the model thinks first.
    needs_room: AtomicBool,
}

impl Knack {
    /// Whether it calls a tool when it means to, so that a reply without a call is its choice.
    pub fn is_fluent(&self) -> bool {
        self.called.load(Relaxed) >= ENOUGH + 2 * self.named.load(Relaxed)
    }

    /// Whether it is not worth offering tools first.
    pub fn only_narrates(&self) -> bool {
        self.named.load(Relaxed) >= ENOUGH + self.called.load(Relaxed)
    }

    /// Whether it may be held to a short reply.
    pub fn may_ramble(&self) -> bool {
        !self.is_fluent() && !self.needs_room.load(Relaxed)
    }

    pub fn note_call(&self) {
        self.called.fetch_add(1, Relaxed);
    }

    pub fn note_named(&self) {
        self.named.fetch_add(1, Relaxed);
    }

    pub fn give_room(&self) {
        self.needs_room.store(true, Relaxed);
    }
}
