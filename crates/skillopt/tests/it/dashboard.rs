//! The dashboard over HTTP. What it looks like in a browser is tested in `e2e/dashboard.py`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::Value;

use crate::sandbox::{SKILL, Sandbox, case};
use crate::script::{self, GOOD_RULE};

const FILE: &str = "skills/news/SKILL.md";
const ROUND: &str = "/skills/news/rounds/1";
const PAGES: [&str; 4] = ["/", "/skills/news", "/skills/news/cases", ROUND];

pub struct Dashboard {
    child: Child,
    host: String,
    token: String,
}

impl Dashboard {
    pub fn of(sandbox: &Sandbox) -> Self {
        Self::with(sandbox.command(&["dashboard"]))
    }

    pub fn with(mut command: Command) -> Self {
        let (mut child, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("http://").unwrap();
        let (host, token) = address.split_once("?token=").unwrap();
        let (host, _) = host.split_once('/').unwrap();
        Self { child, host: host.into(), token: token.into() }
    }

    /// The status, and the whole response. `headers` are whole lines.
    fn send(&self, method: &str, target: &str, headers: &str, form: &str) -> (u16, String) {
        let (mut stream, mut response) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let request = format!(
            "{method} {target} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\
             Content-Type: application/x-www-form-urlencoded\r\n\r\n{form}",
            form.len()
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    pub fn ask(&self, method: &str, target: &str, form: &str) -> (u16, String) {
        let joint = if target.contains('?') { '&' } else { '?' };
        let target = format!("{target}{joint}token={}", self.token);
        self.send(method, &target, &format!("Host: {}\r\n", self.host), form)
    }

    #[track_caller]
    pub fn page(&self, target: &str) -> String {
        let (status, response) = self.ask("GET", target, "");
        assert_eq!(status, 200, "{}", words(&response));
        response
    }

    /// What a reader sees of a page.
    #[track_caller]
    pub fn text(&self, target: &str) -> String {
        words(&self.page(target))
    }

    fn post(&self, target: &str, form: &str) -> u16 {
        self.ask("POST", target, form).0
    }

    /// Where the first form of a page is sent, without the token.
    #[track_caller]
    fn form(&self, target: &str) -> String {
        let page = self.page(target);
        let action = page.split(" action=\"").nth(1).and_then(|rest| rest.split('"').next());
        action.unwrap().replace(&format!("token={}&amp;", self.token), "").replace("&amp;", "&")
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The body's text, with one space in place of each run of tags and spaces.
pub fn words(html: &str) -> String {
    let body = html.split_once("</head>").map_or(html, |(_, body)| body);
    let texts = body.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// `news` after one round that found a good edit.
pub fn after_a_round(mode: &str) -> Sandbox {
    let (sandbox, server) = (Sandbox::with_cases(16, 8), script::server());
    sandbox.use_model(&server, &format!("[skills.news]\nmode = '{mode}'"));
    sandbox.run(&["round"]).ok();
    sandbox
}

fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let each = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => [(path.clone(), std::fs::read(path).unwrap())].into(),
    };
    each.flat_map(read).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in: {text}"));
}

#[test]
fn the_first_page_shows_findings_and_dismisses_one_also_on_a_double_click() {
    let sandbox = Sandbox::with_cases(3, 2);
    let id = sandbox.json(&["findings"])["findings"][0]["id"].take();
    let dashboard = Dashboard::of(&sandbox);
    let (front, host) = (format!("/?token={}", dashboard.token), &dashboard.host);
    let headers = format!("Host: {host}\r\nOrigin: http://{host}\r\n");
    let shown = || dashboard.send("GET", &front, &headers, "").1.matches("“gripe-").count();
    assert_eq!(shown(), 2);
    let form = format!("action=dismiss&finding={}", id.as_str().unwrap());
    assert_eq!([(); 2].map(|()| dashboard.send("POST", &front, &headers, &form).0), [303, 303]);
    assert_eq!(shown(), 1);
}

#[test]
fn only_its_own_pages_with_the_token_are_let_in() {
    let sandbox = after_a_round("review");
    let (dashboard, other) = (Dashboard::of(&sandbox), Dashboard::of(&sandbox));
    let Dashboard { host, token, .. } = &dashboard;
    assert!(host.starts_with("127.0.0.1:") && token.len() == 32);
    let (own, target) = (format!("Host: {host}\r\n"), dashboard.form(ROUND));
    for (token, headers) in [
        ("", own.clone()),
        (&token[..31], own.clone()),
        (&other.token, own.clone()),
        (token, "Host: \r\n".into()),
        (token, "Host: rebound.example\r\n".into()),
        (token, "Host: localhost.rebound.example\r\n".into()),
        (token, format!("{own}Origin: http://{}\r\n", other.host)),
        (token, format!("{own}Origin: null\r\n")),
    ] {
        for (method, form) in [("GET", ""), ("POST", "action=accept")] {
            let (status, page) =
                dashboard.send(method, &format!("{target}&token={token}"), &headers, form);
            assert_eq!(status, 403, "{method} {token} {headers}");
            assert!(!page.contains(&dashboard.token) && !page.contains("request-"));
        }
    }
    assert_eq!(sandbox.read(FILE), SKILL);
    let forwarded = "Host: localhost:8080\r\nOrigin: http://localhost:8080\r\n";
    let (status, _) =
        dashboard.send("POST", &format!("{target}&token={token}"), forwarded, "action=accept");
    assert!(status == 303 && sandbox.read(FILE).contains(GOOD_RULE));
}

#[test]
fn reading_changes_no_file_and_every_response_has_the_policy() {
    let sandbox = after_a_round("review");
    let before = files(sandbox.home());
    let dashboard = Dashboard::of(&sandbox);
    let others =
        [&format!("{ROUND}?action=accept"), "/skills/news/cases?case=c1&action=delete", "/none"];
    for target in PAGES.iter().chain(&others) {
        let (_, response) = dashboard.ask("GET", target, "");
        assert_has(
            &response,
            &["default-src 'none'; style-src 'sha256-", "frame-ancestors 'none'"],
        );
        assert!(!response.contains("unsafe-") && !response.contains("<script"));
    }
    assert!(files(sandbox.home()) == before);
}

#[test]
fn a_decision_is_on_the_round_that_was_shown_and_acts_once() {
    let sandbox = after_a_round("review");
    let (dashboard, server) = (Dashboard::of(&sandbox), script::server());
    sandbox.use_model(&server, "[skills.news]\nmode = 'review'");
    let first = dashboard.form(ROUND);
    sandbox.write("newer.md", format!("{SKILL}3. Be BETTER still.\n"));
    sandbox.run(&["round", "--candidate", "newer.md"]).ok();
    assert_has(&dashboard.text(ROUND), &["outdated", "can no longer be accepted"]);
    for form in ["action=accept", "action=reject", "action=rollback"] {
        assert_eq!(dashboard.post(&first, form), 409, "{form}");
    }
    assert_eq!(sandbox.read(FILE), SKILL);

    let second = "/skills/news/rounds/2";
    for form in ["action=accept", "action=rollback"] {
        let (target, is_staged) = (dashboard.form(second), form.ends_with("accept"));
        assert_eq!(dashboard.text(second).contains("not live yet"), is_staged);
        assert_eq!([dashboard.post(&target, form), dashboard.post(&target, form)], [303; 2]);
        assert_eq!(sandbox.read(FILE) != SKILL, is_staged);
    }
    assert_eq!(sandbox.json(&["log", "news"])["decisions"].as_array().unwrap().len(), 2);
}

#[test]
fn a_stale_page_decides_on_no_other_edit_that_has_its_number() {
    let (sandbox, server) = (after_a_round("review"), script::server());
    sandbox.use_model(&server, "[skills.news]\nmode = 'review'");
    let dashboard = Dashboard::of(&sandbox);
    let stale = dashboard.form(ROUND);
    std::fs::remove_dir_all(sandbox.path(".skillopt/skills/news/experiments")).unwrap();
    sandbox.write("other.md", format!("{SKILL}3. Be BETTER, unseen.\n"));
    assert_eq!(sandbox.json(&["round", "--candidate", "other.md"])["round"], 1);
    for target in [&stale, ROUND] {
        assert_eq!(["action=accept", "action=reject"].map(|f| dashboard.post(target, f)), [409; 2]);
    }
    assert_eq!(sandbox.read(FILE), SKILL);
    assert_eq!(dashboard.post(&dashboard.form(ROUND), "action=accept"), 303);
}

#[test]
fn a_stale_page_rolls_back_no_text_that_it_did_not_show() {
    let sandbox = after_a_round("auto");
    let dashboard = Dashboard::of(&sandbox);
    let stale = dashboard.form("/skills/news");
    let changed = sandbox.read(FILE).replace("# News", "# All the news");
    sandbox.write(FILE, &changed);
    let (status, page) = dashboard.ask("POST", &stale, "action=rollback");
    assert_eq!((status, sandbox.read(FILE)), (409, changed));
    assert_has(&words(&page), &["The skill has changed since the page was loaded"]);
    assert_eq!(dashboard.post(&dashboard.form("/skills/news"), "action=rollback"), 303);
    assert_eq!(sandbox.read(FILE), SKILL.replace("# News", "# All the news"));
}

#[test]
fn a_stale_page_touches_no_case_but_the_one_that_it_showed() {
    let sandbox = Sandbox::with_cases(11, 0);
    let (dashboard, other) = (Dashboard::of(&sandbox), Dashboard::of(&sandbox));
    let [one, two] = ["c1", "c2"].map(|id| dashboard.form(&format!("/skills/news/cases?id={id}")));
    // Once `c1` is gone, it is the start of `c10`.
    assert_eq!(
        [&dashboard, &dashboard, &other].map(|d| d.post(&one, "action=delete")),
        [303, 303, 404]
    );
    assert_eq!(dashboard.post(&two, "action=label&signal=meh"), 422);

    sandbox.record("news", [case(2, true)]);
    for form in ["action=delete", "action=label&signal=praise"] {
        assert_eq!(dashboard.post(&two, form), 409, "{form}");
    }
    assert_has(&dashboard.text("/skills/news/cases"), &["All 10", "Moved on 9", "request-10."]);
    let corrected = dashboard.text("/skills/news/cases?signal=negative");
    assert!(corrected.contains("request-2.") && !corrected.contains("request-10."));
}

#[test]
fn the_pages_say_what_the_commands_say_and_follow_later_changes() {
    let (sandbox, server) = (after_a_round("auto"), script::server());
    sandbox.use_model(&server, "");
    let dashboard = Dashboard::of(&sandbox);
    let report = &sandbox.json(&["log", "news"])["rounds"][0];
    let summary = report["summary"].as_str().unwrap();
    assert_has(
        &dashboard.text(ROUND),
        &[summary, "Score 0.25 1.00 +0.75", script::NEED, "Is it full?", "As scripted."],
    );
    assert_has(
        &dashboard.text("/"),
        &["Rounds today 1 of 3", "16 cases, 8 complaints 50%", "Never"],
    );

    sandbox.record("news", (20..24).map(|at| case(at, at == 20)));
    sandbox.run(&["heartbeat"]).ok();
    let calibration = sandbox.json(&["calibrate", "news"]);
    assert_has(&dashboard.text("/"), &["20 cases, 9 complaints", "Last heartbeat just now"]);
    // Ten passes out of ten, with one pass and one failure added, and Student's t.
    assert_has(
        &dashboard.text("/skills/news"),
        &[
            "Score now 1.00 likely 0.74 to 1.00",
            "Since version 1 +0.75",
            "v1 the first 0.25 16 50%",
            "v2 from round 1 live 1.00 4 75%",
            calibration["summary"].as_str().unwrap(),
        ],
    );
}

#[test]
fn a_rewrite_by_someone_else_is_shown_with_what_it_cost() {
    let (sandbox, server) = (after_a_round("auto"), script::server());
    sandbox.use_model(&server, "");
    let dashboard = Dashboard::of(&sandbox);
    sandbox.write(FILE, format!("{SKILL}3. Be quick.\n"));
    let says =
        ["It took out the edit of round 1.", "3. Be quick.", "v3 edited outside skillopt live"];
    assert_has(&dashboard.text("/skills/news"), &[&says[..], &["not measured"]].concat());
    sandbox.run(&["watch", "--measure"]).ok();
    let text = dashboard.text("/skills/news");
    assert_has(
        &text,
        &[&says[..], &["worse", "Score now 0.25", "rewritten outside skillopt,"]].concat(),
    );
}

#[test]
fn a_killed_round_is_not_shown_as_running() {
    let (sender, began) = std::sync::mpsc::channel();
    let (hold, held) = std::sync::mpsc::channel::<()>();
    let held = std::sync::Mutex::new(held);
    let server = script::server_but(move |request| {
        if script::role(request) == "proposal" {
            let _ = sender.send(());
            let _ = held.lock().unwrap().recv();
        }
        None
    });
    let sandbox = Sandbox::with_cases(16, 8);
    sandbox.use_model(&server, "");
    let (dashboard, mut round) =
        (Dashboard::of(&sandbox), sandbox.command(&["round"]).spawn().unwrap());
    began.recv().unwrap();
    assert_has(&dashboard.page(ROUND), &["running", "Diagnosing", "http-equiv=\"refresh\""]);
    assert!(!dashboard.page(&format!("{ROUND}?paused=true")).contains("http-equiv"));
    assert_has(&dashboard.text("/"), &["1 round is running", "in a round"]);
    round.kill().and_then(|()| round.wait()).unwrap();
    assert_has(&dashboard.text(ROUND), &["interrupted", "skillopt round news"]);
    assert!(!dashboard.text("/").contains("running"));
    drop(hold);
}

#[test]
fn what_is_empty_or_broken_says_what_to_do() {
    let sandbox = Sandbox::new();
    let dashboard = Dashboard::of(&sandbox);
    assert_has(&dashboard.text("/"), &["No skills yet", "skillopt demo"]);
    assert_has(&dashboard.text("/bots"), &["No bots here", "supervisor register"]);
    sandbox.write("config.yaml", "model: of another program\n");
    assert_has(&dashboard.text("/specs"), &["No spec runs here", "spec --help"]);
    sandbox.write(FILE, SKILL);
    sandbox.write("skills/torn/SKILL.md", b"\xff\xff");
    assert_has(
        &dashboard.text("/"),
        &["No cases yet", "skillopt import", "broken", "Save it as UTF-8"],
    );
    assert_has(&dashboard.text("/skills/news"), &["needs 10 more cases", "skillopt import"]);
    assert_has(&dashboard.text("/skills/news/cases?page=99"), &["skillopt import"]);
    for (target, status, says) in [
        (ROUND, 404, "has no round 1"),
        ("/skills/news/rounds/one", 400, "Not understood"),
        ("/none", 404, "no such page"),
        ("/skills/new", 404, "Did you mean news"),
        ("/skills/torn", 422, "Save it as UTF-8"),
    ] {
        let (found, page) = dashboard.ask("GET", target, "");
        assert_eq!(found, status);
        assert_has(&words(&page), &[says, "Skills Bots Spec runs"]);
    }
    sandbox.write("SOUL.md", "Be kind.\nmax_rounds_per_day: many\n");
    assert_has(&words(&dashboard.ask("GET", "/", "").1), &["SOUL.md , line 2"]);
    sandbox.write("SOUL.md", "");
    let port = dashboard.host.rsplit(':').next().unwrap();
    let refused: Value = sandbox.run(&["dashboard", "--port", port, "--json"]).failed().json();
    assert_has(&refused.to_string(), &["cannot listen", "--port"]);
}
