//! One request as a service: an encoded request goes in, and the response's pieces and its price come out.
//!
//! It knows nothing of sessions or turns, stores nothing, and never retries.

use std::{borrow::Cow, collections::BTreeMap};

use http::Request;

use super::{
    Failure, Link,
    middleware::Delivery,
    reading::Reading,
    run::{Run, RunState},
};
use crate::{
    cost::{Bill, Cost, CostParts, Rates},
    json::{Json, RequestBody},
    message::Usage,
    wire::{Draft, Family, Setting, background::BackgroundApi},
};

/// How a partial cost names an attempt that may have been billed.
pub(crate) const BROKEN_OFF: &str = "an attempt that broke off";

/// Call [`send`](Self::send), then [`advance`](Self::advance) until it gives `false`, taking the draft's pieces after
/// each call. Then ask for the [`bill`](Self::bill), or after a failure for the [`partial_bill`](Self::partial_bill).
pub(crate) struct Exchange<'a> {
    link: &'a Link,
    rates: Rates,
    reading: Option<Reading<'a>>,
    /// Only if the request runs in the background.
    run: Option<Run<'a>>,
    /// The response so far.
    pub(crate) draft: Draft,
    delivery: Delivery,
    /// For each provider tool with a fee, the fee's name and the uses that its finished calls came to.
    finished: BTreeMap<String, (String, u64)>,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(link: &'a Link, rates: Rates, setting: Setting) -> Self {
        Self {
            link,
            rates,
            reading: None,
            run: None,
            draft: Draft::new(setting),
            delivery: Delivery::Sent,
            finished: BTreeMap::new(),
        }
    }

    /// Sends a request from [`Link::encode`] through the model's middleware, and waits for the response to begin.
    pub(crate) async fn send(&mut self, request: Request<RequestBody>) -> Result<(), Failure> {
        let (reading, delivery) = Reading::open(self.link, request).await?;
        (self.reading, self.delivery) = (Some(reading), delivery);
        self.run.take_if(|_| delivery != Delivery::Sent);
        Ok(())
    }

    /// Says that the request with this `body` runs in the background. Call it before sending.
    pub(crate) fn expect_run(&mut self, api: &'static BackgroundApi, body: &RequestBody) {
        self.run = Some(Run::new(self.link, api, body));
    }

    /// In place of sending, reads the expected run from its start. An earlier attempt has started it and stored its `id`.
    pub(crate) fn attach(&mut self, id: &str, was_streamed: bool) {
        self.run.iter_mut().for_each(|run| run.attach(id, was_streamed));
        self.reading = Some(Reading::unconnected(self.link));
    }

    pub(crate) fn run_id(&self) -> Option<&str> {
        self.run.as_ref()?.id.as_deref()
    }

    /// `None` unless the request runs in the background.
    pub(crate) fn run_state(&self) -> Option<&RunState> {
        self.run.as_ref().map(|run| &run.state)
    }

    /// Sets whether the run's id is in a store, so that the run should go on if this is dropped. Gives the old value.
    pub(crate) fn set_run_stored(&mut self, is_stored: bool) -> bool {
        self.run.as_mut().is_some_and(|run| std::mem::replace(&mut run.is_stored, is_stored && run.id.is_some()))
    }

    /// Cancels the run, if one is running, and reads what it used. Call [`stop`](Self::stop) next.
    pub(crate) async fn cancel_run(&mut self) {
        if let (Some(reading), Some(run)) = (&mut self.reading, &mut self.run) {
            Box::pin(reading.cancel(run, &mut self.draft)).await;
        }
    }

    /// Whether middleware answered with nothing sent, so that nothing is billed.
    pub(crate) fn is_replayed(&self) -> bool {
        self.delivery == Delivery::Replayed
    }

    /// Reads the next chunk into the draft, and says whether there may be more. After `false` the draft is complete.
    pub(crate) async fn advance(&mut self) -> Result<bool, Failure> {
        let reading = self.reading.as_mut().expect("the request has been sent");
        let has_more = reading.advance(self.run.as_mut(), &mut self.draft).await;
        if !matches!(has_more, Ok(true)) {
            self.reading = None;
        }
        has_more
    }

    /// Closes the connection, and says whether the response was complete all the same.
    pub(crate) fn stop(&mut self) -> bool {
        self.reading.take().is_some_and(|reading| reading.stop(&mut self.draft))
    }

    /// What the whole response used and cost.
    pub(crate) fn bill(&self) -> (Usage, Cost) {
        match self.delivery {
            Delivery::Sent => {}
            Delivery::Replayed => {
                let usage = Usage { input_tokens: Some(0), output_tokens: Some(0), ..Usage::default() };
                return (usage, Cost::estimated(CostParts::default()));
            }
            Delivery::Replaced => return (Usage::default(), Cost::unknown("a response that middleware replaced")),
        }
        let Draft { usage, stated_cost, fees, context_tokens, uncounted, bill_details, .. } = &self.draft;
        // A bill that lists its model calls names the model of each.
        let rates = if bill_details.calls.is_empty() { self.rates() } else { Cow::Borrowed(&self.rates) };
        let cost = rates.price(&Bill {
            usage,
            stated: *stated_cost,
            kinds: fees,
            context_tokens: *context_tokens,
            missing: uncounted,
            details: bill_details,
        });
        (usage.clone(), cost)
    }

    /// What a response that did not reach its end had reported using, and its cost if it may have been billed.
    pub(crate) fn partial_bill(&mut self, failure: &Failure) -> (Option<Usage>, Option<Cost>) {
        if self.is_replayed() {
            return (None, None);
        }
        // Most providers count hosted calls only at the end of a response, but bill each one that ran.
        for (tool, (fee, uses)) in std::mem::take(&mut self.finished) {
            let counted = self.draft.usage.server_tool_requests.entry(tool.clone()).or_default();
            *counted = uses.max(*counted);
            self.draft.fees.entry(tool).or_insert(fee);
        }
        let (usage, known) = (!self.draft.usage.is_empty()).then(|| self.bill()).unzip();
        let has_ended = matches!(self.run_state(), Some(RunState::Cancelled | RunState::Ended));
        if has_ended && self.draft.has_final_usage {
            return (usage, known);
        }
        let has_output = usage.is_some() || !self.draft.hosted_calls.is_empty() || !self.draft.text.is_empty();
        let may_be_billed = failure.may_have_run || has_output;
        (usage, may_be_billed.then(|| known.into_iter().chain([Cost::unknown(BROKEN_OFF)]).sum()))
    }

    /// Counts a finished call of the provider tool `tool`. Returns its share of the bill, where the call alone tells.
    pub(crate) fn bill_call(&mut self, tool: &str, input: &Json, is_error: bool) -> (Option<Usage>, Option<Cost>) {
        let declared = self.draft.tool_set().provider_tools.iter().find(|declared| declared.name == tool);
        let Some(declared) = declared.filter(|_| self.delivery == Delivery::Sent) else { return (None, None) };
        let uses = self.link.wire().billed(self.draft.model(), declared, input, is_error);
        if declared.family.is_metered() {
            let (_, total) = self.finished.entry(tool.into()).or_insert_with(|| (declared.fee().into(), 0));
            *total += uses.unwrap_or(u64::from(!is_error));
        }
        let usage = uses.map(|uses| Usage { server_tool_requests: [(tool.into(), uses)].into(), ..Usage::default() });
        (usage, uses.filter(|uses| *uses > 0).map(|uses| self.rates().price_tool(tool, declared.fee(), uses)))
    }

    /// Counts a finished call of a tool that the request no longer declares, by the `usage` that was logged for it.
    pub(crate) fn bill_undeclared(&mut self, usage: &Usage) {
        for (tool, uses) in &usage.server_tool_requests {
            self.finished.entry(tool.clone()).or_insert_with(|| (tool.clone(), 0)).1 += uses;
        }
    }

    /// The uses that count towards `maxServerToolRequests`: those that the response counts, else those that were seen.
    pub(crate) fn metered(&self) -> u64 {
        let family = |name: &str| {
            let declared = self.draft.tool_set().provider_tools.iter().find(|declared| declared.name == name);
            declared.map_or_else(|| Family::of(name), |declared| declared.family)
        };
        let counted = self.draft.usage.server_tool_requests.iter().filter(|(name, _)| family(name).is_metered());
        counted.map(|(_, uses)| *uses).reduce(u64::saturating_add).unwrap_or_else(|| self.metered_calls())
    }

    /// How many calls of metered tools were seen to start.
    pub(crate) fn metered_calls(&self) -> u64 {
        self.draft.hosted_calls.iter().filter(|family| family.is_metered()).count() as u64
    }

    /// The prices of the model that answered, if it is another than was asked for and they are known.
    fn rates(&self) -> Cow<'_, Rates> {
        let served = self.draft.model();
        let other = (served != self.link.origin.model).then(|| self.rates.for_model(served));
        other.filter(Rates::is_priced).map_or(Cow::Borrowed(&self.rates), Cow::Owned)
    }
}
