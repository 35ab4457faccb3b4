//! `outboard serve`.

use std::{
    io,
    net::SocketAddr,
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, ValueHint};
use outboard::Definition;
use outboard_server::{Server, ServerBuilder};
use tokio::net::{TcpListener, TcpSocket};

use crate::{
    api::TOKEN_VARIABLE,
    exit::{Exit, Failure, Outcome},
    flags::{ConfigFlag, StoreFlag},
    scripted::{self, QUESTION, Showcase},
    telemetry::LogFormat,
    terminal::{self, Line},
};

/// Room for every reader of a replica that died to reconnect here at once.
const BACKLOG: u32 = 4096;

#[derive(Args)]
#[command(after_help = "Clients send OUTBOARD_TOKEN as a bearer token. If it is unset, one is made and printed.")]
pub(crate) struct Serve {
    /// The address to listen on
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8787")]
    listen: SocketAddr,
    /// Serve the agent files in this folder. They may use every key, and cannot be replaced over HTTP
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    agents: Option<PathBuf>,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    config: ConfigFlag,
    /// Add a scripted agent, which also answers for any model that has no key. Without --store, sessions last until the server stops
    #[arg(long)]
    demo: bool,
    /// Let agents that are registered over HTTP read this variable
    #[arg(long, value_name = "NAME")]
    allow_secret: Vec<String>,
    /// Let agents that are registered over HTTP have functions and MCP servers on this host
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<String>,
    /// Let pages at this origin call the server
    #[arg(long, value_name = "SCHEME://HOST[:PORT]")]
    allow_origin: Vec<String>,
    /// How many turns may run at once, and how many requests to the gateway [default: 2000]
    #[arg(long, value_name = "N")]
    max_turns: Option<NonZeroUsize>,
    /// Delete sessions and the gateway's conversations this long after their last event [default: never, and 30 for the gateway]
    #[arg(long, value_name = "DAYS")]
    keep_days: Option<NonZeroU32>,
    /// How long running turns have to end after SIGTERM or Ctrl-C [default: 25]
    #[arg(long, value_name = "SECONDS")]
    drain: Option<u32>,
    /// How the log on standard error is written. RUST_LOG says how much of it
    #[arg(long, value_name = "FORMAT", env = "OUTBOARD_LOG_FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
}

impl Serve {
    pub(crate) async fn run(self) -> Outcome {
        let given = std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned());
        let token = given.clone().unwrap_or_else(outboard_server::random_token);
        let mut server = self.settings(&token)?;
        let showcase = if self.demo { Some(Showcase::start(true).await) } else { None };
        if let Some(showcase) = &showcase {
            let agent = showcase.agent()?;
            server = server.stand_in(agent.slug()).agent(agent);
        }
        // The demo's made-up bill stays out of the user's own store.
        let scratch = (self.demo && !self.store.is_given()).then(tempfile::tempdir).transpose();
        let scratch = scratch.map_err(|error| failed("make a temporary folder", error))?;
        let store = match &scratch {
            Some(folder) => folder.path().join("sessions.db").into(),
            None => self.store.location()?,
        };

        allow_many_sockets();
        let cannot_listen = |error| failed(&format!("listen on {}", self.listen), error);
        let listener = listen(self.listen).map_err(cannot_listen)?;
        let server = server.open(store).await.map_err(|error| {
            Failure::new(if error.is_usage() { Exit::Usage } else { Exit::Failed }, error.to_string())
        })?;
        let mut signals = Signals::new().map_err(|error| failed("listen for signals", error))?;
        let url = format!("http://{}", listener.local_addr().map_err(cannot_listen)?);
        match self.log_format {
            LogFormat::Text => terminal::tell(&Line::from("Listening on ").bold(url)),
            LogFormat::Json => tracing::info!(target: "outboard::serve", "Listening on {url}"),
        }
        if given.is_none() {
            terminal::tell(
                &Line::from("Token: ").bold(token).dim(format!(" (set {TOKEN_VARIABLE} to choose your own)")),
            );
        }
        if self.demo {
            terminal::tell(&Line::new().yellow("Scripted demo: ").dim(format!("ask the agent `demo`: {QUESTION}")));
        }

        let (stop, stopping) = tokio::sync::oneshot::channel();
        let interrupted_twice = async {
            signals.next().await;
            let _ = stop.send(());
            tracing::info!("Stopping once the running turns have ended. Press Ctrl-C to stop now.");
            signals.next().await;
        };
        tokio::select! {
            () = server.serve(listener, async { drop(stopping.await) }) => Ok(Exit::Done),
            () = interrupted_twice => Ok(Exit::Interrupted),
        }
    }

    fn settings(&self, token: &str) -> Outcome<ServerBuilder> {
        let mut server = self.allow_secret.iter().fold(Server::builder(token), ServerBuilder::allow_secret);
        let config = self.config.load()?;
        server = server.config(config.clone());
        server = self.allow_host.iter().fold(server, ServerBuilder::allow_host);
        server = self.allow_origin.iter().fold(server, ServerBuilder::allow_origin);
        server = self.max_turns.map(usize::from).into_iter().fold(server, ServerBuilder::max_turns);
        server = self
            .drain
            .map(|seconds| Duration::from_secs(seconds.into()))
            .into_iter()
            .fold(server, ServerBuilder::drain);
        let keep = self.keep_days.map(|days| Duration::from_hours(24) * days.get());
        server = keep.into_iter().fold(server, ServerBuilder::keep);
        for path in self.agents.as_deref().map_or(Ok(Vec::new()), agent_files)? {
            let definition = Definition::load(&path)?.config(config.clone());
            let agent = definition.builder()?.map_models(scripted::connect_if_demo).build();
            server = server.agent(agent.map_err(|error| Failure::usage(format!("{}: {error:#}", path.display())))?);
        }
        Ok(server)
    }
}

/// The YAML and JSON files directly in a folder, by name. Hidden ones, which editors leave, and schemas do not count.
pub(crate) fn agent_files(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        entries.map_err(|error| Failure::usage(format!("cannot read {}: {error}", folder.display())))?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_other = name.starts_with('.') || name.ends_with(".schema.json");
        !is_other && [".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension))
    });
    if paths.is_empty() {
        return Err(Failure::usage(format!("there is no .yaml, .yml or .json file in {}", folder.display())));
    }
    paths.sort();
    Ok(paths)
}

fn failed(action: &str, error: io::Error) -> Failure {
    Failure::new(Exit::Failed, format!("cannot {action}: {error}"))
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// A running session takes about three descriptors, and the usual soft limit is 1,024.
pub(crate) fn allow_many_sockets() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

/// Requests to stop: Ctrl-C, and SIGTERM where there is one.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};

        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
