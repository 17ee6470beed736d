//! Finds the lessons that fit a failure: by category and error type, then by similarity.

use std::collections::HashSet;

use chrono::Utc;
use rusqlite::Connection;
use serde::Serialize;
use skillopt_store::Result;
use skillopt_store::text::{fold, is_han, words};

use super::store::{fetch, lesson};
use super::{GENERAL, Lesson, Lessons, Standing};
use crate::failure::Sketch;
use crate::{Signature, pattern};

/// So many lessons of each standing are read and compared in full, after their sketches are ranked.
const SHORTLIST: usize = 100;
/// So many are given before the work begins.
const UP_FRONT: usize = 5;

/// A lesson, and how well it fits a failure.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// From 0 to 1.
    pub similarity: f64,
    /// The lesson.
    pub lesson: Lesson,
}

impl Lessons {
    /// The lessons that are most like `signature`, best first. Retired ones are left out, and so
    /// are those of other categories.
    pub fn similar(&self, signature: &Signature, category: &str) -> Result<Vec<Match>> {
        let category = fold(category);
        let mut matches = self.attempt(|db| {
            // One transaction takes the file's lock once, not for each row.
            let _reading = db.unchecked_transaction()?;
            let mut matches = Vec::new();
            for status in [Standing::Active, Standing::Probation] {
                for number in shortlist(db, signature, &category, status)? {
                    matches.extend(fetch(db, number)?.map(|lesson| Match {
                        similarity: signature.similarity(&lesson.error_signature),
                        lesson,
                    }));
                }
            }
            Ok(matches)
        })?;
        let now = Utc::now();
        matches.retain(|found| found.similarity > 0.0);
        matches.sort_by(|a, b| {
            let by_weight = || b.lesson.weight(now).total_cmp(&a.lesson.weight(now));
            b.similarity.total_cmp(&a.similarity).then_with(by_weight)
        });
        Ok(matches)
    }

    /// The few active lessons that may concern `work`, best first: those of its category,
    /// and those that share a telling word with it. The project has files with these `endings`.
    pub(crate) fn fitting(
        &self,
        work: &str,
        category: &str,
        endings: &HashSet<&str>,
    ) -> Result<Vec<Lesson>> {
        let sql =
            "SELECT * FROM lessons WHERE status = 'active' AND (?1 = ?2 OR category IN (?1, ?2))
                   ORDER BY hit_count DESC LIMIT 1000";
        let all: Vec<_> =
            self.attempt(|db| db.prepare(sql)?.query_map([category, GENERAL], lesson)?.collect())?;
        let work = telling_words(work);
        let fit = |it: Lesson| {
            let own: &[&str] = match it.error_signature.language.as_str() {
                "python" => &["py"],
                "rust" => &["rs"],
                "go" => &["go"],
                "js" => &["js", "mjs", "cjs", "jsx", "ts", "tsx"],
                _ => &[],
            };
            let said = telling_words(&format!(
                "{} {} {}",
                it.source_spec, it.trigger_context, it.solution
            ));
            let fit = said.intersection(&work).count()
                + usize::from(it.category == category && it.category != GENERAL);
            (fit > 0 && (own.is_empty() || own.iter().any(|it| endings.contains(it))))
                .then_some((fit, it))
        };
        let mut fits: Vec<_> = all.into_iter().filter_map(fit).collect();
        fits.sort_by_key(|(fit, _)| std::cmp::Reverse(*fit));
        Ok(fits.into_iter().take(UP_FRONT).map(|(_, lesson)| lesson).collect())
    }
}

/// The longer words that not every spec has, without their endings, and pairs of Chinese characters.
fn telling_words(text: &str) -> HashSet<String> {
    let is_common = pattern!(
        r"^(?:retur|with|when|that|this|from|test|must|shoul|befor|after|each|than|then|into|error|raise|value|have|does|only|chang)"
    );
    let all = words(text);
    let long = all.iter().filter(|it| it.chars().count() > 3 && !is_common.is_match(it));
    let pairs = all.windows(2).map(<[String]>::concat).filter(|it| it.chars().all(is_han));
    long.map(|it| it.trim_end_matches('s').chars().take(6).collect()).chain(pairs).collect()
}

/// Reads nothing but the index.
fn shortlist(
    db: &Connection,
    signature: &Signature,
    category: &str,
    status: Standing,
) -> rusqlite::Result<Vec<i64>> {
    let sql =
        "SELECT id, keyword_sketch, shape_sketch FROM lessons WHERE error_type = ? AND status = ?";
    let mut values = vec![signature.error_type.as_str(), status.name()];
    let mut query = if category == GENERAL {
        db.prepare(sql)?
    } else {
        values.extend([category, GENERAL]);
        db.prepare(&format!("{sql} AND category IN (?, ?)"))?
    };
    let estimate = signature.estimator();
    let ranked = query.query_map(rusqlite::params_from_iter(values), |row| {
        Ok((estimate(Sketch { keyword: row.get(1)?, shape: row.get(2)? }), row.get(0)?))
    })?;
    let mut ranked: Vec<(f64, i64)> = ranked.collect::<Result<_, _>>()?;
    if ranked.len() > SHORTLIST {
        ranked.select_nth_unstable_by(SHORTLIST, |a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    }
    Ok(ranked.into_iter().take(SHORTLIST).map(|(_, number)| number).collect())
}
