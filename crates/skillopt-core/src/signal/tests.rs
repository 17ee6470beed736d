//! Every sentence here is model-written for these tests.

use super::*;
use crate::Signal::{FollowUpQuestion, Negative, Praise, Satisfied};

const REQUEST: &str = "Give me today's robotics news.";
const ANSWER: &str = "1. Acme, a Danish firm, ships a warehouse robot.\n2. Sensor prices fall 4%.";
const ZH_REQUEST: &str = "帮我整理今天的机器人新闻";
const ZH_ANSWER: &str = "1. 丹麦公司发布仓库机器人\n2. 传感器价格下降4%";

fn read(next: &str) -> Reading {
    match next.contains(skillopt_store::text::is_han) {
        true => classify(&Exchange::new(ZH_REQUEST, ZH_ANSWER, next)),
        false => classify(&Exchange::new(REQUEST, ANSWER, next)),
    }
}

fn after(answer: &str, next: &str) -> (Option<Signal>, bool) {
    let reading = classify(&Exchange::new("Help me with this.", answer, next));
    (reading.signal, reading.same_task)
}

/// Checks each of `messages`, which ` | ` separates, and reports all that fail.
#[track_caller]
fn all(messages: &str, holds: impl Fn(Reading) -> bool) {
    let readings = messages.split(" | ").map(|message| (message, read(message)));
    let failed = readings.filter(|&(_, reading)| !holds(reading));
    let failed: Vec<_> = failed.map(|failure| format!("{failure:?}")).collect();
    assert!(failed.is_empty(), "\n{}", failed.join("\n"));
}

fn is(signal: Signal, same_task: bool) -> impl Fn(Reading) -> bool {
    move |reading| (reading.signal, reading.same_task) == (Some(signal), same_task)
}

fn is_no_rejection(reading: Reading) -> bool {
    reading.signal.is_some_and(|signal| signal != Negative)
}

#[test]
fn english_complaints_are_negative() {
    all(
        "No, those are from last week. | That's not what I asked for | Wrong. | nope | \
         You left out the dates. | It still doesn't work | Try again | redo it | Undo that. | \
         I said robotics, not sensors | Are you sure? | Way too long. | \
         That made it worse, revert | Acme isn't a Danish firm. | \
         Thanks, but the second item is wrong | The links are broken | \
         I'm still getting the same error | Why did you delete my notes? | Stop adding emoji | \
         Your summary is misleading | That doesn't make much sense | None of these work | \
         Please read my question again | Great, now it crashes | This is useless | not quite | \
         I don't think that's right | I asked for three stories | You made that up | \
         No problem with the first, but you forgot the links | Hmm, that didn't help. | \
         The second link doesn't open | This isn't today's news | Didn't work | Not good | \
         I want headlines, not summaries | The correct figure is 5% | The problem persists | \
         You gave me the same list | Close, but the order is off | What are you talking about?",
        is(Negative, true),
    );
}

#[test]
fn chinese_complaints_are_negative() {
    all(
        "不对，再查一遍 | 你搞错了 | 这不是我要的 | 还是不行 | 重来 | 太啰嗦了 | 你确定吗？ | \
         我说的是今天的 | 你漏了日期 | 答非所问 | 第二条的数字有误 | 链接打不开 | 别再加表情了 | \
         谢谢，不过日期写错了 | 没有按照我的要求来 | 价格应该是下降5% | 改回去 | 不是，要国内的 | \
         这家公司不是丹麦的 | 怎么又是昨天的新闻 | 重新整理一下 | 写得不好",
        is(Negative, true),
    );
}

#[test]
fn the_way_of_typing_makes_no_difference() {
    all(
        "That’s wrong | thats wrong | THAT'S WRONG!!! | Ｔｈａｔ＇ｓ　ｗｒｏｎｇ | that´s wrong | thatâ€™s wrong | \
         \u{feff}**Wrong**\r\n | 👎 | 👎🏽 | 不對，這不是我要的 | 你搞錯了 | 還是報錯 | \
         不对 重来 | 这个 output 不对 | 还是 not working | 這個 link 打不開",
        is(Negative, true),
    );
}

#[test]
fn harmless_uses_of_harsh_words_are_not_negative() {
    all(
        "No problem | I can't find my keys | Nothing happened today, write my diary | \
         You didn't have to, but thanks! | I don't like the cold, where should I travel? | \
         no worries, thanks | Nothing wrong with it | Add an undo button | \
         Find broken links on my site | Not bad at all | Thanks, that fixed the error | \
         List the tests that failed yesterday | What if the feed doesn't load? | \
         Write a post on why most diets are wrong | \
         My printer is broken, who repairs them nearby? | \
         Make sure it doesn't crash on empty input | What's wrong with my sourdough? | \
         Correct me if I'm wrong, but is Acme listed? | Tell Sam that the invoice is wrong | \
         How do I undo a commit? | Retry logic for the uploader, please | \
         No, that's all, thanks | It doesn't have to be perfect | Isn't that expensive? | \
         Do it again for 2021 | It should throw an error on empty input | \
         Find contradictions in my notes | 请仔细阅读下面的文章 | Stop the dev server | \
         Can you find what is wrong in this query? | I don't know much about it | 没问题 | \
         没什么不对的 | 加一个撤销按钮 | 找出失效的链接 | 没错 | 不错 | 这样理解对不对？ | \
         如果链接打不开怎么办 | 你能帮我看看这段代码哪里有问题吗 | 帮我做反向代理 | \
         重新启动服务器 | 我的钱不够买房，有什么建议 | 写一篇关于失败的作文 | 不用了，谢谢 | \
         帮我查漏洞 | 沒問題 | 你觉得熬夜为什么对身体不好 | 问题解决了，不报错了",
        is_no_rejection,
    );
}

#[test]
fn an_own_mistake_is_no_complaint_and_no_success() {
    all(
        "My bad, I gave you the wrong date | Oops, wrong file | Sorry, I meant last week | \
         That's wrong, but it's my fault: I mistyped the name | \
         我说错了，是昨天 | 不好意思，我发错文件了 | 是我搞錯了 | 不对，是我自己写错了",
        |reading| reading.signal.is_none() && reading.same_task,
    );
    all("Never mind | Never mind, I misread it | My bad, thanks", is(Satisfied, false));
    let stopped = Exchange::new(REQUEST, "", "Oops, wrong window").interrupted(true);
    assert_eq!(classify(&stopped).signal, None);
}

#[test]
fn moving_on_after_an_apology_is_no_success() {
    assert_eq!(after("Sorry, my mistake. It is 5%.", "ok"), (None, false));
    assert_eq!(after("抱歉，是我搞错了。", "好的"), (None, false));
    assert_eq!(after("Sorry, my mistake. It is 5%.", "Perfect"), (Some(Praise), false));
    assert!(is_bare_apology("You're right, I will link the source next time."));
    assert!(!is_bare_apology("Sorry! Here it is:\n1. Acme") && !is_bare_apology("Lisbon."));
}

#[test]
fn a_rule_for_the_future_is_lasting_whatever_the_label() {
    all(
        "From now on, three items | Always link the source | Wrong. Never include rumours | \
         Good, but add dates next time please | You should never guess a date | \
         Rumours are never news stories | Don't do that again | 以后都要带上来源 | 不对，下次别放广告",
        |reading| reading.lasting,
    );
    all(
        "Never mind | That's wrong | The links are never shown | It always fails | Never worked | \
         Should we always link them? | 详细说说",
        |reading| !reading.lasting,
    );
}

#[test]
fn a_statement_against_the_result_is_a_correction_only_after_work() {
    for next in ["The badge is not centred", "The menu should be above", "should be much darker"] {
        let advice = Exchange::new("Any tips?", "Try a grid.", next);
        assert_ne!(classify(&advice).signal, Some(Negative), "{next}");
        let reading = classify(&advice.used_tools(true));
        assert_eq!((reading.signal, reading.sure), (Some(Negative), false), "{next}");
        assert_eq!(after("Moved it into a grid.", next).0, Some(Negative), "{next}");
    }
    for next in
        ["Why is the badge not centred?", "Add a test that it is not empty", "should we add one"]
    {
        assert_ne!(after("Moved it into a grid.", next).0, Some(Negative), "{next}");
    }
    assert_eq!(after("Moved it into a grid.", "Why are you still using floats?").0, Some(Negative));
}

/// Checks whether each of `messages` is an unsure correction of the agent's own work.
#[track_caller]
fn after_work(messages: &str, corrects: bool) {
    for next in messages.split(" | ") {
        let reading = classify(&Exchange::new("Tidy the page.", "Moved it into a grid.", next));
        assert_eq!(reading.signal == Some(Negative), corrects, "{next}");
        assert!(!(corrects && reading.sure), "{next}");
    }
}

#[test]
fn signs_of_an_objection_add_up() {
    after_work(
        "Use flexbox instead | Hmm, the footer overlaps and the logo is gone | \
         Looks nice, but the cards are narrow | Option 2 doesn't fit on a phone | \
         Don't touch the sidebar | My point is that the rows wrap | Put the border back | \
         The gap is still there. Can you look at the margins? | 我觉得页脚没必要动",
        true,
    );
}

#[test]
fn the_same_signs_in_a_next_job_are_no_objection() {
    after_work(
        "Yes, the old layout isn't needed | Commit it, the docs aren't urgent | \
         Also the changelog has no entry for last week, so add one before we tag the release | \
         The grid isn't supported in old browsers, is it? | Can you check again? | \
         The deploy didn't start\n```\nqueue is full\n``` | No, this is fine | \
         Rename the class and make sure the tests still pass",
        false,
    );
}

#[test]
fn a_pleased_message_objects_only_if_it_takes_something_back() {
    after_work(
        "It doesn't crash anymore, thanks | Perfect, I didn't expect that | Great, it still builds | \
         Nice, that should do it | 太棒了，谢谢！ | 太感谢了 | 应该可以了，谢谢",
        false,
    );
    after_work("Thanks, but the badge isn't centred | Thanks. Put the border back", true);
}

#[test]
fn an_offer_after_a_block_of_code_shows_a_working_agent() {
    let answer = format!("```css\n{}```\nWant me to apply it?", "a { top: 0 }\n".repeat(50));
    assert_ne!(after(&answer, "The linter is failing").0, Some(Negative));
}

#[test]
fn blame_is_not_mistaken_for_an_own_mistake() {
    all("You are not right | I think you took the wrong feed", is(Negative, true));
}

#[test]
fn a_message_sent_again_to_a_working_agent_is_no_sure_complaint() {
    let order = "Commit the staged files and open a draft";
    let reading = classify(&Exchange::new(order, "Let me check the branch.", order));
    assert_eq!((reading.signal, reading.sure), (Some(Negative), false));
}

#[test]
fn a_bare_go_on_is_no_sure_complaint() {
    all("continue | Let's keep going | 继续", |reading| reading.same_task && !reading.sure);
}

#[test]
fn quoted_and_pasted_words_are_not_the_users() {
    all(
        "Translate \"that's wrong, try again\" into French | \
         What does `still not working` match? | \
         Proofread this: You forgot the keys. That is wrong. | \
         Draft a reply to this customer:\nIt doesn't work. This is useless. | \
         Run this\n```sh\necho that is wrong\n``` | \
         > You missed the deadline\n\nHow do I answer? | 把“你搞错了”翻译成英文 | \
         翻译下面这句话：不对，重新来 | 客户说：还是不行。帮我写个回复 | \
         How do I pronounce 「ありがとう」?",
        is_no_rejection,
    );
}

#[test]
fn asking_for_more_is_a_follow_up() {
    all(
        "Where did the first item come from? | Why? | Can you make it shorter? | And in Asia? | \
         Tell me more about Acme | Which company? | Don't use emoji | \
         What do you mean by warehouse robot? | Thanks. What about drones? | Continue | Source? | \
         ??? | How much did sensor prices fall? | 第二条的来源是什么？ | 详细说说 | 那国内呢？ | \
         哪家公司？ | 能再简短一点吗 | 繼續",
        is(FollowUpQuestion, true),
    );
}

#[test]
fn a_rule_for_next_time_is_a_follow_up() {
    all(
        "Remember this: always link the source. | Remember this: I read these on my phone | \
         From now on, three items at most | Good. Next time add dates. | Never include rumours | \
         Remember that I prefer tables | 记住：以后都要带上来源 | 下次别放广告 | \
         記住這個：每條都要有日期",
        is(FollowUpQuestion, true),
    );
}

#[test]
fn compliments_and_keeping_the_answer_are_praise() {
    all(
        "Perfect! | Remember this | Remember this format, thanks | Great job | 👍 | Love it | \
         Exactly what I needed | \
         Perfect, thanks. Now book a table and tell Kim about adding it. | 太棒了 | 记住这个 | \
         寫得真好 | 很好，以后就这样 | 不错，谢谢",
        is(Praise, false),
    );
    all("Great, now make it shorter | 很好，再详细一点", is(Praise, true));
}

#[test]
fn thanks_or_a_new_topic_is_satisfied() {
    all(
        "Thanks | ok | That's not bad | You're right | 你说得对 | Got it, thank you | 🙏 | \
         What is 12% of 90? | Book a dentist for Friday. | By the way, is it raining? | \
         /weekly-report blocked items | $translate hello | Write a commit message for fix.diff | \
         What time is it in Lima? | Is it going to rain? | 好的，谢谢 | 收到 | \
         明天上海天气怎么样？ | 帮我写一封请假邮件 | 謝謝 | 今天有什么电影",
        is(Satisfied, false),
    );
}

#[test]
fn other_languages_and_silence_get_no_label() {
    all(
        " |   \n | 違います | これは間違いです。もう一度 | ありがとう | 再検索 | 틀렸어요 | \
         Неправильно | нет | No, eso no es lo que pedí | No funciona | No, gracias | Falsch | \
         Das ist falsch | Danke! | Non | C'est faux | Merci | Não, está errado | Sbagliato | \
         Dat klopt niet | ไม่ถูกต้อง | خطأ | Was kostet so ein Roboter? | \
         Este code no funciona, error 404 | このcodeはwrongです",
        |reading| reading.signal.is_none(),
    );
    for (request, next) in [("Dame las noticias de hoy", "No"), ("今日のニュースを教えて", "了解")]
    {
        assert_eq!(classify(&Exchange::new(request, "…", next)).signal, None, "{next}");
    }
}

#[test]
fn no_depends_on_what_the_agent_asked() {
    assert_eq!(after("Here it is. Shall I send it?", "No"), (Some(Satisfied), true));
    assert_eq!(after("Here it is. Shall I send it?", "yes please"), (Some(Satisfied), true));
    assert_eq!(after("写好了。需要我发出去吗？", "不用"), (Some(Satisfied), true));
    assert_eq!(after("写好了。需要我发出去吗？", "好的"), (Some(Satisfied), true));
    assert_eq!(after("Done. Anything else?", "Nope"), (Some(Satisfied), false));
    assert_eq!(after("I changed the port. Did that fix it?", "No"), (Some(Negative), true));
    assert_eq!(after("Shall I send it?", "No, the total is wrong"), (Some(Negative), true));
    assert_eq!(after("Which city?", "Lisbon"), (Some(FollowUpQuestion), true));
    assert_eq!(after("Which city?", "Write a haiku on snow"), (Some(Satisfied), false));
}

#[test]
fn a_repeated_request_is_negative_and_a_varied_one_is_not() {
    let negative =
        |request, next| classify(&Exchange::new(request, "…", next)).signal == Some(Negative);
    assert!(negative(REQUEST, "please give me todays robotics news"));
    assert!(negative(ZH_REQUEST, "请帮我整理今天的机器人新闻！"));
    assert!(negative("Translate \"good night\"", "Translate \"good night\""));
    assert!(!negative("What is 12% of 90?", "What is 15% of 90?"));
    assert!(!negative("What is 1.5 squared?", "What is 15 squared?"));
    assert!(!negative("Translate \"cat\" to Dutch", "Translate \"dog\" to Dutch"));
    assert!(!negative("Convert euros to yen", "Convert yen to euros"));
    assert!(!negative("Give me another one", "Give me another one"));
    assert!(!negative("继续", "继续"));
    assert!(!negative("Status?", "Status?"));
}

#[test]
fn an_interrupt_is_negative_in_any_language() {
    let stopped = Reading::same_task(Negative, true);
    for next in ["", "Espera"] {
        assert_eq!(classify(&Exchange::new(REQUEST, "", next).interrupted(true)), stopped);
    }
    let cut = "1. Acme\n[Request interrupted by user]";
    assert_eq!(classify(&Exchange::new(REQUEST, cut, "")), stopped);
    all(
        "/stop | ／ＳＴＯＰ | /stop@news_bot | [Request interrupted by user for tool use] | \
         <turn_aborted>\n</turn_aborted> | stop | 停",
        |reading| reading == stopped,
    );
    all(
        "What does /stop do? | /stopwatch | Grep for [Request interrupted by user]",
        is_no_rejection,
    );
}

#[test]
fn a_new_topic_after_an_interrupt_is_another_task() {
    let exchange = Exchange::new(REQUEST, "", "Book a dentist for Friday.").interrupted(true);
    let Reading { signal, sure, same_task, .. } = classify(&exchange);
    assert_eq!((signal, sure, same_task), (Some(Negative), true, false));
}

#[test]
fn only_plain_cases_are_sure() {
    all("That's wrong | Thanks | Perfect | Tell me more | 不对 | ", |reading| reading.sure);
    all("Are you sure? | The link doesn't open | Das ist falsch | 太长了", |reading| {
        !reading.sure
    });
}

#[test]
fn a_bare_error_report_goes_on_with_the_task() {
    let report = "Traceback (most recent call last):\n    run()\nKeyError: 'id'";
    assert_eq!(after("Run `main.py`.", report), (Some(FollowUpQuestion), true));
}

#[test]
fn huge_texts_are_cut_between_characters() {
    for shift in 0..4 {
        let filler = format!("{}{}", " x".repeat(shift), "新闻🙂“".repeat(50_000));
        let next = format!("不对。{filler}");
        assert_eq!(classify(&Exchange::new(&filler, &filler, &next)).signal, Some(Negative));
    }
}
