//! What a config may do unattended only once a person has approved it.
//!
//! Agents and cloned repositories can write `skillopt.toml` and `SOUL.md`, so approvals are kept
//! outside the workspace.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillopt_base::fs;
use skillopt_base::model::KeyFile;
use skillopt_base::text::{count, digest, one_line};

use crate::config::{self, Budget, ModelConfig, Retention};
use crate::heartbeat::Part;
use crate::metric::Method;
use crate::models::OPENAI_URL;
use crate::{Error, Limits, Result, Workspace};

const FORMAT: u64 = 1;

/// A command, a model server, or a limit that is looser than its default.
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

    /// Whether it is a limit. Until one is approved its default holds; anything else stops the work.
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
pub(crate) struct Approved {
    v: u64,
    /// For whoever reads the file.
    workspace: String,
    grants: BTreeMap<String, Option<f64>>,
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

    /// Approves `grants`, which a person was shown, in place of all earlier ones.
    pub fn approve(&self, workspace: &Workspace, grants: &[Grant]) -> Result<()> {
        let Some((dir, file)) = self.dir.as_ref().zip(self.file(workspace)) else {
            let error = Error::invalid("there is no home folder to keep the approval in");
            return Err(error.with_hint("set HOME"));
        };
        fs::create_private_dir(dir)?;
        if let Err(error) = self.read(workspace)
            && error.kind() == crate::ErrorKind::NewerFormat
        {
            return Err(error);
        }
        let grants = grants.iter().map(|grant| (grant.id.clone(), grant.looseness)).collect();
        let root = workspace.root().display().to_string();
        fs::write_json(&file, &Approved { v: FORMAT, workspace: root, grants })?;
        // The next beat finds whatever is still wrong.
        workspace.remember_if_beating(|memory| memory.mend(Part::Setup))
    }

    /// The workspace's grants that are not approved.
    pub fn missing(&self, workspace: &Workspace) -> Result<Vec<Grant>> {
        let (approved, mut grants) = (self.read(workspace)?, workspace.grants()?);
        grants.retain(|grant| approved.grants.get(&grant.id).is_none_or(|&a| a < grant.looseness));
        Ok(grants)
    }

    /// The workspace for unattended work: its limits are no looser than was approved. It is an
    /// error if a command or a server is not approved.
    #[doc(hidden)]
    pub fn require(&self, workspace: &Workspace) -> Result<Workspace> {
        let mut missing = self.missing(workspace)?;
        missing.retain(|grant| !grant.is_limit());
        if !missing.is_empty() {
            let error = unapproved(workspace, &missing, "no round runs unattended");
            return Err(error.in_file(workspace.root().join(config::FILE_NAME)));
        }
        let (approved, mut workspace) = (self.read(workspace)?, self.for_recording(workspace));
        for ((name, cap), (_, default)) in
            workspace.config.budget.caps().into_iter().zip(Budget::default().caps())
        {
            *cap = (*cap).min(approved.limit(name).map_or(*default, |most| most as u64));
        }
        workspace.approved = Some(approved);
        Ok(workspace)
    }

    /// The workspace for storing cases unattended: until all is approved, it archives old cases
    /// rather than delete them.
    #[doc(hidden)]
    pub fn for_recording(&self, workspace: &Workspace) -> Workspace {
        let mut held = workspace.clone();
        if held.config.retention.delete {
            held.config.retention.delete = self.missing(workspace) == Ok(Vec::new());
        }
        held
    }

    fn file(&self, workspace: &Workspace) -> Option<PathBuf> {
        let name = digest([workspace.root().as_os_str().as_encoded_bytes()]);
        Some(self.dir.as_ref()?.join(format!("{name}.json")))
    }

    fn read(&self, workspace: &Workspace) -> Result<Approved> {
        let Some(file) = self.file(workspace) else { return Ok(Approved::default()) };
        Ok(fs::read_json(&file, FORMAT)?.unwrap_or_default())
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

    /// `limits`, but none looser than its default or than was approved.
    pub(crate) fn hold(&self, limits: Limits) -> Limits {
        let default = Limits::default();
        let least_cases = self.limit("min_cases").map_or(default.min_cases, |n| -n as usize);
        let most_rounds =
            self.limit("max_rounds_per_day").map_or(default.max_rounds_per_day, |n| n as u32);
        Limits {
            min_cases: limits.min_cases.max(least_cases),
            max_drop: limits.max_drop.min(self.limit("max_drop").unwrap_or(default.max_drop)),
            max_rounds_per_day: limits.max_rounds_per_day.min(most_rounds),
            ..limits
        }
    }
}

impl Workspace {
    /// Whether retention deletes rather than archives.
    #[doc(hidden)]
    pub fn deletes_old_cases(&self) -> bool {
        self.config.retention.delete
    }

    /// All in `skillopt.toml` and `SOUL.md` that unattended work needs an approval for.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        let (config, mut grants) = (&self.config, self.more_grants.clone());
        grants
            .extend(config.model.roles().iter().filter_map(|settings| self.model_grant(settings)));
        if config.retention.delete {
            let Retention { max_cases, max_age_days, keep_newest, .. } = config.retention;
            let allows = format!(
                "delete a skill's cases beyond {max_cases}, and beyond {keep_newest} once they are \
                 {max_age_days} days old"
            );
            grants.push(Grant { looseness: Some(0.0), ..Grant::plain(allows) });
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
        let mut seen = std::collections::HashSet::new();
        grants.retain(|grant| seen.insert(grant.id.clone()));
        for grant in &mut grants {
            grant.allows = one_line(&self.redactor.text(&grant.allows));
        }
        Ok(grants)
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
            let allows =
                format!("run `{cli}`{}, and send chat text through it", at.unwrap_or_default());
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
        Some(Grant::plain(format!("send chat text to {server}{with}")))
    }
}

fn limit_grants(limits: &Limits, mut budget: Budget) -> Vec<Grant> {
    let looseness = |limits: &Limits| {
        [-(limits.min_cases as f64), limits.max_drop, limits.max_rounds_per_day.into()]
    };
    let words = [
        ("min_cases", format!("decide on as few as {}", count(limits.min_cases, "case"))),
        ("max_drop", format!("allow a drop of {}%", (limits.max_drop * 1e4).round() / 100.0)),
        ("max_rounds_per_day", format!("run {} rounds a day", limits.max_rounds_per_day)),
    ];
    let values = looseness(limits).into_iter().zip(looseness(&Limits::default()));
    let mut all: Vec<_> = words.into_iter().zip(values).collect();
    for ((name, cap), (_, default)) in budget.caps().into_iter().zip(Budget::default().caps()) {
        let allows = format!("spend {cap} {}", name.replace('_', " "));
        all.push(((name, allows), (*cap as f64, *default as f64)));
    }
    let looser = all.into_iter().filter(|(_, (value, default))| value > default);
    looser
        .map(|((id, allows), (value, _))| Grant { allows, id: id.into(), looseness: Some(value) })
        .collect()
}
