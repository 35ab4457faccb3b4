//! Nothing is lost in an export.

use bytes::Bytes;
use outboard::{Agent, Conversation, Message, Report, Status, Store, Turn};

use super::{Recording, recordings};

const NEXT: &str = "And then?";

async fn finish(turn: Turn) -> Report {
    turn.await.unwrap_or_else(|error| error.report().unwrap_or_else(|| panic!("{error}")).clone())
}

fn through_json(conversation: &Conversation) -> Conversation {
    serde_json::from_str(&serde_json::to_string(conversation).unwrap()).unwrap()
}

/// The first request of a turn that `start` begins.
async fn first_request(recording: &Recording, start: impl AsyncFnOnce(Agent) -> Turn) -> Bytes {
    let (agent, requests) = recording.agent(&[], |body| vec![body]);
    finish(start(agent).await).await;
    requests.lock().unwrap()[0].clone()
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the recordings that OUTBOARD_CORPUS names"]
async fn the_next_request_is_the_same_after_an_import_and_with_no_store() {
    let (recordings, mut different) = (recordings(), Vec::new());
    for recording in &recordings {
        let (agent, requests) = recording.agent(&recording.responses, |body| vec![body]);
        let (store, mut own_copy) = (Store::memory(), Conversation::default());
        let session = agent.session("first", &store);
        while requests.lock().unwrap().len() < recording.responses.len() {
            let mut report = finish(session.send(format!("Question {}.", own_copy.messages.len()))).await;
            while report.status() == Status::Waiting {
                let pending = report.pending().iter();
                report = finish(pending.fold(session.resume(), |turn, call| turn.approve(&call.call_id))).await;
            }
            own_copy.extend(report.messages());
        }
        let exported = through_json(&session.export().await.unwrap());
        own_copy.push(Message::user(NEXT));

        let expected = first_request(recording, async |agent| agent.session("first", &store).send(NEXT)).await;
        let imported = first_request(recording, async |agent| {
            let session = agent.session("second", &Store::memory());
            session.import(&exported).await.unwrap();
            session.send(NEXT)
        });
        let unstored = first_request(recording, async |agent| agent.stream(through_json(&own_copy)));
        for (way, request) in [("an import", imported.await), ("no store", unstored.await)] {
            different.extend((request != expected).then(|| format!("{} with {way}", recording.name)));
        }
    }
    println!("compared the next request of {} recordings", recordings.len());
    assert!(different.is_empty(), "{different:#?}");
}
