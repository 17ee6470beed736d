//! The limits and immutable rules of `SOUL.md`. Prose cannot be parsed, so this fails safe: it reads
//! keys and plain forms, lets only some places loosen a limit, and names what it cannot read.

mod ceiling;
mod leads;
mod outline;
mod rules;
mod sentence;
mod subject;
#[cfg(test)]
mod tests;
mod words;

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use skillopt_eval::guard::Rules;
use skillopt_store::text::{one_line, pattern, shorten};
use skillopt_store::{Error, Result, fs};

pub(crate) use self::ceiling::Ceiling;
use outline::{Block, Role};
use sentence::{Kind, Limit, Place};
use words::plain;

const KEYS: &str = "`min_cases: 10`, `max_drop: 5%` or `max_rounds_per_day: 3`";

/// The bounds within which skills may be changed.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// The fewest cases on which an edit must be replayed.
    pub min_cases: usize,
    /// The largest relative fall in score, from 0 to 1, before an edit is rolled back at once.
    pub max_drop: f64,
    /// The most rounds in one local day, across the workspace.
    pub max_rounds_per_day: u32,
    /// Rules that no edit may work against.
    pub immutable_rules: Vec<String>,
    #[serde(skip)]
    pub(crate) rest: Rest,
}

/// What else the file says.
#[derive(Debug, Clone, Default)]
pub(crate) struct Rest {
    /// All of it, unless it has nothing but limits.
    pub text: String,
    /// What it demands outside its immutable rules.
    pub demands: Vec<String>,
    /// Whether it asks for one aspect at a time.
    pub one_aspect: bool,
    /// The sentences that are not obeyed.
    named: Vec<Statement>,
    /// The sentence that allows no rounds at all.
    ban: Option<Statement>,
}

#[derive(Debug, Clone)]
struct Statement {
    line: usize,
    text: String,
    kind: Kind,
    limits: Vec<Limit>,
    may_loosen: bool,
}

impl Default for Limits {
    fn default() -> Self {
        let (immutable_rules, rest) = Default::default();
        Self { min_cases: 10, max_drop: 0.05, max_rounds_per_day: 3, immutable_rules, rest }
    }
}

/// Two files are equal if they state the same limits, whatever their prose.
impl PartialEq for Limits {
    fn eq(&self, other: &Self) -> bool {
        let numbers = |it: &Self| (it.min_cases, it.max_drop, it.max_rounds_per_day);
        let [ours, theirs] = [self, other].map(|it| it.rest.named.iter().map(|it| &it.text));
        numbers(self) == numbers(other)
            && self.immutable_rules == other.immutable_rules
            && ours.eq(theirs)
    }
}

impl Limits {
    /// Reads the text of a `SOUL.md`, in English or Chinese. A limit that it does not state keeps
    /// its default. If it states one twice, the stricter wins, since that obeys both lines.
    ///
    /// ```
    /// let limits = skillopt_core::Limits::parse("Replay at least a dozen cases. 每天最多两轮。")?;
    /// assert_eq!((limits.min_cases, limits.max_rounds_per_day), (12, 2));
    /// # Ok::<(), skillopt_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A key has a value that cannot be used. The error names the line.
    pub fn parse(text: &str) -> Result<Self> {
        let text = outline::visible(text);
        let mut blocks = outline::blocks(&text);
        leads::attach(&mut blocks);
        let mut limits = Self { immutable_rules: rules::collect(&blocks), ..Self::default() };
        let (mut statements, demands) = statements(&blocks);
        if let Some(bad) = statements.iter().find(|it| it.kind == Kind::BadKey) {
            return Err(bad.problem());
        }
        let is_prose = |it: &Statement| !matches!(it.kind, Kind::Read | Kind::Key);
        limits.rest.text = if statements.iter().any(is_prose) { text } else { String::new() };
        limits.rest.demands = demands;

        // First what may loosen a default, and then everything, so that the strictest remains.
        let stated = statements.iter().filter(|it| it.kind != Kind::Doubtful);
        stated
            .clone()
            .filter(|it| it.may_loosen)
            .flat_map(|it| &it.limits)
            .for_each(|it| limits.set(*it));
        for limit in stated.flat_map(|it| &it.limits) {
            if limits.is_looser_than(*limit) {
                limits.set(*limit);
            }
        }
        let bans =
            |it: &&Statement| it.kind != Kind::Doubtful && it.limits.contains(&Limit::Rounds(0));
        limits.rest.ban = statements.iter().find(bans).cloned();
        // Of a line that is read in part, the user is told which part is in force.
        for statement in statements.iter_mut().filter(|it| it.kind == Kind::Unread) {
            statement.limits.retain(|it| limits.is_in_force(*it));
        }
        statements.retain(|it| match it.kind {
            Kind::Doubtful => it.limits.iter().any(|it| limits.is_looser_than(*it)),
            Kind::Read if !it.may_loosen => it.limits.iter().any(|it| limits.ignores(*it)),
            kind => kind == Kind::Unread,
        });
        limits.rest.named = statements;
        Ok(limits)
    }

    fn set(&mut self, limit: Limit) {
        match limit {
            Limit::Cases(count) => self.min_cases = count,
            Limit::Drop(share) => self.max_drop = share,
            Limit::Rounds(count) => self.max_rounds_per_day = count,
            Limit::OneAspect => self.rest.one_aspect = true,
        }
    }

    fn is_looser_than(&self, limit: Limit) -> bool {
        match limit {
            Limit::Cases(count) => count > self.min_cases,
            Limit::Drop(share) => share < self.max_drop,
            Limit::Rounds(count) => count < self.max_rounds_per_day,
            Limit::OneAspect => !self.rest.one_aspect,
        }
    }

    fn is_in_force(&self, limit: Limit) -> bool {
        [
            Limit::Cases(self.min_cases),
            Limit::Drop(self.max_drop),
            Limit::Rounds(self.max_rounds_per_day),
        ]
        .contains(&limit)
    }

    /// Whether a default stands where `limit` asks for less.
    fn ignores(&self, limit: Limit) -> bool {
        let default = Self::default();
        match limit {
            Limit::Cases(count) => count < self.min_cases && self.min_cases == default.min_cases,
            Limit::Drop(share) => share > self.max_drop && self.max_drop == default.max_drop,
            Limit::Rounds(count) => {
                count > self.max_rounds_per_day
                    && self.max_rounds_per_day == default.max_rounds_per_day
            }
            Limit::OneAspect => false,
        }
    }

    /// What a model checks an edit against.
    pub fn rules(&self) -> Rules<'_> {
        Rules {
            immutable: &self.immutable_rules,
            demands: &self.rest.demands,
            text: &self.rest.text,
        }
    }

    /// Whether the file says anything that a model should check an edit against.
    pub fn needs_check(&self) -> bool {
        self.has_rules() || !self.rest.text.is_empty()
    }

    /// Whether an edit could work against something that the file demands.
    pub(crate) fn has_rules(&self) -> bool {
        !self.immutable_rules.is_empty() || !self.rest.demands.is_empty()
    }

    /// The first limit in the `SOUL.md` under `root` that cannot be read. It holds unattended
    /// rounds back.
    pub(crate) fn unread(&self, root: &Path) -> Option<Error> {
        let first = self.rest.named.iter().find(|it| it.kind == Kind::Unread)?;
        Some(first.problem().in_file(fs::in_any_case(root, "SOUL.md")?))
    }

    /// Why no round may run on any day, if that is so.
    pub(crate) fn ban(&self) -> Option<String> {
        let place =
            self.rest.ban.as_ref().map_or_else(|| "the approved SOUL.md".into(), Statement::place);
        (self.max_rounds_per_day == 0).then(|| format!("{place} allows no rounds"))
    }

    /// What keeps unattended rounds from running until the file is changed.
    pub(crate) fn obstacle(&self) -> Option<String> {
        let unread = self.rest.named.iter().find(|it| it.kind == Kind::Unread);
        self.ban().or_else(|| Some(format!("{} holds unattended rounds back", unread?.place())))
    }

    /// Each line of that file that is not obeyed, up to a screenful.
    pub(crate) fn problems(&self, root: &Path) -> Vec<Error> {
        let file = self.rest.named.first().and_then(|_| fs::in_any_case(root, "SOUL.md"));
        let named = self.rest.named.iter().take(20);
        named.filter_map(|it| Some(it.problem().in_file(file.as_ref()?))).collect()
    }
}

impl Statement {
    fn place(&self) -> String {
        format!("SOUL.md, line {} (\"{}\")", self.line, shorten(&one_line(&self.text), 50))
    }

    fn problem(&self) -> Error {
        let applied = self.limits.iter().filter_map(|limit| match limit {
            Limit::Cases(count) => Some(format!("`min_cases: {count}`")),
            Limit::Drop(share) => Some(format!("`max_drop: {share}`")),
            Limit::Rounds(count) => Some(format!("`max_rounds_per_day: {count}`")),
            Limit::OneAspect => None,
        });
        let applied = applied.collect::<Vec<_>>().join(" and ");
        let what = match self.kind {
            Kind::Unread if !applied.is_empty() => &format!(
                "is applied as {applied}, but may say more, so unattended rounds are held back"
            ),
            Kind::BadKey => "does not give its key a usable value",
            Kind::Unread => "cannot be read as a limit, so unattended rounds are held back",
            Kind::Doubtful => "may be about something other than skills, so it is not applied",
            _ => {
                "is not applied, since only a key or a line under a self-optimization heading loosens a limit"
            }
        };
        let hint =
            format!("write it like {KEYS}, or put it in <!-- --> if it is no limit on skillopt");
        Error::invalid(format!("\"{}\" {what}", shorten(&one_line(&self.text), 70)))
            .at_line(self.line)
            .with_hint(hint)
    }
}

/// Every sentence, and those that demand something and are neither limits nor immutable rules.
fn statements(blocks: &[Block]) -> (Vec<Statement>, Vec<String>) {
    let (mut statements, mut demands) = (Vec::new(), Vec::new());
    // The ends of the sections that are ours, of immutable rules, of other bounds, and on skills.
    let [mut ours, mut fixed, mut bounds, mut skills] = [0; 4];
    // People head their own habits with "Self-improvement" too.
    let mut is_shared = false;
    for (at, block) in blocks.iter().enumerate() {
        let is_title = matches!(block.role, Role::Heading(_) | Role::Label)
            || block.text.ends_with([':', '：']);
        let (is_code, lead, mut follows_skills) =
            (block.is_code, block.lead.as_deref(), at < skills);
        for (line, text) in sentences(block) {
            let words = plain(&text);
            let is_placed = at < ours && at >= fixed && !(is_shared && subject::is_habit(&words));
            let place = Place { is_ours: is_placed, is_title, is_code, follows_skills, lead };
            let (kind, limits) = sentence::read(&text, place);
            follows_skills = at < skills || subject::names_skills(&words);
            let is_read = matches!(kind, Kind::Read | Kind::Key);
            let binds = at < bounds || lead.is_some() || rules::is_command(&text);
            let text = block.led(&text);
            if !is_read && !is_title && at >= fixed && binds {
                demands.push(text.clone());
            }
            let may_loosen = kind == Kind::Key || kind == Kind::Read && is_placed;
            if !is_title || kind == Kind::Unread || kind == Kind::BadKey || !limits.is_empty() {
                statements.push(Statement { line, text, kind, limits, may_loosen });
            }
        }
        // The file's own title does not make every section below it one of limits.
        let role = if block.role == Role::Heading(1) { Role::Heading(6) } else { block.role };
        let end = |role| at + 1 + rules::section_len(role, &blocks[at + 1..]);
        match () {
            () if !is_title => {}
            () if at >= fixed && rules::is_title(&block.text) => fixed = end(block.role),
            () if at >= ours && sentence::is_our_title(&block.text) => {
                let title = plain(&block.text);
                is_shared =
                    title.ends_with("improvement") && title.contains("self") || title == "自我改进";
                ours = end(role);
            }
            () if words::signs(&plain(&block.text)).0 == "K" => skills = end(role),
            () if at >= bounds && rules::is_title_of_bounds(&block.text) => bounds = end(role),
            () => {}
        }
    }
    (statements, demands)
}

/// A block's sentences, each with its line. A line ends one too, unless the next plainly goes on.
fn sentences(block: &Block) -> Vec<(usize, String)> {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.!?](?:\s|$)|[;。！？；]|<br ?/?>"));
    let mut found: Vec<(usize, String)> = Vec::new();
    let mut is_open = false;
    for (line, text) in (block.line..).zip(block.text.lines()) {
        let is_key = text.split_once([':', '=']).is_some_and(|(key, _)| !key.trim().contains(' '));
        let goes_on = text.starts_with(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit());
        for (at, part) in END.split(text).map(str::trim).enumerate() {
            match found.last_mut().filter(|_| at == 0 && is_open) {
                Some((_, open)) if goes_on && !is_key || open.ends_with([',', '，']) => {
                    open.extend([" ", part]);
                }
                _ if part.is_empty() => {}
                _ => found.push((line, part.into())),
            }
            is_open = !part.is_empty();
        }
    }
    found
}
