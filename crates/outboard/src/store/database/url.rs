//! Reads a `postgres://` URL as libpq does, wherever sqlx alone would verify less than the URL asks.
//!
//! The rules are those of "SSL Support" and "Parameter Key Words" in PostgreSQL's manual.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use reqwest::Url;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use crate::error::{Error, Result};

/// The parameters that sqlx reads, beside `options[NAME]`.
const PASSED_ON: &str = "application_name dbname host hostaddr options password port ssl-cert ssl-key sslcert sslkey \
                         statement-cache-capacity user";

/// Those of libpq's other parameters that verify nothing.
const IGNORED: &str = "client_encoding connect_timeout fallback_application_name gssdelegation gsslib keepalives \
                       keepalives_count keepalives_idle keepalives_interval krbsrvname load_balance_hosts passfile \
                       ssl_max_protocol_version sslcompression sslnegotiation sslpassword sslsni target_session_attrs \
                       tcp_user_timeout";

/// Checks that sqlx cannot make: the parameter, its variable, and the values that do not ask for the check.
const UNSUPPORTED: [(&str, &str, &[&str]); 8] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
];

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The parameters that are read here, over the environment.
struct Settings<'a> {
    parameters: HashMap<String, String>,
    environment: Environment<'a>,
    /// `~/.postgresql`
    folder: Option<PathBuf>,
}

pub(super) fn options(url: &str, environment: Environment<'_>, home: Option<PathBuf>) -> Result<PgConnectOptions> {
    // The parsers' errors are left out, as they can quote the URL.
    let invalid = || Error::usage("the store's postgres:// URL is not valid");
    let mut url = Url::parse(url).map_err(|_| invalid())?;
    let parameters = take_parameters(&mut url)?;
    let settings = Settings { parameters, environment, folder: home.map(|home| home.join(".postgresql")) };
    settings.refuse_unsupported()?;
    // PgBouncer answers sqlx's default with "unsupported startup parameter: extra_float_digits".
    let options = PgConnectOptions::from_url(&url).map_err(|_| invalid())?.extra_float_digits(None);
    let is_local = options.get_socket().is_some() || options.get_host().starts_with('/');
    let (mode, roots) = if is_local { (PgSslMode::Disable, Vec::new()) } else { settings.tls()? };
    Ok(options.ssl_mode(mode).ssl_root_cert_from_pem(roots))
}

/// Leaves in the URL only what sqlx reads. It would pass over a misspelt `sslmode`, and log the value.
fn take_parameters(url: &mut Url) -> Result<HashMap<String, String>> {
    let is_among = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    let given: Vec<_> = url.query_pairs().into_owned().collect();
    let (mut passed_on, mut taken) = (url.query_pairs_mut(), HashMap::new());
    passed_on.clear();
    for (name, value) in given {
        let (name, value) = match (&*name, &*value) {
            ("sslmode" | "ssl-mode", mode) => ("sslmode", mode),
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            ("requiressl", "0") => ("sslmode", "prefer"),
            ("sslrootcert" | "ssl-root-cert" | "ssl-ca", root) => ("sslrootcert", root),
            (name, value) if UNSUPPORTED.iter().any(|(known, ..)| *known == name) => (name, value),
            (name, value) if is_among(PASSED_ON, name) || name.starts_with("options[") => {
                passed_on.append_pair(name, value);
                continue;
            }
            (name, _) if is_among(IGNORED, name) => continue,
            (name, _) => return Err(Error::usage(format!("the store's URL has the unknown parameter {name:?}"))),
        };
        taken.insert(name.to_owned(), value.to_owned());
    }
    Ok(taken)
}

impl Settings<'_> {
    fn get(&self, parameter: &str, variable: &str) -> Option<String> {
        let value = self.parameters.get(parameter).cloned().or_else(|| (self.environment)(variable));
        value.filter(|value| !value.is_empty())
    }

    fn default_file(&self, name: &str) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(name)).filter(|path| path.exists())
    }

    fn refuse_unsupported(&self) -> Result<()> {
        for (parameter, variable, harmless) in UNSUPPORTED {
            if self.get(parameter, variable).is_some_and(|value| !harmless.contains(&&*value)) {
                return Err(Error::usage(format!(
                    "Outboard cannot make the check that {parameter} (or {variable}) asks for: remove it, and verify \
                     the server with sslmode=verify-full"
                )));
            }
        }
        Ok(())
    }

    fn mode(&self) -> Result<Option<PgSslMode>> {
        let Some(mode) = self.get("sslmode", "PGSSLMODE") else {
            let is_required = (self.environment)("PGREQUIRESSL").is_some_and(|value| value.starts_with('1'));
            return Ok(is_required.then_some(PgSslMode::Require));
        };
        mode.parse().map(Some).map_err(|_| {
            Error::usage("sslmode (or PGSSLMODE) must be disable, allow, prefer, require, verify-ca or verify-full")
        })
    }

    /// The mode, and the root certificates as PEM. sqlx adds the public roots to them, and cannot be told not to.
    fn tls(&self) -> Result<(PgSslMode, Vec<u8>)> {
        let named = self.get("sslrootcert", "PGSSLROOTCERT");
        let mode = match (self.mode()?, named.as_deref()) {
            (None | Some(PgSslMode::VerifyFull), Some("system")) => return Ok((PgSslMode::VerifyFull, Vec::new())),
            (Some(_), Some("system")) => return Err(Error::usage("sslrootcert=system needs sslmode=verify-full")),
            (mode, _) => mode.unwrap_or_default(),
        };
        if matches!(mode, PgSslMode::Disable | PgSslMode::Allow | PgSslMode::Prefer) {
            return Ok((mode, Vec::new()));
        }
        let roots = match named {
            Some(pem) if pem.trim_start().starts_with("-----BEGIN") => Some(pem),
            named => named.map(PathBuf::from).or_else(|| self.default_file("root.crt")).map(read_roots).transpose()?,
        };
        match (mode, roots, self.default_file("root.crl")) {
            (_, Some(_), Some(list)) => Err(Error::usage(format!(
                "Outboard cannot check the server against the revocation list {}: move it away",
                list.display()
            ))),
            (PgSslMode::VerifyFull, roots, _) => Ok((mode, roots.unwrap_or_default().into())),
            (_, Some(roots), _) => Ok((PgSslMode::VerifyCa, roots.into())),
            // With no name to match, any certificate that a public authority ever issued would pass.
            (PgSslMode::VerifyCa, None, _) => {
                Err(Error::usage("sslmode=verify-ca needs a root certificate: set sslrootcert, or use verify-full"))
            }
            (_, None, _) => Ok((mode, Vec::new())),
        }
    }
}

fn read_roots(path: impl AsRef<Path>) -> Result<String> {
    let unusable = |why: &str| Error::usage(format!("the root certificate file {} {why}", path.as_ref().display()));
    let bytes = fs::read(&path).map_err(|error| unusable("cannot be read").caused_by(error))?;
    let pem = String::from_utf8_lossy(&bytes).into_owned();
    if pem.contains("-----BEGIN CERTIFICATE-----") { Ok(pem) } else { Err(unusable("holds no PEM certificate")) }
}

#[cfg(test)]
mod tests;
