//! Fourteen days in the life of a news skill, on a fake clock: an edit is kept, another is kept, a
//! third is rolled back, and the reason for that leads to a better idea.
//!
//! The user and all three models are scripted. Everything between them is the real engine, driven
//! as a host would: it records turns, reports next messages and ticks the heartbeat.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Datelike, TimeDelta};
use serde_json::{Value, json};
use skillopt_core::model::{Model, ModelError, Reply, Request};
use skillopt_core::{
    Case, Models, Optimizer, Origin, Outcome, Reason, Report, Workspace, async_trait,
};

use crate::sandbox::Sandbox;

const FILE: &str = "skills/brief/SKILL.md";
const SKILL: &str = "\
# News brief

## Steps
1. Search for the topic.
2. Sum up each story in a line.

## Self-optimization
metrics:
  - { name: coverage, weight: 0.5, judge: 'Is every important story there, with its facts?' }
  - { name: skimmable, weight: 0.3, judge: 'Can it be taken in at a glance?' }
  - { name: relevance, weight: 0.2, judge: 'Does the reader find what concerns them?' }
baseline_score: 0.40
";

const FIGURES: &str = "Give every story a name and a figure.";
const LEAD: &str = "Open with the day's main point.";
const FILTER: &str = "Leave out stories beyond the reader's field.";
const TAGS: &str = "Keep every story, and tag those in the reader's field.";

const TOPICS: &str = "robots chips agents vision speech safety funding law health games";

/// From which day on the user wants what, and what they say when an answer lacks it.
const WISHES: [(u32, &str, &str); 3] = [
    (1, "$40M", "Which company? How much exactly?"),
    (4, "In short:", "Too long to skim, try again."),
    (7, "[for you]", "No, that's not what I wanted: I can't spot my field."),
];

/// The answer of an agent that follows `skill`.
fn brief(skill: &str) -> String {
    let says = |rule| skill.contains(rule);
    let mark = if says(FILTER) || says(TAGS) { " [for you]" } else { "" };
    let funding = if says(FIGURES) { "Acme raised $40M." } else { "A startup raised money." };
    let lead = if says(LEAD) { "In short: money is flowing.\n" } else { "" };
    let other = if says(FILTER) { "" } else { "\nChip exports were curbed." };
    format!("{lead}{funding}{mark}{other}")
}

fn judge(prompt: &str) -> Value {
    let answer = prompt.split_once("<answer>").unwrap().1;
    let if_it_has = |words, points| if answer.contains(words) { points } else { 0 };
    json!({
        "reason": "Scripted.", "score_1": 1 + if_it_has("Chip", 3) + if_it_has("$40M", 1),
        "score_2": 2 + if_it_has("In short:", 3), "score_3": 2 + if_it_has("[for you]", 3),
    })
}

/// Each wish is a need of its own.
fn read(prompt: &str) -> Value {
    let needs = ["Name who and how much.", "Be quick to skim.", "Show what concerns me."];
    let wish = WISHES.iter().position(|wish| prompt.contains(wish.2)).unwrap();
    json!({"need": needs[wish], "about": "habit"})
}

/// The idea for the newest complaint. Filtering is the obvious answer to the last one: only a
/// prompt that says how filtering hurt coverage leads to tags.
fn propose(prompt: &str) -> &'static str {
    let skill = prompt.split_once("<skill>").unwrap().1.split_once("</skill>").unwrap().0;
    let mut rounds = prompt.split("<earlier_round>").skip(1);
    let has_learnt = rounds.any(|round| {
        [FILTER, "Not kept", "coverage: 1.00 to 0.25"].iter().all(|part| round.contains(part))
    });
    match () {
        () if prompt.contains("spot my field") && has_learnt => TAGS,
        () if prompt.contains("spot my field") => FILTER,
        () if prompt.contains("long to skim") && !skill.contains(LEAD) => LEAD,
        () => FIGURES,
    }
}

#[derive(Default)]
struct Scripted {
    calls: AtomicUsize,
    /// Whether the proposer skips the earlier rounds in its prompt.
    is_forgetful: bool,
}

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.calls.fetch_add(1, SeqCst);
        let (system, last) =
            (&request.messages[0].content, &request.messages.last().unwrap().content);
        let reply: Value = match request.shape.as_ref().map(|shape| json!(shape)["name"].clone()) {
            None => return Ok(Reply::new(brief(system))),
            Some(name) if name == "judgement" => judge(last),
            Some(name) if name == "reading" => read(last),
            Some(name) if name == "comparison" => json!({"closest": "1", "relation": "further"}),
            Some(name) if name == "proposal" => {
                let before_history = last.split("<earlier_round>").next().unwrap();
                let text = propose(if self.is_forgetful { before_history } else { last });
                json!({"hypothesis": text, "operation": "insert", "section": "Steps", "text": text})
            }
            Some(other) => panic!("the story has no part for {other}"),
        };
        Ok(Reply::new(reply.to_string()))
    }
}

struct Fortnight {
    sandbox: Sandbox,
    rounds: Vec<Report>,
    /// Each day's complaints and model calls.
    days: Vec<[usize; 2]>,
}

/// Each morning the user asks for ten briefs, but for seven on the first, and the heart beats all day.
async fn live(model: Scripted) -> Fortnight {
    let (sandbox, model) = (Sandbox::new(), Arc::new(model));
    sandbox.write(FILE, SKILL);
    sandbox.write("skillopt.toml", "[round]\ndrafts = 1");
    let start = DateTime::parse_from_rfc3339("2031-03-01T08:00:00+01:00").unwrap();
    let time = Arc::new(Mutex::new(start));
    let clock = time.clone();
    let workspace =
        Workspace::open(sandbox.path("")).unwrap().with_clock(move || *clock.lock().unwrap());
    let optimizer = Optimizer::new(workspace.clone(), Models::all(model.clone()));
    let pass = |minutes| *time.lock().unwrap() += TimeDelta::minutes(minutes);

    let (mut rounds, mut days) = (Vec::new(), Vec::new());
    for day in 1..=14 {
        *time.lock().unwrap() = start + TimeDelta::days(i64::from(day) - 1);
        let mut complaints = 0;
        for topic in TOPICS.split(' ').take(if day == 1 { 7 } else { 10 }) {
            let (mut chat, answer) = (workspace.chat(), brief(&sandbox.read(FILE)));
            let unmet =
                WISHES.iter().find(|(from, part, _)| day >= *from && !answer.contains(part));
            chat.record("brief", Case::new(format!("News on {topic} for day {day}?"), answer))
                .await
                .unwrap();
            let label = chat.user_said(unmet.map_or("Perfect, thanks!", |wish| wish.2)).await;
            complaints += usize::from(label.unwrap().unwrap().is_complaint());
            pass(1);
        }
        for _ in 0..8 {
            pass(30);
            let beat = optimizer.heartbeat().await.unwrap();
            assert_eq!(beat.notices, [""; 0], "on day {day}");
            rounds.extend(beat.round);
        }
        days.push([complaints, model.calls.swap(0, SeqCst)]);
    }
    Fortnight { sandbox, rounds, days }
}

#[tokio::test]
async fn keep_keep_roll_back_and_a_better_idea_from_the_rollback() {
    let Fortnight { sandbox, rounds, days } = live(Scripted::default()).await;
    // In quiet times, old rules are questioned. Each of these is still needed.
    let (pruning, rounds): (Vec<_>, Vec<_>) =
        rounds.iter().partition(|r| r.origin == Origin::Prune);
    assert!(!pruning.is_empty() && pruning.iter().all(|round| round.reason == Reason::Worse));
    let told = rounds.iter().map(|r| {
        (r.timestamp.unwrap().day(), r.hypothesis.as_deref().unwrap(), r.outcome, r.reason)
    });
    assert_eq!(
        told.collect::<Vec<_>>(),
        [
            (2, FIGURES, Outcome::Kept, Reason::Better),
            (4, LEAD, Outcome::Kept, Reason::Better),
            (7, FILTER, Outcome::RolledBack, Reason::Worse),
            (8, TAGS, Outcome::Kept, Reason::Better),
        ]
    );
    let rules = format!("in a line.\n3. {FIGURES}\n4. {LEAD}\n5. {TAGS}\n");
    assert_eq!(sandbox.read(FILE), SKILL.replace("in a line.\n", &rules).replace("0.40", "1.00"));
    let complaints: Vec<_> = days.iter().map(|day| day[0]).collect();
    assert_eq!(complaints, [7, 10, 0, 10, 0, 0, 10, 10, 0, 0, 0, 0, 0, 0]);
    assert_eq!(days[0][1], 7, "with too few cases, each complaint is read and no more");
    let log = sandbox.read(".skillopt/skills/brief/experiments/log.md");
    assert!(log.contains(": rolled back (2031-03-07"), "{log}");
}

#[tokio::test]
async fn a_proposer_that_misses_the_reason_never_finds_the_better_idea() {
    let Fortnight { sandbox, days, .. } =
        live(Scripted { is_forgetful: true, ..Scripted::default() }).await;
    let skill = sandbox.read(FILE);
    assert!(skill.contains(LEAD) && !skill.contains(TAGS) && !skill.contains(FILTER), "{skill}");
    assert_eq!(days[13][0], 10);
}
