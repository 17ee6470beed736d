//! Keys and chat text go to the configured server, and nowhere else.

use std::process::Command;

use skillopt_model::client::{Endpoint, Model, ModelErrorKind, OpenAiModel};
use skillopt_testkit::{Response, Server};

use crate::{ask, call, endpoint, hint, model};

const KEY: &str = "made-up-key-12345";

/// Whether this is a process of its own for the test `name`. If not, runs one and checks it.
fn alone(name: &str, env: &[(&str, &str)]) -> bool {
    if std::env::var_os("SKILLOPT_TEST_ALONE").is_some() {
        return true;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", &format!("privacy::{name}")]).env("SKILLOPT_TEST_ALONE", "1");
    child.env_remove("NO_PROXY").env_remove("no_proxy").envs(env.iter().copied());
    let report = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}

#[tokio::test]
async fn the_environment_does_not_reach_a_local_server() {
    let elsewhere = Server::sequence([Response::text("from elsewhere")]);
    let url = elsewhere.base_url();
    let secrets = ["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"];
    let routes = ["OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"];
    let no_roots = [("SSL_CERT_FILE", "missing"), ("SSL_CERT_DIR", "missing")];
    let env = [&secrets.map(|name| (name, KEY))[..], &routes.map(|name| (name, &*url)), &no_roots];
    if alone("the_environment_does_not_reach_a_local_server", &env.concat()) {
        let server = Server::sequence([Response::text("hi")]);
        let mut endpoint = endpoint(&server);
        endpoint.key_env = Some("OPENAI_API_KEY".into());
        assert_eq!(call(endpoint, &ask("hello")).await.unwrap().text, "hi");
        let sent = &server.received()[0];
        assert!(!format!("{sent:?}").contains(KEY) && sent.header("authorization").is_none());
    }
    assert_eq!(elsewhere.count(), 0);
}

#[test]
fn the_host_program_keeps_its_choice_of_crypto() {
    if alone("the_host_program_keeps_its_choice_of_crypto", &[]) {
        let server = Server::sequence([Response::text("hi")]);
        model(&server);
        #[expect(deprecated, reason = "ring is the only provider in this build")]
        let hosts_choice = rustls::crypto::ring::default_provider();
        hosts_choice.install_default().unwrap();
        model(&server);
    }
}

#[tokio::test]
async fn a_redirect_to_another_server_is_not_followed() {
    let elsewhere = Server::sequence([Response::text("hi")]);
    for status in [301, 302, 303, 307, 308] {
        let location = format!("{}?token=hunter2", elsewhere.base_url());
        let server = Server::sequence([Response::raw(status, "").header("location", &location)]);
        let error = model(&server).complete(&ask("private")).await.unwrap_err();
        assert_eq!((error.kind, elsewhere.count()), (ModelErrorKind::Setup, 0));
        assert!(
            error.message.contains(&elsewhere.base_url()) && !error.message.contains("hunter2")
        );
    }
}

#[tokio::test]
async fn a_redirect_within_the_server_is_followed_but_not_for_ever() {
    let moved = Response::raw(307, "").header("location", "/moved");
    let server = Server::sequence([moved.clone(), Response::text("hi"), moved]);
    assert_eq!(model(&server).complete(&ask("hello")).await.unwrap().text, "hi");
    assert_eq!(server.received()[1].last_user(), "hello");
    assert!(model(&server).complete(&ask("hello")).await.unwrap_err().is_fatal());
}

#[tokio::test]
async fn credentials_are_never_shown_even_if_the_server_echoes_them() {
    for (status, key) in [(401, Some(KEY)), (500, Some(KEY)), (200, Some(KEY)), (401, None)] {
        let server = Server::start(move |sent| {
            let header = sent.header("authorization").unwrap();
            Response::error(status, &format!("{header} at {} as made-****45, hunter@2", sent.path))
        });
        let url = server.base_url().replace("//", "//me:hunter%402@") + "?key=swordfish";
        let mut endpoint = endpoint(&server);
        (endpoint.base_url, endpoint.api_key) = (url, key.map(Into::into));
        // A key written where its variable's name belongs.
        endpoint.key_env = Some(KEY.into());
        let model = OpenAiModel::new(endpoint).unwrap();
        let shown = format!("{model:?} {:?}", model.complete(&ask("hello")).await.unwrap_err());
        let sent = &server.received()[0];
        let token = sent.header("authorization").unwrap().split(' ').next_back().unwrap();
        assert_eq!(key.is_some(), token == KEY);
        for secret in [token, "made-", "hunter", "swordfish"] {
            assert!(!shown.contains(secret), "{shown}");
        }
    }
}

#[tokio::test]
async fn a_refused_key_names_its_variable() {
    let server = Server::sequence([Response::error(401, "Who are you?")]);
    for (key, says) in [(Some(KEY), "check that MY_KEY"), (None, "no key was sent: set MY_KEY")] {
        let mut endpoint = Endpoint::new(server.base_url(), "m");
        (endpoint.api_key, endpoint.key_env) = (key.map(Into::into), Some("MY_KEY".into()));
        assert!(hint(&call(endpoint, &ask("hello")).await.unwrap_err()).contains(says));
    }
}
