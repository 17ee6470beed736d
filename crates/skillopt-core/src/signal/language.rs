//! Tells English and Chinese from other languages, even in a message of one word.

use std::collections::HashSet;
use std::sync::LazyLock;

use skillopt_store::text;

use super::prose::Prose;

/// Frequent English words that are not also frequent in a neighbouring language.
const ENGLISH: &str = "\
    the and that thats this these those it its is isnt are arent were be been being not you your \
    youre i im ive my we our they them their he she his her of to for with without from about at \
    by on into than then there here what whats which who why how when where if but or because \
    can cant could would should wont does doesnt did didnt dont have has had please thanks thank \
    yes yeah nope sorry again still just only more some any all one now very too same other make \
    give get show tell write add use try need want like know think see work works wrong right \
    good great perfect nice new next first last out up";

/// Frequent words of other languages in Latin letters, with their words of thanks and blame.
const FOREIGN: [&str; 8] = [
    // Spanish
    "el los las una es esta esto eso que por para pero como muy gracias mal bien otra vez nuevo \
     funciona incorrecto perfecto hola bueno vale genial sirve hazlo quiero puedes si nada del",
    // French
    "le les des une est cest ce ca pas je tu vous et mais avec dans qui oui non merci faux \
     parfait bonjour encore marche recommence nest refais mauvais erreur daccord pourquoi",
    // German
    "der das ist nicht und ich du ein eine nein ja danke falsch bitte nochmal noch gut sehr \
     perfekt stimmt funktioniert warum mit auf zu wie aber leider hallo genau richtig fehler",
    // Portuguese and Italian
    "nao obrigado obrigada errado isso uma muito perfeito novamente voce grazie sbagliato \
     perfetto che di il questo funziona riprova ciao sono bene ancora",
    // Dutch and Scandinavian
    "het een niet dat nee bedankt dank klopt fout goed opnieuw werkt ik det inte ikke nej nei \
     tack takk tak fel feil forkert jag jeg och og",
    // Polish, Czech, Romanian, Hungarian and Finnish
    "nie jest dzieki dobrze jeszcze prosze spatne diky neni gresit multumesc este nem rossz \
     kiitos ei",
    // Turkish
    "hayir evet yanlis tamam tekrar bir bu tesekkurler",
    // Indonesian, Tagalog, Vietnamese and Swahili
    "tidak salah terima kasih yang ini itu saya bukan lagi tolong salamat hindi ang khong \
     sai asante",
];

/// Characters that Japanese writes in a form of its own.
const JAPANESE: &str = "検図駅気様対実読変発関単験続訳応済込働売円楽歩帰広悪転伝処択";

/// Each traditional character that the cues need, followed by its simplified form.
const TRADITIONAL: &str = "\
    並并亂乱併并來来係系個个們们傳传僅仅優优兒儿內内別别則则剛刚創创勁劲動动務务厲厉問问啓启啟启\
    單单嗎吗嚴严囉啰執执報报塗涂壓压壞坏夠够妳你實实審审寫写寬宽將将專专對对屬属幫帮幹干幾几廢废\
    張张強强後后從从復复慮虑應应戶户換换損损擴扩敗败數数斷断於于時时書书會会條条業业極极標标樣样\
    機机檢检歡欢氣气決决沒没準准滾滚滿满潤润潰溃為为無无煩烦爲为現现異异當当發发瞭了確确碼码種种\
    稱称簡简籠笼糾纠細细紹绍終终組组結结絕绝給给統统經经緊紧編编縮缩總总織织繼继續续羅罗義义聰聪\
    聽听與与舉举舊旧萬万著着薦荐處处裏里補补裝装裡里製制複复覆复見见規规視视覺觉計计記记設设訴诉\
    試试話话該该詳详誇夸認认誒诶語语誤误說说説说誰谁調调請请論论講讲謝谢謹谨譜谱譯译讀读變变讓让\
    讚赞貼贴贊赞較较載载輯辑輸输轉转辦办這这連连進进運运過过達达遠远適适選选遺遗還还邊边邏逻釋释\
    鈕钮銷销錄录錯错錶表鍊链鍋锅鍵键鏈链長长閃闪開开閱阅閲阅關关際际隻只雜杂離离難难頁页項项順顺\
    頭头題题額额類类顯显風风饋馈騙骗體体髮发麼么麽么點点";

/// What a text's own words say of its language.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    EnglishOrChinese,
    Other,
    /// Many words, none of them known: another language, or code, or a list of names.
    Unknown,
    /// A name, a number or a word such as "no", which many languages share.
    Unclear,
}

impl Language {
    pub(super) fn of(prose: &Prose) -> Self {
        static WORDS: LazyLock<[HashSet<&str>; 2]> = LazyLock::new(|| {
            let foreign = FOREIGN.iter().flat_map(|words| words.split(' '));
            [ENGLISH.split(' ').collect(), foreign.collect()]
        });
        let chars = |test: fn(char) -> bool| prose.chars().filter(|&c| test(c)).count();
        let han = chars(text::is_han);
        let kana = chars(|c| matches!(c, '\u{3040}'..='\u{30ff}'));
        let is_japanese = kana * 5 > han || (han < 8 && chars(|c| JAPANESE.contains(c)) > 0);

        let (mut english, mut foreign, mut unknown) = (0, 0, 0);
        for word in prose.words().filter(|word| word.contains(char::is_alphabetic)) {
            if WORDS[0].contains(word) {
                english += 1;
            } else if word.is_ascii() && !WORDS[1].contains(word) {
                unknown += 1;
            } else {
                // Thai and Japanese put no spaces between words.
                foreign += 1 + word.chars().filter(|&c| c >= '\u{e00}').count() / 4;
            }
        }
        let (ours, other) = match is_japanese {
            true => (english, foreign + han.div_ceil(2)),
            false => (english + han.div_ceil(2), foreign),
        };
        if other > ours {
            Self::Other
        } else if ours == 0 && unknown > 5 && !prose.has_paste && !prose.has_error {
            Self::Unknown
        } else if english > 0 || han > 4 {
            Self::EnglishOrChinese
        } else {
            Self::Unclear
        }
    }
}

/// The simplified form of a character that the cues use; any other stays as it is.
pub(super) fn simplify(c: char) -> char {
    static FORMS: LazyLock<Vec<(char, char)>> = LazyLock::new(|| {
        let mut chars = TRADITIONAL.chars();
        let mut pairs: Vec<_> = std::iter::from_fn(|| chars.next().zip(chars.next())).collect();
        pairs.sort_unstable();
        pairs
    });
    if !text::is_han(c) {
        return c;
    }
    FORMS.binary_search_by_key(&c, |pair| pair.0).map_or(c, |at| FORMS[at].1)
}
