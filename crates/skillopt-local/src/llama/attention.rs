//! Causal attention with rotary positions.

use std::sync::OnceLock;

use pulp::{Arch, Simd, WithSimd};

use super::{Config, Sequence};

/// Queries that share one reading of the keys and values, which outgrow the processor's cache.
const BLOCK: usize = 4;
/// Tokens whose values stay in the nearest cache while each part of them is added.
const RUN: usize = 16;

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
        let mut past = Vec::new();
        for head in heads {
            sequence.load(config, layer, head, &mut past);
            let rows = queries.chunks_exact(row_width).zip(first + 1..);
            let queries = rows.flat_map(|(row, visible)| {
                let group = row[head * group_width..][..group_width].chunks_exact(width);
                group.map(move |values| Query { values, visible })
            });
            let work = Head { queries: &queries.collect::<Vec<_>>(), past: &past };
            groups[head].get_or_init(|| work.run());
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

struct Query<'a> {
    values: &'a [f32],
    /// How many tokens it may attend to.
    visible: usize,
}

/// The queries, in order of position, that read one head of keys and values.
struct Head<'a> {
    queries: &'a [Query<'a>],
    past: &'a [f32],
}

impl Head<'_> {
    /// Chooses the vector instructions at run time.
    fn run(self) -> Vec<f32> {
        // With the features that candle gives pulp, `Arch` would not look for AVX2.
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            return Simd::vectorize(avx2, self);
        }
        Arch::new().dispatch(self)
    }
}

/// Only what is inlined here gets the vector instructions.
impl WithSimd for Head<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let mut output = Vec::new();
        let (blocks, rest) = self.queries.as_chunks::<BLOCK>();
        for block in blocks {
            output.extend(mix(simd, block, self.past));
        }
        for query in rest {
            output.extend(mix(simd, std::array::from_ref(query), self.past));
        }
        output
    }
}

/// For each query, the mean of the values in `past`, weighted by how well their keys match it.
/// A query's sums have the same order in a block as alone, so batches change no reply.
#[inline(always)]
fn mix<S: Simd, const N: usize>(simd: S, queries: &[Query; N], past: &[f32]) -> Vec<f32> {
    let width = queries[0].values.len();
    let (past, parts) = (S::as_simd_f32s(past).0, width / S::F32_LANES);
    let vectors = queries.each_ref().map(|query| &S::as_simd_f32s(query.values).0[..parts]);
    let mut weights = vec![[0.0; N]; queries[N - 1].visible];
    for (scores, pair) in weights.iter_mut().zip(past.chunks_exact(2 * parts)) {
        let mut sums = [simd.splat_f32s(0.0); N];
        for (part, key) in pair[..parts].iter().enumerate() {
            for n in 0..N {
                sums[n] = simd.mul_add_e_f32s(vectors[n][part], *key, sums[n]);
            }
        }
        for n in 0..N {
            scores[n] = simd.reduce_sum_f32s(sums[n]);
        }
    }
    for (n, query) in queries.iter().enumerate() {
        softmax(&mut weights, n, query);
    }
    let mut output = vec![0.0; N * width];
    let totals = S::as_mut_simd_f32s(&mut output).0;
    for (weights, past) in weights.chunks(RUN).zip(past.chunks(RUN * 2 * parts)) {
        for part in 0..parts {
            let mut sums: [_; N] = std::array::from_fn(|n| totals[n * parts + part]);
            for (token, weights) in weights.iter().enumerate() {
                let value = past[(2 * token + 1) * parts + part];
                for n in 0..N {
                    sums[n] = simd.mul_add_e_f32s(simd.splat_f32s(weights[n]), value, sums[n]);
                }
            }
            for n in 0..N {
                totals[n * parts + part] = sums[n];
            }
        }
    }
    output
}

/// Turns column `n` from the scores of `query` into weights that add up to one.
#[inline(always)]
fn softmax<const N: usize>(scores: &mut [[f32; N]], n: usize, query: &Query) {
    let scale = (query.values.len() as f32).sqrt().recip();
    let (seen, unseen) = scores.split_at_mut(query.visible);
    let top = seen.iter().fold(f32::MIN, |top, row| if row[n] > top { row[n] } else { top });
    let mut total = 0.0;
    for row in seen.iter_mut() {
        // The floor keeps products out of the subnormal range, where processors crawl.
        row[n] = ((row[n] - top) * scale).max(-40.0).exp();
        total += row[n];
    }
    let share = total.recip();
    seen.iter_mut().for_each(|row| row[n] *= share);
    unseen.iter_mut().for_each(|row| row[n] = 0.0);
}
