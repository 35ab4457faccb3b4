//! Answers a request that has `background: true`. However it ends, a response is stored for its client to ask for.

use futures_util::future::join;
use outboard::Json;
use tokio_util::sync::CancellationToken;

use super::{
    job::{self, Job},
    state::{Answered, Exchange, Failed},
};
use crate::{
    answer::{Answer, Ending, Reason, add_cost},
    dialect::Shown,
    json::{Field, Node},
    memory::{NewAnswer, NewResponse, RunningRecords},
    models::Target,
    outlet,
    problem::{Kind, Problem, Result},
    responses::background,
};

impl Exchange<'_> {
    /// Fails only before any model is asked.
    pub(super) async fn answer_in_background(&mut self, tenant: &str, targets: &[Target]) -> Result<()> {
        let answer = Answer { created: self.blank.created, ..Answer::new(&self.blank.model) };
        let (id, is_streamed) = (self.blank.id("resp"), self.request.is_streamed);
        let records = RunningRecords::new(self.shared, tenant, &id);
        records.renew(&answer, is_streamed).await?;
        let (cancellation, done) = (CancellationToken::new(), CancellationToken::new());
        let (log, run) = Default::default();
        self.job = Some(Job { id, is_accepted: false, cancellation: cancellation.clone(), log, run });

        let asking = async {
            let _done = done.clone().drop_guard();
            self.ask(targets).await
        };
        let (outcome, ()) = join(asking, job::watch(&records, (&answer, is_streamed), &cancellation, &done)).await;
        let Some(job) = self.job.take().filter(|job| job.is_accepted) else {
            let _ = records.delete().await;
            self.end(tenant, outcome).await;
            return Ok(());
        };
        match self.store_job(tenant, job, outcome).await {
            Ok(()) => drop(records.delete().await),
            // Its record is no longer renewed, so a client will be told that it was lost.
            Err(error) => tracing::error!("a request that cost {} was not stored whole: {error:#}", self.cost),
        }
        if is_streamed {
            self.send().await;
        }
        Ok(())
    }

    /// Gives the client the response's id, if it runs in the background and that is still to do.
    pub(super) async fn accept_job(&mut self) {
        let Some(job) = self.job.as_mut().filter(|job| !job.is_accepted) else { return };
        let shown = Shown { answer: &self.blank, request: self.written };
        job.is_accepted = true;
        if self.request.is_streamed {
            job.log.open(&shown, &mut self.events);
            self.outlet.stream(self.events.take()).await;
        } else {
            self.outlet.respond(outlet::json(background::unfinished(&shown, "queued").to_json().get()));
        }
    }

    /// The last events of a stream are left to be sent.
    async fn store_job(
        &mut self,
        tenant: &str,
        mut job: Job,
        outcome: Result<Answered, Failed>,
    ) -> outboard::Result<()> {
        let mut answered = match outcome {
            Ok(answered) if answered.response.is_some() => answered,
            Ok(_) => {
                self.unanswered_job(&job, Some(&Problem::new(Kind::Unavailable, "the provider's response has no end")))
            }
            Err(_) if job.cancellation.is_cancelled() => self.unanswered_job(&job, None),
            Err(failed) => self.unanswered_job(&job, Some(&failed.problem)),
        };
        job.log.rewrite(&job.id, &mut self.events);
        if let Some(new) = &mut answered.response {
            let own_id = Field::root(&new.response).object().and_then(|it| it.text("id")).ok().map(String::from);
            new.provider_id = own_id.filter(|id| *id != job.id).or(new.provider_id.take());
            new.response = self.labelled(&new.response, &job.id);
            new.events = self.request.is_streamed.then_some(job.log.0);
        }
        self.store(tenant, Some(&mut answered)).await
    }

    /// The client gets no header with the cost, so a forwarded response needs it in its usage.
    fn labelled(&self, response: &Json, id: &str) -> Json {
        let mut response = Node::from(response);
        background::label(&mut response, id);
        let usage = response.get("usage").and_then(|usage| usage.fields().is_some().then_some(usage));
        usage.into_iter().for_each(|usage| add_cost(usage, &self.cost));
        response.to_json()
    }

    /// With no `problem`, it was cancelled.
    fn unanswered_job(&mut self, job: &Job, problem: Option<&Problem>) -> Answered {
        let shown = Shown { answer: &self.blank, request: self.written };
        let used = Ending { reason: Reason::Stop, usage: self.usage.clone(), cost: self.cost.clone() };
        let response = background::unanswered(&shown, problem, Some(&used)).to_json();
        background::write(&background::last_event(&response), &mut self.events);
        let (model, provider_id) = job.run.as_ref().map(|run| (run.model.clone(), run.id.clone())).unzip();
        let response = self.to_store(|| Some(response), model).map(|new| NewResponse { provider_id, ..new });
        Answered { answer: NewAnswer::default(), response, body: None }
    }
}
