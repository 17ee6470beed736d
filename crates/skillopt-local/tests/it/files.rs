//! GGUF files that a user names.

use std::fs::{self, File};
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::{self, Content, Value};
use skillopt_local::{LocalModel, Options, Source};
use skillopt_model::client::Model;
use skillopt_store::Result;

use crate::hub::Hub;
use crate::tiny::Tiny;

async fn open(path: &Path) -> Result<LocalModel> {
    LocalModel::load(Options::new(Source::File(path.into()), "unused"), |_| ()).await
}

fn copy_with(from: &Path, to: &Path, key: &str, value: Value) {
    let mut file = File::open(from).unwrap();
    let mut content = Content::read(&mut file).unwrap();
    content.metadata.insert(key.into(), value);
    let mut read = |name| content.tensor(&mut file, name, &Device::Cpu).unwrap();
    let tensors: Vec<_> = content.tensor_infos.keys().map(|name| (name, read(name))).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let metadata: Vec<_> = content.metadata.iter().map(|(k, v)| (k.as_str(), v)).collect();
    gguf_file::write(&mut File::create(to).unwrap(), &metadata, &tensors).unwrap();
}

#[tokio::test]
async fn the_converted_file_is_quantised_and_loads_by_itself() {
    let hub = Hub::serving(&Tiny::quantised());
    hub.load().await.unwrap();
    let path = hub.folder().join("model-q4_k.gguf");
    let content = Content::read(&mut File::open(&path).unwrap()).unwrap();
    assert_eq!(content.tensor_infos["blk.0.attn_q.weight"].ggml_dtype, GgmlDType::Q4K);
    assert_eq!(open(&path).await.unwrap().name(), "model-q4_k.gguf");
}

#[tokio::test]
async fn a_smollm3_file_loads_with_the_tokenizer_that_llama_cpp_names() {
    let hub = Hub::serving(&Tiny::smollm3());
    hub.load().await.unwrap();
    let (ours, theirs) = (hub.folder().join("model-q4_k.gguf"), hub.folder().join("mine.gguf"));
    copy_with(&ours, &theirs, "tokenizer.ggml.pre", Value::String("smaug-bpe".into()));
    assert!(open(&theirs).await.unwrap().profile().tools);
}

#[tokio::test]
async fn a_file_that_cannot_run_is_named_with_the_reason() {
    let hub = Hub::serving(&Tiny::exact());
    hub.load().await.unwrap();
    let (good, bad) = (hub.folder().join("model-q4_k.gguf"), hub.folder().join("mine.gguf"));
    let refused = async |cause: &str| {
        let error = open(&bad).await.unwrap_err();
        assert!(error.cause().contains(cause), "{error}");
        assert!(error.path() == Some(&bad) && error.hint().is_some(), "{error:?}");
    };
    refused("cannot open").await;
    let text = |text: &str| Value::String(text.into());
    for (key, value, cause) in [
        ("general.architecture", text("qwen3"), "`qwen3` architecture"),
        ("tokenizer.chat_template", text("[INST]"), "chat template"),
        ("tokenizer.ggml.model", text("llama"), "`llama` tokenizer"),
        ("tokenizer.ggml.pre", text("tekken"), "`tekken` pre-tokenizer"),
        ("llama.rope.scaling.type", text("yarn"), "scaled positions"),
        ("llama.attention.head_count", Value::U32(0), "head_count` is 0"),
        ("llama.embedding_length", Value::U32(64), "token_embd.weight"),
        ("llama.block_count", Value::U32(1), "the tensor `blk.1."),
    ] {
        copy_with(&good, &bad, key, value);
        refused(cause).await;
    }
    let whole = fs::read(&good).unwrap();
    for bytes in [&whole[..whole.len() / 2], &whole[..100], b"version https://git-lfs", b""] {
        fs::write(&bad, bytes).unwrap();
        refused("cannot be read").await;
    }
}
