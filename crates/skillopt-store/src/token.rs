//! The tokens that guard our own servers.

use sha2::{Digest, Sha256};

/// 128 random bits, as hex digits.
pub fn generate() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// Whether `given` is `token`. Digests are compared, so the time taken says nothing of the token.
pub fn matches(token: &str, given: &str) -> bool {
    Sha256::digest(token) == Sha256::digest(given)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_matches_only_itself() {
        let token = generate();
        assert!(matches(&token, &token));
        assert!(!matches(&token, &generate()) && !matches(&token, &token[..31]));
    }
}
