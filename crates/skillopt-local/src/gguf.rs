//! Typed access to a GGUF file.

use std::fmt::Display;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, Value};
use skillopt_store::{Error, Result};

/// A sound model of a kind that we cannot run.
pub(crate) fn unsupported(what: impl Display) -> Error {
    Error::invalid(format!("the embedded engine cannot run {what}")).with_hint(
        "use a llama or smollm3 model, such as SmolLM2 or SmolLM3, or serve this one with \
         Ollama or llama.cpp and set base_url under [model]",
    )
}

/// A file that is not what it claims to be.
pub(crate) fn damaged(why: impl Display) -> Error {
    // Candle appends a backtrace to its errors when RUST_BACKTRACE is set.
    let why = why.to_string();
    Error::invalid(format!("the model cannot be read: {}", why.lines().next().unwrap_or_default()))
        .with_hint("name a complete GGUF file, with K-quant, Q4_0, Q5_0, Q8_0 or float weights")
}

pub(crate) struct Gguf {
    content: Content,
    reader: BufReader<File>,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let mut reader = BufReader::new(File::open(path).map_err(|e| Error::io("open", path, &e))?);
        let content = Content::read(&mut reader).map_err(damaged)?;
        Ok(Self { content, reader })
    }

    fn optional<'a, T>(
        &'a self,
        key: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let typed = |value| read(value).ok_or_else(|| damaged(format!("`{key}` has a wrong type")));
        self.content.metadata.get(key).map(typed).transpose()
    }

    pub fn text(&self, key: &str) -> Result<Option<&str>> {
        self.optional(key, text)
    }

    pub fn count(&self, key: &str) -> Result<Option<usize>> {
        self.optional(key, count)
    }

    pub fn number(&self, key: &str) -> Result<Option<f32>> {
        self.optional(key, |value| value.to_f32().ok())
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.optional(key, |value| value.to_bool().ok())
    }

    pub fn texts(&self, key: &str) -> Result<Vec<&str>> {
        required(key, self.optional(key, |list| list.to_vec().ok()?.iter().map(text).collect())?)
    }

    pub fn counts(&self, key: &str) -> Result<Vec<usize>> {
        required(key, self.optional(key, |list| list.to_vec().ok()?.iter().map(count).collect())?)
    }

    pub fn has_tensor(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(name)
    }

    /// Reads a tensor, which must have the given dimensions. Each can be taken once.
    pub fn take(&mut self, name: &str, dims: &[usize]) -> Result<QTensor> {
        let info = required(name, self.content.tensor_infos.remove(name))?;
        if info.shape.dims() != dims {
            return Err(damaged(format!("`{name}` is {:?}, not {dims:?}", info.shape)));
        }
        info.read(&mut self.reader, self.content.tensor_data_offset, &Device::Cpu).map_err(damaged)
    }

    /// A tensor that has not been taken, if there is one.
    pub fn leftover(&self) -> Option<&String> {
        self.content.tensor_infos.keys().min()
    }
}

pub(crate) fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| damaged(format!("`{name}` is missing")))
}

fn text(value: &Value) -> Option<&str> {
    value.to_string().ok().map(String::as_str)
}

fn count(value: &Value) -> Option<usize> {
    match value {
        Value::I32(n) => usize::try_from(*n).ok(),
        other => usize::try_from(other.to_u64().ok()?).ok(),
    }
}
