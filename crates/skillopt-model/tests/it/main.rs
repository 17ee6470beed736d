//! The model client against a scripted server that behaves, and misbehaves, as real ones do.
#![cfg(test)]

mod dialects;
mod failures;
mod live;
mod privacy;
mod replies;
mod settings;
mod tools;

use std::time::Duration;

use serde_json::json;
use skillopt_model::client::{
    Endpoint, FieldKind, Message, Model, ModelError, OpenAiModel, Reply, Request, Role, Shape, Tool,
};
use skillopt_testkit::{Response, Server};

/// Settings for `server`, with two retries and almost no pause between them.
fn endpoint(server: &Server) -> Endpoint {
    let mut endpoint = Endpoint::new(server.base_url(), "some-model");
    (endpoint.retries, endpoint.max_retry_wait) = (2, Duration::from_millis(1));
    endpoint
}

fn model(server: &Server) -> OpenAiModel {
    OpenAiModel::new(endpoint(server)).unwrap()
}

async fn call(endpoint: Endpoint, request: &Request) -> Result<Reply, ModelError> {
    OpenAiModel::new(endpoint).unwrap().complete(request).await
}

fn ask(text: &str) -> Request {
    Request::new(vec![Message::new(Role::User, text)], 64)
}

/// A request with a shape, a temperature and a seed.
fn judge(text: &str) -> Request {
    let mut request = ask(text);
    request.shape = Some(Shape::new("judgement").field("score", FieldKind::Integer(1, 5)));
    (request.temperature, request.seed) = (Some(0.0), Some(7));
    request
}

fn with_tools(text: &str) -> Request {
    let mut request = ask(text);
    let schema = json!({"type": "object", "properties": {"query": {"type": "string"}}});
    request.tools.push(Tool::new("search", "Searches the web", schema));
    request
}

/// What comes of `request` if the server always gives `response`, and after how many attempts.
/// Checks on the way that an error says which setting to look at.
async fn outcome(request: &Request, response: Response) -> (Result<Reply, ModelError>, usize) {
    let server = Server::sequence([response]);
    let result = model(&server).complete(request).await;
    if let Err(error) = &result {
        assert!(hint(error).contains("skillopt.toml") && hint(error).contains('`'), "{error:?}");
    }
    (result, server.count())
}

async fn reply_to(response: Response) -> Result<Reply, ModelError> {
    outcome(&ask("hello"), response).await.0
}

fn hint(error: &ModelError) -> &str {
    error.hint.as_deref().unwrap()
}
