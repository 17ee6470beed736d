//! The fields of the frontmatter that decide when a skill loads. Each is read by itself, since hosts
//! also take a frontmatter that is not valid YAML.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;
use skillopt_eval::guard::{Candidate, Change};
use skillopt_store::text::one_line;

use super::Document;

/// Limit: A new description is no longer, as the Agent Skills format demands.
const MAX_DESCRIPTION_CHARS: usize = 1_024;

fn scalar(source: &str) -> Option<String> {
    serde_saphyr::from_str::<HashMap<String, String>>(&format!("key:{source}")).ok()?.remove("key")
}

impl Document {
    /// Where a field's value stands, from its colon to its last word, without a comment after it.
    fn value_range(&self, key: &str) -> Option<Range<usize>> {
        let front = self.outline.frontmatter.clone();
        let label = format!("\n{key}:");
        let start = front.start + self.text[front.clone()].find(&label)? + label.len();
        let mut lines = self.text[start..front.end].split_inclusive('\n');
        let first = lines.next().unwrap_or_default();
        let more = lines.take_while(|line| line.starts_with([' ', '\t', '\r', '\n']));
        let length = first.len() + more.map(str::len).sum::<usize>();
        let source = self.text[start..start + length].trim_end();
        let value = scalar(source);
        let mut comments = source.match_indices(" #").map(|(at, _)| source[..at].trim_end());
        let bare = comments.find(|bare| value.is_some() && scalar(bare) == value);
        Some(start..start + bare.unwrap_or(source).len())
    }

    /// A field's text, which is empty if there is no such field.
    pub(crate) fn field(&self, key: &str) -> String {
        let source = self.value_range(key).map_or("", |range| &self.text[range]);
        scalar(source).unwrap_or_else(|| source.into()).trim().into()
    }

    /// Whether its frontmatter keeps the agent from loading it unasked.
    pub(crate) fn is_called_by_hand(&self) -> bool {
        self.field("disable-model-invocation") == "true"
    }

    /// Whether it has nanobot put it into every prompt.
    pub(crate) fn is_always_loaded(&self) -> bool {
        let front = self.text()[self.outline().frontmatter.clone()].trim();
        let yaml = front.trim_start_matches("---").trim_end_matches("---");
        let Ok(fields) = serde_saphyr::from_str::<Value>(yaml) else {
            // Many descriptions have a colon that YAML does not allow.
            return yaml.lines().any(|line| line.trim_end() == "always: true");
        };
        let quoted = fields["metadata"].as_str().and_then(|json| serde_json::from_str(json).ok());
        let metadata: &Value = quoted.as_ref().unwrap_or(&fields["metadata"]);
        let own = metadata.get("nanobot").unwrap_or(&metadata["openclaw"]);
        fields["always"] == true || own["always"] == true
    }

    /// The `description` in its frontmatter.
    pub fn description(&self) -> String {
        self.field("description")
    }

    /// The same text with another description, and every other byte as it was. The error says why
    /// hosts would not take it.
    pub fn with_description(&self, words: &str) -> Result<Self, String> {
        let words = one_line(words);
        let range =
            self.value_range("description").ok_or("the skill has no `description` to change")?;
        if !(1..=MAX_DESCRIPTION_CHARS).contains(&words.chars().count()) {
            return Err(format!("a description has 1 to {MAX_DESCRIPTION_CHARS} characters"));
        } else if words.contains(['<', '>']) {
            return Err("a description may have no `<` or `>`".into());
        }
        // Parsers differ on what a bare value may hold, and on which words are no text.
        let is_plain = words.starts_with(char::is_alphabetic)
            && words.contains(' ')
            && !words.contains([':', '#'])
            && !self.text[range.clone()].trim_start().starts_with(['"', '\'']);
        let value = if is_plain { words.clone() } else { serde_json::json!(words).to_string() };
        let edited = self.splice(range, &format!(" {value}"));
        (edited.description() == words)
            .then_some(edited)
            .ok_or_else(|| "its frontmatter cannot be read".into())
    }

    /// `edited` as the guards see it, if only its description may differ.
    pub(crate) fn described_as<'a>(&self, edited: &'a Self) -> Candidate<'a> {
        let (added, removed) = (edited.description(), self.description());
        let is_all = self.with_description(&added).is_ok_and(|it| it.text == edited.text);
        Candidate {
            text: edited.text(),
            body: edited.body(),
            change: Change { rewritten: 0, sections: 1, added, removed },
            touches_protected: (!is_all).then(|| "it changes more than the description".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_its_own_words_only() {
        for (front, words) in [
            ("description: >-\n  Sums up\n  the news.\nlicense: MIT", "Sums up the news."),
            ("name: a\ndescription: Use it: always\nmore: 1", "Use it: always"),
            ("name: a", ""),
        ] {
            let skill = Document::none().with_text(format!("---\n{front}\n---\nText."));
            assert_eq!(skill.description(), words);
        }
    }

    #[test]
    fn only_the_value_of_a_description_changes() {
        for (old, new) in [
            (" Old words", " Reads mail, in 中文 too"),
            (" 'It''s # old'", " \"Reads mail, in 中文 too\""),
            (" >-\r\n  Old\r\n\r\n  # words", " Reads mail, in 中文 too"),
            (" Use it: always\r\n  and more", " Reads mail, in 中文 too"),
            ("", " Reads mail, in 中文 too"),
        ] {
            let file = |value| {
                format!(
                    "\u{feff}---\r\nname: a\r\ndescription:{value}\r\n\r\n# why\r\nx: 1\r\n---\r\ndescription: b"
                )
            };
            let edited = Document::from_bytes(file(old).as_bytes())
                .unwrap()
                .with_description("Reads mail,\nin 中文 too");
            assert_eq!(String::from_utf8(edited.unwrap().to_bytes()).unwrap(), file(new));
        }
        let skill = Document::none().with_text("---\ndescription: Old # keep\n---\nText".into());
        assert_eq!(
            skill.with_description("Mail: all").unwrap().text(),
            "---\ndescription: \"Mail: all\" # keep\n---\nText"
        );
        assert!(
            [&"a".repeat(1_025), "", "Reads <b>"]
                .iter()
                .all(|it| skill.with_description(it).is_err())
        );
    }
}
