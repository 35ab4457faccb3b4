//! Who runs a call, and how each kind is answered.

use outboard::{Handler, Output};

use super::*;

fn returning(definition: Value, output: Output) -> ProviderTool {
    ProviderTool::new(definition)
        .handler(Handler::new(move |_: Value| std::future::ready(Ok::<_, String>(output.clone()))))
}

/// Plays `output` to an agent with `tool`, and gives the turn and the items of the last request.
async fn play(tool: ProviderTool, output: Value) -> (Run, Vec<Value>) {
    let world = World::new();
    let agent = world.agent(Wire::Responses).tool(tool).build().unwrap();
    world.fake.script([plain(response(output)), Reply::say("Done."), Reply::say("Yes.")]);
    let run = world.say(&agent, "Do it").await;
    world.say(&agent, "Sure?").await;
    (run, world.last_request().body()["input"].as_array().unwrap().clone())
}

fn shell_call(environment: Value) -> Value {
    let action = json!({"commands": ["ls"], "max_output_length": 100});
    json!({"type": "shell_call", "id": "sh_1", "call_id": "call_1", "status": "completed", "action": action, "environment": environment})
}

fn exited(stdout: &str) -> Value {
    json!([{"stdout": stdout, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}])
}

#[tokio::test]
async fn each_client_run_tool_is_answered_in_its_own_item() {
    let call = |kind: &str, key: &str, input: Value| json!({"type": kind, "call_id": "call_1", key: input});
    let mut custom = call("custom_tool_call", "input", json!("SELECT 1"));
    custom["name"] = "sql".into();
    let mut search = call("tool_search_call", "arguments", json!({"goal": "maps"}));
    search["execution"] = "client".into();
    let found = json!([{"type": "function", "name": "route", "parameters": {"type": "object"}}]);
    let cases = [
        (
            json!({"type": "custom", "name": "sql"}),
            custom,
            json!("SELECT 1"),
            Output::text("1"),
            json!({"type": "custom_tool_call_output", "output": "1"}),
        ),
        (
            json!({"type": "shell"}),
            shell_call(Value::Null),
            json!({"commands": ["ls"], "max_output_length": 100}),
            Output::text("a.txt"),
            json!({"type": "shell_call_output", "max_output_length": 100, "output": exited("a.txt")}),
        ),
        (
            json!({"type": "shell", "environment": {"type": "local"}}),
            call("shell_call", "action", json!({"commands": ["ls"]})),
            json!({"commands": ["ls"]}),
            Output::json(exited("b.txt")),
            json!({"type": "shell_call_output", "output": exited("b.txt")}),
        ),
        (
            json!({"type": "local_shell"}),
            call("local_shell_call", "action", json!({"command": ["ls"]})),
            json!({"command": ["ls"]}),
            Output::text("a.txt"),
            json!({"type": "local_shell_call_output", "output": "a.txt"}),
        ),
        (
            json!({"type": "apply_patch"}),
            call("apply_patch_call", "operation", json!({"type": "delete_file", "path": "a"})),
            json!({"type": "delete_file", "path": "a"}),
            Output::error("No such file."),
            json!({"type": "apply_patch_call_output", "status": "failed", "output": "No such file."}),
        ),
        (
            json!({"type": "computer"}),
            json!({"type": "computer_call", "call_id": "call_1", "actions": [{"type": "screenshot"}], "pending_safety_checks": [{"id": "sc_1"}]}),
            json!({"actions": [{"type": "screenshot"}], "pending_safety_checks": [{"id": "sc_1"}]}),
            Output::text("").image("image/png", b"png"),
            json!({"type": "computer_call_output", "output": {"type": "computer_screenshot", "image_url": "data:image/png;base64,cG5n"}}),
        ),
        (
            json!({"type": "tool_search", "execution": "client"}),
            search,
            json!({"goal": "maps"}),
            Output::json(found.clone()),
            json!({"type": "tool_search_output", "execution": "client", "tools": found}),
        ),
    ];
    for (definition, call, input, output, mut answer) in cases {
        let (run, sent) = play(returning(definition, output), json!([call])).await;

        answer["call_id"] = "call_1".into();
        assert_eq!(run.each("tool.call.started", "executedBy"), json!(["application"]));
        assert_eq!(run.each("tool.call.started", "input"), json!([input]));
        assert_eq!(sent[1..3], [call, answer]);
    }
}

#[tokio::test]
async fn a_failed_computer_call_still_gets_a_screenshot_and_its_reason() {
    let call = json!({"type": "computer_call", "call_id": "call_1", "action": {"type": "click"}});
    let (_, sent) = play(returning(json!({"type": "computer"}), Output::error("No display.")), json!([call])).await;
    assert_eq!(sent[2]["output"]["type"], "computer_screenshot");
    assert!(sent[3]["content"][0]["text"].as_str().unwrap().contains("No display."));
}

#[tokio::test]
async fn a_shell_call_that_the_provider_ran_never_runs_here() {
    let result = json!({"type": "shell_call_output", "id": "sho_1", "call_id": "call_1", "output": exited("a.txt")});
    for environment in [json!({"type": "container_reference", "container_id": "cntr_1"}), Value::Null] {
        let output = json!([shell_call(environment), result, message("One file.")]);

        let (run, sent) = play(returning(json!({"type": "shell"}), Output::text("ran here")), output.clone()).await;

        assert_eq!(run.each("tool.call.started", "executedBy"), json!(["provider"]));
        assert_eq!(run.each("tool.call.completed", "output"), json!([{"output": exited("a.txt")}]));
        assert_eq!(json!(sent[1..4]), output);
    }
}

#[tokio::test]
async fn a_hosted_shell_call_with_no_output_does_not_run_here_either() {
    let hosted = json!({"type": "shell", "environment": {"type": "container_auto"}});
    let (run, _) = play(returning(hosted, Output::text("ran here")), json!([shell_call(Value::Null)])).await;
    assert_eq!(run.each("tool.call.completed", "executedBy"), json!(["provider"]));
}

#[tokio::test]
async fn a_programs_calls_are_answered_with_their_caller() {
    let world = World::new();
    let programs = ProviderTool::new(json!({"type": "programmatic_tool_calling"}));
    let agent = world.agent(Wire::Responses).tool(programs).tool(lookup().0).build().unwrap();
    world.fake.script([Reply::new().thinking("Code.").programmatic_call("lookup", json!({})), Reply::say("Shipped.")]);

    let run = world.say(&agent, "Where?").await;

    assert_eq!(run.each("tool.call.started", "tool"), json!(["programmatic_tool_calling", "lookup"]));
    assert_eq!(run.each("tool.call.completed", "tool"), json!(["lookup", "programmatic_tool_calling"]));
    let input = world.request(1).body()["input"].clone();
    assert_eq!(input[4]["caller"], json!({"type": "program", "caller_id": input[2]["call_id"]}));
}

#[tokio::test]
async fn an_mcp_approval_request_waits_and_is_answered_once() {
    for approves in [true, false] {
        let world = World::new();
        let agent =
            agent(&world, [json!({"type": "mcp", "server_label": "shop", "server_url": "https://shop.example"})]);
        world.fake.script([Reply::new().mcp_approval("shop", "order", json!({"item": "tea"})), Reply::say("Noted.")]);

        let run = world.say(&agent, "Order tea").await;
        let pending = run.of("tool.call.pending")[0];
        assert_eq!(run.report.status(), Status::Waiting);
        assert_eq!((&pending["server"], &pending["name"]), (&json!("shop"), &json!("order")));
        assert_eq!(pending["input"], json!({"item": "tea"}));

        let (turn, id) = (world.session(&agent).resume(), pending["callId"].as_str().unwrap());
        let resumed = watch(if approves { turn.approve(id) } else { turn.deny(id) }).await;

        let next = world.request(1);
        assert_eq!(column(&next, "input", "type"), json!(["message", "mcp_approval_request", "mcp_approval_response"]));
        assert_eq!(next.body()["input"][2]["approval_request_id"], id);
        assert_eq!(next.body()["input"][2]["approve"], approves);
        assert_eq!(resumed.report.status(), Status::Done);
        assert!(world.session(&agent).resume().approve(id).await.is_err());
    }
}
