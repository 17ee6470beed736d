//! The endpoint on a bot's machine. No request names a file: each gets what the registry there
//! allows, without its secrets.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use serde::Serialize;
use skillopt_store::{Error, ErrorKind, Result, fs, token};
use tokio::net::TcpListener;

use crate::Supervisor;
use crate::inbox::Slot;
use crate::plan::Plan;
use crate::source::Local;
use crate::source::MAX_BODY_BYTES;

const MIN_TOKEN_CHARS: usize = 16;

/// A bot's registered files and its inbox, offered over HTTP to whoever has the token.
pub struct Endpoint {
    listener: TcpListener,
    served: Served,
    token_file: PathBuf,
}

struct Served {
    bot: Local,
    token: String,
}

type Shared = State<Arc<Served>>;

impl Supervisor {
    /// Opens the endpoint of a bot on this machine. Its token is made at the first start.
    pub async fn endpoint(&self, bot: &str, address: SocketAddr) -> Result<Endpoint> {
        let bot = self.local(self.registry.bot(bot)?)?;
        let folder = crate::state::State::folder(&self.registry.dir, &bot.bot.name);
        let token_file = folder.join("token");
        if !token_file.exists() {
            fs::create_private_dir(&folder)?;
            fs::write_atomic(&token_file, format!("{}\n", token::generate()).as_bytes())?;
        }
        let token = fs::read_text(&token_file)?.unwrap_or_default().trim().to_owned();
        if token.len() < MIN_TOKEN_CHARS {
            let error =
                Error::invalid(format!("a token needs {MIN_TOKEN_CHARS} characters or more"));
            return Err(error
                .in_file(token_file)
                .with_hint("remove the file, and a new one is made"));
        }
        bot.inbox.create()?;
        let listener = TcpListener::bind(address).await.map_err(|e| {
            Error::new(ErrorKind::Io, format!("cannot listen on {address}: {e}"))
                .with_hint("choose another address with --listen")
        })?;
        Ok(Endpoint { listener, served: Served { bot, token }, token_file })
    }
}

impl Endpoint {
    /// Where it listens.
    pub fn address(&self) -> Result<SocketAddr> {
        self.listener.local_addr().map_err(|e| Error::new(ErrorKind::Io, e.to_string()))
    }

    /// The file that holds its token.
    pub fn token_file(&self) -> &std::path::Path {
        &self.token_file
    }

    /// Answers requests until the future is dropped.
    pub async fn serve(self) -> Result<()> {
        let served = Arc::new(self.served);
        let of_bot = Router::new()
            .route("/files", get(|served, bot| answer(served, bot, Local::snapshot)))
            .route("/history", post(history))
            .route("/inbox", get(|served, bot| answer(served, bot, |bot| bot.inbox.mail())))
            .route("/inbox/request", delete(|served, bot| remove(served, bot, Slot::Request)))
            .route("/inbox/ack", delete(|served, bot| remove(served, bot, Slot::Ack)))
            .route(
                "/inbox/trigger",
                get(trigger).put(deliver).delete(|served, bot| remove(served, bot, Slot::Trigger)),
            );
        let routes = Router::new()
            .nest("/v1/bots/{bot}", of_bot)
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn_with_state(served.clone(), admit))
            .with_state(served);
        let ended = axum::serve(self.listener, routes).await;
        ended.map_err(|e| Error::new(ErrorKind::Io, format!("the endpoint failed: {e}")))
    }
}

async fn admit(State(served): Shared, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match given.and_then(|value| value.strip_prefix("Bearer ")) {
        Some(given) if token::matches(&served.token, given) => next.run(request).await,
        _ => StatusCode::UNAUTHORIZED.into_response(),
    }
}

async fn answer<T: Serialize>(
    State(served): Shared,
    Path(name): Path<String>,
    work: impl FnOnce(&Local) -> Result<T> + Send + 'static,
) -> Response {
    if name != served.bot.bot.name {
        return (StatusCode::NOT_FOUND, "this endpoint serves another bot").into_response();
    }
    let work = move || work(&served.bot).map(|reply| serde_json::json!(reply).to_string());
    match tokio::task::spawn_blocking(work).await {
        Ok(Ok(reply)) => ([(header::CONTENT_TYPE, "application/json")], reply).into_response(),
        Ok(Err(error)) => (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn history(served: Shared, bot: Path<String>, cursor: Bytes) -> Response {
    let unreadable = |e| Error::invalid(format!("the cursor cannot be read: {e}"));
    answer(served, bot, move |bot| bot.news(&serde_json::from_slice(&cursor).map_err(unreadable)?))
        .await
}

async fn trigger(served: Shared, bot: Path<String>) -> Response {
    answer(served, bot, |bot| bot.inbox.read(Slot::Trigger)).await
}

async fn deliver(served: Shared, bot: Path<String>, plan: String) -> Response {
    answer(served, bot, move |bot| {
        Plan::parse(&plan).and_then(|_| bot.inbox.write(Slot::Trigger, &plan))
    })
    .await
}

async fn remove(served: Shared, bot: Path<String>, slot: Slot) -> Response {
    answer(served, bot, move |bot| bot.inbox.remove(slot)).await
}
