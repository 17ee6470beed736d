//! The geometry of the charts; `templates/charts.html` draws them. Positions across are in
//! percent, and positions down are in pixels.

mod scores;

use std::fmt::Write as _;

use chrono::{Days, NaiveDate};
use serde::Serialize;
use serde_json::{Value, json};
use skillopt_core::Rates;
use skillopt_core::view::{DAYS_SHOWN, Day, Mix};

use crate::filters::{SIGNALS, percent, reaction};
pub use scores::scores;

/// Keeps the markup short.
fn rounded(position: f64) -> f64 {
    (position * 100.0).round() / 100.0
}

/// The four reactions side by side.
#[derive(Debug, Serialize)]
pub struct Bar {
    success: f64,
    parts: Vec<Value>,
    words: String,
}

impl Bar {
    pub fn of_counts(mix: Mix) -> Option<Self> {
        let counts = [mix.praise, mix.satisfied, mix.follow_up_question, mix.negative];
        (mix.total() > 0).then(|| Self::of(counts.map(|count| count as f64 / mix.total() as f64)))
    }

    /// The shares behind the rates that rank a skill. Scores are +2, +1, 0 and -1.
    pub fn of_rates(Rates { success_rate, follow_up_rate, mean_signal, .. }: Rates) -> Self {
        let negative = 1.0 - success_rate - follow_up_rate;
        let praise = mean_signal + negative - success_rate;
        Self::of([praise, success_rate - praise, follow_up_rate, negative])
    }

    fn of(shares: [f64; 4]) -> Self {
        let (mut parts, mut words, mut x) = (Vec::new(), Vec::new(), 0.0);
        for (signal, share) in SIGNALS.into_iter().zip(shares).filter(|(_, share)| *share > 1e-4) {
            parts.push(json!({"signal": signal, "x": rounded(x), "width": rounded(share * 100.0)}));
            words.push(format!("{} {}", percent(share), reaction(Some(signal))));
            x += share * 100.0;
        }
        Self { success: (shares[0] + shares[1]).max(0.0), parts, words: words.join(", ") }
    }
}

/// A column of reactions for each day up to `last`, with the worst at the bottom.
pub fn days(days: &[Day], last: NaiveDate) -> Value {
    const STEP: usize = 8;
    const HEIGHT: usize = 26;
    let on = |at: usize| {
        let date = last.checked_sub_days(Days::new((DAYS_SHOWN - 1 - at) as u64));
        days.iter().find(|(day, _)| Some(*day) == date).map_or([0; 3], |(_, counts)| *counts)
    };
    let shown: Vec<_> = (0..DAYS_SHOWN).map(on).collect();
    let most = shown.iter().map(|counts| counts.iter().sum()).fold(4, usize::max);
    let mut paths = [const { String::new() }; 4];
    for (at, counts) in shown.iter().enumerate() {
        let top = |kinds: usize| (counts[..kinds].iter().sum::<usize>() * HEIGHT).div_ceil(most);
        // The last piece is a stub, for a day with no use.
        let edges = [0, top(1), top(2), top(3), 2];
        for (path, edge) in paths.iter_mut().zip(edges.windows(2)).filter(|(_, e)| e[0] < e[1]) {
            let _ = write!(path, "M{} {}h6v{}h-6z", at * STEP, HEIGHT - edge[1], edge[1] - edge[0]);
        }
    }
    let week = |days: &[[usize; 3]]| {
        let total: usize = days.iter().flatten().sum();
        format!("{} of {total}", days.iter().map(|[.., good]| good).sum::<usize>())
    };
    let (earlier, later) = shown.split_at(DAYS_SHOWN / 2);
    let words = format!(
        "{} went well in the last week, and {} in the week before",
        week(later),
        week(earlier)
    );
    json!({"width": DAYS_SHOWN * STEP - 2, "height": HEIGHT, "paths": paths, "words": words})
}

/// A measured change and its interval, on an axis with zero in the middle.
pub fn range(value: f64, [low, high]: [f64; 2]) -> Value {
    let reach = [low, value, high].into_iter().fold(0.1, |most, end| end.abs().max(most)) * 1.35;
    let x = [low, value, high].map(|change| rounded(50.0 + 50.0 * change / reach));
    let tone = match (low > 0.0, high < 0.0) {
        (true, _) => "good",
        (_, true) => "bad",
        _ => "quiet",
    };
    json!({"value": value, "low": low, "high": high, "x": x, "width": rounded(x[2] - x[0]), "tone": tone})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rates_give_back_the_mix_that_made_them() {
        let rates =
            json!({"success_rate": 0.5, "follow_up_rate": 0.3, "mean_signal": 0.4, "trouble": 0});
        let bar = Bar::of_rates(serde_json::from_value(rates).unwrap());
        assert_eq!(bar.words, "10% praised, 40% moved on, 30% asked for more, 20% corrected");
    }

    #[test]
    fn a_day_stands_in_its_own_column_and_an_older_one_in_none() {
        let last = NaiveDate::from_ymd_opt(2026, 3, 21).unwrap();
        let chart = days(&[(last - Days::new(14), [5, 5, 5]), (last, [2, 0, 2])], last);
        assert_eq!(
            [&chart["paths"][0], &chart["paths"][2]],
            ["M104 13h6v13h-6z", "M104 0h6v13h-6z"]
        );
        assert_eq!(
            chart["words"],
            "2 of 4 went well in the last week, and 0 of 0 in the week before"
        );
    }

    #[test]
    fn an_interval_that_touches_zero_proves_nothing() {
        let tones = [[0.01, 0.2], [0.0, 0.2], [-0.2, -0.01]]
            .map(|ends| range(ends[1], ends)["tone"].clone());
        assert_eq!(tones, ["good", "quiet", "bad"]);
    }
}
