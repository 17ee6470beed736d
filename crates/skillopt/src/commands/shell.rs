//! `skillopt completions` and `skillopt man`: the command line, described for other programs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;
use skillopt_core::{Error, Result};

use crate::context::Context;
use crate::out;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt completions bash > ~/.local/share/bash-completion/completions/skillopt
  skillopt completions zsh > ~/.zfunc/_skillopt
  skillopt completions fish > ~/.config/fish/completions/skillopt.fish")]
pub struct Completions {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  skillopt man | man -l -               Read it now
  skillopt man ~/.local/share/man/man1  Install a page for every command")]
pub struct Man {
    /// Write a page for every command into this folder [default: print the main page]
    dir: Option<PathBuf>,
}

pub fn completions(context: &Context, mut cli: clap::Command, args: &Completions) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "skillopt", &mut script);
    print(context, &script)
}

pub fn man(context: &Context, cli: clap::Command, args: &Man) -> Result<ExitCode> {
    let command = for_man(cli).disable_version_flag(false);
    let Some(dir) = &args.dir else {
        let mut page = Vec::new();
        let rendered = clap_mangen::Man::new(command).render(&mut page);
        rendered.map_err(|e| Error::io("write", Path::new("stdout"), &e))?;
        return Ok(print(context, &page));
    };
    let written =
        std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(command, dir));
    written.map_err(|e| Error::io("write", dir, &e))?;
    match context.json {
        true => out::json(&json!({"dir": dir.to_string_lossy()})),
        false => out::line(format_args!("Wrote the pages to {}.", dir.display())),
    }
    Ok(ExitCode::SUCCESS)
}

fn for_man(command: clap::Command) -> clap::Command {
    command
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .disable_help_subcommand(true)
        .mut_subcommands(for_man)
}

fn print(context: &Context, text: &[u8]) -> ExitCode {
    let text = String::from_utf8_lossy(text);
    match context.json {
        true => out::json(&json!({"text": text})),
        false => out::line(text.trim_end()),
    }
    ExitCode::SUCCESS
}
