//! From safetensors to a quantised GGUF file, a few rows at a time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::path::{Path, PathBuf};

use candle_core::quantized::{GgmlDType, QTensor, ggml_file, gguf_file};
use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use skillopt_store::{Error, Result};

use super::metadata::Description;
use crate::gguf::unsupported;
use crate::options::{Progress, Report};
use crate::worker::Cancel;

/// Rows that one thread quantises at a time.
const ROWS: usize = 64;
const MAX_HEADER: u64 = 16 << 20;

pub(super) fn convert(
    description: &Description,
    shards: &[PathBuf],
    target: &Path,
    report: &Report,
    cancel: &Cancel,
) -> Result<()> {
    let unreadable = |path: &Path, error: io::Error| {
        Error::io("convert", path, &error).with_hint("delete the file, then try again")
    };
    let opened = shards.iter().map(|path| open(path).map_err(|error| unreadable(path, error)));
    let opened = opened.collect::<Result<Vec<_>>>()?;
    let total = opened.iter().map(|(_, header)| header.data_len() as u64).sum();
    let (mut tensors, mut done) = (Vec::new(), 0);
    for (path, (mut file, header)) in shards.iter().zip(opened) {
        let mut entries = Vec::from_iter(header.tensors());
        entries.sort_by_key(|(_, entry)| entry.data_offsets);
        for (name, entry) in entries {
            let mut raw = vec![0; entry.data_offsets.1 - entry.data_offsets.0];
            file.read_exact(&mut raw).map_err(|error| unreadable(path, error))?;
            // Older files carry the rotary frequencies, which follow from the configuration.
            if !name.ends_with(".inv_freq") {
                let name = gguf_name(&name)
                    .ok_or_else(|| unsupported(format!("a model with the tensor `{name}`")))?;
                let tensor = quantise(&name, entry, &raw, description.head_width, cancel);
                tensors.push((name, tensor.map_err(|error| unreadable(path, io_error(error)))?));
            }
            done += raw.len() as u64;
            report(Progress::Converting { done, total });
        }
    }
    write(description, &tensors, target).map_err(|error| Error::io("write", target, &error))
}

/// A file at its first tensor, which the others follow without a gap, and its header. The crate's
/// own reader wants the whole file in memory.
fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let (mut file, mut length) = (File::open(path)?, [0; 8]);
    file.read_exact(&mut length)?;
    let mut header = Vec::new();
    (&file).take(u64::from_le_bytes(length).min(MAX_HEADER)).read_to_end(&mut header)?;
    let header: Metadata = serde_json::from_slice(&header)?;
    let data = file.metadata()?.len().saturating_sub(file.stream_position()?);
    if data == 0 || data != header.data_len() as u64 {
        return Err(io::Error::other("it is not a whole safetensors file"));
    }
    Ok((file, header))
}

fn gguf_name(name: &str) -> Option<String> {
    let (layer, part) = match name.strip_suffix(".weight")? {
        "model.embed_tokens" => return Some("token_embd.weight".into()),
        "model.norm" => return Some("output_norm.weight".into()),
        "lm_head" => return Some("output.weight".into()),
        other => other.strip_prefix("model.layers.")?.split_once('.')?,
    };
    let part = match part {
        "input_layernorm" => "attn_norm",
        "self_attn.q_proj" => "attn_q",
        "self_attn.k_proj" => "attn_k",
        "self_attn.v_proj" => "attn_v",
        "self_attn.o_proj" => "attn_output",
        "post_attention_layernorm" => "ffn_norm",
        "mlp.gate_proj" => "ffn_gate",
        "mlp.up_proj" => "ffn_up",
        "mlp.down_proj" => "ffn_down",
        _ => return None,
    };
    Some(format!("blk.{layer}.{part}.weight"))
}

fn format_for(name: &str, shape: &[usize]) -> GgmlDType {
    match *shape {
        // The vocabulary's matrix decides every token directly, and is a small part of the whole.
        [_, columns] if columns % 256 == 0 && !name.starts_with("blk.") => GgmlDType::Q6K,
        [_, columns] if columns % 256 == 0 => GgmlDType::Q4K,
        [_, columns] if columns % 32 == 0 => GgmlDType::Q8_0,
        _ => GgmlDType::F32,
    }
}

fn quantise(
    name: &str,
    entry: &TensorInfo,
    raw: &[u8],
    head_width: usize,
    cancel: &Cancel,
) -> candle_core::Result<QTensor> {
    let dtype = match entry.dtype {
        Dtype::BF16 => DType::BF16,
        Dtype::F16 => DType::F16,
        Dtype::F32 => DType::F32,
        other => candle_core::bail!("`{name}` holds {other:?} numbers"),
    };
    let size = raw.len();
    let Some(&columns) = entry.shape.last().filter(|_| size > 0) else {
        candle_core::bail!("`{name}` has the wrong size")
    };
    let row_bytes = columns * dtype.size_in_bytes();
    let rotary = name.ends_with("attn_q.weight") || name.ends_with("attn_k.weight");
    let raw: Cow<_> =
        if rotary { pair_rows(raw, row_bytes, head_width).into() } else { raw.into() };
    if size != raw.len() {
        candle_core::bail!("`{name}` does not divide into heads")
    }
    let format = format_for(name, &entry.shape);
    let parts = raw.par_chunks(ROWS * row_bytes).map(|rows| {
        cancel.check().map_err(candle_core::Error::wrap)?;
        let shape = [rows.len() / row_bytes, columns];
        let floats = Tensor::from_raw_buffer(rows, dtype, &shape, &Device::Cpu)?;
        Ok(QTensor::quantize(&floats, format)?.data()?.into_owned())
    });
    let bytes = parts.collect::<candle_core::Result<Vec<_>>>()?.concat();
    ggml_file::qtensor_from_ggml(format, &bytes, entry.shape.clone(), &Device::Cpu)
}

/// Transformers rotates row `i` of a head with row `i + half`; GGUF puts the two side by side.
fn pair_rows(raw: &[u8], row_bytes: usize, head_width: usize) -> Vec<u8> {
    let mut paired = Vec::with_capacity(raw.len());
    for head in raw.chunks_exact(head_width.max(2) * row_bytes) {
        let (first, second) = head.split_at(head.len() / 2);
        for (a, b) in first.chunks_exact(row_bytes).zip(second.chunks_exact(row_bytes)) {
            paired.extend_from_slice(a);
            paired.extend_from_slice(b);
        }
    }
    paired
}

fn write(description: &Description, tensors: &[(String, QTensor)], path: &Path) -> io::Result<()> {
    let metadata: Vec<_> =
        description.metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let mut file = BufWriter::new(File::create(path)?);
    gguf_file::write(&mut file, &metadata, &tensors).map_err(io_error)?;
    file.into_inner()?.sync_all()
}

/// Keeps the kind of an I/O error, so that a full disk is reported as one.
fn io_error(error: candle_core::Error) -> io::Error {
    match error {
        candle_core::Error::Io(error) => error,
        candle_core::Error::WithBacktrace { inner, .. } => io_error(*inner),
        other => io::Error::other(other.to_string()),
    }
}
