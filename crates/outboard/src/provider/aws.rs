//! Signs Bedrock requests with SigV4.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use aws_config::{Region, default_provider::credentials::DefaultCredentialsChain};
use aws_credential_types::{Credentials, provider::ProvideCredentials};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use http::{HeaderName, Request};

use super::{header::insert, region::aws_region};
use crate::{
    error::{Error, ErrorKind, Result},
    json::RequestBody,
    variables::{Secrets, Variables},
};

/// Temporary credentials are replaced this long before they expire.
const MARGIN: Duration = Duration::from_secs(300);

pub(super) struct Signer {
    region: String,
    profile: Option<String>,
    credentials: Mutex<Option<Credentials>>,
}

impl Signer {
    /// The chain reads only the process's environment, so keys among a model's own variables are taken here.
    pub(super) fn new(variables: &Variables) -> Result<Self> {
        let keys = variables.get("AWS_ACCESS_KEY_ID").zip(variables.get("AWS_SECRET_ACCESS_KEY"));
        let token = variables.get("AWS_SESSION_TOKEN");
        let credentials = keys.map(|(id, secret)| Credentials::new(id, secret, token, None, "variables"));
        Ok(Self {
            region: aws_region(variables)?,
            profile: variables.get("AWS_PROFILE"),
            credentials: credentials.into(),
        })
    }

    pub(super) async fn sign(&self, request: &mut Request<RequestBody>, now: SystemTime) -> Result<()> {
        let identity = self.credentials(now).await?.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("bedrock")
            .time(now)
            .settings(SigningSettings::default())
            .build()
            .map_err(unsignable)?;
        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let bytes = request.body().to_bytes();
        let body = SignableBody::Bytes(&bytes);
        let signable = SignableRequest::new(request.method().as_str(), request.uri().to_string(), headers, body);
        let (signed, _) = sign(signable.map_err(unsignable)?, &parameters.into()).map_err(unsignable)?.into_parts();
        signed
            .headers()
            .try_for_each(|(name, value)| insert(request, HeaderName::try_from(name).map_err(unsignable)?, value))
    }

    /// AWS answers a wrong signature by quoting the signed headers, the session token among them.
    pub(super) fn list_secrets(&self, secrets: &mut Secrets) {
        if let Some(credentials) = &*self.held() {
            secrets.add(credentials.secret_access_key());
            secrets.add(credentials.session_token().unwrap_or_default());
        }
    }

    async fn credentials(&self, now: SystemTime) -> Result<Credentials> {
        let is_fresh = |held: &Credentials| held.expiry().is_none_or(|expiry| now + MARGIN < expiry);
        if let Some(credentials) = self.held().clone().filter(is_fresh) {
            return Ok(credentials);
        }
        let mut chain = DefaultCredentialsChain::builder().region(Region::new(self.region.clone()));
        if let Some(profile) = &self.profile {
            chain = chain.profile_name(profile);
        }
        let credentials = chain.build().await.provide_credentials().await.map_err(|error| {
            let message = "no AWS credentials: set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, or AWS_ACCESS_KEY_ID and \
                           AWS_SECRET_ACCESS_KEY";
            Error::new(ErrorKind::Credentials, message).caused_by(error)
        })?;
        Ok(self.held().insert(credentials).clone())
    }

    fn held(&self) -> MutexGuard<'_, Option<Credentials>> {
        self.credentials.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn unsignable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Credentials, "the request could not be signed").caused_by(error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::segment;

    /// The expected values are from botocore 1.45.8's `SigV4Auth(keys, "bedrock", "us-east-1").add_auth(request)`,
    /// with its clock held at 2026-12-25T00:00:00Z and the same made-up keys, URL, header and body.
    #[tokio::test]
    async fn signatures_equal_botocores() {
        let cases = [
            (
                "us.amazon.nova-2-lite-v1:0",
                "",
                "content-type;host;x-amz-date",
                "6aea9b2c13434c597b3d596522f404dc78f91e3d5794d3ee62bd3d792ce7a711",
            ),
            (
                "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-2-lite-v1:0",
                "example-token",
                "content-type;host;x-amz-date;x-amz-security-token",
                "e53f437ddb82cc50d730d0895c91696a7d36588ab527bd1c68e72fa883a7e7ee",
            ),
        ];
        for (model, token, signed, signature) in cases {
            let mut variables = Variables::default();
            variables.set("AWS_REGION".into(), "us-east-1".into());
            variables.set("AWS_ACCESS_KEY_ID".into(), "AKIDEXAMPLE".into());
            variables.set("AWS_SECRET_ACCESS_KEY".into(), "example-secret".into());
            variables.set("AWS_SESSION_TOKEN".into(), token.into());
            let url = format!("https://bedrock-runtime.us-east-1.amazonaws.com/model/{}/converse", segment(model));
            let request = Request::post(url).header("content-type", "application/json");
            let mut request = request.body(Vec::from(r#"{"text":"日本"}"#).into()).unwrap();

            let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_156_800);
            Signer::new(&variables).unwrap().sign(&mut request, now).await.unwrap();

            let scope = "AKIDEXAMPLE/20261225/us-east-1/bedrock/aws4_request";
            let expected =
                format!("AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders={signed}, Signature={signature}");
            assert_eq!(request.headers()["authorization"].to_str().unwrap(), expected);
        }
    }
}
