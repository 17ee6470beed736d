//! A key that stays where its owner keeps it, and is read each time that it is needed.

use std::fmt;
use std::path::PathBuf;

use serde_json::Value;

use super::{Address, ApiKey};
use skillopt_store::{Error, ErrorKind, Result, fs, settings};

/// What hosts call a server's address, where it stands beside the key.
const ADDRESS_FIELDS: [&str; 6] = ["apiBase", "api_base", "baseUrl", "base_url", "api", "url"];
const HINT: &str = "check `api_key_file` and `api_key_field` under [model] in skillopt.toml";

/// Where a key is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyFile {
    /// A file that [`settings`] can read.
    pub path: PathBuf,
    /// The key's place in it, such as `providers.custom.apiKey`. Without one, the file is the key.
    pub field: Option<String>,
}

impl KeyFile {
    /// The key at `field` in the file at `path`.
    pub fn new(path: impl Into<PathBuf>, field: Option<String>) -> Self {
        Self { path: path.into(), field }
    }

    /// The key as text, for a redactor to hide.
    pub fn secret(&self) -> Result<String> {
        Ok(self.read()?.0)
    }

    /// The key, unless the file says that it is another server's. A host that moves to a new
    /// provider keeps the new key in the old place.
    pub fn key_for(&self, server: &Address) -> Result<ApiKey> {
        match self.read()? {
            (_, Some(owner)) if !owner.is_same_server(server) => Err(self
                .error(format!("its key is for {owner}, so it is not sent to {server}"))
                .with_hint("set `base_url` and `name` under [model] in skillopt.toml to match")),
            (key, _) => Ok(ApiKey::new(key)),
        }
    }

    /// A setting other than a key, which may be several words.
    pub fn setting(&self) -> Result<String> {
        let field = self.field.as_deref().unwrap_or_default();
        let all = settings::read_around(&self.path, field)?;
        let found = settings::find(&all, field).and_then(|(_, value)| value.as_str());
        found.map(String::from).ok_or_else(|| {
            self.error(format!("it has no text at `{field}`"))
                .with_hint("check `proxy` and `extra_headers` under [model] in skillopt.toml")
        })
    }

    /// The key, and the address beside it.
    fn read(&self) -> Result<(String, Option<Address>)> {
        if !self.path.is_file() {
            return Err(self.error("the model's key file is not there"));
        }
        let Some(field) = &self.field else {
            return Ok((self.checked(&fs::read_text(&self.path)?.unwrap_or_default())?, None));
        };
        let all = settings::read_around(&self.path, field)?;
        let Some((table, Value::String(key))) = settings::find(&all, field) else {
            return Err(self.error(format!("it has no key at `{field}`")));
        };
        let variable = field.strip_suffix("_API_KEY").map(|name| format!("{name}_BASE_URL"));
        let mut names = ADDRESS_FIELDS.into_iter().chain(variable.as_deref());
        let owner = names.find_map(|name| Address::parse(table[name].as_str()?).ok());
        Ok((self.checked(key)?, owner))
    }

    /// A whole config file must never travel as a key.
    fn checked(&self, key: &str) -> Result<String> {
        match key.trim() {
            "" => Err(self.error("the model's key is empty")),
            key if key.contains("${") => {
                Err(self.error("it names a variable in place of the model's key").with_hint(
                    "put that variable's name in `api_key_env`, in place of `api_key_file`",
                ))
            }
            key if key.contains(|c: char| !c.is_ascii_graphic() || "\"'{".contains(c)) => {
                Err(self.error("what should be the model's key is not one word"))
            }
            key => Ok(key.into()),
        }
    }

    fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(ErrorKind::Model, cause).in_file(&self.path).with_hint(HINT)
    }
}

impl fmt::Display for KeyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field.iter().try_for_each(|field| write!(f, "`{field}` of "))?;
        self.path.display().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The key for `http://a/v1`, or why there is none.
    fn key(name: &str, text: &str, field: Option<&str>) -> String {
        let dir = tempfile::tempdir().unwrap();
        let file = KeyFile::new(dir.path().join(name), field.map(String::from));
        std::fs::write(&file.path, text).unwrap();
        let key = file.key_for(&Address::parse("http://a/v1").unwrap());
        key.and_then(|_| file.secret()).unwrap_or_else(|e| e.cause().into())
    }

    #[test]
    fn a_key_that_now_belongs_to_another_server_is_kept_back() {
        let json = |url| format!("{{p: {{apiKey: 'k', apiBase: '{url}'}}}}");
        let refusal = "its key is for http://b/v1, so it is not sent to http://a/v1";
        assert_eq!(key("c.json", &json("http://a/"), Some("p.apiKey")), "k");
        assert_eq!(key("c.json", &json("http://b/v1"), Some("p.apiKey")), refusal);
        assert_eq!(key(".env", "X_API_KEY=k\nX_BASE_URL=http://b/v1", Some("X_API_KEY")), refusal);
    }

    #[test]
    fn only_a_key_is_taken_for_one() {
        assert_eq!(key("key", "\u{feff}k\r\n", None), "k");
        assert!(key("c.json", "{\"a\":\"k\"}", None).contains("not one word"));
        assert!(key("c.json", "{a: '${K}'}", Some("a")).contains("names a variable"));
        assert!(key("c.json", "{a: {}}", Some("a")).contains("no key at `a`"));
        assert!(key(".env", "K=", Some("K")).contains("empty"));
    }
}
