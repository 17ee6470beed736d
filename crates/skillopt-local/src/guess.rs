//! Guessing the next tokens from text seen before.
//!
//! A pass over four tokens costs little more than a pass over one, and replies often quote their
//! prompt or resemble an earlier reply. A guess only saves passes: every token is still drawn.

use crate::vocab::Token;

/// A match of this length earns a long guess.
const SURE: usize = 5;

/// What followed the longest match of the end of `text`, in itself or in `earlier` texts. With
/// the token before it, a guess fills one or two of the kernels' blocks of four rows.
pub(crate) fn guess<'a>(
    text: &'a [Token],
    earlier: impl Iterator<Item = &'a [Token]>,
) -> &'a [Token] {
    let splits = earlier.chain([text]).flat_map(|old| (1..old.len()).map(|at| old.split_at(at)));
    let matches = splits.map(|(before, after)| {
        let pairs = before.iter().rev().zip(text.iter().rev());
        (pairs.take(4 * SURE).take_while(|(a, b)| a == b).count(), after)
    });
    match matches.max_by_key(|(length, _)| *length) {
        Some((SURE.., after)) => &after[..after.len().min(7)],
        Some((2.., after)) => &after[..after.len().min(3)],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_match_wins_and_guesses_further() {
        let old = Vec::from_iter(0..20);
        let guess = |text: &[Token]| guess(text, [old.as_slice()].into_iter()).to_vec();
        assert!(guess(&[50, 3]).is_empty());
        assert_eq!(guess(&[50, 2, 3]), [4, 5, 6]);
        assert_eq!(guess(&[50, 2, 3, 60, 50, 2, 3]), [60, 50, 2]);
        assert_eq!(guess(&[1, 2, 3, 4, 5]), [6, 7, 8, 9, 10, 11, 12]);
    }
}
