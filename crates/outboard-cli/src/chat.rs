//! `outboard chat`.

use clap::Args;
use outboard::{Attachment, Session};
use rustyline::{DefaultEditor, error::ReadlineError};

use crate::{
    exit::{Exit, Failure, Outcome},
    flags::{self, AttachmentFlags, TurnFlags},
    hint::hint,
    opened::{IfNew, Opened},
    runner::Runner,
    terminal::{self, Line},
    view,
};

const HELP: &str = "Commands: /file PATH, /retry, /undo, /resume. Ctrl-C stops a turn, and Ctrl-D leaves.";

#[derive(Args)]
pub(crate) struct Chat {
    #[command(flatten)]
    attachments: AttachmentFlags,
    #[command(flatten)]
    turn: TurnFlags,
}

impl Chat {
    /// With a person at the keyboard it ends well however the turns went. With a script, as the last turn did.
    pub(crate) async fn run(self) -> Outcome {
        let mut attachments = self.attachments.read()?;
        let options = self.turn.options.read()?;
        let mut runner = Runner::new(
            Opened::new(self.turn.agent, &options, self.turn.session, IfNew::Create).await?,
            self.turn.output,
        )?;
        let is_person = terminal::can_ask();
        let mut editor = is_person.then(terminal::editor).transpose().map_err(unreadable)?;
        if is_person {
            runner.commands.is_chat = true;
            terminal::tell(&Line::new().dim(HELP));
        }
        let mut last = Exit::Done;
        while is_person || last != Exit::Interrupted {
            runner.warn_of_pending_calls().await?;
            let Some(read) = runner.interrupts.unless(read_line(editor.take())).await else {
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
                ("/resume", "") => runner.resume(|turn| turn).await,
                ("/retry", "") => runner.retry(options.clone()).await,
                ("/undo", "") => undo(&runner.session).await,
                _ => runner.send(flags::message(&line, std::mem::take(&mut attachments)), options.clone()).await,
            };
            last = match outcome {
                Err(failure) if is_person => failure.report(),
                outcome => outcome?,
            };
            if runner.interrupts.is_terminated() {
                return Ok(Exit::Interrupted);
            }
        }
        if is_person {
            terminal::tell(&hint("To come back", runner.commands.with_agent("chat", "")));
        }
        Ok(if is_person { Exit::Done } else { last })
    }
}

async fn undo(session: &Session) -> Outcome {
    view::undone(&session.undo().await?).iter().for_each(terminal::tell);
    Ok(Exit::Done)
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
