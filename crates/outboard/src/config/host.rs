//! What tools take from the machine that they run on.

use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use super::{With as _, field::Field, scalars::CommandLine, value::Read};
use crate::{
    tool::{Command, Handler},
    variables::Variables,
};

const WEBHOOK_SECRET: &str = "OUTBOARD_WEBHOOK_SECRET";

pub(crate) struct Host {
    /// Where commands run.
    dir: Option<PathBuf>,
    /// In place of the one in the environment.
    webhook_secret: Option<SecretString>,
}

impl Host {
    pub(crate) fn new(dir: Option<PathBuf>, webhook_secret: Option<SecretString>) -> Self {
        Self { dir, webhook_secret }
    }

    /// For tools that are checked and will not run, so that no secret is needed.
    pub(crate) fn for_checks() -> Self {
        Self::new(None, Some("whsec_bm90IGEgc2VjcmV0LCBqdXN0IGEgc3RhbmQtaW4=".into()))
    }

    pub(super) fn command(&self, words: &CommandLine) -> Command {
        Command::new(&words.0).with(&self.dir, Command::dir)
    }

    pub(super) fn webhook(&self, url: &str, field: &Field<'_>) -> Read<Handler> {
        let given = self.webhook_secret.as_ref().map(|secret| secret.expose_secret().trim().to_owned());
        let secret = given.or_else(|| Variables::default().get(WEBHOOK_SECRET));
        let secret = secret.ok_or_else(|| field.flaw(format_args!("needs a signing secret in {WEBHOOK_SECRET}")))?;
        Handler::webhook(url, &secret).map_err(|error| field.flaw(format_args!("cannot be called: {error:#}")))
    }
}
