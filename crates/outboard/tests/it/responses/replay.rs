//! What goes back in the next request, with nothing stored at the provider.

use super::*;

fn reasoning(id: &str) -> Value {
    json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": "sealed"})
}

#[tokio::test]
async fn reasoning_and_hosted_items_go_back_together_in_order() {
    for streaming in [true, false] {
        let world = World::new();
        let model = world.model(Wire::Responses).streaming(streaming);
        let agent = Agent::builder().model(model).tool(search()).build().unwrap();
        let first =
            Reply::new().thinking("Search.").search("rust", &[PAGE]).thinking("Cite.").cited("Out.", PAGE.0, PAGE.1);
        world.fake.script([first, Reply::say("Yes.")]);

        let run = world.say(&agent, "News?").await;
        world.say(&agent, "Sure?").await;

        let kinds = json!(["message", "reasoning", "web_search_call", "reasoning", "message", "message"]);
        assert_eq!(column(&world.request(1), "input", "type"), kinds);
        let shown = &run.of("model.request.completed")[0]["providerMetadata"]["openai"]["output"];
        assert_eq!(shown, &json!([world.request(1).body()["input"][2]]));
        assert_eq!(shown[0]["action"]["sources"][0]["url"], PAGE.0);
    }
}

#[tokio::test]
async fn reasoning_that_cannot_stand_alone_takes_its_partners_with_it() {
    let output = json!([
        {"type": "reasoning", "id": "rs_1", "summary": []},
        web_call("ws_1", json!({"type": "search", "query": "orders", "sources": [{"type": "url", "url": PAGE.0}]})),
        message("Looking."),
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "lookup", "arguments": "{}"},
    ]);
    let world = World::new();
    world.fake.script([plain(response(output)), Reply::say("Shipped.")]);

    let run = world.say(&world.agent(Wire::Responses).tool(search()).tool(lookup().0).build().unwrap(), "Where?").await;

    let next = world.request(1);
    assert_eq!(
        column(&next, "input", "type"),
        json!(["message", "message", "message", "function_call", "function_call_output"])
    );
    assert_eq!(column(&next, "input", "id"), json!([null, null, null, null, null]));
    assert_eq!(next.body()["input"][3]["call_id"], "call_1");
    assert!(next.body()["input"][1]["content"].as_str().unwrap().contains(PAGE.0));
    assert_eq!(run.problems(), json!(["not_replayed"]));
}

#[tokio::test]
async fn plain_reasoning_goes_back_where_the_host_keeps_it_that_way() {
    let thought =
        json!({"type": "reasoning", "id": "r1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]});
    let world = World::new();
    let model = world.connect(Model::new("deepseek/deepseek-v4-pro").api("responses"), "/v1");
    let agent = Agent::builder().model(model).build().unwrap();
    world.fake.script([plain(response(json!([thought, message("Hi")]))), Reply::say("Yes.")]);

    world.say(&agent, "Hello").await;
    world.say(&agent, "Sure?").await;

    assert_eq!(world.request(1).body()["input"][1], thought);
}

#[tokio::test]
async fn a_cut_response_leaves_no_half_call_and_no_lone_reasoning() {
    let half = json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "lookup", "arguments": "{\"id", "status": "incomplete"});
    let mut body = response(json!([reasoning("rs_1"), message("Looking."), reasoning("rs_2"), half]));
    body["status"] = "incomplete".into();
    body["incomplete_details"] = json!({"reason": "max_output_tokens"});
    let world = World::new();
    let agent = world.agent(Wire::Responses).tool(lookup().0).build().unwrap();
    world.fake.script([plain(body), Reply::say("Yes.")]);

    let run = world.say(&agent, "Where?").await;
    world.say(&agent, "Go on").await;

    assert_eq!(run.each("model.request.completed", "stopReason"), json!(["max_output_tokens"]));
    assert_eq!((run.report.status(), run.of("tool.call.started").len()), (Status::Incomplete, 0));
    assert_eq!(column(&world.request(1), "input", "id"), json!([null, "rs_1", "msg_1", null]));
}

#[tokio::test]
async fn a_field_that_is_only_output_is_left_off_and_a_refused_one_is_learnt() {
    let (mut thought, mut answer) = (reasoning("rs_1"), message("Hi"));
    thought["status"] = Value::Null;
    answer["content"][0]["novelty"] = 1.into();
    let param = "input[2].content[0].novelty";
    let error =
        json!({"code": "unknown_parameter", "param": param, "message": format!("Unknown parameter: '{param}'.")});
    let world = World::new();
    let agent = agent(&world, []);
    world.fake.strict(false).script([
        plain(response(json!([thought, answer]))),
        failure(400, json!({"error": error})),
        Reply::say("Yes."),
    ]);

    world.say(&agent, "Hello").await;
    let run = world.say(&agent, "Sure?").await;

    assert_eq!(world.request(1).body()["input"][1], reasoning("rs_1"));
    assert_eq!(world.request(2).body()["input"][2], message("Hi"));
    assert_eq!((run.report.status(), run.problems()), (Status::Done, json!(["history_repaired"])));
}

#[tokio::test]
async fn an_expired_container_costs_one_retry_and_no_later_turn() {
    let mut world = World::new();
    world.expected_rejections = 1;
    let agent = agent(&world, [code_interpreter()]);
    world.fake.script([
        Reply::new().thinking("Add.").code("1 + 1", "2").text("Two."),
        Reply::say("Yes."),
        Reply::say("Still."),
    ]);
    world.say(&agent, "Add").await;
    world.fake.expire_containers();

    let second = world.say(&agent, "Sure?").await;
    let third = world.say(&agent, "Really?").await;

    assert!(second.problems().as_array().unwrap().contains(&json!("history_repaired")));
    assert_eq!((second.report.text(), third.of("model.request.started").len()), ("Yes.", 1));
    let last = world.last_request();
    assert!(!last.raw().contains("cntr_") && last.raw().contains("1 + 1") && last.raw().contains("Two."));
}

#[tokio::test]
async fn refused_encrypted_reasoning_is_left_off_in_one_retry() {
    let error = json!({"code": "invalid_encrypted_content", "message": "It could not be verified."});
    let world = World::new();
    let agent = agent(&world, []);
    world.fake.script([
        Reply::new().thinking("Hm.").text("Hi"),
        failure(400, json!({"error": error})),
        Reply::say("Yes."),
    ]);

    world.say(&agent, "Hello").await;
    let run = world.say(&agent, "Sure?").await;

    assert_eq!(run.problems(), json!(["history_repaired"]));
    assert_eq!(column(&world.request(2), "input", "type"), json!(["message", "message", "message"]));
}

#[tokio::test]
async fn perplexity_gets_its_searches_back_as_text() {
    let found = json!({"type": "search_results", "queries": ["rust"], "results": [{"url": PAGE.0, "title": PAGE.1}]});
    let mut body = response(json!([found, message("Out.")]));
    body["usage"]["cost"] = json!({"total_cost": 0.00609});
    let world = World::new();
    let agent =
        Agent::builder().model(world.connect(Model::new("perplexity/sonar"), "")).tool(search()).build().unwrap();
    world.fake.script([plain(body), Reply::say("Yes.")]);

    let run = world.say(&agent, "News?").await;
    world.say(&agent, "Sure?").await;

    assert_eq!(run.each("tool.call.started", "input"), json!([{"queries": ["rust"]}]));
    assert_eq!(run.report.cost().usd, "0.00609".parse().ok());
    let next = world.request(1);
    assert!(next.body()["input"][1]["content"].as_str().unwrap().contains(PAGE.0));
    assert_eq!(next.body()["input"][2], json!({"type": "message", "role": "assistant", "content": "Out."}));
}

#[tokio::test]
async fn reasoning_that_the_provider_drops_is_reported_once() {
    let world = World::new();
    let agent = world.agent(Wire::Responses).build().unwrap();
    for (reason, told) in [("turn_boundary", 0), ("organization_mismatch", 1), ("organization_mismatch", 0)] {
        let mut body = response(json!([message("Hi")]));
        body["input_transformations"] =
            json!([{"type": "reasoning", "id": "rs_1", "action": "removed", "reason": reason}]);
        world.fake.strict(false).push(plain(body));

        let run = world.say(&agent, "Hello").await;

        assert_eq!(run.problems(), json!(vec!["history_repaired"; told]));
        assert!(run.report.errors().iter().all(|error| error.message.ends_with(reason)));
    }
}
