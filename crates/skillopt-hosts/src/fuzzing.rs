//! The ways in for `fuzz/`. No other build has them.

use std::path::Path;

use skillopt_store::Result;
use skillopt_store::redact::Redactor;

use crate::hosts;
use crate::read::{Sink, Start};
pub use crate::replay::answer::from_events;
use crate::{Chat, Host, Turn};

/// All that `host`'s reader finds at `path` as text, and the skills that the turns name.
pub fn turns(host: Host, path: &Path) -> Result<(String, Vec<String>)> {
    struct Turns(Vec<Turn>);
    impl Sink for Turns {
        fn turn(&mut self, _: &Chat, turn: Turn) {
            assert!(!turn.id.is_empty());
            assert!(turn.skills.iter().all(|it| it.call.is_none_or(|at| at < turn.calls.len())));
            self.0.push(Turn { offset: 0, ..turn });
        }
    }
    let mut turns = Turns(Vec::new());
    hosts::read(host, path, Start::default(), &Redactor::default(), &mut turns)?;
    let skills = turns.0.iter().flat_map(|turn| &turn.skills).map(|used| used.name.clone());
    Ok((format!("{:?}", turns.0), skills.collect()))
}
