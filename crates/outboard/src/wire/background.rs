//! How an API runs a request in the background, apart from any connection.

use super::segment;

/// What a request has that starts a run. A stored run can be read long after its end.
pub(crate) const FIELDS: &str = r#"{"background":true,"store":true}"#;

const MAX_ID_BYTES: usize = 1_000;

/// What one model does about background runs.
#[derive(Clone, Copy)]
pub(crate) struct Background {
    pub(crate) api: &'static BackgroundApi,
    /// It runs in the background unless the user says otherwise.
    pub(crate) is_default: bool,
    /// It cannot run in any other way.
    pub(crate) is_required: bool,
}

pub(crate) struct BackgroundApi {
    /// Where runs are, such as `/responses`.
    pub(super) path: &'static str,
    /// The query parameter that names the last event which the client has.
    pub(super) cursor_parameter: &'static str,
    /// The query parameters that reading a run needs, given the body that started it.
    pub(crate) parameters: fn(&[u8]) -> Vec<String>,
    /// `None` if the data is no event.
    pub(crate) read_event: fn(&str) -> Option<RunEvent>,
}

/// What an event of a stream says about its run.
pub(crate) struct RunEvent {
    pub(crate) run: Option<RunHead>,
    /// What a new stream can go on after.
    pub(crate) cursor: Option<String>,
    pub(crate) kind: RunEventKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RunEventKind {
    /// It adds nothing to the response, so it does no harm to get it twice.
    Status,
    Content,
    /// It may be about the connection, while the run goes on.
    Error,
    /// The run has ended.
    Last,
}

/// The top of a run's object, which is alike on both APIs.
#[derive(serde::Deserialize)]
pub(crate) struct RunHead {
    id: Option<String>,
    pub(crate) status: Option<String>,
}

impl RunHead {
    /// The id, if it can be a segment of a path.
    pub(crate) fn id(&self) -> Option<&str> {
        self.id.as_deref().filter(|id| id.len() <= MAX_ID_BYTES && id.contains(|character| character != '.'))
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.status.as_deref(), Some("queued" | "in_progress"))
    }
}

impl BackgroundApi {
    pub(crate) fn poll_path(&self, id: &str, parameters: &[String]) -> String {
        let separator = if parameters.is_empty() { "" } else { "?" };
        format!("{}/{}{separator}{}", self.path, segment(id), parameters.join("&"))
    }

    /// With no `cursor`, the stream starts from the beginning.
    pub(crate) fn stream_path(&self, id: &str, cursor: Option<&str>, parameters: &[String]) -> String {
        let after = cursor.map(|cursor| format!("{}={}", self.cursor_parameter, segment(cursor)));
        let all = ["stream=true".into()].into_iter().chain(after).chain(parameters.iter().cloned());
        self.poll_path(id, &Vec::from_iter(all))
    }

    pub(crate) fn cancel_path(&self, id: &str) -> String {
        format!("{}/{}/cancel", self.path, segment(id))
    }
}
