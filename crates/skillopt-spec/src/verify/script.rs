//! Makes a script of several commands stop at the first that fails.

use crate::pattern;

/// The lists of commands in `script`, each as its pieces and with the separator that ends it.
/// Quoted text, comments and here-documents are one piece each.
fn lists(script: &str) -> Vec<Vec<&str>> {
    let piece = pattern!(
        r#"(?xs)^(?:'[^']*' | "(?:[^"\\]|\\.)*" | \\. | \#[^\n]* | \[\[\s.*?\]\] | \(\(.*?\)\)
        | <<-?\ *['"\\]?(?<end>[A-Za-z_]\w*)['"]? | (?:&&|\|\|?)\s* | [\w./=$-][\w./=$\#-]* | .)"#
    );
    let (mut lists, mut list, mut rest, mut end) = (Vec::new(), Vec::new(), script, None);
    while let Some(found) = piece.captures(rest) {
        let (mut length, is_last) = (found[0].len(), matches!(&found[0], ";" | "\n"));
        end = found.name("end").map(|it| it.as_str()).or(end);
        if let Some(end) = end.take_if(|_| &found[0] == "\n") {
            let lines = || rest.split_inclusive('\n');
            let before = lines().take_while(|line| line.trim() != end).count();
            length = lines().take(before + 1).map(str::len).sum();
        }
        list.push(&rest[..length]);
        rest = &rest[length..];
        lists.extend(is_last.then(|| std::mem::take(&mut list)));
    }
    lists.push(list);
    lists
}

fn first_word<'a>(list: &[&'a str]) -> Option<&'a str> {
    let is_frame = |word: &str| ["", ";", "then", "do", "else", "{", "("].contains(&word);
    list.iter().map(|it| it.trim()).find(|it| !is_frame(it)).filter(|it| !it.starts_with('#'))
}

/// `set -e` overlooks a failure before `&&`, so there it gets an exit of its own. A condition, and a
/// failure that `||` deals with, stay as they are. A `test` is a condition where it only steers the shell.
pub(super) fn strict(script: &str) -> String {
    let lists = lists(script);
    if lists.iter().filter_map(|list| first_word(list)).count() < 2 {
        return script.into();
    }
    let is_guard = |word: &str, list: &[&str]| {
        let steers = pattern!(
            r"&&\s*(?:(?:exit|return|break|continue|source|export|cd)\b|\.\s|\w+=\S*\s*;?$)"
        );
        pattern!(r"^(?:test$|\[|\(\()").is_match(word) && steers.is_match(&list.concat())
    };
    let is_condition = pattern!(r"^(?:if|elif|while|until|!)$");
    let pieces = lists.iter().flat_map(|list| {
        let stays = first_word(list)
            .is_some_and(|word| is_condition.is_match(word) || is_guard(word, list))
            || list.iter().any(|it| it.starts_with("||"));
        list.iter().map(move |it| if it.starts_with("&&") && !stays { " || exit; " } else { it })
    });
    ["set -e\n"].into_iter().chain(pieces).collect()
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn every_failure_counts_but_that_of_a_condition() {
        for (script, passes) in [
            ("false && true\necho done", false),
            ("true && false\necho done", false),
            ("false &&\n  true\necho done", false),
            ("false && true; echo done", false),
            ("(false && true)\necho done", false),
            ("for a in b; do false && true; done\ntrue", false),
            ("cat <<END\nit's\nEND\nfalse && true\ntrue", false),
            ("# don't\nfalse && true\necho 'done'", false),
            ("test -f absent && true\necho done", false),
            ("[ -f absent ] && . ./absent\necho done", true),
            ("false && true || true\necho done", true),
            ("[ -f absent ] && exit 1\necho done", true),
            ("if false && true; then exit 1; fi\ntrue", true),
            ("x='a && b'\ntest \"$x\" = \"a && b\"", true),
            ("grep -q '&&' <<'END'\nfalse && true\nEND\ntrue", true),
        ] {
            let done = std::process::Command::new("sh").args(["-c", &strict(script)]).output();
            assert_eq!(done.unwrap().status.success(), passes, "{}", strict(script));
        }
    }
}
