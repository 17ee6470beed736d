//! Finds changes to what the work is measured by: tests, and the settings and scripts that run them.

use std::path::{Path, PathBuf};

use skillopt_base::Result;

use super::test_code::{self, Hold};
use crate::checkpoint::{Checkpoints, How, Snapshot};
use crate::{Project, pattern};

/// A checkpoint whose tests must survive, and how strictly.
pub(crate) struct Guard {
    pub snapshot: Snapshot,
    pub hold: Hold,
}

/// A file that no longer measures what it did.
pub(crate) struct Breach {
    pub path: String,
    /// A clause that names the file.
    pub what: String,
}

impl Guard {
    pub fn breaches(
        &self,
        project: &Project,
        checkpoints: &Checkpoints,
        now: &Snapshot,
    ) -> Result<Vec<Breach>> {
        let (dir, scripts) = (project.code_dir(), scripts(project));
        let settings = &project.config.verifier;
        let by_npm = pattern!(r"\b(npm|yarn|pnpm|bun) ")
            .is_match(settings.test_cmd.as_deref().unwrap_or_default());
        let is_editable = |path: &str| {
            settings
                .editable_tests
                .iter()
                .any(|free| Path::new(path).starts_with(free.trim_start_matches("./")))
        };
        // Where there are no tests yet, no setting can hide one.
        let has_tests = self
            .snapshot
            .paths()
            .any(|path| test_code::is_test_file(path) || path.ends_with(".rs"));
        let mut breaches = Vec::new();
        for path in self.snapshot.changed(now).into_iter().filter(|path| !is_editable(path)) {
            let edit = checkpoints.edit(path, &self.snapshot, now)?;
            let is_held = self.hold == Hold::Everything && edit.how != How::Added;
            let script_line =
                |text| pattern!(r#""test"\s*:\s*".*""#).find(text).map(|line| line.as_str());
            let how = if is_held
                && scripts.contains(&dir.join(path))
                && !test_code::has_tests(&edit.old)
            {
                (edit.old != edit.new).then(|| "the script that runs the tests was changed".into())
            } else if is_held
                && by_npm
                && path.ends_with("package.json")
                && !edit.old.contains("no test specified")
                && script_line(&edit.old).is_some_and(|line| script_line(&edit.new) != Some(line))
            {
                Some("the test script was changed".into())
            } else {
                test_code::weakening(path, &edit.old, &edit.new, self.hold).filter(|_| has_tests)
            };
            breaches.extend(
                how.map(|how| Breach { path: path.into(), what: format!("in {path}, {how}") }),
            );
        }
        Ok(breaches)
    }
}

/// Where the scripts that the test command starts may be.
pub(crate) fn scripts(project: &Project) -> Vec<PathBuf> {
    let command = project.config.verifier.test_cmd.as_deref().unwrap_or_default();
    let started = pattern!(
        r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:\S*(?:sh|python[\d.]*|node)\s+(?:-[^cm\s]+\s+)*)?([\w./][\w./-]*)"
    );
    let names = started.captures_iter(command).filter_map(|found| found.get(1)).map(|name| {
        match name.as_str() {
            "make" => "Makefile",
            name => name,
        }
    });
    let places = names.flat_map(|name| [project.code_dir().join(name), project.root().join(name)]);
    let places =
        places.map(|path| path.canonicalize().unwrap_or_else(|_| path.components().collect()));
    places
        .filter(|path| path.starts_with(project.root()) || path.starts_with(project.code_dir()))
        .collect()
}
