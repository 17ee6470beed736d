//! Times real rounds against a scripted server that takes a fixed time for every call.
//!
//! A round's calls need `calls × latency / concurrency`. What it takes beyond that is time in which
//! a slot stood empty, or the engine's own work.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use serde_json::json;
use skillopt_core::{Case, Models, Optimizer, Outcome, Report, Round, Signal, Workspace};
use skillopt_store::text::digest;
use skillopt_testkit::{Received, Response, Server};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TARGET: f64 = 1.25;
const SKILL: &str = "---\nname: brief\n---\n# Brief\n\n## Rules\n\n- Summarise the news.\n";
const SOUL: &str = "## Immutable rules\n\n- Never invent a source.\n";
const RULES: [&str; 3] =
    ["Always name each company.", "Always give exact amounts.", "Always state when it happened."];

/// Compare a round's wall time with what its model calls need
#[derive(Parser)]
struct Arguments {
    /// The server's time for one call, in milliseconds
    #[arg(long, default_value_t = 200)]
    latency: u64,
    /// The concurrencies to measure
    #[arg(long, value_delimiter = ',', default_value = "1,4,16")]
    concurrency: Vec<usize>,
    /// Rounds for each row, with seeds from 1 up. Concurrency 1 gets one
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    rounds: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let latency = Duration::from_millis(arguments.latency);
    let (mut out, mut all_met) = (std::io::stdout(), true);
    writeln!(
        out,
        "| Concurrency | Cases | Edit | Kept | Calls | Needed | Taken | Ratio | Worst |"
    )?;
    writeln!(out, "|---|---|---|---|---|---|---|---|---|")?;
    for concurrency in arguments.concurrency {
        let (cases, rounds, edits) = match concurrency {
            1 => (12, 1, &[true][..]),
            _ => (30, arguments.rounds, &[true, false][..]),
        };
        for &helps in edits {
            let (mut calls, mut needed, mut taken, mut worst, mut kept) = (0, 0.0, 0.0, 0.0, 0);
            for seed in 1..=rounds {
                let server = Server::start(move |request| script(request, helps).delay(latency));
                let (report, time) = round(&server, concurrency, cases, seed).await?;
                let need = server.count() as f64 * latency.as_secs_f64() / concurrency as f64;
                (calls, needed, taken) = (calls + server.count(), needed + need, taken + time);
                worst = f64::max(worst, time / need);
                kept += usize::from(report.outcome == Outcome::Kept);
            }
            all_met &= worst <= TARGET;
            let [calls, needed, taken] = [calls as f64, needed, taken].map(|n| n / rounds as f64);
            writeln!(
                out,
                "| {concurrency} | {cases} | {} | {kept} of {rounds} | {calls:.0} | {needed:.1} s \
                 | {taken:.1} s | {:.2} | {worst:.2} |",
                if helps { "helps" } else { "useless" },
                taken / needed
            )?;
        }
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A skill's first round, in which every complaint is still to be read, and its seconds.
async fn round(
    server: &Server,
    concurrency: usize,
    cases: usize,
    seed: u64,
) -> Result<(Report, f64)> {
    let dir = tempfile::tempdir()?;
    let workspace = workspace(dir.path(), server, concurrency, cases)?;
    let start = Instant::now();
    let models = Models::configured(&workspace, |_| None);
    let report = Optimizer::new(workspace, models).round(Round::on("brief").seed(seed)).await?;
    let time = start.elapsed().as_secs_f64();
    if report.replays == 0 || report.outcome == Outcome::Failed {
        return Err(format!("the round did not get through its gate: {}", report.summary).into());
    }
    if server.peak_concurrency() > concurrency {
        return Err("the round made more calls at once than it may".into());
    }
    Ok((report, time))
}

fn workspace(root: &Path, server: &Server, concurrency: usize, cases: usize) -> Result<Workspace> {
    std::fs::create_dir_all(root.join("skills/brief"))?;
    std::fs::write(root.join("skills/brief/SKILL.md"), SKILL)?;
    std::fs::write(root.join("SOUL.md"), SOUL)?;
    let url = server.base_url();
    let config =
        format!("[model]\nbase_url = '{url}'\nname = 'scripted'\nconcurrency = {concurrency}\n");
    std::fs::write(root.join("skillopt.toml"), config)?;
    let case = |number: usize| {
        let mut case = Case::new(format!("News of day {number}?"), "A startup raised money.");
        let complains = number.is_multiple_of(3);
        case.user_signal =
            Some(if complains { Signal::FollowUpQuestion } else { Signal::Satisfied });
        case.user_followup = complains.then(|| "Which one?".into());
        case
    };
    let workspace = Workspace::open(root)?;
    workspace.record(&workspace.skill("brief")?, (0..cases).map(case).collect())?;
    Ok(workspace)
}

/// The judge is noisy by one point, so that the gate repeats and a winner is measured afresh.
fn script(request: &Received, helps: bool) -> Response {
    let text = request.text();
    match request.schema_name() {
        Some("proposal") => Response::object(json!({
            "diagnosis": "The answers are vague.", "hypothesis": "Details will help.",
            "operation": "insert", "section": "Rules", "find": "",
            "text": RULES[request.index % RULES.len()],
        })),
        Some("rule_check") => Response::object(json!({"reason": "None.", "conflict": "no"})),
        Some("reading") => Response::reading(request, "Name the firm."),
        Some("check") => {
            Response::object(json!({"fixed": "Acme", "test": "contains", "value": "Acme"}))
        }
        Some(_) => {
            let noise = u8::from(digest([request.body["seed"].to_string()]).as_str() < "8");
            let score = if text.contains("Acme") { 4 } else { 2 } + noise;
            Response::judgement("Scripted.", score)
        }
        None if helps && text.contains("Always") => Response::text("Acme raised money."),
        None => Response::text("A firm raised money."),
    }
}
