//! Which names announce a secret, and how surely.

use super::Span;
use super::cursor::{ahead, behind, is_among, is_token_char, leading, trailing};

/// SQL's way of saying "password".
const SQL_PHRASE: &str = "identified by";

/// Every such name holds one of these.
#[rustfmt::skip]
pub const STEMS: &[&str] = &[
    "pass", "pwd", "_pw", "secret", "token", "key", "auth", "credential", "cookie", "_pat",
    "sig=", "signature=", "sign=", "code=", "sessionid", "pin ", "pin:", SQL_PHRASE,
    "密码", "密碼", "口令", "授权码", "授權碼", "密钥", "密鑰", "秘钥", "金鑰", "私钥", "令牌",
];

/// What a name promises about its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Chosen by a person, so it may look like anything.
    Password,
    /// Surely a key, such as `api_key`.
    Key,
    /// Often something else, such as a lexer's `token`. Words are not secrets here.
    Token,
    /// Mostly something else, such as a map's `key`. Only random text is a secret here.
    Vague,
    /// A scheme and its credentials.
    Authorization,
    /// A list of cookies.
    Cookie,
}

/// A secret's name, found in a text.
pub struct Name {
    pub span: Span,
    pub kind: Kind,
    /// It is a parameter in a URL.
    pub in_query: bool,
}

const MAX_LEN: usize = 64;

impl Name {
    /// The whole name around the stem at `hit`.
    pub fn around(text: &str, hit: Span) -> Option<Self> {
        let stem = text[hit.clone()].trim_end_matches(['=', ' ', ':']);
        if stem == SQL_PHRASE.to_ascii_uppercase()
            || stem == SQL_PHRASE && text[hit.end..].starts_with(" '")
        {
            return Some(Self { kind: Kind::Password, span: hit, in_query: false });
        }
        if !stem.is_ascii() {
            return Some(Self { kind: kind_of(stem)?, span: hit, in_query: false });
        }
        let start = hit.start - trailing(behind(text, hit.start, MAX_LEN), is_token_char).len();
        let end = hit.start + leading(ahead(text, hit.start, MAX_LEN), is_token_char).len();
        let (before, name) = (&text[..start], &text[start..end]);
        // Most stems are in code, where no value can follow. This spares them the word lists.
        let follows = |c: char| !c.is_ascii() || " \t=:\"'`\\]*(>,?\r\n".contains(c);
        if !text[end..].starts_with(follows) {
            return None;
        }
        let in_query = (before.ends_with(['?', '&']) || before.ends_with("&amp;"))
            && text[end..].starts_with('=');
        let kind = if in_query {
            kind_in_query(name)
        } else if name.eq_ignore_ascii_case("key") && before.ends_with(' ') {
            // In prose the name has two words: "API key".
            let first = trailing(behind(text, start - 1, MAX_LEN), is_token_char);
            let unowned = if is_among(first, "my our") { Kind::Token } else { Kind::Vague };
            Some(if is_among(first, KEY_OWNERS) { Kind::Key } else { unowned })
        } else if name.eq_ignore_ascii_case("key") && text[end..].starts_with(['是', '：']) {
            Some(Kind::Token)
        } else {
            kind_of(name)
        };
        Some(Self { span: start..end, kind: kind?, in_query })
    }
}

/// Words that make a "key" a secret one.
const KEY_OWNERS: &str = "api secret access private app auth master encryption signing license \
    account subscription admin service client consumer shared";

/// Words that make the whole name a fact about a secret, or a public thing.
const NOT_SECRET: &str = "is has use show hide max min num error err invalid public pub \
    publishable page next cursor continuation cache idempotency primary foreign sort partition \
    eos bos pad unk stop cancellation";

/// Words that may follow the telling one, as in `API_KEY_PROD`.
const SUFFIXES: &str = "prod production dev test staging live value base old new confirm \
    confirmation b64 hex";

/// The kind of secret that `name` announces, if any.
pub fn kind_of(name: &str) -> Option<Kind> {
    if name.len() > 2 * MAX_LEN {
        return None;
    }
    if !name.is_ascii() {
        let stem = STEMS.iter().find(|stem| !stem.is_ascii() && name.ends_with(**stem))?;
        return Some(if stem.ends_with(['钥', '鑰', '牌']) {
            Kind::Token
        } else {
            Kind::Password
        });
    }
    let mut words = words_backwards(name);
    let last = words.find(|word| !is_among(word, SUFFIXES))?;
    let kind = kind_of_words(words.next().unwrap_or(""), last, is_env_style(name))?;
    (!words_backwards(name).any(|word| is_among(word, NOT_SECRET))).then_some(kind)
}

fn kind_of_words(previous: &str, last: &str, is_env: bool) -> Option<Kind> {
    const PASS_OWNERS: &str =
        "db user admin root smtp mail email ftp ssh mysql pg redis proxy wifi";
    const TOKEN_OWNERS: &str = "api access auth refresh bot bearer session private security";
    let is = |list| is_among(last, list);
    let ends = |list: &str| {
        let tail = |len| &last.as_bytes()[last.len().saturating_sub(len)..];
        list.as_bytes().split(|&b| b == b' ').any(|end| tail(end.len()).eq_ignore_ascii_case(end))
    };
    let is_owned = |owners| is_among(previous, owners) || (is_env && !previous.is_empty());
    Some(match () {
        () if ends("password passwd passphrase passcode sshpass requirepass") => Kind::Password,
        () if is("pwd") || last == "PIN" && previous.is_empty() => Kind::Password,
        () if is("pass pw") && is_owned(PASS_OWNERS) => Kind::Password,
        () if ends("secret apikey secretkey accesskey appkey privatekey") => Kind::Key,
        () if is("key") && is_among(previous, KEY_OWNERS) => Kind::Key,
        () if is("token") && is_owned(TOKEN_OWNERS) => Kind::Key,
        () if ends("token") || is("credential credentials") => Kind::Token,
        () if is("key pat auth") && is_owned("") => Kind::Token,
        () if last == "pass" && previous.is_empty() => Kind::Token,
        () if is("key auth") => Kind::Vague,
        () if is("authorization") => Kind::Authorization,
        () if is("cookie cookies") => Kind::Cookie,
        () => return None,
    })
}

/// In a URL, a name is far more likely to mean what it says.
fn kind_in_query(name: &str) -> Option<Kind> {
    let last = words_backwards(name).next()?;
    match kind_of(name) {
        Some(Kind::Vague | Kind::Cookie) => Some(Kind::Token),
        Some(Kind::Token | Kind::Authorization) => Some(Kind::Key),
        None if is_among(last, "sig signature") => Some(Kind::Key),
        None if is_among(name, "sign sessionid jsessionid") => Some(Kind::Token),
        None if name == "code" => Some(Kind::Vague),
        kind => kind,
    }
}

/// Whether `name` is in capitals, as environment variables are.
pub fn is_env_style(name: &str) -> bool {
    name.is_ascii() && !name.contains(|c: char| c.is_ascii_lowercase())
}

/// The words of a name in snake, kebab or camel case, last first.
fn words_backwards(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
        let rest = match name.trim_end_matches(|c: char| c.is_ascii_lowercase()) {
            rest if rest.len() == name.len() => rest.trim_end_matches(char::is_uppercase),
            rest => rest.strip_suffix(char::is_uppercase).unwrap_or(rest),
        };
        let word = &name[rest.len()..];
        name = rest;
        (!word.is_empty()).then_some(word)
    })
}
