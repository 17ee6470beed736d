//! The start and the end of an output of any length, in bounded memory.

use std::collections::VecDeque;

use skillopt_store::text::shorten;

use crate::failure::without_colour;

pub(crate) struct Excerpt {
    /// For each end, in bytes.
    room: usize,
    head: String,
    tail: VecDeque<String>,
    tail_bytes: usize,
    lines_cut: usize,
}

impl Excerpt {
    pub fn new(room: usize) -> Self {
        Self { room, head: String::new(), tail: VecDeque::new(), tail_bytes: 0, lines_cut: 0 }
    }

    pub fn push(&mut self, line: &str) {
        let line = format!("{}\n", shorten(&without_colour(line), self.room));
        if self.head.len() < self.room {
            return self.head.push_str(&line);
        }
        self.tail_bytes += line.len();
        self.tail.push_back(line);
        while self.tail_bytes > self.room && self.tail.len() > 1 {
            self.tail_bytes -= self.tail.pop_front().map_or(0, |line| line.len());
            self.lines_cut += 1;
        }
    }

    pub fn text(self) -> String {
        let gap = (self.lines_cut > 0).then(|| format!("[… {} lines cut …]\n", self.lines_cut));
        [self.head].into_iter().chain(gap).chain(self.tail).collect()
    }
}

/// The first few of `paths`, for a sentence.
pub(crate) fn some_of(paths: &[String]) -> String {
    match paths.split_at_checked(3) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => paths.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_kept() {
        let mut excerpt = Excerpt::new(8);
        (100..200).for_each(|number| excerpt.push(&format!("\x1b[1m{number}")));
        assert_eq!(excerpt.text(), "100\n101\n[… 96 lines cut …]\n198\n199\n");
    }
}
