//! Chunks as hosts that copy the API really send them.

use super::*;

async fn read(replies: impl IntoIterator<Item = Reply>) -> Run {
    let world = World::new();
    world.fake.script(replies);
    world.say(&on(&world, "local/model").tool(lookup().0).build().unwrap(), "Hello").await
}

#[tokio::test]
async fn an_odd_value_in_a_field_that_is_not_needed_does_not_cost_the_answer() {
    let odd =
        json!({"content": "Room ", "reasoning": {"effort": "low"}, "annotations": {}, "images": "", "refusal": false});
    let run = read([stream([odd, json!({"content": 101})])]).await;
    assert_eq!((run.report.status(), run.report.text()), (Status::Done, "Room 101"));
}

#[tokio::test]
async fn fragments_with_new_ids_are_one_call_and_an_empty_call_is_none() {
    let piece = |index: i32, id: &str, function: Value| json!({"tool_calls": [{"index": index, "id": id, "function": function}]});
    let deltas = [
        piece(-1, "a", json!({"name": "lookup", "arguments": "{\"id\":"})),
        piece(-1, "b", json!({"arguments": "\"A\"}"})),
        piece(1, "c", json!({"name": "lookup", "arguments": "null"})),
        piece(2, "", json!({"name": "", "arguments": ""})),
    ];
    let run = read([stream(deltas), Reply::say("Shipped.")]).await;
    assert_eq!(run.each("tool.call.started", "input"), json!([{"id": "A"}, {}]));
}

#[tokio::test]
async fn whatever_follows_done_is_ignored() {
    let chunk = json!({"choices": [{"delta": {"content": "Hi"}}]});
    let body = format!("data: {chunk}\n\ndata: [DONE]\n\ndata: {chunk}\n\nevent: error\ndata: {{}}\n\n");
    assert_eq!(read([Reply::raw(200, "text/event-stream", body)]).await.report.text(), "Hi");
}

#[tokio::test]
async fn an_empty_list_of_citations_does_not_erase_the_one_before() {
    let chunk = |citations: Value| json!({"citations": citations, "choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]});
    let run = read([events([chunk(json!([PAGE.0])), chunk(json!([]))])]).await;
    assert_eq!(run.report.sources()[0].url.as_deref(), Some(PAGE.0));
}

#[tokio::test]
async fn a_call_that_mistral_answers_itself_is_hosted_and_never_runs_here() {
    let messages = json!([
        {"role": "assistant", "tool_calls": [{"id": "abcdefghi", "function": {"name": "lookup", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "abcdefghi", "content": "Found."},
        {"role": "assistant", "content": [{"type": "text", "text": "Out."}, {"type": "tool_reference", "url": PAGE.0, "title": PAGE.1}]},
    ]);
    let run = read([plain(json!({"choices": [{"messages": messages, "finish_reason": "stop"}]}))]).await;

    assert_eq!(run.each("tool.call.completed", "executedBy"), json!(["provider"]));
    assert_eq!((run.report.text(), run.report.sources()[0].url.as_deref()), ("Out.", Some(PAGE.0)));
}

#[tokio::test(start_paused = true)]
async fn an_error_in_a_stream_is_retried_by_its_code_and_not_its_type() {
    for (code, next) in [("rate_limit_exceeded", "retry"), ("model_not_found", "stop")] {
        let error = json!({"error": {"type": "invalid_request_error", "code": code, "message": "No."}});
        let run = read([events([error]), Reply::say("Hi")]).await;
        assert_eq!(run.each("model.request.failed", "next"), json!([next]));
    }
}
