//! A server's process: its start, its three pipes and its end.

use std::{
    io,
    process::Stdio,
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream, duplex},
    process::{Child, ChildStderr, Command},
    sync::watch,
    task::JoinHandle,
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::message::{self, MAX_MESSAGE_BYTES};
use crate::{tool::group::Group, variables::Secrets};

/// How long a program has to exit once its input is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

/// How much of the end of a server's log is shown, to say why it did not start.
const LOG_BYTES: usize = 1_000;
/// More is kept, so that a secret is hidden whole before the log is cut.
const KEPT_LOG_BYTES: usize = 32 << 10;

const PIPE_BYTES: usize = 64 << 10;

/// Each running program holds a receiver, and ends when a value is sent.
static STOP_ALL: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Dropping it ends the program.
pub(super) struct Program {
    stop: DropGuard,
    /// Gives the end of the log, once the program is gone.
    ended: JoinHandle<String>,
}

/// The SDK's ends of the pipes, on which messages are as [`message`] gives and takes them.
pub(super) struct Pipes {
    pub(super) from_server: DuplexStream,
    pub(super) to_server: DuplexStream,
}

impl Program {
    pub(super) fn start(mut command: Command, secrets: &Arc<Secrets>) -> io::Result<(Self, Pipes)> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let group = Group::of(&child);
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else { unreachable!("all three are piped") };
        let ((from_server, inbox), (to_server, outbox)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));

        let sending = tokio::spawn(relay(outbox, stdin, |line| Some(message::outgoing(line))));
        let log = tokio::spawn(tail(stderr, secrets.clone()));
        let secrets = secrets.clone();
        tokio::spawn(relay(stdout, inbox, move |line| message::incoming(line, &secrets)));

        let (stop, mut stop_all) = (CancellationToken::new(), STOP_ALL.subscribe());
        let guard = stop.clone().drop_guard();
        let ended = tokio::spawn(async move {
            stop.run_until_cancelled(stop_all.changed()).await;
            sending.abort();
            end(child, group, log).await
        });
        Ok((Self { stop: guard, ended }, Pipes { from_server, to_server }))
    }

    /// Ends the program, and gives the last of what it wrote to standard error.
    pub(super) async fn stop(self) -> String {
        drop(self.stop);
        self.ended.await.unwrap_or_default()
    }
}

/// Ends every program, and waits until they are gone.
pub(super) async fn stop_all() {
    STOP_ALL.send_replace(());
    STOP_ALL.closed().await;
}

/// Waits for a program whose input is closed, then sends SIGTERM, then SIGKILL, as MCP's stdio transport prescribes.
async fn end(mut child: Child, group: Group, log: JoinHandle<String>) -> String {
    let _ = timeout(GRACE, child.wait()).await;
    group.terminate();
    // What the program started shares its standard error, so the log ends when the last of them has exited.
    let log = log.map(Result::unwrap_or_default).shared();
    let _ = timeout(GRACE, async { tokio::join!(child.wait(), log.clone()) }).await;
    drop(group);
    let _ = child.kill().await;
    // A process that left the group may hold the log open for ever.
    timeout(GRACE / 4, log).await.unwrap_or_default()
}

/// Copies each line as `edit` rewrites it.
///
/// It reads on when nobody listens, since a server that writes as it shuts down must not die of a broken pipe.
async fn relay(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    edit: impl Fn(&str) -> Option<String>,
) -> io::Result<()> {
    let (mut from, mut is_oversized) = (BufReader::new(from), false);
    loop {
        let mut line = Vec::new();
        if (&mut from).take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        // A line beyond the limit goes on as it is, in pieces. The SDK finds its id and fails that call alone.
        is_oversized |= line.len() > MAX_MESSAGE_BYTES;
        if is_oversized {
            is_oversized = !line.ends_with(b"\n");
        } else if let Some(edited) = edit(String::from_utf8_lossy(&line).trim_end()) {
            line = (edited + "\n").into();
        } else {
            continue;
        }
        let _ = to.write_all(&line).await;
    }
}

/// Reads the log to its end, so that the server never blocks on it.
async fn tail(mut stderr: ChildStderr, secrets: Arc<Secrets>) -> String {
    let mut log = Vec::with_capacity(2 * KEPT_LOG_BYTES);
    while stderr.read_buf(&mut log).await.is_ok_and(|count| count > 0) {
        log.drain(..log.len().saturating_sub(KEPT_LOG_BYTES));
    }
    let log = secrets.hide(&String::from_utf8_lossy(&log));
    log[log.floor_char_boundary(log.len().saturating_sub(LOG_BYTES))..].into()
}
