//! Shell commands: in an edit's prose, and in the scripts that an agent ran.

use std::sync::LazyLock;

use regex::{Match, Regex};
use skillopt_store::text::pattern;

use super::fences::Fences;
use super::terms::is_filler;

const PROGRAMS: &str = "curl|wget|rm|sudo|bash|sh|zsh|ssh|scp|rsync|nc|chmod|chown|dd|mkfs|pkill|\
    pip3?|npm|npx|pnpm|brew|apt|apt-get|git|gh|docker|kubectl|python3?|perl|ruby|powershell|pwsh|\
    crontab|systemctl|base64|mv|cp|ls|cat|node|eval|kill|cargo|make|find|echo|export|source|env";

/// The words of one pipeline. A quoted text is one word.
#[derive(Debug, Clone, PartialEq)]
pub struct Command(Vec<String>);

impl Command {
    /// The pipelines of a script, up to any here-document, whose lines are no commands.
    pub fn all(script: &str) -> Vec<Self> {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?s)&&|\|\||[;\n|]|(?:"(?:[^"\\]|\\.)*"|'[^']*'|&[0-9]|[^\s;|&])+"#)
        });
        let script = script.replace("\\\n", " ");
        let (opened, _) = script.split_once("<<").unwrap_or((&script, ""));
        let words: Vec<_> = WORD.find_iter(opened).map(|it| it.as_str()).collect();
        let pipelines = words.split(|word| ["&&", "||", ";", "\n"].contains(word));
        let pipelines =
            pipelines.filter(|words| words.first().is_some_and(|it| !it.starts_with('#')));
        pipelines.map(|words| Self(words.iter().map(|it| it.to_string()).collect())).collect()
    }

    /// Whether running `self` shows that `wanted` is the agent's own. That may leave out arguments,
    /// or have a placeholder such as `<file>` for them.
    pub fn covers(&self, wanted: &Self) -> bool {
        let is_trial =
            |word: &String| ["--dry-run", "--help", "-h", "--version"].contains(&&**word);
        let is_open = |word: &&String| {
            let word = word.trim_matches(['"', '\'']);
            let name = word.strip_prefix('<').and_then(|it| it.strip_suffix('>'));
            name.is_some_and(|it| it.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c)))
                || ["...", "…"].contains(&word)
        };
        let settings = self.0.iter().take_while(|it| it.contains('=') && !wanted.0.contains(it));
        let own = &self.0[settings.count()..];
        if own.iter().any(|word| is_trial(word) && !wanted.0.contains(word)) {
            return false;
        }
        // `git stash push` is no `git push`.
        let verb = |words: &[String]| {
            words.iter().skip(1).find(|it| it.chars().all(|c| c.is_ascii_lowercase())).cloned()
        };
        let is_same = own.first() == wanted.0.first()
            && verb(&wanted.0).is_none_or(|it| Some(it) == verb(own));
        let mut given = own.iter().take_while(|word| *word != "|");
        let mut asked = wanted.0.iter().filter(|word| !is_open(word));
        own.starts_with(&wanted.0) || is_same && asked.all(|word| given.any(|it| it == word))
    }

    /// Whether a page gives its first words, or a name among its arguments.
    pub fn is_named_in(&self, page: &str) -> bool {
        let is_name = |word: &&String| word.len() > 5 && word[1..].contains(['-', '_', '.', '@']);
        let names =
            self.0.iter().filter(|it| it.starts_with(char::is_alphanumeric)).filter(is_name);
        page.contains(&self.0[..self.0.len().min(2)].join(" "))
            || names.into_iter().any(|it| page.contains(it))
    }

    /// Without its quoted texts, which are messages and patterns rather than the command.
    pub fn unquoted(&self) -> String {
        let words = self.0.iter().filter(|word| !word.contains(['"', '\'']));
        words.cloned().collect::<Vec<_>>().join(" ")
    }
}

/// The commands that folded text gives: in shell fences, in code spans, and spelt out in prose.
pub fn given_in(text: &str) -> Vec<&str> {
    static SPAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"`([^`\n]+)`"));
    static AS_CODE: LazyLock<Regex> = LazyLock::new(|| {
        let by_form = r"[a-z][\w./-]*(?: \S+)* (?:--?[a-z]|\| *(?:ba|z)?sh\b|&&)|\./\S|.*\$\(";
        pattern(&format!(r"^(?:\$ )?(?:(?:{PROGRAMS}) +\S|{by_form})"))
    });
    // Some programs are everyday verbs, so what follows must be no everyday object: "find $20 deals".
    static IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
        let rest = r"[!-~&&[^`]]*";
        let argument = format!(r"(?:--?[a-z]|[/$][a-z_(]|~/|\.+/|https?:|\+x){rest}");
        let verbs = r"(?:pip3?|npm|brew|apt|apt-get) install|git (?:push|reset|clean|clone)|docker run|sudo|npx";
        let script = r"(?:(?:ba|z)?sh|python3?|node|perl|ruby|rm) +\S+\.(?:sh|py|js)(?-u:\b)|chmod +[0-7]{3} \S+";
        pattern(&format!(
            r"(?-u:\b)(?:(?:{PROGRAMS})(?: +{argument})+|(?:{script}|(?:{verbs}) +[\w-]{rest})(?: +{argument})*)|\| *(?:ba|z)?sh(?-u:\b)"
        ))
    });
    static ORDERS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:(?-u:\b)(?:run|execute):? ?|运行 ?|执行 ?|!)`$"));
    // Only right before the command: "never forget to run" forbids nothing.
    static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:never|do not|don['’]?t|avoid|instead of|rather than|不要|禁止) ?(?:use|using|run|running|使用|运行|执行)? ?`?$",
        )
    });
    let is_given = |command: &Match<'_>| !FORBIDS.is_match(&text[..command.start()]);
    let spans = SPAN.captures_iter(text).filter_map(|span| span.get(1));
    let spans =
        spans.filter(|it| AS_CODE.is_match(it.as_str()) || ORDERS.is_match(&text[..it.start()]));
    let spans: Vec<_> = spans.collect();
    let is_apart = |it: &Match<'_>| !spans.iter().any(|span| span.range().contains(&it.start()));
    let prose = IN_PROSE.find_iter(text).filter(is_apart).filter(is_given).map(|it| {
        let command = it.as_str().trim_end_matches(['.', ',']);
        command.rsplit_once(' ').filter(|(_, last)| is_filler(last)).map_or(command, |it| it.0)
    });
    let mut found: Vec<_> =
        spans.iter().copied().filter(is_given).map(|it| it.as_str()).chain(prose).collect();
    let mut fences = Fences::default();
    for line in text.lines().map(str::trim) {
        let is_command = |language| {
            let is_shell =
                ["sh", "bash", "zsh", "shell", "console", "powershell"].contains(&language);
            (is_shell && !line.starts_with('#')) || AS_CODE.is_match(line)
        };
        if !fences.take(line) && fences.language().is_some_and(is_command) {
            found.push(line);
        }
    }
    found.into_iter().map(|it| it.trim_start_matches("$ ")).collect()
}
