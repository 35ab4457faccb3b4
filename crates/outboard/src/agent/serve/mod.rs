//! Serves one call of a preset, by the first of its ways that can. It knows nothing of the turn's log.

mod attempt;
mod borrowed;
mod findings;
mod service;

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use self::attempt::Attempt;
use super::ways::{Serving, Way};
use crate::{
    cost::Usd,
    error::Error,
    event::{CallCompleted, CallError, CallStarted, Charge},
    history::{History, Served},
    json::Json,
    message::Findings,
    tool::Preset,
};

/// A call that may be served.
pub(super) struct Task {
    pub(super) call: CallStarted,
    pub(super) serving: Serving,
    /// The query, the URL or the code.
    pub(super) argument: String,
    /// What the turn's limits leave.
    pub(super) money: Option<Usd>,
    pub(super) uses: u64,
    /// For a sandbox, which needs the attachments and its earlier runs. Otherwise empty.
    pub(super) history: History,
    pub(super) timeout: Duration,
}

/// What came of a task.
pub(super) struct Done {
    pub(super) call: CallStarted,
    pub(super) result: Result<Findings, Failure>,
    /// The ways that failed, each with its `via`.
    pub(super) failures: Vec<(String, Error)>,
    pub(super) record: Served,
    charges: Vec<Charge>,
}

/// Why a call has no result.
pub(super) enum Failure {
    /// This query or URL is refused, so no other way is asked.
    Refused(Error),
    EveryWayFailed,
    OverLimit,
    Cancelled,
    TimedOut,
}

impl Task {
    /// The most that it may cost. Zero if there is no budget.
    pub(super) fn reservation(&self) -> Usd {
        let Some(left) = self.money else { return Usd::ZERO };
        self.serving.iter().map(|(_, way)| way.share_of(left, self.serving.ways.preset)).sum::<Usd>().min(left)
    }

    /// A cancel or a time-out lets the way that is at work say what it has spent.
    pub(super) async fn serve(self, cancellation: CancellationToken) -> Done {
        let stop = cancellation.child_token();
        let mut work = std::pin::pin!(self.try_ways(&stop));
        if let Ok(done) = tokio::time::timeout(self.timeout, &mut work).await {
            return done;
        }
        stop.cancel();
        let done = work.await;
        Done { result: done.result.map_err(|_| Failure::TimedOut), ..done }
    }

    async fn try_ways(&self, stop: &CancellationToken) -> Done {
        let (failures, record, charges) = Default::default();
        let mut done =
            Done { call: self.call.clone(), result: Err(Failure::EveryWayFailed), failures, record, charges };
        let preset = self.serving.ways.preset;
        for (via, way) in self.serving.iter() {
            if stop.is_cancelled() {
                return Done { result: Err(Failure::Cancelled), ..done };
            }
            let left = self.money.map(|money| money.saturating_sub(done.spent()));
            let share = left.map(|left| way.share_of(left, preset));
            if done.record.uses >= self.uses || share > left {
                done.result = Err(Failure::OverLimit);
                continue;
            }
            let attempt = match (way.check(), way) {
                (Err(error), _) => Attempt::failed(error),
                (_, Way::Service(service)) => service::call(&**service, self, stop).await,
                (_, Way::Borrowed(agent)) => borrowed::ask(agent, self, share, stop).await,
                (_, Way::Native | Way::Unfit(_)) => continue,
            };
            done.call.via = Some(via.into());
            if done.add(via, attempt, preset, stop.is_cancelled()) {
                break;
            }
        }
        done
    }
}

impl Done {
    /// Takes in what the way `via` did, and says whether that settles the call.
    fn add(&mut self, via: &str, attempt: Attempt, preset: Preset, is_stopped: bool) -> bool {
        let Attempt { result, origin, usage, cost, uses, unreported, run, is_final, is_over_budget } = attempt;
        if !usage.is_empty() || cost != Default::default() {
            self.charges.push(Charge { via: via.into(), origin, usage, cost });
        }
        self.record.uses = self.record.uses.saturating_add(uses);
        self.record.metered = if preset.family().is_metered() { self.record.uses } else { 0 };
        self.record.unreported += unreported;
        self.record.runs.extend(run);
        match result {
            Ok(findings) => self.result = Ok(Findings { via: via.into(), ..findings }),
            Err(_) if is_stopped => self.result = Err(Failure::Cancelled),
            Err(error) if is_final => self.result = Err(Failure::Refused(error)),
            Err(_) if is_over_budget => {
                self.result = Err(Failure::OverLimit);
                return false;
            }
            Err(error) => {
                self.failures.push((via.into(), error));
                return false;
            }
        }
        true
    }

    fn spent(&self) -> Usd {
        self.charges.iter().filter_map(|charge| charge.cost.usd).sum::<Usd>() + self.record.unreported
    }

    /// What the model is told of a failure.
    pub(super) fn explain(&self, failure: &Failure) -> (CallError, String) {
        let tool = &self.call.tool;
        match failure {
            Failure::Refused(error) => (CallError::Failed, format!("{error:#}")),
            Failure::EveryWayFailed => {
                let reasons = self.failures.iter().map(|(via, error)| format!("via {via}: {error:#}"));
                (CallError::Failed, format!("{tool} failed {}", Vec::from_iter(reasons).join("; ")))
            }
            Failure::OverLimit => {
                (CallError::Denied, format!("The limit on {tool} is reached. Answer with what you have."))
            }
            Failure::Cancelled => (CallError::Interrupted, "The call was stopped: the turn was cancelled.".into()),
            Failure::TimedOut => (CallError::Timeout, "The tool timed out.".into()),
        }
    }

    /// The event that ends the call.
    pub(super) fn completed(&self) -> CallCompleted {
        let end = match self.result.as_ref().map_err(|failure| self.explain(failure)) {
            Ok(findings) => self.call.completed(findings.to_json(), None),
            Err((kind, why)) => self.call.completed(Json::string(&why), Some(kind)),
        };
        let (charges, has_spent) = (|| self.charges.iter(), !self.charges.is_empty());
        CallCompleted {
            usage: has_spent.then(|| charges().map(|charge| &charge.usage).sum()),
            cost: has_spent.then(|| charges().map(|charge| &charge.cost).sum()),
            charges: if charges().any(|charge| charge.origin.is_some()) { self.charges.clone() } else { Vec::new() },
            ..end
        }
    }
}
