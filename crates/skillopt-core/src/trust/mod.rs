//! What a config may do unattended only once a person has approved it.
//!
//! Agents and cloned repositories can write `skillopt.toml` and `SOUL.md`, so approvals are kept
//! outside the workspace.

mod restraints;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillopt_model::client::KeyFile;
use skillopt_store::fs::{self, Lock};
use skillopt_store::text::{count, digest, one_line};

use self::restraints::Restraints;
use crate::config::metric::Method;
use crate::config::{self, Budget, Config, ModelConfig, Retention, Setting};
use crate::models::OPENAI_URL;
use crate::pulse::Part;
use crate::skill::records::workspace_identity;
use crate::soul::Ceiling;
use crate::{Error, Limits, Result, Skill, Workspace};

const FORMAT: u64 = 1;

/// A command, a model server, or a setting that is looser than its default or than it has been.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Grant {
    /// What it allows, to follow "may".
    allows: String,
    #[serde(skip)]
    id: String,
    /// A limit's value, negative if lower is looser. Approving it approves all lesser ones.
    #[serde(skip)]
    looseness: Option<f64>,
}

impl Grant {
    /// An action that is approved anew whenever anything in `identity` changes.
    fn action(allows: String, identity: &[&[u8]]) -> Self {
        Self { allows, id: format!("action {}", digest(identity)), looseness: None }
    }

    /// An action that its words say all about. Rewording it makes users approve it again.
    pub(crate) fn plain(allows: String) -> Self {
        Self::action(allows.clone(), &[allows.as_bytes()])
    }

    /// A setting whose earlier value holds until this is approved.
    fn loosening(allows: String) -> Self {
        Self { looseness: Some(0.0), ..Self::plain(allows) }
    }

    /// The limit or cap called `key`, at this looseness.
    fn limit(key: &str, value: f64) -> Self {
        let allows = match key {
            "min_cases" => format!("decide on as few as {}", count(-value as usize, "case")),
            "max_drop" => format!("allow a drop of {}%", (value * 1e4).round() / 100.0),
            "max_rounds_per_day" => format!("run {value} rounds a day"),
            cap => format!("spend {value} {}", cap.replace('_', " ")),
        };
        Self { allows, id: key.into(), looseness: Some(value) }
    }

    /// Whether it is a limit. Until one is approved the earlier value or the default holds;
    /// anything else stops the work.
    pub fn is_limit(&self) -> bool {
        self.looseness.is_some()
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.allows)
    }
}

/// Where the user's approvals are kept. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Approvals {
    dir: Option<PathBuf>,
}

/// What is approved in one workspace.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Approved {
    v: u64,
    /// For whoever reads the file.
    workspace: String,
    /// What the workspace is known by once it has been moved.
    #[serde(default)]
    identity: Option<String>,
    grants: BTreeMap<String, Option<f64>>,
    /// Absent until work first runs unattended, when the settings are taken as they are.
    #[serde(default)]
    restraints: Option<Restraints>,
}

impl Approvals {
    /// The approvals in `dir`, which the agent should have no reason to write.
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()) }
    }

    /// Where the `skillopt` command keeps them for the user with this home folder. No variable
    /// moves it, because cron and hooks do not have the variables of the user's shell.
    pub fn in_home(home: impl AsRef<Path>) -> Self {
        Self::at(home.as_ref().join(".config").join("skillopt").join("approved"))
    }

    /// Approves `grants`, which a person was shown, in place of all earlier ones. If they are all
    /// that the workspace asks for, so is each setting that has been loosened. [`Self::missing`]
    /// lists those.
    pub fn approve(&self, workspace: &Workspace, grants: &[Grant]) -> Result<()> {
        let is_all = workspace.grants().is_ok_and(|all| all.iter().all(|it| grants.contains(it)));
        self.update(workspace, |approved| {
            approved.grants = grants.iter().map(|it| (it.id.clone(), it.looseness)).collect();
            if is_all {
                approved.restraints = Some(Restraints::of(workspace, &workspace.bare_skills()));
            }
        })?;
        if is_all {
            workspace.state.pin(workspace.config.data_dir.as_deref())?;
        }
        // The next beat finds whatever is still wrong.
        workspace.remember_if_beating(|memory| memory.clear_trouble(Part::Setup))
    }

    /// Takes every approval back. No setting that has been loosened takes effect by that.
    pub fn revoke(&self, workspace: &Workspace) -> Result<()> {
        self.update(workspace, |approved| approved.grants.clear())
    }

    /// The workspace's grants that are not approved, and the settings that have been loosened.
    pub fn missing(&self, workspace: &Workspace) -> Result<Vec<Grant>> {
        let (approved, mut grants) = (self.read(workspace)?, workspace.grants()?);
        grants.retain(|grant| approved.grants.get(&grant.id).is_none_or(|&a| a < grant.looseness));
        let loosened = approved.restraints.iter().flat_map(|earlier| {
            let skills = workspace.skills_named_in(earlier);
            let now = Restraints::of(workspace, &skills);
            earlier.and(&now, &skills).beyond(&now, &skills)
        });
        grants.extend(loosened.chain(workspace.data_dir_grant()));
        Ok(workspace.shown(grants))
    }

    /// Notes that work runs unattended, if this is the first time. From then on, no setting is
    /// loosened without an approval.
    pub fn begin(&self, workspace: &Workspace) {
        let begin = || {
            if self.dir.is_some() && self.read(workspace)?.restraints.is_none() {
                let now = Restraints::of(workspace, &workspace.bare_skills());
                self.update(workspace, |approved| _ = approved.restraints.get_or_insert(now))?;
            }
            match self.dir.is_none() || workspace.state.locations()?.is_pinned() {
                true => Ok(()),
                false => workspace.state.pin(workspace.config.data_dir.as_deref()),
            }
        };
        begin().unwrap_or_else(|error| tracing::warn!("the settings are not noted: {error}"));
    }

    /// Like [`Self::begin`], if work has run unattended under a release that noted nothing.
    pub fn resume(&self, workspace: &Workspace) {
        if self.file(workspace).is_some_and(|file| file.exists()) {
            self.begin(workspace);
        }
    }

    /// The workspace for unattended work: its settings are no looser than was approved. It is an
    /// error if a command or a server is not approved.
    pub fn require(&self, workspace: &Workspace) -> Result<Workspace> {
        let mut missing = self.missing(workspace)?;
        missing.retain(|grant| !grant.is_limit());
        if !missing.is_empty() {
            let error = unapproved(workspace, &missing, "no round runs unattended");
            return Err(error.in_file(workspace.root().join(config::CONFIG_FILE)));
        }
        let (mut workspace, approved) = (self.for_recording(workspace), self.read(workspace)?);
        for ((name, cap), (_, default)) in
            workspace.config.budget.caps().into_iter().zip(Budget::default().caps())
        {
            *cap = (*cap).min(approved.limit(name).map_or(*default, |most| most as u64));
        }
        workspace.ceiling = Some(approved.ceiling());
        Ok(workspace)
    }

    /// The workspace for storing cases unattended. What was excluded or hidden stays so, and until
    /// all is approved it archives old cases rather than delete them.
    pub fn for_recording(&self, workspace: &Workspace) -> Workspace {
        self.resume(workspace);
        let (mut held, restraints) = self.held(workspace);
        // What the files have added must not be taken away again either. Those of a workspace that
        // was opened long ago may have been loosened and approved since.
        let is_current =
            || Config::load(workspace.root()).is_ok_and(|it| it.digest == workspace.config.digest);
        if let Some((earlier, both)) =
            restraints.filter(|(earlier, both)| earlier != both && is_current())
        {
            let noted = self.update(workspace, |approved| {
                approved
                    .restraints
                    .iter_mut()
                    .filter(|it| **it == earlier)
                    .for_each(|it| *it = both.clone());
            });
            noted.unwrap_or_else(|error| tracing::warn!("the settings are not noted: {error}"));
        }
        if held.config.retention.delete {
            held.config.retention.delete = self.missing(workspace) == Ok(Vec::new());
        }
        held
    }

    /// The workspace held to its restraints, with those that were stored and those that hold now.
    fn held(&self, workspace: &Workspace) -> (Workspace, Option<(Restraints, Restraints)>) {
        let mut held = workspace.clone();
        let Some(earlier) = self.read(workspace).ok().and_then(|it| it.restraints) else {
            return (held, None);
        };
        let skills = workspace.skills_named_in(&earlier);
        let now = Restraints::of(workspace, &skills);
        let both = earlier.and(&now, &skills);
        if both != now {
            both.hold_config(&mut held.config, &skills);
            held.config.digest =
                digest([&held.config.digest, &serde_json::json!(both).to_string()]);
            let privacy = held.privacy();
            held = held.hiding(privacy);
        }
        (held, Some((earlier, both)))
    }

    /// The names of the skills that are excluded, or were and have not been approved since.
    pub fn excluded_names(&self, workspace: &Workspace) -> Vec<String> {
        let (held, _) = self.held(workspace);
        if held.excludes_any() { held.excluded_names(&held.bare_skills()) } else { Vec::new() }
    }

    fn update(&self, workspace: &Workspace, change: impl FnOnce(&mut Approved)) -> Result<()> {
        let Some((dir, file)) = self.dir.as_ref().zip(self.file(workspace)) else {
            let error = Error::invalid("there is no home folder to keep the approval in");
            return Err(error.with_hint("set HOME"));
        };
        fs::create_private_dir(dir)?;
        let _one_at_a_time = Lock::wait(&dir.join(".lock"))?;
        let mut approved = match self.read(workspace) {
            Err(error) if error.kind() == crate::ErrorKind::NewerFormat => return Err(error),
            read => read.unwrap_or_default(),
        };
        change(&mut approved);
        let root = workspace.root().display().to_string();
        let identity = workspace_identity(workspace.root());
        fs::write_json(&file, &Approved { v: FORMAT, workspace: root, identity, ..approved })
    }

    fn file(&self, workspace: &Workspace) -> Option<PathBuf> {
        let name = digest([workspace.root().as_os_str().as_encoded_bytes()]);
        Some(self.dir.as_ref()?.join(format!("{name}.json")))
    }

    fn read(&self, workspace: &Workspace) -> Result<Approved> {
        let Some(file) = self.file(workspace) else { return Ok(Approved::default()) };
        let moved = || Approved {
            restraints: self.restraints_before_move(workspace),
            ..Approved::default()
        };
        Ok(fs::read_json(&file, FORMAT)?.unwrap_or_else(moved))
    }

    /// A workspace that is moved needs its approvals anew, and sheds no restraint.
    fn restraints_before_move(&self, workspace: &Workspace) -> Option<Restraints> {
        let now = Some(workspace_identity(workspace.root())?);
        let files = std::fs::read_dir(self.dir.as_ref()?).ok()?.flatten();
        let mut all = files.filter_map(|it| fs::read_json::<Approved>(&it.path(), FORMAT).ok()?);
        all.find(|approved| approved.identity == now)?.restraints
    }
}

/// Says what is not approved, and what follows `so`.
pub(crate) fn unapproved(workspace: &Workspace, missing: &[Grant], so: &str) -> Error {
    let all = missing.iter().map(Grant::to_string).collect::<Vec<_>>().join("; ");
    Error::invalid(format!("{so} until its owner approves that skillopt may: {all}"))
        .with_hint(format!("the owner can check that and run `{}`", workspace.command("trust")))
}

impl Approved {
    fn limit(&self, name: &str) -> Option<f64> {
        *self.grants.get(name)?
    }

    /// No limit may be looser than its default, than was approved, or than it has been since.
    fn ceiling(&self) -> Ceiling {
        let approved = |(key, default)| (key, self.limit(key).unwrap_or(default));
        let mut ceiling =
            Ceiling { looseness: Limits::default().looseness().map(approved), rules: Vec::new() };
        self.restraints.iter().for_each(|restraints| restraints.lower(&mut ceiling));
        ceiling
    }
}

impl Workspace {
    /// Has unattended work also need approval for these `actions`, which follow "may", and for
    /// these `commands`.
    #[must_use]
    pub fn with_grants<'a>(
        mut self,
        actions: impl Iterator<Item = String>,
        commands: impl Iterator<Item = &'a [String]>,
    ) -> Self {
        self.more_actions = actions.collect();
        self.more_commands = commands.map(<[String]>::to_vec).collect();
        self
    }

    /// Whether retention deletes rather than archives.
    pub fn deletes_old_cases(&self) -> bool {
        self.config.retention.delete
    }

    /// All in `skillopt.toml` and `SOUL.md` that unattended work needs an approval for.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        let config = &self.config;
        let mut grants: Vec<_> = self.more_actions.iter().cloned().map(Grant::plain).collect();
        grants.extend(self.more_commands.iter().map(|argv| self.command_grant(argv)));
        grants
            .extend(config.model.roles().iter().filter_map(|settings| self.model_grant(settings)));
        if config.retention.delete {
            let Retention { max_cases, max_age_days, keep_newest, .. } = config.retention;
            let allows = format!(
                "delete a skill's cases beyond {max_cases}, and beyond {keep_newest} once they are \
                 {max_age_days} days old"
            );
            grants.push(Grant::loosening(allows));
        }
        grants.extend(config.replay.command.iter().map(|command| self.command_grant(&command.0)));
        grants.extend(config.replay.host.map(|host| {
            let allows = format!("replay cases through {}, which runs its real tools", host.name());
            Grant::action(allows, &[b"replay", host.name().as_bytes()])
        }));
        for metric in config.skills.values().flat_map(|skill| &skill.metrics) {
            if let Method::Command(argv) = metric.method() {
                grants.push(self.command_grant(argv));
            }
        }
        grants.extend(limit_grants(&self.limits()?, config.budget.clone()));
        Ok(self.shown(grants))
    }

    /// The config's `data_dir`, if that waits for approval.
    pub(crate) fn data_dir_grant(&self) -> Option<Grant> {
        let (locations, asked) = (self.state.locations().ok()?, &self.config.data_dir);
        let place =
            asked.as_ref().map_or("their usual place".into(), |dir| dir.display().to_string());
        let allows = one_line(&format!("move cases and history to {place}"));
        (locations.is_pinned() && locations.data_dir != *asked).then(|| Grant::loosening(allows))
    }

    /// Finding the skills takes time, so it is spared where no setting is about one.
    fn skills_named_in(&self, restraints: &Restraints) -> Vec<Skill> {
        let is_needed = restraints.names_skills() || !self.config.skills.is_empty();
        if is_needed { self.bare_skills() } else { Vec::new() }
    }

    /// Each of `grants` once, fit to be shown.
    fn shown(&self, mut grants: Vec<Grant>) -> Vec<Grant> {
        let mut seen = std::collections::HashSet::new();
        grants.retain(|grant| seen.insert(grant.id.clone()));
        for grant in &mut grants {
            grant.allows = one_line(&self.redactor.text(&grant.allows));
        }
        grants
    }

    pub(crate) fn command_grant(&self, argv: &[String]) -> Grant {
        let files = argv.iter().map(|word| self.root().join(word));
        self.with_script(format!("run {}", serde_json::json!(argv)), files)
    }

    /// Whoever can write the config can write a script beside it, so the text of the first of
    /// `files` that lies in the workspace is approved too.
    fn with_script(&self, allows: String, mut files: impl Iterator<Item = PathBuf>) -> Grant {
        let own = files.find_map(|path| {
            let real = path.canonicalize().ok().filter(|real| real.is_file())?;
            let name = real.strip_prefix(self.root()).or(path.strip_prefix(self.root())).ok()?;
            Some((name.display().to_string(), std::fs::read(&real).unwrap_or_default()))
        });
        match own {
            Some((name, bytes)) => Grant::action(
                format!("{allows}, with {name} as it is now"),
                &[allows.as_bytes(), &bytes],
            ),
            None => Grant::plain(allows),
        }
    }

    /// What the environment names is the user's own choice, and needs no grant.
    fn model_grant(&self, settings: &ModelConfig) -> Option<Grant> {
        if settings.embedded == Some(true) {
            let name = settings.name.as_deref()?;
            return Some(Grant::plain(format!("load the model {name}")));
        }
        if let Some(cli) = settings.cli {
            let at = settings.cli_path.as_ref().map(|path| format!(" at {}", path.display()));
            let key = settings.api_key_env.as_ref().map(|name| format!(", with the key in {name}"));
            let [at, key] = [at, key].map(Option::unwrap_or_default);
            let allows = format!("run `{cli}`{at}, and send chat text through it{key}");
            let program = settings.cli_path.iter().map(|path| self.resolve(path));
            return Some(self.with_script(allows, program));
        }
        let file = settings.api_key_file.as_ref();
        let file = file.map(|path| KeyFile::new(path, settings.api_key_field.clone()).to_string());
        let key = file.as_deref().or(settings.api_key_env.as_deref());
        let server = match (&settings.base_url, key) {
            (Some(url), _) => url.trim().trim_end_matches('/'),
            (None, Some(key)) if key != "OPENAI_API_KEY" => "the default server",
            _ if settings.name.is_some() && self.defaults_to_openai => OPENAI_URL,
            _ => return None,
        };
        let file =
            if file.is_some() && settings.api_key_field.is_none() { "the file " } else { "" };
        let with = key.map_or(String::new(), |key| format!(", with the key in {file}{key}"));
        Some(Grant::plain(format!("send chat text to {server}{with}{}", route(settings))))
    }
}

/// The proxy and the headers, in words. Without any there are none, so older approvals hold.
fn route(settings: &ModelConfig) -> String {
    let shown = |setting: &Setting| match setting {
        Setting::Text(text) => text.clone(),
        Setting::InFile { file, field } => KeyFile::new(file, Some(field.clone())).to_string(),
    };
    let proxy = settings.proxy.iter().map(|it| format!(", through the proxy {}", shown(it)));
    let headers = settings.extra_headers.iter().flatten();
    proxy
        .chain(headers.map(|(name, it)| format!(", with the header {name}: {}", shown(it))))
        .collect()
}

fn limit_grants(limits: &Limits, budget: Budget) -> impl Iterator<Item = Grant> {
    let all = |limits: &Limits, mut budget: Budget| {
        let caps = budget.caps().map(|(key, cap)| (key, *cap as f64));
        limits.looseness().into_iter().chain(caps)
    };
    let both = all(limits, budget).zip(all(&Limits::default(), Budget::default()));
    let looser = both.filter(|((_, value), (_, default))| value > default);
    looser.map(|((key, value), _)| Grant::limit(key, value))
}
