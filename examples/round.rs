//! Runs a round on a workspace's worst skill, with the models that it configures.
//!
//!     cargo run -p skillopt-examples --example round -- path/to/workspace
#![allow(clippy::print_stdout, reason = "an example shows its result")]

use skillopt_core::{Models, Optimizer, Progress, Round, Workspace};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = Workspace::open(std::env::args().nth(1).ok_or("name a workspace")?)?;
    let models = Models::configured(&workspace, |name| std::env::var(name).ok());
    let optimizer = Optimizer::new(workspace, models).on_progress(|progress| {
        if let Progress::Step(step) = progress {
            println!("{step}");
        }
    });
    // Spawned, as a host would, so that the round holds up none of its own work.
    let round = tokio::spawn(async move { optimizer.round(Round::worst().unattended(true)).await });
    println!("{}", round.await??.summary);
    Ok(())
}
