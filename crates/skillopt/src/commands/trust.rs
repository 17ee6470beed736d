//! `skillopt trust`: approves the config for unattended runs.

use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Grant, Result, Workspace};

use crate::context::{self, Context};
use crate::out;

pub const EXAMPLES: &str = "Examples:
  skillopt trust --dry-run  See what waits for your approval
  skillopt trust            Approve it
  skillopt trust --revoke   Take every approval back";

#[derive(clap::Args)]
pub struct Args {
    /// Only show what is not approved yet
    #[arg(long)]
    dry_run: bool,
    /// Take back every approval
    #[arg(long, conflicts_with = "dry_run")]
    revoke: bool,
}

pub fn run(context: &Context, workspace: &Workspace, args: &Args) -> Result<ExitCode> {
    let approvals = context.approvals();
    if args.revoke {
        approvals.revoke(workspace)?;
    } else if !args.dry_run && approve(context, workspace)?.is_empty() && !context.json {
        out::line("Nothing here needs approval: no command, no server, no looser setting.");
    }
    let (missing, mut approved) = (approvals.missing(workspace)?, workspace.grants()?);
    approved.retain(|grant| !missing.contains(grant));
    if context.json {
        out::json(&json!({"approved": approved, "unapproved": missing}));
    } else if args.dry_run || args.revoke {
        show("Unattended runs may:", &approved);
        show("Until you approve it, they may not:", &missing);
        if missing.is_empty() {
            out::line("Nothing waits for approval.");
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Approves all that the workspace's files now ask for, shows it, and gives it.
pub fn approve(context: &Context, workspace: &Workspace) -> Result<Vec<Grant>> {
    context::refuse_if_nested("approve a config")?;
    let mut grants = workspace.grants()?;
    let mut loosened = context.approvals().missing(workspace).unwrap_or_default();
    loosened.retain(|grant| !grants.contains(grant));
    grants.append(&mut loosened);
    context.approvals().approve(workspace, &grants)?;
    if !context.json {
        show("Approved. Unattended runs may:", &grants);
    }
    Ok(grants)
}

pub fn show(title: &str, grants: &[Grant]) {
    if !grants.is_empty() {
        out::line(title);
        grants.iter().for_each(|grant| out::line(format_args!("  - {grant}")));
    }
}
