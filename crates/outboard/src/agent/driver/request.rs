//! Prepares one attempt: the tools on offer, the turns that fit, the uploads, and the history.

use std::{borrow::Cow, sync::Arc};

use super::Driver;
use crate::{
    Json, Result,
    agent::{Rung, limits::Terms, rung::Connection},
    conversation::Rope,
    event::Problem,
    model::Failure,
    session::{Asked, Plan, Record, Repair, Target, Upload, Weights, plan},
    wire::{Intake, Message, Offer, Part, Prompt},
};

/// Old turns are left out once the history takes this share of the context, until it takes the lower one.
/// The gap keeps the prompt's start the same, and so cached, for many turns.
const TRIM_ABOVE: f64 = 0.9;
pub(super) const TRIM_TO: f64 = 0.6;

/// One attempt, as far as it has been prepared.
pub(super) struct Request<'a> {
    pub(super) place: usize,
    pub(super) rung: &'a Rung,
    pub(super) connection: &'a Connection,
    pub(super) aside: Option<&'a Json>,
    pub(super) terms: Terms,
    pub(super) asked: Asked,
    /// What was sent, once it has been.
    pub(super) body: Rope,
    pub(super) has_native_blocks: bool,
}

impl Request<'_> {
    /// The names of the provider tools in it.
    pub(super) fn declared(&self) -> Vec<String> {
        self.terms.offer.entries.iter().map(|entry| entry.name.clone()).collect()
    }
}

impl<'a> Driver<'a> {
    pub(super) fn request<'r>(
        &mut self,
        place: usize,
        connection: &'r Connection,
        aside: Option<&'r Json>,
    ) -> Request<'r>
    where
        'a: 'r,
    {
        let (agent, turn) = (&self.agent.0, self.journal.turn());
        let (rung, origin) = (&agent.rungs[place], &connection.link.origin);
        let mut offer = if aside.is_some() { Arc::default() } else { connection.offer.clone() };
        for (_, name) in self.rejected.iter().filter(|(rejecter, _)| *rejecter == place) {
            Arc::<Offer>::make_mut(&mut offer).entries.retain(|entry| entry.name != *name);
        }
        let is_signed =
            rung.row.wire.traits().binds_reasoning && self.journal.state().realm(&origin.realm).has_reasoning;
        let previous = turn.spoken().rfind(|step| step.reply.origin.realm == origin.realm);
        let frozen = previous.filter(|_| is_signed || !turn.open().is_empty()).map(|step| &step.reply.asked.caps);
        let terms = agent.limits.terms(turn, rung, offer, frozen);

        if !terms.spent.is_empty() {
            let message =
                format!("the turn's limits leave no use of {}, so the model answers without", terms.spent.join(", "));
            self.notice(format!("{} spent", turn.number), Problem::LimitReached, message, terms.spent.clone());
        }
        let has_pdf = || self.journal.state().turns.iter().flat_map(|it| &it.attachments).any(|it| it.file.is_pdf());
        let combines = |schema| rung.row.wire.combines_schema(rung.model.name(), schema, &terms.offer, has_pdf());
        let typed = aside.is_some() || agent.output.as_ref().is_some_and(|schema| combines(&schema.json));
        let (tools, caps) = (terms.offer.fingerprint(), terms.caps.clone());
        let asked = Asked { tools, caps, typed, aside: aside.is_some(), ..Asked::default() };
        let mut request =
            Request { place, rung, connection, aside, terms, asked, body: Rope::default(), has_native_blocks: false };
        request.asked.weight = self.fit(&request);
        request
    }

    pub(super) fn weights(&self, request: &Request<'_>) -> Weights {
        let rereads_blocks = request.rung.row.wire.traits().rereads_blocks;
        Weights::new(self.journal.state(), self.first_turn(request), &request.connection.link.origin, rereads_blocks)
    }

    fn first_turn(&self, request: &Request<'_>) -> u64 {
        self.journal.state().trims.get(&request.rung.model.to_string()).copied().unwrap_or(1)
    }

    /// Leaves old turns out if the history has outgrown the model, and returns the weight of what is left.
    fn fit(&mut self, request: &Request<'_>) -> u64 {
        let (model, weights) = (&request.rung.model, self.weights(request));
        let tokens = weights.tokens(self.journal.state(), &request.connection.link.origin);
        let listed = || request.rung.tariff().context_window();
        let window = model.context_window.or_else(listed).filter(|&window| tokens as f64 > window as f64 * TRIM_ABOVE);
        let Some((window, from)) = window.and_then(|it| Some((it, weights.cut(it as f64 * TRIM_TO / tokens as f64)?)))
        else {
            return weights.total();
        };
        let message =
            format!("turns before turn {from} are left out, to fit the {window} tokens that {model} can read");
        let repair = Repair::Trim { model: model.to_string(), from };
        self.report(Problem::HistoryRepaired, message, Vec::new(), false, Some(Record::Repair(repair)));
        self.weights(request).total()
    }

    /// Gives the provider's sandbox the files that it may lack, and adds them to `uploads`.
    ///
    /// A fresh container gets only the files on the message that opens the turn, so earlier ones go there again.
    pub(super) async fn upload(&self, request: &Request<'_>, uploads: &mut Vec<Upload>) -> Result<(), Failure> {
        let (state, current, link) = (self.journal.state(), self.journal.turn(), &request.connection.link);
        let realm = &link.origin.realm;
        let has_container = state.realm(realm).container.is_some();
        for turn in &state.turns {
            for (index, attached) in turn.attachments.iter().enumerate() {
                let Intake::Upload { path, fields } = link.wire().takes(&attached.file, &request.terms.offer) else {
                    continue;
                };
                let file = (turn.number, index);
                let is_this = |upload: &&Upload| upload.realm == *realm && upload.file == file;
                let known = state.turns.iter().flat_map(|turn| &turn.uploads).find(is_this);
                let id = match known {
                    Some(_) if has_container || current.uploads.iter().any(|upload| is_this(&upload)) => continue,
                    Some(known) => known.id.clone(),
                    None => link.upload(path, fields, &attached.file).await?,
                };
                uploads.push(Upload { realm: realm.clone(), file, id });
            }
        }
        Ok(())
    }

    /// Encodes the request, and reports what had to be left out of it.
    pub(super) fn encode(&mut self, request: &mut Request<'_>) -> Result<http::Request<Rope>> {
        let Request { rung: Rung { model, .. }, connection: Connection { link, .. }, terms, aside, .. } = &*request;
        let (agent, state, realm) = (&self.agent.0, self.journal.state(), &*link.origin.realm);
        let (system, offer, from) = (agent.system.as_deref(), &*terms.offer, self.first_turn(request));
        let target = Target { wire: link.wire(), realm, system, offer, from, aside: aside.is_some() };
        let Plan { mut messages, open, prefix, retold, unbound } = plan(state, &target);
        messages.extend(aside.map(|text| Message::User(vec![Part::Text(Cow::Borrowed(text))])));
        let has_native_blocks = messages.iter().any(|message| matches!(message, Message::Native(_)));

        let prompt = Prompt {
            model: model.name(),
            system,
            messages,
            offer,
            stream: model.streaming,
            cache: model.cache.unwrap_or(true) && aside.is_none(),
            max_tokens: terms.max_tokens.or(model.max_tokens),
            max_tool_calls: terms.max_tool_calls,
            forbid_tools: terms.forbid_tools,
            container: state.realm(realm).container.as_deref().filter(|_| aside.is_none()),
            is_sandboxed: state.realm(realm).sandboxed == Some(request.asked.tools),
            schema: agent.output.as_ref().filter(|_| request.asked.typed).map(|schema| &schema.json),
            context_window: request.rung.context_window(),
            body: None,
        };
        let encoded = link.encode(&prompt, terms.max_tokens.or(terms.max_tool_calls).is_some());
        let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect::<Vec<_>>();
        let (open, retold) = (owned(open), owned(retold));

        self.interrupt_hosted("it could not be sent back to its provider", |call| !open.contains(&call.id));
        if !retold.is_empty() {
            let message = format!("earlier hosted results go to {model} as text, not in their own form");
            self.notice("not replayed".into(), Problem::NotReplayed, message, retold);
        }
        if let Some(latest) = unbound {
            let message = "earlier thinking is left out, because the prompt that it was signed over has changed".into();
            self.notice(format!("unbound {latest}"), Problem::HistoryRepaired, message, Vec::new());
        }
        let encoded = encoded?;
        (request.asked.prefix, request.has_native_blocks, request.body) =
            (prefix, has_native_blocks, encoded.body().clone());
        Ok(encoded)
    }
}
