//! Transcripts as a source of cases.

mod attribute;
mod build;
mod cursor;
mod label;
mod midturn;
mod resolve;
mod work;

use std::collections::HashSet;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{fmt, io, thread};

use skillopt_core::import::Import;
use skillopt_core::{Case, CaseSource, Error, Result};
use skillopt_store::redact::Redactor;

use self::attribute::Attributor;
use self::cursor::{Cursor, Resume};
pub use self::midturn::label_by_interventions;
use self::resolve::Catalog;
use crate::store::Kind;
use crate::{Chat, Store, Transcript, Turn, hosts};

/// Beyond this, storing is slower than reading, and each thread may hold a very long line.
const MAX_THREADS: usize = 4;
/// How much text a thread hands over at once, and how many times it may get ahead. That lets it
/// read on while a batch is being written.
const HANDOVER_BYTES: usize = 64 << 10;
const QUEUE: usize = 64;

/// The chats in some [`Store`]s, for [`skillopt_core::Workspace::import`].
pub struct Chats {
    stores: Vec<Store>,
    again: bool,
    progress: Box<dyn Fn(u64, u64) + Send + Sync>,
}

impl Chats {
    /// The chats in `stores` that are new since the last import.
    pub fn new(stores: Vec<Store>) -> Self {
        Self { stores, again: false, progress: Box::new(|_, _| ()) }
    }

    /// Whether what earlier imports have read is read again.
    #[must_use]
    pub fn again(mut self, again: bool) -> Self {
        self.again = again;
        self
    }

    /// Calls `progress` with the bytes that have been read and those that are to be read in all.
    #[must_use]
    pub fn with_progress(mut self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.progress = Box::new(progress);
        self
    }

    /// The transcripts of `store` that have changed.
    fn plan<'a>(
        &self,
        store: &'a Store,
        catalog: &Catalog<'_>,
        import: &mut Import<'_>,
    ) -> Vec<Job<'a>> {
        let (transcripts, problems) = store.transcripts();
        // One file gives other cases when it is matched by name.
        let mode = if matches!(store.kind, Kind::Installed { .. }) { "host" } else { "from" };
        let prefix = format!("{mode} {} ", store.host().map_or("any", |host| host.name()));
        let (mut jobs, mut present) = (Vec::new(), HashSet::new());
        for transcript in transcripts {
            let key = format!("{prefix}{}", transcript.path.display());
            let mut cursor: Cursor = import.cursor(&key).unwrap_or_default();
            if self.again
                || cursor.exclusions != catalog.exclusions()
                || cursor.memory.missing.iter().any(|note| catalog.has_now(note))
            {
                let open = cursor.memory.open;
                cursor = Cursor::default();
                cursor.memory.open = open;
            }
            match cursor::stamp(&transcript.path) {
                Ok((stamp, _)) if stamp == cursor.stamp => import.unchanged(),
                Ok((stamp, bytes)) => {
                    jobs.push(Job {
                        store,
                        transcript,
                        key: key.clone(),
                        cursor: Cursor { stamp, exclusions: catalog.exclusions(), ..cursor },
                        bytes,
                    });
                }
                Err(e) if e.kind() == io::ErrorKind::NotFound => {}
                Err(e) => import.problem(Error::io("read", &transcript.path, &e)),
            }
            present.insert(key);
        }
        if problems.is_empty() {
            let is_here = |path: &str| std::path::Path::new(path).starts_with(&store.root);
            import.forget(|key| {
                !present.contains(key) && key.strip_prefix(&prefix).is_some_and(is_here)
            });
        }
        problems.into_iter().for_each(|problem| import.problem(problem));
        jobs
    }
}

impl CaseSource for Chats {
    fn collect(&self, import: &mut Import<'_>) -> Result<()> {
        let (catalog, redactor) =
            (&Catalog::new(import.targets(), &import.excluded()), import.redactor());
        let jobs: Vec<_> =
            self.stores.iter().flat_map(|store| self.plan(store, catalog, import)).collect();
        if jobs.is_empty() {
            return Ok(());
        }
        let sizes: Vec<_> = jobs.iter().map(|job| job.bytes).collect();
        let (mut done, total) = (0, sizes.iter().sum());
        (self.progress)(done, total);
        let threads =
            thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(jobs.len());
        let mut shares: Vec<Vec<_>> = (0..threads).map(|_| Vec::new()).collect();
        jobs.into_iter().enumerate().for_each(|(index, job)| shares[index % threads].push(job));
        thread::scope(|scope| {
            let start = |share: Vec<_>| {
                let (sender, receiver) = sync_channel(QUEUE);
                scope.spawn(move || {
                    share.into_iter().for_each(|job| Job::run(job, catalog, redactor, &sender))
                });
                receiver
            };
            let receivers: Vec<_> = shares.into_iter().map(start).collect();
            // Taking turns keeps the order of the cases the same on every machine.
            for (bytes, receiver) in sizes.into_iter().zip(receivers.iter().cycle()) {
                receiver.iter().any(|handover| handover.give_to(import));
                done += bytes;
                (self.progress)(done, total);
            }
        });
        Ok(())
    }
}

impl fmt::Debug for Chats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chats").field("stores", &self.stores).finish_non_exhaustive()
    }
}

impl Transcript {
    /// A text that changes when the transcript does. Nothing is opened.
    pub fn stamp(&self) -> io::Result<String> {
        Ok(cursor::stamp(&self.path)?.0)
    }
}

impl Turn {
    /// The case of this turn, which follows those in `earlier`. It may still hold secrets.
    pub fn to_case(&self, chat: &Chat, earlier: &[&Turn], redactor: &Redactor) -> Case {
        build::case(chat, earlier, self, &build::WHOLE, redactor)
    }
}

/// A transcript that has changed.
struct Job<'a> {
    store: &'a Store,
    transcript: Transcript,
    key: String,
    /// With the stamp from before the read, so that what is added meanwhile is read next time.
    cursor: Cursor,
    bytes: u64,
}

/// Some of a transcript's cases, each with the index of its skill unless it used an excluded one,
/// and at last how the read ended.
struct Handover {
    cases: Vec<(Option<usize>, Case)>,
    end: Option<Result<Done>>,
}

struct Done {
    key: String,
    cursor: Cursor,
    skipped: u64,
    warning: Option<Error>,
}

impl Job<'_> {
    fn run(self, catalog: &Catalog<'_>, redactor: &Redactor, sender: &SyncSender<Handover>) {
        // Sending fails only if the importing thread has panicked, which the scope passes on.
        let send = |cases, end| drop(sender.send(Handover { cases, end }));
        let (mut cases, mut bytes) = (Vec::new(), 0);
        let end = self.read(catalog, redactor, &mut |skill, case| {
            bytes += build::size(&case);
            cases.push((skill, case));
            if bytes > HANDOVER_BYTES {
                bytes = 0;
                send(std::mem::take(&mut cases), None);
            }
        });
        send(cases, Some(end));
    }

    fn read(
        self,
        catalog: &Catalog<'_>,
        redactor: &Redactor,
        emit: &mut dyn FnMut(Option<usize>, Case),
    ) -> Result<Done> {
        let Self { store, transcript, key, mut cursor, .. } = self;
        let Some(host) = transcript.host()? else {
            return Ok(Done { key, cursor, skipped: 0, warning: None });
        };
        let start = cursor.start(&transcript.path);
        let from = start.offset;
        let mut sink = Attributor::new(catalog, store, redactor, cursor.memory, emit);
        let outcome = hosts::read(host, &transcript.path, start, redactor, &mut sink)?;
        let offset = sink.resume_at.unwrap_or(from);
        let resume =
            outcome.resumable.and_then(|branch| Resume::at(&transcript.path, offset, branch));
        let mut memory = sink.memory;
        if resume.is_none() {
            memory.loaded.clear();
        }
        let cursor = Cursor { resume, chats: outcome.marks, memory, ..cursor };
        Ok(Done { key, cursor, skipped: outcome.skipped, warning: outcome.warning })
    }
}

impl Handover {
    /// Says whether the transcript has ended.
    fn give_to(self, import: &mut Import<'_>) -> bool {
        for (skill, case) in self.cases {
            match skill {
                Some(skill) => import.add(&import.targets()[skill], case),
                None => import.withhold(case),
            }
        }
        match self.end {
            None => return false,
            Some(Err(problem)) => import.problem(problem),
            Some(Ok(Done { key, cursor, skipped, warning })) => {
                import.skipped(skipped);
                warning.into_iter().for_each(|warning| import.problem(warning));
                import.advance(&key, &cursor);
            }
        }
        true
    }
}
