//! The words that limits are made of, in English and Chinese. A clause becomes a short string of
//! signs, with `?` for each word that is not listed: "at most 2 rounds of golf a day" is `<#R?D`.

use std::collections::HashMap;
use std::sync::LazyLock;

use skillopt_store::text::fold;

/// Signs, and the phrases for each. The longest that fits is taken, and `*` is any ending.
#[rustfmt::skip]
const PHRASES: &[(&str, &str)] = &[
    // What is limited: ourselves, optimizing, a skill, an edit, an aspect, rounds, the log.
    ("O", "skillopt|self optimi*|self improv*|self modif*|self edit*|self tun*|self evol*|self updat*|\
        self rewrit*|auto optimi*|自我升级|自行升级|\
        auto tun*|automatic change*|automatic edit*|自动修改|优化自己|修改自己|改进自己|自优化|自我优化|自我改进|自我修改|自我迭代|自我进化|自进化|自动优化"),
    ("o", "optimi*|experiment*|tune|tuning|improvement*|evolve|evolving|进化|优化|实验|试验|调优|迭代"),
    ("K", "skill|skills|skill.md|your instructions|own instructions|own prompt*|your prompt*|\
        system prompt*|prompt version*|your playbook*|own playbook*|your behavio*|own behavio*|how you work|\
        way you work|技能|自己的提示词|你的提示词|系统提示词|自己的指令"),
    ("oK", "optimize prompts|optimise prompts|优化提示词"),
    ("E", "edit*|chang*|modif*|rewrit*|rewrote|updat*|alter|altered|altering|touch*|tweak*|revis*|\
        improve|improved|improving|adjust*|tinker*|candidate*|改|修改|改动|更改|变更|改进|改写|重写|更新|\
        adapt*|refine*|reword*|retrain*|reprogram*|upgrad*|amend*|overwrit*|mess with|升级|调整|编辑|动|碰"),
    ("X", "aspect|thing|section|方面|处"),
    ("R", "round|rounds|轮|轮次|轮数|回合"),
    ("G", "log|logs|logged|experiments/log.md|audit*|记录在|记录到|记入|审计|日志"),
    // Replays, cases, what is a case only if it is replayed, and testing.
    ("P", "replay*|re play*|backtest*|rerun|re run|回放|重跑|重放|回测|重播"),
    ("C", "case|cases|案例|用例"),
    ("c", "test case*|example*|sample*|conversations|chats|interactions|records|tasks|requests|\
        测试用例|样本|样例|例子|记录|对话|任务"),
    ("V", "test|tests|tested|testing|validat*|verif*|evaluat*|check|checked|prove*|测试|验证|检验"),
    // The score, the baseline, a fall, a fall to a level, and a rollback.
    ("S", "score*|scoring|quality|评分|分数|得分|分值|质量"),
    ("b", "baseline|previous version|live version|上一版|基线"),
    ("F", "drop|drops|dropped|dropping|fall*|fell|declin*|decreas*|degrad*|regress*|worse*|lower*|\
        lose*|loss|dip|dips|down|slip*|reduc*|下降|下跌|下滑|降|跌|掉|退步|退化|变差|低|减少"),
    ("SF", "掉分|降分"),
    ("Fl", "drop to|drops to|fall to|falls to|降到|降至|降低到|跌到|跌至|跌破"),
    ("B", "roll back|rolls back|rolled back|roll it back|rollback*|revert*|undo*|discard*|reject*|\
        回滚|回退|撤销|撤回|还原|恢复原样"),
    // Bounds: at most, at least, more than, less than, not, stop, ask, if.
    ("<", "at most|the most|up to|maximum|max|limit*|cap|capped|only|or fewer|or less|within|threshold|\
        tolera*|budget|≤|<=|最多|至多|顶多|上限|最大|以内|以下|限|只|仅|阈值|容忍|边界|约束"),
    (">", "at least|minimum|min|or more|≥|>=|+|至少|最少|起码|以上|下限|最低|最小"),
    ("m", "more than|greater than|over|above|beyond|exceed*|>|超过|超出|大于|多于|高于"),
    ("l", "fewer than|less than|under|below|<|少于|低于|小于|不足|不到|不满"),
    ("N", "no|not|never|don't|dont|don'ts|cannot|can't|mustn't|shouldn't|won't|avoid|refrain|不|别|勿|禁止|严禁"),
    ("Z", "stop*|paus*|disabl*|suspend*|freez*|frozen|halt*|off|false|forbid*|prohibit*|ban|banned|\
        read only|alone|unchanged|untouched|as they are|as written|intact|locked|暂停|停止|停用|关闭|关掉|禁用|冻结|只读"),
    ("A", "ask*|approv*|confirm*|permission|consent|review*|sign off|check with|my ok*|manual*|\
        by hand|问|同意|批准|确认|审核|审批|许可|人工|手动"),
    ("I", "if|when|whenever|unless|except|until|while|during|once the|once it|如果|若|一旦|时|期间|除非"),
    // Amounts: a share, one that is no number, times, a day, any other period, each round.
    ("%", "%|percent*|per cent|pct|point|points|个点|百分点"),
    ("~", "several|few|some|many|enough|half|couple|dozens|lots|rarely|sparingly|若干|几|半|一些|足够|少"),
    ("T", "times|time|x|次|次数|回|遍"),
    ("D", "day|daily|one day|a single day|24 hours|24 hour period|24h|每天|每日|一天|一日|单日|当天|当日|\
        1天|/天|/日|24小时"),
    ("W", "days|other day|today|week*|month*|year*|hour*|minute*|night*|between|apart|sunday*|saturday*|session|heartbeat*|天|周|星期|\
        礼拜|月|年|小时|分钟|晚|夜|心跳"),
    ("e", "per round|each round|every round|at a time|每轮|每一轮|单轮|每次"),
    // What is used is not what is changed, and these only look like our words.
    ("u", "use|uses|using|via|through|invoke*|call|load*|调用|加载|使用|用|借助|通过"),
    ("?", "in some cases|in case|use case*|edge case*|corner case*|optimize for|optimise for|never stop*|\
        don't stop*|don't hesitate|communication skill*|writing skill*|soft skill*|people skill*|\
        social skill*|language skill*|update me|update yourself on|help me improve|\
        轮对话|不断|不停|主动|行动|问题"),
    ("", "a|an|the|any|all|each|every|per|to|by|of|is|are|be|been|was|it|its|that|than|in|on|for|from|\
        with|against|at|as|after|before|i|me|my|you|your|yourself|own|whose|accept|we|our|them|their|there|do|does|\
        run|runs|running|make|makes|go|goes|get|gets|keep*|kept|stay*|stick|turn*|leave|wait|hands|\
        have|has|need*|want|perform|try|attempt*|must|may|shall|should|can|will|please|always|ever|\
        even|just|allow*|permit*|acceptable|require*|means|trigger*|number|count|size|total|average|\
        overall|relative|calendar|full|past|old|real|new|recent|recorded|historical|history|set|file*|\
        automatic*|autonomous*|temporarily|\
        immediately|at once|now|further notice|until further notice|for safety|note|\
        important|rule|rules|policy|settings|soul.md|performance|accuracy|metric*|eval|user|self|\
        的|条|个|为|是|就|则|了|吧|要|得|能|可|可以|会|应|该|需|需要|必须|务必|允许|许|准|执行|进行|运行|跑|做|\
        在|中|前|后|之|把|对|有|请|你|我|自己|任何|所有|全部|历史|真实|平均|数|量|幅|幅度|自|自我|自动|\
        擅自|自行|即可|为止|够|内|每|一律|一定|一切|立即|马上|永远|绝|再|都|也|先|保持|控制|制|完|以后|旧|用户|\
        \
        暂时|目前|容许|试|尝试|文件|注意|规则|配置|效果|表现|性能|指标|准确率|成功率"),
];

/// Traditional characters in those phrases and in the titles of rules, each before its simple form.
const TRADITIONAL: &str = "幾几條条輪轮數数夠够於于碼码過过內内僅仅閾阈別别暫暂時时間间測测試试樣样記记\
    錄录對对話话務务單单當当週周評评質质線线減减變变滾滚銷销還还優优實实驗验調调進进動动審审問问並并\
    個个為为會会應应須须許许執执運运歷历兩两點点規规則则違违約约準准紅红搖摇絕绝滿满後后證证關关閉闭";

/// `text` in lower case, with plain digits and punctuation and simplified characters.
pub fn plain(text: &str) -> String {
    static SIMPLE: LazyLock<HashMap<char, char>> = LazyLock::new(|| {
        TRADITIONAL.chars().step_by(2).zip(TRADITIONAL.chars().skip(1).step_by(2)).collect()
    });
    fold(text).replace('’', "'").chars().map(|c| *SIMPLE.get(&c).unwrap_or(&c)).collect()
}

/// The signs of a [`plain`] clause, and the value of each `#` among them.
pub fn signs(clause: &str) -> (String, Vec<f64>) {
    let (mut signs, mut numbers) = (String::new(), Vec::new());
    let words = clause.replace(" -", " −").replace(['-', '_'], " ");
    let words = words.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = words.as_str();
    while let Some(first) = rest.chars().next() {
        let counted = number(rest);
        let known = phrase(rest).filter(|it| counted.is_none_or(|n| it.1.len() <= n.2.len()));
        let (sign, after) = match (known, counted) {
            (Some(known), _) => known,
            (None, Some((value, sign, after))) => {
                numbers.push(value);
                (sign, after)
            }
            _ if first.is_ascii_alphabetic() => ("?", rest.trim_start_matches(is_in_word)),
            _ => (if first.is_alphanumeric() { "?" } else { "" }, &rest[first.len_utf8()..]),
        };
        rest = after.trim_start();
        // Whatever the verb, to change oneself is self-optimization.
        let is_reflexive = ["E", "o"].contains(&sign)
            && (rest.starts_with("yourself")
                || rest.starts_with("自己") && !rest.starts_with("自己的"));
        signs.push_str(if is_reflexive { "O" } else { sign });
    }
    (signs, numbers)
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '\''
}

/// What follows `word`, if `text` starts with all of it.
fn after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    match word.strip_suffix('*') {
        Some(stem) => Some(text.strip_prefix(stem)?.trim_start_matches(is_in_word)),
        None if word.ends_with(is_in_word) => {
            text.strip_prefix(word).filter(|it| !it.starts_with(|c: char| c.is_ascii_alphabetic()))
        }
        None => text.strip_prefix(word),
    }
}

fn phrase(text: &str) -> Option<(&'static str, &str)> {
    type Signed = Vec<(&'static str, &'static str)>;
    static BY_FIRST: LazyLock<HashMap<Option<char>, Signed>> = LazyLock::new(|| {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for (sign, phrases) in PHRASES {
            let each = phrases.split('|');
            each.for_each(|it| index.entry(it.chars().next()).or_default().push((*sign, it)));
        }
        index
    });
    let fitting = BY_FIRST.get(&text.chars().next())?.iter();
    fitting.filter_map(|(sign, it)| Some((*sign, after(text, it)?))).min_by_key(|it| it.1.len())
}

/// The number that `text` starts with, its signs, and what follows. A rare form, such as 两三, comes
/// out as two numbers, and so is not taken for a limit.
fn number(text: &str) -> Option<(f64, &'static str, &str)> {
    if let Some(share) = text.strip_prefix("百分之") {
        return amount(share).map(|(value, rest)| (value, "#%", rest));
    }
    let mut times = ["once", "twice", "thrice"].into_iter().zip(1..);
    let times = times.find_map(|(it, count)| Some((f64::from(count), "#T", after(text, it)?)));
    times.or_else(|| amount(text).map(|(value, rest)| (value, "#", rest)))
}

fn amount(text: &str) -> Option<(f64, &str)> {
    let unsigned = text.strip_prefix('−').unwrap_or(text);
    let rest = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if let Ok(value) = unsigned[..unsigned.len() - rest.len()].trim_end_matches('.').parse::<f64>()
    {
        return Some((if unsigned == text { value } else { -value }, rest));
    }
    // "twenty five", "two dozen" and 二十五 are all sums of products.
    let (mut sum, mut last, mut rest) = (0.0, None::<f64>, text);
    while let Some((value, more)) = numeral(rest.trim_start()) {
        let is_scale = value >= 100.0 || rest.trim_start().starts_with(['十', 'd']);
        last = match last {
            Some(count) if is_scale && count < 10.0 => Some(count * value),
            // Not after a hundred, since 一百二 is 120.
            Some(larger) if (10.0..100.0).contains(&larger) && value < 10.0 => {
                sum += larger;
                Some(value)
            }
            Some(_) => break,
            None => Some(value),
        };
        rest = more;
    }
    Some((sum + last?, rest))
}

fn numeral(text: &str) -> Option<(f64, &str)> {
    const COUNTED: [(&str, usize); 3] = [
        (
            "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
          fifteen sixteen seventeen eighteen nineteen",
            1,
        ),
        ("zero ten twenty thirty forty fifty sixty seventy eighty ninety hundred", 10),
        ("零 一 二 三 四 五 六 七 八 九 十", 1),
    ];
    let others = [("single", 1), ("dozen", 12), ("两", 2), ("百", 100)];
    let counted =
        COUNTED.iter().flat_map(|(names, step)| names.split(' ').zip((0..).step_by(*step)));
    counted
        .chain(others)
        .find_map(|(name, value): (_, u16)| Some((f64::from(value), after(text, name)?)))
}
