//! The connection to one server, over either transport.

use std::{process::Stdio, sync::Arc, time::Duration};

use http::HeaderMap;
use rmcp::{
    ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError,
    model::{ClientConfig, Implementation, ProtocolVersion},
    service::{ClientInitializeError, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport, common::client_side_sse::ExponentialBackoff,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use secrecy::ExposeSecret;
use standardwebhooks::Webhook;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr},
    sync::Mutex,
};

use super::{McpServer, Place, Secret, signing};
use crate::{
    Command, Result,
    conversation::clip,
    error::chain,
    tool::{command::Group, webhook},
    transport,
    variables::{Secrets, Variables, missing},
};

/// How much of the end of a server's log is kept, to say why it did not start.
const LOG_BYTES: usize = 1_000;

type Service = RunningService<RoleClient, ClientConfig>;

/// A server's connection, which is made again once it has closed.
pub(super) struct Line {
    server: McpServer,
    headers: HeaderMap,
    signer: Option<Arc<Webhook>>,
    secrets: Secrets,
    hidden: Vec<String>,
    connection: Mutex<Option<Arc<Connection>>>,
}

/// Dropping it ends the session and kills the program.
pub(super) struct Connection {
    pub(super) service: Service,
    _program: Option<(Group, Child)>,
}

impl Line {
    /// Reads variables only. Fails, naming the variable, if a secret is not set.
    pub(super) fn new(server: McpServer, hidden: &[String]) -> Result<Self> {
        let (variables, mut secrets) = (Variables::default(), Secrets::default());
        let headers = server.headers.as_ref().map(|it| transport::header_map(&variables.fill(it, &mut secrets)?));
        let headers = headers.transpose()?.unwrap_or_default();
        headers.get(http::header::AUTHORIZATION).into_iter().flat_map(|it| it.to_str()).for_each(|it| secrets.add(it));
        let signer = match &server.secret {
            Some(Secret::Given(secret)) => Some(webhook::signer(secret.expose_secret())?.into()),
            Some(Secret::Variable(name)) => {
                Some(webhook::signer(&variables.get(name).ok_or_else(|| missing(name))?)?.into())
            }
            None => None,
        };
        Ok(Self { server, headers, signer, secrets, hidden: hidden.into(), connection: Mutex::default() })
    }

    /// Says that the server failed. It may have quoted our request.
    pub(super) fn failed(&self, why: &str) -> String {
        format!("{} failed: {}", self.server, clip(&self.secrets.hide(why), 2_000))
    }

    pub(super) async fn open(&self) -> Result<Arc<Connection>, String> {
        let mut held = self.connection.lock().await;
        held.take_if(|connection| connection.service.is_transport_closed());
        if let Some(connection) = &*held {
            return Ok(connection.clone());
        }
        let connection = match &self.server.place {
            Place::Stdio(command) => start(command, &self.hidden).await?,
            Place::Http(url) => dial(url, self).await?,
        };
        Ok(held.insert(connection.into()).clone())
    }
}

pub(super) fn explain(error: ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportSend(error) => error.error.to_string(),
        ServiceError::TransportClosed => "it closed the connection".into(),
        ServiceError::ResponseTooLarge { .. } => crate::Output::too_large(),
        error => error.to_string(),
    }
}

async fn start(command: &Command, hidden: &[String]) -> Result<Connection, String> {
    let spawn = || command.process(hidden)?.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawn().map_err(|error| error.to_string())?;
    let group = Group(child.id());
    let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("all three are piped") };
    let log = tokio::spawn(tail(stderr));
    match greet((stdout, stdin)).await {
        Ok(service) => Ok(Connection { service, _program: Some((group, child)) }),
        Err(why) => {
            drop((group, child));
            let log = tokio::time::timeout(Duration::from_secs(1), log).await.ok().and_then(Result::ok);
            Err(format!("{why}\n{}", log.unwrap_or_default()).trim_end().into())
        }
    }
}

/// Reads the log to its end, so that the server never blocks on it.
async fn tail(mut stderr: ChildStderr) -> String {
    let mut log = Vec::with_capacity(8 * LOG_BYTES);
    while stderr.read_buf(&mut log).await.is_ok_and(|count| count > 0) {
        log.drain(..log.len().saturating_sub(LOG_BYTES));
    }
    String::from_utf8_lossy(&log).into_owned()
}

async fn dial(url: &str, line: &Line) -> Result<Connection, String> {
    let http = transport::client(!url.starts_with("http:"))?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url);
    config.custom_headers = line.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    // By default a broken stream is resumed for ever, so a call to a dead server would wait for its time-out.
    let mut resumption = ExponentialBackoff::default();
    (resumption.max_times, resumption.base_duration) = (Some(2), Duration::from_millis(250));
    config.retry_config = Arc::new(resumption);
    let client = signing::Client { http, signer: line.signer.clone() };
    Ok(Connection { service: greet(StreamableHttpClientTransport::with_client(client, config)).await?, _program: None })
}

/// Speaks the newest protocol where the server does, and else the one that starts with `initialize`.
async fn greet<E, A>(transport: impl IntoTransport<RoleClient, E, A>) -> Result<Service, String>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let client = ClientConfig::new(Default::default(), Implementation::new("outboard", env!("CARGO_PKG_VERSION")));
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    client.serve_with_lifecycle(transport, lifecycle).await.map_err(refusal)
}

fn refusal(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => refusal(*fallback),
        ClientInitializeError::TransportError { error, .. } => error.error.to_string(),
        ClientInitializeError::ConnectionClosed(_) => "it closed the connection".into(),
        error => chain(&error),
    }
}
