//! Draws true against reported score, one panel per rule, as SVG.

use std::fmt::Write;

const COLUMNS: usize = 3;
const PANEL: [f64; 2] = [300.0, 220.0];
/// The drawing area inside a panel: left, top, width, height.
const AREA: [f64; 4] = [36.0, 30.0, 246.0, 160.0];
const LEGEND: f64 = 30.0;
const SCORES: [f64; 2] = [0.2, 1.0];
const TRUE: &str = r##"fill="none" stroke="#0b63b5" stroke-width="2""##;
const REPORTED: &str =
    r##"fill="none" stroke="#d55e00" stroke-width="1.5" stroke-dasharray="4 3""##;

/// Each panel is a title and one `[true, reported]` per round.
pub fn svg(panels: &[(String, Vec<[f64; 2]>)]) -> Result<String, std::fmt::Error> {
    let width = PANEL[0] * COLUMNS as f64;
    let height = LEGEND + PANEL[1] * panels.len().div_ceil(COLUMNS) as f64;
    let mut out = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11">
<title>True and reported score by round, for each rule</title>
<rect width="{width}" height="{height}" fill="white"/>
<path d="M36 16h24" {TRUE}/><text x="66" y="20">true score</text>
<path d="M146 16h24" {REPORTED}/><text x="176" y="20">reported score</text>
<text x="290" y="20">by round</text>
"#
    );
    for (index, (title, scores)) in panels.iter().enumerate() {
        let x = PANEL[0] * (index % COLUMNS) as f64;
        let y = LEGEND + PANEL[1] * (index / COLUMNS) as f64;
        writeln!(out, r#"<g transform="translate({x} {y})">"#)?;
        panel(&mut out, title, scores)?;
        writeln!(out, "</g>")?;
    }
    Ok(out + "</svg>\n")
}

fn panel(out: &mut String, title: &str, scores: &[[f64; 2]]) -> std::fmt::Result {
    let [left, top, width, height] = AREA;
    let x = |round: usize| left + width * round as f64 / scores.len() as f64;
    let y = |score: f64| top + height * (SCORES[1] - score) / (SCORES[1] - SCORES[0]);
    writeln!(out, r#"<text x="{left}" y="18" font-size="12" font-weight="bold">{title}</text>"#)?;
    for score in [0.2, 0.4, 0.6, 0.8, 1.0] {
        let y = y(score);
        write!(out, r##"<path d="M{left} {y:.0}h{width}" stroke="#ddd"/>"##)?;
        writeln!(out, r#"<text x="14" y="{:.0}">{score:.1}</text>"#, y + 4.0)?;
    }
    for round in (0..=scores.len()).step_by(30) {
        let (x, y) = (x(round), top + height + 16.0);
        writeln!(out, r#"<text x="{x:.0}" y="{y}" text-anchor="middle">{round}</text>"#)?;
    }
    for (line, style) in [TRUE, REPORTED].into_iter().enumerate() {
        let point =
            |(at, score): (usize, &[f64; 2])| format!("{:.1},{:.1}", x(at + 1), y(score[line]));
        let points: Vec<String> = scores.iter().enumerate().map(point).collect();
        writeln!(out, r#"<polyline points="{}" {style}/>"#, points.join(" "))?;
    }
    Ok(())
}
