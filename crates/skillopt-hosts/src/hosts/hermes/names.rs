//! The names that Hermes takes for providers and models, and what it sends in their place.

use crate::settings::providers::is_same;

/// Each provider as our table has it, and then what else Hermes lets it be called.
const ALIASES: &[&str] = &[
    "zai glm z.ai zhipu",
    "gemini google google-gemini google-ai-studio",
    "moonshot kimi kimi-coding",
    "moonshot-cn kimi-cn kimi-coding-cn",
    "step-plan stepfun step stepfun-coding-plan",
    "minimax-cn minimax-china",
    "anthropic claude claude-code",
    "alibaba dashscope aliyun qwen alibaba-cloud",
    "opencode-zen opencode zen",
    "opencode-go go",
    "kilocode kilo kilo-gateway",
    "huggingface hf huggingface-hub",
    "xiaomi mimo xiaomi-mimo",
    "tencent-tokenhub tencent tokenhub tencent-cloud",
    "xai grok x.ai",
    "nvidia nim nvidia-nim nemotron",
    "arcee arcee-ai",
    "gmi gmi-cloud",
    "novita novita-ai",
    "deepseek",
    "copilot github github-copilot github-models",
    "bedrock aws aws-bedrock amazon amazon-bedrock",
];

/// How a model's name starts, and the maker that a gateway wants in front of it.
const MAKERS: &str = "claude:anthropic gpt:openai o1:openai o3:openai o4:openai gemini:google \
    gemma:google deepseek:deepseek glm:z-ai kimi:moonshotai minimax:minimax grok:x-ai qwen:qwen \
    mimo:xiaomi trinity:arcee-ai nemotron:nvidia llama:meta-llama step:stepfun";

pub(super) fn provider(given: &str) -> &str {
    let names = ALIASES.iter().find(|names| names.split(' ').any(|name| is_same(name, given)));
    names.and_then(|names| names.split(' ').next()).unwrap_or(given)
}

/// The name under which Hermes asks `provider` for the model that the user calls `name`.
pub(super) fn model(provider: &str, name: &str) -> String {
    let prefixed = name.split_once('/');
    let own = prefixed.filter(|(prefix, _)| is_same(self::provider(prefix), provider));
    let bare = own.map_or(name, |(_, rest)| rest);
    match provider {
        "openrouter" | "kilocode" if prefixed.is_none() => {
            let mut makers = MAKERS.split(' ').filter_map(|pair| pair.split_once(':'));
            let maker = makers.find(|(start, _)| name.to_lowercase().starts_with(start));
            maker.map_or(name.into(), |(_, maker)| format!("{maker}/{name}"))
        }
        "openrouter" | "nvidia" if !bare.contains('/') => name.into(),
        "opencode-zen" | "opencode-go" => match prefixed.map_or(name, |(_, rest)| rest) {
            claude if claude.starts_with("claude-") => claude.replace('.', "-"),
            other => other.into(),
        },
        _ if bare.contains('/') => bare.into(),
        "anthropic" => bare.replace('.', "-"),
        "deepseek" => deepseek(&bare.to_lowercase()).into(),
        "xiaomi" => bare.to_lowercase(),
        _ => bare.into(),
    }
}

/// DeepSeek's numbered models go by their names. Any other is its reasoner or its chat model.
fn deepseek(name: &str) -> &str {
    let version = name.strip_prefix("deepseek-v");
    if version.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        name
    } else if ["reason", "r1", "think", "cot"].iter().any(|word| name.contains(word)) {
        "deepseek-reasoner"
    } else {
        "deepseek-chat"
    }
}
