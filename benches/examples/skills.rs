//! Checks that real skills load, pass the guards with one added sentence, keep every other byte,
//! and come back exactly after a rollback. Each goes through a whole round with a scripted model,
//! and then gets another description.
//!
//! usage: skills DIR, where each folder in DIR holds a `SKILL.md` or `SKILL.txt`
#![allow(clippy::print_stdout, reason = "a benchmark prints its result")]

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;
use skillopt_core::model::{Model, ModelError, Profile, Reply, Request};
use skillopt_core::{
    Case, Document, Models, Optimizer, Outcome, Round, Signal, Workspace, async_trait,
};

const RULES: [&str; 2] = ["Close with a zebrafish fact.", "结尾加一条关于 zebrafish 的知识。"];

/// Proposes a rule in the language asked for, and answers well once the skill has it.
struct Scripted;

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        profile.context_tokens = 200_000;
        profile
    }

    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let says = |text| request.messages.iter().any(|message| message.content.contains(text));
        let rule = RULES[usize::from(says("Write the edit in Chinese"))];
        Ok(Reply::new(match request.shape.as_ref().map(|shape| shape.name.as_str()) {
            Some("proposal") => json!({"operation": "insert", "text": rule}).to_string(),
            Some("reading") => json!({"need": "Give a fact.", "about": "habit"}).to_string(),
            Some("check") => {
                json!({"fixed": "zebrafish", "test": "contains", "value": "zebrafish"}).to_string()
            }
            Some(_) => json!({"score": 5, "score_1": 5, "score_2": 5, "score_3": 5}).to_string(),
            None => if says("zebrafish") { "zebrafish" } else { "plain" }.into(),
        }))
    }
}

async fn check(original: &[u8]) -> Result<(), Box<dyn Error>> {
    let dir = tempfile::tempdir()?;
    let file = dir.path().join("skills/it/SKILL.md");
    fs::create_dir_all(dir.path().join("skills/it"))?;
    fs::write(&file, original)?;
    let workspace = Workspace::open(dir.path())?;
    let skill = workspace.skill("it")?;
    let complaint = |number: usize| {
        let mut case = Case::new(number.to_string(), "plain");
        case.user_signal = Some(Signal::Negative);
        case
    };
    workspace.record(&skill, (0..12).map(complaint).collect())?;
    let optimizer = Optimizer::new(workspace.clone(), Models::all(Arc::new(Scripted)));
    let report = optimizer.round(Round::on("it")).await?;
    if report.outcome != Outcome::Kept {
        return Err(format!("{} {:?}", report.summary, report.error).into());
    }
    let edited = fs::read(&file)?;
    let same = original.iter().zip(&edited).take_while(|(a, b)| a == b).count();
    let added = edited.len().saturating_sub(original.len());
    if !edited.ends_with(&original[same..]) || !(20..80).contains(&added) {
        return Err("the edit is not one small insertion".into());
    }
    workspace.rollback(&skill, None)?;
    if fs::read(&file)? == original { Ok(()) } else { Err("the rollback changed bytes".into()) }
}

/// Whether the skill has a description. Only the lines of that value may change.
fn check_description(original: &[u8]) -> Result<bool, Box<dyn Error>> {
    let (old, words) = (Document::from_bytes(original)?, "Use when: the \"user\" asks # 中文");
    if old.description().is_empty() {
        return Ok(false);
    }
    let new = old.with_description(words)?.to_bytes();
    let value = format!("description: {}", json!(words));
    let (start, end) =
        std::str::from_utf8(&new)?.split_once(&value).ok_or("the value is not there")?;
    let gone =
        std::str::from_utf8(original)?.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let mut lines = gone.ok_or("other bytes changed")?.lines().skip(1);
    match lines.all(|line| line.is_empty() || line.starts_with([' ', '\t']))
        && !end.trim_start_matches(['\r', '\n']).starts_with("  ")
    {
        true => Ok(true),
        false => Err("more or less than the description was replaced".into()),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let dir = std::env::args_os().nth(1).ok_or("name a folder of skills")?;
    let (mut passed, mut failed, mut described) = (0, 0, 0);
    for folder in fs::read_dir(Path::new(&dir))? {
        let folder = folder?.path();
        let Ok(bytes) = fs::read(folder.join("SKILL.md")).or(fs::read(folder.join("SKILL.txt")))
        else {
            continue;
        };
        for (form, bytes) in
            [("", bytes.clone()), (" with a BOM", [b"\xef\xbb\xbf", &bytes[..]].concat())]
        {
            match check(&bytes).await.and_then(|()| check_description(&bytes)) {
                Ok(has_one) => (passed, described) = (passed + 1, described + usize::from(has_one)),
                Err(error) => {
                    failed += 1;
                    println!("{}{form}: {error}", folder.display());
                }
            }
        }
    }
    println!("{passed} passed, of which {described} have a description; {failed} failed");
    Ok(if failed == 0 && passed > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
