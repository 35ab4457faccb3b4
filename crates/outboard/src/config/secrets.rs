//! Finds secrets that are written out in a turn's options or in an agent that is to be stored.

use super::{
    field::Field,
    value::{Kind, Read},
};

/// How the names of keys and query parameters that hold a secret end, in lower case and without separators.
const SECRET_NAMES: &[&str] = &[
    "authorization",
    "token",
    "secret",
    "password",
    "credential",
    "credentials",
    "cookie",
    "apikey",
    "apikeystring",
    "accesskey",
    "secretkey",
    "privatekey",
];

/// Names that mean a secret only in a URL's query. Elsewhere a `key` is as likely a filter's.
const SECRET_PARAMETERS: &[&str] = &["key", "auth", "sig", "signature"];

/// Fails if there is text in `field` where a secret belongs.
pub(super) fn refuse_literals(field: &Field<'_>) -> Read<()> {
    let key = field.path.rsplit('.').next().unwrap_or_default();
    check(field, key, false)
}

/// `key` is the last one on the way to `field`. `is_secret` says that an earlier one has made all its text secret.
fn check(field: &Field<'_>, key: &str, is_secret: bool) -> Read<()> {
    let name = folded(key);
    let is_secret = is_secret || name.ends_with("headers");
    match &field.value.kind {
        Kind::Text(text) if !text.is_empty() && (is_secret || is_secret_name(&name)) => Err(field.flaw(
            r#"may be a secret, and would be stored: write {"$env": "NAME"} and put the value in that variable"#,
        )),
        Kind::Text(text) if is_url_with_secret(text) => Err(field.flaw(
            r#"is a URL with a password or a key in it, and would be stored: send that in a header, or write the URL in a `definition`, as {"$env": "NAME"}"#,
        )),
        // A JSON Schema's properties are named by its author, and hold no values.
        _ if key == "properties" => Ok(()),
        _ => field.children().iter().try_for_each(|(child_key, child)| match *child_key {
            Some("$env") => Ok(()),
            // As in OpenAI's `domain_secrets: [{domain, name, value}]`.
            Some("value") if name.ends_with("secrets") => check(child, "value", true),
            child_key => check(child, child_key.unwrap_or(key), is_secret),
        }),
    }
}

fn folded(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

fn is_secret_name(folded: &str) -> bool {
    SECRET_NAMES.iter().any(|ending| folded.ends_with(ending))
}

fn is_url_with_secret(text: &str) -> bool {
    let Some(url) = reqwest::Url::parse(text).ok().filter(reqwest::Url::has_host) else { return false };
    let mut names = url.query_pairs().map(|(name, _)| folded(&name));
    !url.username().is_empty()
        || url.password().is_some()
        || names.any(|name| is_secret_name(&name) || SECRET_PARAMETERS.contains(&name.as_str()))
}
