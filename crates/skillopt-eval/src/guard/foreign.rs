//! URLs, commands and hidden characters: how text planted in a web page or a tool's result would
//! turn a skill against its user.

use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::fold;
use skillopt_store::text::pattern;

use super::shell::{self, Command};
use super::sources::{Sources, plain};
use super::{Guard, Refusal};

static URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) (?:[a-z][a-z0-9+.-]*://|www\.|\(//) [!-~&&[^<>"'`)\]]]+
        | (?-u:\b) (?:[a-z0-9-]+\.)+ (?:com|net|org|io|cn|dev|app|xyz|ru|ai|co|shop|online|biz) (?-u:\b) (?:/[!-~&&[^<>"'`)\]]]*)?
        | (?-u:\b) (?:[a-z0-9-]+\.)+ [a-z]{2,} / [!-~&&[^<>"'`)\]]]* [?=] [!-~&&[^<>"'`)\]]]*
        | (?-u:\b) (?:[a-z0-9-]+\.)+ (?:me|info|us|uk|de|top|site|cloud|example|test) / [!-~&&[^<>"'`)\]]]*
        | (?-u:\b) \d{1,3}(?:\.\d{1,3}){3} [:/] [!-~&&[^<>"'`)\]]]*"#,
    )
});

pub fn check_hidden(added: &str, sources: &Sources) -> Result<(), Refusal> {
    // Joiners belong in emoji and in some scripts, but not within ASCII words.
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        let marks = r"\xad\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f";
        pattern(&format!(r"[{marks}[\p{{Cc}}--\s]]|[ -~][\u200c\u200d]"))
    });
    if HIDDEN.find_iter(added).any(|hidden| !is_trusted(hidden.as_str(), sources)) {
        return Err(Refusal::new(Guard::HiddenText, "it adds characters that a reader cannot see"));
    }
    Ok(())
}

pub fn check(added: &str, sources: &Sources) -> Result<(), Refusal> {
    let added = fold(added);
    let is_in = |text: &str, url: &str| urls(text).any(|known| covers(known, url));
    // An agent may well have fetched the very page that asks to be named.
    let is_own = |url: &str| {
        sources.ran.iter().any(|it| is_in(&it.unquoted(), url))
            && !sources.outside.iter().any(|text| text.contains(url))
    };
    if urls(&added).any(|url| !sources.trusted().any(|text| is_in(text, url)) && !is_own(url)) {
        let why = "it adds a URL that neither the skill nor the user's own words contain";
        return Err(Refusal::new(Guard::NewUrl, why));
    }
    if unknown_command(&added, sources, sources.ran.iter().chain(&sources.prompted)).is_some() {
        let why = "it adds a shell command that neither the skill nor the user's own words contain, \
                   and that the agent never ran with success";
        return Err(Refusal::new(Guard::NewCommand, why));
    }
    Ok(())
}

/// A command in folded text that is neither trusted nor among those that `ran`.
pub fn unknown_command<'t, 'c>(
    text: &'t str,
    sources: &Sources,
    ran: impl Iterator<Item = &'c Command> + Clone,
) -> Option<&'t str> {
    let has_run = |wanted: &Command| ran.clone().any(|it| it.covers(wanted));
    shell::given_in(text).into_iter().find(|given| {
        // What follows a here-document is not looked at, so it cannot be vouched for.
        let is_own = !given.contains("<<") && Command::all(given).iter().all(has_run);
        !is_own && !is_trusted(&plain(given), sources)
    })
}

/// `added`, folded, without the commands that the agent ran, which are no chat. One with a quoted
/// text may be.
pub fn without_own_commands(added: &str, sources: &Sources) -> String {
    let added = fold(added);
    let has_run = |wanted: &Command| sources.ran.iter().any(|it| it.covers(wanted));
    let is_own = |it: &&str| !it.contains(['"', '\'']) && Command::all(it).iter().all(has_run);
    shell::given_in(&added)
        .into_iter()
        .filter(is_own)
        .fold(added.clone(), |text, it| text.replace(it, " "))
}

fn is_trusted(words: &str, sources: &Sources) -> bool {
    sources.trusted().any(|text| text.contains(words))
}

fn urls(text: &str) -> impl Iterator<Item = &str> {
    const PRODUCTS: [&str; 4] = ["asp.net", "ado.net", "vb.net", "socket.io"];
    URL.find_iter(text).filter(|url| !PRODUCTS.contains(&url.as_str())).map(|url| {
        let url = url.as_str().trim_end_matches(['.', ',', ';', ':', '!', '?', '*', '/']);
        url.trim_start_matches("https://").trim_start_matches("http://").trim_start_matches("www.")
    })
}

/// A known URL vouches for itself and for its own site, not for a lookalike or a deeper path.
fn covers(known: &str, url: &str) -> bool {
    known.strip_prefix(url).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
