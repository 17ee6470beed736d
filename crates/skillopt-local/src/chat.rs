//! Chats as ChatML tokens.

use skillopt_model::client::{Message, Role};
use skillopt_store::Result;

use crate::gguf::{Gguf, unsupported};
use crate::vocab::{Token, Vocab};

const START: &str = "<|im_start|>";
const END: &str = "<|im_end|>";

pub(crate) struct Chat {
    start: Token,
    end: Token,
    /// The token that opens every text, for models that want one.
    begin: Option<Token>,
    end_of_text: Option<Token>,
    default_system: Option<String>,
}

impl Chat {
    pub fn read(file: &Gguf, vocab: &Vocab) -> Result<Self> {
        let template = require_chatml(file.text("tokenizer.chat_template")?)?;
        let control = |name| {
            vocab.control(name).ok_or_else(|| unsupported(format!("a model with no {name} token")))
        };
        let token = |key| -> Result<_> {
            Ok(file.count(key)?.filter(|id| *id < vocab.len()).map(|id| id as Token))
        };
        let start = control(START)?;
        let wants_begin = file.flag("tokenizer.ggml.add_bos_token")?;
        let wants_begin = wants_begin.unwrap_or_else(|| template.contains("bos_token"));
        Ok(Self {
            start,
            end: control(END)?,
            begin: token("tokenizer.ggml.bos_token_id")?.filter(|id| wants_begin && *id != start),
            end_of_text: token("tokenizer.ggml.eos_token_id")?,
            default_system: default_system(template).map(str::to_owned),
        })
    }

    /// The chat, up to where the assistant's reply begins.
    pub fn prompt(&self, vocab: &Vocab, messages: &[Message]) -> Result<Vec<Token>> {
        let has_system = messages.first().is_some_and(|first| first.role == Role::System);
        let default = self.default_system.iter().filter(|_| !has_system);
        let turns = default
            .map(|text| (Role::System, text))
            .chain(messages.iter().map(|message| (message.role, &message.content)));
        let mut tokens = Vec::from_iter(self.begin);
        for (role, text) in turns {
            let role = match role {
                Role::System => "system",
                Role::Assistant => "assistant",
                _ => "user",
            };
            tokens.push(self.start);
            tokens.extend(vocab.encode(&format!("{role}\n{text}"))?);
            tokens.push(self.end);
            tokens.extend(vocab.encode("\n")?);
        }
        tokens.push(self.start);
        tokens.extend(vocab.encode("assistant\n")?);
        Ok(tokens)
    }

    pub fn ends_reply(&self, token: Token) -> bool {
        token == self.end || Some(token) == self.end_of_text
    }
}

pub(crate) fn require_chatml(template: Option<&str>) -> Result<&str> {
    let template = template.ok_or_else(|| unsupported("a model with no chat template"))?;
    // Phi-4 has the same markers, but ends the role with a third one.
    if template.contains(START) && template.contains(END) && !template.contains("<|im_sep|>") {
        Ok(template)
    } else {
        Err(unsupported("this model's chat template (only ChatML)"))
    }
}

/// The literal system turn that a template puts before a chat without one.
fn default_system(template: &str) -> Option<&str> {
    template.split("<|im_start|>system").skip(1).find_map(|rest| {
        let turn = rest.split_once(END)?.0;
        let text = turn.strip_prefix('\n').or_else(|| turn.strip_prefix("\\n"))?;
        (!text.is_empty() && !text.contains(['{', '}', '+', '~'])).then_some(text)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_literal_system_turn_is_a_default() {
        let literal = r"{{ '<|im_start|>system\nBe kind.<|im_end|>\n' }}";
        let computed = r"{{ '<|im_start|>system\n' + messages[0].content + '<|im_end|>\n' }}";
        assert_eq!(default_system(computed), None);
        assert_eq!(default_system(&format!("{computed}{literal}")), Some("Be kind."));
    }
}
