//! Prepares one attempt: the turns that fit, the tools in the request, the caps, and the history.

use std::{borrow::Cow, sync::Arc};

use jiff::Timestamp;

use super::{Driver, Halt, forwarded_caps::capped_body, output_cap::OutputCap, proxy::ForwardSize};
use crate::{
    agent::{
        Candidate,
        candidate::Connection,
        limits::{Budget, PreviousCaps, PromptSize, Terms, lower_own_caps},
        trials::Unproven,
    },
    cost::Usd,
    error::Result,
    event::Problem,
    history::{Asked, History, Plan, Position, Record, Repair, Selection, Step, Target, Weights, plan},
    json::{Json, RequestBody},
    message::BlockRole,
    spending::Need,
    wire::{BodyCaps, Message, Part, Prompt, ToolSet, max_output_tokens},
};

/// Old turns are left out once the history takes this share of the context, until it takes the lower one.
/// The gap keeps the prompt's start the same, and so cached, for many turns.
pub(super) const TRIM_ABOVE: f64 = 0.9;
const TRIM_TO: f64 = 0.6;

/// One attempt, as far as it has been prepared. Nothing in it is stored until the provider has accepted it.
pub(super) struct Request<'a> {
    pub(super) candidate: &'a Candidate,
    pub(super) connection: &'a Connection,
    pub(super) output_request: Option<&'a Json>,
    pub(super) selection: Selection,
    /// The repairs that it tries, and what the provider said to call for them.
    trial: Vec<Repair>,
    pub(super) refusal: Option<String>,
    /// The repairs that make it fit the context or the budget.
    pub(super) fitted: Vec<Repair>,
    /// The size of its prompt, and what that was before it was fitted to the context.
    pub(super) tokens: u64,
    pub(super) untrimmed_tokens: u64,
    pub(super) terms: Terms,
    pub(super) budget: Option<Budget>,
    pub(super) output_cap: OutputCap,
    pub(super) asked: Asked,
    /// What was sent, once it has been.
    pub(super) body: RequestBody,
    losses: Losses,
}

/// What the plan of a request had to leave out or put into words. See [`Plan`].
#[derive(Default)]
struct Losses {
    /// The open hosted calls that were not sent back.
    calls: Vec<String>,
    as_text: Vec<String>,
    dropped_reasoning: Option<u64>,
}

impl Request<'_> {
    /// The names of the provider tools in it.
    pub(super) fn declared(&self) -> Vec<String> {
        self.terms.tool_set.provider_tools.iter().map(|provider_tool| provider_tool.name.clone()).collect()
    }

    fn forbids_tools(&self) -> bool {
        self.terms.forbid_tools || self.candidate.settings.forbids_tools
    }
}

impl<'a> Driver<'a> {
    /// The request for the model at `place`, with the repairs of a `trial`. Fails if `money` cannot pay for it.
    pub(super) fn request<'r>(
        &self,
        place: usize,
        connection: &'r Connection,
        output_request: Option<&'r Json>,
        trial: Vec<Repair>,
        money: Option<Usd>,
    ) -> Result<Request<'r>, Halt>
    where
        'a: 'r,
    {
        let (agent, history) = (&self.agent.0, self.journal.history());
        let mut tool_set = if output_request.is_some() { Arc::default() } else { connection.tool_set.clone() };
        for (_, name) in self.rejected.iter().filter(|(rejecter, _)| *rejecter == place) {
            Arc::<ToolSet>::make_mut(&mut tool_set).provider_tools.retain(|provider_tool| provider_tool.name != *name);
        }
        let mut selection = Selection::new(history, &connection.link.origin, Timestamp::now());
        trial.iter().for_each(|repair| selection.try_repair(history, repair));
        let (candidate, terms) = (self.candidate(place), Terms { tool_set, ..Terms::default() });
        let (refusal, fitted, budget, output_cap, asked, body, losses) = Default::default();
        let mut request = Request {
            candidate,
            connection,
            output_request,
            selection,
            trial,
            refusal,
            fitted,
            tokens: 0,
            untrimmed_tokens: 0,
            terms,
            budget,
            output_cap,
            asked,
            body,
            losses,
        };

        let suspects = Unproven::find(history, &request.selection).before_policy_refusal(history);
        self.fit(&mut request, suspects);
        self.fit_context(&mut request);
        money.into_iter().try_for_each(|money| self.fit_budget(&mut request, money))?;
        self.cap_tools(&mut request);
        request.output_cap = OutputCap::new(
            request.candidate,
            self.body_caps(&request),
            &request.selection,
            request.budget.as_ref(),
            request.tokens,
        );
        if request.output_cap.is_too_low {
            return Err(Halt::Limit(agent.limits.cost_reached(self.journal.turn())));
        }

        let combines = |schema| candidate.combines_schema(schema, &request.terms.tool_set, history);
        request.asked = Asked {
            typed: output_request.is_some() || agent.output.as_ref().is_some_and(|schema| combines(&schema.json)),
            for_output: output_request.is_some(),
            tools: request.terms.tool_set.fingerprint(),
            caps: request.terms.caps.clone(),
            is_capped_by_budget: request.output_cap.is_set_by_budget,
            ..request.asked
        };
        Ok(request)
    }

    pub(super) fn report_spent_tools(&mut self, spent: &[String]) {
        if !spent.is_empty() {
            let message =
                format!("the turn's limits leave no use of {}, so the model answers without", spent.join(", "));
            self.notice(format!("{} spent", self.journal.turn().id), Problem::LimitReached, message, spent.to_vec());
        }
    }

    pub(super) fn weights(&self, request: &Request<'_>) -> Weights {
        Weights::new(self.journal.history(), &request.selection, request.candidate.spec.wire, &request.terms.tool_set)
    }

    /// Adds `repairs` to the request, and says whether there were any.
    fn fit(&self, request: &mut Request<'_>, repairs: impl IntoIterator<Item = Repair>) -> bool {
        let before = request.fitted.len();
        for repair in repairs {
            request.selection.try_repair(self.journal.history(), &repair);
            request.fitted.push(repair);
        }
        request.fitted.len() > before
    }

    /// Leaves turns out if the history has outgrown the model, and counts the tokens of what is left.
    ///
    /// A gateway's client does that itself, once the provider has refused the request.
    fn fit_context(&self, request: &mut Request<'_>) {
        let (history, candidate) = (self.journal.history(), request.candidate);
        let window = candidate.context_window().unwrap_or(u64::MAX) as f64;
        let mut has_cut = false;
        loop {
            let weights = self.weights(request);
            let tokens = weights.tokens(history, &request.selection);
            (request.asked.weight, request.tokens) = (weights.total(), tokens);
            request.untrimmed_tokens = request.untrimmed_tokens.max(tokens);
            if has_cut || tokens as f64 <= window * TRIM_ABOVE || self.proxy.is_some() {
                return;
            }
            let unanswered = Unproven::find(history, &request.selection).heavy(&weights);
            if !self.fit(request, unanswered) {
                let (model, from) = (request.selection.model.clone(), weights.cut(window * TRIM_TO / tokens as f64));
                self.fit(request, from.map(|from| Repair::Trim { model, from }));
                has_cut = true;
            }
        }
    }

    /// Pays for the prompt. What was too expensive for an earlier turn is left out if it is still too expensive.
    fn fit_budget(&self, request: &mut Request<'_>, left: Usd) -> Result<(), Halt> {
        let (agent, history, turn) = (&self.agent.0, self.journal.history(), self.journal.turn());
        loop {
            let (mut budget, size) = self.budget(request, left);
            for call in turn.open().iter().filter_map(|call| call.started.as_ref()) {
                let provider_tools = request.terms.tool_set.provider_tools.iter();
                provider_tools
                    .filter(|provider_tool| provider_tool.name == call.tool)
                    .for_each(|provider_tool| budget.expect_call(provider_tool));
            }
            if budget.output_tokens() >= self.body_caps(request).lowest_legal() {
                (request.budget, request.asked.estimated_tokens) = (Some(budget), Some(size.estimated));
                return Ok(());
            }
            let unanswered = Unproven::find(history, &request.selection).all();
            if !self.fit(request, unanswered) {
                let (reached, input) = (agent.limits.cost_reached(turn), budget.input);
                return Err(Halt::Limit(format!(
                    "{reached}: ${left:.4} is left, which is too little for a request whose input can cost ${input:.4}"
                )));
            }
            request.asked.weight = self.weights(request).total();
        }
    }

    /// How `money` would be shared out for the request as it stands.
    fn budget(&self, request: &Request<'_>, money: Usd) -> (Budget, PromptSize) {
        let (agent, link, tool_set) = (&self.agent.0, &request.connection.link, &request.terms.tool_set);
        let (size, body, choices) = match self.sized_forward() {
            Some((body, size)) => (PromptSize::forwarded(size.prompt_tokens, tool_set), Some(body), size.choices),
            None => {
                let schema = agent.output.as_ref().map(|schema| schema.json.get());
                let (texts, known) = (agent.system.as_deref().into_iter().chain(schema), self.journal.history());
                let size = PromptSize::new(&self.plan(request).messages, texts, tool_set, (known, &link.origin));
                (size, link.body.as_ref().or(self.proxy.and_then(|it| it.extra_fields(&link.origin.wire))), 1)
            }
        };
        let budget = Budget::new(money, request.candidate.rates(), size.tokens, body);
        (if self.funds.is_some() { budget.shared(choices) } else { budget }, size)
    }

    /// What to ask of a shared budget for `request`, which is no more than the turn's own limit leaves.
    pub(super) fn need(&self, request: &Request<'_>) -> Need {
        let Candidate { model, spec, .. } = request.candidate;
        let cap = request.output_cap.tokens.unwrap_or_else(|| max_output_tokens(model.name()));
        let lowest = self.body_caps(request).or_thinking_of(request.candidate.settings.caps).lowest_legal();
        let need = self.budget(request, Usd::ZERO).0.need(&request.terms.tool_set, spec.wire, (lowest, cap));
        let own = self.agent.0.limits.money_left(self.journal.turn());
        Need::new(need.least, need.enough, own.map_or(need.most, |own| own.min(need.most)))
    }

    /// The caps in the user's `body`, or under a budget, those that a forwarded request was written with.
    fn body_caps(&self, request: &Request<'_>) -> BodyCaps {
        let own = request.connection.link.body_caps;
        let Some(clients) = self.sized_forward().map(|(body, _)| BodyCaps::read(body)) else { return own };
        BodyCaps { output: own.output.or(clients.output), ..own.or_thinking_of(clients) }
    }

    fn sized_forward(&self) -> Option<(&'a Json, &'a ForwardSize)> {
        let forward = self.proxy?.forward.as_ref()?;
        Some((&forward.body, forward.size.as_ref()?))
    }

    fn cap_tools(&self, request: &mut Request<'_>) {
        let (turn, wire, selection) = (self.journal.turn(), request.candidate.spec.wire, &request.selection);
        let is_signed = |step: &Step| selection.is_own(step) && step.roles().any(|role| *role == BlockRole::Reasoning);
        let previous = turn.steps_in_history().rfind(|step| selection.is_own(step)).map(|step| PreviousCaps {
            caps: &step.reply.asked.caps,
            are_relied_on: !turn.open().is_empty()
                || wire.traits().signs_reasoning_over_history && self.journal.history().steps().rev().any(is_signed),
        });
        let (limits, mut tool_set) = (&self.agent.0.limits, request.terms.tool_set.clone());
        let spent = lower_own_caps(turn, wire, &mut tool_set);
        request.terms = limits.terms(turn, wire, tool_set, previous, request.budget.as_mut());
        request.terms.spent.extend(spent);
        limits.withdraw_served(turn, request.candidate, previous, &mut request.terms);
    }

    fn plan<'p>(&'p self, request: &Request<'p>) -> Plan<'p> {
        let Request { candidate, selection, terms, output_request, .. } = request;
        let system = self.agent.0.system.as_deref();
        let target = Target {
            wire: candidate.spec.wire,
            selection,
            system,
            tool_set: &terms.tool_set,
            for_output: output_request.is_some(),
            forbids_tools: request.forbids_tools(),
            until: None,
        };
        let mut plan = plan(self.journal.history(), &target);
        plan.messages.extend(output_request.map(|text| Message::User(vec![Part::Text(Cow::Borrowed(text))])));
        plan
    }

    /// The messages before `until`, for the provider of `request` to compact.
    pub(super) fn plan_until<'h>(
        &self,
        history: &'h History,
        request: &Request<'_>,
        selection: &Selection,
        until: Position,
    ) -> Vec<Message<'h>> {
        let (wire, system, tool_set) =
            (request.candidate.spec.wire, self.agent.0.system.as_deref(), &request.connection.tool_set);
        plan(
            history,
            &Target { wire, selection, system, tool_set, for_output: false, forbids_tools: false, until: Some(until) },
        )
        .messages
    }

    pub(super) fn encode(&self, request: &mut Request<'_>) -> Result<http::Request<RequestBody>> {
        let Request { candidate: Candidate { model, .. }, connection, terms, output_request, output_cap, .. } =
            &*request;
        let agent = &self.agent.0;
        let Plan { messages, open, prefix, has_gap, as_text, dropped_reasoning } = self.plan(request);
        let container = request.selection.container(self.journal.history()).map(|step| &step.reply);
        let prompt = Prompt {
            model: model.name(),
            system: agent.system.as_deref(),
            messages,
            tool_set: &terms.tool_set,
            stream: model.streaming,
            cache: model.cache.unwrap_or(true) && output_request.is_none(),
            max_tokens: output_cap.to_send,
            max_tool_calls: terms.max_tool_calls,
            forbid_tools: request.forbids_tools(),
            settings: self.setting_fields(request),
            forces_call: self.forces_call(request),
            container: container.and_then(|reply| reply.container.as_deref()).filter(|_| output_request.is_none()),
            is_sandboxed: container.is_some_and(|reply| reply.asked.tools == request.asked.tools),
            schema: agent.output.as_ref().filter(|_| request.asked.typed).map(|schema| &schema.json),
            context_window: request.candidate.context_window(),
            body: connection.link.body.as_ref(),
            in_background: self.background_api(request).is_some(),
            compaction: None,
        };
        let link = &connection.link;
        let encoded = match self.proxy.map(|proxy| (proxy, &proxy.forward)) {
            Some((_, Some(forward))) => {
                let capped = capped_body(forward, output_cap, terms, connection);
                link.forward(&prompt, forward.path_suffix, &forward.headers, capped.as_ref().unwrap_or(&forward.body))
            }
            Some((proxy, None)) => link.encode(&prompt, output_cap.is_lowered, proxy.extra_fields(&link.origin.wire)),
            None => link.encode(&prompt, output_cap.is_lowered, None),
        }?;
        let calls = self.journal.turn().open().into_iter().map(|call| call.id.clone());
        let calls = calls.filter(|id| !open.contains(&&**id)).collect();
        let losses = Losses { calls, as_text: as_text.into_iter().map(str::to_owned).collect(), dropped_reasoning };
        (request.asked.prefix, request.asked.had_gap) = (prefix, has_gap);
        (request.losses, request.body) = (losses, encoded.body().clone());
        Ok(encoded)
    }

    /// The provider has accepted the request, so its repairs are stored, and what it lacked is reported.
    pub(super) fn keep_repairs(&mut self, request: &Request<'_>) {
        let (model, Losses { calls, as_text, dropped_reasoning }) = (&request.candidate.model, &request.losses);
        let said = request.refusal.as_deref().unwrap_or_default();
        let trial =
            request.trial.iter().map(|repair| (repair, format!("{model}: {repair}. The provider said: {said}")));
        let fitted = request
            .fitted
            .iter()
            .map(|repair| (repair, format!("{model}: {repair}, so that the request can be answered")));
        for (repair, message) in trial.chain(fitted) {
            let record = repair.lasts().then(|| Record::Repair(repair.clone()));
            self.log_error(Problem::HistoryRepaired, message, Vec::new(), false, record);
        }

        self.interrupt_hosted("it could not be sent back to its provider", |call| calls.contains(&call.id));
        if !as_text.is_empty() {
            let message = format!("earlier hosted results go to {model} as text, not in their own form");
            self.notice("not replayed".into(), Problem::NotReplayed, message, as_text.clone());
        }
        // Every summary has that effect, and has its own event.
        if let Some(latest) = dropped_reasoning.filter(|latest| !request.selection.is_summarised_after(*latest)) {
            let message = "earlier thinking is left out, because the prompt that it was signed over has changed".into();
            self.notice(format!("unbound {latest}"), Problem::HistoryRepaired, message, Vec::new());
        }
        let refused = self.journal.history().lasting_turns().rfind(|turn| turn.broke_policy);
        if let Some((id, number)) = refused.map(|turn| (turn.id, turn.number)) {
            let message = format!("turn {number} is left out, because it was refused on grounds of policy");
            self.notice(format!("policy {id}"), Problem::HistoryRepaired, message, Vec::new());
        }
    }
}
