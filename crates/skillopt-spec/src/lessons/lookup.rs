//! Finds the lessons that fit a failure: by category and error type, then by similarity.

use chrono::Utc;
use rusqlite::Connection;
use serde::Serialize;
use skillopt_store::Result;
use skillopt_store::text::fold;

use super::store::fetch;
use super::{GENERAL, Lesson, Lessons, Standing};
use crate::Signature;
use crate::failure::Sketch;

/// So many lessons of each standing are read and compared in full, after their sketches are ranked.
const SHORTLIST: usize = 100;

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
