//! What a search service is scripted to answer.

use serde::Deserialize;

/// A page that the fake search services can find and fetch. In JSON it has `url`, `title`, and maybe `text` and `date`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct WebPage {
    pub(super) url: String,
    pub(super) title: String,
    #[serde(default)]
    pub(super) text: String,
    pub(super) date: Option<String>,
}

impl WebPage {
    /// A search gives `text` as its snippet, and a fetch as its content.
    pub fn new(url: impl Into<String>, title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { url: url.into(), title: title.into(), text: text.into(), date: None }
    }

    /// Its address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its title.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// Sets when it was published. Every service gives this text as it is.
    pub fn date(self, date: impl Into<String>) -> Self {
        Self { date: Some(date.into()), ..self }
    }
}

/// One answer of a search service to a search or a fetch. Errors have that service's status and envelope.
///
/// In JSON it is the variant's name in camel case, such as `"badKey"` or `{"pages": […]}`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum SearchReply {
    /// These pages, up to the number asked for, whatever domains or URL the request names.
    Pages(Vec<WebPage>),
    /// The key is wrong. SearXNG, which has none, answers as when its JSON format is off.
    BadKey,
    /// The account has no credit left. SearXNG answers as for [`BadKey`](Self::BadKey).
    OutOfCredit,
    /// Too many requests.
    Throttled,
    /// A server error. SearXNG answers 200 with every engine unresponsive.
    Down,
    /// This query or URL is not accepted.
    Refused,
    /// The head of a response, and then nothing for ever.
    Stall,
    /// Anything else, verbatim.
    Raw {
        /// The HTTP status.
        status: u16,
        /// The body.
        body: String,
    },
}

/// The scripted errors that each service words in its own way.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    BadKey,
    OutOfCredit,
    Throttled,
    Down,
    Refused,
}
