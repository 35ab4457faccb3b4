//! The Responses API's stored responses, which a later request can go on from or point into.

use axum::http::{HeaderMap, Method};
use outboard::{Json, proxy::Refusal};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    answers::{Answers, get, to_json},
    keys::Key,
};
use crate::{
    host::Record,
    ids,
    json::{Field, Node, Object, object},
    limits,
    problem::{Kind, Problem, Result},
    request::Request,
    shared::Shared,
};

/// The fields that a response repeats from its request, and that are long and seldom change.
const SETUP: [&str; 2] = ["instructions", "tools"];

/// It is stored, so a field may be added but never renamed.
#[derive(Serialize, Deserialize)]
struct Stored {
    /// Without its [`SETUP`].
    response: Json,
    /// The key of the record that has those fields.
    setup: String,
    /// The key of its request's last [`Segment`]. `None` if part of that history is only at the provider.
    input: Option<String>,
    /// The model whose provider has stored it too.
    model: Option<String>,
    /// That provider's id for it, if the client has another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    provider_id: Option<String>,
}

/// The items that a request added to an earlier one's input.
#[derive(Serialize, Deserialize)]
struct Segment {
    earlier: Option<String>,
    items: Vec<Json>,
}

/// What a request's `previous_response_id` names.
#[derive(Default)]
pub(crate) struct Previous {
    /// Its items are now at the start of the request's input.
    pub(crate) is_inlined: bool,
    /// The provider that has it too.
    pub(crate) provider: Option<String>,
    /// That provider's id for it, if the client has another.
    pub(crate) provider_id: Option<String>,
}

pub(crate) struct NewResponse {
    pub(crate) response: Json,
    /// The model that it was forwarded from.
    pub(crate) model: Option<String>,
    /// That provider's id for it, if the client has another.
    pub(crate) provider_id: Option<String>,
    /// Its stream, if the client may ask for that again.
    pub(crate) events: Option<Vec<Json>>,
    /// The request's input is all that came before.
    pub(crate) has_whole_input: bool,
}

/// One tenant's.
pub(crate) struct StoredResponses<'a> {
    shared: &'a Shared,
    tenant: &'a str,
}

impl<'a> StoredResponses<'a> {
    pub(crate) fn new(shared: &'a Shared, tenant: &'a str) -> Self {
        Self { shared, tenant }
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Option<Json>> {
        let Some(stored) = self.read::<Stored>(self.key(id)).await? else { return Ok(None) };
        let mut response = Node::from(&stored.response);
        self.read::<Json>(stored.setup).await?.into_iter().for_each(|setup| response.merge(setup.into()));
        Ok(Some(response.to_json()))
    }

    /// The events of a background response that was streamed.
    pub(crate) async fn events(&self, id: &str) -> Result<Option<Vec<Json>>> {
        self.read(self.events_key(id)).await
    }

    /// Deletes it at its provider too.
    pub(crate) async fn delete(&self, id: &str) -> Result<Option<()>> {
        let Some(stored) = self.read::<Stored>(self.key(id)).await? else { return Ok(None) };
        let theirs = stored.provider_id.as_deref().unwrap_or(id);
        if let Some(model) =
            stored.model.filter(|_| theirs.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)))
        {
            let agent = self.shared.models.plain(&*self.shared.host, &model)?;
            match agent.ask_provider(Method::DELETE, &format!("/responses/{theirs}"), &HeaderMap::new(), None).await {
                Err(error) if error.status() != Some(404) => {
                    return Err(Problem::of_turn(&error, Refusal::of(&error), true));
                }
                _ => {}
            }
        }
        self.shared.records.delete(&self.events_key(id)).await?;
        Ok(Some(self.shared.records.delete(&self.key(id)).await?))
    }

    /// `body` with the items that it only refers to put into its input. `None` if it refers to none that we have.
    pub(crate) async fn inline(&self, body: &Object<'_>) -> Result<(Option<Json>, Option<Previous>)> {
        let (mut earlier, mut previous) = (Vec::new(), None);
        if let Some(id) = body.string("previous_response_id")? {
            let stored = self.read::<Stored>(self.key(&id)).await?;
            let items = if let Some(stored) = &stored { self.history(stored).await? } else { None };
            // A provider need not go on from a run that it never finished.
            let stored = stored.filter(|stored| items.is_none() || !is_unanswered(stored));
            let provider_id = stored.as_ref().and_then(|stored| stored.provider_id.clone());
            let provider = stored.and_then(|stored| Some(stored.model?.split_once('/')?.0.to_owned()));
            previous = Some(Previous { is_inlined: items.is_some(), provider, provider_id });
            earlier = items.unwrap_or_default();
        }
        let (mut items, mut is_changed) = (Vec::from_iter(earlier.iter().map(Node::from)), !earlier.is_empty());
        match body.get("input") {
            Some(text) if text.is_string() => items.push(user_message(text)),
            Some(list) if is_changed || list.is_list() && list.raw().contains(ids::MARK) => {
                for item in list.list()? {
                    let referred = self.referred(item).await?;
                    is_changed |= referred.is_some();
                    items.push(referred.map_or(item.into(), Node::from));
                }
            }
            _ => {}
        }
        let inlined = is_changed.then(|| {
            let mut inlined = Node::from(body.field);
            inlined.set("input", items);
            inlined.to_json()
        });
        Ok((inlined, previous))
    }

    /// The records for a response in `session`, and the key of its input.
    pub(crate) fn records(
        &self,
        new: &NewResponse,
        request: &Request<'_>,
        answers: &Answers,
        session: &str,
    ) -> (Vec<Record>, Option<String>) {
        let record = |key: &str, value| Record { key: key.into(), value, session: Some(session.into()) };
        let mut response = Node::from(&new.response);
        let Some(id) = response.get("id").map(|id| id.to_json()) else { return Default::default() };
        let setup =
            Node::Object(SETUP.iter().map(|key| ((*key).into(), response.take(key).into())).collect()).to_json();
        let setup_key = Key::new("setup", self.tenant).and(session).and(setup.get()).finish();

        let segment = new.has_whole_input.then(|| self.segment(request, answers, session));
        let input = segment.as_ref().map(|(key, _)| key.clone());
        let stored = Stored {
            response: response.to_json(),
            setup: setup_key.clone(),
            input: input.clone(),
            model: new.model.clone(),
            provider_id: new.provider_id.clone(),
        };
        let mut records =
            vec![record(&self.key(&id.to_text()), to_json(&stored)), record(&setup_key, setup.get().into())];
        records.extend(segment.map(|(key, segment)| record(&key, to_json(&segment))));
        records.extend(new.events.iter().map(|events| record(&self.events_key(&id.to_text()), to_json(events))));
        (records, input)
    }

    /// A client may send its whole history each time, so only what follows the last request's input is stored.
    fn segment(&self, request: &Request<'_>, answers: &Answers, session: &str) -> (String, Segment) {
        let typed =
            request.body.get("input").filter(|input| input.is_string()).map(|text| user_message(text).to_json());
        let items =
            typed.as_ref().map_or_else(|| request.history.entries.clone(), |message| vec![Field::root(message)]);
        let latest = answers
            .latest()
            .and_then(|(run, head)| Some((request.history.runs[run].entries.start, head.input.as_ref()?)));
        let (mut key, mut earlier, mut first) = (Key::new("input", self.tenant).and(session), None, 0);
        for (index, item) in items.iter().enumerate() {
            if let Some((_, known)) = latest.filter(|(end, known)| *end == index && **known == key.clone().finish()) {
                (earlier, first) = (Some(known.clone()), index);
            }
            key = key.and(item.raw());
        }
        (key.finish(), Segment { earlier, items: items[first..].iter().map(|item| item.to_json()).collect() })
    }

    /// The input and the output of a response. `None` if we lack some of it.
    async fn history(&self, stored: &Stored) -> Result<Option<Vec<Json>>> {
        let (mut segments, mut next, mut size) = (vec![output(stored)?], stored.input.clone(), 0);
        while let Some(key) = next {
            let Some(segment) = self.read::<Segment>(key).await? else { return Ok(None) };
            size += segment.items.iter().map(|item| item.get().len()).sum::<usize>();
            if size > limits::BODY_BYTES {
                return Err(Problem::new(
                    Kind::Overflow,
                    format!("the history is larger than {} MiB", limits::BODY_BYTES >> 20),
                ));
            }
            next = segment.earlier;
            segments.push(segment.items);
        }
        Ok(stored.input.is_some().then(|| segments.into_iter().rev().flatten().collect()))
    }

    /// The item of ours that `item` is a reference to. Its id has that of its response in it.
    async fn referred(&self, item: Field<'_>) -> Result<Option<Json>> {
        let Some(id) =
            item.object().ok().filter(|it| it.is("type", "item_reference")).and_then(|it| it.text("id").ok())
        else {
            return Ok(None);
        };
        let Some((response, _)) = ids::ours(&id).and_then(|rest| rest.split_once('_')) else { return Ok(None) };
        let stored = self.read::<Stored>(self.key(&ids::marked("resp", response))).await?;
        let items = stored.as_ref().map(output).transpose()?.unwrap_or_default();
        let found = items.into_iter().find(|item| Field::root(item).object().is_ok_and(|item| item.is("id", &id)));
        found.map(Some).ok_or_else(|| item.invalid("names an item that is not stored"))
    }

    async fn read<T: DeserializeOwned>(&self, key: String) -> Result<Option<T>> {
        Ok(get(self.shared, vec![key]).await?.values().find_map(|value| serde_json::from_str(value).ok()))
    }

    fn events_key(&self, id: &str) -> String {
        Key::new("events", self.tenant).and(id).finish()
    }

    fn key(&self, id: &str) -> String {
        Key::new("response", self.tenant).and(id).finish()
    }
}

fn is_unanswered(stored: &Stored) -> bool {
    Field::root(&stored.response).object().is_ok_and(|it| it.is("status", "cancelled") || it.is("status", "failed"))
}

fn output(stored: &Stored) -> Result<Vec<Json>> {
    Ok(Field::root(&stored.response).object()?.list("output")?.into_iter().map(Field::to_json).collect())
}

fn user_message(text: Field<'_>) -> Node<'_> {
    object! {"type": "message", "role": "user", "content": text}
}
