//! Reads an attachment from a path or a URL.

use std::{error::Error, ffi::OsStr, time::Duration};

use outboard::Attachment;
use reqwest::{Client, Url, header::CONTENT_TYPE};

use crate::exit::{Failure, Outcome};

const TIMEOUT: Duration = Duration::from_secs(120);

/// A URL is downloaded here, so every provider gets the same bytes and the session keeps them.
pub(crate) async fn read(place: &OsStr) -> Outcome<Attachment> {
    let url = place.to_str().and_then(|text| Url::parse(text).ok());
    let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Ok(Attachment::read(place)?);
    };
    // A password or a query can hold a secret.
    let shown = format!("{}{}", url.origin().ascii_serialization(), url.path());
    download(url).await.map_err(|why| Failure::usage(format!("cannot download {shown}: {why}")))
}

async fn download(url: Url) -> Result<Attachment, String> {
    let last = url.path_segments().and_then(|mut segments| segments.rfind(|segment| !segment.is_empty()));
    let name = last.or(url.host_str()).unwrap_or_default().to_owned();
    let agent = concat!("outboard/", env!("CARGO_PKG_VERSION"));
    let client = Client::builder().user_agent(agent).referer(false).timeout(TIMEOUT).build().map_err(cause)?;
    let mut response = client.get(url).send().await.map_err(cause)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let too_large = || format!("it is larger than the limit of {} MiB", Attachment::MAX_BYTES >> 20);
    if response.content_length() > Some(Attachment::MAX_BYTES as u64) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > Attachment::MAX_BYTES {
            return Err(too_large());
        }
    }
    let stated = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    let stated = stated.map(str::trim).filter(|stated| *stated != "application/octet-stream");
    Ok(stated.into_iter().fold(Attachment::new(name, bytes), Attachment::with_media_type))
}

/// The innermost cause says what happened, and has no URL.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
