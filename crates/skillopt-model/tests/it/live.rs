//! A few short calls to a real server. docs/architecture.md has the command.

use serde_json::Value;
use skillopt_model::client::{Endpoint, ModelErrorKind};

use crate::{ask, call, judge, with_tools};

#[tokio::test]
#[ignore = "needs a server: set SKILLOPT_TEST_URL and SKILLOPT_TEST_MODEL"]
async fn a_real_server_is_understood() {
    let var = |name| std::env::var(name).expect(name);
    let endpoint = || Endpoint::new(var("SKILLOPT_TEST_URL"), var("SKILLOPT_TEST_MODEL"));

    let reply = call(endpoint(), &ask("Capital of France? One word.")).await.unwrap();
    assert!(reply.text.contains("Paris") && reply.usage.is_some(), "{reply:?}");

    let request = judge("Rate 'Thanks!' for politeness as JSON with a score from 1 to 5.");
    let reply = call(endpoint(), &request).await.unwrap();
    request.shape.unwrap().read::<Value>(&reply.text).unwrap();

    let mut request = ask("Tell a long story.");
    request.max_tokens = 3;
    let error = call(endpoint(), &request).await.unwrap_err();
    assert_eq!((error.kind, error.usage.unwrap().output), (ModelErrorKind::BadReply, 3));

    // Some servers take any name, and some models call tools.
    let unknown = Endpoint::new(var("SKILLOPT_TEST_URL"), "no-such-model");
    if let Err(error) = call(unknown, &ask("Say hi.")).await {
        assert_eq!(error.kind, ModelErrorKind::Setup, "{error:?}");
    }
    if let Err(error) = call(endpoint(), &with_tools("Search for rust.")).await {
        assert_eq!(error.kind, ModelErrorKind::NoTools, "{error:?}");
    }
}
