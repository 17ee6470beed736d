//! Recent sequences, kept so that a prompt pays only for the tokens that are new.

use std::collections::{HashSet, VecDeque};

use crate::llama::{PAGE_TOKENS, Sequence};
use crate::vocab::Token;

pub(crate) struct PrefixCache {
    /// Oldest first. A prefix that is in use lives on in each newer sequence that shares it.
    sequences: VecDeque<Sequence>,
    max_pages: usize,
}

impl PrefixCache {
    pub fn new(max_pages: usize) -> Self {
        Self { sequences: VecDeque::new(), max_pages }
    }

    /// The longest start of `tokens` that is known.
    pub fn longest(&self, tokens: &[Token]) -> Sequence {
        let shared = |sequence: &&Sequence| {
            sequence.tokens().iter().zip(tokens).take_while(|(a, b)| a == b).count()
        };
        let Some(best) = self.sequences.iter().max_by_key(shared) else {
            return Sequence::default();
        };
        let mut prefix = best.clone();
        prefix.truncate(shared(&best));
        prefix
    }

    /// The tokens of every sequence, oldest first.
    pub fn texts(&self) -> impl Iterator<Item = &[Token]> {
        self.sequences.iter().map(Sequence::tokens)
    }

    pub fn keep(&mut self, sequence: Sequence) {
        self.sequences.retain(|old| !sequence.tokens().starts_with(old.tokens()));
        self.sequences.push_back(sequence);
    }

    /// Forgets the ends of the oldest sequences until `active` can grow by `tokens`.
    pub fn make_room(&mut self, active: &Sequence, tokens: usize) {
        // Counts the page that is partly filled too: if it is shared, writing copies it.
        let written = (active.tokens().len() % PAGE_TOKENS + tokens).div_ceil(PAGE_TOKENS);
        while self.pages_with(active) + written > self.max_pages
            && let Some(oldest) = self.sequences.front_mut()
        {
            match oldest.tokens().len().saturating_sub(1) / PAGE_TOKENS {
                0 => drop(self.sequences.pop_front()),
                pages => oldest.truncate(pages * PAGE_TOKENS),
            }
        }
    }

    fn pages_with(&self, active: &Sequence) -> usize {
        let all = self.sequences.iter().chain([active]);
        all.flat_map(Sequence::page_ids).collect::<HashSet<_>>().len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llama::Config;

    const CONFIG: Config = Config {
        layers: 1,
        width: 16,
        feed_forward: 16,
        heads: 1,
        kv_heads: 1,
        head_width: 16,
        context: 999,
        epsilon: 0.0,
        rope_base: 1.0,
        unrotated_every: None,
    };

    /// Runs 40 tokens of `family` and 20 of `case`, and returns how many had to be computed.
    fn ask(cache: &mut PrefixCache, family: Token, case: Token) -> usize {
        let tokens = [vec![family; 40], vec![case; 20]].concat();
        let mut sequence = cache.longest(&tokens);
        let known = sequence.tokens().len();
        for (position, token) in tokens.iter().enumerate().skip(known) {
            cache.make_room(&sequence, 1);
            sequence.store(&CONFIG, 0, position, [&[0.0; 16]; 2]);
            sequence.commit(&[*token]);
            assert!(cache.pages_with(&sequence) <= cache.max_pages);
        }
        cache.keep(sequence);
        tokens.len() - known
    }

    #[test]
    fn interleaved_families_keep_their_prefixes_within_the_bound() {
        let mut cache = PrefixCache::new(16);
        for case in 100..130 {
            for family in 0..3 {
                assert_eq!(ask(&mut cache, family, case), if case == 100 { 60 } else { 20 });
            }
        }
    }

    #[test]
    fn the_family_unused_for_longest_is_forgotten() {
        let mut cache = PrefixCache::new(11);
        for family in [0, 1, 0, 2, 0, 3] {
            ask(&mut cache, family, 100);
        }
        assert_eq!(ask(&mut cache, 0, 100), 0);
        assert_eq!(ask(&mut cache, 1, 100), 60);
    }
}
