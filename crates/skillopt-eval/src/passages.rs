//! Picks the passages of instruction files that bear on a subject.

use std::collections::{BTreeSet, HashMap};

use skillopt_store::text::{estimate_tokens, words};

struct Paragraph<'a> {
    file: usize,
    /// The paragraph that holds the nearest heading above.
    heading: Option<usize>,
    text: &'a str,
    /// Its own and its heading's.
    words: BTreeSet<String>,
}

/// Keeps so many `tokens` of the paragraphs that have most in common with `subject`, each in its
/// place and under its heading. A word that many paragraphs have says little.
pub fn condense(files: &mut [(String, String)], subject: &str, tokens: usize) {
    let mut paragraphs = Vec::new();
    for (file, (_, text)) in files.iter().enumerate() {
        let mut heading = None;
        for text in blocks(text) {
            heading = if text.starts_with('#') { Some(paragraphs.len()) } else { heading };
            let above = heading.and_then(|at| paragraphs.get(at)).map(|it: &Paragraph<'_>| it.text);
            let words = [text].into_iter().chain(above).flat_map(words).collect();
            paragraphs.push(Paragraph { file, heading, text, words });
        }
    }
    let mut spread: HashMap<_, _> = words(subject).into_iter().map(|word| (word, 0.0)).collect();
    for word in paragraphs.iter().flat_map(|it| &it.words) {
        spread.get_mut(word).into_iter().for_each(|paragraphs| *paragraphs += 1.0);
    }
    let rarity = |among: &f64| (paragraphs.len() as f64 / among).ln().powi(2);
    let relevance = |it: &Paragraph<'_>| {
        let shared = it.words.iter().filter_map(|word| spread.get(word));
        shared.map(rarity).sum::<f64>() / (it.words.len() + 20) as f64
    };
    let mut ranked: Vec<_> = paragraphs.iter().map(relevance).enumerate().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));

    let is_whole = paragraphs.iter().map(|it| estimate_tokens(it.text)).sum::<usize>() <= tokens;
    let (mut room, mut kept) = (tokens, BTreeSet::new());
    let is_heading = |text: &str| text.starts_with('#') && !text.trim().contains('\n');
    for (at, _) in ranked
        .into_iter()
        .filter(|&(at, shared)| is_whole || (shared > 0.0 && !is_heading(paragraphs[at].text)))
    {
        let both = [at].into_iter().chain(paragraphs[at].heading);
        let new: BTreeSet<_> = both.filter(|it| !kept.contains(it)).collect();
        let size: usize = new.iter().map(|&it| estimate_tokens(paragraphs[it].text)).sum();
        if size <= room {
            room -= size;
            kept.extend(new);
        }
    }
    let of_file = |file| {
        let own = kept.iter().map(|&at| &paragraphs[at]).filter(|it| it.file == file);
        own.map(|it| it.text).collect::<Vec<_>>().join("\n\n")
    };
    let texts: Vec<_> = (0..files.len()).map(of_file).collect();
    files.iter_mut().zip(texts).for_each(|((_, text), condensed)| *text = condensed);
}

/// The parts of a text between blank lines, except for those within fenced code.
fn blocks(text: &str) -> Vec<&str> {
    let (mut blocks, mut start) = (Vec::new(), 0);
    for (end, gap) in text.match_indices("\n\n") {
        if text[start..end].matches("```").count().is_multiple_of(2) {
            blocks.push(&text[start..end]);
            start = end + gap.len();
        }
    }
    blocks.push(&text[start..]);
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_bears_on_the_skill_stays() {
        let filler = "The renderer draws segments in order.\n\n".repeat(200);
        let mut files =
            [("AGENTS.md".into(), format!("{filler}## Git\n\nSign each commit.\n\n{filler}"))];
        condense(&mut files, "Write a commit message for each change.", 1_000);
        assert!(files[0].1.contains("## Git\n\nSign each commit."));
        assert!(estimate_tokens(&files[0].1) <= 1_100);
    }
}
