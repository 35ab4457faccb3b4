//! Finds a cloud's region.

use crate::{
    error::{Error, Result},
    variables::{Variables, missing},
};

pub(super) fn aws_region(variables: &Variables) -> Result<String> {
    let region = variables.first(&["AWS_REGION", "AWS_DEFAULT_REGION"]);
    #[cfg(feature = "aws")]
    let region = region.or_else(|| Some(("the AWS profile's `region`", profile_region(variables)?)));
    place(region)?.ok_or_else(|| missing("AWS_REGION"))
}

/// A region becomes part of the host that credentials are sent to, so it has to be a bare name.
pub(super) fn place(setting: Option<(&str, String)>) -> Result<Option<String>> {
    match setting {
        Some((name, value)) if !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => {
            Err(Error::usage(format!("{name} must be a region's name, of letters, digits and hyphens")))
        }
        found => Ok(found.map(|(_, value)| value)),
    }
}

/// The region that AWS's files give the profile in `AWS_PROFILE`, or the default profile.
#[cfg(feature = "aws")]
fn profile_region(variables: &Variables) -> Option<String> {
    use aws_config::{meta::region::ProvideRegion, profile::ProfileFileRegionProvider};
    use futures_util::FutureExt;

    let profile = variables.get("AWS_PROFILE").unwrap_or_else(|| "default".into());
    let provider = ProfileFileRegionProvider::builder().profile_name(profile).build();
    // The SDK reads the files with blocking calls, so the future is ready at once unless Tokio makes it yield.
    let region = tokio::task::unconstrained(provider.region()).now_or_never()??;
    Some(region.to_string()).filter(|region| !region.is_empty())
}
