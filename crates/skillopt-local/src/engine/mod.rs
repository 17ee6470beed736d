//! Answering one request.

mod grammar;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use llguidance::Matcher;
use serde_json::{Map, Value};
use skillopt_model::client::{
    ModelError, ModelErrorKind, Profile, Reply, Request, Role, ToolRequest, Usage,
};
use skillopt_store::{Error, Result};

use crate::chat::Chat;
use crate::gguf::{Gguf, damaged};
use crate::guess::guess;
use crate::llama::{BATCH, Config, Llama, PAGE_TOKENS, Sequence};
use crate::prefix::PrefixCache;
use crate::sample::Sampler;
use crate::vocab::{Token, Vocab};
use crate::worker::Cancel;
use grammar::{Grammars, unfollowable};

/// Memory for keys and values: 4,096 tokens of the default model, or 10,912 of SmolLM3.
const CACHE_BYTES: usize = 768 << 20;
/// A model with fewer parameters, or less context, gets the short form of each prompt.
const FULL_PARAMETERS: f64 = 2.5e9;
const FULL_CONTEXT: usize = 8192;

pub(crate) struct Engine {
    llama: Llama,
    vocab: Arc<Vocab>,
    chat: Chat,
    grammars: Grammars,
    cache: PrefixCache,
    pub profile: Profile,
    /// Tokens of prompts and replies that did not come from the cache.
    pub computed: u64,
}

fn cache_pages(config: &Config) -> usize {
    CACHE_BYTES / Sequence::page_bytes(config)
}

fn profile(config: &Config, vocab: usize, tools: bool) -> Profile {
    let mut profile = Profile::default();
    profile.context_tokens = config.context.min(cache_pages(config) * PAGE_TOKENS);
    profile.concurrency = 1;
    profile.compact =
        config.parameters(vocab) < FULL_PARAMETERS || profile.context_tokens < FULL_CONTEXT;
    profile.tools = tools;
    profile
}

impl Engine {
    /// The profile that the file would have if it were opened. No weights are read.
    pub fn peek(path: &Path) -> Result<Profile> {
        let file = Gguf::open(path)?;
        let vocab = file.texts("tokenizer.ggml.tokens")?.len();
        Ok(profile(&Config::read(&file)?, vocab, Chat::read(&file)?.call_tags.is_some()))
    }

    pub fn open(path: &Path, cancel: &Cancel) -> Result<Self> {
        let open = || {
            let mut file = Gguf::open(path)?;
            let config = Config::read(&file)?;
            let vocab = Arc::new(Vocab::read(&file)?);
            let chat = Chat::read(&file)?;
            let grammars = Grammars::new(&vocab, &chat)?;
            let llama = Llama::read(&mut file, config, vocab.len(), cancel)?;
            // Candle rearranges each matrix on first use. That wait belongs to loading.
            llama.logits(&llama.advance(&mut Sequence::default(), &[0], 1, cancel)?)?;
            let profile = profile(&config, vocab.len(), chat.call_tags.is_some());
            let cache = PrefixCache::new(cache_pages(&config));
            Ok(Self { llama, vocab, chat, grammars, cache, profile, computed: 0 })
        };
        open().map_err(|error: Error| error.in_file(path))
    }

    pub fn complete(&mut self, request: &Request, cancel: &Cancel) -> Result<Reply, ModelError> {
        let uses_tools = request
            .messages
            .iter()
            .any(|message| message.role == Role::Tool || !message.tool_calls.is_empty());
        if !self.profile.tools && (uses_tools || !request.tools.is_empty()) {
            let message = "this embedded model cannot call tools";
            return Err(ModelError::new(ModelErrorKind::NoTools, message).with_hint(LARGER));
        }
        let prompt = self.chat.prompt(&self.vocab, request).map_err(failed)?;
        if prompt.len() >= self.profile.context_tokens {
            return Err(too_long(prompt.len(), self.profile.context_tokens));
        }
        let matcher = self.grammars.matcher(request)?;
        // The last token is always computed, since logits are not cached.
        let sequence = self.cache.longest(&prompt[..prompt.len() - 1]);
        let mut writer = Writer {
            unread: prompt[sequence.tokens().len()..].to_vec(),
            sequence,
            ahead: VecDeque::new(),
            sampler: Sampler::new(request.temperature, request.seed),
            prompt_tokens: prompt.len(),
            written: Vec::new(),
            max_tokens: request.max_tokens,
            engine: self,
            cancel,
        };
        let outcome = match matcher {
            Some(matcher) => writer.follow(matcher),
            None => writer.prose(),
        };
        let Writer { sequence, written, .. } = writer;
        self.cache.keep(sequence);
        let usage = Some(Usage::new(prompt.len() as u64, written.len() as u64));
        let parts = self.chat.parts(&written).map(|part| self.vocab.decode(part));
        let reply = outcome.and_then(|()| assemble(parts, request));
        let mut reply = reply.map_err(|mut error| {
            error.usage = usage;
            error
        })?;
        reply.usage = usage;
        Ok(reply)
    }
}

/// A reply, from its text and the text of each of its calls.
fn assemble(
    mut parts: impl Iterator<Item = String>,
    request: &Request,
) -> Result<Reply, ModelError> {
    let bad = |message| ModelError::new(ModelErrorKind::BadReply, message);
    let read_call = |text: &str| {
        let mut call = text.parse::<Map<String, Value>>().ok()?;
        let arguments = call.remove("arguments").filter(Value::is_object)?;
        let name = call.get("name")?;
        Some((&request.tools.iter().find(|tool| *name == tool.name)?.name, arguments))
    };
    let mut reply = Reply::new(parts.next().unwrap_or_default().trim());
    // SmolLM3 sometimes leaves out the tags.
    let untagged = read_call(&reply.text).map(|_| std::mem::take(&mut reply.text));
    let earlier: usize = request.messages.iter().map(|it| it.tool_calls.len()).sum();
    for text in untagged.into_iter().chain(parts) {
        let (name, arguments) =
            read_call(&text).ok_or_else(|| bad("the model's call is garbled"))?;
        if !reply.tool_calls.iter().any(|it| it.name == *name && it.arguments == arguments) {
            let id = format!("call_{}", earlier + reply.tool_calls.len());
            reply.tool_calls.push(ToolRequest::new(id, name, arguments));
        }
    }
    if reply.text.is_empty() && reply.tool_calls.is_empty() {
        return Err(bad("the model's reply is empty"));
    }
    Ok(reply)
}

/// A reply in progress.
struct Writer<'a> {
    engine: &'a mut Engine,
    cancel: &'a Cancel,
    sampler: Sampler,
    sequence: Sequence,
    /// Tokens that wait for the next draw, to go through the network together.
    unread: Vec<Token>,
    /// Guessed tokens at the end of `sequence`, each with the logits that follow it.
    ahead: VecDeque<(Token, Vec<f32>)>,
    prompt_tokens: usize,
    written: Vec<Token>,
    max_tokens: usize,
}

impl Writer<'_> {
    fn prose(&mut self) -> Result<(), ModelError> {
        loop {
            let logits = self.read().map_err(failed)?;
            let Engine { vocab, chat, .. } = &*self.engine;
            let usable = |token| !vocab.bytes(token).is_empty() || chat.ends.contains(&token);
            match self.sampler.draw(&logits, usable).ok_or_else(no_token)? {
                token if chat.ends.contains(&token) => return Ok(()),
                token => self.push(token)?,
            }
        }
    }

    /// Writes within a grammar. Tokens that it leaves no choice about cost no pass of their own.
    fn follow(&mut self, mut matcher: Matcher) -> Result<(), ModelError> {
        let lost = |why| unfollowable(ModelErrorKind::BadReply, why);
        while !matcher.is_stopped() && !self.engine.chat.repeats_call(&self.written) {
            let mut tokens = matcher.compute_ff_tokens();
            if tokens.is_empty() {
                let mask = matcher.compute_mask().map_err(lost)?;
                match self.draw_within(|token| mask.is_allowed(token))? {
                    token if self.engine.chat.ends.contains(&token) => break,
                    token => tokens.push(token),
                }
            }
            matcher.consume_tokens(&tokens).map_err(lost)?;
            tokens.into_iter().try_for_each(|token| self.push(token))?;
        }
        Ok(())
    }

    /// Draws an allowed token. A wish to stop is kept even if the model spells it wrongly: else one
    /// that wants a line break after 1 is pushed to 10, and one that is done with a string goes on.
    fn draw_within(&mut self, allowed: impl Fn(Token) -> bool) -> Result<Token, ModelError> {
        let logits = self.read().map_err(failed)?;
        let Engine { vocab, chat, .. } = &*self.engine;
        let wish = self.sampler.draw(&logits, |_| true).ok_or_else(no_token)?;
        if allowed(wish) {
            return Ok(wish);
        }
        // Whatever else would follow a call is a guess at its result.
        if chat.parts(&self.written).count() > 1 && allowed(chat.ends[0]) {
            return Ok(chat.ends[0]);
        }
        let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
        let after_digit = is_digit(self.written.last().and_then(|last| vocab.bytes(*last).last()));
        let ends_number = after_digit && !is_digit(vocab.bytes(wish).first());
        let ends_string = chat.ends.contains(&wish);
        let closes = |token| match vocab.bytes(token).first() {
            Some(b'"') => ends_string || ends_number,
            Some(b',' | b']' | b'}') => ends_number,
            _ => false,
        };
        let closing = self.sampler.draw(&logits, |token| allowed(token) && closes(token));
        closing.or_else(|| self.sampler.draw(&logits, &allowed)).ok_or_else(no_token)
    }

    /// Reads the unread tokens, of which there must be one, and returns the logits that follow.
    fn read(&mut self) -> Result<Vec<f32>> {
        let Engine { llama, vocab, cache, computed, profile, .. } = &mut *self.engine;
        let mut unread = std::mem::take(&mut self.unread);
        *computed += unread.len() as u64;
        while self.ahead.front().map(|(token, _)| token) == unread.first()
            && let Some((_, logits)) = self.ahead.pop_front()
        {
            unread.remove(0);
            if unread.is_empty() {
                return Ok(logits);
            }
        }
        self.sequence.truncate(self.sequence.tokens().len() - self.ahead.len());

        let text = [self.sequence.tokens(), &unread].concat();
        let guessed = if unread.len() == 1 { guess(&text, cache.texts()) } else { &[] };
        let room = (profile.context_tokens - text.len()).min(self.max_tokens - self.written.len());
        let guessed = guessed[..guessed.len().min(room)].to_vec();
        unread.extend(&guessed);
        let mut states = Vec::new();
        for batch in unread.chunks(BATCH) {
            cache.make_room(&self.sequence, batch.len());
            states = llama.advance(&mut self.sequence, batch, 1 + guessed.len(), self.cancel)?;
        }
        let mut logits = llama.logits(&states)?;
        let later = logits.split_off(vocab.len());
        self.ahead = guessed.into_iter().zip(later.chunks(vocab.len()).map(Vec::from)).collect();
        Ok(logits)
    }

    fn push(&mut self, token: Token) -> Result<(), ModelError> {
        if self.written.len() == self.max_tokens {
            let message = format!("the model's reply was cut off at {} tokens", self.max_tokens);
            return Err(ModelError::new(ModelErrorKind::BadReply, message).with_hint(LARGER));
        }
        let context = self.engine.profile.context_tokens;
        if self.prompt_tokens + self.written.len() == context {
            return Err(too_long(self.prompt_tokens, context));
        }
        self.written.push(token);
        self.unread.push(token);
        Ok(())
    }
}

fn no_token() -> ModelError {
    failed(damaged("it gives no usable next token"))
}

const LARGER: &str = "set a larger model under [model] in skillopt.toml";

fn too_long(prompt: usize, context: usize) -> ModelError {
    let message = format!(
        "a prompt of {prompt} tokens and its reply do not fit the embedded model's {context}"
    );
    ModelError::new(ModelErrorKind::TooLong, message).with_hint(LARGER)
}

/// A fault of the model itself, which the next request would meet too.
pub(crate) fn failed(error: Error) -> ModelError {
    let mut failure = ModelError::new(ModelErrorKind::Setup, error.to_string());
    failure.hint = error.hint().map(str::to_owned);
    failure
}

#[cfg(test)]
mod tests {
    use skillopt_model::client::Tool;

    use super::*;

    #[test]
    fn a_call_counts_once_and_without_its_tags_only_if_the_tool_is_offered() {
        let mut request = Request::new(Vec::new(), 1);
        let call = r#"{"name": "ls", "arguments": {}}"#;
        let read = |parts: &[&str], request: &Request| {
            let reply = assemble(parts.iter().map(|part| part.to_string()), request).unwrap();
            (reply.text, reply.tool_calls.len())
        };
        assert_eq!(read(&[call], &request), (call.into(), 0));
        request.tools.push(Tool::new("ls", "", Value::Null));
        assert_eq!(read(&[call], &request), (String::new(), 1));
        assert_eq!(read(&["So.\n", call, call], &request), ("So.".into(), 1));
    }

    #[test]
    fn smollm3_gets_full_prompts_and_smollm2_short_ones() {
        let small = Config {
            layers: 24,
            width: 2048,
            feed_forward: 8192,
            heads: 32,
            kv_heads: 32,
            head_width: 64,
            context: 8192,
            epsilon: 0.0,
            rope_base: 1.0,
            unrotated_every: None,
        };
        let heads = Config { heads: 16, kv_heads: 4, head_width: 128, ..small };
        let large = Config { layers: 36, feed_forward: 11_008, context: 65_536, ..heads };
        for (config, vocab, expected) in [
            (small, 49_152, (4096, true)),
            (heads, 49_152, (8192, true)),
            (large, 128_256, (10_912, false)),
            (Config { context: 2048, ..large }, 128_256, (2048, true)),
        ] {
            let profile = profile(&config, vocab, false);
            assert_eq!((profile.context_tokens, profile.compact), expected);
        }
    }
}
