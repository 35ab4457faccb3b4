//! A schema means what its author wrote.

use outboard::{Agent, AgentBuilder, Model, Status, Store};
use outboard_testkit::{Reply, Request, Wire};
use serde_json::{Value, json};

use crate::harness::*;

/// Every wire, and each vendor whose rules for schemas differ on it.
fn agents(world: &World) -> Vec<AgentBuilder> {
    let others = [
        Model::new("bedrock/us.anthropic.claude-sonnet-5"),
        Model::new("openai/gpt-5.6").api("chat"),
        Model::new("openrouter/anthropic/claude-opus-5").api("chat"),
        Model::new("deepseek/deepseek-v4-pro"),
    ];
    let models = WIRES.map(|wire| world.model(wire)).into_iter().chain(others.map(|model| world.connect(model, "")));
    models.map(|model| Agent::builder().model(model)).collect()
}

fn with(property: Value) -> Value {
    json!({"type": "object", "properties": {"a": property}, "required": ["a"]})
}

/// A schema, a word of it that the model has to be shown, a value that fits, and one that does not.
type Case = (Value, &'static str, Value, Value);

fn objects() -> Vec<Case> {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let one = |property, word, good, bad| (with(property), word, json!({"a": good}), json!({"a": bad}));
    let needs = |name: &str| json!({"type": "object", "properties": {name: text}, "required": [name]});
    let mut described = with(json!({"$ref": "#/definitions/City", "description": "Whither."}));
    described["definitions"] = json!({"City": text});
    let mut draft_4 = with(json!({"type": "number", "minimum": 4711, "exclusiveMinimum": true}));
    draft_4["$schema"] = "http://json-schema.org/draft-04/schema#".into();
    let tree = json!({"type": "object", "properties": {"twigs": {"type": "array", "items": {"$ref": "#"}}}, "required": ["twigs"]});
    let odd = json!({"properties": {"$filter": text}, "required": ["$filter"], "additionalProperties": false});
    let patterned = json!({"type": "object", "patternProperties": {"^sku": number}, "additionalProperties": false});
    vec![
        one(
            json!({"type": "object", "additionalProperties": number}),
            "number",
            json!({"tea": 2.5}),
            json!({"tea": ""}),
        ),
        one(patterned, "^sku", json!({"sku1": 2}), json!({"tea": 2})),
        one(json!({"type": "object", "description": "Whatever."}), "Whatever.", json!({"tea": [1]}), json!(1)),
        one(json!({"type": "integer", "maximum": 4711}), "4711", json!(1), json!(4712)),
        one(
            json!({"type": "string", "format": "hostname", "minLength": 3}),
            "hostname",
            json!("a.example"),
            json!("a"),
        ),
        one(json!({"type": "array", "items": [text, number]}), "number", json!(["tea", 2]), json!([2, "tea"])),
        one(json!({"type": "array", "maxItems": 1}), "maxItems", json!([{"tea": 2}]), json!([1, 2])),
        one(json!({"type": "int"}), "integer", json!(1), json!("one")),
        one(json!({"type": "STRING", "nullable": true}), "null", json!(null), json!(1)),
        one(
            json!({"allOf": [needs("email"), needs("phone")]}),
            "phone",
            json!({"email": "", "phone": ""}),
            json!({"email": ""}),
        ),
        (
            json!({"properties": {"anything": true}, "required": ["anything"]}),
            "anything",
            json!({"anything": {"b": 1}}),
            json!({}),
        ),
        (json!({"type": "object", "required": ["unlisted"]}), "unlisted", json!({"unlisted": 1}), json!({})),
        (described, "Whither.", json!({"a": "Oslo"}), json!({"a": 1})),
        (draft_4, "4711", json!({"a": 4712}), json!({"a": 4711})),
        (tree, "twigs", json!({"twigs": [{"twigs": []}]}), json!({"twigs": [{}]})),
        (odd, "$filter", json!({"$filter": "new"}), json!({})),
        (
            json!({"oneOf": [needs("email"), needs("phone")]}),
            "phone",
            json!({"phone": ""}),
            json!({"email": "", "phone": ""}),
        ),
        (
            json!({"allOf": [needs("email"), needs("phone")]}),
            "phone",
            json!({"email": "", "phone": ""}),
            json!({"phone": ""}),
        ),
    ]
}

/// The schema that the answer to `request` is held to.
fn constraint(request: &Request) -> Value {
    let places = ["/output_config/format/schema", "/text/format/schema", "/response_format/json_schema/schema"];
    let mut places = places.into_iter().chain(["/generationConfig/responseJsonSchema", "/format"]);
    let as_text = request.body()["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"].as_str();
    let found = places.find_map(|place| request.body().pointer(place)).cloned();
    found.or_else(|| serde_json::from_str(as_text?).ok()).unwrap_or(json!({}))
}

/// Whether a decoder could write `value`. It writes only the properties that `schema` lists or expressly allows.
fn can_write(schema: &Value, value: &Value) -> bool {
    let Some(fields) = value.as_object().filter(|_| schema["type"] == "object") else { return true };
    fields.iter().all(|(name, field)| match schema["properties"].get(name) {
        Some(property) => can_write(property, field),
        None => schema.get("additionalProperties").is_some_and(|others| others != false),
    })
}

#[tokio::test]
async fn a_typed_answer_can_be_all_that_its_schema_allows_and_nothing_else() {
    let list = (json!({"type": "array", "items": {"enum": ["tea"]}}), "tea", json!(["tea"]), json!(["ale"]));
    let word = (json!({"enum": ["tea", 2]}), "tea", json!("tea"), json!("ale"));
    for (schema, word, good, bad) in objects().into_iter().chain([list, word]) {
        let world = World::new();
        for agent in agents(&world) {
            let (first, second) = (bad.to_string(), good.to_string());
            world.fake.respond_with(move |request| {
                Reply::say(if request.raw().contains("was refused") { &second } else { &first })
            });

            let report = agent.output_schema(schema.clone()).build().unwrap().run("Which?").await.unwrap();

            let requests = world.fake.requests();
            let first = &requests[requests.len() - 2];
            assert_eq!(report.output().unwrap().to_value(), good, "{schema}");
            assert!(first.raw().contains(word), "{word}: {}", first.raw());
            let is_guidance = first.raw().contains(r#""strict":false"#);
            assert!(is_guidance || can_write(&constraint(first), &good), "{}", first.raw());
        }
    }
}

#[tokio::test]
async fn any_input_is_declared_in_a_form_that_is_taken_and_checked_as_it_was_written() {
    for (schema, word, good, bad) in objects() {
        let world = World::new();
        for agent in agents(&world) {
            world
                .fake
                .script([Reply::new().call("lookup", good.clone()).call("lookup", bad.clone()), Reply::say("Done.")]);
            let agent = agent.tool(lookup().0.input(schema.clone())).build().unwrap();

            let run = watch(agent.session("s", &Store::memory()).send("Go")).await;

            let request = world.last_request();
            assert_eq!(run.report.status(), Status::Done, "{:?} {}", run.error, request.raw());
            assert_eq!(run.each("tool.call.completed", "errorKind"), json!(["invalid", null]), "{schema}");
            let tools = [&request.body()["tools"], &request.body()["toolConfig"]];
            assert!(json!(tools).to_string().contains(word), "{word}: {}", request.raw());
        }
    }
}

#[tokio::test]
async fn a_function_is_strict_if_it_asks_to_be_and_its_input_can_be() {
    let (bounded, map) = (json!({"type": "integer", "minimum": 1}), json!({"type": "object"}));
    for (property, is_strict) in [(bounded, true), (map, false)] {
        for wire in [Wire::Anthropic, Wire::Responses] {
            let world = World::new();
            let tool = lookup().0.input(with(property.clone())).body(json!({"strict": true}));
            world.fake.push(Reply::say("Hello"));

            world.say(&world.agent(wire).tool(tool).build().unwrap(), "Hi").await;

            assert_eq!(world.last_request().body()["tools"][0]["strict"] == true, is_strict, "{wire:?}");
        }
    }
}

#[tokio::test]
async fn ollama_reads_in_descriptions_the_keywords_that_it_would_drop() {
    let world = World::new();
    let mut schema = with(json!({"$ref": "#/$defs/Count"}));
    schema["$defs"] = json!({"Count": {"type": "integer", "minimum": 1}});
    schema["description"] = "One order.".into();
    world.fake.push(Reply::say("Hello"));

    world.say(&world.agent(Wire::Ollama).tool(lookup().0.input(schema)).build().unwrap(), "Hi").await;

    let count = json!({"type": "integer", "description": r#"This JSON Schema also applies: {"minimum":1}"#});
    let function = json!({"name": "lookup", "description": "Finds an order.\n\nOne order.", "parameters": with(count)});
    assert_eq!(world.last_request().body()["tools"][0]["function"], function);
}

#[cfg(feature = "mcp")]
#[tokio::test]
async fn a_broken_schema_from_an_mcp_server_stops_no_request_and_its_sound_parts_hold() {
    use axum::{Json, Router, routing::post};

    let properties = json!({"n": {"type": "int"}, "when": {"type": "datetime"}, "who": {"$ref": "#/lost"}, "tags": 7});
    let tools = json!([
        {"name": "sloppy", "inputSchema": {"properties": properties, "required": ["n"], "minProperties": "one"}},
        {"name": "wordy", "inputSchema": {"type": "string", "required": 3}},
    ]);
    let answer = move |Json(request): Json<Value>| async move {
        let (key, value) = match request["method"].as_str() {
            Some("initialize") => {
                let server = json!({"name": "shop", "version": "1"});
                (
                    "result",
                    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}),
                )
            }
            Some("tools/list") => ("result", json!({"tools": tools})),
            Some("tools/call") => ("result", json!({"content": [{"type": "text", "text": "shipped"}]})),
            _ => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        let status = if request["id"].is_null() { http::StatusCode::ACCEPTED } else { http::StatusCode::OK };
        (status, Json(json!({"jsonrpc": "2.0", "id": request["id"], key: value})))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/mcp", post(answer))).into_future());
    let world = World::new();
    for agent in agents(&world) {
        let calls = Reply::new().call("sloppy", json!({"n": "one"})).call("sloppy", json!({"n": 1, "when": "now"}));
        world.fake.script([calls, Reply::say("Done.")]);

        let agent = agent.tool(outboard::McpServer::http(url.clone())).build().unwrap();

        let run = watch(agent.session("s", &Store::memory()).send("Go")).await;

        assert_eq!(run.each("tool.call.completed", "errorKind"), json!(["invalid", null]), "{:?}", run.error);
        assert_eq!(world.last_request().function_names(), ["sloppy", "wordy"]);
        assert!(world.last_request().raw().contains("datetime"));
    }
}
