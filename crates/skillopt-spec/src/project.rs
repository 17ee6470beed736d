//! A folder with `config.yaml` in it: where its specs, code, lessons and runs are.

use std::path::{Path, PathBuf};

use skillopt_model::budget::{Amount, Ledger, Meter};
use skillopt_store::{Error, ErrorKind, Result, fs};

use crate::config::{self, Config};
use crate::lessons::Lessons;

/// Limit: A larger spec or `config.yaml` is refused, since a spec goes into every conversation.
const MAX_INPUT_BYTES: u64 = 256 << 10;

/// The folder in which spec runs take place.
#[derive(Debug, Clone)]
pub struct Project {
    root: PathBuf,
    /// Settled once, since the coding CLI may create a `workspace/` of its own.
    code_dir: PathBuf,
    pub(crate) config: Config,
    /// The config as written, or `None` if there is none.
    text: Option<String>,
}

/// The model that the config names for planning.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PlannerSettings {
    /// The model's name.
    pub model: String,
    /// Its server, if the config names one.
    pub base_url: Option<String>,
    /// The variable that holds its key, if the config names one.
    pub api_key_env: Option<String>,
}

impl Project {
    /// Opens the project in `root`. Without a `config.yaml` the defaults hold, which are enough to
    /// read runs and lessons.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        let root = root.canonicalize().map_err(|e| Error::io("open", root, &e))?;
        let file = root.join(config::FILE_NAME);
        let text = file.exists().then(|| read_input(&file)).transpose()?;
        let config = Config::parse(text.as_deref().unwrap_or_default());
        let config = config.map_err(|e| e.in_file(file))?;
        let project = Self { code_dir: root.clone(), root, config, text };
        Ok(project.working_in(project.usual_code_dir()))
    }

    /// The project with `dir` as its workspace.
    pub(crate) fn working_in(&self, dir: &Path) -> Self {
        Self { code_dir: self.resolve(dir), ..self.clone() }
    }

    /// The project's real path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The model that plans and reviews, if the config names one.
    pub fn planner(&self) -> Option<PlannerSettings> {
        let agent = &self.config.agent;
        Some(PlannerSettings {
            model: agent.planner_model.clone()?,
            base_url: agent.planner_base_url.clone(),
            api_key_env: agent.planner_api_key_env.clone(),
        })
    }

    /// The skill whose cases the runs are, if the config names one.
    pub fn skill(&self) -> Option<&str> {
        self.config.agent.skill.as_deref()
    }

    /// The similarity from which a lesson counts as a match.
    pub fn similarity_threshold(&self) -> f64 {
        self.config.memory.similarity_threshold
    }

    /// The lessons store, which is created if there is none.
    pub fn lessons(&self) -> Result<Lessons> {
        Lessons::open(&self.store())
    }

    /// The lessons store, or an empty one that leaves nothing on the disk.
    pub fn lessons_if_any(&self) -> Result<Lessons> {
        Lessons::open_if_any(&self.store())
    }

    /// The specs that wait in the spec folder, by name.
    pub fn waiting_specs(&self) -> Result<Vec<PathBuf>> {
        let dir = self.spec_dir();
        let entries = std::fs::read_dir(&dir).map_err(|e| Error::io("read", &dir, &e))?;
        let is_spec = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            path.is_file() && name.ends_with(".md") && !name.starts_with('.') && name != "readme.md"
        };
        let mut specs: Vec<_> = entries.flatten().map(|e| e.path()).filter(is_spec).collect();
        specs.sort();
        Ok(specs)
    }

    /// Whether its `config.yaml` is one for spec runs. Other programs use that name too.
    pub fn is_set_up(&self) -> bool {
        self.require_settings().is_ok()
    }

    /// Fails unless the config has what a run needs.
    pub(crate) fn require_settings(&self) -> Result<()> {
        if self.text.is_none() {
            return Err(Error::new(ErrorKind::NotFound, "there is no such file")
                .in_file(self.config_file())
                .with_hint("go to the project's folder, or start one with `skillopt spec init`"));
        }
        let needs = [
            (self.config.agent.executor_cli.is_empty(), "agent", "executor_cli: claude"),
            (self.config.verifier.test_cmd.is_none(), "verifier", "test_cmd: \"cargo test\""),
        ];
        let Some((_, section, example)) = needs.into_iter().find(|need| need.0) else {
            return Ok(());
        };
        let key = example.split(':').next().unwrap_or_default();
        let error = Error::invalid(format!("`{section}` has no `{key}`"));
        Err(self.at_setting(section, error.with_hint(format!("add a line such as `{example}`"))))
    }

    /// Makes `error` point at the line that sets `key`.
    pub(crate) fn at_setting(&self, key: &str, error: Error) -> Error {
        let error = error.in_file(self.config_file());
        match self.text.as_deref().and_then(|text| config::line_of(text, key)) {
            Some(line) => error.at_line(line),
            None => error,
        }
    }

    /// Where the coding CLI works.
    pub(crate) fn code_dir(&self) -> &Path {
        &self.code_dir
    }

    /// Unless the config says, `workspace/` if there is one or the checks speak of one.
    fn usual_code_dir(&self) -> &Path {
        let is_named =
            || self.commands().any(|c| c.contains("./workspace") || c.contains("cd workspace"));
        match &self.config.agent.workspace {
            Some(dir) => dir,
            None if self.root.join("workspace").is_dir() || is_named() => Path::new("workspace"),
            None => Path::new("."),
        }
    }

    /// The build and test commands.
    pub(crate) fn commands(&self) -> impl Iterator<Item = &str> {
        let verifier = &self.config.verifier;
        [&verifier.build_cmd, &verifier.test_cmd].into_iter().flat_map(Option::as_deref)
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.root.join(config::FILE_NAME)
    }

    pub(crate) fn spec_dir(&self) -> PathBuf {
        self.resolve(&self.config.spec.dir)
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.resolve(&self.config.memory.store)
    }

    /// The variable that the config names for the planner's key.
    pub fn planner_key_variable(&self) -> Option<&str> {
        self.config.agent.planner_api_key_env.as_deref()
    }

    /// Holds the runs and their checkpoints.
    pub(crate) fn state_dir(&self) -> PathBuf {
        self.root.join(".skillopt").join("spec")
    }

    /// What Cargo has built for copies of the code, which the next copy need not build again.
    pub(crate) fn build_cache(&self) -> PathBuf {
        self.state_dir().join("target")
    }

    /// Holds calls of a model and runs of the coding CLI to the day's budget.
    pub(crate) fn meter(&self) -> Meter {
        let budget = &self.config.budget;
        let cap =
            Amount { calls: budget.calls_per_day as u64, tokens: budget.tokens_per_day as u64 };
        Meter::new(Ledger::new(self.state_dir(), chrono::Local::now().date_naive()), cap, cap)
    }

    /// `path` as the journal has it: from the root, so that the project can be moved.
    pub(crate) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = skillopt_store::fs::resolve(&self.root, path.as_ref());
        path.canonicalize().unwrap_or_else(|_| path.components().collect())
    }
}

/// The text of a spec or a config.
pub(crate) fn read_input(path: &Path) -> Result<String> {
    if path.metadata().is_ok_and(|file| file.len() > MAX_INPUT_BYTES) {
        let cause = format!("it is larger than the limit of {} KB", MAX_INPUT_BYTES >> 10);
        return Err(Error::invalid(cause).in_file(path).with_hint("split or shorten the file"));
    }
    Ok(fs::decode(&fs::read_small(path)?).map_err(|e| e.in_file(path))?.0)
}
