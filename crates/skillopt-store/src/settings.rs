//! Reads another program's settings as JSON, whatever their format. They may hold keys, so no
//! error quotes them.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{Error, Result, fs};

/// A file's settings, or null if there is no such file. Its name tells the format: JSON or JSON5,
/// YAML, TOML, and otherwise lines of `NAME=value`.
pub fn read(path: &Path) -> Result<Value> {
    let Some(text) = fs::read_text(path)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(Value::Null);
    };
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let line_at = |offset: usize| text.bytes().take(offset).filter(|&b| b == b'\n').count() + 1;
    let parsed = match ending.as_str() {
        "json" | "json5" | "jsonc" => {
            json5::from_str(&text).map_err(|e| ("JSON", e.position().map(|at| at.line + 1)))
        }
        "yaml" | "yml" => serde_saphyr::from_str(&text)
            .map_err(|e| ("YAML", e.location().map(|at| at.line() as usize))),
        "toml" => toml::from_str(&text).map_err(|e| ("TOML", e.span().map(|at| line_at(at.start)))),
        _ => Ok(variables(&text)),
    };
    parsed.map_err(|(format, line)| {
        let error = Error::invalid(format!("it is not valid {format}")).in_file(path);
        line.into_iter().fold(error.with_hint("fix the file"), Error::at_line)
    })
}

/// The variables of a `.env` file. Of two with one name, the last counts.
fn variables(text: &str) -> Value {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let line = r#"^\s*(?:export\s+)?(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(.*?))\s*(?:\s#.*)?$"#;
        Regex::new(line).expect("a built-in pattern is valid")
    });
    let pair = |line| {
        let found = LINE.captures(line)?;
        let value = found.iter().skip(2).flatten().next()?.as_str();
        Some((found[1].to_owned(), if value.starts_with('#') { "" } else { value }.into()))
    };
    Value::Object(text.split(['\n', '\r']).filter_map(pair).collect())
}

/// Settings in which to [`find`] `field`. The file may also be an SQLite database, and the field
/// then starts with a table and a row's name.
pub fn read_around(path: &Path, field: &str) -> Result<Value> {
    match path.extension().is_some_and(|ending| ending == "sqlite" || ending == "db") {
        true => read_table(path, field.split('.').next().unwrap_or_default()),
        false => read(path),
    }
}

/// A table whose rows are a name and a JSON text, as `{table: {name: value}}`. It is null if
/// there is no such file.
#[cfg(feature = "sqlite")]
fn read_table(path: &Path, table: &str) -> Result<Value> {
    if !path.exists() {
        return Ok(Value::Null);
    }
    let read = || -> rusqlite::Result<serde_json::Map<_, _>> {
        let db = crate::sqlite::open(path)?;
        let mut query = db.prepare(&format!("SELECT * FROM \"{}\"", table.replace('"', "\"\"")))?;
        let rows = query.query_map([], |row| {
            let text: String = row.get(1)?;
            Ok((row.get(0)?, serde_json::from_str(&text).unwrap_or(Value::Null)))
        })?;
        rows.collect()
    };
    let rows = read().map_err(|e| {
        let error = Error::invalid(format!("cannot read its table `{table}`: {e}")).in_file(path);
        error.with_hint("check that its own program can open it")
    })?;
    Ok(serde_json::json!({table: rows}))
}

/// This program reads no databases.
#[cfg(not(feature = "sqlite"))]
fn read_table(path: &Path, _: &str) -> Result<Value> {
    let error = Error::invalid("this program cannot read a database").in_file(path);
    Err(error.with_hint("name a variable in `api_key_env` instead"))
}

/// The value at a path such as `providers.custom.apiKey`, after the table that holds it. A name
/// may have dots of its own, and a number picks from a list.
pub fn find<'a>(settings: &'a Value, field: &str) -> Option<(&'a Value, &'a Value)> {
    let child =
        |name: &str| settings.get(name).or_else(|| settings.get(name.parse::<usize>().ok()?));
    let deeper = |(dot, _)| find(child(&field[..dot])?, &field[dot + 1..]);
    child(field)
        .map(|value| (settings, value))
        .or_else(|| field.match_indices('.').find_map(deeper))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn saved(name: &str, text: &str) -> Result<Value> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(name), text).unwrap();
        read(&dir.path().join(name))
    }

    #[test]
    fn every_format_gives_the_same_value() {
        for (name, text) in [
            ("a.json", "\u{feff}{ // mine\r\n KEY: 'a#b', }"),
            ("a.YAML", "# mine\r\nKEY: a#b\r\n"),
            ("a.toml", "KEY = 'a#b'"),
            (".env", "# KEY=x\r\nKEY=old\r\nexport KEY = \"a#b\" # mine\r\n"),
            ("keys", "KEY=a#b # mine"),
        ] {
            assert_eq!(saved(name, text).unwrap(), json!({"KEY": "a#b"}), "{name}");
        }
        assert_eq!(saved(".env", "KEY= # none yet").unwrap(), json!({"KEY": ""}));
    }

    #[test]
    fn an_error_names_the_line_and_does_not_quote_it() {
        for (name, text) in [
            ("a.json", "{\n\"key\" \"hunter2\"}"),
            ("a.yaml", "a: 1\nkey: \"hunter2\" x"),
            ("a.toml", "a = 1\nkey = hunter2"),
        ] {
            let error = saved(name, text).unwrap_err();
            assert_eq!(error.line(), Some(2), "{name}");
            assert!(!format!("{error:?}").contains("hunter2"));
        }
    }

    #[test]
    fn names_may_have_dots() {
        let settings = json!({"a": {"z": {}, "z.ai": [{"key": 1}]}});
        assert_eq!(find(&settings, "a.z.ai.0.key").unwrap().1, 1);
        assert_eq!(find(&settings, "a.z.key"), None);
    }
}
