//! Signals between replicas, through PostgreSQL's `NOTIFY`.
//!
//! Whatever has gathered goes out in one statement, as JSON Lines cut into notifications. PostgreSQL delivers those of
//! one transaction together and in order. Deltas are joined while they gather, so a busy replica sends no more lines.

use std::collections::HashMap;
use std::mem;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgListener, PgPool, PgPoolOptions, Postgres};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Signal;

/// PostgreSQL refuses a payload of 8,000 bytes. The rest is room for the header.
const PIECE_BYTES: usize = 7_900;
const MAX_WAITING_BYTES: usize = 32 << 20;
/// The pause after each statement. It bounds a replica's transactions, however many deltas it has.
const GATHER: Duration = Duration::from_millis(2);
const RECONNECT: Duration = Duration::from_secs(1);
const QUIET: Duration = Duration::from_secs(30);

pub(crate) struct Relay {
    /// One connection to listen and one to notify.
    pool: PgPool,
    /// It is kept, since a connection returns to its pool in a task, which would wait behind every busy turn.
    notifier: tokio::sync::Mutex<Option<PoolConnection<Postgres>>>,
    channel: String,
    replica: String,
    waiting: Mutex<Waiting>,
    grew: Notify,
}

#[derive(Default)]
struct Waiting {
    /// Each session's, in order.
    signals: HashMap<String, Vec<Signal>>,
    bytes: usize,
}

impl Waiting {
    fn push(&mut self, session: &str, signal: &Signal) {
        let Some(signals) = self.signals.get_mut(session) else {
            self.signals.insert(session.to_owned(), Vec::new());
            return self.push(session, signal);
        };
        if let (Some(Signal::Delta(last)), Signal::Delta(next)) = (signals.last_mut(), signal)
            && last.absorb(next)
        {
            self.bytes += next.text.len();
        } else {
            let signal = signal.to_relayed();
            self.bytes += signal.size();
            signals.push(signal);
        }
    }

    fn into_lines(self) -> String {
        let signals = self.signals.iter().flat_map(|(session, signals)| signals.iter().map(move |it| (session, it)));
        signals.filter_map(|pair| serde_json::to_string(&pair).ok()).map(|line| line + "\n").collect()
    }
}

impl Relay {
    pub(crate) fn new(database: &PgPool, channel: &str) -> Relay {
        let options = database.connect_options().as_ref().clone();
        Relay {
            pool: PgPoolOptions::new().max_connections(2).test_before_acquire(false).connect_lazy_with(options),
            notifier: Default::default(),
            channel: channel.to_owned(),
            replica: crate::token::random_token(),
            waiting: Mutex::default(),
            grew: Notify::new(),
        }
    }

    pub(crate) fn send(&self, session: &str, signal: &Signal) {
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        if waiting.bytes < MAX_WAITING_BYTES {
            waiting.push(session, signal);
            self.grew.notify_one();
        }
    }

    /// Sends signals for as long as it is polled.
    pub(crate) async fn notify(&self) {
        loop {
            self.grew.notified().await;
            self.flush().await;
            sleep(GATHER).await;
        }
    }

    pub(crate) async fn flush(&self) {
        let waiting = mem::take(&mut *self.waiting.lock().unwrap_or_else(PoisonError::into_inner));
        let lines = waiting.into_lines();
        if lines.is_empty() {
            return;
        }
        if let Err(error) = self.notify_all(cut(&self.replica, &lines)).await {
            tracing::warn!("cannot signal the other replicas: {error}");
        }
    }

    async fn notify_all(&self, pieces: Vec<String>) -> sqlx::Result<()> {
        let mut kept = self.notifier.lock().await;
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => self.pool.acquire().await?,
        };
        let notify = sqlx::query("SELECT pg_notify($1, piece) FROM unnest($2::text[]) AS piece");
        notify.bind(&self.channel).bind(pieces).execute(&mut *connection).await?;
        *kept = Some(connection);
        Ok(())
    }

    /// Receives the other replicas' signals for as long as it is polled. `connected` runs after any gap.
    pub(crate) async fn listen(&self, connected: impl Fn(), receive: impl Fn(&str, &Signal)) {
        loop {
            if let Err(error) = self.listen_once(&connected, &receive).await {
                tracing::warn!("cannot hear the other replicas: {error}");
            }
            sleep(RECONNECT).await;
        }
    }

    async fn listen_once(&self, connected: impl Fn(), receive: impl Fn(&str, &Signal)) -> sqlx::Result<()> {
        let mut listener = PgListener::connect_with(&self.pool).await?;
        listener.eager_reconnect(false);
        listener.listen(&self.channel).await?;
        connected();
        let mut joiner = Joiner::default();
        loop {
            let Ok(received) = timeout(QUIET, listener.try_recv()).await else {
                // A proxy may drop a silent connection without a word, and only a write would show it.
                sqlx::query("SELECT").execute(&mut listener).await?;
                continue;
            };
            let Some(notification) = received? else { return Ok(()) };
            if !notification.payload().starts_with(&self.replica) {
                let lines = joiner.push(notification.payload());
                let signals = lines.lines().filter_map(|line| serde_json::from_str::<(String, Signal)>(line).ok());
                signals.for_each(|(session, signal)| receive(&session, &signal));
            }
        }
    }
}

/// Payloads of the form `REPLICA NUMBER TEXT`. The number also keeps PostgreSQL from merging equal ones.
fn cut(replica: &str, mut lines: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    while !lines.is_empty() {
        let (piece, rest) = lines.split_at(lines.floor_char_boundary(PIECE_BYTES));
        pieces.push(format!("{replica} {} {piece}", pieces.len()));
        lines = rest;
    }
    pieces
}

/// Undoes [`cut`].
#[derive(Default)]
struct Joiner {
    unfinished: String,
}

impl Joiner {
    /// The lines that this payload completes.
    fn push(&mut self, payload: &str) -> String {
        let mut parts = payload.splitn(3, ' ').skip(1);
        if parts.next() == Some("0") {
            self.unfinished.clear();
        }
        let piece = parts.next().unwrap_or_default();
        let (ended, begun) = piece.split_at(piece.rfind('\n').map_or(0, |at| at + 1));
        let lines = if ended.is_empty() { String::new() } else { mem::take(&mut self.unfinished) + ended };
        self.unfinished.push_str(begun);
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_any_length_survive_the_payload_limit() {
        let lines = format!("a b\n{}\n{}", "é🦀 ".repeat(5_000), "short\n".repeat(3_000));
        let pieces = cut(&crate::token::random_token(), &lines);
        assert!(pieces.iter().all(|piece| piece.len() < 8_000));

        let mut joiner = Joiner::default();
        assert_eq!(joiner.push("another 0 never finished"), "");
        let joined: Vec<_> = pieces.iter().map(|piece| joiner.push(piece)).collect();
        assert!(joined.iter().all(|lines| lines.is_empty() || lines.ends_with('\n')));
        assert_eq!(joined.concat(), lines);
    }
}
