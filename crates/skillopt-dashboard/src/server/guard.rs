//! Lets in only the person who started the dashboard, and only from its own pages.

use std::sync::LazyLock;

use axum::extract::{Query, Request, State};
use axum::http::header::{self, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use skillopt_core::Error;

use super::Shared;
use crate::engine;
use crate::links::Links;

static POLICY: LazyLock<String> =
    LazyLock::new(|| engine::policy("'self'") + "; frame-ancestors 'none'");

#[derive(Deserialize)]
struct Pass {
    token: String,
}

pub(super) async fn admit(State(app): Shared, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, &app.links) {
        None => next.run(request).await,
        Some(why) => {
            let error = Error::invalid(why).with_hint(
                "open the whole address that `skillopt dashboard` printed; it is new at each launch",
            );
            app.trouble(StatusCode::FORBIDDEN, "This dashboard is private", &error, None)
        }
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
        (header::CACHE_CONTROL, "no-store"),
        // With `no-referrer`, our own forms would be sent with `Origin: null`.
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal(request: &Request, links: &Links) -> Option<&'static str> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST).unwrap_or_default();
    let given = Query::<Pass>::try_from_uri(request.uri()).ok();
    // Digests are compared, so that the time taken says nothing of the token.
    let is_known = |Query(pass): Query<Pass>| matches!(links, Links::Live { token } if Sha256::digest(token) == Sha256::digest(pass.token));
    if !is_loopback(host) {
        Some("it answers only to 127.0.0.1 and localhost")
    } else if text(header::ORIGIN)
        .is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
    {
        Some("the request came from another site")
    } else if !given.is_some_and(is_known) {
        Some("the address lacks this launch's token")
    } else {
        None
    }
}

/// Any other name may be a stranger's that resolves to us. Any port will do, for a forwarded one.
fn is_loopback(host: &str) -> bool {
    let named = host.parse::<Authority>().ok().filter(|_| !host.contains('@'));
    named.is_some_and(|named| {
        ["127.0.0.1", "localhost", "[::1]"].iter().any(|own| named.host().eq_ignore_ascii_case(own))
    })
}
