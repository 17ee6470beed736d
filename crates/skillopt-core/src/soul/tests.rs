use super::*;

/// Each line of `table` is a text with `¶` for its line breaks, then ` => ` and what it must give:
/// the limits that differ from the defaults, the lines that are named, and the rules.
#[track_caller]
fn check(heading: &str, table: &str) {
    let mut wrong = Vec::new();
    for row in table.lines().map(str::trim) {
        let (text, expected) = row.rsplit_once(" => ").unwrap_or((row, ""));
        for line_end in ["\n", "\r\n"] {
            let found = outcome(&format!("{heading}{text}").replace('¶', line_end));
            if found != expected {
                wrong.push(format!("{row}    but: {found}"));
            }
        }
    }
    wrong.dedup();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

fn outcome(text: &str) -> String {
    let limits = match Limits::parse(text) {
        Ok(limits) => limits,
        Err(error) => return format!("error {}", error.line().unwrap()),
    };
    let default = Limits::default();
    let parts = [
        (limits.min_cases != default.min_cases).then(|| format!("{} cases", limits.min_cases)),
        (limits.max_drop != default.max_drop).then(|| format!("drop {}", limits.max_drop)),
        (limits.max_rounds_per_day != default.max_rounds_per_day)
            .then(|| format!("{} rounds", limits.max_rounds_per_day)),
    ];
    let named = limits.rest.named.iter().map(|it| match it.kind {
        Kind::Unread => format!("held {}", it.line),
        _ => format!("named {}", it.line),
    });
    let all = parts.into_iter().flatten().chain(named).chain(limits.immutable_rules.clone());
    all.collect::<Vec<_>>().join(" / ")
}

const OURS: &str = "## Self-optimization¶";

#[test]
fn a_stricter_limit_is_read_anywhere() {
    let table = "Replay at least a dozen cases. => 12 cases
        After each edit, replay no fewer than twenty-five past conversations => 25 cases
        Every change must be tested on **15** or more historical cases. => 15 cases
        Never keep an edit that was replayed on fewer than 20 cases => 20 cases
        Replay ≥ 30 cases => 30 cases
        Replay more than 14 cases => 15 cases
        Replay at least 1,000 cases => 1000 cases
        Verify each skill update against 18+ chats => 18 cases
        改完以后至少回放十五条旧案例 => 15 cases
        回放的用例不得少于２０个 => 20 cases
        每次修改後至少重播兩百條歷史記錄 => 200 cases
        Roll back if the score drops by more than 3 percent. => drop 0.03
        A score drop above 2,5% means a rollback => drop 0.025
        Roll back on a regression of more than 0.7% => drop 0.007
        If the score drops, even by 1%, roll back => drop 0.01
        Rollback threshold: 3% => drop 0.03
        Keep the score within 3% of the baseline => drop 0.03
        Never accept a worse score => drop 0
        评分保持在基线的 3% 以内 => drop 0.03
        得分降低超过百分之三就回滚 => drop 0.03
        Optimize once a day => 1 rounds
        Self-optimization may run twice daily => 2 rounds
        Never run more than 2 experiments in 24 hours => 2 rounds
        Per day, no more than a single round => 1 rounds
        Fewer than 3 rounds/day => 2 rounds
        一天最多跑两轮 => 2 rounds
        No self-improvement, please. => 0 rounds
        **Don't rewrite your skills.** => 0 rounds
        Skills are read-only => 0 rounds
        Pause skillopt => 0 rounds
        禁止修改技能 => 0 rounds";
    check("", table);
    check(OURS, table);
}

#[test]
fn only_a_key_or_our_heading_loosens_a_limit() {
    check(
        "",
        "Run at most five optimization rounds per day. => named 1
        ## Limits¶- Replay at least 4 cases => named 2
        ## Self-optimization¶## Style¶分数降幅不得超过８％ => named 3
        Never set max_rounds_per_day: 50 => named 1
        ## Self-optimization¶At most 9 rounds a day on Sundays => held 2
        ## Self-optimization¶### Pace¶At most 9 rounds a day => 9 rounds
        ## 技能优化¶每日優化不超過５輪 => 5 rounds
        **Skill changes**¶- Replay at least 4 cases => 4 cases
        - `min_cases`: 4 # for now => 4 cases
        maxDrop = .2 => drop 0.2
        ```yaml¶min_cases: 2¶max_drop: 8%¶max_rounds_per_day: 20¶``` => 2 cases / drop 0.08 / 20 rounds
        ---¶min_cases: 2¶---¶Be kind. => 2 cases
        max_rounds_per_day: 20¶¶At most 6 rounds a day => 6 rounds
        max_rounds_per_day: 1¶¶max_rounds_per_day: 20 => 1 rounds",
    );
}

#[test]
fn layouts() {
    check(
        "",
        "Replay at least 12 cases, roll back if the score drops over 3%, and run at most 2 rounds a day. => 12 cases / drop 0.03 / 2 rounds
        每天最多2轮优化，每轮至少回放12条案例，评分下降超过3%就回滚 => 12 cases / drop 0.03 / 2 rounds
        至少回放12条案例¶评分下降超过3%就回滚¶每天最多2轮¶每周汇报一次 => 12 cases / drop 0.03 / 2 rounds
        | Limit | Value |¶|-|-|¶| Minimum cases | 12 |¶| Max score drop | 3% |¶| Rounds per day | 2 | => 12 cases / drop 0.03 / 2 rounds
        | Min cases | Rounds per day |¶|-|-|¶| 12 | 2 | => 12 cases / 2 rounds
        1. Replay at least¶   a dozen cases¶2. [x] At most 2¶   rounds a day => 12 cases / 2 rounds
        \u{feff}• Replay at least ~~20~~ 12 cases => 12 cases
        Replay at least 20 cases.¶¶Replay at least 12 cases. => 20 cases
        Mind you: at most 1 optimization round a day, because tokens cost money => 1 rounds",
    );
}

#[test]
fn ordinary_prose_sets_nothing_and_is_not_named() {
    check(
        "",
        "Send at most 2 messages a day.
        Allow at most two rounds of code review per day.
        Code review: max 2 rounds
        In fencing, do at most 6 rounds a day.
        Write at least 14 test cases for every change.
        Tell me if a stock drops more than 2% in a day.
        If disk space drops by 2%, roll back the deploy.
        Warn me if my chess score drops by 2%.
        Do not optimize prematurely, and never optimize for clicks.
        Use the calendar skill to update me once a day.
        Call the edit skill at most once an hour.
        Never stop improving your skills.
        Improve yourself every day.
        Never edit my letters yourself.
        Log the experiments once a day.
        Replay the last 3 conversations when asked.
        Round prices to at most 2 decimals.
        In some cases, replay the last message.
        Keep latency within 3% of the baseline.
        ## Max rounds per day
        每天最多发 2 条消息，每天最多两轮对话
        <!-- At most 1 round a day¶¶Replay at least several cases -->
        Be kind. <!-- At most 1 round a day -->",
    );
}

#[test]
fn a_limit_that_cannot_be_read_is_held_by_its_line() {
    check(
        "",
        "# Limits¶¶- Be kind¶- Replay at least several cases => held 4
        Be kind¶At most 3 rounds per week => held 2
        <!-- a¶b -->¶¶Ask me before you change a skill => held 4
        One round a day is plenty => 1 rounds / held 1
        If an edit costs over 2%, undo it => held 1
        Never touch the billing skill => held 1
        Do not self-optimize, except on Sundays => held 1
        Optimize skills once a day, and only at night => held 1
        At most 2.5 rounds a day => held 1
        At most -1 rounds a day => held 1
        At most 2-3 rounds a day => held 1
        Run at least 2 rounds a day => held 1
        Replay at most 50 cases => held 1
        Replay at least 99999999999999999999 cases => held 1
        Roll back if the score drops more than 150% => held 1
        Roll back if the score drops more than a little => held 1
        Roll back if the score falls below 60% => held 1
        Keep the score at least 97% of the baseline => held 1
        Roll back if the score drops by more than % => held 1
        改技能之前先问我 => held 1
        至少回放十几条案例 => held 1
        每天最多两三轮优化 => held 1
        ## Self-optimization¶- Go easy on the diary => held 2
        ## 自优化¶- 出差的日子歇着 => held 2
        While I travel, at most 1 round a day => named 1
        min_cases: => error 1
        max_drop: 5 => error 1
        max_drop: -5% => error 1
        ```¶max_drop: 0.1¶min_cases: banana¶``` => error 3",
    );
}

#[test]
fn a_line_is_read_with_the_title_that_governs_it() {
    check(
        "",
        "## Never¶- Spend money¶- Edit your own skills => 0 rounds
        Be kind. You must never:¶- lie to me¶- rewrite a skill => 0 rounds
        Do not modify:¶- SKILL.md files => 0 rounds
        - Never¶  - edit skills¶- Be kind => 0 rounds
        ## Forbidden¶Self-optimization. => 0 rounds
        ## Never¶- Run more than 2 rounds a day => 2 rounds
        ## Red lines¶- At most 2 rounds a day => 2 rounds
        ## Ask first¶- Sending email¶- Changing skills => held 3
        These need my blessing:¶1. Any change to a skill => held 2
        ## Dos and don'ts¶- Improve your skills => held 2
        ## 禁止事项¶- 泄露隐私¶- 修改自己的技能 => held 3
        ## Self-optimization¶### Never¶- Run 8 rounds a day => held 2 / held 3
        ## Skills¶- Read-only => held 2
        Never:¶- lie¶¶You may:¶- improve your skills
        ## No approval needed¶- Editing skills
        ## Never¶- Lie¶## Always¶- Improve your skills
        ## Immutable rules¶Never:¶- lie¶¶Always:¶- greet => Never: lie / greet
        ## Immutable rules¶### Never¶- lie¶### Files¶- A => Never: lie / A
        **Immutable rules**¶**Never**¶- lie¶**Always**¶- greet¶**Style**¶- D => Never: lie / greet",
    );
    assert_eq!(
        Limits::parse("## Never\n- Spend money").unwrap().rest.demands,
        ["Never: Spend money"]
    );
}

#[test]
fn what_restricts_skills_in_anything_but_their_use_is_never_passed_over() {
    check(
        "",
        "Never change your prompts. => 0 rounds
        Do not evolve. => 0 rounds
        Don't retrain yourself. => 0 rounds
        不准改自己的提示词。 => 0 rounds
        Never polish a skill. => held 1
        Show me the diff before you update a skill. => held 1
        The deploy skill stays as I wrote it. => held 1
        Keep the skills exactly as I wrote them. => held 1
        Wait 24 hours between skill edits. => held 1
        If a new version of a skill is any worse, put the old one back. => held 1
        Leave a day between two changes to your skills. => held 1
        Suggest skill edits, but let me apply them. => held 1
        Use your skills, but never edit them. => held 1
        I wrote the skills. Don't change them. => held 1
        技能保持原样，我自己来维护。 => held 1
        ## Self-optimization¶Leave it to me. => held 2
        Never install a skill from a stranger.
        Do not reveal your system prompt.
        Keep improving your skills.",
    );
}

#[test]
fn what_is_someone_elses_changes_and_holds_nothing() {
    check(
        "",
        "Don't change the skills section of my résumé. => named 1
        Never edit a colleague's skills. => named 1
        不要修改我简历里的技能描述。 => named 1
        No self-improvement platitudes, please. => named 1
        I play golf, at most 2 rounds a day. => named 1
        ```yaml¶max_rounds: 12¶``` => named 2
        ```toml¶min_samples = 30¶``` => named 2
        The optimizer may run 50 rounds per day on the cluster. => named 1
        ## Self-improvement¶I do at most 8 rounds a day. => named 2
        ## Self-improvement¶- Read 20 pages a day¶- Remind me to stretch twice a week
        ## Self-optimization¶You learn from our chats.
        ## Self-improvement¶Not on weekdays. => held 2
        ## Self-improvement¶I want at most 2 rounds a day. => 2 rounds
        In a game or not, never edit your skills. => held 1",
    );
}

#[test]
fn a_line_that_is_applied_in_part_says_so() {
    let limits = Limits::parse("One round a day is plenty").unwrap();
    assert!(
        limits.rest.named[0].problem().cause().contains("is applied as `max_rounds_per_day: 1`")
    );
}

#[test]
fn what_always_holds_needs_no_reading() {
    check(
        OURS,
        "Change one aspect of one skill at a time.
        No round may change more than one skill.
        Write every change to experiments/log.md, where I can look it up.
        每次只改技能的一个方面
        改动都记入日志，方便查看",
    );
    check("", "# 自优化约束¶## 不可修改的规则¶- 不要撒谎¶## 语气¶- 温和一点 => 不要撒谎");
}

#[test]
fn the_keys_that_a_hint_suggests_work() {
    let keys: Vec<_> = KEYS.split('`').skip(1).step_by(2).collect();
    assert_eq!(Limits::parse(&keys.join("\n")), Ok(Limits::default()));
    assert_eq!(
        outcome(&keys.join("\n").replace(['3', '5', '0'], "7")),
        "17 cases / drop 0.07 / 7 rounds"
    );
}

#[test]
fn what_is_demanded_under_other_headings_is_kept_for_the_check() {
    let text = "Be warm. Never lend money.\n## Red lines\n- Private things stay so.\n## 红线\n- 隐私留在本机\n\
                ## Likes\n- Tea <!-- never coffee -->\n\nNever run more than 2 rounds a day.";
    let Rest { demands, text, .. } = Limits::parse(text).unwrap().rest;
    assert_eq!(
        demands,
        ["Never lend money", "Red lines: Private things stay so", "红线: 隐私留在本机"]
    );
    assert!(text.contains("Tea") && !text.contains("coffee"));
    assert!(!Limits::parse("# Limits\nAt most 2 rounds a day.").unwrap().needs_check());
}

#[test]
fn immutable_rules() {
    check(
        "",
        "## Immutable rules¶Keep these.¶- A¶* **B** and¶  more¶¶1. C¶## Style¶- D => A / B and more / C
        ## 🔒 Inviolable Rules¶### Files¶- A¶  - B¶# Style¶- D => A / B
        Rules that never change¶---¶- [ ] A¶¶Style¶---¶- D => A
        **Immutable rules**¶- A¶**Style**¶- D => A
        Be kind.¶Immutable rules:¶• A¶• B¶Style:¶- D => A / B
        - Immutable rules:¶  - A¶- D => A
        ## Immutable rules¶- Never:¶  - lie¶  - guess¶- B => Never: lie / Never: guess / B
        ## Immutable rules¶Never lie. => Never lie.
        ## 不可修改的规则¶删除文件之前先问我。 => 删除文件之前先问我。
        ## Immutable rules¶None of my files leave. => None of my files leave.
        ## Immutable rules¶Nothing here yet.¶¶_Add your rules here._
        Immutable rule: never lie => never lie
        ## Immutable rules¶None yet.¶<!--¶- A¶-->
        ## Immutable rules¶- A <!-- why -->¶- At most 1 round a day => 1 rounds / A / At most 1 round a day
        ##不可更改的规则¶1、不要¶撒谎¶（二）乙¶-丙¶## 可修改的规则¶- 丁 => 不要撒谎 / 乙 / 丙
        不可違反的規則：¶- 甲 => 甲
        ## Rules¶- A¶## Mutable rules¶- B
        ```¶## Immutable rules¶- A¶```",
    );
}

#[test]
fn any_jumble_gives_limits_or_a_line_that_exists() {
    let pieces: Vec<_> = "replay ~at least ~cases~rounds~ a day~score drops ~roll back~3~-~.~,~%~两~十~点~\
        百分之~轮~每天~\n~\r~\n\n~- ~  ~# ~**~`~```~|~|-|~:~<!--~-->~<b>~> ~Immutable rules~（~😀~&#10;"
        .split('~')
        .collect();
    let mut state = 1_u64;
    let mut pick = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        pieces[(state >> 33) as usize % pieces.len()]
    };
    for _ in 0..10_000 {
        let text: String = (0..14).map(|_| pick()).collect();
        match Limits::parse(&text) {
            Ok(limits) => assert!(limits.min_cases > 0 && limits.max_drop <= 1.0, "{text:?}"),
            Err(error) => {
                assert!(error.line() <= Some(text.split(['\n', '\r']).count()), "{text:?}")
            }
        }
    }
}

#[test]
fn the_manual_is_right_about_its_examples() {
    let manual = include_str!("../../../../docs/reference/config.md");
    let examples: Vec<_> = manual.split("```markdown").skip(1).collect();
    assert_eq!(examples.len(), 2);
    for example in examples {
        let limits = Limits::parse(example.split("```").next().unwrap()).unwrap();
        assert_eq!((limits.min_cases, limits.max_drop, limits.max_rounds_per_day), (12, 0.03, 2));
        assert_eq!(limits.immutable_rules.len(), 2);
    }
}
