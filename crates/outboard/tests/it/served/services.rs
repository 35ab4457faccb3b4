//! Each search service, against its own strict fake.

use outboard::{
    Config, ErrorKind, ServedTool, Status,
    message::Page,
    search::{Found, Query, Service, ServiceFuture},
};
use outboard_testkit::{SearchReply, Wire};
use serde_json::Value;

use super::*;
use crate::harness::{Run, WIRES};

fn direct(tool: ProviderTool) -> ServedTool {
    ServedTool::new(tool, &Config::default()).unwrap()
}

async fn results(tool: ProviderTool) -> Vec<Value> {
    let end = direct(tool).call(json!({"query": "news"})).await.unwrap();
    end.output.to_value()["results"].as_array().unwrap().clone()
}

#[tokio::test]
async fn every_service_gives_a_cited_answer_and_a_true_bill_on_every_wire() {
    for (wire, &which) in WIRES.into_iter().flat_map(|wire| SearchService::ALL.iter().map(move |which| (wire, which))) {
        let world = world();
        let agent = agent(world.model(wire), search_via(&world, &[which])).build().unwrap();
        let answer = match wire {
            Wire::Anthropic => Reply::new().cited("It is out", PAGE.0, PAGE.1).text("."),
            _ => Reply::say("It is out [1].").delta_size(1),
        };
        world.fake.script([searching("news"), answer, Reply::say("Yes.")]);

        let Run { report, .. } = &world.say(&agent, "Is it out?").await;

        let [source] = report.sources() else { panic!("{wire:?} {which:?}: {report:?}") };
        assert_eq!((report.text(), source.start, source.end), ("It is out.", Some(0), Some(9)), "{wire:?}");
        assert_eq!((source.url.as_deref(), source.title.as_deref()), (Some(PAGE.0), Some(PAGE.1)));
        assert!(world.last_request().raw().contains(NEWS) && !world.last_request().declares_search());
        assert_eq!(report.usage().server_tool_requests["web_search"], 1);
        assert_eq!(report.cost().parts.server_tools["web_search"], usd(world.fake.search_cost()), "{which:?}");
        assert_eq!(world.say(&agent, "Sure?").await.report.status(), Status::Done);
    }
}

#[tokio::test]
async fn a_served_search_has_the_events_of_a_native_one() {
    let (native, served) = (world(), world());
    native.fake.push(Reply::new().search("news", &[PAGE]).cited("It is out", PAGE.0, PAGE.1));
    served.fake.script([searching("news"), Reply::say("It is out [1]")]);
    let claude = agent(native.model(Wire::Anthropic), ProviderTool::preset("web_search")).build().unwrap();
    let qwen = agent(served.model(Wire::Ollama), search_via(&served, &[SearchService::Brave])).build().unwrap();

    let (native, served) = (native.say(&claude, "Well?").await, served.say(&qwen, "Well?").await);

    let (started, completed) = ("tool.call.started", "tool.call.completed");
    let same = [(started, "name"), (started, "tool"), (started, "input"), (completed, "tool"), (completed, "isError")];
    for (kind, field) in same {
        assert_eq!(served.each(kind, field), native.each(kind, field), "{kind} {field}");
    }
    for kind in [started, completed] {
        assert_eq!(
            (served.each(kind, "executedBy"), served.each(kind, "via")),
            (json!(["application"]), json!(["brave"]))
        );
    }
    let uses = |run: &Run| run.of(completed)[0]["usage"]["serverToolRequests"].clone();
    assert_eq!(uses(&served), uses(&native));
    let spans = |run: &Run| Vec::from_iter(run.report.sources().iter().map(|it| (it.url.clone(), it.start, it.end)));
    assert_eq!(spans(&served), spans(&native));
}

#[tokio::test]
async fn domain_lists_hold_whatever_a_service_gives() {
    let urls = ["https://docs.example.com/a", "https://notexample.com/", "https://ads.example.com/", "javascript:x"];
    for &which in SearchService::ALL {
        let world = World::new();
        world.fake.script_search(which, [SearchReply::Pages(urls.map(|url| WebPage::new(url, "A", "B")).into())]);
        let tool = search_via(&world, &[which]).option("allowedDomains", json!(["example.com"]));

        let results = results(tool.option("blockedDomains", json!(["ads.example.com"]))).await;

        assert_eq!(Vec::from_iter(results.iter().map(|result| &result["url"])), [urls[0]], "{which:?}");
    }
}

#[tokio::test]
async fn the_services_that_fetch_give_the_page_and_its_price() {
    for which in [SearchService::Exa, SearchService::Tavily, SearchService::Kimi] {
        let world = world();
        let end = direct(preset("web_fetch", [service(&world, which)])).call(json!({"url": PAGE.0})).await.unwrap();
        assert_eq!(end.output.to_value()["results"][0]["text"], NEWS);
        assert_eq!(end.cost.unwrap().usd, Some(usd(world.fake.search_cost())), "{which:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_failure_has_its_kind_and_no_key_in_it() {
    let echo = SearchReply::Raw { status: 500, body: json!({"error": format!("bad {KEY}")}).to_string() };
    let failures = [
        (SearchReply::BadKey, ErrorKind::Credentials),
        (SearchReply::OutOfCredit, ErrorKind::Credentials),
        (SearchReply::Throttled, ErrorKind::Unavailable),
        (SearchReply::Down, ErrorKind::Unavailable),
        (SearchReply::Stall, ErrorKind::Unavailable),
        (SearchReply::Raw { status: 200, body: "<html>".into() }, ErrorKind::Unavailable),
        (echo, ErrorKind::Unavailable),
        (SearchReply::Refused, ErrorKind::Rejected),
    ];
    for (&which, (reply, kind)) in SearchService::ALL.iter().flat_map(|it| failures.iter().map(move |one| (it, one))) {
        let world = world();
        world.fake.script_search(which, [reply.clone()]);
        let error = direct(search_via(&world, &[which])).call(json!({"query": "news"})).await.unwrap_err();
        assert!(error.kind() == *kind && !format!("{error:#}").contains(KEY), "{which:?} {reply:?}: {error:?}");
    }
}

#[tokio::test]
async fn a_models_query_cannot_steer_searxng() {
    let world = world();
    direct(search_via(&world, &[SearchService::Searxng])).call(json!({"query": "!!g :de news"})).await.unwrap();
    assert_eq!(world.fake.search_requests()[0].query(), Some("g de news"));
}

#[tokio::test]
async fn the_results_of_ones_own_service_are_bounded() {
    #[derive(Debug)]
    struct Verbose;

    impl Service for Verbose {
        fn name(&self) -> &str {
            "verbose"
        }

        fn search<'a>(&'a self, _: &'a Query) -> ServiceFuture<'a> {
            let pages = (0..1_000).map(|number| {
                let (mut page, long) = (Page::default(), Some("雪".repeat(10_000)));
                (page.url, page.title, page.text) = (Some(format!("https://example.com/{number}")), long.clone(), long);
                page
            });
            Box::pin(async { Ok(Found::new(pages)) })
        }
    }

    let results = results(preset("web_search", [Via::service(Verbose)])).await;

    assert!(results.len() == 5 && results.iter().all(|result| result.to_string().len() < 3_000));
}
