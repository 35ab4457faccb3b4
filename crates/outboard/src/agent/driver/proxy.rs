//! How a turn differs when it is run for a gateway's client, which owns the history and cannot take text back.

use std::sync::{
    Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use http::HeaderMap;

use crate::{
    agent::refusal::Refusal,
    history::Repair,
    json::Json,
    session::SharedEntries,
    wire::{Cause, Frame},
};

/// A request that goes to the provider as its client wrote it, but for the model's name.
pub struct Forward {
    /// What follows the API's usual path, such as `/compact`.
    pub path_suffix: &'static str,
    /// Those of the client's that the provider gets.
    pub headers: HeaderMap,
    /// The client's body.
    pub body: Json,
    /// Only if a budget pays for it.
    pub size: Option<ForwardSize>,
}

/// What a budget must know of a forwarded request.
pub struct ForwardSize {
    /// An estimate that errs on the high side.
    pub prompt_tokens: u64,
    /// How many answers it asks for.
    pub choices: u64,
    /// The body's key for the output cap.
    pub cap_key: &'static str,
}

/// What the driver and the gateway share.
pub(in crate::agent) struct Proxy {
    pub(super) forward: Option<Forward>,
    extra: Option<(&'static str, Json)>,
    pub(in crate::agent) entries: SharedEntries,
    has_sent: AtomicBool,
    frames: Mutex<Vec<Frame>>,
    refusal: Mutex<Option<Refusal>>,
}

impl Proxy {
    pub(in crate::agent) fn new(forward: Option<Forward>, extra: Option<(&'static str, Json)>) -> Self {
        let (entries, has_sent, frames, refusal) = Default::default();
        Self { forward, extra, entries, has_sent, frames, refusal }
    }

    /// The client's own top-level fields, if they are meant for this API.
    pub(super) fn extra_fields(&self, api: &str) -> Option<&Json> {
        self.extra.as_ref().filter(|(own, _)| *own == api).map(|(_, fields)| fields)
    }

    /// Whether the client has seen content of the attempt that is running, which so cannot be made again.
    pub(super) fn has_sent(&self) -> bool {
        self.has_sent.load(Ordering::Relaxed)
    }

    pub(in crate::agent) fn set_sent(&self, has_sent: bool) {
        self.has_sent.store(has_sent, Ordering::Relaxed);
    }

    pub(super) fn add_frames(&self, frames: &mut Vec<Frame>) {
        lock(&self.frames).append(frames);
    }

    pub(in crate::agent) fn take_frames(&self) -> Vec<Frame> {
        std::mem::take(&mut lock(&self.frames))
    }

    pub(super) fn set_refusal(&self, refusal: Option<Refusal>) {
        *lock(&self.refusal) = refusal;
    }

    pub(in crate::agent) fn take_refusal(&self) -> Option<Refusal> {
        lock(&self.refusal).take()
    }
}

/// Whether `repair` may be tried for a client. None of its messages is left out: it must hear of an overflow, so that
/// it can compact its history.
pub(super) fn suits_client(repair: &Repair, cause: &Cause) -> bool {
    match repair {
        Repair::OutputCap { .. } => true,
        Repair::Trim { .. } | Repair::Turns { .. } | Repair::Results { only_images: false, .. } => false,
        _ => *cause != Cause::Overflow,
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
