//! What a client can do with a response by its id: read it, stream it again, cancel it and delete it.

use std::{sync::Arc, time::Duration};

use axum::response::Response;
use outboard::Json;
use tokio::time::{Instant, sleep};

use crate::{
    answer::Answer,
    dialect::Shown,
    events::Events,
    host::Caller,
    ids,
    json::{Field, Node, object},
    limits,
    memory::{RunningRecords, StoredResponses},
    outlet::{self, Outlet},
    problem::{Kind, Problem, Result, quote},
    responses::background,
    shared::Shared,
};

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// After this a cancel gives the response as it is, and still takes effect.
const CANCEL_WAIT: Duration = Duration::from_secs(30);

/// A response that a client names. It may be running on any replica.
pub(crate) struct Named {
    pub(crate) shared: Arc<Shared>,
    pub(crate) caller: Arc<dyn Caller>,
    pub(crate) id: String,
}

struct Found {
    response: Json,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running {
        is_streamed: bool,
    },
    /// Its process has died.
    Lost,
    Stored,
}

impl Named {
    pub(crate) async fn get(self, query: &str) -> Result<Response> {
        let parameter = |name: &str| query.split('&').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        let found = self.find().await?;
        if parameter("stream") != Some("true") {
            return Ok(outlet::json(found.response.get()));
        }
        let after = parameter("starting_after").map(str::parse::<usize>).transpose();
        let after = after.map_err(|_| Problem::about("starting_after".into(), "must be a sequence number"))?;
        let has_stream = match found.stage {
            Stage::Running { is_streamed } => is_streamed,
            Stage::Lost => true,
            Stage::Stored => self.responses().events(&self.id).await?.is_some(),
        };
        if !has_stream {
            return Err(Problem::about(
                "stream".into(),
                "needs a response that was made with `background` and `stream`",
            ));
        }
        let (outlet, response) = Outlet::new();
        tokio::spawn(self.stream(after.map_or(0, |after| after.saturating_add(1)), outlet));
        response.await.map_err(|_| Problem::new(Kind::Unavailable, "the gateway failed to answer"))
    }

    /// Waits until what it used is known. One that has ended is given as it is.
    pub(crate) async fn cancel(self) -> Result<Response> {
        let (mut found, began) = (self.find().await?, Instant::now());
        if Field::root(&found.response).object()?.flag("background")? != Some(true) {
            return Err(Problem::invalid("only a response that was made with `background` can be cancelled"));
        }
        if found.stage.is_running() {
            self.running().ask_to_cancel().await?;
            while found.stage.is_running() && began.elapsed() < CANCEL_WAIT {
                sleep(CHECK_EVERY).await;
                found = self.find().await?;
            }
            // It may have ended just before it was asked to.
            if found.stage == Stage::Stored {
                self.running().delete().await?;
            }
        }
        Ok(outlet::json(found.response.get()))
    }

    pub(crate) async fn delete(self) -> Result<Response> {
        match self.find().await?.stage {
            Stage::Running { .. } => return Err(Problem::invalid("the response is running: cancel it first")),
            Stage::Lost => self.running().delete().await?,
            Stage::Stored => self.responses().delete(&self.id).await?.ok_or_else(|| self.missing())?,
        }
        Ok(outlet::json(object! {"id": &self.id, "object": "response", "deleted": true}.to_json().get()))
    }

    /// Sends the events from the one at `first` on. They are stored when the response ends, so it waits for that.
    async fn stream(self, first: usize, mut outlet: Outlet) {
        let (mut events, mut last_sent) = (Events::default(), None::<Instant>);
        let mut revoked = self.caller.revoked();
        let found = loop {
            match self.find().await {
                Ok(found) if !found.stage.is_running() => break found,
                Err(problem) if !problem.kind.will_pass() => return,
                _ => {}
            }
            if last_sent.is_none_or(|sent| sent.elapsed() >= limits::SILENCE) {
                events.comment();
                outlet.stream(events.take()).await;
                last_sent = Some(Instant::now());
            }
            tokio::select! {
                () = sleep(CHECK_EVERY) => {}
                () = outlet.closed() => return,
                () = &mut revoked => return,
                () = self.shared.stopped.cancelled() => return,
            }
        };
        match self.responses().events(&self.id).await {
            Ok(Some(log)) => log.iter().skip(first).for_each(|event| background::write(event, &mut events)),
            _ => {
                let last = background::last_event(&found.response);
                let mut last = Node::from(&last);
                last.set("sequence_number", first as u64);
                background::write(&last.to_json(), &mut events);
            }
        }
        outlet.stream(events.take()).await;
    }

    /// A response is stored before its record of running is deleted, so the two are read in the other order.
    async fn find(&self) -> Result<Found> {
        let running = if ids::ours(&self.id).is_some() { self.running().read().await? } else { None };
        if let Some(response) = self.responses().get(&self.id).await? {
            return Ok(Found { response, stage: Stage::Stored });
        }
        let (running, id) = running.zip(ids::ours(&self.id)).ok_or_else(|| self.missing())?;
        let answer = Answer { id: id.into(), created: running.created, ..Answer::new(&running.model) };
        let no_fields = object! {}.to_json();
        let shown = Shown { answer: &answer, request: &Field::root(&no_fields).object()? };
        Ok(if running.is_lost() {
            let problem = Problem::new(Kind::Unavailable, "the gateway that was running it has stopped");
            Found { response: background::unanswered(&shown, Some(&problem), None).to_json(), stage: Stage::Lost }
        } else {
            let stage = Stage::Running { is_streamed: running.is_streamed };
            Found { response: background::unfinished(&shown, "in_progress").to_json(), stage }
        })
    }

    fn missing(&self) -> Problem {
        Problem::new(Kind::NoResponse, format!("there is no stored response {:?}", quote(&self.id)))
    }

    fn responses(&self) -> StoredResponses<'_> {
        StoredResponses::new(&self.shared, self.caller.tenant())
    }

    fn running(&self) -> RunningRecords<'_> {
        RunningRecords::new(&self.shared, self.caller.tenant(), &self.id)
    }
}

impl Stage {
    fn is_running(self) -> bool {
        matches!(self, Self::Running { .. })
    }
}
