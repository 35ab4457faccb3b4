//! `outboard sync`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use clap::Args;
use outboard::{Definition, Json};
use reqwest::{Client, Method, StatusCode, Url, redirect};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    exit::{Exit, Failure, Outcome},
    serve::{TOKEN_VARIABLE, agent_files},
    terminal::{self, Line},
};

const TIMEOUT: Duration = Duration::from_secs(60);
const VALUE_COLUMNS: usize = 60;

#[derive(Args)]
#[command(after_help = "The server's token is read from OUTBOARD_TOKEN.")]
pub(crate) struct Sync {
    /// Agent files, or folders of them
    #[arg(value_name = "PATH", required_unless_present = "agent")]
    paths: Vec<PathBuf>,
    /// An agent file, as for the other commands
    #[arg(short, long, value_name = "FILE")]
    agent: Vec<PathBuf>,
    /// Where `outboard serve` listens
    #[arg(long, value_name = "URL", env = "OUTBOARD_SERVER", default_value = "http://127.0.0.1:8787")]
    server: Url,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// The server's answer about an agent, or its problem document.
#[derive(Deserialize)]
struct Answer {
    version: Option<u64>,
    definition: Option<Json>,
    detail: Option<String>,
}

impl Sync {
    pub(crate) async fn run(self) -> Outcome {
        let agents = self.load()?;
        let api = Api::new(self.server.clone())?;
        let mut exit = Exit::Done;
        for (slug, definition) in agents {
            let (_, before) = api.call(Method::GET, &slug, String::new()).await?;
            let heading = Line::new().bold(&slug);
            let heading = match before.version {
                Some(version) if before.definition.as_ref() == Some(&definition) => {
                    terminal::print(&heading.dim(format!(": unchanged, version {version}")))?;
                    continue;
                }
                Some(_) if self.dry_run => heading.plain(": would be updated"),
                None if self.dry_run => heading.plain(": would be created"),
                _ => match api.call(Method::PUT, &slug, definition.get().to_owned()).await? {
                    (StatusCode::CREATED, _) => heading.plain(": created, version 1"),
                    (_, Answer { version: Some(version), .. }) => {
                        heading.plain(format!(": updated to version {version}"))
                    }
                    (status, Answer { detail, .. }) => {
                        terminal::tell(&Line::error(format!("{slug}: {}", detail.unwrap_or(status.to_string()))));
                        exit = Exit::Failed;
                        continue;
                    }
                },
            };
            terminal::print(&heading)?;
            if let Some(before) = before.definition {
                changes("", Some(&before.to_value()), Some(&definition.to_value()))
                    .iter()
                    .try_for_each(terminal::print)?;
            }
        }
        Ok(exit)
    }

    /// Reads every file before anything is sent.
    fn load(&self) -> Outcome<BTreeMap<String, Json>> {
        let mut agents = BTreeMap::new();
        for given in self.paths.iter().chain(&self.agent) {
            for path in if given.is_dir() { agent_files(given)? } else { vec![given.clone()] } {
                let definition = Definition::load(&path)?;
                let (slug, json) = (definition.slug().unwrap_or_default(), definition.to_json());
                if agents.insert(slug.to_owned(), json.clone()).is_some_and(|earlier| earlier != json) {
                    return Err(Failure::usage(format!("{}: another file has the slug {slug:?}", path.display())));
                }
            }
        }
        Ok(agents)
    }
}

struct Api {
    client: Client,
    server: Url,
    token: String,
}

impl Api {
    fn new(server: Url) -> Outcome<Self> {
        if !matches!(server.scheme(), "http" | "https") {
            return Err(Failure::usage("--server must be an http:// or https:// URL"));
        }
        let token = std::env::var(TOKEN_VARIABLE);
        let token = token.map_err(|_| Failure::usage(format!("set {TOKEN_VARIABLE} to the server's token")))?;
        let client = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT).build();
        Ok(Self { client: client.map_err(unreachable_server)?, server, token: token.trim().to_owned() })
    }

    /// Fails unless the answer is about this one agent.
    async fn call(&self, method: Method, slug: &str, body: String) -> Outcome<(StatusCode, Answer)> {
        let mut url = self.server.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["v1", "agents", slug]);
        }
        let request =
            self.client.request(method, url).bearer_auth(&self.token).header("content-type", "application/json");
        let response = request.body(body).send().await.map_err(unreachable_server)?;
        let status = response.status();
        let answer = serde_json::from_slice::<Answer>(&response.bytes().await.map_err(unreachable_server)?).ok();
        match answer {
            Some(answer) if matches!(status.as_u16(), 200 | 201 | 404 | 409 | 413 | 422) => Ok((status, answer)),
            _ => {
                let detail = answer.and_then(|answer| answer.detail);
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

/// A line for each value under `place` that was added, removed or changed.
fn changes(place: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<Line> {
    let shown = |value: &Value| Line::from(value.to_string()).clipped(VALUE_COLUMNS);
    let named = |mark| Line::from(format!("  {mark} {}: ", place.trim_start_matches('.')));
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            keys.into_iter().flat_map(|key| changes(&format!("{place}.{key}"), old.get(key), new.get(key))).collect()
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            let items = 0..old.len().max(new.len());
            items.flat_map(|at| changes(&format!("{place}[{at}]"), old.get(at), new.get(at))).collect()
        }
        (Some(old), Some(new)) if old != new => vec![named('~').then(shown(old)).plain(" → ").then(shown(new))],
        (None, Some(new)) => vec![named('+').then(shown(new))],
        (Some(old), None) => vec![named('-').then(shown(old))],
        _ => Vec::new(),
    }
}
