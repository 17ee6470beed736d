//! The dimensions of a llama network.

use skillopt_store::Result;

use crate::gguf::{Gguf, damaged, required, unsupported};

/// SmolLM3 is a llama that gives every fourth layer no positions.
pub(crate) const SMOLLM3_UNROTATED: usize = 4;

pub(crate) fn require_architecture(kind: &str) -> Result<()> {
    match kind {
        "llama" | "smollm3" => Ok(()),
        _ => Err(unsupported(format!("the `{kind}` architecture (only llama and smollm3)"))),
    }
}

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
    /// Every so many layers, one does not rotate its queries and keys.
    pub unrotated_every: Option<usize>,
}

impl Config {
    pub fn read(file: &Gguf) -> Result<Self> {
        let kind = required("general.architecture", file.text("general.architecture")?)?;
        require_architecture(kind)?;
        let key = |name: &str| format!("{kind}.{name}");
        if file.text(&key("rope.scaling.type"))?.is_some_and(|scaling| scaling != "none") {
            return Err(unsupported("a model with scaled positions"));
        }
        if file.count(&key("expert_count"))?.is_some_and(|experts| experts > 0) {
            return Err(unsupported("a mixture of experts"));
        }
        let size = |name: &str, default: Option<usize>| {
            let key = key(name);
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
            epsilon: file.number(&key("attention.layer_norm_rms_epsilon"))?.unwrap_or(1e-5),
            rope_base: file.number(&key("rope.freq_base"))?.unwrap_or(10_000.0),
            unrotated_every: (kind == "smollm3").then_some(SMOLLM3_UNROTATED),
        };
        let rotated = size("rope.dimension_count", Some(config.head_width))?;
        let even = heads.is_multiple_of(config.kv_heads) && config.head_width.is_multiple_of(16);
        if !even || rotated != config.head_width {
            return Err(unsupported("this layout of attention heads"));
        }
        Ok(config)
    }

    pub fn rotates(&self, layer: usize) -> bool {
        self.unrotated_every.is_none_or(|every| !(layer + 1).is_multiple_of(every))
    }

    /// About how many weights there are, with the vocabulary's matrix counted once.
    pub fn parameters(&self, vocab: usize) -> f64 {
        let attention = 2.0 * (self.heads + self.kv_heads) as f64 * self.head_width as f64;
        let layer = attention + 3.0 * self.feed_forward as f64;
        (self.layers as f64 * layer + vocab as f64) * self.width as f64
    }
}
