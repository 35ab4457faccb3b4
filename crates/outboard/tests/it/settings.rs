//! Model settings on every wire, and how each provider tool is bound to a model.

use outboard::{Agent, AgentBuilder, ErrorKind, Model, ModelSettings, ProviderTool, Status, ToolChoice, Verdict};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

fn settings(written: Value) -> ModelSettings {
    serde_json::from_value(written).unwrap()
}

/// The model `id` on the fake. `#chat` after it chooses that API.
fn model(world: &World, id: &str) -> Model {
    let model = id.strip_suffix("#chat").map_or_else(|| Model::new(id), |id| Model::new(id).api("chat"));
    let has_own_path = ["anthropic", "google", "bedrock", "ollama"].contains(&model.provider());
    world.connect(model, if has_own_path { "" } else { "/v1" })
}

fn agent(world: &World, id: &str, written: Value) -> AgentBuilder {
    Agent::builder().model(model(world, id)).settings(settings(written))
}

fn notices(run: &Run) -> Vec<&str> {
    let errors = run.of("session.error").into_iter().filter(|error| error["kind"] == "setting_unsupported");
    errors.map(|error| error["message"].as_str().unwrap()).collect()
}

/// Runs a turn, and asserts on fields of its request, by JSON pointer, and on a part of each notice.
async fn expect(id: &str, written: Value, fields: Value, told: &[&str]) {
    let world = World::new();
    world.fake.push(Reply::say("Hi."));
    let run = world.say(&agent(&world, id, written).tool(lookup().0).build().unwrap(), "Go.").await;

    assert_eq!(run.report.status(), Status::Done, "{id}: {:?}", run.error);
    let request = world.request(0);
    for (pointer, value) in fields.as_object().unwrap() {
        assert_eq!(request.body().pointer(pointer).unwrap_or(&Value::Null), value, "{id} {pointer}");
    }
    let notices = notices(&run);
    let is_told = notices.len() == told.len() && notices.iter().zip(told).all(|(notice, part)| notice.contains(part));
    assert!(is_told, "{id}: {notices:?}");
}

const CLAUDE_45: &str = "anthropic/claude-sonnet-4-5";
const BEDROCK_45: &str = "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const NOVA: &str = "bedrock/us.amazon.nova-premier-v1:0";

#[tokio::test]
async fn each_wire_has_its_own_fields() {
    let all = || json!({"temperature": 0.5, "topP": 0.9, "maxTokens": 300, "stop": "END", "user": "u1"});
    let fields = json!({"/temperature": 0.5, "/top_p": null, "/max_tokens": 300, "/stop_sequences": ["END"],
        "/metadata/user_id": "u1"});
    expect(CLAUDE_45, all(), fields, &["topP is left out"]).await;
    let fields = json!({"/temperature": 0.5, "/top_p": 0.9, "/max_completion_tokens": 300, "/stop": ["END"],
        "/safety_identifier": "u1"});
    expect("openai/gpt-4.1#chat", all(), fields, &[]).await;
    let config = json!({"temperature": 0.5, "topP": 0.9, "maxOutputTokens": 300, "stopSequences": ["END"]});
    expect("google/gemini-3-flash-preview", all(), json!({"/generationConfig": config}), &["user is left"]).await;
    let config = json!({"temperature": 0.5, "topP": 0.9, "maxTokens": 300, "stopSequences": ["END"]});
    expect(NOVA, all(), json!({"/inferenceConfig": config}), &["user is left"]).await;
    let fields = json!({"/options/temperature": 0.5, "/options/top_p": 0.9, "/options/num_predict": 300,
        "/options/stop": ["END"]});
    expect("ollama/qwen3", all(), fields, &["user is left"]).await;
    expect("mistral/mistral-large-latest", all(), json!({"/user": null, "/max_tokens": 300}), &["user is left"]).await;
    let fields = json!({"/temperature": 0.5, "/max_output_tokens": 16});
    expect("openai/gpt-4.1", json!({"temperature": 0.5, "maxTokens": 1}), fields, &["sent as 16"]).await;
}

#[tokio::test]
async fn effort_becomes_the_nearest_thing_that_a_model_has() {
    let level = "/generationConfig/thinkingConfig/thinkingLevel";
    let budget = "/generationConfig/thinkingConfig/thinkingBudget";
    for (id, effort, pointer, value, told) in [
        ("anthropic/claude-opus-5", "xhigh", "/output_config/effort", json!("xhigh"), None),
        ("anthropic/claude-opus-5", "none", "/thinking/type", json!("disabled"), None),
        ("anthropic/claude-fable-5-1", "none", "/output_config/effort", json!("low"), Some("sent as low")),
        ("anthropic/claude-opus-4-6", "xhigh", "/output_config/effort", json!("max"), Some("sent as max")),
        (CLAUDE_45, "medium", "/thinking/budget_tokens", json!(8192), None),
        (BEDROCK_45, "low", "/additionalModelRequestFields/thinking/budget_tokens", json!(2048), None),
        (NOVA, "low", "/additionalModelRequestFields", Value::Null, Some("left out")),
        ("openai/gpt-5.6", "minimal", "/reasoning/effort", json!("low"), Some("sent as low")),
        ("openai/gpt-5", "none", "/reasoning/effort", json!("minimal"), Some("sent as minimal")),
        ("openai/o3#chat", "max", "/reasoning_effort", json!("high"), Some("sent as high")),
        ("openai/gpt-4.1", "high", "/reasoning", Value::Null, Some("left out")),
        ("openai/gpt-4.1", "none", "/reasoning", Value::Null, None),
        ("google/gemini-3-flash-preview", "minimal", level, json!("MINIMAL"), None),
        ("google/gemini-3-pro-preview", "medium", level, json!("HIGH"), Some("sent as high")),
        ("google/gemini-2.5-flash", "none", budget, json!(0), None),
        ("google/gemini-2.5-pro", "none", budget, json!(1024), Some("sent as minimal")),
        ("deepseek/deepseek-v4-pro", "medium", "/reasoning_effort", json!("high"), Some("sent as high")),
        ("qwen/qwen3-max", "low", "/thinking_budget", json!(2048), None),
        ("openrouter/z-ai/glm-5", "low", "/reasoning/effort", json!("low"), None),
        ("ollama/qwen3", "none", "/think", json!(false), None),
        ("ollama/gpt-oss:20b", "low", "/think", json!("low"), None),
        ("ollama/llama3.2", "low", "/think", Value::Null, Some("left out")),
    ] {
        expect(id, json!({"effort": effort}), json!({pointer: value}), told.as_slice()).await;
    }
}

#[tokio::test]
async fn sampling_gives_way_where_a_model_would_refuse_it() {
    for (id, effort, sent, told) in [
        ("anthropic/claude-opus-5", None, Value::Null, Some("does not support it")),
        (CLAUDE_45, None, json!(1), Some("1.5 is sent as 1")),
        (CLAUDE_45, Some("low"), Value::Null, Some("while it reasons")),
        ("openai/gpt-5.6", None, Value::Null, Some("while it reasons")),
        ("openai/gpt-5.6", Some("none"), json!(1.5), None),
        ("openai/gpt-5.1", None, json!(1.5), None),
        ("kimi/kimi-k3", None, Value::Null, Some("does not support it")),
    ] {
        expect(id, json!({"temperature": 1.5, "effort": effort}), json!({"/temperature": sent}), told.as_slice()).await;
    }
}

#[tokio::test]
async fn no_mix_of_settings_makes_a_request_that_is_refused() {
    let ids = "anthropic/claude-opus-5 anthropic/claude-opus-4-6 anthropic/claude-fable-5-1 openai/gpt-5.6 openai/gpt-5 \
        openai/gpt-4.1#chat openai/o3#chat google/gemini-2.5-pro google/gemini-3-pro-preview deepseek/deepseek-v4-pro \
        bedrock/us.meta.llama4-maverick-17b-instruct-v1:0 ollama/llama3.2";
    for id in ids.split_whitespace().chain([CLAUDE_45, BEDROCK_45]) {
        for effort in [None, Some("none"), Some("minimal"), Some("max")] {
            for (choice, tokens) in [("auto", 500), ("auto", 1_100), ("required", 4_000), ("none", 4_000)] {
                let world = World::new();
                world.fake.push(Reply::say("Hi."));
                let written = json!({"temperature": 2, "topP": 0.1, "maxTokens": tokens, "toolChoice": choice,
                    "effort": effort, "user": "u".repeat(200)});
                let agent = agent(&world, id, written).tool(lookup().0).build().unwrap();
                let run = world.say(&agent, "Go.").await;
                assert_eq!(run.error.is_none(), agent.check().models[0].usable, "{id}: {:?}", run.error);
            }
        }
    }
}

#[tokio::test]
async fn a_call_is_forced_in_each_turns_first_response_only() {
    for (wire, pointer, named, any) in [
        (Wire::Anthropic, "/tool_choice", json!({"type": "tool", "name": "lookup"}), json!({"type": "any"})),
        (Wire::Responses, "/tool_choice", json!({"type": "function", "name": "lookup"}), json!("required")),
        (Wire::Chat, "/tool_choice", json!({"type": "function", "function": {"name": "lookup"}}), json!("required")),
        (
            Wire::Google,
            "/toolConfig/functionCallingConfig",
            json!({"mode": "ANY", "allowedFunctionNames": ["lookup"]}),
            json!({"mode": "ANY"}),
        ),
        (Wire::Bedrock, "/toolConfig/toolChoice", json!({"tool": {"name": "lookup"}}), json!({"any": {}})),
    ] {
        for (choice, value) in [("lookup", &named), ("required", &any)] {
            let world = World::new();
            let agent = world.agent(wire).tool(lookup().0).settings(ModelSettings::new().tool_choice(choice));
            let agent = agent.build().unwrap();
            for _ in 0..2 {
                world.fake.script([Reply::new().call("lookup", json!({})), Reply::say("Done.")]);
                world.say(&agent, "Go.").await;
            }
            let sent: Vec<_> = world.fake.requests().iter().map(|it| it.body().pointer(pointer).cloned()).collect();
            assert_eq!(sent, [Some(value.clone()), None, Some(value.clone()), None], "{wire:?}");
        }
    }
}

#[tokio::test]
async fn a_forced_call_uses_the_declared_name_and_turns_off_reasoning_that_would_forbid_it() {
    let forced = json!({"toolChoice": "lookup", "effort": "high"});
    expect(CLAUDE_45, forced, json!({"/thinking/type": "disabled"}), &["forces a call"]).await;
    let fields = json!({"/thinking/type": "disabled", "/tool_choice": "required"});
    expect("deepseek/deepseek-v4-pro", json!({"toolChoice": "required"}), fields, &["reasoning is turned off"]).await;

    let world = World::new();
    world.fake.push(Reply::say("Hi."));
    let python = outboard::Tool::run_by_caller("python", "Runs code.");
    world
        .say(&agent(&world, "openai/gpt-5.6", json!({"toolChoice": "python"})).tool(python).build().unwrap(), "Go.")
        .await;
    assert_eq!(world.request(0).body()["tool_choice"]["name"], "python_function");
}

#[tokio::test]
async fn a_provider_tool_is_forced_unless_a_limit_has_withdrawn_it() {
    for (wire, uses, expected) in [
        (Wire::Anthropic, 1, json!({"type": "tool", "name": "web_search"})),
        (Wire::Responses, 1, json!({"type": "web_search"})),
        (Wire::Chat, 1, json!("required")),
        (Wire::Anthropic, 0, Value::Null),
    ] {
        let world = World::new();
        world.fake.push(Reply::say("Hi."));
        let agent = world.agent(wire).tool(search()).settings(ModelSettings::new().tool_choice("web_search"));
        world.say(&agent.max_server_tool_requests(uses).build().unwrap(), "Go.").await;
        assert_eq!(world.request(0).body()["tool_choice"], expected, "{wire:?}");
    }
}

#[tokio::test]
async fn with_none_no_tool_can_be_used() {
    for wire in WIRES {
        let world = World::new();
        world.fake.push(Reply::say("Hi."));
        let agent = world.agent(wire).tool(lookup().0).tool(search()).settings(settings(json!({"toolChoice": "none"})));
        world.say(&agent.build().unwrap(), "Go.").await;
        let sent = world.request(0);
        assert!(sent.tools_disabled() || sent.function_names().is_empty() && !sent.declares_search(), "{wire:?}");
    }
    let world = World::new();
    world.fake.push(Reply::say("Hi."));
    world
        .say(&agent(&world, "qwen/qwen3-max", json!({"toolChoice": "none"})).tool(search()).build().unwrap(), "Go.")
        .await;
    assert_eq!(world.request(0).body().get("enable_search"), None);
}

#[tokio::test]
async fn a_model_that_would_change_the_meaning_is_passed_over() {
    for (id, written, words) in [
        ("openai/gpt-5.6", json!({"stop": "END"}), "does not support `stop`"),
        ("google/gemini-3-flash-preview", json!({"stop": ["a", "b", "c", "d", "e", "f"]}), "more than 5 texts"),
        ("anthropic/claude-opus-5", json!({"stop": "\n"}), "all white space"),
        ("anthropic/claude-opus-5-5", json!({"toolChoice": "lookup"}), "does not support toolChoice `lookup`"),
        ("ollama/qwen3", json!({"toolChoice": "required"}), "cannot be made to call a tool"),
    ] {
        let world = World::new();
        world.fake.push(Reply::say("Hi."));
        let alone = agent(&world, id, written).tool(lookup().0);
        let error = alone.clone().build().unwrap().run("Go.").await.unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(words), "{error}");

        let run = world.say(&alone.fallback(model(&world, NOVA)).build().unwrap(), "Go.").await;
        assert_eq!(run.each("model.request.started", "provider"), json!(["bedrock"]));
        assert!(notices(&run)[0].contains(words), "{id}");
    }
}

#[tokio::test]
async fn the_request_for_a_typed_answer_has_no_forced_call_and_no_stop() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let written = || json!({"toolChoice": "required", "stop": "}"});
    let world = World::new();
    world.fake.script([Reply::new().search("rust", &[PAGE]).text("One."), Reply::say(r#"{"n":1}"#)]);
    let typed = agent(&world, "anthropic/claude-opus-5", written()).tool(search()).output_schema(schema.clone());
    assert!(world.say(&typed.build().unwrap(), "Go.").await.report.output().is_some());
    let has = |index, key: &str| world.request(index).body().get(key).is_some();
    assert!(has(0, "tool_choice") && has(0, "stop_sequences") && !has(1, "tool_choice") && !has(1, "stop_sequences"));

    // Gemini refuses a schema beside a forced call.
    world.fake.script([Reply::new().call("lookup", json!({})), Reply::say(r#"{"n":1}"#)]);
    let typed = agent(&world, "google/gemini-3-flash-preview", written()).tool(lookup().0).output_schema(schema);
    assert!(typed.build().unwrap().run("Go.").await.unwrap().output().is_some());
}

#[tokio::test]
async fn a_models_body_wins_whole() {
    let world = World::new();
    world.fake.push(Reply::say("Hi."));
    let body = json!({"max_tokens": 700, "stop_sequences": ["MINE"], "thinking": {"type": "disabled"},
        "tool_choice": {"type": "auto"}, "temperature": 0.1});
    let written =
        json!({"maxTokens": 300, "stop": "END", "effort": "high", "toolChoice": "lookup", "temperature": 0.9});
    let agent = agent(&world, CLAUDE_45, written).map_models(|model| model.body(body.clone())).tool(lookup().0);

    let run = world.say(&agent.build().unwrap(), "Go.").await;

    for (key, value) in body.as_object().unwrap() {
        assert_eq!(&world.request(0).body()[key], value);
    }
    assert_eq!(notices(&run).len(), 5);
}

#[tokio::test]
async fn a_budget_or_a_models_own_cap_lowers_the_output_and_the_thinking_in_it() {
    let world = World::new();
    world.fake.script([Reply::say("Hi."), Reply::say("Hi.")]);
    let agent = agent(&world, CLAUDE_45, json!({"maxTokens": 50_000, "effort": "max"}));
    agent.clone().max_cost("0.06".parse().unwrap()).build().unwrap().run("Go.").await.unwrap();
    agent.map_models(|model| model.max_tokens(4_000)).build().unwrap().run("Go.").await.unwrap();

    for request in world.fake.requests() {
        let cap = request.body()["max_tokens"].as_u64().unwrap();
        assert!((3_000..=4_000).contains(&cap), "{cap}");
        assert_eq!(request.body()["thinking"]["budget_tokens"], cap - cap / 4);
    }
}

#[test]
fn a_bad_setting_is_named() {
    for (written, words) in [
        (json!({"temperature": 2.5}), "`temperature` must be from 0 to 2, and is 2.5"),
        (json!({"topP": -1}), "`topP` must be from 0 to 1"),
        (json!({"maxTokens": 0}), "`maxTokens` must be at least 1"),
        (json!({"stop": [""]}), "a text in `stop` must have"),
        (json!({"user": ""}), "`user` must have"),
        (json!({"toolChoice": "lokup"}), "`toolChoice` names `lokup`"),
        (json!({"toolChoice": "required"}), "the agent has no tools"),
    ] {
        let error = Agent::builder().model("openai/gpt-5.6").settings(settings(written)).build().unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(words), "{error}");
    }
    let nan = ModelSettings::new().temperature(f64::NAN);
    assert!(Agent::builder().model("openai/gpt-5.6").settings(nan).build().is_err());
    for (written, words) in
        [(json!({"top_p": 1}), "topP"), (json!({"effort": "lots"}), "xhigh"), (json!({"stop": 3}), "list of texts")]
    {
        assert!(serde_json::from_value::<ModelSettings>(written).unwrap_err().to_string().contains(words));
    }
}

#[test]
fn settings_survive_their_json_and_fall_back_one_by_one() {
    let defaults = settings(json!({"temperature": 1, "stop": "END", "effort": "xhigh"}));
    let turn = ModelSettings::new().temperature(0.5).stop(Vec::<String>::new());
    let merged = turn.tool_choice(ToolChoice::Tool("none".into())).or(&defaults);

    let written = json!({"temperature": 0.5, "stop": [], "toolChoice": {"name": "none"}, "effort": "xhigh"});
    assert_eq!(serde_json::to_value(&merged).unwrap(), written);
    assert_eq!(settings(written), merged);
}

#[tokio::test]
async fn a_skipped_tool_is_an_event_once_for_each_model_in_a_session() {
    let world = World::new();
    let with = |wire| world.agent(wire).tool(search().provider("openai")).build().unwrap();
    let mut told = Vec::new();
    for wire in [Wire::Anthropic, Wire::Anthropic, Wire::Responses, Wire::Google] {
        world.fake.push(Reply::say("Hi."));
        let run = world.say(&with(wire), "Go.").await;
        told.push(run.of("session.error").iter().map(|it| json!([it["kind"], it["tools"], it["fatal"]])).collect());
    }
    let skipped = json!([["tool_skipped", ["web_search"], false]]);
    assert_eq!(Value::Array(told), json!([skipped, [], [], skipped]));
}

#[tokio::test]
async fn a_served_preset_is_bound_for_each_model_like_any_other() {
    let world = World::new();
    world.fake.push(Reply::say("Hi."));
    let agent = world.agent(Wire::Anthropic).fallback(world.model(Wire::Ollama));
    let agent = agent.tool(ProviderTool::preset("kimi_search").provider("ollama")).tool(search());
    let agent = agent.tool(ProviderTool::preset("kimi_fetch")).build().unwrap();

    world.say(&agent, "Go.").await;

    let check = agent.check();
    let verdicts = |place: usize| check.models[place].tools.iter().map(|tool| tool.verdict).collect::<Vec<_>>();
    assert_eq!(verdicts(0), [Verdict::Skipped, Verdict::Sent, Verdict::Served]);
    assert_eq!(verdicts(1), [Verdict::Served, Verdict::Refused, Verdict::Served]);
    assert_eq!(world.request(0).function_names(), ["kimi_fetch"]);
}
