//! One call to a service's JSON API. It is never retried, since a lost reply may have been billed.

use std::{io, time::Duration};

use http::{Request, StatusCode};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};

use crate::{
    error::{Error, ErrorKind, Result},
    json::{RequestBody, mend_surrogates},
    provider::transport::{self, Transport},
    text::clip,
    variables::Secrets,
};

pub(super) const REPLY_TIMEOUT: Duration = Duration::from_secs(40);
const MAX_REPLY_BYTES: usize = 16 << 20;

/// Marks the error of a call that the service may have run and billed.
pub(super) struct Lost;

pub(super) struct Call {
    /// How messages name it, such as `Kimi's search`.
    pub(super) name: String,
    pub(super) secrets: Secrets,
}

impl Call {
    /// The status and the whole body of the reply.
    pub(super) async fn send(
        &self,
        transport: &Transport,
        request: Request<RequestBody>,
    ) -> Result<(StatusCode, String)> {
        let exchange = async {
            let (head, body) = transport.send(request).await?.into_parts();
            Ok::<_, io::Error>((head.status, transport::collect(body, MAX_REPLY_BYTES).await?))
        };
        let exchanged =
            tokio::time::timeout(REPLY_TIMEOUT, exchange).await.map_err(|_| self.lost("did not answer in time"))?;
        let (status, bytes) = exchanged.map_err(|error| {
            let failure = match error.kind() {
                io::ErrorKind::ConnectionRefused => {
                    Error::new(ErrorKind::Unavailable, format!("{} could not be reached", self.name))
                }
                _ => self.lost("broke off"),
            };
            failure.caused_by(self.secrets.hide(&error.to_string()))
        })?;
        let bytes = bytes.ok_or_else(|| self.lost("sent a reply of more than 16 MiB"))?;
        Ok((status, String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Reads the body of a successful reply.
    pub(super) fn decode<T: DeserializeOwned>(&self, body: &str) -> Result<T> {
        serde_json::from_str(&mend_surrogates(body))
            .map_err(|error| self.lost(&format!("sent an unreadable reply: {}", self.quote(&error.to_string()))))
    }

    /// The service's own words, fit for a message.
    pub(super) fn quote(&self, words: &str) -> String {
        clip(self.secrets.hide(words).trim(), 500).into_owned()
    }

    fn lost(&self, what: &str) -> Error {
        Error::new(ErrorKind::Unavailable, format!("{} {what}", self.name)).with_detail(Lost)
    }
}

/// Reads `null` as the type's default.
pub(super) fn or_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
