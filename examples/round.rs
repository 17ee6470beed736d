//! Runs a round on a workspace's worst skill, with the models that it configures. It shows the
//! progress, and Ctrl-C cancels it.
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
    let mut round = optimizer.start_round(Round::worst());
    tokio::select! {
        report = &mut round => println!("{}", report?.summary),
        _ = tokio::signal::ctrl_c() => {
            round.cancel().await;
            println!("Cancelled. The next round goes on from here.");
        }
    }
    Ok(())
}
