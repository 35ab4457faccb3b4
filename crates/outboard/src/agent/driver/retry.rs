//! Asks one model until it answers: again after an error that will pass, and with less history after a refusal.

use std::{sync::Arc, time::Duration};

use super::{
    Driver, Halt,
    attempt_end::Broken,
    fallback::{ModelFailure, Sequel},
    proxy::suits_client,
    rejected_tool::{refused_native_way, refused_tool},
    request::Request,
    waits::Waits,
};
use crate::{
    agent::{
        Refusal,
        candidate::Connection,
        trials::{Refused, Trials, is_over_whole_rate_limit},
    },
    error::{Error, ErrorKind},
    event::{Next, Problem},
    history::Repair,
    json::Json,
    model::Failure,
    text::Fingerprint,
    wire::Cause,
};

impl Driver<'_> {
    /// Returns why the model at `place` gave no response, if it gave none. `others` can be asked after it.
    pub(super) async fn try_model(
        &mut self,
        place: usize,
        mut next_connection: Arc<Connection>,
        others: &[usize],
        output_request: Option<&Json>,
    ) -> Result<Option<ModelFailure>, Halt> {
        let (mut waits, mut may_compact) = (Waits::new(&self.agent.0.candidates[place].model), true);
        let (mut trials, mut first_refusal, mut refused_bodies) = (Trials::default(), None::<Failure>, Vec::new());
        loop {
            let connection = &*next_connection.clone();
            let mut request = self.funded_request(place, connection, output_request, trials.repairs()).await?;
            if self.learn_context_size(&request).await? {
                continue;
            }
            if let Some(window) = (may_compact && !trials.have_begun()).then(|| self.crowded_window(&request)).flatten()
                && self.compact(&request, window).await?
            {
                may_compact = false;
                continue;
            }
            self.report_spent_tools(&request.terms.spent);
            request.refusal = first_refusal.as_ref().map(|first| first.message.clone());
            let Err(mut broken) = self.attempt(&mut request).await? else { return Ok(None) };
            let (failure, may_repeat) = (&broken.failure, broken.bars_repeat.is_none() && !self.has_sent());
            let may_change = may_repeat && !self.is_forwarded();

            if let Some(name) = self.rejected_setting(&request, failure).filter(|_| may_change) {
                let reason = failure.message.clone();
                self.fail(broken, Next::Retry, None);
                self.leave_setting_out(request.candidate, name, &reason);
                continue;
            }
            let giving_way = refused_native_way(&request, failure).filter(|_| may_change && !trials.have_begun());
            if let Some((name, next)) = giving_way.and_then(|name| Some((name, self.next_way(place, name)?)))
                && let Ok(connection) = next.connect()
            {
                let (model, said) = (&next.model, &failure.message);
                let message =
                    format!("{model}: its own {name} was rejected, so the next way is used. The provider said: {said}");
                self.fail(broken, Next::Retry, None);
                self.warn(Problem::ToolUnsupported, message, vec![name.into()]);
                self.rebound.push((place, next));
                next_connection = connection;
                continue;
            }
            if let Some(name) = refused_tool(&request, failure).filter(|_| may_change && !trials.have_begun()) {
                let model = &request.candidate.model;
                let message =
                    format!("{model}: {name} was rejected, so it is left out. The provider said: {}", failure.message);
                self.fail(broken, Next::Retry, None);
                self.warn(Problem::ToolUnsupported, message, vec![name.clone()]);
                self.rejected.push((place, name));
                continue;
            }
            if let Some(wait) = may_repeat.then(|| waits.after(failure, self.proxy.is_some())).flatten() {
                self.fail(broken, Next::Retry, None);
                self.wait(wait).await?;
                continue;
            }
            // No wait will ever let it through. A gateway has further models that we do not know of.
            if failure.cause == Cause::Transient
                && is_over_whole_rate_limit(&failure.message)
                && self.proxy.is_none()
                && self.none_can_serve(others)
            {
                broken.failure.cause = Cause::Overflow;
            }
            let failure = &broken.failure;
            if may_change && self.may_be_about_history(failure, others) {
                refused_bodies.push(Fingerprint::of(request.body.to_bytes()));
                let is_new = |repairs: Vec<Repair>| {
                    (self.proxy.is_none() || repairs.iter().all(|repair| suits_client(repair, &failure.cause)))
                        && !self
                            .would_send(place, connection, output_request, repairs)
                            .is_some_and(|it| refused_bodies.contains(&it))
                };
                let refused = self.refused(&request, failure);
                let window = self.overflowed_window(&request, &refused).filter(|_| !trials.have_begun());
                if trials.advance(&refused, is_new) {
                    first_refusal.get_or_insert_with(|| failure.clone());
                    self.fail(broken, Next::Retry, None);
                    if let Some(window) = window
                        && self.compact(&request, window).await?
                        && !self.failed_summaries.contains(&request.selection.model)
                    {
                        trials.start_over();
                    }
                    continue;
                }
            }
            return Ok(Some(self.give_up(&request, broken, first_refusal, others.is_empty())));
        }
    }

    /// Waits before a retry, with all so far stored and no money reserved.
    pub(super) async fn wait(&mut self, wait: Duration) -> Result<(), Halt> {
        self.settle().await;
        self.journal.commit().await?;
        self.cancellation.run_until_cancelled(tokio::time::sleep(wait)).await.ok_or(Halt::Cancelled)
    }

    fn has_sent(&self) -> bool {
        self.proxy.is_some_and(|proxy| proxy.has_sent())
    }

    /// A fingerprint of the body that a trial would have.
    fn would_send(
        &self,
        place: usize,
        connection: &Connection,
        output_request: Option<&Json>,
        trial: Vec<Repair>,
    ) -> Option<Fingerprint> {
        let mut request = self.request(place, connection, output_request, trial, self.money_left()).ok()?;
        Some(Fingerprint::of(self.encode(&mut request).ok()?.body().to_bytes()))
    }

    fn may_be_about_history(&self, failure: &Failure, others: &[usize]) -> bool {
        match failure.cause {
            Cause::Policy => false,
            Cause::Transient => failure.may_hide_refusal,
            // Another model is the surer way, so this is the last resort.
            Cause::CannotServe => failure.may_hide_refusal && self.none_can_serve(others),
            _ => true,
        }
    }

    fn none_can_serve(&self, others: &[usize]) -> bool {
        others.iter().all(|&other| self.preflight(self.candidate(other)).is_err())
    }

    fn refused<'r>(&'r self, request: &'r Request<'_>, failure: &'r Failure) -> Refused<'r> {
        let Request { selection, body, fitted, output_cap, .. } = request;
        let (history, weights) = (self.journal.history(), self.weights(request));
        let (output_cap, may_lack_room) = (output_cap.tokens, output_cap.may_lack_room);
        Refused { failure, history, selection, weights, body, fitted, output_cap, may_lack_room }
    }

    /// The last failure decides what follows. The user gets the first, since later ones were about our own trials.
    fn give_up(
        &mut self,
        request: &Request<'_>,
        broken: Broken,
        first: Option<Failure>,
        is_last: bool,
    ) -> ModelFailure {
        let sequel = match broken.failure.cause {
            Cause::Policy => Sequel::EndByPolicy,
            _ if broken.bars_repeat.is_some() || self.has_sent() => Sequel::End,
            Cause::Transient | Cause::Unrecognized => Sequel::NextModel,
            Cause::CannotServe => Sequel::NextModelWithNotice,
            _ => Sequel::End,
        };
        let failure = first.as_ref().filter(|_| sequel != Sequel::EndByPolicy).unwrap_or(&broken.failure);
        let (problem, tools) = match failure.kind {
            ErrorKind::Credentials => (Problem::MissingCredentials, Vec::new()),
            ErrorKind::Rejected => (Problem::RequestRejected, request.declared()),
            _ => (Problem::RequestFailed, Vec::new()),
        };
        let aftermath = broken.bars_repeat.map(|why| format!(" (not retried, because {why})")).unwrap_or_default();
        let id = failure.request_id.as_ref().map(|id| format!(" (request id {id})")).unwrap_or_default();
        let error = Error::new(failure.kind, format!("{}{id}{aftermath}", failure.message)).with_status(failure.status);

        let is_down = matches!(sequel, Sequel::NextModel | Sequel::NextModelWithNotice);
        self.proxy.iter().for_each(|proxy| proxy.set_refusal(Some(Refusal::new(failure, is_down))));
        let given_up = is_down.then(|| request.connection.link.origin.account_model());
        // What may be about this one request is no reason for other sessions to skip the model.
        let may_be_own = broken.failure.cause == Cause::CannotServe && broken.failure.may_hide_refusal;
        if let Some((cooldown, model)) = self.cooldown.filter(|_| !may_be_own).zip(given_up.clone()) {
            cooldown.begin(model);
        }
        self.fail(broken, if is_down && !is_last { Next::Fallback } else { Next::Stop }, given_up);
        ModelFailure { problem, error, tools, sequel }
    }
}
