//! A skill as a revision had it, and the changes since that no comparison covers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use skillopt_core::{Document, Result, Skill};
use skillopt_store::fs;
use skillopt_store::markdown::frontmatter;
use skillopt_store::text::{count, words};

use super::git::Revision;

/// A new skill is one that has gone from another place if they share this much of their words.
const SAME_SKILL: f64 = 0.5;

pub struct Earlier {
    /// Its `SKILL.md` or other file, where that lay.
    pub file: PathBuf,
    pub text: Document,
}

impl Earlier {
    /// The skill in its own place, or else the most alike of the `lost` ones.
    pub fn of(skill: &Skill, revision: &Revision, lost: &[PathBuf]) -> Result<Option<Self>> {
        let at = |file: &Path| -> Result<_> {
            let text = revision.read(file)?.map(|bytes| Document::from_bytes(&bytes));
            let text = text.transpose().map_err(|e| e.in_file(file))?;
            Ok(text.map(|text| Self { file: file.into(), text }))
        };
        if let found @ Some(_) = at(skill.file())? {
            return Ok(found);
        }
        let vocabulary = |text: &Document| HashSet::<String>::from_iter(words(text.text()));
        let now = skill.read().map(|live| vocabulary(&live)).unwrap_or_default();
        let likeness = |it: Self| {
            let then = vocabulary(&it.text);
            let shared = then.intersection(&now).count() as f64;
            (shared / then.len().min(now.len()).max(1) as f64, it)
        };
        let alike = lost.iter().flat_map(|file| at(file)).flatten().map(likeness);
        Ok(alike.filter(|it| it.0 > SAME_SKILL).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1))
    }

    /// Writes its tests to `copy`, and says whether the checkout's differ.
    pub fn copy_tests(&self, skill: &Skill, revision: &Revision, copy: &Path) -> Result<bool> {
        let mut differ = false;
        for file in skill.test_files().iter().filter(|_| skill.file().starts_with(skill.dir())) {
            let name = file.strip_prefix(skill.dir()).unwrap_or(file);
            let place = self.file.with_file_name(name);
            let Some(bytes) = revision.read(&place)? else { continue };
            differ |= !revision.changed(&place)?.is_empty();
            fs::create_private_dir(copy.join(name).parent().unwrap_or(copy))?;
            fs::write_atomic(&copy.join(name), &bytes)?;
        }
        Ok(differ)
    }

    pub fn not_compared(&self, skill: &Skill, revision: &Revision) -> Result<Option<String>> {
        let mut others = revision.changed(skill.dir())?;
        others.retain(|it| {
            it != skill.file()
                && !["eval", "evals"].iter().any(|own| it.starts_with(skill.dir().join(own)))
        });
        let mut what = Vec::new();
        what.extend((self.file != skill.file()).then(|| "the new place".into()));
        let live = skill.read().ok().filter(|live| fields(live) != fields(&self.text));
        what.extend(live.map(|_| "the frontmatter".into()));
        what.extend((!others.is_empty()).then(|| count(others.len(), "other file")));
        Ok((!what.is_empty())
            .then(|| format!("Not compared: {} of {}.", what.join(" and "), skill.name())))
    }
}

/// The frontmatter's lines, but for those that the trigger test covers.
fn fields(skill: &Document) -> Vec<String> {
    let mut is_tested = false;
    let lines = frontmatter(skill.text()).lines().filter(|line| {
        if line.starts_with(|c: char| !c.is_whitespace()) {
            is_tested = ["description:", "when_to_use:"].iter().any(|key| line.starts_with(key));
        }
        !is_tested
    });
    lines.map(|line| line.trim_end().into()).collect()
}
