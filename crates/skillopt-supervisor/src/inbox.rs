//! The three files through which a bot and the Supervisor talk.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillopt_store::{Error, ErrorKind, Result, fs};

use crate::plan::Ack;

pub const FOLDER: &str = "inbox";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    /// The bot asks for a plan.
    Request,
    /// The plan.
    Trigger,
    /// What the bot made of it.
    Ack,
}

impl Slot {
    pub fn name(self) -> &'static str {
        ["request", "trigger", "ack"][self as usize]
    }
}

/// What a bot's inbox holds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Mail {
    pub request: bool,
    pub trigger: bool,
    pub ack: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Inbox {
    dir: PathBuf,
    bot: String,
}

impl Inbox {
    /// The inbox of `bot` in the Supervisor's folder.
    pub fn new(home: &Path, bot: &str) -> Self {
        Self { dir: home.join(FOLDER), bot: bot.into() }
    }

    /// The Supervisor's folder.
    pub fn home(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    pub fn path(&self, slot: Slot) -> PathBuf {
        self.dir.join(format!("{}.{}", self.bot, slot.name()))
    }

    pub fn mail(&self) -> Result<Mail> {
        // A bot acknowledges before it removes the plan, so in this order no answer is missed.
        let trigger = self.has(Slot::Trigger)?;
        Ok(Mail { trigger, ack: self.ack()?, request: self.has(Slot::Request)? })
    }

    /// Ids and decisions are ASCII, so they can be read whatever the encoding of the reasons. One
    /// of a newer format is an error, so that it is neither removed nor replaced.
    pub fn ack(&self) -> Result<Option<String>> {
        let bytes = match self.has(Slot::Ack)?.then(|| fs::read_small(&self.path(Slot::Ack))) {
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => None,
            read => read.transpose()?,
        };
        let text = bytes.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned());
        let checked = text.as_deref().map_or(Ok(()), Ack::check_version);
        checked.map(|()| text).map_err(|e| e.in_file(self.path(Slot::Ack)))
    }

    /// Keeps an acknowledgement that cannot be read, before another takes its place.
    pub fn set_ack_aside(&self) -> Result<()> {
        let path = self.path(Slot::Ack);
        let aside = path.with_extension(format!("ack.{}", crate::now().format("%Y%m%d-%H%M%S")));
        tracing::warn!("{} could not be read, and is kept as {}", path.display(), aside.display());
        std::fs::rename(&path, aside).map_err(|e| Error::io("rename", &path, &e))
    }

    /// Bots write here, so a link is never followed.
    pub fn has(&self, slot: Slot) -> Result<bool> {
        let path = self.path(slot);
        match path.symlink_metadata() {
            Ok(file) if file.is_file() => Ok(true),
            Ok(_) => {
                Err(Error::invalid("it is not a plain file").in_file(path).with_hint("remove it"))
            }
            Err(e) if e.kind() == std::io::ErrorKind::NotFound => Ok(false),
            Err(e) => Err(Error::io("read", &path, &e)),
        }
    }

    pub fn read(&self, slot: Slot) -> Result<Option<String>> {
        if self.has(slot)? { fs::read_text(&self.path(slot)) } else { Ok(None) }
    }

    pub fn write(&self, slot: Slot, text: &str) -> Result<()> {
        self.create()?;
        self.has(slot)?;
        fs::write_atomic(&self.path(slot), text.as_bytes())
    }

    pub fn create(&self) -> Result<()> {
        fs::create_private_dir(&self.dir)
    }

    pub fn remove(&self, slot: Slot) -> Result<()> {
        fs::remove(&self.path(slot))
    }
}
