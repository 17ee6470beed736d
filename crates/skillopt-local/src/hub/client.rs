//! Requests for the files of one repository.

use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, ETAG, LOCATION, RANGE};
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use skillopt_model::http;
use skillopt_store::{Error, ErrorKind, Result};

use crate::options::Options;

const HUGGING_FACE: &str = "https://huggingface.co";
const MAX_SMALL_FILE: usize = 64 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Client {
    pub repo: String,
    endpoint: Url,
    token: Option<String>,
    /// Follows redirects, and drops the token when one leaves the host.
    following: reqwest::Client,
    direct: reqwest::Client,
}

/// What the server says of a large file.
pub(super) struct Remote {
    pub size: u64,
    /// Changes when the file does. Hugging Face uses the SHA-256 of a large file.
    pub etag: Option<String>,
}

impl Client {
    pub fn new(repo: &str, options: &Options) -> Result<Self> {
        fn given(value: &Option<String>) -> Option<&str> {
            value.as_deref().map(str::trim).filter(|value| !value.is_empty())
        }
        let endpoint = Url::parse(given(&options.endpoint).unwrap_or(HUGGING_FACE)).ok();
        let endpoint = endpoint.filter(|url| matches!(url.scheme(), "http" | "https"));
        let endpoint = endpoint.ok_or_else(|| {
            Error::invalid("the Hugging Face endpoint is not a web address")
                .with_hint(format!("set HF_ENDPOINT to one like {HUGGING_FACE}, or unset it"))
        })?;
        let token = given(&options.token).map(str::to_owned);
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::invalid("the Hugging Face token has characters that no token has")
                .with_hint("copy it into HF_TOKEN again, or unset it"));
        }
        // A mirror on plain HTTP may still redirect to storage on HTTPS.
        let mut storage = endpoint.clone();
        let _ = storage.set_scheme("https");
        let client = |redirects| {
            let builder = http::builder(&storage).or_else(|_| http::builder(&endpoint));
            let built = builder.and_then(|it| {
                it.read_timeout(READ_TIMEOUT).redirect(redirects).build().map_err(http::root_cause)
            });
            built.map_err(|cause| {
                Error::new(ErrorKind::Io, format!("cannot set up HTTPS: {cause}"))
                    .with_hint("check that the system's CA certificates are installed")
            })
        };
        let (following, direct) = (client(Policy::default())?, client(Policy::none())?);
        Ok(Self { repo: repo.into(), endpoint, token, following, direct })
    }

    /// The whole of a small file, or `None` if the repository has no such file.
    pub async fn small(&self, file: &str) -> Result<Option<Vec<u8>>> {
        let response = self.get(file, 0).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        self.require_success(file, response.status())?;
        http::body(response, MAX_SMALL_FILE).await.map(Some).map_err(|why| self.failure(why))
    }

    /// Asks for a file from byte `start` on. The server may ignore that, and send all of it.
    pub async fn get(&self, file: &str, start: u64) -> Result<Response> {
        let mut request = self.request(&self.following, Method::GET, self.url(file));
        if start > 0 {
            request = request.header(RANGE, format!("bytes={start}-"));
        }
        request.send().await.map_err(|e| self.unreachable(e))
    }

    /// Hugging Face describes a large file in its redirect to storage, whose own ETag can look
    /// like a SHA-256 without being one. So redirects are followed by hand.
    pub async fn describe(&self, file: &str) -> Result<Remote> {
        let (mut url, mut etag) = (self.url(file), None);
        for _ in 0..10 {
            let request = self.request(&self.direct, Method::HEAD, url.clone());
            let response = request.send().await.map_err(|e| self.unreachable(e))?;
            let header = |name: &str| response.headers().get(name)?.to_str().ok();
            let tag = |name| Some(header(name)?.trim_start_matches("W/").trim_matches('"').into());
            let size = |name| header(name)?.parse().ok();
            etag = etag.or_else(|| tag("x-linked-etag"));
            if let Some(size) = size("x-linked-size") {
                return Ok(Remote { size, etag });
            }
            let next = header(LOCATION.as_str()).and_then(|location| url.join(location).ok());
            if let Some(next) = next.filter(|_| response.status().is_redirection()) {
                url = next;
                continue;
            }
            self.require_success(file, response.status())?;
            let etag = etag.or_else(|| tag(ETAG.as_str()).filter(|_| self.is_home(&url)));
            let size = size(CONTENT_LENGTH.as_str());
            let size = size.ok_or_else(|| self.failure(format!("no size is given for {file}")))?;
            return Ok(Remote { size, etag });
        }
        Err(self.failure(format!("{file} is redirected without end")))
    }

    pub fn require_success(&self, file: &str, status: StatusCode) -> Result<()> {
        let repo = &self.repo;
        match status {
            _ if status.is_success() => Ok(()),
            StatusCode::NOT_FOUND => Err(self.missing(file)),
            // Hugging Face also says 401 of a repository that does not exist.
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let cause = format!("{} refuses to send {repo} ({status})", self.host());
                Err(Error::new(ErrorKind::NotFound, cause).with_hint(
                    "check the name; for a gated or private model, set HF_TOKEN to a token with \
                     access to it",
                ))
            }
            _ => Err(self.failure(format!("the request for {file} got {status}"))),
        }
    }

    pub fn missing(&self, file: &str) -> Error {
        let cause = format!("{} has no {file} for {}", self.host(), self.repo);
        Error::new(ErrorKind::NotFound, cause).with_hint(
            "check the name; if the repository holds GGUF files, download one and name that",
        )
    }

    pub fn unreachable(&self, error: reqwest::Error) -> Error {
        self.failure(http::root_cause(error))
    }

    pub fn failure(&self, why: String) -> Error {
        let cause = format!("cannot download {} from {}: {why}", self.repo, self.host());
        Error::new(ErrorKind::Io, cause).with_hint(
            "check the connection and try again: the download resumes. HF_ENDPOINT names a mirror",
        )
    }

    fn host(&self) -> &str {
        self.endpoint.host_str().unwrap_or_default()
    }

    fn is_home(&self, url: &Url) -> bool {
        url.origin() == self.endpoint.origin()
    }

    fn url(&self, file: &str) -> Url {
        let mut url = self.endpoint.clone();
        let base = self.endpoint.path().trim_end_matches('/');
        url.set_path(&format!("{base}/{}/resolve/main/{file}", self.repo));
        url
    }

    fn request(&self, client: &reqwest::Client, method: Method, url: Url) -> RequestBuilder {
        match self.token.as_ref().filter(|_| self.is_home(&url)) {
            Some(token) => client.request(method, url).bearer_auth(token),
            None => client.request(method, url),
        }
    }
}
