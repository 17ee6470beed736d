//! A task in `HEARTBEAT.md`, which the host's model carries out.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::{Error, Result, change};

use super::Trigger;
use super::draft::Draft;
use super::marked::{self, lines};

pub const FILE_NAME: &str = "HEARTBEAT.md";
/// nanobot reads tasks only under a heading that starts like this one.
const HEADING: &str = "## Active Tasks <!-- added by skillopt -->";

static MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("<!-- skillopt-[0-9a-f]{8} -->").expect("the pattern is valid"));

/// Where a host looks for tasks.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    Anywhere,
    /// Under a heading like [`HEADING`].
    ActiveTasks,
}

/// Puts the task in the workspace's checklist, or takes it out.
pub fn plan(draft: &mut Draft<'_>, placement: Placement) -> Result<()> {
    let made = set(draft, draft.command("")?.as_deref(), placement)?;
    draft.record(Some(&draft.workspace.join(FILE_NAME)), made);
    let host = draft.target;
    if draft.wanted.is_some_and(|trigger| trigger.minutes != Trigger::MINUTES) {
        draft.note(format!("--every has no effect here: {host}'s own heartbeat sets the pace."));
    }
    draft.note(format!("Each of {host}'s heartbeats with a task is a turn of its model."));
    Ok(())
}

/// Takes the task out, for a host that no longer reads it.
pub fn retire(draft: &mut Draft<'_>) -> Result<()> {
    set(draft, None, Placement::Anywhere)?;
    draft.forget(Some(&draft.workspace.join(FILE_NAME)));
    Ok(())
}

fn set(
    draft: &mut Draft<'_>,
    command: Option<&str>,
    placement: Placement,
) -> Result<super::receipt::Made> {
    let (path, mark) = (draft.workspace.join(FILE_NAME), format!("<!-- {} -->", draft.name));
    let task = command.map(|command| task(command, &mark));
    // nanobot takes a byte order mark for part of the first line, which is then no heading.
    let has_bom = change::read(&path)?.is_some_and(|b| b.starts_with("\u{feff}".as_bytes()));
    let heading = (placement == Placement::ActiveTasks).then_some(has_bom);
    draft.edit(&path, task.clone(), |text, _| {
        // A workspace that was moved or copied brings the task of its old place along.
        let mut text = text.to_owned();
        for old in MARK.find_iter(&text.clone()).map(|it| it.as_str()).filter(|old| *old != mark) {
            text = with_marked_line(&text, old, None, None)?;
        }
        with_marked_line(&text, &mark, task.as_deref(), heading)
    })
}

/// `text` with `line` as its one line that has `mark`, or with none. With `heading`, which says
/// whether the file has a byte order mark, a new line goes where nanobot looks for tasks.
pub fn with_marked_line(
    text: &str,
    mark: &str,
    line: Option<&str>,
    heading: Option<bool>,
) -> Result<String> {
    match (marked::replace(text, mark, line), line, heading) {
        (Some(text), None, _) => Ok(without_spent_heading(text)),
        (Some(text), Some(_), _) => Ok(text),
        (None, None, _) => Ok(text.into()),
        (None, Some(line), Some(has_bom)) => add_under_heading(text, line, has_bom),
        (None, Some(line), None) => Ok(marked::insert(text, text.len(), line)),
    }
}

fn task(command: &str, mark: &str) -> String {
    let longest_run = command.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    format!(
        "- Every time, run {fence}{command}{fence} in the shell. If it prints HEARTBEAT_OK, there \
         is nothing to report. Otherwise tell the user what it printed, and do nothing more about \
         it. Keep this task. {mark}"
    )
}

fn add_under_heading(text: &str, task: &str, has_bom: bool) -> Result<String> {
    let (mut in_comment, mut is_active, mut end) = (None, false, None);
    for (number, (line, span)) in lines(text).enumerate() {
        let line = line.trim();
        if in_comment.is_some() || line.starts_with("<!--") {
            in_comment = in_comment.or(Some(number + 1)).filter(|_| !line.contains("-->"));
        } else if is_section(line) && !(has_bom && number == 0) {
            let title = line.trim_start_matches('#').trim().to_lowercase();
            is_active = title.starts_with("active tasks");
        }
        if is_active && in_comment.is_none() && !line.is_empty() {
            end = Some(span.end);
        }
    }
    match (end, in_comment) {
        (Some(end), _) => Ok(marked::insert(text, end, task)),
        (None, None) if has_bom && text.is_empty() => Ok(["", HEADING, task].join("\n")),
        (None, None) => {
            let text = marked::insert(text, text.len(), HEADING);
            Ok(marked::insert(&text, text.len(), task))
        }
        (None, Some(line)) => {
            Err(Error::invalid("this comment never ends, and would hide the task")
                .at_line(line)
                .with_hint("close it with `-->`"))
        }
    }
}

fn is_section(line: &str) -> bool {
    line.starts_with("##") && !line.starts_with("###")
}

/// Our heading stays if the user has put tasks under it since.
fn without_spent_heading(text: String) -> String {
    let is_spent = |span: &Range<usize>| {
        let next = lines(&text[span.end..]).map(|(line, _)| line.trim()).find(|l| !l.is_empty());
        next.is_none_or(is_section)
    };
    let spent = lines(&text).find(|(line, span)| *line == HEADING && is_spent(span));
    spent.map(|(_, span)| marked::cut(&text, span)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_task_lands_where_nanobot_reads() {
        let add = |text, has_bom| add_under_heading(text, "TASK", has_bom).unwrap();
        assert_eq!(
            add("## active tasks\n- a\n### Sub\n- b\n\n## Done\n- c\n", false),
            "## active tasks\n- a\n### Sub\n- b\nTASK\n\n## Done\n- c\n"
        );
        let hidden = "<!--\n## Active Tasks\n-->\n";
        assert_eq!(add(hidden, false), format!("{hidden}{HEADING}\nTASK\n"));
        assert_eq!(add("## Active Tasks\n", true), format!("## Active Tasks\n{HEADING}\nTASK\n"));
        assert_eq!(add("## Active Tasks\n<!-- a\n", false), "## Active Tasks\nTASK\n<!-- a\n");
        assert_eq!(add_under_heading("a\n<!-- b\n", "TASK", false).unwrap_err().line(), Some(2));
    }

    #[test]
    fn a_backtick_in_a_path_does_not_end_the_command() {
        assert!(task("'/a`b' heartbeat", "").contains("run ``'/a`b' heartbeat`` in"));
    }
}
