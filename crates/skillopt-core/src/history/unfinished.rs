//! The folder in which an unfinished round keeps what it has paid for.

use std::path::PathBuf;

use crate::{Error, Result, Skill};

/// Holds models' answers to cases, so it lies beside them.
pub fn work_dir(skill: &Skill) -> PathBuf {
    skill.eval_dir().join("running")
}

/// Removes what an unfinished round has paid for.
pub fn discard_work(skill: &Skill) -> Result<()> {
    match std::fs::remove_dir_all(work_dir(skill)) {
        Err(e) if e.kind() != std::io::ErrorKind::NotFound => {
            Err(Error::io("remove", &work_dir(skill), &e))
        }
        _ => Ok(()),
    }
}
