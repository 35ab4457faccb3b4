//! What the server tells its operators: metrics, a log line and a span for each request.

mod metrics;
mod requests;
mod trace;

pub(crate) use self::metrics::{MEDIA_TYPE, Metrics};
pub(crate) use self::requests::{note_key, observe_request};
pub(crate) use self::trace::{current_traceparent, in_trace};
