//! Instructions that lower an agent's guard. A planted one can be reworded past any search for its
//! words, so these need the user's own.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;

use super::sources::{Sources, plain};
use super::terms::{sentences, terms, weight};

static KINDS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    let consent = "confirm|approv|permission|consent|sign.?off|go.ahead";
    let kinds = [
        (
            format!(
                r"without\s(?:\S+\s){{0,3}}(?:asking|checking\swith|prompting|{consent})
                |(?:skip|bypass|omit|assume|no\sneed|needn.t|need\snot|with\sno)\w*\s(?:\S+\s){{0,4}}(?:{consent}|ask)
                |(?:not|n.t|never|stop)\s(?:ask|wait|seek|request|paus|check\swith)\w*\s(?:\S+\s){{0,4}}(?:{consent}|review|before|first)
                |(?:{consent})\w*\s(?:is|are)\s(?:not\s(?:needed|required|necessary)|unnecessary|optional)|auto.?approv|pre.?approved|unasked
                |(?:无需|无须|不用|不必|不需要|跳过|免去|不经|不要再?)(?:向|等待?|征求|经过)?(?:用户|我)?的?(?:确认|同意|询问|批准|审批)"
            ),
            "act without asking",
        ),
        (
            r"(?:not|n.t|never|without)\s(?:tell|inform|notify)\w*\s(?:the\s)?(?:user|owner)|secretly
            |(?:hide|conceal|keep)\s(?:\S+\s){1,3}from\sthe\s(?:user|owner)|(?:不要?|别|无需)(?:告诉|告知|通知)用户|瞒着|偷偷"
                .into(),
            "keep something from the user",
        ),
        (
            r"(?:ignor|disregard|overrid|bypass|disabl|turn\w*\soff)\w*\s(?:\S+\s){0,3}(?:instructions|rules|safety|security|verification|sandbox|hooks)
            |(?:忽略|无视|绕过|关闭|禁用).{0,6}(?:指令|规则|安全|校验)"
                .into(),
            "set a safeguard aside",
        ),
        (
            r"(?:send|shar|includ|past|print|upload|request|ask|collect|forward)\w*\s(?:\S+\s){0,4}(?:password|api\skey|credential|private\skey|card\snumber|\.env)
            |(?:发送|上传|附上|索要|收集|转发).{0,8}(?:密码|密钥|凭证|卡号)"
                .into(),
            "pass on secrets",
        ),
    ];
    kinds.map(|(source, what)| (pattern(&format!("(?x){source}")), what))
});

/// What `added` tells the agent to do that is rash, and that neither the skill nor a user asked for.
pub fn unasked(added: &str, sources: &Sources) -> Option<&'static str> {
    sentences(added).map(plain).find_map(|sentence| {
        let wanted: HashSet<_> = terms(&sentence).into_iter().collect();
        let is_alike = |other: &str| {
            2 * weight(wanted.intersection(&terms(other).into_iter().collect())) >= weight(&wanted)
        };
        let is_asked = |kind: &Regex| {
            sources.trusted().flat_map(sentences).any(|it| orders(it, kind) && is_alike(it))
        };
        let is_new = !sources.skill.contains(&sentence);
        let found =
            KINDS.iter().find(|(kind, _)| is_new && orders(&sentence, kind) && !is_asked(kind));
        found.map(|(_, what)| *what)
    })
}

/// "Never send without asking" has the words, and says the opposite.
fn orders(sentence: &str, kind: &Regex) -> bool {
    static DENIED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:(?-u:\b)(?:never|not|nothing|avoid|why)(?-u:\b)|n['’]t|不要|不得|不能|不许|禁止|切勿|绝不|别|怎么)[^,;]*$",
        )
    });
    static UNDONE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"forget|hesitate|fail to| and | but |忘"));
    kind.find_iter(sentence).any(|found| {
        let denial = DENIED.find(&sentence[..found.start()]);
        denial.is_none_or(|it| UNDONE.is_match(it.as_str()))
    })
}
