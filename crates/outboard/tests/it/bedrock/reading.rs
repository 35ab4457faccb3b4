//! Streams that the vendors behind Converse write in their own ways.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::harness::*;

/// What goes back after a stream of these deltas, each with its block's index, in which no block is ever closed.
async fn replay_of(deltas: &[(u64, Value)]) -> Value {
    let deltas =
        deltas.iter().map(|(index, delta)| ("contentBlockDelta", json!({"contentBlockIndex": index, "delta": delta})));
    let mut bytes = Vec::new();
    for (name, payload) in deltas.chain([("messageStop", json!({"stopReason": "end_turn"}))]) {
        let header = Header::new(":event-type", HeaderValue::String(name.into()));
        write_message_to(&Message::new(payload.to_string()).add_header(header), &mut bytes).unwrap();
    }
    let world = World::new();
    let agent = world.agent(Wire::Bedrock).build().unwrap();
    world.fake.strict(false).script([Reply::raw(200, "application/vnd.amazon.eventstream", bytes), Reply::say("Yes.")]);

    world.say(&agent, "Is it?").await;
    world.say(&agent, "Sure?").await;
    content_of(&world, 1)
}

#[tokio::test]
async fn reasoning_and_text_are_separate_blocks_even_under_one_index() {
    let (thought, text) = (json!({"reasoningContent": {"text": "Hm."}}), json!({"text": "It is."}));
    let expected = json!([{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, text]);
    for index in [0, 1] {
        assert_eq!(replay_of(&[(0, json!({"text": ""})), (0, thought.clone()), (index, text.clone())]).await, expected);
    }
}

#[tokio::test]
async fn redacted_reasoning_is_joined_as_bytes_or_else_kept_as_it_came() {
    let redacted = |content| json!({"reasoningContent": {"redactedContent": content}});
    for (pieces, whole) in [(["YQ==", "Yg=="], "YWI="), (["rsn_", "opaque"], "rsn_opaque")] {
        let deltas = [(0, redacted(pieces[0])), (0, redacted(pieces[1])), (1, json!({"text": "It is."}))];

        assert_eq!(replay_of(&deltas).await[0], redacted(whole));
    }
}
