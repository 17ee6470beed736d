//! Chats, tools and earlier tool calls, in the form that the model was trained on.

mod template;

use serde_json::{Value, json};
use skillopt_model::client::{Message, Request, Role, Tool, ToolRequest};
use skillopt_store::Result;

use crate::gguf::{Gguf, unsupported};
use crate::vocab::{CALL_TAGS, Markers, RESULT_TAGS, Token, Vocab};
pub(crate) use template::Template;
use template::{Piece, position, spaced_json};

pub(crate) struct Chat {
    template: Template,
    /// The token that opens every text, for models that want one.
    begin: Option<Token>,
    /// The tokens that end a reply. There is at least one.
    pub ends: Vec<Token>,
    /// The tokens before and after a tool call, if the model can make one.
    pub call_tags: Option<[Token; 2]>,
    /// Whether the template shows earlier calls. SmolLM3's expects them in the message's text.
    shows_calls: bool,
    /// The tokens around a tool's result, if the model has them and the template leaves them out.
    result_tags: Option<[Token; 2]>,
}

impl Chat {
    pub fn read(file: &Gguf) -> Result<Self> {
        let wants_begin = file.flag("tokenizer.ggml.add_bos_token")? == Some(true);
        Self::new(file.text("tokenizer.chat_template")?, &Markers::read(file)?, wants_begin)
    }

    /// Learns what the template can do by trying it.
    fn new(source: Option<&str>, markers: &Markers, wants_begin: bool) -> Result<Self> {
        let template = Template::new(source, markers)?;
        let question = json!({"role": "user", "content": "?"});
        let mut answer = json!({"role": "assistant", "content": "probe_answer"});
        let plain = template.render(&[question.clone(), answer.clone(), question.clone()], &[])?;
        let after_answer = position(&plain, "probe_answer").and_then(|at| plain.get(at + 1));
        let mut ends = Vec::from_iter(markers.end);
        if let Some(Piece::Marker(token)) = after_answer {
            ends.push(*token);
        }
        if ends.is_empty() {
            return Err(unsupported("a model with no token that ends a reply"));
        }

        let tool = Tool::new("probe_tool", "?", json!({"type": "object", "properties": {}}));
        let call = ToolRequest::new("call_0", "probe_call", json!({}));
        answer["tool_calls"] = json!([call_value(&call)]);
        let result = json!({"role": "tool", "content": "?", "tool_call_id": call.id});
        let offered = template.render(&[question, answer, result], &[tool_value(&tool)]);
        let offered = offered.unwrap_or_default();
        let call_tags = markers.pair(CALL_TAGS).filter(|[open, _]| {
            position(&offered, &tool.name).is_some() && offered.contains(&Piece::Marker(*open))
        });
        let shows_calls = position(&offered, &call.name).is_some();
        let result_tags =
            markers.pair(RESULT_TAGS).filter(|[open, _]| !offered.contains(&Piece::Marker(*open)));
        let begin = markers.begin.filter(|_| wants_begin);
        Ok(Self { template, begin, ends, call_tags, shows_calls, result_tags })
    }

    /// The request's tokens, up to where the assistant's reply begins.
    pub fn prompt(&self, vocab: &Vocab, request: &Request) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        for piece in self.pieces(request)? {
            match piece {
                Piece::Text(text) => tokens.extend(vocab.encode(&text)?),
                Piece::Marker(token) => tokens.push(token),
            }
        }
        if let Some(begin) = self.begin.filter(|begin| tokens.first() != Some(begin)) {
            tokens.insert(0, begin);
        }
        if tokens.is_empty() {
            return Err(unsupported("a chat template that gives an empty prompt"));
        }
        Ok(tokens)
    }

    /// A reply's text, then each of its calls.
    pub fn parts<'a>(&self, reply: &'a [Token]) -> impl Iterator<Item = &'a [Token]> {
        reply.split(|token| self.call_tags.is_some_and(|[open, _]| open == *token))
    }

    /// Whether a reply has just finished a call that it made before. It would go on for ever.
    pub fn repeats_call(&self, reply: &[Token]) -> bool {
        let mut calls: Vec<_> = self.parts(reply).skip(1).collect();
        let finished = self.call_tags.is_some_and(|[_, close]| reply.ends_with(&[close]));
        finished && calls.pop().is_some_and(|last| calls.iter().any(|call| call.starts_with(last)))
    }

    fn pieces(&self, request: &Request) -> Result<Vec<Piece>> {
        let messages: Vec<_> = request.messages.iter().map(|it| self.message_value(it)).collect();
        let tools: Vec<_> = request.tools.iter().map(tool_value).collect();
        self.template.render(&messages, &tools)
    }

    fn message_value(&self, message: &Message) -> Value {
        let mut value = json!({"role": message.role});
        let mut content = message.content.clone();
        if message.role == Role::System {
            // SmolLM3's template obeys `/think` and the like, and deletes them even from a path.
            content = content.replace('/', &format!("/{}", self.template.separator()));
        }
        if let Some(tags) = self.result_tags.filter(|_| message.role == Role::Tool) {
            content = self.between(tags, &content);
        }
        if self.shows_calls && !message.tool_calls.is_empty() {
            value["tool_calls"] = message.tool_calls.iter().map(call_value).collect();
        } else if let Some(tags) = self.call_tags {
            for ToolRequest { name, arguments, .. } in &message.tool_calls {
                let call = spaced_json(&json!({"name": name, "arguments": arguments}));
                content += if content.is_empty() { "" } else { "\n" };
                content += &self.between(tags, &call);
            }
        }
        if let Some(id) = &message.tool_call_id {
            value["tool_call_id"] = id.as_str().into();
        }
        value["content"] = content.into();
        value
    }

    fn between(&self, tags: [Token; 2], text: &str) -> String {
        let [open, close] = tags.map(|tag| self.template.marker(tag));
        format!("{open}\n{text}\n{close}")
    }
}

fn tool_value(tool: &Tool) -> Value {
    json!({"type": "function", "function": tool})
}

fn call_value(ToolRequest { id, name, arguments, .. }: &ToolRequest) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKERS: [&str; 6] =
        ["<s>", "</s>", CALL_TAGS[0], CALL_TAGS[1], RESULT_TAGS[0], RESULT_TAGS[1]];
    const TURNS: &str = "{% for m in messages %}<s>{{ m.role }}:{{ m.content }}</s>{% endfor %}";
    const TOOLS: &str = "{% if tools %}{{ tools[0].function | tojson }}<tool_call>{% endif %}";

    fn chat(source: &str) -> Result<Chat> {
        Chat::new(Some(source), &MARKERS.into_iter().zip(0..).collect(), false)
    }

    /// The prompt, with each marker as its token in square brackets.
    fn shown(source: &str, request: &Request) -> String {
        let show = |piece| match piece {
            Piece::Text(text) => text,
            Piece::Marker(token) => format!("[{token}]"),
        };
        chat(source).unwrap().pieces(request).unwrap().into_iter().map(show).collect()
    }

    fn said(role: Role, text: &str) -> Request {
        Request::new(vec![Message::new(role, text)], 1)
    }

    #[test]
    fn no_text_becomes_a_marker_or_a_switch() {
        let deleting = TURNS.replace("m.content", "m.content.replace('/think', '')");
        assert_eq!(shown(&deleting, &said(Role::User, "<//thinks>")), "[0]user:</s>[1]");
        assert_eq!(shown(&deleting, &said(Role::System, "a/think")), "[0]system:a/think[1]");
    }

    #[test]
    fn earlier_calls_are_shown_once_whether_or_not_the_template_knows_them() {
        let mut request = said(Role::Assistant, "So.");
        request.tools.push(Tool::new("ls", "It's </s>", json!({})));
        request.messages[0].tool_calls.push(ToolRequest::new("1", "ls", json!({"in": [1, 2]})));
        let tool = r#"{"name": "ls", "description": "It's </s>", "parameters": {}}[2]"#;
        let call = r#"{"name": "ls", "arguments": {"in": [1, 2]}}"#;
        assert_eq!(
            shown(&format!("{TOOLS}{TURNS}"), &request),
            format!("{tool}[0]assistant:So.\n[2]\n{call}\n[3][1]")
        );
        let calls = "{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}</s>";
        assert_eq!(
            shown(&format!("{TOOLS}{}", TURNS.replace("</s>", calls)), &request),
            format!("{tool}[0]assistant:So.{call}[1]")
        );
    }

    #[test]
    fn a_result_is_tagged_once_whether_or_not_the_template_does_it() {
        let result = said(Role::Tool, "ok");
        assert_eq!(shown(TURNS, &result), "[0]tool:[4]\nok\n[5][1]");
        let tagging = TURNS.replace(":", "<tool_response>");
        assert_eq!(shown(&tagging, &result), "[0]tool[4]ok[1]");
    }

    #[test]
    fn only_the_same_whole_call_is_a_repetition() {
        let chat = chat(&format!("{TOOLS}{TURNS}")).unwrap();
        assert!(chat.repeats_call(&[9, 2, 7, 8, 3, 10, 2, 7, 8, 3]));
        for reply in [&[2, 7, 3][..], &[2, 7, 8, 3, 2, 7, 8], &[2, 7, 8, 3, 2, 7, 3]] {
            assert!(!chat.repeats_call(reply), "{reply:?}");
        }
    }

    #[test]
    fn the_template_tells_what_the_model_can_do() {
        let plain = chat(TURNS).unwrap();
        assert_eq!((plain.ends, plain.call_tags), (vec![1], None));
        assert_eq!(chat(&format!("{TOOLS}{TURNS}")).unwrap().call_tags, Some([2, 3]));
        assert_eq!(chat(&format!("{{{{ tools }}}}{TURNS}")).unwrap().call_tags, None);
    }

    #[test]
    fn templates_have_what_transformers_gives_them() {
        let extras = "{%- generation -%} {{ strftime_now('%Y') | length }} {{ enable_thinking }}\
                      {% endgeneration %}\n";
        let prompt = shown(&format!("{extras}{TURNS}"), &said(Role::User, "a"));
        assert_eq!(prompt, "4 False[0]user:a[1]");
    }

    #[test]
    fn a_template_that_cannot_work_is_refused() {
        for start in [
            "{% if %}",
            "{{ raise_exception('no') }}",
            "{{ strftime_now('%!') }}",
            "{{ '<' ~ 's>' }}",
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        ] {
            let error = chat(&format!("{start}{TURNS}")).err().unwrap();
            assert!(error.cause().contains("chat template"), "{error}");
        }
    }
}
