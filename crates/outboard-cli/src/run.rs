//! `outboard run` and `outboard resume`.

use std::io::{self, IsTerminal};

use clap::{ArgGroup, Args};

use crate::{
    conversation::Conversation,
    exit::{Exit, Failure, Outcome},
    flags::{self, AgentFlags, AttachmentFlags, OutputFlags, SessionFlags},
    opened::IfNew,
    stdin,
    terminal::{self, Line},
};

#[derive(Args)]
pub(crate) struct Run {
    /// The message. Piped or redirected standard input goes before it
    prompt: Option<String>,
    #[command(flatten)]
    attachments: AttachmentFlags,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    session: SessionFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl Run {
    pub(crate) async fn run(self) -> Outcome {
        let is_new = !self.session.latest && self.session.session.is_none();
        if is_new && self.prompt.is_none() {
            // A bad agent is refused before anyone types a message for it.
            self.agent.definition()?;
        }
        let attachments = self.attachments.read()?;
        let prompt = stdin::message(self.prompt)?;
        if prompt.trim().is_empty() && attachments.is_empty() {
            return Err(Failure::usage("the message is empty: give it as an argument or on standard input"));
        }
        let shows_hint = is_new && !self.output.json && io::stderr().is_terminal();
        let mut conversation = Conversation::open(self.agent, self.session, self.output, IfNew::Create).await?;
        if conversation.warn_of_denial().await? && terminal::can_ask() && !conversation.confirm().await {
            return Ok(Exit::Waiting);
        }
        let exit = conversation.send(flags::message(&prompt, attachments)).await?;
        if shows_hint && exit == Exit::Done {
            terminal::tell(&Line::new().dim(format!("To follow up: outboard run {} \"…\"", conversation.address)));
        }
        Ok(exit)
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("which").args(["session", "latest"]).required(true)))]
#[command(mut_arg("session", |arg| arg.help("The session")))]
pub(crate) struct Resume {
    /// Let a pending call run
    #[arg(long, value_name = "CALL")]
    approve: Vec<String>,
    /// Refuse a pending call
    #[arg(long, value_name = "CALL")]
    deny: Vec<String>,
    /// Tell the model why the calls were refused
    #[arg(long, value_name = "TEXT", requires = "deny")]
    reason: Option<String>,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    session: SessionFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl Resume {
    pub(crate) async fn run(self) -> Outcome {
        if let Some(call) = self.approve.iter().find(|call| self.deny.contains(call)) {
            return Err(Failure::usage(format!("the call {call} is both approved and denied")));
        }
        let mut conversation = Conversation::open(self.agent, self.session, self.output, IfNew::Refuse).await?;
        conversation.resume(&self.approve, &self.deny, self.reason).await
    }
}
