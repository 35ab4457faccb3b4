//! Plays a fuzzer's input to an agent as a provider's response, and checks what must hold for any response.

mod case;
mod provider;
pub mod seed;

use std::sync::LazyLock;

use futures_util::TryStreamExt;
use outboard::{EventKind, Status, Store};
use outboard_testkit::Wire;
use tokio::runtime::{Builder, Runtime};

use self::case::{Case, Form};
use self::provider::{MODELS, Provider};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().start_paused(true).build().unwrap());

/// Panics unless the response gives the same events however it is split, and leaves a session that can go on.
pub fn decode(wire: Wire, input: &[u8]) {
    static PROVIDERS: LazyLock<Vec<Provider>> = LazyLock::new(|| MODELS.iter().map(Provider::new).collect());

    let Some(case) = Case::read(input) else { return };
    let own: Vec<_> = PROVIDERS.iter().filter(|provider| provider.wire == wire).collect();
    let first = own[usize::from(case.first) % own.len()];
    let next = PROVIDERS.get(usize::from(case.next)).unwrap_or(first);

    RUNTIME.block_on(async {
        let (store, body) = (Store::memory(), case.response(wire));
        first.answer(case.split(body.clone()));
        let split = events(first, case.form, &store).await;
        first.answer(vec![body]);
        assert_eq!(split, events(first, case.form, &Store::memory()).await, "the split changed the events");

        let report = next.agent(Form::Stream).session("fuzz", &store).send("Go on.").await;
        assert_eq!(report.expect("the session goes on").status(), Status::Done);
    });
}

async fn events(provider: &Provider, form: Form, store: &Store) -> Vec<EventKind> {
    let mut turn = provider.agent(form).session("fuzz", store).send("Hello.");
    let mut events = Vec::new();
    while let Some(event) = turn.try_next().await.expect("the turn starts and is stored") {
        if let EventKind::AgentMessage(message) = &event.kind {
            for (start, end) in message.sources.iter().filter_map(|source| source.start.zip(source.end)) {
                assert!(message.text.get(start..end).is_some(), "a source's span is not in the text");
            }
        }
        events.push(event.kind);
    }
    let count = |name| events.iter().filter(|event| event.name() == name).count();
    assert_eq!(count("turn.completed"), 1);
    if let Ok(report) = turn.await {
        report.markdown();
        if report.status() == Status::Done {
            assert_eq!(count("tool.call.started"), count("tool.call.completed"));
        }
    }
    events
}
