//! The result of a call, from a handler or from the caller.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use crate::{
    cost::Usd,
    json::Json,
    message::{Image, Usage},
};

/// The most that one call may return, images included.
pub(crate) const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// The result of a call. Anything that serialises converts into one; a string becomes plain text.
///
/// A handler's result of more than 16 MiB is replaced by an error, and a caller's is refused.
///
/// ```
/// # let png = [0];
/// let output = outboard::Output::text("Clicked the button.").image("image/png", png);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Output {
    pub(crate) value: Json,
    pub(crate) images: Vec<Image>,
    pub(crate) is_error: bool,
    pub(crate) usage: Option<Usage>,
    pub(crate) cost: Option<Usd>,
    /// The provider whose fees apply to `usage`.
    pub(crate) vendor: Option<&'static str>,
    /// The call may have been billed, but the reply that would say so was lost.
    pub(crate) is_unaccounted: bool,
}

impl Output {
    /// Plain text.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::json(Json::string(text.as_ref()))
    }

    /// A JSON value.
    pub fn json(value: impl Into<Json>) -> Self {
        Self {
            value: value.into(),
            images: Vec::new(),
            is_error: false,
            usage: None,
            cost: None,
            vendor: None,
            is_unaccounted: false,
        }
    }

    /// A failure that the model should know about.
    pub fn error(message: impl AsRef<str>) -> Self {
        Self { is_error: true, ..Self::text(message) }
    }

    /// Adds an image, such as a screenshot, for the model to see.
    pub fn image(mut self, media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        self.images.push(Image { media_type: media_type.into(), data: BASE64_STANDARD.encode(bytes) });
        self
    }

    /// Adds what the call used to the turn's usage.
    ///
    /// Its `server_tool_requests` are priced by the model's [`Prices`](crate::Prices). Tokens make the turn's cost
    /// partial, unless [`cost`](Self::cost) is given.
    pub fn usage(mut self, usage: Usage) -> Self {
        self.usage = Some(usage);
        self
    }

    /// States what the call cost in all.
    pub fn cost(mut self, usd: Usd) -> Self {
        self.cost = Some(usd);
        self
    }

    /// This output, or an error in its place if it is too large. What it used still counts.
    pub(crate) fn bounded(self) -> Self {
        if !self.is_too_large() {
            return self;
        }
        Self { usage: self.usage, cost: self.cost, vendor: self.vendor, ..Self::error(Self::too_large()) }
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.value.get().len() + self.images.iter().map(|image| image.data.len()).sum::<usize>() > MAX_OUTPUT_BYTES
    }

    pub(crate) fn too_large() -> String {
        format!("the tool's output is larger than the limit of {} MiB", MAX_OUTPUT_BYTES >> 20)
    }
}

impl<T: Serialize> From<T> for Output {
    fn from(value: T) -> Self {
        Json::of(&value).map_or_else(|error| Self::error(format!("{error:#}")), Self::json)
    }
}
