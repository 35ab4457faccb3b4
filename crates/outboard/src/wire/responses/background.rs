//! Background mode: <https://developers.openai.com/api/docs/guides/background>.

use serde::Deserialize;

use crate::wire::{
    Str,
    background::{BackgroundApi, RunEvent, RunEventKind, RunHead},
    segment,
};

pub(super) const API: BackgroundApi =
    BackgroundApi { path: "/responses", cursor_parameter: "starting_after", parameters, read_event };

/// Optional output has to be asked for again. "Encrypted content cannot be requested for persisted responses."
fn parameters(body: &[u8]) -> Vec<String> {
    #[derive(Default, Deserialize)]
    struct Body {
        include: Option<Vec<String>>,
        store: Option<bool>,
    }

    let Body { include, store } = serde_json::from_slice(body).unwrap_or_default();
    let wanted = include.into_iter().flatten().filter(|it| it != "reasoning.encrypted_content" || store == Some(false));
    wanted.map(|value| format!("include%5B%5D={}", segment(&value))).collect()
}

fn read_event(data: &str) -> Option<RunEvent> {
    #[derive(Deserialize)]
    struct Event<'a> {
        #[serde(rename = "type", borrow, default)]
        kind: Str<'a>,
        sequence_number: Option<u64>,
        response: Option<RunHead>,
    }

    let Event { kind: name, sequence_number, response } = serde_json::from_str(data).ok()?;
    let kind = match name.strip_prefix("response.").unwrap_or(&name) {
        "created" | "queued" | "in_progress" | "keepalive" => RunEventKind::Status,
        "completed" | "incomplete" | "failed" | "done" => RunEventKind::Last,
        "error" => RunEventKind::Error,
        _ => RunEventKind::Content,
    };
    // Keep-alives are numbered for each connection, so their numbers say nothing about the run.
    let cursor = sequence_number.filter(|_| &*name != "keepalive").map(|number| number.to_string());
    Some(RunEvent { run: response, cursor, kind })
}
