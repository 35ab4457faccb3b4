//! An agent as one tool: a message goes in, and its cited answer comes out.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use outboard::{Agent, Cost, Error, ErrorKind, Report, Status, Store};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    advice,
    exit::Outcome,
    flags::{AgentFlags, new_id},
    hint::Commands,
};

/// How much of the agent's instructions its description quotes.
const INSTRUCTION_BYTES: usize = 500;

pub(super) struct AgentTool {
    pub(super) agent: Agent,
    pub(super) description: String,
    store: Store,
    /// The `--store` flag that a command needs to reach it.
    store_flag: Option<String>,
    /// What lets `outboard resume` find the agent's file.
    metadata: BTreeMap<String, String>,
    folder: PathBuf,
    /// The sessions that this process began. The client's model may go on with no other.
    sessions: Mutex<HashSet<String>>,
}

#[derive(Deserialize)]
struct Input {
    message: String,
    session: Option<String>,
}

pub(super) struct Answer {
    pub(super) text: String,
    pub(super) is_error: bool,
    pub(super) cost: Cost,
}

impl AgentTool {
    pub(super) fn new(flags: &AgentFlags, store: &Store, store_flag: Option<String>, folder: &Path) -> Outcome<Self> {
        let definition = flags.definition()?;
        let agent = flags.build(&definition)?;
        let mut description = format!("Asks the agent {}, and returns its answer with sources.", agent.slug());
        if let Some(system) = definition.to_json().to_value()["system"].as_str() {
            let start = &system[..system.floor_char_boundary(INSTRUCTION_BYTES)];
            description += &format!(" Its instructions begin: {}", start.trim());
        }
        let (metadata, store, folder) = (flags.to_remember()?.metadata, store.clone(), folder.into());
        Ok(Self { agent, description, store, store_flag, metadata, folder, sessions: Mutex::default() })
    }

    pub(super) fn input_schema() -> Value {
        let message = json!({"type": "string", "description": "The question or task, with all that the agent needs."});
        let session = json!({"type": "string", "description": "To follow up on an answer, the session that it gave."});
        json!({"type": "object", "properties": {"message": message, "session": session}, "required": ["message"]})
    }

    /// The turn is cancelled, and stored as that, once `is_unwanted` ends.
    pub(super) async fn call(&self, input: Value, is_unwanted: impl Future<Output = ()>) -> outboard::Result<Answer> {
        let Input { message, session } = serde_json::from_value(input)
            .map_err(|error| Error::new(ErrorKind::Usage, format!("the input is not valid: {error}")))?;
        let id = self.session(session.filter(|id| !id.is_empty())).await?;
        let turn = self.agent.session(&id, &self.store).send(message).save_files(&self.folder);
        let (canceller, mut turn) = (turn.canceller(), turn.into_future());
        let ended = tokio::select! {
            ended = &mut turn => ended,
            () = is_unwanted => {
                canceller.cancel();
                turn.await
            }
        };
        let (report, failure) = match ended {
            Ok(report) => (report, None),
            Err(error) => (error.report().ok_or(error.clone())?.clone(), Some(format!("{error:#}"))),
        };
        let text = self.describe(&report, &id, failure);
        Ok(Answer { text, is_error: report.status() != Status::Done, cost: report.cost().clone() })
    }

    async fn session(&self, named: Option<String>) -> outboard::Result<String> {
        let sessions = || self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        match named {
            Some(id) if sessions().contains(&id) => Ok(id),
            Some(_) => Err(Error::new(ErrorKind::NotFound, "this tool began no such session: leave `session` out")),
            None => {
                let id = self.store.create(&new_id(), self.agent.slug(), self.metadata.clone()).await?.id;
                sessions().insert(id.clone());
                Ok(id)
            }
        }
    }

    fn describe(&self, report: &Report, session: &str, failure: Option<String>) -> String {
        let mut lines = vec![report.output().map_or_else(|| report.markdown(), |output| output.get().into())];
        lines.extend(report.files().iter().map(|file| match &file.path {
            Some(path) => format!("File: {}", path.display()),
            None => format!("File: {}, which could not be saved", file.name),
        }));
        if report.status() != Status::Done {
            lines.push(
                failure.unwrap_or_else(|| format!("The answer is not whole. Its status is: {}", report.status())),
            );
        }
        // A model must not approve another model's call, so the person gets the command for it.
        let commands = Commands::new(session, self.store_flag.clone());
        let waiting = report.pending().iter().map(|call| advice::waiting(call, &commands).render(false));
        lines.extend(waiting.map(|line| format!("Tell the user, who has to decide: {line}")));
        lines.push(format!("Session: {session}"));
        lines.join("\n\n").trim_start().into()
    }
}
