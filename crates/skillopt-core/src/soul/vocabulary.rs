//! The words that limits are made of, in English and Chinese.

/// What a word or phrase means for a limit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Token {
    Number(f64),
    /// In a number's place, but not one number: "several", "3 to 5".
    Vague,
    Percent,
    AtLeast,
    AtMost,
    Over,
    Under,
    Not,
    If,
    Case,
    /// A case if it is replayed, but mostly something else: "examples".
    Sample,
    Replay,
    Round,
    /// Rounds that are not being counted: "per round".
    EachRound,
    Times,
    Day,
    /// Any span of time but one day.
    Period,
    Score,
    Drop,
    /// A fall to some level, rather than by some share.
    DropTo,
    Rollback,
    Optimize,
    Edit,
    Skill,
    /// Something else that has rounds or scores: "review".
    OtherTopic,
    Of,
    /// Between a name and its value.
    Colon,
    Bracket,
    /// Between clauses.
    Comma,
    /// Known to say nothing of the topic, and left out.
    Filler,
    /// Any other word.
    Word,
}

/// Phrases, separated by `|`. The longest one that fits is taken. An English one may end in `*` to
/// take any ending.
#[rustfmt::skip]
pub const PHRASES: &[(Token, &str)] = &[
    (Token::Vague, "several|few|some|many|enough|a couple|a handful|dozens|lots|plenty|若干|几|\
        一些|多条|数条|足够"),
    (Token::Percent, "%|percent|per cent|pct"),
    (Token::AtLeast, "at least|no fewer than|no less than|not less than|not fewer than|minimum|min|\
        or more|≥|>=|+|至少|最少|不少于|不低于|起码|以上|下限|最低|最小"),
    (Token::AtMost, "at most|no more than|not more than|up to|maximum|max|limit*|cap|capped|only|\
        or fewer|or less|within|threshold|tolera*|budget|≤|<=|最多|至多|不超过|不多于|上限|最大|以内|\
        以下|限|只|仅|阈值|容忍"),
    (Token::Over, "more than|greater than|over|above|beyond|exceed*|>|超过|超出|大于|多于|高于"),
    (Token::Under, "fewer than|less than|under|below|<|少于|低于|小于|不足|不到|不满"),
    (Token::Not, "no|not|never|don't|cannot|can't|mustn't|不|别|禁止|暂停|停止"),
    (Token::If, "if|when|whenever|unless|while|during|如果|若|一旦|时|期间"),
    (Token::Case, "case|cases|案例|用例"),
    (Token::Sample, "test case*|example*|sample*|conversations|chats|interactions|records|tasks|\
        requests|测试用例|样本|样例|例子|记录|对话|任务"),
    (Token::Replay, "replay*|re play*|backtest*|rerun|re run|回放|重跑|重放|回测|重播"),
    (Token::Round, "round|rounds|轮|轮次|轮数|回合"),
    (Token::EachRound, "per round|each round|every round|a round|每轮|每一轮|下一轮|上一轮|第一轮|单轮"),
    (Token::Times, "times|time|x|次|次数"),
    (Token::Day, "day|daily|one day|a single day|24 hours|24 hour period|24h|每天|每日|一天|一日|单日|\
        当天|当日|1天|/天|/日|24小时"),
    (Token::Period, "days|other day|week*|month*|year*|hour*|minute*|night*|session|heartbeat*|天|\
        周|星期|礼拜|月|年|小时|分钟|晚|心跳"),
    (Token::Score, "score*|scoring|quality|baseline|previous version|live version|\
        上一版|评分|分数|得分|分值|质量|基线"),
    (Token::Drop, "drop|drops|dropped|dropping|fall*|fell|declin*|decreas*|degrad*|regress*|worse*|\
        lower*|lose*|loss|dip|dips|down|slip*|reduc*|下降|下跌|下滑|降|跌|掉|退步|退化|变差|低|减少|\
        低于基线"),
    (Token::DropTo, "drop below|drops below|fall below|falls below|drops under|falls under|drops to|\
        falls to|降到|降至|降低到|跌到|跌至|跌破"),
    (Token::Rollback, "roll back|rolls back|rolled back|roll it back|rollback*|revert*|undo*|回滚|\
        回退|撤销|还原"),
    (Token::Optimize, "optimi*|self improv*|improvement*|experiment*|tuning|优化|实验|试验|调优|\
        自我改进"),
    (Token::Edit, "edit*|chang*|modif*|candidate*|improve|修改|改动|更改|变更|改进"),
    (Token::Skill, "skill*|技能"),
    (Token::OtherTopic, "review*|interview*|feedback|question*|negotiat*|credit|game*|at a time|\
        use case*|edge case*|corner case*|审查|审议|审核|评审|面试|讨论|提问|追问|信用|同时|\
        report*|summar*|notif*|remind*|alert*|warn*|tell|汇报|总结|通知|提醒|告诉"),
    (Token::Word, "百分点"),
    (Token::Of, "of"),
    (Token::Colon, ":|="),
    (Token::Bracket, "(|)"),
    (Token::Comma, ",|and|but|or|then|、|并且|且|但|或"),
    (Token::Filler, "a|an|the|any|all|each|every|per|to|by|is|are|be|it|its|that|than|in|on|for|now|\
        at all|do|run|runs|must|may|should|can|will|please|allow*|permit*|acceptable|require*|number of|\
        count|total|relative|self|calendar|full|past|old|real|recent|recorded|historical|history|set|\
        的|条|个|为|是|就|了|吧|要|得|能|可|可以|会|应|需|需要|必须|允许|执行|进行|运行|跑|做|任何|历史|\
        真实|数|数量|幅|幅度|自|自我|自动|即可|为止|够|内|每|每次|一律|一定|立即|制|\
        even|just|until further notice"),
    // These are our score only where a rollback is spoken of, which is enough by itself.
    (Token::Filler, "performance|accuracy|rating*|metric*|results|效果|表现|性能|指标|准确率|成功率"),
];

/// Bounds that a number must follow. Others, like "maximum", also make a heading.
pub const NEED_A_NUMBER: &str = "at least|at most|no more than|not more than|no fewer than|\
    no less than|up to|more than|fewer than|至少|最少|最多|至多|不少于|不超过|超过";

/// Traditional characters in those phrases and in the titles of rules, each before its simple form.
pub const TRADITIONAL: &str = "幾几條条輪轮數数夠够於于碼码過过內内僅仅閾阈別别暫暂時时間间測测試试\
    樣样記记錄录對对話话務务單单當当週周禮礼鐘钟評评標标質质線线減减變变滾滚銷销還还優优實实驗验調调\
    進进動动審审議议討讨論论問问並并個个為为會会應应須须許许執执運运歷历兩两點点規规則则違违約约準准\
    紅红搖摇絕绝滿满";
