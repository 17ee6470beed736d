//! Spec runs and the lessons store. This crate is internal: its API may change in any release.
