//! `config.yaml`: the coding CLI, the checks and the limits of spec runs.

mod lenient;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use skillopt_store::Result;
use skillopt_store::config::or_default;
use skillopt_store::config::{from_yaml, number};
use skillopt_store::text::fold;

use crate::pattern;

pub(crate) const FILE_NAME: &str = "config.yaml";

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Config {
    #[serde(deserialize_with = "or_default")]
    pub agent: Agent,
    #[serde(deserialize_with = "or_default")]
    pub spec: Specs,
    #[serde(deserialize_with = "or_default")]
    pub executor: Executor,
    #[serde(deserialize_with = "or_default")]
    pub verifier: Verifier,
    #[serde(deserialize_with = "or_default")]
    pub memory: Memory,
    #[serde(deserialize_with = "or_default")]
    pub budget: Budget,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Agent {
    /// The run pauses after so many repairs.
    #[serde(deserialize_with = "whole::<_, 1>")]
    pub max_iterations: usize,
    /// How long the coding CLI may print nothing.
    #[serde(rename = "session_timeout_seconds", deserialize_with = "span::<_, 1>")]
    pub idle: Duration,
    /// The run pauses after so much working time.
    #[serde(rename = "time_limit_minutes", deserialize_with = "span::<_, 60>")]
    pub time_limit: Duration,
    /// A model that plans and reviews in place of the CLI.
    pub planner_model: Option<String>,
    /// Its server, if not the one in `OPENAI_BASE_URL`.
    pub planner_base_url: Option<String>,
    /// The variable with its key, if not `OPENAI_API_KEY`.
    pub planner_api_key_env: Option<String>,
    /// `claude`, `codex` or any command, with its options. It is required.
    #[serde(deserialize_with = "words")]
    pub executor_cli: Vec<String>,
    /// Where the CLI works. The default is `./workspace` if that exists, and else the project's
    /// folder.
    pub workspace: Option<PathBuf>,
    /// The skill of which each run is recorded as a case.
    pub skill: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Specs {
    /// The folder of specs.
    pub dir: PathBuf,
    /// Whether a finished spec moves to `archive/` there.
    pub auto_archive_done: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Executor {
    /// The most that is kept of a reply or of a check's output.
    #[serde(deserialize_with = "whole::<_, 100>")]
    pub max_output_chars: usize,
    /// How often a call is tried again after a time-out or a crash.
    #[serde(deserialize_with = "whole::<_, 0>")]
    pub retry_on_timeout: usize,
    /// At this share of the context, a conversation is replaced by its summary.
    #[serde(deserialize_with = "share")]
    pub context_fold_threshold: f64,
    /// The size of that context. The default is what the CLI reports, or 200,000.
    pub context_tokens: Option<std::num::NonZeroUsize>,
    /// So many files deleted or overwritten in one call are a bulk change.
    #[serde(deserialize_with = "whole::<_, 1>")]
    pub bulk_files: usize,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Verifier {
    /// The tests, run by `sh` in the project's folder with `CI=1`. It is required.
    pub test_cmd: Option<String>,
    /// The build, run in the same way before them.
    pub build_cmd: Option<String>,
    /// Paths that must exist in the workspace.
    #[serde(deserialize_with = "or_default")]
    pub required_files: Vec<String>,
    /// Test files or folders that the CLI may change.
    #[serde(deserialize_with = "or_default")]
    pub editable_tests: Vec<String>,
    /// Commands by name, which criteria and constraints may cite.
    #[serde(deserialize_with = "or_default")]
    pub checks: BTreeMap<String, String>,
    /// How long each of these commands may take.
    #[serde(rename = "timeout_seconds", deserialize_with = "span::<_, 1>")]
    pub timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Memory {
    /// The database of lessons, which projects can share. The default is `memory/lessons.db`.
    pub store: PathBuf,
    /// From this similarity on, a lesson matches a failure.
    #[serde(deserialize_with = "share")]
    pub similarity_threshold: f64,
    /// A run that would teach more is flagged for review.
    #[serde(deserialize_with = "whole::<_, 0>")]
    pub max_lessons_per_task: usize,
    /// Whether stale lessons are deleted after each run.
    pub auto_prune: bool,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Budget {
    /// The tokens for planning and reviewing.
    #[serde(deserialize_with = "whole::<_, 0>")]
    pub tokens_per_day: usize,
    /// Those calls, and each step and repair of the CLI.
    #[serde(deserialize_with = "whole::<_, 0>")]
    pub calls_per_day: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { tokens_per_day: 2_000_000, calls_per_day: 4_000 }
    }
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            max_iterations: 12,
            idle: Duration::from_secs(600),
            time_limit: Duration::from_secs(120 * 60),
            planner_model: None,
            planner_base_url: None,
            planner_api_key_env: None,
            executor_cli: Vec::new(),
            workspace: None,
            skill: None,
        }
    }
}

impl Default for Specs {
    fn default() -> Self {
        Self { dir: "specs".into(), auto_archive_done: true }
    }
}

impl Default for Executor {
    fn default() -> Self {
        Self {
            max_output_chars: 16_000,
            retry_on_timeout: 3,
            context_fold_threshold: 0.72,
            context_tokens: None,
            bulk_files: 10,
        }
    }
}

impl Default for Verifier {
    fn default() -> Self {
        Self {
            test_cmd: None,
            build_cmd: None,
            required_files: Vec::new(),
            editable_tests: Vec::new(),
            checks: BTreeMap::new(),
            timeout: Duration::from_secs(900),
        }
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            store: Path::new("memory").join("lessons.db"),
            similarity_threshold: 0.78,
            max_lessons_per_task: 20,
            auto_prune: true,
        }
    }
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        let (yaml, was_flat) = lenient::repair(text);
        let parsed = from_yaml::<Option<Self>>(
            &yaml,
            "fix that line; docs/reference/config.md lists the settings",
        )
        .map_err(|error| if was_flat { error.at_line(1) } else { error })?;
        let mut config = parsed.unwrap_or_default();
        for command in [&mut config.verifier.build_cmd, &mut config.verifier.test_cmd] {
            command.take_if(|command| command.trim().is_empty());
        }
        Ok(config)
    }
}

/// The line of `text` that sets `key`, counted from 1.
pub(crate) fn line_of(text: &str, key: &str) -> Option<usize> {
    let sets_it = |line: &str| !line.trim_start().starts_with('#') && line.contains(key);
    text.lines().position(sets_it).map(|at| at + 1)
}

fn within<'de, D: Deserializer<'de>>(
    input: D,
    is_good: impl Fn(f64) -> bool,
    wanted: &str,
) -> Result<f64, D::Error> {
    let value = Value::deserialize(input)?;
    let is_ambiguous = |text: &&str| pattern!(r"^[1-9]\d{0,2}(,\d{3})+$").is_match(&fold(text));
    if let Some(text) = value.as_str().filter(is_ambiguous) {
        return Err(D::Error::custom(format!("`{text}` is ambiguous: write it without a comma")));
    }
    let good = number(value).map_err(D::Error::custom)?.filter(|&number| is_good(number));
    good.ok_or_else(|| D::Error::custom(format!("this must be {wanted}")))
}

fn whole<'de, D: Deserializer<'de>, const MIN: usize>(input: D) -> Result<usize, D::Error> {
    let is_good = |n: f64| n.fract() == 0.0 && (MIN as f64..1e9).contains(&n);
    within(input, is_good, &format!("a whole number, at least {MIN}")).map(|n| n as usize)
}

fn share<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    within(input, |n| n > 0.0 && n <= 1.0, "above 0 and at most 1")
}

fn span<'de, D: Deserializer<'de>, const UNIT: u32>(input: D) -> Result<Duration, D::Error> {
    within(input, |n| n > 0.0 && n <= 1e7, "above 0, and at most ten million")
        .map(|n| Duration::from_secs_f64(n) * UNIT)
}

/// A command as it would be typed, or as a list of words.
fn words<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let words = match Value::deserialize(input)? {
        Value::String(line) => shlex::split(&line),
        Value::Array(words) => Some(Vec::from_iter(
            words.iter().map(|word| word.as_str().map_or_else(|| word.to_string(), Into::into)),
        )),
        _ => None,
    };
    let command = words.filter(|words| words.first().is_some_and(|program| !program.is_empty()));
    command.ok_or_else(|| D::Error::custom("this must be a command, with its quotes closed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const YAML: &str = "\
agent:
  max_iterations: 5 # 最多几轮
  executor_cli: my-cli --model 'big one'
spec:
  dir: ./todo
verifier:
  test_cmd: \"cd ./workspace && echo 'spec: a' # no comment\"
  required_files: [\"src\", \"tests\"]
memory:
  similarity_threshold: 0.8 # lower: more matches
  auto_prune: false
";

    #[test]
    fn every_way_of_saving_it_reads_the_same() {
        let config = Config::parse(YAML).unwrap();
        assert_eq!(config.agent.executor_cli, ["my-cli", "--model", "big one"]);
        assert_eq!((config.agent.max_iterations, config.memory.auto_prune), (5, false));
        assert_eq!(config.executor, Executor::default());
        for text in [
            YAML.split_whitespace().collect::<Vec<_>>().join(" "),
            YAML.replace('\n', "\r\n"),
            YAML.replace("\n  ", "\n\t"),
            YAML.replace(' ', "\u{a0}"),
            YAML.replace("iterations: 5", "iterations：５").replace("0.8", "80%"),
            YAML.replace("\"src\", \"tests\"", "“src”，“tests”"),
            format!("{YAML}executor:\n"),
            format!("```yaml\n{YAML}```\n"),
        ] {
            assert_eq!(Config::parse(&text).as_ref(), Ok(&config), "{text}");
        }
    }

    #[test]
    fn a_misspelt_key_is_named_with_the_nearest_right_one() {
        for (right, typed) in [
            ("similarity_threshold", "similarity_treshold"),
            ("verifier", "Verifier"),
            ("test_cmd", "test-cmd"),
            ("max_iterations", "MAX_ITERATIONS"),
        ] {
            let error = Config::parse(&YAML.replace(right, typed)).unwrap_err();
            assert_eq!(error.cause(), format!("unknown key `{typed}`"));
            assert_eq!(error.hint(), Some(format!("did you mean `{right}`?").as_str()));
        }
    }

    #[test]
    fn a_mistake_names_its_line() {
        for (from, to, line, said) in [
            ("max_iterations", "max_iteration", 2, "unknown key `max_iteration`"),
            ("5 #", "0 #", 2, "at least 1"),
            ("5 #", "many #", 2, "not a number"),
            ("5 #", "1,800 #", 2, "without a comma"),
            ("one'", "one", 3, "quotes closed"),
            ("0.8", "78", 10, "at most 1"),
            ("false", "perhaps", 11, "bool"),
        ] {
            let error = Config::parse(&YAML.replace(from, to)).unwrap_err();
            assert_eq!(error.line(), Some(line), "{error}");
            assert!(error.cause().contains(said), "{error}");
        }
    }
}
