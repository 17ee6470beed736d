//! The one way to make an HTTP client.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::redirect::Policy;
use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A client for the server at `url`, or why TLS cannot be set up. Loopback takes no proxy.
pub fn client(url: &Url, redirects: Policy) -> Result<reqwest::Client, String> {
    let builder = builder(url)?.redirect(redirects);
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    builder.build().map_err(root_cause)
}

/// Like [`client`], with every request sent through `proxy`.
pub fn client_through(
    proxy: &Url,
    url: &Url,
    redirects: Policy,
) -> Result<reqwest::Client, String> {
    let builder = builder(if proxy.scheme() == "https" { proxy } else { url })?;
    let proxy = reqwest::Proxy::all(proxy.clone()).map_err(root_cause)?;
    builder.redirect(redirects).proxy(proxy).build().map_err(root_cause)
}

/// What every client starts from. It can speak the TLS that the server at `url` needs.
pub fn builder(url: &Url) -> Result<reqwest::ClientBuilder, String> {
    Ok(reqwest::Client::builder()
        .user_agent(concat!("skillopt/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls(url).map_err(|e| e.to_string())?)
        .connect_timeout(CONNECT_TIMEOUT)
        .referer(false))
}

/// Uses the host program's crypto provider if it has one, and installs none: the host may yet
/// want to. Plain HTTP works on a machine without root certificates.
fn tls(url: &Url) -> Result<ClientConfig, rustls::Error> {
    let provider = CryptoProvider::get_default().cloned();
    #[expect(deprecated, reason = "ring has no post-quantum keys, but is far lighter to build")]
    let provider = provider.unwrap_or_else(|| Arc::new(rustls::crypto::ring::default_provider()));
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let no_roots = builder.clone().with_root_certificates(RootCertStore::empty());
    let builder = match url.scheme() {
        "https" => builder.with_platform_verifier()?,
        _ if is_loopback(url) => no_roots,
        // The proxy on the way may speak TLS.
        _ => builder.with_platform_verifier().unwrap_or(no_roots),
    };
    Ok(builder.with_no_client_auth())
}

/// Whether `url` leads to this machine.
pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// A reply's body, unless it is longer than `most`.
pub async fn body(mut response: reqwest::Response, most: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
        if body.len() + chunk.len() > most {
            return Err(format!("the reply is larger than {} MB", most >> 20));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// What went wrong in the end, without the address, which may hold a password or a signature.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain =
        std::iter::successors(Some(&error as &dyn std::error::Error), |&error| error.source());
    chain.last().unwrap_or(&error).to_string()
}
