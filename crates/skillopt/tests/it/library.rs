//! The engine inside a host's own runtime, and `react`, which gives other hosts the same.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::json;
use skillopt_core::import::Import;
use skillopt_core::{
    Answer, Case, CaseSource, Document, Eval, Failure, Models, Optimizer, Outcome, Progress,
    Replayer, Round, Selection, Signal, Trial, Workspace, async_trait,
};
use tokio::sync::Notify;

use crate::sandbox::{SKILL, Sandbox};
use crate::script;

fn open(sandbox: &Sandbox) -> Workspace {
    Workspace::open(sandbox.path("")).unwrap()
}

fn cases(workspace: &Workspace, skill: &str) -> Vec<Case> {
    workspace.skill(skill).unwrap().cases().unwrap().cases
}

#[tokio::test]
async fn a_chat_labels_each_turn_and_ties_a_follow_up_to_its_task() {
    let sandbox = Sandbox::with_cases(0, 0);
    sandbox.write("skills/mail/SKILL.md", SKILL);
    let workspace = open(&sandbox);
    let mut chat = workspace.chat();
    let mut labels = Vec::new();
    for (message, skills) in [
        ("Today's AI news?", &["news"][..]),
        ("Which startup was that?", &["news"]),
        ("Mail the weather report for Oslo to my sister", &["news", "mail"]),
        ("No, that's wrong.", &[]),
        ("Perfect, thanks!", &[]),
    ] {
        labels.push(chat.user_said(message).await.unwrap());
        for skill in skills {
            chat.record(skill, Case::new(message, "A startup raised money.")).await.unwrap();
        }
    }
    let stored = [Signal::FollowUpQuestion, Signal::Satisfied, Signal::Negative].map(Some);
    assert_eq!(labels, [&[None][..], &stored, &[None]].concat());
    let news = cases(&workspace, "news");
    assert_eq!(news.iter().map(|case| case.user_signal).collect::<Vec<_>>(), stored);
    assert_eq!((news[1].task_id.as_ref(), news[1].context.len()), (Some(&news[0].id), 2));
    assert_eq!((&news[2].task_id, news[2].context.len()), (&None, 0));
    assert_eq!(cases(&workspace, "mail")[0].user_followup.as_deref(), Some("No, that's wrong."));
}

#[tokio::test]
async fn a_reaction_does_not_bring_back_a_deleted_case() {
    let sandbox = Sandbox::with_cases(0, 0);
    let workspace = open(&sandbox);
    let mut chat = workspace.chat();
    chat.record("news", Case::new("Private?", "Yes.")).await.unwrap();
    workspace.delete_cases(&workspace.skill("news").unwrap(), &Selection::all()).unwrap();
    assert_eq!(chat.user_said("No, that's wrong.").await.unwrap(), None);
    assert_eq!(cases(&workspace, "news"), []);
}

#[test]
fn react_stores_the_first_reaction_without_secrets_and_keeps_a_given_label() {
    let sandbox = Sandbox::with_cases(0, 0);
    let case =
        |id, signal: Option<&str>| json!({"id": id, "input": "News?", "user_signal": signal});
    sandbox.record("news", [case("a", None), case("b", Some("praise"))]);
    let react = |id, words: &str| sandbox.pipe(&["react", "news", id, "--json"], words);
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let first = react("a", &format!("\u{feff}No, that's wrong. Use {key}\r\n")).ok().json();
    assert_eq!(
        (&first["user_signal"], &first["continues"]["task_id"]),
        (&json!("negative"), &json!("a"))
    );
    assert_eq!(react("a", "Perfect, thanks!").ok().json()["user_signal"], "negative");
    assert_eq!(react("b", "No, that's wrong.").ok().json()["user_signal"], "praise");
    assert!(react("c", "Hm").failed().stderr.contains("no case with this id"));
    let stored = sandbox.read(".skillopt/skills/news/eval/cases.jsonl");
    assert!(stored.contains(":\"No, that's wrong. Use") && !stored.contains(&key));
}

#[test]
fn an_import_passes_over_an_excluded_skill() {
    struct OneEach;
    impl CaseSource for OneEach {
        fn collect(&self, import: &mut Import<'_>) -> skillopt_core::Result<()> {
            import.skills().iter().for_each(|skill| import.add(skill, Case::new("Hi", "Hello")));
            Ok(())
        }
    }
    let sandbox = Sandbox::with_cases(0, 0);
    sandbox.write("skills/diary/SKILL.md", SKILL);
    sandbox.write("skillopt.toml", "[skills.diary]\nmode = 'exclude'");
    let report = open(&sandbox).import(&OneEach).unwrap();
    assert_eq!(report.skills.keys().collect::<Vec<_>>(), ["news"]);
    assert!(!sandbox.path(".skillopt/skills/diary/eval").exists());
}

#[tokio::test]
async fn a_heartbeat_works_off_the_hosts_only_thread() {
    let (sandbox, server) = (Sandbox::with_cases(16, 8), script::server());
    sandbox.write("skillopt.toml", "[heartbeat]\nevery = 1");
    let env = |name: &str| match name {
        "OPENAI_BASE_URL" => Some(server.base_url()),
        "SKILLOPT_MODEL" => Some("m".into()),
        _ => None,
    };
    let (workspace, host) = (open(&sandbox), thread::current().id());
    let (models, events) = (Models::configured(&workspace, env), Arc::new(Mutex::new(Vec::new())));
    let heard = events.clone();
    let optimizer = Optimizer::new(workspace, models).on_progress(move |progress| {
        heard.lock().unwrap().push((thread::current().id(), progress))
    });
    let beat = tokio::spawn(async move { optimizer.heartbeat().await }).await.unwrap().unwrap();
    assert_eq!(beat.round.unwrap().outcome, Outcome::Kept);
    let events = events.lock().unwrap();
    assert!(events.iter().any(|(_, event)| matches!(event, Progress::Scored { done: 5, .. })));
    assert!(events.iter().all(|(thread, _)| *thread != host));
}

#[tokio::test]
async fn recording_waits_for_a_lock_off_the_hosts_only_thread() {
    let sandbox = Sandbox::with_cases(1, 0);
    let lock =
        skillopt_store::fs::Lock::wait(&sandbox.path(".skillopt/skills/news/eval/.lock")).unwrap();
    let mut chat = open(&sandbox).chat();
    // The second branch would never run if the first one blocked.
    let (id, ()) = tokio::join!(chat.record("news", Case::new("Hi", "")), async { drop(lock) });
    assert!(id.unwrap().is_some());
}

/// A scripted agent that answers five times and then hangs, until it is told to go on.
#[derive(Default)]
struct Stalling {
    answers: AtomicUsize,
    most: AtomicUsize,
    has_stalled: Notify,
}

#[async_trait]
impl Replayer for Stalling {
    async fn replay(&self, trial: &Trial<'_>) -> Result<Answer, Failure> {
        if self.answers.load(SeqCst) >= self.most.load(SeqCst) {
            self.has_stalled.notify_one();
            std::future::pending::<()>().await;
        }
        self.answers.fetch_add(1, SeqCst);
        Ok(Answer::new(trial.instructions.text()))
    }
}

#[tokio::test]
async fn a_cancelled_round_frees_the_skill_and_the_next_pays_for_nothing_twice() {
    let agent = Arc::new(Stalling { most: 5.into(), ..Stalling::default() });
    let sandbox = Sandbox::with_cases(12, 0);
    sandbox
        .write("skillopt.toml", "[[skills.news.metrics]]\nname = 'x'\ncheck = { regex = 'Cite' }");
    let optimizer = Optimizer::new(open(&sandbox), Models::default()).with_replayer(agent.clone());
    let edit = Document::from_bytes(format!("{SKILL}3. Cite it.\n").as_bytes()).unwrap();
    let round = Round::on("news").candidate(edit);

    let running = optimizer.start_round(round.clone());
    agent.has_stalled.notified().await;
    assert_eq!(running.cancel().await, None);
    assert_eq!(sandbox.read("skills/news/SKILL.md"), SKILL);

    agent.most.store(usize::MAX, SeqCst);
    let report = optimizer.start_round(round).await.unwrap();
    assert_eq!((report.round, report.outcome), (Some(1), Outcome::Kept));
    assert_eq!(agent.answers.load(SeqCst), report.replays);
}

/// Compiles only while every future can be spawned.
#[allow(dead_code, reason = "the compiler is the test")]
fn every_future_is_send(optimizer: &Optimizer, skill: &skillopt_core::Skill) -> impl Send {
    async move {
        let _ = optimizer.round(Round::worst()).await;
        let _ = optimizer.eval(Eval::of("")).await;
        let _ = optimizer.watch(skill, true).await;
        let _ = optimizer.measure_rewrite(skill).await;
        let _ = optimizer.settle_signals(None).await;
        let _ = optimizer.workspace().chat().user_said("").await;
    }
}
