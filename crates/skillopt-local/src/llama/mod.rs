//! The llama network. Candle multiplies by the quantised weights, which is nearly all the work.
//!
//! It is our own because candle-transformers cannot shorten its cache, so that every request would
//! read its whole prompt, and `llama-cpp-2` needs CMake, a C++ compiler and libclang.

mod attention;
mod config;
mod memory;

use candle_core::quantized::{GgmlDType, QMatMul};
use candle_core::{Device, Module, Tensor};
use skillopt_store::Result;

pub(crate) use config::{Config, SMOLLM3_UNROTATED, require_architecture};
pub(crate) use memory::{PAGE_TOKENS, Sequence};

use crate::gguf::{Gguf, damaged, unsupported};
use crate::vocab::Token;
use crate::worker::Cancel;

/// The most tokens in one pass. Candle's kernels take rows in fours, and from 32 rows on it makes
/// a third copy of the weights on processors with AMX: 2 GB more for the default model.
pub(crate) const BATCH: usize = 28;

pub(crate) struct Llama {
    pub config: Config,
    embedding: Linear,
    layers: Vec<Layer>,
    norm: Norm,
    output: Linear,
    frequencies: Vec<f32>,
}

impl Llama {
    pub fn read(file: &mut Gguf, config: Config, vocab: usize, cancel: &Cancel) -> Result<Self> {
        let embedding = Linear::read(file, "token_embd", vocab, config.width)?;
        let output = if file.has_tensor("output.weight") {
            Linear::read(file, "output", vocab, config.width)?
        } else {
            embedding.clone()
        };
        let layers = (0..config.layers)
            .map(|index| cancel.check().and_then(|()| Layer::read(file, &config, index)))
            .collect::<Result<_>>()?;
        let norm = Norm::read(file, "output_norm", &config)?;
        let frequencies = frequencies(file, &config)?;
        match file.leftover() {
            Some(name) => Err(unsupported(format!("a model with the tensor `{name}`"))),
            None => Ok(Self { config, embedding, layers, norm, output, frequencies }),
        }
    }

    /// Adds up to [`BATCH`] tokens to `sequence`, and returns the states of the last `wanted`.
    pub fn advance(
        &self,
        sequence: &mut Sequence,
        tokens: &[Token],
        wanted: usize,
        cancel: &Cancel,
    ) -> Result<Vec<f32>> {
        let config = &self.config;
        let mut first = sequence.tokens().len();
        let positions = first..first + tokens.len();
        let angles: Vec<_> = positions.map(|at| attention::angles(&self.frequencies, at)).collect();
        let mut angles = angles.as_slice();
        let mut state = self.embedding.rows(tokens)?;
        for (index, layer) in self.layers.iter().enumerate() {
            cancel.check()?;
            let mut input = layer.attention_norm.apply(&state);
            let (mut keys, values) = (layer.key.apply(&input)?, layer.value.apply(&input)?);
            let width = config.kv_heads * config.head_width;
            let rows = keys.chunks_exact_mut(width).zip(values.chunks_exact(width));
            for (row, (key, value)) in rows.enumerate() {
                if config.rotates(index) {
                    attention::rotate(key, &angles[row]);
                }
                sequence.store(config, index, first + row, [key, value]);
            }
            if index + 1 == self.layers.len() {
                // From here on, nothing reads the earlier tokens' states.
                let skipped = tokens.len() - wanted;
                state.drain(..skipped * config.width);
                input.drain(..skipped * config.width);
                (first, angles) = (first + skipped, &angles[skipped..]);
            }
            let mut queries = layer.query.apply(&input)?;
            if config.rotates(index) {
                let rows = queries.chunks_exact_mut(config.heads * config.head_width);
                rows.zip(angles).for_each(|(query, angles)| attention::rotate(query, angles));
            }
            let mixed = attention::attend(config, sequence, index, first, &queries);
            add(&mut state, &layer.attention_output.apply(&mixed)?);
            let change = layer.feed_forward(&state)?;
            add(&mut state, &change);
        }
        sequence.commit(tokens);
        Ok(state)
    }

    /// How likely each token is to come next, after each of these states.
    pub fn logits(&self, state: &[f32]) -> Result<Vec<f32>> {
        self.output.apply(&self.norm.apply(state))
    }
}

struct Layer {
    attention_norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    feed_forward_norm: Norm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn read(file: &mut Gguf, config: &Config, index: usize) -> Result<Self> {
        let name = |part: &str| format!("blk.{index}.{part}");
        let Config { width, feed_forward, heads, kv_heads, head_width, .. } = *config;
        Ok(Self {
            attention_norm: Norm::read(file, &name("attn_norm"), config)?,
            query: Linear::read(file, &name("attn_q"), heads * head_width, width)?,
            key: Linear::read(file, &name("attn_k"), kv_heads * head_width, width)?,
            value: Linear::read(file, &name("attn_v"), kv_heads * head_width, width)?,
            attention_output: Linear::read(file, &name("attn_output"), width, heads * head_width)?,
            feed_forward_norm: Norm::read(file, &name("ffn_norm"), config)?,
            gate: Linear::read(file, &name("ffn_gate"), feed_forward, width)?,
            up: Linear::read(file, &name("ffn_up"), feed_forward, width)?,
            down: Linear::read(file, &name("ffn_down"), width, feed_forward)?,
        })
    }

    fn feed_forward(&self, state: &[f32]) -> Result<Vec<f32>> {
        let input = self.feed_forward_norm.apply(state);
        let mut hidden = self.up.apply(&input)?;
        for (value, gate) in hidden.iter_mut().zip(self.gate.apply(&input)?) {
            *value *= gate / (1.0 + (-gate).exp());
        }
        self.down.apply(&hidden)
    }
}

/// A matrix of weights. Clones share it.
#[derive(Clone)]
struct Linear {
    weights: QMatMul,
    inputs: usize,
    /// On x86, candle has a vector kernel for Q6_K only from two rows on. Two rows there are
    /// faster than one without it.
    needs_two_rows: bool,
}

impl Linear {
    fn read(file: &mut Gguf, name: &str, outputs: usize, inputs: usize) -> Result<Self> {
        let tensor = file.take(&format!("{name}.weight"), &[outputs, inputs])?;
        let needs_two_rows = cfg!(target_arch = "x86_64") && tensor.dtype() == GgmlDType::Q6K;
        let weights = QMatMul::from_qtensor(tensor).map_err(damaged)?;
        Ok(Self { weights, inputs, needs_two_rows })
    }

    fn apply(&self, input: &[f32]) -> Result<Vec<f32>> {
        let copies = if self.needs_two_rows && input.len() == self.inputs { 2 } else { 1 };
        let shape = (copies * input.len() / self.inputs, self.inputs);
        let input = Tensor::from_vec(input.repeat(copies), shape, &Device::Cpu);
        let mut output = floats(input.and_then(|input| self.weights.forward(&input)))?;
        output.truncate(output.len() / copies);
        Ok(output)
    }

    fn rows(&self, tokens: &[Token]) -> Result<Vec<f32>> {
        floats(Tensor::new(tokens, &Device::Cpu).and_then(|ids| self.weights.embedding(&ids)))
    }
}

/// Scales each row to a root mean square of one, then by a weight per column.
struct Norm {
    weights: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    fn read(file: &mut Gguf, name: &str, config: &Config) -> Result<Self> {
        let tensor = file.take(&format!("{name}.weight"), &[config.width])?;
        Ok(Self { weights: floats(tensor.dequantize(&Device::Cpu))?, epsilon: config.epsilon })
    }

    fn apply(&self, state: &[f32]) -> Vec<f32> {
        let mut output = Vec::with_capacity(state.len());
        for row in state.chunks_exact(self.weights.len()) {
            let mean_square = row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32;
            let scale = (mean_square + self.epsilon).sqrt().recip();
            output.extend(row.iter().zip(&self.weights).map(|(x, weight)| x * scale * weight));
        }
        output
    }
}

/// How fast each pair of a head's values turns with position. Llama 3 slows some of them down.
fn frequencies(file: &mut Gguf, config: &Config) -> Result<Vec<f32>> {
    let pairs = config.head_width / 2;
    let divisors = if file.has_tensor("rope_freqs.weight") {
        floats(file.take("rope_freqs.weight", &[pairs])?.dequantize(&Device::Cpu))?
    } else {
        vec![1.0; pairs]
    };
    let frequency = |pair: usize| config.rope_base.powf(-(pair as f32) / pairs as f32);
    Ok(divisors.iter().enumerate().map(|(pair, divisor)| frequency(pair) / divisor).collect())
}

fn floats(tensor: candle_core::Result<Tensor>) -> Result<Vec<f32>> {
    tensor.and_then(|tensor| tensor.flatten_all()?.to_vec1()).map_err(damaged)
}

fn add(state: &mut [f32], change: &[f32]) {
    state.iter_mut().zip(change).for_each(|(value, change)| *value += change);
}
