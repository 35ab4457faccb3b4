//! The environment of a server's program. It is often a stranger's code, so it gets only what any program needs.

use std::{collections::BTreeMap, ffi::OsString};

use crate::{
    error::{Error, Result},
    json::Json,
    variables::{Secrets, Variables},
};

/// Matched in any case: Windows ignores it, and proxy settings come in both.
#[rustfmt::skip]
const BASE: &[&str] = &[
    "PATH", "HOME", "TMPDIR", "TMP", "TEMP",
    // The locale.
    "LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME", "TZ",
    // Proxies and certificates.
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
    // Windows.
    "PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "PROCESSOR_ARCHITECTURE",
    "USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)",
];

pub(super) fn is_base(name: &str) -> bool {
    BASE.iter().any(|base| base.eq_ignore_ascii_case(name))
}

/// The base variables that are not `hidden`, then those of `own`. The values that it names join `secrets`.
pub(super) fn read(own: Option<&Json>, hidden: &[String], secrets: &mut Secrets) -> Result<Vec<(OsString, OsString)>> {
    let is_passed = |name: &str| is_base(name) && !hidden.iter().any(|hidden| hidden == name);
    let base = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed));
    let own = own.map(|own| table(&Variables::default().fill(own, secrets)?)).transpose()?;
    Ok(base.chain(own.into_iter().flatten().map(|(name, value)| (name.into(), value.into()))).collect())
}

/// Checks a server's `env` without reading the secrets in it.
pub(super) fn check(own: &Json) -> Result<()> {
    table(&Variables::blanked(own)).map(drop)
}

fn table(own: &Json) -> Result<BTreeMap<String, String>> {
    let shape = r#"an MCP server's `env` must be an object whose values are strings or {"$env": "NAME"}"#;
    let table: BTreeMap<String, String> = own.decode().map_err(|_| Error::usage(shape))?;
    if table.iter().any(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
        return Err(Error::usage(
            "in an MCP server's `env`, a name cannot be empty or hold `=`, and nothing can hold NUL",
        ));
    }
    Ok(table)
}
