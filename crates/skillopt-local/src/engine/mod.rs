//! Answering one request.

mod shaped;

use std::collections::VecDeque;
use std::path::Path;

use skillopt_model::client::{ModelError, ModelErrorKind, Reply, Request, Role, Usage};
use skillopt_store::{Error, Result};

use crate::chat::Chat;
use crate::gguf::{Gguf, damaged};
use crate::guess::guess;
use crate::llama::{BATCH, Config, Llama, PAGE_TOKENS, Sequence};
use crate::prefix::PrefixCache;
use crate::sample::Sampler;
use crate::vocab::{Token, Vocab};
use crate::worker::Cancel;

/// Memory for keys and values: 4,096 tokens of the default model.
const CACHE_BYTES: usize = 768 << 20;

pub(crate) struct Engine {
    llama: Llama,
    vocab: Vocab,
    chat: Chat,
    cache: PrefixCache,
    pub context: usize,
    /// Tokens of prompts and replies that did not come from the cache.
    pub computed: u64,
}

impl Engine {
    pub fn open(path: &Path, cancel: &Cancel) -> Result<Self> {
        let open = || {
            let mut file = Gguf::open(path)?;
            let config = Config::read(&file)?;
            let vocab = Vocab::read(&file)?;
            let chat = Chat::read(&file, &vocab)?;
            let llama = Llama::read(&mut file, config, vocab.len(), cancel)?;
            // Candle rearranges each matrix on first use. That wait belongs to loading.
            llama.logits(&llama.advance(&mut Sequence::default(), &[0], 1, cancel)?)?;
            let pages = CACHE_BYTES / Sequence::page_bytes(&config);
            let context = config.context.min(pages * PAGE_TOKENS);
            Ok(Self { llama, vocab, chat, cache: PrefixCache::new(pages), context, computed: 0 })
        };
        open().map_err(|error: Error| error.in_file(path))
    }

    pub fn complete(&mut self, request: &Request, cancel: &Cancel) -> Result<Reply, ModelError> {
        let uses_tools = request
            .messages
            .iter()
            .any(|message| message.role == Role::Tool || !message.tool_calls.is_empty());
        if uses_tools || !request.tools.is_empty() {
            let message = "the embedded model cannot call tools";
            return Err(ModelError::new(ModelErrorKind::NoTools, message).with_hint(LARGER));
        }
        let prompt = self.chat.prompt(&self.vocab, &request.messages).map_err(failed)?;
        if prompt.len() >= self.context {
            return Err(too_long(prompt.len(), self.context));
        }
        // The last token is always computed, since logits are not cached.
        let sequence = self.cache.longest(&prompt[..prompt.len() - 1]);
        let mut writer = Writer {
            unread: prompt[sequence.tokens().len()..].to_vec(),
            sequence,
            ahead: VecDeque::new(),
            sampler: Sampler::new(request.temperature, request.seed),
            prompt_tokens: prompt.len(),
            written: 0,
            max_tokens: request.max_tokens,
            engine: self,
            cancel,
        };
        let text = match &request.shape {
            Some(shape) => shaped::write(&mut writer, shape),
            None => writer.prose(),
        };
        let Writer { sequence, written, .. } = writer;
        self.cache.keep(sequence);
        let usage = Some(Usage::new(prompt.len() as u64, written as u64));
        let mut reply = Reply::new(text.map_err(|mut error| {
            error.usage = usage;
            error
        })?);
        reply.usage = usage;
        Ok(reply)
    }
}

/// A reply in progress.
pub(crate) struct Writer<'a> {
    engine: &'a mut Engine,
    cancel: &'a Cancel,
    sampler: Sampler,
    sequence: Sequence,
    /// Tokens that wait for the next draw, to go through the network together.
    unread: Vec<Token>,
    /// Guessed tokens at the end of `sequence`, each with the logits that follow it.
    ahead: VecDeque<(Token, Vec<f32>)>,
    prompt_tokens: usize,
    written: usize,
    max_tokens: usize,
}

impl Writer<'_> {
    fn prose(&mut self) -> Result<String, ModelError> {
        let mut bytes = Vec::new();
        while let Some(token) = self.draw(|_| true)? {
            self.push(token)?;
            bytes.extend(self.bytes(token));
        }
        match String::from_utf8_lossy(&bytes).trim() {
            "" => Err(ModelError::new(ModelErrorKind::BadReply, "the model's reply is empty")),
            text => Ok(text.to_owned()),
        }
    }

    /// Draws a token whose text is allowed, without adding it. The end of the reply is `None`,
    /// and is offered to `allowed` as no text. Something must have been added since the last draw.
    pub fn draw(&mut self, allowed: impl Fn(&[u8]) -> bool) -> Result<Option<Token>, ModelError> {
        let logits = self.read().map_err(failed)?;
        let Engine { vocab, chat, .. } = &*self.engine;
        let token = self.sampler.draw(&logits, |token| match vocab.bytes(token) {
            _ if chat.ends_reply(token) => allowed(&[]),
            [] => false,
            bytes => allowed(bytes),
        });
        let token = token.ok_or_else(|| failed(damaged("it gives no usable next token")))?;
        Ok((!chat.ends_reply(token)).then_some(token))
    }

    /// Reads the unread tokens, and returns the logits that follow them.
    fn read(&mut self) -> Result<Vec<f32>> {
        let Engine { llama, vocab, cache, computed, context, .. } = &mut *self.engine;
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
        let room = (*context - text.len()).min(self.max_tokens - self.written);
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

    pub fn bytes(&self, token: Token) -> &[u8] {
        self.engine.vocab.bytes(token)
    }

    pub fn push(&mut self, token: Token) -> Result<(), ModelError> {
        if self.written == self.max_tokens {
            let message = format!("the model's reply was cut off at {} tokens", self.max_tokens);
            return Err(ModelError::new(ModelErrorKind::BadReply, message).with_hint(LARGER));
        }
        if self.prompt_tokens + self.written == self.engine.context {
            return Err(too_long(self.prompt_tokens, self.engine.context));
        }
        self.written += 1;
        self.unread.push(token);
        Ok(())
    }

    /// Adds text that the model has no say in.
    pub fn push_text(&mut self, text: &str) -> Result<(), ModelError> {
        let tokens = self.engine.vocab.encode(text).map_err(failed)?;
        tokens.into_iter().try_for_each(|token| self.push(token))
    }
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
