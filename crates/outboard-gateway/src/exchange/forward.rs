//! Asks the client's own vendor, with nothing taken out in either direction.

use std::collections::HashMap;

use outboard::{
    Agent, EventKind, Json, ProviderTool, Report, Status,
    event::Next,
    proxy::{self, Batch, ClientOptions, Forward, ForwardSize, Frame, ProxyTurn},
};

use super::{
    job::ProviderRun,
    state::{Answered, Exchange, Failed, Relay, Sent},
};
use crate::{
    dialect::{Closing, Forwarding, Place},
    events::Events,
    json::{Field, Node},
    memory::{Answers, NewAnswer},
    problem::{Kind, Problem, Result},
    responses::catch_up::CatchUp,
    tokens,
};

/// Passes the provider's events on, and holds those that open and close the stream.
struct Frames<'a> {
    forwarding: &'a Forwarding,
    is_streamed: bool,
    /// Only for the stream of a background response.
    catch_up: Option<CatchUp>,
    /// The client's `previous_response_id`, where the provider knows that response by another id.
    previous_id: Option<Field<'a>>,
    /// The provider's id for its background run.
    run_id: Option<String>,
    held: Vec<Frame>,
    is_closing: bool,
}

impl Exchange<'_> {
    pub(super) async fn forward(&mut self, agent: &Agent) -> Result<Answered, Failed> {
        let provider = agent.model_facts().model.provider();
        let needs_inlined =
            self.previous.as_ref().is_none_or(|it| it.is_inlined && it.provider.as_deref() != Some(provider));
        let dropped = match needs_inlined {
            true => self.answers.dropped(self.shared, self.dialect, self.request).await?,
            false => HashMap::new(),
        };
        let container = self.answers.container();
        let whole = self.forwarded_body(agent, needs_inlined, &dropped, container)?;
        let outcome = self.forward_body(agent, whole.clone()).await;

        // A client may have left something out because it was refused before, and a container expires.
        let is_refused =
            outcome.as_ref().is_err_and(|it| matches!(it.problem.kind, Kind::Invalid | Kind::Overflow | Kind::NoModel));
        if is_refused && !self.sent.content {
            let as_sent = self.forwarded_body(agent, needs_inlined, &HashMap::new(), None)?;
            if as_sent != whole {
                return self.forward_body(agent, as_sent).await;
            }
        }
        outcome
    }

    /// Unless it `needs_inlined` items, the provider has all that the request refers to.
    fn forwarded_body(
        &self,
        agent: &Agent,
        needs_inlined: bool,
        dropped: &HashMap<usize, Vec<Json>>,
        container: Option<&str>,
    ) -> Result<Json> {
        let forwarding = &self.dialect.forwarding;
        let mut body = Node::from(if needs_inlined { self.request.body.field } else { self.written.field });
        if needs_inlined {
            self.previous.iter().for_each(|_| drop(body.take("previous_response_id")));
            if let Some(history) = Answers::forwarded(self.dialect, self.request, dropped)? {
                body.set(self.dialect.history_key, history);
            }
        }
        if let Some(id) = self.previous.as_ref().and_then(|it| it.provider_id.as_deref()).filter(|_| !needs_inlined) {
            body.set("previous_response_id", id);
        }
        (forwarding.complete)(self.request, container, &mut body);
        if let Some(most) = agent.model_facts().max_tokens {
            let key = self.cap_key();
            body.set(key, self.written.count(key)?.map_or(most, |asked| asked.min(most)));
        }
        Ok(body.to_json())
    }

    /// The body's key for the output cap.
    fn cap_key(&self) -> &'static str {
        let keys = self.dialect.forwarding.cap_keys;
        keys.iter().find(|key| self.written.get(key).is_some()).unwrap_or(&keys[0])
    }

    /// `None` unless the caller has a budget.
    fn size(&self, added_bytes: usize) -> Option<ForwardSize> {
        self.caller.payer().filter(|payer| payer.has_budget())?;
        let choices = self.written.count("n").ok().flatten().unwrap_or(1).max(1);
        let prompt_tokens = tokens::estimate(self.request, proxy::text_tokens) + added_bytes as u64 / 3;
        Some(ForwardSize { prompt_tokens, choices, cap_key: self.cap_key() })
    }

    async fn forward_body(&mut self, agent: &Agent, body: Json) -> Result<Answered, Failed> {
        let (dialect, hosted) = (self.dialect, &self.request.tools.hosted);
        let tools = hosted
            .iter()
            .filter_map(|tool| proxy::provider_tool(ProviderTool::new(tool.definition.to_json()).required(false)));
        let options = ClientOptions { tools: tools.map(Into::into).collect(), ..ClientOptions::default() };
        let reader = (!options.tools.is_empty()).then(|| agent.for_client(options).ok()).flatten();
        let agent = reader.as_ref().unwrap_or(agent);

        // The body is longer than the client's by whatever has been put back into it.
        let size = self.size(body.get().len().saturating_sub(self.request.body.field.raw().len()));
        let request =
            Forward { path_suffix: dialect.forwarding.path_suffix, headers: self.headers.clone(), body, size };
        let turn = ProxyTurn::forwarded(agent, request, &self.shared.cooldown);
        let (forwarding, is_streamed) = (&dialect.forwarding, self.request.is_streamed);
        let is_renamed = self.previous.as_ref().is_some_and(|previous| previous.provider_id.is_some());
        let mut frames = Frames {
            forwarding,
            is_streamed,
            catch_up: (self.request.is_background && is_streamed).then(CatchUp::default),
            previous_id: self.written.get("previous_response_id").filter(|_| is_renamed),
            run_id: None,
            held: Vec::new(),
            is_closing: false,
        };
        self.outlet.set_header("x-outboard-dropped", "");
        let ran = self.run(agent, turn, &mut frames).await;
        if let Some((job, id)) = self.job.as_mut().zip(frames.run_id) {
            job.run = Some(ProviderRun { model: agent.model_facts().model.to_string(), id });
        }

        let is_body = frames.held.iter().any(|frame| frame.name.is_none());
        let is_deliverable = if is_body { !self.outlet.is_streaming() } else { is_streamed };
        match ran {
            Ok(report) if report.status() == Status::Limit => {
                Err(Failed::for_good(Problem::new(Kind::Account, "the response was stopped, as the budget is spent")))
            }
            Ok(report) if is_deliverable => Ok(self.forwarded_answer(agent, &report, frames.held)),
            Ok(_) => {
                Err(Problem::new(Kind::Unavailable, "the provider did not answer in the form that was asked for")
                    .into())
            }
            Err(failed) => {
                let has_end = is_body || frames.held.iter().any(|frame| (forwarding.place)(frame) == Place::Last);
                Err(Failed { frames: if has_end && is_deliverable { frames.held } else { Vec::new() }, ..failed })
            }
        }
    }

    fn forwarded_answer(&mut self, agent: &Agent, report: &Report, closing: Vec<Frame>) -> Answered {
        let response = || {
            let last = closing
                .iter()
                .rfind(|frame| frame.name.is_none() || (self.dialect.forwarding.place)(frame) == Place::Last)?;
            let data = last.data.parse::<Json>().ok()?;
            if last.name.is_none() {
                Some(data)
            } else {
                Some(Field::root(&data).object().ok()?.get("response")?.to_json())
            }
        };
        let response = self.to_store(response, Some(agent.model_facts().model.to_string()));
        let response_id =
            response.as_ref().and_then(|it| Some(Field::root(&it.response).object().ok()?.text("id").ok()?.into()));

        let native = report.native();
        let entries =
            native.as_ref().map(|native| (self.dialect.forwarding.entries)(&native.blocks, &[])).unwrap_or_default();
        let (blocks, container) = native.map(|native| (native.blocks, native.container)).unwrap_or_default();
        self.provider_ids.extend::<Option<String>>(response_id);
        let messages =
            report.messages().into_iter().filter(|message| message.role == outboard::Role::Assistant).collect();
        let answer = NewAnswer { entries, messages, is_forwarded: true, container, call_ids: Vec::new() };
        Answered { answer, response, body: self.write_closing(closing, &blocks) }
    }

    /// Writes the frames that were held, or returns the body if the response is not streamed.
    pub(super) fn write_closing(&mut self, frames: Vec<Frame>, blocks: &[Json]) -> Option<String> {
        let closing = Closing { request: self.written, cost: &self.cost, blocks };
        let forwarding = &self.dialect.forwarding;
        for frame in frames {
            let Some(name) = &frame.name else { return Some(frame.data) };
            match (forwarding.place)(&frame) {
                Place::Opening | Place::Content => self.events.raw(name, &frame.data),
                _ => (forwarding.closing)(&frame, &closing).iter().for_each(|data| self.events.raw(name, data)),
            }
        }
        None
    }
}

impl Relay for Frames<'_> {
    fn write(&mut self, batch: Batch, sent: &mut Sent, events: &mut Events) -> bool {
        let mut may_fall_back = false;
        for event in &batch.events {
            match &event.kind {
                EventKind::RequestFailed(failed) if failed.next == Next::Stop => may_fall_back = !sent.content,
                EventKind::RequestFailed(_) => (self.held, self.is_closing) = (Vec::new(), false),
                EventKind::RequestAccepted(accepted) => self.run_id = Some(accepted.run_id.clone()),
                _ => {}
            }
        }
        let mut has_content = false;
        let frames = match &mut self.catch_up {
            Some(catch_up) => batch.frames.into_iter().flat_map(|frame| catch_up.frames(frame)).collect(),
            None => batch.frames,
        };
        for mut frame in frames {
            let place = (self.forwarding.place)(&frame);
            if let Some(id) = self.previous_id.filter(|_| place != Place::Content || frame.name.is_none()) {
                set_previous_id(&mut frame, id);
            }
            self.is_closing |= matches!(place, Place::Closing | Place::Last) || frame.name.is_none();
            let is_due = place == Place::Content || sent.content || has_content;
            self.held.push(frame);
            if is_due && self.is_streamed && !self.is_closing && !may_fall_back {
                sent.opening.get_or_insert_with(|| self.held[0].clone());
                self.held
                    .drain(..)
                    .for_each(|frame| events.raw(frame.name.as_deref().unwrap_or_default(), &frame.data));
                has_content = true;
            }
        }
        has_content
    }

    fn keep_alive(&mut self, sent: &mut Sent, events: &mut Events) {
        (self.forwarding.keep_alive)(sent.opening.is_some(), events);
    }
}

/// `frame` is a whole response, or an event that may hold one.
fn set_previous_id(frame: &mut Frame, id: Field<'_>) {
    let Ok(data) = frame.data.parse::<Json>() else { return };
    let mut changed = Node::from(&data);
    let response = if frame.name.is_some() { changed.get("response") } else { Some(&mut changed) };
    if let Some(response) = response {
        response.set("previous_response_id", id);
        frame.data = changed.to_json().get().into();
    }
}
