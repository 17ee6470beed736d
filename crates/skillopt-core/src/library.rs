//! Advice on a workspace's skills as a whole. It changes nothing and calls no model.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use serde::Serialize;
use skillopt_store::text::{count, estimate_tokens, words};

use crate::listing::{Listed, Listing};
use crate::{ListingHost, Result, Workspace};

/// A skill is unused if its last case is so much older than the workspace's newest.
const UNUSED_AFTER: TimeDelta = TimeDelta::days(30);
/// Two descriptions compete if they are this much alike.
const COMPETES: f64 = 0.5;
const NAMES_SHOWN: usize = 8;
const PAIRS_SHOWN: usize = 5;

/// Something that keeps skills from loading when they should, or that costs tokens for nothing.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LibraryAdvice {
    /// What is so.
    pub finding: String,
    /// What to do about it.
    pub fix: String,
}

fn advice(finding: String, fix: &str) -> LibraryAdvice {
    LibraryAdvice { finding, fix: fix.into() }
}

fn named(skills: &[&Listed]) -> String {
    let names: Vec<_> = skills.iter().take(NAMES_SHOWN).map(|it| it.name.as_str()).collect();
    let more = skills.len() - names.len();
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

impl Workspace {
    /// The list of skills that its agent chooses from. Without a `host`, that is the one which the
    /// config names, else the one whose folder this is, else that of its newest chats.
    pub fn listing(&self, host: Option<ListingHost>) -> Listing {
        let skills = self.skills().skills;
        let in_path = || {
            let mut hidden =
                self.root().iter().rev().take(2).filter_map(|it| it.to_str()?.strip_prefix('.'));
            hidden.find_map(|name| name.replace("claude", "claude-code").parse().ok())
        };
        let of_chats = || {
            let newest = self
                .owners()
                .skills
                .into_iter()
                .flat_map(|it| it.newest_cases(1).unwrap_or_default());
            newest.max_by_key(|case| case.timestamp)?.extra.get("host")?.as_str()?.parse().ok()
        };
        let host = host.or(self.config.descriptions.host).or_else(in_path).or_else(of_chats);
        Listing::of(host.unwrap_or_default(), &skills)
    }

    /// Which descriptions the host cuts, which skills lie unused, and which compete.
    pub fn library_advice(&self) -> Result<Vec<LibraryAdvice>> {
        let listing = self.listing(None);
        let (host, listed, mut all) = (listing.host(), listing.skills(), Vec::new());
        let (dropped, cut): (Vec<_>, Vec<_>) =
            listed.iter().filter(|it| it.is_cut).partition(|it| it.description.is_empty());
        if !dropped.is_empty() {
            let fix = match host {
                ListingHost::Codex => {
                    "set `omit_skill_descriptions = false` under [features] in Codex's config.toml, and \
                    `host = \"codex-descriptions\"` under [descriptions] in skillopt.toml"
                }
                _ => "remove the skills that you do not use, or shorten the longest descriptions",
            };
            let some = count(dropped.len(), "skill");
            all.push(advice(
                format!("{host} shows its agent no description of {some}: {}", named(&dropped)),
                fix,
            ));
        }
        if let Some(longest) = cut.iter().map(|it| it.description.chars().count()).max() {
            let some = count(cut.len(), "description");
            let finding =
                format!("{host} cuts {some} at about {longest} characters: {}", named(&cut));
            all.push(advice(finding, "say first when the skill is to be used"));
        }
        let unused = self.unused(&listed)?;
        if !unused.is_empty() {
            let tokens: usize = unused.iter().map(|it| estimate_tokens(&it.text)).sum();
            let (some, days) = (count(unused.len(), "skill"), UNUSED_AFTER.num_days());
            let finding = format!(
                "no chat of the last {days} days used {some}, whose lines cost {tokens} tokens on every turn: {}",
                named(&unused)
            );
            all.push(advice(
                finding,
                "remove them, or look in `skillopt findings` for requests that they missed",
            ));
        }
        for [first, second] in rivals(listing.entries()).into_iter().take(PAIRS_SHOWN) {
            let finding = format!(
                "{first} and {second} are described alike, and compete for the same requests"
            );
            all.push(advice(
                finding,
                "merge them, or have each description say when the other is meant",
            ));
        }
        Ok(all)
    }

    /// None, unless the chats reach back far enough to tell. An excluded skill's use is not known.
    fn unused<'l>(&self, listed: &'l [Listed]) -> Result<Vec<&'l Listed>> {
        let (mut last_use, mut times) = (HashMap::new(), Vec::new());
        for skill in self.owners().skills.iter().filter(|it| !self.excludes(it)) {
            let own: Vec<_> =
                skill.skim_cases()?.cases.iter().filter_map(|case| case.timestamp).collect();
            last_use.insert(skill.name().to_owned(), own.iter().max().copied());
            times.extend(own);
        }
        let since = times.iter().max().map(|newest| *newest - UNUSED_AFTER);
        let can_tell = times.iter().any(|time| Some(*time) <= since);
        Ok(listed
            .iter()
            .filter(|it| can_tell && last_use.get(&it.name).is_some_and(|last| *last < since))
            .collect())
    }
}

/// Tells how alike texts are by their words, of which a rare one counts for more.
pub(crate) struct Likeness(Vec<HashMap<String, f64>>);

impl Likeness {
    pub fn among<'t>(texts: impl IntoIterator<Item = &'t str>) -> Self {
        let texts: Vec<HashSet<_>> =
            texts.into_iter().map(|text| words(text).into_iter().collect()).collect();
        let mut spread = HashMap::<_, f64>::new();
        texts.iter().flatten().for_each(|word| *spread.entry(word).or_default() += 1.0);
        let weights = |text: &HashSet<String>| {
            let rarity = |word: &String| (1.0 + texts.len() as f64 / spread[word]).ln();
            let length = text.iter().map(|word| rarity(word).powi(2)).sum::<f64>().sqrt();
            text.iter().map(|word| (word.clone(), rarity(word) / length)).collect()
        };
        Self(texts.iter().map(weights).collect())
    }

    /// From 0 to 1, for the texts with these indices. It is rounded, so that equal texts tie.
    pub fn of(&self, a: usize, b: usize) -> f64 {
        let shared =
            self.0[a].iter().filter_map(|(word, weight)| Some(weight * self.0[b].get(word)?));
        (shared.sum::<f64>() * 1e6).round() / 1e6
    }
}

/// The pairs of skills that are described alike, the most alike first.
fn rivals(entries: &[(String, String)]) -> Vec<[&str; 2]> {
    let likeness = Likeness::among(entries.iter().map(|(_, words)| words.as_str()));
    let pairs = (0..entries.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    let mut alike: Vec<_> =
        pairs.map(|(a, b)| (likeness.of(a, b), a, b)).filter(|it| it.0 >= COMPETES).collect();
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    alike.into_iter().map(|(_, a, b)| [&*entries[a].0, &*entries[b].0]).collect()
}
