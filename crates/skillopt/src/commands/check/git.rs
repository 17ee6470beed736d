//! The files of a workspace as a git revision has them.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use skillopt_core::{Error, ErrorKind, Result};
use skillopt_store::text::one_line;

pub struct Revision {
    /// The top of the checkout.
    top: PathBuf,
    commit: String,
}

/// A checkout's files may be a stranger's, so none of them may pass for git's own config.
fn git(dir: &Path, arguments: &[&str]) -> Result<Output> {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit"]).args(arguments);
    // A hook's variables would point git at another repository.
    git.current_dir(dir).env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
    git.output().map_err(|e| Error::io("run", Path::new("git"), &e).with_hint("install git"))
}

fn answer(dir: &Path, arguments: &[&str], hint: &str) -> Result<String> {
    let Output { status, stdout, stderr } = git(dir, arguments)?;
    match status.success() {
        true => Ok(String::from_utf8_lossy(&stdout).trim_end_matches(['\n', '\r']).into()),
        false => {
            let cause = format!("git says: {}", one_line(&String::from_utf8_lossy(&stderr)));
            Err(Error::new(ErrorKind::NotFound, cause).in_file(dir).with_hint(hint))
        }
    }
}

impl Revision {
    /// The revision `name` of the checkout that holds `dir`.
    pub fn find(dir: &Path, name: &str) -> Result<Self> {
        let hint = "run this in a git checkout; `skillopt eval --help` shows a way without one";
        let top = PathBuf::from(answer(dir, &["rev-parse", "--show-toplevel"], hint)?);
        let hint = format!(
            "check the name `{}`; a shallow clone may have to fetch it first",
            one_line(name)
        );
        let commit = answer(
            dir,
            &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")],
            &hint,
        )?;
        Ok(Self { top: top.canonicalize().unwrap_or(top), commit })
    }

    fn inside(&self, path: &Path) -> Option<String> {
        let path = path.strip_prefix(&self.top).ok()?.components().collect::<PathBuf>();
        Some(path.to_str()?.replace('\\', "/"))
    }

    /// Whether `path` is part of the checkout, and no ignored file of the user's own.
    pub fn covers(&self, path: &Path) -> Result<bool> {
        let Some(name) = self.inside(path) else { return Ok(false) };
        Ok(!git(&self.top, &["check-ignore", "--quiet", "--", &name])?.status.success())
    }

    /// Whether git tracks `path` now, in any letter case.
    pub fn tracks(&self, path: &Path) -> Result<bool> {
        let Some(name) = self.inside(path) else { return Ok(false) };
        Ok(!answer(
            &self.top,
            &["ls-files", "--", &format!(":(icase,literal){name}")],
            "repair the checkout",
        )?
        .is_empty())
    }

    /// The bytes that the file at `path` had, if there was one.
    pub fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some(name) = self.inside(path) else { return Ok(None) };
        let (commit, hint) = (&self.commit, "fetch that revision whole");
        let entry =
            answer(&self.top, &["--literal-pathspecs", "ls-tree", commit, "--", &name], hint)?;
        // Any other mode is that of a link, a folder or a submodule.
        if !entry.starts_with("100") {
            return Ok(None);
        }
        let shown = git(&self.top, &["cat-file", "blob", &format!("{commit}:{name}")])?;
        let unreadable =
            || Error::invalid("git cannot give its earlier text").in_file(path).with_hint(hint);
        shown.status.success().then_some(Some(shown.stdout)).ok_or_else(unreadable)
    }

    /// The `SKILL.md` files below `dir` that the revision has and the checkout has not.
    pub fn lost_skills(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let arguments =
            ["diff", "--name-only", "--no-renames", "--diff-filter=D", "-z", &self.commit];
        let names = answer(&self.top, &arguments, "fetch that revision whole")?;
        let is_skill = |file: &PathBuf| {
            file.starts_with(dir)
                && file.file_name().is_some_and(|it| it.eq_ignore_ascii_case("SKILL.md"))
        };
        Ok(names.split_terminator('\0').map(|name| self.top.join(name)).filter(is_skill).collect())
    }

    /// The tracked files at or below `path` that differ, from the top of the checkout.
    pub fn changed(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let Some(name) = self.inside(path).filter(|name| !name.is_empty()) else {
            return Ok(Vec::new());
        };
        let arguments =
            ["--literal-pathspecs", "diff", "--name-only", "-z", &self.commit, "--", &name];
        let names = answer(&self.top, &arguments, "fetch that revision whole")?;
        Ok(names.split_terminator('\0').map(|name| self.top.join(name)).collect())
    }
}
