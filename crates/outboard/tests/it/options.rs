//! A turn's options: what they change, how long they last, and what they may not hold.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use outboard::{
    Agent, Effort, ErrorKind, HostAccess, Input, Json, ModelSettings, Permission, Policy, Status, TurnOptions,
    middleware::{Middleware, Next, Request, ResponseFuture},
};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

fn options(written: Value) -> TurnOptions {
    serde_json::from_value(written).unwrap()
}

fn locate() -> Value {
    json!({"name": "locate", "runBy": "caller"})
}

/// An agent on Anthropic that falls back to OpenAI, built afresh as another process would.
fn agent(world: &World) -> Agent {
    let builder = world.agent(Wire::Anthropic).fallback(world.model(Wire::Responses));
    builder.system("Be brief.").tool(lookup().0).build().unwrap()
}

#[tokio::test]
async fn they_change_one_turn_and_are_logged_as_written() {
    let world = World::new();
    world.fake.script([Reply::say("Oui."), Reply::say("Yes.")]);
    let tool = r#"{"type":"web_search","z":1.10,"a":18446744073709551617}"#;
    let written = format!(r#"{{"system":"In French.","model":"openai/gpt-5.6","tools":[{{"definition":{tool}}}]}}"#);
    let (agent, options) = (agent(&world), serde_json::from_str::<TurnOptions>(&written).unwrap());
    world.fake.strict(false);

    watch(world.session(&agent).send("Hi").options(options)).await;
    let next = world.say(&agent, "Again").await;

    let (first, second) = (world.request(0), world.request(1));
    assert_eq!((first.model(), first.header("authorization")), ("gpt-5.6", Some(&*format!("Bearer {KEY}"))));
    assert!(first.raw().contains("In French.") && !first.raw().contains("Be brief.") && first.raw().contains(tool));
    assert_eq!(first.function_names(), ["lookup"]);
    assert!(second.model() == "claude-opus-5" && second.raw().contains("Be brief.") && !second.declares_search());
    assert!(serde_json::to_string(&world.store.events("s", 0).await.unwrap()[0]).unwrap().contains(&written));
    assert_eq!(next.of("user.message")[0].get("options"), None);
}

#[tokio::test]
async fn the_chosen_model_replaces_the_first_and_the_other_fallbacks_stay() {
    let world = World::new();
    let [first, second, third] = [Wire::Anthropic, Wire::Responses, Wire::Google].map(|it| world.model(it));
    let agent = Agent::builder().model(first).fallback(second).fallback(third).build().unwrap();
    world.fake.respond_with(|_| Reply::error(503, "Down."));
    let model = json!({"model": "google/gemini-3-flash-preview", "maxRetries": 0});
    tokio::time::pause();

    watch(agent.stream("Hi").options(options(json!({"model": model})))).await;

    let wires: Vec<_> = world.fake.requests().iter().map(|request| request.wire()).collect();
    assert_eq!(wires, [Wire::Google, Wire::Responses, Wire::Responses, Wire::Responses]);
}

#[tokio::test]
async fn the_agents_key_is_not_sent_to_a_url_that_the_options_name() {
    let (world, other) = (World::new(), outboard_testkit::Fake::start().await);
    let model = json!({"model": "anthropic/claude-opus-5", "baseUrl": other.url(), "apiKeyEnv": "OUTBOARD_TEST_UNSET"});
    let agent = world.agent(Wire::Anthropic).build().unwrap();

    let run = watch(agent.stream("Hi").options(options(json!({"model": model})))).await;

    assert!(run.error.unwrap().to_string().contains("OUTBOARD_TEST_UNSET"));
    assert!(other.requests().is_empty() && world.fake.requests().is_empty());
}

#[tokio::test]
async fn another_model_is_reached_like_its_sibling_or_as_mapped_and_keeps_the_middleware() {
    struct Counter(Arc<AtomicUsize>);

    impl Middleware for Counter {
        fn call<'a>(&'a self, request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
            self.0.fetch_add(1, Ordering::SeqCst);
            next.run(request)
        }
    }

    let (world, seen) = (World::new(), Arc::new(AtomicUsize::new(0)));
    world.fake.respond_with(|_| Reply::say("Hello."));
    let model = world.model(Wire::Anthropic).max_tokens(777).middleware(Counter(seen.clone()));
    let (agent, openai) = (Agent::builder().model(model).build().unwrap(), world.model(Wire::Responses));

    agent.stream("Hi").options(TurnOptions::new().model("anthropic/claude-sonnet-5")).await.unwrap();
    let agent = agent.map_option_models(move |_| openai.clone());
    agent.stream("Hi").options(TurnOptions::new().model("openai/gpt-5.6")).await.unwrap();

    let sibling = world.request(0);
    assert_eq!((sibling.model(), sibling.header("x-api-key")), ("claude-sonnet-5", Some(KEY)));
    assert_ne!(sibling.body()["max_tokens"], 777);
    assert_eq!((world.request(1).model(), seen.load(Ordering::SeqCst)), ("gpt-5.6", 2));
}

#[tokio::test]
async fn a_file_is_fetched_with_the_model_of_its_turn() {
    let world = World::new();
    let chart = Reply::new().code("plot()", "").file("chart.png", "image/png", "pixels").text("Saved.");
    world.fake.script([chart, Reply::say("Yes.")]);
    let session = || {
        let openai = world.model(Wire::Responses);
        world.session(&world.agent(Wire::Anthropic).build().unwrap().map_option_models(move |_| openai.clone()))
    };
    let options = TurnOptions::new().model("openai/gpt-5.6").tool(json!("code_execution"));

    let report = session().send("Plot.").options(options).await.unwrap();
    session().send("Sure?").await.unwrap();

    assert_eq!(report.download(&report.files()[0]).await.unwrap(), "pixels");
    assert_eq!(session().download(&report.files()[0].id).await.unwrap().1, "pixels");
}

#[tokio::test]
async fn a_result_that_is_stored_for_later_has_the_labels_of_the_turns_tool() {
    let world = World::new();
    world.fake.push(Reply::new().call("locate", json!({})));
    let options = TurnOptions::new().tool(json!({"name": "locate", "runBy": "caller", "action": "Locating"}));
    let waiting = world.session(&agent(&world)).send("Hi").options(options).await.unwrap();

    world.session(&agent(&world)).answer(&waiting.pending()[0].call_id, "Lisbon".into()).await.unwrap();

    let last = json!(world.store.events("s", 0).await.unwrap().pop());
    assert_eq!([&last["type"], &last["action"]], ["tool.call.completed", "Locating"]);
}

#[tokio::test]
async fn limits_and_settings_override_key_by_key() {
    let world = World::new();
    world.fake.respond_with(|_| Reply::new().call("lookup", json!({})));
    let settings = ModelSettings::new().max_tokens(900).stop(["END"]);
    let agent = world.agent(Wire::Anthropic).tool(lookup().0).max_steps(2).settings(settings).build().unwrap();
    let options = TurnOptions::new().max_cost("5".parse().unwrap()).settings(ModelSettings::new().max_tokens(300));

    let kept = agent.stream("Hi").options(options.clone()).await.unwrap();
    let raised = agent.stream("Hi").options(options.max_steps(3)).await.unwrap();

    assert_eq!((kept.status(), kept.trips().len(), raised.trips().len()), (Status::Limit, 2, 3));
    let sent = world.last_request();
    assert_eq!((&sent.body()["max_tokens"], &sent.body()["stop_sequences"]), (&json!(300), &json!(["END"])));
}

#[tokio::test]
async fn a_model_with_no_agent_takes_them_too() {
    #[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
    struct Answer {
        year: u32,
    }

    let world = World::new();
    world.fake.respond_with(|_| Reply::say(r#"{"year": 2015}"#));
    let options = TurnOptions::new().system("Be exact.").output::<Answer>();

    let report = world.model(Wire::Responses).stream("When was Rust 1.0?", []).options(options).await.unwrap();

    assert_eq!(report.parse::<Answer>().unwrap(), Answer { year: 2015 });
    assert!(world.request(0).raw().contains("Be exact."));
}

#[tokio::test]
async fn a_resume_in_another_process_has_them_and_takes_no_others() {
    let world = World::new();
    world.fake.script([Reply::new().call("locate", json!({})), Reply::say("Lisbon it is.")]);
    let options = TurnOptions::new().model("openai/gpt-5.6").system("Be a guide.").tool(locate());
    let waiting = world.session(&agent(&world)).send("Where am I?").options(options.clone()).await.unwrap();
    let (session, call) = (world.session(&agent(&world)), &waiting.pending()[0].call_id);

    let refused = session.resume().result(call, "Lisbon").options(options).await.unwrap_err();
    let report = session.resume().result(call, "Lisbon").options(TurnOptions::new()).await.unwrap();

    assert!(refused.kind() == ErrorKind::Usage && refused.to_string().contains("resume"), "{refused}");
    assert_eq!(report.status(), Status::Done);
    let sent = world.last_request();
    assert_eq!((sent.model(), sent.function_names()), ("gpt-5.6", vec!["lookup", "locate"]));
    assert!(sent.raw().contains("Be a guide."));
}

#[tokio::test]
async fn an_added_tool_is_under_the_agents_policy_and_an_approval_keeps_the_options() {
    let world = World::new();
    world.fake.script([Reply::new().call("locate", json!({}))]);
    let agent = || world.agent(Wire::Anthropic).policy(Policy::new(Permission::Ask)).build().unwrap();
    let needs = |report: &outboard::Report| json!(report.pending()[0])["needs"].clone();

    let asked = world.session(&agent()).send("Hi").options(TurnOptions::new().tool(locate())).await.unwrap();
    let approved = world.session(&agent()).resume().approve(&asked.pending()[0].call_id).await.unwrap();

    assert_eq!([needs(&asked), needs(&approved)], ["decision", "result"]);
}

#[tokio::test]
async fn a_resume_stores_nothing_if_they_no_longer_fit_the_agent_and_a_new_message_still_works() {
    let world = World::new();
    world.fake.script([Reply::new().call("lookup", json!({})), Reply::say("Hello.")]);
    let options = TurnOptions::new().tool(json!({"name": "lookup", "runBy": "caller"}));
    let bare = world.agent(Wire::Anthropic).build().unwrap();
    let waiting = world.session(&bare).send("Hi").options(options).await.unwrap();
    let (changed, stored) = (agent(&world), world.store.events("s", 0).await.unwrap());

    let error = world.session(&changed).resume().result(&waiting.pending()[0].call_id, "x").await.unwrap_err();

    assert!(format!("{error:#}").contains("already has a tool named `lookup`"), "{error:#}");
    assert_eq!(world.store.events("s", 0).await.unwrap(), stored);
    assert_eq!(world.say(&changed, "Never mind").await.report.status(), Status::Done);
}

#[tokio::test]
async fn a_retry_changes_only_the_options_that_it_is_given() {
    let world = World::new();
    world.fake.respond_with(|_| Reply::say("Hello."));
    let session = || world.session(&agent(&world));

    session().send("Hi").options(TurnOptions::new().model("openai/gpt-5.6")).await.unwrap();
    session().retry().await.unwrap();
    session().retry().options(TurnOptions::new().system("")).await.unwrap();
    session().retry().await.unwrap();

    let sent: Vec<_> = world.fake.requests().iter().map(|it| (it.wire(), it.raw().contains("Be brief."))).collect();
    let (first, second) = ((Wire::Responses, true), (Wire::Responses, false));
    assert_eq!(sent, [first, first, second, second]);

    session().retry().options(TurnOptions::new().max_steps(3)).await.unwrap();
    let run = watch(session().retry().options(TurnOptions::new().max_cost("2".parse().unwrap()))).await;
    let limits = &run.of("user.message")[0]["options"]["limits"];
    assert!(limits["maxSteps"] == 3 && !limits["maxCostUsd"].is_null(), "{limits}");
}

#[tokio::test]
async fn a_repeated_message_is_answered_from_the_log_whatever_its_options() {
    let world = World::new();
    world.fake.push(Reply::say("Hello."));
    let session = world.session(&agent(&world));
    let send = |system| session.send(Input::new("Hi").key("k")).options(TurnOptions::new().system(system));

    send("One.").await.unwrap();

    assert_eq!((send("Two.").await.unwrap().text(), world.fake.requests().len()), ("Hello.", 1));
}

#[tokio::test]
async fn bad_ones_fail_before_anything_is_stored_and_repeat_no_secret() {
    const SECRET: &str = "synthetic-secret";
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(lookup().0).tool(search()).build().unwrap();
    let (new, tool) = (TurnOptions::new, |tool| TurnOptions::new().tool(tool));
    let hosted = |key: &str, value: Value| tool(json!({"definition": {"type": "mcp", key: value}}));
    let model = |key: &str, value: Value| options(json!({"model": {"model": "openai/gpt-5.6", key: value}}));
    for (options, expected) in [
        (new().model("opus"), "`options.model` must be PROVIDER/MODEL"),
        (new().model("nobody/m"), "unknown provider `nobody`"),
        (new().max_steps(0), "`maxSteps` must be at least 1"),
        (new().output_schema(json!({"type": 5})), "`output` is not a valid JSON Schema"),
        (new().output_schema(json!("text")), "`options.output` must be a table"),
        (new().settings(ModelSettings::new().temperature(3.0)), "`temperature` must be from 0 to 2"),
        (new().settings(ModelSettings::new().top_p(f64::NAN)), "`topP` must be from 0 to 1"),
        (new().system("x".repeat(4 << 20)), "limit of 4 MiB"),
        (tool(json!("web_serach")), "unknown preset"),
        (tool(json!("web_search")), "already has a tool named `web_search`"),
        (tool(json!({"name": "lookup", "runBy": "caller"})), "already has a tool named `lookup`"),
        (tool(json!({"name": "f", "runby": "caller"})), "`options.tools[0].runby`: did you mean `runBy`?"),
        (tool(json!({"name": "f", "runBy": "caller", "input": {"type": "string"}})), "must describe an object"),
        (tool(json!({"name": "f", "command": ["true"]})), "`options.tools[0].command` is not allowed"),
        (tool(json!({"definition": {"type": "bash"}, "command": ["sh"]})), "`options.tools[0].command` is not allowed"),
        (tool(json!({"mcp": {"command": ["true"]}})), "`options.tools[0].mcp.command` is not allowed"),
        (hosted("authorization", json!(SECRET)), "`options.tools[0].definition.authorization` may be a secret"),
        (hosted("headers", json!({"X-Team": SECRET})), "$env"),
        (hosted("domain_secrets", json!([{"name": "A", "value": SECRET}])), "$env"),
        (hosted("server_url", json!(format!("https://a.example/mcp?api_key={SECRET}"))), "$env"),
        (tool(json!({"preset": "web_fetch", "body": {"mcp_servers": [{"authorization_token": SECRET}]}})), "$env"),
        (tool(json!({"mcp": {"url": "http://127.0.0.1:1", "headers": {"X-Team": SECRET}}})), "$env"),
        (tool(json!({"name": "f", "url": format!("http://me:{SECRET}@127.0.0.1:1")})), "$env"),
        (model("headers", json!({"x-team": SECRET})), "`options.model.headers.x-team` may be a secret"),
        (model("body", json!({"apiKey": SECRET})), "$env"),
    ] {
        assert!(!format!("{options:?}").contains(SECRET));
        let checked = agent.check_options(&options).unwrap_err().to_string();
        let error = world.session(&agent).send("Hi").options(options).await.unwrap_err();
        assert_eq!((error.kind(), error.to_string()), (ErrorKind::Usage, checked.clone()));
        assert!(checked.contains(expected) && !checked.contains(SECRET), "{checked}");
    }
    assert!(world.store.info("s").await.unwrap().is_none() && world.fake.requests().is_empty());
}

#[tokio::test]
async fn a_secret_that_they_name_reaches_the_provider_and_not_the_log() {
    let world = World::new();
    world.fake.push(Reply::say("Hello."));
    let agent =
        Agent::builder().model(world.model(Wire::Responses).variable("CRM", "synthetic-token")).build().unwrap();
    let server = json!({
        "type": "mcp", "server_label": "crm", "server_url": "https://crm.example", "authorization": {"$env": "CRM"},
    });
    let options = TurnOptions::new().tool(json!({"definition": server}));
    let access = HostAccess::Variable { key: "options.tools[0].definition.authorization".into(), name: "CRM".into() };
    assert_eq!(options.host_access().unwrap(), [access]);

    world.session(&agent).send("Hi").options(options).await.unwrap();

    assert!(world.last_request().raw().contains("synthetic-token"));
    let log = serde_json::to_string(&world.store.events("s", 0).await.unwrap()).unwrap();
    assert!(log.contains(r#"{"$env":"CRM"}"#) && !log.contains("synthetic-token"));
}

#[test]
fn what_only_looks_like_a_secret_is_allowed() {
    let schema = json!({"properties": {"password": {"type": "string"}, "headers": {"type": "object"}}});
    let definition = json!({"type": "x", "filters": {"key": "author"}, "max_tokens": 5, "parameters": schema});
    let options = TurnOptions::new().tool(json!({"definition": definition, "body": {"prompt_cache_key": "a"}}));
    assert_eq!(options.host_access().unwrap(), []);
}

#[tokio::test]
async fn a_function_with_a_url_is_signed_with_the_secret_of_the_process_that_runs_it() {
    const SECRET: &str = "whsec_c3ludGhldGljLXNpZ25pbmctc2VjcmV0";
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let verify = |headers: http::HeaderMap, body: String| async move {
        standardwebhooks::Webhook::new(SECRET).unwrap().verify(body.as_bytes(), &headers).is_ok().to_string()
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(verify)).into_future());
    let world = World::new();
    world.fake.script([Reply::new().call("notify", json!({})), Reply::say("Sent.")]);
    let options = TurnOptions::new().tool(json!({"name": "notify", "url": url}));

    let run = watch(world.session(&agent(&world)).send("Hi").options(options).webhook_secret(SECRET)).await;

    assert_eq!(run.each("tool.call.completed", "output"), json!(["true"]));
    assert!(!json!(run.events).to_string().contains(SECRET));
}

#[test]
fn they_are_plain_data_with_a_schema() {
    let options = options(json!({"tools": "web_search", "limits": {"maxSteps": 3}}))
        .tool(locate())
        .max_cost("0.50".parse().unwrap())
        .settings(ModelSettings::new().effort(Effort::Low));
    let written = json!({
        "tools": ["web_search", locate()],
        "limits": {"maxSteps": 3, "maxCostUsd": "0.5"},
        "settings": {"effort": "low"},
    });
    assert_eq!(json!(options), written);
    assert_eq!(Json::of(&options).unwrap().decode::<TurnOptions>().unwrap(), options);

    let schema = jsonschema::validator_for(&schemars::schema_for!(TurnOptions).to_value()).unwrap();
    assert!(schema.is_valid(&written) && !schema.is_valid(&json!({"fallback": []})));
    let error = serde_json::from_str::<TurnOptions>(r#"{"sytem": "Hi"}"#).unwrap_err();
    assert!(error.to_string().contains("unknown key `options.sytem`: did you mean `system`?"), "{error}");
    assert!(TurnOptions::new().settings(ModelSettings::new()).is_empty() && !options.is_empty());
}
