//! What a reply may be, as a grammar for llguidance: JSON of a shape, or calls of tools.

use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokRxInfo, TokTrie, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};
use skillopt_model::client::{FieldKind, ModelError, ModelErrorKind, Request, Shape, Tool};
use skillopt_store::Result;

use crate::chat::Chat;
use crate::gguf::damaged;
use crate::vocab::{Token, Vocab};

pub(super) struct Grammars {
    factory: ParserFactory,
    call_tags: Option<[Token; 2]>,
}

impl Grammars {
    pub fn new(vocab: &Arc<Vocab>, chat: &Chat) -> Result<Self> {
        let is_marker = |token| {
            chat.ends.contains(&token) || chat.call_tags.is_some_and(|tags| tags.contains(&token))
        };
        // To llguidance, a marker is a token that begins with a byte that UTF-8 never has.
        const MARK: u8 = TokTrie::SPECIAL_TOKEN_MARKER;
        let spell = |token| match vocab.bytes(token) {
            _ if is_marker(token) => [&[MARK], format!("<{token}>").as_bytes()].concat(),
            [MARK, ..] => Vec::new(),
            bytes => bytes.to_vec(),
        };
        let size = vocab.len() as Token;
        let words: Vec<_> = (0..size).map(spell).collect();
        let trie = TokTrie::from(&TokRxInfo::new(size, chat.ends[0]), &words);
        let trie = trie.with_eos_tokens(&chat.ends);
        let words: TokEnv = Arc::new(Words { vocab: vocab.clone(), trie });
        let mut factory = ParserFactory::new_simple(&words).map_err(damaged)?;
        factory.quiet();
        Ok(Self { factory, call_tags: chat.call_tags })
    }

    /// `None` if any text will do.
    pub fn matcher(&self, request: &Request) -> Result<Option<Matcher>, ModelError> {
        let tags = self.call_tags.filter(|_| !request.tools.is_empty());
        let shaped = request.shape.as_ref().map(|shape| json_rule(bounded_schema(shape)));
        let start = match (shaped, tags) {
            (None, None) => return Ok(None),
            (Some(shaped), None) => shaped,
            (Some(shaped), Some(_)) => format!("{shaped} | calls"),
            (None, Some(_)) => "TEXT | TEXT? calls\nTEXT: /(?s:.+)/".into(),
        };
        let calls = tags.map(|tags| self.calls(&request.tools, tags)).unwrap_or_default();
        self.compile(&format!("{start}\n{calls}")).map(Some)
    }

    fn calls(&self, tools: &[Tool], [open, close]: [Token; 2]) -> String {
        let call = |tool: &Tool| {
            let head = format!("\n{{\"name\": {}, \"arguments\": ", json!(tool.name));
            // A schema that llguidance cannot follow is still shown to the model.
            let arguments = Some(json_rule(arguments_schema(tool)))
                .filter(|rule| self.compile(rule).is_ok())
                .unwrap_or_else(|| json_rule(json!({"type": "object"})));
            format!("{} {arguments}", json!(head))
        };
        let any_tool = tools.iter().map(call).collect::<Vec<_>>().join(" | ");
        format!(
            "calls: (call \"\\n\"?)+\n\
             call: <[{open}]> tool \"}}\\n\" <[{close}]>\n\
             tool: {any_tool}\n"
        )
    }

    fn compile(&self, rules: &str) -> Result<Matcher, ModelError> {
        let grammar = TopLevelGrammar::from_lark(format!("start: {rules}"));
        let matcher = Matcher::new(self.factory.create_parser(grammar));
        match matcher.get_error() {
            Some(why) => Err(unfollowable(ModelErrorKind::Setup, why)),
            None => Ok(matcher),
        }
    }
}

pub(super) fn unfollowable(kind: ModelErrorKind, why: impl ToString) -> ModelError {
    // Later lines hold the parser's state, and with it the reply so far.
    let why = why.to_string();
    let why = why.lines().next().unwrap_or_default();
    ModelError::new(kind, format!("the embedded model cannot keep to the form asked for: {why}"))
}

/// JSON on one line, in fixed spacing, so that keys and punctuation need no draw.
fn json_rule(mut schema: Value) -> String {
    schema["x-guidance"] = json!({
        "item_separator": ", ",
        "key_separator": ": ",
        "whitespace_flexible": false,
        "coerce_one_of": true,
        "lenient": true,
    });
    format!("%json {schema}")
}

/// The shape's schema with the bounds of its numbers, which it leaves out for hosted models.
fn bounded_schema(shape: &Shape) -> Value {
    let mut schema = shape.schema();
    for field in &shape.fields {
        let property = &mut schema["properties"][&field.name];
        match &field.kind {
            FieldKind::Integer(min, max) => {
                *property = json!({"type": "integer", "minimum": min, "maximum": max});
            }
            FieldKind::List(each) => property["items"] = bounded_schema(each),
            _ => {}
        }
    }
    schema
}

/// An object and, unless the tool says otherwise, with no key but those that it names.
fn arguments_schema(tool: &Tool) -> Value {
    let mut schema = tool.parameters.as_object().cloned().unwrap_or_default();
    schema.insert("type".into(), "object".into());
    if schema.contains_key("properties") {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    schema.into()
}

/// The vocabulary as llguidance sees it.
struct Words {
    vocab: Arc<Vocab>,
    trie: TokTrie,
}

impl TokenizerEnv for Words {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<Token> {
        let encode = |text: &str| self.vocab.encode(text).unwrap_or_default();
        self.trie.tokenize_with_greedy_fallback(bytes, encode)
    }
}
