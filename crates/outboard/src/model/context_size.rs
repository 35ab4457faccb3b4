//! Asks a provider how many tokens a model can read.

use std::time::Duration;

use serde_json::Value;

use super::Link;
use crate::provider::transport;

/// A router lists hundreds of models.
const MAX_BYTES: usize = 8 << 20;
/// The answer is only a help, so no request waits long for it.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The field that has the size at Anthropic, Gemini, OpenRouter, Groq, Mistral and vLLM.
const FIELDS: [&str; 6] =
    ["max_input_tokens", "inputTokenLimit", "context_length", "context_window", "max_context_length", "max_model_len"];

impl Link {
    /// `None` if the provider does not tell, for whatever reason.
    pub(crate) async fn context_size(&self) -> Option<u64> {
        let path = self.wire().description_path(&self.origin.model)?;
        let fetch = async { transport::collect(self.download(&path).await.ok()?.1, MAX_BYTES).await.ok()? };
        let answer: Value = serde_json::from_slice(&tokio::time::timeout(TIMEOUT, fetch).await.ok()??).ok()?;
        let description = match answer["data"].as_array() {
            Some(models) => models.iter().find(|model| model["id"] == *self.origin.model)?,
            None => &answer,
        };
        FIELDS.iter().find_map(|field| description[field].as_u64().filter(|size| *size > 0))
    }
}
