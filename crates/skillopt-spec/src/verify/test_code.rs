//! Tells whether an edit weakens tests, in Python, Rust, JavaScript, TypeScript and Go.
//!
//! It compares statements, not meaning, and errs on the strict side: a person can allow a change.

use std::collections::HashSet;

use skillopt_store::text::{one_line, shorten};

use super::statement::{Language, Statement};
use super::{imports, table};
use crate::pattern;

/// What of a file's tests must survive an edit. None may ever be removed or skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hold {
    /// The number of assertions, for tests that the run wrote and that may be faulty themselves.
    Count,
    /// Every statement, but tables may gain rows. Only a run of the old tests shows that those
    /// are new cases, and no new expectation.
    Rows,
    /// Every statement, and the data.
    Everything,
}

impl Hold {
    fn keeps(self, old: &str, new: &str) -> bool {
        old == new || (self == Self::Rows && table::keeps_rows(old, new))
    }

    fn is_same(self, old: &Statement, new: &Statement) -> bool {
        self.keeps(&old.marks, &new.marks) && self.keeps(&old.code, &new.code)
    }

    /// Whether only their blocks differ, if anything does.
    fn starts_alike(self, old: &Statement, new: &Statement) -> bool {
        self.keeps(&old.marks, &new.marks) && self.keeps(&old.head, &new.head)
    }

    /// Whether the test `new` is `old`, with more assertions, or with more statements at its end.
    pub(super) fn lives_on(self, old: &Statement, new: &Statement) -> bool {
        let is_assertion = pattern!(
            r"^(?:await )?(?:(?:self\.)?assert(?:\b|[A-Z]|_eq!|_ne!)|expect\(|require\.|s?t\.(?:\w*[eE]qual|ok|is|throws))"
        );
        let mut had = old.body.iter().peekable();
        let fits = |statement: &Statement| {
            had.next_if(|old| self.is_same(old, statement)).is_some()
                || had.peek().is_none()
                || is_assertion.is_match(&statement.head)
        };
        self.is_same(old, new)
            || (self.starts_alike(old, new) && new.body.iter().all(fits) && had.next().is_none())
    }
}

pub(super) fn has_tests(path: &str, code: &str) -> bool {
    Language::of(path).is_some_and(|language| !tests(&language.parse(code)).is_empty())
}

/// The statements of a file that concern tests. Of one that `is_mixed` with other code, those are
/// the tests and their modules.
pub(super) fn parse(language: Language, code: &str, is_mixed: bool) -> Vec<Statement> {
    if is_mixed { test_parts(language.parse(code)) } else { language.parse(code) }
}

/// How `new` tests less than `old`, if it does. A file that is not there is empty.
pub(super) fn weakening(
    language: Language,
    [old, new]: [&str; 2],
    hold: Hold,
    is_mixed: bool,
) -> Option<String> {
    let [old, new] = [old, new].map(|code| parse(language, code, is_mixed));
    let (old_tests, new_tests) = (tests(&old), tests(&new));
    let known: HashSet<_> = old_tests.iter().map(|(name, _)| *name).collect();
    if (!is_mixed || !old.is_empty()) && skips(&new, &known) > skips(&old, &known) {
        return Some("a test was skipped".into());
    }
    let lost = known.iter().filter_map(|name| {
        let how = match [&old_tests, &new_tests].map(|tests| strength(tests, name)) {
            [(old, _), (new, _)] if new < old => "was removed",
            [(_, old), (_, new)] if new < old => "lost an assertion",
            _ => return None,
        };
        Some(format!("the test `{name}` {how}"))
    });
    lost.min().or_else(|| redefined(&old, &new)).or_else(|| {
        (hold != Hold::Count && !old.is_empty()).then(|| alteration(language, hold, &old, &new))?
    })
}

/// How `new` does more than add to `old`, if it does.
pub(super) fn alteration(
    language: Language,
    hold: Hold,
    old: &[Statement],
    new: &[Statement],
) -> Option<String> {
    Held { language, hold, names: names_in_use(old, language) }.scope(old, new)
}

impl Statement {
    pub(super) fn test_name(&self) -> Option<&str> {
        let head = pattern!(
            r#"(?x)^(?:(?:async\ )?def\ (test\w*) | func\b(?:\(.*?\))?\ ?((?:Test|Example|Fuzz)\w*)
            | [xf]?(?:it|test)\b.*?\(["'`]([^"'`]+) | (?:pub\ )?(?:async\ )?fn\ (?<rust>\w+))"#
        );
        let found = head.captures(&self.head).filter(|_| !self.is_group())?;
        let is_marked = pattern!(r"#\[(?:\w+::)*(?:rs)?test(?:_case)?\b").is_match(&self.marks);
        let name = found.iter().skip(1).flatten().next()?.as_str();
        ((is_marked || found.name("rust").is_none()) && name != "TestMain").then_some(name)
    }

    /// Whether it holds tests, as a class, a module or a `describe` does.
    pub(super) fn is_group(&self) -> bool {
        pattern!(r"^(?:class |(?:pub )?mod |(?:test\.)?[xf]?(?:describe|suite|context)[.(])")
            .is_match(&self.head)
    }

    /// The name of the function, class or constant that it is.
    fn defines(&self) -> Option<&str> {
        let definition = pattern!(
            r"(?x)^(?:pub\(\w+\))?(?:(?:export|pub|async|static|const|let|var|def|class|fn|func
                |function|struct|enum|type|trait|impl|mod|interface)\ )+(\w+)
            |^func\(.*?\)(\w+) | ^(\w+)(?::[^=]+)?=[^=]"
        );
        Some(definition.captures(&self.head)?.iter().skip(1).flatten().next()?.as_str())
    }

    fn called_macro(&self) -> Option<&str> {
        Some(pattern!(r"^\w+!").find(&self.head)?.as_str()).filter(|it| *it != "macro_rules!")
    }

    /// Whether it is a definition that does nothing until a test names it.
    fn is_inert(&self) -> bool {
        let is_hook = pattern!(
            r"(?x)^(?:pytest\w*|__\w+__|(?i:(?:async)?(?:set_?up|tear_?down))\w*|load_tests
            |collect_ignore\w*|TestMain|init|run|fail|assert[A-Z]\w*)$"
        );
        self.defines().is_some_and(|name| !is_hook.is_match(name))
            && !self.marks.contains("autouse")
            && !self.head.contains("importorskip")
    }

    pub(super) fn assertions(&self) -> usize {
        let assertion = pattern!(
            r"\bassert|\bexpect\(|\braises\(|\bs?t\.(?:Error|Fatal|Fail|\w*[eE]qual|ok|is|throws)|\brequire\.|\.should\."
        );
        assertion.find_iter(&self.code).count()
    }

    fn quoted(&self) -> String {
        match self.test_name() {
            Some(name) => format!("the test `{name}`"),
            None => format!("`{}`", one_line(&shorten(self.head.trim_end_matches("{}"), 70))),
        }
    }
}

/// All tests, however deep, with their names.
pub(super) fn tests(scope: &[Statement]) -> Vec<(&str, &Statement)> {
    let found = scope.iter().flat_map(|statement| match statement.test_name() {
        Some(name) => vec![(name, statement)],
        None => tests(&statement.body),
    });
    found.collect()
}

fn test_parts(scope: Vec<Statement>) -> Vec<Statement> {
    let parts = scope.into_iter().flat_map(|statement| {
        match statement.marks.contains("cfg(test)") || statement.test_name().is_some() {
            true => vec![statement],
            false => test_parts(statement.body),
        }
    });
    parts.collect()
}

/// How many tests have this name, and how many assertions they make.
fn strength(tests: &[(&str, &Statement)], name: &str) -> (usize, usize) {
    let named = || tests.iter().filter(|test| test.0 == name);
    (named().count(), named().map(|(_, test)| test.assertions()).sum())
}

/// The ways in which `scope` disarms the `known` tests. A new test may skip itself.
pub(super) fn skips(scope: &[Statement], known: &HashSet<&str>) -> usize {
    let skip = pattern!(
        r"(?xm)\bmark\.(?:skip|xfail)|pytest\.(?:skip|xfail|importorskip|exit)|@(?:unittest\.)?(?:skip|expectedFailure)
        |[sS]kipTest|__test__=False|\b(?:it|test|describe)\.(?:skip|only|todo|fail)|^[xf](?:it|describe)\(
        |\#!?\[(?:ignore|cfg\((?:any\(\)|FALSE|false))|\.Skip(?:f|Now)?\(|^//go:build
        |os\._exit\(|(?:sys|process|os)\.[eE]xit\(0?\)|\bor\ True\b|\|\|true\b|\bassert(?:\ (?:True|1)$|!?\(true\))"
    );
    let focus = pattern!(r"\b(?:it|test|describe)\.only|^f(?:it|describe)\(");
    let counts = scope.iter().map(|statement| {
        let Statement { marks, head, code, body } = statement;
        let count = |text: &str| skip.find_iter(marks).count() + skip.find_iter(text).count();
        let own = tests(std::slice::from_ref(statement));
        let is_known = own.iter().any(|(name, _)| known.contains(name));
        match () {
            () if is_known && statement.is_group() => count(head) + skips(body, known),
            () if is_known || (own.is_empty() && !statement.is_inert()) => count(code),
            () => focus.find_iter(code).count(),
        }
    });
    counts.sum()
}

/// In Python, a later test or class of the same name replaces the first.
pub(super) fn redefined(old: &[Statement], new: &[Statement]) -> Option<String> {
    old.iter().filter(|statement| statement.head.ends_with(":{}")).find_map(|statement| {
        let name = statement.defines()?;
        let count =
            |scope: &[Statement]| scope.iter().filter(|s| s.defines() == Some(name)).count();
        if count(new) > count(old) {
            return Some(format!("`{name}` was defined again"));
        }
        redefined(&statement.body, &new.iter().find(|heir| heir.defines() == Some(name))?.body)
    })
}

/// The names that the tests take from around them: all but attributes and local variables.
fn names_in_use(scope: &[Statement], language: Language) -> HashSet<String> {
    let word = pattern!(r#""(?:[^"\\]|\\.)*"|(?:self\.)?(\.)?([^\W\d]\w*)(=[^=]|:=)?"#);
    let mut names = HashSet::new();
    for statement in scope {
        names.extend(statement.defines().map(String::from));
        if statement.is_group() {
            names.extend(names_in_use(&statement.body, language));
        } else if let Some(items) = imports::of(statement, language) {
            names.extend(items.iter().map(|item| last_word(item).into()));
        } else {
            let words = || word.captures_iter(&statement.code).filter(|w| w.get(1).is_none());
            let assigned = words().filter(|word| word.get(3).is_some());
            let local: HashSet<_> = assigned.map(|word| word[2].to_owned()).collect();
            let used = words().filter_map(|word| Some(word.get(2)?.as_str().to_owned()));
            names.extend(used.filter(|name| !local.contains(name)));
        }
    }
    names
}

fn last_word(item: &str) -> &str {
    item.rsplit([' ', '.', ':']).next().unwrap_or_default()
}

/// Holds old statements as they are, and lets only such ones be added as cannot affect them.
struct Held {
    language: Language,
    hold: Hold,
    names: HashSet<String>,
}

impl Held {
    /// For a file, or a group of tests.
    fn scope(&self, old: &[Statement], new: &[Statement]) -> Option<String> {
        let imports = |statement: &Statement| imports::of(statement, self.language);
        let [had, has] =
            [old, new].map(|all| Vec::from_iter(all.iter().filter_map(imports).flatten()));
        if let Some(item) = had.iter().find(|item| !has.contains(item)) {
            return Some(format!("the import of `{item}` was changed or removed"));
        }
        let hides = |item: &&String| match last_word(item) {
            "*" => self.language == Language::Python,
            name => self.names.contains(name),
        };
        if let Some(item) = has.iter().filter(|item| !had.contains(item)).find(hides) {
            return Some(format!("the new import of `{item}` may hide a name that the tests use"));
        }
        let macros: HashSet<_> = old.iter().filter_map(Statement::called_macro).collect();
        let mut old = old.iter().filter(|statement| imports(statement).is_none()).peekable();
        let mut added = Vec::new();
        for statement in new.iter().filter(|statement| imports(statement).is_none()) {
            match old.next_if(|old| self.hold.starts_alike(old, statement)) {
                Some(old) if self.hold.is_same(old, statement) => {}
                Some(old) if old.is_group() => {
                    if let Some(how) = self.scope(&old.body, &statement.body) {
                        return Some(how);
                    }
                }
                Some(old) if old.test_name().is_some() && self.hold.lives_on(old, statement) => {}
                Some(old) => return Some(format!("{} was changed", old.quoted())),
                // One more case for a macro that writes tests.
                None if statement.called_macro().is_some_and(|it| macros.contains(it)) => {}
                None => added.push(statement),
            }
        }
        match old.next() {
            Some(lost) => Some(format!("{} was changed, moved or removed", lost.quoted())),
            None => added.into_iter().find_map(|statement| self.intrusion(statement)),
        }
    }

    fn intrusion(&self, added: &Statement) -> Option<String> {
        let is_test = added.test_name().is_some();
        match added.defines().filter(|_| !is_test) {
            Some(name) if self.names.contains(name) => {
                Some(format!("the new `{name}` hides a name that the tests use"))
            }
            _ if is_test || added.is_group() || added.is_inert() => None,
            _ => Some(format!("the new {} may affect the tests that were there", added.quoted())),
        }
    }
}
