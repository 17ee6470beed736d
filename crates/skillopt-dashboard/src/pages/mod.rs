//! Fills each page's template. Nothing here writes to disk.

mod bots;
mod cases;
mod find;
mod findings;
mod overview;
mod round;
mod skill;
mod specs;

use std::ops::Range;

use serde_json::{Value, json};
use skillopt_core::view::{Record, RunningRound, SkillView};
use skillopt_core::{Error, Reason, Report, Result, SkillStatus, State};
use skillopt_store::text::{one_line, shell_word, shorten};

pub use self::cases::fingerprint;
use crate::engine::{Engine, Frame, PageBody};
use crate::filters::sentence;
use crate::label::Label;
use crate::links::{Links, Options, Place};
use crate::sources::{Present, Sources};

/// A long answer is cut in the middle to so many characters.
const TEXT_CHARS: usize = 6_000;
const PROBLEMS_SHOWN: usize = 20;
/// A page loads again after so many seconds while work is going on, and else after so many.
const BUSY_SECONDS: u32 = 2;
const IDLE_SECONDS: u32 = 60;

/// What every page is made with.
pub struct View<'a> {
    pub sources: &'a Sources,
    pub engine: &'a Engine,
    pub links: &'a Links,
    /// Whether pages may hold chat, or what models wrote about it.
    pub chat: bool,
}

impl View<'_> {
    /// The frame of the page at `place`, or of them all.
    pub fn frame(&self, present: Present, place: Option<&Place>) -> Frame {
        // Live, an empty section says how to fill it.
        let tabs = [
            ("Skills", Place::Overview, present.skills),
            ("Bots", Place::Bots, present.bots || self.links.is_live()),
            ("Spec runs", Place::Specs, present.specs || self.links.is_live()),
        ];
        let tabs = tabs.into_iter().filter(|tab| tab.2).map(|(name, own, _)| {
            let is_current = place.is_some_and(|place| place.section() == own);
            json!({"name": name, "link": self.links.to(&own), "is_current": is_current})
        });
        Frame { workspace: self.sources.name.clone(), tabs: tabs.collect(), ..Frame::default() }
    }

    /// `value`, if the page may hold chat.
    pub fn private<T>(&self, value: T) -> Option<T> {
        self.chat.then_some(value)
    }

    fn page_body(
        &self,
        place: &Place,
        title: String,
        template: &str,
        values: &Value,
    ) -> Result<PageBody> {
        Ok(PageBody {
            id: place.id(),
            title,
            html: self.engine.render(template, values)?,
            refresh: None,
        })
    }

    /// What the head of a skill's pages needs.
    fn skill_links(&self, name: &str) -> Value {
        json!({
            "name": name, "word": shell_word(name), "overview": self.links.to(&Place::Overview),
            "link": self.links.to(&Place::Skill(name.into())),
            "cases": self.links.to(&Place::Cases(name.into())),
        })
    }

    /// A skill's state, in the words of `skillopt status`. A hint may name a path.
    fn state(&self, row: &SkillStatus) -> Value {
        let note = Some(&row.note).filter(|note| **note != row.state.to_string());
        let next = row.next.as_ref().filter(|_| self.chat || row.state != State::Broken);
        json!({"label": Label::of_state(row.state), "note": note, "next": next})
    }

    fn round_link(&self, skill: &str, number: u32) -> String {
        self.links.to(&Place::Round(skill.into(), number))
    }

    /// Where a decision on `round` is sent.
    fn decision_link(&self, dossier: &SkillView<'_>, round: &Record<'_>) -> String {
        let options = Options { seen: Some(dossier.fingerprint(round)), ..Options::default() };
        self.links.with(&Place::Round(dossier.skill().name().into(), round.number), &options)
    }

    /// A round, as a list shows it.
    fn round_row(
        &self,
        skill: &str,
        Record { number, report, standing, .. }: &Record<'_>,
    ) -> Value {
        let about = match self.chat {
            true => report.hypothesis.clone(),
            false => report.diff.as_deref().and_then(crate::diff::gist),
        };
        let about = about.filter(|_| report.interval.is_some());
        json!({
            "skill": skill, "number": number, "link": self.round_link(skill, *number),
            "label": Label::of(*standing), "about": about.unwrap_or_else(|| self.summary(report)),
            "before": report.baseline_score, "after": report.candidate_score, "at": report.timestamp,
        })
    }

    fn running_row(&self, skill: &str, running: &RunningRound) -> Value {
        let label = if running.alive {
            Label::new("running", "busy")
        } else {
            Label::new("interrupted", "quiet")
        };
        json!({
            "skill": skill, "round": running.round, "link": self.round_link(skill, running.round),
            "label": label, "alive": running.alive, "since": running.since,
        })
    }

    /// A guard often refuses an edit for what it took from the chats, and may say what that was.
    fn hides_edit(&self, report: &Report) -> bool {
        !self.chat && report.reason == Reason::Guard
    }

    /// The verdict, in the words that the terminal and the log have.
    fn summary(&self, report: &Report) -> String {
        match report.summary.split_once(':') {
            Some((verdict, _)) if self.hides_edit(report) => format!("{verdict}."),
            _ => report.summary.clone(),
        }
    }

    /// A problem may quote the line that it is with.
    fn problems(&self, problems: &[Error]) -> Value {
        let shown = if self.chat { problems.len().min(PROBLEMS_SHOWN) } else { 0 };
        json!({"count": problems.len(), "shown": problems[..shown]})
    }

    /// The part of a list of `total` that `options` asks for, and the links to the other parts.
    fn paging(
        &self,
        place: &Place,
        options: &Options,
        total: usize,
        size: usize,
    ) -> (Range<usize>, Value) {
        let link =
            |page| self.links.with(place, &Options { page: Some(page), ..options.filters() });
        self.part(options.page, total, size, link)
    }

    fn part(
        &self,
        page: Option<usize>,
        total: usize,
        size: usize,
        link: impl Fn(usize) -> String,
    ) -> (Range<usize>, Value) {
        let pages = total.div_ceil(size).max(1);
        let page = page.unwrap_or(1).clamp(1, pages);
        let link =
            |page: usize| ((1..=pages).contains(&page) && self.links.is_live()).then(|| link(page));
        let range = (page - 1) * size..total.min(page * size);
        let values = json!({
            "first": range.start + 1, "last": range.end, "total": total,
            "previous": link(page - 1), "next": link(page + 1),
        });
        (range, values)
    }

    /// The size of a list's parts. A report has no other parts to link to.
    fn part_size(&self, live: usize, total: usize) -> usize {
        if self.links.is_live() { live } else { total.max(1) }
    }
}

/// The page that stands for one that cannot be shown, or for an action that failed.
pub fn trouble(
    engine: &Engine,
    title: &str,
    error: &Error,
    back: Option<String>,
) -> Result<PageBody> {
    let values = json!({
        "title": title, "message": sentence(error.cause()), "hint": error.hint(),
        "file": error.path().map(|path| path.to_string_lossy()), "line": error.line(), "back": back,
    });
    let html = engine.render("error.html", &values)?;
    Ok(PageBody { id: "trouble".into(), title: title.into(), html, refresh: None })
}

fn long(text: &str) -> String {
    shorten(text.trim(), TEXT_CHARS).into()
}

/// A request in one line and, if that is not all of it, in full.
fn gist(request: &str) -> (String, Option<String>) {
    let line: String = one_line(request).chars().take(160).collect();
    let is_whole = line == request.trim();
    (line, (!is_whole).then(|| long(request)))
}
