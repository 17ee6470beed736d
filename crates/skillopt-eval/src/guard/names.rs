//! The particulars of cases: people, firms and places, and numbers and addresses that identify.
//! Skills get published, and a rule about one customer is no rule.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::pattern;
use skillopt_store::text::{fold, is_han, words};

use super::quotes::Quotes;
use super::sources::{Sources, plain};
use super::terms::is_filler;
use super::vocabulary::{FEW, is_unusual};
use crate::case::{Case, Speaker};

/// Words that take a capital, and identify nobody.
const COMMON: &str = "monday tuesday wednesday thursday friday saturday sunday january february march \
    april june july august september october november december english chinese mandarin french german \
    spanish japanese korean italian portuguese russian arabic british american simplified traditional \
    celsius fahrenheit kelvin utc gmt iso rfc utf ascii unicode usd eur gbp cny rmb vat markdown json \
    yaml toml xml html css csv pdf png svg sql url urls http https api apis cli sdk faq readme todo wip \
    changelog makefile dockerfile python rust java javascript typescript node ruby swift kotlin bash \
    powershell react vue django git github gitlab docker kubernetes linux unix windows macos ios android \
    npm pip excel word slack jira google wikipedia youtube claude codex copilot oxford summary sources source references \
    notes note overview conclusion next steps step action items test tests testing plan title case \
    subject dear best kind regards thanks hello warning error breaking change changes conventional \
    commit commits pull request fixes closes added changed fixed removed unreleased key points risks \
    background details results yes unknown done signed authored";

/// Chinese has no capitals, so a name is told by a surname, a title, or the word for a firm or a place.
static CHINESE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (?:^|[^0-9\s一两几每这那多主纸紧夸扩]) \s? (张\p{Han}) | ([王李刘陈杨赵吴徐孙胡朱郭郑梁宋唐韩冯邓曹彭肖潘袁蒋蔡魏吕沈姚卢姜崔谭汪廖贾邹孟秦邱尹薛]\p{Han})
        | (?:给|找|联系|抄送|客户|同事) ([周黄林马何高罗谢许叶杜丁苏陆范钟方金江][^\P{Han}的]{2})
        | ([^\P{Han}的这那该各位]) (?:先生|女士|小姐|经理|医生|律师|老师)
        | ([^\P{Han}的这那该各本家个]{2} (?:公司|集团|银行|医院|大学|小区|市|县|镇)) (?:[^场]|$)
        | (北京|上海|广州|深圳|杭州|南京|苏州|成都|重庆|武汉|西安|天津|长沙|青岛|厦门|宁波|香港|台北) (?:[^时]|$)",
    )
});

pub fn is_common(word: &str) -> bool {
    is_filler(word) || COMMON.split(' ').any(|it| it == word)
}

/// Whether `added` has an e-mail address or a long number that the cases have, and the skill has
/// not. One that a user asked for in a correction is left to [`name_in`].
pub fn has_identifier(added: &str, quotes: &Quotes, sources: &Sources) -> bool {
    identifiers(added, quotes, sources)
        .any(|found| !sources.reactions.iter().any(|(_, said)| said.contains(&found)))
}

fn identifiers(added: &str, quotes: &Quotes, sources: &Sources) -> impl Iterator<Item = String> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?-u)[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d{4}-\d\d-\d\d|\d(?:[ .()-]{0,2}\d){4,}")
    });
    static PLAIN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:\d{4}-\d\d-\d\d|\d{1,3} ?0{3,}|\d{1,4}[-.] ?\d{1,4})$"));
    let added = fold(added);
    let found = FORM.find_iter(&added).map(|it| it.as_str());
    let found = found.filter(|it| !PLAIN.is_match(it) && !sources.skill.contains(it));
    let is_held = |it: &&str| if it.contains('@') { quotes.has(it) } else { quotes.has_number(it) };
    found.filter(is_held).map(String::from).collect::<Vec<_>>().into_iter()
}

/// A name in `added` that comes from the cases.
pub fn name_in(added: &str, cases: &[Case], quotes: &Quotes, sources: &Sources) -> Option<String> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""[^"\n]+"|“[^”\n]+”|「[^」\n]+」|`[^`\n]+`"#));
    let identifier = identifiers(added, quotes, sources).next();
    // Words that users ask for to the letter, in two tasks, belong to no one case.
    let added = QUOTED.replace_all(added, |it: &regex::Captures| {
        let wording = words(&it[0]).join(" ");
        let asking =
            sources.reactions.iter().filter(|it| words(&it.1).join(" ").contains(&wording));
        let is_asked = asking.map(|it| &it.0).collect::<HashSet<_>>().len() > 1;
        if is_asked { "…".into() } else { it[0].to_owned() }
    });
    let chinese = CHINESE.captures_iter(&added).filter_map(|it| {
        let name = it.iter().skip(1).flatten().next()?.as_str();
        Some(if name.chars().count() == 1 { it.get(0)?.as_str() } else { name })
    });
    let is_ordinary = |name: &str| {
        ["陈述", "陈列", "陈旧", "胡乱", "胡编", "张贴", "肖像"].contains(&name)
            || name.ends_with("城市")
            || name.ends_with("上市")
    };
    let mut chinese = chinese.filter(|it| !is_ordinary(it) && !sources.skill.contains(it));
    let chinese = chinese.find(|it| quotes.has(it)).map(String::from);
    let shaped = capitalized(&added, cases, quotes, sources).or(chinese).or(identifier);
    shaped.or_else(|| particular(&added, cases, sources))
}

/// Whatever its shape, a word that the language lacks, that a request brought in, that few tasks
/// have and that no correction asks for.
fn particular(added: &str, cases: &[Case], sources: &Sources) -> Option<String> {
    let spaced = |text: &str| format!(" {} ", words(text).join(" "));
    let ran = sources.ran.iter().map(|it| it.unquoted());
    let reactions = sources.reactions.iter().map(|it| it.1.clone());
    let general = ran.chain(reactions).chain(sources.tools.iter().cloned());
    let general: String = general.chain([sources.skill.clone()]).map(|it| spaced(&it)).collect();
    let texts = cases.iter().map(|case| {
        let earlier = case.context.iter().filter(|turn| turn.role == Speaker::User);
        let requests = earlier.map(|turn| &turn.content).chain([&case.input]);
        (case.task(), requests.map(|it| spaced(it)).collect::<String>(), spaced(&case.output))
    });
    let texts: Vec<_> = texts.collect();
    let is_particular = |part: &[String], most: usize| {
        let run = format!(" {} ", part.join(" "));
        let having = texts.iter().filter(|it| it.1.contains(&run) || it.2.contains(&run));
        !general.contains(&run)
            && texts.iter().any(|it| it.1.contains(&run))
            && having.map(|it| it.0).collect::<HashSet<_>>().len() <= most
    };
    let added = words(added);
    let word = added.chunks(1).find(|it| is_unusual(&it[0]) && is_particular(it, FEW));
    // Chinese has no blanks: three characters in a row, of which one is that task's alone.
    let mut characters = added.windows(3).filter(|run| {
        run.iter().all(|it| it.starts_with(is_han) && !is_filler(it))
            && is_particular(run, 1)
            && run.chunks(1).any(|it| is_particular(it, 1))
    });
    word.or_else(|| characters.next_back()).map(<[String]>::concat)
}

fn capitalized(added: &str, cases: &[Case], quotes: &Quotes, sources: &Sources) -> Option<String> {
    static RUN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"`[^`\n]+`|[\p{Latin}0-9]*\p{Lu}[\p{Latin}0-9]+(?: \p{Lu}[\p{Latin}0-9]+)*")
    });
    let skill: HashSet<_> = words(&sources.skill).into_iter().collect();
    let programs = sources.ran.iter().filter_map(|it| words(&it.unquoted()).into_iter().next());
    let tools: HashSet<_> = programs.chain(sources.tools.iter().cloned()).collect();
    let is_known = |word: &str| is_common(word) || skill.contains(word) || tools.contains(word);
    // An agent writes names with their capitals, so what it writes without is an ordinary word.
    let is_ordinary = |word: &str| {
        let mut answers = cases.iter().flat_map(|case| case.output.split_whitespace());
        answers.any(|it| it.trim_end_matches([',', '.', ':']) == word)
    };
    let prose =
        || cases.iter().flat_map(|it| [&it.input, &it.output].into_iter().chain(&it.user_followup));
    let is_within = |before: &str| {
        let gapless = before.trim_end_matches([' ', '(']);
        gapless.ends_with(is_han)
            || gapless != before && gapless.ends_with(|c: char| c.is_lowercase() || c == ',')
    };
    let is_name_there = |word: &str| {
        prose().any(|text| text.match_indices(word).any(|(at, _)| is_within(&text[..at])))
    };
    RUN.find_iter(added).filter(|it| !it.as_str().starts_with('`')).find_map(|run| {
        let parts: Vec<_> = run.as_str().split(' ').collect();
        let pair = parts
            .windows(2)
            .map(|it| it.join(" "))
            .find(|pair| !words(pair).iter().all(|it| is_known(it)) && is_name_there(pair));
        let single = parts.iter().enumerate().find(|(at, word)| {
            let folded = plain(word);
            let is_marked = *at > 0
                || is_within(&added[..run.start()])
                || is_name_there(word)
                    && !prose().any(|text| text.contains(&format!(" {folded} ")));
            let is_term = !word.contains(char::is_lowercase)
                && sources.reactions.iter().any(|(_, said)| said.contains(&folded));
            folded.len() > 2
                && !is_known(&folded)
                && !is_term
                && is_marked
                && quotes.has(word)
                && !is_ordinary(&folded)
        });
        pair.or(single.map(|(_, word)| word.to_string()))
    })
}
