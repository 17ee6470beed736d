//! Serves the pages on loopback. GET only reads; each action is a POST to the page that offers it.

mod actions;
mod guard;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{Form, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Router, middleware};
use skillopt_core::view::StatusReader;
use skillopt_core::{Error, ErrorKind, Result};
use skillopt_store::token;
use tokio::net::TcpListener;

use self::actions::{Asked, Done};
use crate::engine::{Engine, Frame};
use crate::links::{Links, Options, Place};
use crate::pages::{self, View};
use crate::sources::{Present, Sources};

/// A dashboard that has its port.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: Arc<App>,
}

struct App {
    sources: Sources,
    present: Present,
    engine: Engine,
    token: String,
    links: Links,
    surveyor: StatusReader,
    /// What each action did. Holding it also makes actions take turns.
    done: Mutex<Vec<Done>>,
}

impl Server {
    /// Reads the workspace once, and takes `port` on 127.0.0.1. Port 0 is any free one.
    pub async fn bind(sources: Sources, port: u16) -> Result<Self> {
        let refused = |e: std::io::Error| {
            Error::new(ErrorKind::Io, format!("cannot listen on port {port}: {e}"))
                .with_hint("name another with --port, or leave that out to take a free one")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
        let (address, surveyor) =
            (listener.local_addr().map_err(refused)?, StatusReader::default());
        let present = sources.present()?;
        if present.skills {
            surveyor.survey(&(sources.workspace)()?)?;
        }
        let token = token::generate();
        let app = App {
            engine: Engine::new(true, true, sources.folders.clone()),
            sources,
            present,
            links: Links::Live { token: token.clone() },
            token,
            surveyor,
            done: Mutex::default(),
        };
        Ok(Self { listener, address, app: Arc::new(app) })
    }

    /// The first page's address, with this launch's token.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.app.links.to(&self.app.home()))
    }

    /// Answers requests until the process ends.
    pub async fn run(self) -> Result<()> {
        let served = axum::serve(self.listener, routes(self.app)).await;
        served.map_err(|e| Error::new(ErrorKind::Io, format!("the dashboard stopped: {e}")))
    }
}

type Shared = State<Arc<App>>;

fn routes(app: Arc<App>) -> Router {
    let round =
        get(|app, Path((name, number)), options| show(app, Place::Round(name, number), options))
            .post(|app, Path((name, number)), options, asked| {
                act(app, Place::Round(name, number), options, asked)
            });
    let cases = get(|app, Path(name), options| show(app, Place::Cases(name), options))
        .post(|app, Path(name), options, asked| act(app, Place::Cases(name), options, asked));
    let bot = get(|app, Path(name), options| show(app, Place::Bot(name), options))
        .post(|app, Path(name), options, asked| act(app, Place::Bot(name), options, asked));
    Router::new()
        .route(
            "/",
            get(front).post(|app, options, asked| act(app, Place::Overview, options, asked)),
        )
        .route(
            "/skills/{name}",
            get(|app, Path(name), options| show(app, Place::Skill(name), options)),
        )
        .route("/skills/{name}/cases", cases)
        .route("/skills/{name}/rounds/{number}", round)
        .route("/bots", get(|app, options| show(app, Place::Bots, options)))
        .route("/bots/{name}", bot)
        .route("/specs", get(|app, options| show(app, Place::Specs, options)))
        .route("/specs/{id}", get(|app, Path(id), options| show(app, Place::SpecRun(id), options)))
        .layer(middleware::map_response_with_state(app.clone(), as_page))
        .layer(middleware::from_fn_with_state(app.clone(), guard::admit))
        .with_state(app)
}

async fn front(app: Shared, options: Query<Options>) -> Response {
    match app.home() {
        Place::Overview => show(app, Place::Overview, options).await,
        home => Redirect::to(&app.links.to(&home)).into_response(),
    }
}

/// Puts a page in the place of the framework's bare refusal of an address or a form.
async fn as_page(State(app): Shared, response: Response) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    let is_page = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    let (title, cause) = match response.status() {
        status if is_page || !status.is_client_error() => return response,
        StatusCode::NOT_FOUND => ("Not found", "there is no such page"),
        _ => ("Not understood", "no page of the dashboard makes such a request"),
    };
    app.trouble(response.status(), title, &Error::invalid(cause), Some(app.links.to(&app.home())))
}

async fn show(State(app): Shared, place: Place, Query(options): Query<Options>) -> Response {
    off_thread(move || match app.document(&place, &options) {
        Ok(html) => Html(html).into_response(),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            app.failed("Not found", &error, app.links.to(&app.home()))
        }
        Err(error) => app.failed("This page cannot be shown", &error, app.links.to(&app.home())),
    })
    .await
}

async fn act(
    State(app): Shared,
    place: Place,
    Query(options): Query<Options>,
    Form(asked): Form<Asked>,
) -> Response {
    off_thread(move || {
        let mut done = app.done.lock().unwrap_or_else(PoisonError::into_inner);
        match asked.carry_out(&app.sources, &place, &options, &done) {
            Ok(deed) => {
                // A case that is still there stays open, and the page goes back to it.
                let (id, case) =
                    if deed.deleted.is_some() { (None, None) } else { (options.id, options.case) };
                let anchor = if case.is_some() { "#labelled" } else { "" };
                let next = Options { done: Some(done.len()), id, case, seen: None, ..options };
                done.push(deed);
                Redirect::to(&(app.links.with(&place, &next) + anchor)).into_response()
            }
            Err(error) => {
                let back = app.links.with(&place, &options.filters());
                app.failed("That could not be done", &error, back)
            }
        }
    })
    .await
}

/// Pages read files, which must not hold up other requests.
async fn off_thread(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl App {
    fn home(&self) -> Place {
        match self.present {
            Present { skills: true, .. } => Place::Overview,
            Present { bots: true, .. } => Place::Bots,
            _ => Place::Specs,
        }
    }

    fn view(&self) -> View<'_> {
        View { sources: &self.sources, engine: &self.engine, links: &self.links, chat: true }
    }

    fn document(&self, place: &Place, options: &Options) -> Result<String> {
        let view = self.view();
        let page_body = view.page(place, options, &self.surveyor)?;
        let done = |at: usize| Some(self.done.lock().ok()?.get(at)?.message.clone());
        let refresh = page_body.refresh.filter(|_| !options.paused);
        let paused = Options { paused: true, ..options.filters() };
        let frame = Frame {
            title: page_body.title.clone(),
            done: options.done.and_then(done),
            refresh,
            pause: refresh.map(|_| self.links.with(place, &paused)),
            ..view.frame(self.present, Some(place))
        };
        self.engine.document(&frame, vec![page_body])
    }

    fn failed(&self, title: &str, error: &Error, back: String) -> Response {
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        self.trouble(status, title, error, Some(back))
    }

    /// Without `back` the page has no link at all, and so gives away no token.
    fn trouble(
        &self,
        status: StatusCode,
        title: &str,
        error: &Error,
        back: Option<String>,
    ) -> Response {
        let frame =
            back.as_ref().map(|_| self.view().frame(self.present, None)).unwrap_or_default();
        let frame = Frame { title: title.into(), ..frame };
        let page_body = pages::trouble(&self.engine, title, error, back);
        match page_body.and_then(|page_body| self.engine.document(&frame, vec![page_body])) {
            Ok(html) => (status, Html(html)).into_response(),
            Err(_) => (status, error.to_string()).into_response(),
        }
    }
}
