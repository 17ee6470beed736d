//! The way in for `fuzz/`. No other build has it.

use serde_json::Value;

use super::refusal::Refusal;
use super::{Dialect, Endpoint, Target, reply, usage};
use crate::client::{Message, ModelError, Reply, Request, Role};

/// What a call makes of a server's status and body. Nothing is sent.
pub fn read_body(status: u16, body: &str) -> Result<Reply, ModelError> {
    let endpoint = Endpoint::new("http://127.0.0.1/v1", "scripted");
    let request = Request::new(vec![Message::new(Role::User, "Hello")], 100);
    let answer = serde_json::from_str(body).unwrap_or(Value::Null);
    if status >= 300 || Refusal::hides_in(&answer) {
        let refusal = Refusal::new(status, &Default::default(), &answer, body);
        let sent = Dialect::default().body(&endpoint, &request);
        Dialect::default().after(&refusal, &sent);
        let target = Target::new(&endpoint).expect("the address is valid");
        return Err(refusal.explain(&target, &endpoint, &sent));
    }
    usage::check_whole_prompt_was_read(&answer, &request, &endpoint.name)?;
    reply::read(&answer, &request, &endpoint)
}
