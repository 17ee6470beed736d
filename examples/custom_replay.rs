//! Tests an edit through a host's own agent. This one is a scripted toy, so no model is needed.
//!
//!     cargo run -p skillopt-examples --example custom_replay
#![allow(clippy::print_stdout, reason = "an example shows its result")]

use std::error::Error;
use std::sync::Arc;

use skillopt_core::{
    Answer, Case, Document, Failure, Models, Optimizer, Replayer, Report, Round, Trial, Workspace,
    async_trait,
};

const SKILL: &str = "\
# Distances

Give the distance in kilometres.

## Self-optimization
metrics:
  - name: has-unit
    check: { regex: ' km$' }
";

struct ToyAgent;

#[async_trait]
impl Replayer for ToyAgent {
    async fn replay(&self, trial: &Trial<'_>) -> Result<Answer, Failure> {
        let miles: f64 = trial.case.input.parse().map_err(|_| Failure::new("not a number"))?;
        let unit = if trial.instructions.text().contains("Name the unit") { " km" } else { "" };
        Ok(Answer::new(format!("{:.1}{unit}", miles * 1.609)))
    }
}

async fn try_an_edit() -> Result<Report, Box<dyn Error>> {
    let dir = tempfile::tempdir()?;
    std::fs::create_dir_all(dir.path().join("skills/distances"))?;
    std::fs::write(dir.path().join("skills/distances/SKILL.md"), SKILL)?;
    let workspace = Workspace::open(dir.path())?;
    let cases = (1..=12).map(|miles| Case::new(miles.to_string(), "")).collect();
    workspace.record(&workspace.skill("distances")?, cases)?;

    let edited = SKILL.replace("kilometres.", "kilometres. Name the unit.");
    let round = Round::on("distances").candidate(Document::from_bytes(edited.as_bytes())?);
    let optimizer = Optimizer::new(workspace, Models::default()).with_replayer(Arc::new(ToyAgent));
    Ok(optimizer.round(round).await?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", try_an_edit().await?.summary);
    Ok(())
}

#[tokio::test]
async fn the_edit_is_kept() {
    assert_eq!(try_an_edit().await.unwrap().outcome, skillopt_core::Outcome::Kept);
}
