//! Tracing.

use std::{
    fmt::{Debug, Write},
    sync::{Arc, Mutex},
};

use outboard_testkit::{Reply, Wire};
use serde_json::json;
use tracing::{
    Event, Metadata, Subscriber,
    field::Field,
    span::{Attributes, Id, Record},
};

use crate::harness::*;

/// Keeps the fields of each span as one line.
#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<String>>>);

fn onto(line: &mut String) -> impl FnMut(&Field, &dyn Debug) {
    move |field, value| write!(line, "{field}={value:?} ").unwrap()
}

impl Subscriber for Lines {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "outboard"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        let (mut lines, mut line) = (self.0.lock().unwrap(), String::new());
        span.record(&mut onto(&mut line));
        lines.push(line);
        Id::from_u64(lines.len() as u64)
    }

    fn record(&self, span: &Id, values: &Record<'_>) {
        values.record(&mut onto(&mut self.0.lock().unwrap()[span.into_u64() as usize - 1]));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[tokio::test]
async fn turns_requests_and_calls_have_spans_with_no_text_in_them() {
    let (world, lines) = (World::new(), Lines::default());
    // With one subscriber alone, tracing caches whatever interest another test's thread had in a span.
    let _other = tracing::Dispatch::new(Lines::default());
    let _guard = tracing::subscriber::set_default(lines.clone());
    let agent = world.agent(Wire::Anthropic).system("Private system.").tool(search()).tool(lookup().0).build().unwrap();
    let first = Reply::new().search("Private query", &[PAGE]).call("lookup", json!({"id": "Private id"}));
    world.fake.script([first.usage(10, 1), Reply::say("Private answer.").usage(20, 2)]);

    world.say(&agent, "Private question.").await;

    let lines = lines.0.lock().unwrap();
    let expected = [
        [r#"gen_ai.operation.name="invoke_agent""#, "gen_ai.usage.input_tokens=30"],
        [r#"gen_ai.request.model="claude-opus-5""#, "gen_ai.usage.output_tokens=1"],
        [r#"gen_ai.tool.name="web_search""#, r#"gen_ai.tool.type="extension""#],
        [r#"gen_ai.tool.name="lookup""#, r#"gen_ai.tool.type="function""#],
        [r#"gen_ai.provider.name="anthropic""#, r#"gen_ai.response.finish_reasons="end_turn""#],
    ];
    assert_eq!(lines.len(), expected.len());
    for (line, fields) in lines.iter().zip(expected) {
        assert!(
            fields.iter().all(|field| line.contains(field)) && !line.contains("Private") && !line.contains(KEY),
            "{line}"
        );
    }
}
