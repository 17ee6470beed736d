//! Where requests go, with which credentials, and how both are kept from going anywhere else.

use async_openai::config::Config;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use skillopt_store::text::one_line;
use skillopt_store::{Error, ErrorKind, Result};

use super::Endpoint;

const MAX_REDIRECTS: usize = 3;
const MAX_QUOTED_CHARS: usize = 400;

/// A server's address and key. It stands in for async-openai's `OpenAIConfig`, which would fill
/// itself from the `OPENAI_*` variables.
#[derive(Clone)]
pub(super) struct Target {
    base: Url,
    proxy: Option<Url>,
    shown: String,
    key: SecretString,
    headers: HeaderMap,
    /// Longest first, since one may contain another.
    secrets: Vec<SecretString>,
}

impl Target {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        let base = parse(&endpoint.base_url)?;
        let mut headers = HeaderMap::new();
        if let Some(key) = endpoint.key() {
            headers
                .insert(AUTHORIZATION, bearer(key).map_err(|e| e.with_hint(endpoint.key_hint()))?);
        }
        let key = endpoint.key().unwrap_or_default();
        let proxy = endpoint.proxy.as_deref().map(parse_proxy).transpose()?;
        let mut hidden = secrets(&base, key);
        hidden.extend(proxy.iter().flat_map(|proxy| secrets(proxy, "")));
        for (name, value) in &endpoint.extra_headers {
            let (name, sent) = header(name, value)?;
            headers.insert(name, sent);
            // Not the scheme of a credential, or a value as plain as `true`.
            hidden.extend(value.split(' ').filter(|word| word.len() >= 8).map(SecretString::from));
        }
        hidden.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        Ok(Self { shown: show(&base), key: key.into(), secrets: hidden, headers, base, proxy })
    }

    pub fn has_proxy(&self) -> bool {
        self.proxy.is_some()
    }

    /// The address, fit for a message.
    pub fn shown(&self) -> &str {
        &self.shown
    }

    pub fn ends_in_v1(&self) -> bool {
        self.base.path().ends_with("/v1")
    }

    /// Where a redirect points, fit for a message.
    pub fn show_redirect(&self, location: &str) -> Option<String> {
        self.base.join(location).ok().map(|url| self.quote(&show(&url)))
    }

    /// A server's words as one short line, without any credential that it echoed.
    pub fn quote(&self, said: &str) -> String {
        let hide =
            |text: String, secret: &SecretString| text.replace(secret.expose_secret(), "***");
        let said = one_line(&self.secrets.iter().fold(said.to_owned(), hide));
        // Servers also echo keys with only the middle starred out.
        let words =
            said.split(' ').map(|word| if word.contains("***") { "[hidden]" } else { word });
        let mut said = words.collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = said.char_indices().nth(MAX_QUOTED_CHARS) {
            said.replace_range(end.., "…");
        }
        said
    }

    pub fn http_client(&self) -> Result<reqwest::Client> {
        let redirects = Policy::custom(redirect);
        match &self.proxy {
            Some(proxy) => crate::http::client_through(proxy, &self.base, redirects),
            None => crate::http::client(&self.base, redirects),
        }
        .map_err(no_tls)
    }
}

impl Config for Target {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, path: &str) -> String {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url.into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        &self.shown
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

/// A server's base URL. It is displayed without its user, password and query.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(Url);

impl Address {
    /// Reads a base URL.
    pub fn parse(base_url: &str) -> Result<Self> {
        parse(base_url).map(Self)
    }

    /// Whether both have the same scheme, host and port.
    pub fn is_same_server(&self, other: &Self) -> bool {
        self.0.origin() == other.0.origin()
    }

    /// Whether the server is on this machine.
    pub fn is_local(&self) -> bool {
        crate::http::is_loopback(&self.0)
    }

    /// Whether the URL itself may hold a credential.
    pub fn has_secret(&self) -> bool {
        !secrets(&self.0, "").is_empty()
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&show(&self.0))
    }
}

/// Reads a base URL. An error does not quote it, since it may hold a password.
pub(super) fn parse(base_url: &str) -> Result<Url> {
    let url =
        Url::parse(base_url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        Error::invalid("the model's `base_url` is not an http:// or https:// address")
            .with_hint("set `base_url` in skillopt.toml, as in \"http://127.0.0.1:11434/v1\"")
    })?;
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
    url.set_path(&path);
    url.set_fragment(None);
    Ok(url)
}

/// Reads a proxy's address, which may hold a password too. A bare `host:port` is an HTTP proxy.
pub(super) fn parse_proxy(proxy: &str) -> Result<Url> {
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", proxy.trim())).ok().filter(Url::has_host);
    url.filter(|url| matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h")).ok_or_else(
        || {
            Error::invalid("the model's `proxy` is not an http://, https:// or socks5:// address")
                .with_hint("set `proxy` in skillopt.toml, as in \"http://127.0.0.1:7890\"")
        },
    )
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let pair = HeaderName::try_from(name).ok().zip(HeaderValue::from_str(value.trim()).ok());
    let (name, mut value) = pair.ok_or_else(|| {
        Error::invalid(format!(
            "the header `{}` has a character that no header has",
            one_line(name)
        ))
        .with_hint("fix it in `extra_headers` in skillopt.toml")
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// `url` without its user, password and query.
pub(super) fn show(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

fn bearer(key: &str) -> Result<HeaderValue> {
    let header = HeaderValue::from_str(&format!("Bearer {key}")).ok().filter(|_| key.is_ascii());
    let mut header = header.ok_or_else(|| {
        Error::invalid("the model's key has a line break or another character that no key has")
    })?;
    header.set_sensitive(true);
    Ok(header)
}

/// The credentials that a server could echo. Very short ones would match ordinary words.
fn secrets(url: &Url, key: &str) -> Vec<SecretString> {
    let login = [url.username(), url.password().unwrap_or_default()];
    let query = url.query().unwrap_or_default().split('&');
    let written = query.filter(|pair| !pair.starts_with("api-version="));
    let written = written.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
    let mut secrets = vec![key.to_owned()];
    if login != ["", ""] {
        let pair: Vec<u8> = percent_decode_str(&login.join(":")).collect();
        secrets.push(BASE64_STANDARD.encode(pair));
    }
    for part in login.into_iter().chain(written) {
        secrets.push(part.into());
        secrets.push(percent_decode_str(part).decode_utf8_lossy().into());
    }
    secrets.retain(|secret| secret.len() >= 4);
    secrets.into_iter().map(SecretString::from).collect()
}

/// Follows only a redirect that stays on the same server and repeats the request as it was.
fn redirect(attempt: Attempt<'_>) -> Action {
    let repeats =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if repeats && stays && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

fn no_tls(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Model, format!("cannot set up HTTPS: {cause}"))
        .with_hint("install the system's root certificates, or name a bundle in SSL_CERT_FILE")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_is_loopback() {
        let loopback =
            |host| crate::http::is_loopback(&parse(&format!("http://{host}:1/v1")).unwrap());
        for host in ["LOCALHOST", "a.localhost", "127.0.0.2", "0.0.0.0", "[::1]", "[::ffff:7f00:1]"]
        {
            assert!(loopback(host), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "192.0.2.1"] {
            assert!(!loopback(host), "{host}");
        }
    }
}
