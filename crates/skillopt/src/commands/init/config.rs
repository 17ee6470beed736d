//! `skillopt.toml`, which `init` creates or adds to, and never otherwise changes.

use std::io::Write;
use std::path::{Path, PathBuf};

use skillopt_core::CONFIG_FILE;
use skillopt_core::{Error, ErrorKind, Result, Workspace};
use skillopt_hosts::settings::HostModel;
use skillopt_store::fs;

pub struct ConfigFile {
    root: PathBuf,
    pub path: PathBuf,
    /// As it was read or last written.
    bytes: Option<Vec<u8>>,
}

/// The text of a new config.
pub fn starting(mode: &str, model: Option<&HostModel>) -> String {
    let model = model.map(|model| format!("\n{}", model.to_toml())).unwrap_or_default();
    format!(
        "# review: a proven edit waits for you. auto: it is kept. observe: no rounds.\n\
         # The command `calibrate` says when auto is earned.\n\
         mode = \"{mode}\"\n\
         # Turns that use no skill become cases of CLAUDE.md or AGENTS.md.\n\
         instructions = true\n{model}"
    )
}

impl ConfigFile {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join(CONFIG_FILE);
        let bytes = path.symlink_metadata().ok().map(|_| fs::read_small(&path)).transpose()?;
        Ok(Self { root: root.into(), path, bytes })
    }

    pub fn is_new(&self) -> bool {
        self.bytes.is_none()
    }

    /// The workspace as it will be once `tables` are added.
    pub fn preview(&self, tables: &str) -> Result<Workspace> {
        let workspace = Workspace::preview(&self.root, &self.with(tables)?.0)?;
        Ok(workspace.hiding_keys(|name| std::env::var(name).ok()))
    }

    /// Adds `tables` at the end, unless that would break the file or someone else has changed it.
    pub fn add(&mut self, tables: &str) -> Result<()> {
        if tables.is_empty() {
            return Ok(());
        }
        self.preview(tables)?;
        let bytes = self.with(tables)?.1;
        if self.is_new() {
            self.create(&bytes).map_err(|e| Error::io("write", &self.path, &e))?;
        } else if Self::read(&self.root)?.bytes == self.bytes {
            fs::write_atomic(&self.path, &bytes)?;
        } else {
            let error = Error::new(ErrorKind::Conflict, "it has changed since init read it");
            return Err(error.in_file(&self.path).with_hint("run `skillopt init` again"));
        }
        self.bytes = Some(bytes);
        Ok(())
    }

    fn create(&self, bytes: &[u8]) -> std::io::Result<()> {
        std::fs::create_dir_all(self.root.join("skills"))?;
        let mut file = tempfile::Builder::new().prefix(fs::TEMP_PREFIX).tempfile_in(&self.root)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&self.path).map(drop).map_err(|e| e.error)
    }

    /// The text with `tables`, and its bytes in the file's own encoding and line ends.
    fn with(&self, tables: &str) -> Result<(String, Vec<u8>)> {
        let old = self.bytes.as_deref().unwrap_or_default();
        let (mut text, saved) = fs::decode(old).map_err(|e| e.in_file(&self.path))?;
        let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        if !text.is_empty() && !tables.is_empty() {
            text += &end.repeat(if text.ends_with('\n') { 1 } else { 2 });
        }
        text += &tables.replace('\n', end);
        let bytes = saved.encode(&text);
        Ok((text, bytes))
    }
}
