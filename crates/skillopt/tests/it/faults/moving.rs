//! The first use of a workspace whose records a release left in its skills' folders.

use super::sweep::{self, Scene};
use super::tracer::{Traced, Trial};
use crate::records::{as_released, assert_whole, files_in};
use crate::sandbox::Sandbox;

struct Move(Sandbox);

impl Scene for Move {
    fn sandbox(&self) -> &Sandbox {
        &self.0
    }

    fn trial(&self) -> Trial<'_> {
        Trial::new(&self.0, &["cases", "news", "--json"])
    }

    fn check(&self, run: &Traced) {
        if run.output.code == Some(0) {
            assert_eq!(run.output.lines().len(), 16);
        }
        assert_whole(&self.0, "news");
        assert_eq!(files_in(&self.0.path("skills/news")), ["SKILL.md"]);
        assert_eq!(self.0.json(&["findings", "--no-model"])["unread"], 0);
    }
}

#[test]
fn a_move_is_killed_at_every_write() {
    sweep::kill_at_every_write(&Move(as_released()));
}

#[test]
fn a_move_is_hindered() {
    sweep::hinder(&Move(as_released()));
}
