//! The keys and values of the tokens read so far, in pages that sequences share.

use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Config;
use crate::vocab::Token;

pub(crate) const PAGE_TOKENS: usize = 16;

/// Laid out as `[layer][head][token][key, value]`, so that a head reads one run of each page.
type Page = Arc<[f16]>;

/// A run of tokens with their keys and values. Clones share pages until one writes to them.
#[derive(Clone, Default)]
pub(crate) struct Sequence {
    tokens: Vec<Token>,
    pages: Vec<Page>,
}

impl Sequence {
    pub fn page_bytes(config: &Config) -> usize {
        run(config, config.layers, 0).start * size_of::<f16>()
    }

    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// Identifies each page, so that shared ones can be counted once.
    pub fn page_ids(&self) -> impl Iterator<Item = usize> {
        self.pages.iter().map(|page| page.as_ptr().addr())
    }

    pub fn truncate(&mut self, len: usize) {
        self.tokens.truncate(len);
        self.pages.truncate(self.tokens.len().div_ceil(PAGE_TOKENS));
    }

    /// Adds tokens once every layer has stored them, so that an interrupted pass adds nothing.
    pub fn commit(&mut self, tokens: &[Token]) {
        self.tokens.extend(tokens);
    }

    /// Stores the keys and values, for all heads, of the token at `position`.
    pub fn store(&mut self, config: &Config, layer: usize, position: usize, kv: [&[f32]; 2]) {
        if position / PAGE_TOKENS == self.pages.len() {
            let len = Self::page_bytes(config) / size_of::<f16>();
            self.pages.push(std::iter::repeat_n(f16::ZERO, len).collect());
        }
        let page = Arc::make_mut(&mut self.pages[position / PAGE_TOKENS]);
        let width = config.head_width;
        for head in 0..config.kv_heads {
            let slot = &mut page[run(config, layer, head)][position % PAGE_TOKENS * 2 * width..];
            for (to, from) in slot.chunks_exact_mut(width).zip(kv) {
                to.convert_from_f32_slice(&from[head * width..][..width]);
            }
        }
    }

    /// One head's key and value for each token, in order and padded to a whole page.
    pub fn load(&self, config: &Config, layer: usize, head: usize, into: &mut Vec<f32>) {
        let run = run(config, layer, head);
        into.resize(self.pages.len() * run.len(), 0.0);
        for (page, to) in self.pages.iter().zip(into.chunks_exact_mut(run.len())) {
            page[run.clone()].convert_to_f32_slice(to);
        }
    }
}

/// Where one head of one layer lies in a page.
fn run(config: &Config, layer: usize, head: usize) -> std::ops::Range<usize> {
    let len = PAGE_TOKENS * 2 * config.head_width;
    let start = (layer * config.kv_heads + head) * len;
    start..start + len
}
