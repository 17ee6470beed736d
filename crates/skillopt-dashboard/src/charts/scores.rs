//! A skill's score over time. Points are evenly spaced, since rounds come in bursts.

use serde::Serialize;
use skillopt_core::view::{Moment, Point, Standing};

use super::rounded;
use crate::filters::day;
use crate::label::Label;

const HEIGHT: f64 = 220.0;
/// Above the top line, for a value's label.
const HEADROOM: f64 = 18.0;
/// Marks without a score have a row of their own, so far under the axis.
const UNSCORED_ROW: f64 = 22.0;
/// So many labels fit across a desk's screen, and so many across a phone's.
const LABELS: [usize; 2] = [14, 5];

#[derive(Serialize)]
pub struct Chart {
    height: f64,
    /// Where the lowest marks stand.
    foot: f64,
    ticks: Vec<Tick>,
    target: Option<Tick>,
    runs: Vec<Run>,
    slots: Vec<Slot>,
    keys: Vec<Mark>,
    /// Whether a phone has no room for the values and the marks at full size.
    is_crowded: bool,
    words: String,
}

#[derive(Serialize)]
struct Tick {
    value: f64,
    y: f64,
}

/// Scores that can be compared with each other, as the corners of a line and of its band.
#[derive(Serialize)]
struct Run {
    line: String,
    band: String,
}

#[derive(Clone, PartialEq, Serialize)]
struct Mark {
    shape: &'static str,
    tone: &'static str,
    word: String,
}

#[derive(Serialize)]
struct Slot {
    x: f64,
    /// Of the mark: on the line, at a tried edit's score, or under the axis if nothing was scored.
    y: f64,
    live: Option<f64>,
    /// The interval of a point that has no neighbour to make a band with.
    whisker: Option<[f64; 2]>,
    value: Option<f64>,
    is_rescaled: bool,
    label: Option<String>,
    date: Option<String>,
    is_minor: bool,
    link: Option<String>,
    words: String,
    #[serde(flatten)]
    mark: Mark,
}

/// Covers whole steps of `step` tenths.
struct Scale {
    tenths: [usize; 2],
    step: usize,
    points: usize,
}

impl Scale {
    fn around(values: &[f64], points: usize) -> Self {
        let low = values.iter().fold(1.0, |low, value| value.min(low)).max(0.0);
        let high = values.iter().fold(0.0, |high, value| value.max(high)).min(1.0);
        let step = if high - low > 0.5 { 2 } else { 1 };
        let steps = |value: f64| value * 10.0 / step as f64;
        // Never so close that noise looks like a leap.
        let low = (steps(low - 0.02).floor() as usize * step).min(7);
        let high = (steps(high).ceil() as usize * step).max(low + 3).next_multiple_of(step).min(10);
        Self { tenths: [low, high], step, points }
    }

    fn x(&self, at: usize) -> f64 {
        rounded((at as f64 + 0.5) * 100.0 / self.points as f64)
    }

    fn y(&self, value: f64) -> f64 {
        let [low, high] = self.tenths.map(|tenths| tenths as f64 / 10.0);
        rounded(HEIGHT - (HEIGHT - HEADROOM) * ((value - low) / (high - low)).clamp(0.0, 1.0))
    }

    fn tick(&self, value: f64) -> Tick {
        Tick { value, y: self.y(value) }
    }
}

/// The chart of `points`, unless none has a score. `link` gives a round's address.
pub fn scores(
    points: &[Point],
    target: Option<f64>,
    link: impl Fn(u32) -> String,
) -> Option<Chart> {
    let levels: Vec<_> = points.iter().filter_map(|point| point.live).collect();
    let (first, last) = (levels.first()?.score, levels.last()?.score);
    let ends = levels.iter().flat_map(|level| level.interval.unwrap_or([level.score; 2]));
    let values: Vec<_> = ends.chain(points.iter().filter_map(|p| p.tried)).chain(target).collect();
    let scale = Scale::around(&values, points.len());

    let mut slots: Vec<_> =
        (0..points.len()).map(|at| slot(&points[at], at, &scale, &link)).collect();
    thin_out(&mut slots);
    let scored: Vec<_> = (0..points.len()).filter_map(|at| Some((at, points[at].live?))).collect();
    let mut runs = Vec::new();
    for run in scored.chunk_by(|_, (next, _)| !points[*next].is_rescaled) {
        if let [(at, alone)] = run {
            slots[*at].whisker = alone.interval.map(|ends| ends.map(|end| scale.y(end)));
        }
        let edge = |side: Option<usize>| {
            let scale = &scale;
            run.iter().map(move |(at, level)| {
                let value = level.interval.zip(side).map_or(level.score, |(ends, side)| ends[side]);
                format!("{},{} ", scale.x(*at), scale.y(value))
            })
        };
        runs.push(Run {
            line: edge(None).collect(),
            band: edge(Some(1)).chain(edge(Some(0)).rev()).collect(),
        });
    }
    let mut keys: Vec<Mark> = Vec::new();
    for Slot { mark, .. } in slots.iter().filter(|slot| slot.mark.shape != "dot") {
        if !keys.contains(mark) {
            keys.push(mark.clone());
        }
    }
    let tenths = (scale.tenths[0]..=scale.tenths[1]).step_by(scale.step);
    Some(Chart {
        height: HEIGHT,
        foot: slots.iter().fold(HEIGHT, |foot, slot| foot.max(slot.y)),
        ticks: tenths.map(|tenths| scale.tick(tenths as f64 / 10.0)).collect(),
        target: target.map(|target| scale.tick(target)),
        is_crowded: points.len() > 12,
        words: format!(
            "The score went from {first:.2} to {last:.2}. The table of rounds has each step."
        ),
        runs,
        slots,
        keys,
    })
}

fn slot(point: &Point, at: usize, scale: &Scale, link: impl Fn(u32) -> String) -> Slot {
    let (round, label, mark) = describe(point);
    let score = point.live.map(|level| level.score);
    let mut words = round.map_or(String::new(), |round| format!("Round {round}, "));
    words += &format!("{}, {}.", mark.word, day(point.at));
    words.extend(point.tried.map(|tried| format!(" The edit scored {tried:.2}.")));
    words.extend(score.map(|score| format!(" Live version: {score:.2}")));
    let interval = point.live.and_then(|level| level.interval);
    words.extend(interval.map(|[low, high]| format!(", likely {low:.2} to {high:.2}")));
    let is_notable =
        (mark.shape == "tick" && scale.points <= 24) || at == 0 || at + 1 == scale.points;
    Slot {
        x: scale.x(at),
        y: point.tried.or(score).map_or(HEIGHT + UNSCORED_ROW, |value| scale.y(value)),
        live: score.map(|score| scale.y(score)),
        whisker: None,
        value: score.filter(|_| is_notable && point.tried.is_none()),
        is_rescaled: point.is_rescaled,
        label: Some(if at == 0 && label.is_empty() { "start".into() } else { label }),
        date: Some(day(point.at)),
        is_minor: false,
        link: round.map(link),
        words,
        mark,
    }
}

/// A point's round, its label on the axis, and its mark.
fn describe(point: &Point) -> (Option<u32>, String, Mark) {
    let mark = |shape, standing| {
        let Label { word, tone } = Label::of(standing);
        Mark { shape, tone, word }
    };
    match point.moment {
        Moment::Measured => {
            (None, String::new(), Mark { shape: "dot", tone: "good", word: "measured".into() })
        }
        Moment::Rewritten => (
            None,
            "rewrite".into(),
            Mark { shape: "square", tone: "busy", word: "rewritten outside skillopt".into() },
        ),
        Moment::Accepted(round) => (Some(round), format!("#{round}"), mark("tick", Standing::Kept)),
        Moment::Undone(round) => {
            (Some(round), format!("undo #{round}"), mark("back", Standing::Undone))
        }
        Moment::Round(round, standing) => {
            let mark = match standing {
                Standing::Kept | Standing::Accepted | Standing::Undone if point.tried.is_none() => {
                    mark("tick", Standing::Kept)
                }
                Standing::RolledBack | Standing::Rejected => mark("cross", standing),
                Standing::Failed | Standing::Skipped | Standing::Outdated => mark("dash", standing),
                _ => mark("diamond", Standing::Staged),
            };
            (Some(round), format!("#{round}"), mark)
        }
    }
}

/// Leaves as many labels as fit, and no date that repeats the one before.
fn thin_out(slots: &mut [Slot]) {
    let every = slots.len().div_ceil(LABELS[0]);
    let on_phones = slots.len().div_ceil(LABELS[1]).next_multiple_of(every);
    let mut last = None;
    for (at, slot) in slots.iter_mut().enumerate() {
        slot.is_minor = at % on_phones != 0;
        if at % every != 0 {
            (slot.label, slot.date) = (None, None);
        } else if slot.date == last {
            slot.date = None;
        } else {
            last.clone_from(&slot.date);
        }
    }
}

#[cfg(test)]
mod tests {
    use skillopt_core::view::Level;

    use super::*;

    fn point(standing: Standing, live: Option<f64>, tried: Option<f64>) -> Point {
        let live = live.map(|score| Level { score, interval: Some([score - 0.1, score + 0.1]) });
        let moment = Moment::Round(1, standing);
        Point { at: chrono::DateTime::UNIX_EPOCH, moment, live, tried, is_rescaled: false }
    }

    #[test]
    fn a_kept_edit_is_on_the_line_and_one_that_lost_is_at_its_own_score() {
        let points = [
            point(Standing::Kept, Some(0.7), None),
            point(Standing::RolledBack, Some(0.7), Some(0.4)),
            point(Standing::Failed, None, None),
        ];
        let Chart { slots, ticks, .. } = scores(&points, None, |_| String::new()).unwrap();
        let at = |value: f64| ticks.iter().find(|tick| tick.value == value).unwrap().y;
        let marks: Vec<_> = slots.iter().map(|slot| (slot.mark.shape, slot.y)).collect();
        assert_eq!(marks, [("tick", at(0.7)), ("cross", at(0.4)), ("dash", HEIGHT + UNSCORED_ROW)]);
        assert!(scores(&points[2..], None, |_| String::new()).is_none());
    }

    #[test]
    fn no_line_joins_scores_under_different_metrics() {
        let kept = point(Standing::Kept, Some(0.5), None);
        let chart =
            scores(&[kept, kept, Point { is_rescaled: true, ..kept }], None, |_| String::new())
                .unwrap();
        let corners: Vec<_> = chart.runs.iter().map(|run| run.line.matches(',').count()).collect();
        assert_eq!(corners, [2, 1]);
        assert!(chart.slots[2].whisker.is_some());
    }

    #[test]
    fn the_axis_covers_every_value() {
        for values in [[0.0, 0.0], [1.0, 1.0], [0.0, 1.0], [0.31, 0.93], [0.55, 0.56]] {
            let [low, high] = Scale::around(&values, 1).tenths.map(|tenths| tenths as f64 / 10.0);
            assert!(low <= values[0] && values[1] <= high && high - low > 0.29, "{values:?}");
        }
    }
}
