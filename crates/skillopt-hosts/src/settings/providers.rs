//! The providers that hosts know by name, and where each has an OpenAI-compatible API.

use skillopt_model::client::Address;

pub(crate) struct Provider {
    /// What the hosts call it, with `_` for `-`.
    pub names: &'static [&'static str],
    pub url: &'static str,
    /// The variables in which hosts look for its key.
    pub variables: &'static [&'static str],
}

const fn provider(
    names: &'static [&'static str],
    url: &'static str,
    variables: &'static [&'static str],
) -> Provider {
    Provider { names, url, variables }
}

/// Of two on one server, the usual one comes first. Hermes takes the first for which it has a key.
#[rustfmt::skip]
pub(crate) const PROVIDERS: &[Provider] = &[
    provider(&["openrouter"], "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    provider(&["huggingface"], "https://router.huggingface.co/v1", &["HF_TOKEN"]),
    provider(&["siliconflow"], "https://api.siliconflow.cn/v1", &[]),
    provider(&["volcengine"], "https://ark.cn-beijing.volces.com/api/v3", &[]),
    provider(&["anthropic"], "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"]),
    provider(&["openai", "openai_api"], "https://api.openai.com/v1", &["OPENAI_API_KEY"]),
    provider(&["deepseek"], "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"]),
    provider(&["gemini", "google"], "https://generativelanguage.googleapis.com/v1beta/openai", &["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
    provider(&["zhipu"], "https://open.bigmodel.cn/api/paas/v4", &[]),
    provider(&["zai"], "https://api.z.ai/api/paas/v4", &["GLM_API_KEY", "ZAI_API_KEY", "Z_AI_API_KEY"]),
    provider(&["dashscope"], "https://dashscope.aliyuncs.com/compatible-mode/v1", &["DASHSCOPE_API_KEY"]),
    provider(&["alibaba"], "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", &["DASHSCOPE_API_KEY"]),
    provider(&["moonshot"], "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY", "KIMI_API_KEY"]),
    provider(&["minimax", "minimax_anthropic"], "https://api.minimax.io/v1", &["MINIMAX_API_KEY"]),
    provider(&["mistral"], "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"]),
    provider(&["xai"], "https://api.x.ai/v1", &["XAI_API_KEY"]),
    provider(&["nvidia"], "https://integrate.api.nvidia.com/v1", &["NVIDIA_API_KEY"]),
    provider(&["groq"], "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
    provider(&["ollama"], "http://localhost:11434/v1", &[]),
    provider(&["lm_studio", "lmstudio"], "http://localhost:1234/v1", &[]),
    provider(&["aihubmix"], "https://aihubmix.com/v1", &[]),
    provider(&["orcarouter"], "https://api.orcarouter.ai/v1", &[]),
    provider(&["shengsuanyun"], "https://router.shengsuanyun.com/api/v1", &[]),
    provider(&["edenai"], "https://api.edenai.run/v3", &[]),
    provider(&["aimlapi_gateway"], "https://api.aimlapi.com/v1", &[]),
    provider(&["opencode", "opencode_zen"], "https://opencode.ai/zen/v1", &["OPENCODE_ZEN_API_KEY"]),
    provider(&["opencode_go"], "https://opencode.ai/zen/go/v1", &["OPENCODE_GO_API_KEY"]),
    provider(&["skywork"], "https://api.apifree.ai/agent/v1", &[]),
    provider(&["novita"], "https://api.novita.ai/openai", &[]),
    provider(&["volcengine_coding_plan"], "https://ark.cn-beijing.volces.com/api/coding/v3", &[]),
    provider(&["byteplus"], "https://ark.ap-southeast.bytepluses.com/api/v3", &[]),
    provider(&["byteplus_coding_plan"], "https://ark.ap-southeast.bytepluses.com/api/coding/v3", &[]),
    provider(&["modelscope"], "https://api-inference.modelscope.cn/v1", &[]),
    provider(&["stepfun"], "https://api.stepfun.com/v1", &[]),
    provider(&["step_plan"], "https://api.stepfun.ai/step_plan/v1", &["STEPFUN_API_KEY"]),
    provider(&["xiaomi_mimo", "xiaomi"], "https://api.xiaomimimo.com/v1", &["XIAOMI_API_KEY"]),
    provider(&["longcat"], "https://api.longcat.chat/openai/v1", &[]),
    provider(&["ant_ling"], "https://api.ant-ling.com/v1", &[]),
    provider(&["qianfan"], "https://qianfan.baidubce.com/v2", &[]),
    provider(&["moonshot_cn", "kimi_coding_cn"], "https://api.moonshot.cn/v1", &["KIMI_CN_API_KEY"]),
    provider(&["minimax_cn"], "https://api.minimaxi.com/v1", &["MINIMAX_CN_API_KEY"]),
    provider(&["alibaba_coding_plan"], "https://coding-intl.dashscope.aliyuncs.com/v1", &["ALIBABA_CODING_PLAN_API_KEY", "DASHSCOPE_API_KEY"]),
    provider(&["arcee"], "https://api.arcee.ai/api/v1", &["ARCEEAI_API_KEY"]),
    provider(&["gmi"], "https://api.gmi-serving.com/v1", &["GMI_API_KEY"]),
    provider(&["kilocode"], "https://api.kilo.ai/api/gateway", &["KILOCODE_API_KEY"]),
    provider(&["tencent_tokenhub"], "https://tokenhub.tencentmaas.com/v1", &["TOKENHUB_API_KEY"]),
    provider(&["ollama_cloud"], "https://ollama.com/v1", &["OLLAMA_API_KEY"]),
    provider(&["atomic_chat"], "http://localhost:1337/v1", &[]),
    provider(&["ovms"], "http://localhost:8000/v3", &[]),
];

/// Whether two spellings name one provider, as `lmStudio` and `lm-studio` do.
pub(crate) fn is_same(a: &str, b: &str) -> bool {
    let plain = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    plain(a) == plain(b)
}

pub(crate) fn named(name: &str) -> Option<&'static Provider> {
    PROVIDERS.iter().find(|provider| provider.names.iter().any(|known| is_same(known, name)))
}

/// The provider that runs the server at `url`.
pub(crate) fn at(url: &str) -> Option<&'static Provider> {
    let address = Address::parse(url).ok()?;
    let runs_it = |p: &&Provider| Address::parse(p.url).is_ok_and(|a| a.is_same_server(&address));
    PROVIDERS.iter().find(runs_it)
}

/// The chat API on the server at `url`. A host may speak a provider's own protocol there, and
/// `is_native` says that it does.
pub(crate) fn chat_api(url: &str, is_native: bool) -> Option<&str> {
    let known = at(url);
    let has_own_protocol = known.is_some_and(|p| ["anthropic", "gemini"].contains(&p.names[0]));
    match is_native || has_own_protocol || url.trim_end_matches('/').ends_with("/anthropic") {
        true => known.map(|provider| provider.url),
        false => Some(url),
    }
}

/// A model's name as its provider takes it. Hosts put the provider's name in front.
pub(crate) fn model_name<'a>(provider: &str, model: &'a str) -> &'a str {
    let lists_vendors = ["openrouter", "orcarouter", "nvidia"].contains(&provider);
    match model.split_once('/') {
        Some((_, rest)) if lists_vendors && !rest.contains('/') => model,
        Some((prefix, rest)) if is_same(prefix, provider) => rest,
        _ => model,
    }
}
