//! The single things that an import statement brings in, so that their order does not matter.

use super::statement::{Language, Statement};
use crate::pattern;

/// Each with where it comes from, and ending in the name that it gets. `None` for any other
/// statement.
pub(super) fn of(statement: &Statement, language: Language) -> Option<Vec<String>> {
    let code = statement.code.as_str();
    let items = match language {
        Language::Python => {
            let found = pattern!(r"^(?:from\b(.*?))?\bimport\b(.*)").captures(code)?;
            listed(found.get(1).map_or("", |module| module.as_str()), &found[2])
        }
        Language::JavaScript => {
            let import = pattern!(
                r#"^(?:import\b(.*?)(?:\bfrom)?|(?:const|let|var)\b(.*)=require\()("[^"]*")\)?$"#
            );
            let found = import.captures(code)?;
            listed(&found[3], found.get(1).or(found.get(2))?.as_str())
        }
        Language::Go => {
            let list = pattern!(r"^import\b(.*)").captures(code)?.get(1)?.as_str();
            pattern!(r#"[\w.]*"[^"]*""#).find_iter(list).map(|item| item.as_str().into()).collect()
        }
        Language::Rust => tree(pattern!(r"^(?:pub )?use\b(.*)").captures(code)?.get(1)?.as_str()),
    };
    Some(items.into_iter().map(|item| format!("{}{item}", statement.marks)).collect())
}

fn listed(source: &str, names: &str) -> Vec<String> {
    let names = names.trim_matches([' ', '(', ')', '{', '}']).split([',', '{', '}']);
    let names = names.map(str::trim).enumerate().filter(|(at, name)| *at == 0 || !name.is_empty());
    names.map(|(_, name)| format!("{} {name}", source.trim()).trim().into()).collect()
}

/// `a::{b, c::d}` as `a::b` and `a::c::d`.
fn tree(code: &str) -> Vec<String> {
    let (mut items, mut above) = (Vec::new(), Vec::new());
    for part in code.trim().split_inclusive(['{', '}', ',']) {
        let name = part.trim_end_matches(['{', '}', ',']);
        if part.ends_with('{') {
            above.push(name);
        } else if !name.is_empty() {
            items.push((above.concat() + name).trim_end_matches("::self").into());
        }
        above.pop_if(|_| part.ends_with('}'));
    }
    items
}
