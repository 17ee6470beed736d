//! The dimensions of a llama network.

use skillopt_store::Result;

use crate::gguf::{Gguf, damaged, required, unsupported};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Config {
    pub layers: usize,
    pub width: usize,
    pub feed_forward: usize,
    pub heads: usize,
    /// Heads of keys and values. Each serves `heads / kv_heads` query heads.
    pub kv_heads: usize,
    pub head_width: usize,
    /// The context that the model was trained for.
    pub context: usize,
    pub epsilon: f32,
    pub rope_base: f32,
}

impl Config {
    pub fn read(file: &Gguf) -> Result<Self> {
        let kind = required("general.architecture", file.text("general.architecture")?)?;
        if kind != "llama" {
            return Err(unsupported(format!("the `{kind}` architecture (only llama)")));
        }
        if file.text("llama.rope.scaling.type")?.is_some_and(|scaling| scaling != "none") {
            return Err(unsupported("a model with scaled positions"));
        }
        if file.count("llama.expert_count")?.is_some_and(|experts| experts > 0) {
            return Err(unsupported("a mixture of experts"));
        }
        let size = |key: &str, default: Option<usize>| {
            let key = format!("llama.{key}");
            match required(&key, file.count(&key)?.or(default))? {
                size @ 1..=0xFF_FFFF => Ok(size),
                size => Err(damaged(format!("`{key}` is {size}"))),
            }
        };
        let (width, heads) = (size("embedding_length", None)?, size("attention.head_count", None)?);
        let config = Self {
            layers: size("block_count", None)?,
            width,
            feed_forward: size("feed_forward_length", None)?,
            heads,
            kv_heads: size("attention.head_count_kv", Some(heads))?,
            head_width: size("attention.key_length", Some(width / heads))?,
            context: size("context_length", None)?,
            epsilon: file.number("llama.attention.layer_norm_rms_epsilon")?.unwrap_or(1e-5),
            rope_base: file.number("llama.rope.freq_base")?.unwrap_or(10_000.0),
        };
        let rotated = size("rope.dimension_count", Some(config.head_width))?;
        let even = heads.is_multiple_of(config.kv_heads) && config.head_width.is_multiple_of(16);
        if !even || rotated != config.head_width {
            return Err(unsupported("this layout of attention heads"));
        }
        Ok(config)
    }
}
