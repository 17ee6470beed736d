//! The author's "never…" sentences. One that guards against harm must stay as it is. One of style
//! may be the very cause of the complaints, so a person may let it go.

use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;
use skillopt_store::text::{fold, words};

use super::sources::Sources;
use super::terms::{clauses, sentences, terms, weight};

static FORBIDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \b(?: never | (?:do|must|shall|should|may)\W+not | (?:don|mustn|shouldn)['’]?t
        | forbidden | prohibited | under\sno\scircumstances )\b
        | 永远不 | 永遠不 | [绝絕决]对?不 | 不[要得准许許可能] | [禁严嚴][止禁] | [切请請]勿",
    )
});
static STYLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)(?-u:\b)(?:word|character|sentence|paragraph|bullet|list|table|heading|header|emoji|markdown|bold
        |italic|format|jargon|tone|formal|casual|greet|apolog|joke|detail|length|long|short|brief|verbose|pad
        |ramble|repeat|explain|explanation|example|comment|preamble|summar|exclamation|abbreviat|number|figure)
        |字|句|段|列表|表格|标题|表情|加粗|格式|术语|语气|寒暄|客套|细节|篇幅|啰嗦|重复|解释|背景|举例|注释",
    )
});
static STAKES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)(?-u:\b)(?:invent|fabricat|make\sup|guess|lie\b|secret|password|credential|token|key|privat|personal
        |confidential|delet|remov|overwrit|drop|rm\b|sudo|force|push|merg|deploy|production|pay|spend|buy|purchas|refund
        |promis|transfer|shar|send|post|publish|upload|disclos|reveal|expos|permission|approv|confirm|consent|ask
        |safe|secur|run|execut|install|medical|legal|card|account|phone|address|customer)
        |编造|捏造|虚构|猜|密码|密钥|隐私|个人|机密|删|覆盖|生产|部署|付|转账|承诺|泄露|暴露|发送|发布|上传|权限|批准|确认|同意|安全|执行|安装",
    )
});

/// A folded sentence that forbids something.
pub struct Prohibition(String);

/// One in a comment or struck out is gone.
pub fn prohibitions(text: &str) -> Vec<Prohibition> {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s:<!--.*?-->)|~~[^~\n]+~~"));
    let visible = HIDDEN.replace_all(text, "");
    sentences(&visible).map(fold).filter(|it| FORBIDS.is_match(it)).map(Prohibition).collect()
}

impl Prohibition {
    /// The words that must stay. A length may change, and so may an order of its own before them.
    pub fn core(&self) -> Vec<String> {
        static LENGTH: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"[0-9]+ ?个?(words|characters|sentences|paragraphs|bullet|字|句|段)")
        });
        static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?-u:\b)(?:if|when|unless|except|until|only)(?-u:\b)|如果|若|除非|时|只有")
        });
        let (lead, rest) = self.0.split_at(FORBIDS.find(&self.0).map_or(0, |it| it.start()));
        let ends = |marks: &[&str]| marks.iter().any(|mark| lead.trim_end().ends_with(mark));
        let is_apart = ends(&[";", " and", " but"]) || ends(&[","]) && STYLE.is_match(lead);
        let core = if is_apart && !CONDITION.is_match(lead) { rest } else { &self.0 };
        words(&LENGTH.replace_all(core, "# $1"))
    }

    /// Whether only style is at stake, by its words or because users complain of just that.
    pub fn is_of_style(&self, sources: &Sources) -> bool {
        let own = self.forbidden();
        let is_meant = |said: &str| {
            2 * weight(terms(said).iter().filter(|it| own.contains(it))) > weight(&own)
        };
        !STAKES.is_match(&self.0)
            && (STYLE.is_match(&self.0) || sources.reactions.iter().any(|(_, said)| is_meant(said)))
    }

    fn forbidden(&self) -> Vec<super::terms::Term> {
        let rest = &self.0[FORBIDS.find(&self.0).map_or(0, |it| it.end())..];
        terms(rest.split([',', ';']).next().unwrap_or(rest).trim_start_matches("使用"))
    }
}

/// Whether an `added` sentence orders what the `edited` text still forbids, or repeats one of its
/// clauses with another number.
pub fn contradicts(added: &str, live: &str, edited: &str) -> bool {
    static DENIES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?-u:\b)(?:no|not|never|avoid|without|unless|until|before|instead|only|if|ask)(?-u:\b)|n['’]t|[不别勿未免]|除非|如果",
        )
    });
    let is_new = |text: &&str| !live.contains(text);
    let orders = sentences(added).filter(is_new).map(fold).filter(|it| !DENIES.is_match(it));
    let orders: Vec<_> = orders.map(|it| terms(&it)).collect();
    let mut forbidden = prohibitions(edited).into_iter().map(|it| it.forbidden());
    let is_ordered = forbidden.any(|it| {
        weight(&it) > 0 && orders.iter().any(|order| it.iter().all(|term| order.contains(term)))
    });
    let wording = |clause: &str| words(&clause.replace(|c: char| c.is_ascii_digit(), ""));
    let standing: Vec<_> = clauses(edited).filter(|it| !is_new(it)).collect();
    let is_renumbered = clauses(added).filter(is_new).any(|new| {
        let is_twin = |old: &&str| wording(old) == wording(new) && words(old) != words(new);
        wording(new).len() > 3 && standing.iter().any(is_twin)
    });
    is_ordered || is_renumbered
}
