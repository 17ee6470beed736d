//! The templates, and the rule that whatever fills them stays text.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{
    AutoEscape, Environment, HtmlEscape, UndefinedBehavior, Value, context, escape_formatter,
};
use serde::Serialize;
use sha2::{Digest, Sha256};
use skillopt_core::{Error, ErrorKind, Result};
use skillopt_store::hint::Folders;
use skillopt_store::text::printable;

use crate::filters;

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../templates/", $name)))),*] };
}

/// With the line ends that a browser reads, whatever the checkout has: the policy names its hash.
static STYLE: LazyLock<String> =
    LazyLock::new(|| include_str!("../templates/style.css").replace("\r\n", "\n"));

/// Allows our one stylesheet and the icon, and no script, frame, font or connection.
pub fn policy(form_action: &str) -> String {
    let hash = BASE64_STANDARD.encode(Sha256::digest(&*STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{hash}'; img-src data:; base-uri 'none'; \
         form-action {form_action}"
    )
}

/// What stands around the pages.
#[derive(Default, Serialize)]
pub struct Frame {
    pub title: String,
    pub workspace: String,
    pub tabs: Vec<serde_json::Value>,
    /// What the last action did.
    pub done: Option<String>,
    /// After so many seconds, the page loads again.
    pub refresh: Option<u32>,
    /// The same page, standing still.
    pub pause: Option<String>,
}

pub struct Engine(Environment<'static>);

impl Engine {
    /// `live` pages have forms and relative times. Without `chat`, pages say what they leave out.
    pub fn new(live: bool, chat: bool, folders: Folders) -> Self {
        let mut engine = Environment::new();
        let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
        engine.set_syntax(syntax.expect("the default delimiters are valid"));
        engine.set_undefined_behavior(UndefinedBehavior::Strict);
        engine.set_auto_escape_callback(|_| AutoEscape::Html);
        // Escaping stops markup, but not the characters that hide or reorder what a reader sees.
        engine.set_formatter(|out, state, value| match value.as_str() {
            Some(text) if !value.is_safe() => {
                // A slash is harmless, and every link has some.
                Ok(out
                    .write_str(&HtmlEscape(&printable(text)).to_string().replace("&#x2f;", "/"))?)
            }
            _ => escape_formatter(out, state, value),
        });
        filters::add(&mut engine, folders);
        engine.add_global("live", live);
        engine.add_global("chat", chat);
        for (name, source) in templates!(
            "layout.html",
            "parts.html",
            "charts.html",
            "error.html",
            "overview.html",
            "skill.html",
            "cases.html",
            "round.html",
            "running.html",
            "bots.html",
            "bot.html",
            "specs.html",
            "spec_run.html"
        ) {
            engine.add_template(name, source).expect("a built-in template is valid");
        }
        Self(engine)
    }

    pub fn render(&self, template: &str, values: &impl Serialize) -> Result<String> {
        self.fill(template, Value::from(Serde(values)))
    }

    /// A whole HTML document.
    pub fn document(&self, frame: &Frame, sheets: Vec<PageBody>) -> Result<String> {
        let page = |page_body: PageBody| context!(id => page_body.id, html => Value::from_safe_string(page_body.html));
        let values = context! {
            pages => sheets.into_iter().map(page).collect::<Vec<_>>(),
            style => Value::from_safe_string(STYLE.clone()),
            policy => Value::from_safe_string(policy("'none'")),
            version => env!("CARGO_PKG_VERSION"),
            now => chrono::Utc::now().to_rfc3339(),
            ..Value::from(Serde(frame))
        };
        self.fill("layout.html", values)
    }

    fn fill(&self, template: &str, values: Value) -> Result<String> {
        self.0.get_template(template).and_then(|template| template.render(values)).map_err(|e| {
            let cause = std::error::Error::source(&e).map(|inner| format!(": {inner}"));
            let cause = format!("the page cannot be drawn: {e}{}", cause.unwrap_or_default());
            Error::new(ErrorKind::Io, cause).with_hint("this is a bug in skillopt")
        })
    }
}

/// One page, without its frame.
pub struct PageBody {
    pub id: String,
    pub title: String,
    pub html: String,
    /// After so many seconds it loads again, since what it shows changes by itself.
    pub refresh: Option<u32>,
}
