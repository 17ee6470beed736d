//! Each host's workspaces and model, from small model-written settings.

use std::fs;
use std::path::PathBuf;

use skillopt_hosts::settings::{Agent, Cli, KeyPlace, Route};
use skillopt_hosts::{Environment, Host};

const KEY: &str = "the-key-itself";

struct Home(tempfile::TempDir);

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(home.path(name).parent().unwrap()).unwrap();
            fs::write(home.path(name), text.replace("KEY!", KEY)).unwrap();
        }
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn environment(&self) -> Environment {
        Environment::new(self.0.path()).with_variables([("PATH", self.path("bin"))])
    }

    fn agents(&self, host: Host) -> Vec<Agent> {
        self.environment().agents(host).unwrap()
    }

    fn workspaces(&self, host: Host) -> Vec<String> {
        let short =
            |agent: Agent| agent.workspace.strip_prefix(&self.0).unwrap().display().to_string();
        self.agents(host).into_iter().map(short).collect()
    }

    /// The main agent's model in words, or why there is none. A key's file must really hold it.
    fn model(&self, host: Host) -> String {
        let model = match self.agents(host).remove(0).model {
            Ok(model) => model,
            Err(error) => return error.cause().into(),
        };
        assert!(!model.to_toml().contains(KEY));
        if let Route::Server { key: Some(KeyPlace::File(file)), .. } = &model.route {
            assert_eq!(file.secret().unwrap(), KEY);
        }
        model.to_string().replace(self.0.path().to_str().unwrap(), "~")
    }
}

#[test]
fn nanobots_provider_is_found_as_nanobot_finds_it() {
    for (defaults, providers, expected) in [
        (
            "model: 'm', provider: 'custom'",
            "custom: {apiKey: 'KEY!', apiBase: 'http://h/v1/'}",
            "m at http://h/v1, with the key in `providers.custom.apiKey` of ~/.nanobot/config.json",
        ),
        (
            "model: 'anthropic/claude-x'",
            "anthropic: {apiKey: ''}, groq: {apiKey: 'other'}, openrouter: {api_key: 'KEY!'}",
            "anthropic/claude-x at https://openrouter.ai/api/v1, with the key in `providers.openrouter.api_key`",
        ),
        (
            "model: 'anthropic/claude-x'",
            "openrouter: {apiKey: 'other'}, anthropic: {apiKey: '${MINE}'}",
            "claude-x at https://api.anthropic.com/v1, with the key in the variable MINE",
        ),
        (
            "model: 'old', modelPreset: 'fast'",
            "openrouter: {apiKey: 'other'}, dashscope: {apiKey: 'KEY!'}",
            "qwen-x at https://dashscope.aliyuncs.com/compatible-mode/v1",
        ),
        (
            "model: 'llama'",
            "lmStudio: {apiBase: 'http://localhost:9/v1'}",
            "llama at http://localhost:9/v1",
        ),
        ("model: 'openai-codex/gpt-x'", "openai: {apiKey: 'other'}", "skillopt knows no"),
        ("model: 'claude-x'", "anthropic: {apiKey: 'sk-ant-oat01-x'}", "it signs in with a Claude"),
        (
            "model: 'm'",
            "mine: {apiBase: 'http://me:KEY!@h/v1'}",
            "its server's address has a secret",
        ),
        (
            "model: 'anthropic/claude-x'",
            "aihubmix: {apiKey: 'KEY!'}",
            "claude-x at https://aihubmix.com/v1",
        ),
        (
            "model: 'modelscope/Qwen/Qwen3'",
            "dashscope: {apiKey: 'other'}, modelscope: {apiKey: 'KEY!'}",
            "Qwen/Qwen3 at https://api-inference.modelscope.cn/v1",
        ),
        (
            "model: 'step-3'",
            "openrouter: {apiKey: 'other'}, stepfun: {apiKey: 'KEY!'}",
            "step-3 at https://api.stepfun.com/v1",
        ),
        (
            "model: 'ERNIE-5'",
            "groq: {apiKey: 'other'}, qianfan: {apiKey: 'KEY!'}",
            "ERNIE-5 at https://qianfan.baidubce.com/v2",
        ),
        (
            "model: 'm', provider: 'volcengineCodingPlan'",
            "volcengineCodingPlan: {apiKey: 'KEY!'}",
            "m at https://ark.cn-beijing.volces.com/api/coding/v3",
        ),
        (
            "model: 'm'",
            "mine: {apiBase: 'http://h/v1', extraQuery: {'api-version': '1'}}",
            "m at http://h/v1?api-version=1",
        ),
        ("", "", "no provider"),
    ] {
        let config = format!(
            "{{agents: {{defaults: {{{defaults}}}}}, providers: {{{providers}}},
              modelPresets: {{fast: {{model: 'qwen-x'}}}}}}"
        );
        let found = Home::with(&[(".nanobot/config.json", &config)]).model(Host::Nanobot);
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn openclaws_key_is_found_wherever_a_release_keeps_it() {
    let profiles = r#"{"profiles": {"a": {"type": "oauth", "provider": "deepseek"},
        "me@x.y": {"type": "api_key", "provider": "deepseek", "key": "KEY!"}}}"#;
    let key = |value| format!("models: {{providers: {{deepseek: {{apiKey: {value}}}}}}}");
    let in_file = key("{source: 'file', provider: 'p', id: '/a/b'}")
        + ", secrets: {providers: {p: {path: '~/.openclaw/s.json'}}}";
    for (more, (name, text), place) in [
        (key("'KEY!'"), ("x", ""), "`models.providers.deepseek.apiKey`"),
        (key("'${K}'"), (".env", "K=KEY!"), "`K` of ~/.openclaw/.env"),
        (key("'MY_KEY'"), ("x", ""), "the variable MY_KEY"),
        (key("{source: 'env', id: 'K'}") + ", env: {vars: {K: 'KEY!'}}", ("x", ""), "`env.vars.K`"),
        (in_file, ("s.json", "{a: {b: 'KEY!'}}"), "`a.b` of ~/.openclaw/s.json"),
        (String::new(), (".env", "DEEPSEEK_API_KEY=KEY!"), "`DEEPSEEK_API_KEY`"),
        (
            String::new(),
            ("agents/main/agent/auth-profiles.json", profiles),
            "`profiles.me@x.y.key`",
        ),
        (String::new(), (".env", "OPENAI_API_KEY=other"), "found no API key for `deepseek`"),
    ] {
        let config = format!("{{agents: {{defaults: {{model: 'deepseek/d'}}}}, {more}}}");
        let files = [(".openclaw/openclaw.json", &*config), (&format!(".openclaw/{name}"), text)];
        let found = Home::with(&files).model(Host::OpenClaw);
        assert!(found.contains(place), "{found}");
    }

    let config = "{agents: {defaults: {model: {primary: 'deepseek/d'}}}}";
    let home = Home::with(&[(".openclaw/openclaw.json", config), (".openclaw/state/x", "")]);
    let db = rusqlite::Connection::open(home.path(".openclaw/state/openclaw.sqlite")).unwrap();
    db.execute_batch("CREATE TABLE config_machine_state (state_key, value_json)").unwrap();
    let insert = "INSERT INTO config_machine_state VALUES ('authProfiles.store', ?1)";
    db.execute(insert, [profiles.replace("KEY!", KEY)]).unwrap();
    assert!(home.model(Host::OpenClaw).ends_with("of ~/.openclaw/state/openclaw.sqlite"));
}

#[test]
fn each_openclaw_agent_has_its_workspace() {
    for (agents, expected) in [
        ("", vec![".openclaw/workspace"]),
        ("defaults: {workspace: '~/w'}, entries: {solo: {}}", vec!["w"]),
        ("defaults: {workspace: '~/w'}, entries: {a: {}, b: {workspace: '~/b'}}", vec!["w/a", "b"]),
        (
            "list: [{id: 'a'}, {id: 'b', default: true}]",
            vec![".openclaw/workspace", ".openclaw/workspace-a"],
        ),
    ] {
        let home = Home::with(&[(".openclaw/openclaw.json", &format!("{{agents: {{{agents}}}}}"))]);
        assert_eq!(home.workspaces(Host::OpenClaw), expected);
    }
}

#[test]
fn hermes_gives_a_key_to_its_own_provider_only() {
    let own = "\ncustom_providers:\n- {name: Mine, base_url: 'http://h/v1', key_env: K}";
    for (config, expected) in [
        ("model: a/b", "a/b at https://openrouter.ai/api/v1, with the key in `OPENROUTER_API_KEY`"),
        ("model: {default: m, provider: custom, base_url: 'http://h/v1'}", "m at http://h/v1"),
        (
            &format!("model: {{default: m, provider: 'custom:mine'}}{own}"),
            "m at http://h/v1, with the key in `K`",
        ),
        (
            "model: {default: anthropic/c, provider: anthropic, base_url: 'https://openrouter.ai/api/v1'}",
            "c at https://api.anthropic.com/v1, with the key in `ANTHROPIC_API_KEY`",
        ),
        (
            "model: {default: m, provider: nous, base_url: 'https://h/v1'}",
            "skillopt knows no OpenAI-compatible API of its provider `nous`",
        ),
    ] {
        let keys = "OPENROUTER_API_KEY=KEY!\nANTHROPIC_API_KEY=KEY!\nK=KEY!";
        let home = Home::with(&[(".hermes/config.yaml", config), (".hermes/.env", keys)]);
        assert_eq!(home.model(Host::Hermes).trim_end_matches(" of ~/.hermes/.env"), expected);
    }
}

#[test]
fn nanobots_shared_proxy_is_taken_only_where_it_is_turned_on() {
    for is_on in [true, false] {
        let own = format!("{{apiKey: 'KEY!', useProxy: {is_on}, extraHeaders: {{A: 'x ${{B}}'}}}}");
        let config = format!("{{network: {{proxy: 'socks5://h:1'}}, providers: {{groq: {own}}}}}");
        let model =
            Home::with(&[(".nanobot/config.json", &config)]).agents(Host::Nanobot).remove(0).model;
        let written = model.unwrap().to_toml();
        assert_eq!(written.contains("proxy = \"socks5://h:1\""), is_on, "{written}");
        assert!(written.contains("extra_headers = { A = \"x ${B}\" }"), "{written}");
    }
}

#[test]
fn hermess_endpoint_and_model_name_are_those_that_it_sends_to() {
    let noted = |hash: &str| {
        let endpoint =
            format!("base_url: 'https://api.z.ai/api/coding/paas/v4', key_hash: '{hash}'");
        format!("{{providers: {{zai: {{detected_endpoint: {{{endpoint}}}}}}}}}")
    };
    let (ours, old) = (noted("1004f4b95f954170"), noted("of an earlier key"));
    let china = "default: glm-5, provider: zai, base_url: 'https://open.bigmodel.cn/api/paas/v4'";
    for (model, auth, expected) in [
        (
            "default: z-ai/glm-5, provider: glm",
            &*ours,
            "glm-5 at https://api.z.ai/api/coding/paas/v4",
        ),
        ("default: glm-5, provider: zai", &old, "glm-5 at https://api.z.ai/api/paas/v4"),
        (china, "", "glm-5 at https://open.bigmodel.cn/api/paas/v4"),
        ("default: claude-x-4.6, provider: openrouter", "", "anthropic/claude-x-4.6 at"),
        ("default: anthropic/claude-x-4.6, provider: claude", "", "claude-x-4-6 at"),
        ("default: deepseek-r1, provider: deepseek", "", "deepseek-reasoner at"),
        ("default: step-3, provider: stepfun", "", "step-3 at https://api.stepfun.ai/step_plan/v1"),
        ("default: kimi-k2, provider: kimi-coding", "", "kimi-k2 at https://api.moonshot.ai/v1"),
    ] {
        let names = ["GLM", "OPENROUTER", "ANTHROPIC", "DEEPSEEK", "STEPFUN", "KIMI"];
        let keys = names.map(|name| format!("{name}_API_KEY=KEY!\n")).concat();
        let config = format!("model: {{{model}}}");
        let files = [
            (".hermes/config.yaml", &*config),
            (".hermes/.env", &keys),
            (".hermes/auth.json", auth),
        ];
        let found = Home::with(&files).model(Host::Hermes);
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn one_broken_profile_hides_no_other_and_a_broken_host_is_an_error() {
    let home =
        Home::with(&[(".hermes/profiles/work/config.yaml", "a: ["), (".nanobot/config.json", "{")]);
    assert_eq!(home.workspaces(Host::Hermes), [".hermes", ".hermes/profiles/work"]);
    let error = home.environment().agents(Host::Nanobot).unwrap_err();
    assert_eq!(error.path(), Some(&*home.path(".nanobot/config.json")));
    assert_eq!(home.agents(Host::OpenClaw), []);
}

#[cfg(unix)]
#[test]
fn coding_agents_are_their_own_models() {
    let home = Home::with(&[
        ("bin/codex", ""),
        (".codex/skills/mine/SKILL.md", ""),
        (".codex/config.toml", "model_provider = 'p'\nmodel_providers.p.base_url = 'http://h/v1'"),
        (".claude/settings.json", "{}"),
    ]);
    let can_run = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(home.path("bin/codex"), can_run).unwrap();
    assert_eq!(home.workspaces(Host::Codex), [".codex", ".agents"]);
    assert_eq!(home.model(Host::Codex), "the usual model of the `codex` program, with its login");
    assert_eq!(home.model(Host::ClaudeCode), "`claude` is not on the PATH");
    let providers = [Cli::Claude, Cli::Codex].map(|cli| home.environment().cli_provider(cli));
    assert_eq!(providers, ["Anthropic", "http://h/v1"]);
}
