//! What the user does while a command runs: answers and interrupts.

use std::io::{self, IsTerminal};

use rustyline::{Behavior, Config, DefaultEditor};
use tokio::sync::mpsc;

/// Whether a person would see a question and could answer it.
pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Reads the answer to a question. `None` if there is none, or the user pressed Ctrl-C or Ctrl-D.
pub(crate) async fn ask(question: &'static str) -> Option<String> {
    tokio::task::spawn_blocking(move || editor()?.readline(question)).await.ok()?.ok()
}

/// A line editor that stays off standard output when that is a pipe or a file.
pub(crate) fn editor() -> rustyline::Result<DefaultEditor> {
    let behavior = if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
    DefaultEditor::with_config(Config::builder().auto_add_history(true).behavior(behavior).build())
}

/// Ctrl-C and requests to terminate. Once they are listened for, they no longer end the process by themselves.
pub(crate) struct Interrupts {
    /// `true` for a request to terminate.
    received: mpsc::UnboundedReceiver<bool>,
    is_terminated: bool,
}

impl Interrupts {
    pub(crate) fn listen() -> io::Result<Self> {
        let (sender, received) = mpsc::unbounded_channel();
        forward(sender)?;
        Ok(Self { received, is_terminated: false })
    }

    pub(crate) async fn next(&mut self) {
        match self.received.recv().await {
            Some(terminates) => self.is_terminated |= terminates,
            None => std::future::pending().await,
        }
    }

    /// The output of `work`, unless an interrupt comes first.
    pub(crate) async fn unless<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            output = work => Some(output),
            () = self.next() => None,
        }
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.is_terminated
    }
}

#[cfg(unix)]
fn forward(sender: mpsc::UnboundedSender<bool>) -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    // Under `nohup` the output is no terminal, and a hang-up has to stay ignored.
    let hangup = io::stderr().is_terminal().then(SignalKind::hangup);
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
        let (mut signals, sender) = (signal(kind)?, sender.clone());
        let terminates = kind != SignalKind::interrupt();
        tokio::spawn(async move { while signals.recv().await.is_some() && sender.send(terminates).is_ok() {} });
    }
    Ok(())
}

#[cfg(windows)]
fn forward(sender: mpsc::UnboundedSender<bool>) -> io::Result<()> {
    let mut signals = tokio::signal::windows::ctrl_c()?;
    tokio::spawn(async move { while signals.recv().await.is_some() && sender.send(false).is_ok() {} });
    Ok(())
}
