//! The names of the APIs that the fake speaks. How it speaks them is in `wire`.

/// A provider API that the fake speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wire {
    /// Anthropic Messages: `…/messages`, and `…:rawPredict` or `…:streamRawPredict` on Vertex.
    Anthropic,
    /// OpenAI Responses: `…/responses`.
    Responses,
    /// Chat Completions: `…/chat/completions`.
    Chat,
    /// Gemini: `…/models/MODEL:generateContent` or `:streamGenerateContent`.
    Google,
    /// Bedrock: `/model/ID/converse` or `/model/ID/converse-stream`.
    Bedrock,
    /// Ollama: `/api/chat`.
    Ollama,
    /// Gemini's Interactions API: `…/interactions`.
    Interactions,
}

impl Wire {
    /// Every wire, for tests that run on all of them.
    pub const ALL: &[Self] =
        &[Self::Anthropic, Self::Responses, Self::Chat, Self::Google, Self::Bedrock, Self::Ollama, Self::Interactions];
}
