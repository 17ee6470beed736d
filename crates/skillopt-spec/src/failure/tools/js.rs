//! Jest, Vitest, Mocha, tape and `node --test`, Node's own crashes, and the TypeScript compiler.

use super::{Comparison, Raw, block, capture};
use crate::failure::{ASSERTION, Tally};
use crate::pattern;

pub(super) fn read(lines: &[&str]) -> Vec<Raw> {
    let heading = pattern!(r"^  ● \S|^ FAIL  \S|^  \d+\) \S|^\s*✖ .*ms\)$|^\s*not ok \d");
    // Mocha and Node list the failures again at the end, and there in full.
    let list = pattern!(r"^  \d+ failing$|^✖ failing tests:");
    let start = lines.iter().position(|line| list.is_match(line));
    let (mut found, mut unowned) = (Vec::new(), None);
    for (at, line) in lines.iter().enumerate() {
        if let Some(error) = pattern!(r"\berror (TS\d+): (.+)").captures(line) {
            found.push(Raw::new("js", &error[1], &error[2], ""));
        } else if pattern!(r"^(?:# )?Node\.js v\d").is_match(line) {
            found.extend(crash(&lines[at.saturating_sub(80)..at]));
        } else if Some(at) >= start && heading.is_match(line) && *line != "  ● Console" {
            let body = block(lines, at, |line| heading.is_match(line));
            let raw = match line.trim_start() {
                line if line.starts_with("not ok") => tap(body),
                line if line.starts_with(['●', 'F']) => failure(body),
                // Anything may print a numbered list.
                line if start.is_none() && line.starts_with(char::is_numeric) => None,
                _ => body.iter().position(|it| is_error(it)).and_then(|at| failure(&body[at..])),
            };
            found.extend(raw.map(|raw| {
                raw.or_cause(|| match line.strip_prefix(" FAIL  ") {
                    Some(test) => logged_by(lines, test),
                    None => unowned.get_or_insert_with(|| logged(lines, heading)).pop(),
                })
            }));
        }
    }
    found
}

fn is_error(line: &str) -> bool {
    pattern!(r"^\s*(?:Uncaught )?\w*(?:Error|Exception)(?: \[\w+\])?:").is_match(line)
}

/// Where errors start that have a stack.
fn thrown<'a>(lines: &'a [&'a str]) -> impl Iterator<Item = usize> {
    let is_frame = |line: &&str| pattern!(r"^\s+at .*(?::\d+|\))").is_match(line);
    (0..lines.len())
        .filter(move |&at| is_error(lines[at]) && block(lines, at, is_error).iter().any(is_frame))
}

/// An uncaught error. Node shows the line of code above it, and TAP makes comments of both.
fn crash(lines: &[&str]) -> Option<Raw> {
    let lines: Vec<_> = lines.iter().map(|line| line.strip_prefix("# ").unwrap_or(line)).collect();
    let at = thrown(&lines).last()?;
    let above = lines[..at].windows(2).rev().take(3).find(|pair| pair[1].trim().starts_with('^'));
    let code = above.map_or("", |pair| pair[0].trim()).into();
    Some(Raw { code, ..failure(&lines[at..])? })
}

/// The last error that Vitest says this test logged.
fn logged_by(lines: &[&str], test: &str) -> Option<Raw> {
    let is_own = |line: &str| matches!(line.strip_suffix(test), Some("stderr | " | "stdout | "));
    let logs = (0..lines.len()).rev().filter(|&at| is_own(lines[at]));
    let mut logs = logs.map(|at| block(lines, at, str::is_empty));
    logs.find_map(|log| failure(&log[thrown(log).last()?..]))
}

/// The logged errors that may be behind a failure, last first. Other tools do not say which test
/// logged one. So if any test passed, only what the engine throws at a bug counts, and never what
/// a test threw itself or a passing file logged.
fn logged(lines: &[&str], heading: &regex::Regex) -> Vec<Raw> {
    let any_passed = Tally::read(&lines.join("\n")).is_none_or(|tally| tally.passed > 0);
    let is_bug = pattern!(r"^\s*(?:Type|Reference|Range|Syntax|URI)Error:");
    let in_test = pattern!(r"(?:\.test|\.spec|/(?:test|tests|__tests__)/[\w.-]+)\.[cm]?[jt]sx?:\d");
    let parts = lines.chunk_by(|_, next| {
        !heading.is_match(next) && !pattern!(r"^ ?(?:PASS|FAIL) ").is_match(next)
    });
    let (mut found, mut file_passed) = (Vec::new(), false);
    for part in parts {
        let is_console = part[0] == "  ● Console";
        file_passed = part[0].trim_start().starts_with("PASS ") || (is_console && file_passed);
        if file_passed || (heading.is_match(part[0]) && !is_console) {
            continue;
        }
        let errors =
            thrown(part).map(|at| (part[at], block(part, at, |line| line.trim().is_empty())));
        for (error, stack) in errors.filter(|(error, _)| !any_passed || is_bug.is_match(error)) {
            if !stack.first().is_some_and(|frame| in_test.is_match(frame)) {
                found.extend(failure(&[&[error], stack].concat()));
            }
        }
    }
    found.reverse();
    found
}

/// The YAML under a line of TAP, from tape or Node.
fn tap(body: &[&str]) -> Option<Raw> {
    let margin = capture(body.get(1..2)?, pattern!(r"^( +)\w+:"))?;
    let body = block(body, 0, |line| !line.is_empty() && !line.starts_with(margin));
    let field = |name: &str| {
        let key = format!("{margin}{name}: ");
        let at = body.iter().position(|line| line.starts_with(&key))?;
        Some(match &body[at][key.len()..] {
            "|-" => block(body, at, |line| !line.starts_with(&format!("{margin} "))).join("\n"),
            value => value.to_owned(),
        })
    };
    let quoted = pattern!(r#"^['"](.*)['"]$"#);
    let bare = |name: &str| field(name).map(|it| quoted.replace(&it, "$1").trim().to_owned());
    let Some(kind) = bare("failureType") else {
        let operator = bare("operator")?;
        let stack = field("stack").unwrap_or_default();
        return match field("actual").zip(field("expected")) {
            Some((actual, expected)) if operator != "error" => {
                Some(compared(actual.trim(), &operator, expected.trim(), ""))
            }
            _ => failure(&Vec::from_iter(stack.lines())),
        };
    };
    // A parent only echoes its subtests, and a file that crashed has said why above.
    if kind == "subtestsFailed" || field("exitCode").is_some() {
        return None;
    }
    let error = format!("{}: {}", bare("name").unwrap_or("Error".into()), bare("error")?);
    failure(&Vec::from_iter(error.lines().chain([""]).chain(body.iter().copied())))
}

fn failure(body: &[&str]) -> Option<Raw> {
    let first = body.iter().map(|line| line.trim()).find(|line| !line.is_empty())?;
    let pointer = body.iter().position(|line| pattern!(r"^\s+\|\s+\^").is_match(line));
    let code =
        pointer.and_then(|at| capture(&body[at.checked_sub(1)?..at], pattern!(r"\d+ ?\|(.*)")));
    let code = code.unwrap_or_default();
    let raw = |error_type, message: &str| Raw::new("js", error_type, message, code);
    if let Some(found) = pattern!(r"^expect\(.*?\)\.([\w.]+)\(").captures(first) {
        return Some(match labelled_sides(body).or_else(|| diff_sides(body)) {
            Some((actual, expected)) => compared(&actual, &found[1], &expected, code),
            None => raw(ASSERTION, &pattern!("[A-Z]").replace_all(&found[1], " $0")),
        });
    }
    if let Some(found) = pattern!(r#"expected (\d{3}) "[\w ]+", got (\d{3}) "#).captures(first) {
        let raw = raw(ASSERTION, &format!("status {} for {}", &found[2], &found[1]));
        return Some(raw.comparing(Some(Comparison::new(&found[2], "==", &found[1]))));
    }
    let error = pattern!(r"^(?:Uncaught )?(\w*(?:Error|Exception))(?: \[\w+\])?: ?(.*)");
    let Some(found) = error.captures(first) else {
        return Some(raw("Error", first));
    };
    if &found[1] != ASSERTION {
        return Some(raw(&found[1], &found[2]));
    }
    let claim = pattern!(
        r"^expected (.+) (to (?:not )?(?:be(?: (?:greater|less) than(?: or equal to)?)?|(?:\w+ )?equal|include|contain)) (.+?)(?: // .*)?$"
    );
    let of_node = pattern!(r"^\s*(\S.*?) (==|!==) (.+)$");
    let lines = || [&found[2]].into_iter().chain(body.iter().copied().skip(1).take(2));
    let stated = claim.captures(&found[2]).or_else(|| lines().find_map(|it| of_node.captures(it)));
    let matcher = stated.as_ref().map_or("==", |sides| sides.get(2).map_or("", |it| it.as_str()));
    let stated = stated.as_ref().map(|sides| (sides[1].to_owned(), sides[3].to_owned()));
    // A message cuts long values short.
    let is_cut = pattern!(r"…|\b(?:Array|Object) ?\(").is_match(first);
    let sides = (stated.clone().filter(|_| !is_cut))
        .or_else(|| diff_sides(body))
        .or_else(|| labelled_sides(body))
        .or(stated);
    let comparison = sides.map(|(a, b)| Comparison::new(&a, operator(matcher), &b));
    Some(raw(ASSERTION, &found[2]).comparing(comparison))
}

fn compared(actual: &str, matcher: &str, expected: &str, code: &str) -> Raw {
    Raw::new("js", ASSERTION, &format!("{actual} {matcher} {expected}"), code)
        .comparing(Some(Comparison::new(actual, operator(matcher), expected)))
}

/// Both sides, where each is on a line of its own.
fn labelled_sides(body: &[&str]) -> Option<(String, String)> {
    let actual = capture(body, pattern!(r"^\s*(?:Received[\w ]*|actual):\s+(.+?),?$"))?;
    let expected = pattern!(r"^\s*(?:Expected[\w ]*|expected):\s+(?:not |[<>]=? )?(.+?),?$");
    Some((actual.into(), capture(body, expected)?.into()))
}

/// Both sides, from the difference between them. Mocha alone marks the wanted one with a plus.
fn diff_sides(body: &[&str]) -> Option<(String, String)> {
    let legend = pattern!(r"^\s*\+ (?:Received|actual - expected|expected - actual)(?:$| )");
    let start = body.iter().position(|line| legend.is_match(line))?;
    let rows = body.iter().skip(start + 2).map(|row| row.trim());
    let rows = rows.take_while(|row| !row.is_empty() && !row.starts_with("at "));
    let is_mocha = body[start].contains("+ expected");
    let side = |own: &str, other: &str| {
        let rows = rows.clone().filter(|row| !row.starts_with(other));
        let rows = rows.map(|row| row.strip_prefix(own).unwrap_or(row).trim_start());
        rows.filter(|row| *row != "^").collect::<Vec<_>>().join(" ").replace("Array [", "[")
    };
    let (actual, expected) = if is_mocha { ("-", "+") } else { ("+ ", "- ") };
    Some((side(actual, expected), side(expected, actual)))
}

fn operator(matcher: &str) -> &'static str {
    let has = |words: &[&str]| words.iter().any(|word| matcher.to_lowercase().contains(word));
    match () {
        () if has(&["not"]) => "!=",
        () if has(&["than"]) => ">",
        () if has(&["include", "contain", "match"]) => "in",
        () => "==",
    }
}
