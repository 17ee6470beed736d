//! Text to tokens and back, for byte-level BPE vocabularies.

use std::collections::HashMap;

use skillopt_store::Result;
use tokenizers::models::bpe::{self, BPE};
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::digits::Digits;
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::pre_tokenizers::split::{Split, SplitPattern};
use tokenizers::{PreTokenizerWrapper, SplitDelimiterBehavior, Tokenizer};

use crate::gguf::{Gguf, damaged, required, unsupported};

pub(crate) type Token = u32;

/// GGUF's type of a token that stands for text.
pub(crate) const NORMAL: i32 = 1;
/// GGUF's type of a token that marks structure, such as the end of a turn.
pub(crate) const CONTROL: i32 = 3;
/// GGUF's type of a token that was added to a vocabulary, but stands for its own name.
pub(crate) const ADDED: i32 = 4;

/// What a tool call stands between.
pub(crate) const CALL_TAGS: [&str; 2] = ["<tool_call>", "</tool_call>"];
/// What a tool's result stands between.
pub(crate) const RESULT_TAGS: [&str; 2] = ["<tool_response>", "</tool_response>"];
/// Thinking is off, so these are never drawn.
const THINKING_TAGS: [&str; 2] = ["<think>", "</think>"];

/// How Llama 3 splits text into words.
pub(crate) const LLAMA3_WORDS: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
);

pub(crate) struct Vocab {
    /// Knows only the normal tokens, so that no text can ever become a control token.
    tokenizer: Tokenizer,
    /// What each token stands for; nothing, for a control token.
    bytes: Vec<Vec<u8>>,
}

impl Vocab {
    pub fn read(file: &Gguf) -> Result<Self> {
        let kind = required("tokenizer.ggml.model", file.text("tokenizer.ggml.model")?)?;
        if kind != "gpt2" {
            return Err(unsupported(format!("a `{kind}` tokenizer (only byte-level BPE)")));
        }
        let splitting = file.text("tokenizer.ggml.pre")?.unwrap_or("gpt-2");
        let splitter = word_splitter(splitting)?;
        let names = file.texts("tokenizer.ggml.tokens")?;
        let types = file.counts("tokenizer.ggml.token_type")?;

        let byte_of: HashMap<char, u8> = byte_alphabet().zip(0..=u8::MAX).collect();
        let mut normal = bpe::Vocab::default();
        let mut bytes = vec![Vec::new(); names.len()];
        for (id, (name, kind)) in names.into_iter().zip(types).enumerate() {
            if kind == NORMAL as usize {
                bytes[id] = name.chars().filter_map(|c| byte_of.get(&c).copied()).collect();
                normal.insert(name.to_owned(), id as Token);
            } else if kind == ADDED as usize
                && !CALL_TAGS.contains(&name)
                && !THINKING_TAGS.contains(&name)
            {
                bytes[id] = name.into();
            }
        }
        let merges = file.texts("tokenizer.ggml.merges")?;
        let merges = merges.iter().filter_map(|merge| merge.split_once(' '));
        let merges = merges.map(|(left, right)| (left.to_owned(), right.to_owned()));
        let known = |(left, right): &(String, String)| {
            [left, right, &format!("{left}{right}")].iter().all(|name| normal.contains_key(*name))
        };
        let merges = merges.filter(known).collect();
        let model = BPE::builder().vocab_and_merges(normal, merges);
        // SmolLM3 has Llama 3's tokenizer, though its files say `smaug-bpe`.
        let whole_words =
            splitting == "llama-bpe" || file.text("general.architecture")? == Some("smollm3");
        let model = model.ignore_merges(whole_words).build().map_err(damaged)?;
        let mut tokenizer = Tokenizer::new(model);
        tokenizer.with_pre_tokenizer(Some(splitter));
        Ok(Self { tokenizer, bytes })
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        Ok(self.tokenizer.encode_fast(text, false).map_err(damaged)?.get_ids().to_vec())
    }

    pub fn decode(&self, tokens: &[Token]) -> String {
        let bytes: Vec<u8> = tokens.iter().flat_map(|token| self.bytes(*token)).copied().collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The text of a token, which may be part of a character. Empty for a control token.
    pub fn bytes(&self, token: Token) -> &[u8] {
        &self.bytes[token as usize]
    }
}

/// The tokens that give a chat its structure.
#[derive(Default)]
pub(crate) struct Markers {
    /// Longest first, since one name may contain another.
    named: Vec<(String, Token)>,
    pub begin: Option<Token>,
    pub end: Option<Token>,
}

impl Markers {
    pub fn read(file: &Gguf) -> Result<Self> {
        let names = file.texts("tokenizer.ggml.tokens")?;
        let token = |key| -> Result<_> {
            Ok(file.count(key)?.filter(|id| *id < names.len()).map(|id| id as Token))
        };
        let kinds = file.counts("tokenizer.ggml.token_type")?;
        let all = names.iter().copied().zip(0..).zip(kinds);
        let special = all.filter(|(_, kind)| *kind != NORMAL as usize).map(|(named, _)| named);
        Ok(Self {
            begin: token("tokenizer.ggml.bos_token_id")?,
            end: token("tokenizer.ggml.eos_token_id")?,
            ..special.collect()
        })
    }

    /// The tokens that open and close something, if there are both.
    pub fn pair(&self, names: [&str; 2]) -> Option<[Token; 2]> {
        let find = |name| self.longest_first().find(|(known, _)| *known == name);
        Some([find(names[0])?.1, find(names[1])?.1])
    }

    pub fn longest_first(&self) -> impl Iterator<Item = (&str, Token)> {
        self.named.iter().map(|(name, token)| (name.as_str(), *token))
    }
}

impl<'a> FromIterator<(&'a str, Token)> for Markers {
    fn from_iter<I: IntoIterator<Item = (&'a str, Token)>>(tokens: I) -> Self {
        // Some vocabularies add runs of spaces, which in a template's source are not markers.
        let tags = tokens.into_iter().filter(|(name, _)| name.starts_with(['<', '[']));
        let mut named: Vec<_> = tags.map(|(name, token)| (name.to_owned(), token)).collect();
        named.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        Self { named, ..Self::default() }
    }
}

/// The splitter that GGUF calls `name`. Guessing one would quietly make the model worse.
fn word_splitter(name: &str) -> Result<PreTokenizerWrapper> {
    let bytes = |split_words| ByteLevel::new(false, false, split_words).into();
    let steps = match name {
        "gpt-2" => vec![bytes(true)],
        "smollm" => vec![Digits::new(true).into(), bytes(true)],
        "llama-bpe" | "smaug-bpe" => {
            let words = SplitPattern::Regex(LLAMA3_WORDS.into());
            let split = Split::new(words, SplitDelimiterBehavior::Isolated, false);
            vec![split.map_err(damaged)?.into(), bytes(false)]
        }
        other => return Err(unsupported(format!("the `{other}` pre-tokenizer"))),
    };
    Ok(Sequence::new(steps).into())
}

/// The character that spells each byte in a vocabulary: printable Latin-1 stands for itself, and
/// the rest are numbered from U+0100.
pub(crate) fn byte_alphabet() -> impl Iterator<Item = char> {
    let mut spare = '\u{100}'..;
    (0..=u8::MAX).filter_map(move |byte| match byte {
        b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF => Some(char::from(byte)),
        _ => spare.next(),
    })
}
