//! Answers one request: asks the models in turn, stores what came of it, and only then ends the response.

mod background;
mod forward;
mod job;
mod options;
mod state;
mod translate;

use std::sync::Arc;

use axum::http::HeaderMap;
use outboard::{Json, store::split_session_id};

use self::state::{Answered, Exchange, Failed};
use crate::{
    answer::{Answer, cost_status},
    dialect::{Dialect, Shown},
    host::Caller,
    json::Field,
    memory::{Answers, Recorder, StoredResponses, claim, refuse_others_ids},
    models::{Target, check_further_models},
    outlet::{self, Outlet},
    problem::Result,
    responses::RESPONSES,
    shared::Shared,
};

pub(crate) struct Asked {
    pub(crate) caller: Arc<dyn Caller>,
    /// Those that the client's own vendor gets.
    pub(crate) headers: HeaderMap,
    pub(crate) body: Json,
}

pub(crate) async fn answer(shared: &Shared, dialect: &'static Dialect, asked: Asked, mut outlet: Outlet) {
    if let Err(problem) = read_and_answer(shared, dialect, &asked, &mut outlet).await {
        outlet.respond(outlet::error(&dialect.errors, &problem));
    }
}

/// Fails only before any model is asked.
async fn read_and_answer(shared: &Shared, dialect: &'static Dialect, asked: &Asked, outlet: &mut Outlet) -> Result<()> {
    let Asked { caller, headers, body } = asked;
    let (caller, tenant) = (&**caller, caller.tenant());
    refuse_others_ids(shared, tenant, body).await?;
    let written = Field::root(body).object()?;
    let (inlined, previous) = match dialect.api == RESPONSES.api {
        true => StoredResponses::new(shared, tenant).inline(&written).await?,
        false => (None, None),
    };
    let mut request = (dialect.read)(inlined.as_ref().map_or(Ok(written.clone()), |body| Field::root(body).object())?)?;
    let targets = shared.models.find((&*shared.host, caller), dialect, &request).await?;
    check_further_models(caller, &targets[..], &written)?;
    let answers = Answers::recall(shared, tenant, &mut request).await?;

    let mut exchange = Exchange {
        recorder: Recorder::new(shared, caller, (&request, &answers), targets[0].agent.slug(), dialect.api),
        caller,
        blank: Answer::new(shared.models.name(&request)?),
        shared,
        dialect,
        request: &request,
        written: &written,
        headers,
        previous,
        answers: &answers,
        outlet,
        events: Default::default(),
        sent: Default::default(),
        has_asked: false,
        cost: Default::default(),
        usage: Default::default(),
        provider_ids: Default::default(),
        job: None,
    };
    if request.is_background && exchange.is_stored() {
        return exchange.answer_in_background(tenant, &targets).await;
    } else if request.is_background && !request.is_streamed {
        return Err(written.require("background")?.invalid("needs `stream`, since this response is not stored"));
    }
    let outcome = exchange.ask(&targets).await;
    exchange.end(tenant, outcome).await;
    Ok(())
}

impl Exchange<'_> {
    /// Models that failed a moment ago are asked last.
    async fn ask(&mut self, targets: &[Target]) -> Result<Answered, Failed> {
        let mut order = Vec::from_iter(targets);
        if order.len() > 1 {
            order.sort_by_cached_key(|target| target.agent.is_cooling(&self.shared.cooldown));
        }
        let mut reported = None::<Failed>;
        for target in order {
            let had_asked = std::mem::take(&mut self.has_asked);
            // Once the client has the start of a translated answer, a provider's own start cannot follow it.
            let outcome = match target.forwarding_agent(self.request).filter(|_| !self.sent.start) {
                Some(agent) => self.forward(agent).await,
                None => self.translate(&target.agent).await,
            };
            let was_asked = self.has_asked;
            self.has_asked |= had_asked;
            match outcome {
                Err(failed) if failed.allows_fallback && !self.sent.content => {
                    // That a model could not even be asked says less than what another one answered.
                    if was_asked || reported.is_none() {
                        reported = Some(failed);
                    }
                }
                outcome => return outcome,
            }
        }
        Err(reported.expect("there is at least one model"))
    }

    async fn end(&mut self, tenant: &str, mut outcome: Result<Answered, Failed>) {
        if self.has_asked {
            self.outlet
                .set_header("x-outboard-cost-usd", &self.cost.usd.map(|usd| usd.to_string()).unwrap_or_default());
            self.outlet.set_header("x-outboard-cost-status", cost_status(&self.cost));
            // The answer is paid for, so the client gets it even if it cannot be stored.
            if let Err(error) = self.store(tenant, outcome.as_mut().ok()).await {
                tracing::error!("a request that cost {} was not stored whole: {error:#}", self.cost);
            }
        }
        let body = match outcome {
            Ok(answered) => answered.body,
            Err(Failed { frames, .. }) if !frames.is_empty() => self.write_closing(frames, &[]),
            Err(Failed { problem, .. }) => {
                let errors = &self.dialect.errors;
                let needs_stream = self.request.is_streamed
                    && problem.original.is_none()
                    && (errors.needs_stream)(self.written, &problem);
                if !self.outlet.is_streaming() && !needs_stream {
                    return self.outlet.respond(outlet::error(errors, &problem));
                }
                let shown = Shown { answer: &self.blank, request: self.written };
                if !self.sent.start && self.sent.opening.is_none() {
                    (self.dialect.writer.start)(&shown, &mut self.events);
                }
                (errors.event)(&shown, self.sent.opening.as_ref(), &problem, &mut self.events);
                None
            }
        };
        match body {
            Some(body) => self.outlet.respond(outlet::json(body)),
            None => drop(self.send().await),
        }
    }

    async fn store(&mut self, tenant: &str, answered: Option<&mut Answered>) -> outboard::Result<()> {
        let (session, turn) = self.recorder.close().await?;
        self.outlet.set_header("x-outboard-session", split_session_id(&session).1);
        let mut records = Vec::from_iter(self.provider_ids.iter().map(|id| claim(tenant, id)));
        if let Some(Answered { answer, response, .. }) = answered {
            let responses = StoredResponses::new(self.shared, tenant);
            let stored =
                response.as_ref().map(|response| responses.records(response, self.request, self.answers, &session));
            let (of_response, input) = stored.unwrap_or_default();
            let asked = (self.dialect, self.written);
            records.extend(of_response);
            records.extend(self.answers.records(self.shared, asked, std::mem::take(answer), (&session, turn), input));
        }
        if records.is_empty() { Ok(()) } else { self.shared.records.put(records).await }
    }
}
