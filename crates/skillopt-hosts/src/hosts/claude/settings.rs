//! Claude Code's `settings.json`. Its own program serves as the model, so its login is never read.

use std::path::Path;

use skillopt_model::client::Address;
use skillopt_store::settings;

use crate::Environment;
use crate::settings::source::text;

const CLOUD_PROVIDERS: [(&str, &str); 3] =
    [("BEDROCK", "Amazon Bedrock"), ("VERTEX", "Google Vertex"), ("FOUNDRY", "Microsoft Foundry")];

pub(super) fn provider(environment: &Environment, folder: &Path) -> String {
    let own = settings::read(&folder.join("settings.json")).unwrap_or_default();
    let get = |name: &str| text(&own["env"][name]).or(environment.variable(name));
    let is_on = |name: &str| get(&format!("CLAUDE_CODE_USE_{name}")).is_some_and(|on| on != "0");
    let cloud =
        CLOUD_PROVIDERS.into_iter().find(|(name, _)| is_on(name)).map(|(_, cloud)| cloud.into());
    let gateway = || Some(Address::parse(get("ANTHROPIC_BASE_URL")?).ok()?.to_string());
    cloud.or_else(gateway).unwrap_or_else(|| "Anthropic".into())
}
