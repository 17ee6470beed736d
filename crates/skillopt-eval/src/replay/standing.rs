//! A host's instruction files, condensed for the replay of one step.

use std::collections::HashSet;

use skillopt_base::text::{estimate_tokens, words};

/// What they may take together.
pub(super) const STEP_TOKENS: usize = 1_000;

/// Keeps the paragraphs that have most in common with `skill`, each in its place.
pub(super) fn condense(files: &mut [(String, String)], skill: &str) {
    let wanted: HashSet<_> = words(skill).into_iter().collect();
    let relevance = |paragraph: &str| {
        let own: HashSet<_> = words(paragraph).into_iter().collect();
        own.intersection(&wanted).count() as f64 / (own.len() + 10) as f64
    };
    let mut ranked = Vec::new();
    for (file, (_, text)) in files.iter().enumerate() {
        let paragraphs = text.split("\n\n").enumerate();
        ranked.extend(paragraphs.map(|(at, it)| (relevance(it), estimate_tokens(it), (file, at))));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut room, mut kept) = (STEP_TOKENS, HashSet::new());
    for (_, size, place) in ranked {
        if size <= room {
            room -= size;
            kept.insert(place);
        }
    }
    for (file, (_, text)) in files.iter_mut().enumerate() {
        let paragraphs =
            text.split("\n\n").enumerate().filter(|(at, _)| kept.contains(&(file, *at)));
        *text = paragraphs.map(|(_, paragraph)| paragraph).collect::<Vec<_>>().join("\n\n");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_bears_on_the_skill_stays() {
        let filler = "The renderer draws segments in order.\n\n".repeat(200);
        let mut files = [("AGENTS.md".into(), format!("{filler}Sign each commit.\n\n{filler}"))];
        condense(&mut files, "Write a commit message for each change.");
        assert!(files[0].1.contains("Sign each commit."));
        assert!(estimate_tokens(&files[0].1) <= STEP_TOKENS * 11 / 10);
    }
}
