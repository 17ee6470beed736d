//! The manual's tables of settings and limits are written from the code's own comments and values.
//! `UPDATE_DOCS=1 cargo test --test it reference::` writes them anew.

use std::path::{Path, PathBuf};

use skillopt_store::text::pattern;

/// A struct whose fields are keys: its file, its name, and what stands before each key.
type Table = (&'static str, &'static str, &'static str);

const CORE: &str = "core/src/config/mod.rs";
const SPEC: &str = "spec/src/config/mod.rs";
const BOTS: &str = "supervisor/src/registry.rs";
const WORKSPACE: &[Table] = &[
    (CORE, "Config", ""),
    (CORE, "SkillConfig", "skills.NAME."),
    (CORE, "Budget", "budget."),
    (CORE, "Round", "round."),
    (CORE, "Heartbeat", "heartbeat."),
    (CORE, "Replay", "replay."),
    ("core/src/config/descriptions.rs", "Descriptions", "descriptions."),
    (CORE, "Privacy", "privacy."),
    (CORE, "Retention", "retention."),
];
const MODEL: &[Table] = &[("core/src/config/model.rs", "ModelConfig", "")];
const REGISTRY: &[Table] =
    &[(BOTS, "Bot", ""), (BOTS, "Schedule", "schedule."), (BOTS, "Research", "research.")];
const PROJECT: &[Table] = &[
    (SPEC, "Agent", "agent."),
    (SPEC, "Verifier", "verifier."),
    (SPEC, "Specs", "spec."),
    (SPEC, "Executor", "executor."),
    (SPEC, "Memory", "memory."),
    (SPEC, "Budget", "budget."),
];

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap().replace("\r\n", "\n")
}

/// The files under `dir` that end in `.{ending}`, in order.
pub fn files(dir: &str, ending: &str) -> Vec<PathBuf> {
    let (mut found, mut open) = (Vec::new(), vec![repository().join(dir)]);
    while let Some(path) = open.pop() {
        open.extend(std::fs::read_dir(&path).into_iter().flatten().map(|it| it.unwrap().path()));
        found.extend(path.extension().is_some_and(|it| it == ending).then_some(path));
    }
    found.sort();
    found
}

fn block<'a>(source: &'a str, opening: &str) -> &'a str {
    source.split_once(opening).and_then(|(_, rest)| rest.split("\n}\n").next()).unwrap_or_default()
}

fn sentences(comment: &str) -> String {
    comment.split_whitespace().filter(|word| *word != "///").collect::<Vec<_>>().join(" ")
}

fn settings(tables: &[Table]) -> String {
    let field = pattern(r"((?: *///.*\n)*)((?: *#\[.*\n)*) *pub (\w+): (.*),");
    let mut text = String::from("| Key | Meaning |\n|---|---|\n");
    for (file, name, prefix) in tables {
        let source = read(format!("crates/skillopt-{file}"));
        let defaults = block(&source, &format!("impl Default for {name} {{"));
        for found in field.captures_iter(block(&source, &format!("struct {name} {{"))) {
            let [comment, attributes, own, kind] = found.extract().1;
            let is_table = tables.iter().chain(MODEL).any(|table| kind.contains(table.1));
            if attributes.contains("skip") || (is_table && comment.is_empty()) {
                continue;
            }
            assert!(!comment.is_empty(), "{name}.{own} needs a comment for the manual");
            let key = attributes.split_once("rename = \"").and_then(|it| it.1.split('"').next());
            let value = format!(r#"\b{own}: (?:Duration::from_secs\()?([\d_.]+|true|false|"\w+")"#);
            let default = pattern(&value).captures(defaults).map(|it| it[1].replace('_', ","));
            let default = default.map(|it| format!(" The default is {it}.")).unwrap_or_default();
            let key = key.unwrap_or(own);
            text += &format!("| `{prefix}{key}` | {}{default} |\n", sentences(comment));
        }
    }
    text
}

/// Every constant whose comment starts with "Limit:".
fn limits() -> String {
    let constant = pattern(r"/// Limit: (.*\n(?:///.*\n)*).*const (\w+): \w+ = (.*);");
    let mut text = String::from("| Limit | What happens |\n|--:|---|\n");
    let sources = files("crates", "rs").into_iter().filter(|it| it.iter().any(|it| it == "src"));
    for source in sources.map(read) {
        for (_, [comment, name, value]) in constant.captures_iter(&source).map(|it| it.extract()) {
            let value = value.replace('_', ",").replace("<< 20", "MB").replace("<< 10", "KB");
            let unit = match name.rsplit('_').next().unwrap() {
                "BYTES" => String::new(),
                "CHARS" => " characters".into(),
                other => format!(" {}", other.to_lowercase()),
            };
            text += &format!("| {value}{unit} | {} |\n", sentences(comment));
        }
    }
    text
}

#[test]
fn the_generated_tables_are_current() {
    for (page, name, table) in [
        ("config", "skillopt.toml", settings(WORKSPACE)),
        ("config", "bots.yaml", settings(REGISTRY)),
        ("config", "config.yaml", settings(PROJECT)),
        ("models", "model", settings(MODEL)),
        ("limits", "limits", limits()),
    ] {
        let (path, mark) =
            (format!("docs/reference/{page}.md"), format!("<!-- generated: {name} -->\n"));
        let text = read(&path);
        let (before, rest) = text.split_once(&mark).unwrap();
        let (old, after) = rest.split_once("<!-- end -->").unwrap();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            let new = format!("{before}{mark}{table}<!-- end -->{after}");
            std::fs::write(repository().join(path), new).unwrap();
        } else {
            assert_eq!(old, table, "{path} is out of date: run this test with UPDATE_DOCS=1");
        }
    }
}

#[test]
fn every_link_in_the_manual_and_every_page_that_a_message_names_is_there() {
    let (link, heading) = (pattern(r"\]\(([^):#]*)(?:#([^)]+))?\)"), pattern(r"(?m)^#+ (.*)"));
    let anchor =
        |title: &str| title.to_lowercase().replace(' ', "-").replace(['.', ',', '`', '\''], "");
    let tops = ["README.md", "README.zh-CN.md", "CHANGELOG.md"].map(|it| repository().join(it));
    for page in files("docs", "md").into_iter().chain(tops) {
        for found in link.captures_iter(&read(&page)) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has =
                |name: &str| heading.captures_iter(&read(&target)).any(|it| anchor(&it[1]) == name);
            let is_there = target.exists() && found.get(2).is_none_or(|name| has(name.as_str()));
            assert!(is_there, "{}: {}", page.display(), &found[0]);
        }
    }
    let named = pattern(r"docs/[a-z/-]+\.md");
    let sources = files("crates", "rs").into_iter().filter(|it| it.iter().any(|it| it == "src"));
    for source in sources.map(read) {
        named
            .find_iter(&source)
            .for_each(|it| assert!(repository().join(it.as_str()).exists(), "{it:?}"));
    }
}
