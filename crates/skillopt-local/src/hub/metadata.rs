//! A repository's configuration and tokenizer, as GGUF metadata.

use std::collections::HashMap;
use std::fmt::Display;

use candle_core::quantized::gguf_file::Value as Gguf;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use skillopt_store::{Error, Result};

use super::client::Client;
use crate::chat::Template;
use crate::gguf::unsupported;
use crate::llama::{SMOLLM3_UNROTATED, require_architecture};
use crate::vocab::{ADDED, CONTROL, LLAMA3_WORDS, Markers, NORMAL};

/// All of a model but its weights.
pub(super) struct Description {
    pub metadata: Vec<(String, Gguf)>,
    pub head_width: usize,
}

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: std::num::NonZeroU32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    vocab_size: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
}

#[derive(Deserialize)]
struct Tokenizer {
    added_tokens: Vec<AddedToken>,
    normalizer: Option<Value>,
    pre_tokenizer: Value,
    model: Bpe,
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
    special: Option<bool>,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
    ignore_merges: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair(String, String),
}

impl Description {
    pub async fn fetch(client: &Client) -> Result<Self> {
        let config: Value = json(client, "config.json").await?;
        require_runnable(&config)?;
        // Newer releases of transformers save the base among `rope_parameters`.
        let nested_base = config["rope_parameters"]["rope_theta"].as_f64().map(|base| base as f32);
        let config = Config::deserialize(config).map_err(|e| unusable(client, "config.json", e))?;
        let settings: Value = json(client, "tokenizer_config.json").await?;
        let template = match settings["chat_template"].as_str() {
            Some(template) => Some(template.to_owned()),
            None => client.small("chat_template.jinja").await?.and_then(|b| b.try_into().ok()),
        };
        Template::new(template.as_deref(), &Markers::default())?;

        let heads = config.num_attention_heads.get();
        let head_width = config.head_dim.unwrap_or(config.hidden_size / heads);
        let rope_base = config.rope_theta.or(nested_base).unwrap_or(10_000.0);
        let kind = config.model_type;
        let network = [
            ("block_count", Gguf::U32(config.num_hidden_layers)),
            ("context_length", Gguf::U32(config.max_position_embeddings)),
            ("vocab_size", Gguf::U32(config.vocab_size)),
            ("embedding_length", Gguf::U32(config.hidden_size)),
            ("feed_forward_length", Gguf::U32(config.intermediate_size)),
            ("attention.head_count", Gguf::U32(heads)),
            ("attention.head_count_kv", Gguf::U32(config.num_key_value_heads.unwrap_or(heads))),
            ("attention.key_length", Gguf::U32(head_width)),
            ("attention.value_length", Gguf::U32(head_width)),
            ("attention.layer_norm_rms_epsilon", Gguf::F32(config.rms_norm_eps)),
            ("rope.dimension_count", Gguf::U32(head_width)),
            ("rope.freq_base", Gguf::F32(rope_base)),
        ];
        let network = network.map(|(key, value)| (format!("{kind}.{key}"), value));
        let mut rest = vec![
            ("general.architecture", Gguf::String(kind)),
            ("general.name", Gguf::String(client.repo.clone())),
            ("tokenizer.chat_template", Gguf::String(template.unwrap_or_default())),
        ];
        let tokenizer: Tokenizer = json(client, "tokenizer.json").await?;
        rest.extend(tokenizer.metadata(config.vocab_size as usize, &settings)?);
        let rest = rest.into_iter().map(|(key, value)| (key.to_owned(), value));
        Ok(Self { metadata: rest.chain(network).collect(), head_width: head_width as usize })
    }
}

fn require_runnable(config: &Value) -> Result<()> {
    require_architecture(config["model_type"].as_str().unwrap_or("unnamed"))?;
    // GGUF has no key for these, so only SmolLM3's own pattern can be converted.
    let mut rotations = config["no_rope_layers"].as_array().into_iter().flatten().zip(1usize..);
    let usual =
        rotations.all(|(rotates, n)| (*rotates == 0) == n.is_multiple_of(SMOLLM3_UNROTATED));
    let every = &config["no_rope_layer_interval"];
    if !usual || !(every.is_null() || *every == SMOLLM3_UNROTATED) {
        return Err(unsupported("this pattern of layers without positions"));
    }
    if config["use_sliding_window"] == true {
        return Err(unsupported("a model with a sliding window"));
    }
    let rope = config["rope_parameters"]["rope_type"].as_str().unwrap_or("default");
    if !config["rope_scaling"].is_null() || rope != "default" {
        return Err(unsupported("a model with scaled positions"));
    }
    let silu = config["hidden_act"].as_str().is_none_or(|activation| activation == "silu");
    if !silu || config["attention_bias"] == true || config["mlp_bias"] == true {
        return Err(unsupported("a llama with biases or another activation than SiLU"));
    }
    Ok(())
}

impl Tokenizer {
    fn metadata(self, size: usize, settings: &Value) -> Result<Vec<(&'static str, Gguf)>> {
        let splitting = self.splitting().ok_or_else(|| unsupported("this model's tokenizer"))?;
        let known = self.model.vocab.len() + self.added_tokens.len();
        if size > 2 * known {
            return Err(unsupported("a model with far more tokens than its tokenizer"));
        }
        // The embedding is often padded beyond the tokenizer. Such tokens are never drawn.
        let mut tokens: Vec<_> = (0..size).map(|id| (format!("[PAD{id}]"), CONTROL)).collect();
        let normal = self.model.vocab.into_iter().map(|(name, id)| (id, (name, NORMAL)));
        let added = self.added_tokens.into_iter().map(|AddedToken { id, content, special }| {
            (id, (content, if special == Some(false) { ADDED } else { CONTROL }))
        });
        for (id, token) in normal.chain(added) {
            let outside = || unsupported("a tokenizer with more tokens than its model");
            *tokens.get_mut(id).ok_or_else(outside)? = token;
        }
        let mut metadata = Vec::new();
        for (key, setting) in [
            ("tokenizer.ggml.bos_token_id", &settings["bos_token"]),
            ("tokenizer.ggml.eos_token_id", &settings["eos_token"]),
        ] {
            let name = setting.as_str().or(setting["content"].as_str());
            let id = tokens.iter().position(|token| Some(token.0.as_str()) == name);
            metadata.extend(id.map(|id| (key, Gguf::U32(id as u32))));
        }
        let merges = self.model.merges.into_iter().map(|merge| match merge {
            Merge::Joined(both) => Gguf::String(both),
            Merge::Pair(left, right) => Gguf::String(format!("{left} {right}")),
        });
        let (names, types) =
            tokens.into_iter().map(|(name, kind)| (Gguf::String(name), Gguf::I32(kind))).unzip();
        metadata.extend([
            ("tokenizer.ggml.model", Gguf::String("gpt2".into())),
            ("tokenizer.ggml.pre", Gguf::String(splitting.into())),
            ("tokenizer.ggml.tokens", Gguf::Array(names)),
            ("tokenizer.ggml.token_type", Gguf::Array(types)),
            ("tokenizer.ggml.merges", Gguf::Array(merges.collect())),
        ]);
        Ok(metadata)
    }

    /// GGUF's name for the way that this tokenizer splits words, if we know it.
    fn splitting(&self) -> Option<&'static str> {
        let bytes = |step: &Value, splits_words: bool| {
            step["type"] == "ByteLevel"
                && (step["use_regex"] != false) == splits_words
                && step["add_prefix_space"] == false
        };
        let llama3 = |step: &Value| {
            step["pattern"]["Regex"] == LLAMA3_WORDS
                && step["behavior"] == "Isolated"
                && step["invert"] != true
        };
        match self.pre_tokenizer["pretokenizers"].as_array().map(Vec::as_slice) {
            _ if self.normalizer.is_some() => None,
            None if bytes(&self.pre_tokenizer, true) => Some("gpt-2"),
            Some([first, last]) if first["individual_digits"] == true && bytes(last, true) => {
                Some("smollm")
            }
            Some([first, last]) if llama3(first) && bytes(last, false) => {
                Some(if self.model.ignore_merges == Some(true) { "llama-bpe" } else { "smaug-bpe" })
            }
            _ => None,
        }
    }
}

async fn json<T: DeserializeOwned>(client: &Client, file: &str) -> Result<T> {
    let bytes = client.small(file).await?.ok_or_else(|| client.missing(file))?;
    serde_json::from_slice(&bytes).map_err(|error| unusable(client, file, error))
}

pub(super) fn unusable(client: &Client, file: &str, error: impl Display) -> Error {
    Error::invalid(format!("{file} of {} cannot be used: {error}", client.repo))
        .with_hint("check the model's name, and that no proxy or login page answers in its place")
}
