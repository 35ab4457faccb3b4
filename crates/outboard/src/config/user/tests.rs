use super::*;

const ALIASES: &str = r#"
model: fast
models:
  fast: groq/openai/gpt-oss-120b
  smart: [anthropic/claude-opus-5, gpt-5.6]
  both: [smart, fast, openai/gpt-5.6]
  "claude-*": claude-opus-5
  "claude-haiku-*": local/qwen3
  claude-haiku-3: { provider: xai, model: grok-4 }
  "*-mini*": fast
  "azure/*": [azure/main, smart]
  unset:
providers:
  local: { api: chat, baseUrl: "http://127.0.0.1:8080/v1", headers: { x-key: synthetic-secret } }
"#;

fn resolved(config: &Config, name: &str) -> String {
    config.resolve(name).unwrap().iter().map(Model::to_string).collect::<Vec<_>>().join(" ")
}

fn error(text: &str) -> String {
    let error = Config::parse(text).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
    error.to_string()
}

#[test]
fn an_exact_alias_beats_the_most_specific_pattern_which_beats_a_vendors_name() {
    let config = Config::parse(ALIASES).unwrap();
    for (name, models) in [
        (config.default_model().unwrap(), "groq/openai/gpt-oss-120b"),
        ("smart", "anthropic/claude-opus-5 openai/gpt-5.6"),
        ("both", "anthropic/claude-opus-5 openai/gpt-5.6 groq/openai/gpt-oss-120b"),
        ("claude-haiku-3", "xai/grok-4"),
        ("claude-haiku-4-5", "local/qwen3"),
        ("claude-sonnet-5", "anthropic/claude-opus-5"),
        ("o4-mini", "groq/openai/gpt-oss-120b"),
        ("some-lab/big-mini-2", "groq/openai/gpt-oss-120b"),
        ("openai/o4-mini", "openai/o4-mini"),
        ("azure/other", "azure/main anthropic/claude-opus-5 openai/gpt-5.6"),
        ("local/llama3:8b", "local/llama3:8b"),
        ("o3", "openai/o3"),
    ] {
        assert_eq!(resolved(&config, name), models, "{name}");
    }
}

#[test]
fn of_two_equally_specific_patterns_the_first_wins_and_pieces_do_not_overlap() {
    let config = Config::parse("models: {'b*': xai/1, '*a': xai/2, 'xy*yz': xai/3, '*p*q*': xai/4}").unwrap();
    assert_eq!(["ba", "xyyz", "pq"].map(|name| resolved(&config, name)), ["xai/1", "xai/3", "xai/4"]);
    assert!(config.resolve("xyz").is_err() && config.resolve("qp").is_err());
}

#[test]
fn a_vendors_name_needs_no_configuration_even_if_the_model_is_new() {
    let config = Config::default();
    for (provider, names) in [
        ("anthropic", "claude-opus-5 claude-ode-9-20300101"),
        ("openai", "gpt-5.6 gpt-9 o3 o4-mini o12-pro chatgpt-4o-latest codex-mini-latest"),
        ("google", "gemini-3-pro gemini-flash-latest"),
        ("xai", "grok-4 grok-code-fast-9"),
        ("deepseek", "deepseek-chat"),
        ("mistral", "mistral-large-latest codestral-2508"),
        ("kimi", "kimi-k3"),
        ("qwen", "qwen-plus qwen3.8-max"),
        ("perplexity", "sonar sonar-pro"),
    ] {
        names.split(' ').for_each(|name| assert_eq!(resolved(&config, name), format!("{provider}/{name}")));
    }
    for name in ["claude", "opus", "gpt-oss-120b", "deepseek-r1:8b", "qwen3", "llama-3.3-70b-versatile"] {
        assert_eq!(config.resolve(name).unwrap_err().kind(), ErrorKind::NotFound, "{name}");
    }
}

#[test]
fn an_unknown_name_is_not_found_and_the_message_shows_what_to_write() {
    let (config, long) = (Config::parse(ALIASES).unwrap(), format!("claude-{}", "é".repeat(1 << 20)));
    for (name, expected) in [
        ("smrat", "unknown model `smrat`: write PROVIDER/MODEL, such as anthropic/claude-opus-5"),
        ("smrat", "did you mean `smart`?"),
        ("unset", "unknown model"),
        ("", "unknown model"),
        ("openai/", "unknown model"),
        ("/gpt-5.6", "unknown model"),
        ("openai/a\0\n", r"unknown model `openai/a\0\n`"),
        ("antropic/claude", "unknown provider `antropic`: write PROVIDER/MODEL with one of anthropic, azure"),
        ("antropic/claude", "xai, local, or add it to `providers`"),
        (long.as_str(), "limit of 512 bytes"),
    ] {
        let error = config.resolve(name).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        assert!(error.to_string().contains(expected) && error.to_string().len() < 400, "{error}");
    }
}

#[test]
fn a_models_own_keys_win_and_secrets_stay_with_their_base_url() {
    let config = Config::parse(
        r#"
models:
  plain: team/m
  own: { model: team/m, maxTokens: 2, apiKeyEnv: OWN_KEY }
  outer: { model: own, maxTokens: 3 }
  same: { model: team/m, baseUrl: "http://127.0.0.1:1/" }
  moved: { model: own, baseUrl: "http://127.0.0.1:2" }
  proxied: { model: openai/m, baseUrl: "http://127.0.0.1:2" }
providers:
  openai: { apiKeyEnv: OPENAI_TEAM_KEY }
  team:
    api: chat
    baseUrl: "http://127.0.0.1:1"
    apiKeyEnv: KEY
    maxTokens: 1
    headers: { x-key: { $env: HEADER } }
    body: { key: { $env: BODY } }
"#,
    )
    .unwrap();
    for (name, url, max_tokens, secrets) in [
        ("team/m", Some("http://127.0.0.1:1"), Some(1), "BODY HEADER KEY"),
        ("plain", Some("http://127.0.0.1:1"), Some(1), "BODY HEADER KEY"),
        ("own", Some("http://127.0.0.1:1"), Some(2), "BODY HEADER OWN_KEY"),
        ("outer", Some("http://127.0.0.1:1"), Some(3), "BODY HEADER OWN_KEY"),
        ("same", Some("http://127.0.0.1:1/"), Some(1), "BODY HEADER KEY"),
        ("moved", Some("http://127.0.0.1:2"), Some(2), ""),
        ("gpt-5.6", None, None, "OPENAI_TEAM_KEY"),
        ("proxied", Some("http://127.0.0.1:2"), None, ""),
    ] {
        let model = config.resolve(name).unwrap().remove(0);
        let sent = model.secret_variables().collect::<Vec<_>>().join(" ");
        assert_eq!((model.base_url.as_deref(), model.max_tokens, sent.as_str()), (url, max_tokens, secrets), "{name}");
    }
    assert_eq!(config.secret_variables(), ["BODY", "HEADER", "KEY", "OPENAI_TEAM_KEY", "OWN_KEY"]);
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (text, expected) in [
        ("modles: {}", "line 1, column 1: unknown key `modles`: did you mean `models`?"),
        ("providers:\n  openai: {base_url: x}", "line 2, column 12: unknown key `providers.openai.base_url`: did"),
        ("providers: {openai: {apiKey: sk-live-1}}", "did you mean `apiKeyEnv`?"),
        ("providers: {openai: {apiKeyEnv: sk-live-1}}", "not its value"),
        ("providers: {openai: {model: m}}", "unknown key `providers.openai.model`"),
        ("providers: {openai: {baseUrl: 'localhost:1'}}", "must be an http or https URL"),
        ("providers: {antropic: {maxRetries: 1}}", "unknown provider `antropic`"),
        ("providers: {local: {api: chat}}", "needs a `baseUrl`"),
        ("providers: {OpenAI: {maxRetries: 1}}", "lower-case"),
        ("model: fats\nmodels: {fast: xai/m}", "did you mean `fast`?"),
        ("model: sk-live-1", "`model` must be PROVIDER/MODEL"),
        ("model: nobody/m", "unknown provider `nobody`"),
        ("model: [xai/m]", "put a list or a table under `models`"),
        ("models:\n  a: [xai/m, nope]", "line 2, column 14: `models.a[1]` must be PROVIDER/MODEL"),
        ("models: {a: nobody/m}", "`models.a` cannot be used: unknown provider `nobody`"),
        ("models: {a: []}", "needs at least one model"),
        ("models: {a: {modle: xai/m}}", "did you mean `model`?"),
        ("models: {'a*': 'xai/*'}", "must name one model"),
        ("models: {' a': xai/m}", "no space at its ends"),
        ("models:\n  *-mini: xai/m", "starts with `*` in quotes"),
        ("models: {a: xai/m, a: xai/n}", "appears twice"),
        ("models: [a]", "`models` must be a table"),
        ("models: {a: a}", "circle of aliases, a → a"),
        ("models: {x: a, a: [xai/m, b], b: {model: a}}", "circle of aliases, a → b → a"),
        ("models: {'claude-*': smart, smart: claude-opus-5}", "claude-* → smart → claude-*: write PROVIDER/MODEL"),
        ("models: {a: [xai/m, openai/m], b: {model: a, apiKeyEnv: K}}", "models at several hosts"),
        ("models: {'gpt-*': xai/m, b: {model: gpt-5.6, apiKeyEnv: K}}", "both an alias and a vendor's model"),
        ("fast", "the configuration must be a table"),
    ] {
        let error = error(text);
        assert!(error.contains(expected) && !error.contains("sk-live"), "{text}: {error}");
    }
}

#[test]
fn aliases_have_limits_and_do_not_multiply() {
    let file = |count: usize, line: fn(usize) -> String| {
        format!(
            "models:\n{}  a{count}: xai/m",
            (0..count).map(|n| format!("  a{n}: {}\n", line(n))).collect::<String>()
        )
    };
    let wide = |n: usize| format!("[{}]", format!("a{}, ", n + 1).repeat(50));
    assert_eq!(resolved(&Config::parse(&file(15, wide)).unwrap(), "a0"), "xai/m");
    assert!(error(&file(16, wide)).contains("limit of 16"));
    assert!(error(&file(1_000, |_| "xai/m".into())).contains("limit of 1000"));
    let long = |_| format!("[{}]", (0..65).map(|n| format!("xai/m{n}, ")).collect::<String>());
    assert!(error(&file(1, long)).contains("limit of 64"));
}

#[test]
fn a_file_may_be_empty_json_or_saved_on_windows_but_not_missing() {
    let dir = tempfile::tempdir().unwrap();
    let load = |name: &str, text: &str| {
        std::fs::write(dir.path().join(name), text).unwrap();
        Config::load(dir.path().join(name))
    };
    let saved = load("a.yaml", &format!("\u{feff}{}", ALIASES.replace('\n', "\r\n"))).unwrap();
    assert_eq!(resolved(&saved, "both"), resolved(&Config::parse(ALIASES).unwrap(), "both"));
    assert_eq!(load("a.json", r#"{"$schema": "s", "model": "o3"}"#).unwrap().default_model(), Some("o3"));
    assert_eq!(load("a.yaml", "# model: fast\n").unwrap().default_model(), None);
    assert!(load("a.yaml", "\nmodle: o3").unwrap_err().to_string().contains("a.yaml:2:1: unknown key"));
    assert_eq!(Config::load(dir.path().join("absent.yaml")).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn debug_shows_no_secret() {
    let shown = format!("{:?}", Config::parse(ALIASES).unwrap());
    assert!(shown.contains("smart") && shown.contains("local") && !shown.contains("synthetic-secret"), "{shown}");
}

/// The names on offer when just these variables are set, whatever the process has.
fn names_with(config: &Config, set: &[&str]) -> Vec<String> {
    let mut variables = Variables::default();
    provider::secret_variables().for_each(|name| variables.set(name.into(), String::new()));
    set.iter().for_each(|name| variables.set((*name).into(), "synthetic".into()));
    config.model_names_with(&variables)
}

#[test]
fn the_names_on_offer_are_aliases_and_then_chat_models_whose_key_is_set() {
    assert_eq!(names_with(&Config::parse(ALIASES).unwrap(), &[]), ["fast", "smart", "both", "claude-haiku-3"]);

    let config = Config::parse("{models: {a: xai/m}, providers: {xai: {apiKeyEnv: OUTBOARD_TEST_XAI}}}").unwrap();
    let names = names_with(&config, &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "XAI_API_KEY"]);
    assert_eq!(names[0], "a");
    for offered in ["anthropic/claude-opus-5", "openai/gpt-5.6", "openai/o4-mini", "google/gemini-2.5-pro"] {
        assert!(names.iter().any(|name| name == offered), "no {offered} in {names:?}");
    }
    for left_out in
        ["xai/", "groq/", "google/claude", "embed", "image", "tts", "davinci", "sonnet-4-2025", "2.0-flash-0"]
    {
        assert!(names.iter().all(|name| !name.contains(left_out)), "{left_out} in {names:?}");
    }
    assert!(names_with(&config, &["OUTBOARD_TEST_XAI"]).iter().any(|name| name == "xai/grok-4.3"));

    let every_key: Vec<_> = provider::secret_variables().collect();
    names_with(&config, &every_key).iter().for_each(|name| assert_eq!(config.resolve(name).unwrap().len(), 1));
}
