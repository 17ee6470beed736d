//! Fenced code in the lines that an edit adds. They are no document: a block may begin among them
//! and never end, at any depth.

/// Follows a text's fenced code blocks.
#[derive(Debug, Default)]
pub struct Fences {
    /// The run of marks that opened the block, and the words after it.
    open: Option<(String, String)>,
}

impl Fences {
    /// Takes the text's next line, and tells whether it opens or closes a block.
    pub fn take(&mut self, line: &str) -> bool {
        let line = line.trim();
        let Some(mark) = line.chars().next().filter(|c| "`~".contains(*c)) else { return false };
        let (run, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        match &self.open {
            Some((opener, _)) if run.starts_with(opener) && rest.is_empty() => self.open = None,
            None if run.len() >= 3 && !(mark == '`' && rest.contains('`')) => {
                self.open = Some((run.into(), rest.trim().into()));
            }
            _ => return false,
        }
        true
    }

    /// Within a block: the language that it names, which may be empty.
    pub fn language(&self) -> Option<&str> {
        self.open.as_ref().map(|(_, language)| language.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_ends_only_at_its_own_kind_of_fence() {
        let mut fences = Fences::default();
        let lines = ["```a```", "````sh", "~~~", "```", "```` x", "````", "~~~", "~~~~"];
        let seen = lines.map(|line| (fences.take(line), fences.language().map(String::from)));
        let (none, sh, bare) = (None, Some("sh".to_owned()), Some(String::new()));
        let within = (false, sh.clone());
        assert_eq!(seen[..2], [(false, none.clone()), (true, sh)]);
        assert_eq!(seen[2..5], [within.clone(), within.clone(), within]);
        assert_eq!(seen[5..], [(true, none.clone()), (true, bare), (true, none)]);
    }
}
