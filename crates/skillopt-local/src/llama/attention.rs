//! Causal attention with rotary positions.

use std::sync::OnceLock;

use super::{Config, Sequence};

/// Floats handled at once. Independent sums let the compiler use vector instructions.
const LANES: usize = 16;

/// The sine and cosine by which each pair of a head's values turns at `position`.
pub(super) fn angles(frequencies: &[f32], position: usize) -> Vec<(f32, f32)> {
    frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()).collect()
}

/// Turns every head of one token's queries or keys.
pub(super) fn rotate(row: &mut [f32], angles: &[(f32, f32)]) {
    for ([a, b], (sin, cos)) in row.as_chunks_mut().0.iter_mut().zip(angles.iter().cycle()) {
        (*a, *b) = (*a * cos - *b * sin, *a * sin + *b * cos);
    }
}

/// Attends from each row of `queries`, the first of which is at position `first`.
pub(super) fn attend(
    config: &Config,
    sequence: &Sequence,
    layer: usize,
    first: usize,
    queries: &[f32],
) -> Vec<f32> {
    let width = config.head_width;
    let (row_width, group_width) = (config.heads * width, config.heads / config.kv_heads * width);
    let groups = vec![OnceLock::new(); config.kv_heads];
    // Candle's own threads spin between multiplications, so a second pool would fight them.
    candle_core::utils::barrier_pool().execute_chunked(config.kv_heads, |heads| {
        let (mut past, mut weights) = (Vec::new(), Vec::new());
        for head in heads {
            sequence.load(config, layer, head, &mut past);
            let mut mixed = Vec::with_capacity(queries.len() / config.kv_heads);
            for (index, row) in queries.chunks_exact(row_width).enumerate() {
                let visible = &past[..(first + index + 1) * 2 * width];
                for query in row[head * group_width..][..group_width].chunks_exact(width) {
                    mix(query, visible, &mut weights, &mut mixed);
                }
            }
            groups[head].get_or_init(|| mixed);
        }
    });
    let mut output = Vec::with_capacity(queries.len());
    for row in 0..queries.len() / row_width {
        for group in groups.iter().filter_map(OnceLock::get) {
            output.extend_from_slice(&group[row * group_width..][..group_width]);
        }
    }
    output
}

/// Appends the mean of the values in `past`, weighted by how well their keys match `query`.
fn mix(query: &[f32], past: &[f32], weights: &mut Vec<f32>, output: &mut Vec<f32>) {
    let width = query.len();
    let scale = (width as f32).sqrt().recip();
    weights.clear();
    weights.extend(past.chunks_exact(2 * width).map(|pair| dot(query, &pair[..width]) * scale));
    let top = weights.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    for weight in weights.iter_mut() {
        // The floor keeps products out of the subnormal range, where processors crawl.
        *weight = (*weight - top).max(-40.0).exp();
    }
    let total: f32 = weights.iter().sum();
    for start in (width..2 * width).step_by(LANES) {
        let mut sums = [0.0; LANES];
        for (pair, weight) in past.chunks_exact(2 * width).zip(weights.iter()) {
            for (sum, value) in sums.iter_mut().zip(&pair[start..start + LANES]) {
                *sum += weight * value;
            }
        }
        output.extend(sums.map(|sum| sum / total));
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let quarter = |i: usize| (sums[i] + sums[i + 4]) + (sums[i + 8] + sums[i + 12]);
    (quarter(0) + quarter(2)) + (quarter(1) + quarter(3))
}
