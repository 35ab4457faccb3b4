use serde_json::{Value, json};

use super::Allowed;

fn allowed() -> Allowed {
    let mut allowed = Allowed::default();
    allowed.add_secret("MCP_TOKEN".into());
    for host in ["Tools.example", "api.example:8443", "web.example:80", "[::1]"] {
        allowed.add_host(host).unwrap();
    }
    allowed
}

fn with_tool(tool: Value) -> Result<(), String> {
    allowed().check(&json!({"model": "anthropic/m", "tools": [tool]}).to_string())
}

fn check_options(options: &Value) -> Result<(), String> {
    allowed().check_options(&serde_json::from_str(&options.to_string()).unwrap())
}

#[test]
fn keys_that_reach_the_host_are_refused_with_their_place() {
    let with_headers = json!({"model": "openai/m", "headers": {}});
    for (key, value, place) in [
        ("model", json!({"model": "a/m", "baseUrl": "http://tools.example"}), "model.baseUrl"),
        ("model", json!({"model": "a/m", "apiKeyEnv": "MCP_TOKEN"}), "model.apiKeyEnv"),
        ("model", with_headers.clone(), "model.headers"),
        ("fallback", json!(["openai/m", with_headers]), "fallback[1].headers"),
        ("fallback", with_headers, "fallback.headers"),
        ("tools", json!([{"name": "f", "command": ["true"]}]), "tools[0].command"),
        ("tools", json!({"definition": {"type": "bash"}, "command": ["sh"]}), "tools.command"),
        ("tools", json!([{"mcp": {"command": ["true"]}}]), "tools[0].mcp.command"),
        ("tools", json!([{"mcp": {"url": "https://tools.example", "headers": {}}}]), "tools[0].mcp.headers"),
    ] {
        let mut agent = json!({"model": "anthropic/m"});
        agent[key] = value;
        let refusal = allowed().check(&agent.to_string()).unwrap_err();
        assert!(refusal.starts_with(&format!("`{place}` is not allowed")), "{refusal}");
        if key != "fallback" {
            let refusal = check_options(&agent).unwrap_err();
            assert!(refusal.starts_with(&format!("`options.{place}` is not allowed")), "{refusal}");
        }
    }
}

#[test]
fn what_is_no_agent_is_refused() {
    for agent in [
        json!(["openai/m"]),
        json!({"model": ["openai", "m", "chat", "http://tools.example"]}),
        json!({"model": "a/m", "tools": [{"definition": {"type": "bash"}, "env": {}}]}),
        json!({"model": "a/m", "tools": [{"mcp": "http://other.example"}]}),
        json!({"<<": {"model": "openai/m"}}),
    ] {
        assert!(allowed().check(&agent.to_string()).is_err(), "{agent}");
    }
}

#[test]
fn settings_and_tools_that_the_caller_runs_are_allowed_in_agents_and_options() {
    let keys = json!({
        "model": {"model": "anthropic/m", "maxTokens": 9, "body": {"top_k": 3}},
        "system": "Be brief.",
        "tools": ["web_search", {"name": "locate", "runBy": "caller"}, {"name": "f", "url": "https://tools.example"}],
        "output": {"type": "object"},
        "limits": {"maxSteps": 3},
        "settings": {"temperature": 0},
    });
    allowed().check(&keys.to_string()).unwrap();
    check_options(&keys).unwrap();
}

#[test]
fn options_are_held_to_the_allowed_hosts_and_variables() {
    let hosted = |token| json!({"tools": [{"definition": {"type": "mcp", "authorization": token}}]});
    check_options(&hosted(json!({"$env": "MCP_TOKEN"}))).unwrap();
    for (options, advice) in [
        (hosted(json!({"$env": "HOME"})), "--allow-secret"),
        (hosted(json!("written-out")), "$env"),
        (json!({"tools": [{"name": "f", "url": "https://other.example"}]}), "--allow-host other.example"),
    ] {
        let refusal = check_options(&options).unwrap_err();
        assert!(refusal.contains(advice), "{refusal}");
    }
}

#[test]
fn a_definition_may_use_any_key_of_its_provider() {
    with_tool(json!({"definition": {"type": "mcp", "server_url": "https://other.example", "headers": {}}})).unwrap();
}

#[test]
fn only_allowed_variables_can_be_named() {
    let hosted = |name| json!({"definition": {"type": "mcp", "headers": [{"x": {"$env": name}}]}});
    let called = |name| json!({"mcp": {"url": "https://tools.example", "signingSecretEnv": name}});
    let located = |name| json!({"preset": "web_search", "options": {"userLocation": {"$env": name, "city": "Oslo"}}});
    let declared = |name| json!({"name": "f", "runBy": "caller", "body": {"x": {"$env": name}}});
    for tool in [hosted, called, located, declared] {
        with_tool(tool("MCP_TOKEN")).unwrap();
        assert!(with_tool(tool("OUTBOARD_TOKEN")).unwrap_err().contains("OUTBOARD_TOKEN"));
    }
    let escaped = r#"{"model": {"model": "a/m", "body": {"k": {"\u0024env": "HOME"}}}}"#;
    assert!(allowed().check(escaped).unwrap_err().contains("HOME"));
}

#[test]
fn only_allowed_hosts_can_be_called() {
    for url in ["https://tools.example/f", "http://TOOLS.example:81", "https://api.example:8443", "http://[::1]:9/"] {
        with_tool(json!({"name": "f", "url": url})).unwrap();
    }
    for url in [
        "https://api.example/",
        "https://web.example/",
        "https://tools.example.other.example/",
        "https://sub.tools.example/",
        "https://tools.example@other.example/",
        "https://tools.example\\@other.example/",
        "file://tools.example/notes",
        "tools.example",
    ] {
        assert!(with_tool(json!({"name": "f", "url": url})).is_err(), "{url}");
        assert!(with_tool(json!({"mcp": {"url": url}})).is_err(), "{url}");
    }
}

#[test]
fn an_allowed_host_is_not_a_url_or_a_pattern() {
    for host in ["", "https://tools.example", "tools.example/path", "*.example", "tools.example:port"] {
        assert!(Allowed::default().add_host(host).is_err(), "{host}");
    }
}
