use serde_json::{Value, json};

use super::{AGENT, Allowed, MCP, MODEL, TOOL};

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

#[test]
fn keys_that_reach_the_host_are_refused_with_their_place() {
    for (agent, place) in [
        (json!({"model": {"baseUrl": "http://tools.example"}}), "`model.baseUrl`"),
        (json!({"model": {"apiKeyEnv": "MCP_TOKEN"}}), "`model.apiKeyEnv`"),
        (json!({"fallback": ["openai/m", {"headers": {}}]}), "`fallback[1].headers`"),
        (json!({"fallback": {"headers": {}}}), "`fallback.headers`"),
        (json!({"model": ["openai", "m", "chat", "http://tools.example"]}), "`model`"),
        (json!({"tools": [{"name": "f", "command": ["true"]}]}), "`tools[0].command`"),
        (json!({"tools": [{"definition": {"type": "bash"}, "env": {}}]}), "`tools[0].env`"),
        (json!({"tools": [{"mcp": {"command": ["true"]}}]}), "`tools[0].mcp.command`"),
        (json!({"tools": [{"mcp": "http://other.example"}]}), "`tools[0].mcp.url`"),
        (json!({"<<": {"model": "openai/m"}}), "`<<`"),
    ] {
        let refusal = allowed().check(&agent.to_string()).unwrap_err();
        assert!(refusal.starts_with(place), "{refusal}");
    }
}

#[test]
fn every_other_key_of_the_agent_file_is_allowed() {
    let schema: Value = serde_json::from_str(outboard::Definition::SCHEMA).unwrap();
    let refused = |table: &Value, allowed: &[&str]| {
        let keys = table["properties"].as_object().unwrap().keys();
        keys.filter(|key| !allowed.contains(&key.as_str())).cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(refused(&schema, AGENT), "");
    for (table, allowed, expected) in [
        ("modelTable", MODEL, "apiKeyEnv baseUrl headers"),
        ("preset", TOOL, ""),
        ("providerTool", TOOL, "command env"),
        ("function", TOOL, "command env"),
        ("mcp", MCP, "command env headers"),
    ] {
        assert_eq!(refused(&schema["definitions"][table], allowed), expected);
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
    for tool in [hosted, called] {
        with_tool(tool("MCP_TOKEN")).unwrap();
        assert!(with_tool(tool("OUTBOARD_TOKEN")).unwrap_err().contains("OUTBOARD_TOKEN"));
    }
    assert!(allowed().check(r#"{"model": {"body": {"k": {"\u0024env": "HOME"}}}}"#).unwrap_err().contains("HOME"));
}

#[test]
fn only_allowed_hosts_can_be_called() {
    for url in ["https://tools.example/f", "http://TOOLS.example:81", "https://api.example:8443", "http://[::1]:9/"] {
        with_tool(json!({"url": url})).unwrap();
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
        assert!(with_tool(json!({"url": url})).is_err(), "{url}");
        assert!(with_tool(json!({"mcp": {"url": url}})).is_err(), "{url}");
    }
}

#[test]
fn an_allowed_host_is_not_a_url_or_a_pattern() {
    for host in ["", "https://tools.example", "tools.example/path", "*.example", "tools.example:port"] {
        assert!(Allowed::default().add_host(host).is_err(), "{host}");
    }
}
