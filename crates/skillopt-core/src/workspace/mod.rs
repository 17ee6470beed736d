//! A folder with an agent's skills or instruction files, and its settings.

mod consent;
mod skills;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, FixedOffset, Local, NaiveDate, Utc};
use skillopt_model::budget::Ledger;
use skillopt_model::client::KeyFile;
use skillopt_store::fs;
use skillopt_store::redact::Redactor;

pub use self::skills::Skills;
use crate::config::{self, Config, Mode, ModelConfig, Privacy};
use crate::skill::records::State;
use crate::soul::Ceiling;
use crate::{Error, ErrorKind, Limits, Result};

/// Any of these makes a folder a workspace, though it has no skill yet.
const SIGNS: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "SOUL.md", "plugins/installed_plugins.json"];

/// A folder with `skills/` or instruction files, such as `~/.openclaw/workspace` or `~/.claude`.
#[derive(Clone)]
pub struct Workspace {
    root: PathBuf,
    pub(crate) state: State,
    pub(crate) config: Config,
    pub(crate) redactor: Redactor,
    /// Whether the environment names no server, so that a model without one is OpenAI's.
    pub(crate) defaults_to_openai: bool,
    /// For unattended work: how loose the limits may be.
    pub(crate) ceiling: Option<Ceiling>,
    /// The actions that other files in the folder ask for, such as a Supervisor's registry.
    pub(crate) more_actions: Vec<String>,
    /// The commands that they ask for.
    pub(crate) more_commands: Vec<Vec<String>>,
    /// OpenClaw's own folder and the agent's id, if the caller has named them.
    openclaw: Option<(PathBuf, Option<String>)>,
    clock: Arc<dyn Fn() -> DateTime<FixedOffset> + Send + Sync>,
    /// The day on which a job began, and to which all of it is charged.
    day: Option<NaiveDate>,
}

impl Workspace {
    /// Opens the workspace at `root`, or the one in its `.claude` or `.agents` folder.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let given = root.as_ref();
        let root = with_skills(given).or_else(|| with_instructions(given)).ok_or_else(|| {
            let cause = "this is no workspace: it has no `skills` folder and no instruction file";
            Error::new(ErrorKind::NotFound, cause)
                .in_file(given)
                .with_hint("name the folder that holds `skills/` or AGENTS.md, such as ~/.claude")
        })?;
        Self::at(&root)
    }

    /// The settings and the ledger of any folder, whether or not it has skills.
    pub fn at(root: &Path) -> Result<Self> {
        let root = root.canonicalize().map_err(|e| Error::io("open", root, &e))?;
        let config = Config::load(&root)?;
        Ok(Self { state: State::open(&root), ..Self::with_config(root, config) })
    }

    /// The workspace at `root` as it would be with this `skillopt.toml`. Neither need exist.
    pub fn preview(root: &Path, config: &str) -> Result<Self> {
        let config =
            Config::parse(config).map_err(|e| e.in_file(root.join(config::CONFIG_FILE)))?;
        Ok(Self::with_config(root.canonicalize().unwrap_or_else(|_| root.into()), config))
    }

    pub(crate) fn with_config(root: PathBuf, config: Config) -> Self {
        let clock = Arc::new(|| Local::now().fixed_offset());
        Self {
            redactor: config.redactor(),
            state: State::of(&root),
            root,
            config,
            clock,
            defaults_to_openai: true,
            ceiling: None,
            more_actions: Vec::new(),
            more_commands: Vec::new(),
            openclaw: None,
            day: None,
        }
    }

    /// Opens the nearest workspace at or above `start`. One with skills comes before one without.
    pub fn find(start: impl AsRef<Path>) -> Result<Self> {
        let start = start.as_ref();
        let nearest = |test: fn(&Path) -> Option<PathBuf>| start.ancestors().find_map(test);
        Self::open(nearest(with_skills).or_else(|| nearest(with_instructions)).ok_or_else(|| {
            let cause = "there is no folder with `skills/` or an instruction file here or above";
            Error::new(ErrorKind::NotFound, cause)
                .in_file(start)
                .with_hint("run `skillopt init`, name a workspace with --workspace, or try `skillopt demo`")
        })?)
    }

    /// Says that an agent of the OpenClaw in `folder` works here, so that the skills which it keeps
    /// there are seen. A workspace within that folder needs no telling.
    #[must_use]
    pub fn of_openclaw(mut self, folder: impl Into<PathBuf>, agent: Option<String>) -> Self {
        self.openclaw = Some((folder.into(), agent));
        self
    }

    /// Whether it has a folder for skills or commands, and not only instruction files.
    pub fn has_skills_folder(&self) -> bool {
        with_skills(&self.root).is_some()
    }

    /// Takes the time from `clock`, whose zone decides when a day begins.
    #[must_use]
    pub fn with_clock(
        mut self,
        clock: impl Fn() -> DateTime<FixedOffset> + Send + Sync + 'static,
    ) -> Self {
        self.clock = Arc::new(clock);
        self
    }

    /// Also keeps the configured API keys out of all that is stored or sent, whatever they look
    /// like. `env` looks up a variable.
    #[must_use]
    pub fn hiding_keys(mut self, env: impl Fn(&str) -> Option<String>) -> Self {
        self.defaults_to_openai = env("OPENAI_BASE_URL").is_none_or(|url| url.trim().is_empty());
        let model = &self.config.model;
        let names = model.tables().flat_map(|table| table.api_key_env.as_deref());
        let mut keys: Vec<_> = names.chain(["OPENAI_API_KEY"]).filter_map(env).collect();
        let files = model.tables().filter_map(|table| self.key_file(&table.over(model)));
        keys.extend(files.filter_map(|file| file.secret().ok()));
        self.redactor = keys.into_iter().fold(self.redactor, Redactor::with_literal);
        self
    }

    /// Also hides what `more` asks for.
    #[must_use]
    pub fn hiding(mut self, more: Privacy) -> Self {
        let privacy = &mut self.config.privacy;
        privacy.redact_emails |= more.redact_emails;
        privacy.redact_phones |= more.redact_phones;
        let redactor = self.redactor.with_emails(privacy.redact_emails);
        Self { redactor: redactor.with_phones(self.config.privacy.redact_phones), ..self }
    }

    /// What its config hides besides secrets.
    pub fn privacy(&self) -> Privacy {
        self.config.privacy
    }

    /// What removes its secrets.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// The workspace's real path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The limits and immutable rules of `SOUL.md`, or the defaults.
    pub fn limits(&self) -> Result<Limits> {
        let limits = match fs::in_any_case(&self.root, "SOUL.md") {
            Some(path) => {
                let text = fs::read_text(&path)?.unwrap_or_default();
                Limits::parse(&text).map_err(|e| e.in_file(path))?
            }
            None => Limits::default(),
        };
        Ok(self.ceiling.iter().fold(limits, Limits::held_to))
    }

    /// The mode of skills that have none of their own.
    pub fn usual_mode(&self) -> Mode {
        self.config.mode
    }

    /// The file in which `settings` say that their key is.
    pub(crate) fn key_file(&self, settings: &ModelConfig) -> Option<KeyFile> {
        let path = self.resolve(settings.api_key_file.as_ref()?);
        Some(KeyFile::new(path, settings.api_key_field.clone()))
    }

    /// The folder of the ledger and the import cursors. It may not exist yet.
    pub(crate) fn state_dir(&self) -> PathBuf {
        self.state.dir().into()
    }

    /// A command on this workspace, as a message suggests it to someone who may be elsewhere.
    pub fn command(&self, rest: &str) -> String {
        let root = skillopt_store::text::shell_word(&self.root.to_string_lossy());
        format!("skillopt -w {root} {rest}")
    }

    /// Today's page of the ledger.
    pub(crate) fn ledger(&self) -> Ledger {
        Ledger::new(self.state_dir(), self.today())
    }

    /// Stays on today's page from here on, also past midnight.
    pub(crate) fn hold_day(&mut self) {
        self.day = Some(self.today());
    }

    fn today(&self) -> NaiveDate {
        self.day.unwrap_or_else(|| (self.clock)().date_naive())
    }

    pub(crate) fn now(&self) -> DateTime<Utc> {
        chrono::SubsecRound::trunc_subsecs((self.clock)().to_utc(), 3)
    }

    /// A path from the config, where `~` is the home folder and others start at the workspace.
    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        fs::resolve(&self.root, path)
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace").field("root", &self.root).finish_non_exhaustive()
    }
}

/// `dir`, and the folders in which a project keeps its agents' files.
fn places(dir: &Path) -> impl Iterator<Item = PathBuf> {
    [dir.to_owned(), dir.join(".claude"), dir.join(".agents")].into_iter()
}

fn with_skills(dir: &Path) -> Option<PathBuf> {
    // Many projects have a folder `commands` of their own.
    let has_commands =
        |place: &PathBuf| place.ends_with(".claude") && place.join("commands").is_dir();
    places(dir)
        .find(|place| place.join("skills").is_dir())
        .or_else(|| places(dir).find(has_commands))
}

fn with_instructions(dir: &Path) -> Option<PathBuf> {
    let has = |place: &Path, file: &str| place.join(file).is_file();
    let is_set_up = |place: &PathBuf| has(place, config::CONFIG_FILE);
    let has_sign = |place: &PathBuf| SIGNS.iter().any(|file| has(place, file));
    places(dir).find(is_set_up).or_else(|| places(dir).find(has_sign))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Case;

    fn with_files(files: &[&str]) -> (tempfile::TempDir, PathBuf) {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        for file in files.iter().map(|file| root.join(file)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "Be brief.\n").unwrap();
        }
        (dir, root)
    }

    #[test]
    fn instruction_files_make_a_workspace_and_skills_come_first() {
        let (_dir, root) = with_files(&["a/CLAUDE.md", "a/src/x", "b/skills/x", "b/c/AGENTS.md"]);
        let found = Workspace::find(root.join("a/src")).unwrap();
        assert_eq!((found.root(), found.skills().problems), (&*root.join("a"), vec![]));
        assert_eq!(Workspace::find(root.join("b/c")).unwrap().root(), root.join("b"));
        assert_eq!(Workspace::open(root.join("a/src")).unwrap_err().kind(), ErrorKind::NotFound);
    }

    #[test]
    fn a_plugins_skill_is_only_observed_and_git_ignores_its_records() {
        let (_dir, root) =
            with_files(&[".claude/commands/own.md", ".claude/plugins/cache/m/p/1/commands/it.md"]);
        let workspace = Workspace::open(&root).unwrap();
        let [own, plugin] = ["own", "p:it"].map(|name| workspace.skill(name).unwrap());
        assert_eq!([workspace.mode(&own), workspace.mode(&plugin)], [Mode::Auto, Mode::Observe]);
        workspace.record(&plugin, vec![Case::new("q", "a")]).unwrap();
        assert!(plugin.cases_file().starts_with(workspace.state_dir()));
        assert!(workspace.state_dir().join(".gitignore").exists());
        let _held = own.try_lock().unwrap().unwrap();
        assert!(own.try_lock().unwrap().is_none());
    }
}
