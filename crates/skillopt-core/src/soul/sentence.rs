//! What one sentence says of the limits. It is read only if every word of it is known, and is
//! otherwise either named or left alone. The signs in the patterns are those of `words`.

use std::sync::LazyLock;

use regex::Regex;
use skillopt_store::text::{is_chinese, pattern};

use super::words::{plain, signs};
use super::{Limits, subject};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Limit {
    Cases(usize),
    Drop(f64),
    Rounds(u32),
    /// One aspect of a skill at a time.
    OneAspect,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// It says nothing of skills.
    Prose,
    /// Its limits are all that it says.
    Read,
    /// The same, as keys.
    Key,
    BadKey,
    /// It limits changes to skills, in a way that its limits do not cover.
    Unread,
    /// It has the form of a limit, but may be about something else.
    Doubtful,
}

/// Where a sentence stands.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// Its heading is about self-optimization.
    pub is_ours: bool,
    /// A title limits nothing by merely naming a limit.
    pub is_title: bool,
    pub is_code: bool,
    /// Its heading or the sentence before it is about the agent's skills.
    pub follows_skills: bool,
    pub lead: Option<&'a str>,
}

/// Plainly about changing skills: ourselves, an edit of a skill, replayed cases, a rollback by score.
static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) O | [Eo][\#T]*\?{0,3}K | K\?{0,3}[NZA<\#TDWmle]*[Eo] | oR | Ro | Z\??K | KN?Z
        | P[^,]{0,8}C | C[^,]{0,4}P | P.?>\#\?*c | (?:^|[^?])S[^,]{0,3}F.*B | B.*[^?]S[^,]{0,3}F | (?:^|[^?])E.*%.*B",
    )
});
/// What is ours if no other word stands beside it, what only looks so, and what is said to be of
/// something else, as in "credit score".
static TOPIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[RoOPCb]|[SBE<].*F|F.*[SB]|B<|>.*c|c.*>|Nl.*c|c.*Nl|E.*[Kc]|K.*E|F#%|#%F|<.*E.*D|D.*<.*E",
    )
});
static LIKE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[RoP]|S.*b|[SB].*F|F.*[SB]|[Ee].*C|C.*[Ee]"));
static QUALIFIED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?[RSo]|[Ro]\?|RE\?|o#T\?"));

struct Clause {
    signs: String,
    numbers: Vec<f64>,
    is_key: bool,
}

impl Clause {
    fn new(text: &str) -> Self {
        static KEY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"^[ |{"'-]*(?:(min[_-]?cases)|(max[_-]?drop)|max[_-]?rounds[_-]?per[_-]?day)[ "']*[:=|]"#,
            )
        });
        // A skill that is used is not one that is changed.
        static USED: LazyLock<Regex> = LazyLock::new(|| pattern(r"u(?:\?*|[Eo])K"));
        let key = KEY.captures(text);
        let (signs, numbers) = signs(&text[key.as_ref().map_or(0, |key| key[0].len())..]);
        let signs = USED.replace_all(&signs, "?");
        let name = key.as_ref().map_or("", |key| match (key.get(1), key.get(2)) {
            (Some(_), _) => ">C",
            (_, Some(_)) => "<F",
            _ => "<RD",
        });
        Self { signs: format!("{name}{signs}"), numbers, is_key: key.is_some() }
    }

    fn has(&self, any: &str) -> bool {
        self.signs.contains(|sign| any.contains(sign))
    }

    /// `<`, `>`, `m` or `l`, where "no more than" is `<`.
    fn bound(&self) -> Option<char> {
        Some(match (self.signs.chars().rfind(|sign| "<>ml".contains(*sign))?, self.has("N")) {
            ('m', true) => '<',
            ('l', true) => '>',
            (bound, _) => bound,
        })
    }

    /// The limit that it states, if its unknown words are left out.
    fn limit(&self) -> Option<Limit> {
        let is_each = (self.has("eX") && self.has("Eo") || self.has("R") && self.has("K"))
            && !self.has("DCcP%F");
        match self.numbers[..] {
            _ if self.has("AW~G") => None,
            [] if self.has("F") => {
                (self.has("NB") && !self.has("ml%<")).then_some(Limit::Drop(0.0))
            }
            [] => {
                let is_ours = self.has("OoR") || self.has("K") && self.has("EZ");
                let is_plain = self.signs.replace(|sign| "OoRKEu".contains(sign), "");
                (is_ours && ["N", "Z"].contains(&&*is_plain)).then_some(Limit::Rounds(0))
            }
            _ if self.has("Z") => None,
            [..] if is_each && self.numbers.iter().all(|&it| it == 1.0) => Some(Limit::OneAspect),
            [value] if self.has("FbB") && !self.has("CcD") => self.drop(value),
            [value] if (0.0..=1e6).contains(&value) && value.fract() == 0.0 && !self.has("%FS") => {
                self.count(value as u32)
            }
            _ => None,
        }
    }

    fn drop(&self, value: f64) -> Option<Limit> {
        // "Falls below 60%" and "97% of the baseline" give a level, not a share to fall by.
        let is_share = match self.has("F") {
            true => !self.signs.contains("l#"),
            false => self.bound() == Some('<') || self.signs.contains("%lb"),
        };
        // Rounded, so that 0.7% is 0.007 and not a hair less.
        let share = (value * if self.has("%") { 1e7 } else { 1e9 }).round() / 1e9;
        let fits = (0.0..1.0).contains(&share) || share == 1.0 && self.has("%");
        (is_share && fits).then_some(Limit::Drop(share))
    }

    fn count(&self, count: u32) -> Option<Limit> {
        if self.has("CcP") {
            return match self.bound() {
                _ if self.has("D") => None,
                Some('m') => Some(Limit::Cases(count as usize + 1)),
                Some('>') | None if count > 0 => Some(Limit::Cases(count as usize)),
                _ => None,
            };
        }
        let is_daily = self.has("RoOE") && !self.has("I") && (self.has("D") || count == 0);
        match self.bound().filter(|_| is_daily) {
            Some('l') => Some(Limit::Rounds(count.saturating_sub(1))),
            Some('<') => Some(Limit::Rounds(count)),
            None if is_daily && !self.has("N") => Some(Limit::Rounds(count)),
            _ => None,
        }
    }
}

/// The clauses of a [`plain`] sentence, without its reasons.
fn clauses(text: &str) -> Vec<Clause> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([1-9][0-9]*),([0-9]{3})|([0-9]),([0-9])"));
    static BREAK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:because |so that |因为|以免|以便)[^,]*| # .*|[,、—]|[()]| (?:and|but|then|-) |并且?|且|但",
        )
    });
    let text = NUMBER.replace_all(text, |it: &regex::Captures| match it.get(1) {
        Some(_) => it[0].replace(',', ""),
        None => it[0].replace(',', "."),
    });
    BREAK.split(&text).map(Clause::new).filter(|it| !it.signs.is_empty()).collect()
}

/// Whether a heading is about self-optimization.
pub fn is_our_title(title: &str) -> bool {
    static OURS: LazyLock<Regex> = LazyLock::new(|| pattern(r"O|[Eo]K|K[Eo]|o[R<]|<o"));
    let (signs, _) = signs(&plain(title));
    OURS.is_match(&signs) && signs.matches('?').count() <= 2
}

/// What a sentence is, and the limits in it, when read with the title that governs it.
pub fn read(sentence: &str, place: Place) -> (Kind, Vec<Limit>) {
    let text = plain(sentence);
    let alone = read_in_place(&text, place);
    let is_whole = match &alone {
        (Kind::Read, limits) => !limits.is_empty() && !limits.iter().any(loosens),
        (kind, _) => matches!(kind, Kind::Key | Kind::BadKey),
    };
    // A title that is a limit by itself has been read as one.
    let is_open =
        |lead: &String| matches!(parse(lead, false, true).0, Kind::Prose | Kind::Doubtful);
    let Some(lead) = place.lead.map(plain).filter(|it| !is_whole && is_open(it)) else {
        return alone;
    };
    // A title with other words in it, as "Dos and don'ts", may not forbid all below it.
    let lead = if signs(&lead).0.contains('?') { format!("{lead} ask before") } else { lead };
    match read_in_place(&format!("{lead} {text}"), place) {
        (Kind::Prose | Kind::Doubtful, _) => alone,
        led => led,
    }
}

fn loosens(limit: &Limit) -> bool {
    Limits::default().ignores(*limit)
}

/// What its words say, set right by what it is about.
fn read_in_place(text: &str, place: Place) -> (Kind, Vec<Limit>) {
    let (kind, limits) = parse(text, place.is_ours, place.is_title);
    // Code is mostly some other program's settings.
    let is_foreign = |ours: &[char]| {
        subject::is_of_others(text) || place.is_code && !signs(text).0.contains(ours)
    };
    // "Use your skills, but never edit them."
    let refers_to_skills = || {
        let bans = |it: &Clause| !it.has("?") && (it.has("E") && it.has("NA<") || it.signs == "Z");
        (place.follows_skills || subject::names_skills(text)) && clauses(text).iter().any(bans)
    };
    match kind {
        Kind::Unread if place.is_ours && subject::is_remark(text) && limits.is_empty() => {
            (Kind::Prose, limits)
        }
        Kind::Read if limits.is_empty() && subject::keeps(text) && !signs(text).0.contains('G') => {
            (Kind::Unread, limits)
        }
        _ if place.is_ours => (kind, limits),
        Kind::Read if is_foreign(&['K', 'O', 'o', 'R', 'P', 'C', 'S']) => (Kind::Doubtful, limits),
        // It could mean a stop, so it is still named.
        Kind::Unread if is_foreign(&['K', 'O']) => {
            (Kind::Doubtful, if limits.is_empty() { vec![Limit::Rounds(0)] } else { limits })
        }
        Kind::Prose | Kind::Doubtful if subject::restricts_skills(text) || refers_to_skills() => {
            (Kind::Unread, Vec::new())
        }
        _ => (kind, limits),
    }
}

/// What the words of a [`plain`] sentence say. `is_placed` says that its heading is ours.
fn parse(text: &str, is_placed: bool, is_title: bool) -> (Kind, Vec<Limit>) {
    static SCENE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:(?:in|for|when|while|during|on|if|with) |在|如果|[^,]*(?:时|中|里|期间|方面),)",
        )
    });
    // A label of other words sets the scene: "fencing: at most 2 rounds a day".
    let has_label = text.split_once(':').is_some_and(|(label, rest)| {
        !label.contains('_') && signs(label).0.contains('?') && signs(rest).0.len() > 2
    });
    let mut clauses = clauses(&if has_label { text.replacen(':', " - ", 1) } else { text.into() });
    let all = clauses.iter().map(|it| &*it.signs).collect::<Vec<_>>().join(",");
    let numbers: Vec<_> = clauses.iter().flat_map(|it| it.numbers.clone()).collect();
    let (is_known, has_key) = (!all.contains('?'), clauses.iter().any(|it| it.is_key));
    if is_known && !has_key && numbers.len() <= 1 {
        // "If the score drops, even by 1%, roll back" is one statement.
        clauses = vec![Clause { signs: all.replace(',', ""), numbers, is_key: false }];
    }
    if clauses.iter().any(|it| it.is_key && it.limit().is_none()) {
        return (Kind::BadKey, Vec::new());
    }
    // In "in fencing, at most 2 rounds a day", the first clause says what the rounds are of.
    let has_scene =
        (has_label || SCENE.is_match(text)) && clauses.first().is_some_and(|it| it.has("?"));
    let stands_alone = |it: &Clause| {
        let is_order = is_known || !has_scene && (!it.has("F") || it.has("NB<"));
        // One odd word does not make rounds or a score someone else's, unless it is the verb.
        let odd = it.signs.matches('?').count();
        let is_nearly_known = odd <= if is_chinese(text) { 2 } else { 1 }
            && it.has("RS")
            && !it.signs.starts_with('?')
            && !QUALIFIED.is_match(&it.signs);
        is_order && (odd == 0 || is_nearly_known) && !it.has("G") && TOPIC.is_match(&it.signs)
    };
    let is_ours = is_placed || has_key || PLAIN.is_match(&all) || clauses.iter().any(stands_alone);
    let unqualified = clauses.iter().filter(|it| !QUALIFIED.is_match(&it.signs));
    if !is_ours {
        let is_like = |it: &&Clause| LIKE.is_match(&it.signs);
        return (Kind::Doubtful, unqualified.filter(is_like).filter_map(Clause::limit).collect());
    }
    let mut limits: Vec<_> = unqualified.filter_map(Clause::limit).collect();
    let restricts = if is_title { "NZ#A" } else { "NZ#A~<>mlW" };
    let is_left = |it: &Clause| match it.limit() {
        // A looser limit that may be of something else is not applied, whatever else it says.
        Some(limit) => it.has("?") && (is_placed || all.contains(['K', 'O']) || !loosens(&limit)),
        None if it.has(restricts)
            || is_placed && !is_title && it.has("D")
            || it.has("I") && !limits.is_empty() =>
        {
            true
        }
        // Every change is logged, whatever else a sentence says of that.
        None => is_placed && !is_title && it.has("?") && !all.contains('G'),
    };
    if clauses.iter().any(is_left) {
        // A stop with a condition on it is not for the owner's own rounds.
        limits.retain(|it| *it != Limit::Rounds(0));
        return (Kind::Unread, limits);
    }
    let kind = if limits.is_empty() && !is_placed { Kind::Prose } else { Kind::Read };
    (if has_key { Kind::Key } else { kind }, limits)
}
