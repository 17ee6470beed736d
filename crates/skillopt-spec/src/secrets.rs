//! The workspace's own secrets, which need have no shape that the redactor knows.

use std::path::Path;

use serde_json::Value;
use skillopt_store::settings;

use crate::pattern;

/// Whether a file of this name is meant for secrets.
pub(crate) fn are_kept_in(path: &str) -> bool {
    let others = pattern!(
        r"(?xi)(?:^|/)(?:\.(?:npmrc|netrc|pypirc|pgpass|htpasswd|git-credentials)|id_(?:rsa|dsa|ecdsa|ed25519)
        |[^/]*\.(?:pem|key|p12|pfx|tfvars|tfstate)
        |[^/]*(?:secret|credential)s?(?:[._-][^/]*)?\.(?:json|ya?ml|toml|ini|txt)|\.?(?:secrets?|credentials))$
        |(?:^|/)\.(?:secrets|ssh|aws)/"
    );
    is_env_file(path) || others.is_match(path)
}

pub(crate) fn is_env_file(path: &str) -> bool {
    pattern!(r"(?i)(?:^|/)(?:\.env(?:rc|[._-][^/]*)?|[^/]*\.env|\.dev\.vars)$").is_match(path)
}

/// The values in an env file that are to be hidden wherever they turn up. A plain word or number
/// under a harmless name, such as `localhost`, is none: the coding CLI must be able to read it.
pub(crate) fn values_in(file: &Path) -> Vec<String> {
    let Ok(Value::Object(variables)) = settings::read(file) else { return Vec::new() };
    let is_secret = |name: &str, value: &str| {
        pattern!(r"(?i)key|token|secret|pass|pwd").is_match(name)
            || (value.contains(char::is_alphabetic) && value.contains(char::is_numeric))
    };
    let values = variables.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
    values.filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value.into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_of_secrets_are_told_from_code_about_them() {
        for path in [".env", "api/.env.local", "prod.env", "tls/a.pem", "conf/secrets.dev.yml"] {
            assert!(are_kept_in(path), "{path}");
        }
        for path in ["src/env.py", "src/secrets.py", ".envoy/a.yaml", "keys.rs"] {
            assert!(!are_kept_in(path), "{path}");
        }
    }
}
