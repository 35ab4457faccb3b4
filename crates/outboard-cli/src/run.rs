//! `outboard run` and `outboard resume`.

use std::io::{self, IsTerminal, Read};

use clap::{ArgGroup, Args};
use outboard::Attachment;

use crate::{
    conversation::Conversation,
    exit::{Exit, Failure, Outcome},
    flags::{self, AgentFlags, AttachmentFlags, OutputFlags, SessionFlags},
    opened::IfNew,
    terminal::{self, Line},
};

#[derive(Args)]
pub(crate) struct Run {
    /// The message [default: standard input]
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
        let prompt = self.prompt.map_or_else(read_prompt, Ok)?;
        if prompt.trim().is_empty() && attachments.is_empty() {
            return Err(Failure::usage("the message is empty: give it as an argument or on standard input"));
        }
        let shows_hint = is_new && !self.output.json && io::stderr().is_terminal();
        let mut conversation = Conversation::open(self.agent, self.session, self.output, IfNew::Create).await?;
        let exit = conversation.send(flags::message(&prompt, attachments)).await?;
        if shows_hint && exit == Exit::Done {
            terminal::tell(&Line::new().dim(format!("To follow up: outboard run {} \"…\"", conversation.address)));
        }
        Ok(exit)
    }
}

fn read_prompt() -> Outcome<String> {
    if io::stdin().is_terminal() {
        terminal::tell(&Line::new().dim("Type the message, then Ctrl-D."));
    }
    let mut bytes = Vec::new();
    let read = io::stdin().take(Attachment::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Failure::usage(format!("cannot read standard input: {error}")))?;
    if bytes.len() > Attachment::MAX_BYTES {
        let limit = Attachment::MAX_BYTES >> 20;
        return Err(Failure::usage(format!("standard input is larger than the limit of {limit} MiB")));
    }
    let text = str::from_utf8(&bytes);
    let text = text.map_err(|_| Failure::usage("standard input is not UTF-8 text: attach other files with -f"))?;
    Ok(text.trim_start_matches('\u{feff}').trim_end().to_owned())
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
