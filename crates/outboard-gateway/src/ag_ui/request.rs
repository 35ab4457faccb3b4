//! Reads a `RunAgentInput`: its last message, the results and `resume` entries for waiting calls, `tools` and `context`.

use std::collections::HashSet;

use outboard::{Attachment, Json};
use serde_json::{Value, json};

use super::ids;
use crate::browser::{
    CallAnswer, ClientTool, Field, Intent, Invalid, Object, Request, Seen, Stage, UserMessage, attachment,
    attachment_of_url,
};

const ROLES: &[&str] = &["user", "assistant", "tool", "reasoning", "system", "developer", "activity"];

/// What the response needs to know of the client.
#[derive(Debug, Default)]
pub(super) struct Client {
    pub(super) thread: String,
    pub(super) run: String,
    /// Its messages before the answer. A snapshot must repeat them, or it erases them. No model gets them.
    pub(super) earlier: Vec<Json>,
    pub(super) seen: Seen,
    /// The id of the last reasoning message that it has of the answer.
    pub(super) reasoning: Option<String>,
    /// The calls for which it has written a tool message of its own.
    pub(super) answered: HashSet<String>,
}

pub(super) fn read(body: &[u8]) -> Result<(Request, Client), Invalid> {
    let body = Field::body(body)?.object()?;
    let (thread, run) = (body.require("threadId")?.id()?, body.require("runId")?.id()?);
    let fields = body.require("messages")?.list()?;
    let mut messages = Vec::new();
    for field in &fields {
        let message = field.object()?;
        message.require("id")?.string()?;
        messages.push((message.require("role")?.one_of(ROLES)?, message));
    }
    let after_user = |messages: &[(&str, _)]| messages.iter().rposition(|it| it.0 == "user").map_or(0, |at| at + 1);
    let (before, answer) = messages.split_at(after_user(&messages));
    let earlier = fields[..before.len()].iter().map(Field::json).collect();
    let mut client = Client { thread: thread.clone(), run: run.clone(), earlier, ..Client::default() };
    let mut request = Request {
        session: thread,
        message: None,
        intent: Intent::Run,
        key: Some(run),
        turn: None,
        answers: body.objects("resume")?.iter().map(decision).collect::<Result<_, _>>()?,
        options: ClientTool::options(body.objects("tools")?.iter().map(tool).collect::<Result<_, _>>()?),
    };
    let context = context(&body)?;

    let is_unanswered = !answer.iter().any(|(role, message)| is_part_of_answer(role, message));
    if let Some(((_, last), before)) = before.split_last().filter(|_| is_unanswered) {
        let mut message = user_message(last)?;
        context.iter().for_each(|context| message.add_context(context));
        request.message = Some(message);
        // The results that the client still owed come with the user's next message.
        read_answer(&before[after_user(before)..], &mut request.answers, &mut Client::default())?;
    } else {
        request.turn = read_answer(answer, &mut request.answers, &mut client)?;
    }
    Ok((request, client))
}

fn is_part_of_answer(role: &str, message: &Object<'_>) -> bool {
    // Reasoning with no text is what an attempt that failed leaves behind.
    let has_text = || message.optional_string("content").is_ok_and(|text| text.is_some_and(|text| !text.is_empty()));
    matches!(role, "assistant" | "tool") || (role == "reasoning" && has_text())
}

/// Reads the messages that follow a user's, and gives the turn that their ids name.
fn read_answer(
    messages: &[(&str, Object<'_>)],
    answers: &mut Vec<CallAnswer>,
    client: &mut Client,
) -> Result<Option<u64>, Invalid> {
    let mut turn = None;
    for (role, message) in messages {
        let id = message.require("id")?.string()?;
        if let Some((number, step)) = ids::turn_and_step(&id) {
            (turn, client.seen.steps) = (Some(number), client.seen.steps.max(step.saturating_add(1)));
        }
        for call in message.objects("toolCalls")? {
            client.seen.calls.entry(call.require("id")?.string()?).or_insert(Stage::HasInput);
        }
        if *role == "reasoning" {
            client.reasoning = Some(id);
        } else if *role == "tool" {
            let call = message.require("toolCallId")?.string()?;
            client.seen.calls.insert(call.clone(), Stage::Finished);
            if id != ids::result(&call) {
                client.answered.insert(call.clone());
                answers.push(result(message, call)?);
            }
        }
    }
    Ok(turn)
}

fn result(message: &Object<'_>, call: String) -> Result<CallAnswer, Invalid> {
    let error = message.get("error").filter(|error| !error.string().is_ok_and(|text| text.is_empty()));
    let is_error = error.is_some();
    let field = error.map_or_else(|| message.require("content"), Ok)?;
    let (texts, files) = content(&field)?;
    if !files.is_empty() {
        return Err(field.invalid("must be only text in a tool's message"));
    }
    CallAnswer::result(call, Value::from(texts.join("\n\n")).into(), is_error, &field)
}

fn decision(entry: &Object<'_>) -> Result<CallAnswer, Invalid> {
    let call = entry.require("interruptId")?.string()?;
    if entry.require("status")?.one_of(&["resolved", "cancelled"])? == "cancelled" {
        return Ok(CallAnswer::Decision { call, approve: false, reason: None });
    }
    // To resolve an interrupt is not yet to approve its call.
    let payload = entry.require("payload")?.object()?;
    let (approve, reason) = (payload.require("approved")?.boolean()?, payload.optional_string("reason")?);
    Ok(CallAnswer::Decision { call, approve, reason })
}

fn user_message(message: &Object<'_>) -> Result<UserMessage, Invalid> {
    let (id, field) = (message.require("id")?.id()?, message.require("content")?);
    let (texts, files) = content(&field)?;
    UserMessage::of_parts(id, &texts, files, &field)
}

fn content(field: &Field<'_>) -> Result<(Vec<String>, Vec<Attachment>), Invalid> {
    if field.is_string() {
        return Ok((vec![field.string()?], Vec::new()));
    }
    let (mut texts, mut files) = (Vec::new(), Vec::new());
    for part in field.list()? {
        let part = part.object()?;
        match part.require("type")?.one_of(&["text", "image", "document", "audio", "video", "binary"])? {
            "text" => texts.push(part.require("text")?.string()?),
            // The form of the protocol before 1.0.
            "binary" => {
                let (name, media_type) = (part.get("filename"), part.require("mimeType")?.string()?);
                files.push(match part.get("data") {
                    Some(data) => attachment(&data.string()?, &data, name, media_type)?,
                    None => attachment_of_url(&part.require("url")?, name, Some(media_type))?,
                });
            }
            _ => files.push(media(&part)?),
        }
    }
    Ok((texts, files))
}

fn media(part: &Object<'_>) -> Result<Attachment, Invalid> {
    let source = part.require("source")?.object()?;
    let name = part.get("metadata").and_then(|metadata| metadata.object().ok()?.get("filename"));
    let value = source.require("value")?;
    // A source of the type `file` is left out: it would name a file in the server's account at the provider.
    match source.require("type")?.one_of(&["data", "url"])? {
        "data" => attachment(&value.string()?, &value, name, source.require("mimeType")?.string()?),
        _ => attachment_of_url(&value, name, source.optional_string("mimeType")?),
    }
}

fn tool(tool: &Object<'_>) -> Result<ClientTool, Invalid> {
    let input = tool.get("parameters").map(|schema| schema.object().map(|_| schema.json())).transpose()?;
    Ok(ClientTool::new(tool.require("name")?.id()?, tool.optional_string("description")?.unwrap_or_default(), input))
}

fn context(body: &Object<'_>) -> Result<Option<Json>, Invalid> {
    let mut entries = Vec::new();
    for entry in body.objects("context")? {
        let (description, value) = (entry.require("description")?.string()?, entry.require("value")?.string()?);
        entries.push(json!({"description": description, "value": value}));
    }
    Ok((!entries.is_empty()).then(|| Value::from(entries).into()))
}
