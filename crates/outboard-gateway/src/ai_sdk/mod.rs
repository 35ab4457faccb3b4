//! The AI SDK's UI stream.
