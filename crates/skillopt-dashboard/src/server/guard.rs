//! Lets in only the person who started the dashboard, and only from its own pages.

use std::sync::LazyLock;

use axum::extract::{Query, Request, State};
use axum::http::header::{self, HeaderValue};
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use serde::Deserialize;
use skillopt_core::Error;
use skillopt_model::http;
use skillopt_store::token;

use super::Shared;
use crate::engine;

static POLICY: LazyLock<String> =
    LazyLock::new(|| engine::policy("'self'") + "; frame-ancestors 'none'");

#[derive(Deserialize)]
struct Pass {
    token: String,
}

pub(super) async fn admit(State(app): Shared, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, &app.token) {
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

fn refusal(request: &Request, own: &str) -> Option<&'static str> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST).unwrap_or_default();
    let given = Query::<Pass>::try_from_uri(request.uri()).ok();
    // Any other name may be a stranger's that resolves to us. Any port will do, for a forwarded one.
    if !format!("http://{host}").parse().is_ok_and(|url| http::is_loopback(&url)) {
        Some("it answers only to this computer's own names, such as 127.0.0.1 and localhost")
    } else if text(header::ORIGIN)
        .is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
    {
        Some("the request came from another site")
    } else if !given.is_some_and(|Query(pass)| token::matches(own, &pass.token)) {
        Some("the address lacks this launch's token")
    } else {
        None
    }
}
