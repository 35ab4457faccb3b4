//! What a caller asks of a turn.

use std::{path::PathBuf, sync::Arc};

use secrecy::SecretString;

use super::{answers::Answer, proxy::Proxy};
use crate::{
    agent::{Agent, cooldown::Cooldown},
    json::Json,
    message::Input,
    session::SessionLog,
    spending::Payer,
};

pub(in crate::agent) struct TurnRequest {
    pub(in crate::agent) agent: Agent,
    pub(in crate::agent) log: SessionLog,
    pub(in crate::agent) start: Start,
    pub(in crate::agent) cooldown: Option<Cooldown>,
    pub(in crate::agent) payer: Option<Payer>,
    pub(in crate::agent) decisions: Vec<Answer>,
    /// Where produced files are saved.
    pub(in crate::agent) folder: Option<PathBuf>,
    /// The turn's options, in the form that is logged.
    pub(in crate::agent) options: Option<Json>,
    pub(in crate::agent) webhook_secret: Option<SecretString>,
    pub(in crate::agent) wants_parts: bool,
    /// Only for a gateway's client.
    pub(in crate::agent) proxy: Option<Arc<Proxy>>,
}

/// How the turn begins.
pub(in crate::agent) enum Start {
    /// With a new message, or a conversation to go on from.
    Send(Input),
    /// It is the last turn, which did not finish.
    Resume,
    /// With the last turn's message, after that turn is taken back.
    Retry,
}

impl TurnRequest {
    pub(in crate::agent) fn new(agent: Agent, log: SessionLog, start: Start) -> Self {
        Self {
            agent,
            log,
            start,
            cooldown: None,
            payer: None,
            decisions: Vec::new(),
            folder: None,
            options: None,
            webhook_secret: None,
            wants_parts: false,
            proxy: None,
        }
    }
}
