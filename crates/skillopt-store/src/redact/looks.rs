//! What a value looks like: words, code, a placeholder, or something that a machine made up.

use super::MARK;
use super::cursor::{is_among, leading};
use super::name::kind_of;

fn segments(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|segment| !segment.is_empty())
}

/// Whether `value` is made of words and small numbers, as names and slugs are.
pub fn is_words(value: &str) -> bool {
    segments(value).all(|segment| {
        let is_small_number = segment.len() <= 4 && segment.bytes().all(|b| b.is_ascii_digit());
        segment.len() <= 3 || is_small_number || is_word(segment) || is_term(segment)
    })
}

/// A word, or several in camel case. Random letters have fewer vowels and more capitals.
fn is_word(segment: &str) -> bool {
    let bytes = segment.as_bytes();
    let is_hump = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    let humps = bytes.windows(2).filter(is_hump).count();
    let capitals = bytes.iter().filter(|b| b.is_ascii_uppercase()).count();
    let vowels = bytes.iter().filter(|b| b"aeiouy".contains(&b.to_ascii_lowercase())).count();
    bytes.iter().all(u8::is_ascii_alphabetic)
        && (bytes.len() < 14 || vowels * 4 > bytes.len())
        && bytes.len() <= 18 * (humps + 1)
        && (humps == 0 || bytes.len() < 12 || capitals * 10 <= bytes.len() * 3)
}

/// Technical terms with digits in them, which sentences about secrets are full of.
pub fn is_term(word: &str) -> bool {
    const TERMS: &str = "base32 base58 base64 base64url sha1 sha256 sha384 sha512 md5 aes128 aes256 \
        argon2 argon2i argon2id pbkdf2 oauth1 oauth2 utf8 utf16 ed25519 x25519 secp256k1 rsa2048 \
        rsa4096 pkcs1 pkcs8 pkcs11 pkcs12 x509 hs256 rs256 es256 erc20 erc721 bip32 bip39 uuid4 \
        int32 int64 uint8 uint32 uint64 u128 bytes32 uint8array 1password auth0 2fa";
    word.contains(|c: char| c.is_ascii_digit()) && is_among(word, TERMS)
}

/// Whether `value` is long and random, as generated keys are.
pub fn is_generated(value: &str) -> bool {
    let is_random = |segment: &str| {
        let is_digit = |b: &u8| b.is_ascii_digit();
        let pairs = segment.as_bytes().windows(2);
        let changes = pairs.filter(|pair| is_digit(&pair[0]) != is_digit(&pair[1])).count();
        let mut words = segment.split(|c: char| c.is_ascii_digit());
        segment.len() >= 10 && (changes >= 4 || !words.all(is_word))
    };
    value.len() >= 16
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-+/=.~%".contains(c))
        && (segments(value).any(is_random) || is_digest(value))
}

/// A hash in hex, or a UUID.
pub fn is_digest(value: &str) -> bool {
    let value = value.trim_start_matches("0x");
    value.len() >= 16 && value.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
}

/// Whether the secret part of `value` was left out, as in `xxxxxxxx` or `****`.
pub fn is_blanked(value: &str) -> bool {
    let blanks = value.chars().filter(|c| matches!(c, 'x' | 'X' | '*' | '•' | '●')).count();
    blanks >= 3 && blanks * 2 > value.chars().count()
}

/// Whether `value` stands for a secret without being one.
pub fn is_placeholder(value: &str) -> bool {
    const HINTS: &str = "your yourpassword yourtoken yourkey yourapikey here example placeholder \
        redacted insert replace todo dummy xxx xxxx";
    const EMPTY: &str = "null none nil undefined true false yes no on off n/a string str";
    let is_wrapped = |(open, close)| value.starts_with(open) && value.ends_with(close);
    !value.contains(char::is_alphanumeric)
        || [('<', '>'), ('[', ']'), ('{', '}'), ('(', ')'), ('%', '%')].into_iter().any(is_wrapped)
        || ["${", "$(", "{{", "#{", "%(", ":%s", "...", "…", "***", MARK]
            .iter()
            .any(|s| value.contains(s))
        || ["你的", "您的", "请输入", "填写", "替换"].iter().any(|hint| value.contains(hint))
        || is_variable(value)
        || is_blanked(value)
        || is_among(value, EMPTY)
        || (is_words(value) && segments(value).any(|word| is_among(word, HINTS)))
}

/// `$NAME`, `{name`, `%s`, or the name of an environment variable.
fn is_variable(value: &str) -> bool {
    let is_capital = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    match value.strip_prefix(['$', '{', '<', '[', '%']) {
        Some(name) => {
            let is_name = name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c));
            is_name && is_words(name)
        }
        None => value.contains('_') && value.chars().all(is_capital) && is_words(value),
    }
}

/// Whether `value` says where a secret is kept: a path, an address or a file name.
pub fn is_location(value: &str) -> bool {
    let is_path = ["/", "./", "../", "~/", r"C:\"].iter().any(|start| value.starts_with(start));
    let extension = value.rsplit_once('.').map_or("", |(_, extension)| extension);
    // One base64 secret in 64 starts with a slash.
    (is_path && !is_generated(value))
        || value.contains("://")
        || is_among(extension, "json pem key txt env yaml yml toml p12 pub md py js ts rs sh")
}

/// A date, a time, a range or a version.
pub fn is_date_or_version(value: &str) -> bool {
    let digits = value.trim_start_matches('v');
    digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.contains(['-', '.', '/', ':'])
        && digits.chars().all(|c| c.is_ascii_digit() || "-./:TZ".contains(c))
        && digits.split(|c: char| !c.is_ascii_digit()).all(|number| number.len() <= 4)
}

/// Whether an unquoted `value` is an expression: a call, an index, a type or a field.
pub fn is_code(value: &str) -> bool {
    let bare = value.trim_start_matches(['&', '*', '!', '$', '@', '(', '[', '{', '|', '-', ':']);
    let name = leading(bare, |c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'));
    let rest = &bare[name.len()..];
    let is_name = is_words(name) && (name.len() > 3 || !name.contains(|c: char| c.is_numeric()));
    let opens = ["(", "[", "<", "{", "!(", "![", "?."].iter().any(|open| rest.starts_with(open));
    let is_member = |(owner, field): (&str, &str)| {
        !owner.starts_with(char::is_uppercase) || field.contains('_') || kind_of(field).is_some()
    };
    let is_field =
        name.rsplit_once('.').is_some_and(is_member) && rest.chars().all(|c| "?!)],;".contains(c));
    let is_reference = bare.len() < value.len() && rest.is_empty();
    value.trim_start_matches('&').starts_with('[')
        || rest.starts_with("::")
        || rest.starts_with("->")
        || (opens && (is_name || name.contains(['.', '_']) || rest.ends_with('(')))
        || ((is_field || is_reference) && is_name && !name.ends_with(|c: char| c.is_numeric()))
        || name.starts_with("self.")
}
