//! A response as it came, for a caller that passes it on.

/// One event of a stream, or the whole body of a response that is not streamed.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The event's name, which may be empty. `None` for a whole body.
    pub name: Option<String>,
    /// Its data, as it came.
    pub data: String,
}
