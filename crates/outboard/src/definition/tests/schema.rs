//! Generates `agent.schema.json` and `config.schema.json` from the types, and checks that they accept what the reader does.

use std::collections::BTreeSet;

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::{
    config::{AgentKeys, Config, ConfigKeys},
    definition::{Definition, schemas::allow_lists_of_one},
};

/// An agent with every key, in every kind of table.
const EVERYTHING: &str = r#"
$schema: agent.schema.json
slug: everything
system: Be brief.
compaction: summary
output: { type: object }
model:
  provider: anthropic
  model: claude-opus-5
  api: messages
  baseUrl: http://127.0.0.1:9
  apiKeyEnv: TEAM_KEY
  stream: false
  maxRetries: 0
  idleTimeout: 0.5
  timeout: 60
  maxTokens: 1000
  contextWindow: 9000
  cache: false
  body: { temperature: 0 }
  headers: { x-team: red, x-key: { $env: KEY } }
  betas: [one]
  prices: { input: 1, output: "2.50", cacheRead: 0.1, cacheWrite: 2, serverTools: { web_search: 0.01 } }
fallback: [openai/gpt-5.6]
tools:
  - <<:
      - &provider { provider: anthropic, required: false, betas: two, body: { a: 1 } }
      - &call { input: {}, timeout: 5, action: Working, mode: silent, meta: [1], version: 1.10 }
    preset: web_search
    name: search
    options: { maxUses: 3, allowedDomains: [a.example], blockedDomains: b.example, userLocation: { city: Oslo } }
  - <<: [*provider, *call, &command { command: [sleep, 1], env: { DEBUG: true }, returns: parts }]
    definition: { type: bash_20250124, name: bash }
    name: shell
  - { <<: [*call, *command], name: note, description: Takes a note., body: { defer_loading: true } }
  - mcp: { url: "http://127.0.0.1:9", headers: { a: b }, signingSecretEnv: SECRET, only: [a], prefix: p_, timeout: 5 }
  - mcp: { command: [server], env: { A: b, B: { $env: KEY } } }
  - { preset: kimi_search, options: { mode: pro } }
  - { definition: { type: memory_20250818, name: memory }, url: "http://127.0.0.1:9" }
  - { name: notify, url: "http://127.0.0.1:9" }
  - { name: locate, runBy: caller }
  - code_execution
policies:
  toolCalls: { default: ask, allow: [note], ask: notify, deny: [] }
limits: { maxSteps: 5, maxCostUsd: 0.50, maxServerToolRequests: 0 }
settings: { temperature: 0.5, topP: 1, maxTokens: 900, stop: END, toolChoice: auto, effort: low, user: u-1 }
"#;

/// Each table of ours: where the schema defines it, and where [`EVERYTHING`] has one.
const TABLES: &[(&str, &str)] = &[
    ("", ""),
    ("/definitions/modelTable", "/model"),
    ("/definitions/prices", "/model/prices"),
    ("/definitions/preset", "/tools/0"),
    ("/definitions/options", "/tools/0/options"),
    ("/definitions/providerTool", "/tools/1"),
    ("/definitions/function", "/tools/2"),
    ("/definitions/mcpTool", "/tools/3"),
    ("/definitions/mcp", "/tools/3/mcp"),
    ("/definitions/policies", "/policies"),
    ("/definitions/toolCalls", "/policies/toolCalls"),
    ("/definitions/limits", "/limits"),
    ("/definitions/ModelSettings", "/settings"),
];

fn generate<T: JsonSchema>() -> Schema {
    let mut settings = SchemaSettings::draft07();
    settings.transforms.insert(0, Box::new(RecursiveTransform(for_editors)));
    settings.transforms.insert(1, Box::new(RecursiveTransform(allow_lists_of_one)));
    settings.into_generator().into_root_schema_for::<T>()
}

/// An editor should flag a key with no value, and does not know Rust's number formats.
fn for_editors(schema: &mut Schema) {
    schema.remove("format");
    if schema.get("default").is_some_and(|default| [json!(null), json!([]), json!({})].contains(default)) {
        schema.remove("default");
    }
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types[..] {
            let only = only.clone();
            schema.insert("type".into(), only);
        }
    }
    if let Some(Value::Array(forms)) = schema.get_mut("anyOf") {
        forms.retain(|form| form["type"] != "null");
        if let [Value::Object(only)] = &forms[..] {
            let only = only.clone();
            schema.remove("anyOf");
            schema.ensure_object().extend(only);
        }
    }
}

fn schema() -> Value {
    generate::<AgentKeys>().to_value()
}

#[test]
fn the_committed_schemas_are_those_that_the_types_give() {
    for (name, schema) in [("agent", generate::<AgentKeys>()), ("config", generate::<ConfigKeys>())] {
        let path = format!("{}/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(&path, serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
        }
        let committed: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        assert!(committed == schema.to_value(), "{name}.schema.json is stale: run this test with UPDATE_SCHEMA=1");
    }
}

#[test]
fn a_configuration_passes_or_fails_both() {
    let validator = jsonschema::validator_for(&generate::<ConfigKeys>().to_value()).unwrap();
    let model = everything()["model"].take();
    let mut provider = model.clone();
    provider.as_object_mut().unwrap().retain(|key, _| !["provider", "model"].contains(&key.as_str()));
    let models = json!({"a": "gpt-5.6", "b*": ["a", model], "c": model});
    for (config, is_valid) in [
        (json!({}), true),
        (json!({"$schema": "config.schema.json", "model": "a", "models": models, "providers": {"p": provider}}), true),
        (json!({"?": 1}), false),
        (json!({"model": ["gpt-5.6"]}), false),
        (json!({"models": {"a": []}}), false),
        (json!({"models": {"a": {"maxTokens": 1}}}), false),
        (json!({"providers": {"p": model}}), false),
        (json!({"providers": {"P": provider}}), false),
        (json!({"providers": {"openai": {"timeout": 0}}}), false),
    ] {
        let verdicts = (validator.is_valid(&config), Config::parse(&config.to_string()).is_ok());
        assert_eq!(verdicts, (is_valid, is_valid), "{config}");
    }
}

fn everything() -> Value {
    Definition::parse(EVERYTHING).unwrap().to_json().to_value()
}

fn build(agent: &Value) -> crate::error::Result<crate::agent::Agent> {
    let secret = "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0";
    Definition::parse(&agent.to_string())?.webhook_secret(secret).builder()?.build()
}

/// [`EVERYTHING`], with one value put in the table at `place`.
fn changed(place: &str, key: &str, value: Value) -> Value {
    let mut agent = everything();
    agent.pointer_mut(place).unwrap()[key] = value;
    agent
}

#[test]
fn each_table_has_the_same_keys_in_both() {
    let schema = schema();
    for (definition, place) in TABLES {
        let error = build(&changed(place, "?", json!(1))).unwrap_err().to_string();
        let parsed: BTreeSet<_> = error.split_once("the keys here are ").expect(&error).1.split(", ").collect();
        let described = schema.pointer(definition).unwrap()["properties"].as_object().unwrap();
        assert_eq!(parsed, described.keys().map(String::as_str).collect(), "{definition}");
        for (key, property) in described {
            let reference = property["$ref"].as_str().or(property["allOf"][0]["$ref"].as_str());
            let referred = reference.and_then(|to| schema.pointer(&to[1..])).unwrap_or(property);
            assert!(property["description"].is_string() || referred["description"].is_string(), "{definition}: {key}");
        }
    }
}

#[test]
fn the_examples_and_an_agent_with_every_key_pass_both() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/agents")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "yaml" || it == "json"));
    let mut agents: Vec<_> = paths.map(|path| Definition::load(path).unwrap().to_json().to_value()).collect();
    assert!(agents.len() >= 5);
    agents.extend([everything(), json!({"model": "openai/gpt-5.6", "fallback": "xai/grok-4", "tools": "web_search"})]);
    for preset in schema()["definitions"]["presetName"]["enum"].as_array().unwrap() {
        agents.push(json!({"model": "anthropic/claude-opus-5", "tools": [preset]}));
    }
    for agent in agents {
        validator.validate(&agent).unwrap();
        build(&agent).unwrap();
    }
}

#[test]
fn a_value_of_the_wrong_kind_fails_both() {
    let (schema, mut tried) = (schema(), 0);
    let validator = jsonschema::validator_for(&schema).unwrap();
    for (definition, place) in TABLES {
        let keys = schema.pointer(definition).unwrap()["properties"].as_object().unwrap().keys();
        for key in keys.filter(|key| !["meta", "$schema"].contains(&key.as_str())) {
            let agent = changed(place, key, json!([[]]));
            assert!(!validator.is_valid(&agent) && build(&agent).is_err(), "{place}/{key}");
            tried += 1;
        }
    }
    assert!(tried > 80);
}

#[test]
fn a_mistake_fails_both() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let tool = |tool| json!({"model": "anthropic/claude-opus-5", "tools": [tool]});
    let mistakes = [
        json!({"model": ""}),
        json!({"model": {"provider": "openai"}}),
        changed("/model", "apiKeyEnv", json!("sk-live-123")),
        changed("/model", "timeout", json!(0)),
        changed("/model", "maxRetries", json!(-1)),
        changed("/model", "stream", json!("no")),
        changed("/model/headers", "x-count", json!(1)),
        changed("/policies/toolCalls", "default", json!("never")),
        changed("/limits", "maxSteps", json!(0)),
        changed("/limits", "maxCostUsd", json!("$5")),
        changed("/limits", "maxCostUsd", json!(-1)),
        tool(json!("web_serach")),
        tool(json!({"preset": "web_search", "options": {"maxUses": "many"}})),
        tool(json!({"type": "web_search"})),
        tool(json!({"definition": {}})),
        tool(json!({"definition": {"type": "bash"}, "command": ["sh"], "url": "http://127.0.0.1:9"})),
        tool(json!({"name": "f"})),
        tool(json!({"name": "f", "command": "ls -l"})),
        tool(json!({"name": "f", "command": []})),
        tool(json!({"name": "f", "command": ["ls"], "url": "http://127.0.0.1:9"})),
        tool(json!({"name": "f", "url": "http://127.0.0.1:9", "returns": "parts"})),
        tool(json!({"name": "f", "url": "http://127.0.0.1:9", "runBy": "caller"})),
        tool(json!({"definition": {"type": "bash"}, "command": ["sh"], "runBy": "caller"})),
        tool(json!({"runBy": "caller"})),
        changed("/settings", "temperature", json!(3)),
        tool(json!({"mcp": {}})),
        tool(json!({"mcp": {"command": ["server"], "headers": {"a": "b"}}})),
    ];
    for agent in mistakes.into_iter().chain(TABLES.iter().map(|(_, place)| changed(place, "?", json!(1)))) {
        assert!(!validator.is_valid(&agent) && build(&agent).is_err(), "{agent}");
    }
}
