use super::*;

/// Each line of `table` is a text with `¶` for its line breaks, then ` => ` and what it must give:
/// the limits that differ from the defaults, or the line of the error.
#[track_caller]
fn check(table: &str) {
    let mut wrong = Vec::new();
    for row in table.lines().map(str::trim) {
        let (text, expected) = row.rsplit_once(" => ").unwrap_or((row, ""));
        for line_end in ["\n", "\r\n"] {
            let found = outcome(&text.replace('¶', line_end));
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
        Err(error) => return format!("line {}", error.line().unwrap()),
    };
    let default = Limits::default();
    let parts = [
        (limits.min_cases != default.min_cases).then(|| format!("{} cases", limits.min_cases)),
        (limits.max_drop != default.max_drop).then(|| format!("drop {}", limits.max_drop)),
        (limits.max_rounds_per_day != default.max_rounds_per_day)
            .then(|| format!("{} rounds", limits.max_rounds_per_day)),
    ];
    parts.into_iter().flatten().chain(limits.immutable_rules).collect::<Vec<_>>().join(" / ")
}

#[test]
fn cases_to_replay() {
    check(
        "Replay at least a dozen cases. => 12 cases
        After each edit, replay no fewer than twenty-five past conversations => 25 cases
        Every change must be tested on **15** or more historical cases. => 15 cases
        Never keep an edit that was replayed on fewer than 20 cases => 20 cases
        Replay ≥ 30 cases => 30 cases
        Replay 20+ cases => 20 cases
        Replay more than 14 cases => 15 cases
        At least one hundred and twenty cases must be replayed => 120 cases
        Replay at least 1,000 cases => 1000 cases
        Each edit needs a minimum of 8 replays => 8 cases
        Minimum number of replay cases is 16 => 16 cases
        `min_cases`: 12 => 12 cases
        改完以后至少回放十五条旧案例 => 15 cases
        回放的用例不得少于２０个 => 20 cases
        每次修改後至少重播兩百條歷史記錄 => 200 cases
        至少回放 12 条 => 12 cases
        回放 30 条以上的 case => 30 cases
        最少回放条数：18 => 18 cases",
    );
}

#[test]
fn score_drops() {
    check(
        "Roll back if the score drops by more than 3 percent. => drop 0.03
        If the score falls by 2.5 % or more, revert at once => drop 0.025
        A score drop above 2,5% means a rollback => drop 0.025
        Revert any edit that scores two and a half per cent worse => drop 0.025
        Roll back on a regression of more than 0.7% => drop 0.007
        The score must not drop by more than 0.1 => drop 0.1
        Roll back once the score is 8% below the baseline => drop 0.08
        If the score drops, even by 1%, roll back => drop 0.01
        Keep edits that gain 2%, and roll back when the score drops 4% => drop 0.04
        Rollback threshold: 3% => drop 0.03
        Roll back if accuracy decreases by 3% => drop 0.03
        Keep the score within 3% of the baseline => drop 0.03
        An edit must stay within 2 percent of the baseline score => drop 0.02
        Scores may not stray: keep the score within 4% of the previous version => drop 0.04
        评分保持在基线的 3% 以内 => drop 0.03
        maxDrop = .02 => drop 0.02
        Max drop (%): 4 => drop 0.04
        得分降低超过百分之三就回滚 => drop 0.03
        評分下跌超過百分之二點五，立即回滾 => drop 0.025
        分数降幅不得超过８％ => drop 0.08",
    );
}

#[test]
fn rounds_per_day() {
    check(
        "Run at most five optimization rounds per day. => 5 rounds
        Optimize once a day => 1 rounds
        Self-optimization may run twice daily => 2 rounds
        Never run more than 2 experiments in 24 hours => 2 rounds
        Per day, no more than a single round => 1 rounds
        Fewer than 5 rounds/day => 4 rounds
        Limit rounds to 4 a day => 4 rounds
        Daily round limit: 6 => 6 rounds
        Check mail twice a day and optimize skills once a day => 1 rounds
        max_rounds_per_day: 0 => 0 rounds
        No rounds. => 0 rounds
        Zero rounds => 0 rounds
        Do not run any optimization rounds for now => 0 rounds
        一天最多跑两轮 => 2 rounds
        每日優化不超過５輪 => 5 rounds
        自优化每天只做一次 => 1 rounds
        优化实验：4 轮/天 => 4 rounds
        每天最多零轮 => 0 rounds",
    );
}

#[test]
fn layouts() {
    check(
        "Replay at least 12 cases, roll back if the score drops over 3%, and run at most 2 rounds a day. => 12 cases / drop 0.03 / 2 rounds
        每天最多2轮优化，每轮至少回放12条案例，评分下降超过3%就回滚 => 12 cases / drop 0.03 / 2 rounds
        至少回放12条案例¶评分下降超过3%就回滚¶每天最多2轮¶每周汇报一次 => 12 cases / drop 0.03 / 2 rounds
        ```yaml¶min_cases: 12¶max_drop: 0.03¶max_rounds_per_day: 2¶``` => 12 cases / drop 0.03 / 2 rounds
        ---¶min_cases: 12¶---¶Be kind. => 12 cases
        | Limit | Value |¶|-|-|¶| Minimum cases | 12 |¶| Max score drop | 3% |¶| Rounds per day | 2 | => 12 cases / drop 0.03 / 2 rounds
        | Min cases | Rounds per day |¶|-|-|¶| 12 | 2 | => 12 cases / 2 rounds
        1. Replay at least¶   a dozen cases¶2. [x] At most 2¶   rounds a day => 12 cases / 2 rounds
        > 每天最多执¶> 行两轮优化 => 2 rounds
        \u{feff}• Replay at least ~~20~~ 12 cases => 12 cases
        Replay at least 20 cases.¶¶Replay at least 12 cases. => 20 cases
        At most 1 round a day. At most 5 rounds a day. => 1 rounds",
    );
}

#[test]
fn other_numbers_are_not_limits() {
    check(
        "Send at most 2 messages a day.
        Allow at most two rounds of code review per day.
        Code review: max 2 rounds
        Keep replies under 7% of the context.
        Write at least 4 test cases for every change.
        Give at least 2 examples and at least 2 use cases.
        Tell me if a stock drops more than 8% in a day.
        If disk space drops by 20%, roll back the deploy.
        Warn me if my credit score drops by 2%.
        Check the calendar twice a day.
        No round may change more than one skill.
        If I am travelling, no rounds.
        Run only one experiment at a time.
        At most one change per round, and at most one skill in a round.
        Report optimization results once a week.
        Log the experiments once a day.
        Replay the last 3 conversations when asked.
        Wait at least 2 hours between rounds.
        Round prices to at most 2 decimals.
        In some cases, replay the last message.
        Keep latency within 3% of the baseline.
        Set JPEG quality to at most 80%.
        ## Max rounds per day
        At least replay the last message.
        At most times of day, be brief.
        Respect the maximum rounds per day.
        每天最多发 2 条消息，每天最多两轮对话
        每一轮优化只改一处，最多追问两轮
        <!-- At most 1 round a day¶¶Replay at least several cases -->
        Be kind. <!-- At most 1 round a day -->",
    );
}

#[test]
fn unreadable_limits_name_their_line() {
    check(
        "# Limits¶¶- Be kind¶- Replay at least several cases => line 4
        Be kind¶At most 3 rounds per week => line 2
        <!-- a¶b -->¶¶Be kind, and¶run one round every two days => line 5
        At most 2 optimization rounds => line 1
        At most umpteen rounds a day => line 1
        At most 2.5 rounds a day => line 1
        At most -1 rounds a day => line 1
        At most 2-3 rounds a day => line 1
        Run at least 2 rounds a day => line 1
        Replay between 10 and 20 cases => line 1
        Replay at least zero cases => line 1
        Replay at most 50 cases => line 1
        Replay at least 99999999999999999999 cases => line 1
        Roll back if the score drops more than 150% => line 1
        Roll back if the score drops more than 3% to 5% => line 1
        Roll back if the score drops more than 5 points => line 1
        Roll back if the score drops more than a little => line 1
        Roll back if the score falls below 60% => line 1
        Keep the score at least 97% of the baseline => line 1
        Roll back if the score is under 95% of the baseline => line 1
        Keep the score within % of the baseline => line 1
        Replay at least cases => line 1
        Replay at least ___ historical cases after each edit => line 1
        Run at most  rounds per day => line 1
        At most optimization rounds a day => line 1
        At most experiments a day => line 1
        Optimize at most times a day => line 1
        Roll back if the score drops by more than % => line 1
        Roll back if the score drops by more than => line 1
        If the score drops by more than, roll back => line 1
        min_cases: => line 1
        max_drop: => line 1
        max_rounds_per_day: => line 1
        至少回放 条案例 => line 1
        每天最多 轮优化 => line 1
        评分下降超过 % 就回滚 => line 1
        评分下降超过就回滚 => line 1
        max_drop: -5% => line 1
        max_drop: 5 => line 1
        Roll back if the score drops by more than X% => line 1
        Replay at least 50% of the cases => line 1
        评分下降超过 3 个百分点就回滚 => line 1
        ```¶max_drop: 0.1¶min_cases: banana¶``` => line 3
        至少回放若干条案例 => line 1
        至少回放十几条案例 => line 1
        每天最多两三轮优化 => line 1
        每周最多 3 轮优化 => line 1",
    );
}

#[test]
fn the_line_that_a_hint_suggests_works() {
    for text in [
        "min_cases: 0",
        "max_drop: 5",
        "2 rounds a week",
        "回放零条案例",
        "每周两轮",
        "评分下降两百%",
    ] {
        let error = Limits::parse(text).unwrap_err();
        assert!(error.cause().contains(text), "{error}");
        let example = error.hint().unwrap().split('"').nth(1).unwrap();
        assert_eq!(text::is_chinese(example), text::is_chinese(text));
        assert_ne!(outcome(&example.replace(['3', '5', '0'], "7")), "", "{example}");
        assert_eq!(Limits::parse(example), Ok(Limits::default()));
    }
}

#[test]
fn immutable_rules() {
    check(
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
    let manual = include_str!("../../../../docs/soul.md");
    let examples: Vec<_> = manual.split("```markdown").skip(1).collect();
    assert_eq!(examples.len(), 2);
    for example in examples {
        let limits = Limits::parse(example.split("```").next().unwrap()).unwrap();
        assert_eq!((limits.min_cases, limits.max_drop, limits.max_rounds_per_day), (12, 0.03, 2));
        assert_eq!(limits.immutable_rules.len(), 2);
    }
}
