//! `outboard run`, `outboard retry` and `outboard resume`.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
};

use clap::{ArgGroup, Args};
use outboard::{Decision, Output, Turn, TurnOptions};

use crate::{
    ask,
    exit::{Exit, Failure, Outcome},
    flags::{self, AgentFlags, AttachmentFlags, IfNew, NoStoreFlag, OutputFlags, SessionFlags, TurnFlags},
    hint::hint,
    opened::Opened,
    runner::Runner,
    stdin, terminal,
};

#[derive(Args)]
pub(crate) struct Run {
    /// The message. Piped or redirected standard input goes before it
    prompt: Option<String>,
    #[command(flatten)]
    attachments: AttachmentFlags,
    #[command(flatten)]
    no_store: NoStoreFlag,
    #[command(flatten)]
    turn: TurnFlags,
}

impl Run {
    pub(crate) async fn run(self) -> Outcome {
        let is_new = !self.turn.session.latest && self.turn.session.session.is_none();
        if is_new && self.prompt.is_none() {
            // A bad agent is refused before anyone types a message for it.
            self.turn.agent.definition()?;
        }
        let options = self.turn.options.read()?;
        let attachments = self.attachments.read().await?;
        let prompt = stdin::message(self.prompt)?;
        if prompt.trim().is_empty() && attachments.is_empty() {
            return Err(Failure::usage("the message is empty: give it as an argument or on standard input"));
        }
        let shows_hint = is_new && !self.turn.output.json && io::stderr().is_terminal();
        let opened = Opened::new(self.turn.agent, &options, self.turn.session, self.no_store.if_new()).await?;
        let mut runner = Runner::new(opened, self.turn.output)?;
        if runner.warn_of_pending_calls().await? && terminal::can_ask() && !ask::to_send(&mut runner.interrupts).await {
            return Ok(Exit::Waiting);
        }
        let exit = runner.send(flags::message(&prompt, attachments), options).await?;
        if shows_hint && runner.commands.is_stored && exit == Exit::Done {
            terminal::tell(&hint("To follow up", runner.commands.send("…")));
        }
        Ok(exit)
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("which").args(["session", "latest"]).required(true)))]
#[command(mut_arg("session", |arg| arg.help("The session")))]
pub(crate) struct Retry {
    #[command(flatten)]
    turn: TurnFlags,
}

impl Retry {
    pub(crate) async fn run(self) -> Outcome {
        let (mut options, model) = (self.turn.options.read()?, self.turn.agent.model.clone());
        let opened = Opened::new(self.turn.agent, &options, self.turn.session, IfNew::Refuse).await?;
        let mut runner = Runner::new(opened, self.turn.output)?;
        // A program may have chosen the model in the turn's options, which would win over the agent's.
        let earlier = runner.last_options().await?;
        if let Some(model) = model.filter(|_| earlier.is_some_and(|it| !it.to_value()["model"].is_null())) {
            options = options.model(model);
        }
        runner.retry(options).await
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
    /// Give the result of a call that you ran yourself
    #[arg(long, value_name = "CALL=TEXT", value_parser = call_and_text)]
    result: Vec<(String, String)>,
    /// Tell the model that a call that you ran yourself failed
    #[arg(long, value_name = "CALL=TEXT", value_parser = call_and_text)]
    error: Vec<(String, String)>,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    session: SessionFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl Resume {
    pub(crate) async fn run(self) -> Outcome {
        let answered = self.result.iter().chain(&self.error).map(|(call, _)| call);
        let mut seen = BTreeSet::new();
        if let Some(call) = self.approve.iter().chain(&self.deny).chain(answered).find(|call| !seen.insert(*call)) {
            return Err(Failure::usage(format!("the call {call} is answered twice: name each call once")));
        }
        let results = self.result.iter().map(|(call, text)| (call, Output::text(text)));
        let errors = self.error.iter().map(|(call, text)| (call, Output::error(text)));
        let answer = |turn: Turn| {
            let turn = self.approve.iter().fold(turn, |turn, call| turn.approve(call));
            let turn = self.deny.iter().fold(turn, |turn, call| turn.decide(call, Decision::Deny, self.reason.clone()));
            results.chain(errors).fold(turn, |turn, (call, output)| turn.result(call, output))
        };
        let opened = Opened::new(self.agent, &TurnOptions::new(), self.session, IfNew::Refuse).await?;
        Runner::new(opened, self.output)?.resume(answer).await
    }
}

fn call_and_text(value: &str) -> Result<(String, String), &'static str> {
    let (call, text) = value.split_once('=').ok_or("write the call's id, then = and the text, such as call_1=Paris")?;
    Ok((call.to_owned(), text.to_owned()))
}
