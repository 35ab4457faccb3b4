//! Requests say what was meant, on every wire.

use outboard::{Agent, AgentBuilder, Model, ProviderTool, Status, Tool, Verdict};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::{fixtures::*, harness::*};

fn on(world: &World, model: Model) -> AgentBuilder {
    Agent::builder().model(world.connect(model, ""))
}

fn function(name: &str) -> Tool {
    Tool::new(name, "Answers.", |_: Value| async { Ok::<_, String>("found") })
}

#[tokio::test]
async fn a_call_that_a_model_made_up_goes_back_legal_and_always_alike() {
    let long = "look_up_".repeat(30);
    let slips = [("orders.look up", json!({})), ("", json!({})), (&*long, json!({})), ("lookup", json!([17]))];
    for (name, input) in slips {
        // The last two sign their thinking over all that comes before it.
        let signing = ["anthropic/claude-fable-5-2", "bedrock/us.anthropic.claude-fable-5-2"];
        for place in 0..WIRES.len() + signing.len() {
            let world = World::new();
            let agent = match WIRES.get(place) {
                Some(wire) => world.agent(*wire),
                None => on(&world, Model::new(signing[place - WIRES.len()])),
            };
            let agent = agent.tool(lookup().0).build().unwrap();
            let thinking = || Reply::new().thinking("Hm.");
            world.fake.script([
                thinking().call(name, input.clone()),
                thinking().text("Sorry."),
                Reply::say("Welcome."),
            ]);

            let run = world.say(&agent, "Where is it?").await;
            let next = world.say(&agent, "Thanks.").await;

            assert_eq!(run.each("tool.call.completed", "errorKind"), json!(["invalid"]), "{place} {name}");
            assert!(name.is_empty() || run.each("tool.call.started", "name") == json!([name]));
            assert_eq!((next.report.text(), run.problems(), next.problems()), ("Welcome.", json!([]), json!([])));
            assert!(!world.last_request().raw().contains(&format!(r#"name":"{name}""#)) || name == "lookup");
            if place >= WIRES.len() {
                assert_eq!(world.last_request().raw().matches(r#""signature""#).count(), 2);
            }
        }
    }
}

#[tokio::test]
async fn arguments_that_were_cut_off_go_back_as_an_object() {
    for (written, sent) in [(r#"{"id":"A"#, json!({"input": r#"{"id":"A"#})), ("", json!({}))] {
        let world = World::new();
        let call = json!({"type": "function_call", "call_id": "call_a", "name": "lookup", "arguments": written});
        world.fake.script([plain(response(json!([call]))), Reply::say("Sorry.")]);

        world.say(&world.agent(Wire::Responses).tool(lookup().0).build().unwrap(), "Where is it?").await;

        assert_eq!(world.last_request().body()["input"][1]["arguments"], sent.to_string());
    }
}

#[tokio::test]
async fn a_function_with_a_reserved_name_has_another_only_on_the_wire() {
    let grok = || Model::new("xai/grok-4.3");
    let cases = [
        (grok(), "web_search"),
        (grok().api("chat"), "tool_search"),
        (Model::new("openrouter/x-ai/grok-4.3"), "web_search"),
        (Model::new("perplexity/sonar"), "fetch_url"),
        (Model::new("openai/gpt-5.6"), "python"),
    ];
    for (model, name) in cases {
        let world = World::new();
        let (taken, alias) = (format!("{name}_function"), format!("{name}_function_"));
        let equip = |agent: AgentBuilder| agent.tool(function(name)).tool(function(&taken)).build().unwrap();
        let calling = |name: &str| [Reply::new().call(name, json!({})), Reply::say("Found.")];
        world.fake.script(calling(name)).script(calling(&alias));

        world.say(&equip(world.agent(Wire::Anthropic)), "Search.").await;
        let run = world.say(&equip(on(&world, model)), "Again.").await;

        assert_eq!(world.last_request().function_names(), [&alias, &taken]);
        assert_eq!(world.last_request().raw().matches(&format!(r#""name":"{alias}""#)).count(), 3);
        assert_eq!(run.each("tool.call.completed", "output"), json!(["found"]));
        assert_eq!(run.each("tool.call.started", "name"), json!([name]));
        assert!(!json!(run.events).to_string().contains(&alias));
    }
}

#[tokio::test]
async fn a_function_makes_way_for_the_sandbox_that_claudes_search_brings() {
    let world = World::new();
    let search = ProviderTool::new(json!({"type": "web_search_20260209", "name": "web_search"}));
    let agent = world.agent(Wire::Anthropic).tool(search).tool(function("code_execution")).build().unwrap();
    world.fake.script([Reply::new().call("code_execution_function", json!({})), Reply::say("Done.")]);

    assert_eq!(world.say(&agent, "Go.").await.each("tool.call.completed", "output"), json!(["found"]));
}

fn restricted(allowed: &[&str], blocked: &[&str]) -> ProviderTool {
    ProviderTool::preset("web_search").option("allowedDomains", json!(allowed)).option("blockedDomains", json!(blocked))
}

#[tokio::test]
async fn two_domain_lists_become_one_where_the_provider_takes_only_one() {
    let (allowed, blocked) = (["a.example", "docs.b.example"], ["b.example"]);
    let written = json!({"type": "web_search", "allowed_domains": allowed, "excluded_domains": blocked});
    let (left, both) =
        (json!({"allowed_domains": ["a.example"]}), json!({"allowed_domains": allowed, "blocked_domains": blocked}));
    let cases = [
        ("anthropic/claude-opus-5", restricted(&allowed, &blocked), left.clone()),
        ("anthropic/claude-opus-5", restricted(&[], &blocked), json!({"blocked_domains": blocked})),
        ("xai/grok-4.3", restricted(&allowed, &blocked), left.clone()),
        ("xai/grok-4.3", ProviderTool::new(written), left),
        ("openai/gpt-5.6", restricted(&allowed, &blocked), json!({"filters": both})),
    ];
    for (model, tool, lists) in cases {
        let world = World::new();
        world.fake.push(Reply::say("Hello"));

        world.connect(Model::new(model), "").complete("Hi", [tool]).await.unwrap();

        let mut sent = world.last_request().body()["tools"][0].clone();
        sent.as_object_mut().unwrap().retain(|key, _| key != "type" && key != "name");
        assert_eq!(sent, lists, "{model}");
    }
}

#[tokio::test]
async fn two_domain_lists_that_one_cannot_replace_are_refused_before_sending() {
    for (blocked, reason) in [("ads.a.example", "a.example without ads.a.example"), ("a.example", "also blocked")] {
        let world = World::new();
        let agent = world.agent(Wire::Anthropic).tool(restricted(&["a.example"], &[blocked])).build().unwrap();

        let run = world.say(&agent, "Hi").await;

        let tool = &agent.check().models[0].tools[0];
        assert!(tool.verdict == Verdict::Refused && tool.reason.contains(reason), "{tool:?}");
        assert_eq!((run.report.status(), world.fake.requests().len()), (Status::Failed, 0));
    }
}

/// The JSON pointers of what has a cache mark, in alphabetical order.
fn marks(value: &Value, at: &str) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    let own = (value.get("cache_control").or(value.get("cachePoint"))).map(|_| at.to_owned());
    own.into_iter().chain(inner.iter().flat_map(|(key, value)| marks(value, &format!("{at}/{key}")))).collect()
}

fn long_answer() -> Reply {
    (0..25).fold(Reply::new().thinking("Hm.").search("rust", &[PAGE]), |reply, _| reply.cited("Out.", PAGE.0, PAGE.1))
}

#[tokio::test]
async fn claude_gets_marks_on_the_system_prompt_the_end_and_the_end_of_a_distant_request() {
    let chat = |model| Model::new(model).api("chat");
    let cases = [
        (Model::new("anthropic/claude-fable-5-2"), &["", "/messages/0/content/0", "/system/0"][..]),
        (
            Model::new("gateway/anthropic/claude-opus-5"),
            &["/messages/0/content/0", "/messages/2/content/11", "/system/0"],
        ),
        (
            Model::new("bedrock/us.anthropic.claude-fable-5-2"),
            &["/messages/0/content/1", "/messages/2/content/12", "/system/1"],
        ),
        (
            chat("openrouter/anthropic/claude-opus-5"),
            &["/messages/0/content/0", "/messages/1/content/0", "/messages/14/content/0"],
        ),
        (chat("gateway/anthropic/claude-opus-5"), &["/messages/0", "/messages/1", "/messages/14"]),
        (chat("gateway/anthropic/claude-opus-5").cache(false), &[]),
        (chat("openrouter/google/gemini-3-flash"), &[]),
    ];
    for (model, expected) in cases {
        let world = World::new();
        let agent = on(&world, model.clone()).system("Be brief.").tool(lookup().0).build().unwrap();
        let calls = (0..12).fold(Reply::new().thinking("Hm."), |reply, _| reply.call("lookup", json!({})));
        world.fake.script([calls, Reply::say("Shipped.")]);

        world.say(&agent, "Where are they?").await;

        assert_eq!(marks(world.last_request().body(), ""), expected, "{model}");
    }
}

#[tokio::test]
async fn the_request_before_a_cited_answer_is_marked_even_if_it_ended_in_a_pause() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).build().unwrap();
    world.fake.script([Reply::new().text("Wait.").pause(), long_answer(), Reply::say("Yes."), Reply::say("Yes.")]);

    for prompt in ["News?", "Sure?", "Really?"] {
        world.say(&agent, prompt).await;
    }

    assert_eq!(marks(world.request(2).body(), ""), ["", "/messages/1/content/0"]);
    assert_eq!(marks(world.request(3).body(), ""), [""]);
}

#[tokio::test]
async fn the_users_own_marks_count_towards_the_four_and_give_the_lifetime() {
    let mark = json!({"cache_control": {"type": "ephemeral", "ttl": "1h"}});
    for own in 0..=3 {
        let world = World::new();
        let agent = world.agent(Wire::Anthropic).system("Be brief.").tool(search().body(mark.clone()));
        let agent = (0..own).fold(agent, |agent, n| agent.tool(function(&format!("f{n}")).body(mark.clone())));
        let agent = agent.build().unwrap();
        world.fake.script([long_answer(), Reply::say("Yes.")]);

        world.say(&agent, "News?").await;
        world.say(&agent, "Sure?").await;

        let request = world.last_request();
        let count = (own + 3).min(4);
        assert_eq!((marks(request.body(), "").len(), request.raw().matches(r#""ttl":"1h""#).count()), (count, count));
    }
}
