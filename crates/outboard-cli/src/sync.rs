//! `outboard sync`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use clap::Args;
use outboard::{Definition, Json};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::{Api, ServerFlag},
    exit::{Exit, Failure, Outcome},
    serve::agent_files,
    terminal::{self, Line},
};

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
    #[command(flatten)]
    server: ServerFlag,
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
        let api = Api::new(&self.server)?;
        let mut exit = Exit::Done;
        for (slug, definition) in agents {
            let (_, before) = call(&api, Method::GET, &slug, String::new()).await?;
            let heading = Line::new().bold(&slug);
            let heading = match before.version {
                Some(version) if before.definition.as_ref() == Some(&definition) => {
                    terminal::print(&heading.dim(format!(": unchanged, version {version}")))?;
                    continue;
                }
                Some(_) if self.dry_run => heading.plain(": would be updated"),
                None if self.dry_run => heading.plain(": would be created"),
                _ => match call(&api, Method::PUT, &slug, definition.get().to_owned()).await? {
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

/// Fails unless the answer is about this one agent.
async fn call(api: &Api, method: Method, slug: &str, body: String) -> Outcome<(StatusCode, Answer)> {
    api.call((method, api.url(&["agents", slug])), body, &[404, 409, 413, 422]).await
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
