//! A bot behind its endpoint, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Child;

use super::*;

struct Serving {
    child: Child,
    url: String,
    token: String,
}

impl Serving {
    fn start(rig: &Rig) -> Self {
        let args = [
            "supervisor",
            "serve",
            "ada",
            "--listen",
            "127.0.0.1:0",
            "--json",
            "--dir",
            "../coach",
        ];
        let mut child = rig.bot.command(&args).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let said: Value = serde_json::from_str(&line).unwrap();
        let token = fs::read_to_string(said["token_file"].as_str().unwrap()).unwrap();
        Self { child, url: said["url"].as_str().unwrap().into(), token: token.trim().into() }
    }

    fn send(&self, request: &str, token: &str) -> String {
        let mut stream = std::net::TcpStream::connect(&self.url["http://".len()..]).unwrap();
        write!(stream, "{request} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n").unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        reply
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn a_remote_bot_goes_through_the_whole_cycle() {
    let (near, mut far) = (Rig::with_pattern(), Rig::new(advise));
    let serving = Serving::start(&near);
    far.write("bots.yaml", format!("bots:\n  ada: {{url: '{}', token_env: ADA}}\n", serving.url));
    far.bot.set_env("ADA", "not-the-token");
    assert!(
        far.run(&["supervisor", "run", "--once"]).failed().stderr.contains("refused the token")
    );
    far.bot.set_env("ADA", &serving.token);
    assert_eq!(far.pass()["outcome"], "idle");

    assert_eq!(near.json(&["promote", "--request"])["requested"], true);
    assert_eq!(far.pass()["outcome"], "planned");
    near.run(&["promote", "--accept-all"]).ok();
    far.pass();
    assert!(
        near.bot.read("AGENTS.md").contains(ADVICE) && !near.has("ack") && !near.has("request")
    );
    assert_eq!(decisions(&far.status()["plans"][0]), ["adopted"]);
}

#[test]
fn the_endpoint_serves_only_registered_files_and_the_inbox() {
    let rig = Rig::with_pattern();
    rig.bot.write("diary.md", "Unregistered");
    rig.bot.write("USER.md", "My password is tulip42.");
    let serving = Serving::start(&rig);
    let files = serving.send("GET /v1/bots/ada/files", &serving.token);
    assert!(
        files.contains("Be accurate.")
            && !files.contains("Unregistered")
            && !files.contains("tulip42")
    );
    for (request, token, status) in [
        ("GET /v1/bots/ada/files", "", "401"),
        ("GET /anything", "wrong", "401"),
        ("GET /v1/bots/eve/files", &serving.token, "404"),
        ("GET /v1/bots/ada/files/diary.md", &serving.token, "404"),
        ("GET /v1/bots/ada/inbox/..%2Fbots.yaml", &serving.token, "404"),
        ("PUT /v1/bots/ada/inbox/ack", &serving.token, "405"),
        ("PUT /v1/bots/ada/inbox/trigger", &serving.token, "422"),
    ] {
        assert_eq!(serving.send(request, token).split(' ').nth(1), Some(status), "{request}");
    }
}
