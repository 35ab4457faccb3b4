//! Puts a secret in a header, marked so that it never prints.

use http::{HeaderName, HeaderValue, Request};

use crate::{
    error::{Error, ErrorKind, Result},
    json::RequestBody,
};

pub(super) fn insert(request: &mut Request<RequestBody>, name: HeaderName, secret: &str) -> Result<()> {
    let mut value = HeaderValue::from_str(secret)
        .map_err(|_| Error::new(ErrorKind::Credentials, "the API key holds a character that a header cannot"))?;
    value.set_sensitive(true);
    request.headers_mut().insert(name, value);
    Ok(())
}
