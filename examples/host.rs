//! A minimal host: it records each turn, reports the next message and ticks the heartbeat, with
//! its own model client. The model and the user are scripted, so it runs with no key or network.
//!
//!     cargo run -p skillopt-examples --example host
#![allow(clippy::print_stdout, reason = "an example shows its result")]

use std::error::Error;
use std::sync::Arc;

use skillopt_core::model::{Message, Model, ModelError, Reply, Request, Role};
use skillopt_core::{Case, Models, Optimizer, Workspace, async_trait};

const SKILL: &str = "\
# Distances

Say how far away the place is.

## Self-optimization
metrics:
  - name: has-unit
    check: { regex: ' km' }
";

const PLACES: [&str; 13] = [
    "Oslo", "Lima", "Cairo", "Perth", "Quito", "Hanoi", "Dakar", "Porto", "Kyoto", "Tunis",
    "Sofia", "Accra", "Turin",
];

/// Stands for the host's own client, which would send `request.messages` to its provider.
struct ScriptedModel;

#[async_trait]
impl Model for ScriptedModel {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let is_told = request.messages[0].content.contains("Name the unit");
        Ok(Reply::new(match (&request.shape, is_told) {
            (Some(_), _) => r#"{"operation": "insert", "text": "Name the unit."}"#,
            (None, true) => "About 900 km.",
            (None, false) => "About 900.",
        }))
    }
}

/// The host's agent: the model, following the skill as it is now.
async fn agent(workspace: &Workspace, message: &str) -> Result<String, Box<dyn Error>> {
    let skill = workspace.skill("distances")?.read()?;
    let messages =
        vec![Message::new(Role::System, skill.text()), Message::new(Role::User, message)];
    Ok(ScriptedModel.complete(&Request::new(messages, 100)).await?.text)
}

/// Gives the agent's answers: one to each question, and one more after the heartbeats.
async fn serve(workspace: Workspace) -> Result<Vec<String>, Box<dyn Error>> {
    let optimizer = Optimizer::new(workspace.clone(), Models::all(Arc::new(ScriptedModel)));
    let (mut chat, mut answers) = (workspace.chat(), Vec::new());
    for place in PLACES {
        let message = format!("How far is {place}?");
        chat.user_said(&message).await?;
        let answer = agent(&workspace, &message).await?;
        chat.record("distances", Case::new(message, &answer)).await?;
        answers.push(answer);
        chat.user_said("No, that's wrong: miles or kilometres?").await?;
    }
    // A real host calls this from a timer, every half hour or so.
    for _ in 0..4 {
        let beat = optimizer.heartbeat().await?;
        beat.round.iter().for_each(|round| println!("{}", round.summary));
        beat.notices.iter().for_each(|notice| println!("{notice}"));
    }
    answers.push(agent(&workspace, "How far is Bern?").await?);
    Ok(answers)
}

async fn first_and_last_answer() -> Result<[String; 2], Box<dyn Error>> {
    let dir = tempfile::tempdir()?;
    std::fs::create_dir_all(dir.path().join("skills/distances"))?;
    std::fs::write(dir.path().join("skills/distances/SKILL.md"), SKILL)?;
    let answers = serve(Workspace::open(dir.path())?).await?;
    Ok([answers[0].clone(), answers[PLACES.len()].clone()])
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [before, after] = first_and_last_answer().await?;
    println!("Before: {before}\nAfter:  {after}");
    Ok(())
}

#[tokio::test]
async fn the_next_answer_is_better() {
    assert_eq!(first_and_last_answer().await.unwrap(), ["About 900.", "About 900 km."]);
}
