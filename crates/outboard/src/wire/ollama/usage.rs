//! Reads the counts on a response's last line.

use serde::Deserialize;

use crate::{json::object, wire::Draft};

#[derive(Deserialize)]
pub(super) struct Counts {
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
    /// In nanoseconds.
    total_duration: Option<u64>,
}

impl Counts {
    pub(super) fn report(self, draft: &mut Draft) {
        draft.usage.input_tokens = self.prompt_eval_count;
        draft.usage.output_tokens = self.eval_count;
        draft.context_tokens = self.prompt_eval_count;
        draft.metadata = Some(object! {"ollama": object! {"total_duration": self.total_duration}}.to_json());
    }
}
