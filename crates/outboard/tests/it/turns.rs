//! What holds for a turn on every wire.

use outboard::Status;
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_hosted_call_is_reported_and_only_the_function_runs_here() {
    for (wire, streaming) in WIRES.into_iter().flat_map(|wire| [(wire, true), (wire, false)]) {
        let world = World::new();
        let (tool, runs) = lookup();
        let model = world.model(wire).streaming(streaming);
        let agent = world.agent(wire).model(model).tool(search()).tool(tool).build().unwrap();
        let first = if wire == Wire::Ollama { Reply::new() } else { Reply::new().search("rust", &[PAGE]) };
        world.fake.script([first.call("lookup", json!({"id": "A-1"})), Reply::say("It has shipped.")]);

        let run = world.say(&agent, "Where is A-1?").await;

        assert_eq!(run.report.status(), Status::Done, "{wire:?}: {:?}", run.error);
        assert_eq!(run.report.text(), "It has shipped.");
        let sides = if wire == Wire::Ollama { json!(["application"]) } else { json!(["provider", "application"]) };
        assert_eq!(run.each("tool.call.started", "executedBy"), sides, "{wire:?}");
        assert_eq!(run.each("tool.call.completed", "callId"), run.each("tool.call.started", "callId"));
        assert_eq!(runs.load(std::sync::atomic::Ordering::SeqCst), 1);
        assert!(world.last_request().ends_in_tool_results());
        assert_eq!(world.request(0).is_streamed(), streaming);
    }
}
