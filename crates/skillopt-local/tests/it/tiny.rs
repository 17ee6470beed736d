//! A tiny model with random weights, as Hugging Face would store it, and a textbook forward pass.

use std::collections::HashMap;

use candle_core::{D, DType, Device, Result, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, json};

pub const CONTEXT: usize = 256;
/// The first 256 tokens are the bytes, and these two follow.
pub const START: u32 = 256;
pub const END: u32 = 257;
/// Only SmolLM3 has these. The second calls for the end token, as one byte in eight does.
pub const OPEN_CALL: u32 = 258;
const CLOSE_CALL: u32 = 259;
const VOCAB: usize = 272;
const HEAD: usize = 16;

const CHATML: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n\
                      {% endfor %}{{ '<|im_start|>assistant\n' }}";
const TOOLS: &str = "{% for tool in tools or [] %}{{ tool.function.name }}<tool_call>{% endfor %}";
pub const SHARDS: [&str; 2] = ["model-1.safetensors", "model-2.safetensors"];

pub struct Tiny {
    smollm3: bool,
    layers: usize,
    width: usize,
    heads: usize,
    kv_heads: usize,
    weights: HashMap<String, Tensor>,
}

impl Tiny {
    /// Rows fit no quantised block, so conversion loses nothing.
    pub fn exact() -> Self {
        Self::new(false, 48, 9, 3)
    }

    /// Exact too, in two shards, and eager to call a tool after a line break.
    pub fn smollm3() -> Self {
        Self::new(true, 48, 9, 3)
    }

    /// Wide enough for Q4_K.
    pub fn quantised() -> Self {
        Self::new(false, 256, 2, 1)
    }

    fn new(smollm3: bool, width: usize, heads: usize, kv_heads: usize) -> Self {
        let layers = if smollm3 { 5 } else { 2 };
        let mut random = ChaCha8Rng::seed_from_u64(7);
        let mut weights = HashMap::new();
        let mut add = |name: &str, dims: &[usize]| {
            let reach = 2.0 / (width as f32).sqrt();
            let values = (0..dims.iter().product()).map(|index: usize| match dims {
                [_] => random.random_range(0.5..1.5),
                _ if smollm3 && name == "model.embed_tokens" && index % width == 1 => {
                    if index / width == usize::from(b'\n') { 40.0 } else { -1.0 }
                }
                _ if smollm3 && name == "lm_head" && index / width == OPEN_CALL as usize => {
                    if index % width == 1 { 3.0 } else { 0.0 }
                }
                // One byte in eight calls for the end token, which keeps replies short.
                _ if name == "model.embed_tokens" => match (index / width % 8, index % width) {
                    (3, 0) => 40.0,
                    (_, 0) => -1.0,
                    _ => random.random_range(-1.0..1.0),
                },
                _ if name == "lm_head" && index / width == END as usize => {
                    if index.is_multiple_of(width) { 3.0 } else { 0.0 }
                }
                _ => random.random_range(-reach..reach),
            });
            let tensor = Tensor::from_vec(values.collect(), dims, &Device::Cpu).unwrap();
            weights.insert(format!("{name}.weight"), tensor.to_dtype(DType::BF16).unwrap());
        };
        add("model.embed_tokens", &[VOCAB, width]);
        add("lm_head", &[VOCAB, width]);
        add("model.norm", &[width]);
        for layer in 0..layers {
            let mut add = |part, dims: &[usize]| add(&format!("model.layers.{layer}.{part}"), dims);
            add("input_layernorm", &[width]);
            add("self_attn.q_proj", &[heads * HEAD, width]);
            add("self_attn.k_proj", &[kv_heads * HEAD, width]);
            add("self_attn.v_proj", &[kv_heads * HEAD, width]);
            add("self_attn.o_proj", &[width, heads * HEAD]);
            add("post_attention_layernorm", &[width]);
            add("mlp.gate_proj", &[16, width]);
            add("mlp.up_proj", &[16, width]);
            add("mlp.down_proj", &[width, 16]);
        }
        Self { smollm3, layers, width, heads, kv_heads, weights }
    }

    /// The files of its repository.
    pub fn files(&self) -> HashMap<&'static str, Vec<u8>> {
        let config = json!({
            "model_type": if self.smollm3 { "smollm3" } else { "llama" },
            "hidden_size": self.width, "intermediate_size": 16,
            "num_hidden_layers": self.layers, "num_attention_heads": self.heads, "head_dim": HEAD,
            "num_key_value_heads": self.kv_heads, "max_position_embeddings": CONTEXT,
            "vocab_size": VOCAB, "rms_norm_eps": 1e-5, "rope_theta": 500,
        });
        let spell = |byte: u32| match byte {
            0..=32 => byte + 256,
            127..=160 => byte + 162,
            173 => 323,
            _ => byte,
        };
        let vocab: Map<_, _> =
            (0..256).map(|b| (char::from_u32(spell(b)).unwrap().to_string(), b.into())).collect();
        let mut tokenizer = json!({
            "added_tokens": [
                {"id": START, "content": "<|im_start|>"}, {"id": END, "content": "<|im_end|>"},
            ],
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
            "model": {"vocab": vocab, "merges": []},
        });
        let mut files = HashMap::from([("config.json", config.to_string().into())]);
        if self.smollm3 {
            let tags = [(OPEN_CALL, "<tool_call>"), (CLOSE_CALL, "</tool_call>")];
            let tags = tags.map(|(id, tag)| json!({"id": id, "content": tag, "special": false}));
            tokenizer["added_tokens"].as_array_mut().unwrap().extend(tags);
            let shard = |name: &str| SHARDS[usize::from(name.contains("mlp"))];
            let map: Map<_, _> =
                self.weights.keys().map(|n| (n.clone(), shard(n).into())).collect();
            files.extend(SHARDS.map(|file| (file, self.safetensors(|name| shard(name) == file))));
            files.extend([
                ("model.safetensors.index.json", json!({"weight_map": map}).to_string().into()),
                ("tokenizer_config.json", "{}".into()),
                ("chat_template.jinja", format!("{TOOLS}{CHATML}").into()),
            ]);
        } else {
            files.extend([
                ("tokenizer_config.json", json!({"chat_template": CHATML}).to_string().into()),
                ("model.safetensors", self.safetensors(|_| true)),
            ]);
        }
        files.insert("tokenizer.json", tokenizer.to_string().into());
        files
    }

    fn safetensors(&self, holds: impl Fn(&str) -> bool) -> Vec<u8> {
        safetensors::serialize(self.weights.iter().filter(|(name, _)| holds(name)), None).unwrap()
    }

    /// The likeliest next byte or end, computed from scratch in the layout of transformers.
    pub fn next(&self, tokens: &[u32]) -> Result<u32> {
        let weight = |name: &str| self.weights[&format!("{name}.weight")].to_dtype(DType::F32);
        let linear = |x: &Tensor, name: &str| x.matmul(&weight(name)?.t()?);
        let norm = |x: &Tensor, name: &str| {
            let size = (x.sqr()?.mean_keepdim(1)? + 1e-5)?.sqrt()?;
            x.broadcast_div(&size)?.broadcast_mul(&weight(name)?)
        };
        let ids = Tensor::new(tokens, &Device::Cpu)?;
        let mut x = weight("model.embed_tokens")?.index_select(&ids, 0)?;
        for layer in 0..self.layers {
            let name = |part| format!("model.layers.{layer}.{part}");
            let input = norm(&x, &name("input_layernorm"))?;
            let mixed = self.attention(
                !(self.smollm3 && layer == 3),
                &linear(&input, &name("self_attn.q_proj"))?,
                &linear(&input, &name("self_attn.k_proj"))?,
                &linear(&input, &name("self_attn.v_proj"))?,
            )?;
            x = (x + linear(&mixed, &name("self_attn.o_proj"))?)?;
            let input = norm(&x, &name("post_attention_layernorm"))?;
            let gate = linear(&input, &name("mlp.gate_proj"))?.silu()?;
            let hidden = (gate * linear(&input, &name("mlp.up_proj"))?)?;
            x = (x + linear(&hidden, &name("mlp.down_proj"))?)?;
        }
        let last = norm(&x.narrow(0, tokens.len() - 1, 1)?, "model.norm")?;
        let logits: Vec<f32> = linear(&last, "lm_head")?.squeeze(0)?.to_vec1()?;
        let order = |a: &u32, b: &u32| logits[*a as usize].total_cmp(&logits[*b as usize]);
        Ok((0..256).chain([END]).max_by(order).unwrap())
    }

    fn attention(
        &self,
        rotates: bool,
        queries: &Tensor,
        keys: &Tensor,
        values: &Tensor,
    ) -> Result<Tensor> {
        let (len, half) = (queries.dim(0)?, HEAD / 2);
        let angle = |at: usize, i: usize| at as f32 / 500f32.powf((i % half) as f32 / half as f32);
        let angles = (0..len).flat_map(|at| (0..HEAD).map(move |i| angle(at, i)));
        let angles = Tensor::from_iter(angles, &Device::Cpu)?.reshape((len, HEAD))?;
        let rotate = |x: Tensor| {
            if !rotates {
                return Ok(x);
            }
            let turned = Tensor::cat(&[x.narrow(1, half, half)?.neg()?, x.narrow(1, 0, half)?], 1)?;
            (x * angles.cos()?)? + (turned * angles.sin()?)?
        };
        let visible = Tensor::tril2(len, DType::F32, &Device::Cpu)?;
        let heads = (0..self.heads).map(|head| {
            let shared = head / (self.heads / self.kv_heads) * HEAD;
            let query = rotate(queries.narrow(1, head * HEAD, HEAD)?)?;
            let key = rotate(keys.narrow(1, shared, HEAD)?)?;
            let weights = ((query.matmul(&key.t()?)? / (HEAD as f64).sqrt())?.exp()? * &visible)?;
            let weights = weights.broadcast_div(&weights.sum_keepdim(D::Minus1)?)?;
            weights.matmul(&values.narrow(1, shared, HEAD)?.contiguous()?)
        });
        Tensor::cat(&heads.collect::<Result<Vec<_>>>()?, 1)
    }
}
