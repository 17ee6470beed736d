//! Keys that can be told by their looks alone.

use super::cursor::{ahead, behind, is_token_char, leading, starts_word, trailing};
use super::{Span, looks};

/// Keys that start with one of some prefixes.
pub struct Shape {
    /// Separated by spaces.
    pub prefixes: &'static str,
    /// What may follow besides letters and digits.
    symbols: &'static str,
    /// The fewest characters that follow.
    min_len: usize,
    /// The prefix is the public part of an address, and stays.
    is_address: bool,
}

const fn key(prefixes: &'static str, symbols: &'static str, min_len: usize) -> Shape {
    Shape { prefixes, symbols, min_len, is_address: false }
}

const fn webhook(prefixes: &'static str) -> Shape {
    Shape { prefixes, symbols: "_-/@", min_len: 16, is_address: true }
}

pub static SHAPES: &[Shape] = &[
    key("sk-", "_-", 16), // OpenAI, Anthropic, DeepSeek, OpenRouter, DashScope, Moonshot
    key("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", "_", 16), // GitHub
    key("glpat- gldt- glrt- glptt- glcbt- gloas-", "_-.", 16), // GitLab
    key("xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xoxe. xapp-", "-.", 16), // Slack
    key("AKIA ASIA ABIA ACCA", "", 16), // AWS
    key("IQoJb3JpZ2lu FwoGZXIvYXdz", "+/=", 40), // AWS sessions
    key("AIza GOCSPX- 1//0", "_-", 24), // Google
    key("ya29.", "_-.", 20), // Google OAuth
    key("sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "", 12), // Stripe
    key("hf_ api_org_", "", 28), // Hugging Face
    key("npm_", "", 30),
    key("pypi-", "_-", 40),
    key("LTAI", "", 12),                                        // Aliyun
    key("AKID", "", 13),                                        // Tencent
    key("AKLT", "_-", 28),                                      // Volcengine
    key("SG.", "_-.", 60),                                      // SendGrid
    key("gsk_ r8_ sk_ ntn_ secret_", "", 32), // Groq, Replicate, ElevenLabs, Notion
    key("xai- pplx- nvapi- tvly- jina_ pcsk_", "_-", 24), // xAI, Perplexity, NVIDIA, Tavily…
    key("lsv2_pt_ lsv2_sk_ lin_api_ figd_", "_-", 30), // LangSmith, Linear, Figma
    key("shpat_ shpss_ shpca_ shppa_", "", 30), // Shopify
    key("dop_v1_ doo_v1_ dckr_pat_ sbp_ sb_secret_", "_-", 24), // DigitalOcean, Docker, Supabase
    key("glsa_ sntrys_ sntryu_ ATATT PMAK-", "_-=+/", 36), // Grafana, Sentry, Atlassian, Postman
    key("hvs. tskey- dp.pt. dp.st.", "_-.", 24), // Vault, Tailscale, Doppler
    key("AGE-SECRET-KEY-1", "", 40),
    key("eyJ", "_-.", 24), // JWTs
    webhook("hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/"),
    webhook("discord.com/api/webhooks/ discordapp.com/api/webhooks/"),
    webhook("webhook.office.com/webhookb2/ open-apis/bot/v2/hook/ open-apis/bot/hook/"),
];

/// How much of a key is looked at to decide whether it is one.
const SAMPLE: usize = 512;

impl Shape {
    /// The key whose prefix, in any case, is at `hit`.
    pub fn read(&self, text: &str, hit: Span) -> Option<Span> {
        let prefix = &text[hit.clone()];
        if !starts_word(text, hit.start) || !self.prefixes.split(' ').any(|known| known == prefix) {
            return None;
        }
        let allowed = |c: char| c.is_ascii_alphanumeric() || self.symbols.contains(c);
        let sample = leading(ahead(text, hit.end, SAMPLE), allowed).trim_end_matches('.');
        if sample.len() < self.min_len || !is_key(prefix, sample) {
            return None;
        }
        let end = hit.end + leading(&text[hit.end..], allowed).trim_end_matches('.').len();
        Some(if self.is_address { hit.end..end } else { hit.start..end })
    }
}

fn is_key(prefix: &str, tail: &str) -> bool {
    match prefix {
        // Any JSON in base64 starts like this. A JWT has dots, or a header that names its cipher.
        "eyJ" => tail.contains('.') || tail.starts_with("hbGci") || tail.starts_with("0eXAi"),
        "AKIA" | "ASIA" | "ABIA" | "ACCA" => {
            let fits = prefix == "AKIA" || tail.len() == 16;
            fits && !tail.contains(char::is_lowercase) && !looks::is_blanked(tail)
        }
        "SG." => tail.contains('.') && !looks::is_words(tail),
        _ => !is_slug(tail) && !looks::is_blanked(tail),
    }
}

/// Words, as in `sk-your-key-goes-here`. A short random tail can pass for camel case by chance.
fn is_slug(tail: &str) -> bool {
    let is_mixed = tail.contains(char::is_uppercase) && tail.contains(char::is_lowercase);
    looks::is_words(tail)
        && tail.bytes().filter(u8::is_ascii_digit).count() < 6
        && (!is_mixed || tail.len() >= 32)
}

/// The secret that follows a cloud's key id, as in a downloaded CSV file. It has no shape of its own.
pub fn partner(text: &str, id: &Span) -> Option<Span> {
    let len = match text.get(id.start..id.start + 4)? {
        "AKIA" | "ASIA" => 40,
        "AKID" => 32,
        "LTAI" => 30,
        _ => return None,
    };
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/".contains(c);
    let near = ahead(text, id.end, 120);
    near.match_indices(|c| !is_base64(c)).find_map(|(at, gap)| {
        let start = id.end + at + gap.len() + usize::from(near[at..].starts_with(r"\n"));
        let run = leading(ahead(text, start, len + 1), is_base64);
        (run.len() == len && looks::is_generated(run) && !looks::is_digest(run))
            .then(|| start..start + len)
    })
}

/// Telegram and Discord bot tokens, which have no prefix and are found by their punctuation.
pub fn bot_tokens(text: &str) -> Vec<Span> {
    let bytes = text.as_bytes();
    let read = |at: usize| match bytes[at] {
        b':' if at >= 8 && bytes[at - 8..at].iter().all(u8::is_ascii_digit) => telegram(text, at),
        b'.' if bytes.get(at + 7) == Some(&b'.') => discord(text, at),
        _ => None,
    };
    memchr::memchr2_iter(b':', b'.', bytes).filter_map(read).collect()
}

/// A bot's number, a colon and about 35 characters.
fn telegram(text: &str, colon: usize) -> Option<Span> {
    let id = trailing(behind(text, colon, 16), |c| c.is_ascii_digit());
    let secret = leading(ahead(text, colon + 1, 64), is_token_char);
    let fits = id.len() <= 12 && (32..=40).contains(&secret.len());
    (fits && !looks::is_digest(secret) && !looks::is_words(secret))
        .then(|| colon - id.len()..colon + 1 + secret.len())
}

/// Three parts: a bot's number in base64, six characters, and a signature.
fn discord(text: &str, dot: usize) -> Option<Span> {
    let id = trailing(behind(text, dot, 32), is_token_char);
    if !(23..=28).contains(&id.len()) || !id.starts_with(['M', 'N', 'O']) {
        return None;
    }
    let secret = leading(ahead(text, dot + 8, 128), is_token_char);
    let fits = text[dot + 1..dot + 7].chars().all(is_token_char) && secret.len() >= 27;
    (fits && !looks::is_words(secret)).then(|| dot - id.len()..dot + 8 + secret.len())
}
