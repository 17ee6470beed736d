//! Finds the files that a deliverable names.

use super::Item;
use crate::pattern;

impl Item {
    /// The paths that must exist for this deliverable. Prose such as "update the routes" has none.
    pub fn paths(&self) -> Vec<String> {
        if pattern!(r"(?i)^(delete|remove|rename|move)\s|^(删除|移除|重命名)").is_match(&self.text)
        {
            return Vec::new();
        }
        let text = self.text.replace('\\', "/").replace("**", "");
        let alone = text.trim_matches('`');
        if pattern!(r"^[\w.-]+(/[\w.-]+)+/?$").is_match(alone) && !alone.starts_with(is_wide) {
            return vec![alone.trim_end_matches('.').into()];
        }
        let words = pattern!(r"`([^`\s]+)`|(?-u)[\w./*{}<>:-]+").captures_iter(&text);
        let paths = words.enumerate().filter_map(|(at, found)| {
            let word = found.get(1).map_or(&found[0], |code| code.as_str());
            let word = word.trim_end_matches(['.', ':']);
            is_path(word, at == 0 || found.get(1).is_some()).then(|| word.to_owned())
        });
        paths.collect()
    }
}

fn is_wide(c: char) -> bool {
    !c.is_ascii()
}

/// A bare name such as `Node.js` or `app.run` is a file only where it `stands_out`, with a known
/// ending.
fn is_path(word: &str, stands_out: bool) -> bool {
    let bare = pattern!(
        r"(?x)^(?:[\w.-]+\.(?:py|rs|go|[cm]?[jt]sx?|java|kt|rb|php|[ch](?:pp)?|cs|sh|sql|md|txt|rst
        |json|ya?ml|toml|ini|cfg|xml|html|css|csv|proto|mod)|Makefile|Dockerfile|LICENSE)$"
    );
    let nested = pattern!(r"^(?:[\w.-]+/)+(?:[\w.-]*\.[A-Za-z]\w*|Makefile|Dockerfile)?$");
    nested.is_match(word) || (stands_out && bare.is_match(word) && word != "Node.js")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_told_from_prose() {
        for (text, paths) in [
            ("src/auth/login.py", &["src/auth/login.py"][..]),
            ("docs/接口.md", &["docs/接口.md"]),
            ("src\\a.py（扣减逻辑）", &["src/a.py"]),
            ("新增src/a.py和`b.py`", &["src/a.py", "b.py"]),
            ("README.md: how to run it, and docs/.", &["README.md", "docs/"]),
            ("更新 API 路由注册文件", &[]),
            ("POST /api/login and/or `app.run` for Node.js, v1.2", &[]),
            ("tests/*.py, https://example.com/a.html", &[]),
            ("Remove src/old.py", &[]),
        ] {
            assert_eq!(Item { line: 1, text: text.into() }.paths(), paths, "{text}");
        }
    }
}
