//! Our one line among the user's. Taking it out gives back the text that it was put into.

use std::ops::Range;

const ENDS: [char; 2] = ['\r', '\n'];

/// The line end that `text` uses.
pub fn line_end(text: &str) -> &'static str {
    ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n")
}

/// Each line without its end, and where it stands with it.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = Some(&text[start..]).filter(|rest| !rest.is_empty())?;
        let (line, after) = rest.split_at(rest.find(ENDS).unwrap_or(rest.len()));
        let length = line.len() + if after.starts_with("\r\n") { 2 } else { after.len().min(1) };
        start += length;
        Some((line, start - length..start))
    })
}

/// Adds `line` at `at`, which is the start of a line or the end of the text.
pub fn insert(text: &str, at: usize, line: &str) -> String {
    let ((above, below), end) = (text.split_at(at), line_end(text));
    if above.is_empty() || above.ends_with(ENDS) {
        [above, line, end, below].concat()
    } else {
        // A text that had no final line end still has none.
        [above, end, line].concat()
    }
}

/// `text` without the line at `span`.
pub fn cut(text: &str, span: Range<usize>) -> String {
    let mut above = &text[..span.start];
    if !text[..span.end].ends_with(ENDS) {
        above = above.strip_suffix(line_end(text)).or(above.strip_suffix(ENDS)).unwrap_or(above);
    }
    [above, &text[span.end..]].concat()
}

/// Puts `line` in the place of the first that has `mark`, and takes out all others that have it.
/// `None` if there is none.
pub fn replace(text: &str, mark: &str, line: Option<&str>) -> Option<String> {
    let found: Vec<_> = lines(text).filter(|(old, _)| old.contains(mark)).collect();
    let mut text = Some(text.to_owned()).filter(|_| !found.is_empty())?;
    for (number, (old, span)) in found.into_iter().enumerate().rev() {
        match line.filter(|_| number == 0) {
            Some(line) => text.replace_range(span.start..span.start + old.len(), line),
            None => text = cut(&text, span),
        }
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_come_out_in_any_order_and_leave_no_trace() {
        for text in ["", "\n", "a", "a\n", "a\r\nb", "a\r\nb\n", "a\n\n\n", "a\rb", "a\nb\r"] {
            let one = insert(text, text.len(), "x #1");
            let both = insert(&one, one.len(), "y #2");
            for [first, second] in [["#1", "#2"], ["#2", "#1"]] {
                let rest = replace(&both, first, None).unwrap();
                assert_eq!(replace(&rest, second, None).unwrap(), text, "{both:?}");
            }
        }
    }

    #[test]
    fn a_line_that_was_copied_is_there_once_afterwards() {
        let new = replace("old #1\r\nkeep\r\nold #1\r\n", "#1", Some("new #1"));
        assert_eq!(new.unwrap(), "new #1\r\nkeep\r\n");
    }
}
