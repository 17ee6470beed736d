//! `skillopt.toml`: models, mode, budgets and commands.

mod descriptions;
pub(crate) mod metric;
mod model;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillopt_model::budget::Amount;
use skillopt_store::config::from_toml;
pub(crate) use skillopt_store::config::{CommandLine, from_yaml, nearest, number, positive, score};
use skillopt_store::fs;
use skillopt_store::redact::Redactor;

use self::descriptions::Descriptions;
pub use self::descriptions::ListingHost;
use self::metric::{Metric, MetricSpec};
use crate::{Error, Result};
pub(crate) use model::{ModelConfig, Setting};

/// The name of a workspace's config.
pub const CONFIG_FILE: &str = "skillopt.toml";

/// How far skillopt goes with a skill.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// An edit that is proven better is kept.
    #[default]
    #[serde(alias = "Auto", alias = "AUTO")]
    Auto,
    /// Such an edit is staged, and waits for a person.
    #[serde(alias = "Review", alias = "REVIEW")]
    Review,
    /// No round runs; cases are only recorded.
    #[serde(alias = "Observe", alias = "OBSERVE")]
    Observe,
    /// The skill is left alone: no round runs, and no case is recorded.
    #[serde(alias = "Exclude", alias = "EXCLUDE")]
    Exclude,
}

impl Mode {
    /// The mode of `name` where this is the workspace's. An instruction file steers every turn and
    /// is often a team's, so only its own setting has its edits kept unasked.
    pub(crate) fn inherited_by(self, name: &str) -> Self {
        if self == Self::Auto && name.ends_with(".md") { Self::Review } else { self }
    }

    /// Whether cases may be replayed unasked.
    pub(crate) fn has_rounds(self) -> bool {
        matches!(self, Self::Auto | Self::Review)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Config {
    /// What happens to a proven edit: `auto` (the default), `review`, `observe` or `exclude`.
    pub mode: Mode,
    /// The headings that no edit may touch, in every skill that has them.
    pub protect: Vec<String>,
    /// Another folder for this workspace's records, or `"skills"` to keep them in each skill's own
    /// folder. The records follow when it changes.
    pub data_dir: Option<PathBuf>,
    /// Whether turns that use no skill become cases of `CLAUDE.md` or `AGENTS.md`. It is on unless
    /// 0.1.0 has used the workspace.
    pub instructions: Option<bool>,
    pub descriptions: Descriptions,
    pub model: ModelConfig,
    pub replay: Replay,
    pub round: Round,
    pub heartbeat: Heartbeat,
    pub budget: Budget,
    pub privacy: Privacy,
    pub retention: Retention,
    pub skills: BTreeMap<String, SkillConfig>,
    /// Identifies the file's text.
    #[serde(skip)]
    pub digest: String,
    /// Whether `init` wrote it. One that does so now also sets `instructions`.
    #[serde(skip)]
    pub is_from_init: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Replay {
    /// A program that answers cases in place of the actor model.
    pub command: Option<CommandLine>,
    /// An installed agent that does so: `nanobot`, `openclaw`, `hermes`, `claude-code` or `codex`.
    pub host: Option<ReplayHost>,
    /// How long a replay or metric command may take.
    #[serde(deserialize_with = "positive")]
    pub timeout_secs: usize,
    /// How many of those run at once.
    #[serde(deserialize_with = "positive")]
    pub concurrency: usize,
}

impl Default for Replay {
    fn default() -> Self {
        Self { command: None, host: None, timeout_secs: 300, concurrency: 4 }
    }
}

/// An installed agent that answers the cases.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ReplayHost {
    #[serde(alias = "Nanobot")]
    Nanobot,
    #[serde(alias = "OpenClaw")]
    Openclaw,
    #[serde(alias = "Hermes")]
    Hermes,
    #[serde(alias = "claude")]
    ClaudeCode,
    #[serde(alias = "Codex")]
    Codex,
}

impl ReplayHost {
    pub fn name(self) -> &'static str {
        ["nanobot", "openclaw", "hermes", "claude-code", "codex"][self as usize]
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Round {
    /// How many edits a round drafts at most.
    #[serde(deserialize_with = "positive")]
    pub drafts: usize,
}

impl Default for Round {
    fn default() -> Self {
        Self { drafts: 3 }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Heartbeat {
    /// One beat in so many may start a round.
    #[serde(deserialize_with = "positive")]
    pub every: usize,
}

impl Default for Heartbeat {
    fn default() -> Self {
        Self { every: 4 }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Budget {
    /// The tokens that one command may use.
    pub tokens_per_round: u64,
    /// The tokens that the workspace may use in a local day.
    pub tokens_per_day: u64,
    /// The calls that one command may make. A retry, and a run of a command or a host, count too.
    pub calls_per_round: u64,
    /// The calls that the workspace may make in a local day.
    pub calls_per_day: u64,
}

impl Budget {
    /// Each cap, with its key.
    pub fn caps(&mut self) -> [(&'static str, &mut u64); 4] {
        [
            ("tokens_per_round", &mut self.tokens_per_round),
            ("tokens_per_day", &mut self.tokens_per_day),
            ("calls_per_round", &mut self.calls_per_round),
            ("calls_per_day", &mut self.calls_per_day),
        ]
    }
}

impl Budget {
    pub fn per_round(&self) -> Amount {
        Amount { calls: self.calls_per_round, tokens: self.tokens_per_round }
    }

    pub fn per_day(&self) -> Amount {
        Amount { calls: self.calls_per_day, tokens: self.tokens_per_day }
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            tokens_per_round: 1_000_000,
            tokens_per_day: 2_000_000,
            calls_per_round: 2_000,
            calls_per_day: 4_000,
        }
    }
}

/// What is hidden besides secrets.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Privacy {
    /// Whether e-mail addresses are removed like secrets.
    pub redact_emails: bool,
    /// Whether phone numbers are.
    pub redact_phones: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Retention {
    /// Once a skill has more cases, the oldest tenth is archived.
    #[serde(deserialize_with = "positive")]
    pub max_cases: usize,
    /// Older cases are archived, a week or more late.
    pub max_age_days: u32,
    /// So many of the newest cases stay, whatever their age.
    pub keep_newest: usize,
    /// Whether such cases are deleted instead, also when a wrong clock makes them look old.
    pub delete: bool,
}

impl Default for Retention {
    fn default() -> Self {
        Self { max_cases: 5_000, max_age_days: 180, keep_newest: 1_000, delete: false }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct SkillConfig {
    /// This skill's own mode.
    pub mode: Option<Mode>,
    /// The headings of this skill that no edit may touch.
    pub protect: Vec<String>,
    /// Metrics that replace those in the skill's file.
    #[serde(deserialize_with = "metrics")]
    pub metrics: Vec<Metric>,
    /// From this score on, only a new complaint starts a round.
    #[serde(deserialize_with = "score")]
    pub target_score: Option<f64>,
}

fn metrics<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<Metric>, D::Error> {
    metric::resolve(Vec::<MetricSpec>::deserialize(input)?).map_err(|e| {
        serde::de::Error::custom(format!("{}; {}", e.cause(), e.hint().unwrap_or_default()))
    })
}

impl Config {
    /// Reads the config of the workspace at `root`. Without a file, everything is the default.
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(CONFIG_FILE);
        fs::check_letter_case(&path)?;
        let text = fs::read_text(&path)?.unwrap_or_default();
        let config = Self::parse(&text).map_err(|e| e.in_file(path))?;
        Ok(Self { digest: skillopt_store::text::digest([text]), ..config })
    }

    pub fn parse(text: &str) -> Result<Self> {
        let config: Self =
            from_toml(text, "fix that line; docs/reference/config.md lists the keys")?;
        if config.replay.command.is_some() && config.replay.host.is_some() {
            let error = Error::invalid("[replay] has both a `command` and a `host`");
            return Err(error.with_hint("keep one of them"));
        }
        let roles = [&config.model.actor, &config.model.judge, &config.model.proposer];
        if roles.into_iter().flatten().any(|role| role.tables().count() > 1) {
            let error = Error::invalid("one role of [model] stands within another");
            return Err(error.with_hint("write [model.actor], [model.judge] or [model.proposer]"));
        }
        Ok(Self { is_from_init: text.starts_with("# review: a proven edit waits"), ..config })
    }

    /// The skills that are excluded by name.
    pub fn excluded(&self) -> Vec<String> {
        let excluded = self.skills.iter().filter(|(_, skill)| skill.mode == Some(Mode::Exclude));
        excluded.map(|(name, _)| name.clone()).collect()
    }

    pub fn redactor(&self) -> Redactor {
        let Privacy { redact_emails, redact_phones } = self.privacy;
        Redactor::default().with_emails(redact_emails).with_phones(redact_phones)
    }
}

/// An error in the config that is found only once the value is used.
pub(crate) fn invalid(root: &Path, cause: impl Into<String>) -> Error {
    Error::invalid(cause).in_file(root.join(CONFIG_FILE))
}

/// Why a round that needs room for `least` does not fit what is `left`, and what would help.
pub fn shortage(least: Amount, left: Amount, caps: &Budget) -> (String, &'static str) {
    let (needs, has, unit) = match least.calls > left.calls {
        true => (least.calls, left.calls, "calls"),
        false => (least.tokens, left.tokens, "tokens"),
    };
    let hint = match least.fits(caps.per_round().least(caps.per_day())) {
        true => "wait for tomorrow, or raise the caps under [budget] in skillopt.toml",
        false => "raise the caps under [budget] in skillopt.toml",
    };
    (format!("a round needs room for {needs} {unit}, and the caps leave {has}"), hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_key_is_named_with_the_nearest_one() {
        let error =
            Config::parse("mode = \"auto\"\r\n[model]\r\nbase_ulr = \"x\"\r\n").unwrap_err();
        assert_eq!(error.to_string(), "line 3: unknown key `base_ulr`");
        assert_eq!(error.hint(), Some("did you mean `base_url`?"));
        let error = Config::parse("mode = \"reveiw\"").unwrap_err();
        assert_eq!(error.hint(), Some("did you mean `review`?"));
    }

    #[test]
    fn values_that_would_hang_or_run_a_shell_are_refused() {
        let cause = |text| Config::parse(text).unwrap_err().cause().to_owned();
        assert!(cause("[replay]\nconcurrency = 0").contains("at least 1"));
        assert!(cause("[replay]\ncommand = \"./a | b\"").contains("a list"));
        assert!(cause("[replay]\ncommand = []").contains("a list"));
    }

    #[test]
    fn a_misspelt_key_is_named_at_every_depth() {
        for (text, right) in [
            ("[BUDGET]", "budget"),
            ("[privacy]\nredact_email = true", "redact_emails"),
            ("[model.judge]\nnmae = 'x'", "name"),
            ("[skills.a]\ntarget-score = 1", "target_score"),
            ("[[skills.a.metrics]]\nname = 'x'\njudeg = 'x'", "judge"),
            ("[[skills.a.metrics]]\nname = 'x'\ncheck = { regx = 'x' }", "regex"),
        ] {
            let error = Config::parse(text).unwrap_err();
            assert_eq!(error.hint().unwrap(), format!("did you mean `{right}`?"));
            assert_eq!(error.line(), Some(text.lines().count()), "{text}");
        }
    }

    #[test]
    fn a_slip_of_the_keyboard_is_named() {
        for (text, named) in [
            ("mode ＝ 'auto'", "`＝` in place of a plain `=`"),
            ("mode = “auto”", "`“` in place of a plain `\"`"),
            ("【budget】", "`【` in place of a plain `[`"),
            ("[round]\ndrafts = ３", "`３` in place of a plain `3`"),
            ("[round]\ndrafts = '3'", "expected a whole number"),
            ("mode\u{a0}= 'auto'", "no-break"),
            ("```toml", "code fence"),
            ("data_dir = \"C:\\Users\\me\"", "single quotes"),
            ("[skills.a]\ntarget_score = 90", "from 0 to 1"),
            ("[model.judge.actor]", "within another"),
        ] {
            let error = Config::parse(text).unwrap_err();
            assert!(format!("{error} {}", error.hint().unwrap()).contains(named), "{error:?}");
        }
    }

    #[test]
    fn a_file_in_another_letter_case_is_read_or_named() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("SkillOpt.toml"), "mode = 'observe'").unwrap();
        match Config::load(dir.path()) {
            Ok(config) => assert_eq!(config.mode, Mode::Observe),
            Err(error) => assert_eq!(error.hint(), Some("rename it to skillopt.toml")),
        }
    }
}
