//! What a test can ask of the fake's batch APIs.

use crate::batch::{BatchFault, ReceivedBatch};
use crate::fake::Fake;
use crate::rejection::Rejection;

/// Anthropic's Message Batches and OpenAI's Batch API.
///
/// A batch is in progress the first time that it is asked about or listed, and has ended the second time. Its requests
/// are then checked, answered from the script and recorded like any others. Results come in the reverse of their order.
impl Fake {
    /// The batches that have been made so far.
    pub fn batches(&self) -> Vec<ReceivedBatch> {
        self.provider.batches.state().batches.iter().map(|batch| batch.summary()).collect()
    }

    /// What was refused for breaking a rule of batches. Other refusals are in [`rejections`](Self::rejections).
    pub fn batch_rejections(&self) -> Vec<Rejection> {
        self.provider.batches.state().rejections.clone()
    }

    /// Whether batches stay in progress until they are cancelled. Off by default.
    pub fn hold_batches(&self, hold: bool) -> &Self {
        self.provider.batches.state().is_held = hold;
        self
    }

    /// Queues faults. Each valid request to make a batch takes one.
    pub fn script_batches(&self, faults: impl IntoIterator<Item = BatchFault>) -> &Self {
        let faults = Vec::from_iter(faults);
        self.provider.batches.state().faults.extend(faults);
        self
    }
}
