//! The URLs that may be fetched or shown as a result.

use url::Url;

use crate::error::{Error, ErrorKind, Result};

const MAX_URL_BYTES: usize = 2_000;

/// Fails unless `text` is an http or https URL of a fair length with no user name or password.
///
/// The messages do not quote it, as a URL that a tool echoes would look like one that the tool had found.
pub(super) fn parse(text: &str) -> Result<Url> {
    let refused = |why: &str| Error::new(ErrorKind::Rejected, format!("the URL {why}"));
    let url = Url::parse(text).map_err(|error| refused("is not valid").caused_by(error))?;
    if !matches!(url.scheme(), "http" | "https") {
        Err(refused("must start with http:// or https://"))
    } else if !url.username().is_empty() || url.password().is_some() {
        Err(refused("must not hold a user name or password"))
    } else if url.as_str().len() > MAX_URL_BYTES {
        Err(refused(&format!("is longer than {MAX_URL_BYTES} bytes")))
    } else {
        Ok(url)
    }
}
