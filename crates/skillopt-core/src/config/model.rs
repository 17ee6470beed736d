//! `[model]`, and its overrides for one role.

use std::num::NonZeroUsize;

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ModelConfig {
    pub base_url: Option<String>,
    pub name: Option<String>,
    pub api_key_env: Option<String>,
    /// Run the model in this process. `name` is then a Hugging Face repository or a GGUF file.
    pub embedded: Option<bool>,
    pub timeout_secs: Option<NonZeroUsize>,
    pub retries: Option<u32>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<NonZeroUsize>,
    pub token_limit_field: Option<String>,
    pub extra_body: Option<Map<String, Value>>,
    pub context_tokens: Option<NonZeroUsize>,
    pub concurrency: Option<NonZeroUsize>,
    pub compact: Option<bool>,
    pub tools: Option<bool>,
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
    pub actor: Option<Box<ModelConfig>>,
    pub judge: Option<Box<ModelConfig>>,
    pub proposer: Option<Box<ModelConfig>>,
}
