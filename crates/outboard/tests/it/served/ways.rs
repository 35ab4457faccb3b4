//! Which way serves a call.

use SearchService::{Brave, Exa, Tavily};
use outboard::{Config, Definition, ErrorKind, Permission, Policy, Status, Verdict};
use outboard_testkit::{SearchReply, Wire};

use super::*;
use crate::harness::WIRES;

fn native_then(world: &World, which: SearchService) -> ProviderTool {
    preset("web_search", [Via::native(), service(world, which).into()])
}

#[tokio::test]
async fn one_fallback_list_mixes_native_and_served_and_a_history_passes_between_them() {
    for wire in WIRES {
        let world = world();
        let build = |model| agent(model, native_then(&world, Tavily)).build().unwrap();
        let (served, other) = (build(world.model(Wire::Ollama)), build(world.model(wire)));
        let native = Reply::new().search("more", &[PAGE]).cited("More.", PAGE.0, PAGE.1);
        world.fake.script([searching("news"), Reply::say("It is out [1]."), native, Reply::say("Still [1].")]);

        world.say(&served, "Is it out?").await;
        assert_eq!(world.say(&other, "More?").await.report.status(), Status::Done, "{wire:?}");
        assert!(world.last_request().raw().contains(NEWS), "{wire:?}");
        assert_eq!(world.last_request().declares_search(), wire != Wire::Ollama, "{wire:?}");
        assert_eq!(world.say(&served, "Still?").await.report.sources()[0].url.as_deref(), Some(PAGE.0));
        assert_eq!(asked(&world), ["tavily"]);
    }
}

#[tokio::test]
async fn check_shows_the_way_for_each_model() {
    let world = world();
    let agent = agent(world.model(Wire::Anthropic), native_then(&world, Exa)).fallback(world.model(Wire::Ollama));
    let models = agent.build().unwrap().check().models;
    let ways = Vec::from_iter(models.iter().map(|model| (model.tools[0].verdict, model.tools[0].via.as_deref())));
    assert_eq!(ways, [(Verdict::Sent, Some("native")), (Verdict::Served, Some("exa"))]);
}

#[tokio::test]
async fn the_next_way_is_tried_after_a_failure_but_not_after_a_refused_query() {
    for (reply, ways) in [(SearchReply::OutOfCredit, &["brave", "exa"][..]), (SearchReply::Refused, &["brave"])] {
        let world = world();
        let agent = agent(world.model(Wire::Ollama), search_via(&world, &[Brave, Exa])).build().unwrap();
        world.fake.script([searching("news"), Reply::say("So.")]).script_search(Brave, [reply]);

        let run = world.say(&agent, "Is it out?").await;

        assert_eq!((run.report.status(), &asked(&world)[..]), (Status::Done, ways));
        assert_eq!(run.each("tool.call.completed", "via"), json!([ways.last()]));
        assert_eq!(run.each("tool.call.completed", "isError"), json!([ways.len() == 1]));
        assert_eq!(run.report.errors().len(), ways.len() - 1);
        assert_eq!(run.report.cost().parts.server_tools.values().sum::<Usd>(), usd(world.fake.search_cost()));
    }
}

#[tokio::test]
async fn a_native_tool_that_the_provider_refuses_gives_way_to_the_next() {
    let world = world();
    let agent = agent(world.model(Wire::Anthropic), native_then(&world, Brave)).build().unwrap();
    let refusal = Reply::error(400, "Web search is not enabled for this organization.");
    world.fake.script([refusal, searching("news"), Reply::say("It is out.")]);

    let run = world.say(&agent, "Is it out?").await;

    assert_eq!((run.report.text(), run.problems()), ("It is out.", json!(["tool_unsupported"])));
    assert_eq!(asked(&world), ["brave"]);
}

#[tokio::test]
async fn a_service_that_is_down_gives_way_to_the_native_tool() {
    let world = world();
    let tool = preset("web_search", [service(&world, Brave).into(), Via::native()]);
    let agent = agent(world.model(Wire::Anthropic), tool).build().unwrap();
    world.fake.script([searching("news"), Reply::new().search("news", &[PAGE]).text("It is out.")]);
    world.fake.script_search(Brave, [SearchReply::Down]);

    let run = world.say(&agent, "Is it out?").await;

    assert_eq!(run.each("tool.call.completed", "executedBy"), json!(["application", "provider"]));
}

#[tokio::test]
async fn with_no_way_named_nothing_is_sent_and_the_error_has_the_line_to_add() {
    let world = world();
    let agent = agent(world.model(Wire::Ollama), ProviderTool::preset("web_search")).build().unwrap();

    let error = world.say(&agent, "Is it out?").await.error.unwrap();

    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("`via: [native, tavily]`"), "{error}");
    assert!(world.fake.requests().is_empty() && asked(&world).is_empty());
}

#[tokio::test]
async fn a_missing_key_is_named_before_the_model_is_paid() {
    let world = world();
    let keyless = Builtin::new("brave").unwrap().base_url(world.fake.url()).api_key_env("OUTBOARD_TEST_NO_SUCH_KEY");
    let agent = agent(world.model(Wire::Ollama), preset("web_search", [keyless])).build().unwrap();

    let error = world.say(&agent, "Is it out?").await.error.unwrap();

    assert!(error.kind() == ErrorKind::Credentials && error.to_string().contains("NO_SUCH_KEY"), "{error}");
    assert!(world.fake.requests().is_empty());
}

#[tokio::test]
async fn only_a_rule_that_names_it_governs_a_served_call() {
    let strict = || Policy::new(Permission::Deny);
    for (policy, status, searches) in [(strict(), Status::Done, 1), (strict().ask("web_search"), Status::Waiting, 0)] {
        let world = world();
        let agent = agent(world.model(Wire::Ollama), search_via(&world, &[Brave])).policy(policy).build().unwrap();
        world.fake.script([searching("news"), Reply::say("So.")]);
        assert_eq!((world.say(&agent, "Well?").await.report.status(), asked(&world).len()), (status, searches));
    }
}

#[test]
fn a_tools_own_ways_win_over_the_configurations() {
    let config = Config::parse("presets: { web_search: { via: [native, exa] }, web_fetch: { via: local } }").unwrap();
    let file = "
        model: ollama/qwen3
        tools:
          - web_search
          - { preset: web_fetch, via: { service: tavily, price: 0.001 } }
          - { preset: code_execution, via: [native, { model: anthropic/claude-opus-5 }] }";
    let agent = Definition::parse(file).unwrap().config(config).builder().unwrap().build().unwrap();
    let ways = Vec::from_iter(agent.check().models.remove(0).tools.into_iter().map(|tool| tool.via.unwrap()));
    assert_eq!(ways, ["exa", "tavily", "anthropic/claude-opus-5"]);
}

#[test]
fn a_wrong_way_is_refused_with_what_to_write() {
    for (tool, words) in [
        ("{ preset: web_search, via: [tavilly] }", "did you mean `tavily`?"),
        ("{ preset: web_fetch, via: [brave] }", "cannot serve web_fetch"),
        ("{ preset: web_search, via: [] }", "1 to 16 ways"),
        ("{ preset: web_fetch, via: [{ service: local, baseUrl: 'http://a' }] }", "does not apply"),
        ("{ preset: kimi_search, via: [brave] }", "only applies to the presets"),
    ] {
        let error = Definition::parse(&format!("model: ollama/qwen3\ntools: [{tool}]")).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
