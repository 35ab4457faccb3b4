//! What clients have asked of each session, in order.
//!
//! A job is open from before it is acknowledged until its turn has ended. Then its command is erased, and the rest
//! stays to recognise a repeat. Any replica may run the first open job at any time: the session's lease lets
//! one through, and the log shows a second attempt what is already done.

use outboard::{Json, Status};
use outboard_gateway::browser::CallAnswer;
use serde::{Deserialize, Serialize};
use sqlx::Result;

use super::{Database, digest, from_json, on_pool, to_json};
use crate::limits;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Command {
    Message {
        text: String,
        files: Vec<String>,
        /// Left out when absent, so that a repeat of a message which an earlier release stored has the same digest.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        options: Option<Json>,
    },
    /// A message from a browser. It takes the place of any that has its `id`, and of all turns after that one.
    Chat {
        id: String,
        text: String,
        files: Vec<String>,
        options: Option<Json>,
        /// It is sent only to get another answer.
        regenerates: bool,
        /// For the calls of the turn before, which the message would otherwise end as unanswered.
        results: Vec<CallAnswer>,
    },
    /// All that a browser says of the calls in one request. What fits no pending call is ignored.
    Answers(Vec<CallAnswer>),
    Undo,
    Retry {
        options: Option<Json>,
    },
    Resume,
    Result {
        call: String,
        output: Json,
        is_error: bool,
        /// The request's `Idempotency-Key`, which tells its repeat from a second answer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<String>,
    },
    Decision {
        call: String,
        approve: bool,
        reason: Option<String>,
        /// As for a result.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<String>,
    },
    Cancel {
        turn: u64,
    },
}

impl Command {
    /// See [`Job::is_decision`].
    fn is_decision(&self) -> bool {
        !matches!(self, Command::Message { .. } | Command::Chat { .. } | Command::Undo | Command::Retry { .. })
    }
}

/// Where a command came from.
#[derive(Default)]
pub(crate) struct Sender {
    /// The id of the key that pays for it. `None` for the server's own token.
    pub(crate) key: Option<String>,
    pub(crate) traceparent: Option<String>,
}

/// An open job, without its command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Job {
    /// Counts from 1 in each session.
    pub(crate) place: i64,
    /// It continues or ends the current turn, so it does not queue behind held messages: an answer to a call, a resume
    /// or a cancel.
    pub(crate) is_decision: bool,
    /// It was queued before the turn began to wait for a decision, so it must not end that turn.
    pub(crate) held: bool,
    /// It runs only to end its turn as cancelled.
    pub(crate) cancelled: bool,
    /// See [`Database::begin`].
    pub(crate) began: Option<u64>,
}

impl Job {
    /// The job that is running, or is to run next. A later message that is not held takes the held ones with it.
    pub(crate) fn next(open: &[Job]) -> Option<Job> {
        let first = open.iter().find(|job| !job.held)?;
        if first.is_decision { Some(*first) } else { open.first().copied() }
    }
}

/// The `key` of the `user.message` that a job becomes.
pub(crate) fn message_key(place: i64) -> String {
    format!("message-{place}")
}

/// The reverse of [`message_key`], which a browser's own id for the message may follow after a space.
pub(crate) fn place_of_key(key: &str) -> Option<i64> {
    key.strip_prefix("message-")?.split(' ').next()?.parse().ok()
}

/// The outcome of adding a command.
#[derive(Debug, PartialEq)]
pub(crate) enum Receipt {
    Added(i64),
    /// The key was used before, for the same command.
    Repeated(i64),
    /// The key was used before, for another command.
    Clash,
    Full,
}

impl Database {
    /// Adds a command once for each `key`. `seen` is the `seq` at which the session's log now ends.
    pub(crate) async fn enqueue(
        &self,
        session: &str,
        key: &str,
        (command, sender): (&Command, &Sender),
        seen: u64,
    ) -> Result<Receipt> {
        // Two writers pick the same place and one of them tries again, so places become visible in order.
        let insert = "
            INSERT INTO outboard_inbox (session, place, key, digest, decision, seen, command, cancelled, sender, traceparent)
            SELECT $1, (SELECT coalesce(max(place), 0) + 1 FROM outboard_inbox WHERE session = $1),
                   $2, $3, $4, $5, $6, $8, $9, $10
            WHERE $4 OR (SELECT count(*) FROM outboard_inbox WHERE session = $1 AND command IS NOT NULL) < $7
            ON CONFLICT DO NOTHING RETURNING place";
        let (json, is_decision) = (to_json(command), command.is_decision());
        let is_cancel = matches!(command, Command::Cancel { .. });
        let (hashed_key, content) = (digest(key), digest(&json));
        loop {
            // `fetch_all` runs the statement to its end, which is when SQLite commits.
            let added: Vec<i64> = on_pool!(self, |pool| {
                let query = sqlx::query_scalar(insert).bind(session).bind(&hashed_key).bind(&content).bind(is_decision);
                let query = query.bind(seen.cast_signed()).bind(&json).bind(limits::QUEUED).bind(is_cancel);
                query.bind(&sender.key).bind(&sender.traceparent).fetch_all(pool).await
            })?;
            if let Some(&place) = added.first() {
                return Ok(Receipt::Added(place));
            }
            if let Some(receipt) = self.earlier(session, key, command).await? {
                return Ok(receipt);
            }
            if !is_decision && self.open_jobs(session).await?.len() as i64 >= limits::QUEUED {
                return Ok(Receipt::Full);
            }
        }
    }

    /// What adding this command would give, if its key has been used.
    pub(crate) async fn earlier(&self, session: &str, key: &str, command: &Command) -> Result<Option<Receipt>> {
        let select = "SELECT place, digest = $3 FROM outboard_inbox WHERE session = $1 AND key = $2";
        let (key, content) = (digest(key), digest(&to_json(command)));
        let found: Option<(i64, bool)> = on_pool!(self, |pool| sqlx::query_as(select)
            .bind(session)
            .bind(key)
            .bind(content)
            .fetch_optional(pool)
            .await)?;
        Ok(found.map(|(place, same)| if same { Receipt::Repeated(place) } else { Receipt::Clash }))
    }

    pub(crate) async fn open_jobs(&self, session: &str) -> Result<Vec<Job>> {
        let select = "SELECT place, decision, held, cancelled, began FROM outboard_inbox
                      WHERE session = $1 AND command IS NOT NULL ORDER BY place";
        let rows: Vec<_> = on_pool!(self, |pool| sqlx::query_as(select).bind(session).fetch_all(pool).await)?;
        let job = |(place, is_decision, held, cancelled, began): (_, _, _, _, Option<i64>)| Job {
            place,
            is_decision,
            held,
            cancelled,
            began: began.map(i64::cast_unsigned),
        };
        Ok(rows.into_iter().map(job).collect())
    }

    /// A job's command, unless it has been closed.
    pub(crate) async fn command(&self, session: &str, place: i64) -> Result<Option<Command>> {
        let select = "SELECT command FROM outboard_inbox WHERE session = $1 AND place = $2 AND command IS NOT NULL";
        let json: Option<String> =
            on_pool!(self, |pool| sqlx::query_scalar(select).bind(session).bind(place).fetch_optional(pool).await)?;
        json.as_deref().map(from_json).transpose()
    }

    /// The same for a replica that is about to run it. From then on it cannot be withdrawn.
    pub(crate) async fn take(&self, session: &str, place: i64) -> Result<Option<(Command, Sender)>> {
        let update = "UPDATE outboard_inbox SET taken = true WHERE session = $1 AND place = $2 AND command IS NOT NULL
                      RETURNING command, sender, traceparent";
        let mut rows: Vec<(String, _, _)> =
            on_pool!(self, |pool| sqlx::query_as(update).bind(session).bind(place).fetch_all(pool).await)?;
        rows.pop().map(|(json, key, traceparent)| Ok((from_json(&json)?, Sender { key, traceparent }))).transpose()
    }

    /// The commands that wait for their turn, with their places.
    pub(crate) async fn queued(&self, session: &str) -> Result<Vec<(i64, Command)>> {
        let select = "SELECT place, command FROM outboard_inbox
                      WHERE session = $1 AND command IS NOT NULL AND NOT taken AND NOT decision ORDER BY place";
        let rows: Vec<(i64, String)> =
            on_pool!(self, |pool| sqlx::query_as(select).bind(session).fetch_all(pool).await)?;
        rows.into_iter().map(|(place, json)| Ok((place, from_json(&json)?))).collect()
    }

    /// Closes one of those unrun, and says whether it will never run, as after an earlier withdrawal too.
    pub(crate) async fn withdraw(&self, session: &str, place: i64) -> Result<bool> {
        let update = "UPDATE outboard_inbox SET command = NULL
                      WHERE session = $1 AND place = $2 AND NOT taken AND NOT decision";
        on_pool!(
            self,
            |pool| Ok(sqlx::query(update).bind(session).bind(place).execute(pool).await?.rows_affected() > 0)
        )
    }

    /// Closes every job unrun. If a turn `is_running`, its job and the cancels stay.
    pub(crate) async fn drop_jobs(&self, session: &str, is_running: bool) -> Result<()> {
        let update =
            "UPDATE outboard_inbox SET command = NULL WHERE session = $1 AND NOT ($2 AND (taken OR cancelled))";
        on_pool!(self, |pool| sqlx::query(update).bind(session).bind(is_running).execute(pool).await.map(drop))
    }

    /// The place of the session's latest job, or 0.
    pub(crate) async fn last_place(&self, session: &str) -> Result<i64> {
        let select = "SELECT coalesce(max(place), 0) FROM outboard_inbox WHERE session = $1";
        on_pool!(self, |pool| sqlx::query_scalar(select).bind(session).fetch_one(pool).await)
    }

    /// Notes that a job is tried while the log ends at `last_seq`, and says whether it is still to take effect.
    ///
    /// An undo, a retry and a resume leave no key in the log. They have taken effect if it has grown since their first
    /// attempt.
    pub(crate) async fn begin(&self, session: &str, place: i64, last_seq: u64) -> Result<bool> {
        let update = "UPDATE outboard_inbox SET began = coalesce(began, $3) WHERE session = $1 AND place = $2
                      RETURNING began";
        let last_seq = last_seq.cast_signed();
        let began: Vec<i64> = on_pool!(self, |pool| {
            sqlx::query_scalar(update).bind(session).bind(place).bind(last_seq).fetch_all(pool).await
        })?;
        Ok(began == [last_seq])
    }

    /// Closes a job. `ending` is the `seq` and the status of the `turn.completed` that the log now ends with.
    ///
    /// If the turn waits, earlier messages are held. If it cannot go on, its decisions and cancels are closed too.
    pub(crate) async fn close(&self, session: &str, place: i64, ending: Option<(u64, Status)>) -> Result<()> {
        let update = "
            UPDATE outboard_inbox
            SET command = CASE WHEN place <> $2 AND NOT (decision AND seen < $4) THEN command END,
                held = (NOT decision AND seen < $3)
            WHERE session = $1 AND command IS NOT NULL
              AND EXISTS (SELECT 1 FROM outboard_inbox WHERE session = $1 AND place = $2 AND command IS NOT NULL)";
        let (waiting_since, over_since) = match ending {
            Some((seq, Status::Waiting)) => (seq.cast_signed(), 0),
            None | Some((_, Status::Failed)) => (0, 0),
            Some((seq, _)) => (0, seq.cast_signed()),
        };
        on_pool!(self, |pool| {
            let query = sqlx::query(update).bind(session).bind(place).bind(waiting_since).bind(over_since);
            query.execute(pool).await.map(drop)
        })
    }

    /// Holds what was sent before the turn began to wait at `last_seq`, unless it has gone on since. Says whether any was.
    ///
    /// [`close`](Self::close) does that for the messages that are queued by then.
    pub(crate) async fn hold(&self, session: &str, last_seq: u64) -> Result<bool> {
        let update = "
            UPDATE outboard_inbox SET held = true
            WHERE session = $1 AND command IS NOT NULL AND seen < $2 AND NOT (held OR taken OR decision)
              AND $2 = (SELECT last_seq FROM outboard_sessions WHERE id = $1)";
        on_pool!(self, |pool| {
            Ok(sqlx::query(update).bind(session).bind(last_seq.cast_signed()).execute(pool).await?.rows_affected() > 0)
        })
    }

    /// The turns that open cancels name.
    pub(crate) async fn cancelled_turns(&self, session: &str) -> Result<Vec<u64>> {
        let select = "SELECT command FROM outboard_inbox WHERE session = $1 AND cancelled AND command IS NOT NULL";
        let rows: Vec<String> = on_pool!(self, |pool| sqlx::query_scalar(select).bind(session).fetch_all(pool).await)?;
        let mut turns = Vec::new();
        for json in rows {
            if let Command::Cancel { turn } = from_json(&json)? {
                turns.push(turn);
            }
        }
        Ok(turns)
    }

    /// Each session that has something to run, and whether a cancel is among it.
    pub(crate) async fn sessions_with_work(&self) -> Result<Vec<(String, bool)>> {
        let select = "SELECT session, count(CASE WHEN cancelled THEN 1 END) > 0 FROM outboard_inbox
                      WHERE command IS NOT NULL GROUP BY session HAVING count(CASE WHEN NOT held THEN 1 END) > 0";
        on_pool!(self, |pool| sqlx::query_as(select).fetch_all(pool).await)
    }
}
