//! `--help`, with the commands of a first week on top and the rest in groups.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Commands", &["init", "findings", "round", "accept", "status", "rollback"]),
    ("Setting up", &["demo", "doctor", "install", "uninstall", "trust", "completions", "man"]),
    ("Reviewing", &["diff", "reject", "log", "cases", "dashboard", "report", "watch"]),
    ("Measuring", &["check", "draft-tests", "eval", "calibrate", "listing"]),
    ("For hosts and programs", &["heartbeat", "import", "record", "react", "signal", "mcp"]),
    ("Whole agents", &["supervisor", "promote"]),
    ("Coding tasks", &["spec", "lessons"]),
];

/// clap lists all subcommands under one heading.
pub fn grouped(cli: Command) -> Command {
    let (heading, literal) = (cli.get_styles().get_header(), cli.get_styles().get_literal());
    let mut list = String::new();
    for (title, names) in GROUPS {
        _ = writeln!(list, "{heading}{title}:{heading:#}");
        for (name, own) in names.iter().filter_map(|it| Some((it, cli.find_subcommand(it)?))) {
            let about = own.get_about().unwrap_or_default();
            _ = writeln!(list, "  {literal}{name:11}{literal:#}  {about}");
        }
        list.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{heading}Options:{heading:#}\n\
         {{options}}{{after-help}}"
    );
    cli.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let cli = crate::cli::Cli::command();
        let mut all: Vec<_> = cli.get_subcommands().map(clap::Command::get_name).collect();
        let mut listed = super::GROUPS.map(|(_, names)| names).concat();
        all.sort_unstable();
        listed.sort_unstable();
        assert_eq!(all, listed);
    }
}
