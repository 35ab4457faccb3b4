//! Presets that a service or another model serves.

mod borrowed;
mod citations;
mod fetch;
mod limits;
mod services;
mod ways;

use outboard::{Agent, AgentBuilder, Model, ProviderTool, Usd, Via, search::Builtin};
use outboard_testkit::{Reply, SearchService, WebPage};
use serde_json::json;

use crate::harness::{KEY, PAGE, World};

const NEWS: &str = "Version 2 is out.";

/// A world whose search services all find [`PAGE`].
fn world() -> World {
    let world = World::new();
    world.fake.add_pages([WebPage::new(PAGE.0, PAGE.1, NEWS).date("2026-03-01")]);
    world
}

fn service(world: &World, which: SearchService) -> Builtin {
    let service = Builtin::new(which.name()).unwrap().base_url(world.fake.search_url(which));
    service.api_key(KEY).transport(world.fake.transport())
}

fn preset<V: Into<Via>>(name: &str, ways: impl IntoIterator<Item = V>) -> ProviderTool {
    ways.into_iter().fold(ProviderTool::preset(name), ProviderTool::via)
}

fn search_via(world: &World, services: &[SearchService]) -> ProviderTool {
    preset("web_search", services.iter().map(|which| service(world, *which)))
}

fn agent(model: Model, tool: ProviderTool) -> AgentBuilder {
    Agent::builder().model(model).tool(tool)
}

fn searching(query: &str) -> Reply {
    Reply::new().call("web_search", json!({"query": query}))
}

fn usd(dollars: f64) -> Usd {
    Usd::from_f64(dollars).unwrap()
}

/// The names of the services that were asked, in order.
fn asked(world: &World) -> Vec<&'static str> {
    world.fake.search_requests().iter().map(|request| request.service().name()).collect()
}
