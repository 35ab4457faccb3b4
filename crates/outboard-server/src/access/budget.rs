//! Holds a key's requests to its budget, across replicas.
//!
//! The key's row has its [`Account`]. A replica changes that only if nobody else has since it read it, so no lock is
//! ever held. One task for each key takes all that has gathered here into one such change.

use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use outboard::spending::{BudgetFuture, Need, Reservation, SharedBudget};
use outboard::{Error, ErrorKind, Usd};
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use super::account::{Claim, Decision, HOLD_TIME};
use super::key::KeyRecord;
use crate::database::Database;

/// How often requests that wait look whether another replica has freed money.
const WAIT_INTERVAL: Duration = Duration::from_millis(25);
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(super) struct KeyBudget(Arc<Shared>);

struct Shared {
    database: Database,
    key: String,
    replica: String,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// What the running requests of this replica have reserved.
    held: Usd,
    /// Spending that the account does not have yet, and those who wait until it has.
    unsettled: Usd,
    settling: Vec<oneshot::Sender<()>>,
    requests: Vec<Request>,
    has_task: bool,
}

struct Request {
    need: Need,
    since: Timestamp,
    answer: oneshot::Sender<outboard::Result<Option<Reservation>>>,
}

struct Held(Arc<Shared>, Usd);

impl KeyBudget {
    pub(super) fn new(database: Database, key: String, replica: String) -> KeyBudget {
        KeyBudget(Arc::new(Shared { database, key, replica, state: Mutex::default(), changed: Notify::new() }))
    }
}

impl SharedBudget for KeyBudget {
    fn reserve(&self, need: Need) -> BudgetFuture<'_, outboard::Result<Option<Reservation>>> {
        let (answer, answered) = oneshot::channel();
        self.0.change(|state| state.requests.push(Request { need, since: Timestamp::now(), answer }));
        Box::pin(async { answered.await.unwrap_or_else(|_| Err(unreachable_account())) })
    }

    fn spend(&self, usd: Usd) -> BudgetFuture<'_, ()> {
        let (settling, settled) = oneshot::channel();
        self.0.change(|state| {
            state.unsettled += usd;
            state.settling.push(settling);
        });
        Box::pin(async { drop(settled.await) })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.change(|state| state.held = state.held.saturating_sub(self.1));
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        let has_task = std::mem::replace(&mut state.has_task, true);
        drop(state);
        if has_task {
            self.changed.notify_one();
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(self.clone().keep_account());
        }
    }

    /// Runs for as long as this replica holds, wants or owes any of the key's money.
    async fn keep_account(self: Arc<Self>) {
        loop {
            let is_clear = match self.round().await {
                Ok(is_clear) => is_clear,
                Err(error) => {
                    tracing::error!("cannot update the account of {}: {error}", self.key);
                    sleep(RETRY_DELAY).await;
                    continue;
                }
            };
            let interval = {
                let mut state = self.state();
                if is_clear && state.held + state.unsettled == Usd::ZERO && state.requests.is_empty() {
                    state.has_task = false;
                    return;
                }
                if state.requests.is_empty() { HOLD_TIME.unsigned_abs() / 6 } else { WAIT_INTERVAL }
            };
            let _ = timeout(interval, self.changed.notified()).await;
        }
    }

    /// Says whether the account now has nothing of this replica's. A failure also fails the requests that it took.
    async fn round(self: &Arc<Self>) -> sqlx::Result<bool> {
        let (held, spent, _settling, mut requests) = {
            let mut state = self.state();
            (state.held, state.unsettled, take(&mut state.settling), take(&mut state.requests))
        };
        requests.retain(|request| !request.answer.is_closed());
        let needs = Vec::from_iter(requests.iter().map(|request| (request.need, request.since)));
        let decisions = self.store(held, spent, &needs).await?;

        let (mut waiting, mut answers, mut granted) = (Vec::new(), Vec::new(), Usd::ZERO);
        for (request, decision) in requests.into_iter().zip(decisions) {
            match decision {
                Decision::Wait => waiting.push(request),
                Decision::Refuse => answers.push((request.answer, None)),
                Decision::Grant(usd) => {
                    granted += usd;
                    answers.push((request.answer, Some(usd)));
                }
            }
        }
        let is_clear = held + granted == Usd::ZERO && waiting.is_empty();
        {
            let mut state = self.state();
            (state.held, state.unsettled) = (state.held + granted, state.unsettled.saturating_sub(spent));
            state.requests.splice(..0, waiting);
        }
        for (answer, usd) in answers {
            let _ = answer.send(Ok(usd.map(|usd| Reservation::new(usd, Held(self.clone(), usd)))));
        }
        Ok(is_clear)
    }

    async fn store(&self, held: Usd, spent: Usd, needs: &[(Need, Timestamp)]) -> sqlx::Result<Vec<Decision>> {
        loop {
            let record = KeyRecord::read(&self.database, &self.key).await?.ok_or(sqlx::Error::RowNotFound)?;
            let mut account = record.account();
            account.spent += spent;
            let claim = Claim { replica: &self.replica, held, needs };
            let decisions = account.decide(record.settings.budget, claim, Timestamp::now());
            if record.replace(&self.database, None, &account).await? {
                return Ok(decisions);
            }
        }
    }
}

fn unreachable_account() -> Error {
    Error::new(ErrorKind::Store, "cannot reach the key's account")
}
