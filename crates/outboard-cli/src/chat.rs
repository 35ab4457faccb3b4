//! `outboard chat`.

use clap::Args;
use outboard::Attachment;
use rustyline::{DefaultEditor, error::ReadlineError};

use crate::{
    conversation::Conversation,
    exit::{Exit, Failure, Outcome},
    flags::{self, AgentFlags, AttachmentFlags, OutputFlags, SessionFlags},
    opened::IfNew,
    terminal::{self, Line},
};

const HELP: &str = "/file PATH attaches · /resume carries on · Ctrl-C stops a turn · Ctrl-D leaves";

#[derive(Args)]
pub(crate) struct Chat {
    #[command(flatten)]
    attachments: AttachmentFlags,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    session: SessionFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl Chat {
    /// With a person at the keyboard it ends well however the turns went. With a script, as the last turn did.
    pub(crate) async fn run(self) -> Outcome {
        let mut attachments = self.attachments.read()?;
        let mut conversation = Conversation::open(self.agent, self.session, self.output, IfNew::Create).await?;
        let is_person = terminal::can_ask();
        let mut editor = is_person.then(terminal::editor).transpose().map_err(unreadable)?;
        if is_person {
            conversation.resume = Some("/resume".into());
            terminal::tell(&Line::new().dim(HELP));
        }
        let mut last = Exit::Done;
        while is_person || last != Exit::Interrupted {
            conversation.warn_of_denial().await?;
            let Some(read) = conversation.interrupts.unless(read_line(editor.take())).await else {
                return Ok(Exit::Interrupted);
            };
            let (Some(line), back) = read? else { break };
            editor = back;
            let outcome = match line.trim().split_once(' ').unwrap_or((line.trim(), "")) {
                ("", _) => continue,
                ("/quit" | "/exit", "") => break,
                ("/help", "") => {
                    terminal::tell(&Line::new().dim(HELP));
                    continue;
                }
                ("/file", path) => attach(path.trim(), &mut attachments),
                ("/resume", "") => conversation.resume(&[], &[], None).await,
                _ => conversation.send(flags::message(&line, std::mem::take(&mut attachments))).await,
            };
            last = match outcome {
                Err(failure) if is_person => failure.report(),
                outcome => outcome?,
            };
            if conversation.interrupts.is_terminated() {
                return Ok(Exit::Interrupted);
            }
        }
        if is_person {
            terminal::tell(&Line::new().dim(format!("To come back: outboard chat {}", conversation.address)));
        }
        Ok(if is_person { Exit::Done } else { last })
    }
}

fn attach(path: &str, attachments: &mut Vec<Attachment>) -> Outcome {
    let file = Attachment::read(path.trim_matches(['"', '\'']))?;
    terminal::tell(&Line::new().dim(format!("{} goes with your next message.", file.name())));
    attachments.push(file);
    Ok(Exit::Done)
}

/// The next line, or `None` at the end. The wait is on another thread, so that tools' connections stay served.
async fn read_line(mut editor: Option<DefaultEditor>) -> Outcome<(Option<String>, Option<DefaultEditor>)> {
    let read = tokio::task::spawn_blocking(move || {
        let line = match &mut editor {
            Some(editor) => {
                terminal::tell(&Line::new());
                let line = editor.readline("› ");
                terminal::tell(&Line::new());
                line
            }
            None => std::io::stdin().lines().next().map_or(Err(ReadlineError::Eof), |line| Ok(line?)),
        };
        match line {
            Ok(line) => Ok((Some(line), editor)),
            Err(ReadlineError::Interrupted) => Ok((Some(String::new()), editor)),
            Err(ReadlineError::Eof) => Ok((None, editor)),
            Err(error) => Err(unreadable(error)),
        }
    });
    read.await.map_err(unreadable)?
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::new(Exit::Failed, format!("cannot read a message: {error}"))
}
