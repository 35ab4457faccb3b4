//! The part events of real responses add up to the stored message, however the bytes arrive.

use bytes::Bytes;
use outboard::Part;
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use super::recordings;
use crate::parts::stream_parts;

/// Cuts a body into chunks of these sizes, over and over.
fn split(sizes: Vec<usize>) -> impl Fn(Bytes) -> Vec<Bytes> + Send + Sync + 'static {
    move |mut body| {
        let chunks = sizes.iter().cycle().map(|size| body.split_to(body.len().min(*size)));
        chunks.take_while(|chunk| !chunk.is_empty()).collect()
    }
}

#[tokio::test]
#[ignore = "needs the recordings that OUTBOARD_CORPUS names"]
async fn part_events_add_up_to_the_stored_message_for_every_split() {
    let (mut runner, mut corrected, mut responses) = (TestRunner::deterministic(), Vec::new(), 0);
    for recording in recordings() {
        for response in recording.responses.chunks(1) {
            println!("{}", recording.name);
            let mut random = |most| prop::collection::vec(1..most, 16).new_tree(&mut runner).unwrap().current();
            let splits = [vec![usize::MAX], vec![1], random(20usize), random(300), random(5000)];
            let mut whole = None;
            for sizes in splits {
                let (agent, _) = recording.agent(response, split(sizes));
                let run = stream_parts(agent.stream("Go."), |_| {}).await;
                assert_eq!(whole.get_or_insert_with(|| run.messages.clone()), &run.messages, "{}", recording.name);
                corrected.extend(run.corrected.iter().map(Part::name).map(|part| format!("{} {part}", recording.name)));
            }
            responses += 1;
        }
    }
    corrected.sort_unstable();
    corrected.dedup();
    println!("{responses} responses");
    assert_eq!(corrected, [""; 0], "deltas add up to their part");
}
