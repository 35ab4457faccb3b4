//! A client for `outboard serve`, as `sync` and `keys` use it.

use std::time::Duration;

use clap::Args;
use reqwest::{Client, Method, StatusCode, Url, redirect};
use serde::{Deserialize, de::DeserializeOwned};

use crate::exit::{Exit, Failure, Outcome};

pub(crate) const TOKEN_VARIABLE: &str = "OUTBOARD_TOKEN";
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub(crate) struct ServerFlag {
    /// Where `outboard serve` listens
    #[arg(long, value_name = "URL", env = "OUTBOARD_SERVER", default_value = "http://127.0.0.1:8787", global = true)]
    server: Url,
}

pub(crate) struct Api {
    client: Client,
    server: Url,
    token: String,
}

#[derive(Deserialize)]
struct Problem {
    detail: String,
}

impl Api {
    pub(crate) fn new(ServerFlag { server }: &ServerFlag) -> Outcome<Self> {
        if !matches!(server.scheme(), "http" | "https") {
            return Err(Failure::usage("--server must be an http:// or https:// URL"));
        }
        let token = std::env::var(TOKEN_VARIABLE);
        let token = token.map_err(|_| Failure::usage(format!("set {TOKEN_VARIABLE} to the server's token")))?;
        let client = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT).build();
        Ok(Self { client: client.map_err(unreachable_server)?, server: server.clone(), token: token.trim().to_owned() })
    }

    /// The URL of the route with these segments after `/v1`.
    pub(crate) fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.server.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push("v1").extend(segments);
        }
        url
    }

    /// Fails unless the status is a success or among the `expected` others. An empty body reads as `null`.
    pub(crate) async fn call<T: DeserializeOwned>(
        &self,
        (method, url): (Method, Url),
        body: String,
        expected: &[u16],
    ) -> Outcome<(StatusCode, T)> {
        let request =
            self.client.request(method, url).bearer_auth(&self.token).header("content-type", "application/json");
        let response = request.body(body).send().await.map_err(unreachable_server)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(unreachable_server)?);
        match serde_json::from_slice(if body.is_empty() { b"null" } else { &body }) {
            Ok(answer) if status.is_success() || expected.contains(&status.as_u16()) => Ok((status, answer)),
            _ => {
                let detail = serde_json::from_slice(&body).map(|Problem { detail }| detail);
                let detail = detail.as_deref().unwrap_or("is --server the address of `outboard serve`?");
                Err(Failure::new(Exit::Failed, format!("the server answered {status}: {detail}")))
            }
        }
    }
}

fn unreachable_server(error: reqwest::Error) -> Failure {
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    let place = error.url().map_or(String::new(), |url| format!(" at {}", url.origin().ascii_serialization()));
    Failure::new(Exit::Failed, format!("cannot reach the server{place}: {}", cause.unwrap_or(&error)))
}
