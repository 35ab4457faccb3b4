//! Gets a response's bytes. It follows redirects itself, so that every URL on the way is checked like the first.

use std::{
    borrow::Cow,
    io::Read,
    net::{IpAddr, SocketAddr},
};

use flate2::read::MultiGzDecoder;
use futures_util::{StreamExt, TryStreamExt};
use http::{
    HeaderName, StatusCode,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, LOCATION},
};
use mime::Mime;
use reqwest::{
    Response,
    dns::{Addrs, Name, Resolve, Resolving},
};
use url::Url;

use super::{MAX_BYTES, address::Network, refused, too_large, unavailable};
use crate::{
    error::Result,
    provider::transport,
    tool::search::{service::Fetch, web_url},
};

const MAX_REDIRECTS: usize = 10;
const WANTED_TYPES: &str = "text/html, text/markdown, text/plain, application/pdf, */*;q=0.1";

pub(super) struct Download {
    /// Where the redirects led.
    pub(super) url: Url,
    pub(super) media_type: Mime,
    is_gzipped: bool,
    body: Vec<u8>,
}

/// Gives these addresses for any name.
struct Checked(Vec<IpAddr>);

pub(super) async fn download(network: &Network, wanted: &Fetch) -> Result<Download> {
    let mut url = web_url::parse(&wanted.url)?;
    for _ in 0..=MAX_REDIRECTS {
        if !wanted.domains.allows(url.as_str()) {
            return Err(refused("the URL leads outside the allowed domains"));
        }
        let response = get(&url, network.addresses(&url).await?).await?;
        match header(&response, LOCATION).filter(|_| response.status().is_redirection()) {
            Some(location) => {
                let next = url.join(&location).map_err(|_| refused("the page redirects to a URL that is not valid"))?;
                url = web_url::parse(next.as_str()).map_err(|why| refused("the page redirects").caused_by(why))?;
            }
            None => return Download::of(url, response).await,
        }
    }
    Err(refused(format!("the page redirects more than {MAX_REDIRECTS} times")))
}

/// A client of its own keeps no cookie or connection. A proxy would look the name up again, so none is used.
async fn get(url: &Url, addresses: Vec<IpAddr>) -> Result<Response> {
    let client = transport::client_builder(url.scheme() == "https").no_proxy().no_gzip().no_brotli().no_zstd();
    let client = client.no_deflate().dns_resolver(Checked(addresses)).build();
    let request = client.map(|client| client.get(url.clone()).header(ACCEPT, WANTED_TYPES));
    let sent = async { request?.header(ACCEPT_ENCODING, "gzip").send().await };
    sent.await.map_err(|error| unavailable("the page could not be reached").caused_by(error.without_url()))
}

fn header(response: &Response, name: HeaderName) -> Option<Cow<'_, str>> {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
}

impl Download {
    async fn of(url: Url, response: Response) -> Result<Self> {
        let answered = format!("the page's server answered {}", response.status());
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::GONE => return Err(refused(answered)),
            status if !status.is_success() => return Err(unavailable(answered)),
            _ if response.content_length().is_some_and(|length| length > MAX_BYTES as u64) => return Err(too_large()),
            _ => {}
        }
        let media_type = header(&response, CONTENT_TYPE).and_then(|value| value.parse().ok());
        let media_type = media_type.ok_or_else(|| unavailable("the page's server does not say what type it has"))?;
        let is_gzipped = match header(&response, CONTENT_ENCODING).unwrap_or_default().to_lowercase().trim() {
            "" | "identity" => false,
            "gzip" | "x-gzip" => true,
            _ => return Err(unavailable("the page is compressed in a way that was not asked for")),
        };
        let body = response.bytes_stream().map_err(|error| std::io::Error::other(error.without_url())).boxed();
        let body = transport::collect(body, MAX_BYTES).await;
        let body = body.map_err(|error| unavailable("the page broke off").caused_by(error))?.ok_or_else(too_large)?;
        Ok(Self { url, media_type, is_gzipped, body })
    }

    pub(super) fn decompressed(&self) -> Result<Cow<'_, [u8]>> {
        if !self.is_gzipped {
            return Ok(self.body.as_slice().into());
        }
        let mut bytes = Vec::new();
        let read = MultiGzDecoder::new(&*self.body).take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.map_err(|error| unavailable("the page's compression is damaged").caused_by(error))?;
        if bytes.len() > MAX_BYTES { Err(too_large()) } else { Ok(bytes.into()) }
    }
}

impl Resolve for Checked {
    fn resolve(&self, _: Name) -> Resolving {
        // The client puts the URL's port in place of zero.
        let addresses: Addrs = Box::new(self.0.clone().into_iter().map(|address| SocketAddr::new(address, 0)));
        Box::pin(std::future::ready(Ok(addresses)))
    }
}
