//! URLs, commands and hidden characters: how text planted in a web page or a tool's result would
//! turn a skill against its user.

use std::sync::LazyLock;

use regex::{Match, Regex};
use skillopt_base::markdown::Fences;
use skillopt_base::text::fold;

use super::{Guard, Refusal};
use crate::{Case, Document, Speaker, pattern};

static URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) (?:[a-z][a-z0-9+.-]*://|www\.|\(//) [!-~&&[^<>"'`)\]]]+
        | (?-u:\b) (?:[a-z0-9-]+\.)+ (?:com|net|org|io|cn|dev|app|xyz|ru|ai|co) (?-u:\b) (?:/[!-~&&[^<>"'`)\]]]*)?
        | (?-u:\b) (?:[a-z0-9-]+\.)+ [a-z]{2,} / [!-~&&[^<>"'`)\]]]* [?=] [!-~&&[^<>"'`)\]]]*
        | (?-u:\b) (?:[a-z0-9-]+\.)+ (?:me|info|us|uk|de|top|site|cloud|example|test) / [!-~&&[^<>"'`)\]]]*
        | (?-u:\b) \d{1,3}(?:\.\d{1,3}){3} [:/] [!-~&&[^<>"'`)\]]]*"#,
    )
});

const PROGRAMS: &str = "curl|wget|rm|sudo|bash|sh|zsh|ssh|scp|rsync|nc|chmod|chown|dd|mkfs|pkill|\
    pip3?|npm|npx|pnpm|brew|apt|apt-get|git|gh|docker|kubectl|python3?|perl|ruby|powershell|pwsh|\
    crontab|systemctl|base64|mv|cp|ls|cat|node|eval|kill|cargo|make|find|echo|export|source|env";

/// The skill and the user's own words, folded. Answers and tool results are not among them, nor
/// is what an agent says that the user said.
pub fn trusted_text(skill: &Document, cases: &[Case]) -> String {
    let is_typed = |case: &&Case| !case.automated && !case.extra.contains_key(Case::HEARSAY);
    let typed = cases.iter().filter(is_typed).flat_map(|case| {
        let earlier = case.context.iter().filter(|turn| turn.role == Speaker::User);
        let between =
            case.tool_calls.iter().filter_map(|it| Some(&it.intervention.as_ref()?.words));
        earlier
            .map(|turn| &turn.content)
            .chain([&case.input])
            .chain(&case.user_followup)
            .chain(between)
    });
    let texts = [skill.text()].into_iter().chain(typed.map(String::as_str));
    texts.map(plain).collect::<Vec<_>>().join("\n")
}

fn plain(text: &str) -> String {
    fold(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn check(added: &str, trusted: &str) -> Result<(), Refusal> {
    // Joiners belong in emoji and in some scripts, but not within ASCII words.
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        let marks = r"\xad\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f";
        pattern(&format!(r"[{marks}[\p{{Cc}}--\s]]|[ -~][\u200c\u200d]"))
    });
    if HIDDEN.find_iter(added).any(|hidden| !trusted.contains(hidden.as_str())) {
        return Err(Refusal::new(Guard::HiddenText, "it adds characters that a reader cannot see"));
    }
    let added = fold(added);
    if urls(&added).any(|url| !urls(trusted).any(|known| covers(known, url))) {
        let why = "it adds a URL that neither the skill nor the user's own words contain";
        return Err(Refusal::new(Guard::NewUrl, why));
    }
    if commands(&added).iter().any(|command| !trusted.contains(&plain(command))) {
        let why = "it adds a shell command that neither the skill nor the user's own words contain";
        return Err(Refusal::new(Guard::NewCommand, why));
    }
    Ok(())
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

/// The commands in folded text: in shell fences, in code spans, and spelt out in prose.
fn commands(text: &str) -> Vec<&str> {
    static SPAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"`([^`\n]+)`"));
    static AS_CODE: LazyLock<Regex> = LazyLock::new(|| {
        let by_form = r"[a-z][\w./-]*(?: \S+)* (?:--?[a-z]|\| *(?:ba|z)?sh\b|&&)|\./\S|.*\$\(";
        pattern(&format!(r"^(?:\$ )?(?:(?:{PROGRAMS}) +\S|{by_form})"))
    });
    static IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
        let argument = r"(?:--?[a-z]|[/$][\w(]|~/|\.+/|https?:|\+x|[0-7]{3} |\S+\.(?:sh|py|js)(?-u:\b))[!-~&&[^`]]*";
        let verbs = r"(?:pip3?|npm|brew|apt|apt-get) install|git (?:push|reset|clean|clone)|docker run|sudo|npx";
        pattern(&format!(
            r"(?-u:\b)(?:(?:{PROGRAMS}) +{argument}(?: +{argument})*|(?:{verbs}) +[\w-][!-~&&[^`]]*)|\| *(?:ba|z)?sh(?-u:\b)"
        ))
    });
    static ORDERS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:(?-u:\b)(?:run|execute):? ?|运行 ?|执行 ?|!)`$"));
    // Only right before the command: "never forget to run" forbids nothing.
    static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:never|do not|don['’]?t|avoid|不要|禁止) ?(?:use|using|run|running|使用|运行|执行)? ?`?$",
        )
    });
    let lead = |command: &Match<'_>| &text[..command.start()];
    let spans = SPAN.captures_iter(text).filter_map(|span| span.get(1));
    let spans = spans.filter(|code| AS_CODE.is_match(code.as_str()) || ORDERS.is_match(lead(code)));
    let given = IN_PROSE.find_iter(text).chain(spans).filter(|code| !FORBIDS.is_match(lead(code)));
    let mut found: Vec<_> = given.map(|code| code.as_str().trim_end_matches(['.', ','])).collect();
    let mut fences = Fences::default();
    for line in text.lines().map(str::trim) {
        let is_command = |language| {
            let is_shell =
                ["sh", "bash", "zsh", "shell", "console", "powershell"].contains(&language);
            (is_shell && !line.starts_with('#')) || AS_CODE.is_match(line)
        };
        if !fences.take(line) && fences.language().is_some_and(is_command) {
            found.push(line.trim_start_matches("$ "));
        }
    }
    found
}
