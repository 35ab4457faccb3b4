use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::client::{Client, refusals};

const URL: &str = "https://example.com/a";
const VERTEX: &str = "/v1/projects/p/locations/global/publishers/anthropic/models/claude-opus-5:rawPredict";

fn opening() -> Client {
    let tools = json!([
        {"type": "web_search_20250305", "name": "web_search"},
        {"type": "code_execution_20250825", "name": "code_execution"},
        {"name": "lookup", "input_schema": {"type": "object"}},
        {"type": "web_fetch_20250910", "name": "web_fetch"},
    ]);
    let messages = json!([{"role": "user", "content": "Hello"}]);
    let body = json!({
        "model": "claude-fable-5-2", "max_tokens": 2000, "system": "Be brief.", "tools": tools, "messages": messages,
    });
    Client::new("/v1/messages", body)
}

/// Appends the reply, its container and the results of its calls.
fn step(mut client: Client, reply: Reply) -> Client {
    let response = client.ask(reply);
    client.push("/messages", json!({"role": "assistant", "content": response["content"]}));
    if let Some(container) = response["container"].get("id") {
        client.set("/container", container.clone());
    }
    let calls = response["content"].as_array().unwrap().iter().filter(|block| block["type"] == "tool_use");
    let results: Vec<Value> =
        calls.map(|call| json!({"type": "tool_result", "tool_use_id": call["id"], "content": "7"})).collect();
    if !results.is_empty() {
        client.push("/messages", json!({"role": "user", "content": results}));
    }
    client
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn user() -> Value {
    json!({"role": "user", "content": "And then?"})
}

/// Message 1 is a search, its result, cited text, a fetch, its result and a call. Message 2 answers the call.
fn searched() -> Client {
    step(
        opening(),
        Reply::new().search("a", &[(URL, "A")]).cited("So.", URL, "A").fetch(URL, "Page").call("lookup", json!({})),
    )
}

/// Messages 1, 3 and 5 open with thinking. Message 5 is thinking, text, thinking and a call.
fn thought() -> Client {
    let early = ["One", "Two"]
        .into_iter()
        .fold(opening(), |client, text| step(client, Reply::new().thinking(text).call("lookup", json!({}))));
    step(early, Reply::new().thinking("Three").text("So.").thinking("Four").call("lookup", json!({})))
}

fn paused() -> Client {
    step(opening(), Reply::say("Looking.").open_search("a"))
}

fn mixed() -> Client {
    step(opening(), Reply::new().open_search("a").call("lookup", json!({})))
}

fn programmatic() -> Client {
    step(opening(), Reply::new().programmatic_call("lookup", json!({})))
}

fn image(media_type: &str) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": "AA=="}})
}

refusals! { opening, c;
    body_that_is_no_object: c.body = json!([]) => "malformed", "JSON";
    no_version_header: c.headers.pop() => "missing-field", "anthropic-version";
    no_model: c.remove("/model") => "missing-field", "model";
    no_max_tokens: c.remove("/max_tokens") => "missing-field", "max_tokens";
    no_messages: c.list("/messages").clear() => "missing-field", "at least one";
    unknown_top_level_field: c.set("/store", false) => "unknown-field", "store";
    sampling_under_the_new_version: c.set("/top_k", 1).headers[1].1 = "2026-10-21" => "unknown-field", "top_k";
    vertex_without_a_version: c.use_path(VERTEX) => "missing-field", "anthropic_version";
    vertex_with_a_model: c.use_path(VERTEX).set("/anthropic_version", "v") => "unknown-field", "model";
    vertex_with_code: c.use_path(VERTEX).set("/anthropic_version", "v").remove("/model")
        => "unsupported", "code_execution";
    manual_thinking_on_a_new_model: c.set("/thinking", json!({"type": "enabled"})) => "unsupported", "not supported";
    small_thinking_budget:
        c.set("/model", "claude-haiku-4-5").set("/thinking", json!({"type": "enabled", "budget_tokens": 9}))
        => "invalid-value", "1024";
    thinking_budget_above_max_tokens:
        c.set("/model", "claude-haiku-4-5").set("/thinking", json!({"type": "enabled", "budget_tokens": 2000}))
        => "invalid-value", "max_tokens";
    forced_call_while_thinking: c.set("/tool_choice", json!({"type": "any"})) => "unsupported", "forces";
    open_output_schema: c.set("/output_config", json!({"format": {"schema": {"type": "object"}}}))
        => "invalid-schema", "output_config";
    two_tools_of_one_name: c.set("/tools/2/name", "web_search") => "duplicate-tool", "unique";
    every_tool_deferred: c.set("/tools/0/defer_loading", true).list("/tools").truncate(1)
        => "invalid-tool", "defer_loading";
    too_many_strict_tools:
        c.list("/tools")
            .extend((0..21).map(|n| json!({"type": "bash_20250124", "name": format!("t{n}"), "strict": true})))
        => "invalid-tool", "(21)";
    old_code_beside_a_sandboxed_search: c.set("/tools/0/type", "web_search_20260209") => "invalid-tool", "conflict";
    unknown_function_field: c.set("/tools/2/parameters", 1) => "unknown-field", "parameters";
    function_name_with_a_dot: c.set("/tools/2/name", "a.b") => "invalid-name", "pattern";
    schema_without_a_type: c.remove("/tools/2/input_schema/type") => "invalid-schema", "Field required";
    strict_tool_with_an_open_schema: c.set("/tools/2/strict", true) => "invalid-schema", "additionalProperties";
    tool_of_another_vendor: c.set("/tools/0", json!({"type": "web_search"})) => "unsupported", "Input tag";
    advisor_without_its_beta: c.push("/tools", json!({"type": "advisor_20260301", "name": "advisor"}))
        => "missing-beta", "advisor";
    renamed_hosted_tool: c.set("/tools/0/name", "search") => "invalid-name", "web_search";
    cap_of_zero: c.set("/tools/0/max_uses", 0) => "invalid-value", "max_uses";
    both_domain_lists: c.set("/tools/0/allowed_domains", ["a.com"]).set("/tools/0/blocked_domains", ["b.com"])
        => "invalid-tool", "both";
    toolset_without_its_server:
        c.push("/tools", json!({"type": "mcp_toolset", "mcp_server_name": "s"}))
            .headers.push(("anthropic-beta", "mcp-client-2025-11-20"))
        => "invalid-tool", "mcp_servers";
    unknown_role: c.set("/messages/0/role", "tool") => "invalid-role", "Unexpected role";
    unknown_message_field: c.set("/messages/0/name", "n") => "unknown-field", "messages.0.name";
    empty_message: c.set("/messages/0/content", json!([])) => "empty-content", "all messages";
    blank_user_text: c.set("/messages/0/content", " ") => "empty-content", "non-whitespace";
    image_of_an_unknown_type: c.set("/messages/0/content", [image("image/bmp")]) => "invalid-value", "media_type";
    five_cache_marks: c.set("/system", vec![json!({"type": "text", "text": "a", "cache_control": {}}); 5])
        => "invalid-value", "Found 5";
    file_that_was_never_uploaded:
        c.set("/messages/0/content", [json!({"type": "container_upload", "file_id": "file_1"})])
        => "unknown-file", "file_1";
    removal_without_its_beta: c.push("/messages", json!({"role": "system", "content": [{"type": "tool_removal"}]}))
        => "missing-beta", "tool_removal";
    prefill: c.push("/messages", json!({"role": "assistant", "content": "Well,"})) => "ends-on-assistant", "prefill";
    blank_answer: c.push("/messages", json!({"role": "assistant", "content": "\n"})).push("/messages", user())
        => "empty-content", "non-whitespace";
}

refusals! { searched, c;
    block_of_another_vendor: c.set("/messages/1/content/2/type", "output_text") => "unknown-block", "output_text";
    block_in_the_wrong_role: c.push("/messages/1/content", image("image/png")) => "invalid-role", "image";
    unknown_block_field: c.set("/messages/1/content/5/index", 0) => "unknown-field", "tool_use.index";
    citations_on_a_fetch_result: c.set("/messages/1/content/4/citations", Value::Null) => "unknown-field", "citations";
    empty_text: c.set("/messages/1/content/2/text", "") => "empty-content", "non-empty";
    empty_text_in_a_result: c.set("/messages/2/content/0/content", [text("")]) => "empty-content", "non-empty";
    empty_error_result: c.set("/messages/2/content/0/content", "").set("/messages/2/content/0/is_error", true)
        => "empty-content", "is_error";
    foreign_call_id: c.set("/messages/1/content/5/id", "functions.x:0") => "foreign-id", "tool_use.id";
    foreign_hosted_id: c.set("/messages/1/content/0/id", "ws_1") => "foreign-id", "srvtoolu_";
    input_that_is_no_object: c.set("/messages/1/content/5/input", "{}") => "invalid-value", "dictionary";
    repeated_call_id: { let id = c.at("/messages/1/content/0/id").clone(); c.set("/messages/1/content/5/id", id) }
        => "duplicate-id", "unique";
    call_without_a_result: c.set("/messages/2", user()) => "unanswered-call", "immediately after";
    call_at_the_end: c.remove("/messages/2") => "unanswered-call", "immediately after";
    text_before_the_result: c.list("/messages/2/content").insert(0, text("Here."))
        => "unanswered-call", "immediately after";
    result_without_a_call: c.remove("/messages/1/content/5") => "orphan-result", "`tool_result`";
    hosted_result_without_a_call: c.remove("/messages/1/content/0") => "orphan-result", "web_search_tool_result";
    altered_search_result: c.set("/messages/1/content/1/content/0/url", "https://example.com/b")
        => "altered-state", "encrypted_content";
    search_result_without_its_content: c.remove("/messages/1/content/1/content/0/encrypted_content")
        => "altered-state", "encrypted_content";
    search_result_of_another_account: c.use_other_key() => "other-account", "encrypted_content";
    made_up_citation: c.set("/messages/1/content/2/citations/0/encrypted_index", "Eo8B")
        => "unknown-state", "encrypted_index";
    citation_without_its_search: c.remove("/messages/1/content/0").remove("/messages/1/content/0")
        => "orphan-citation", "citation index";
    reference_to_a_dropped_tool:
        c.set("/messages/2/content/0/content", [json!({"type": "tool_reference", "tool_name": "gone"})])
        => "undeclared-tool", "'gone'";
}

refusals! { thought, c;
    edited_thinking: c.set("/messages/1/content/0/thinking", "Other") => "altered-state", "signature";
    unsigned_thinking: c.set("/messages/1/content/0/signature", "") => "altered-state", "signature";
    thinking_sorted_to_the_front: c.set("/model", "claude-opus-5").list("/messages/5/content").swap(1, 2)
        => "reordered-state", "cannot be modified";
    text_moved_before_thinking:
        c.set("/model", "claude-opus-5").remove("/messages/5/content/2").list("/messages/5/content").swap(0, 1)
        => "reordered-state", "cannot be modified";
    changed_system_prompt: c.set("/system", "Be long.") => "changed-prefix", "different conversation";
    changed_tools: c.set("/tools/0/max_uses", 3) => "changed-prefix", "different conversation";
    changed_earlier_message: c.set("/messages/4/content/0/content", "8") => "changed-prefix", "messages.5.content.0";
    thinking_omitted_in_the_middle: c.remove("/messages/3/content/0") => "changed-prefix", "messages.5.content.0";
}

refusals! { paused, c;
    user_text_after_a_pause: c.push("/messages", user())
        => "open-hosted-call", "without a corresponding `web_search_tool_result`";
    pause_resumed_without_its_tool: c.remove("/tools/0") => "undeclared-tool", "no `web_search` tool";
}

refusals! { mixed, c;
    text_beside_results_while_a_call_is_open: c.push("/messages/2/content", text("Also."))
        => "open-hosted-call", "without a corresponding";
    client_result_for_a_hosted_call:
        {
            let id = c.at("/messages/1/content/0/id").clone();
            c.push("/messages/2/content", json!({"type": "tool_result", "tool_use_id": id}))
        }
        => "orphan-result", "srvtoolu_";
}

refusals! { programmatic, c;
    waiting_code_without_its_container: c.remove("/container") => "missing-container", "container_id is required";
    expired_container: c.fake.expire_containers() => "dead-container", "Container not found";
    container_of_another_account: c.use_other_key() => "dead-container", "not_found_error";
    call_from_code_without_the_code: c.remove("/messages/1/content/0") => "orphan-call", "source tool";
    image_for_code: c.set("/messages/2/content/0/content", [image("image/png")]) => "invalid-value", "must be text";
    container_with_no_way_to_run_code: c.remove("/tools/1").list("/messages").truncate(1)
        => "undeclared-tool", "Container identifier";
}

#[test]
fn thinking_may_be_omitted_at_either_end() {
    thought().remove("/messages/1/content/0").assert_accepted();
    thought().remove("/messages/5/content/2").assert_accepted();
}

#[test]
fn cache_marks_and_tool_choice_are_no_part_of_the_prefix() {
    let mut client = thought();
    client.set("/messages/2/content/0/cache_control", json!({"type": "ephemeral"}));
    client.set("/tool_choice", json!({"type": "none"})).assert_accepted();
}

#[test]
fn empty_text_can_be_left_out_before_thinking() {
    let mut client = step(opening(), Reply::say("").thinking("Hm.").call("lookup", json!({})));
    client.remove("/messages/1/content/0").assert_accepted();
}

#[test]
fn older_models_do_not_check_the_prefix() {
    for model in ["claude-opus-5", "claude-sonnet-4-20250514", "anthropic/claude-opus-4.8"] {
        thought().set("/model", model).set("/system", "Be long.").assert_accepted();
    }
}

#[test]
fn a_late_result_opens_the_next_response_and_frees_the_conversation() {
    let mut client = step(mixed(), Reply::say("Found."));
    assert_eq!(client.at("/messages/3/content/0/type"), "web_search_tool_result");
    client.push("/messages", user()).assert_accepted();
    assert_eq!(client.fake.usage().searches(), 1);
}

#[test]
fn finished_pairs_outlive_their_tools() {
    searched().remove("/tools").assert_accepted();
}

#[test]
fn a_pause_with_no_open_call_can_be_resumed() {
    step(opening(), Reply::say("So far.").pause()).assert_accepted();
}

#[test]
fn a_scripted_block_of_a_new_kind_is_taken_back() {
    let reply = Reply::new().block(json!({"type": "hologram", "depth": 3}));
    step(opening(), reply).push("/messages", user()).assert_accepted();
}
