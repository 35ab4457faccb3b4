//! Reads `{id, messages, trigger, messageId}`. Only the last message counts, with the tool parts just before it.

use serde_json::Value;

use super::ids;
use crate::browser::{
    CallAnswer, Field, Intent, Invalid, Object, Request, Seen, Stage, UserMessage, attachment_of_url,
};

const ROLES: &[&str] = &["user", "assistant", "system"];

pub(super) fn read(body: &[u8]) -> Result<(Request, Seen), Invalid> {
    let body = Field::body(body)?.object()?;
    let session = body.require("id")?.id()?;
    let trigger = body.get("trigger").map(|it| it.one_of(&["submit-message", "regenerate-message"])).transpose()?;
    let named = body.optional_string("messageId")?;
    let list = body.require("messages")?;
    let mut messages = list.list()?;
    let last = messages.pop().ok_or_else(|| list.invalid("is empty"))?.object()?;
    let mut request =
        Request { session, message: None, intent: Intent::Send, key: None, turn: None, answers: vec![], options: None };

    let role = last.require("role")?;
    match role.one_of(ROLES)? {
        "user" => {
            let message = user_message(&last)?;
            request.intent = match (trigger, named) {
                (Some("regenerate-message"), id) => Intent::Regenerate { turn: id.as_deref().and_then(ids::turn_of) },
                (_, Some(id)) if id == message.id => Intent::Edit,
                _ => Intent::Send,
            };
            request.message = Some(message);
            // Without `sendAutomaticallyWhen`, a tool's result arrives only with the user's next message.
            if let Some(previous) = messages.pop().map(|previous| previous.object()).transpose()?
                && previous.require("role")?.one_of(ROLES)? == "assistant"
            {
                request.answers = assistant_message(&previous)?.0;
            }
            Ok((request, Seen::default()))
        }
        "assistant" => {
            let id = last.require("id")?;
            let foreign = || id.invalid("is not the id of an answer from this server: end with the user's message");
            request.turn = Some(ids::turn_of(&id.string()?).ok_or_else(foreign)?);
            let (answers, seen) = assistant_message(&last)?;
            Ok((Request { answers, ..request }, seen))
        }
        _ => Err(role.invalid("cannot be `system`: the agent has the system prompt")),
    }
}

fn user_message(message: &Object<'_>) -> Result<UserMessage, Invalid> {
    let (id, parts) = (message.require("id")?.id()?, message.require("parts")?);
    let (mut texts, mut files) = (Vec::new(), Vec::new());
    for part in parts.list()? {
        let part = part.object()?;
        let kind = part.require("type")?;
        match &*kind.string()? {
            "text" => texts.push(part.require("text")?.string()?),
            "file" => {
                let media_type = part.optional_string("mediaType")?;
                files.push(attachment_of_url(&part.require("url")?, part.get("filename"), media_type)?);
            }
            // The page's own data, which the AI SDK does not send to a model either.
            other if other.starts_with("data-") => {}
            _ => return Err(kind.invalid("must be `text`, `file` or `data-…` in a user's message")),
        }
    }
    UserMessage::of_parts(id, &texts, files, &parts)
}

fn assistant_message(message: &Object<'_>) -> Result<(Vec<CallAnswer>, Seen), Invalid> {
    let (mut answers, mut seen) = (Vec::new(), Seen::default());
    for part in message.require("parts")?.list()? {
        let part = part.object()?;
        let kind = part.require("type")?.string()?;
        seen.steps += usize::from(kind == "step-start");
        if kind == "dynamic-tool" || kind.starts_with("tool-") {
            let call = part.require("toolCallId")?.string()?;
            let (stage, answer) = tool_part(&part, call.clone())?;
            seen.calls.insert(call, stage);
            answers.extend(answer);
        }
    }
    Ok((answers, seen))
}

fn tool_part(part: &Object<'_>, call: String) -> Result<(Stage, Option<CallAnswer>), Invalid> {
    let is_set = |name| part.get(name).map_or(Ok(false), |field: Field<'_>| field.boolean());
    let is_own = !is_set("providerExecuted")?;
    let state = part.require("state")?;
    Ok(match &*state.string()? {
        "input-streaming" => (Stage::Begun, None),
        "input-available" => (if is_own { Stage::Handed } else { Stage::HasInput }, None),
        "approval-requested" => (Stage::Asked, None),
        "approval-responded" => {
            let approval = part.require("approval")?.object()?;
            let (approve, reason) = (approval.require("approved")?.boolean()?, approval.optional_string("reason")?);
            (Stage::Decided, Some(CallAnswer::Decision { call, approve, reason }))
        }
        "output-available" if is_own && !is_set("preliminary")? => {
            let answer = match part.get("output") {
                Some(output) => CallAnswer::result(call, output.json(), false, &output)?,
                None => CallAnswer::Result { call, output: Value::Null.into(), is_error: false },
            };
            (Stage::Finished, Some(answer))
        }
        "output-error" if is_own => {
            let error = part.require("errorText")?;
            (Stage::Finished, Some(CallAnswer::result(call, Value::from(error.string()?).into(), true, &error)?))
        }
        "output-available" | "output-error" | "output-denied" => (Stage::Finished, None),
        _ => return Err(state.invalid("is not a state of a tool part")),
    })
}
