//! The connection to one server, over either transport.

use std::{ffi::OsString, sync::Arc, time::Duration};

use ::http::{HeaderMap, header::AUTHORIZATION};
use rmcp::{
    ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError,
    model::{ClientConfig, Implementation, ProtocolVersion},
    service::{ClientInitializeError, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        common::client_side_sse::ExponentialBackoff, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use secrecy::ExposeSecret;
use standardwebhooks::Webhook;
use tokio::{sync::Mutex, time::timeout};

use super::{McpServer, Place, Secret, environment, http, message::MAX_MESSAGE_BYTES, program::Program};
use crate::{
    error::{Result, chain},
    provider::transport,
    text::clip,
    tool::{Command, webhook},
    variables::{Secrets, Variables, missing},
};

/// How long the first greeting may take. An old server can hang on a method that it does not know.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(30);

type Service = RunningService<RoleClient, ClientConfig>;

/// A server's connection, which is made again once it has closed.
pub(super) struct Line {
    server: McpServer,
    headers: HeaderMap,
    signer: Option<Arc<Webhook>>,
    environment: Vec<(OsString, OsString)>,
    pub(super) secrets: Arc<Secrets>,
    connection: Mutex<Option<Arc<Connection>>>,
}

/// Dropping it ends the session and the program.
pub(super) struct Connection {
    pub(super) service: Service,
    _program: Option<Program>,
}

/// The first request of a connection.
#[derive(Clone, Copy)]
enum Greeting {
    /// The newest protocol's `server/discover`, then `initialize` if the server refuses or ignores that.
    Discover,
    Initialize,
}

impl Line {
    /// Reads variables only. Fails, naming the variable, if a secret is not set.
    pub(super) fn new(server: McpServer, hidden: &[String]) -> Result<Self> {
        let (variables, mut secrets) = (Variables::default(), Secrets::default());
        let headers = server.headers.as_ref().map(|it| transport::header_map(&variables.fill(it, &mut secrets)?));
        let headers = headers.transpose()?.unwrap_or_default();
        headers.get(AUTHORIZATION).into_iter().flat_map(|it| it.to_str()).for_each(|it| secrets.add(it));
        let environment = environment::read(server.env.as_ref(), hidden, &mut secrets)?;
        let signer = match &server.secret {
            Some(Secret::Given(secret)) => Some(webhook::signer(secret.expose_secret())?.into()),
            Some(Secret::Variable(name)) => {
                Some(webhook::signer(&variables.get(name).ok_or_else(|| missing(name))?)?.into())
            }
            None => None,
        };
        Ok(Self { server, headers, signer, environment, secrets: secrets.into(), connection: Mutex::default() })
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
        // Old servers meet an unknown first method in every way: they exit, hang, or answer with nonsense.
        let connection = match timeout(DISCOVER_TIMEOUT, self.connect(Greeting::Discover)).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(first)) => self.connect(Greeting::Initialize).await.map_err(|second| both(first, second))?,
            Err(_) => self.connect(Greeting::Initialize).await?,
        };
        Ok(held.insert(connection.into()).clone())
    }

    async fn connect(&self, greeting: Greeting) -> Result<Connection, String> {
        match &self.server.place {
            Place::Stdio(command) => self.start(command, greeting).await,
            Place::Http(url) => self.dial(url, greeting).await,
        }
    }

    async fn start(&self, command: &Command, greeting: Greeting) -> Result<Connection, String> {
        let process = command.process(self.environment.iter().cloned());
        let started = process.and_then(|process| Program::start(process, &self.secrets));
        let (program, pipes) = started.map_err(|error| error.to_string())?;
        let transport = AsyncRwTransport::<RoleClient, _, _>::new(pipes.from_server, pipes.to_server);
        match greet(transport.with_max_line_length(MAX_MESSAGE_BYTES), greeting).await {
            Ok(service) => Ok(Connection { service, _program: Some(program) }),
            Err(why) => Err(format!("{why}\n{}", program.stop().await).trim_end().into()),
        }
    }

    async fn dial(&self, url: &str, greeting: Greeting) -> Result<Connection, String> {
        let http = transport::client(!url.starts_with("http:"))?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url);
        config.custom_headers = self.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        // By default a broken stream is resumed for ever, so a call to a dead server would wait for its time-out.
        let mut resumption = ExponentialBackoff::default();
        (resumption.max_times, resumption.base_duration) = (Some(2), Duration::from_millis(250));
        config.retry_config = Arc::new(resumption);
        let client = http::Client { http, signer: self.signer.clone(), secrets: self.secrets.clone() };
        let service = greet(StreamableHttpClientTransport::with_client(client, config), greeting).await?;
        Ok(Connection { service, _program: None })
    }
}

/// The reason of a server that knows only the newest protocol is in its first refusal.
fn both(first: String, second: String) -> String {
    if first == second { second } else { format!("{second}\nAt the first try: {first}") }
}

pub(super) fn explain(error: ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportSend(error) => error.error.to_string(),
        ServiceError::TransportClosed => "it closed the connection".into(),
        ServiceError::ResponseTooLarge { .. } => crate::tool::Output::too_large(),
        error => error.to_string(),
    }
}

async fn greet<E, A>(transport: impl IntoTransport<RoleClient, E, A>, greeting: Greeting) -> Result<Service, String>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let mut client = ClientConfig::new(Default::default(), Implementation::new("outboard", env!("CARGO_PKG_VERSION")));
    client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let lifecycle = match greeting {
        Greeting::Discover => {
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
        }
        Greeting::Initialize => ClientLifecycleMode::Initialize,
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
