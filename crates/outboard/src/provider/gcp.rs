//! Authorizes Vertex requests with application default credentials.

use std::time::Duration;

use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};
use http::{Extensions, Request};
use tokio::sync::Mutex;

use crate::{
    error::{Error, ErrorKind, Result},
    json::RequestBody,
};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

/// Google's library sets no limit of its own on the wait for a token.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Google's credentials, which keep their token fresh. They are looked up on first use, as that needs a runtime.
#[derive(Default)]
pub(super) struct Tokens(Mutex<Option<Credentials>>);

impl Tokens {
    pub(super) async fn authorize(&self, request: &mut Request<RequestBody>) -> Result<()> {
        let mut held = self.0.lock().await;
        // Credentials remember a failure for good, so they are put back only if they work.
        let credentials = match held.take() {
            Some(credentials) => credentials,
            None => Builder::default().with_scopes([SCOPE]).build().map_err(unavailable)?,
        };
        let headers = tokio::time::timeout(TIMEOUT, credentials.headers(Extensions::new())).await;
        if let CacheableResource::New { data, .. } = headers.map_err(unavailable)?.map_err(unavailable)? {
            request.headers_mut().extend(data);
        }
        *held = Some(credentials);
        Ok(())
    }
}

fn unavailable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    let message = "no token from Google's application default credentials: run `gcloud auth application-default login` \
                   or set GOOGLE_APPLICATION_CREDENTIALS";
    Error::new(ErrorKind::Credentials, message).caused_by(error)
}
