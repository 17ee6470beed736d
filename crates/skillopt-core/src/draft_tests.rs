//! Drafts a skill's own tests, for its author to read and commit. No chat goes into them unless a
//! case is named.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};
use skillopt_model::client::{FieldKind, Shape};
use skillopt_model::prompt;
use skillopt_model::session::{Checkpoint, Seed, Session};
use skillopt_store::change::{self, FileChange};
use skillopt_store::fs;
use skillopt_store::text::{one_line, shorten};

use crate::{Error, ErrorKind, Job, Optimizer, Result, Skill, Spent};

const SKILL_CHARS: usize = 12_000;
const PER_CALL: usize = 4;
const SELF_CONTAINED: &str =
    "Each holds all the material that is needed to answer it, with no file or tool.";

/// What each call asks for, and for a trigger request whether the skill should load.
const ANGLES: [(&str, Option<bool>); 7] = [
    ("They are everyday uses of the skill.", None),
    ("Each tests another of the skill's rules or steps.", None),
    ("They are unusual or hard cases, in which an agent without the skill would go wrong.", None),
    ("Each plainly calls for this skill.", Some(true)),
    ("Each calls for this skill, and shares few words with its description.", Some(true)),
    ("None calls for this skill, but each shares a word or a subject with it.", Some(false)),
    ("Each is about neighbouring work, which this skill does not cover.", Some(false)),
];

/// What [`Optimizer::draft_tests`] added.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DraftedTests {
    /// The file of tests, and that of trigger requests.
    pub files: [PathBuf; 2],
    /// The number of model-written tests.
    pub tests: usize,
    /// The number of model-written trigger requests.
    pub triggers: usize,
    /// The number of recorded cases whose requests were copied.
    pub included: usize,
    /// What it cost.
    pub spent: Spent,
}

impl Optimizer {
    /// Adds model-written tests to the skill's `evals/evals.json`, and trigger requests to its
    /// `evals/triggers.json`. With ids in `include`, it adds the requests of those recorded cases instead.
    pub async fn draft_tests(&self, skill: &Skill, include: &[String]) -> Result<DraftedTests> {
        if !skill.has_own_folder() || self.workspace.excludes(skill) {
            let error = Error::invalid("it is excluded, or has no folder of its own for tests");
            return Err(error.in_file(skill.file()).with_hint("name another skill"));
        }
        let (files, session) =
            ([skill.tests_file(), skill.triggers_file()], self.session(Checkpoint::default()));
        // A file that cannot be added to is found before anything is spent.
        files.iter().try_for_each(|file| appended(file, None, Vec::new()).map(drop))?;
        let (mut tests, mut triggers) = (self.recorded_tests(skill, include)?, Vec::new());
        let mut requests: HashSet<_> = skill.tests()?.into_iter().map(|case| case.input).collect();
        tests.retain(|it| requests.insert(it["prompt"].as_str().unwrap_or_default().into()));
        let (included, text) =
            (tests.len(), self.workspace.redactor.text(skill.read()?.text()).into_owned());
        let known = skill
            .tests()?
            .into_iter()
            .chain(skill.trigger_tests()?.into_iter().map(|(case, _)| case));
        let mut written: Vec<_> = known.map(|case| case.input).collect();
        for (angle, should_load) in ANGLES.into_iter().filter(|_| include.is_empty()) {
            session.step(match should_load {
                None => "Writing tests",
                Some(true) => "Writing requests that should load the skill",
                Some(false) => "Writing requests that should not load it",
            });
            for (request, expected) in
                ask(&session, &text, angle, should_load.is_none(), &written).await?
            {
                if request.is_empty() || written.contains(&request) {
                    continue;
                }
                match should_load {
                    Some(loads) => triggers.push(json!({"query": request, "should_trigger": loads, "written_by": "model"})),
                    None => tests.push(json!({"prompt": request, "expected_output": expected, "written_by": "model"})),
                }
                written.push(request);
            }
        }
        let counts = [tests.len() - included, triggers.len()];
        let changes =
            [appended(&files[0], Some(skill.name()), tests)?, appended(&files[1], None, triggers)?];
        changes.iter().filter(|change| !change.is_empty()).try_for_each(FileChange::apply)?;
        Ok(DraftedTests {
            files,
            tests: counts[0],
            triggers: counts[1],
            included,
            spent: session.spent(),
        })
    }

    fn recorded_tests(&self, skill: &Skill, ids: &[String]) -> Result<Vec<Value>> {
        let cases = if ids.is_empty() { Vec::new() } else { skill.cases()?.cases };
        let test = |id: &String| {
            let case = cases.iter().find(|case| case.id == *id).ok_or_else(|| {
                Error::new(ErrorKind::NotFound, format!("there is no case `{}`", one_line(id)))
                    .with_hint("give a whole id, as the command `cases` lists them with --json")
            })?;
            Ok(json!({"prompt": self.workspace.redactor.text(&case.input), "written_by": "user"}))
        };
        ids.iter().map(test).collect()
    }
}

async fn ask(
    session: &Session,
    skill: &str,
    angle: &str,
    has_answers: bool,
    written: &[String],
) -> Result<Vec<(String, String)>> {
    let keys: Vec<_> = (1..=PER_CALL).collect();
    let names = |key: &usize| [format!("request_{key}"), format!("expected_{key}")];
    let fields =
        keys.iter().flat_map(|key| names(key).into_iter().take(1 + usize::from(has_answers)));
    let shape = fields.fold(Shape::new("tests"), |shape, name| shape.field(name, FieldKind::Text));
    let written: Vec<_> = written
        .iter()
        .rev()
        .take(20)
        .map(|it| one_line(&shorten(&session.redactor().text(it), 100)))
        .collect();
    let values = json!({
        "skill": shorten(skill, SKILL_CHARS.min(session.prompt_room(Job::Proposer)? * 2)), "keys": keys, "has_answers": has_answers,
        "angle": if has_answers { format!("{angle} {SELF_CONTAINED}") } else { angle.into() }, "written": written,
    });
    let messages = prompt::render(include_str!("../prompts/draft-tests.md"), &values);
    let reply: HashMap<String, String> =
        session.ask_freely(Job::Proposer, messages, shape, Seed::random()).await?;
    let text = |name: String| {
        reply.get(&name).map_or(String::new(), |it| session.redactor().text(it.trim()).into())
    };
    Ok(keys.iter().map(|key| names(key).map(text).into()).collect())
}

/// The change that adds `entries` to a file's list. The tests of a `skill` get ids, and a new file
/// of those gets its name.
fn appended(path: &Path, skill: Option<&str>, entries: Vec<Value>) -> Result<FileChange> {
    let invalid = |cause: String| {
        Error::invalid(cause).in_file(path).with_hint("fix it; nothing was changed")
    };
    let before = change::read(path)?;
    let (text, saved) =
        fs::decode(before.as_deref().unwrap_or_default()).map_err(|e| e.in_file(path))?;
    let mut whole = match text.trim() {
        "" => skill.map_or(json!([]), |name| json!({"skill_name": name, "evals": []})),
        text => {
            serde_json::from_str(text).map_err(|e| invalid(format!("it is not valid JSON: {e}")))?
        }
    };
    let list = if whole.is_object() { &mut whole["evals"] } else { &mut whole };
    let list = list.as_array_mut().ok_or_else(|| invalid("it has no list of `evals`".into()))?;
    let (last, is_same) =
        (list.iter().filter_map(|it| it["id"].as_u64()).max().unwrap_or(0), entries.is_empty());
    for (mut entry, id) in entries.into_iter().zip(last + 1..) {
        if let Some(fields) = entry.as_object_mut().filter(|_| skill.is_some()) {
            fields.shift_insert(0, "id".into(), id.into());
        }
        list.push(entry);
    }
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let after = if is_same {
        before.clone()
    } else {
        Some(saved.encode(&format!("{whole:#}\n").replace('\n', end)))
    };
    Ok(FileChange { file: path.into(), before, after })
}
