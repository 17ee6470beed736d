//! Finds the places where hosts keep their chats, and the transcripts in them.

use std::path::{Path, PathBuf};

use skillopt_store::redact::Redactor;
use skillopt_store::{Error, ErrorKind, Result};
use walkdir::WalkDir;

use crate::hosts;
use crate::read::{self, Sink, Start};
use crate::{Chat, Environment, Host, Turn};

impl Environment {
    /// The hosts that are installed.
    pub fn discover(&self) -> Vec<Store> {
        let store = |&host| {
            let root = std::path::absolute(self.folder(host)?).ok().filter(|root| root.is_dir())?;
            Some(Store {
                root,
                host: Some(host),
                kind: Kind::Installed { home: self.home.clone() },
            })
        };
        Host::ALL.iter().filter_map(store).collect()
    }
}

/// A folder or file with transcripts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Store {
    pub(crate) root: PathBuf,
    host: Option<Host>,
    pub(crate) kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A host on this machine, whose paths lead to the skills that it used.
    Installed { home: PathBuf },
    /// A host's folder that may come from anywhere.
    Copied,
    /// Files in no known layout.
    Loose,
}

impl Store {
    /// The transcripts at `path`: a home folder, a host's folder, any folder of transcripts, or one
    /// file. With `only`, those of other hosts are left out.
    pub fn detect(path: &Path, only: Option<Host>) -> Result<Vec<Self>> {
        let root = std::fs::canonicalize(path).map_err(|e| Error::io("read", path, &e))?;
        let copied = |&host: &Host| {
            let folder = host.facts().folder.filter(|_| only.is_none_or(|only| only == host))?;
            let root = if root.ends_with(folder) { root.clone() } else { root.join(folder) };
            Some(Self { root, host: Some(host), kind: Kind::Copied })
                .filter(|store| store.root.is_dir())
        };
        let stores: Vec<_> = Host::ALL.iter().filter_map(copied).collect();
        // A project has a `.claude` too, with no chats in it.
        if stores.iter().any(|store| store.root == root || !store.transcripts().0.is_empty()) {
            return Ok(stores);
        }
        let loose = Self { root, host: only, kind: Kind::Loose };
        let (files, problems) = loose.transcripts();
        let is_empty = |file: &Transcript| file.path.metadata().is_ok_and(|meta| meta.len() == 0);
        if files.iter().any(|file| is_empty(file) || !matches!(file.host(), Ok(None))) {
            return Ok(vec![loose]);
        }
        match problems.into_iter().next() {
            Some(problem) => Err(problem),
            None if !stores.is_empty() => Ok(stores),
            None => Err(nothing_at(path, only)),
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The host that it belongs to, unless each file has to tell.
    pub fn host(&self) -> Option<Host> {
        self.host
    }

    /// Its transcripts in a fixed order, and the folders that could not be listed. No transcript
    /// is opened.
    pub fn transcripts(&self) -> (Vec<Transcript>, Vec<Error>) {
        let (mut files, mut problems) = (Vec::new(), Vec::new());
        for (folder, depth) in self.places() {
            let walk = WalkDir::new(&folder).max_depth(depth).follow_links(true).into_iter();
            let is_clutter =
                |name: &std::ffi::OsStr| IGNORED_FOLDERS.iter().any(|clutter| name == *clutter);
            for entry in
                walk.filter_entry(|entry| entry.depth() == 0 || !is_clutter(entry.file_name()))
            {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => {
                        if entry.depth() == 0 || self.holds(entry.path()) {
                            let sure = self.kind != Kind::Loose;
                            files.push(Transcript {
                                path: entry.into_path(),
                                host: self.host,
                                sure,
                            });
                        }
                    }
                    Ok(_) => {}
                    Err(error) => problems.extend(listing_problem(&error, &folder)),
                }
            }
        }
        files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        files.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
        (files, problems)
    }

    /// The files to read and the folders to search, each with how deep.
    fn places(&self) -> Vec<(PathBuf, usize)> {
        match (self.host, &self.kind) {
            (Some(host), Kind::Installed { home }) => host.adapter().chats(&self.root, Some(home)),
            (Some(host), Kind::Copied) => host.adapter().chats(&self.root, None),
            _ => vec![(self.root.clone(), 12)],
        }
    }

    /// Whether a file's name is that of a transcript. One that its host has deleted stays deleted.
    fn holds(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_lines =
            [".jsonl", ".jsonl.zst", ".ndjson"].iter().any(|ending| name.ends_with(ending))
                || name.contains(".jsonl.reset.");
        let is_other =
            [".trajectory.", ".checkpoint.", ".deleted."].iter().any(|part| name.contains(part));
        (is_lines && !is_other && !name.starts_with("._"))
            || (self.kind == Kind::Loose && read::is_database(path))
    }
}

/// Folders that hold many files and no chats.
const IGNORED_FOLDERS: &[&str] = &["node_modules", ".git", "tool-results", "file-history"];

/// A folder that is not there, or no longer, has no transcripts.
fn listing_problem(error: &walkdir::Error, folder: &Path) -> Option<Error> {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    let cause =
        error.io_error().filter(|cause| !matches!(cause.kind(), NotFound | NotADirectory))?;
    Some(Error::io("list", error.path().unwrap_or(folder), cause))
}

fn nothing_at(path: &Path, only: Option<Host>) -> Error {
    let cause = format!("found no transcript of {}", only.map_or("any known host", Host::name));
    let hint = "give a host's folder, such as ~/.claude, or JSON Lines with one message on each \
                line, such as {\"role\":\"user\",\"content\":\"…\"}";
    Error::new(ErrorKind::NotFound, cause).in_file(path).with_hint(hint)
}

/// A file or database with one or more chats.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transcript {
    pub(crate) path: PathBuf,
    host: Option<Host>,
    /// Whether its place shows that `host` wrote it.
    sure: bool,
}

impl Transcript {
    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The host that wrote it. `None` for a stray file that is no transcript after all, or that
    /// is of a host that was not asked for.
    pub fn host(&self) -> Result<Option<Host>> {
        if self.sure {
            return Ok(self.host);
        }
        Ok(hosts::writer_of(&self.path)?
            .filter(|&found| self.host.is_none_or(|only| only == found)))
    }

    /// Calls `visit` with each turn, chat by chat, and returns how many records were skipped.
    /// Replays that skillopt ran are left out.
    ///
    /// The turns still hold whatever secrets were in the chat.
    pub fn read(&self, visit: impl FnMut(&Chat, Turn)) -> Result<u64> {
        struct Visit<F>(F);
        impl<F: FnMut(&Chat, Turn)> Sink for Visit<F> {
            fn turn(&mut self, chat: &Chat, turn: Turn) {
                (self.0)(chat, turn);
            }
        }
        let Some(host) = self.host()? else { return Ok(0) };
        Ok(hosts::read(
            host,
            &self.path,
            Start::default(),
            &Redactor::default(),
            &mut Visit(visit),
        )?
        .skipped)
    }
}
