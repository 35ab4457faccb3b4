//! The server as one part of an axum application: its API and console are under `/agents`.
//!
//! ```sh
//! OUTBOARD_TOKEN=secret cargo run -p outboard-server --example mounted
//! ```

use axum::Router;
use axum::routing::get;
use outboard::Agent;
use outboard_server::Server;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let agent = Agent::builder().slug("assistant").model("anthropic/claude-opus-5").build()?;
    let server = Server::builder(std::env::var("OUTBOARD_TOKEN")?).agent(agent).open("sessions.db").await?;
    let listener = TcpListener::bind("127.0.0.1:8787").await?;
    println!("The console is at http://127.0.0.1:8787/agents");
    Ok(serve(server, listener, async { drop(tokio::signal::ctrl_c().await) }).await?)
}

/// Serves the application until `shutdown`, and then until the running turns have ended.
pub(crate) async fn serve(
    server: Server,
    listener: TcpListener,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    let application = Router::new().route("/", get("The rest of your site.")).nest_service("/agents", server.router());
    // `run` returns when it has drained the turns and ended the event streams. Only then does axum stop.
    axum::serve(listener, application).with_graceful_shutdown(server.run(shutdown)).await
}
