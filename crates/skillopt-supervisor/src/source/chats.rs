//! A bot's transcripts, as turns with their users' reactions.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use skillopt_core::Signal;
use skillopt_core::signal::{Exchange, classify};
use skillopt_hosts::settings::Agent;
use skillopt_hosts::{Chat, Environment, Host, Store, Transcript, Turn};
use skillopt_store::redact::Redactor;
use skillopt_store::text::words;
use skillopt_store::{Error, ErrorKind, Result};

use super::{Content, Kind, Local, Place, Record};
use crate::layout::not_read;

/// A case's context has the task's first turn and the latest ones, this many in all.
const EARLIER_TURNS: usize = 4;

impl Local {
    /// The folder of the bot's host. Today's hosts keep their chats there, and not in the workspace.
    pub fn host_store(&self) -> Option<Store> {
        let named = self.bot.host().ok().flatten();
        let is_named = |store: &Store| named.is_none() || store.host() == named;
        let around = self.layout.root.ancestors().take(2).find_map(|folder| {
            let stores = Environment::new(folder.parent()?).discover();
            stores.into_iter().find(|store| store.path() == folder && is_named(store))
        });
        let installed =
            self.hosts.iter().filter(|_| named.is_some()).flat_map(Environment::discover);
        // A project's `.claude` looks like the host's folder, and has no chats.
        let stores: Vec<_> = around.into_iter().chain(installed.filter(is_named)).collect();
        stores.iter().find(|store| !store.transcripts().0.is_empty()).or(stores.first()).cloned()
    }

    /// Whether the workspace is a host's own folder, whose instructions all projects read.
    pub(super) fn is_global(&self) -> bool {
        let is_it = |store: Store| {
            store.host().is_some_and(|host| host.project_folder().is_some())
                && store.path().canonicalize().is_ok_and(|path| path == self.layout.root)
                && !store.transcripts().0.is_empty()
        };
        self.host_store().is_some_and(is_it)
    }

    /// The agents of `host`, from the folder around the workspace and from the installed one.
    pub fn agents(&self, host: Host) -> Vec<Agent> {
        let around = self.layout.root.ancestors().skip(1).take(2).map(Environment::new);
        let all = around.chain(self.hosts.clone());
        all.flat_map(|hosts| hosts.agents(host).unwrap_or_default()).collect()
    }

    pub(super) fn transcripts(&self, problems: &mut Vec<Error>) -> Vec<Place> {
        let own = self
            .layout
            .readable(&self.layout.session_dir)
            .and_then(|dir| Store::detect(&dir, None));
        let own = own.unwrap_or_else(|error| {
            problems.extend((error.kind() != ErrorKind::NotFound).then_some(error));
            Vec::new()
        });
        let own = own.into_iter().map(|store| (store, None));
        let hosts = self.host_store().and_then(|s| Some((s.path().canonicalize().ok()?, s)));
        let mut places = BTreeMap::new();
        for (store, host_dir) in own.chain(hosts.map(|(dir, store)| (store, Some(dir)))) {
            let (transcripts, unlisted) = store.transcripts();
            problems.extend(unlisted);
            for transcript in transcripts {
                let (Ok(path), Ok(stamp)) = (transcript.path().canonicalize(), transcript.stamp())
                else {
                    continue;
                };
                if path.starts_with(host_dir.as_ref().unwrap_or(&self.layout.root)) {
                    let content = Content::Chats(transcript, host_dir.clone());
                    places.entry(path.clone()).or_insert(Place { path, stamp, content });
                } else if host_dir.is_none() {
                    problems.push(not_read(transcript.path()));
                }
            }
        }
        places.into_values().collect()
    }

    /// Whether a turn from a host's folder is this bot's, and not another workspace's.
    fn owns(&self, turn: &Turn, host_dir: &Path) -> bool {
        let root = &self.layout.root;
        // A project keeps its skills in `.claude` or `.agents`, and the agent works beside them.
        let in_project = root.ends_with(".claude") || root.ends_with(".agents");
        let home = root.parent().filter(|_| in_project).unwrap_or(root);
        let folder =
            turn.folder.as_ref().map(|folder| folder.canonicalize().unwrap_or(folder.clone()));
        root == host_dir
            || folder.is_none_or(|folder| folder.starts_with(home) || folder == host_dir)
    }

    /// Gives each turn that a person asked for. Heartbeats are left out: they read our own plans.
    /// It returns the number of chats that are another workspace's.
    pub(super) fn turns(
        &self,
        transcript: &Transcript,
        host_dir: Option<&Path>,
        redactor: &Redactor,
        excluded: &[String],
        visit: &mut dyn FnMut(Record),
    ) -> Result<usize> {
        let is_excluded = |name: &String| {
            excluded.iter().any(|it| {
                it.rsplit([':', '/']).next().is_some_and(|it| it.eq_ignore_ascii_case(name))
            })
        };
        let mut foreign = HashSet::new();
        let mut tasks: BTreeMap<Option<String>, Task> = BTreeMap::new();
        transcript.read(|chat, turn| {
            if turn.is_automated() || chat.name.ends_with(self.bot.session()) {
                return;
            }
            if host_dir.is_some_and(|dir| !self.owns(&turn, dir)) {
                foreign.insert(chat.name.clone());
                return;
            }
            if tasks.values().next().is_some_and(|task| task.chat != *chat) {
                std::mem::take(&mut tasks).into_values().for_each(|task| task.end(redactor, visit));
            }
            let task = tasks.entry(turn.sender.clone());
            let names = turn.skills.iter().map(|skill| &skill.name).chain(&turn.edited_skills);
            let is_private = names.into_iter().any(is_excluded);
            task.or_insert_with(|| Task { chat: chat.clone(), turns: Vec::new(), is_private })
                .go_on(turn, is_private, redactor, visit);
        })?;
        tasks.into_values().for_each(|task| task.end(redactor, visit));
        Ok(foreign.len())
    }
}

/// One person's turns on one matter. The last awaits their reaction.
struct Task {
    chat: Chat,
    turns: Vec<Turn>,
    /// Whether it has used an excluded skill. None of its turns is given from there on.
    is_private: bool,
}

impl Task {
    fn go_on(
        &mut self,
        next: Turn,
        is_private: bool,
        redactor: &Redactor,
        visit: &mut dyn FnMut(Record),
    ) {
        let Some(last) = self.turns.last() else { return self.turns.push(next) };
        let exchange = Exchange::new(&last.input, &last.answer, &next.input);
        let reading = classify(&exchange.interrupted(last.interrupted));
        let goes_on = reading.same_task
            || !last.is_finished()
            || reading.signal == Some(Signal::Negative) && !reading.asks_for_work;
        if let Some(mut record) = self.record(redactor) {
            if next.reacts_to(last) && !is_private && record.case.user_followup.is_none() {
                record.case.user_signal = reading.signal;
                record.case.user_followup = Some(next.input.clone());
            }
            visit(record);
        }
        self.is_private = is_private || (self.is_private && goes_on);
        if !goes_on {
            self.turns.clear();
        } else if self.turns.len() > EARLIER_TURNS {
            self.turns.remove(1);
        }
        let is_thanks = reading.signal == Some(Signal::Praise)
            && next.calls.is_empty()
            && words(&next.input).len() <= 6;
        if goes_on || !is_thanks {
            self.turns.push(next);
        }
    }

    fn end(self, redactor: &Redactor, visit: &mut dyn FnMut(Record)) {
        self.record(redactor).into_iter().for_each(visit);
    }

    /// The last turn, if it has been answered.
    fn record(&self, redactor: &Redactor) -> Option<Record> {
        let (turn, earlier) = self.turns.split_last()?;
        if self.is_private || !turn.is_finished() || turn.input.trim().is_empty() {
            return None;
        }
        let mut case = turn.to_case(&self.chat, &earlier.iter().collect::<Vec<_>>(), redactor);
        case.task_id = Some(self.turns[0].id.clone());
        case.user_signal = turn.interrupted.then_some(Signal::Negative);
        skillopt_hosts::label_by_interventions(&mut case, None);
        case.skill =
            self.turns.iter().flat_map(|turn| &turn.skills).next_back().map(|it| it.name.clone());
        let has_skill = case.skill.is_some();
        Some(Record { kind: Kind::Turn, source: self.chat.name.clone(), has_skill, case })
    }
}
