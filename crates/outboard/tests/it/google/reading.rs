//! Responses and errors of less usual shapes.

use outboard::{Agent, Model, ProviderTool, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use super::{GEMINI_2, candidate, chunk, last_chunk, stream};
use crate::harness::*;

#[tokio::test]
async fn results_with_no_ids_belong_to_their_code_in_order() {
    let world = World::new();
    let code = |code| json!({"executableCode": {"code": code}});
    let result = |output| json!({"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": output}});
    world.fake.push(stream(&[last_chunk(json!([code("1"), code("2"), result("1"), result("2"), {"text": "Done."}]))]));
    let model = world.connect(Model::new(GEMINI_2), "");

    let run = watch(model.stream("Count", [ProviderTool::preset("code_execution")])).await;

    assert_eq!(run.each("tool.call.completed", "callId"), run.each("tool.call.started", "callId"));
    assert_eq!(run.of("tool.call.completed")[0]["output"]["output"], "1");
}

#[tokio::test]
async fn grounding_of_a_strange_shape_is_reported_and_does_not_cost_the_answer() {
    let world = World::new();
    let grounding = json!({"groundingChunks": {"web": 1}});
    let fields = json!({"finishReason": "STOP", "groundingMetadata": grounding});
    world.fake.push(stream(&[candidate(json!([{"text": "Yes."}]), fields)]));

    let run = watch(world.model(Wire::Google).stream("Is it?", [search()])).await;

    assert_eq!((run.report.text(), run.problems()), ("Yes.", json!(["result_unreadable"])));
    assert_eq!(run.of("model.request.completed")[0]["providerMetadata"]["google"]["groundingMetadata"], grounding);
}

#[tokio::test]
async fn a_call_whose_arguments_come_in_pieces_is_never_run_without_them() {
    let world = World::new();
    let agent = Agent::builder().model(world.model(Wire::Google).max_retries(0)).tool(lookup().0).build().unwrap();
    world.fake.push(stream(&[
        chunk(json!([{"functionCall": {"name": "lookup", "willContinue": true}}])),
        last_chunk(json!([{"functionCall": {"partialArgs": [{"jsonPath": "$.id", "stringValue": "A-1"}]}}])),
    ]));

    let run = world.say(&agent, "Where is it?").await;

    assert_eq!((run.report.status(), run.of("tool.call.started").len()), (Status::Failed, 0));
    assert!(run.error.unwrap().to_string().contains("streamFunctionCallArguments"));
}

#[tokio::test]
async fn an_image_of_several_megabytes_on_one_line_becomes_a_file() {
    let world = World::new();
    let image = json!({"inlineData": {"mimeType": "image/png", "data": "A".repeat(8 << 20)}});
    world.fake.push(stream(&[last_chunk(json!([image]))]).chunked(16 << 10));

    let report = world.model(Wire::Google).complete("Draw", []).await.unwrap();

    assert_eq!(report.download(&report.files()[0]).await.unwrap().len(), 6 << 20);
}

#[tokio::test]
async fn vertexs_wording_of_an_overflow_cuts_the_history() {
    let world = World::new();
    let agent = world.agent(Wire::Google).build().unwrap();
    let said = "Unable to submit request because the input token count is 2000 but model only supports up to 1000.";
    world.fake.script([Reply::say("One"), Reply::error(400, said), Reply::say("Two")]);

    world.say(&agent, "Count").await;
    let run = world.say(&agent, "Go on").await;

    assert_eq!((run.report.text(), run.problems()), ("Two", json!(["history_repaired"])));
}
