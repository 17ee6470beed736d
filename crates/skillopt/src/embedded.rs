//! The embedded model, loaded at its first call so that a skipped round downloads nothing.

use std::sync::Arc;

use skillopt_core::Result;
use skillopt_core::model::Model;

#[cfg(not(feature = "embedded"))]
pub fn model(_: Option<&str>) -> Result<Arc<dyn Model>> {
    use skillopt_core::{Error, ErrorKind};
    Err(Error::new(ErrorKind::Model, "this build has no embedded model")
        .with_hint("set OPENAI_BASE_URL and SKILLOPT_MODEL, or build with the `embedded` feature"))
}

/// `name` is a Hugging Face repository or a GGUF file.
#[cfg(feature = "embedded")]
pub fn model(name: Option<&str>) -> Result<Arc<dyn Model>> {
    Ok(Arc::new(lazy::Lazy::new(name)?))
}

/// Whether the default model's first call would download it.
pub fn needs_download() -> bool {
    #[cfg(feature = "embedded")]
    return !lazy::is_default_cached();
    #[cfg(not(feature = "embedded"))]
    false
}

/// What the default model can take, and what an unknown one is taken for until it is downloaded.
pub fn profile() -> skillopt_core::model::Profile {
    let mut profile = skillopt_core::model::Profile::default();
    (profile.context_tokens, profile.concurrency) = (4_096, 1);
    (profile.compact, profile.tools) = (true, false);
    profile
}

#[cfg(feature = "embedded")]
mod lazy {
    use std::path::{Path, PathBuf};

    use indicatif::DecimalBytes;
    use skillopt_core::model::{Model, ModelError, ModelErrorKind, Profile, Reply, Request};
    use skillopt_core::{Error, Result, async_trait};
    use skillopt_local::{DEFAULT_REPO, LocalModel, Options, Progress, Source};
    use tokio::sync::OnceCell;

    use crate::progress;

    pub struct Lazy {
        name: String,
        options: Options,
        profile: Profile,
        loaded: OnceCell<Result<LocalModel>>,
    }

    fn variable(name: &str) -> Option<String> {
        std::env::var(name).ok().filter(|value| !value.is_empty())
    }

    fn cache_dir() -> Result<PathBuf> {
        let usual =
            variable("XDG_CACHE_HOME").or_else(|| variable("LOCALAPPDATA")).map(PathBuf::from);
        let usual = usual.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let dir =
            variable("SKILLOPT_CACHE").map(PathBuf::from).or(usual.map(|d| d.join("skillopt")));
        dir.map(|dir| dir.join("models")).ok_or_else(|| {
            Error::invalid("there is no home folder to keep the model in")
                .with_hint("name a folder in SKILLOPT_CACHE")
        })
    }

    /// A round is planned before its first call downloads the model.
    fn expected(name: &str) -> Profile {
        let mut profile = super::profile();
        if name == "HuggingFaceTB/SmolLM3-3B" {
            (profile.context_tokens, profile.compact, profile.tools) = (10_912, false, true);
        }
        profile
    }

    impl Lazy {
        pub fn new(name: Option<&str>) -> Result<Self> {
            let name = name.unwrap_or(DEFAULT_REPO);
            let (name, source) =
                match Path::new(name).file_name().filter(|_| name.ends_with(".gguf")) {
                    Some(file) => (file.to_string_lossy().into(), Source::File(name.into())),
                    None => (name.to_owned(), Source::Hub(name.into())),
                };
            let mut options = Options::new(source, cache_dir()?);
            (options.endpoint, options.token) = (variable("HF_ENDPOINT"), variable("HF_TOKEN"));
            let profile = LocalModel::cached_profile(&options).unwrap_or_else(|| expected(&name));
            Ok(Self { name, options, profile, loaded: OnceCell::new() })
        }
    }

    pub fn is_default_cached() -> bool {
        Lazy::new(None).is_ok_and(|it| LocalModel::is_cached(&it.options))
    }

    #[async_trait]
    impl Model for Lazy {
        fn name(&self) -> &str {
            &self.name
        }

        fn profile(&self) -> Profile {
            self.profile
        }

        async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
            let cache = self.options.cache_dir.clone();
            let load = || LocalModel::load(self.options.clone(), move |step| show(step, &cache));
            match self.loaded.get_or_init(load).await {
                Ok(model) => model.complete(request).await,
                Err(error) => Err(ModelError::new(ModelErrorKind::Setup, error.to_string())
                    .with_hint(error.hint().unwrap_or("check [model] in skillopt.toml"))),
            }
        }
    }

    fn show(step: Progress, cache: &Path) {
        match step {
            Progress::Waiting => {
                progress::say("Waiting for another process that fetches the model")
            }
            Progress::WillDownload { repo, total, resumed } => progress::say(&format!(
                "Downloading {repo} from Hugging Face, once: {} of {} to go, into {}",
                DecimalBytes(total - resumed),
                DecimalBytes(total),
                cache.display()
            )),
            Progress::Downloading { done, total } => progress::bytes("Downloading", done, total),
            Progress::Verifying => progress::say("Checking the download"),
            Progress::Converting { done, total } => progress::bytes("Quantising", done, total),
            _ => progress::say("Loading the model"),
        }
    }
}
