//! Looks a new skill's subject up, if `bots.yaml` says where. Only the skill's name leaves.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use reqwest::Url;
use reqwest::redirect::Policy;
use skillopt_model::http;
use skillopt_store::process::Run;
use skillopt_store::text::one_line;

use crate::pattern;
use crate::registry::Research;

const MAX_PAGES: usize = 3;
const MAX_PAGE_BYTES: usize = 2 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct References {
    pub texts: Vec<String>,
    /// The addresses of the pages among them.
    pub pages: Vec<String>,
    pub problems: Vec<String>,
}

impl Research {
    /// The search's results, and the pages that they name on allowed sites.
    pub async fn look_up(&self, name: &str, dir: &Path) -> References {
        static LINK: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"https?://[!-~&&[^<>"'`)\]\\]]+"#));
        let mut found = References::default();
        let Some(program) = self.search_command.first() else { return found };
        let query = name.replace('-', " ") + "\n";
        let run = Run {
            argv: &self.search_command,
            dir,
            env: &[],
            stdin: query.as_bytes(),
            timeout: TIMEOUT,
        };
        let results = match run.output().await {
            Ok(results) => results,
            Err(failure) => {
                found.problems.push(format!("The search command `{program}` {failure}"));
                return found;
            }
        };
        let links = LINK.find_iter(&results).map(|link| link.as_str().trim_end_matches(['.', ',']));
        let mut allowed: Vec<_> =
            links.filter_map(|link| link.parse().ok()).filter(|url| self.allows(url)).collect();
        allowed.dedup();
        for url in allowed.into_iter().take(MAX_PAGES) {
            match self.fetch(&url).await {
                Ok(text) => {
                    found.texts.push(format!("{url}\n{text}"));
                    found.pages.push(url.into());
                }
                Err(why) => found.problems.push(format!("Could not read {url}: {why}")),
            }
        }
        found.texts.push(results);
        found
    }

    /// A site is a host, which means HTTPS, or the start of an address.
    fn allows(&self, url: &Url) -> bool {
        let holds = |site: &String| {
            let site = if site.contains("://") { site.clone() } else { format!("https://{site}") };
            Url::parse(&site).is_ok_and(|site| {
                let rest = url.path().strip_prefix(site.path().trim_end_matches('/'));
                site.origin() == url.origin()
                    && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            })
        };
        self.allowed_sites.iter().any(holds)
    }

    async fn fetch(&self, url: &Url) -> Result<String, String> {
        let sites = self.clone();
        let redirects = Policy::custom(move |to| {
            if to.previous().len() < 4 && sites.allows(to.url()) { to.follow() } else { to.stop() }
        });
        let request = http::client(url, redirects)?.get(url.clone()).timeout(TIMEOUT);
        let response = request.send().await.map_err(http::root_cause)?;
        if !response.status().is_success() {
            return Err(format!("the server answered {}", response.status()));
        }
        let body = http::body(response, MAX_PAGE_BYTES).await?;
        Ok(readable(&String::from_utf8_lossy(&body)))
    }
}

/// Enough of an HTML page's words for a model to read.
fn readable(page: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let parts = ["head", "script", "style", "nav", "svg", "footer"]
            .map(|tag| format!(r"<{tag}\b.*?</{tag}>"));
        pattern(&format!("(?is){}|<!--.*?-->|</?[a-z!][^>]*>", parts.join("|")))
    });
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&nbsp;", " "),
        ("&amp;", "&"),
    ];
    entities.iter().fold(one_line(&MARKUP.replace_all(page, " ")), |text, (entity, sign)| {
        text.replace(entity, sign)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_allows_itself_and_no_lookalike() {
        let allowed_sites = vec!["docs.example.test".into(), "https://example.test/manual/".into()];
        let research = Research { allowed_sites, ..Research::default() };
        let allows = |url: &str| research.allows(&url.parse().unwrap());
        assert!(allows("https://DOCS.example.test/a") && allows("https://example.test/manual/b"));
        for url in [
            "http://docs.example.test/a",
            "https://docs.example.test.other.test/",
            "https://docs.example.test@other.test/",
            "https://example.test/manuals",
            "https://example.test/manual/../private",
        ] {
            assert!(!allows(url), "{url}");
        }
    }
}
