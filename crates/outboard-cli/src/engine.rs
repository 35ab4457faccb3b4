//! `outboard engine`: the server as the packages for TypeScript and Python start it.
//!
//! It prints its URL on standard output, and ends when its standard input closes. The system closes that whenever the
//! parent ends, even by `SIGKILL`.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use clap::Args;
use outboard_server::Server;
use tokio::net::TcpListener;

use crate::{
    api::TOKEN_VARIABLE,
    exit::{Exit, Failure, Outcome},
    flags::ConfigFlag,
    scripted, serve, terminal,
};

const FILE: &str = "sessions.db";
/// In a temporary store, the time that a program has to save the files of a turn or to continue it.
const RUN_KEEP: Duration = Duration::from_hours(24);

#[derive(Args)]
pub(crate) struct Engine {
    /// A new, private folder for the sessions. It is deleted when the parent ends
    #[arg(long, value_name = "DIR", required_unless_present = "store")]
    temporary: Option<PathBuf>,
    /// A SQLite file or a postgres:// URL, in place of that folder
    #[arg(long, env = "OUTBOARD_STORE", hide_env_values = true)]
    store: Option<OsString>,
    #[command(flatten)]
    config: ConfigFlag,
}

impl Engine {
    pub(crate) async fn run(self) -> Outcome {
        let token = std::env::var(TOKEN_VARIABLE).map_err(|_| Failure::usage(format!("set {TOKEN_VARIABLE}")))?;
        let server = Server::builder(token).allow_everything().config(self.config.load()?);
        let server = server.map_models(scripted::connect_if_demo).drain(Duration::ZERO);
        let server = match &self.temporary {
            Some(folder) => server.keep_runs(RUN_KEEP).open_unsynced(folder.join(FILE)).await,
            None => server.open(self.store.unwrap_or_default()).await,
        };
        let server = server.map_err(|error| Failure::new(Exit::Failed, error.to_string()))?;

        serve::allow_many_sockets();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        terminal::print(&format!("http://{}", listener.local_addr()?).into())?;
        let input_closed = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink()));
        tokio::select! {
            () = server.serve(listener, std::future::pending()) => {}
            _ = input_closed => {}
        }
        self.temporary.as_deref().into_iter().try_for_each(delete_store)?;
        Ok(Exit::Done)
    }
}

/// Deletes the store's own files, and then the folder if that has nothing else.
fn delete_store(folder: &Path) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FILE)) {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
    }
    fs::remove_dir(folder)
}
