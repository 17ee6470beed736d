//! A model's Jinja chat template, rendered as transformers would, except that only the template
//! itself can write a marker such as `<|im_end|>`.
//!
//! Each marker in the template's source is replaced by a random tag and the marker's token. No
//! message can know the tag, so whatever else comes out is text.

use std::fmt::Write;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Value, json};
use skillopt_store::{Error, Result};

use crate::gguf::unsupported;
use crate::vocab::{Markers, Token};

const NAME: &str = "chat template";
/// Steps for one rendering. A template comes with a download, and must not hang the program.
const FUEL: u64 = 5_000_000;

#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Marker(Token),
}

pub(crate) struct Template {
    engine: Environment<'static>,
    tag: String,
}

impl Template {
    /// Fails unless the template can render a plain question.
    pub fn new(source: Option<&str>, markers: &Markers) -> Result<Self> {
        let source = source.ok_or_else(|| unsupported("a model with no chat template"))?;
        let mut template =
            Self { engine: engine(), tag: format!("{:032x}", rand::random::<u128>()) };
        let mut source = without_generation_tags(source);
        for (name, token) in markers.longest_first() {
            source = source.replace(name, &template.marker(token));
        }
        template.engine.add_template_owned(NAME, source).map_err(faulty)?;
        for (name, token) in [("bos_token", markers.begin), ("eos_token", markers.end)] {
            let marker = token.map(|token| template.marker(token));
            template.engine.add_global(name, marker.unwrap_or_default());
        }
        let pieces = template.render(&[json!({"role": "user", "content": "probe"})], &[])?;
        // A marker that the template puts together from parts would be read as text.
        let composes = markers.longest_first().any(|(name, _)| position(&pieces, name).is_some());
        if composes || position(&pieces, "probe").is_none() {
            return Err(unsupported("this model's chat template"));
        }
        Ok(template)
    }

    /// Stands for `token` in anything that is rendered.
    pub fn marker(&self, token: Token) -> String {
        format!("{}{token};", self.tag)
    }

    /// Vanishes in rendering, but until then keeps the template from recognising a word.
    pub fn separator(&self) -> String {
        format!("{};", self.tag)
    }

    /// The chat, up to where the assistant's reply begins.
    pub fn render(&self, messages: &[Value], tools: &[Value]) -> Result<Vec<Piece>> {
        let values = json!({
            "messages": messages,
            "tools": (!tools.is_empty()).then_some(tools),
            "add_generation_prompt": true,
            "enable_thinking": false,
        });
        let template = self.engine.get_template(NAME).map_err(faulty)?;
        let text = template.render(minijinja::Value::from(Serde(&values))).map_err(faulty)?;
        let text = text.replace(&self.separator(), "");
        let mut parts = text.split(&self.tag);
        let mut pieces = Vec::from_iter(parts.next().map(|text| Piece::Text(text.into())));
        for part in parts {
            let marked = part.split_once(';').and_then(|(id, text)| Some((id.parse().ok()?, text)));
            let (token, text) = marked.ok_or_else(|| unsupported("this model's chat template"))?;
            pieces.extend([Piece::Marker(token), Piece::Text(text.into())]);
        }
        Ok(pieces)
    }
}

/// The first piece of text that contains `word`.
pub(super) fn position(pieces: &[Piece], word: &str) -> Option<usize> {
    pieces.iter().position(|piece| matches!(piece, Piece::Text(text) if text.contains(word)))
}

fn engine() -> Environment<'static> {
    let mut engine = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    engine.set_syntax(syntax.expect("the default delimiters are valid"));
    engine.set_fuel(Some(FUEL));
    engine.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    let invalid = |why: String| minijinja::Error::new(ErrorKind::InvalidOperation, why);
    engine.add_function("raise_exception", move |why: String| Err::<String, _>(invalid(why)));
    engine.add_function("strftime_now", move |format: String| {
        let mut date = String::new();
        let written = write!(date, "{}", chrono::Local::now().format(&format));
        written.map(|()| date).map_err(|_| invalid(format!("`{format}` is no format for a date")))
    });
    // Minijinja's own filter escapes `<` and `'` for HTML, which no model was trained on.
    engine.add_filter("tojson", |value: minijinja::Value, _: Kwargs| spaced_json(&value));
    engine
}

/// `{% generation %}` marks what is trained on, and changes no text.
fn without_generation_tags(source: &str) -> String {
    let mut source = source.to_owned();
    for open in ["{% ", "{%- "] {
        for (tag, neutral) in [("generation ", "if true "), ("endgeneration ", "endif ")] {
            source = source.replace(&format!("{open}{tag}"), &format!("{open}{neutral}"));
        }
    }
    source
}

fn faulty(error: minijinja::Error) -> Error {
    unsupported(format!("this model's chat template ({error})"))
}

/// JSON as Python writes it, with a space after each comma and colon.
pub(super) fn spaced_json(value: &impl Serialize) -> String {
    let mut json = Vec::new();
    // Only a key that is a list or a map can fail, and that would not be JSON in any form.
    let _ = value.serialize(&mut Serializer::with_formatter(&mut json, Spaced));
    String::from_utf8_lossy(&json).into_owned()
}

struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W>(&mut self, to: &mut W, first: bool) -> std::io::Result<()>
    where
        W: std::io::Write + ?Sized,
    {
        to.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W>(&mut self, to: &mut W, first: bool) -> std::io::Result<()>
    where
        W: std::io::Write + ?Sized,
    {
        self.begin_array_value(to, first)
    }

    fn begin_object_value<W>(&mut self, to: &mut W) -> std::io::Result<()>
    where
        W: std::io::Write + ?Sized,
    {
        to.write_all(b": ")
    }
}
