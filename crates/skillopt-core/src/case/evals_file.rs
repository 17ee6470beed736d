//! The Agent Skills `evals/evals.json`: an author's test cases, read in place and never stored.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use skillopt_store::fs;
use skillopt_store::text::{digest, one_line, shorten};

use super::{Case, Cases, Speaker, Traces, Turn, lenient};
use crate::skill::DATA_FOLDERS;
use crate::{Error, Result, Skill};

const FOLDER: &str = "evals";
const FILE: &str = "evals.json";
const TRIGGERS_FILE: &str = "triggers.json";
const ID_PREFIX: &str = "evals-";
/// The field of a case that lists its input files, relative to the skill's folder.
const FILES_FIELD: &str = "files";
const MAX_FILES: usize = 50;
const FORM: &str =
    r#"write {"evals": [{"prompt": "…", "expected_output": "…", "assertions": ["…"]}]}"#;

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object with a `prompt`")]
struct Test {
    #[serde(deserialize_with = "lenient::text")]
    id: String,
    #[serde(alias = "query", deserialize_with = "lenient::text")]
    prompt: String,
    #[serde(deserialize_with = "lenient::text")]
    expected_output: String,
    // One thing under three names, of which some files use two.
    assertions: Value,
    expectations: Value,
    expected_behavior: Value,
    files: Value,
}

impl Skill {
    pub(crate) fn tests_file(&self) -> PathBuf {
        self.dir().join(FOLDER).join(FILE)
    }

    pub(crate) fn triggers_file(&self) -> PathBuf {
        self.dir().join(FOLDER).join(TRIGGERS_FILE)
    }

    /// The requests in its `evals/triggers.json`, each with whether the skill should load.
    pub(crate) fn trigger_tests(&self) -> Result<Vec<(Case, bool)>> {
        #[derive(Deserialize)]
        struct Test {
            #[serde(alias = "prompt")]
            query: String,
            should_trigger: bool,
        }
        let (path, form) =
            (self.triggers_file(), r#"write [{"query": "…", "should_trigger": true}]"#);
        let read = |(at, entry): (usize, Value)| {
            let test = Test::deserialize(entry)
                .map_err(|e| Error::invalid(format!("request {}: {e}", at + 1)))?;
            let mut case = Case::new(test.query, "");
            case.id = format!("{ID_PREFIX}{}", digest([&case.input]));
            Ok((case, test.should_trigger))
        };
        let tests =
            self.entries(&path).and_then(|all| all.into_iter().enumerate().map(read).collect());
        tests.map_err(|error| error.in_file(path).with_hint(form))
    }

    /// Its recorded cases, then the tests in its `evals/evals.json`. A test that cannot be used is
    /// one of the problems, and costs no other case.
    pub(crate) fn cases_and_tests(&self) -> Result<Cases> {
        self.with_tests(self.cases()?)
    }

    /// The same without the `private` turns. With none of those, any recorded case may be a stub.
    pub(crate) fn cases_and_tests_without(&self, private: &Traces) -> Result<Cases> {
        if private.is_empty() {
            return self.skim_cases_and_tests();
        }
        let mut found = self.cases_and_tests()?;
        found.cases.retain(|case| !private.holds(case));
        found.cases.iter_mut().for_each(|case| _ = private.scrub(case));
        Ok(found)
    }

    /// The same, where any recorded case may be a stub.
    pub(crate) fn skim_cases_and_tests(&self) -> Result<Cases> {
        self.with_tests(self.skim_cases()?)
    }

    /// The usable tests in its `evals/evals.json`.
    pub(crate) fn tests(&self) -> Result<Vec<Case>> {
        Ok(self.with_tests(Cases::default())?.cases)
    }

    fn entries(&self, path: &Path) -> Result<Vec<Value>> {
        let earlier = self.earlier_file(path).and_then(|it| entries(&it).ok()).unwrap_or_default();
        let request = |entry: &Value| entry.get("prompt").or(entry.get("query")).cloned();
        let mut now = entries(path)?;
        now.retain(|entry| earlier.iter().all(|it| request(it) != request(entry)));
        Ok([earlier, now].concat())
    }

    fn with_tests(&self, mut found: Cases) -> Result<Cases> {
        super::duplicates::drop_retold(&mut found.cases);
        let path = self.tests_file();
        let mut ids: HashSet<_> = found.cases.iter().map(|case| case.id.clone()).collect();
        let entries = self.entries(&path).unwrap_or_else(|error| {
            found.problems.push(error.in_file(&path));
            Vec::new()
        });
        for (at, entry) in entries.into_iter().enumerate() {
            match self.test_case(entry) {
                Ok(mut case) => {
                    // An entry that was copied with its id is another test, unless all is the same.
                    if ids.contains(&case.id) {
                        case.id = format!("{}-{}", case.id, digest([&case.input]));
                    }
                    found.cases.extend(ids.insert(case.id.clone()).then_some(case));
                }
                Err(error) => {
                    let numbered = Error::invalid(format!("test {}: {}", at + 1, error.cause()));
                    found
                        .problems
                        .push(numbered.in_file(&path).with_hint(error.hint().unwrap_or(FORM)));
                }
            }
        }
        Ok(found)
    }

    /// The input files of one of its tests, relative to its folder.
    pub(crate) fn input_files(&self, case: &Case) -> Vec<PathBuf> {
        let names = case.extra.get(FILES_FIELD).filter(|_| case.id.starts_with(ID_PREFIX));
        let names = names.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        names.flat_map(|name| self.locate(name).unwrap_or_default()).collect()
    }

    fn test_case(&self, entry: Value) -> Result<Case> {
        let test = Test::deserialize(entry).map_err(|e| Error::invalid(e.to_string()))?;
        if test.prompt.trim().is_empty() {
            return Err(Error::invalid("it has no `prompt`"));
        }
        let mut case = Case::new(test.prompt, "");
        case.id = match one_line(&test.id).as_str() {
            "" => format!("{ID_PREFIX}{}", digest([&case.input])),
            id => format!("{ID_PREFIX}{id}"),
        };
        case.skill = Some(self.name().into());
        case.expected = Some(test.expected_output).filter(|text| !text.trim().is_empty());
        let lists = [test.assertions, test.expectations, test.expected_behavior];
        for assertion in lists.into_iter().flat_map(items) {
            case.assertions.push(statement(assertion)?);
        }
        let mut names = Vec::new();
        for name in items(test.files) {
            let name = name.as_str().or(name["path"].as_str());
            for file in self.locate(name.ok_or_else(|| Error::invalid("a file is not a path"))?)? {
                let name = file.to_string_lossy().replace('\\', "/");
                let text = attachment(&name, &self.dir().join(file));
                case.context.push(Turn::new(Speaker::User, text));
                names.push(name);
            }
        }
        if !names.is_empty() {
            case.extra.insert(FILES_FIELD.into(), names.into());
        }
        Ok(case)
    }

    /// The file that a test names, or those in the folder that it names. Skills come from
    /// strangers, and whatever is named here is sent to a model.
    fn locate(&self, name: &str) -> Result<Vec<PathBuf>> {
        let bad = |why: &str| {
            Error::invalid(format!("the file `{}` {why}", one_line(&shorten(name, 100)))).with_hint(
                "keep input files in evals/files/, and name them from the skill's folder",
            )
        };
        let outside = || bad("is outside the skill's folder");
        let given = PathBuf::from(name.trim().replace('\\', "/"));
        let places = [self.dir().join(&given), self.dir().join(FOLDER).join(&given)];
        let Some(real) = places.iter().find_map(|place| place.canonicalize().ok()) else {
            let leaves = given.has_root() || given.components().any(|c| c == Component::ParentDir);
            return Err(if leaves { outside() } else { bad("does not exist") });
        };
        if is_withheld(real.strip_prefix(self.dir()).map_err(|_| outside())?) {
            return Err(bad("is one that no replay may see"));
        }
        // The walk follows no link, so it cannot leave the folder.
        let found = walkdir::WalkDir::new(&real).sort_by_file_name().into_iter().flatten();
        let files = found.filter(|entry| entry.file_type().is_file());
        let files = files.filter_map(|f| Some(f.path().strip_prefix(self.dir()).ok()?.to_owned()));
        let files: Vec<_> = files.filter(|file| !is_withheld(file)).take(MAX_FILES + 1).collect();
        match files.len() {
            0 => Err(bad("holds nothing to read")),
            1..=MAX_FILES => Ok(files),
            _ => Err(bad(&format!("is a folder with more than {MAX_FILES} files"))),
        }
    }
}

/// The live text, the expected answers, our records, and hidden files that are no test's fixture.
fn is_withheld(relative: &Path) -> bool {
    let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy().to_lowercase()).collect();
    match parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["skill.md"] | [FOLDER, FILE | TRIGGERS_FILE] => true,
        [FOLDER, ..] => false,
        [first, ..] => DATA_FOLDERS.contains(&first) || parts.iter().any(|p| p.starts_with('.')),
    }
}

/// The file's tests, under `evals` or as a bare list. Without a file there are none.
fn entries(path: &Path) -> Result<Vec<Value>> {
    let Some(text) = fs::read_text(path)? else { return Ok(Vec::new()) };
    let mut whole: Value = serde_json::from_str(&text).map_err(|e| {
        Error::invalid(format!("it is not valid JSON: {e}")).with_hint("fix it at that place")
    })?;
    match whole.get_mut("evals").map(Value::take).unwrap_or(whole) {
        Value::Array(entries) => Ok(entries),
        _ => Err(Error::invalid("it has no list of `evals`").with_hint(FORM)),
    }
}

/// A list's items, where a lone value is a list of one.
fn items(value: Value) -> Vec<Value> {
    let mut items = match value {
        Value::Array(items) => items,
        one => vec![one],
    };
    items.retain(|item| !item.is_null() && item.as_str().is_none_or(|s| !s.trim().is_empty()));
    items
}

/// An assertion in words. An object that is more than words, such as
/// `{"type": "contains", "value": "x"}`, goes to the judge whole.
fn statement(assertion: Value) -> Result<String> {
    const WORDS: [&str; 3] = ["text", "description", "assertion"];
    match &assertion {
        Value::String(text) => Ok(one_line(text)),
        Value::Object(fields) if !fields.is_empty() => {
            let said = WORDS.iter().find_map(|key| fields.get(*key)?.as_str());
            let is_label = |key: &String| WORDS.contains(&&**key) || key == "id" || key == "name";
            let said = said.filter(|_| fields.keys().all(is_label));
            Ok(said.map_or_else(|| assertion.to_string(), one_line))
        }
        _ => Err(Error::invalid("an assertion is neither a sentence nor an object")),
    }
}

/// An input file as the user's message. Only a replay command can open one that is not text.
fn attachment(name: &str, path: &Path) -> String {
    match fs::read_text(path) {
        Ok(Some(text)) => format!("Attached file {name}:\n{}", text.replace("\r\n", "\n")),
        _ => {
            tracing::debug!("{} is not shown to the actor: it is no small text", path.display());
            format!("Attached file {name}{NOT_SHOWN}")
        }
    }
}

const NOT_SHOWN: &str = " (its content cannot be shown as text)";

/// Whether an author wrote the case, in the skill's `evals` folder.
pub fn is_from_evals(case: &Case) -> bool {
    case.id.contains(ID_PREFIX)
}

/// Whether a case has an input file that the built-in replay can only name.
pub fn has_unread_file(case: &Case) -> bool {
    case.id.starts_with(ID_PREFIX) && case.context.iter().any(|t| t.content.ends_with(NOT_SHOWN))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Workspace;

    /// Reads `evals` in a skill that has a few files, with one more beside its folder.
    fn read(evals: impl AsRef<[u8]>) -> Cases {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("skills/sales");
        for (name, content) in [
            ("SKILL.md", &b"# Sales\n"[..]),
            (".env", b"hidden"),
            ("eval/cases.jsonl", b""),
            ("evals/evals.json", evals.as_ref()),
            ("evals/files/a.csv", b"\xef\xbb\xbfmay,3\r\n"),
            ("evals/files/b.pdf", b"%PDF\0\xff"),
            ("../beside.txt", b"not the skill's"),
        ] {
            std::fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
            std::fs::write(dir.join(name), content).unwrap();
        }
        #[cfg(unix)]
        std::os::unix::fs::symlink("../../../beside.txt", dir.join("evals/files/link")).unwrap();
        Workspace::open(root.path()).unwrap().skill("sales").unwrap().cases_and_tests().unwrap()
    }

    #[test]
    fn every_spelling_gives_the_same_case() {
        let test = |key: &str, assertion: Value| json!({"id": 7, "prompt": "Sum it.", "expected_output": "A sum", key: assertion});
        let plain = json!({"skill_name": "s", "evals": [test("assertions", json!(["Says 3"]))]});
        let cases = read(plain.to_string()).cases;
        let Case { id, input, expected, assertions, .. } = &cases[0];
        assert_eq!(
            json!([id, input, expected, assertions]),
            json!(["evals-7", "Sum it.", "A sum", ["Says 3"]])
        );
        let utf16 = format!("\u{feff}{plain:#}").replace('\n', "\r\n");
        for other in [
            json!([test("expectations", json!("Says 3"))]).to_string().into_bytes(),
            json!([test("assertions", json!([{"id": 1, "text": "Says 3"}]))]).to_string().into(),
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            assert_eq!(read(other).cases, cases);
        }
        let typed = json!({"type": "not_contains", "text": "4"});
        assert_eq!(statement(typed.clone()), Ok(typed.to_string()));
    }

    #[test]
    fn ids_are_distinct_and_survive_reordering() {
        let ids = |tests: Value| -> Vec<_> {
            read(tests.to_string()).cases.into_iter().map(|case| case.id).collect()
        };
        let (a, b) = (json!({"prompt": "a"}), json!({"prompt": "b"}));
        assert_eq!(ids(json!([a, b]))[0], ids(json!([b, a]))[1]);
        let copied = ids(json!([{"id": 1, "prompt": "a"}, {"id": 1, "prompt": "b"}]));
        assert_ne!(copied[0], copied[1]);
    }

    #[test]
    fn files_are_attached() {
        for files in [json!(["evals\\files\\a.csv", "files/b.pdf"]), json!("evals/files")] {
            let case = read(json!([{"prompt": "p", "files": files}]).to_string()).cases.remove(0);
            assert_eq!(case.extra["files"], json!(["evals/files/a.csv", "evals/files/b.pdf"]));
            assert_eq!(case.context[0].content, "Attached file evals/files/a.csv:\nmay,3\n");
            assert!(has_unread_file(&case));
        }
    }

    #[test]
    fn a_bad_test_is_named_and_costs_no_other() {
        let with = |file: &str| json!({"prompt": "p", "files": [file]});
        for (test, cause) in [
            (with("../beside.txt"), "outside the skill's folder"),
            (with("../missing.txt"), "outside the skill's folder"),
            #[cfg(unix)]
            (with("evals/files/link"), "outside the skill's folder"),
            (with("evals/evals.json"), "no replay may see"),
            (with("evals/../SKILL.md"), "no replay may see"),
            (with("eval/cases.jsonl"), "no replay may see"),
            (with(".env"), "no replay may see"),
            (with("c.csv"), "does not exist"),
            (json!({"question": "p"}), "no `prompt`"),
            (json!("p"), "expected an object with a `prompt`"),
            (json!({"prompt": "p", "assertions": [3]}), "an assertion"),
        ] {
            let Cases { cases, problems } = read(json!([{"prompt": "good"}, test]).to_string());
            let said = problems[0].to_string();
            assert!(said.contains("evals.json: test 2: ") && said.contains(cause), "{said}");
            assert_eq!(cases.len(), 1);
        }
    }

    #[test]
    fn a_bad_file_is_a_problem() {
        assert!(read("{\n\"evals\": [,]}").problems[0].cause().contains("at line 2"));
        assert!(read(r#"{"tests": []}"#).problems[0].cause().contains("no list of `evals`"));
    }
}
