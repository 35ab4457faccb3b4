//! Fetches a page from this machine. The URL, the server and the page are all taken to be hostile.

mod address;
mod download;
mod html;
mod pdf;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};

use self::{
    address::Network,
    download::{Download, download},
};
use super::service::{Fetch, Found, MAX_TEXT_BYTES};
use crate::{
    error::{Error, ErrorKind, Result},
    message::Page,
    text::clip,
};

/// The most that a response may hold, before and after decompression.
const MAX_BYTES: usize = 20 << 20;
/// For all redirects and the body together.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(30);
/// For turning the body into text.
const READ_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) async fn fetch(wanted: &Fetch, allows_private: bool) -> Result<Found> {
    fetch_on(&Network::system(allows_private), wanted).await
}

async fn fetch_on(network: &Network, wanted: &Fetch) -> Result<Found> {
    let downloaded = tokio::time::timeout(DOWNLOAD_TIMEOUT, download(network, wanted)).await;
    let downloaded = downloaded.map_err(|_| unavailable("the page did not arrive within 30 seconds"))??;
    let read = tokio::task::spawn_blocking(move || read(downloaded, Instant::now() + READ_TIMEOUT)).await;
    Ok(Found::new([read.map_err(|_| unavailable("the page could not be read"))??]))
}

fn read(download: Download, deadline: Instant) -> Result<Page> {
    let Download { url, media_type, .. } = &download;
    let bytes = download.decompressed()?;
    let charset = media_type.get_param(mime::CHARSET).and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
    let text = || charset.unwrap_or(UTF_8).decode(&bytes).0;
    let is_data = |name| name == mime::JSON || name == mime::XML;
    let page = match media_type.essence_str() {
        "text/html" | "application/xhtml+xml" => html::read(&text(), url.as_str(), deadline)?,
        // File servers often give a PDF no type of its own.
        "application/pdf" | "application/octet-stream" => pdf::read(&bytes, deadline)?,
        _ if media_type.type_() == mime::TEXT || is_data(media_type.suffix().unwrap_or(media_type.subtype())) => {
            Page { text: Some(clip(&text(), 2 * MAX_TEXT_BYTES).into_owned()), ..Page::default() }
        }
        other => {
            return Err(refused(format!("the page is {}, and only text, HTML and PDF are read", clip(other, 100))));
        }
    };
    Ok(Page { url: Some(url.to_string()), ..page })
}

/// The page is at fault, so no other way is asked for it.
fn refused(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Rejected, why)
}

/// Another way may be able to get the page.
fn unavailable(why: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, why)
}

fn too_large() -> Error {
    refused(format!("the page is larger than {} MiB", MAX_BYTES >> 20))
}

fn check_time(deadline: Instant) -> Result<()> {
    if Instant::now() < deadline { Ok(()) } else { Err(unavailable("the page took too long to read")) }
}
