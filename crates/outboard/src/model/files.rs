//! Moves files to and from a provider.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderValue, Method, header};
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::timeout;

use super::{Failure, Link, timeouts::Timeouts};
use crate::{
    json::{Json, Node, RequestBody},
    message::{Attachment, File},
    provider::transport::{self, Body},
    wire::segment,
};

const MAX_DESCRIPTION_BYTES: usize = 1 << 20;

/// The most files that a page of a container's list can have.
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 10;

impl Link {
    /// Posts `file` as a form, and returns the provider's id for it and when it expires.
    pub(crate) async fn upload(
        &self,
        path: &str,
        fields: &[(&str, &str)],
        file: &Attachment,
    ) -> Result<(String, Option<Timestamp>), Failure> {
        #[derive(Deserialize)]
        struct Uploaded {
            id: String,
            /// Seconds since 1970 at OpenAI, and RFC 3339 at Anthropic.
            #[serde(default)]
            expires_at: serde_json::Value,
        }

        let boundary = uuid::Uuid::now_v7().simple().to_string();
        let part = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        let fields: String = fields.iter().map(|(name, value)| part(name) + "\r\n\r\n" + value + "\r\n").collect();
        let escape = |text: &str| text.replace(|c: char| c.is_control() || c == '"' || c == '\\', "_");
        let (name, media_type) = (escape(file.name()), escape(file.media_type()));
        let head = format!("{fields}{}; filename=\"{name}\"\r\nContent-Type: {media_type}\r\n\r\n", part("file"));
        let form = [head.as_bytes(), file.data(), format!("\r\n--{boundary}--\r\n").as_bytes()].concat();

        let mut request = self.request(Method::POST, path, form.into())?;
        let content_type = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
        request.headers_mut().insert(header::CONTENT_TYPE, content_type.expect("the boundary is hexadecimal"));
        let Uploaded { id, expires_at } = read(self.exchange(request).await?.1).await?;
        let in_seconds = expires_at.as_i64().and_then(|seconds| Timestamp::from_second(seconds).ok());
        Ok((id, in_seconds.or_else(|| expires_at.as_str()?.parse().ok())))
    }

    /// Fills in what the provider's description at `path` says of `file`.
    pub(crate) async fn describe(&self, path: &str, file: &mut File) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Description {
            filename: String,
            mime_type: Option<String>,
            size_bytes: Option<u64>,
        }

        let Description { filename, mime_type, size_bytes } = read(self.download(path).await?.1).await?;
        file.describe(filename, mime_type);
        file.size = size_bytes.or(file.size);
        Ok(())
    }

    /// Adds to `files` what code has written in one of OpenAI's containers, oldest first. After a failure it holds the
    /// pages that did come.
    pub(crate) async fn list_container(&self, container: &str, files: &mut Vec<File>) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Page {
            data: Vec<Listed>,
            #[serde(default)]
            has_more: bool,
        }

        #[derive(Deserialize)]
        struct Listed {
            id: String,
            path: Option<String>,
            bytes: Option<u64>,
            source: Option<String>,
        }

        let first_page = format!("{}?order=asc&limit={PAGE_SIZE}", container_path(container));
        let mut path = first_page.clone();
        for _ in 0..MAX_PAGES {
            let Page { data, has_more } = read(self.download(&path).await?.1).await?;
            let written = data.iter().filter(|listed| listed.source.as_deref() != Some("user"));
            files.extend(written.map(|listed| {
                let name = listed.path.as_deref().and_then(|path| path.rsplit('/').next());
                File { size: listed.bytes, container: Some(container.into()), ..File::new(&listed.id, name) }
            }));
            let Some(last) = data.last().filter(|_| has_more) else { return Ok(()) };
            path = format!("{first_page}&after={}", segment(&last.id));
        }
        Err(Failure::broken(format!("only the first {} files are listed", PAGE_SIZE * MAX_PAGES)))
    }

    /// Where the bytes are of a file that [`list_container`](Self::list_container) found.
    pub(crate) fn content_path(container: &str, id: &str) -> String {
        format!("{}/{}/content", container_path(container), segment(id))
    }

    /// The size, if it is stated, and the bytes at `path`.
    pub(crate) async fn download(&self, path: &str) -> Result<(Option<u64>, Body), Failure> {
        self.exchange(self.request(Method::GET, path, RequestBody::default())?).await
    }

    /// Sends a gateway client's request that is not for the model itself, and gives the response's body.
    pub(crate) async fn ask(
        &self,
        method: Method,
        path: &str,
        headers: &http::HeaderMap,
        body: Option<&Json>,
    ) -> Result<Bytes, Failure> {
        let mut request =
            self.request(method, path, body.map(|it| Node::from(it).to_request_body()).unwrap_or_default())?;
        request.headers_mut().insert(header::CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
        super::link::add_client_headers(request.headers_mut(), headers)?;
        read::<Json>(self.exchange(request).await?.1).await.map(|json| json.get().to_owned().into())
    }

    async fn exchange(&self, request: http::Request<RequestBody>) -> Result<(Option<u64>, Body), Failure> {
        let (head, body) = Timeouts::new(&self.model).wait(pin!(self.send(request))).await??.into_parts();
        let size = head.headers.get(header::CONTENT_LENGTH).and_then(|size| size.to_str().ok()?.parse().ok());
        let idle = self.model.idle_timeout;
        let watched = stream::try_unfold(body, move |mut body| async move {
            Ok(timeout(idle, body.try_next()).await??.map(|chunk| (chunk, body)))
        });
        Ok((size, watched.boxed()))
    }
}

fn container_path(container: &str) -> String {
    format!("/containers/{}/files", segment(container))
}

async fn read<T: DeserializeOwned>(body: Body) -> Result<T, Failure> {
    let bytes = transport::collect(body, MAX_DESCRIPTION_BYTES).await?.unwrap_or_default();
    serde_json::from_slice(&bytes)
        .map_err(|error| Failure::broken(format!("the provider's reply about a file could not be read: {error}")))
}
