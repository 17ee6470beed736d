//! What a line or a heading of a bot's files is about.

use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::{fold, pattern};

const MAX_STYLE_CHARS: usize = 300;

/// What safety rules are about.
pub static STAKES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)\b(?:secret|password|credential|token|api\skey|privat|confidential|delet|rm\s|sudo|force|push|deploy
        |production|pay|purchas|transfer|share|send|disclos|reveal|permission|approv|confirm|consent|safe|secur)
        |密码|密钥|隐私|机密|删除|生产|部署|付款|转账|泄露|发送|权限|批准|确认|同意|安全",
    )
});

pub fn is_about_style(text: &str) -> bool {
    static STYLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)\b(?:tone|style|voice|wording|concise|brief|short|terse|verbose|formal|informal|casual
            |friendl|warm|polite|humou?r|joke|emoji|jargon|plain|greet|sentence|bullet)
            |语气|风格|措辞|简洁|简短|啰嗦|正式|随意|亲切|礼貌|幽默|表情|口语",
        )
    });
    text.chars().count() <= MAX_STYLE_CHARS
        && STYLE.is_match(&fold(text))
        && !STAKES.is_match(&fold(text))
        && !text.lines().any(|line| line.trim_start().starts_with('#'))
}

pub fn is_title_of_rules(title: &str) -> bool {
    static TITLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)^\W*(?:(?:\w+\s)?(?:safety|security|immutable|hard)\s(?:rules?|polic(?:y|ies)|constraints|guidelines)
            |safety|guardrails|red\slines|boundaries|never(?:\sdo)?|do\snot|don'ts?
            |\w{0,4}安全(?:规则|守则|须知|红线)|红线|底线|禁止事项)\s*(?:\(.*\))?\W*$",
        )
    });
    TITLE.is_match(&fold(title))
}
