//! Which store, and which session in it.

use std::{ffi::OsString, path::PathBuf};

use clap::{Args, ValueHint};
use etcetera::BaseStrategy;
use outboard::Store;
use reqwest::Url;

use crate::{
    exit::{Failure, Outcome},
    hint::quote,
};

const STORE_VARIABLE: &str = "OUTBOARD_STORE";

#[derive(Args)]
pub(crate) struct StoreFlag {
    /// Where sessions are kept: a SQLite file or a postgres:// URL [default: outboard/sessions.db in your data folder]
    #[arg(long, value_name = "PATH-OR-URL", env = STORE_VARIABLE, hide_env_values = true)]
    #[arg(value_hint = ValueHint::FilePath)]
    store: Option<OsString>,
}

impl StoreFlag {
    pub(crate) fn is_given(&self) -> bool {
        self.store.is_some()
    }

    pub(crate) fn location(&self) -> Outcome<OsString> {
        if let Some(given) = &self.store {
            return Ok(given.clone());
        }
        Ok(data_folder("--store")?.join("sessions.db").into())
    }

    pub(crate) async fn open(&self) -> Outcome<Store> {
        Ok(Store::open(self.location()?).await?)
    }

    /// Opens the store to read it. A mistyped path is an error, where [`open`](Self::open) would make a new store.
    pub(crate) async fn open_existing(&self) -> Outcome<Store> {
        match self.path() {
            Some(path) if !path.exists() => Err(Failure::usage(format!("there is no store at {}", path.display()))),
            _ => self.open().await,
        }
    }

    /// This flag as a user would type it again. A URL that may hold a password is not repeated.
    pub(crate) fn word(&self) -> Option<String> {
        let store = self.store.as_ref().filter(|_| self.store != std::env::var_os(STORE_VARIABLE))?.to_string_lossy();
        let has_no_secret = |url: Url| url.password().is_none() && url.query().is_none() && url.fragment().is_none();
        let is_safe = self.path().is_some() || Url::parse(&store).is_ok_and(has_no_secret);
        Some(format!("--store {}", if is_safe { quote(&store) } else { "URL".into() }))
    }

    fn path(&self) -> Option<PathBuf> {
        self.store.as_ref().filter(|store| !store.to_string_lossy().contains("://")).map(PathBuf::from)
    }
}

/// Outboard's own folder among the user's data. `flag` names another place.
pub(crate) fn data_folder(flag: &str) -> Outcome<PathBuf> {
    let folders = etcetera::choose_base_strategy()
        .map_err(|_| Failure::usage(format!("there is no home folder to keep data in: name a place with {flag}")))?;
    Ok(folders.data_dir().join("outboard"))
}

#[derive(Args)]
#[command(next_help_heading = "Session")]
pub(crate) struct SessionFlags {
    /// The session, which is created on first use [default: a new one]
    #[arg(short, long, value_name = "ID")]
    pub(crate) session: Option<String>,
    /// Use the latest session, or with --agent, that agent's latest
    #[arg(short = 'c', long = "continue", conflicts_with = "session")]
    pub(crate) latest: bool,
    #[command(flatten)]
    pub(crate) store: StoreFlag,
}

/// What becomes of a session that does not exist yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfNew {
    Create,
    /// It is made in memory, and ends with the command.
    CreateUnstored,
    Refuse,
}

#[derive(Args)]
#[command(next_help_heading = "Session")]
pub(crate) struct NoStoreFlag {
    /// Keep nothing: no session, and no cost in `outboard usage`
    #[arg(long, conflicts_with_all = ["session", "latest"])]
    no_store: bool,
}

impl NoStoreFlag {
    pub(crate) fn if_new(&self) -> IfNew {
        if self.no_store { IfNew::CreateUnstored } else { IfNew::Create }
    }
}
