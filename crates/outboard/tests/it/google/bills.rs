//! Gemini's counters and bills. Each sum is worked by hand from Google's list prices.

use outboard::{Agent, CostStatus, Model, ProviderTool, Report};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use super::{candidate, last_chunk, stream};
use crate::harness::*;

/// A grounded answer by `served`, with two distinct queries among four.
async fn grounded(asked: &str, served: &str, tool: ProviderTool) -> Report {
    let world = World::new();
    let grounding = json!({"webSearchQueries": ["a", "b", "a", ""], "groundingChunks": [{"web": {"uri": PAGE.0}}]});
    let mut response =
        candidate(json!([{"text": "Yes."}]), json!({"finishReason": "STOP", "groundingMetadata": grounding}));
    response["modelVersion"] = served.into();
    response["usageMetadata"] = json!({
        "promptTokenCount": 100, "toolUsePromptTokenCount": 9000,
        "candidatesTokenCount": 200, "thoughtsTokenCount": 50, "totalTokenCount": 9350,
    });
    let early = json!({"usageMetadata": {"promptTokenCount": 100, "totalTokenCount": 100}});
    world.fake.push(stream(&[early, response, json!({"usageMetadata": {"promptTokenCount": 100}})]));
    world.connect(Model::new(asked), "").complete("Is it?", [tool]).await.unwrap()
}

fn usd(report: &Report) -> (String, CostStatus) {
    (report.cost().usd.unwrap().to_string(), report.cost().status)
}

#[tokio::test]
async fn gemini_3_bills_each_distinct_query_and_tool_tokens_as_input() {
    let report = grounded("google/gemini-3-flash-preview", "gemini-3-flash-preview", search()).await;

    let usage = json!({
        "inputTokens": 9100, "outputTokens": 250, "reasoningTokens": 50, "toolUseTokens": 9000,
        "serverToolUse": {"webSearchRequests": 2, "googleWebSearchQueries": 4}, "serverToolRequests": {"web_search": 2},
    });
    assert_eq!(json!(report.usage()), usage);
    // 9,100 × $0.50/M + 250 × $3/M + 2 × $0.014 = 0.00455 + 0.00075 + 0.028
    assert_eq!(usd(&report), ("0.0333".into(), CostStatus::Estimated));
}

#[tokio::test]
async fn gemini_2_bills_once_for_a_grounded_prompt() {
    let report = grounded("google/gemini-2.5-flash", "gemini-2.5-flash", search()).await;

    assert_eq!(report.usage().server_tool_use["webSearchRequests"], 2);
    // 9,100 × $0.30/M + 250 × $2.50/M + 1 × $0.035 = 0.00273 + 0.000625 + 0.035
    assert_eq!(usd(&report), ("0.038355".into(), CostStatus::Estimated));
}

#[tokio::test]
async fn the_model_that_answered_sets_the_price() {
    let report = grounded("google/gemini-2.5-pro", "gemini-3-flash-preview", search()).await;

    assert_eq!(usd(&report), ("0.0333".into(), CostStatus::Estimated));
}

#[tokio::test]
async fn another_search_on_vertex_is_not_priced_as_googles() {
    let tool = ProviderTool::new(json!({"enterpriseWebSearch": {}}));
    let report = grounded("vertex/gemini-3-flash-preview", "gemini-3-flash-preview", tool).await;

    assert_eq!(usd(&report), ("0.0053".into(), CostStatus::Partial));
}

#[tokio::test]
async fn a_query_listed_again_after_a_function_call_is_one_call_billed_once() {
    let world = World::new();
    let agent = world.agent(Wire::Google).tool(search()).tool(lookup().0).build().unwrap();
    let search = json!({"id": "s1", "toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["a", "b"]}});
    let searched = last_chunk(json!([
        {"toolCall": search, "thoughtSignature": "c2lnLTE="},
        {"toolResponse": {"id": "s1", "toolType": "GOOGLE_SEARCH_WEB"}, "thoughtSignature": "c2lnLTI="},
        {"functionCall": {"name": "lookup"}, "thoughtSignature": "c2lnLTM="},
    ]));
    let listed = json!({"finishReason": "STOP", "groundingMetadata": {"webSearchQueries": ["b", "a"]}});
    let again = Reply::new().call("lookup", json!({}));
    world.fake.script([stream(&[searched]), again, stream(&[candidate(json!([{"text": "Yes."}]), listed)])]);

    let run = world.say(&agent, "Is it?").await;

    assert_eq!(run.each("tool.call.started", "executedBy"), json!(["provider", "application", "application"]));
    assert_eq!(run.of("tool.call.completed")[0]["cost"]["usd"], "0.028");
    let billed = run.report.trips().iter().map(|trip| trip.usage.server_tool_requests["web_search"]);
    assert_eq!(billed.collect::<Value>(), json!([2, 0, 0]));
}

#[tokio::test]
async fn spent_searches_are_withdrawn_at_the_next_request() {
    let world = World::new();
    let agent = Agent::builder().model(world.model(Wire::Google)).tool(search()).tool(lookup().0);
    world.fake.script([Reply::new().search_as_allowed(3).call("lookup", json!({})), Reply::say("Done.")]);

    let run = world.say(&agent.max_server_tool_requests(2).build().unwrap(), "Dig").await;

    assert_eq!((run.report.text(), run.problems()), ("Done.", json!(["limit_reached"])));
    assert!(!world.last_request().declares_search());
    assert_eq!(world.last_request().body()["toolConfig"], json!({"includeServerSideToolInvocations": true}));
}
