//! Background interactions. Only their events have an `event_id`.

use serde::Deserialize;

use crate::wire::{
    Str,
    background::{BackgroundApi, RunEvent, RunEventKind, RunHead},
};

pub(super) const API: BackgroundApi =
    BackgroundApi { path: "/interactions", cursor_parameter: "last_event_id", parameters: |_| Vec::new(), read_event };

fn read_event(data: &str) -> Option<RunEvent> {
    #[derive(Deserialize)]
    struct Event<'a> {
        #[serde(borrow, default)]
        event_type: Str<'a>,
        event_id: Option<String>,
        interaction: Option<RunHead>,
    }

    let Event { event_type, event_id, interaction } = serde_json::from_str(data).ok()?;
    let kind = match &*event_type {
        "interaction.created" | "interaction.status_update" => RunEventKind::Status,
        "interaction.completed" if !interaction.as_ref().is_some_and(RunHead::is_running) => RunEventKind::Last,
        "interaction.completed" | "error" => RunEventKind::Error,
        _ => RunEventKind::Content,
    };
    Some(RunEvent { run: interaction, cursor: event_id.filter(|id| !id.is_empty()), kind })
}
