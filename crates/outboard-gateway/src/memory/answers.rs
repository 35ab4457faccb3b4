//! Recognises earlier answers in a client's history, and brings back what the client has dropped of them.

use std::{collections::HashMap, sync::Arc};

use outboard::{Conversation, Json, Message, Part, proxy::Native};
use serde::{Deserialize, Serialize};

use super::keys::Context;
use crate::{
    dialect::Dialect,
    host::Record,
    ids::MARK,
    json::{Field, Node, Object},
    problem::Result,
    request::{Request, Run},
    shared::Shared,
};

/// What is read of each earlier answer with every request. It is stored, so a field may be added but never renamed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Head {
    pub(super) session: String,
    /// The end user that it was for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) user: String,
    /// The number of its turn in that session.
    pub(super) turn: u64,
    /// The key of the record that has its messages. That record never changes, so it can be cached.
    messages: Option<String>,
    /// The API of the client that got it as the provider wrote it.
    forwarded: Option<String>,
    /// For such a one, how much it held. See [`size`].
    size: usize,
    container: Option<String>,
    /// For each call, the id that the client has and the id that the messages have.
    call_ids: Vec<(String, String)>,
    /// The key of its request's stored input, if there is one.
    pub(super) input: Option<String>,
}

/// An answer to remember.
#[derive(Default)]
pub(crate) struct NewAnswer {
    /// As the client will send it back.
    pub(crate) entries: Vec<Json>,
    /// As the provider must get it back. Empty if the client was shown something else.
    pub(crate) messages: Vec<Message>,
    pub(crate) is_forwarded: bool,
    pub(crate) container: Option<String>,
    pub(crate) call_ids: Vec<(String, String)>,
}

/// The records of one request's history.
pub(crate) struct Answers {
    /// One for each run of the history. Only an answer that was recognised has any.
    heads: Vec<Option<Head>>,
    /// What the next answer follows.
    context: Context,
    /// The answer that the history ends with, as after a pause. The next one becomes part of it.
    unfinished: Option<Vec<Part>>,
    user: String,
}

impl Answers {
    /// Looks the answers up, and gives their calls and results the ids that the provider knows them by.
    pub(crate) async fn recall(shared: &Shared, tenant: &str, request: &mut Request<'_>) -> Result<Self> {
        let (runs, mut context, mut keys) =
            (&mut request.history.runs, Context::new(tenant, &request.system), Vec::new());
        let unfinished = runs.last().filter(|run| run.is_answer()).map(|run| run.message.parts.clone());
        for (index, run) in runs.iter().enumerate() {
            keys.push(run.is_answer().then(|| context.key(&run.message.parts)));
            match &keys[index] {
                Some(key) if index + 1 < runs.len() => context.follow(key.clone()),
                Some(_) => {}
                None => context.ask(&run.message),
            }
        }
        let found = get(shared, keys.iter().flatten().cloned().collect()).await?;
        let heads: Vec<Option<Head>> =
            keys.iter().map(|key| serde_json::from_str(found.get(key.as_ref()?)?).ok()).collect();
        let ids: HashMap<_, _> = heads.iter().flatten().flat_map(|head| &head.call_ids).map(|(a, b)| (a, b)).collect();
        for part in runs.iter_mut().flat_map(|run| &mut run.message.parts) {
            let id = match part {
                Part::ToolCall(call) => &mut call.id,
                Part::ToolResult(result) => &mut result.call_id,
                _ => continue,
            };
            ids.get(id).into_iter().for_each(|known| id.clone_from(known));
        }
        Ok(Self { heads, context, unfinished, user: request.user.clone() })
    }

    /// The latest answer that was recognised, with the index of its run.
    pub(super) fn latest(&self) -> Option<(usize, &Head)> {
        self.heads.iter().enumerate().rev().find_map(|(index, head)| Some((index, head.as_ref()?)))
    }

    /// The container that the latest forwarded answer used.
    pub(crate) fn container(&self) -> Option<&str> {
        self.heads.iter().flatten().rev().find_map(|head| head.container.as_deref())
    }

    /// The history for a translated request, with each answer as its provider wrote it.
    pub(crate) async fn conversation(&self, shared: &Shared, runs: &[Run]) -> Result<Conversation> {
        let stored = load(shared, self.heads.iter().flatten()).await?;
        let mut conversation = Conversation::default();
        for (run, head) in runs.iter().zip(&self.heads) {
            match head.as_ref().and_then(|head| stored.get(head.messages.as_ref()?)) {
                Some(messages) => conversation.extend(messages.iter().cloned()),
                None => conversation.push(run.message.clone()),
            }
        }
        Ok(conversation)
    }

    /// The vendor's own blocks for the answers that the client has dropped some of, by the indexes of their runs.
    pub(crate) async fn dropped(
        &self,
        shared: &Shared,
        dialect: &Dialect,
        request: &Request<'_>,
    ) -> Result<HashMap<usize, Vec<Json>>> {
        let sent = |index: usize| &request.history.entries[request.history.runs[index].entries.clone()];
        let heads = self.heads.iter().enumerate().filter_map(|(index, head)| Some((index, head.as_ref()?)));
        let lacks_some = |(index, head): &(usize, &Head)| {
            head.forwarded.as_deref() == Some(dialect.api) && head.size > 0 && size(dialect, sent(*index)) < head.size
        };
        let heads: Vec<_> = heads.filter(lacks_some).collect();
        let stored = load(shared, heads.iter().map(|(_, head)| *head)).await?;
        let restore = |(index, head): (usize, &Head)| {
            let native = Native::of(stored.get(head.messages.as_ref()?)?.first()?)?;
            Some((index, (dialect.forwarding.entries)(&native.blocks, sent(index))))
        };
        Ok(heads.into_iter().filter_map(restore).collect())
    }

    /// The history for a forwarded request, with `dropped` put back. `None` if it goes as it came.
    pub(crate) fn forwarded<'a>(
        dialect: &Dialect,
        request: &Request<'a>,
        dropped: &'a HashMap<usize, Vec<Json>>,
    ) -> Result<Option<Node<'a>>> {
        let (history, mut entries) = (&request.history, Vec::new());
        if dropped.is_empty() && !history.entries.iter().any(|entry| entry.raw().contains(MARK)) {
            return Ok(None);
        }
        for (index, run) in history.runs.iter().enumerate() {
            if let Some(whole) = dropped.get(&index) {
                entries.extend(whole.iter().map(Node::from));
                continue;
            }
            for entry in &history.entries[run.entries.clone()] {
                entries.push(if entry.raw().contains(MARK) {
                    (dialect.forwarding.without_ours)(*entry)?
                } else {
                    (*entry).into()
                });
            }
        }
        Ok(Some(entries.into()))
    }

    /// The records by which a later request finds `answer`, which is in `turn` of `session`.
    pub(crate) fn records(
        &self,
        shared: &Shared,
        (dialect, body): (&Dialect, &Object<'_>),
        answer: NewAnswer,
        (session, turn): (&str, u64),
        input: Option<String>,
    ) -> Vec<Record> {
        // It is read as a later request would read it, so that the two keys are the same.
        let (entries, mut read) =
            (Vec::from_iter(answer.entries.iter().map(Field::root)), Request::empty(body.clone()));
        if entries.is_empty() || entries.iter().any(|entry| (dialect.read_entry)(*entry, &mut read).is_err()) {
            return Vec::new();
        }
        let said = read.history.runs.into_iter().flat_map(|run| run.message.parts);
        let key = self.context.key(&Vec::from_iter(self.unfinished.iter().flatten().cloned().chain(said)));
        let record = |key, value| Record { key, value, session: Some(session.into()) };

        let is_whole = self.unfinished.is_none() && !answer.messages.is_empty();
        let messages = is_whole.then(|| record(crate::ids::random(), to_json(&answer.messages)));
        if let Some(Record { key, value, .. }) = messages.as_ref().filter(|_| !answer.is_forwarded) {
            shared.answers.put(key.clone(), answer.messages.into(), 2 * value.len());
        }
        let head = Head {
            session: session.into(),
            user: self.user.clone(),
            turn,
            messages: messages.as_ref().map(|record| record.key.clone()),
            forwarded: answer.is_forwarded.then(|| dialect.api.into()),
            size: if answer.is_forwarded { size(dialect, &entries) } else { 0 },
            container: answer.container,
            call_ids: answer.call_ids,
            input,
        };
        messages.into_iter().chain([record(key, to_json(&head))]).collect()
    }
}

/// Counts the blocks other than text, and the fields in them that only the provider can make.
fn size(dialect: &Dialect, entries: &[Field<'_>]) -> usize {
    const OPAQUE: [&str; 2] = [r#""signature":""#, r#""encrypted_content":""#];
    let fields = entries
        .iter()
        .flat_map(|entry| OPAQUE.iter().map(|key| memchr::memmem::find_iter(entry.raw().as_bytes(), key).count()));
    (dialect.forwarding.count_blocks)(entries) + fields.sum::<usize>()
}

/// The messages of these answers, by their records' keys. One that is gone or damaged is left out.
async fn load<'h>(shared: &Shared, heads: impl Iterator<Item = &'h Head>) -> Result<HashMap<String, Arc<[Message]>>> {
    let (mut loaded, mut missing) = (HashMap::new(), Vec::new());
    for key in heads.filter_map(|head| head.messages.clone()) {
        match shared.answers.get(&key) {
            Some(messages) => drop(loaded.insert(key, messages)),
            None => missing.push(key),
        }
    }
    for (key, value) in get(shared, missing).await? {
        if let Ok(messages) = serde_json::from_str::<Arc<[Message]>>(&value) {
            shared.answers.put(key.clone(), messages.clone(), 2 * value.len());
            loaded.insert(key, messages);
        }
    }
    Ok(loaded)
}

pub(super) async fn get(shared: &Shared, keys: Vec<String>) -> Result<HashMap<String, String>> {
    Ok(if keys.is_empty() { HashMap::new() } else { shared.records.get(&keys).await?.into_iter().collect() })
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a record holds only what JSON can")
}
