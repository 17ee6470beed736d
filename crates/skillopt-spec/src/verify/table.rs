//! Tells whether code differs only in the rows of its tables, or only in its values.

use std::borrow::Cow;

use crate::pattern;

/// Brackets that lie deeper are read as plain text.
const MAX_DEPTH: usize = 50;

enum Node<'a> {
    Word(&'a str),
    /// What stands between the commas in a pair of brackets.
    List {
        is_call: bool,
        items: Vec<Vec<Node<'a>>>,
    },
}

/// Whether `new` is `old`, or has more rows in its lists. A bare value is a row only in a decorator,
/// since elsewhere it may be one more that an assertion accepts.
pub(super) fn keeps_rows(old: &str, new: &str) -> bool {
    let token = pattern!(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|\w+|\S"#);
    let read = |code| items(&mut token.find_iter(code).map(|it| it.as_str()), 0);
    old == new || keeps_items(&read(old), &read(new), true, old.starts_with('@'))
}

/// Whether only numbers, quoted texts and assigned constants such as `math.inf` tell the two apart.
pub(super) fn has_same_form(old: &str, new: &str) -> bool {
    fn form(code: &str) -> Cow<'_, str> {
        let value = pattern!(
            r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|-?\b\d[\w.]*|(?<is>\b=)\w+\.\w+(?<end>[,)\s])"#
        );
        value.replace_all(code, "${is}0${end}")
    }
    form(old) == form(new)
}

fn items<'a>(tokens: &mut impl Iterator<Item = &'a str>, depth: usize) -> Vec<Vec<Node<'a>>> {
    let (mut all, mut item) = (Vec::new(), Vec::new());
    while let Some(token) = tokens.next() {
        match token {
            "," => all.push(std::mem::take(&mut item)),
            ")" | "]" | "}" if depth > 0 => break,
            "(" | "[" | "{" if depth < MAX_DEPTH => {
                let is_name = |word| pattern!(r"^(?:\w+|!)$").is_match(word) && word != "in";
                let is_call =
                    token == "(" && matches!(item.last(), Some(&Node::Word(word)) if is_name(word));
                item.push(Node::Word(token));
                item.push(Node::List { is_call, items: items(tokens, depth + 1) });
            }
            word => item.push(Node::Word(word)),
        }
    }
    all.extend((!item.is_empty()).then_some(item));
    all
}

fn keeps_items(old: &[Vec<Node>], new: &[Vec<Node>], is_fixed: bool, is_decorator: bool) -> bool {
    let keeps_node = |pair: (&Node, &Node)| match pair {
        (Node::Word(old), Node::Word(new)) => old == new,
        (Node::List { is_call, items: old }, Node::List { items: new, .. }) => {
            keeps_items(old, new, *is_call, is_decorator)
        }
        _ => false,
    };
    let mut old = old.iter().peekable();
    let fits = |item: &Vec<Node>| {
        let is_row = is_decorator || item.iter().any(|it| matches!(it, Node::List { .. }));
        old.next_if(|old| old.len() == item.len() && old.iter().zip(item).all(keeps_node)).is_some()
            || (is_row && !is_fixed)
    };
    new.iter().all(fits) && old.next().is_none()
}
